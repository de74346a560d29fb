//! The ordered stream of one device: issued commands become batches, and batches end.
//!
//! A stream has a thread that encodes and one that sleeps in the driver until a batch ends. Both
//! jobs can also be done by a thread that waits, which saves it two wake-ups. When the stream is
//! idle, a submitter starts a quick command itself, and no thread wakes until someone depends on it.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::execute::Job;
use super::outcome::now;
use super::primitives::{Condvar, lock, sleep, spawn};
use super::{Command, Effects, Engine, Entry, Outcome, State};
use crate::backend::{Backend, Batch, Casualties, Encoder, MAX_STAMPS};
use crate::error::{Result, error};
use crate::schedule::NodeId;
use crate::sync::unique_id;

/// Each timed command takes two stamps. Unit tests get sizes that a few commands reach.
const BATCH_COMMANDS: usize = if cfg!(test) { 3 } else { MAX_STAMPS / 2 };
/// With this many batches in flight the device cannot idle, so a batch may wait until it is full.
const ENOUGH_BATCHES: usize = 2;
const MAX_BATCHES: usize = 8;
/// On a GPU, short batches start this far apart, and the encoding thread stays awake in between.
/// Waking it would cost a busy submitter more than its commands do.
const TURN_PERIOD: Duration = Duration::from_micros(if cfg!(test) { 0 } else { 100 });
/// For how many periods without work. Meanwhile a burst of commands starts as one submission.
const LINGER_PERIODS: u32 = if cfg!(test) { 2 } else { 10 };
const STACK: usize = 2 << 20;
/// Submitters wait while a stream has more than this weight outstanding. A command weighs one or more.
pub(super) const MAX_LOAD: u64 = if cfg!(test) { 4 } else { 4096 };

/// How many batches of [`Spent`] commands wait for a submitter while a stream is busy.
const SPENT_BATCHES: usize = 2;

/// Encoded commands, with the empty shells of the buffers that they used last. Submitters free them: a
/// free on another thread fights the submitter for its allocator's lock, which costs more than encoding does.
pub(super) type Spent = Vec<Arc<Command>>;

/// Keeps a stream open. Must not be dropped under the engine's lock.
// Keeps what the encoder reads out of the cache line of the count, which each submission writes.
#[repr(align(128))]
pub(crate) struct StreamHandle {
    pub id: u64,
    pub engine: &'static Engine,
    pub backend: Arc<dyn Backend>,
}

#[derive(Default)]
struct Sleeper {
    alarm: Arc<Condvar>,
    is_asleep: bool,
}

impl Sleeper {
    fn rouse_if(&mut self, is_needed: bool, effects: &mut Effects) {
        if is_needed && std::mem::take(&mut self.is_asleep) {
            effects.sleepers.push(self.alarm.clone());
        }
    }
}

pub(super) struct Stream {
    pub id: u64,
    /// How long a waiter polls before it sleeps.
    pub spin: Duration,
    pub is_synchronous: bool,
    /// The last command that it was given.
    pub newest: Option<NodeId>,
    inbox: VecDeque<NodeId>,
    /// Absent while some thread has its [`Turn`].
    encoder: Option<Box<dyn Encoder>>,
    flights: VecDeque<Arc<Flight>>,
    pub spent: Vec<Spent>,
    load: u64,
    last_stamp: u64,
    is_closing: bool,
    /// A thread waits for the inbox to be encoded, and not for the device.
    pub is_hurried: bool,
    /// Its one command was started by its submitter, and nothing needs to hear of its end yet.
    is_quiet: bool,
    /// The encoding thread will look for work within a period, unasked.
    is_watched: bool,
    encoding_thread: Sleeper,
    retiring_thread: Sleeper,
}

/// The right to encode the next commands of a stream.
pub(super) struct Turn {
    stream: u64,
    is_synchronous: bool,
    encoder: Box<dyn Encoder>,
    jobs: Vec<(NodeId, Job, Arc<Outcome>)>,
}

/// A batch that the device has been given.
pub(super) struct Flight {
    stream: u64,
    batch: Result<Arc<dyn Batch>>,
    commands: Encoded,
    ending: OnceLock<Result<Ending>>,
}

/// What a batch has to tell at its end.
struct Ending {
    stamps: Vec<u64>,
    casualties: Casualties,
}

#[derive(Default)]
struct Encoded {
    /// Each command, whether it has a pair of stamps, and the encoder's number for it.
    commands: Vec<(NodeId, Arc<Outcome>, bool, u64)>,
    /// The host's time when the first stamp was asked for.
    first_stamp: Option<u64>,
}

