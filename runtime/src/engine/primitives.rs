//! The engine's threads and locks. Unit tests get shuttle's, which explores their interleavings.

use std::sync::PoisonError;

#[cfg(test)]
use shuttle as platform;
#[cfg(not(test))]
use std as platform;

pub(super) use platform::sync::{Condvar, Mutex, MutexGuard};
pub(super) use platform::thread::{self, Thread, ThreadId};

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn sleep<'a, T>(on: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    on.wait(guard).unwrap_or_else(PoisonError::into_inner)
}

#[cfg(not(test))]
pub(super) fn spawn(
    name: &str,
    stack: usize,
    work: impl FnOnce() + Send + 'static,
) -> std::io::Result<()> {
    (wycl_thread::Builder::new(name)
        .stack_size(stack)
        .spawn(work))
    .map(drop)
}

#[cfg(test)]
pub(super) fn spawn(
    name: &str,
    stack: usize,
    work: impl FnOnce() + Send + 'static,
) -> std::io::Result<()> {
    (thread::Builder::new()
        .name(name.into())
        .stack_size(stack)
        .spawn(work))
    .map(drop)
}
