//! Compute pipelines and their layouts.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use super::context::Context;
use super::gate::Gated;
use super::params::{self, Params};
use crate::backend::driver::{Code, Signature};
use crate::error::Result;
use crate::sync::{lock, unique_id};

pub(super) struct Layout {
    pub signature: Signature,
    pub raw: Gated<wgpu::BindGroupLayout>,
}

pub(super) struct Pipeline {
    pub id: u64,
    pub raw: Gated<wgpu::ComputePipeline>,
    pub layout: Arc<Layout>,
    pub params: Params,
}

pub(super) struct Compiler {
    /// Pipelines with one signature share a layout, and so share bind groups.
    layouts: Mutex<FxHashMap<Signature, Arc<Layout>>>,
    pub params_layout: Gated<wgpu::BindGroupLayout>,
}

impl Compiler {
    pub fn new(context: &Context) -> Result<Self> {
        let entry = buffer_entry(0, wgpu::BufferBindingType::Uniform);
        Ok(Self {
            layouts: Mutex::default(),
            params_layout: create_layout(context, &[entry])?,
        })
    }

    fn layout(&self, context: &Context, signature: Signature) -> Result<Arc<Layout>> {
        if let Some(layout) = lock(&self.layouts).get(&signature) {
            return Ok(layout.clone());
        }
        let raw = create_layout(context, &storage_entries(signature))?;
        let layout = Arc::new(Layout { signature, raw });
        Ok(lock(&self.layouts)
            .entry(signature)
            .or_insert(layout)
            .clone())
    }

    pub fn build(&self, context: &Context, code: Code, params: Params) -> Result<Pipeline> {
        let Code {
            module,
            name,
            trusted,
            signature,
        } = code;
        let name = name.as_str();
        let layout = self.layout(context, signature)?;
        let groups = [Some(&*layout.raw), Some(&*self.params_layout)];
        let layout_descriptor = wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: if params == Params::Uniform {
                &groups
            } else {
                &groups[..1]
            },
            immediate_size: params.immediate_size(),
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
            id: unique_id(),
            raw,
            layout,
            params,
        })
    }
}

/// Fits the module to its signature and to the device, and returns where its parameters go.
pub(super) fn adapt(
    Code {
        module, signature, ..
    }: &mut Code,
    max_immediates: u32,
) -> Params {
    wycl_shaders::merge_aliases(module);
    for (_, variable) in module.global_variables.iter_mut() {
        if let (naga::AddressSpace::Storage { access }, Some(slot)) =
            (&mut variable.space, &variable.binding)
            && signature.is_writable(slot.binding)
        {
            *access |= naga::StorageAccess::LOAD | naga::StorageAccess::STORE;
        }
    }
    params::place(module, max_immediates)
}

pub(super) fn storage_entries(signature: Signature) -> Vec<wgpu::BindGroupLayoutEntry> {
    let storage = |binding| {
        let read_only = !signature.is_writable(binding);
        buffer_entry(binding, wgpu::BufferBindingType::Storage { read_only })
    };
    (0..signature.count).map(storage).collect()
}

pub(super) fn buffer_entry(
    binding: u32,
    ty: wgpu::BufferBindingType,
) -> wgpu::BindGroupLayoutEntry {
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
