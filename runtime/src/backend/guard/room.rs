//! Moving slots between the device and the host: to make room, and to save them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use wycl_shaders::Extent;

use super::is_out_of_memory;
use super::machine::Machine;
use super::slot::{Ranges, Saved, Slot};
use crate::backend::driver::{Gather, Stream};
use crate::backend::{Allocation, count};
use crate::error::{Result, error};
use crate::region::Footprint;
use crate::sync::write_lock;
use crate::trace;

/// The least memory that buffers of these sizes take on a device.
pub(super) fn total(lens: impl Iterator<Item = u64>) -> u64 {
    lens.fold(0, |sum, len| {
        sum.saturating_add(len.max(1).next_multiple_of(256))
    })
}

/// The changed bytes of a slot, one run behind the other.
struct Download {
    slot: Arc<Slot>,
    pieces: Vec<Footprint>,
    bytes: Saved,
    /// What they are written to, unless they replace it.
    target: Option<Arc<Saved>>,
}

impl Machine {
    /// The block of `slot`, with its contents if `keep` is set. The `pinned` slots stay, and
    /// are needed together with `extra` bytes.
    #[inline]
    pub fn place(
        &mut self,
        slot: &Slot,
        keep: bool,
        pinned: &[Arc<Slot>],
        extra: u64,
    ) -> Result<Allocation> {
        self.uses += 1;
        slot.last_use.store(self.uses, Relaxed);
        let state = slot.state();
        if let Some(block) = &state.block {
            return Ok(block.clone());
        }
        let saved = state.saved.clone();
        drop(state);
        let block = match slot.home.get() {
            Some(native) => self.link()?.driver.wrap(native)?,
            None => self.allocate(slot.extent, pinned, extra)?,
        };
        if let Some(saved) = saved.filter(|_| keep) {
            let _span = trace::transfer("restore", || slot.extent.len);
            // SAFETY: only the holder of the machine writes saved copies.
            let bytes = unsafe { Gather::new(&saved, slot.all()) };
            self.send_to(&block, 0, bytes, pinned)?;
            // Readers do not go through the stream.
            self.link()?.stream.start()?;
        }
        Ok(slot.state().block.insert(block).clone())
    }

    pub fn allocate(
        &mut self,
        extent: Extent,
        pinned: &[Arc<Slot>],
        extra: u64,
    ) -> Result<Allocation> {
        let is_doomed = self.shared.faults.allocations.is_due();
        self.with_room(pinned, extra, |stream| match is_doomed {
            true => Err(error!(
                MemoryAllocation,
                "the device cannot allocate {} bytes: a test asked for it", extent.len
            )),
            false => stream.allocate(extent),
        })
    }

    /// Does `work`, and again after each slot that it takes to move out of its way.
    #[inline]
    pub fn with_room<T>(
        &mut self,
        pinned: &[Arc<Slot>],
        extra: u64,
        mut work: impl FnMut(&mut dyn Stream) -> Result<T>,
    ) -> Result<T> {
        let mut is_last = false;
        loop {
            let link = self.link()?;
            let error = match work(&mut *link.stream) {
                Err(error) if !is_last && is_out_of_memory(&error) => error,
                outcome => return outcome,
            };
            link.driver.status()?;
            // What is larger than all the memory there is must not push everything out first.
            let activity = link.driver.activity();
            let needed = total(pinned.iter().map(|slot| slot.extent.len)).saturating_add(extra);
            if activity.refused_bytes > 0 && needed > activity.refused_bytes {
                return Err(error);
            }
            let limit = self.shared.policy.memory_limit();
            let excess = activity.refused_bytes.saturating_sub(limit);
            let wanted = if excess > 0 { excess } else { needed };
            is_last = !self.evict(wanted, pinned)?;
            drop(write_lock(&self.shared.readers));
        }
    }

