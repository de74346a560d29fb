//! Buffers and accessors whose element type is known only at run time.

use std::time::Duration;

use smallvec::SmallVec;
use wycl_wgsl::{Combiner, ElementType};

use super::mode::{Read, ReadWrite};
use super::request::Request;
use super::{Accessor, AllocationKind, Buffer, RawAccess, new_resource};
use crate::dims::{Dims, byte_size};
use crate::element::Element;
use crate::engine::{Claim, Patience, Usm};
use crate::error::{Result, ensure};
use crate::kernel::{Arg, Passed, Reduction};
use crate::memory::{HostView, Memory};
use crate::queue::{CommandGroup, Queue};

/// `dims` with the last one counted in bytes. They must lie within a checked size.
fn in_bytes(dims: Dims, element: ElementType) -> Dims {
    let mut values = SmallVec::<[_; 3]>::from_slice(&dims);
    values[dims.len() - 1] *= element.size as usize;
    Dims::new(&values).expect("the rank is unchanged")
}

fn checked_size(dims: Dims, element: ElementType) -> Result<u64> {
    let name = element.name;
    ensure!(
        element.size > 0,
        Invalid,
        "the element type {name} has no bytes"
    );
    byte_size(&dims, element.size as usize)
}

/// A [`Buffer`].
#[derive(Clone)]
pub struct AnyBuffer {
    bytes: Buffer<u8>,
    dims: Dims,
    element: ElementType,
}

impl AnyBuffer {
    fn over(memory: Memory, usm: Option<Usm>, dims: Dims, element: ElementType) -> Result<Self> {
        let bytes = Buffer::over(new_resource(memory, usm), 0, in_bytes(dims, element))?;
        Ok(Self {
            bytes,
            dims,
            element,
        })
    }

    /// As [`Buffer::new`], or for a queue and a kind as [`Allocation::new`](crate::Allocation::new).
    pub fn new(
        dims: Dims,
        element: ElementType,
        allocation: Option<(&Queue, AllocationKind)>,
    ) -> Result<Self> {
        let usm = allocation.map(|(queue, kind)| kind.on(queue));
        let memory = Memory::new(checked_size(dims, element)?, element.size);
        Self::over(memory, usm, dims, element)
    }

    /// As [`Buffer::with_data`].
    pub fn with_data(dims: Dims, element: ElementType, data: &[u8]) -> Result<Self> {
        let (len, given) = (checked_size(dims, element)?, data.len() as u64);
        ensure!(len == given, Invalid, "{given} bytes do not fill {dims:?}");
        let memory = Memory::with_contents(data, element.size)?;
        Self::over(memory, None, dims, element)
    }

    /// The bytes of `buffer` as other elements.
    pub fn of<T: Element>(buffer: &Buffer<T>, dims: Dims, element: ElementType) -> Result<Self> {
        checked_size(dims, element)?;
        let (resource, start) = buffer.storage();
        ensure!(
            (element.scalar).is_none_or(|scalar| start.is_multiple_of(scalar.size() as u64)),
            Invalid,
            "byte {start} of buffer {} is not aligned for {}",
            resource.id,
            element.name
        );
        Ok(Self {
            bytes: buffer.reinterpret(in_bytes(dims, element))?,
            dims,
            element,
        })
    }

    /// Its bytes, with the last dimension counted in them.
    pub fn bytes(&self) -> &Buffer<u8> {
        &self.bytes
    }

    /// The size along each dimension.
    pub fn dims(&self) -> Dims {
        self.dims
    }

    /// As [`Buffer::sub_buffer`].
    pub fn sub_buffer(&self, offset: Dims, extent: Dims) -> Result<Self> {
        let range = self.access(Mode::Read).range(offset, extent)?;
        let footprint = range.raw().footprint;
        ensure!(
            footprint.is_contiguous(),
            Invalid,
            "{extent:?} elements from {offset:?} are not contiguous in {:?}; use a ranged accessor",
            self.dims
        );
        Ok(Self {
            bytes: (self.bytes).alias(footprint.start, in_bytes(extent, self.element))?,
            dims: extent,
            element: self.element,
        })
    }

    /// An accessor of all of it.
    pub fn access(&self, mode: Mode) -> AnyAccessor {
        AnyAccessor {
            bytes: self.bytes.read_write(),
            dims: self.dims,
            element: self.element,
            mode,
        }
    }
}

/// A [`mode`](super::mode) as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names are those of the types")]
pub enum Mode {
    Read,
    Write,
    ReadWrite,
}

/// An [`Accessor`].
#[derive(Clone)]
pub struct AnyAccessor {
    /// Its mode stands for none: [`Self::raw`] sets the real one.
    bytes: Accessor<u8, ReadWrite>,
    dims: Dims,
    element: ElementType,
    mode: Mode,
}

impl AnyAccessor {
    fn raw(&self) -> RawAccess {
        RawAccess {
            writes: self.mode != Mode::Read,
            ..self.bytes.clone().raw()
        }
    }

    fn check_writes(&self, purpose: &str) -> Result<()> {
        ensure!(
            self.mode != Mode::Read,
            Invalid,
            "{purpose} needs an accessor that writes"
        );
        Ok(())
    }

