//! Host accessors, as context managers.

use std::sync::Mutex;
use std::time::Duration;

use pyo3::types::PyTuple;
use wycl::internal::AnyHostAccessor;

use super::accessor::{Accessor, store};
use super::event::Timeout;
use super::{coroutine, lock};
use crate::prelude::*;

/// What `Buffer.host_access` returns. It does nothing until `with` or `async with` enters it.
#[pyclass(frozen, module = "wycl", name = "_HostAccess")]
pub struct HostAccess {
    accessor: Accessor,
    timeout: Option<Duration>,
    open: Mutex<Option<(AnyHostAccessor, Py<PyAny>)>>,
}

impl HostAccess {
    pub fn new(accessor: Accessor, timeout: Option<Timeout>) -> Self {
        Self {
            accessor,
            timeout: timeout.map(|timeout| timeout.0),
            open: Mutex::default(),
        }
    }

    fn check_is_closed(&self, py: Python<'_>) -> Result<()> {
        match *lock(py, &self.open) {
            Some(_) => Err(value_error("this host access has been entered already")),
            None => Ok(()),
        }
    }

    /// Keeps `held` until the block ends, and returns its array.
    fn show<'py>(&self, py: Python<'py>, held: AnyHostAccessor) -> Result<Bound<'py, PyAny>> {
        let array = self.accessor.load(py, held.bytes())?;
        let view = array.call_method0("view")?;
        // Another thread or task may have come in meanwhile.
        self.check_is_closed(py)?;
        *lock(py, &self.open) = Some((held, array.unbind()));
        Ok(view)
    }
}

#[pymethods]
impl HostAccess {
    fn __enter__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        self.check_is_closed(py)?;
        let held = run(py, || self.accessor.range.host(self.timeout))?;
        self.show(py, held)
    }

    fn __aenter__<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, PyAny>> {
        let (py, access, owner) = (this.py(), this.get(), this.clone().unbind());
        access.check_is_closed(py)?;
        let may_wait = access.timeout != Some(Duration::ZERO);
        let held = run(py, || access.accessor.range.host_async(may_wait))?;
        let timeout = (access.timeout.filter(|_| may_wait)).map(|timeout| timeout.as_secs_f64());
        coroutine(py, held, timeout, move |py, held| {
            owner.get().show(py, held).map(Bound::unbind)
        })
    }

    #[pyo3(signature = (*exception))]
    fn __aexit__<'py>(&self, exception: &Bound<'py, PyTuple>) -> Result<Bound<'py, PyAny>> {
        let py = exception.py();
        self.__exit__(py, exception)?;
        Ok(py.import("wycl._awaiting")?.call_method0("nothing")?)
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python<'_>, _exception: &Bound<'_, PyTuple>) -> Result<()> {
        let Some((mut held, array)) = lock(py, &self.open).take() else {
            return Ok(());
        };
        let stored = (held.bytes_mut()).map_or(Ok(()), |bytes| store(array.bind(py), bytes));
        py.detach(|| drop(held));
        stored
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let accessor = self.accessor.__repr__(py)?;
        Ok(format!("<host access for a with statement: {accessor}>"))
    }
}