    /// Moves the least recently used slots to the host, until `bytes` are free. False if it
    /// found none.
    fn evict(&mut self, bytes: u64, pinned: &[Arc<Slot>]) -> Result<bool> {
        let (mut chosen, mut freed) = (Vec::new(), 0);
        let mut has_listed = false;
        while freed < bytes.max(1) {
            let Some((last_use, slot)) = self.victims.pop() else {
                if std::mem::replace(&mut has_listed, true) || !chosen.is_empty() {
                    break;
                }
                let placed = self
                    .slots
                    .alive()
                    .filter(|slot| slot.state().block.is_some());
                let aged = placed.map(|slot| (slot.last_use.load(Relaxed), Arc::downgrade(&slot)));
                self.victims = aged.collect();
                (self.victims).sort_unstable_by_key(|victim| std::cmp::Reverse(victim.0));
                continue;
            };
            if let Some(slot) = slot.upgrade()
                && slot.last_use.load(Relaxed) == last_use
                && slot.state().block.is_some()
                && !slot.is_shared()
                && !pinned.iter().any(|other| Arc::ptr_eq(other, &slot))
            {
                freed += total(std::iter::once(slot.extent.len));
                chosen.push(slot);
            }
        }
        if chosen.iter().any(|slot| !slot.state().changed.is_none()) {
            match self.journal {
                // Their saved copies are where the journal starts from, so all must move on together.
                Some(_) => self.checkpoint()?,
                None => self.save(chosen.clone())?,
            }
        }
        for slot in &chosen {
            let _freed_after_unlocking = slot.state().block.take();
        }
        count(&self.shared.counters.evictions, chosen.len() as u64);
        Ok(!chosen.is_empty())
    }

    pub fn set_limit(&mut self, limit: u64) -> Result<()> {
        loop {
            let used = self.link()?.driver.activity().used_bytes;
            if used <= limit || !self.evict(used - limit, &[])? {
                break;
            }
            drop(write_lock(&self.shared.readers));
        }
        self.link()?.stream.trim(limit)?;
        self.shared.policy.memory_limit.store(limit, Relaxed);
        Ok(())
    }

    /// Saves what the journal has changed, and starts it anew.
    pub fn checkpoint(&mut self) -> Result<()> {
        let Some(journal) = self.journal.as_ref().filter(|journal| !journal.is_empty()) else {
            return Ok(());
        };
        let _span = trace::span(trace::Kind::Transfer, "checkpoint");
        let slots = journal.slots().collect();
        self.drain()?;
        let start = Instant::now();
        self.save(slots)?;
        if let Some(journal) = &mut self.journal {
            journal.clear();
            journal.last_checkpoint_took = start.elapsed();
        }
        count(&self.shared.counters.checkpoints, 1);
        Ok(())
    }

    /// Brings the saved copies of `slots` up to date: all of them, or after an error none.
    pub fn save(&mut self, slots: Vec<Arc<Slot>>) -> Result<()> {
        self.drain()?;
        let downloads = slots.into_iter().map(|slot| self.download(slot));
        let downloads: Vec<_> = downloads.collect::<Result<_>>()?;
        for download in downloads.into_iter().flatten() {
            let mut state = download.slot.state();
            state.changed = Ranges::None;
            let Some(target) = download.target else {
                state.saved = Some(Arc::new(download.bytes));
                continue;
            };
            let mut packed = 0;
            for run in download.pieces.iter().flat_map(|piece| piece.runs()) {
                let end = packed + (run.end - run.start);
                // SAFETY: the download is ours, and the copy is under the lock of its slot.
                unsafe { target.write(run.start, download.bytes.slice(packed..end)) };
                packed = end;
            }
            state.saved = Some(target);
        }
        Ok(())
    }

    fn download(&mut self, slot: Arc<Slot>) -> Result<Option<Download>> {
        let state = slot.state();
        let pieces = state.changed.within(&slot.all());
        let Some(block) = state.block.clone().filter(|_| !pieces.is_empty()) else {
            return Ok(None);
        };
        let saved = state.saved.clone();
        drop(state);
        let (len, tally) = (pieces.iter().map(Footprint::size).sum(), &self.shared.tally);
        let target = match saved {
            _ if pieces == [slot.all()] => None,
            Some(saved) => Some(saved),
            None => Some(Arc::new(Saved::zeroed(slot.extent.len, tally)?)),
        };
        let (bytes, mut packed) = (Saved::zeroed(len, tally)?, 0);
        let _span = trace::transfer("save", || len);
        count(&self.shared.counters.downloaded_bytes, len);
        let mut append = |_, part: &[u8]| {
            // SAFETY: nobody else has these bytes yet.
            unsafe { bytes.write(packed, part) };
            packed += part.len() as u64;
        };
        (self.before_submission()?.driver).read(&block, &pieces, &mut append)?;
        Ok(Some(Download {
            slot,
            pieces,
            bytes,
            target,
        }))
    }
}
