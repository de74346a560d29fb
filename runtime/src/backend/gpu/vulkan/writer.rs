//! Command buffers with one barrier wherever work needs what has come since the last.

use std::any::Any;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stages};
use smallvec::SmallVec;
use wgpu::BufferUses;
use wgpu::hal::{self, CommandEncoder as _, api::Vulkan, vulkan};

use super::mirror::Image;
use super::objects::{Group, Shared};
use super::pipeline::Pipeline;
use super::{Memory, VulkanShortcut, memory_of};
use crate::backend::downcast;
use crate::backend::driver::Step;
use crate::backend::gpu::bind_groups::{BindGroups, Window};
use crate::backend::gpu::blocks::Block;
use crate::backend::gpu::params::{Params, UNIFORM_GROUP, WINDOW};
use crate::backend::gpu::shortcut::{SMALL_TRANSFER, Writer};
use crate::error::{Result, error};

/// A kind of work, as one side of a barrier.
#[derive(Clone, Copy, PartialEq)]
enum Work {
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

pub(super) struct VulkanWriter {
    encoder: Option<wgpu::CommandEncoder>,
    /// The kind of all work since the last barrier, and the number of that span.
    work: Work,
    span: u64,
    /// The addresses of the bound pipeline and group, which `held` keeps from being reused.
    bound: [usize; 2],
    /// Those that the bound pipeline has been given.
    immediates: SmallVec<[u32; 32]>,
    /// What the commands of the open submission use.
    held: Vec<Arc<dyn Any + Send + Sync>>,
    groups: BindGroups<Arc<Group>>,
    /// For parameters that are too large to be immediates.
    uniforms: (Shared<vulkan::Buffer>, Arc<Group>),
    /// The id, buffer and size of the small block that the last command wrote. `held` has it.
    result: Option<(u64, vk::Buffer, u64)>,
    /// The block that the open submission copies to the mirror.
    mirrored: Option<u64>,
    has_image: bool,
    shortcut: Arc<VulkanShortcut>,
}

impl VulkanWriter {
    pub fn new(shortcut: Arc<VulkanShortcut>) -> Result<Self> {
        let size = const { NonZeroU64::new(WINDOW as u64).expect("it is not zero") };
        let buffer =
            (shortcut.hal).buffer(size.get(), BufferUses::UNIFORM | BufferUses::COPY_DST)?;
        let (layout, whole) = (&shortcut.compiler.params_layout, (&buffer, 0, size));
        // SAFETY: the layout takes one uniform buffer, and every device allows this size.
        let group = unsafe { shortcut.hal.group(layout, &[whole]) }?;
        Ok(Self {
            encoder: None,
            work: Work::Other,
            span: 1,
            bound: [0; 2],
            immediates: SmallVec::new(),
            held: Vec::new(),
            groups: BindGroups::new(),
            uniforms: (buffer, group),
            result: None,
            mirrored: None,
            has_image: false,
            shortcut,
        })
    }

    fn hide_image(&mut self) {
        if let Some(mirror) = &self.shortcut.mirror
            && std::mem::take(&mut self.has_image)
        {
            mirror.show(None);
        }
    }

    /// Records `commands`, behind a barrier if they are of a new kind or have a hazard.
    fn record(
        &mut self,
        work: Work,
        has_hazard: bool,
        commands: impl FnOnce(&ash::Device, &mut vulkan::CommandEncoder),
    ) -> Result<()> {
        self.hide_image();
        let hal = &self.shortcut.hal;
        let before = std::mem::replace(&mut self.work, work);
        let needs_barrier = has_hazard || before != work;
        self.span += u64::from(needs_barrier);
        let encoder = (self.encoder).get_or_insert_with(|| {
            hal.context
                .device()
                .create_command_encoder(&Default::default())
        });
        let record = |encoder: Option<&mut vulkan::CommandEncoder>| {
            let (device, encoder) = (hal.device.raw_device(), encoder?);
            if needs_barrier {
                // A change of kind orders all kinds, so that no hazard reaches back past it.
                let scope = if before == work { work } else { Work::Other };
                barrier(device, encoder, scope);
            }
            commands(device, encoder);
            Some(())
        };
        // SAFETY: the encoder is neither ended nor destroyed, and the core records nothing in it.
        unsafe { encoder.as_hal_mut::<Vulkan, _, _>(record) }
            .ok_or_else(|| hal.context.lose("it refused a command buffer"))
    }

