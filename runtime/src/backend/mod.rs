//! What the runtime needs of a device: allocate, write, read, run operations, report their end.

mod cache;
mod card;
mod compile;
pub(crate) mod cpu;
mod driver;
pub(crate) mod gpu;
pub(crate) mod guard;
mod host_bytes;
mod pool;
mod profile;
pub(crate) mod proxy;
mod restrictions;

use std::any::Any;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use smallvec::SmallVec;
use wycl_shaders::{Dispatch, Extent};

pub(crate) use card::Card;
pub(crate) use host_bytes::{HostBytes, Spare};
pub use profile::{Backend as BackendKind, DeviceType};
pub(crate) use profile::{Description, Profile};
pub(crate) use restrictions::{Restrictions, parse_size};

use crate::error::{Error, Result, error};
use crate::op::Op;
use crate::region::Footprint;

/// The memory of one buffer on one device. Dropping it lets later commands of the stream reuse it.
pub(crate) type Allocation = Arc<dyn Any + Send + Sync>;

/// The memory of each buffer of a command.
pub(crate) type Allocations = SmallVec<[Allocation; 3]>;

/// A buffer of the graphics API, as an application and a driver pass it to each other.
pub(crate) type Native = Arc<dyn Any + Send + Sync>;

/// An allocation that an application may use, and that stays where it is until this is dropped.
pub(crate) struct Loan {
    pub native: Native,
    _pin: Box<dyn Any + Send + Sync>,
}

/// An operation made ready for one backend: checked, planned and compiled.
pub(crate) type Lowered = Arc<dyn Any + Send + Sync>;

/// Failed commands, by the numbers that [`Encoder::begin`] gave them.
pub(crate) type Casualties = Vec<(RangeInclusive<u64>, Error)>;

/// A waiter polls a GPU this long before it sleeps. Sleeping adds some 60 µs to a wait.
pub(crate) const GPU_SPIN: Duration = Duration::from_millis(4);

/// A command's use of some bytes of one of its buffers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Access {
    pub buffer: usize,
    pub footprint: Footprint,
    pub writes: bool,
    /// Whether the old contents are needed.
    pub keep: bool,
}

/// The side of a device that any thread may use.
pub(crate) trait Backend: Any + Send + Sync {
    fn profile(&self) -> &Profile;

    fn counters(&self) -> &Counters;

    /// Whether the device is the host itself: it works in place on [`HostBytes`], and an operation
    /// has ended when [`Encoder::run`] returns.
    fn is_host(&self) -> bool;

    /// The failure for which the device can do nothing until it is recovered, if one is known.
    fn status(&self) -> Result<()>;

    fn lower(&self, op: &Op, operands: &[Extent]) -> Result<Lowered>;

    /// One operation that does `parts` in turn, if that is quicker and its scratch memory fits
    /// `room`. Each part has the new position of each of its operands.
    fn join(&self, _parts: &[(&Lowered, SmallVec<[u32; 4]>)], _room: u64) -> Option<Lowered> {
        None
    }

    /// Whether a [joined](Backend::join) operation is as good as its parts at present.
    fn runs_joined(&self) -> bool {
        false
    }

    /// The most bytes that a command may use. [`Backend::lower`] refuses more.
    fn memory_limit(&self) -> u64 {
        u64::MAX
    }

    /// Whether it could run `op` as well as it runs the operations that were fused into it. This
    /// compiles nothing.
    fn suits(&self, _op: &Op, _operands: &[Extent]) -> bool {
        false
    }

    /// Whether encoding and starting `op` takes microseconds, however long it then runs.
    fn starts_quickly(&self, _op: &Lowered) -> bool {
        false
    }

    /// Compiles the shader of `dispatch` ahead of its use.
    fn compile(&self, dispatch: &Dispatch) -> Result<()>;

    /// Hands `sink` the bytes of `pieces` with their positions. Their writers must have finished.
    fn read(
        &self,
        allocation: &Allocation,
        pieces: &[Footprint],
        sink: &mut dyn FnMut(u64, &[u8]),
    ) -> Result<()>;

    /// The bytes of `allocation` that have gone with a lost device since the last call. It takes
    /// no lock that is held for long.
    fn take_losses(&self, _allocation: &Allocation) -> Vec<Footprint> {
        Vec::new()
    }
}

/// The ordered stream of a device. Each call sees the effects of those before it.
pub(crate) trait Encoder: Send {
    /// Starts a command. Returns its number, and an error if the device is down.
    fn begin(&mut self) -> (u64, Result<()>) {
        (0, Ok(()))
    }

    /// Memory with arbitrary contents.
    fn allocate(&mut self, extent: Extent) -> Result<Allocation>;

    /// Copies `piece` from the same positions of `source`, or zeroes it if there is none.
    fn write(
        &mut self,
        allocation: &Allocation,
        piece: &Footprint,
        source: Option<&HostBytes>,
    ) -> Result<()>;

    fn run(&mut self, op: &Lowered, operands: Allocations, accesses: &[Access]) -> Result<()>;

    /// Starts all work so far, so that an application's can follow it on `allocation`.
    fn lend(&mut self, _allocation: &Allocation, _writes: bool) -> Result<Loan> {
        Err(unshared())
    }

    /// Notes the time at which all earlier work ends. A batch holds [`MAX_STAMPS`] at most.
    fn stamp(&mut self) -> Result<()>;

    /// Whether the batch holds enough work to be worth ending at once.
    fn is_full(&self) -> bool;

    /// Ends the batch and starts it.
    fn flush(&mut self) -> Result<Arc<dyn Batch>>;
}

pub(crate) const MAX_STAMPS: usize = 512;

/// Work that a device has been given.
pub(crate) trait Batch: Send + Sync {
    /// Whether the work ended within `timeout`.
    fn wait(&self, timeout: Duration) -> Result<bool>;

    /// After the end: the batch's stamps, in nanoseconds from an arbitrary origin.
    fn stamps(&self) -> Result<Vec<u64>>;

    /// After the end, once: the commands that failed though the batch did not.
    fn casualties(&self) -> Casualties {
        Casualties::new()
    }
}

/// What a device has done so far.
#[derive(Debug, Default)]
pub(crate) struct Counters {
    pub uploaded_bytes: AtomicU64,
    pub downloaded_bytes: AtomicU64,
    pub compilations: AtomicU64,
    pub evictions: AtomicU64,
    pub checkpoints: AtomicU64,
    pub recoveries: AtomicU64,
}

fn count(counter: &AtomicU64, amount: u64) {
    counter.fetch_add(amount, Ordering::Relaxed);
}

fn unshared() -> Error {
    error!(Runtime, "the device is not shared with an application")
}

fn downcast<T: 'static>(handle: &Arc<dyn Any + Send + Sync>) -> Result<&T> {
    (handle.downcast_ref()).ok_or_else(|| error!(Runtime, "a handle reached the wrong backend"))
}
