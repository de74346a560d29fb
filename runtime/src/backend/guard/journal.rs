//! What has been done since the slots were last saved.
//!
//! It names slots, never the driver's blocks, and keeps the saved copy of each that it names. A
//! dropped buffer therefore frees its device memory at once, and can still be made again.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use smallvec::SmallVec;
use wycl_shaders::Extent;

use super::kernels::Prepared;
use super::slot::{Saved, Slot, Tally};
use crate::backend::{Access, Lowered, downcast};

/// About what a dispatch takes in the journal, with its plan.
const DISPATCH_BYTES: u64 = 512;
/// Work is saved at least this often, which bounds the time that a recovery takes.
const MAX_AGE: Duration = Duration::from_secs(30);
/// But saving it takes no more than this share of the time.
const MAX_SHARE: u32 = 50;

pub(super) type Operands = SmallVec<[Arc<Slot>; 4]>;

pub(super) enum Task {
    /// Stores the bytes of the only access.
    Upload(Arc<Saved>),
    Run(Lowered),
}

pub(super) struct Entry<Operands> {
    /// The number of the command that it is part of.
    pub command: u64,
    pub task: Task,
    pub operands: Operands,
    pub accesses: SmallVec<[Access; 3]>,
    /// How often the device was lost while it ran alone; `None` once it has ended so.
    pub strikes: Option<u8>,
}

impl<O> Entry<O> {
    pub fn name(&self) -> &str {
        match &self.task {
            Task::Upload(_) => "an upload",
            Task::Run(op) => downcast(op).map_or("a command", Prepared::name),
        }
    }

    fn with<P>(self, operands: impl FnOnce(O) -> P) -> Entry<P> {
        Entry {
            command: self.command,
            task: self.task,
            operands: operands(self.operands),
            accesses: self.accesses,
            strikes: self.strikes,
        }
    }
}

/// A slot as it was before the first entry.
struct Mention {
    slot: Weak<Slot>,
    extent: Extent,
    saved: Option<Arc<Saved>>,
}

pub(super) struct Journal {
    mentions: Vec<Mention>,
    entries: Vec<Entry<SmallVec<[u32; 4]>>>,
    bytes: u64,
    begun: Instant,
    /// Its entries have been run again, which the next recovery should be spared.
    pub is_replayed: bool,
    pub last_checkpoint_took: Duration,
    tally: Arc<Tally>,
}

impl Journal {
    pub fn new(tally: Arc<Tally>) -> Self {
        Self {
            mentions: Vec::new(),
            entries: Vec::new(),
            bytes: 0,
            begun: Instant::now(),
            is_replayed: false,
            last_checkpoint_took: Duration::ZERO,
            tally,
        }
    }

    fn position(&self, mention: Option<(u64, u32)>) -> Option<u32> {
        let (journal, position) = mention?;
        (journal == self.tally.journal.load(Relaxed)).then_some(position)
    }

    /// Whether the saved copy of `slot` must stay as it is.
    pub fn names(&self, slot: &Slot) -> bool {
        self.position(slot.state().mention).is_some()
    }

    pub fn mention(&mut self, slot: &Arc<Slot>) -> u32 {
        let mut state = slot.state();
        self.position(state.mention).unwrap_or_else(|| {
            let position = self.mentions.len() as u32;
            if position == 0 {
                self.begun = Instant::now();
            }
            state.mention = Some((self.tally.journal.load(Relaxed), position));
            self.mentions.push(Mention {
                slot: Arc::downgrade(slot),
                extent: slot.extent,
                saved: state.saved.clone(),
            });
            position
        })
    }

    pub fn push(&mut self, entry: Entry<Operands>) {
        self.bytes += match &entry.task {
            Task::Upload(bytes) => DISPATCH_BYTES + bytes.len() as u64,
            Task::Run(op) => {
                DISPATCH_BYTES
                    * downcast(op).map_or(1, |op: &Prepared| op.kernels.len().max(1)) as u64
            }
        };
        let entry = entry.with(|slots| slots.iter().map(|slot| self.mention(slot)).collect());
        self.entries.push(entry);
    }

    pub fn is_empty(&self) -> bool {
        self.mentions.is_empty()
    }

    pub fn is_larger_than(&self, bytes: u64) -> bool {
        self.bytes + self.tally.orphaned_bytes.load(Relaxed) > bytes
    }

    pub fn is_old(&self) -> bool {
        !self.is_empty()
            && (self.is_replayed
                || self.begun.elapsed() > MAX_AGE.max(self.last_checkpoint_took * MAX_SHARE))
    }

    /// The slots that it names and that still exist.
    pub fn slots(&self) -> impl Iterator<Item = Arc<Slot>> {
        (self.mentions.iter()).filter_map(|mention| mention.slot.upgrade())
    }

    pub fn clear(&mut self) {
        self.is_replayed = false;
        self.tally.journal.fetch_add(1, Relaxed);
        self.tally.orphaned_bytes.store(0, Relaxed);
        (self.mentions, self.entries, self.bytes) = (Vec::new(), Vec::new(), 0);
    }

    /// Moves the entries to the front of `agenda`. Slots that were dropped come back through
    /// `new_slot`, and go again with the last entry that needs them.
    pub fn reopen(
        &mut self,
        agenda: &mut VecDeque<Entry<Operands>>,
        mut new_slot: impl FnMut(Extent) -> Arc<Slot>,
    ) {
        let revive = |mention: Mention| {
            mention.slot.upgrade().unwrap_or_else(|| {
                let slot = new_slot(mention.extent);
                slot.state().saved = mention.saved;
                slot
            })
        };
        let slots: Vec<_> = self.mentions.drain(..).map(revive).collect();
        for entry in self.entries.drain(..).rev() {
            let slot = |position: u32| slots[position as usize].clone();
            agenda.push_front(entry.with(|named| named.into_iter().map(slot).collect()));
        }
        self.clear();
    }
}
