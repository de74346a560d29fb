//! The [shortcut](super::shortcut) for Vulkan, on wgpu's hardware layer.

mod mirror;
mod objects;
mod pipeline;
mod script;
mod writer;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use wgpu::hal::{self, api::Vulkan, vulkan};
use wgpu::{BufferUsages, BufferUses};

use self::mirror::Mirror;
use self::objects::{Hal, Shared};
use self::pipeline::Compiler;
use self::writer::VulkanWriter;
use super::blocks::Block;
use super::context::Context;
use super::params::Params;
use super::shortcut::{RawBlock, Shortcut, Writer};
use crate::backend::driver::{Code, Pipeline};
use crate::error::{Result, error};
use crate::region::Footprint;

struct VulkanShortcut {
    compiler: Compiler,
    mirror: Option<Mirror>,
    hal: Hal,
}

struct Memory {
    buffer: Shared<vulkan::Buffer>,
    size: u64,
    /// The spans between barriers, as the writer numbers them, in which it was last used and written.
    used_in: AtomicU64,
    written_in: AtomicU64,
}

fn memory_of(block: &Block) -> Result<&Memory> {
    let raw = block.raw.as_ref().and_then(|raw| raw.downcast_ref());
    raw.ok_or_else(|| error!(Runtime, "a block reached the wrong backend"))
}

pub(super) fn open(context: &Arc<Context>) -> Result<Option<Arc<dyn Shortcut>>> {
    let Some(hal) = Hal::of(context) else {
        return Ok(None);
    };
    Ok(Some(Arc::new(VulkanShortcut {
        compiler: Compiler::new(&hal)?,
        mirror: Mirror::new(&hal)?,
        hal,
    })))
}

impl Shortcut for VulkanShortcut {
    fn create_block(&self, size: u64) -> Result<(wgpu::Buffer, RawBlock)> {
        let storage = BufferUses::STORAGE_READ_ONLY | BufferUses::STORAGE_READ_WRITE;
        let uses = storage | BufferUses::COPY_SRC | BufferUses::COPY_DST;
        let buffer = self.hal.buffer(size, uses)?;
        let descriptor = wgpu::BufferDescriptor {
            label: None,
            size,
            usage: BufferUsages::COPY_SRC | BufferUsages::COPY_DST,
            mapped_at_creation: false,
        };
        let loan = buffer.clone();
        let give_back: hal::DropCallback = Box::new(move || drop(loan));
        // SAFETY: the buffer is of this device and as described, and outlives the core's use of it.
        // Its arbitrary contents reach nobody, as the runtime zeroes what is read unwritten.
        let lent = unsafe {
            let raw = vulkan::Buffer::from_raw_externally_owned(buffer.raw_handle(), give_back);
            (self.hal.context.device()).create_buffer_from_hal::<Vulkan>(raw, &descriptor)
        };
        let memory = Memory {
            buffer,
            size,
            used_in: 0.into(),
            written_in: 0.into(),
        };
        Ok((lent, Arc::new(memory)))
    }

    fn compile(&self, code: Code, params: Params) -> Result<Pipeline> {
        Ok(Arc::new(self.compiler.build(&self.hal, code, params)?))
    }

    fn read(
        &self,
        block: &Block,
        piece: &Footprint,
        sink: &mut dyn FnMut(u64, &[u8]),
    ) -> Result<bool> {
        match &self.mirror {
            Some(mirror) => mirror.read(&self.hal.context, block.id, piece, sink),
            None => Ok(false),
        }
    }

    fn writer(self: Arc<Self>) -> Result<Box<dyn Writer>> {
        Ok(Box::new(VulkanWriter::new(self)?))
    }
}
