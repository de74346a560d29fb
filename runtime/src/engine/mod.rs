//! Runs commands when the schedule allows: on device streams, on host workers, or on a waiter.
//!
//! One lock guards the schedule and the streams. It is never held across a driver call, a wait or
//! user code; a change collects its [`Effects`] and applies them after unlocking.

mod command;
mod deadlock;
mod execute;
mod hold;
mod inheritance;
mod interrupt;
mod outcome;
mod primitives;
mod promise;
mod stream;
mod submit;
#[cfg(test)]
mod tests;
mod wait;
mod workers;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(crate) use command::{Body, Command, HostFn, Resource, Sequence, SequenceStep, Use, Usm};
pub(crate) use hold::{Claim, Signal};
pub use interrupt::interruptible;
pub(crate) use outcome::{ErrorSink, Outcome, Ticket};
pub(crate) use promise::Promise;
pub(crate) use stream::StreamHandle;
pub(crate) use submit::{Request, Submitted, Work};
pub(crate) use wait::Patience;

use self::deadlock::Owner;
use self::execute::Job;
use self::primitives::{Condvar, Mutex, ThreadId, lock};
use self::stream::Stream;
use self::workers::Workers;
pub(crate) use crate::backend::Access;
use crate::error::Result;
use crate::fork::Origin;
use crate::region::Footprint;
use crate::schedule::{Hazard, Lane, NodeId, QueueOrder, Schedule};
use crate::sync::prefetch;

pub(crate) struct Engine {
    state: Mutex<State>,
    workers: Workers,
    origin: Origin,
}

struct State {
    schedule: Schedule<Entry>,
    streams: Vec<Stream>,
    owners: FxHashMap<ThreadId, Owner>,
    /// The number of commands that someone waits for.
    watched: usize,
    /// The state of the generator that picks among ready commands, in tests.
    shuffle: Option<u64>,
    dropped_hazard: Option<Hazard>,
}

/// What the schedule keeps for a command.
struct Entry {
    content: Content,
    outcome: Option<Arc<Outcome>>,
    /// Each with the key of the wait that it belongs to.
    wakers: SmallVec<[(u64, Waker); 1]>,
    /// The thread that must act for this to finish.
    owner: Option<ThreadId>,
    /// Its share of the work that a stream may have outstanding.
    weight: u64,
}

enum Content {
    /// Taken by whoever runs it.
    Job(Option<Job>),
    /// A host accessor or a lease, whose turn has come once it is issued.
    Claim { buffer: u64, footprint: Footprint },
    /// A user event.
    Signal,
}

impl Entry {
    fn new(content: Content, outcome: Option<Arc<Outcome>>) -> Self {
        Self {
            content,
            outcome,
            wakers: SmallVec::new(),
            owner: None,
            weight: 1,
        }
    }

    fn prefetch(&self) {
        self.outcome.iter().for_each(prefetch);
        if let Content::Job(Some(job)) = &self.content {
            job.command().into_iter().for_each(prefetch);
        }
    }

    fn take_job(&mut self) -> Option<(Job, Arc<Outcome>)> {
        let Content::Job(job) = &mut self.content else {
            return None;
        };
        let (job, outcome) = job.take().zip(self.outcome.clone())?;
        if let Some(label) = job.device_label() {
            outcome.trace_as(label);
        }
        Some((job, outcome))
    }
}

/// What a change leaves to be done once the lock is released.
#[derive(Default)]
struct Effects {
    wakers: SmallVec<[Waker; 2]>,
    sleepers: SmallVec<[Arc<Condvar>; 2]>,
    host_jobs: SmallVec<[NodeId; 2]>,
    spent: Vec<stream::Spent>,
}

impl Engine {
    pub fn new() -> Self {
        let state = State {
            schedule: Schedule::new(),
            streams: Vec::new(),
            owners: FxHashMap::default(),
            watched: 0,
            shuffle: None,
            dropped_hazard: None,
        };
        Self {
            state: Mutex::new(state),
            workers: Workers::new(),
            origin: Origin::default(),
        }
    }

    /// Must pass before anything uses it: in a forked child, its threads no longer exist.
    #[inline]
    pub fn check_not_inherited(&self) -> Result<()> {
        self.origin.check()
    }

    /// Applies `change`, then issues all that it has made ready.
    fn change<T>(&'static self, change: impl FnOnce(&mut State, &mut Effects) -> T) -> T {
        let mut effects = Effects::default();
        let mut state = lock(&self.state);
        let value = change(&mut state, &mut effects);
        state.issue_ready(&mut effects, false);
        state
            .streams
            .iter_mut()
            .for_each(|stream| stream.rouse(&mut effects));
        drop(state);
        effects
            .sleepers
            .iter()
            .for_each(|sleeper| sleeper.notify_one());
        for waker in effects.wakers {
            // An executor's panic must not end a thread of the stream, or strand the other waiters.
            drop(catch_unwind(AssertUnwindSafe(|| waker.wake())));
        }
        for id in effects.host_jobs {
            self.workers.run(move |thread| self.run_on_host(id, thread));
        }
        value
    }