    fn has_hazard(&self, memory: &Memory, writes: bool) -> bool {
        let last = if writes {
            &memory.used_in
        } else {
            &memory.written_in
        };
        last.load(Relaxed) == self.span
    }

    fn note_use(&self, memory: &Memory, writes: bool) {
        memory.used_in.store(self.span, Relaxed);
        if writes {
            memory.written_in.store(self.span, Relaxed);
        }
    }

    fn group(&mut self, pipeline: &Pipeline, windows: &[Window<'_>]) -> Result<Arc<Group>> {
        let hal = &self.shortcut.hal;
        self.groups.get(pipeline.signature, windows, || {
            let mut bound = Vec::new();
            for window in windows {
                let memory = memory_of(window.block)?;
                let fits = |size: &NonZeroU64| window.offset + size.get() <= memory.size;
                let size = NonZeroU64::new(window.size).filter(fits);
                let size = size.ok_or_else(|| error!(Runtime, "a binding leaves its buffer"))?;
                bound.push((&memory.buffer, window.offset, size));
            }
            // SAFETY: a plan's bindings suit its shader and the device, and they lie within their blocks.
            unsafe { hal.group(&pipeline.group_layout, &bound) }
        })
    }

    fn update(
        &mut self,
        buffer: Shared<vulkan::Buffer>,
        offset: u64,
        bytes: &[u8],
        has_hazard: bool,
    ) -> Result<()> {
        // SAFETY: callers pass whole words that lie within the buffer, 64 KiB at most. It is held.
        self.record(Work::Transfer, has_hazard, |device, encoder| unsafe {
            device.cmd_update_buffer(encoder.raw_handle(), buffer.raw_handle(), offset, bytes)
        })?;
        self.held.push(buffer);
        Ok(())
    }

    fn end(&mut self) -> Result<Option<wgpu::CommandBuffer>> {
        self.record(Work::Other, false, |_, _| {})?;
        (self.bound, self.result) = ([0; 2], None);
        Ok(self.encoder.take().map(wgpu::CommandEncoder::finish))
    }
}

/// Orders all earlier work of `scope` before all later.
fn barrier(device: &ash::Device, encoder: &vulkan::CommandEncoder, scope: Work) {
    let (stages, writes, accesses) = scope.scope();
    let barrier = (vk::MemoryBarrier::default().src_access_mask(writes)).dst_access_mask(accesses);
    let (earlier, none) = (stages & !Stages::HOST, vk::DependencyFlags::empty());
    // SAFETY: the command buffer is being recorded.
    unsafe {
        device.cmd_pipeline_barrier(
            encoder.raw_handle(),
            earlier,
            stages,
            none,
            &[barrier],
            &[],
            &[],
        )
    }
}

impl Writer for VulkanWriter {
    fn dispatch(&mut self, step: &Step<'_>, windows: &[Window<'_>]) -> Result<()> {
        let pipeline: &Pipeline = downcast(step.pipeline)?;
        let group = self.group(pipeline, windows)?;
        let mut uses = SmallVec::<[_; 4]>::new();
        for (binding, window) in (0..).zip(windows) {
            uses.push((
                memory_of(window.block)?,
                pipeline.signature.is_writable(binding),
            ));
        }
        let uniforms = (pipeline.params == Params::Uniform).then(|| self.uniforms.1.clone());
        if uniforms.is_some() {
            let words = &step.params[..step.params.len().min(WINDOW / 4)];
            self.update(
                self.uniforms.0.clone(),
                0,
                bytemuck::cast_slice(words),
                false,
            )?;
        }
        let has_hazard = (uses.iter()).any(|&(memory, writes)| self.has_hazard(memory, writes));
        let bound = [
            Arc::as_ptr(step.pipeline).addr(),
            Arc::as_ptr(&group).addr(),
        ];
        let was_bound = std::mem::replace(&mut self.bound, bound);
        let immediates = match pipeline.params {
            Params::Immediate { words } => Some(&step.params[..words]),
            _ => None,
        };
        let immediates =
            immediates.filter(|&words| was_bound[0] != bound[0] || *words != *self.immediates);
        if let Some(words) = immediates {
            self.immediates.clear();
            self.immediates.extend_from_slice(words);
        }
        // SAFETY: the groups and immediates suit the pipeline's layout, the planner has held the
        // grid to the device's limit, and all objects are held until the work has ended.
        self.record(Work::Dispatch, has_hazard, |_, encoder| unsafe {
            if was_bound[0] != bound[0] {
                encoder.begin_compute_pass(&hal::ComputePassDescriptor {
                    label: None,
                    timestamp_writes: None,
                });
                encoder.set_compute_pipeline(&pipeline.raw);
            }
            if was_bound != bound {
                encoder.set_bind_group(&pipeline.layout, 0, &group.raw, &[]);
            }
            if let Some(words) = immediates {
                encoder.set_immediates(&pipeline.layout, 0, words);
            } else if let Some(uniforms) = &uniforms {
                encoder.set_bind_group(&pipeline.layout, UNIFORM_GROUP, &uniforms.raw, &[0]);
            }
            encoder.dispatch_workgroups(step.groups);
        })?;
        (self.held).extend((was_bound[0] != bound[0]).then(|| step.pipeline.clone()));
        (self.held).extend((was_bound[1] != bound[1]).then_some(group as _));
        (self.held).extend(uniforms.map(|group| group as _));
        self.result = None;
        for (&(memory, writes), window) in uses.iter().zip(windows).rev() {
            self.note_use(memory, writes);
            if writes && memory.size <= SMALL_TRANSFER {
                // SAFETY: we do not destroy it by this handle.
                let buffer = unsafe { memory.buffer.raw_handle() };
                self.result = Some((window.block.id, buffer, memory.size));
            }
        }
        Ok(())
    }

