//! Bind groups, kept for as long as the blocks that they name.

use std::num::NonZeroU64;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::blocks::Block;
use super::context::Context;
use super::gate::Gated;
use super::pipeline::Layout;
use crate::backend::cache::Cache;
use crate::backend::driver::Signature;
use crate::error::Result;

const GROUPS_PER_GENERATION: usize = 4096;

/// The part of a block behind one binding.
pub(super) struct Window<'a> {
    pub block: &'a Block,
    pub offset: u64,
    pub size: u64,
}

/// The layout, and the block id, offset and size of each window.
type Key = (Signature, SmallVec<[[u64; 3]; 4]>);

pub(super) type BindGroup = Arc<Gated<wgpu::BindGroup>>;

pub(super) fn create(
    context: &Context,
    layout: &Layout,
    windows: &[Window<'_>],
) -> Result<BindGroup> {
    let entries: SmallVec<[_; 4]> = (0..)
        .zip(windows)
        .map(|(binding, window)| wgpu::BindGroupEntry {
            binding,
            resource: wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                buffer: &window.block.buffer,
                offset: window.offset,
                size: NonZeroU64::new(window.size),
            }),
        })
        .collect();
    let descriptor = wgpu::BindGroupDescriptor {
        label: None,
        layout: &layout.raw,
        entries: &entries,
    };
    context.create(
        || "a bind group".into(),
        |device| Arc::new(context.gated(device.create_bind_group(&descriptor))),
    )
}

pub(super) struct BindGroups<G>(Cache<Key, G>);

impl<G: Clone> BindGroups<G> {
    pub fn new() -> Self {
        Self(Cache::new(GROUPS_PER_GENERATION))
    }

    pub fn get(
        &mut self,
        signature: Signature,
        windows: &[Window<'_>],
        create: impl FnOnce() -> Result<G>,
    ) -> Result<G> {
        let names = windows
            .iter()
            .map(|window| [window.block.id, window.offset, window.size]);
        let key = (signature, names.collect());
        if let Some(group) = self.0.get(&key) {
            return Ok(group);
        }
        let group = create()?;
        self.0.insert(key, group.clone());
        Ok(group)
    }

    /// A bind group keeps its buffers alive, so those of freed blocks must go.
    pub fn purge(&mut self, freed: &[Block]) {
        if !freed.is_empty() {
            let freed: FxHashSet<_> = freed.iter().map(|block| block.id).collect();
            self.0
                .retain(|(_, windows)| !windows.iter().any(|window| freed.contains(&window[0])));
        }
    }
}
