//! Reading device memory through reused staging buffers.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Mutex;

use super::blocks::Blocks;
use super::context::{Context, Mapping};
use super::gate::Gated;
use crate::backend::count;
use crate::error::Result;
use crate::region::Footprint;
use crate::sync::lock;

const CHUNK: u64 = 4 << 20;
/// The device fills this many chunks while the host empties the oldest.
const DEPTH: usize = 4;
/// Fetching a gap of this many bytes is cheaper than starting another copy.
const MAX_GAP: u64 = 1024;
const MAX_COPIES: usize = 4096;

#[derive(Default)]
pub(super) struct Downloader {
    idle: Mutex<Vec<Gated<wgpu::Buffer>>>,
}

/// What goes through one staging buffer.
#[derive(Default)]
struct Chunk {
    /// Ranges of whole words, fetched one behind the other.
    spans: Vec<Range<u64>>,
    len: u64,
    /// The bytes that were asked for, each with its position in the staging buffer.
    wanted: Vec<(Range<u64>, u64)>,
}

impl Chunk {
    /// Takes `part`, which lies within one block, unless there is no room.
    fn add(&mut self, part: Range<u64>, segment: u64) -> bool {
        let words = part.start / 4 * 4..part.end.next_multiple_of(4);
        let extends = |last: &Range<u64>| {
            (last.end - 4..=last.end + MAX_GAP).contains(&words.start)
                && last.start / segment == words.start / segment
        };
        let is_full = self.spans.len() == MAX_COPIES;
        let last = self.spans.last_mut().filter(|last| extends(last));
        let growth = words.end - last.as_ref().map_or(words.start, |last| last.end);
        if is_full || self.len + growth > CHUNK {
            return false;
        }
        match last {
            Some(last) => last.end = words.end,
            None => self.spans.push(words.clone()),
        }
        self.len += growth;
        self.wanted
            .push((part.clone(), self.len - (words.end - part.start)));
        true
    }
}

struct Transfer {
    chunk: Chunk,
    staging: Gated<wgpu::Buffer>,
    mapping: Mapping,
}

impl Downloader {
    pub fn read(
        &self,
        context: &Context,
        blocks: &Blocks,
        pieces: &[Footprint],
        sink: &mut dyn FnMut(u64, &[u8]),
    ) -> Result<()> {
        let bytes = pieces.iter().map(Footprint::size).sum();
        count(&context.counters.downloaded_bytes, bytes);
        let mut transfers = VecDeque::new();
        let mut chunk = Chunk::default();
        for mut run in pieces.iter().flat_map(|piece| piece.runs()) {
            while !run.is_empty() {
                let part = blocks.first_part(&run, CHUNK - run.start % 4);
                if chunk.add(part.clone(), blocks.extent.segment) {
                    run.start = part.end;
                    continue;
                }
                transfers.push_back(self.start(context, blocks, std::mem::take(&mut chunk))?);
                if transfers.len() == DEPTH {
                    transfers
                        .drain(..1)
                        .try_for_each(|oldest| self.finish(context, oldest, sink))?;
                }
            }
        }
        if chunk.len > 0 {
            transfers.push_back(self.start(context, blocks, chunk)?);
        }
        transfers
            .into_iter()
            .try_for_each(|transfer| self.finish(context, transfer, sink))
    }

    fn start(&self, context: &Context, blocks: &Blocks, chunk: Chunk) -> Result<Transfer> {
        let idle = lock(&self.idle).pop();
        let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
        let staging = idle.map_or_else(|| context.create_buffer(CHUNK, usage), Ok)?;
        let submission = context.call(|| {
            let mut encoder = context.device().create_command_encoder(&Default::default());
            let mut position = 0;
            for span in &chunk.spans {
                let (block, offset) = blocks.locate(span.start);
                let len = span.end - span.start;
                encoder.copy_buffer_to_buffer(&block.buffer, offset, &staging, position, len);
                position += len;
            }
            context.submit(encoder)
        })?;
        let mapping = context.map(&staging, wgpu::MapMode::Read, chunk.len, submission)?;
        Ok(Transfer {
            chunk,
            staging,
            mapping,
        })
    }

    fn finish(
        &self,
        context: &Context,
        transfer: Transfer,
        sink: &mut dyn FnMut(u64, &[u8]),
    ) -> Result<()> {
        let Transfer {
            chunk,
            staging,
            mapping,
        } = transfer;
        context.wait_mapped(&mapping)?;
        context.read_mapped(&staging, chunk.len, |bytes| {
            for (range, position) in chunk.wanted {
                sink(
                    range.start,
                    &bytes[position as usize..][..(range.end - range.start) as usize],
                );
            }
        })?;
        let mut idle = lock(&self.idle);
        if idle.len() < 2 * DEPTH {
            idle.push(staging);
        }
        Ok(())
    }
}
