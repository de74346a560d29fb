//! One or more cases for each rule, named after its id.

mod acc;
mod app;
mod aspects;
mod buf;
mod check;
mod ctx;
mod dep;
mod dev;
mod err;
mod evt;
mod field;
mod graph;
mod host;
mod ker;
mod level_zero;
mod logs;
mod mem;
mod ordering;
mod que;
mod resilience;
mod workbench;
