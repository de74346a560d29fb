//! The native module of the Python package.
//!
//! It defines its names straight in `wycl` and `wycl.tensor`, which is where `help` and `pickle`
//! then look for them.

// The macro behind `multiple-pymethods` names a system that this compiler does not know.
#![allow(unexpected_cfgs)]

mod arguments;
mod call;
mod callback;
mod dtype;
mod error;
mod numpy;
mod runtime;
mod tensor;

use pyo3::prelude::*;

/// Adds functions to a module.
macro_rules! add_functions {
    ($module:ident: $($function:path),* $(,)?) => {{
        $($module.add_function(pyo3::wrap_pyfunction!($function, $module)?)?;)*
        Ok::<(), pyo3::PyErr>(())
    }};
}

pub(crate) use add_functions;

/// What the functions of `wycl.tensor` are written with.
mod prelude {
    pub use pyo3::prelude::*;
    pub use wycl::{DType, Scalar, Tensor};

    pub(crate) use crate::add_functions;
    pub use crate::arguments::{ArrayOrScalar, Arrays, Ints, ScalarArg, Shape, count, is_sequence};
    pub use crate::call::run;
    pub use crate::dtype::DTypeArg;
    pub use crate::error::{Error, Result, index_error, type_error, value_error};
    pub use crate::runtime::QueueArg;
    pub use crate::tensor::array::Array;
    pub use crate::tensor::axes::{axes_of, axis_of, flattened, only_axis, with_axes};
    pub use crate::tensor::convert::to_tensor;
    pub use crate::tensor::place::{Order, Place, UsmType};
    pub use crate::tensor::results::{Out, delivered, named_tuple, new_array, with_out};
}

// Views of NumPy's memory and the caches of queues count on the GIL.
#[pymodule(name = "_native", gil_used = true)]
fn native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    add_functions!(module: runtime::define_runtime, tensor::define_tensor, tensor::define_random)
}
