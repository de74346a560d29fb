//! Temporary memory whose allocation may fail.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use crate::Error;

const CACHE_LINE: usize = 64;

/// Zeroed bytes that start on a cache line.
#[derive(Debug)]
pub(crate) struct Scratch {
    allocation: NonNull<u8>,
    layout: Layout,
}

impl Scratch {
    /// Allocates `len` bytes; `purpose` completes the message if that fails.
    pub fn new(len: usize, purpose: &str) -> Result<Self, Error> {
        let failure = || {
            Error::Allocation(format!(
                "the host cannot allocate {len} bytes for {purpose}; free memory or do less at once"
            ))
        };
        // Aligning by hand lets the allocator hand out untouched pages instead of clearing them.
        let layout = Layout::array::<u8>(len.saturating_add(CACHE_LINE)).map_err(|_| failure())?;
        // SAFETY: the size is not zero.
        let allocation =
            NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or_else(failure)?;
        Ok(Self { allocation, layout })
    }

    pub fn start(&self) -> *mut u8 {
        let start = self.allocation.as_ptr();
        start.wrapping_add(start.addr().wrapping_neg() % CACHE_LINE)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { alloc::dealloc(self.allocation.as_ptr(), self.layout) }
    }
}
