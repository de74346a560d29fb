//! A footprint as one slice of host memory.

use std::sync::Arc;

use super::Memory;
use crate::backend::HostBytes;
use crate::error::Result;
use crate::region::Footprint;

/// The bytes of a footprint in row-major order, for a holder that the scheduler has let in.
pub(crate) struct HostView {
    /// The buffer's host copy; absent if the view only shows other bytes.
    host: Option<Arc<HostBytes>>,
    footprint: Footprint,
    /// What the holder sees, if that is not the host copy itself.
    private: Option<HostBytes>,
    commit: Commit,
}

/// What becomes of the private bytes when the view is dropped.
enum Commit {
    Nothing,
    Everything,
    /// The elements that differ from those first shown.
    Changes {
        shown: HostBytes,
        element_size: u64,
    },
}

/// # Safety
/// Nothing may write to `footprint` during the call.
unsafe fn pack(host: &HostBytes, footprint: &Footprint) -> Result<HostBytes> {
    let packed = HostBytes::zeroed(footprint.size())?;
    for (index, run) in (0..).zip(footprint.runs()) {
        // SAFETY: `packed` is ours alone, and the caller excludes writers of `host`.
        unsafe { packed.write(index * footprint.run, host.slice(run)) };
    }
    Ok(packed)
}

impl HostView {
    /// # Safety
    /// While the view lives, nothing else may write `footprint`, nor read it if `writes` is set.
    pub unsafe fn new(
        memory: &Memory,
        footprint: Footprint,
        keep: bool,
        writes: bool,
    ) -> Result<Self> {
        let host = memory.on_host(&footprint, keep)?;
        // A slice over a pitched footprint would cover bytes that belong to others.
        let private = match footprint.is_contiguous() {
            true => None,
            // SAFETY: passed on to the caller.
            false => Some(unsafe { pack(&host, &footprint) }?),
        };
        if writes {
            memory.written_on_host(&footprint);
        }
        Ok(Self {
            host: Some(host),
            footprint,
            private,
            commit: if writes {
                Commit::Everything
            } else {
                Commit::Nothing
            },
        })
    }

    /// Shows the bytes of `preview`. Elements of `element_size` that the holder changes go to `target`.
    ///
    /// # Safety
    /// As [`Self::new`], for both memories.
    pub unsafe fn of_preview(
        preview: &Memory,
        footprint: Footprint,
        target: Option<&Memory>,
        element_size: u64,
    ) -> Result<Self> {
        let source = preview.on_host(&footprint, true)?;
        // SAFETY: passed on to the caller.
        let copy = || unsafe { pack(&source, &footprint) };
        let private = Some(copy()?);
        let Some(target) = target else {
            return Ok(Self {
                host: None,
                footprint,
                private,
                commit: Commit::Nothing,
            });
        };
        let commit = Commit::Changes {
            shown: copy()?,
            element_size,
        };
        let host = Some(target.on_host(&footprint, true)?);
        target.written_on_host(&footprint);
        Ok(Self {
            host,
            footprint,
            private,
            commit,
        })
    }

    /// Valid, and aligned as the footprint is in its buffer, while the view lives.
    pub fn bytes(&self) -> *mut [u8] {
        let start = match (&self.private, &self.host) {
            (Some(private), _) => private.as_ptr(),
            (None, Some(host)) => host.as_ptr().wrapping_add(self.footprint.start as usize),
            (None, None) => unreachable!("a view without a host copy has private bytes"),
        };
        std::ptr::slice_from_raw_parts_mut(start, self.footprint.size() as usize)
    }
}

impl Drop for HostView {
    fn drop(&mut self) {
        let (Some(host), Some(private)) = (&self.host, &self.private) else {
            return;
        };
        for (index, run) in (0..).zip(self.footprint.runs()) {
            let packed = index * self.footprint.run..(index + 1) * self.footprint.run;
            // SAFETY: the private bytes are ours, and a view that commits holds its footprint alone.
            unsafe {
                let now = private.slice(packed.clone());
                match &self.commit {
                    Commit::Nothing => return,
                    Commit::Everything => host.write(run.start, now),
                    Commit::Changes {
                        shown,
                        element_size,
                    } => {
                        let size = *element_size as usize;
                        let elements = now.chunks(size).zip(shown.slice(packed).chunks(size));
                        for (position, (now, before)) in run.step_by(size).zip(elements) {
                            if now != before {
                                host.write(position, now);
                            }
                        }
                    }
                }
            }
        }
    }
}
