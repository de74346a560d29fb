//! The open wgpu submission of a device.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

use super::Gpu;
use super::bind_groups::BindGroup;
use super::blocks::Block;
use super::context::Context;
use super::params::{Params, UNIFORM_GROUP, UniformArena};
use super::pipeline::Pipeline;
use super::sentinel::{self, Checks, Sentinel};
use super::shortcut::{Shortcut, Writer};
use super::upload::Uploader;
use crate::backend::driver::Step;
use crate::error::Result;

/// A submission of several commands stays within this cost, far below what a slow GPU does before its watchdog fires.
const SUBMISSION_COST: u64 = 1 << 30;
/// An idle device gets the fewest commands first, and then twice as many each time. wgpu's cost per
/// dispatch rises with the length of a submission, and the device waits for the whole of the last.
const SUBMISSION_COMMANDS: [usize; 2] = [32, 128];
const MAX_SUBMISSIONS_IN_FLIGHT: usize = 32;

/// One compute pass stays open for as long as possible: a pass costs far more than a dispatch.
struct Pass {
    raw: wgpu::ComputePass<'static>,
    pipeline: Option<u64>,
    group: Option<BindGroup>,
    immediates: SmallVec<[u32; 32]>,
}

/// The work that has been started so far.
pub(super) struct Submission {
    /// `None` if there never was any.
    pub index: Option<u64>,
    checks: Option<Arc<Checks>>,
}

impl Submission {
    /// Whether it ended within `timeout`. It may give up sooner.
    pub fn wait(&self, context: &Context, timeout: Duration) -> Result<bool> {
        let Some(index) = self.index else {
            return Ok(true);
        };
        let has_ended = match timeout.is_zero() {
            true => context.has_ended(index)?,
            false => context.poll(index, timeout)?,
        };
        if has_ended && let Some(checks) = &self.checks {
            checks.verify(context, index)?;
        }
        Ok(has_ended)
    }
}

/// All methods must be called inside `Context::call`.
pub(super) struct Recorder {
    pass: Option<Pass>,
    encoder: Option<wgpu::CommandEncoder>,
    /// It and `encoder` take turns.
    writer: Option<Box<dyn Writer>>,
    /// What the two have recorded before the present turn.
    finished: Vec<wgpu::CommandBuffer>,
    cost: u64,
    commands: usize,
    most_commands: usize,
    uniforms: Option<UniformArena>,
    uploader: Uploader,
    sentinel: Option<Sentinel>,
    /// The latest submissions, oldest first.
    submitted: VecDeque<u64>,
    gpu: Arc<Gpu>,
}

impl Recorder {
    pub fn new(gpu: Arc<Gpu>) -> Result<Self> {
        let sentinel = sentinel::is_needed(&gpu.context).then(|| Sentinel::new(&gpu.context));
        let writer = |shortcut: Arc<dyn Shortcut>| gpu.context.call(|| shortcut.writer());
        Ok(Self {
            writer: gpu.shortcut.clone().map(writer).transpose()?,
            finished: Vec::new(),
            most_commands: SUBMISSION_COMMANDS[0],
            sentinel: sentinel.transpose()?,
            pass: None,
            encoder: None,
            cost: 0,
            commands: 0,
            uniforms: None,
            uploader: Uploader::default(),
            submitted: VecDeque::new(),
            gpu,
        })
    }

    fn end_pass(&mut self) {
        if let (Some(mut pass), Some(sentinel)) = (self.pass.take(), &mut self.sentinel) {
            sentinel.end_pass(&mut pass.raw);
        }
    }

    /// The writer of the shortcut, if there is one, for a command of this cost.
    pub fn writer(&mut self, cost: u64) -> Result<Option<&mut Box<dyn Writer>>> {
        if self.writer.is_some() {
            self.admit(cost, false)?;
            self.end_pass();
            (self.finished).extend(self.encoder.take().map(wgpu::CommandEncoder::finish));
        }
        Ok(self.writer.as_mut())
    }

    pub fn purge(&mut self, freed: &[Block]) {
        self.writer
            .iter_mut()
            .for_each(|writer| writer.purge(freed));
    }

    /// Ends the open pass, and the turn of the writer.
    fn interrupt(&mut self) -> Result<()> {
        self.end_pass();
        if let Some(writer) = &mut self.writer {
            self.finished.extend(writer.give_way()?);
        }
        Ok(())
    }

    /// For copies.
    pub fn encoder(&mut self) -> Result<&mut wgpu::CommandEncoder> {
        self.interrupt()?;
        if let Some(sentinel) = &mut self.sentinel {
            sentinel.has_copies = true;
        }
        Ok(open(&mut self.encoder, &self.gpu))
    }

