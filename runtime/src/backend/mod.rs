//! What the runtime needs of a device: allocate, write, read, run operations, report their end.

mod cache;
mod compile;
pub(crate) mod cpu;
pub(crate) mod gpu;
mod host_bytes;
mod pool;
mod profile;

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use wycl_shaders::{Dispatch, Extent};

pub(crate) use host_bytes::HostBytes;
pub use profile::{Backend as BackendKind, DeviceType};
pub(crate) use profile::{Description, Profile, Restrictions};

use crate::error::{Result, error};
use crate::op::Op;
use crate::region::Footprint;

/// The memory of one buffer on one device. Dropping it lets later commands of the stream reuse it.
pub(crate) type Allocation = Arc<dyn Any + Send + Sync>;

/// An operation made ready for one backend: checked, planned and compiled.
pub(crate) type Lowered = Arc<dyn Any + Send + Sync>;

/// The side of a device that any thread may use.
pub(crate) trait Backend: Send + Sync {
    fn profile(&self) -> &Profile;

    fn counters(&self) -> &Counters;

    /// Whether the device is the host itself: it works in place on [`HostBytes`], and an operation
    /// has ended when [`Encoder::run`] returns.
    fn is_host(&self) -> bool;

    /// The failure after which the device can do nothing more, if any.
    fn status(&self) -> Result<()>;

    fn lower(&self, op: &Op, operands: &[Extent]) -> Result<Lowered>;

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
}

/// The ordered stream of a device. Each call sees the effects of those before it.
pub(crate) trait Encoder: Send {
    /// Memory with arbitrary contents.
    fn allocate(&mut self, extent: Extent) -> Result<Allocation>;

    /// Copies `piece` from the same positions of `source`, or zeroes it if there is none.
    fn write(
        &mut self,
        allocation: &Allocation,
        piece: &Footprint,
        source: Option<&HostBytes>,
    ) -> Result<()>;

    fn run(&mut self, op: &Lowered, operands: &[Allocation]) -> Result<()>;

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
}

/// What a device has done so far.
#[derive(Debug, Default)]
pub(crate) struct Counters {
    pub uploaded_bytes: AtomicU64,
    pub downloaded_bytes: AtomicU64,
    pub compilations: AtomicU64,
    pub submissions: AtomicU64,
    pub driver_allocations: AtomicU64,
    pub live_allocations: AtomicU64,
}

fn count(counter: &AtomicU64, amount: u64) {
    counter.fetch_add(amount, Ordering::Relaxed);
}

fn downcast<T: 'static>(handle: &Arc<dyn Any + Send + Sync>) -> Result<&T> {
    (handle.downcast_ref()).ok_or_else(|| error!(Runtime, "a handle reached the wrong backend"))
}