    /// Runs `job` on a host worker. It is told if there is no thread to be had.
    pub fn offload(&'static self, job: impl FnOnce(Result<()>) + Send + 'static) {
        self.workers.run(job);
    }

    /// With a seed, holds ready commands back and issues them in a random order.
    pub fn set_shuffle(&'static self, seed: Option<u64>) {
        self.change(|state, _| state.shuffle = seed);
    }

    pub fn set_dropped_hazard(&'static self, hazard: Option<Hazard>) {
        self.change(|state, _| state.dropped_hazard = hazard);
    }

    /// For a caller that polls instead of waiting: lets go of commands that shuffling holds back,
    /// and ends those that no thread was watching.
    pub fn nudge(&'static self) {
        if self.check_not_inherited().is_err() {
            return;
        }
        let unwatched = self.change(|state, effects| {
            state.issue_ready(effects, true);
            let flights = state.quiet_flights();
            state.end_quiet();
            flights
        });
        for flight in unwatched {
            self.retire(&flight, Duration::ZERO);
        }
    }

    /// The unfinished commands whose end means that the queue of `order` is empty.
    pub fn open_commands(&'static self, order: &mut QueueOrder<NodeId>) -> Vec<NodeId> {
        let state = lock(&self.state);
        order.open(|id| state.schedule.is_live(id)).to_vec()
    }

    /// Whether all commands of `order` have ended. [`Self::nudge`] first.
    pub fn is_empty(&'static self, order: &mut QueueOrder<NodeId>) -> bool {
        let state = lock(&self.state);
        order.is_empty(|id| state.schedule.is_live(id))
    }

    /// The unfinished commands that `ticket` follows directly.
    pub fn predecessors(&'static self, ticket: &Ticket) -> Vec<Ticket> {
        let schedule = &lock(&self.state).schedule;
        let as_ticket = |node| {
            let outcome = schedule.work(node)?.outcome.clone()?;
            Some(Ticket {
                engine: self,
                node,
                outcome,
            })
        };
        let first = ticket.outcome.entry_node().unwrap_or(ticket.node);
        schedule.predecessors(first).filter_map(as_ticket).collect()
    }
}

impl State {
    fn stream(&mut self, id: u64) -> Option<&mut Stream> {
        self.streams.iter_mut().find(|stream| stream.id == id)
    }

    /// The position of the next ready command to issue.
    fn pick_ready(&mut self, is_urgent: bool) -> Option<usize> {
        let count = self.schedule.ready_count() as u64;
        let Some(seed) = self.shuffle.as_mut().filter(|_| count > 0) else {
            return (count > 0).then_some(0);
        };
        // A 64-bit linear congruential generator, of which only the good high bits are used.
        *seed = seed
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        let is_due = is_urgent || self.watched > 0 || *seed >> 61 == 0;
        is_due.then_some(((*seed >> 24) % count) as usize)
    }

    fn issue_ready(&mut self, effects: &mut Effects, is_urgent: bool) {
        while let Some(position) = self.pick_ready(is_urgent) {
            let Some((id, lane)) = self.schedule.issue(position) else {
                continue;
            };
            let entry = self.schedule.work_mut(id).expect("it was just issued");
            match (lane, &entry.content) {
                (Lane::Stream(stream), _) => {
                    let weight = entry.weight;
                    self.stream(stream)
                        .expect("a command keeps its stream open")
                        .accept(id, weight);
                }
                (Lane::Host, Content::Job(_)) => effects.host_jobs.push(id),
                (Lane::Host | Lane::Beside(_), _) => {
                    release_wakers(entry, &mut self.watched, effects)
                }
            }
        }
    }

    /// Ends a command. Its entry is handed back, since dropping a job can run user code.
    fn finish(&mut self, id: NodeId, effects: &mut Effects) -> Option<Entry> {
        let mut entry = self.schedule.finish(id)?;
        if let Some(outcome) = &entry.outcome {
            outcome.mark_done();
        }
        if let Some(thread) = entry.owner {
            self.disown(thread);
        }
        release_wakers(&mut entry, &mut self.watched, effects);
        Some(entry)
    }
}

fn release_wakers(entry: &mut Entry, watched: &mut usize, effects: &mut Effects) {
    if !entry.wakers.is_empty() {
        *watched -= 1;
        let wakers = entry.wakers.drain(..).map(|(_, waker)| waker);
        effects.wakers.extend(wakers);
    }
}
