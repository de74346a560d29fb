//! Reading arrays in asyncio.

use pyo3::types::PyDict;

use crate::callback::call_python;
use crate::error::expected;
use crate::numpy::numpy;
use crate::prelude::*;
use crate::runtime::coroutine;

/// The memory of a NumPy array, which thus needs no copy on the thread of the event loop.
#[pyclass(module = "wycl._native")]
struct Downloaded(Vec<u8>);

#[pymethods]
impl Downloaded {
    #[getter]
    fn __array_interface__<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (interface, is_read_only) = (PyDict::new(py), false);
        let address = self.0.as_mut_ptr().expose_provenance();
        interface.set_item("version", 3)?;
        interface.set_item("typestr", "|u1")?;
        interface.set_item("shape", (self.0.len(),))?;
        interface.set_item("data", (address, is_read_only))?;
        Ok(interface)
    }
}

fn as_array(py: Python<'_>, bytes: Vec<u8>, dtype: DType, shape: Vec<usize>) -> Result<Py<PyAny>> {
    let bytes = call_python(numpy(py)?.asarray.bind(py), (Downloaded(bytes),))?;
    let flat = match dtype {
        // Its bits are the upper half of those of a float32.
        DType::BF16 => (bytes.call_method1("view", ("uint16",))?)
            .call_method1("astype", ("uint32",))?
            .lshift(16)?
            .call_method1("view", ("float32",))?,
        dtype => bytes.call_method1("view", (DTypeArg(dtype),))?,
    };
    Ok(flat.call_method1("reshape", (shape,))?.unbind())
}

/// As `asnumpy`, for `await`: the event loop goes on meanwhile.
///
/// The call submits the copy, so the result has the values as of the call.
#[pyfunction]
#[pyo3(signature = (x, /))]
fn asnumpy_async<'py>(x: &Bound<'py, PyAny>) -> Result<Bound<'py, PyAny>> {
    let tensor = &(x.cast::<Array>().map_err(|_| expected("a wycl array", x))?)
        .get()
        .0;
    let (dtype, shape) = (tensor.dtype(), tensor.shape().to_vec());
    let download = run(x.py(), || wycl::internal::bytes_async(tensor))?;
    coroutine(x.py(), download, None, move |py, bytes| {
        as_array(py, bytes, dtype, shape)
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(module: asnumpy_async)
}
