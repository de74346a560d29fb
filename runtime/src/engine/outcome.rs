//! How a command ended, kept for as long as anyone can ask.

use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use super::{Engine, Patience};
pub(super) use crate::clock::now;
use crate::error::{Error, Result};
use crate::schedule::NodeId;
use crate::sync::lock;
use crate::trace::Label;

/// A queue that is never asked for its errors keeps this many, and counts the rest.
const MAX_ERRORS: usize = 1024;

/// The asynchronous errors of a queue that have not been delivered.
#[derive(Default)]
pub(crate) struct ErrorSink(Mutex<Undelivered>);

#[derive(Default)]
struct Undelivered {
    errors: Vec<Error>,
    /// How many did not fit, and the last of them.
    overflow: Option<(u64, Error)>,
    logs_next: bool,
}

impl ErrorSink {
    fn push(&self, error: Error) {
        let mut held = lock(&self.0);
        if std::mem::take(&mut held.logs_next) {
            drop(held);
            crate::log::warn(format_args!("a command of a dropped queue failed: {error}"));
        } else if held.errors.len() < MAX_ERRORS {
            held.errors.push(error);
        } else {
            let count = held.overflow.as_ref().map_or(0, |(count, _)| *count);
            held.overflow = Some((count + 1, error));
        }
    }

    pub fn take(&self) -> Vec<Error> {
        let mut held = lock(&self.0);
        let mut errors = std::mem::take(&mut held.errors);
        errors.extend(held.overflow.take().map(|(count, last)| {
            let message = format!("{count} more commands failed, the last: {last}");
            Error::new(last.code(), message)
        }));
        errors
    }

    /// Delivers them as one warning. If there are none, the next gets one of its own as it comes,
    /// since the sink lasts as long as any event and the process may end before that.
    pub fn log(&self) {
        let mut held = lock(&self.0);
        let errors = std::mem::take(&mut held.errors);
        let count = errors.len() as u64 + held.overflow.take().map_or(0, |(count, _)| count);
        held.logs_next = errors.is_empty();
        drop(held);
        if let Some(first) = errors.first() {
            crate::log::warn(format_args!(
                "a queue was dropped with {count} undelivered error(s), the first: {first}"
            ));
        }
    }
}

impl Drop for ErrorSink {
    fn drop(&mut self) {
        self.log();
    }
}

const RUNNING: u8 = 1;
const DONE: u8 = 2;

#[derive(Default)]
pub(crate) struct Outcome {
    stage: AtomicU8,
    /// Set as soon as it is known, which can be before the command is done.
    error: OnceLock<Error>,
    sink: Option<Arc<ErrorSink>>,
    times: Option<Box<Times>>,
    /// Set if its times on the device go to the timeline.
    label: OnceLock<Label>,
    parts: Option<Box<Parts>>,
}

struct Times {
    submit: u64,
    start_and_end: OnceLock<(u64, u64)>,
}

/// The commands that an expanded sequence became.
pub(super) struct Parts {
    pub entry_node: NodeId,
    pub entry: Arc<Outcome>,
    /// Empty unless they are timed.
    pub steps: Vec<Arc<Outcome>>,
}

impl Outcome {
    pub(super) fn new(
        sink: Option<Arc<ErrorSink>>,
        is_timed: bool,
        parts: Option<Parts>,
    ) -> Arc<Self> {
        let times = || Times {
            submit: now(),
            start_and_end: OnceLock::new(),
        };
        Arc::new(Self {
            sink,
            times: is_timed.then(times).map(Box::new),
            parts: parts.map(Box::new),
            ..Self::default()
        })
    }

    pub(super) fn mark_running(&self) {
        self.stage.store(RUNNING, Ordering::Relaxed);
    }

    pub(super) fn mark_done(&self) {
        self.stage.store(DONE, Ordering::Release);
    }

    /// Only the first failure counts.
    pub(super) fn fail(&self, error: &Error) {
        if self.error.set(error.clone()).is_ok()
            && let Some(sink) = &self.sink
        {
            sink.push(error.clone());
        }
    }

    pub(super) fn trace_as(&self, label: Label) {
        self.label.get_or_init(|| label);
    }

    pub(super) fn set_times(&self, start: u64, end: u64) {
        if let Some(label) = self.label.get() {
            label.ran_on_device(start, end);
        }
        if let Some(times) = &self.times {
            times.start_and_end.get_or_init(|| (start, end));
        }
    }

    pub fn entry_node(&self) -> Option<NodeId> {
        self.parts.as_ref().map(|parts| parts.entry_node)
    }

    pub fn is_done(&self) -> bool {
        self.stage.load(Ordering::Acquire) == DONE
    }

    pub fn has_started(&self) -> bool {
        self.stage.load(Ordering::Relaxed) != 0
            || self
                .parts
                .as_ref()
                .is_some_and(|parts| parts.entry.has_started())
    }

    pub fn result(&self) -> Result<()> {
        self.error.get().cloned().map_or(Ok(()), Err)
    }

    /// Whether a profile or the timeline wants its times.
    pub(super) fn is_timed(&self) -> bool {
        self.has_profile() || self.label.get().is_some()
    }

    pub fn has_profile(&self) -> bool {
        self.times.is_some()
    }

    /// The times of submission, start and end, once it is done.
    pub fn times(&self) -> Option<[u64; 3]> {
        let times = self.times.as_ref()?;
        let &(start, end) = times.start_and_end.get()?;
        match &self.parts {
            Some(parts) => parts
                .entry
                .times()
                .map(|[submit, start, _]| [submit, start, end]),
            None => Some([times.submit, start, end]),
        }
    }

    /// The outcome of each step of a sequence that times them.
    pub fn steps(&self) -> &[Arc<Self>] {
        self.parts.as_ref().map_or(&[], |parts| &parts.steps)
    }
}

/// A submitted command, as its submitter knows it.
#[derive(Clone)]
pub(crate) struct Ticket {
    pub engine: &'static Engine,
    pub node: NodeId,
    pub outcome: Arc<Outcome>,
}

impl Ticket {
    /// Waits for the end, whether the command succeeds or not.
    pub fn wait(&self, patience: Patience) -> Result<()> {
        if self.outcome.is_done() {
            return self.engine.check_not_inherited();
        }
        self.engine.wait(&[self.node], patience)
    }

    pub async fn ended(self) -> Result<()> {
        self.engine.reached(self.node).await
    }
}