impl Stream {
    pub fn accept(&mut self, id: NodeId, weight: u64) {
        self.inbox.push_back(id);
        self.newest = Some(id);
        self.load += weight;
        self.is_quiet = false;
    }

    pub fn is_overloaded(&self) -> bool {
        self.load > MAX_LOAD
    }

    /// Whether the device has nothing to do but `id`, and no thread is about to see to that.
    pub fn waits_for(&self, id: NodeId) -> bool {
        self.encoder.is_some() && !self.is_watched && self.flights.is_empty() && self.inbox == [id]
    }

    /// The oldest unfinished command, unless a thread is just encoding it.
    pub fn oldest(&self) -> Option<NodeId> {
        let flying = self
            .flights
            .front()
            .and_then(|flight| flight.commands.commands.first());
        flying
            .map(|command| command.0)
            .or(self.inbox.front().copied())
    }

    pub fn oldest_flight(&self) -> Option<Arc<Flight>> {
        self.flights.front().cloned()
    }

    fn wants_batch(&self) -> bool {
        let wanted = if self.inbox.len() >= BATCH_COMMANDS || self.is_hurried {
            MAX_BATCHES
        } else {
            ENOUGH_BATCHES
        };
        self.encoder.is_some() && !self.inbox.is_empty() && self.flights.len() < wanted
    }

    fn is_over(&self) -> bool {
        self.is_closing && self.load == 0 && self.encoder.is_some()
    }

    pub fn rouse(&mut self, effects: &mut Effects) {
        let is_over = self.is_over();
        self.encoding_thread
            .rouse_if(is_over || self.wants_batch(), effects);
        let is_listening = !self.is_quiet || self.is_closing;
        let wants_retiring = is_listening && !self.flights.is_empty();
        self.retiring_thread
            .rouse_if(is_over || wants_retiring, effects);
    }
}

impl State {
    /// Takes `id`, which the idle `stream` waits for, on behalf of its submitter.
    pub(super) fn take_quiet_turn(&mut self, stream: u64, id: NodeId) -> Option<Turn> {
        self.stream(stream)?.is_quiet = true;
        self.take_turn(stream, Some(id))
    }

    /// From here on, the streams' own threads notice the end of every batch.
    pub(super) fn end_quiet(&mut self) {
        self.streams
            .iter_mut()
            .for_each(|stream| stream.is_quiet = false);
    }

    pub(super) fn quiet_flights(&self) -> SmallVec<[Arc<Flight>; 1]> {
        let quiet = self.streams.iter().filter(|stream| stream.is_quiet);
        quiet.filter_map(Stream::oldest_flight).collect()
    }

    /// Takes the next batch if one is due. With `until`, only as far as that command, if it is there.
    pub(super) fn take_turn(&mut self, stream: u64, until: Option<NodeId>) -> Option<Turn> {
        let stream = self
            .streams
            .iter_mut()
            .find(|other| other.id == stream)
            .filter(|s| s.wants_batch())?;
        let most = stream.inbox.len().min(BATCH_COMMANDS);
        let count = match until {
            Some(last) => stream.inbox.iter().take(most).position(|&id| id == last)? + 1,
            None => most,
        };
        stream.is_hurried &= count < stream.inbox.len();
        // They lie in the cache of the submitter's processor, and each count would wait for its own.
        (stream.inbox.iter().take(count))
            .filter_map(|&id| self.schedule.work(id))
            .for_each(Entry::prefetch);
        let take = |id| {
            let (job, outcome) = self.schedule.work_mut(id)?.take_job()?;
            Some((id, job, outcome))
        };
        Some(Turn {
            stream: stream.id,
            is_synchronous: stream.is_synchronous,
            encoder: stream.encoder.take()?,
            jobs: stream.inbox.drain(..count).filter_map(take).collect(),
        })
    }

