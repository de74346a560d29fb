//! Events, and the times of commands.

use std::time::Duration;

use wycl::Status;

use super::coroutine;
use super::graph::Node;
use crate::error::expected;
use crate::prelude::*;

/// A number of seconds.
#[derive(Clone, Copy)]
pub struct Timeout(pub Duration);

impl<'py> FromPyObject<'_, 'py> for Timeout {
    type Error = Error;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> Result<Self> {
        let seconds: f64 = object.extract()?;
        if seconds.is_nan() || seconds < 0.0 {
            return Err(value_error(format!("{seconds} seconds are no timeout")));
        }
        let duration = Duration::try_from_secs_f64(seconds);
        Ok(Self(duration.unwrap_or(Duration::MAX)))
    }
}

/// An event, or any number of them.
pub struct Events(pub Vec<wycl::Event>);

impl<'py> FromPyObject<'_, 'py> for Events {
    type Error = Error;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> Result<Self> {
        let one = |item: &Bound<'py, PyAny>| match item.cast::<Event>() {
            Ok(event) => Ok(event.get().0.clone()),
            Err(_) => Err(expected("an Event or a list of them", item)),
        };
        if !object.is_instance_of::<Event>()
            && let Ok(items) = object.try_iter()
        {
            let events = items.map(|item| one(&item?));
            return events.collect::<Result<_>>().map(Self);
        }
        Ok(Self(vec![one(&object)?]))
    }
}

/// When a command was submitted, started and ended, in nanoseconds on one clock for each device.
#[pyclass(frozen, eq, hash, module = "wycl")]
#[derive(PartialEq, Hash)]
pub struct Profile {
    /// When it was submitted.
    #[pyo3(get)]
    submit: u64,
    /// When it started.
    #[pyo3(get)]
    start: u64,
    /// When it ended.
    #[pyo3(get)]
    end: u64,
}

#[pymethods]
impl Profile {
    fn __repr__(&self) -> String {
        let Self { submit, start, end } = self;
        format!("<wycl.Profile submit={submit} start={start} end={end}>")
    }
}

/// The state of one command. Dropping it cancels nothing, and `Event()` is complete.
///
/// In asyncio it can be awaited.
#[pyclass(frozen, eq, hash, subclass, weakref, module = "wycl")]
#[derive(PartialEq, Hash)]
pub struct Event(pub wycl::Event);

#[pymethods]
impl Event {
    #[new]
    fn new() -> Self {
        Self(wycl::Event::default())
    }

    /// "submitted", "running", "complete" or "failed". It only moves forward, and never waits.
    #[getter]
    fn status(&self, py: Python<'_>) -> Result<&'static str> {
        Ok(match run(py, || Ok(self.0.status()))? {
            Status::Running => "running",
            Status::Complete => "complete",
            Status::Failed => "failed",
            _ => "submitted",
        })
    }

    /// Waits until the command has ended, and raises its error if it failed.
    ///
    /// After `timeout` seconds the wait ends with TimeoutError, and the command goes on.
    #[pyo3(signature = (timeout=None))]
    fn wait(&self, py: Python<'_>, timeout: Option<Timeout>) -> Result<()> {
        run(py, || match timeout {
            Some(timeout) => self.0.wait_timeout(timeout.0),
            None => self.0.wait(),
        })
    }

    /// Waits until all of `events` have ended, and raises the first error among them.
    #[staticmethod]
    #[pyo3(signature = (events, /))]
    fn wait_for(py: Python<'_>, events: Events) -> Result<()> {
        run(py, || wycl::Event::wait_all(&events.0))
    }

    /// The unfinished commands that this one follows directly.
    fn get_wait_list(&self, py: Python<'_>) -> Result<Vec<Self>> {
        let events = run(py, || Ok(self.0.wait_list()))?;
        Ok(events.into_iter().map(Self).collect())
    }

    /// Waits for the times of a command on a queue with `profiling=True`.
    ///
    /// For a replay of a graph with `profiling=True`, `node` asks for those of one node. It is a
    /// `Node`, or the event that recording the command returned.
    #[pyo3(signature = (node=None))]
    fn profile(&self, py: Python<'_>, node: Option<Bound<'_, PyAny>>) -> Result<Profile> {
        let node = node.as_ref().map(Node::named_by).transpose()?;
        let wycl::Profile {
            submit, start, end, ..
        } = run(py, || match node {
            Some(node) => self.0.node_profile(node),
            None => self.0.profile(),
        })?;
        Ok(Profile { submit, start, end })
    }

    /// The same as `status`.
    #[getter]
    fn execution_status(&self, py: Python<'_>) -> Result<&'static str> {
        self.status(py)
    }

    /// The same as `profile().submit`.
    #[getter]
    fn profiling_info_submit(&self, py: Python<'_>) -> Result<u64> {
        Ok(self.profile(py, None)?.submit)
    }

    /// The same as `profile().start`.
    #[getter]
    fn profiling_info_start(&self, py: Python<'_>) -> Result<u64> {
        Ok(self.profile(py, None)?.start)
    }

    /// The same as `profile().end`.
    #[getter]
    fn profiling_info_end(&self, py: Python<'_>) -> Result<u64> {
        Ok(self.profile(py, None)?.end)
    }

    fn __await__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        let ended = coroutine(py, self.0.clone().into_future(), None, |py, ()| {
            Ok(py.None())
        })?;
        Ok(ended.call_method0("__await__")?)
    }

    fn __repr__(this: &Bound<'_, Self>) -> Result<String> {
        let class = this.get_type().name()?;
        Ok(match this.get().0.node() {
            Some(node) => format!("<wycl.{class} recorded as node {}>", node.index()),
            None => format!("<wycl.{class} {}>", this.get().status(this.py())?),
        })
    }
}

/// An event that the host ends. Commands that depend on it are held until then.
///
/// Dropping it before that fails it with CancelledError.
#[pyclass(frozen, extends = Event, module = "wycl")]
pub struct UserEvent(wycl::UserEvent);

#[pymethods]
impl UserEvent {
    #[new]
    fn new() -> PyClassInitializer<Self> {
        let pending = wycl::UserEvent::new();
        PyClassInitializer::from(Event(pending.event())).add_subclass(Self(pending))
    }

    /// Completes it, unless it has ended.
    fn signal(&self, py: Python<'_>) {
        py.detach(|| self.0.signal());
    }

    /// Fails it with CancelledError, unless it has ended.
    #[pyo3(signature = (reason="no reason was given"))]
    fn fail(&self, py: Python<'_>, reason: &str) {
        py.detach(|| self.0.fail(reason));
    }
}
