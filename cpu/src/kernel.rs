//! Compiled kernels.

use std::fmt;

use crate::engine::contain;
use crate::program::Program;
use crate::{Error, compile, machine};

/// How a kernel is compiled.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Fail a dispatch at its first data race or access out of range. It then runs on one thread.
    pub check: bool,
    /// The kernel is built in, so it must not rely on workgroup memory starting as zeros.
    /// Checking mode fills that memory with NaNs.
    pub trusted: bool,
}

/// A kernel that any [`Engine`](crate::Engine) can dispatch.
pub struct Kernel(pub(crate) Program);

impl Kernel {
    /// Compiles a module of the form that [`wycl_shaders::Shader`] describes, whose spans point
    /// into `source`. Like naga, it recurses as deep as blocks nest, so call it on a large stack.
    pub fn compile(
        module: &naga::Module,
        name: &str,
        source: &str,
        options: Options,
    ) -> Result<Self, Error> {
        let program = contain(|| compile::compile(module, name, source, options));
        match program.and_then(|program| machine::check_memory(&program).map(|()| program)) {
            Err(Error::Unsupported(why)) => {
                Err(Error::Unsupported(format!("kernel `{name}`: {why}")))
            }
            program => program.map(Self),
        }
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel")
            .field("name", &self.0.name)
            .field("steps", &self.0.code.len())
            .field("bytes_per_invocation", &self.0.lane_bytes())
            .finish_non_exhaustive()
    }
}
