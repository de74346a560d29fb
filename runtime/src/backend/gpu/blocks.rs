//! Device memory: pooled wgpu buffers, one or several to an allocation.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use smallvec::SmallVec;
use wycl_shaders::Extent;

use super::adopted::check_usable;
use super::context::Context;
use super::gate::Gated;
use super::shortcut::{RawBlock, Shortcut};
use crate::backend::driver::Activity;
use crate::backend::pool::{Pool, size_class};
use crate::backend::{Allocation, count, downcast};
use crate::error::{ErrorCode, Result, ensure, error};
use crate::sync::{lock, unique_id};

pub(super) struct Block {
    pub id: u64,
    pub buffer: Gated<wgpu::Buffer>,
    #[cfg_attr(not(any(windows, target_os = "linux")), allow(dead_code))]
    pub raw: Option<RawBlock>,
    pub size: u64,
}

pub(super) struct Heap {
    pool: Mutex<Pool<Block>>,
    /// Dropped blocks that are not for the pool, until the stream forgets their bind groups.
    strays: Mutex<Vec<Block>>,
    limit: AtomicU64,
    allocations: AtomicU64,
    /// See [`Activity::refused_bytes`].
    refused_bytes: AtomicU64,
    shortcut: Option<Arc<dyn Shortcut>>,
    context: Arc<Context>,
}

/// The blocks that hold one buffer. They go back to the pool when this is dropped.
pub(super) struct Blocks {
    blocks: SmallVec<[Block; 1]>,
    pub extent: Extent,
    /// Whether the one block is an application's.
    is_wrapped: bool,
    /// Whether an application has had the one block, and so may have destroyed it.
    is_exposed: AtomicBool,
    heap: Arc<Heap>,
}

impl Heap {
    pub fn new(
        context: Arc<Context>,
        shortcut: Option<Arc<dyn Shortcut>>,
        limit: u64,
    ) -> Arc<Self> {
        Arc::new(Self {
            pool: Mutex::new(Pool::new()),
            strays: Mutex::default(),
            limit: limit.into(),
            allocations: 0.into(),
            refused_bytes: 0.into(),
            shortcut,
            context,
        })
    }

    pub fn activity(&self) -> Activity {
        let [used_bytes, idle_bytes, peak_used_bytes] = lock(&self.pool).bytes();
        Activity {
            submissions: 0,
            allocations: self.allocations.load(Relaxed),
            used_bytes,
            idle_bytes,
            peak_used_bytes,
            refused_bytes: self.refused_bytes.load(Relaxed),
        }
    }

    /// Sets the limit, and takes all idle blocks out of the pool.
    pub fn trim(&self, limit: u64) -> Vec<Block> {
        self.limit.store(limit, Relaxed);
        lock(&self.pool).shrink_to(0)
    }

    /// `release` is given blocks that leave the pool, and whether their memory is needed right now.
    pub fn allocate(
        self: &Arc<Self>,
        extent: Extent,
        mut release: impl FnMut(Vec<Block>, bool) -> Result<()>,
    ) -> Result<Blocks> {
        // Software drivers allocate lazily, and would take hours to agree to an absurd size.
        const MAX_BLOCKS: u64 = 1 << 16;
        let block_count = extent.len.div_ceil(extent.segment).max(1);
        ensure!(
            block_count <= MAX_BLOCKS,
            MemoryAllocation,
            "{} bytes need more than {MAX_BLOCKS} device allocations",
            extent.len
        );
        let peak = (block_count > 1).then(|| self.activity().peak_used_bytes);
        let mut allocation = Blocks {
            blocks: SmallVec::new(),
            extent,
            is_wrapped: false,
            is_exposed: AtomicBool::new(false),
            heap: self.clone(),
        };
        for index in 0..block_count {
            let bytes = (extent.len - index * extent.segment).min(extent.segment);
            // Under a limit, rounding up could leave no room for the rest of a command that fits.
            let size = match self.limit.load(Relaxed) {
                u64::MAX => size_class(bytes, self.context.profile.max_allocation),
                _ => bytes.max(1).next_multiple_of(256),
            };
            let pooled = lock(&self.pool).take(size);
            match pooled.map_or_else(|| self.create(size, bytes, &mut release), Ok) {
                Ok(block) => allocation.blocks.push(block),
                Err(error) => {
                    // The blocks taken so far may be all the memory that the device has.
                    drop(allocation);
                    peak.inspect(|&peak| lock(&self.pool).reset_peak(peak));
                    let idle = lock(&self.pool).shrink_to(0);
                    return release(idle, true).and(Err(error));
                }
            }
        }
        Ok(allocation)
    }

