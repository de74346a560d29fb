//! An engine of its own for each interleaving, and what must hold at the end of every one.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::sync::mpsc;
use shuttle::{Config, FailurePersistence, Runner, thread};

use super::device::{self, Action, Kind};
use crate::engine::{
    Access, Body, Claim, Command, Engine, Patience, Request, Resource, StreamHandle, Ticket, Work,
    primitives,
};
use crate::error::Result;
use crate::memory::Memory;
use crate::region::Footprint;
use crate::schedule::NodeId;
use crate::sync::{lock, unique_id};

/// For each scheduler and kind of device.
const INTERLEAVINGS: usize = 200;
const SEED: u64 = 1;

/// Runs `scenario` in many interleavings. shuttle fails it if a thread sleeps for ever.
pub fn explore(scenario: impl Fn(&Rig) + Copy + Send + Sync + 'static) {
    let mut config = Config::new();
    config.stack_size = 256 << 10;
    config.failure_persistence = FailurePersistence::None;
    for kind in [Kind::Host, Kind::Sleeping, Kind::Spinning] {
        let run = move || Rig::run(kind, scenario);
        let random = RandomScheduler::new_from_seed(SEED, INTERLEAVINGS);
        Runner::new(random, config.clone()).run(run);
        // This one starves threads on purpose, which a spinning waiter would do for ever.
        if kind != Kind::Spinning {
            let unfair = PctScheduler::new_from_seed(SEED, 4, INTERLEAVINGS);
            Runner::new(unfair, config.clone()).run(run);
        }
    }
}

/// Where a command runs.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    /// On the device; its submitter may start it.
    Quick,
    Slow,
    OtherDevice,
    Host,
}

/// A buffer that notes who writes to it.
pub struct Journal {
    resource: Arc<Resource>,
    /// The tag of each writer, in the order in which they ran.
    ran: Arc<Mutex<Vec<u64>>>,
    expected: Mutex<Vec<(NodeId, u64)>>,
}

impl Journal {
    pub fn writes(&self) -> usize {
        lock(&self.ran).len()
    }
}

pub struct Rig {
    pub engine: &'static Engine,
    pub kind: Kind,
    pub streams: [Arc<StreamHandle>; 2],
    journals: Mutex<Vec<Arc<Journal>>>,
    tickets: Mutex<Vec<Ticket>>,
}

impl Rig {
    fn run(kind: Kind, scenario: impl Fn(&Self)) {
        let engine: &'static Engine = Box::leak(Box::new(Engine::new()));
        let mut closings = Vec::new();
        let streams = [kind, Kind::Sleeping].map(|kind| {
            let spin = match kind {
                Kind::Spinning => Duration::MAX,
                _ => Duration::ZERO,
            };
            let (device, closed) = device::open(kind);
            closings.push(closed);
            engine.open_stream(device, spin).unwrap()
        });
        let rig = Self {
            engine,
            kind,
            streams,
            journals: Mutex::default(),
            tickets: Mutex::default(),
        };
        scenario(&rig);

        // Nobody waits from here on, and yet all work must end and both devices close.
        drop(rig.streams);
        for closed in closings {
            assert_eq!(closed.recv(), Err(mpsc::RecvError));
        }
        for ticket in rig.tickets.into_inner().unwrap() {
            // A host task lets go of its device just before it ends.
            while !ticket.outcome.is_done() {
                thread::yield_now();
            }
        }
        engine.workers.dismiss();
        for journal in rig.journals.into_inner().unwrap() {
            let mut expected = lock(&journal.expected).clone();
            expected.sort_unstable();
            let tags: Vec<_> = expected.into_iter().map(|(_, tag)| tag).collect();
            assert_eq!(*lock(&journal.ran), tags, "the order of the writers");
        }
        let state = primitives::lock(&engine.state);
        let left = (state.streams.len(), state.owners.len(), state.watched);
        drop(state);
        assert_eq!(left, (0, 0, 0), "streams, owners and watched commands");
    }

    pub fn journal(&self) -> Arc<Journal> {
        let journal = Arc::new(Journal {
            resource: Resource::new(self.engine, Memory::new(4, 4), None),
            ran: Arc::default(),
            expected: Mutex::default(),
        });
        lock(&self.journals).push(journal.clone());
        journal
    }

    pub fn command(
        &self,
        place: Place,
        action: impl Fn() -> Result<()> + Send + Sync + 'static,
    ) -> Command {
        let stream = &self.streams[usize::from(matches!(place, Place::OtherDevice))];
        let mut command = Command::empty(stream.clone());
        command.body = match place {
            Place::Host => Body::Host {
                run: Arc::new(move |_, _| action()),
                is_preview: false,
            },
            _ => Body::Device {
                op: Arc::new(Box::new(action) as Action),
                is_tiny: matches!(place, Place::Quick),
            },
        };
        command
    }

    pub fn submit(&self, work: Work, after: &[&Ticket]) -> Ticket {
        let request = Request {
            after: after.iter().copied().cloned().collect(),
            ..Request::default()
        };
        let ticket = self.engine.submit(work, request).unwrap().settle();
        lock(&self.tickets).push(ticket.clone());
        ticket
    }

    /// Submits `action`, with no buffer.
    pub fn call(
        &self,
        place: Place,
        after: &[&Ticket],
        action: impl Fn() -> Result<()> + Send + Sync + 'static,
    ) -> Ticket {
        self.submit(Work::Command(Arc::new(self.command(place, action))), after)
    }

    /// Submits a writer of `journal`, which must run in its turn.
    pub fn write(&self, place: Place, journal: &Journal, after: &[&Ticket]) -> Ticket {
        let (tag, ran) = (unique_id(), journal.ran.clone());
        let mut command = self.command(place, move || {
            lock(&ran).push(tag);
            Ok(())
        });
        command.buffers.push(journal.resource.clone());
        command.accesses.push(Access {
            buffer: 0,
            footprint: Footprint::range(0..4),
            writes: true,
            keep: true,
        });
        let ticket = self.submit(Work::Command(Arc::new(command)), after);
        lock(&journal.expected).push((ticket.node, tag));
        ticket
    }

    /// A host accessor's request to write `journal`.
    pub fn claim(&self, journal: &Journal, is_owned: bool, patience: Patience) -> Result<Claim> {
        let (all, may_wait) = (Footprint::range(0..4), patience != Patience::None);
        Claim::new(
            self.engine,
            &journal.resource,
            all,
            true,
            is_owned,
            may_wait,
        )
    }

    /// Blocks for a host accessor.
    pub fn hold(&self, journal: &Journal, patience: Patience) -> Result<Claim> {
        let claim = self.claim(journal, true, patience)?;
        claim.wait(None, patience).map(|()| claim)
    }

    /// Writes under a granted claim, twice, and gives other threads the chance to come between.
    pub fn write_on_host(&self, journal: &Journal, claim: Claim) {
        let tag = unique_id();
        for _ in 0..2 {
            lock(&journal.ran).push(tag);
            lock(&journal.expected).push((claim.node, tag));
            thread::yield_now();
        }
    }
}
