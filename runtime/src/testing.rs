//! Hooks for testing programs that use wycl, and wycl itself.
//!
//! The edges of a command are in [`Event::wait_list`](crate::Event::wait_list).

use std::sync::atomic::{AtomicU64, Ordering};

use wycl_shaders::Aspect;

use crate::backend::Restrictions;
use crate::device::Device;
use crate::error::Result;
use crate::process::Process;
#[doc(hidden)]
pub use crate::schedule::Hazard;

/// Makes another device on the same hardware, with its own memory and counters, and as weak as asked.
#[derive(Clone, Debug)]
#[must_use]
pub struct LogicalDevice {
    base: Device,
    restrictions: Restrictions,
}

impl LogicalDevice {
    /// Starts from all that `base` can do.
    pub fn like(base: &Device) -> Self {
        Self {
            base: base.clone(),
            restrictions: Restrictions::default(),
        }
    }

    /// Takes `aspects` away.
    pub fn without(mut self, aspects: &[Aspect]) -> Self {
        self.restrictions.disabled.extend(aspects);
        self
    }

    /// Lowers limits, written as for `WYCL_LIMITS`: `"binding=4K,allocation=16K,workgroups=7"`.
    pub fn limits(mut self, limits: &str) -> Result<Self> {
        self.restrictions.lower(limits).map(|()| self)
    }

    /// Turns the CPU device's checking mode on or off, as `WYCL_CHECK` does.
    pub fn check(mut self, check: bool) -> Self {
        self.restrictions.check = Some(check);
        self
    }

    /// Makes every `period`th tile of a scan withhold its result, as if it were never scheduled,
    /// which forces the others to fall back.
    pub fn withhold_scan_tiles(mut self, period: u32) -> Self {
        self.restrictions.withhold_scan_tiles = period;
        self
    }

    /// The device. It is closed when the last thing that uses it is dropped.
    pub fn build(self) -> Device {
        self.base.twin(&self.restrictions)
    }
}

/// What a device has done since it was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// The bytes stored on it from the host.
    pub uploaded_bytes: u64,
    /// The bytes stored on the host from it.
    pub downloaded_bytes: u64,
    /// The pipelines that were compiled.
    pub compilations: u64,
    /// The submissions to the driver.
    pub submissions: u64,
    /// The blocks of memory that came from the driver and not from the pool.
    pub driver_allocations: u64,
    /// The buffers that have memory on it now. The CPU device uses the host's and has none.
    pub live_allocations: u64,
}

/// The counters of `device`, which is opened if need be.
pub fn counters(device: &Device) -> Result<Counters> {
    let stream = device.stream()?;
    let counters = stream.backend.counters();
    let read = |counter: &AtomicU64| counter.load(Ordering::Relaxed);
    Ok(Counters {
        uploaded_bytes: read(&counters.uploaded_bytes),
        downloaded_bytes: read(&counters.downloaded_bytes),
        compilations: read(&counters.compilations),
        submissions: read(&counters.submissions),
        driver_allocations: read(&counters.driver_allocations),
        live_allocations: read(&counters.live_allocations),
    })
}

/// With a seed, the whole process picks among ready commands in a random order that the seed
/// fixes, which shows up missing dependencies. Ready commands then may not start until something
/// waits or asks for a status. `None` turns it off.
pub fn shuffle(seed: Option<u64>) {
    Process::current().engine.set_shuffle(seed);
}

/// Leaves out every edge of one kind, to prove that a test notices.
///
/// # Safety
/// Commands and host accessors then race on their bytes.
#[doc(hidden)]
pub unsafe fn drop_edges(hazard: Option<Hazard>) {
    Process::current().engine.set_dropped_hazard(hazard);
}
