//! The CPU engine against plain serial oracles.

mod builtins;
mod checking;
mod control;
mod limits;
mod memory;
mod native;
mod subgroups;
mod support;
