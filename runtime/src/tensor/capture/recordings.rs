//! The recordings of one function, and the steps of a call.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use super::arguments::{Arguments, Kind};
use super::recording::{ESCAPES, Recording};
use crate::engine::Resource;
use crate::error::Result;
use crate::fork::PerProcess;
use crate::graph::is_any_recording_begun;
use crate::graph::tape::{self, Reason, Taping};
use crate::process::Process;
use crate::sync::{lock, unique_id};
use crate::tensor::Tensor;

/// Past this many kinds of arguments, the one that was used longest ago is forgotten.
const MAX_KINDS: usize = 64;

#[derive(Clone)]
enum Verdict<P> {
    Recorded(Arc<Recording>, P),
    /// It kept a tensor that it made, which a function may do once to set itself up.
    Retry,
    Unrecorded,
}

struct Known<P> {
    /// Each with the time of its last use.
    verdicts: FxHashMap<Kind, (Verdict<P>, u64)>,
    clock: u64,
}

impl<P> Default for Known<P> {
    fn default() -> Self {
        Self {
            verdicts: FxHashMap::default(),
            clock: 0,
        }
    }
}

/// As a [`Captured`](super::Captured) whose function the binding calls. It keeps a `P` with each
/// recording.
pub struct Recordings<P> {
    known: PerProcess<Mutex<Known<P>>>,
    has_warned: AtomicBool,
}

impl<P> Default for Recordings<P> {
    fn default() -> Self {
        Self {
            known: PerProcess::new(),
            has_warned: AtomicBool::new(false),
        }
    }
}

/// What [`Recordings::start`] has done, or asks for.
pub enum Call<P> {
    /// These are the results.
    Replayed(Vec<Tensor>, P),
    /// Call the function.
    Plain,
    /// Call it on this thread with these arguments, drop them, and go on to [`Recordings::finish`].
    Record(Take, Vec<Tensor>),
}

/// A recording in progress. Dropping it runs what has been recorded.
pub struct Take {
    taping: Taping,
    arguments: Box<Arguments>,
    /// One for each storage. They tell the arguments from the same tensors reached in another way.
    stand_ins: Vec<Arc<Resource>>,
    /// The buffers that the function makes have higher ids.
    start: u64,
    is_retry: bool,
}

impl<P: Clone + Send> Recordings<P> {
    fn verdict(&self, kind: &Kind) -> Option<Verdict<P>> {
        let known = &mut *lock(self.known.get_or_default());
        let (verdict, used) = known.verdicts.get_mut(kind)?;
        known.clock += 1;
        *used = known.clock;
        Some(verdict.clone())
    }

    fn keep(&self, kind: Kind, verdict: Verdict<P>) {
        // Dropping a queue can run user code, so these outlive the lock.
        let (_oldest, _replaced);
        let known = &mut *lock(self.known.get_or_default());
        known.clock += 1;
        _replaced = known.verdicts.insert(kind, (verdict, known.clock));
        let oldest = known
            .verdicts
            .iter()
            .min_by_key(|entry| entry.1.1)
            .map(|entry| entry.0.clone());
        _oldest = (oldest.filter(|_| known.verdicts.len() > MAX_KINDS))
            .map(|kind| known.verdicts.remove(&kind));
    }

    /// Starts a call with `tensors`.
    pub fn start(&self, tensors: &[&Tensor]) -> Result<Call<P>> {
        // The outer recording then sees each command, and can fuse across the call.
        if tape::is_taping() || is_any_recording_begun() {
            return Ok(Call::Plain);
        }
        let arguments = Arguments::of(tensors);
        let is_retry = match self.verdict(&arguments.kind) {
            Some(Verdict::Recorded(recording, payload)) if recording.is_current() => {
                let results = recording.replay(&arguments, tensors)?;
                return Ok(results.map_or(Call::Plain, |results| Call::Replayed(results, payload)));
            }
            Some(Verdict::Unrecorded) => return Ok(Call::Plain),
            verdict => matches!(verdict, Some(Verdict::Retry)),
        };
        let engine = &Process::current().engine;
        let stand_ins: Vec<_> = arguments
            .storages
            .iter()
            .map(|real| Resource::stand_in(engine, real))
            .collect();
        let tensors = tensors.iter().zip(&arguments.homes);
        let tensors = tensors
            .map(|(&tensor, &home)| Tensor {
                resource: stand_ins[home].clone(),
                ..tensor.clone()
            })
            .collect();
        let take = Take {
            taping: Taping::begin(&stand_ins),
            arguments: Box::new(arguments),
            stand_ins,
            start: unique_id(),
            is_retry,
        };
        Ok(Call::Record(take, tensors))
    }

    /// Ends a call by running what it has recorded. Calls of its kind are plain from now on.
    pub fn give_up(&self, take: Take) -> Result<()> {
        self.keep(take.arguments.kind, Verdict::Unrecorded);
        take.taping
            .end(|_| Ok(Err::<(), _>("cannot be replayed")))
            .map(drop)
    }

    /// Ends a call whose function gave `results`, and returns those for the caller. The first time
    /// that a function turns out to run unrecorded, it also returns why.
    pub fn finish(
        &self,
        take: Take,
        results: Vec<Tensor>,
        payload: P,
    ) -> Result<(Vec<Tensor>, Option<Reason>)> {
        let Take {
            taping,
            arguments,
            stand_ins,
            start,
            is_retry,
        } = take;
        let mut recording = None;
        let outcome = taping.end(|entries| {
            let made = match Recording::of(entries, &results, (&arguments, &stand_ins), start)? {
                Ok(made) => recording.insert(Arc::new(made)),
                Err(reason) => return Ok(Err(reason)),
            };
            Ok(made
                .run(&arguments)?
                .ok_or("reaches an argument in another way too"))
        })?;
        let (verdict, warning) = match (recording, &outcome) {
            (Some(recording), _) => (Verdict::Recorded(recording, payload), None),
            (None, &Err(ESCAPES)) if !is_retry => (Verdict::Retry, None),
            (None, outcome) => (Verdict::Unrecorded, outcome.as_ref().err().copied()),
        };
        self.keep(arguments.kind, verdict);
        let warning = warning.filter(|_| !self.has_warned.swap(true, Ordering::Relaxed));
        let real = |tensor: Tensor| Tensor {
            resource: tensor.resource.real().clone(),
            ..tensor
        };
        Ok((
            outcome.unwrap_or_else(|_| results.into_iter().map(real).collect()),
            warning,
        ))
    }
}
