//! The memory of one buffer on one device.

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use wycl_shaders::Extent;

use super::janitor::Alarm;
use crate::backend::{Allocation, HostBytes, Native};
use crate::error::Result;
use crate::region::{Footprint, RegionMap};
use crate::sync::lock;

/// What the slots of a device add up to.
#[derive(Default)]
pub(super) struct Tally {
    pub slots: AtomicU64,
    pub saved_bytes: AtomicU64,
    /// The number of the present journal.
    pub journal: AtomicU64,
    /// The size of the saved copies that only that journal keeps.
    pub orphaned_bytes: AtomicU64,
    pub alarm: Alarm,
}

/// Host memory that counts as [`Tally::saved_bytes`].
pub(super) struct Saved(HostBytes, Arc<Tally>);

impl Saved {
    pub fn zeroed(len: u64, tally: &Arc<Tally>) -> Result<Self> {
        let bytes = HostBytes::zeroed(len)?;
        tally.saved_bytes.fetch_add(bytes.len() as u64, Relaxed);
        Ok(Self(bytes, tally.clone()))
    }
}

impl Deref for Saved {
    type Target = HostBytes;

    fn deref(&self) -> &HostBytes {
        &self.0
    }
}

impl Drop for Saved {
    fn drop(&mut self) {
        self.1.saved_bytes.fetch_sub(self.0.len() as u64, Relaxed);
    }
}

/// Some of the bytes of a slot.
#[derive(Default)]
pub(super) enum Ranges {
    #[default]
    None,
    Some(Box<RegionMap<bool>>),
    All,
}

impl Ranges {
    pub fn set(&mut self, len: u64, footprint: &Footprint, is_in: bool) {
        let were_all = matches!(self, Self::All);
        match self {
            _ if footprint.run == len => *self = if is_in { Self::All } else { Self::None },
            Self::Some(map) => map.update(footprint, |byte| *byte = is_in),
            _ if were_all == is_in || footprint.is_empty() => {}
            _ => {
                *self = Self::Some(Box::new(RegionMap::new(len, were_all)));
                self.set(len, footprint, is_in);
            }
        }
    }

    pub fn within(&self, footprint: &Footprint) -> Vec<Footprint> {
        let mut pieces = Vec::new();
        match self {
            Self::None => {}
            Self::Some(map) => map.visit(footprint, |piece, &is_in| {
                pieces.extend(is_in.then_some(piece));
            }),
            Self::All => pieces.extend(Some(*footprint).filter(|all| !all.is_empty())),
        }
        pieces
    }

    pub fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }
}

pub(super) struct Slot {
    pub extent: Extent,
    pub last_use: AtomicU64,
    /// The generation in which it last lost bytes.
    pub lost_in: AtomicU64,
    /// The application's buffer that is its block with every driver.
    pub home: OnceLock<Native>,
    pub loans: AtomicU64,
    has_losses: AtomicBool,
    state: Mutex<State>,
    tally: Arc<Tally>,
}

/// Only the holder of the machine changes it, but for `losses`.
#[derive(Default)]
pub(super) struct State {
    pub block: Option<Allocation>,
    /// Its bytes are used under the lock of the slot, or read by the holder of the machine.
    pub saved: Option<Arc<Saved>>,
    /// Where the block is newer than the saved copy.
    pub changed: Ranges,
    /// The number of the last journal to name it, and its position there.
    pub mention: Option<(u64, u32)>,
    losses: Vec<Footprint>,
}

impl State {
    pub fn read_saved(&self, pieces: &[Footprint], sink: &mut dyn FnMut(u64, &[u8])) {
        if let Some(saved) = &self.saved {
            for run in pieces.iter().flat_map(|piece| piece.runs()) {
                // SAFETY: writers hold the lock that `self` is under.
                sink(run.start, unsafe { saved.slice(run) });
            }
        }
    }
}

impl Slot {
    pub fn new(extent: Extent, tally: &Arc<Tally>) -> Arc<Self> {
        tally.slots.fetch_add(1, Relaxed);
        Arc::new(Self {
            extent,
            last_use: AtomicU64::new(0),
            lost_in: AtomicU64::new(0),
            home: OnceLock::new(),
            loans: AtomicU64::new(0),
            has_losses: AtomicBool::new(false),
            state: Mutex::default(),
            tally: tally.clone(),
        })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn all(&self) -> Footprint {
        Footprint::range(0..self.extent.len)
    }

    pub fn note_losses(&self, lost: &Ranges, generation: u64) {
        let pieces = lost.within(&self.all());
        if !pieces.is_empty() {
            self.state().losses.extend(pieces);
            self.lost_in.store(generation, Relaxed);
            self.has_losses.store(true, Relaxed);
        }
    }

    /// The flag is set before the next driver is published, under a lock that its users take.
    pub fn take_losses(&self) -> Vec<Footprint> {
        if !self.has_losses.load(Relaxed) {
            return Vec::new();
        }
        self.has_losses.store(false, Relaxed);
        std::mem::take(&mut self.state().losses)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let tally = &self.tally;
        tally.slots.fetch_sub(1, Relaxed);
        if let Ok(State {
            saved: Some(saved),
            mention: Some((journal, _)),
            ..
        }) = self.state.get_mut()
            && *journal == tally.journal.load(Relaxed)
        {
            tally.orphaned_bytes.fetch_add(saved.len() as u64, Relaxed);
        }
        tally.alarm.ring();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_added_and_taken_away() {
        let (mut ranges, all) = (Ranges::None, Footprint::range(0..10));
        ranges.set(10, &Footprint::range(2..4), true);
        assert_eq!(ranges.within(&all), [Footprint::range(2..4)]);
        assert_eq!(ranges.within(&Footprint::range(4..10)), []);
        ranges.set(10, &all, true);
        ranges.set(10, &Footprint::range(0..3), false);
        assert_eq!(ranges.within(&all), [Footprint::range(3..10)]);
        ranges.set(10, &all, false);
        assert!(ranges.is_none());
    }
}
