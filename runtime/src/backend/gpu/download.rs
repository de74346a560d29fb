//! Reading device memory through reused staging buffers.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Mutex, RwLock, RwLockWriteGuard};

use super::blocks::Blocks;
use super::context::{Context, Mapping};
use super::gate::Gated;
use super::sentinel;
use crate::error::{ErrorCode, Result};
use crate::region::Footprint;
use crate::sync::{lock, read_lock, write_lock};

/// With its head it stays within 4 MiB, so that staging buffers fill the allocator's blocks.
const CHUNK: u64 = (4 << 20) - 4096;
/// The device fills this many chunks while the host empties the oldest.
const DEPTH: usize = 4;
/// Fetching a gap of this many bytes is cheaper than starting another copy.
const MAX_GAP: u64 = 1024;
const MAX_COPIES: usize = 4096;

/// A staging buffer starts with a word for the sentinel.
const HEAD: u64 = 16;

pub(super) struct Downloader {
    idle: Mutex<Vec<Staging>>,
    /// Shared by the reads in progress.
    reading: RwLock<()>,
    /// The words 1 and 2, if copies must prove that they ran. A staging buffer gets them in turn.
    tokens: Option<Gated<wgpu::Buffer>>,
}

struct Staging {
    buffer: Gated<wgpu::Buffer>,
    token: u32,
}

impl Staging {
    fn new(context: &Context) -> Result<Self> {
        let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
        let buffer = context.create_buffer(HEAD + CHUNK, usage)?;
        Ok(Self { buffer, token: 0 })
    }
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
    staging: Staging,
    mapping: Mapping,
}

impl Downloader {
    pub fn new(context: &Context) -> Result<Self> {
        let tokens = || {
            let usage = wgpu::BufferUsages::COPY_SRC | wgpu::BufferUsages::COPY_DST;
            let tokens = context.create_buffer(8, usage)?;
            context.call(|| {
                (context.queue()).write_buffer(&tokens, 0, bytemuck::bytes_of(&[1u32, 2]));
                Ok(tokens)
            })
        };
        Ok(Self {
            // Moving buffers out of the way must work when no memory is left.
            idle: Mutex::new(vec![Staging::new(context)?]),
            reading: RwLock::new(()),
            tokens: sentinel::is_needed(context).then(tokens).transpose()?,
        })
    }

    pub fn read(
        &self,
        context: &Context,
        blocks: &Blocks,
        pieces: &[Footprint],
        sink: &mut dyn FnMut(u64, &[u8]),
    ) -> Result<()> {
        let (mut transfers, mut reading) = (VecDeque::new(), Some(read_lock(&self.reading)));
        let take = || lock(&self.idle).pop();
        let mut send = |chunk| {
            let staging = match take().map_or_else(|| Staging::new(context), Ok) {
                Err(error) if error.code() == ErrorCode::MemoryAllocation => {
                    match transfers.pop_front() {
                        Some(oldest) => self.finish(context, oldest, sink)?,
                        None => {
                            // Other reads have all the staging buffers, until they end.
                            reading = None;
                            let alone = write_lock(&self.reading);
                            let staging = take();
                            reading = Some(RwLockWriteGuard::downgrade(alone));
                            staging.ok_or(error)?
                        }
                    }
                }
                staging => staging?,
            };
            transfers.push_back(self.start(context, blocks, chunk, staging)?);
            match transfers.len() {
                DEPTH => self.finish_all(context, transfers.drain(..1), sink),
                _ => Ok(()),
            }
        };
        let mut chunk = Chunk::default();
        for mut run in pieces.iter().flat_map(|piece| piece.runs()) {
            while !run.is_empty() {
                let part = blocks.first_part(&run, CHUNK - run.start % 4);
                if chunk.add(part.clone(), blocks.extent.segment) {
                    run.start = part.end;
                } else {
                    send(std::mem::take(&mut chunk))?;
                }
            }
        }
        if chunk.len > 0 {
            send(chunk)?;
        }
        self.finish_all(context, transfers.into_iter(), sink)
    }

    fn start(
        &self,
        context: &Context,
        blocks: &Blocks,
        chunk: Chunk,
        mut staging: Staging,
    ) -> Result<Transfer> {
        let submission = context.call(|| {
            let mut encoder = context.device().create_command_encoder(&Default::default());
            let mut position = HEAD;
            for span in &chunk.spans {
                let (block, offset) = blocks.locate(span.start);
                let len = span.end - span.start;
                encoder.copy_buffer_to_buffer(
                    &block.buffer,
                    offset,
                    &staging.buffer,
                    position,
                    len,
                );
                position += len;
            }
            if let Some(tokens) = &self.tokens {
                let next = staging.token % 2;
                encoder.copy_buffer_to_buffer(tokens, u64::from(next) * 4, &staging.buffer, 0, 4);
                staging.token = next + 1;
            }
            context.submit(&[encoder.finish()])
        })?;
        let mapping = context.map(
            &staging.buffer,
            wgpu::MapMode::Read,
            HEAD + chunk.len,
            submission,
        )?;
        Ok(Transfer {
            chunk,
            staging,
            mapping,
        })
    }

    fn finish_all(
        &self,
        context: &Context,
        transfers: impl Iterator<Item = Transfer>,
        sink: &mut dyn FnMut(u64, &[u8]),
    ) -> Result<()> {
        for transfer in transfers {
            let staging = self.finish(context, transfer, sink)?;
            let mut idle = lock(&self.idle);
            if idle.len() < 2 * DEPTH {
                idle.push(staging);
            }
        }
        Ok(())
    }

    fn finish(
        &self,
        context: &Context,
        transfer: Transfer,
        sink: &mut dyn FnMut(u64, &[u8]),
    ) -> Result<Staging> {
        let Transfer {
            chunk,
            staging,
            mapping,
        } = transfer;
        context.wait_mapped(&mapping)?;
        let has_run = context.read_mapped(&staging.buffer, HEAD + chunk.len, |bytes| {
            let has_run = bytes[..4] == staging.token.to_le_bytes();
            for (range, position) in chunk.wanted.into_iter().filter(|_| has_run) {
                let start = (HEAD + position) as usize;
                sink(
                    range.start,
                    &bytes[start..][..(range.end - range.start) as usize],
                );
            }
            has_run
        })?;
        has_run
            .then_some(staging)
            .ok_or_else(|| sentinel::failure(context))
    }
}
