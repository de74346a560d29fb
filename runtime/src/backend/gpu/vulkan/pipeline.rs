//! Compute pipelines and their layouts.

use std::borrow::Cow;
use std::sync::Mutex;

use rustc_hash::FxHashMap;
use wgpu::hal::{self, Device as _, vulkan};

use super::objects::{Hal, Shared};
use crate::backend::driver::{Code, Signature};
use crate::backend::gpu::params::Params;
use crate::backend::gpu::pipeline::{buffer_entry, storage_entries};
use crate::error::{Result, error};
use crate::sync::lock;

type GroupLayout = Shared<vulkan::BindGroupLayout>;

pub(super) struct Pipeline {
    pub raw: Shared<vulkan::ComputePipeline>,
    pub layout: Shared<vulkan::PipelineLayout>,
    pub group_layout: GroupLayout,
    pub signature: Signature,
    pub params: Params,
}

pub(super) struct Compiler {
    layouts: Mutex<FxHashMap<Signature, GroupLayout>>,
    pub params_layout: GroupLayout,
}

fn group_layout(hal: &Hal, entries: &[wgpu::BindGroupLayoutEntry]) -> Result<GroupLayout> {
    let descriptor = hal::BindGroupLayoutDescriptor {
        label: None,
        flags: hal::BindGroupLayoutFlags::empty(),
        entries,
    };
    // SAFETY: the entries are in order, and no plan has more of them than the device allows.
    let made = unsafe { hal.device.create_bind_group_layout(&descriptor) };
    hal.own("a layout", made, vulkan::Device::destroy_bind_group_layout)
}

impl Compiler {
    pub fn new(hal: &Hal) -> Result<Self> {
        let entry = buffer_entry(0, wgpu::BufferBindingType::Uniform);
        Ok(Self {
            layouts: Mutex::default(),
            params_layout: group_layout(hal, &[entry])?,
        })
    }

    fn layout(&self, hal: &Hal, signature: Signature) -> Result<GroupLayout> {
        if let Some(layout) = lock(&self.layouts).get(&signature) {
            return Ok(layout.clone());
        }
        let layout = group_layout(hal, &storage_entries(signature))?;
        let mut layouts = lock(&self.layouts);
        Ok(layouts.entry(signature).or_insert(layout).clone())
    }

    pub fn build(&self, hal: &Hal, code: Code, params: Params) -> Result<Pipeline> {
        let what = format!("the pipeline of the kernel {}", code.name);
        let refusal = |cause: &dyn std::fmt::Display| {
            error!(Runtime, "the device cannot create {what}: {cause}")
        };
        let group_layout = self.layout(hal, code.signature)?;
        let groups = [&group_layout, &self.params_layout].map(|layout| Some(&****layout));
        let descriptor = hal::PipelineLayoutDescriptor {
            label: None,
            flags: hal::PipelineLayoutFlags::empty(),
            bind_group_layouts: &groups[..1 + usize::from(params == Params::Uniform)],
            immediate_size: params.immediate_size(),
        };
        // SAFETY: the layouts are of this device, and the immediates within its limit.
        let layout = unsafe { hal.device.create_pipeline_layout(&descriptor) };
        let layout = hal.own(&what, layout, vulkan::Device::destroy_pipeline_layout)?;

        let (core, all) = (hal.context.core(), naga::valid::ValidationFlags::all());
        let info =
            wgpu::wgc::device::create_validator(*core.features(), core.downlevel().flags, all)
                .validate(&code.module)
                .map_err(|cause| refusal(&format_args!("{cause:?}")))?;
        let entry_point = &code.module.entry_points[0].name.clone();
        let source = hal::ShaderInput::Naga(hal::NagaShader {
            module: Cow::Owned(code.module),
            info,
            debug_source: None,
        });
        let descriptor = hal::ShaderModuleDescriptor {
            label: None,
            runtime_checks: wgpu::ShaderRuntimeChecks::all(!code.trusted),
        };
        // SAFETY: the module is valid, and checks are off only for our own kernels, which are
        // tested at their edges.
        let module = match unsafe { hal.device.create_shader_module(&descriptor, source) } {
            Ok(module) => Ok(module),
            Err(hal::ShaderError::Device(cause)) => Err(cause),
            Err(cause) => return Err(refusal(&cause)),
        };
        let module = hal.own(&what, module, vulkan::Device::destroy_shader_module)?;
        let descriptor = hal::ComputePipelineDescriptor {
            label: None,
            layout: &***layout,
            stage: hal::ProgrammableStage {
                module: &***module,
                entry_point,
                constants: &Default::default(),
                // Users' kernels are adapted to zero their own, side by side.
                zero_initialize_workgroup_memory: false,
            },
            cache: None,
        };
        // SAFETY: the planners have held the module to the device's limits and to this layout.
        let raw = match unsafe { hal.device.create_compute_pipeline(&descriptor) } {
            Ok(raw) => Ok(raw),
            Err(hal::PipelineError::Device(cause)) => Err(cause),
            Err(cause) => return Err(refusal(&cause)),
        };
        Ok(Pipeline {
            raw: hal.own(&what, raw, vulkan::Device::destroy_compute_pipeline)?,
            layout,
            group_layout,
            signature: code.signature,
            params,
        })
    }
}
