//! Running naga away from the caller's stack.

use crate::Error;

/// Enough for the deepest module within the limits, with naga unoptimised. Untouched pages cost nothing.
const STACK_BYTES: usize = 128 << 20;

/// Runs `work` on a new thread with a large stack, and turns a panic into an error.
pub(crate) fn on_large_stack<T: Send>(
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> Result<T, Error> {
    wycl_thread::Builder::new("wycl-wgsl")
        .stack_size(STACK_BYTES)
        .run(work)
        .map_err(|e| Error::Build(format!("cannot start a thread to compile WGSL: {e}")))?
        .unwrap_or_else(|panic| {
            let cause = wycl_thread::panic_text(&*panic);
            Err(Error::Build(format!("the WGSL compiler failed: {cause}")))
        })
}
