//! What bindings need of a tensor whose type is known only at run time. It is not stable.

use std::sync::atomic::Ordering;

use wycl_shaders::DType;

use super::Tensor;
use super::layout::Layout;
use crate::buffer::new_resource;
use crate::dims::byte_size;
use crate::error::{Result, ensure};
use crate::memory::Memory;
use crate::queue::Queue;

#[doc(hidden)]
impl Tensor {
    /// As [`Tensor::from_slice`], from the bytes of the elements.
    pub fn from_bytes(queue: &Queue, dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Self> {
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
    pub fn storage(&self) -> Result<Self> {
        let len = self.resource.memory.len / self.dtype.size() as u64;
        self.as_strided(&[len as usize], &[1], 0)
    }

    /// Whether it can be an output, which it cannot if elements may share a position.
    pub fn is_writable(&self) -> bool {
        !self.layout.may_repeat()
    }

    /// Whether this thread's operations on it go into a graph.
    pub fn is_recorded(&self) -> bool {
        crate::graph::recording_queue(&self.queue).is_some() || self.queue.is_recording()
    }

    /// A number that all views of its storage share, zero at first.
    pub fn label(&self) -> u8 {
        self.resource.label.load(Ordering::Relaxed)
    }

    /// Sets [`Tensor::label`].
    pub fn set_label(&self, label: u8) {
        self.resource.label.store(label, Ordering::Relaxed);
    }
}
