//! The ordered stream of a GPU, whichever driver is behind it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use smallvec::SmallVec;
use wycl_shaders::{Extent, Memory, View};

use super::Guard;
use super::journal::Operands;
use super::kernels::Prepared;
use super::machine::Machine;
use super::slot::Slot;
use crate::backend::driver::Gather;
use crate::backend::{
    Access, Allocation, Allocations, Backend, Batch, Casualties, Encoder, HostBytes, Loan, Lowered,
    downcast,
};
use crate::error::{Result, ensure, error};
use crate::op::{Builtin, Op};
use crate::region::Footprint;
use crate::sync::lock;

/// Commands of one batch are reported together, so a batch ends past this cost.
const BATCH_COST: u64 = 1 << 28;

pub(super) struct GuardEncoder {
    guard: Arc<Guard>,
    command: u64,
    /// The generation whose slots the command found current.
    generation: u64,
    cost: u64,
    stamps: usize,
}

fn slot_of(allocation: Allocation) -> Result<Arc<Slot>> {
    (allocation.downcast()).map_err(|_| error!(Runtime, "a handle reached the wrong backend"))
}

fn access(buffer: usize, footprint: Footprint, writes: bool) -> Access {
    Access {
        buffer,
        footprint,
        writes,
        keep: !writes,
    }
}

impl GuardEncoder {
    pub fn new(guard: Arc<Guard>) -> Self {
        Self {
            guard,
            command: 0,
            generation: 0,
            cost: 0,
            stamps: 0,
        }
    }

    /// Does a part of the present command, which uses `slots`.
    #[inline]
    fn perform<T>(
        &self,
        what: &str,
        slots: &[Arc<Slot>],
        mut work: impl FnMut(&mut Machine) -> Result<T>,
    ) -> Result<T> {
        let mut machine = lock(&self.guard.machine);
        machine.command = self.command;
        let most = self.guard.shared.policy.journal_bytes.load(Relaxed);
        if (machine.journal.as_ref()).is_some_and(|journal| journal.is_larger_than(most)) {
            machine.attempt("a checkpoint", Machine::checkpoint)?;
        }
        machine.attempt(what, |machine| {
            ensure!(
                slots
                    .iter()
                    .all(|slot| slot.lost_in.load(Relaxed) <= self.generation),
                DeviceLost,
                "the device was lost as the command started, and some of its data with it"
            );
            work(machine)
        })
    }

    fn run_on(&mut self, op: &Lowered, slots: &[Arc<Slot>], accesses: &[Access]) -> Result<()> {
        let prepared: &Prepared = downcast(op)?;
        let costs = prepared
            .plan
            .dispatches
            .iter()
            .map(|dispatch| dispatch.cost);
        self.cost = costs.fold(self.cost, u64::saturating_add);
        self.perform("a command", slots, |machine| {
            machine.run(op, slots, accesses)
        })
    }

    fn run_builtin(
        &mut self,
        builtin: Builtin<View>,
        slots: &[Arc<Slot>],
        accesses: &[Access],
    ) -> Result<()> {
        let extents: SmallVec<[_; 2]> = slots.iter().map(|slot| slot.extent).collect();
        let op = self.guard.lower(&Op::Builtin(builtin), &extents)?;
        self.run_on(&op, slots, accesses)
    }

    fn send(
        &mut self,
        slot: &Arc<Slot>,
        position: u64,
        piece: Footprint,
        source: &HostBytes,
    ) -> Result<()> {
        self.cost = self.cost.saturating_add(piece.size());
        // SAFETY: the command being encoded holds these bytes, so nothing writes them.
        let bytes = unsafe { Gather::new(source, piece) };
        self.perform("an upload", std::slice::from_ref(slot), |machine| {
            machine.upload(slot, position, bytes)
        })
    }

    /// Uploads `piece` packed, and lets a kernel put its bytes in place.
    fn scatter(&mut self, slot: &Arc<Slot>, piece: &Footprint, source: &HostBytes) -> Result<()> {
        // In parts, so that it needs little memory beside the buffer.
        const PART: u64 = 16 << 20;
        let limit = self.guard.shared.policy.memory_limit();
        let most = PART.min(limit.saturating_sub(slot.extent.len) / 2).max(256);
        for part in piece.chunks(most) {
            let (len, segment) = (part.size(), self.guard.profile.max_allocation);
            let packed = lock(&self.guard.machine).new_slot(Extent { len, segment });
            self.send(&packed, 0, part, source)?;
            let dst = part.view(Memory::Operand(0), part.unit(4));
            let src = View::contiguous(Memory::Operand(1), 0, dst.width, &dst.shape);
            let accesses = [access(0, part, true), access(1, packed.all(), false)];
            self.run_builtin(
                Builtin::Copy { dst, src },
                &[slot.clone(), packed],
                &accesses,
            )?;
        }
        Ok(())
    }
}

