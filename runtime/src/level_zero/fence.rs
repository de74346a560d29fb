//! Fences: the host's view of one call to [`execute`](super::execute).

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::error::{Result, ensure};
use crate::fork::Origin;
use crate::handle::shared_handle;
use crate::sync::lock;
use crate::{Event, Queue, Status, UserEvent};

/// Signalled once the lists that it was executed with have ended, and until it is reset.
///
/// A clone names the same fence.
#[derive(Clone, Debug)]
pub struct Fence(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    queue: Queue,
    origin: Origin,
    round: Mutex<Arc<Round>>,
}

/// The time from one reset to the next.
#[derive(Debug, Default)]
struct Round {
    executed: UserEvent,
    executions: std::sync::OnceLock<Vec<Event>>,
}

shared_handle!(Fence);

impl Fence {
    /// An unsignalled fence for executions on `queue`.
    pub fn new(queue: &Queue) -> Self {
        Self(Arc::new(Inner {
            queue: queue.clone(),
            origin: Origin::default(),
            round: Mutex::default(),
        }))
    }

    /// Ties it to what `execute` submits to `queue`.
    pub(super) fn attach(
        &self,
        queue: &Queue,
        execute: impl FnOnce() -> Result<Vec<Event>>,
    ) -> Result<()> {
        ensure!(
            *queue == self.0.queue,
            Invalid,
            "the fence belongs to another queue"
        );
        ensure!(
            !queue.is_recording(),
            Invalid,
            "a fence cannot be used while its queue records"
        );
        self.0.origin.check()?;
        let round = lock(&self.0.round);
        ensure!(
            round.executions.get().is_none(),
            Invalid,
            "the fence has been used; reset it first"
        );
        let executions = execute()?;
        round.executions.get_or_init(|| executions);
        round.executed.signal();
        Ok(())
    }

    fn round(&self) -> Result<Arc<Round>> {
        (self.0.origin.check()).map(|()| lock(&self.0.round).clone())
    }

    /// Blocks until it is signalled, and returns the first failure of its execution.
    ///
    /// # Errors
    /// `WouldDeadlock` at once if the execution depends on a host accessor of this thread.
    pub fn wait(&self) -> Result<()> {
        let round = self.round()?;
        round.executed.event().wait()?;
        Event::wait_all(round.executions())
    }

    /// As [`Fence::wait`], but `Timeout` if it is not signalled in time. A timeout of zero is a
    /// query, which gives `NotReady` instead.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<()> {
        let (round, start) = (self.round()?, Instant::now());
        if timeout.is_zero() {
            let executions = round.executions.get();
            ensure!(
                executions.is_some_and(|all| all.iter().all(has_ended)),
                NotReady,
                "the fence is not signalled"
            );
        } else {
            round.executed.event().wait_timeout(timeout)?;
            for execution in round.executions() {
                match execution.wait_timeout(timeout.saturating_sub(start.elapsed())) {
                    Err(error) if !has_ended(execution) => return Err(error),
                    _ => {}
                }
            }
        }
        Event::wait_all(round.executions())
    }

    /// Makes it unsignalled and ready for another execution. One in flight goes on without it.
    pub fn reset(&self) {
        if !self.0.origin.is_here() {
            return;
        }
        let mut round = lock(&self.0.round);
        if round.executions.get().is_some() {
            *round = Arc::default();
        }
    }
}

impl Round {
    fn executions(&self) -> &[Event] {
        self.executions.get().map_or(&[], Vec::as_slice)
    }
}

pub(super) fn has_ended(event: &Event) -> bool {
    event.status() >= Status::Complete
}
