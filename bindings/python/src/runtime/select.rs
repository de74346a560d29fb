//! From the arguments that name a device to that device and its default queue.

use pyo3::types::{IntoPyDict, PyDict, PyInt, PyString};

use super::{Device, Queue};
use crate::error::expected;
use crate::once::Once;
use crate::prelude::*;

/// A `Device`, the device of a `Queue`, a filter or an index. `None` is the default device.
pub struct DeviceArg(pub wycl::Device);

impl<'py> FromPyObject<'_, 'py> for DeviceArg {
    type Error = Error;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> Result<Self> {
        let py = object.py();
        Ok(Self(if let Ok(device) = object.cast::<Device>() {
            device.get().0.clone()
        } else if let Ok(queue) = object.cast::<Queue>() {
            queue.get().0.device().clone()
        } else if object.is_none() {
            run(py, wycl::Device::select_default)?
        } else if object.is_instance_of::<PyString>() || object.is_exact_instance_of::<PyInt>() {
            let filter = object.str()?.to_string();
            run(py, || wycl::Device::select(&filter))?
        } else {
            return Err(expected(
                "a Device, a Queue or a filter such as 'gpu'",
                &object,
            ));
        }))
    }
}

impl DeviceArg {
    pub fn or_default(py: Python<'_>, device: Option<Self>) -> Result<wycl::Device> {
        device.map_or_else(
            || run(py, wycl::Device::select_default),
            |device| Ok(device.0),
        )
    }
}

/// A `Queue`, or the default queue of what [`DeviceArg`] takes.
pub struct QueueArg(pub wycl::Queue);

impl<'py> FromPyObject<'_, 'py> for QueueArg {
    type Error = Error;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> Result<Self> {
        match object.cast::<Queue>() {
            Ok(queue) => Ok(Self(queue.get().0.clone())),
            Err(_) => default_queue(&object).map(Self),
        }
    }
}

/// The default queues, each under all that it has been asked for by. A forked child starts anew.
fn default_queues(py: Python<'_>) -> PyResult<&Bound<'_, PyDict>> {
    static QUEUES: Once<Py<PyDict>> = Once::new();
    let queues = QUEUES.get_or_try_init(py, || {
        let queues = PyDict::new(py);
        if let Ok(register) = py.import("os")?.getattr("register_at_fork") {
            let hook = [("after_in_child", queues.getattr("clear")?)].into_py_dict(py)?;
            register.call((), Some(&hook))?;
        }
        Ok::<_, PyErr>(queues.unbind())
    })?;
    Ok(queues.bind(py))
}

/// The queue of the arrays that were given only `device`, which is what [`DeviceArg`] takes.
pub fn default_queue(device: &Bound<'_, PyAny>) -> Result<wycl::Queue> {
    let py = device.py();
    let queues = default_queues(py)?;
    if let Ok(Some(queue)) = queues.get_item(device) {
        return Ok(queue.cast::<Queue>()?.get().0.clone());
    }
    let DeviceArg(selected) = device.extract()?;
    let queue = run(py, || wycl::internal::default_queue(&selected))?;
    queues.set_item(device, Queue::enrolled(py, queue.clone()))?;
    Ok(queue)
}

/// Every device that `WYCL_DEVICE_SELECTOR` leaves visible, the default one first.
#[pyfunction]
fn devices(py: Python<'_>) -> Result<Vec<Device>> {
    Ok(run(py, wycl::Device::all)?
        .into_iter()
        .map(Device)
        .collect())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(module: devices)
}
