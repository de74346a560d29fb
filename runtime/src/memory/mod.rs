//! Where each byte of a buffer is current, and moving bytes to where a command needs them.
//!
//! Every call here is made on behalf of a command or host accessor whose turn has come, so the
//! scheduler has already excluded all conflicting use of the footprint.

mod places;
mod room;
mod view;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use smallvec::SmallVec;

pub(crate) use view::HostView;

use self::places::{Bytes, DeviceCopy, HOST, MAX_COPIES, Pieces, Places, State, ZERO, place_of};
use crate::backend::{Allocation, Backend, Encoder, HostBytes, Spare};
use crate::error::{Error, ErrorCode, Result, ensure};
use crate::fork::{ForkGuard, ForkLock};
use crate::process::Process;
use crate::region::Footprint;
use crate::sync::lock;
use crate::trace;

/// The contents of one buffer.
pub(crate) struct Memory {
    pub len: u64,
    pub element_size: u64,
    /// Whether an application has a handle of its own on it.
    pub is_wrapped: bool,
    state: ForkLock<State>,
    /// Whether the host has agreed to an allocation of `len` bytes.
    fits_host: AtomicBool,
}

/// Which copy of a buffer a device is about to use.
pub(crate) struct Resident {
    place: Places,
    /// [`State::losses`] of the buffer when it was found current.
    losses: u32,
}

impl Memory {
    /// Zeros, which take no memory until they are used.
    pub fn new(len: u64, element_size: u64) -> Self {
        Self::of(len, element_size, None)
    }

    pub fn with_contents(contents: &[u8], element_size: u64) -> Result<Self> {
        let host = Spare::take(contents.len())
            .map_or_else(|| HostBytes::zeroed(contents.len() as u64), Ok)?;
        // SAFETY: nobody else has these bytes yet.
        unsafe { host.write(0, contents) };
        Ok(Self::of(contents.len() as u64, element_size, Some(host)))
    }

    /// What an application has in `allocation`.
    pub fn wrapping(len: u64, allocation: Allocation, backend: &Arc<dyn Backend>) -> Self {
        let mut memory = Self::new(len, 1);
        memory.is_wrapped = true;
        let state = memory.state.get_mut();
        state.set(&Footprint::range(0..len), Bytes::At(place_of(0)));
        state.copies.push(DeviceCopy {
            allocation,
            backend: backend.clone(),
            lost_at: 0,
        });
        memory
    }

    fn of(len: u64, element_size: u64, host: Option<HostBytes>) -> Self {
        Self {
            len,
            element_size,
            is_wrapped: false,
            state: ForkLock::new(State::new(len, host)),
            fits_host: AtomicBool::new(false),
        }
    }

