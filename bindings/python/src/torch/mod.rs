//! The native half of `wycl.torch`. It reaches torch through DLPack's C interface, and links to none of it.

mod aten;
mod dispatch;
mod dlpack;
mod formula;
mod handles;
mod kernels;
mod nn;
mod promotion;
mod random;
mod transfer;
mod typing;

use pyo3::IntoPyObjectExt;

pub use self::aten::Aten;
use crate::tensor::prelude::*;

/// A result, or `NotImplemented` for a case that is left to the next kernel.
pub struct OrElse<T>(pub Option<T>);

impl<'py, T: IntoPyObject<'py>> IntoPyObject<'py> for OrElse<T> {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        match self.0 {
            Some(value) => value.into_bound_py_any(py),
            None => Ok(py.NotImplemented().into_bound(py)),
        }
    }
}

/// Fills `module` with the native kernels.
#[pyfunction]
pub fn define_torch(module: &Bound<'_, PyModule>, torch: &Bound<'_, PyModule>) -> PyResult<()> {
    dlpack::Torch::bind(torch)?;
    aten::register(module)?;
    dispatch::register(module)?;
    formula::register(module)?;
    kernels::register(module)?;
    nn::register(module)?;
    random::register(module)?;
    transfer::register(module)
}
