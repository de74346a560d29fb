//! Calling Python from the runtime's threads, which go on while the interpreter exits.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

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
    // A copy, since the exit may read the list while this thread is without the GIL.
    let all = events.clone();
    drop(events);
    let has_ended = |event: &Event| event.status() >= Status::Complete;
    #[expect(clippy::mutable_key_type, reason = "an event hashes by its identity")]
    let ended: HashSet<_> = py.detach(|| all.into_iter().filter(has_ended).collect());
    let mut events = lock(py, &UNFINISHED);
    events.retain(|event| !ended.contains(event));
    let room = events.len() + 16;
    events.reserve(room);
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