    fn upload(&mut self, block: &Block, offset: u64, bytes: &[u8]) -> Result<()> {
        let memory = memory_of(block)?;
        assert!(offset + bytes.len() as u64 <= memory.size);
        let has_hazard = self.has_hazard(memory, true);
        self.update(memory.buffer.clone(), offset, bytes, has_hazard)?;
        self.note_use(memory, true);
        self.result = None;
        Ok(())
    }

    fn give_way(&mut self) -> Result<Option<wgpu::CommandBuffer>> {
        self.hide_image();
        match self.encoder {
            Some(_) => self.end(),
            None => Ok(None),
        }
    }

    fn finish(&mut self) -> Result<Option<wgpu::CommandBuffer>> {
        if self.encoder.is_none() {
            return Ok(None);
        }
        if let Some(((block, source, size), mirror)) =
            self.result.zip(self.shortcut.mirror.as_ref())
            && mirror.take_credit()
        {
            let (target, region) = (mirror.buffer.clone(), vk::BufferCopy::default().size(size));
            // SAFETY: both buffers are held, and have at least that size.
            self.record(Work::Transfer, false, |device, encoder| unsafe {
                device.cmd_copy_buffer(encoder.raw_handle(), source, target.raw_handle(), &[region])
            })?;
            self.held.push(target);
            self.mirrored = Some(block);
        }
        self.end()
    }

    fn note_submission(&mut self, index: Option<u64>) {
        if let Some(((block, submission), mirror)) =
            (self.mirrored.take().zip(index)).zip(self.shortcut.mirror.as_ref())
        {
            mirror.show(Some(Image { block, submission }));
            self.has_image = true;
        }
        if !self.held.is_empty() {
            let held = std::mem::take(&mut self.held);
            (self.shortcut.hal.context.queue()).on_submitted_work_done(move || drop(held));
        }
    }

    fn purge(&mut self, freed: &[Block]) {
        self.groups.purge(freed);
    }
}
