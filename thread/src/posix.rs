//! Threads made by `pthread_create` alone.

use std::ffi::c_void;
use std::io;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::Work;

static IS_FORKED: AtomicBool = AtomicBool::new(false);

/// To be called in a new child. It is safe in a fork handler.
pub fn note_fork() {
    IS_FORKED.store(true, Ordering::Relaxed);
}

pub(crate) fn is_forked() -> bool {
    IS_FORKED.load(Ordering::Relaxed)
}

pub(crate) struct Thread(libc::pthread_t);

// SAFETY: the id of a thread may be used from any other.
unsafe impl Send for Thread {}
// SAFETY: a shared reference allows nothing.
unsafe impl Sync for Thread {}

extern "C" fn start(work: *mut c_void) -> *mut c_void {
    // SAFETY: `spawn` gave this box to this thread.
    let work = unsafe { Box::from_raw(work.cast::<Work<'static>>()) };
    drop(catch_unwind(AssertUnwindSafe(work)));
    null_mut()
}

impl Thread {
    pub fn spawn(stack_bytes: usize, work: Work<'static>) -> io::Result<Self> {
        let work = Box::into_raw(Box::new(work));
        let (mut attributes, mut id) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        // SAFETY: each value is read only after the call that sets it has succeeded, and the box
        // is taken back only if no thread has it.
        unsafe {
            let mut status = libc::pthread_attr_init(attributes.as_mut_ptr());
            if status == 0 {
                status = libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), stack_bytes);
                if status == 0 {
                    let attributes = attributes.as_ptr();
                    status = libc::pthread_create(id.as_mut_ptr(), attributes, start, work.cast());
                }
                libc::pthread_attr_destroy(attributes.as_mut_ptr());
            }
            if status != 0 {
                drop(Box::from_raw(work));
                return Err(io::Error::from_raw_os_error(status));
            }
            Ok(Self(id.assume_init()))
        }
    }

    pub fn join(self) {
        // SAFETY: the thread has been neither joined nor detached.
        unsafe { libc::pthread_join(ManuallyDrop::new(self).0, null_mut()) };
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        // SAFETY: the thread has been neither joined nor detached.
        unsafe { libc::pthread_detach(self.0) };
    }
}
