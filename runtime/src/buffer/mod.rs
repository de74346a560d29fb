//! Buffers, and the ways to reach their contents.

mod accessor;
mod allocation;
mod host;
mod request;
pub(crate) mod untyped;
mod write_back;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

pub use accessor::{Accessor, mode};
pub(crate) use accessor::{Operand, RawAccess};
pub use allocation::{Allocation, AllocationKind};
pub(crate) use host::Release;
pub use host::{HostAccessor, owner};

use self::mode::{Read, ReadWrite, Write};
use self::write_back::WriteBack;
use crate::backend::HostBytes;
use crate::dims::{Dims, byte_size};
use crate::element::Element;
use crate::engine::{Resource, Usm};
use crate::error::{Result, ensure};
use crate::fork::ForkLock;
use crate::handle::shared_handle;
use crate::memory::Memory;
use crate::process::Process;

/// An array of one to three dimensions that belongs to no device.
///
/// Commands reach it through [`Accessor`]s, from which the runtime derives their order and moves
/// the data. A clone names the same buffer. Dropping one never blocks unless it has a write-back
/// target: the storage lives for as long as anything uses it.
///
/// ```
/// # let queue = wycl::Queue::new(&wycl::Device::select_default()?)?;
/// let image = wycl::Buffer::<u32>::new([2, 3])?;
/// queue.fill(image.sub_buffer([1, 0], [1, 3])?.write(), 9)?;
/// image.host_read_write()?[0] = 1;
/// assert_eq!(image.to_vec()?, [1, 0, 0, 9, 9, 9]);
/// # Ok::<(), wycl::Error>(())
/// ```
pub struct Buffer<T>(Arc<Inner>, PhantomData<fn() -> T>);

struct Inner {
    resource: Arc<Resource>,
    /// In bytes.
    start: u64,
    len: u64,
    dims: Dims,
    write_back: ForkLock<Option<WriteBack>>,
    /// A sub-buffer keeps the buffer that it was first cut from open.
    root: Option<Arc<Inner>>,
}

shared_handle!(Buffer<T>);

impl<T> Clone for Buffer<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

/// The bytes in `dims` elements, if `T` can be one.
fn checked_size<T>(dims: &[usize]) -> Result<u64> {
    let name = std::any::type_name::<T>();
    ensure!(
        size_of::<T>() > 0,
        Invalid,
        "the element type {name} has no bytes"
    );
    ensure!(
        align_of::<T>() <= HostBytes::ALIGNMENT,
        Invalid,
        "the element type {name} is aligned to more than {} bytes",
        HostBytes::ALIGNMENT
    );
    byte_size(dims, size_of::<T>())
}

pub(crate) fn new_resource(memory: Memory, usm: Option<Usm>) -> Arc<Resource> {
    Resource::new(&Process::current().engine, memory, usm)
}

/// New storage with a copy of `data`.
pub(crate) fn resource_with<T: Element>(data: &[T], shape: &[usize]) -> Result<Arc<Resource>> {
    let len = checked_size::<T>(shape)?;
    ensure!(
        len == size_of_val(data) as u64,
        Invalid,
        "{} values do not fill the shape {shape:?}",
        data.len()
    );
    let memory = Memory::with_contents(bytemuck::cast_slice(data), size_of::<T>() as u64)?;
    Ok(new_resource(memory, None))
}

impl<T: Element> Buffer<T> {
    /// A buffer of zeros. It takes no memory until it is used, so `MemoryAllocation` comes then.
    pub fn new(dims: impl Into<Dims>) -> Result<Self> {
        let dims = dims.into();
        let memory = Memory::new(checked_size::<T>(&dims)?, size_of::<T>() as u64);
        Self::over(new_resource(memory, None), 0, dims)
    }

    /// A one-dimensional buffer with a copy of `data`.
    pub fn from_slice(data: &[T]) -> Result<Self> {
        Self::with_data(data.len(), data)
    }

