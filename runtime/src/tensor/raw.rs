//! What bindings need of a tensor whose type is known only at run time.

use std::sync::atomic::Ordering;

use wycl_shaders::DType;

use super::Tensor;
use super::layout::Layout;
use crate::buffer::new_resource;
use crate::dims::byte_size;
use crate::error::{Result, ensure};
use crate::graph::{begun_queues, recording_queue};
use crate::memory::Memory;
use crate::queue::Queue;

impl Tensor {
    /// As [`Tensor::from_slice`], from the bytes of the elements.
    pub(crate) fn from_bytes(
        queue: &Queue,
        dtype: DType,
        shape: &[usize],
        bytes: &[u8],
    ) -> Result<Self> {
        let layout = Layout::contiguous(shape, 0, dtype)?;
        let given = bytes.len() as u64;
        ensure!(
            given == byte_size(shape, dtype.size())?,
            Invalid,
            "{given} bytes do not fill the shape {shape:?} with {dtype}"
        );
        let memory = Memory::with_contents(bytes, dtype.size() as u64)?;
        Ok(Self {
            resource: new_resource(memory, None),
            dtype,
            layout,
            queue: queue.clone(),
        })
    }

    /// A vector of all the elements of its storage.
    pub(crate) fn storage(&self) -> Result<Self> {
        let len = self.resource.memory.len / self.dtype.size() as u64;
        self.as_strided(&[len as usize], &[1], 0)
    }

    /// As [`Tensor::as_strided`], with the bytes of its storage taken for elements of `dtype`.
    pub(crate) fn retyped(
        &self,
        dtype: DType,
        shape: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<Self> {
        let mut retyped = self.clone();
        retyped.dtype = dtype;
        retyped.as_strided(shape, strides, offset)
    }

    /// Whether it can be an output, which it cannot if elements may share a position.
    pub(crate) fn is_writable(&self) -> bool {
        !self.layout.may_repeat()
    }

    /// Whether this thread's operations on it go into a graph.
    pub(crate) fn is_recorded(&self) -> bool {
        recording_queue(&begun_queues(), &self.queue).is_some() || self.queue.is_recording()
    }

    /// A number that all views of its storage share, zero at first.
    pub(crate) fn label(&self) -> u8 {
        self.resource.label.load(Ordering::Relaxed)
    }

    /// Sets [`Tensor::label`].
    pub(crate) fn set_label(&self, label: u8) {
        self.resource.label.store(label, Ordering::Relaxed);
    }
}
