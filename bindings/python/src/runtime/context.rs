//! Platforms and contexts.

use std::io::Write;

use super::select::DeviceArg;
use super::{Device, interpreter};
use crate::callback::call_python;
use crate::error::{exception, expected};
use crate::prelude::*;

/// The devices of one backend.
#[pyclass(frozen, eq, hash, module = "wycl")]
#[derive(PartialEq, Hash)]
pub struct Platform(pub wycl::Platform);

#[pymethods]
impl Platform {
    /// "vulkan", "metal", "dx12", "gl" or "host".
    #[getter]
    fn backend(&self) -> String {
        self.0.backend().to_string()
    }

    /// The same as `backend`.
    #[getter]
    fn name(&self) -> String {
        self.backend()
    }

    /// The context of the queues that were given none.
    #[getter]
    fn default_context(&self) -> Context {
        Context(self.0.default_context())
    }

    /// Its visible devices, the best first.
    fn get_devices(&self, py: Python<'_>) -> Result<Vec<Device>> {
        Ok(run(py, || self.0.devices())?
            .into_iter()
            .map(Device)
            .collect())
    }

    fn __repr__(&self) -> String {
        format!("<wycl.Platform {}>", self.backend())
    }
}

/// Devices of one platform that share allocations.
///
/// `error_handler` is called with each asynchronous error of the queues that have no handler.
#[pyclass(frozen, eq, hash, module = "wycl")]
#[derive(PartialEq, Hash)]
pub struct Context(pub wycl::Context);

#[pymethods]
impl Context {
    #[new]
    #[pyo3(signature = (devices, *, error_handler=None))]
    fn new(devices: Vec<DeviceArg>, error_handler: Option<Bound<'_, PyAny>>) -> Result<Self> {
        let devices: Vec<_> = devices.into_iter().map(|device| device.0).collect();
        Ok(Self(match error_handler {
            Some(handler) => wycl::Context::with_error_handler(&devices, calling(handler)?)?,
            None => wycl::Context::new(&devices)?,
        }))
    }

    /// Its devices.
    fn get_devices(&self, py: Python<'_>) -> Result<Vec<Device>> {
        Ok(run(py, || Ok(self.0.devices()))?
            .into_iter()
            .map(Device)
            .collect())
    }

    fn __repr__(&self) -> String {
        format!("<wycl.Context on {}>", self.0.platform().backend())
    }
}

/// An error handler that calls `handler`.
pub fn calling(handler: Bound<'_, PyAny>) -> Result<impl Fn(wycl::Error) + Send + Sync + use<>> {
    if !handler.is_callable() {
        return Err(expected("a function as the error handler", &handler));
    }
    let handler = handler.unbind();
    Ok(move |error: wycl::Error| {
        let delivered = interpreter::enter(|py, entering| {
            // A queue may be dropped while an exception is on its way.
            let (pending, handler) = (PyErr::take(py), handler.bind(py));
            let argument = exception(py, &error);
            drop(entering);
            let called = argument.and_then(|error| call_python(handler, (error,)));
            if let Err(raised) = called {
                raised.write_unraisable(py, Some(handler));
            }
            if let Some(pending) = pending {
                pending.restore(py);
            }
        });
        if delivered.is_none() {
            let _ = writeln!(std::io::stderr(), "wycl: error at exit: {error}");
        }
    })
}
