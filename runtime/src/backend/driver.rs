//! What an open GPU does, in this process or in another: plain memory, pipelines and dispatches.
//!
//! A driver lasts until its first failure. [`Guard`](super::guard::Guard) makes a backend of a
//! succession of them.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wycl_shaders::{Binding, Extent, Memory};

use super::{Allocation, Batch, HostBytes, Native, unshared};
use crate::error::{Error, Result, error};
use crate::process::Process;
use crate::region::Footprint;

pub(crate) type Pipeline = Arc<dyn Any + Send + Sync>;

pub(crate) type Opened = (Arc<dyn Driver>, Box<dyn Stream>);

/// The side of a driver that any thread may use.
pub(crate) trait Driver: Send + Sync {
    /// The failure after which it can do nothing more, if any.
    fn status(&self) -> Result<()>;

    /// Fails as if the device had been reset.
    fn lose(&self, reason: &str);

    fn activity(&self) -> Activity;

    /// Call it on a large stack.
    fn compile(&self, shader: Code) -> Result<Pipeline>;

    /// Hands `sink` the bytes of `pieces` with their positions, in order. It sees all work that
    /// the stream has started.
    fn read(
        &self,
        allocation: &Allocation,
        pieces: &[Footprint],
        sink: &mut dyn FnMut(u64, &[u8]),
    ) -> Result<()>;

    /// An application's buffer as an allocation.
    fn wrap(&self, _native: &Native) -> Result<Allocation> {
        Err(unshared())
    }

    /// The buffer of an allocation that has only one, for an application.
    fn lend(&self, _allocation: &Allocation) -> Result<Native> {
        Err(unshared())
    }
}

/// The ordered side of a driver. Each call sees the effects of those before it.
pub(crate) trait Stream: Send {
    /// Memory with arbitrary contents. Dropping it lets later calls reuse it.
    fn allocate(&mut self, extent: Extent) -> Result<Allocation>;

    /// Stores `bytes` from `position`, a multiple of 4. The last word is padded with anything.
    fn upload(&mut self, to: &Allocation, position: u64, bytes: Gather<'_>) -> Result<()>;

    fn dispatch(&mut self, step: &Step<'_>) -> Result<()>;

    /// As [`Encoder::stamp`](super::Encoder::stamp).
    fn stamp(&mut self) -> Result<()>;

    /// Ends the batch and starts it.
    fn flush(&mut self) -> Result<Arc<dyn Batch>>;

    /// Starts the work so far, with the batch left open. Returns whether it has ended.
    fn start(&mut self) -> Result<bool>;

    /// As [`Self::start`], and waits for the end.
    fn drain(&mut self) -> Result<()>;

    /// Gives unused memory back to the system, and holds no more than `limit` bytes from now on.
    fn trim(&mut self, limit: u64) -> Result<()>;
}

/// The error of a reset device.
pub(crate) fn lost(reason: &str) -> Error {
    error!(
        DeviceLost,
        "the driver lost the device ({reason}). Call recover() on the device and make again the \
         data that only it held, or set WYCL_RECOVER=1 to have wycl do both"
    )
}

/// What a driver has done, and the memory that it holds.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Activity {
    pub submissions: u64,
    pub allocations: u64,
    pub used_bytes: u64,
    pub idle_bytes: u64,
    pub peak_used_bytes: u64,
    /// The total that it would have held, had the last refused block been granted.
    pub refused_bytes: u64,
}

/// A shader for a driver's compiler.
#[derive(Serialize, Deserialize)]
pub(crate) struct Code {
    pub module: naga::Module,
    pub name: String,
    /// One of our own kernels, which may run without safety checks.
    pub trusted: bool,
    pub signature: Signature,
}

/// The storage bindings of a pipeline.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Signature {
    pub count: u32,
    /// Bit `i` is set if binding `i` is `read_write`.
    pub writable: u32,
}

impl Signature {
    /// wgpu refuses a buffer that one dispatch binds both read-only and writable, even at disjoint
    /// ranges, so bindings that share a block with a writable one become writable too.
    pub fn of(bindings: &[Binding], segment_of: impl Fn(Memory) -> u64) -> Self {
        let share_a_block = |a: &Binding, b: &Binding| {
            a.memory == b.memory && {
                let segment = segment_of(a.memory);
                a.offset / segment == b.offset / segment
            }
        };
        let mut writable = 0;
        for (index, binding) in bindings.iter().enumerate() {
            if binding.writable
                || bindings
                    .iter()
                    .any(|other| other.writable && share_a_block(binding, other))
            {
                writable |= 1 << index;
            }
        }
        let count = bindings.len() as u32;
        Self { count, writable }
    }

    pub fn is_writable(self, binding: u32) -> bool {
        self.writable >> binding & 1 == 1
    }
}

/// One dispatch, on a driver's own objects.
pub(crate) struct Step<'a> {
    pub pipeline: &'a Pipeline,
    /// The allocation, offset and size of each binding.
    pub bindings: &'a [(&'a Allocation, u64, u64)],
    pub params: &'a [u32],
    pub groups: [u32; 3],
    pub cost: u64,
}

/// The runs of a footprint in host memory, read one behind the other.
#[derive(Clone, Copy)]
pub(crate) struct Gather<'a> {
    base: *const u8,
    piece: Footprint,
    taken: u64,
    borrowed: PhantomData<&'a [u8]>,
}

impl<'a> Gather<'a> {
    /// # Safety
    /// Nothing may write to `piece` while this or a copy is in use.
    pub unsafe fn new(host: &'a HostBytes, piece: Footprint) -> Self {
        assert!(piece.end() <= host.len() as u64);
        Self::at(host.as_ptr(), piece)
    }

    #[cfg(unix)]
    pub fn of_slice(bytes: &'a [u8]) -> Self {
        Self::at(bytes.as_ptr(), Footprint::range(0..bytes.len() as u64))
    }

    fn at(base: *const u8, piece: Footprint) -> Self {
        Self {
            base,
            piece,
            taken: 0,
            borrowed: PhantomData,
        }
    }

    /// The number of bytes that are left.
    pub fn len(&self) -> u64 {
        self.piece.size() - self.taken
    }

    /// Moves the next `len` bytes to `dst`, and never reads from there.
    ///
    /// # Safety
    /// `dst` must be valid for writes of `len` bytes, which nothing else uses.
    pub unsafe fn take_into(&mut self, dst: *mut u8, len: u64) {
        assert!(len <= self.len());
        let (copier, mut filled) = (&Process::current().copier, 0);
        while filled < len {
            let part = (self.piece.run - self.taken % self.piece.run).min(len - filled);
            let start = self.piece.position(self.taken);
            // SAFETY: the part lies in one run of the borrowed bytes, and the caller lends `dst`.
            unsafe {
                let src = std::slice::from_raw_parts(self.base.add(start as usize), part as usize);
                copier.copy_to_raw(src, dst.add(filled as usize));
            }
            self.taken += part;
            filled += part;
        }
    }
}
