//! Threads that can be started in a forked child. This crate is a private part of wycl.
//!
//! In a Rust program, each of std's threads takes one global lock as it starts and as it ends, to
//! report stack overflows. A child can inherit that lock held, so it gets plain POSIX threads.

#[cfg(unix)]
mod posix;

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

#[cfg(unix)]
pub use posix::note_fork;

type Work<'a> = Box<dyn FnOnce() + Send + 'a>;

/// The name and stack size of a new thread.
#[must_use]
pub struct Builder {
    name: String,
    stack_bytes: usize,
}

/// A thread that goes on by itself if this is dropped.
pub struct JoinHandle(Handle);

enum Handle {
    Std(std::thread::JoinHandle<()>),
    #[cfg(unix)]
    Posix(posix::Thread),
}

impl JoinHandle {
    /// Waits for its end. A panic has been reported by the hook, and is not passed on.
    pub fn join(self) {
        match self.0 {
            Handle::Std(thread) => drop(thread.join()),
            #[cfg(unix)]
            Handle::Posix(thread) => thread.join(),
        }
    }
}

impl Builder {
    /// A thread with a stack of 2 MiB.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            stack_bytes: 2 << 20,
        }
    }

    /// Sets the size of the stack, a multiple of any page size. Untouched pages cost nothing.
    pub fn stack_size(self, stack_bytes: usize) -> Self {
        Self {
            stack_bytes,
            ..self
        }
    }

    /// Starts `work`.
    pub fn spawn(self, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle> {
        #[cfg(unix)]
        if posix::is_forked() {
            let thread = posix::Thread::spawn(self.stack_bytes, Box::new(work))?;
            return Ok(JoinHandle(Handle::Posix(thread)));
        }
        let builder = std::thread::Builder::new().name(self.name);
        let thread = builder.stack_size(self.stack_bytes).spawn(work)?;
        Ok(JoinHandle(Handle::Std(thread)))
    }

    /// Does `work` on the new thread, and waits for its result or its panic.
    pub fn run<T: Send>(
        self,
        work: impl FnOnce() -> T + Send,
    ) -> io::Result<std::thread::Result<T>> {
        let mut outcome = None;
        let work: Work<'_> = Box::new(|| outcome = Some(catch_unwind(AssertUnwindSafe(work))));
        // SAFETY: it is dropped if no thread starts, and else the thread is joined before we return.
        let work = unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) };
        self.spawn(work)?.join();
        Ok(outcome.expect("the thread has ended"))
    }
}

/// The text of a caught panic.
pub fn panic_text(payload: &(dyn std::any::Any + Send)) -> &str {
    let literal = payload.downcast_ref::<&str>().copied();
    literal
        .or_else(|| payload.downcast_ref::<String>().map(String::as_str))
        .unwrap_or("a panic with no message")
}
