//! Recording past wgpu's core, on an API where we can do that ourselves.
//!
//! The core checks and tracks each dispatch again, which takes longer than a small kernel, and it
//! puts in a barrier for each buffer where one would serve many. It still submits all the work.

use std::any::Any;
use std::sync::Arc;

use super::bind_groups::Window;
use super::blocks::Block;
use super::context::Context;
use super::params::Params;
use crate::backend::driver::{Code, Pipeline, Step};
use crate::error::Result;
use crate::region::Footprint;

/// The most bytes in a transfer that needs no staging buffer.
pub(super) const SMALL_TRANSFER: u64 = 16 << 10;

/// What a shortcut keeps of a block.
pub(super) type RawBlock = Arc<dyn Any + Send + Sync>;

/// All methods must be called inside `Context::call`.
pub(super) trait Shortcut: Send + Sync {
    /// A buffer that the core takes for written, since it never sees our writes.
    fn create_block(&self, size: u64) -> Result<(wgpu::Buffer, RawBlock)>;

    fn compile(&self, code: Code, params: Params) -> Result<Pipeline>;

    /// Hands `sink` the bytes of `piece` if they have come to the host already.
    fn read(
        &self,
        block: &Block,
        piece: &Footprint,
        sink: &mut dyn FnMut(u64, &[u8]),
    ) -> Result<bool>;

    fn writer(self: Arc<Self>) -> Result<Box<dyn Writer>>;
}

/// Records command buffers that are ordered against all before and after them.
pub(super) trait Writer: Send {
    fn dispatch(&mut self, step: &Step<'_>, windows: &[Window<'_>]) -> Result<()>;

    /// Stores whole words, [`SMALL_TRANSFER`] bytes at most.
    fn upload(&mut self, block: &Block, offset: u64, bytes: &[u8]) -> Result<()>;

    /// Ends its command buffer, if one is open, since other work follows that may write any block.
    fn give_way(&mut self) -> Result<Option<wgpu::CommandBuffer>>;

    /// Ends its command buffer, if one is open, as the last of a submission.
    fn finish(&mut self) -> Result<Option<wgpu::CommandBuffer>>;

    /// Must follow each attempt to submit, with its index if it is known to have succeeded.
    fn note_submission(&mut self, index: Option<u64>);

    /// Forgets blocks that leave the pool.
    fn purge(&mut self, freed: &[Block]);
}

/// The shortcut for `context`, if it has one.
pub(super) fn open(context: &Arc<Context>) -> Result<Option<Arc<dyn Shortcut>>> {
    // An application's passes get their barriers from what the core has tracked.
    if context.is_adopted
        || context.profile.max_immediates == 0
        || super::sentinel::is_needed(context)
    {
        return Ok(None);
    }
    #[cfg(any(windows, target_os = "linux"))]
    return context.call(|| super::vulkan::open(context));
    #[cfg(not(any(windows, target_os = "linux")))]
    Ok(None)
}
