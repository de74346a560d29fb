//! Device memory: pooled wgpu buffers, one or several to an allocation.

use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use smallvec::SmallVec;
use wgpu::BufferUsages as Usages;
use wycl_shaders::Extent;

use super::context::Context;
use super::gate::Gated;
use crate::backend::count;
use crate::backend::pool::{Pool, size_class};
use crate::error::{ErrorCode, Result, ensure};
use crate::sync::{lock, unique_id};

pub(super) struct Block {
    pub id: u64,
    pub buffer: Gated<wgpu::Buffer>,
    size: u64,
}

pub(super) struct Heap {
    pool: Mutex<Pool<Block>>,
    context: Arc<Context>,
}

/// The blocks that hold one buffer. They go back to the pool when this is dropped.
pub(super) struct Blocks {
    blocks: SmallVec<[Block; 1]>,
    pub extent: Extent,
    heap: Arc<Heap>,
}

impl Heap {
    pub fn new(context: Arc<Context>) -> Arc<Self> {
        let pool = Mutex::new(Pool::new());
        Arc::new(Self { pool, context })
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
        count(&self.context.counters.live_allocations, 1);
        let mut allocation = Blocks {
            blocks: SmallVec::new(),
            extent,
            heap: self.clone(),
        };
        for index in 0..block_count {
            let bytes = (extent.len - index * extent.segment).min(extent.segment);
            let size = size_class(bytes, self.context.profile.max_allocation);
            let pooled = lock(&self.pool).take(size);
            match pooled.map_or_else(|| self.create(size, &mut release), Ok) {
                Ok(block) => allocation.blocks.push(block),
                Err(error) => {
                    // The blocks taken so far may be all the memory that the device has.
                    drop(allocation);
                    let idle = lock(&self.pool).shrink_to(0);
                    return release(idle, true).and(Err(error));
                }
            }
        }
        Ok(allocation)
    }

    fn create(
        &self,
        size: u64,
        release: &mut impl FnMut(Vec<Block>, bool) -> Result<()>,
    ) -> Result<Block> {
        let surplus = lock(&self.pool).make_room(size);
        release(surplus, false)?;
        let create = || {
            self.context
                .create_buffer(size, Usages::STORAGE | Usages::COPY_SRC | Usages::COPY_DST)
        };
        let buffer = match create() {
            Err(error) if error.code() == ErrorCode::MemoryAllocation => {
                let idle = lock(&self.pool).shrink_to(0);
                release(idle, true)?;
                create()?
            }
            outcome => outcome?,
        };
        count(&self.context.counters.driver_allocations, 1);
        lock(&self.pool).note_new(size);
        Ok(Block {
            id: unique_id(),
            buffer,
            size,
        })
    }
}

impl Blocks {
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
        self.heap
            .context
            .counters
            .live_allocations
            .fetch_sub(1, Ordering::Relaxed);
        let mut pool = lock(&self.heap.pool);
        for block in self.blocks.drain(..).rev() {
            pool.give_back(block.size, block);
        }
    }
}
