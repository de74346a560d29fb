//! What the user has chosen for a device.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

pub(crate) const MIN_MEMORY_LIMIT: u64 = 4096;

/// A forked child keeps it.
pub(crate) struct Policy {
    pub recovers: AtomicBool,
    pub journal_bytes: AtomicU64,
    /// `u64::MAX` for none.
    pub memory_limit: AtomicU64,
}

impl Policy {
    pub const JOURNAL_BYTES: u64 = 256 << 20;

    pub fn new(recovers: bool, journal_bytes: u64, memory_limit: u64) -> Self {
        Self {
            recovers: recovers.into(),
            journal_bytes: journal_bytes.into(),
            memory_limit: memory_limit.into(),
        }
    }

    pub fn recovers(&self) -> bool {
        self.recovers.load(Ordering::Relaxed)
    }

    pub fn memory_limit(&self) -> u64 {
        self.memory_limit.load(Ordering::Relaxed)
    }
}

impl Clone for Policy {
    fn clone(&self) -> Self {
        let journal_bytes = self.journal_bytes.load(Ordering::Relaxed);
        Self::new(self.recovers(), journal_bytes, self.memory_limit())
    }
}
