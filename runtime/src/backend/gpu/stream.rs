//! The ordered stream of a wgpu device.

use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;
use wycl_shaders::Extent;

use super::bind_groups::{self, BindGroup, BindGroups, Window};
use super::blocks::{Block, Blocks};
use super::context::{Context, Mapping};
use super::gate::Gated;
use super::pipeline::Pipeline;
use super::recorder::{Recorder, Submission};
use super::shortcut::SMALL_TRANSFER;
use super::stamps::{self, QuerySet, Stamps};
use super::{Gpu, upload};
use crate::backend::driver::{Gather, Step, Stream};
use crate::backend::{Allocation, Batch, downcast};
use crate::error::Result;

pub(super) struct GpuStream {
    state: Gated<State>,
    gpu: Arc<Gpu>,
}

struct State {
    recorder: Recorder,
    bind_groups: BindGroups<BindGroup>,
    query_set: Option<QuerySet>,
    stamps: Option<Stamps>,
}

impl GpuStream {
    pub fn new(gpu: Arc<Gpu>) -> Result<Self> {
        let state = gpu.context.gated(State {
            recorder: Recorder::new(gpu.clone())?,
            bind_groups: BindGroups::new(),
            query_set: None,
            stamps: None,
        });
        Ok(Self { state, gpu })
    }

    fn call<T>(&mut self, calls: impl FnOnce(&mut State, &Gpu) -> Result<T>) -> Result<T> {
        (self.gpu.context).call(|| calls(&mut self.state, &self.gpu))
    }
}

impl State {
    fn drain(&mut self, context: &Context) -> Result<()> {
        let submission = self.recorder.submit()?;
        while !submission.wait(context, Duration::MAX)? {}
        Ok(())
    }

    fn release_strays(&mut self, gpu: &Gpu) -> Result<()> {
        match gpu.context.is_adopted {
            true => self.release(&gpu.context, gpu.heap.take_strays(), false),
            false => Ok(()),
        }
    }

    fn release(&mut self, context: &Context, freed: Vec<Block>, is_needed_now: bool) -> Result<()> {
        self.bind_groups.purge(&freed);
        self.recorder.purge(&freed);
        drop(freed);
        // wgpu frees a buffer when the last submission that uses it has ended.
        match is_needed_now {
            true => self.drain(context),
            false => Ok(()),
        }
    }
}

impl Stream for GpuStream {
    fn allocate(&mut self, extent: Extent) -> Result<Allocation> {
        let blocks = self.call(|state, gpu| {
            (gpu.heap).allocate(extent, |freed, now| state.release(&gpu.context, freed, now))
        })?;
        Ok(Arc::new(blocks))
    }

    fn upload(&mut self, to: &Allocation, position: u64, mut bytes: Gather<'_>) -> Result<()> {
        let blocks = Blocks::usable(to)?;
        let mut left = position..position + bytes.len();
        self.call(|state, _| {
            while !left.is_empty() {
                let part = blocks.first_part(&left, upload::CHUNK);
                left.start = part.end;
                let (block, offset) = blocks.locate(part.start);
                let len = part.end - part.start;
                if len <= SMALL_TRANSFER
                    && let Some(writer) = state.recorder.writer(len)?
                {
                    let mut words = vec![0; len.next_multiple_of(4) as usize];
                    // SAFETY: `words` is ours, and has `len` bytes.
                    unsafe { bytes.take_into(words.as_mut_ptr(), len) };
                    writer.upload(block, offset, &words)?;
                    continue;
                }
                let fill = |mut staging: wgpu::WriteOnly<'_, [u8]>| {
                    let mut part = staging.slice(..len as usize);
                    // SAFETY: `part` is borrowed exclusively, and has `len` bytes.
                    unsafe { bytes.take_into(part.as_raw_element_ptr().as_ptr(), len) };
                };
                (state.recorder).upload((&block.buffer, offset), len.next_multiple_of(4), fill)?;
            }
            Ok(())
        })
    }

    fn dispatch(&mut self, step: &Step<'_>) -> Result<()> {
        let mut windows = SmallVec::<[_; 4]>::new();
        for &(allocation, position, size) in step.bindings {
            let (block, offset) = Blocks::usable(allocation)?.locate(position);
            windows.push(Window {
                block,
                offset,
                // An application's buffer lacks the padding that a plan counts on.
                size: size.min(block.size - offset),
            });
        }
        self.call(|state, gpu| {
            if let Some(writer) = state.recorder.writer(step.cost)? {
                return writer.dispatch(step, &windows);
            }
            let pipeline: &Pipeline = downcast(step.pipeline)?;
            let create = || bind_groups::create(&gpu.context, &pipeline.layout, &windows);
            let group = (state.bind_groups).get(pipeline.layout.signature, &windows, create)?;
            state.recorder.dispatch(step, pipeline, group)
        })
    }

    fn stamp(&mut self) -> Result<()> {
        self.call(|state, gpu| {
            let set = match &mut state.query_set {
                Some(set) => set,
                none => none.insert(stamps::create_query_set(&gpu.context)?),
            };
            let stamps = match &mut state.stamps {
                Some(stamps) => stamps,
                none => none.insert(Stamps::new(&gpu.context, set.clone())?),
            };
            state.recorder.begin_pass(Some(stamps.next()))
        })
    }

    fn flush(&mut self) -> Result<Arc<dyn Batch>> {
        let stamps = self.state.stamps.take();
        self.call(|state, gpu| {
            state.release_strays(gpu)?;
            if let Some(stamps) = &stamps {
                stamps.resolve(state.recorder.encoder()?);
            }
            let submission = state.recorder.submit()?;
            let stamps = match stamps.zip(submission.index) {
                Some((stamps, index)) => Some((stamps.map(&gpu.context, index)?, stamps)),
                None => None,
            };
            Ok(Arc::new(Submitted {
                submission,
                stamps,
                context: gpu.context.clone(),
            }) as _)
        })
    }

    fn start(&mut self) -> Result<bool> {
        self.call(|state, gpu| {
            state.release_strays(gpu)?;
            state.recorder.submit()?.wait(&gpu.context, Duration::ZERO)
        })
    }

    fn drain(&mut self) -> Result<()> {
        self.call(|state, gpu| state.drain(&gpu.context))
    }

    fn trim(&mut self, limit: u64) -> Result<()> {
        self.call(|state, gpu| state.release(&gpu.context, gpu.heap.trim(limit), true))
    }
}

struct Submitted {
    submission: Submission,
    stamps: Option<(Mapping, Stamps)>,
    context: Arc<Context>,
}

impl Batch for Submitted {
    fn wait(&self, timeout: Duration) -> Result<bool> {
        self.submission.wait(&self.context, timeout)
    }

    fn stamps(&self) -> Result<Vec<u64>> {
        match &self.stamps {
            Some((mapping, stamps)) => stamps.read(&self.context, mapping),
            None => Ok(Vec::new()),
        }
    }
}
