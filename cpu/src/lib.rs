//! The engine of wycl's built-in CPU device: a WGSL interpreter and native loops.
//!
//! This crate is a part of `wycl` and makes no promise of stability of its own.

mod engine;
mod error;

pub use engine::{Bytes, Engine, Kernel, Options, target};
pub use error::Error;
