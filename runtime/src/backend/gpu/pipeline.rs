//! Compute pipelines and their layouts.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use wycl_shaders::{Binding, Dispatch, Extent, Memory};

use super::context::Context;
use super::gate::Gated;
use super::params::{self, Params};
use crate::backend::compile::{Pipelines, Source};
use crate::error::Result;
use crate::sync::lock;

/// The storage bindings of a pipeline.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Signature {
    count: u32,
    /// Bit `i` is set if binding `i` is `read_write`.
    writable: u32,
}

impl Signature {
    /// wgpu refuses a buffer that one dispatch binds both read-only and writable, even at disjoint
    /// ranges, so bindings that share a block with a writable one become writable too.
    fn of(bindings: &[Binding], segment_of: impl Fn(Memory) -> u64) -> Self {
        let share_a_block = |a: &Binding, b: &Binding| {
            a.memory == b.memory && {
                let segment = segment_of(a.memory);
                a.offset / segment == b.offset / segment
            }
        };
        let mut writable = 0;
        for (index, binding) in bindings.iter().enumerate() {
            if binding.writable
                || bindings
                    .iter()
                    .any(|other| other.writable && share_a_block(binding, other))
            {
                writable |= 1 << index;
            }
        }
        let count = bindings.len() as u32;
        Self { count, writable }
    }

    fn is_writable(self, binding: u32) -> bool {
        self.writable >> binding & 1 == 1
    }
}

pub(super) struct Layout {
    pub signature: Signature,
    pub raw: Gated<wgpu::BindGroupLayout>,
}

pub(super) struct Pipeline {
    pub raw: Gated<wgpu::ComputePipeline>,
    pub layout: Arc<Layout>,
    pub params: Params,
}

pub(super) struct Compiler {
    pipelines: Pipelines<Pipeline>,
    /// Pipelines with one signature share a layout, and so share bind groups.
    layouts: Mutex<FxHashMap<Signature, Arc<Layout>>>,
    pub params_layout: Gated<wgpu::BindGroupLayout>,
}

impl Compiler {
    pub fn new(context: &Context) -> Result<Self> {
        let entry = buffer_entry(0, wgpu::BufferBindingType::Uniform);
        Ok(Self {
            pipelines: Pipelines::new(),
            layouts: Mutex::default(),
            params_layout: create_layout(context, &[entry])?,
        })
    }

    pub fn pipeline(
        &self,
        context: &Context,
        dispatch: &Dispatch,
        operands: &[Extent],
    ) -> Result<Arc<Pipeline>> {
        let whole = context.profile.max_allocation;
        let signature = Signature::of(&dispatch.bindings, |memory| match memory {
            Memory::Operand(index) => operands
                .get(index as usize)
                .map_or(whole, |extent| extent.segment),
            Memory::Scratch(_) => whole,
        });
        let device = (&context.profile.target, &context.counters);
        let build = |source: Source<'_>| self.build(context, source, signature);
        self.pipelines
            .get(&dispatch.shader, signature.writable.into(), device, build)
    }

    fn layout(&self, context: &Context, signature: Signature) -> Result<Arc<Layout>> {
        if let Some(layout) = lock(&self.layouts).get(&signature) {
            return Ok(layout.clone());
        }
        let storage = |binding| {
            let read_only = !signature.is_writable(binding);
            buffer_entry(binding, wgpu::BufferBindingType::Storage { read_only })
        };
        let entries: Vec<_> = (0..signature.count).map(storage).collect();
        let raw = create_layout(context, &entries)?;
        let layout = Arc::new(Layout { signature, raw });
        Ok(lock(&self.layouts)
            .entry(signature)
            .or_insert(layout)
            .clone())
    }

    fn build(
        &self,
        context: &Context,
        source: Source<'_>,
        signature: Signature,
    ) -> Result<Pipeline> {
        let Source {
            mut module,
            name,
            trusted,
            ..
        } = source;
        for (_, variable) in module.global_variables.iter_mut() {
            if let (naga::AddressSpace::Storage { access }, Some(slot)) =
                (&mut variable.space, &variable.binding)
                && signature.is_writable(slot.binding)
            {
                *access |= naga::StorageAccess::LOAD | naga::StorageAccess::STORE;
            }
        }
        let params = params::place(&mut module, context.profile.max_immediates);
        let layout = self.layout(context, signature)?;
        let groups = [Some(&*layout.raw), Some(&*self.params_layout)];
        let layout_descriptor = wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: if params == Params::Uniform {
                &groups
            } else {
                &groups[..1]
            },
            immediate_size: if let Params::Immediate { words } = params {
                words as u32 * 4
            } else {
                0
            },
        };
        let shader_descriptor = wgpu::ShaderModuleDescriptor {
            label: Some(name),
            source: wgpu::ShaderSource::Naga(Cow::Owned(module)),
        };
        let raw = context.create(
            || format!("the pipeline of the kernel {name}"),
            |device| {
                let checks = wgpu::ShaderRuntimeChecks::all(!trusted);
                // SAFETY: checks are off only for our own kernels, which are tested at their edges.
                let module =
                    unsafe { device.create_shader_module_trusted(shader_descriptor, checks) };
                context.gated(
                    device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                        label: Some(name),
                        layout: Some(&device.create_pipeline_layout(&layout_descriptor)),
                        module: &module,
                        entry_point: None,
                        compilation_options: wgpu::PipelineCompilationOptions {
                            // Users' kernels are adapted to zero their own, side by side.
                            zero_initialize_workgroup_memory: false,
                            ..wgpu::PipelineCompilationOptions::default()
                        },
                        cache: None,
                    }),
                )
            },
        )?;
        Ok(Pipeline {
            raw,
            layout,
            params,
        })
    }
}

fn buffer_entry(binding: u32, ty: wgpu::BufferBindingType) -> wgpu::BindGroupLayoutEntry {
    wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer {
            ty,
            has_dynamic_offset: ty == wgpu::BufferBindingType::Uniform,
            min_binding_size: None,
        },
        count: None,
    }
}

fn create_layout(
    context: &Context,
    entries: &[wgpu::BindGroupLayoutEntry],
) -> Result<Gated<wgpu::BindGroupLayout>> {
    let descriptor = wgpu::BindGroupLayoutDescriptor {
        label: None,
        entries,
    };
    context.create(
        || "a bind group layout".into(),
        |device| context.gated(device.create_bind_group_layout(&descriptor)),
    )
}
