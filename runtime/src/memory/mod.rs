//! Where each byte of a buffer is current, and moving bytes to where a command needs them.
//!
//! Every call here is made on behalf of a command or host accessor whose turn has come, so the
//! scheduler has already excluded all conflicting use of the footprint.

mod room;
mod view;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use smallvec::SmallVec;

pub(crate) use view::HostView;

use crate::backend::{Allocation, Backend, Encoder, HostBytes};
use crate::error::{Error, Result, ensure};
use crate::process::Process;
use crate::region::{Footprint, RegionMap};
use crate::sync::lock;
use crate::trace;

/// A set of places that hold current bytes: the two below, and one bit per device copy.
type Places = u64;
/// The bytes were never written. The host's memory starts zeroed, so it holds them too.
const ZERO: Places = 1;
const HOST: Places = 2;
const FIRST_DEVICE: usize = 2;

#[derive(Clone, Debug)]
enum Bytes {
    At(Places),
    /// The command that should have written them failed.
    Failed(Error),
}

impl PartialEq for Bytes {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::At(a), Self::At(b)) => a == b,
            (Self::Failed(a), Self::Failed(b)) => a.is_same(b),
            _ => false,
        }
    }
}

#[derive(Clone)]
struct DeviceCopy {
    allocation: Allocation,
    backend: Arc<dyn Backend>,
}

struct State {
    bytes: RegionMap<Bytes>,
    host: Option<Arc<HostBytes>>,
    /// Whether the host has used its copy since the buffer was made, and so may again.
    keeps_host: bool,
    copies: SmallVec<[DeviceCopy; 1]>,
}

type Pieces = SmallVec<[(Footprint, Places); 1]>;

impl State {
    fn host(&mut self, len: u64) -> Result<Arc<HostBytes>> {
        self.keeps_host = true;
        let host = match &self.host {
            Some(host) => host,
            None => self.host.insert(Arc::new(HostBytes::zeroed(len)?)),
        };
        Ok(host.clone())
    }

    /// The pieces of `footprint` that none of `places` holds, each with the places that do.
    fn missing(&self, footprint: &Footprint, places: Places) -> Result<Pieces> {
        let mut missing = Ok(Pieces::new());
        self.bytes
            .visit(footprint, |piece, bytes| match (bytes, &mut missing) {
                (Bytes::At(holders), Ok(pieces)) if holders & places == 0 => {
                    pieces.push((piece, *holders))
                }
                (Bytes::Failed(cause), Ok(_)) => missing = Err(cause.of_dependent()),
                _ => {}
            });
        missing
    }

    fn add_holder(&mut self, footprint: &Footprint, place: Places) {
        self.bytes.update(footprint, |bytes| {
            if let Bytes::At(holders) = bytes {
                *holders |= place;
            }
        });
    }
}

/// The contents of one buffer.
pub(crate) struct Memory {
    pub len: u64,
    pub element_size: u64,
    /// Never held across a call to a backend.
    state: Mutex<State>,
    /// Keeps two readers from writing the same bytes of the host copy.
    downloading: Mutex<()>,
    /// Whether the host has agreed to an allocation of `len` bytes.
    fits_host: AtomicBool,
}

/// A buffer's memory on the device that is about to use it.
pub(crate) struct Resident {
    pub allocation: Allocation,
    place: Places,
}

impl Memory {
    /// Zeros, which take no memory until they are used.
    pub fn new(len: u64, element_size: u64) -> Self {
        let state = State {
            bytes: RegionMap::new(len, Bytes::At(ZERO)),
            host: None,
            keeps_host: false,
            copies: SmallVec::new(),
        };
        Self {
            len,
            element_size,
            state: Mutex::new(state),
            downloading: Mutex::new(()),
            fits_host: AtomicBool::new(false),
        }
    }

