//! Command buffers with one barrier wherever work needs what has come since the last.

use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ash::vk;
use smallvec::SmallVec;
use wgpu::BufferUses;
use wgpu::hal::vulkan;

use super::mirror::Image;
use super::objects::{Group, Shared};
use super::pipeline::Pipeline;
use super::script::{Command, Script, Work};
use super::{Memory, VulkanShortcut, memory_of};
use crate::backend::downcast;
use crate::backend::driver::Step;
use crate::backend::gpu::bind_groups::{BindGroups, Window};
use crate::backend::gpu::blocks::Block;
use crate::backend::gpu::params::{Params, WINDOW};
use crate::backend::gpu::shortcut::{SMALL_TRANSFER, Writer};
use crate::error::{Result, error};

pub(super) struct VulkanWriter {
    script: Script,
    /// The kind of all work since the last barrier, and the number of that span.
    work: Work,
    span: u64,
    /// The addresses of the bound pipeline and group, which `script` keeps from being reused.
    bound: [usize; 2],
    /// The words of `script` that the bound pipeline has been given.
    immediates: Range<usize>,
    /// The recorded scripts of the open submission.
    held: Vec<Script>,
    groups: BindGroups<Arc<Group>>,
    /// For parameters that are too large to be immediates.
    uniforms: (Shared<vulkan::Buffer>, Arc<Group>),
    /// The id, buffer and size of the small block that the last command wrote. `script` has it.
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
            script: Script::default(),
            work: Work::Other,
            span: 1,
            bound: [0; 2],
            immediates: 0..0,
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

    /// Puts in a barrier if the next commands are of a new kind or have a hazard.
    fn begin(&mut self, work: Work, has_hazard: bool) {
        self.hide_image();
        let before = std::mem::replace(&mut self.work, work);
        if has_hazard || before != work {
            self.span += 1;
            // A change of kind orders all kinds, so that no hazard reaches back past it.
            let scope = if before == work { work } else { Work::Other };
            self.script.commands.push(Command::Barrier(scope));
        }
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
        target: Shared<vulkan::Buffer>,
        offset: u64,
        bytes: &[u8],
        has_hazard: bool,
    ) {
        self.begin(Work::Transfer, has_hazard);
        let words = self.script.store(bytes);
        (self.script.commands).push(Command::Update {
            target,
            offset,
            words,
        });
    }

    /// Records the script, unless it is empty.
    fn end(&mut self) -> Result<Option<wgpu::CommandBuffer>> {
        if self.script.commands.is_empty() {
            return Ok(None);
        }
        self.begin(Work::Other, false);
        (self.bound, self.result) = ([0; 2], None);
        let script = self.held.push_mut(std::mem::take(&mut self.script));
        // SAFETY: each dispatch has what its pipeline's layout names, the planner has held its grid to
        // the device's limit, and transfers are small and lie within their buffers.
        unsafe { script.record(&self.shortcut.hal) }.map(Some)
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
        if pipeline.params == Params::Uniform {
            let words = &step.params[..step.params.len().min(WINDOW / 4)];
            self.update(
                self.uniforms.0.clone(),
                0,
                bytemuck::cast_slice(words),
                false,
            );
        }
        let has_hazard = (uses.iter()).any(|&(memory, writes)| self.has_hazard(memory, writes));
        self.begin(Work::Dispatch, has_hazard);
        let bound = [
            Arc::as_ptr(step.pipeline).addr(),
            Arc::as_ptr(&group).addr(),
        ];
        let (was_bound, script) = (std::mem::replace(&mut self.bound, bound), &mut self.script);
        if was_bound[0] != bound[0] {
            let pipeline = step.pipeline.clone().downcast().expect("checked above");
            script.commands.push(Command::Pipeline(pipeline));
            self.immediates = 0..0;
        }
        if was_bound != bound {
            script.commands.push(Command::Storage(group));
        }
        match pipeline.params {
            Params::None => {}
            Params::Immediate { words } => {
                let words = &step.params[..words];
                if script.words[self.immediates.clone()] != *words {
                    self.immediates = script.store(bytemuck::cast_slice(words));
                    (script.commands).push(Command::Immediates(self.immediates.clone()));
                }
            }
            Params::Uniform => (script.commands).push(Command::Uniforms(self.uniforms.1.clone())),
        }
        script.commands.push(Command::Dispatch(step.groups));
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
        self.update(memory.buffer.clone(), offset, bytes, has_hazard);
        self.note_use(memory, true);
        self.result = None;
        Ok(())
    }

    fn give_way(&mut self) -> Result<Option<wgpu::CommandBuffer>> {
        self.hide_image();
        self.end()
    }

    fn finish(&mut self) -> Result<Option<wgpu::CommandBuffer>> {
        if let Some(((block, source, size), mirror)) =
            self.result.zip(self.shortcut.mirror.as_ref())
            && mirror.take_credit()
        {
            let target = mirror.buffer.clone();
            self.begin(Work::Transfer, false);
            (self.script.commands).push(Command::Copy {
                source,
                target,
                size,
            });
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
