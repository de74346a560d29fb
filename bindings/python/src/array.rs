//! The array class, which every layer takes as an argument. Its methods are in `tensor`.

use std::ops::Deref;

use pyo3::prelude::*;
use wycl::Tensor;

/// An array on a device, as in the Array API standard. `asarray`, `zeros` and the like make one.
///
/// Operations on it are submitted and return at once. Only reading its values waits for them.
#[pyclass(frozen, weakref, module = "wycl.tensor", name = "Tensor")]
pub struct Array(pub Tensor);

impl Deref for Array {
    type Target = Tensor;

    fn deref(&self) -> &Tensor {
        &self.0
    }
}

impl From<Tensor> for Array {
    fn from(tensor: Tensor) -> Self {
        Self(tensor)
    }
}
