//! The one owner of everything that belongs to a process: threads, devices and the schedule.
//!
//! It is never dropped. A forked child abandons its parent's and makes its own.

#[cfg(unix)]
mod hooks;

use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use wycl_cpu::Copier;

use crate::backend::Spare;
use crate::backend::gpu::Gate;
use crate::backend::proxy;
use crate::device::Catalog;
use crate::engine::Engine;
use crate::fork;
use crate::trace::Timeline;

pub(crate) struct Process {
    pub engine: Engine,
    pub gate: Gate,
    pub catalog: Catalog,
    pub timeline: Timeline,
    pub copier: Copier,
    pub spare: Spare,
}

static CURRENT: AtomicPtr<Process> = AtomicPtr::new(ptr::null_mut());
/// That of the nearest ancestor to have had one.
static INHERITED: AtomicPtr<Process> = AtomicPtr::new(ptr::null_mut());
static HAS_LOADED_DRIVER: AtomicBool = AtomicBool::new(false);
static HAS_INHERITED_DRIVER: AtomicBool = AtomicBool::new(false);

fn existing() -> Option<&'static Process> {
    // SAFETY: only leaked boxes are stored there.
    unsafe { CURRENT.load(Ordering::Acquire).as_ref() }
}

impl Process {
    /// Opens no driver and starts no thread.
    #[inline]
    pub fn current() -> &'static Self {
        existing().unwrap_or_else(Self::begin)
    }

    #[cold]
    fn begin() -> &'static Self {
        hooks::on_fork();
        let _one_at_a_time = fork::postpone();
        if let Some(process) = existing() {
            return process;
        }
        if HAS_INHERITED_DRIVER.load(Ordering::Acquire) {
            // Mesa's handlers join threads that a child lacks, and crash once it has reused their stacks.
            hooks::skip_earlier_exit_handlers();
        }
        // A child must not find the clock half started.
        crate::clock::now();
        // SAFETY: only leaked boxes are stored there.
        let parent = unsafe { INHERITED.load(Ordering::Acquire).as_ref() };
        let new = Box::leak(Box::new(Self {
            engine: Engine::new(),
            gate: Gate::default(),
            catalog: Catalog::new(parent.map(|parent| &parent.catalog)),
            timeline: Timeline::default(),
            copier: Copier::default(),
            spare: Spare::default(),
        }));
        CURRENT.store(new, Ordering::Release);
        Self::current()
    }

    /// Whether a GPU driver may be called. After a fork they hang or refuse.
    pub fn begin_driver_use(&self) -> bool {
        HAS_LOADED_DRIVER.store(true, Ordering::Release);
        !HAS_INHERITED_DRIVER.load(Ordering::Acquire)
    }

    /// Arranges for the drivers to be idle before they tear themselves down.
    ///
    /// Exit handlers run last in, first out, so this is called after each driver has been loaded.
    pub fn prepare_for_exit(&self) {
        hooks::on_exit();
    }
}

/// Lets children that this program forks use a GPU. Call it first in `main`.
///
/// A GPU driver does not work in the child of a process that has loaded it. Such a child starts
/// this program again as its server, and in that server this call does not return. Without it, a
/// child has only the CPU device, and asking for a GPU is `Forked`. On Windows it does nothing.
pub fn serve_forked_children() {
    proxy::serve_if_asked();
    // This name holds even if the file has been replaced.
    let program = match cfg!(target_os = "linux") {
        true => Ok("/proc/self/exe".into()),
        false => std::env::current_exe(),
    };
    proxy::set_command(program.into_iter().map(Into::into).collect());
}

/// Runs the whole work of one of our threads, in which users' code may call `exit`.
pub(crate) fn may_call_exit(work: impl FnOnce()) {
    struct Returned;
    impl Drop for Returned {
        fn drop(&mut self) {
            hooks::drain_at_thread_end(false);
        }
    }
    // The scheduler's tests run all their threads as one.
    hooks::drain_at_thread_end(!cfg!(test));
    let _also_on_a_panic = Returned;
    work();
}

pub(crate) use hooks::note_driver_thread;

/// Windows cannot fork, and ends all other threads before it unloads a driver.
#[cfg(not(unix))]
mod hooks {
    pub fn on_fork() {}

    pub fn on_exit() {}

    pub fn skip_earlier_exit_handlers() {}

    pub fn note_driver_thread() {}

    pub fn drain_at_thread_end(_: bool) {}
}
