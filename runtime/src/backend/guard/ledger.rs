//! What has become of a device's drivers, and of the commands that they were given.

use std::ops::RangeInclusive;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use crate::backend::Casualties;
use crate::backend::driver::Activity;
use crate::error::{Error, Result};
use crate::sync::lock;

#[derive(Default)]
pub(super) struct Ledger {
    /// How many drivers have been given up.
    generation: AtomicU64,
    /// The generation as of the last recovery to end, whose losses the slots all show.
    settled: AtomicU64,
    /// The commands up to this number are known to have ended.
    ended: AtomicU64,
    is_down: AtomicBool,
    has_casualties: AtomicBool,
    records: Mutex<Records>,
}

#[derive(Default)]
struct Records {
    outage: Option<Error>,
    casualties: Casualties,
    past: Activity,
}

impl Ledger {
    pub fn generation(&self) -> u64 {
        self.generation.load(SeqCst)
    }

    pub fn settled_generation(&self) -> u64 {
        self.settled.load(SeqCst)
    }

    pub fn settle(&self) {
        self.settled.store(self.generation(), SeqCst);
    }

    /// Notes what a failed driver had done, and returns the generation of the next.
    pub fn retire_driver(&self, last: Activity) -> u64 {
        let total = self.with_past(last);
        lock(&self.records).past = total;
        self.generation.fetch_add(1, SeqCst) + 1
    }

    pub fn with_past(&self, now: Activity) -> Activity {
        let past = lock(&self.records).past;
        Activity {
            submissions: past.submissions + now.submissions,
            allocations: past.allocations + now.allocations,
            peak_used_bytes: past.peak_used_bytes.max(now.peak_used_bytes),
            ..now
        }
    }

    pub fn note_ended(&self, command: u64) {
        self.ended.fetch_max(command, SeqCst);
    }

    pub fn has_ended(&self, command: u64) -> bool {
        command <= self.ended.load(SeqCst)
    }

    /// The error for which the device waits for `recover`, if any.
    #[inline]
    pub fn status(&self) -> Result<()> {
        match self.is_down.load(SeqCst) {
            true => lock(&self.records).outage.clone().map_or(Ok(()), Err),
            false => Ok(()),
        }
    }

    pub fn set_outage(&self, outage: Option<Error>) {
        let mut records = lock(&self.records);
        self.is_down.store(outage.is_some(), SeqCst);
        records.outage = outage;
    }

    pub fn add_casualties(&self, commands: RangeInclusive<u64>, error: Error) {
        let mut records = lock(&self.records);
        records.casualties.push((commands, error));
        self.has_casualties.store(true, SeqCst);
    }

    /// The failures among the commands up to `last`. Batches ask in order, each once.
    pub fn take_casualties(&self, last: u64) -> Casualties {
        if !self.has_casualties.load(SeqCst) {
            return Casualties::new();
        }
        let all = &mut lock(&self.records).casualties;
        let begun = all.iter().filter(|(commands, _)| *commands.start() <= last);
        let taken = begun.cloned().collect();
        all.retain(|(commands, _)| *commands.end() > last);
        self.has_casualties.store(!all.is_empty(), SeqCst);
        taken
    }
}
