//! Python functions as commands.

use std::cell::Cell;

use pyo3::types::PyTuple;
use wycl::internal::Mode;
use wycl::mode::{Read, ReadWrite};
use wycl::{HostTask, Required, TaskResult};

use super::Queue;
use super::accessor::{Accessor, store};
use super::event::{Event, Events};
use super::interpreter::{self, Entering};
use crate::callback::call_python;
use crate::error::expected;
use crate::prelude::*;

thread_local! {
    static IS_PREVIEW: Cell<bool> = const { Cell::new(false) };
}

/// Whether the calling host task runs for a preview: the host is reading what a recording would
/// produce, and the task's arrays are scratch copies.
#[pyfunction]
pub fn is_preview() -> bool {
    IS_PREVIEW.get()
}

enum Bytes {
    Read(Required<u8, Read>),
    Written(Required<u8, ReadWrite>),
}

struct Task {
    /// The user's function, wrapped by `wycl._tasks.task`.
    call: Py<PyAny>,
    accessors: Vec<(Accessor, Bytes)>,
}

impl Task {
    /// Returns the traceback if the function raised an exception.
    fn attempt(
        &self,
        py: Python<'_>,
        entering: Entering,
        task: &HostTask<'_>,
    ) -> Result<Option<String>> {
        let mut arrays = vec![py.None().into_bound(py); self.accessors.len()];
        // Readers are closed first, so they may overlap writers. Writers stay open, so an overlap
        // of two, in which the copy of one would undo the other, is refused.
        for ((accessor, bytes), array) in self.accessors.iter().zip(&mut arrays) {
            if let Bytes::Read(bytes) = bytes {
                *array = accessor.load(py, &task.access(*bytes)?)?;
            }
        }
        let mut written = Vec::new();
        for ((accessor, bytes), array) in self.accessors.iter().zip(&mut arrays) {
            if let Bytes::Written(bytes) = bytes {
                let held = task.access(*bytes)?;
                *array = accessor.load(py, &held)?;
                written.push((held, array.clone()));
            }
        }
        drop(entering);
        let failure = call_python(self.call.bind(py), PyTuple::new(py, arrays)?)?;
        if !failure.is_none() {
            return Ok(Some(failure.extract()?));
        }
        for (mut held, array) in written {
            store(&array, &mut held)?;
        }
        Ok(None)
    }

    fn run(&self, task: &HostTask<'_>) -> TaskResult {
        IS_PREVIEW.set(task.is_preview());
        let failure = interpreter::enter(|py, entering| {
            (self.attempt(py, entering, task))
                .unwrap_or_else(|error| Some(PyErr::from(error).to_string()))
        });
        IS_PREVIEW.set(false);
        match failure.ok_or("the interpreter is exiting")? {
            Some(text) => Err(text.into()),
            None => Ok(()),
        }
    }
}

#[pymethods]
impl Queue {
    /// Calls `function` on a thread of the runtime, once its accessors and events allow.
    ///
    /// It gets a NumPy array for each of `accessors`; a buffer counts as `read_write`. When it
    /// returns, the arrays of those that write are stored. It may block, submit and wait. An
    /// exception fails its event with HostTaskError, whose message has the traceback.
    #[pyo3(signature = (function, /, *accessors, depends_on=None))]
    fn host_task(
        &self,
        function: &Bound<'_, PyAny>,
        accessors: &Bound<'_, PyTuple>,
        depends_on: Option<Events>,
    ) -> Result<Event> {
        let py = function.py();
        if !function.is_callable() {
            return Err(expected("a function", function));
        }
        let call = (py.import("wycl._tasks")?).call_method1("task", (function,))?;
        let call = call.unbind();
        let accessors = (accessors.iter()).map(|one| Accessor::required(&one, Mode::ReadWrite));
        let accessors = accessors.collect::<Result<Vec<_>>>()?;
        let event = self.submit(py, depends_on, |group| {
            let require = |accessor: Accessor| {
                let bytes = match accessor.range.writer() {
                    Some(writer) => Bytes::Written(group.require(writer)),
                    None => Bytes::Read(group.require(accessor.range.reader())),
                };
                (accessor, bytes)
            };
            let accessors = accessors.into_iter().map(require).collect();
            let task = Task { call, accessors };
            group.host_task(move |context| task.run(context))
        })?;
        interpreter::finish_before_exit(py, &event.0);
        Ok(event)
    }
}
