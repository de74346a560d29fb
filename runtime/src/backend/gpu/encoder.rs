//! The ordered stream of a wgpu device.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;
use wycl_shaders::{Extent, Memory, View};

use super::bind_groups::{BindGroups, Window};
use super::blocks::{Blocks, Heap};
use super::context::{Context, Mapping};
use super::gate::Gated;
use super::recorder::Recorder;
use super::stamps::Stamps;
use super::{Compiled, Gpu, upload};
use crate::backend::{Allocation, Batch, Encoder, HostBytes, Lowered, count, downcast};
use crate::error::Result;
use crate::op::{Builtin, Op};
use crate::process::Process;
use crate::region::Footprint;

/// Commands of one batch are reported together, so a batch ends past this cost.
const BATCH_COST: u64 = 1 << 28;

pub(super) struct GpuEncoder {
    stream: Gated<Stream>,
    context: Arc<Context>,
}

struct Stream {
    recorder: Recorder,
    bind_groups: BindGroups,
    stamps: Option<Stamps>,
    batch_cost: u64,
    heap: Arc<Heap>,
    gpu: Arc<Gpu>,
}

impl GpuEncoder {
    pub fn new(gpu: Arc<Gpu>) -> Self {
        let context = gpu.context.clone();
        let stream = context.gated(Stream {
            recorder: Recorder::new(gpu.clone()),
            bind_groups: BindGroups::new(),
            stamps: None,
            batch_cost: 0,
            heap: Heap::new(context.clone()),
            gpu,
        });
        Self { stream, context }
    }

    fn call<T>(&mut self, calls: impl FnOnce(&mut Stream) -> Result<T>) -> Result<T> {
        self.context.call(|| calls(&mut self.stream))
    }
}

impl Encoder for GpuEncoder {
    fn allocate(&mut self, extent: Extent) -> Result<Allocation> {
        Ok(Arc::new(self.call(|stream| stream.allocate(extent))?))
    }

    fn write(
        &mut self,
        allocation: &Allocation,
        piece: &Footprint,
        source: Option<&HostBytes>,
    ) -> Result<()> {
        let blocks = downcast(allocation)?;
        self.call(|stream| match source {
            Some(source) => stream.upload(blocks, piece, source),
            None => stream.zero(blocks, piece),
        })
    }

    fn run(&mut self, op: &Lowered, operands: &[Allocation]) -> Result<()> {
        let operands = operands
            .iter()
            .map(downcast)
            .collect::<Result<SmallVec<[_; 4]>>>()?;
        self.call(|stream| stream.run(downcast(op)?, &operands))
    }

    fn stamp(&mut self) -> Result<()> {
        self.call(|stream| {
            let stamps = match &mut stream.stamps {
                Some(stamps) => stamps,
                none => none.insert(Stamps::new(&stream.gpu.context)?),
            };
            stream.recorder.begin_pass(Some(stamps.next()));
            Ok(())
        })
    }

    fn is_full(&self) -> bool {
        self.stream.batch_cost >= BATCH_COST
    }

    fn flush(&mut self) -> Result<Arc<dyn Batch>> {
        self.stream.batch_cost = 0;
        let stamps = self.stream.stamps.take();
        self.call(|stream| {
            let context = stream.gpu.context.clone();
            if let Some(stamps) = &stamps {
                stamps.resolve(stream.recorder.encoder());
            }
            let submission = stream.recorder.submit()?;
            let stamps = match stamps.zip(submission) {
                Some((stamps, submission)) => Some((stamps.map(&context, submission)?, stamps)),
                None => None,
            };
            Ok(Arc::new(Submitted {
                submission,
                stamps,
                context,
            }) as _)
        })
    }
}

impl Stream {
    fn allocate(&mut self, extent: Extent) -> Result<Blocks> {
        self.heap.allocate(extent, |freed, is_needed_now| {
            self.bind_groups.purge(&freed);
            drop(freed);
            // wgpu frees a buffer when the last submission that uses it has ended.
            if is_needed_now && let Some(submission) = self.recorder.submit()? {
                self.gpu.context.wait(submission)?;
            }
            Ok(())
        })
    }

    fn scratch(&mut self, len: u64) -> Result<Blocks> {
        let segment = self.gpu.context.profile.max_allocation;
        self.allocate(Extent { len, segment })
    }

    fn run(&mut self, Compiled { plan, pipelines }: &Compiled, operands: &[&Blocks]) -> Result<()> {
        let mut scratch = SmallVec::<[_; 2]>::new();
        for &len in &plan.scratch {
            scratch.push(self.scratch(len)?);
        }
        for (dispatch, pipeline) in plan.dispatches.iter().zip(pipelines) {
            let windows: SmallVec<[_; 4]> = (dispatch.bindings.iter())
                .map(|binding| {
                    let (block, offset) = match binding.memory {
                        Memory::Operand(index) => operands[index as usize].locate(binding.offset),
                        Memory::Scratch(index) => scratch[index as usize].locate(binding.offset),
                    };
                    Window {
                        block,
                        offset,
                        size: binding.size,
                    }
                })
                .collect();
            let group = self
                .bind_groups
                .get(&self.gpu.context, &pipeline.layout, &windows)?;
            self.recorder.dispatch(dispatch, pipeline, group)?;
            self.batch_cost = self.batch_cost.saturating_add(dispatch.cost);
        }
        Ok(())
    }

