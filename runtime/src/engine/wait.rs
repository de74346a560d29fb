//! Waiting for commands. Every wait is built on a waker; a blocking one parks on it.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use super::interrupt::is_interruptible;
use super::primitives::{Thread, thread};
use super::stream::{Flight, Turn};
use super::{Content, Engine, State};
use crate::error::{Result, ensure, error};
use crate::schedule::{Lane, NodeId};
use crate::sync::unique_id;
use crate::trace;

/// How long a call may wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Patience {
    None,
    Until(Instant),
    Forever,
}

impl Patience {
    pub fn of(timeout: Duration) -> Self {
        Instant::now()
            .checked_add(timeout)
            .map_or(Self::Forever, Self::Until)
    }
}

struct Parker {
    thread: Thread,
    is_woken: AtomicBool,
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, Ordering::Release);
        self.thread.unpark();
    }
}

/// An awaited command. Dropping it takes its waker back, so abandoned waits do not pile up.
pub(super) struct Reached {
    engine: &'static Engine,
    id: NodeId,
    key: u64,
}

impl Future for Reached {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        self.engine.check_not_inherited()?;
        let waker = context.waker().clone();
        let (poll, _dropped_after_unlocking) = self.engine.change(|state, _| {
            if state.is_reached(self.id) {
                return (Poll::Ready(Ok(())), Some(waker));
            }
            state.end_quiet();
            (Poll::Pending, state.watch(self.id, self.key, waker))
        });
        poll
    }
}

impl Drop for Reached {
    fn drop(&mut self) {
        if self.engine.check_not_inherited().is_ok() {
            self.engine
                .change(|state, _| state.unwatch(self.id, self.key));
        }
    }
}

/// What a blocked thread can do for the command that it waits for.
enum Help {
    Drive(Turn),
    /// Poll for up to this long, while another thread encodes or this batch runs; then sleep.
    Spin(Duration, Option<Arc<Flight>>),
    Sleep,
}

impl State {
    /// Whether a command has finished, or a claim has been granted.
    fn is_reached(&self, id: NodeId) -> bool {
        match self.schedule.work(id) {
            Some(entry) => {
                matches!(entry.content, Content::Claim { .. }) && self.schedule.is_issued(id)
            }
            None => true,
        }
    }

    /// Makes `waker` that of the wait `key`. A waker that is no longer needed is handed back, since
    /// dropping it can run user code.
    fn watch(&mut self, id: NodeId, key: u64, waker: Waker) -> Option<Waker> {
        let Some(entry) = self.schedule.work_mut(id) else {
            return Some(waker);
        };
        if let Some((_, known)) = entry.wakers.iter_mut().find(|known| known.0 == key) {
            return Some(std::mem::replace(known, waker));
        }
        self.watched += usize::from(entry.wakers.is_empty());
        entry.wakers.push((key, waker));
        None
    }

    fn unwatch(&mut self, id: NodeId, key: u64) -> Option<Waker> {
        let wakers = &mut self.schedule.work_mut(id)?.wakers;
        let (_, waker) = wakers.swap_remove(wakers.iter().position(|known| known.0 == key)?);
        self.watched -= usize::from(wakers.is_empty());
        Some(waker)
    }

    /// Only work that `id` needs anyway is taken on, so helping never delays the waiter.
    fn find_help(&mut self, id: NodeId, may_drive: bool) -> Help {
        let in_stream = |id| match self.schedule.lane(id) {
            Some(Lane::Stream(stream)) if self.schedule.is_issued(id) => Some((id, stream)),
            _ => None,
        };
        let last_predecessor = || {
            self.schedule
                .predecessors(id)
                .next_back()
                .and_then(in_stream)
        };
        let Some((needed, stream)) = in_stream(id).or_else(last_predecessor) else {
            return Help::Sleep;
        };
        // An interruptible wait is timed. It encodes, but does not run a kernel, which could be long.
        let may_drive = may_drive
            || is_interruptible() && self.stream(stream).is_some_and(|it| !it.is_synchronous);
        if may_drive && let Some(turn) = self.take_turn(stream, Some(needed)) {
            return Help::Drive(turn);
        }
        self.stream(stream).map_or(Help::Sleep, |stream| {
            Help::Spin(stream.spin, stream.oldest_flight())
        })
    }
}

/// How much a waiter does to hear of the end at once.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Haste {
    /// The device has plenty to do, and polling it would slow the thread that encodes.
    None,
    Polls,
}

