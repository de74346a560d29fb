//! Running uploads and operations on slots, with the driver of the moment.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use smallvec::SmallVec;
use wycl_shaders::{Extent, Memory};

use super::Shared;
use super::journal::{Entry, Journal, Operands, Task};
use super::kernels::{Kernel, Prepared};
use super::registry::Registry;
use super::slot::{Ranges, Saved, Slot};
use crate::backend::driver::{Driver, Gather, Opened, Pipeline, Step, Stream, lost};
use crate::backend::{Access, Allocation, Card, Lowered, Profile, count, downcast};
use crate::error::Result;
use crate::region::Footprint;

/// An open driver.
pub(super) struct Link {
    pub generation: u64,
    pub driver: Arc<dyn Driver>,
    pub stream: Box<dyn Stream>,
}

impl Link {
    pub fn new(generation: u64, (driver, stream): Opened) -> Self {
        Self {
            generation,
            driver,
            stream,
        }
    }
}

// Keeps what the encoder writes out of the cache lines of the guard, which submitters read.
#[repr(align(128))]
pub(super) struct Machine {
    pub card: Arc<Card>,
    pub profile: Profile,
    pub shared: Arc<Shared>,
    pub link: Option<Link>,
    pub slots: Registry<Slot>,
    /// The slots to move to the host next, the oldest last, each with the use that made it so.
    pub victims: Vec<(u64, Weak<Slot>)>,
    pub uses: u64,
    /// Present while recovery is on.
    pub journal: Option<Journal>,
    /// What a recovery has yet to run again.
    pub agenda: VecDeque<Entry<Operands>>,
    /// The number of the latest command.
    pub command: u64,
}

impl Machine {
    pub fn new(card: Arc<Card>, profile: Profile, shared: Arc<Shared>, opened: Opened) -> Self {
        Self {
            card,
            profile,
            link: Some(Link::new(0, opened)),
            slots: Registry::new(),
            victims: Vec::new(),
            uses: 0,
            journal: (shared.policy.recovers()).then(|| Journal::new(shared.tally.clone())),
            agenda: VecDeque::new(),
            command: 0,
            shared,
        }
    }

    pub fn link(&mut self) -> Result<&mut Link> {
        (self.link.as_mut()).ok_or_else(|| lost("it could not be opened again"))
    }

    pub fn new_slot(&mut self, extent: Extent) -> Arc<Slot> {
        let slot = Slot::new(extent, &self.shared.tally);
        self.slots.add(&slot);
        slot
    }

    pub fn drain(&mut self) -> Result<()> {
        self.before_submission()?.stream.drain()
    }

    pub fn before_submission(&mut self) -> Result<&mut Link> {
        if let Some(link) = &self.link {
            self.shared.faults.before_submission(&*link.driver);
        }
        self.link()
    }

    /// Stores `bytes` in `slot` from `position`, a multiple of 4.
    pub fn upload(&mut self, slot: &Arc<Slot>, position: u64, bytes: Gather<'_>) -> Result<()> {
        let access = Access {
            buffer: 0,
            footprint: Footprint::range(position..position + bytes.len()),
            writes: true,
            keep: false,
        };
        self.send(slot, &access, bytes)?;
        let (len, tally) = (bytes.len(), &self.shared.tally);
        let Some(journal) = &mut self.journal else {
            self.note_change(slot, &access.footprint);
            return Ok(());
        };
        let copy_to = |saved: &Saved, position: u64| {
            assert!(position + len <= saved.len() as u64);
            // SAFETY: the range lies within `saved`, which is new or under the lock of its slot.
            unsafe { { bytes }.take_into(saved.as_ptr().add(position as usize), len) }
        };
        if !journal.names(slot) {
            // No entry needs the old bytes, so these are saved as they pass.
            let state = &mut *slot.state();
            let saved = match &mut state.saved {
                Some(saved) => saved,
                none => none.insert(Arc::new(Saved::zeroed(slot.extent.len, tally)?)),
            };
            copy_to(saved, position);
            return Ok(());
        }
        let bytes = Arc::new(Saved::zeroed(len, tally)?);
        copy_to(&bytes, 0);
        self.note_change(slot, &access.footprint);
        self.record(Task::Upload(bytes), std::slice::from_ref(slot), &[access]);
        Ok(())
    }

    fn send(&mut self, slot: &Arc<Slot>, access: &Access, bytes: Gather<'_>) -> Result<()> {
        let pinned = std::slice::from_ref(slot);
        let block = self.place(slot, access.footprint != slot.all(), pinned, 0)?;
        self.send_to(&block, access.footprint.start, bytes, pinned)
    }

