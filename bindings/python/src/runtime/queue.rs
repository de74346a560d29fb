//! Queues: their properties, and waiting for them.

use pyo3::types::PyString;

use super::context::calling;
use super::select::DeviceArg;
use super::{Context, Device};
use crate::prelude::*;

/// Submits commands to one device, which is a `Device`, a filter, or by default the best one.
///
/// Commands run as soon as their accessors and events allow, or with `in_order` one after another.
/// `profiling` gives their events times. `error_handler` is called with each asynchronous error, in
/// place of `wait` raising it. `property` takes dpctl's "in_order" and "enable_profiling".
#[pyclass(frozen, eq, hash, weakref, module = "wycl")]
#[derive(PartialEq, Hash)]
pub struct Queue(pub wycl::Queue);

#[pymethods]
impl Queue {
    #[new]
    #[pyo3(signature = (device=None, *, in_order=false, profiling=false, context=None, error_handler=None, property=None))]
    fn new(
        py: Python<'_>,
        device: Option<DeviceArg>,
        mut in_order: bool,
        mut profiling: bool,
        context: Option<Bound<'_, Context>>,
        error_handler: Option<Bound<'_, PyAny>>,
        property: Option<Bound<'_, PyAny>>,
    ) -> Result<Self> {
        let properties: Vec<String> = match property {
            Some(one) if one.is_instance_of::<PyString>() => vec![one.extract()?],
            Some(several) => several.extract()?,
            None => Vec::new(),
        };
        for property in properties {
            match &*property {
                "in_order" => in_order = true,
                "enable_profiling" => profiling = true,
                "default" => {}
                _ => {
                    return Err(value_error(format!(
                        "a property is 'in_order' or 'enable_profiling', not {property:?}"
                    )));
                }
            }
        }
        let mut builder = wycl::Queue::builder(&DeviceArg::or_default(py, device)?)
            .in_order(in_order)
            .profiling(profiling);
        if let Some(context) = context {
            builder = builder.context(&context.get().0);
        }
        if let Some(handler) = error_handler {
            builder = builder.error_handler(calling(handler)?);
        }
        Ok(Self::enrolled(py, run(py, || builder.build())?))
    }

    /// The device that runs its commands.
    #[getter]
    fn device(&self) -> Device {
        Device(self.0.device().clone())
    }

    /// Its context.
    #[getter]
    fn context(&self) -> Context {
        Context(self.0.context().clone())
    }

    /// Whether each command follows the one before it.
    #[getter]
    fn is_in_order(&self) -> bool {
        self.0.is_in_order()
    }

    /// Whether its events have times.
    #[getter]
    fn is_profiling(&self) -> bool {
        self.0.is_profiling()
    }

    /// Whether its commands become nodes of a graph.
    #[getter]
    fn is_recording(&self, py: Python<'_>) -> Result<bool> {
        run(py, || Ok(self.0.is_recording()))
    }

    /// Whether all its commands have ended. It never waits.
    #[getter]
    fn is_empty(&self, py: Python<'_>) -> Result<bool> {
        run(py, || Ok(self.0.is_empty()))
    }

    /// Waits for the commands submitted so far, then does `throw_asynchronous`.
    fn wait(&self, py: Python<'_>) -> Result<()> {
        run(py, || self.0.wait())
    }

    /// Delivers the errors of the commands that have failed since the last delivery: to its error
    /// handler, else to its context's, else by raising the first, with the rest in `others`.
    fn throw_asynchronous(&self, py: Python<'_>) -> Result<()> {
        run(py, || self.0.throw_asynchronous())
    }

    /// The same as `device`.
    #[getter]
    fn sycl_device(&self) -> Device {
        self.device()
    }

    /// The same as `context`.
    #[getter]
    fn sycl_context(&self) -> Context {
        self.context()
    }

    /// The same as `is_profiling`.
    #[getter]
    fn has_enable_profiling(&self) -> bool {
        self.is_profiling()
    }

    fn __repr__(&self) -> String {
        let in_order = if self.is_in_order() { ", in order" } else { "" };
        let profiling = if self.is_profiling() {
            ", profiling"
        } else {
            ""
        };
        format!("<wycl.Queue on {}{in_order}{profiling}>", self.0.device())
    }
}
