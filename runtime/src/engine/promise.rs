//! Values that another thread is making.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, Weak};

use smallvec::SmallVec;

use super::execute::{Job, Task};
use super::{Engine, Outcome, Patience, Signal, StreamHandle, Ticket};
use crate::backend::Encoder;
use crate::error::{Result, error, panic_text};
use crate::schedule::Lane;
use crate::sync::lock;

/// Dropping it does not stop the work, whose value is then dropped as it comes.
pub(crate) struct Promise<T> {
    made: Ticket,
    value: Arc<Mutex<Option<Result<T>>>>,
}

/// The other end of a [`Promise`].
struct Keeper<T> {
    signal: Signal,
    slot: Weak<Mutex<Option<Result<T>>>>,
}

impl<T> Keeper<T> {
    fn keep(self, work: impl FnOnce() -> Result<T>) {
        let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
            Err(error!(Runtime, "internal error: {}", panic_text(&*panic)))
        });
        if let Some(slot) = self.slot.upgrade() {
            *lock(&slot) = Some(outcome);
        }
        self.signal.end(Ok(()));
    }
}

impl<T> Promise<T> {
    fn new(engine: &'static Engine) -> (Self, Keeper<T>) {
        let (signal, value) = (Signal::new(engine), Arc::default());
        let (made, slot) = (signal.ticket.clone(), Arc::downgrade(&value));
        (Self { made, value }, Keeper { signal, slot })
    }

    fn take(self) -> Result<T> {
        (lock(&self.value).take()).expect("the signal follows the value")
    }

    pub fn wait(self) -> Result<T> {
        self.made.wait(Patience::Forever)?;
        self.take()
    }

    pub async fn kept(self) -> Result<T> {
        self.made.clone().ended().await?;
        self.take()
    }
}

impl Engine {
    /// Runs `work`, which may block, on a host worker.
    pub fn promise<T: Send + 'static>(
        &'static self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Promise<T> {
        let (promise, keeper) = Promise::new(self);
        self.offload(move |allowed| keeper.keep(|| allowed.and_then(|()| work())));
        promise
    }
}

impl StreamHandle {
    /// Gives `work` the encoder, behind all commands that have been issued to the stream. The promise
    /// is kept as it returns, whatever the device has yet to do.
    pub fn errand<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&mut dyn Encoder) -> Result<T> + Send + 'static,
    ) -> Promise<T> {
        let (promise, keeper) = Promise::new(self.engine);
        let run = move |encoder: Result<&mut dyn Encoder>| keeper.keep(|| work(encoder?));
        let job = Job {
            task: Task::Errand {
                run: Cell::new(Some(Box::new(run))),
                _keeps_open: self.clone(),
            },
            named: SmallVec::new(),
        };
        self.engine.change(|state, _| {
            let outcome = Arc::new(Outcome::default());
            let id = state.reserve_job(Lane::Stream(self.id), job, &outcome);
            state.schedule.arm(id, SmallVec::new());
            state
                .stream(self.id)
                .expect("its handle is alive")
                .is_hurried = true;
        });
        promise
    }
}
