//! Refusing a buffer that can never fit, at the call and before any work is planned for it.

use std::sync::atomic::Ordering;

use wycl_shaders::Vendor;

use super::Memory;
use crate::backend::{Backend, HostBytes};
use crate::error::{Result, ensure};

/// Up to this size it is not worth asking the host ahead of time.
const MODEST_BYTES: u64 = 1 << 30;
/// No card has room for this many of its largest allocations, and a plan grows with their number.
const MAX_SEGMENTS: u64 = 1 << 16;

impl Memory {
    /// `MemoryAllocation` if the host would refuse a copy.
    pub fn check_fits_host(&self) -> Result<()> {
        if self.len > MODEST_BYTES && !self.fits_host.load(Ordering::Relaxed) {
            if self.state().host.is_none() {
                // No page of it is touched, so this takes microseconds.
                std::hint::black_box(HostBytes::zeroed(self.len)?);
            }
            self.fits_host.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    /// `MemoryAllocation` if the device could not hold a copy even with nothing else on it.
    pub fn check_fits(&self, backend: &dyn Backend) -> Result<()> {
        let profile = backend.profile();
        // A software driver agrees to any size, and the process is killed as it fills the pages.
        if backend.is_host() || profile.target.vendor == Vendor::Software {
            self.check_fits_host()?;
        }
        if self.len > profile.max_allocation && !backend.is_host() {
            let segment = profile.extent(self.len, self.element_size).segment;
            ensure!(
                self.len.div_ceil(segment) <= MAX_SEGMENTS,
                MemoryAllocation,
                "the device cannot allocate {} bytes: over {MAX_SEGMENTS} allocations of {segment}",
                self.len
            );
        }
        Ok(())
    }
}