    fn run_builtin(&mut self, builtin: Builtin<View>, operands: &[&Blocks]) -> Result<()> {
        let extents: SmallVec<[_; 2]> = operands.iter().map(|blocks| blocks.extent).collect();
        let compiled = self.gpu.compile_op(&Op::Builtin(builtin), &extents)?;
        self.run(&compiled, operands)
    }

    fn zero(&mut self, blocks: &Blocks, piece: &Footprint) -> Result<()> {
        let dst = piece.view(Memory::Operand(0), piece.unit(4));
        self.run_builtin(
            Builtin::Fill {
                dst,
                pattern: [0; 16],
            },
            &[blocks],
        )
    }

    fn upload(&mut self, blocks: &Blocks, piece: &Footprint, source: &HostBytes) -> Result<()> {
        let bytes = piece.size();
        count(&self.gpu.context.counters.uploaded_bytes, bytes);
        self.batch_cost = self.batch_cost.saturating_add(bytes);
        // Copies move whole words. Past the end of the buffer there is only padding to overwrite.
        let (start, end) = (piece.start, piece.end());
        let words_end = if end == blocks.extent.len {
            end
        } else {
            end / 4 * 4
        };
        let words = start.next_multiple_of(4)..words_end;
        if !piece.is_contiguous() || words.is_empty() {
            return self.scatter(blocks, piece, source);
        }
        self.stream_in(
            blocks,
            words.start,
            &Footprint::range(words.clone()),
            source,
        )?;
        let edges = [start..words.start, words.end..end].map(Footprint::range);
        (edges.iter().filter(|edge| !edge.is_empty()))
            .try_for_each(|edge| self.scatter(blocks, edge, source))
    }

    /// Uploads `piece` packed, and lets a kernel put its bytes in place.
    fn scatter(&mut self, blocks: &Blocks, piece: &Footprint, source: &HostBytes) -> Result<()> {
        let packed = self.scratch(piece.size())?;
        self.stream_in(&packed, 0, piece, source)?;
        let dst = piece.view(Memory::Operand(0), piece.unit(4));
        let src = View::contiguous(Memory::Operand(1), 0, dst.width, &dst.shape);
        self.run_builtin(Builtin::Copy { dst, src }, &[blocks, &packed])
    }

    /// Writes the bytes of `piece` one behind the other from `position`, a multiple of 4. The last
    /// word is padded with arbitrary bytes.
    fn stream_in(
        &mut self,
        blocks: &Blocks,
        position: u64,
        piece: &Footprint,
        source: &HostBytes,
    ) -> Result<()> {
        let mut runs = piece.runs();
        let mut run: Range<u64> = 0..0;
        let mut left = position..position + piece.size();
        while !left.is_empty() {
            let part = blocks.first_part(&left, upload::CHUNK);
            left.start = part.end;
            let (block, offset) = blocks.locate(part.start);
            let len = part.end - part.start;
            self.recorder.upload(
                (&block.buffer, offset),
                len.next_multiple_of(4),
                |mut staging| {
                    let mut filled = 0;
                    while filled < len {
                        if run.is_empty() {
                            run = runs.next().expect("the runs add up to the size");
                        }
                        let taken = (len - filled).min(run.end - run.start);
                        // SAFETY: the command being encoded holds these bytes, so nothing writes them.
                        let bytes = unsafe { source.slice(run.start..run.start + taken) };
                        let mut part = staging.slice(filled as usize..(filled + taken) as usize);
                        let dst = part.as_raw_element_ptr().as_ptr();
                        // SAFETY: `part` is borrowed exclusively, and is as long as `bytes`.
                        unsafe { Process::current().copier.copy_to_raw(bytes, dst) };
                        run.start += taken;
                        filled += taken;
                    }
                },
            )?;
        }
        Ok(())
    }
}

struct Submitted {
    submission: Option<u64>,
    stamps: Option<(Mapping, Stamps)>,
    context: Arc<Context>,
}

impl Batch for Submitted {
    fn wait(&self, timeout: Duration) -> Result<bool> {
        match self.submission {
            None => Ok(true),
            Some(submission) if timeout.is_zero() => self.context.has_ended(submission),
            Some(submission) => self.context.poll(submission, timeout),
        }
    }

    fn stamps(&self) -> Result<Vec<u64>> {
        match &self.stamps {
            Some((mapping, stamps)) => stamps.read(&self.context, mapping),
            None => Ok(Vec::new()),
        }
    }
}
