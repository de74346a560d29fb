//! DLPack.

use std::sync::Mutex;

use pyo3::exceptions::PyBufferError;
use pyo3::types::PyDict;
use wycl::internal::{AnyHostAccessor, Mode};

use super::convert::{asarray, to_numpy};
use crate::numpy::numpy;
use crate::runtime::Buffer;
use crate::tensor::prelude::*;

/// DLPack's type and number for host memory.
const CPU: (i32, i32) = (1, 0);

/// A host accessor, as the owner of the memory of a NumPy array.
#[pyclass(frozen, module = "wycl.tensor", name = "_Loan")]
struct Loan {
    _accessor: Mutex<AnyHostAccessor>,
    #[pyo3(get, name = "__array_interface__")]
    interface: Py<PyDict>,
}

/// A NumPy array over the host's own copy of the elements, which holds a host accessor on them.
fn lent<'py>(x: &Bound<'py, Array>, mode: Mode) -> Result<Bound<'py, PyAny>> {
    let (py, range) = (x.py(), Buffer::from_tensor(x)?.whole(mode).range);
    let mut accessor = run(py, || range.host(None))?;
    let address = match accessor.bytes_mut() {
        Some(bytes) => bytes.as_mut_ptr().expose_provenance(),
        None => accessor.bytes().as_ptr().expose_provenance(),
    };
    let interface = PyDict::new(py);
    interface.set_item("version", 3)?;
    interface.set_item("shape", x.getattr("shape")?)?;
    interface.set_item("typestr", x.getattr("dtype")?.getattr("str")?)?;
    interface.set_item("data", (address, mode == Mode::Read))?;
    let loan = Loan {
        _accessor: Mutex::new(accessor),
        interface: interface.unbind(),
    };
    Ok(numpy(py)?.asarray.bind(py).call1((loan,))?)
}

#[pymethods]
impl Array {
    /// Waits for the elements, and exports a copy of them in host memory.
    ///
    /// With `copy=False` it exports a host accessor on a contiguous array, which lasts as long as the
    /// consumer's array: read-only if the consumer knows DLPack 1, and else exclusive.
    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        this: &Bound<'py, Self>,
        stream: Option<Bound<'py, PyAny>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> Result<Bound<'py, PyAny>> {
        if stream.is_some() {
            return Err(value_error("an export to host memory takes no stream"));
        }
        let (py, x) = (this.py(), this.get());
        if dl_device.is_some_and(|device| device != CPU) {
            return Err(
                PyBufferError::new_err("a wycl array is only exported in host memory").into(),
            );
        }
        if copy == Some(false) && !x.is_contiguous() {
            return Err(
                PyBufferError::new_err("copy=False, but the array is not contiguous").into(),
            );
        }
        if x.dtype() == DType::BF16 {
            return Err(PyBufferError::new_err(
                "bfloat16 cannot be exported; convert the array to float32 first",
            )
            .into());
        }
        // NumPy learned of versions in 2.1, along with `unstack`, and a producer may answer without one.
        let has_versions = numpy(py)?.module.bind(py).hasattr("unstack")?;
        let array = match max_version {
            _ if copy != Some(false) => to_numpy(py, x)?,
            Some((1.., _)) if has_versions => lent(this, Mode::Read)?,
            _ => lent(this, Mode::ReadWrite)?,
        };
        let options = PyDict::new(py);
        if has_versions {
            options.set_item("max_version", max_version)?;
            options.set_item("copy", copy)?;
        }
        Ok(array.call_method("__dlpack__", (), Some(&options))?)
    }

    /// Where `__dlpack__` puts its copy: in host memory.
    fn __dlpack_device__(&self) -> (i32, i32) {
        CPU
    }
}

/// Takes an array of any library that supports DLPack.
///
/// A wycl array is shared where `asarray` would share it. Any other is copied by way of the host,
/// so `copy=False` is a BufferError.
#[pyfunction]
#[pyo3(signature = (x, /, *, device=None, copy=None))]
fn from_dlpack<'py>(
    x: &Bound<'py, PyAny>,
    device: Option<QueueArg>,
    copy: Option<bool>,
) -> Result<Bound<'py, Array>> {
    let py = x.py();
    if x.is_instance_of::<Array>() {
        return asarray(x, None, device, copy, None, None, None);
    }
    let (device_type, _): (i32, i32) = x.call_method0("__dlpack_device__")?.extract()?;
    if copy == Some(false) {
        return Err(PyBufferError::new_err(
            "copy=False, but wycl cannot share another library's memory",
        )
        .into());
    }
    let options = PyDict::new(py);
    if device_type != CPU.0 {
        options.set_item("device", "cpu")?;
    }
    let on_host = (numpy(py)?.module.bind(py)).call_method("from_dlpack", (x,), Some(&options))?;
    asarray(&on_host, None, device, None, None, None, None)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(module: from_dlpack)
}
