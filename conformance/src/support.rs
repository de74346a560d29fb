//! What the cases share.

use std::fmt::Debug;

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
