//! How the parameters of a dispatch reach its shader: as immediates, or else in a uniform buffer.

use std::num::NonZeroU64;

use super::context::Context;
use super::gate::Gated;
use crate::error::Result;

pub(super) const UNIFORM_GROUP: u32 = 1;

/// The most that one dispatch has.
pub(super) const WINDOW: usize = 16 << 10;
/// The bytes of parameters that one submission holds.
const CAPACITY: usize = 256 << 10;
/// No device asks for more than this alignment of a uniform binding.
const ALIGNMENT: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Params {
    None,
    Immediate { words: usize },
    Uniform,
}

impl Params {
    pub fn immediate_size(self) -> u32 {
        match self {
            Self::Immediate { words } => words as u32 * 4,
            _ => 0,
        }
    }
}

/// Moves the module's `var<immediate>` to a uniform buffer if it cannot stay.
pub(super) fn place(module: &mut naga::Module, max_immediates: u32) -> Params {
    let found = module
        .global_variables
        .iter()
        .find(|(_, v)| v.space == naga::AddressSpace::Immediate);
    let Some((handle, variable)) = found else {
        return Params::None;
    };
    let size = module.types[variable.ty].inner.size(module.to_ctx());
    if size <= max_immediates && suits_immediates(module, variable.ty) {
        return Params::Immediate {
            words: size.div_ceil(4) as usize,
        };
    }
    let variable = &mut module.global_variables[handle];
    variable.space = naga::AddressSpace::Uniform;
    variable.binding = Some(naga::ResourceBinding {
        group: UNIFORM_GROUP,
        binding: 0,
    });
    Params::Uniform
}

/// WGSL allows no arrays in immediates, and 16-bit members need a Vulkan feature that wgpu leaves off.
fn suits_immediates(module: &naga::Module, ty: naga::Handle<naga::Type>) -> bool {
    match &module.types[ty].inner {
        naga::TypeInner::Struct { members, .. } => members
            .iter()
            .all(|member| suits_immediates(module, member.ty)),
        naga::TypeInner::Array { .. } => false,
        inner => inner.scalar().is_some_and(|scalar| scalar.width >= 4),
    }
}

/// One uniform buffer for the parameters of a whole submission, written just ahead of it.
pub(super) struct UniformArena {
    buffer: Gated<wgpu::Buffer>,
    pub group: Gated<wgpu::BindGroup>,
    pending: Vec<u8>,
}

impl UniformArena {
    pub fn new(context: &Context, layout: &wgpu::BindGroupLayout) -> Result<Self> {
        let usage = wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST;
        let buffer = context.create_buffer((CAPACITY + WINDOW) as u64, usage)?;
        let window = wgpu::BufferBinding {
            buffer: &buffer,
            offset: 0,
            size: NonZeroU64::new(WINDOW as u64),
        };
        let descriptor = wgpu::BindGroupDescriptor {
            label: None,
            layout,
            entries: &[wgpu::BindGroupEntry {
                binding: 0,
                resource: wgpu::BindingResource::Buffer(window),
            }],
        };
        let group = context.create(
            || "the bind group of parameters".into(),
            |device| context.gated(device.create_bind_group(&descriptor)),
        )?;
        Ok(Self {
            buffer,
            group,
            pending: Vec::new(),
        })
    }

    pub fn is_full(&self) -> bool {
        self.pending.len() >= CAPACITY
    }

    /// Returns the dynamic offset of `params`.
    pub fn push(&mut self, params: &[u32]) -> u32 {
        let offset = self.pending.len().next_multiple_of(ALIGNMENT);
        self.pending.resize(offset, 0);
        self.pending.extend_from_slice(bytemuck::cast_slice(params));
        offset as u32
    }

    /// The write lands after all earlier submissions and before the next, so one buffer serves all.
    pub fn write(&mut self, queue: &wgpu::Queue) {
        if !self.pending.is_empty() {
            queue.write_buffer(&self.buffer, 0, &self.pending);
            self.pending.clear();
        }
    }
}