impl Engine {
    /// Blocks until all of `ids` are reached.
    pub fn wait(&'static self, ids: &[NodeId], patience: Patience) -> Result<()> {
        self.check_not_inherited()?;
        let deadline = match patience {
            Patience::None => {
                self.nudge();
                let is_reached = self.change(|state, _| ids.iter().all(|&id| state.is_reached(id)));
                ensure!(is_reached, NotReady, "earlier work has not finished");
                return Ok(());
            }
            Patience::Until(deadline) => Some(deadline),
            Patience::Forever => None,
        };
        let me = thread::current().id();
        let is_registered = self.change(|state, _| state.begin_wait(me, ids))?;
        let _span = trace::span(trace::Kind::Wait, "wait");
        let outcome = self.block_on_all(ids, deadline);
        if is_registered {
            self.change(|state, _| state.end_wait(me));
        }
        outcome
    }

    fn block_on_all(&'static self, mut ids: &[NodeId], deadline: Option<Instant>) -> Result<()> {
        // The newest is the likeliest to end last, and then one look settles the others.
        while let Some((&newest, others)) = ids.split_last() {
            self.block_interruptibly(newest, deadline, Haste::Polls)?;
            let last_open = |state: &State| others.iter().rposition(|&id| !state.is_reached(id));
            ids = match others {
                [] => others,
                _ => self
                    .change(|state, _| last_open(state).map_or(&[][..], |last| &others[..=last])),
            };
        }
        Ok(())
    }

    /// Ends when `id` is reached.
    pub(super) fn reached(&'static self, id: NodeId) -> Reached {
        Reached {
            engine: self,
            id,
            key: unique_id(),
        }
    }

    /// Back-pressure: blocks until `stream` can take more, or `own` is all that is left in it.
    /// Only issued commands count, and those end whatever the host does.
    pub(super) fn wait_for_room(&'static self, stream: u64, own: NodeId) {
        let oldest =
            |state: &mut State| state.stream(stream).filter(|s| s.is_overloaded())?.oldest();
        while let Some(id) = self.change(|state, _| oldest(state)).filter(|&id| id < own) {
            if self.block_interruptibly(id, None, Haste::None).is_err() {
                break;
            }
        }
    }

    pub(super) fn block_on(
        &'static self,
        id: NodeId,
        deadline: Option<Instant>,
        haste: Haste,
    ) -> Result<()> {
        if self.change(|state, _| state.is_reached(id)) {
            return Ok(());
        }
        let parker = Arc::new(Parker {
            thread: thread::current(),
            is_woken: AtomicBool::new(false),
        });
        let (key, mut unregistered) = (unique_id(), Some(Waker::from(parker.clone())));
        let start = Instant::now();
        while !parker.is_woken.load(Ordering::Acquire) {
            let now = Instant::now();
            let left = deadline.map(|deadline| deadline.saturating_duration_since(now));
            let is_late = left == Some(Duration::ZERO);
            if is_late {
                self.nudge();
            }
            let help = self.change(|state, effects| {
                if state.is_reached(id) {
                    return Ok(None);
                }
                if let Some(waker) = unregistered.take() {
                    state.watch(id, key, waker);
                }
                state.issue_ready(effects, false);
                if is_late && !state.is_reached(id) {
                    state.unwatch(id, key);
                    return Err(error!(Timeout, "the work did not finish in time"));
                }
                // Encoding can take any time, so a timed wait leaves it to the stream's thread.
                Ok(Some(state.find_help(id, deadline.is_none())))
            })?;
            match help {
                None => break,
                Some(Help::Drive(turn)) => self.drive(turn),
                Some(Help::Spin(limit, flight)) if haste == Haste::Polls && now - start < limit => {
                    self.spin(flight.as_ref(), &parker)
                }
                _ if parker.is_woken.load(Ordering::Acquire) => {}
                Some(Help::Spin(_, Some(flight))) => {
                    self.retire(&flight, left.unwrap_or(Duration::MAX));
                }
                _ => {
                    self.change(|state, _| state.end_quiet());
                    left.map_or_else(thread::park, thread::park_timeout);
                }
            }
        }
        Ok(())
    }

    /// Polls for a few microseconds without touching the engine's lock.
    fn spin(&'static self, flight: Option<&Arc<Flight>>, parker: &Parker) {
        let rounds = if flight.is_some() { 16 } else { 2 };
        for _ in 0..rounds {
            if parker.is_woken.load(Ordering::Relaxed)
                || flight.is_some_and(|f| self.retire(f, Duration::ZERO))
            {
                return;
            }
            (0..16).for_each(|_| std::hint::spin_loop());
        }
    }
}
