//! Events with two states, and waits for them.
//!
//! A wait in a list is a host task that sleeps until the signal, so the device is never blocked.

use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::fence::has_ended;
use super::timestamp::Timestamps;
use crate::engine::Patience;
use crate::error::{Error, ErrorCode, Result, ensure, error};
use crate::fork::{Origin, PerProcess};
use crate::handle::shared_handle;
use crate::queue::Source;
use crate::sync::{lock, unique_id};
use crate::{Event, Node, Profile};

/// Hands out [`PoolEvent`]s by index. They serve every device. A clone names the same pool.
///
/// Once its last clone is dropped, every wait for an unsignalled event of it is `Cancelled`.
#[derive(Clone)]
pub struct EventPool(Arc<Pool>);

struct Pool {
    len: usize,
    has_timestamps: bool,
    origin: Origin,
    events: Mutex<FxHashMap<usize, PoolEvent>>,
}

shared_handle!(EventPool);

impl EventPool {
    /// A pool of `len` unsignalled events.
    pub fn new(len: usize) -> Self {
        Self::of(len, false)
    }

    /// As [`EventPool::new`], with events that answer [`PoolEvent::timestamp`].
    pub fn with_timestamps(len: usize) -> Self {
        Self::of(len, true)
    }

    fn of(len: usize, has_timestamps: bool) -> Self {
        Self(Arc::new(Pool {
            len,
            has_timestamps,
            origin: Origin::default(),
            events: Mutex::default(),
        }))
    }

    /// The event at `index`, the same one each time. An index past the end is `Invalid`.
    pub fn event(&self, index: usize) -> Result<PoolEvent> {
        self.0.origin.check()?;
        let len = self.0.len;
        ensure!(
            index < len,
            Invalid,
            "there is no event {index} in a pool of {len}"
        );
        let new = || {
            PoolEvent(Arc::new(Slot {
                index,
                has_timestamps: self.0.has_timestamps,
                origin: self.0.origin,
                state: PerProcess::default(),
            }))
        };
        Ok(lock(&self.0.events)
            .entry(index)
            .or_insert_with(new)
            .clone())
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        for event in lock(&self.events).values() {
            event.change(|state| state.is_abandoned = true);
        }
    }
}

impl fmt::Debug for EventPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "EventPool({})", self.0.len)
    }
}

/// An event that is signalled or not. The host and lists can signal it, wait for it and reset it.
///
/// A wait that is submitted with nothing unfinished before it sees every signal from then on,
/// however soon a reset follows. A clone names the same event.
#[derive(Clone)]
pub struct PoolEvent(Arc<Slot>);

struct Slot {
    index: usize,
    has_timestamps: bool,
    origin: Origin,
    /// A forked child may have inherited it locked.
    state: PerProcess<(Mutex<State>, Condvar)>,
}

#[derive(Default)]
struct State {
    is_signalled: bool,
    is_abandoned: bool,
    /// How many signals have been reset.
    resets: u64,
    /// Waits, by id, that are *in place* as soon as their submission follows nothing unfinished.
    submitted: VecDeque<(u64, Event)>,
    /// Those that were in place at a reset, though their task may not have started.
    released: Vec<(u64, Event)>,
    /// The submissions that signal it. Some have ended.
    signallers: VecDeque<Event>,
    timestamps: Timestamps,
}

shared_handle!(PoolEvent);

