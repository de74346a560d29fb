//! Calling Python from the runtime's threads, which go on while the interpreter exits.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{hint, mem, thread};

use pyo3::ffi::{PyObject, PyObject_CallObject};
use pyo3::types::PyTuple;
use wycl::{Event, Status};

use super::lock;
use crate::prelude::*;

/// How long the exit waits for host tasks, some of which may never end.
const GRACE: Duration = Duration::from_secs(2);

static IS_CLOSED: AtomicBool = AtomicBool::new(false);
/// The threads that found the interpreter open and have not reached the user's function yet.
static ENTERING: AtomicUsize = AtomicUsize::new(0);
static UNFINISHED: Mutex<Vec<Event>> = Mutex::new(Vec::new());

/// While one lives, the exit waits.
pub struct Entering(());

impl Drop for Entering {
    fn drop(&mut self) {
        ENTERING.fetch_sub(1, SeqCst);
    }
}

/// Does `work` with the GIL, unless the interpreter is exiting.
pub fn enter<T>(work: impl FnOnce(Python<'_>, Entering) -> T) -> Option<T> {
    ENTERING.fetch_add(1, SeqCst);
    let entering = Entering(());
    if IS_CLOSED.load(SeqCst) {
        return None;
    }
    Python::try_attach(|py| work(py, entering))
}

/// Calls a function that may still be running when the interpreter exits.
///
/// Before 3.14, Python then ends the thread by `pthread_exit`, whose unwinding would abort the
/// process at the first `catch_unwind`. The thread sleeps here instead, as it does in 3.14.
pub fn call<'py>(
    entering: Entering,
    function: &Bound<'py, PyAny>,
    arguments: &Bound<'py, PyTuple>,
) -> PyResult<Bound<'py, PyAny>> {
    type Call = unsafe extern "C" fn(*mut PyObject, *mut PyObject) -> *mut PyObject;
    type MayUnwind = unsafe extern "C-unwind" fn(*mut PyObject, *mut PyObject) -> *mut PyObject;
    struct Sleep;
    impl Drop for Sleep {
        fn drop(&mut self) {
            loop {
                thread::park();
            }
        }
    }
    // SAFETY: the two conventions differ only in that the second lets the callee unwind.
    let call = unsafe { mem::transmute::<Call, MayUnwind>(PyObject_CallObject) };
    let on_unwinding = Sleep;
    drop(entering);
    // SAFETY: we have the GIL and both objects. `black_box` hides the original declaration.
    let result = unsafe { hint::black_box(call)(function.as_ptr(), arguments.as_ptr()) };
    mem::forget(on_unwinding);
    // SAFETY: the call returns a new reference, or null with an exception set.
    unsafe { Bound::from_owned_ptr_or_err(function.py(), result) }
}

/// Makes the exit wait a little for `event`, whose command needs the interpreter.
pub fn finish_before_exit(py: Python<'_>, event: &Event) {
    if event.node().is_some() {
        return;
    }
    let mut events = lock(py, &UNFINISHED);
    events.push(event.clone());
    if events.len() < events.capacity() {
        return;
    }
    let mut kept = mem::take(&mut *events);
    drop(events);
    py.detach(|| kept.retain(|event| event.status() < Status::Complete));
    let mut events = lock(py, &UNFINISHED);
    events.reserve(2 * kept.len() + 16);
    events.append(&mut kept);
}

#[pyfunction]
fn close(py: Python<'_>) -> Result<()> {
    let deadline = Instant::now() + GRACE;
    let left = || deadline.saturating_duration_since(Instant::now());
    let mut outcome = Ok(());
    // Host tasks may submit more of them.
    while outcome.is_ok() && !left().is_zero() {
        let Some(event) = lock(py, &UNFINISHED).pop() else {
            break;
        };
        // Its queue reports a failure.
        outcome = run(py, || event.wait_timeout(left()).or(Ok(())));
    }
    IS_CLOSED.store(true, SeqCst);
    // In a forked child, the count may include threads that are gone.
    let deadline = Instant::now() + GRACE;
    while ENTERING.load(SeqCst) > 0 && Instant::now() < deadline {
        py.detach(|| thread::sleep(Duration::from_millis(1)));
    }
    outcome
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let close = wrap_pyfunction!(close, module)?;
    (module.py().import("atexit")?)
        .call_method1("register", (close,))
        .map(drop)
}
