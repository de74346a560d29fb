//! What a device does about its loss, and about a lack of memory.

use std::any::Any;
use std::sync::atomic::Ordering;

use super::Device;
use crate::backend::guard::{Guard, MIN_MEMORY_LIMIT};

use crate::error::{Result, ensure};

/// The memory that wycl holds for a device, in bytes. The CPU device works in the buffers' host
/// memory, and reports none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUsage {
    /// What buffers take on the device now.
    pub in_use: u64,
    /// That, and what is kept for reuse. A memory limit caps this.
    pub held: u64,
    /// The most that has been in use.
    pub peak: u64,
    /// Copies on the host: of buffers that were moved out of the way, and for recovery.
    pub on_host: u64,
}

impl Device {
    /// Opens it. The CPU device has no guard, as it cannot be lost and has no memory of its own.
    pub(crate) fn with_guard<T>(
        &self,
        work: impl FnOnce(&Guard) -> Result<T>,
    ) -> Result<Option<T>> {
        let stream = self.stream()?;
        (&*stream.backend as &dyn Any)
            .downcast_ref()
            .map(work)
            .transpose()
    }

    /// `DeviceLost`, or the error that made wycl give the device up, until [`Device::recover`].
    pub fn status(&self) -> Result<()> {
        match self.is_open() {
            true => self.with_guard(Guard::probe).map(drop),
            false => Ok(()),
        }
    }

    /// Opens the device again after a loss. It does nothing to a device that works.
    ///
    /// Its queues, kernels and graphs then work again. Bytes that only the device held give
    /// `DataLost` until they are overwritten.
    pub fn recover(&self) -> Result<()> {
        self.with_guard(Guard::recover).map(drop)
    }

    /// Makes the device recover from a loss by itself and with all its data, as `WYCL_RECOVER`
    /// does. That takes a host copy of each of its buffers. On an
    /// [adopted](crate::interop::adopt) device it is `FeatureNotSupported`.
    pub fn set_recovery(&self, is_on: bool) -> Result<()> {
        ensure!(
            !is_on || self.adopted().is_err(),
            FeatureNotSupported,
            "{self} cannot recover by itself, since only the application can replace its device"
        );
        self.with_guard(|guard| guard.set_recovery(is_on)).map(drop)
    }

    /// Sets how large the journal of recovery grows before changed data is copied to the host, as
    /// `WYCL_JOURNAL_SIZE` does.
    pub fn set_journal_size(&self, bytes: u64) {
        (self.0.policy.journal_bytes).store(bytes, Ordering::Relaxed);
    }

    /// Caps the memory that this process holds on the device, as `WYCL_MEMORY_LIMIT` does. Buffers
    /// that do not fit wait on the host. A limit below 4 KiB is `Invalid`.
    pub fn set_memory_limit(&self, bytes: Option<u64>) -> Result<()> {
        let bytes = bytes.unwrap_or(u64::MAX);
        ensure!(
            bytes >= MIN_MEMORY_LIMIT,
            Invalid,
            "a memory limit must be {MIN_MEMORY_LIMIT} bytes or more, not {bytes}"
        );
        self.with_guard(|guard| guard.set_memory_limit(bytes))
            .map(drop)
    }

    /// The memory that wycl holds for it. Commands that have not started take none.
    pub fn memory_usage(&self) -> MemoryUsage {
        let usage = self
            .is_open()
            .then(|| self.with_guard(|guard| Ok(guard.usage())));
        usage
            .and_then(|usage| usage.ok()?)
            .map_or_else(MemoryUsage::default, |usage| MemoryUsage {
                in_use: usage.activity.used_bytes,
                held: usage.activity.used_bytes + usage.activity.idle_bytes,
                peak: usage.activity.peak_used_bytes,
                on_host: usage.saved_bytes,
            })
    }
}
