//! Proof that submitted work has run. wgpu reports a failed Metal command buffer as a success.
//!
//! Each compute pass and each run of copies is a command buffer of its own there. A pass ends by
//! adding one to a count, and a run of copies by moving the count to its other buffer. If any fails,
//! the count stays short for ever. Each submission ends by copying it to the host.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use wgpu::BufferUsages as Usages;

use super::context::{Context, Mapping};
use super::gate::Gated;
use crate::error::{Error, Result, error};
use crate::sync::lock;

const SOURCE: &str = "
    @group(0) @binding(0) var<storage, read_write> count: u32;
    @compute @workgroup_size(1) fn sentinel() { count += 1; }";

const WORD: u64 = 4;

pub(super) fn is_needed(context: &Context) -> bool {
    context.api == wgpu::Backend::Metal || context.profile.wants_sentinel
}

pub(super) fn failure(context: &Context) -> Error {
    context.lose("it skipped some work, as it does after a timeout or a fault")
}

/// The recording side. Its methods must be called inside `Context::call`.
pub(super) struct Sentinel {
    pipeline: wgpu::ComputePipeline,
    /// The first holds the count.
    counters: [(Gated<wgpu::Buffer>, wgpu::BindGroup); 2],
    expected: u32,
    pub has_copies: bool,
    pub checks: Arc<Checks>,
}

#[derive(Default)]
pub(super) struct Checks(Mutex<Readbacks>);

#[derive(Default)]
struct Readbacks {
    /// Each with its submission, and the count that it must show.
    pending: VecDeque<(u64, u32, Gated<wgpu::Buffer>, Mapping)>,
    idle: Vec<Gated<wgpu::Buffer>>,
}

impl Sentinel {
    pub fn new(context: &Context) -> Result<Self> {
        let module = naga::front::wgsl::parse_str(SOURCE)
            .map_err(|cause| error!(Runtime, "the sentinel's kernel is wrong: {cause}"))?;
        let usage = Usages::STORAGE | Usages::COPY_SRC | Usages::COPY_DST;
        let buffer = || context.create_buffer(WORD, usage);
        let buffers = [buffer()?, buffer()?];
        let create = |device: &wgpu::Device| {
            let module = device.create_shader_module(wgpu::ShaderModuleDescriptor {
                label: None,
                source: wgpu::ShaderSource::Naga(Cow::Owned(module)),
            });
            let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: None,
                module: &module,
                entry_point: None,
                compilation_options: Default::default(),
                cache: None,
            });
            let counters = buffers.map(|buffer| {
                let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
                    label: None,
                    layout: &pipeline.get_bind_group_layout(0),
                    entries: &[wgpu::BindGroupEntry {
                        binding: 0,
                        resource: buffer.as_entire_binding(),
                    }],
                });
                (buffer, group)
            });
            Self {
                pipeline,
                counters,
                expected: 0,
                has_copies: false,
                checks: Arc::default(),
            }
        };
        context.create(|| "the sentinel".into(), create)
    }

    pub fn end_pass(&mut self, pass: &mut wgpu::ComputePass<'_>) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.counters[0].1, &[]);
        pass.dispatch_workgroups(1, 1, 1);
        self.expected = self.expected.wrapping_add(1);
    }

    /// A pass must follow, so that the buffer left behind never has the right count.
    pub fn end_copies(&mut self, encoder: &mut wgpu::CommandEncoder) {
        if std::mem::take(&mut self.has_copies) {
            encoder.copy_buffer_to_buffer(&self.counters[0].0, 0, &self.counters[1].0, 0, WORD);
            self.counters.swap(0, 1);
        }
    }

    /// Submits `encoder`, which ends with a pass, through `submit`.
    pub fn around_submit(
        &mut self,
        context: &Context,
        mut encoder: wgpu::CommandEncoder,
        submit: impl FnOnce(wgpu::CommandEncoder) -> Result<u64>,
    ) -> Result<u64> {
        let idle = lock(&self.checks.0).idle.pop();
        let new = || context.create_buffer(WORD, Usages::MAP_READ | Usages::COPY_DST);
        // The encoded work would be dropped unnoticed.
        let readback = idle
            .map_or_else(new, Ok)
            .map_err(|cause| context.fail(cause))?;
        encoder.copy_buffer_to_buffer(&self.counters[0].0, 0, &readback, 0, WORD);
        let index = submit(encoder)?;
        let mapping = context.map(&readback, wgpu::MapMode::Read, WORD, index)?;
        let check = (index, self.expected, readback, mapping);
        lock(&self.checks.0).pending.push_back(check);
        Ok(index)
    }
}

impl Checks {
    /// Gives the device up unless all work up to `submission`, which has ended, really ran.
    pub fn verify(&self, context: &Context, submission: u64) -> Result<()> {
        let readbacks = &mut *lock(&self.0);
        while let Some((_, expected, buffer, mapping)) =
            (readbacks.pending).pop_front_if(|check| check.0 <= submission)
        {
            context.wait_mapped(&mapping)?;
            if !context.read_mapped(&buffer, WORD, |bytes| bytes == expected.to_le_bytes())? {
                return Err(failure(context));
            }
            readbacks.idle.push(buffer);
        }
        context.check()
    }
}