impl PoolEvent {
    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0.state.get_or_default().0)
    }

    fn changed(&self) -> &Condvar {
        &self.0.state.get_or_default().1
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state());
        self.changed().notify_all();
    }

    /// Signals it, unless it is signalled.
    pub fn signal(&self) {
        self.change(|state| state.is_signalled = true);
    }

    /// Makes it unsignalled, if it is signalled.
    pub fn reset(&self) {
        let state = &mut *self.state();
        if std::mem::take(&mut state.is_signalled) {
            state.resets += 1;
            let (in_place, behind): (VecDeque<_>, _) = (state.submitted.drain(..))
                .partition(|(_, submission)| submission.wait_list().is_empty());
            state.submitted = behind;
            state.released.extend(in_place);
            (state.released).retain(|(_, submission)| !has_ended(submission));
        }
    }

    /// Blocks until it is signalled.
    ///
    /// # Errors
    /// `Cancelled` if its pool is dropped first. `WouldDeadlock` at once if commands that signal it
    /// have been submitted, and each of them depends on a host accessor of this thread.
    pub fn wait(&self) -> Result<()> {
        self.wait_timeout(Duration::MAX)
    }

    /// As [`PoolEvent::wait`], but `Timeout` if it is not signalled in time. A timeout of zero is a
    /// query, which gives `NotReady` instead.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<()> {
        let resets = self.state().resets;
        let wait = |timeout| self.wait_since(resets, timeout, &AtomicBool::new(false));
        match wait(Duration::ZERO) {
            Err(error) if error.code() == ErrorCode::NotReady && !timeout.is_zero() => {
                match self.deadlock() {
                    // A signaller that has ended is left out, and may have done so just now.
                    Some(deadlock) => wait(Duration::ZERO).or(Err(deadlock)),
                    None => wait(timeout),
                }
            }
            outcome => outcome,
        }
    }

    /// Why no submitted command can signal it while this thread waits, if so.
    fn deadlock(&self) -> Option<Error> {
        let signallers = self.state().signallers.clone();
        let mut found = None;
        for signaller in signallers.iter().filter(|event| !has_ended(event)) {
            let Source::Submitted(ticket, _) = &signaller.0 else {
                continue;
            };
            // The signal may come early in a list, so only what holds up all of it counts.
            let start = ticket.outcome.entry_node().unwrap_or(ticket.node);
            let error = (ticket.engine.wait(&[start], Patience::of(Duration::ZERO))).err();
            found = Some(error.filter(|error| error.code() == ErrorCode::WouldDeadlock)?);
        }
        found
    }

    /// Notes that `submission` signals it.
    pub(super) fn note_signaller(&self, submission: &Event) {
        if submission.node().is_none() {
            let signallers = &mut self.state().signallers;
            while signallers.pop_front_if(|old| has_ended(old)).is_some() {}
            signallers.push_back(submission.clone());
        }
    }

    fn wait_since(&self, resets: u64, timeout: Duration, is_withdrawn: &AtomicBool) -> Result<()> {
        self.0.origin.check()?;
        // The signal may come from a command that a shuffled schedule holds back until some wait.
        let _demand = (!timeout.is_zero()).then(Demand::new);
        crate::process::Process::current().engine.nudge();
        let is_over = |state: &State| {
            state.is_signalled || state.resets != resets || is_withdrawn.load(Ordering::Relaxed)
        };
        let (state, _) = self
            .changed()
            .wait_timeout_while(self.state(), timeout, |state| {
                !is_over(state) && !state.is_abandoned
            })
            .unwrap_or_else(PoisonError::into_inner);
        if is_over(&state) {
            Ok(())
        } else if state.is_abandoned {
            Err(error!(
                Cancelled,
                "the pool of {self:?} was dropped before a signal"
            ))
        } else if timeout.is_zero() {
            Err(error!(NotReady, "{self:?} is not signalled"))
        } else {
            Err(error!(Timeout, "{self:?} was not signalled in time"))
        }
    }

    /// Waits for the signal, and gives the times of the latest command that had it as its signal.
    ///
    /// # Errors
    /// `Invalid` unless its pool has timestamps, and if no such command has run.
    pub fn timestamp(&self) -> Result<Profile> {
        ensure!(
            self.has_timestamps(),
            Invalid,
            "{self:?} has no times; take it from EventPool::with_timestamps"
        );
        self.wait()?;
        let mut state = self
            .changed()
            .wait_while(self.state(), |state| state.timestamps.announced > 0)
            .unwrap_or_else(PoisonError::into_inner);
        (state.timestamps.latest())
            .ok_or_else(|| error!(Invalid, "no timed command has signalled {self:?}"))
    }

    pub(super) fn has_timestamps(&self) -> bool {
        self.0.has_timestamps
    }

    /// Holds queries of its times until [`Self::time`].
    pub(super) fn announce(&self) {
        self.state().timestamps.announced += 1;
    }

    /// Ends an announcement, with the submission if there was one.
    pub(super) fn time(&self, submission: Option<&Event>, node: Option<Node>) {
        self.change(|state| {
            state.timestamps.announced -= 1;
            if let Some(submission) = submission {
                state.timestamps.add(submission, node);
            }
        });
    }
}

impl fmt::Debug for PoolEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pool event {}", self.0.index)
    }
}

/// Counts as a wait in the scheduler for as long as it lives.
struct Demand {
    _wait: <Event as IntoFuture>::IntoFuture,
    _held: crate::UserEvent,
}

impl Demand {
    fn new() -> Self {
        let held = crate::UserEvent::new();
        let mut wait = held.event().into_future();
        let mut context = std::task::Context::from_waker(std::task::Waker::noop());
        let _ = wait.as_mut().poll(&mut context);
        Self {
            _wait: wait,
            _held: held,
        }
    }
}

/// A command's wait for some events.
pub(super) struct Wait {
    id: u64,
    events: Vec<PoolEvent>,
    is_withdrawn: AtomicBool,
}

impl Wait {
    pub fn new(events: &[&PoolEvent]) -> Arc<Self> {
        Arc::new(Self {
            id: unique_id(),
            events: events.iter().copied().cloned().collect(),
            is_withdrawn: AtomicBool::new(false),
        })
    }

    /// Notes that it runs as part of `submission`, with nothing in that before it.
    pub fn note_submission(&self, submission: &Event) {
        for event in self.events.iter().filter(|_| submission.node().is_none()) {
            let submitted = &mut event.state().submitted;
            while submitted.pop_front_if(|old| has_ended(&old.1)).is_some() {}
            submitted.push_back((self.id, submission.clone()));
        }
    }

    /// Lets it pass from now on, since the command that it was made for has been refused.
    pub fn withdraw(&self) {
        self.is_withdrawn.store(true, Ordering::Relaxed);
        self.events.iter().for_each(|event| event.change(|_| {}));
    }

    pub fn run(&self) -> Result<()> {
        // Submissions of one wait never overlap, so an unfinished one that was released is this one.
        let is_ours = |(id, submission): &(u64, Event)| *id == self.id && !has_ended(submission);
        let mut unsignalled = Vec::new();
        for event in &self.events {
            let state = event.state();
            if !state.released.iter().any(is_ours) {
                unsignalled.push((event, state.resets));
            }
        }
        unsignalled.into_iter().try_for_each(|(event, resets)| {
            event.wait_since(resets, Duration::MAX, &self.is_withdrawn)
        })
    }
}
