//! Pickles of arrays. Every later release must load them, so a change needs a new version.

use pyo3::types::{PyBytes, PyString, PyTuple};
use wycl::internal::TensorExt;

use crate::dtype;
use crate::runtime::default_queue;
use crate::tensor::prelude::*;

/// A pickle is a call of `wycl.tensor._unpickle` with this number and a tuple. In version 1, that
/// holds the dtype's name, the shape, little-endian elements in row-major order, the device's
/// filter and the `usm_type`.
const PICKLE_VERSION: u32 = 1;

#[pymethods]
impl Array {
    fn __reduce__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyTuple>> {
        let elements = PyBytes::new_with(py, self.len() * self.dtype().size(), |bytes| {
            Ok(run(py, || self.read_into_zeros(bytes))?)
        })?;
        let state = (
            dtype::name(self.dtype()),
            PyTuple::new(py, self.shape())?,
            elements,
            self.device().filter_string(),
            UsmType::of(self).name(),
        );
        let load = py.import("wycl.tensor")?.getattr("_unpickle")?;
        Ok((load, (PICKLE_VERSION, state)).into_pyobject(py)?)
    }
}

/// Loads a pickle onto the device that it names, else the default device, else the CPU device:
/// the first that exists and has its dtype. If none has, it lies on the default device, where it can
/// only be read: a worker of dask's would ask again for ever for a chunk that it cannot load.
#[pyfunction(name = "_unpickle")]
fn unpickle(py: Python<'_>, version: u32, state: &Bound<'_, PyAny>) -> Result<Array> {
    if version != PICKLE_VERSION {
        return Err(value_error(format!(
            "the pickle has format version {version}, and this wycl reads up to {PICKLE_VERSION}"
        )));
    }
    let (dtype, shape, elements, filter, usm_type): (
        DTypeArg,
        Shape,
        Bound<'_, PyBytes>,
        String,
        _,
    ) = state.extract()?;
    let default = || default_queue(&py.None().into_bound(py));
    let queue = [Some(&*filter), None, Some("host")]
        .into_iter()
        .map(|filter| filter.map_or_else(default, |text| default_queue(&PyString::new(py, text))))
        .filter_map(Result::ok)
        .find(|queue| queue.device().supports(dtype.0))
        .map_or_else(default, Ok)?;
    let bytes = elements.as_bytes();
    Place { queue, usm_type }.array(py, |queue| {
        Tensor::from_bytes(queue, dtype.0, &shape, bytes)
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.setattr("_unpickle", wrap_pyfunction!(unpickle, module)?)
}
