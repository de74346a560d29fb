//! Allocations, in the style of SYCL's unified shared memory.

use std::fmt;

use super::mode::{Read, ReadWrite, Write};
use super::{Accessor, Buffer, checked_size, new_resource};
use crate::device::{Context, Device};
use crate::element::Element;
use crate::engine::Usm;
use crate::error::Result;
use crate::memory::Memory;
use crate::queue::Queue;

/// Who may reach an [`Allocation`]. The data moves as needed in each case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AllocationKind {
    /// Only commands, host tasks among them.
    Device,
    /// Commands and the host. It is tied to no device.
    Host,
    /// Commands and the host.
    Shared,
}

impl AllocationKind {
    pub(super) fn on(self, queue: &Queue) -> Usm {
        Usm {
            context: queue.context().id(),
            allows_host: self != Self::Device,
        }
    }
}

/// Memory whose commands the program orders itself, by events, barriers or an in-order queue.
///
/// Device commands on allocations get no edges to each other from their accessors; a missing edge
/// gives unspecified values. All that hands the host a slice is still ordered as on a buffer:
/// [`Accessor::host`], host tasks, `copy_to_host` and `update_host`.
///
/// Only queues of the allocation's context can use it. It is freed when nothing uses it.
///
/// It is a handle and no address, so it cannot be stored in device data:
///
/// ```compile_fail,E0277
/// fn store<T: wycl::Element>() {}
/// store::<wycl::Allocation<u32>>();
/// ```
#[derive(Clone)]
pub struct Allocation<T> {
    buffer: Buffer<T>,
    /// In elements. An empty `buffer` does not know where it was cut.
    offset: usize,
    kind: AllocationKind,
    device: Device,
    context: Context,
}

impl<T: Element> Allocation<T> {
    /// `len` zeros, for the device and the context of `queue`.
    pub fn new(queue: &Queue, kind: AllocationKind, len: usize) -> Result<Self> {
        let memory = Memory::new(checked_size::<T>(&[len])?, size_of::<T>() as u64);
        Ok(Self {
            buffer: Buffer::over(new_resource(memory, Some(kind.on(queue))), 0, len.into())?,
            offset: 0,
            kind,
            device: queue.device().clone(),
            context: queue.context().clone(),
        })
    }

    /// A handle on `len` elements from `offset`, in place of pointer arithmetic.
    pub fn slice(&self, offset: usize, len: usize) -> Result<Self> {
        Ok(Self {
            buffer: self.buffer.sub_buffer(offset, len)?,
            offset: self.offset + offset,
            ..self.clone()
        })
    }

    /// How many elements into the whole allocation this handle starts.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.buffer.len()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.buffer.is_empty()
    }

    /// Who may reach it.
    pub fn kind(&self) -> AllocationKind {
        self.kind
    }

    /// The device that it was made for; none for [`AllocationKind::Host`].
    pub fn device(&self) -> Option<&Device> {
        (self.kind != AllocationKind::Host).then_some(&self.device)
    }

    /// The context whose queues can use it.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// An accessor that reads it.
    pub fn read(&self) -> Accessor<T, Read> {
        self.buffer.read()
    }

    /// An accessor that writes it.
    pub fn write(&self) -> Accessor<T, Write> {
        self.buffer.write()
    }

    /// An accessor that reads and writes it.
    pub fn read_write(&self) -> Accessor<T, ReadWrite> {
        self.buffer.read_write()
    }
}

impl<T> PartialEq for Allocation<T> {
    fn eq(&self, other: &Self) -> bool {
        self.buffer == other.buffer
    }
}

impl<T> Eq for Allocation<T> {}

impl<T> std::hash::Hash for Allocation<T> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.buffer.hash(state);
    }
}

impl<T> fmt::Debug for Allocation<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Allocation({:?}, {:?})", self.kind, self.buffer)
    }
}
