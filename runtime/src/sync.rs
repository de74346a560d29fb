//! Locks that ignore poisoning: a panic in user code must not disable the runtime.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks `mutex`. Every critical section leaves its data consistent before it can panic.
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A number that no other call in this process returns.
pub(crate) fn unique_id() -> u64 {
    use std::sync::atomic::{AtomicU64, Ordering};
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
