//! The commands of one command buffer, gathered so that the driver gets them in one go.

use std::ops::Range;
use std::sync::Arc;

use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stages};
use wgpu::hal::{self, CommandEncoder as _, api::Vulkan, vulkan};

use super::objects::{Group, Hal, Shared};
use super::pipeline::Pipeline;
use crate::backend::gpu::params::UNIFORM_GROUP;
use crate::error::Result;

/// A kind of work, as one side of a barrier.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Work {
    Dispatch,
    Transfer,
    /// Whatever lies outside the command buffer, and the host.
    Other,
}

impl Work {
    /// Its stages, its writes, and all its accesses.
    fn scope(self) -> (Stages, Access, Access) {
        let (stages, writes, reads) = match self {
            Self::Dispatch => (
                Stages::COMPUTE_SHADER,
                Access::SHADER_WRITE,
                // Uniforms are written by transfers alone.
                Access::SHADER_READ,
            ),
            Self::Transfer => (
                Stages::TRANSFER,
                Access::TRANSFER_WRITE,
                Access::TRANSFER_READ,
            ),
            Self::Other => (
                Stages::COMPUTE_SHADER | Stages::TRANSFER | Stages::HOST,
                Access::SHADER_WRITE | Access::TRANSFER_WRITE,
                Access::SHADER_READ
                    | Access::UNIFORM_READ
                    | Access::TRANSFER_READ
                    | Access::HOST_READ,
            ),
        };
        (stages, writes, writes | reads)
    }
}

/// Ranges are of the script's words. Groups and immediates are for the last pipeline.
pub(super) enum Command {
    /// Orders all earlier work of this kind before all later.
    Barrier(Work),
    Pipeline(Arc<Pipeline>),
    Storage(Arc<Group>),
    Uniforms(Arc<Group>),
    Immediates(Range<usize>),
    Dispatch([u32; 3]),
    Update {
        target: Shared<vulkan::Buffer>,
        offset: u64,
        words: Range<usize>,
    },
    /// An earlier command holds `source`.
    Copy {
        source: vk::Buffer,
        target: Shared<vulkan::Buffer>,
        size: u64,
    },
}

/// It holds what its commands use, so it must last until they have ended.
#[derive(Default)]
pub(super) struct Script {
    pub commands: Vec<Command>,
    pub words: Vec<u32>,
}

impl Script {
    /// Adds whole words, and returns their place.
    pub fn store(&mut self, bytes: &[u8]) -> Range<usize> {
        let start = self.words.len();
        self.words.resize(start + bytes.len() / 4, 0);
        bytemuck::cast_slice_mut(&mut self.words[start..]).copy_from_slice(bytes);
        start..self.words.len()
    }

    /// # Safety
    /// Each dispatch must have the groups and immediates of its pipeline's layout, and a grid within
    /// the device's limit. Transfers must lie within their buffers, and an update within 64 KiB.
    pub unsafe fn record(&self, hal: &Hal) -> Result<wgpu::CommandBuffer> {
        let mut encoder = (hal.context.device()).create_command_encoder(&Default::default());
        // SAFETY: the caller's promise. We neither end nor destroy the encoder, and the core records
        // nothing in it.
        let recorded = unsafe {
            encoder.as_hal_mut::<Vulkan, _, _>(|raw| self.record_in(hal.device.raw_device(), raw?))
        };
        recorded.ok_or_else(|| hal.context.lose("it refused a command buffer"))?;
        Ok(encoder.finish())
    }

    /// # Safety
    /// As [`Self::record`], and `encoder` must be open.
    unsafe fn record_in(
        &self,
        device: &ash::Device,
        encoder: &mut vulkan::CommandEncoder,
    ) -> Option<()> {
        let mut layout = None;
        // SAFETY: the caller's promise.
        unsafe {
            let raw = encoder.raw_handle();
            for command in &self.commands {
                match command {
                    Command::Barrier(work) => {
                        let (stages, writes, accesses) = work.scope();
                        let barrier = (vk::MemoryBarrier::default().src_access_mask(writes))
                            .dst_access_mask(accesses);
                        let (earlier, none) = (stages & !Stages::HOST, Default::default());
                        device.cmd_pipeline_barrier(
                            raw,
                            earlier,
                            stages,
                            none,
                            &[barrier],
                            &[],
                            &[],
                        );
                    }
                    Command::Pipeline(pipeline) => {
                        encoder.begin_compute_pass(&hal::ComputePassDescriptor {
                            label: None,
                            timestamp_writes: None,
                        });
                        encoder.set_compute_pipeline(&pipeline.raw);
                        layout = Some(&***pipeline.layout);
                    }
                    Command::Storage(group) => encoder.set_bind_group(layout?, 0, &group.raw, &[]),
                    Command::Uniforms(group) => {
                        encoder.set_bind_group(layout?, UNIFORM_GROUP, &group.raw, &[0]);
                    }
                    Command::Immediates(words) => {
                        encoder.set_immediates(layout?, 0, &self.words[words.clone()]);
                    }
                    Command::Dispatch(groups) => encoder.dispatch_workgroups(*groups),
                    Command::Update {
                        target,
                        offset,
                        words,
                    } => {
                        let bytes = bytemuck::cast_slice(&self.words[words.clone()]);
                        device.cmd_update_buffer(raw, target.raw_handle(), *offset, bytes);
                    }
                    Command::Copy {
                        source,
                        target,
                        size,
                    } => {
                        let region = vk::BufferCopy::default().size(*size);
                        device.cmd_copy_buffer(raw, *source, target.raw_handle(), &[region]);
                    }
                }
            }
        }
        Some(())
    }
}