impl Encoder for GuardEncoder {
    fn begin(&mut self) -> (u64, Result<()>) {
        let ledger = &self.guard.shared.ledger;
        self.command += 1;
        self.generation = ledger.settled_generation();
        (self.command, ledger.status())
    }

    fn allocate(&mut self, extent: Extent) -> Result<Allocation> {
        Ok(lock(&self.guard.machine).new_slot(extent))
    }

    fn write(
        &mut self,
        allocation: &Allocation,
        piece: &Footprint,
        source: Option<&HostBytes>,
    ) -> Result<()> {
        let slot = slot_of(allocation.clone())?;
        let Some(source) = source else {
            let (dst, pattern) = (piece.view(Memory::Operand(0), piece.unit(4)), [0; 16]);
            let accesses = [access(0, *piece, true)];
            return self.run_builtin(Builtin::Fill { dst, pattern }, &[slot], &accesses);
        };
        // Copies move whole words. Past the end of the buffer there is only padding to overwrite.
        let (start, end) = (piece.start, piece.end());
        let words_end = if end == slot.extent.len {
            end
        } else {
            end / 4 * 4
        };
        let words = start.next_multiple_of(4)..words_end;
        if !piece.is_contiguous() || words.is_empty() {
            return self.scatter(&slot, piece, source);
        }
        self.send(&slot, words.start, Footprint::range(words.clone()), source)?;
        let edges = [start..words.start, words.end..end].map(Footprint::range);
        (edges.iter()).try_for_each(|edge| self.scatter(&slot, edge, source))
    }

    fn run(&mut self, op: &Lowered, operands: Allocations, accesses: &[Access]) -> Result<()> {
        let slots: Operands = operands.into_iter().map(slot_of).collect::<Result<_>>()?;
        self.run_on(op, &slots, accesses)
    }

    fn lend(&mut self, allocation: &Allocation, writes: bool) -> Result<Loan> {
        let slots = [slot_of(allocation.clone())?];
        self.perform("a lease", &slots, |machine| machine.lend(&slots[0], writes))
    }

    fn stamp(&mut self) -> Result<()> {
        self.perform("a timestamp", &[], |machine| machine.link()?.stream.stamp())?;
        self.stamps += 1;
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.cost >= BATCH_COST
    }

    fn flush(&mut self) -> Result<Arc<dyn Batch>> {
        let stamps = std::mem::take(&mut self.stamps);
        self.cost = 0;
        self.guard.shared.tally.alarm.ring();
        let mut machine = lock(&self.guard.machine);
        machine.command = self.command;
        if machine
            .journal
            .as_ref()
            .is_some_and(|journal| journal.is_old())
        {
            // A failure leaves the journal as it was, and a loss is met again below.
            let _ = machine.attempt("a checkpoint", Machine::checkpoint);
        }
        let batch = machine.attempt("a submission", |machine| {
            machine.before_submission()?.stream.flush()
        })?;
        Ok(Arc::new(GuardBatch {
            batch,
            last_command: self.command,
            stamps,
            guard: self.guard.clone(),
        }))
    }
}

struct GuardBatch {
    batch: Arc<dyn Batch>,
    last_command: u64,
    stamps: usize,
    guard: Arc<Guard>,
}

impl Batch for GuardBatch {
    fn wait(&self, timeout: Duration) -> Result<bool> {
        let has_ended = match self.batch.wait(timeout) {
            Ok(has_ended) => has_ended,
            // A poll must not block, so it leaves the recovery to a wait.
            Err(_) if timeout.is_zero() && self.guard.shared.policy.recovers() => false,
            // A recovery ends only when all the work has.
            Err(_) => self.guard.heal().map(|()| true)?,
        };
        if has_ended {
            self.guard.shared.ledger.note_ended(self.last_command);
        }
        Ok(has_ended)
    }

    /// Those that a lost driver took count as the start of the batch.
    fn stamps(&self) -> Result<Vec<u64>> {
        let kept = match self.batch.stamps() {
            Err(_) if self.guard.shared.policy.recovers() => Vec::new(),
            stamps => stamps?,
        };
        let lost = std::iter::repeat_n(0, self.stamps.saturating_sub(kept.len()));
        Ok(lost.chain(kept).collect())
    }

    fn casualties(&self) -> Casualties {
        self.guard.shared.ledger.take_casualties(self.last_command)
    }
}
