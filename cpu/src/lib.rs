//! The engine of wycl's built-in CPU device: a WGSL interpreter and native loops.
//!
//! This crate is a part of `wycl` and makes no promise of stability of its own.

pub mod byte_offset;
mod compile;
mod copier;
mod engine;
mod error;
mod exponential;
mod float16;
mod kernel;
mod lanes;
mod machine;
mod native;
mod pool;
mod program;
mod scratch;
mod shape;
mod simd;

pub use copier::Copier;
pub use engine::{Bytes, Engine, target};
pub use error::Error;
pub use kernel::{Kernel, Options};
