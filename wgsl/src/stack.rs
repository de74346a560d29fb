//! Running naga away from the caller's stack.

use std::thread;

use crate::Error;

/// Enough for the deepest module within the limits, with naga unoptimised. Untouched pages cost nothing.
const STACK_BYTES: usize = 128 << 20;

/// Runs `work` on a new thread with a large stack, and turns a panic into an error.
pub(crate) fn on_large_stack<T: Send>(
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> Result<T, Error> {
    thread::scope(|scope| {
        thread::Builder::new()
            .name("wycl-wgsl".into())
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, work)
            .map_err(|e| Error::Build(format!("cannot start a thread to compile WGSL: {e}")))?
            .join()
            .unwrap_or_else(|panic| {
                let cause = panic
                    .downcast_ref::<String>()
                    .map(String::as_str)
                    .or_else(|| panic.downcast_ref::<&str>().copied())
                    .unwrap_or("no message");
                Err(Error::Build(format!("the WGSL compiler failed: {cause}")))
            })
    })
}
