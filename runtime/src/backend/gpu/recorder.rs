//! The open wgpu submission of a device.

use std::collections::VecDeque;
use std::sync::Arc;

use smallvec::SmallVec;
use wycl_shaders::Dispatch;

use super::Gpu;
use super::bind_groups::BindGroup;
use super::params::{Params, UNIFORM_GROUP, UniformArena};
use super::pipeline::Pipeline;
use super::upload::Uploader;
use crate::error::Result;

/// A submission ends past this cost, far below what a slow GPU does before its watchdog fires.
const SUBMISSION_COST: u64 = 1 << 30;
/// wgpu's cost per dispatch rises with the length of a submission.
const SUBMISSION_COMMANDS: usize = 256;
const MAX_SUBMISSIONS_IN_FLIGHT: usize = 32;

/// One compute pass stays open for as long as possible: a pass costs far more than a dispatch.
struct Pass {
    raw: wgpu::ComputePass<'static>,
    pipeline: Option<Arc<Pipeline>>,
    group: Option<BindGroup>,
    immediates: SmallVec<[u32; 32]>,
}

/// All methods must be called inside `Context::call`.
pub(super) struct Recorder {
    pass: Option<Pass>,
    encoder: Option<wgpu::CommandEncoder>,
    cost: u64,
    commands: usize,
    uniforms: Option<UniformArena>,
    uploader: Uploader,
    /// The latest submissions, oldest first.
    submitted: VecDeque<u64>,
    gpu: Arc<Gpu>,
}

impl Recorder {
    pub fn new(gpu: Arc<Gpu>) -> Self {
        Self {
            pass: None,
            encoder: None,
            cost: 0,
            commands: 0,
            uniforms: None,
            uploader: Uploader::default(),
            submitted: VecDeque::new(),
            gpu,
        }
    }

    /// Ends the open pass.
    pub fn encoder(&mut self) -> &mut wgpu::CommandEncoder {
        self.pass = None;
        open(&mut self.encoder, &self.gpu)
    }

    pub fn begin_pass(&mut self, timestamp_writes: Option<wgpu::ComputePassTimestampWrites<'_>>) {
        let descriptor = wgpu::ComputePassDescriptor {
            label: None,
            timestamp_writes,
        };
        self.pass = Some(Pass {
            raw: self
                .encoder()
                .begin_compute_pass(&descriptor)
                .forget_lifetime(),
            pipeline: None,
            group: None,
            immediates: SmallVec::new(),
        });
    }

    /// Ends the submission if it has grown large or `also` is true, then counts one more command.
    fn admit(&mut self, cost: u64, also: bool) -> Result<()> {
        if also || self.cost >= SUBMISSION_COST || self.commands >= SUBMISSION_COMMANDS {
            self.submit()?;
        }
        self.cost = self.cost.saturating_add(cost);
        self.commands += 1;
        Ok(())
    }

    pub fn dispatch(
        &mut self,
        dispatch: &Dispatch,
        pipeline: &Arc<Pipeline>,
        group: BindGroup,
    ) -> Result<()> {
        self.admit(
            dispatch.cost,
            self.uniforms.as_ref().is_some_and(UniformArena::is_full),
        )?;
        if self.pass.is_none() {
            self.begin_pass(None);
        }
        let pass = self.pass.as_mut().expect("opened above");
        if !pass
            .pipeline
            .as_ref()
            .is_some_and(|bound| Arc::ptr_eq(bound, pipeline))
        {
            pass.raw.set_pipeline(&pipeline.raw);
            pass.pipeline = Some(pipeline.clone());
            pass.immediates.clear();
        }
        if !pass
            .group
            .as_ref()
            .is_some_and(|bound| Arc::ptr_eq(bound, &group))
        {
            pass.raw.set_bind_group(0, &**group, &[]);
            pass.group = Some(group);
        }
        match pipeline.params {
            Params::None => {}
            Params::Immediate { words } => {
                let immediates = &dispatch.params[..words];
                if *pass.immediates != *immediates {
                    pass.raw.set_immediates(0, bytemuck::cast_slice(immediates));
                    pass.immediates = SmallVec::from_slice(immediates);
                }
            }
            Params::Uniform => {
                let uniforms = match &mut self.uniforms {
                    Some(uniforms) => uniforms,
                    none => none.insert(UniformArena::new(
                        &self.gpu.context,
                        &self.gpu.compiler.params_layout,
                    )?),
                };
                let offset = uniforms.push(&dispatch.params);
                pass.raw
                    .set_bind_group(UNIFORM_GROUP, &*uniforms.group, &[offset]);
            }
        }
        let [x, y, z] = dispatch.groups;
        pass.raw.dispatch_workgroups(x, y, z);
        Ok(())
    }

    /// Copies the `len` bytes that `fill` writes, at most a staging chunk, into `buffer`.
    pub fn upload(
        &mut self,
        (buffer, offset): (&wgpu::Buffer, u64),
        len: u64,
        fill: impl FnOnce(wgpu::WriteOnly<'_, [u8]>),
    ) -> Result<()> {
        self.admit(len, self.uploader.room() < len)?;
        self.pass = None;
        let (staging, position) = self.uploader.stage(&self.gpu.context, len, fill)?;
        open(&mut self.encoder, &self.gpu)
            .copy_buffer_to_buffer(staging, position, buffer, offset, len);
        if self.uploader.room() == 0 {
            self.submit()?;
        }
        Ok(())
    }

    /// Starts what has been recorded. Returns the latest submission, if there ever was one.
    pub fn submit(&mut self) -> Result<Option<u64>> {
        let context = &self.gpu.context;
        (self.pass, self.cost, self.commands) = (None, 0, 0);
        if let Some(encoder) = self.encoder.take() {
            if let Some(uniforms) = &mut self.uniforms {
                uniforms.write(context.queue());
            }
            self.submitted.push_back(
                self.uploader
                    .around_submit(context, || context.submit(encoder))?,
            );
            // Polling once in a while, not per submission, is enough to bound a long replay.
            if self.submitted.len() == MAX_SUBMISSIONS_IN_FLIGHT {
                let newest_old = self
                    .submitted
                    .drain(..MAX_SUBMISSIONS_IN_FLIGHT / 2)
                    .next_back();
                newest_old.map_or(Ok(()), |submission| context.wait(submission))?;
            }
        }
        Ok(self.submitted.back().copied())
    }
}

fn open<'a>(
    encoder: &'a mut Option<wgpu::CommandEncoder>,
    gpu: &Gpu,
) -> &'a mut wgpu::CommandEncoder {
    encoder.get_or_insert_with(|| {
        gpu.context
            .device()
            .create_command_encoder(&Default::default())
    })
}
