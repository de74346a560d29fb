//! The one owner of everything that belongs to a process: threads, devices and the schedule.
//!
//! It is never dropped. A forked child abandons its parent's and makes its own.

use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use wycl_cpu::Copier;

use crate::backend::gpu::Gate;
use crate::device::Catalog;
use crate::engine::Engine;
use crate::trace::Timeline;

pub(crate) struct Process {
    pub engine: Engine,
    pub gate: Gate,
    pub catalog: Catalog,
    pub timeline: Timeline,
    pub copier: Copier,
}

static CURRENT: AtomicPtr<Process> = AtomicPtr::new(ptr::null_mut());
static HAS_LOADED_DRIVER: AtomicBool = AtomicBool::new(false);
static HAS_INHERITED_DRIVER: AtomicBool = AtomicBool::new(false);

fn existing() -> Option<&'static Process> {
    // SAFETY: only leaked boxes are stored there.
    unsafe { CURRENT.load(Ordering::Acquire).as_ref() }
}

impl Process {
    /// Opens no driver and starts no thread.
    pub fn current() -> &'static Self {
        loop {
            if let Some(process) = existing() {
                return process;
            }
            hooks::on_fork();
            #[cfg(all(target_os = "linux", target_env = "gnu"))]
            if HAS_INHERITED_DRIVER.load(Ordering::Acquire) {
                hooks::skip_inherited_exit_handlers();
            }
            let new = Box::into_raw(Box::new(Self {
                engine: Engine::new(),
                gate: Gate::default(),
                catalog: Catalog::default(),
                timeline: Timeline::default(),
                copier: Copier::default(),
            }));
            if (CURRENT.compare_exchange(ptr::null_mut(), new, Ordering::AcqRel, Ordering::Acquire))
                .is_err()
            {
                // SAFETY: another thread came first, so nobody has seen this box.
                drop(unsafe { Box::from_raw(new) });
            }
        }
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

#[cfg(unix)]
mod hooks {
    use std::cell::Cell;
    use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
    use std::time::Duration;

    use super::{CURRENT, HAS_INHERITED_DRIVER, HAS_LOADED_DRIVER, existing};

    const EXIT_PATIENCE: Duration = Duration::from_secs(10);

    /// Far longer than exit handlers take, and all that one which joins a thread can lose.
    const LINGERING: Duration = Duration::from_millis(250);

    /// The thread that has called `exit`, or zero.
    static EXITING: AtomicUsize = AtomicUsize::new(0);

    fn this_thread() -> usize {
        // SAFETY: it only returns an id.
        unsafe { libc::pthread_self() as usize }
    }

    /// Keeps this thread from ending while another exits. libEGL frees a thread's state at either
    /// event, and frees it twice if they meet.
    pub fn note_driver_thread() {
        struct Lingers;
        impl Drop for Lingers {
            fn drop(&mut self) {
                if ![0, this_thread()].contains(&EXITING.load(Ordering::Acquire)) {
                    std::thread::sleep(LINGERING);
                }
            }
        }
        thread_local!(static LINGERS: Lingers = const { Lingers });
        let _ = LINGERS.try_with(|_| ());
    }

    extern "C" fn in_child() {
        if let Some(parent) = existing() {
            parent.engine.mark_inherited();
            parent.gate.shut();
        }
        HAS_INHERITED_DRIVER.store(HAS_LOADED_DRIVER.load(Ordering::Acquire), Ordering::Release);
        CURRENT.store(std::ptr::null_mut(), Ordering::Release);
    }

    extern "C" fn at_exit() {
        EXITING.store(this_thread(), Ordering::Release);
        if let Some(process) = existing() {
            process.gate.shut_and_drain(EXIT_PATIENCE);
        }
    }

    pub fn on_fork() {
        static IS_REGISTERED: AtomicBool = AtomicBool::new(false);
        if !IS_REGISTERED.swap(true, Ordering::AcqRel) {
            // SAFETY: the handler only stores to atomics, which is allowed in a forked child.
            unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        }
    }

    pub fn on_exit() {
        // SAFETY: the handler does not unwind, and may run more than once.
        unsafe { libc::atexit(at_exit) };
        #[cfg(target_os = "linux")]
        // SAFETY: both calls only return an id.
        if unsafe { libc::syscall(libc::SYS_gettid) == libc::c_long::from(libc::getpid()) } {
            drain_at_thread_end(true);
        }
    }

    /// Mesa's exit handlers join threads that a forked child lacks, and crash once the child has
    /// reused their stacks. Handlers that the child registers from here on still run.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    pub fn skip_inherited_exit_handlers() {
        use std::ffi::{c_int, c_void};
        unsafe extern "C" {
            fn on_exit(handler: extern "C" fn(c_int, *mut c_void), data: *mut c_void) -> c_int;
        }
        extern "C" fn leave(status: c_int, _: *mut c_void) {
            // SAFETY: a null stream means all of them, and the process was ending anyway.
            unsafe {
                libc::fflush(std::ptr::null_mut());
                libc::_exit(status);
            }
        }
        // SAFETY: the handler ignores its pointer and does not unwind.
        unsafe { on_exit(leave, std::ptr::null_mut()) };
    }

    /// A driver's compiler registers more handlers while it runs, which would come before ours.
    /// glibc runs the destructors of the locals of the thread that calls `exit` before any of them.
    pub fn drain_at_thread_end(is_wanted: bool) {
        struct AtExit(Cell<bool>);
        impl Drop for AtExit {
            fn drop(&mut self) {
                if self.0.get() {
                    at_exit();
                }
            }
        }
        thread_local!(static AT_EXIT: AtExit = const { AtExit(Cell::new(false)) });
        let _ = AT_EXIT.try_with(|at_exit| at_exit.0.set(is_wanted));
    }
}

/// Windows cannot fork, and ends all other threads before it unloads a driver.
#[cfg(not(unix))]
mod hooks {
    pub fn on_fork() {}

    pub fn on_exit() {}

    pub fn note_driver_thread() {}

    pub fn drain_at_thread_end(_: bool) {}
}