    /// An application's buffer, which counts towards no limit.
    pub fn wrap(self: &Arc<Self>, buffer: &wgpu::Buffer) -> Blocks {
        let block = Block {
            id: unique_id(),
            buffer: self.context.gated(buffer.clone()),
            raw: None,
            size: buffer.size(),
        };
        Blocks {
            extent: self.context.profile.extent(block.size, 1),
            blocks: [block].into(),
            is_wrapped: true,
            is_exposed: AtomicBool::new(true),
            heap: self.clone(),
        }
    }

    pub fn take_strays(&self) -> Vec<Block> {
        std::mem::take(&mut lock(&self.strays))
    }

    /// A block of `size` for `bytes`.
    fn create(
        &self,
        size: u64,
        bytes: u64,
        release: &mut impl FnMut(Vec<Block>, bool) -> Result<()>,
    ) -> Result<Block> {
        let (limit, [used, ..]) = (self.limit.load(Relaxed), lock(&self.pool).bytes());
        if used + size > limit {
            self.refused_bytes.store(used + size, Relaxed);
            return Err(error!(
                MemoryAllocation,
                "{bytes} bytes do not fit beside the {used} that the command needs as well, under \
                 the memory limit of {limit}"
            ));
        }
        let mut pool = lock(&self.pool);
        let mut surplus = pool.make_room(size);
        surplus.extend(pool.shrink_to(limit - used - size));
        drop(pool);
        let is_needed_now = limit != u64::MAX && !surplus.is_empty();
        release(surplus, is_needed_now)?;
        let create = || self.create_buffer(size);
        let (buffer, raw) = match create() {
            Err(error) if error.code() == ErrorCode::MemoryAllocation => {
                let idle = lock(&self.pool).shrink_to(0);
                release(idle, true)?;
                create().inspect_err(|_| self.refused_bytes.store(used + size, Relaxed))?
            }
            outcome => outcome?,
        };
        count(&self.allocations, 1);
        self.refused_bytes.store(0, Relaxed);
        lock(&self.pool).note_new(size);
        Ok(Block {
            id: unique_id(),
            buffer,
            raw,
            size,
        })
    }

    fn create_buffer(&self, size: u64) -> Result<(Gated<wgpu::Buffer>, Option<RawBlock>)> {
        let Some(shortcut) = &self.shortcut else {
            let usage = self.context.block_usages();
            return Ok((self.context.create_buffer(size, usage)?, None));
        };
        self.context.call(|| {
            let (buffer, raw) = shortcut.create_block(size)?;
            Ok((self.context.gated(buffer), Some(raw)))
        })
    }
}

impl Blocks {
    /// Those of `allocation`, unless an application has destroyed them.
    #[inline]
    pub fn usable(allocation: &Allocation) -> Result<&Self> {
        let blocks: &Self = downcast(allocation)?;
        blocks.check().map(|()| blocks)
    }

    #[inline]
    fn check(&self) -> Result<()> {
        match self.is_exposed.load(Relaxed) {
            true => (self.heap.context).call(|| check_usable(&self.blocks[0].buffer)),
            false => Ok(()),
        }
    }

    /// The buffer of its one block, for an application.
    pub fn expose(&self) -> &wgpu::Buffer {
        self.is_exposed.store(true, Relaxed);
        &self.blocks[0].buffer
    }

    /// Its block, unless it has several.
    pub fn only(&self) -> Option<&Block> {
        self.blocks.first().filter(|_| self.blocks.len() == 1)
    }

    /// The block that holds the byte at `position`, and where in it that byte lies.
    pub fn locate(&self, position: u64) -> (&Block, u64) {
        let segment = self.extent.segment;
        (
            &self.blocks[(position / segment) as usize],
            position % segment,
        )
    }

    /// The start of `range`, cut at the end of its block and at `most` bytes.
    pub fn first_part(&self, range: &Range<u64>, most: u64) -> Range<u64> {
        let in_block = self.extent.segment - range.start % self.extent.segment;
        range.start..range.end.min(range.start + most.min(in_block))
    }
}

impl Drop for Blocks {
    fn drop(&mut self) {
        if self.heap.context.is_shut() {
            // In a forked child the pool's lock may be held for ever.
            return;
        }
        if self.is_wrapped || self.check().is_err() {
            if !self.is_wrapped {
                lock(&self.heap.pool).note_gone(self.blocks[0].size);
            }
            return lock(&self.heap.strays).extend(self.blocks.drain(..));
        }
        let mut pool = lock(&self.heap.pool);
        for block in self.blocks.drain(..).rev() {
            pool.give_back(block.size, block);
        }
    }
}
