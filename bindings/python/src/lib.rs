//! The native module of the Python package.
//!
//! It defines its names straight in `wycl` and `wycl.tensor`, which is where `help` and `pickle`
//! then look for them.
//!
//! Imports point down: from `torch`, `algorithms` and `codecs` to `tensor`, from there to `runtime`,
//! and from there to the single files beside this one.

// The macro behind `multiple-pymethods` names a system that this compiler does not know.
#![allow(unexpected_cfgs)]

mod algorithms;
mod arguments;
mod array;
mod call;
mod callback;
mod codecs;
mod dtype;
mod error;
mod numpy;
mod once;
mod runtime;
mod tensor;
mod torch;
mod usm;

use pyo3::prelude::*;

/// Adds functions to a module.
macro_rules! add_functions {
    ($module:ident: $($function:path),* $(,)?) => {{
        $($module.add_function(pyo3::wrap_pyfunction!($function, $module)?)?;)*
        Ok::<(), pyo3::PyErr>(())
    }};
}

pub(crate) use add_functions;

/// What all layers are written with.
mod prelude {
    pub use pyo3::prelude::*;
    pub use wycl::{DType, Scalar, Tensor};

    pub(crate) use crate::add_functions;
    pub use crate::arguments::{ArrayOrScalar, Arrays, Ints, ScalarArg, Shape, count, is_sequence};
    pub use crate::array::Array;
    pub use crate::call::run;
    pub use crate::dtype::DTypeArg;
    pub use crate::error::{Error, Result, index_error, type_error, value_error};
    pub use crate::usm::UsmType;
}

// Views of NumPy's memory and the caches of queues count on the GIL.
#[pymodule(name = "_native", gil_used = true)]
fn native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<runtime::Calls>()?;
    module.add_class::<runtime::Mailbox>()?;
    module.add_class::<runtime::Pending>()?;
    module.add_class::<prelude::Array>()?;
    add_functions!(module: runtime::lose_device, runtime::serve, runtime::set_server_command)?;
    add_functions!(module: algorithms::define_algorithms, codecs::define_byte_offset)?;
    add_functions!(module: runtime::define_runtime, tensor::define_tensor, tensor::define_random, torch::define_torch)
}