    /// The size of the range along each dimension.
    pub fn dims(&self) -> Dims {
        self.dims
    }

    /// What it may do.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// As [`Accessor::range`].
    pub fn range(mut self, offset: Dims, extent: Dims) -> Result<Self> {
        self.dims.check_holds(offset, extent)?;
        let [offset_bytes, extent_bytes] = [offset, extent].map(|of| in_bytes(of, self.element));
        (self.bytes, self.dims) = (self.bytes.range(offset_bytes, extent_bytes)?, extent);
        Ok(self)
    }

    /// As [`Accessor::no_init`].
    pub fn no_init(mut self) -> Result<Self> {
        self.check_writes("no_init, which discards the contents,")?;
        self.bytes = self.bytes.no_init()?;
        Ok(self)
    }

    /// Its bytes, to read.
    pub fn reader(&self) -> Accessor<u8, Read> {
        self.bytes.clone().into_reader()
    }

    /// Its bytes, if it writes them.
    pub fn writer(&self) -> Option<Accessor<u8, ReadWrite>> {
        (self.mode != Mode::Read).then(|| self.bytes.clone())
    }

    /// A kernel argument.
    pub fn argument(&self) -> Arg {
        let access = self.raw();
        let width = access.footprint.unit(self.element.size);
        Arg::fixed(Passed::Buffer(access.into_operand(width), self.element))
    }

    /// A reduction of `variable` into its one element.
    pub fn reduction(&self, variable: &str, combiner: Combiner) -> Result<Reduction> {
        self.check_writes("a reduction")?;
        Ok(Reduction::of(variable, combiner, self.raw(), self.element))
    }

    /// As [`CommandGroup::fill`], with the bytes of an element, or [`CommandGroup::memset`], with one.
    pub fn fill(&self, group: &mut CommandGroup, pattern: &[u8]) -> Result<()> {
        self.check_writes("a fill")?;
        ensure!(
            pattern.len() == 1 || pattern.len() as u64 == self.element.size,
            Invalid,
            "{} bytes are not one {}",
            pattern.len(),
            self.element.name
        );
        group.fill_bytes(self.raw(), pattern)
    }

    /// As [`CommandGroup::copy`].
    pub fn copy_to(&self, group: &mut CommandGroup, dst: &Self) -> Result<()> {
        dst.check_writes("the destination of a copy")?;
        let sizes = self.element.size | dst.element.size;
        group.copy_bytes(self.reader().raw(), dst.raw(), sizes)
    }

    /// As [`Accessor::host`], [`Accessor::host_timeout`], or with no time at all
    /// [`Accessor::try_host`]. It belongs to the calling thread, but any thread may drop it.
    pub fn host(&self, timeout: Option<Duration>) -> Result<AnyHostAccessor> {
        let patience = match timeout {
            None => Patience::Forever,
            Some(Duration::ZERO) => Patience::None,
            Some(timeout) => Patience::of(timeout),
        };
        let request = Request::new(self.raw(), self.mode != Mode::Write, true, patience)?;
        let (view, _claim) = (request.wait(patience)?).into_view(self.element.size as usize)?;
        Ok(AnyHostAccessor {
            view,
            _claim,
            writes: self.mode != Mode::Read,
        })
    }

    /// As [`Accessor::host_async`], or unless it `may_wait` [`Accessor::try_host`]. It belongs to the
    /// calling thread, as the tasks of an event loop do.
    pub fn host_async(
        &self,
        may_wait: bool,
    ) -> Result<impl Future<Output = Result<AnyHostAccessor>> + Send + use<>> {
        let patience = if may_wait {
            Patience::Forever
        } else {
            Patience::None
        };
        let request = Request::new(self.raw(), self.mode != Mode::Write, true, patience)?;
        let (element_size, writes) = (self.element.size as usize, self.mode != Mode::Read);
        Ok(async move {
            let (view, _claim) = request.awaited_view(element_size).await?;
            Ok(AnyHostAccessor {
                view,
                _claim,
                writes,
            })
        })
    }

    /// As [`Accessor::to_vec`], into `out`, which holds as many zero bytes.
    pub fn read_into_zeros(&self, out: &mut [u8]) -> Result<()> {
        let access = self.reader().raw();
        let (len, room) = (access.footprint.size(), out.len() as u64);
        ensure!(len == room, Invalid, "{len} bytes do not fill {room}");
        access.read_into(true, out)
    }
}

/// A [`HostAccessor`](super::HostAccessor).
pub struct AnyHostAccessor {
    // The view commits as it drops, which must come before the release.
    view: HostView,
    _claim: Claim,
    writes: bool,
}

impl AnyHostAccessor {
    /// The elements in row-major order.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: nothing else writes these bytes while we hold the claim.
        unsafe { &*self.view.bytes() }
    }

    /// The same, unless it only reads.
    pub fn bytes_mut(&mut self) -> Option<&mut [u8]> {
        // SAFETY: a writer holds its bytes alone.
        self.writes.then(|| unsafe { &mut *self.view.bytes() })
    }
}