    /// Ends the commands of `flight`, unless another thread has.
    fn land(&mut self, flight: &Arc<Flight>, ended: Result<&Ending>, effects: &mut Effects) {
        let Some(stream) = self.stream(flight.stream) else {
            return;
        };
        if stream
            .flights
            .pop_front_if(|oldest| Arc::ptr_eq(oldest, flight))
            .is_none()
        {
            return;
        }
        // The device's clock has an unknown origin. Starting it as early as the batch can have
        // started keeps durations exact, and every order between commands and the host true.
        let stamps = ended.as_ref().map_or(&[][..], |ending| &ending.stamps);
        let origin = flight
            .commands
            .first_stamp
            .unwrap_or(0)
            .max(stream.last_stamp);
        let latest = if stamps.is_empty() { 0 } else { now() };
        let (mut last_stamp, mut load) = (stream.last_stamp, 0);
        let mut times = stamps.iter().map(|stamp| {
            last_stamp = (origin + stamp.saturating_sub(stamps[0]))
                .min(latest)
                .max(last_stamp);
            last_stamp
        });
        for (id, outcome, is_stamped, number) in &flight.commands.commands {
            let failure = ended.as_ref().map_or_else(Some, |ending| {
                let mut casualties = ending.casualties.iter();
                casualties.find_map(|(numbers, error)| numbers.contains(number).then_some(error))
            });
            if let Some(error) = failure {
                outcome.fail(error);
            }
            if *is_stamped && let Some((start, end)) = times.next().zip(times.next()) {
                outcome.set_times(start, end);
            }
            load += self.finish(*id, effects).map_or(0, |entry| entry.weight);
        }
        let stream = self.stream(flight.stream).expect("found above");
        stream.last_stamp = last_stamp;
        stream.load -= load;
        let kept = if stream.load == 0 { 0 } else { SPENT_BATCHES };
        effects
            .spent
            .extend(stream.spent.drain(kept.min(stream.spent.len())..));
    }
}

impl Engine {
    pub fn open_stream(
        &'static self,
        (backend, encoder): (Arc<dyn Backend>, Box<dyn Encoder>),
        spin: Duration,
    ) -> Result<Arc<StreamHandle>> {
        self.check_not_inherited()?;
        let (id, is_synchronous) = (unique_id(), backend.is_host());
        lock(&self.state).streams.push(Stream {
            id,
            spin,
            is_synchronous,
            newest: None,
            inbox: VecDeque::new(),
            encoder: Some(encoder),
            flights: VecDeque::new(),
            spent: Vec::new(),
            load: 0,
            last_stamp: 0,
            is_closing: false,
            is_hurried: false,
            is_quiet: false,
            is_watched: false,
            encoding_thread: Sleeper::default(),
            retiring_thread: Sleeper::default(),
        });
        let handle = Arc::new(StreamHandle {
            id,
            engine: self,
            backend,
        });
        let start = |name: &str, work: fn(&'static Self, u64)| {
            spawn(name, STACK, move || work(self, id))
                .map_err(|cause| error!(Runtime, "cannot start a thread for the device: {cause}"))
        };
        start("wycl encode", Self::keep_encoding)?;
        if !is_synchronous {
            start("wycl retire", Self::keep_retiring)?;
        }
        Ok(handle)
    }

    /// Sleeps until `next` finds work. `None` once the stream is over.
    fn sleep_until<T>(
        &self,
        id: u64,
        sleeper: fn(&mut Stream) -> &mut Sleeper,
        next: impl Fn(&mut State) -> Option<T>,
    ) -> Option<T> {
        let mut state = lock(&self.state);
        loop {
            if let Some(work) = next(&mut state) {
                return Some(work);
            }
            let stream = state.stream(id).filter(|stream| !stream.is_over())?;
            sleeper(stream).is_asleep = true;
            let alarm = sleeper(stream).alarm.clone();
            state = sleep(&alarm, state);
        }
    }

    /// Looks for the next turn at `due`, and then once in each period for a while.
    fn linger(&self, id: u64, mut due: Instant) -> Option<Turn> {
        (0..LINGER_PERIODS).rev().find_map(|left| {
            while Instant::now() < due {
                std::hint::spin_loop();
            }
            due = Instant::now() + TURN_PERIOD;
            let mut state = lock(&self.state);
            let turn = state.take_turn(id, None);
            state.stream(id)?.is_watched = turn.is_some() || left > 0;
            turn
        })
    }

    fn keep_encoding(&'static self, id: u64) {
        let spin = lock(&self.state)
            .stream(id)
            .map_or(Duration::ZERO, |stream| stream.spin);
        while let Some(turn) = self.sleep_until(
            id,
            |s| &mut s.encoding_thread,
            |state| state.take_turn(id, None),
        ) {
            let mut next = Some(turn);
            while let Some(turn) = next.take() {
                let period = if turn.jobs.len() < BATCH_COMMANDS {
                    TURN_PERIOD
                } else {
                    Duration::ZERO
                };
                let due = (!spin.is_zero()).then(|| Instant::now() + period);
                self.drive(turn);
                next = due.and_then(|due| self.linger(id, due));
            }
        }
        // The stream holds the device, so it is dropped after unlocking.
        self.change(|state, _| {
            let position = state.streams.iter().position(|stream| stream.id == id)?;
            Some(state.streams.swap_remove(position))
        });
    }