    /// A buffer with a copy of `data`, which lists its elements in row-major order.
    pub fn with_data(dims: impl Into<Dims>, data: &[T]) -> Result<Self> {
        let dims = dims.into();
        Self::over(resource_with(data, &dims)?, 0, dims)
    }

    /// A handle on bytes that lie within `resource`.
    pub(crate) fn over(resource: Arc<Resource>, start: u64, dims: Dims) -> Result<Self> {
        Self::with_root(resource, start, dims, None)
    }

    fn with_root(
        resource: Arc<Resource>,
        start: u64,
        dims: Dims,
        root: Option<Arc<Inner>>,
    ) -> Result<Self> {
        ensure!(
            start.is_multiple_of(align_of::<T>() as u64),
            Invalid,
            "byte {start} of buffer {} is not aligned for {}",
            resource.id,
            std::any::type_name::<T>()
        );
        let inner = Inner {
            resource,
            start,
            len: checked_size::<T>(&dims)?,
            dims,
            write_back: ForkLock::new(None),
            root,
        };
        Ok(Self(Arc::new(inner), PhantomData))
    }

    fn alias<U: Element>(&self, start: u64, dims: Dims) -> Result<Buffer<U>> {
        let root = self.0.root.as_ref().unwrap_or(&self.0).clone();
        Buffer::with_root(self.0.resource.clone(), start, dims, Some(root))
    }

    pub(crate) fn storage(&self) -> (&Arc<Resource>, u64) {
        (&self.0.resource, self.0.start)
    }

    /// The number by which messages name the storage. Sub-buffers share it with their parent.
    pub fn id(&self) -> u64 {
        self.0.resource.id
    }

    /// The size along each dimension.
    pub fn dims(&self) -> Dims {
        self.0.dims
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.dims.iter().product()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.0.len == 0
    }

    /// A buffer over a contiguous part of this one, which may start at any element.
    pub fn sub_buffer(&self, offset: impl Into<Dims>, extent: impl Into<Dims>) -> Result<Self> {
        let (offset, extent) = (offset.into(), extent.into());
        let footprint = self.read().range(offset, extent)?.raw().footprint;
        ensure!(
            footprint.is_contiguous(),
            Invalid,
            "{extent:?} elements from {offset:?} are not contiguous in {:?}; use a ranged accessor",
            self.dims()
        );
        self.alias(footprint.start, extent)
    }

    /// The same bytes as another type or shape, with no copy.
    pub fn reinterpret<U: Element>(&self, dims: impl Into<Dims>) -> Result<Buffer<U>> {
        let dims = dims.into();
        let (old, new) = (self.0.len, checked_size::<U>(&dims)?);
        ensure!(
            old == new,
            Invalid,
            "cannot reinterpret {old} bytes as {dims:?} elements with {new} bytes"
        );
        self.alias(self.0.start, dims)
    }

    fn access<M: mode::Mode>(&self) -> Accessor<T, M> {
        Accessor::new(self.0.resource.clone(), self.0.start, self.0.dims)
    }

    /// An accessor that reads the whole buffer.
    pub fn read(&self) -> Accessor<T, Read> {
        self.access()
    }

    /// An accessor that writes. Elements that are left alone keep their values.
    pub fn write(&self) -> Accessor<T, Write> {
        self.access()
    }

    /// An accessor that reads and writes.
    pub fn read_write(&self) -> Accessor<T, ReadWrite> {
        self.access()
    }

    /// Waits for the writers submitted so far and shows the contents. See [`Accessor::host`].
    pub fn host_read(&self) -> Result<HostAccessor<T, Read>> {
        self.read().host()
    }

    /// Waits for all users submitted so far and lends the contents. See [`Accessor::host`].
    pub fn host_read_write(&self) -> Result<HostAccessor<T, ReadWrite>> {
        self.read_write().host()
    }

    /// Waits for the writers submitted so far and copies the contents.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.read().to_vec()
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, inner) = (std::any::type_name::<T>(), &self.0);
        write!(f, "Buffer<{name}>({}, {:?})", inner.resource.id, inner.dims)
    }
}