    #[inline]
    fn state(&self) -> ForkGuard<'_, State> {
        let mut state = self.state.lock();
        state.note_losses();
        state
    }

    /// In a forked child: forgets the devices of the parent. What only they held, and the
    /// `unfinished` bytes, give `missing` until they are overwritten.
    pub fn leave_parent(&self, unfinished: &[Footprint], missing: &Error) {
        let (mut state, gone) = (self.state.lock(), Bytes::Failed(missing.clone()));
        std::mem::forget(std::mem::take(&mut state.copies));
        state.downloading = None;
        let all = Footprint::range(0..self.len);
        state.remove_holders(&all, !(ZERO | HOST), &gone);
        state.bytes.update(&all, |bytes| {
            if matches!(bytes, Bytes::Lost(_)) {
                bytes.clone_from(&gone);
            }
        });
        (unfinished.iter()).for_each(|piece| state.set(piece, gone.clone()));
    }

    /// A buffer of the same size with the bytes of `footprint`, and zeros elsewhere.
    pub fn host_copy(&self, footprint: &Footprint) -> Result<Self> {
        let copy = Self::new(self.len, self.element_size);
        let (from, to) = (
            self.on_host(footprint, true)?,
            copy.on_host(footprint, false)?,
        );
        for run in footprint.runs() {
            // SAFETY: the caller holds these bytes, and nobody else has the copy yet.
            unsafe { to.write(run.start, from.slice(run)) };
        }
        copy.written_on_host(footprint);
        Ok(copy)
    }

    /// The bytes of host memory that it holds.
    pub fn host_len(&mut self) -> u64 {
        self.state.get_mut().host.as_ref().map_or(0, |_| self.len)
    }

    /// The host's copy. If `keep` is set, it is current for `footprint`.
    pub fn on_host(&self, footprint: &Footprint, keep: bool) -> Result<Arc<HostBytes>> {
        let mut state = self.state();
        let host = state.host(self.len)?;
        if !keep || (state.missing(footprint, ZERO | HOST)).is_ok_and(|stale| stale.is_empty()) {
            return Ok(host);
        }
        let downloading = state.downloading.get_or_insert_default().clone();
        drop(state);
        let _downloading = lock(&downloading);
        // SAFETY: nobody reads bytes of the host copy that are stale, and we are the only fetcher.
        let mut sink = |position, bytes: &[u8]| unsafe { host.write(position, bytes) };
        self.fetch(footprint, ZERO | HOST, &mut sink)?;
        self.state().add_holder(footprint, HOST);
        Ok(host)
    }

    /// Hands `sink` the bytes of `footprint` that none of `places` holds, some perhaps twice.
    fn fetch(
        &self,
        footprint: &Footprint,
        places: Places,
        sink: &mut dyn FnMut(u64, &[u8]),
    ) -> Result<()> {
        let mut failed: Places = 0;
        loop {
            let state = self.state();
            let (host, copies, losses) = (state.host.clone(), state.copies.clone(), state.losses);
            let pieces = state.missing(footprint, places);
            drop(state);
            let mut pieces = pieces?;
            if let Some(host) = host {
                let on_host = pieces.iter().filter(|piece| piece.1 & HOST != 0);
                for run in on_host.flat_map(|piece| piece.0.runs()) {
                    // SAFETY: the caller holds these bytes, and they are current, so nobody writes them.
                    sink(run.start, unsafe { host.slice(run) });
                }
            }
            pieces.retain(|piece| piece.1 & HOST == 0);
            match download(&copies, &pieces, failed, sink) {
                // A device that was recovered meanwhile may have answered with anything.
                _ if !pieces.is_empty() && self.state().losses != losses => {}
                Ok(()) => return Ok(()),
                Err((place, error)) => {
                    failed |= place;
                    if pieces.iter().any(|piece| piece.1 & !failed == 0) {
                        return Err(error);
                    }
                }
            }
        }
    }

    /// Copies the bytes from `start` into `out`, which holds zeros, with no stop in the host copy.
    pub fn read_into(&self, start: u64, out: &mut [u8]) -> Result<()> {
        let footprint = Footprint::range(start..start + out.len() as u64);
        self.fetch(&footprint, ZERO, &mut |position, bytes| {
            let dst = &mut out[(position - start) as usize..][..bytes.len()];
            Process::current().copier.copy(bytes, dst);
        })
    }

    /// The memory on the device of `encoder`. If `keep` is set, it is current for `footprint` from
    /// this point of the stream on.
    pub fn on_device(
        &self,
        footprint: &Footprint,
        keep: bool,
        backend: &Arc<dyn Backend>,
        encoder: &mut dyn Encoder,
    ) -> Result<(Allocation, Resident)> {
        if backend.is_host() {
            let (place, losses) = (HOST, 0);
            return Ok((self.on_host(footprint, keep)?, Resident { place, losses }));
        }
        let mut state = self.state();
        let index = match state.copy_on(backend) {
            Some(index) => index,
            None => {
                drop(state);
                let copy = DeviceCopy {
                    allocation: encoder
                        .allocate(backend.profile().extent(self.len, self.element_size))?,
                    backend: backend.clone(),
                    lost_at: 0,
                };
                state = self.state();
                ensure!(
                    state.copies.len() < MAX_COPIES,
                    Invalid,
                    "a buffer can be used on {MAX_COPIES} devices at most"
                );
                state.copies.push(copy);
                state.copies.len() - 1
            }
        };
        let allocation = state.copies[index].allocation.clone();
        let resident = Resident {
            place: place_of(index),
            losses: state.losses,
        };
        let stale = match keep {
            true => state.missing(footprint, resident.place),
            false => Ok(Pieces::new()),
        };
        if stale.as_ref().is_ok_and(|stale| stale.is_empty()) {
            return Ok((allocation, resident));
        }
        let mut host = state.host.clone();
        drop(state);
        let stale = stale?;
        if stale.iter().any(|piece| piece.1 & (ZERO | HOST) == 0) {
            for (piece, _) in &stale {
                host = Some(self.on_host(piece, true)?);
            }
        }
        for (piece, holders) in &stale {
            let source = host.as_deref().filter(|_| holders & ZERO == 0);
            let _span = source.and_then(|_| trace::transfer("upload", || piece.size()));
            encoder.write(&allocation, piece, source)?;
        }
        let mut state = self.state();
        if !state.has_lost_since(resident.place, resident.losses) {
            state.add_holder(footprint, resident.place);
        }
        Ok((allocation, resident))
    }

    /// Notes that only `resident` holds `footprint` now.
    pub fn written_on(
        &self,
        footprint: &Footprint,
        resident: &Resident,
        backend: &Arc<dyn Backend>,
    ) {
        let mut state = self.state();
        let bytes = match state.has_lost_since(resident.place, resident.losses) {
            true => Bytes::Lost(Arc::downgrade(backend)),
            false => Bytes::At(resident.place),
        };
        state.set(footprint, bytes);
        let is_useless = !state.keeps_host && footprint.run == self.len;
        let useless = state.host.take_if(|_| is_useless);
        drop(state);
        useless.into_iter().for_each(Spare::offer);
    }

    pub fn written_on_host(&self, footprint: &Footprint) {
        self.state().set(footprint, Bytes::At(HOST));
    }

    /// Makes every later reader of `footprint` fail, until it is overwritten. `cause` stopped its
    /// writer on `backend`.
    pub fn fail(&self, footprint: &Footprint, cause: &Error, backend: &Arc<dyn Backend>) {
        let bytes = match cause.code() {
            ErrorCode::DeviceLost => Bytes::Lost(Arc::downgrade(backend)),
            _ => Bytes::Failed(cause.clone()),
        };
        self.state().set(footprint, bytes);
    }

    /// Whether [`Self::on_device`] would need no more than zeroing and a small upload.
    pub fn is_near(&self, footprint: &Footprint, backend: &Arc<dyn Backend>) -> bool {
        const SMALL_UPLOAD: u64 = 64 << 10;
        let state = self.state.lock();
        let place = match state.copy_on(backend) {
            _ if backend.is_host() => HOST,
            Some(index) => place_of(index),
            None => 0,
        };
        state.missing(footprint, ZERO | place).is_ok_and(|stale| {
            stale.iter().all(|piece| piece.1 & HOST != 0)
                && stale.iter().map(|piece| piece.0.size()).sum::<u64>() <= SMALL_UPLOAD
        })
    }

    /// Whether no byte of `footprint` has been lost, or left unwritten by a failure.
    pub fn is_intact(&self, footprint: &Footprint) -> bool {
        self.state().missing(footprint, !0).is_ok()
    }

    /// Whether [`Self::on_host`] would wait for nothing.
    pub fn is_on_host(&self, footprint: &Footprint) -> bool {
        (self.state().missing(footprint, ZERO | HOST)).is_ok_and(|stale| stale.is_empty())
    }

    /// The pieces of `footprint` that nothing has ever written.
    pub fn unwritten(&self, footprint: &Footprint) -> Vec<Footprint> {
        let mut pieces = Vec::new();
        self.state().bytes.visit(footprint, |piece, bytes| {
            if matches!(bytes, Bytes::At(holders) if holders & ZERO != 0) {
                pieces.push(piece);
            }
        });
        pieces
    }

    /// Gives up its bytes on the host and on all devices. It can only be dropped after that.
    pub fn release(&mut self) {
        let state = self.state.get_mut();
        let spare = state.host.take().filter(|_| !state.copies.is_empty());
        spare.into_iter().for_each(Spare::offer);
        state.copies.clear();
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.release();
    }
}

/// Reads each piece from its first holder that has not `failed`. An error names the one that did.
fn download(
    copies: &[DeviceCopy],
    pieces: &Pieces,
    failed: Places,
    sink: &mut dyn FnMut(u64, &[u8]),
) -> Result<(), (Places, Error)> {
    for (index, copy) in copies.iter().enumerate() {
        let place = place_of(index);
        let is_first = |holders: Places| holders.trailing_zeros() == place.trailing_zeros();
        let held = pieces.iter().filter(|piece| is_first(piece.1 & !failed));
        let held: SmallVec<[_; 1]> = held.map(|piece| piece.0).collect();
        if !held.is_empty() {
            let _span = trace::transfer("download", || held.iter().map(Footprint::size).sum());
            (copy.backend.read(&copy.allocation, &held, sink)).map_err(|error| (place, error))?;
        }
    }
    Ok(())
}