    fn keep_retiring(&'static self, id: u64) {
        let next = |state: &mut State| state.stream(id)?.oldest_flight();
        while let Some(flight) = self.sleep_until(id, |stream| &mut stream.retiring_thread, next) {
            while !self.retire(&flight, Duration::MAX) {}
        }
    }

    /// Encodes the commands of `turn` and gives them to the device.
    pub(super) fn drive(&'static self, turn: Turn) {
        let Turn {
            stream,
            is_synchronous,
            mut encoder,
            jobs,
        } = turn;
        let mut encoded = Encoded::default();
        let mut spent = Spent::with_capacity(jobs.len().saturating_sub(1));
        let mut jobs = jobs.into_iter();
        while let Some((id, job, outcome)) = jobs.next() {
            if let Some((_, next, _)) = jobs.as_slice().first() {
                next.prefetch_buffers(&job);
            }
            encoded.add(id, &job, outcome, &mut *encoder);
            // The last one goes at once, so that a lone command leaves nothing behind.
            spent.extend(job.release_buffers().filter(|_| jobs.len() > 0));
            if jobs.len() > 0 && encoder.is_full() {
                let flight = std::mem::take(&mut encoded).launch(stream, &mut *encoder);
                self.publish(flight, is_synchronous, None, Spent::new());
            }
        }
        let flight = encoded.launch(stream, &mut *encoder);
        self.publish(flight, is_synchronous, Some(encoder), spent);
    }

    fn publish(
        &'static self,
        flight: Arc<Flight>,
        has_ended: bool,
        encoder: Option<Box<dyn Encoder>>,
        spent: Spent,
    ) {
        let ended = has_ended.then(|| flight.ending(Duration::ZERO)).flatten();
        self.change(|state, effects| {
            let stream = state
                .stream(flight.stream)
                .expect("a turn keeps its stream open");
            stream.encoder = encoder;
            if !spent.is_empty() {
                stream.spent.push(spent);
            }
            stream.flights.push_back(flight.clone());
            if let Some(ended) = ended {
                state.land(&flight, ended, effects);
            }
        });
    }

    /// Whether `flight`, the oldest of its stream, ended within `timeout`.
    pub(super) fn retire(&'static self, flight: &Arc<Flight>, timeout: Duration) -> bool {
        let ended = flight.ending(timeout);
        ended
            .map(|ended| self.change(|state, effects| state.land(flight, ended, effects)))
            .is_some()
    }
}

impl Encoded {
    fn add(&mut self, id: NodeId, job: &Job, outcome: Arc<Outcome>, encoder: &mut dyn Encoder) {
        let (number, mut stamped) = encoder.begin();
        if outcome.is_timed() && stamped.is_ok() {
            self.first_stamp.get_or_insert_with(now);
            stamped = encoder.stamp();
        }
        let is_stamped = outcome.is_timed() && stamped.is_ok();
        outcome.mark_running();
        let mut result = job.encode(stamped, encoder);
        if is_stamped {
            result = result.and(encoder.stamp());
        }
        if let Err(error) = result {
            outcome.fail(&error);
        }
        self.commands.push((id, outcome, is_stamped, number));
    }

    fn launch(self, stream: u64, encoder: &mut dyn Encoder) -> Arc<Flight> {
        Arc::new(Flight {
            stream,
            batch: encoder.flush(),
            commands: self,
            ending: OnceLock::new(),
        })
    }
}

impl Flight {
    /// What it has to tell, or its failure, if it ends within `timeout`.
    fn ending(&self, timeout: Duration) -> Option<Result<&Ending>> {
        let batch = match &self.batch {
            Ok(batch) => batch,
            Err(error) => return Some(Err(error.clone())),
        };
        match batch.wait(timeout) {
            Ok(false) => None,
            Ok(true) => {
                let ask = || {
                    let (stamps, casualties) = (batch.stamps()?, batch.casualties());
                    Ok(Ending { stamps, casualties })
                };
                Some(self.ending.get_or_init(ask).as_ref().map_err(Clone::clone))
            }
            Err(error) => Some(Err(error)),
        }
    }
}

impl Drop for StreamHandle {
    fn drop(&mut self) {
        if self.engine.check_not_inherited().is_ok() {
            self.engine
                .change(|state, _| state.stream(self.id).map(|stream| stream.is_closing = true));
        }
    }
}
