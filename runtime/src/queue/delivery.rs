//! Delivering the errors of a queue's commands.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use smallvec::smallvec;

use super::{Inner, Queue};
use crate::device::ErrorHandler;
use crate::engine::{Body, Command, ErrorSink, Request, Work};
use crate::error::{Result, panic_text};
use crate::log;
use crate::schedule::Placement;
use crate::sync::lock;

impl Queue {
    /// Delivers the errors of the commands that have failed since the last delivery: to the queue's
    /// handler, else to the context's, else as the result, with [`Error::others`] if there are several.
    ///
    /// Up to 1024 are kept between deliveries. One more error then says how many were not.
    ///
    /// [`Error::others`]: crate::Error::others
    pub fn throw_asynchronous(&self) -> Result<()> {
        let errors = self.0.line.get().map(|line| line.errors.take());
        let mut errors = errors.unwrap_or_default().into_iter();
        if let Some(handler) = self.0.handler() {
            errors.by_ref().for_each(&**handler);
        }
        errors
            .next()
            .map_or(Ok(()), |first| Err(first.with_others(errors.collect())))
    }
}

impl Inner {
    fn handler(&self) -> Option<&ErrorHandler> {
        self.options.handler.as_ref().or(self.context.handler())
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        // A parent delivers its own errors.
        let Some(line) = self.line.get() else {
            return;
        };
        let Some(handler) = self.handler().cloned() else {
            return line.errors.log();
        };
        let (engine, errors) = (line.stream.engine, line.errors.clone());
        // Asked first, so that no error falls between the delivery and the answer.
        let is_idle = line.is_empty();
        deliver_last(&errors, &handler);
        if is_idle {
            return;
        }
        // The errors still to come are delivered by a host task behind all other commands.
        let mut farewell = Command::empty(line.stream.clone());
        farewell.body = Body::Host {
            run: Arc::new(move |_, _| {
                deliver_last(&errors, &handler);
                Ok(())
            }),
            is_preview: false,
        };
        let order = &mut lock(&line.state).order;
        let request = Request {
            orders: smallvec![(order, Placement::Barrier)],
            ..Request::default()
        };
        if let Ok(submitted) = engine.submit(Work::Command(Arc::new(farewell)), request) {
            submitted.settle();
        }
    }
}

/// Delivers where there is no caller for a panic of `handler` to reach.
fn deliver_last(errors: &ErrorSink, handler: &ErrorHandler) {
    for error in errors.take() {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| handler(error.clone()))) {
            let text = panic_text(&*panic);
            log::warn(format_args!(
                "an error handler panicked ({text}) on: {error}"
            ));
        }
    }
}