    pub fn begin_pass(
        &mut self,
        timestamp_writes: Option<wgpu::ComputePassTimestampWrites<'_>>,
    ) -> Result<()> {
        let descriptor = wgpu::ComputePassDescriptor {
            label: None,
            timestamp_writes,
        };
        self.interrupt()?;
        let encoder = open(&mut self.encoder, &self.gpu);
        if let Some(sentinel) = &mut self.sentinel {
            sentinel.end_copies(encoder);
        }
        self.pass = Some(Pass {
            raw: encoder.begin_compute_pass(&descriptor).forget_lifetime(),
            pipeline: None,
            group: None,
            immediates: SmallVec::new(),
        });
        Ok(())
    }

    fn is_idle(&self) -> bool {
        (self.submitted.back()).is_none_or(|&last| self.gpu.context.is_known_to_have_ended(last))
    }

    /// Ends the submission if it has grown large or `also` is true, then counts one more command.
    fn admit(&mut self, cost: u64, also: bool) -> Result<()> {
        let is_long = self.cost.saturating_add(cost) > SUBMISSION_COST;
        if also || is_long || self.commands >= self.most_commands {
            self.submit()?;
        } else if self.commands == 0 && self.is_idle() {
            self.most_commands = SUBMISSION_COMMANDS[0];
        }
        self.cost = self.cost.saturating_add(cost);
        self.commands += 1;
        Ok(())
    }

    pub fn dispatch(
        &mut self,
        dispatch: &Step<'_>,
        pipeline: &Pipeline,
        group: BindGroup,
    ) -> Result<()> {
        self.admit(
            dispatch.cost,
            self.uniforms.as_ref().is_some_and(UniformArena::is_full),
        )?;
        if self.pass.is_none() {
            self.begin_pass(None)?;
        }
        let pass = self.pass.as_mut().expect("opened above");
        if pass.pipeline != Some(pipeline.id) {
            pass.raw.set_pipeline(&pipeline.raw);
            pass.pipeline = Some(pipeline.id);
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
                let offset = uniforms.push(dispatch.params);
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
        self.encoder()?;
        let (staging, position) = self.uploader.stage(&self.gpu.context, len, fill)?;
        open(&mut self.encoder, &self.gpu)
            .copy_buffer_to_buffer(staging, position, buffer, offset, len);
        if self.uploader.room() == 0 {
            self.submit()?;
        }
        Ok(())
    }

    /// Starts what has been recorded.
    pub fn submit(&mut self) -> Result<Submission> {
        if self.sentinel.is_some() && self.encoder.is_some() && self.pass.is_none() {
            self.begin_pass(None)?;
        }
        self.end_pass();
        if let Some(writer) = &mut self.writer {
            self.finished.extend(writer.finish()?);
        }
        (self.cost, self.commands) = (0, 0);
        if self.encoder.is_some() || !self.finished.is_empty() {
            let index = self.hand_over();
            if let Some(writer) = &mut self.writer {
                writer.note_submission(index.as_ref().ok().copied());
            }
            self.submitted.push_back(index?);
            self.most_commands = SUBMISSION_COMMANDS[1].min(2 * self.most_commands);
            // Polling once in a while, not per submission, is enough to bound a long replay.
            if self.submitted.len() == MAX_SUBMISSIONS_IN_FLIGHT {
                let newest_old = self
                    .submitted
                    .drain(..MAX_SUBMISSIONS_IN_FLIGHT / 2)
                    .next_back();
                newest_old.map_or(Ok(()), |submission| self.gpu.context.wait(submission))?;
            }
        }
        Ok(Submission {
            index: self.submitted.back().copied(),
            checks: (self.sentinel.as_ref()).map(|sentinel| sentinel.checks.clone()),
        })
    }

    fn hand_over(&mut self) -> Result<u64> {
        let context = &self.gpu.context;
        if let Some(uniforms) = &mut self.uniforms {
            uniforms.write(context.queue());
        }
        let mut submit = |last: Option<wgpu::CommandEncoder>| {
            self.finished.extend(last.map(wgpu::CommandEncoder::finish));
            let commands = std::mem::take(&mut self.finished);
            (self.uploader).around_submit(context, || context.submit(&commands))
        };
        match (&mut self.sentinel, self.encoder.take()) {
            (Some(sentinel), Some(last)) => {
                sentinel.around_submit(context, last, |last| submit(Some(last)))
            }
            (_, last) => submit(last),
        }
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