    pub fn with_contents(contents: &[u8], element_size: u64) -> Result<Self> {
        let memory = Self::new(contents.len() as u64, element_size);
        let host = HostBytes::zeroed(memory.len)?;
        // SAFETY: nobody else has these bytes yet.
        unsafe { host.write(0, contents) };
        let mut state = lock(&memory.state);
        state.host = Some(Arc::new(host));
        state.bytes = RegionMap::new(memory.len, Bytes::At(HOST));
        drop(state);
        Ok(memory)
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
    pub fn host_len(&self) -> u64 {
        if lock(&self.state).host.is_some() {
            self.len
        } else {
            0
        }
    }

    /// The host's copy. If `keep` is set, it is current for `footprint`.
    pub fn on_host(&self, footprint: &Footprint, keep: bool) -> Result<Arc<HostBytes>> {
        let mut state = lock(&self.state);
        let host = state.host(self.len)?;
        if !keep || state.missing(footprint, ZERO | HOST)?.is_empty() {
            return Ok(host);
        }
        drop(state);
        let _downloading = lock(&self.downloading);
        let stale = lock(&self.state).missing(footprint, ZERO | HOST)?;
        // SAFETY: nobody reads bytes of the host copy that are stale, and we are the only fetcher.
        self.download(&stale, &mut |position, bytes| unsafe {
            host.write(position, bytes)
        })?;
        lock(&self.state).add_holder(footprint, HOST);
        Ok(host)
    }

    fn download(&self, pieces: &Pieces, sink: &mut dyn FnMut(u64, &[u8])) -> Result<()> {
        let copies = lock(&self.state).copies.clone();
        for (index, copy) in copies.iter().enumerate() {
            let is_first_holder =
                |holders: Places| holders.trailing_zeros() as usize == FIRST_DEVICE + index;
            let held = pieces.iter().filter(|piece| is_first_holder(piece.1));
            let held: SmallVec<[_; 1]> = held.map(|piece| piece.0).collect();
            if !held.is_empty() {
                let _span = trace::transfer("download", || held.iter().map(Footprint::size).sum());
                copy.backend.read(&copy.allocation, &held, sink)?;
            }
        }
        Ok(())
    }

    /// Copies the bytes from `start` into `out`, which holds zeros, with no stop in the host copy.
    pub fn read_into(&self, start: u64, out: &mut [u8]) -> Result<()> {
        let footprint = Footprint::range(start..start + out.len() as u64);
        let state = lock(&self.state);
        let (mut written, host) = (state.missing(&footprint, ZERO)?, state.host.clone());
        drop(state);
        let mut sink = |position: u64, bytes: &[u8]| {
            let dst = &mut out[(position - start) as usize..][..bytes.len()];
            Process::current().copier.copy(bytes, dst);
        };
        if let Some(host) = host {
            let on_host = written.iter().filter(|piece| piece.1 & HOST != 0);
            for run in on_host.flat_map(|piece| piece.0.runs()) {
                // SAFETY: the caller holds these bytes, and they are current, so nobody writes them.
                sink(run.start, unsafe { host.slice(run) });
            }
        }
        written.retain(|piece| piece.1 & HOST == 0);
        self.download(&written, &mut sink)
    }

    /// The memory on the device of `encoder`. If `keep` is set, it is current for `footprint` from
    /// this point of the stream on.
    pub fn on_device(
        &self,
        footprint: &Footprint,
        keep: bool,
        backend: &Arc<dyn Backend>,
        encoder: &mut dyn Encoder,
    ) -> Result<Resident> {
        if backend.is_host() {
            let allocation = self.on_host(footprint, keep)?;
            return Ok(Resident {
                allocation,
                place: HOST,
            });
        }
        let mut state = lock(&self.state);
        let mut index = state
            .copies
            .iter()
            .position(|copy| Arc::ptr_eq(&copy.backend, backend));
        if index.is_none() {
            drop(state);
            let allocation =
                encoder.allocate(backend.profile().extent(self.len, self.element_size))?;
            state = lock(&self.state);
            let most = Places::BITS as usize - FIRST_DEVICE;
            ensure!(
                state.copies.len() < most,
                Invalid,
                "a buffer can be used on {most} devices at most"
            );
            index = Some(state.copies.len());
            state.copies.push(DeviceCopy {
                allocation,
                backend: backend.clone(),
            });
        }
        let index = index.expect("set above");
        let resident = Resident {
            allocation: state.copies[index].allocation.clone(),
            place: 1 << (FIRST_DEVICE + index),
        };
        let stale = if keep {
            state.missing(footprint, resident.place)?
        } else {
            Pieces::new()
        };
        if stale.is_empty() {
            return Ok(resident);
        }
        let mut host = state.host.clone();
        drop(state);
        if stale.iter().any(|piece| piece.1 & (ZERO | HOST) == 0) {
            for (piece, _) in &stale {
                host = Some(self.on_host(piece, true)?);
            }
        }
        for (piece, holders) in &stale {
            let source = host.as_deref().filter(|_| holders & ZERO == 0);
            let _span = source.and_then(|_| trace::transfer("upload", || piece.size()));
            encoder.write(&resident.allocation, piece, source)?;
        }
        lock(&self.state).add_holder(footprint, resident.place);
        Ok(resident)
    }

    /// Notes that only `resident` holds `footprint` now.
    pub fn written_on(&self, footprint: &Footprint, resident: &Resident) {
        let mut state = lock(&self.state);
        state
            .bytes
            .update(footprint, |bytes| *bytes = Bytes::At(resident.place));
        let is_useless = !state.keeps_host && footprint.run == self.len;
        let _freed_after_unlocking = state.host.take_if(|_| is_useless);
        drop(state);
    }

    pub fn written_on_host(&self, footprint: &Footprint) {
        lock(&self.state)
            .bytes
            .update(footprint, |bytes| *bytes = Bytes::At(HOST));
    }

    /// Makes every later reader of `footprint` fail with `cause`, until it is overwritten.
    pub fn fail(&self, footprint: &Footprint, cause: &Error) {
        lock(&self.state)
            .bytes
            .update(footprint, |bytes| *bytes = Bytes::Failed(cause.clone()));
    }

    /// Whether [`Self::on_device`] would need no more than zeroing and a small upload.
    pub fn is_near(&self, footprint: &Footprint, backend: &Arc<dyn Backend>) -> bool {
        const SMALL_UPLOAD: u64 = 64 << 10;
        let state = lock(&self.state);
        let is_here = |copy: &DeviceCopy| Arc::ptr_eq(&copy.backend, backend);
        let place = match state.copies.iter().position(is_here) {
            _ if backend.is_host() => HOST,
            Some(index) => 1 << (FIRST_DEVICE + index),
            None => 0,
        };
        state.missing(footprint, ZERO | place).is_ok_and(|stale| {
            stale.iter().all(|piece| piece.1 & HOST != 0)
                && stale.iter().map(|piece| piece.0.size()).sum::<u64>() <= SMALL_UPLOAD
        })
    }

    /// Whether [`Self::on_host`] would have to fetch something.
    pub fn is_stale_on_host(&self, footprint: &Footprint) -> bool {
        (lock(&self.state).missing(footprint, ZERO | HOST)).is_ok_and(|stale| !stale.is_empty())
    }

    /// The pieces of `footprint` that nothing has ever written.
    pub fn unwritten(&self, footprint: &Footprint) -> Vec<Footprint> {
        let mut pieces = Vec::new();
        lock(&self.state).bytes.visit(footprint, |piece, bytes| {
            if matches!(bytes, Bytes::At(holders) if holders & ZERO != 0) {
                pieces.push(piece);
            }
        });
        pieces
    }
}
