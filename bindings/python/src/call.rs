//! Calls into the runtime that may block.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::prelude::*;

use crate::error::{Error, Result};

thread_local! {
    /// What a signal handler raised during the current call.
    static INTERRUPTION: Cell<Option<PyErr>> = const { Cell::new(None) };
}

fn is_interrupted() -> bool {
    let raised = (INTERRUPTION.take())
        .or_else(|| Python::try_attach(|py| py.check_signals().err()).flatten());
    let is_raised = raised.is_some();
    INTERRUPTION.set(raised);
    is_raised
}

/// Does `work` without the GIL, and lets signal handlers end its waits.
///
/// Any submission may block: for room in the stream, for the compiler, or on a lock whose holder
/// waits for the GIL.
pub fn run<T: Send>(py: Python<'_>, work: impl FnOnce() -> wycl::Result<T> + Send) -> Result<T> {
    let outcome = py.detach(|| {
        catch_unwind(AssertUnwindSafe(|| {
            wycl::internal::interruptible(is_interrupted, work)
        }))
    });
    if let Some(raised) = INTERRUPTION.take() {
        return Err(raised.into());
    }
    match outcome {
        Ok(result) => Ok(result?),
        Err(panic) => {
            let text = wycl::internal::panic_message(&*panic);
            Err(Error::Named(
                "RuntimeError",
                format!("a bug in wycl: {text}"),
            ))
        }
    }
}
