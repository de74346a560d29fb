//! What happens at a fork and at exit, on systems that have handlers for them.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use super::{CURRENT, HAS_INHERITED_DRIVER, HAS_LOADED_DRIVER, INHERITED, existing};
use crate::backend::proxy;
use crate::fork;

const EXIT_PATIENCE: Duration = Duration::from_secs(10);
const FORK_PATIENCE: Duration = Duration::from_secs(2);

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

thread_local! {
    /// The locks that the forking thread holds from before the fork until after it.
    static HELD: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
}

extern "C" fn before_fork() {
    if let Some(process) = existing() {
        process.engine.finish_host_work(FORK_PATIENCE);
    }
    let forking = fork::postpone();
    let schedule = existing().map(|process| process.engine.pause());
    let held: Box<dyn Any> = Box::new((fork::lock_all(), schedule, forking));
    let _ = HELD.try_with(|slot| slot.replace(Some(held)));
}

extern "C" fn after_fork() {
    let _ = HELD.try_with(RefCell::take);
}

extern "C" fn in_child() {
    after_fork();
    fork::note_child();
    wycl_thread::note_fork();
    proxy::close_inherited_sockets();
    if let Some(parent) = existing() {
        parent.gate.shut();
        INHERITED.store(
            CURRENT.swap(std::ptr::null_mut(), Ordering::AcqRel),
            Ordering::Release,
        );
    }
    HAS_INHERITED_DRIVER.store(HAS_LOADED_DRIVER.load(Ordering::Acquire), Ordering::Release);
}

extern "C" fn at_exit() {
    EXITING.store(this_thread(), Ordering::Release);
    if existing().is_some_and(|process| !process.gate.shut_and_drain(EXIT_PATIENCE)) {
        // The handlers of a driver that is still at work would crash it, or wait for it.
        skip_earlier_exit_handlers();
    }
}

pub fn on_fork() {
    static IS_REGISTERED: AtomicBool = AtomicBool::new(false);
    if !IS_REGISTERED.swap(true, Ordering::AcqRel) {
        // SAFETY: the handlers do not unwind. In the child they unlock, free and close, all of
        // which the C library allows there.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(after_fork), Some(in_child)) };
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

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn skip_earlier_exit_handlers() {}

/// Handlers that are registered from here on still run, and the status stays what it is.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn skip_earlier_exit_handlers() {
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
