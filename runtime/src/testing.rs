//! Hooks for testing programs that use wycl.
//!
//! The edges of a command are in [`Event::wait_list`](crate::Event::wait_list).

use std::sync::atomic::{AtomicU64, Ordering};

use wycl_shaders::{Aspect, Knob};

use crate::backend::Restrictions;
use crate::backend::guard::Guard;
use crate::device::Device;
use crate::error::{Result, ensure, error};
use crate::process::Process;

/// Makes another device on the same hardware, with its own memory and counters, and as weak as asked.
///
/// ```
/// use wycl::testing::LogicalDevice;
/// use wycl::{Aspect, DType, Device};
///
/// let weak = LogicalDevice::like(&Device::select_default()?).without(&[Aspect::Fp64]).build();
/// assert!(!weak.supports(DType::F64));
/// # Ok::<(), wycl::Error>(())
/// ```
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
    pub(crate) fn withhold_scan_tiles(mut self, period: u32) -> Self {
        self.restrictions.withhold_scan_tiles = period;
        self
    }

    /// Makes submitted work prove that it ran, as it always does on Metal.
    pub(crate) fn with_sentinel(mut self) -> Self {
        self.restrictions.wants_sentinel = true;
        self
    }

    /// One for each variant that `wycl tune` can choose for the kernel or setting `name`.
    pub(crate) fn variants(&self, name: &str) -> Vec<(String, Self)> {
        let knob = Knob::named(name).expect("it is a name that `wycl tune` knows");
        let variants = knob.variants(self.base.target()).into_iter();
        let with = |variant: String| {
            let mut device = self.clone();
            device.restrictions.choices = Some(vec![(knob, variant.clone())]);
            (variant, device)
        };
        variants.map(with).collect()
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
    /// The buffers that were moved to the host to make room.
    pub evictions: u64,
    /// The times that changed data was copied to the host for recovery.
    pub checkpoints: u64,
    /// The times that it was opened again after a loss.
    pub recoveries: u64,
}

/// The counters of `device`, which is opened if need be.
pub fn counters(device: &Device) -> Result<Counters> {
    let stream = device.stream()?;
    let counters = stream.backend.counters();
    let read = |counter: &AtomicU64| counter.load(Ordering::Relaxed);
    let of_gpu =
        device.with_guard(|guard| Ok((guard.usage().activity, guard.live_allocations())))?;
    let (activity, live_allocations) = of_gpu.unwrap_or_default();
    Ok(Counters {
        uploaded_bytes: read(&counters.uploaded_bytes),
        downloaded_bytes: read(&counters.downloaded_bytes),
        compilations: read(&counters.compilations),
        submissions: activity.submissions,
        driver_allocations: activity.allocations,
        live_allocations,
        evictions: read(&counters.evictions),
        checkpoints: read(&counters.checkpoints),
        recoveries: read(&counters.recoveries),
    })
}

fn inject(device: &Device, fault: impl FnOnce(&Guard) -> Result<()>) -> Result<()> {
    device.with_guard(fault)?.ok_or_else(|| {
        error!(
            FeatureNotSupported,
            "{device} has no driver that could fail; use a GPU or a software driver"
        )
    })
}

fn check_count(nth: u64) -> Result<u64> {
    ensure!(nth > 0, Invalid, "the next one is number 1, not 0");
    Ok(nth)
}

/// Loses `device` now, as a reset of its driver does. The CPU device cannot be lost.
pub fn lose_device(device: &Device) -> Result<()> {
    inject(device, |guard| {
        guard.lose();
        Ok(())
    })
}

/// Loses `device` at its `nth` submission from now, counting from 1. Downloads, checkpoints and
/// recoveries submit too. Several such losses can be due.
pub fn fail_submission(device: &Device, nth: u64) -> Result<()> {
    inject(device, |guard| {
        check_count(nth).map(|nth| guard.faults().submissions.add(nth))
    })
}

/// Makes the `nth` allocation from now on `device` fail, counting from 1, however much wycl frees.
pub fn fail_allocation(device: &Device, nth: u64) -> Result<()> {
    inject(device, |guard| {
        check_count(nth).map(|nth| guard.faults().allocations.add(nth))
    })
}

/// Withdraws the failures that are still due on `device`.
pub fn cancel_failures(device: &Device) -> Result<()> {
    inject(device, |guard| {
        guard.faults().submissions.clear();
        guard.faults().allocations.clear();
        Ok(())
    })
}

/// With a seed, the whole process picks among ready commands in a random order that the seed
/// fixes, which shows up missing dependencies. Ready commands then may not start until something
/// waits or asks for a status. `None` turns it off.
pub fn shuffle(seed: Option<u64>) {
    Process::current().engine.set_shuffle(seed);
}
