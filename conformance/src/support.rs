//! What the cases share.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fmt::Debug;
use std::sync::atomic::{AtomicUsize, Ordering};

use wycl::testing::LogicalDevice;
use wycl::{Aspect, Device, ErrorCode};

pub use crate::harness::{Outcome, Stop, device_under_test, run_probe};

/// Skips the case on a device without `aspect`.
pub fn need(device: &Device, aspect: Aspect) -> Outcome {
    if device.has(aspect) {
        Ok(())
    } else {
        Err(Stop::Skip(format!("no {aspect}")))
    }
}

/// Another device on the same hardware, with memory and counters that no other case touches.
pub fn twin(device: &Device) -> Device {
    LogicalDevice::like(device).build()
}

/// A twin with lowered limits, written as for `WYCL_LIMITS`.
pub fn limited(device: &Device, limits: &str) -> wycl::Result<Device> {
    Ok(LogicalDevice::like(device).limits(limits)?.build())
}

/// Asserts that `result` is an error with `code` whose message has each of `words`, and returns it.
#[track_caller]
pub fn assert_error<T: Debug>(
    result: wycl::Result<T>,
    code: ErrorCode,
    words: &[&str],
) -> wycl::Error {
    let error = result.expect_err("the call should fail");
    assert_eq!(error.code(), code, "{error}");
    for word in words {
        assert!(
            error.to_string().contains(word),
            "{error:?} does not mention {word:?}"
        );
    }
    error
}

/// The bytes that the whole process has on Rust's heap. Only an isolated case can rely on it.
pub fn heap_bytes() -> usize {
    HEAP.0.load(Ordering::Relaxed)
}

struct CountedHeap(AtomicUsize);

#[global_allocator]
static HEAP: CountedHeap = CountedHeap(AtomicUsize::new(0));

impl CountedHeap {
    fn counted(&self, block: *mut u8, layout: Layout) -> *mut u8 {
        if !block.is_null() {
            self.0.fetch_add(layout.size(), Ordering::Relaxed);
        }
        block
    }
}

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for CountedHeap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: passed on to the caller.
        self.counted(unsafe { System.alloc(layout) }, layout)
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: passed on to the caller.
        self.counted(unsafe { System.alloc_zeroed(layout) }, layout)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.0.fetch_sub(layout.size(), Ordering::Relaxed);
        // SAFETY: passed on to the caller.
        unsafe { System.dealloc(block, layout) };
    }
}
