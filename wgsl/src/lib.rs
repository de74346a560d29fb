//! Checks and adapts the WGSL kernels that users give to wycl.
//!
//! [`Module::parse`] checks source text. [`plan`] checks a [`Launch`] of one of its kernels and
//! turns it into dispatches whose programs are that kernel, adapted: invocations beyond the range
//! end, indices count from the start of each view, and no write leaves its view. Nothing here needs
//! a device. This crate is a part of `wycl` and makes no promise of stability of its own.

mod adapt;
mod cache;
mod check;
mod constants;
mod digest;
mod error;
mod launch;
pub mod limits;
mod module;
mod operands;
mod parameter;
mod plan;
mod program;
pub mod snippets;
mod stack;

pub use constants::check_constants;
pub use error::Error;
pub use launch::{Argument, Combiner, Constant, ElementType, Grid, Launch, Reduction, Specialized};
pub use module::Module;
pub use parameter::Expectation;
pub use plan::{plan, prebuild};