    pub fn send_to(
        &mut self,
        block: &Allocation,
        position: u64,
        bytes: Gather<'_>,
        pinned: &[Arc<Slot>],
    ) -> Result<()> {
        count(&self.shared.counters.uploaded_bytes, bytes.len());
        // The staging buffers may share the memory of the device.
        self.with_room(pinned, 0, |stream| stream.upload(block, position, bytes))
    }

    pub fn run(&mut self, op: &Lowered, operands: &[Arc<Slot>], accesses: &[Access]) -> Result<()> {
        self.dispatch(downcast(op)?, operands, accesses)?;
        if self.journal.is_some() {
            self.record(Task::Run(op.clone()), operands, accesses);
        }
        Ok(())
    }

    fn record(&mut self, task: Task, operands: &[Arc<Slot>], accesses: &[Access]) {
        if let Some(journal) = &mut self.journal {
            journal.push(Entry {
                command: self.command,
                task,
                operands: operands.into(),
                accesses: accesses.into(),
                strikes: Some(0),
            });
        }
    }

    /// Runs an entry again, without entering it.
    pub fn redo(&mut self, entry: &Entry<Operands>) -> Result<()> {
        let (operands, accesses) = (&entry.operands, &entry.accesses);
        match &entry.task {
            Task::Run(op) => self.dispatch(downcast(op)?, operands, accesses),
            Task::Upload(bytes) => {
                let len = accesses[0].footprint.run;
                // SAFETY: the bytes of an entry never change.
                let bytes = unsafe { Gather::new(bytes, Footprint::range(0..len)) };
                self.send(&operands[0], &accesses[0], bytes)?;
                self.note_change(&operands[0], &accesses[0].footprint);
                Ok(())
            }
        }
    }

    fn dispatch(
        &mut self,
        op: &Prepared,
        operands: &[Arc<Slot>],
        accesses: &[Access],
    ) -> Result<()> {
        let Prepared { plan, kernels } = op;
        let scratch_bytes = super::room::total(plan.scratch.iter().copied());
        let mut blocks = SmallVec::<[Allocation; 6]>::new();
        for (index, slot) in operands.iter().enumerate() {
            let uses = || accesses.iter().filter(|access| access.buffer == index);
            let is_replaced =
                |access: &Access| access.writes && access.footprint.run == slot.extent.len;
            let keep = uses().any(|access| access.keep) || !uses().any(is_replaced);
            blocks.push(self.place(slot, keep, operands, scratch_bytes)?);
        }
        for &len in &plan.scratch {
            let segment = self.profile.max_allocation;
            blocks.push(self.allocate(Extent { len, segment }, operands, scratch_bytes)?);
        }
        for access in accesses.iter().filter(|access| access.writes) {
            self.note_change(&operands[access.buffer], &access.footprint);
        }
        let (profile, counters) = (&self.profile, &self.shared.counters);
        let Some(link) = &mut self.link else {
            return self.link().map(drop);
        };
        let mut last: Option<(&Arc<Kernel>, Pipeline)> = None;
        for (dispatch, kernel) in plan.dispatches.iter().zip(kernels) {
            let (_, pipeline) = match &last {
                Some(same) if Arc::ptr_eq(same.0, kernel) => same,
                _ => last.insert((
                    kernel,
                    kernel.pipeline(link.generation, &*link.driver, profile, counters)?,
                )),
            };
            let bindings: SmallVec<[_; 4]> = (dispatch.bindings.iter())
                .map(|binding| {
                    let index = match binding.memory {
                        Memory::Operand(index) => index as usize,
                        Memory::Scratch(index) => operands.len() + index as usize,
                    };
                    (&blocks[index], binding.offset, binding.size)
                })
                .collect();
            link.stream.dispatch(&Step {
                pipeline,
                bindings: &bindings,
                params: &dispatch.params,
                groups: dispatch.groups,
                cost: dispatch.cost,
            })?;
        }
        Ok(())
    }

    pub fn note_change(&mut self, slot: &Arc<Slot>, footprint: &Footprint) {
        if let Some(journal) = &mut self.journal {
            journal.mention(slot);
            return slot.state().changed.set(slot.extent.len, footprint, true);
        }
        let mut state = slot.state();
        state.changed = Ranges::All;
        let _freed_after_unlocking = state.saved.take();
        drop(state);
    }

    pub fn set_journaling(&mut self, recovers: bool) -> Result<()> {
        if !recovers {
            self.journal.take().as_mut().map(Journal::clear);
        } else if self.journal.is_none() {
            let slots = self.slots.alive().collect();
            self.save(slots)?;
            self.journal = Some(Journal::new(self.shared.tally.clone()));
        }
        self.shared.policy.recovers.store(recovers, Relaxed);
        Ok(())
    }
}
