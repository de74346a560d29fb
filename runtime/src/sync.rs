//! What threads share by. Locks ignore poisoning: a panic in user code must not disable the runtime.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

/// Locks `mutex`. Every critical section leaves its data consistent before it can panic.
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn read_lock<T>(shared: &RwLock<T>) -> RwLockReadGuard<'_, T> {
    shared.read().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn write_lock<T>(shared: &RwLock<T>) -> RwLockWriteGuard<'_, T> {
    shared.write().unwrap_or_else(PoisonError::into_inner)
}

/// A number that no other call in this process returns.
pub(crate) fn unique_id() -> u64 {
    use std::sync::atomic::{AtomicU64, Ordering};
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// Starts to fetch `shared` and its counts for writing. It does nothing but on x86-64.
#[inline]
pub(crate) fn prefetch<T>(shared: &Arc<T>) {
    const LINE: usize = 64;
    let start = Arc::as_ptr(shared).addr();
    let first = (start - size_of::<[usize; 2]>()) / LINE * LINE;
    for _line in (first..start + size_of::<T>()).step_by(LINE) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: it is a hint that never faults, and one that processors without it skip.
        unsafe {
            std::arch::asm!("prefetchw [{}]", in(reg) _line, options(nostack, nomem, preserves_flags))
        };
    }
}
