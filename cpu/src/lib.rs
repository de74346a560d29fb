//! The engine of wycl's built-in CPU device: a WGSL interpreter and native loops.
//!
//! This crate is a part of `wycl` and makes no promise of stability of its own.

mod engine;
mod error;
mod float16;
mod native;
mod pool;
mod scratch;
mod simd;

pub use engine::{Bytes, Engine, target};
pub use error::Error;
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub check: bool,
    pub trusted: bool,
}
#[derive(Debug)]
pub struct Kernel(());
impl Kernel {
    pub fn compile(_: &naga::Module, _: &str, _: &str, _: Options) -> Result<Kernel, Error> {
        Err(Error::Internal("unwritten".into()))
    }
}
mod machine {
    pub unsafe fn dispatch(
        _: &crate::Engine,
        _: &(),
        _: &[crate::Bytes],
        _: &[u32],
        _: [u32; 3],
    ) -> Result<(), crate::Error> {
        Err(crate::Error::Internal("unwritten".into()))
    }
}
