//! Futures of the runtime, for `wycl._awaiting` to drive.

use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, Wake, Waker};

use super::{interpreter, lock};
use crate::callback::call_python;
use crate::prelude::*;

/// Makes the result of a future, with the GIL.
type Finish = Box<dyn FnOnce(Python<'_>) -> Result<Py<PyAny>> + Send>;

/// A wait that has not ended.
#[pyclass(frozen, module = "wycl._native")]
pub struct Pending(Mutex<Option<Pin<Box<dyn Future<Output = wycl::Result<Finish>> + Send>>>>);

/// A coroutine that gives what `finish` makes of the result of `future`.
pub fn coroutine<T: Send + 'static>(
    py: Python<'_>,
    future: impl Future<Output = wycl::Result<T>> + Send + 'static,
    timeout: Option<f64>,
    finish: impl FnOnce(Python<'_>, T) -> Result<Py<PyAny>> + Send + 'static,
) -> Result<Bound<'_, PyAny>> {
    let future = async move {
        let value = future.await?;
        Ok(Box::new(move |py: Python<'_>| finish(py, value)) as Finish)
    };
    let pending = Pending(Mutex::new(Some(Box::pin(future))));
    let result = py.import("wycl._awaiting")?.getattr("result")?;
    Ok(call_python(&result, (pending, timeout))?)
}

#[pymethods]
impl Pending {
    /// The result in a tuple, or None. Then `mailbox` calls `wake` once it is worth asking again.
    fn poll(
        &self,
        py: Python<'_>,
        mailbox: &Mailbox,
        wake: Py<PyAny>,
    ) -> Result<Option<(Py<PyAny>,)>> {
        let future = lock(py, &self.0).take();
        let mut future = future.ok_or_else(|| value_error("this wait has ended"))?;
        let waker = Waker::from(Arc::new(Letter {
            wake,
            mailbox: mailbox.0.clone(),
        }));
        let mut poll = || Ok(future.as_mut().poll(&mut Context::from_waker(&waker)));
        match run(py, &mut poll)? {
            Poll::Ready(finish) => Ok(Some((finish?(py)?,))),
            Poll::Pending => {
                *lock(py, &self.0) = Some(future);
                Ok(None)
            }
        }
    }

    /// Gives the wait up, with its place in the order.
    fn cancel(&self, py: Python<'_>) {
        let future = lock(py, &self.0).take();
        if future.is_some() {
            py.detach(|| drop(future));
        }
    }
}

/// Calls Python for the threads of the devices, which must never wait for the GIL.
#[pyclass(frozen, module = "wycl._native")]
pub struct Mailbox(Arc<Letters>);

#[derive(Default)]
struct Letters(Mutex<Vec<Arc<Letter>>>);

struct Letter {
    wake: Py<PyAny>,
    mailbox: Arc<Letters>,
}

#[pymethods]
impl Mailbox {
    #[new]
    fn new() -> Self {
        Self(Arc::default())
    }
}

impl Letters {
    fn with<T>(&self, work: impl FnOnce(&mut Vec<Arc<Letter>>) -> T) -> T {
        work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn deliver(&self) {
        interpreter::enter(|py, _exit_waits| {
            for letter in self.with(std::mem::take) {
                if let Err(error) = call_python(letter.wake.bind(py), ()) {
                    error.write_unraisable(py, None);
                }
            }
        });
    }
}

impl Wake for Letter {
    fn wake(self: Arc<Self>) {
        let mailbox = self.mailbox.clone();
        let is_first = mailbox.with(|letters| {
            letters.push(self);
            letters.len() == 1
        });
        // One thread delivers all that come while it waits for the GIL.
        if is_first {
            wycl::internal::offload(move || mailbox.deliver());
        }
    }
}
