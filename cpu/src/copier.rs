//! Large copies in host memory, on several threads.

use crate::pool::Pool;

/// A thread copies this much in about the time that waking it takes, several times over.
const PART: usize = 512 << 10;
/// More threads than this only compete for the memory bus.
const MAX_THREADS: usize = 8;

/// Copies bytes. One thread alone is several times slower than a GPU's link to the host.
pub struct Copier(pub(crate) Pool);

struct Destination(*mut u8);

// SAFETY: each thread writes a different part.
unsafe impl Sync for Destination {}

impl Destination {
    fn at(&self, offset: usize) -> *mut u8 {
        self.0.wrapping_add(offset)
    }
}

impl Default for Copier {
    /// Starts no thread before the first large copy.
    fn default() -> Self {
        Self(Pool::at_most(MAX_THREADS))
    }
}

impl Copier {
    /// Copies `src` to `dst`, which has the same length.
    pub fn copy(&self, src: &[u8], dst: &mut [u8]) {
        assert_eq!(src.len(), dst.len());
        // SAFETY: `dst` is borrowed exclusively, and is long enough.
        unsafe { self.copy_to_raw(src, dst.as_mut_ptr()) }
    }

    /// Copies `src` to `dst`, and never reads from there.
    ///
    /// # Safety
    /// `dst` must be valid for writes of `src.len()` bytes, which nothing else uses.
    pub unsafe fn copy_to_raw(&self, src: &[u8], dst: *mut u8) {
        let dst = Destination(dst);
        // Long parts keep two threads from faulting the same huge page in.
        let part = (src.len() / (4 * MAX_THREADS))
            .next_multiple_of(PART)
            .max(PART);
        self.0.for_each(src.len().div_ceil(part).max(1), &|index| {
            let start = index * part;
            let len = part.min(src.len() - start);
            // SAFETY: the parts are disjoint and within both ranges, which do not overlap.
            unsafe {
                dst.at(start)
                    .copy_from_nonoverlapping(src[start..].as_ptr(), len)
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_arrives_and_none_beyond() {
        let copier = Copier(Pool::new(Some(3)));
        for len in [0, 1, PART - 1, PART, PART + 1, 33 * PART + 5] {
            let src: Vec<u8> = (0..len).map(|i| (i % 251) as u8).collect();
            let mut dst = vec![255; len + 1];
            copier.copy(&src, &mut dst[..len]);
            assert!(dst[..len] == src && dst[len] == 255, "{len} bytes");
        }
    }
}
