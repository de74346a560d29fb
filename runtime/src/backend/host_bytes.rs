//! Host memory that several threads use at disjoint positions.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::ops::{Range, RangeInclusive};
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use crate::error::{Result, error};
use crate::process::Process;
use crate::sync::lock;

/// Zeroed, padded and aligned bytes. The scheduler, not this type, keeps their users apart.
#[derive(Debug)]
pub(crate) struct HostBytes {
    base: NonNull<u8>,
    layout: Layout,
    start: *mut u8,
    len: usize,
}

// SAFETY: the bytes are owned, and every way to reach them is unsafe and demands exclusion.
unsafe impl Send for HostBytes {}
// SAFETY: as above.
unsafe impl Sync for HostBytes {}

impl HostBytes {
    pub const ALIGNMENT: usize = 64;

    /// At least `len` bytes, padded as device allocations are. Pages are mapped on first use.
    pub fn zeroed(len: u64) -> Result<Self> {
        let allocate = || {
            let len = usize::try_from(len).ok()?.checked_next_multiple_of(256)?;
            // Aligning by hand keeps `calloc`; asking for the alignment would write every page.
            let layout = Layout::array::<u8>(len.checked_add(Self::ALIGNMENT)?).ok()?;
            // SAFETY: the layout is not empty.
            let base = NonNull::new(unsafe { alloc_zeroed(layout) })?;
            let start = base
                .as_ptr()
                .map_addr(|at| at.next_multiple_of(Self::ALIGNMENT));
            advise_huge_pages(start, len);
            Some(Self {
                base,
                layout,
                start,
                len,
            })
        };
        allocate().ok_or_else(|| error!(MemoryAllocation, "the host cannot allocate {len} bytes"))
    }

    pub fn as_ptr(&self) -> *mut u8 {
        self.start
    }

    /// The padded length.
    pub fn len(&self) -> usize {
        self.len
    }

    fn locate(&self, range: Range<u64>) -> *mut [u8] {
        assert!(range.start <= range.end && range.end <= self.len as u64);
        let start = self.start.wrapping_add(range.start as usize);
        std::ptr::slice_from_raw_parts_mut(start, (range.end - range.start) as usize)
    }

    /// # Safety
    /// Nothing may write to `range` while the slice lives.
    pub unsafe fn slice(&self, range: Range<u64>) -> &[u8] {
        // SAFETY: `locate` checks the bounds, and the caller excludes writers.
        unsafe { &*self.locate(range) }
    }

    /// # Safety
    /// Nothing else may use `range` while the slice lives.
    #[expect(clippy::mut_from_ref, reason = "the caller provides the exclusion")]
    pub unsafe fn slice_mut(&self, range: Range<u64>) -> &mut [u8] {
        // SAFETY: `locate` checks the bounds, and the caller excludes other users.
        unsafe { &mut *self.locate(range) }
    }

    /// # Safety
    /// Nothing else may use the bytes that are written.
    pub unsafe fn write(&self, position: u64, bytes: &[u8]) {
        // SAFETY: passed on to the caller.
        let dst = unsafe { self.slice_mut(position..position + bytes.len() as u64) };
        Process::current().copier.copy(bytes, dst);
    }
}

impl Drop for HostBytes {
    fn drop(&mut self) {
        // SAFETY: `base` came from `alloc_zeroed` with this layout.
        unsafe { dealloc(self.base.as_ptr(), self.layout) }
    }
}

/// The last large host copy that a GPU has made needless, until that GPU idles. Mapping and
/// unmapping its pages would take longer than the next upload of its size.
#[derive(Default)]
pub(crate) struct Spare(Mutex<Option<HostBytes>>);

impl Spare {
    const SIZES: RangeInclusive<usize> = 16 << 20..=1 << 30;

    pub fn offer(bytes: Arc<HostBytes>) {
        if let Some(bytes) = Arc::into_inner(bytes).filter(|bytes| Self::SIZES.contains(&bytes.len))
        {
            let _freed_after_unlocking = lock(&Process::current().spare.0).replace(bytes);
        }
    }

    /// Bytes with arbitrary contents in place of [`HostBytes::zeroed`], if it has just as many.
    pub fn take(len: usize) -> Option<HostBytes> {
        let fits = |bytes: &mut HostBytes| bytes.len == len.next_multiple_of(256);
        (Self::SIZES.contains(&len)).then(|| lock(&Process::current().spare.0).take_if(fits))?
    }

    pub fn release() {
        let _freed_after_unlocking = lock(&Process::current().spare.0).take();
    }
}

/// Huge pages make the first touch of a large buffer several times cheaper.
#[cfg(target_os = "linux")]
fn advise_huge_pages(start: *mut u8, len: usize) {
    // A multiple of every page size that Linux uses.
    const HUGE_PAGE: usize = 2 << 20;
    if len >= 2 * HUGE_PAGE {
        let skipped = start.align_offset(HUGE_PAGE);
        let whole_pages = (len - skipped) / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: the range lies inside our allocation, and this advice changes no contents.
        unsafe { libc::madvise(start.add(skipped).cast(), whole_pages, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn advise_huge_pages(_: *mut u8, _: usize) {}
