//! What the cases share.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fmt::Debug;
use std::sync::atomic::{AtomicUsize, Ordering};

use wycl::testing::LogicalDevice;
use wycl::{Aspect, Device, ErrorCode, Home, Number, Queue, Tensor};

pub use crate::harness::{Outcome, Stop, device_under_test, run_probe};

/// Skips the case on a device without `aspect`.
pub fn need(device: &Device, aspect: Aspect) -> Outcome {
    if device.has(aspect) {
        Ok(())
    } else {
        Err(Stop::Skip(format!("no {aspect}")))
    }
}

/// Skips the case on the CPU device, which cannot be lost and has no memory of its own.
pub fn need_driver(device: &Device) -> Outcome {
    match device.backend() {
        wycl::Backend::Host => Err(Stop::Skip("no driver".into())),
        _ => Ok(()),
    }
}

/// A queue whose failures only their events report.
pub fn quiet_queue(device: &Device) -> wycl::Result<Queue> {
    Queue::builder(device).error_handler(drop).build()
}

pub fn vector<T: Number>(home: &impl Home, values: &[T]) -> wycl::Result<Tensor> {
    Tensor::from_slice(home, values, &[values.len()])
}

pub fn is_adopted(device: &Device) -> bool {
    device.filter_string().ends_with(":adopted")
}

/// Skips the case on an application's device, which no filter selects, which does not recover by
/// itself, and which a forked child cannot use.
pub fn need_own(device: &Device) -> Outcome {
    match is_adopted(device) {
        true => Err(Stop::Skip("adopted".into())),
        false => Ok(()),
    }
}

/// Waits for what happens by itself, however slow the machine is.
#[track_caller]
pub fn eventually(what: &str, mut has_happened: impl FnMut() -> bool) {
    let start = std::time::Instant::now();
    while !has_happened() {
        assert!(start.elapsed().as_secs() < 100, "never happened: {what}");
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}

/// The whole number in the variable `name`, if it is set.
pub fn setting(name: &str) -> Result<Option<u64>, Stop> {
    let text = std::env::var(name)
        .ok()
        .filter(|text| !text.trim().is_empty());
    let parse = |text: String| {
        (text.trim().parse())
            .map_err(|_| Stop::Fail(format!("{name}={text} is not a whole number")))
    };
    text.map(parse).transpose()
}

/// How often a trial is to be repeated: `WYCL_TRIALS`, or else `short`.
pub fn trials(short: u64) -> Result<u64, Stop> {
    Ok(setting("WYCL_TRIALS")?.unwrap_or(short))
}

/// Prints the result of a trial whose length was asked for.
pub fn report(result: std::fmt::Arguments<'_>) {
    if std::env::var_os("WYCL_TRIALS").is_some() {
        println!("{result}");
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
