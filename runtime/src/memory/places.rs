//! Which places hold each byte of a buffer.

use std::sync::{Arc, Mutex, Weak};

use smallvec::SmallVec;

use crate::backend::{Allocation, Backend, HostBytes};
use crate::error::{Error, ErrorCode, Result, error};
use crate::region::{Footprint, RegionMap};

/// A set of places that hold current bytes: the two below, and one bit per device copy.
pub(super) type Places = u64;
/// The bytes were never written. The host's memory starts zeroed, so it holds them too.
pub(super) const ZERO: Places = 1;
pub(super) const HOST: Places = 2;
pub(super) const MAX_COPIES: usize = Places::BITS as usize - 2;

pub(super) fn place_of(copy: usize) -> Places {
    4 << copy
}

#[derive(Clone, Debug)]
pub(super) enum Bytes {
    At(Places),
    /// The command that should have written them failed.
    Failed(Error),
    /// They went with this device.
    Lost(Weak<dyn Backend>),
}

impl PartialEq for Bytes {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::At(a), Self::At(b)) => a == b,
            (Self::Failed(a), Self::Failed(b)) => a.is_same(b),
            (Self::Lost(a), Self::Lost(b)) => a.ptr_eq(b),
            _ => false,
        }
    }
}

#[derive(Clone)]
pub(super) struct DeviceCopy {
    pub allocation: Allocation,
    pub backend: Arc<dyn Backend>,
    /// [`State::losses`] after it last lost bytes.
    pub lost_at: u32,
}

pub(super) struct State {
    pub bytes: RegionMap<Bytes>,
    pub host: Option<Arc<HostBytes>>,
    /// Whether the host has used its copy since the buffer was made, and so may again.
    pub keeps_host: bool,
    pub copies: SmallVec<[DeviceCopy; 1]>,
    /// How often a copy has lost bytes. What was learned of the copies before that may be false.
    pub losses: u32,
    /// Keeps two readers from writing the same bytes of the host copy.
    pub downloading: Option<Arc<Mutex<()>>>,
}

pub(super) type Pieces = SmallVec<[(Footprint, Places); 1]>;

/// Why bytes cannot be read.
pub(super) enum Obstacle {
    Failed(Error),
    Lost(Weak<dyn Backend>),
}

/// Not under the lock of a buffer, since it may drop a backend.
impl From<Obstacle> for Error {
    fn from(obstacle: Obstacle) -> Self {
        match obstacle {
            Obstacle::Failed(cause)
                if matches!(cause.code(), ErrorCode::Forked | ErrorCode::DataLost) =>
            {
                cause
            }
            Obstacle::Failed(cause) => cause.of_dependent(),
            Obstacle::Lost(device) => match device.upgrade().map(|device| device.status()) {
                Some(Err(still_lost)) => still_lost,
                _ => error!(
                    DataLost,
                    "the only copy of these bytes was on a device that was lost; write them again"
                ),
            },
        }
    }
}

impl State {
    pub fn new(len: u64, host: Option<HostBytes>) -> Self {
        Self {
            bytes: RegionMap::new(len, Bytes::At(if host.is_some() { HOST } else { ZERO })),
            host: host.map(Arc::new),
            keeps_host: false,
            copies: SmallVec::new(),
            losses: 0,
            downloading: None,
        }
    }

    pub fn host(&mut self, len: u64) -> Result<Arc<HostBytes>> {
        self.keeps_host = true;
        let host = match &self.host {
            Some(host) => host,
            None => self.host.insert(Arc::new(HostBytes::zeroed(len)?)),
        };
        Ok(host.clone())
    }

    pub fn copy_on(&self, backend: &Arc<dyn Backend>) -> Option<usize> {
        (self.copies.iter()).position(|copy| Arc::ptr_eq(&copy.backend, backend))
    }

    /// The pieces of `footprint` that none of `places` holds, each with the places that do.
    pub fn missing(&self, footprint: &Footprint, places: Places) -> Result<Pieces, Obstacle> {
        let mut missing = Ok(Pieces::new());
        self.bytes
            .visit(footprint, |piece, bytes| match (bytes, &mut missing) {
                (Bytes::At(holders), Ok(pieces)) if holders & places == 0 => {
                    pieces.push((piece, *holders))
                }
                (Bytes::Failed(cause), Ok(_)) => missing = Err(Obstacle::Failed(cause.clone())),
                (Bytes::Lost(device), Ok(_)) => missing = Err(Obstacle::Lost(device.clone())),
                _ => {}
            });
        missing
    }

    pub fn add_holder(&mut self, footprint: &Footprint, place: Places) {
        self.bytes.update(footprint, |bytes| {
            if let Bytes::At(holders) = bytes {
                *holders |= place;
            }
        });
    }

    pub fn set(&mut self, footprint: &Footprint, new: Bytes) {
        self.bytes.update(footprint, |bytes| bytes.clone_from(&new));
    }

    /// Takes `places` from the holders of `footprint`. Bytes that are left with none become `gone`.
    pub fn remove_holders(&mut self, footprint: &Footprint, places: Places, gone: &Bytes) {
        self.bytes.update(footprint, |bytes| match bytes {
            Bytes::At(holders) if *holders & !places == 0 => bytes.clone_from(gone),
            Bytes::At(holders) => *holders &= !places,
            _ => {}
        });
    }

    pub fn has_lost_since(&self, place: Places, losses: u32) -> bool {
        let is_hit =
            |(index, copy): (_, &DeviceCopy)| place_of(index) == place && copy.lost_at > losses;
        self.losses != losses && self.copies.iter().enumerate().any(is_hit)
    }

    /// Learns what its devices have lost since the last call.
    #[inline]
    pub fn note_losses(&mut self) {
        for index in 0..self.copies.len() {
            let copy = &self.copies[index];
            let pieces = copy.backend.take_losses(&copy.allocation);
            if !pieces.is_empty() {
                let gone = Bytes::Lost(Arc::downgrade(&copy.backend));
                (pieces.iter())
                    .for_each(|piece| self.remove_holders(piece, place_of(index), &gone));
                self.losses += 1;
                self.copies[index].lost_at = self.losses;
            }
        }
    }
}
