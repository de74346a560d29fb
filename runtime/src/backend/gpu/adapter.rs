//! Finding wgpu adapters, and what each offers.

use std::sync::Arc;

use wgpu::Features;
use wycl_shaders::{Aspect, Target, Vendor};

use super::context::Context;
use super::gate::{Gate, Gated};
use crate::backend::{Backend, BackendKind, Description, DeviceType, Encoder, Profile};
use crate::error::{Result, error};

/// The wgpu features behind each aspect.
const ASPECT_FEATURES: [(Aspect, Features); 8] = [
    (Aspect::Fp16, Features::SHADER_F16),
    (Aspect::Fp64, Features::SHADER_F64),
    (Aspect::Int16, Features::SHADER_I16),
    (Aspect::Int64, Features::SHADER_INT64),
    (Aspect::Atomic64, Features::SHADER_INT64_ATOMIC_ALL_OPS),
    (Aspect::AtomicF32, Features::SHADER_FLOAT32_ATOMIC),
    (Aspect::Subgroups, Features::SUBGROUP),
    (Aspect::Profiling, Features::TIMESTAMP_QUERY),
];

/// Bindings are told apart by the bits of a word.
const MAX_BINDINGS: u32 = 32;

/// A card or software driver that can be opened.
pub(crate) struct Adapter {
    adapter: Gated<wgpu::Adapter>,
    gate: &'static Gate,
    pub description: Description,
    pub profile: Profile,
}

/// The adapters of one backend that can run compute kernels. The error says why there are none.
pub(crate) fn enumerate(gate: &'static Gate, backend: BackendKind) -> Result<Vec<Adapter>> {
    let backends = match backend {
        BackendKind::Vulkan => wgpu::Backends::VULKAN,
        BackendKind::Metal => wgpu::Backends::METAL,
        BackendKind::Dx12 => wgpu::Backends::DX12,
        BackendKind::Gl => wgpu::Backends::GL,
        BackendKind::Host => wgpu::Backends::empty(),
    };
    if !wgpu::Instance::enabled_backend_features().intersects(backends) {
        return Err(error!(NoDevice, "this system does not have it"));
    }
    gate.pass(|| {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
            backends,
            flags: wgpu::InstanceFlags::DISCARD_HAL_LABELS.with_env(),
            backend_options: wgpu::BackendOptions::default().with_env(),
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        });
        let found = pollster::block_on(instance.enumerate_adapters(backends));
        if found.is_empty() {
            return Err(error!(
                NoDevice,
                "no loader or no driver with a device was found"
            ));
        }
        let usable = found.into_iter().filter(can_compute);
        let usable: Vec<_> = usable
            .map(|adapter| Adapter::new(gate, backend, adapter))
            .collect();
        if usable.is_empty() {
            return Err(error!(
                NoDevice,
                "its devices are below WebGPU's limits for compute"
            ));
        }
        Ok(usable)
    })?
}

fn can_compute(adapter: &wgpu::Adapter) -> bool {
    let (limits, least) = (adapter.limits(), Target::baseline());
    let flags = adapter.get_downlevel_capabilities().flags;
    let info = adapter.get_info();
    flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS)
        && !(info.backend == wgpu::Backend::Gl && is_before_gl_4_3(&info.driver_info))
        && limits.max_compute_invocations_per_workgroup >= least.max_invocations
        && limits.max_compute_workgroup_storage_size >= least.max_workgroup_bytes
        && limits.max_storage_buffers_per_shader_stage >= least.max_bindings
}

/// NVIDIA gives wgpu a 3.3 context with the compute extension, which naga cannot write for.
fn is_before_gl_4_3(version: &str) -> bool {
    let mut numbers = version
        .split(['.', ' '])
        .map_while(|part| part.parse().ok());
    (numbers.next().zip(numbers.next())).is_some_and(|version: (u32, u32)| version < (4, 3))
}

fn vendor(info: &wgpu::AdapterInfo) -> (Vendor, String) {
    let (family, name) = match info.vendor {
        0x10de => (Vendor::Nvidia, "NVIDIA"),
        0x1002 | 0x1022 => (Vendor::Amd, "AMD"),
        0x8086 => (Vendor::Intel, "Intel"),
        0x106b => (Vendor::Apple, "Apple"),
        // Metal reports no vendor id.
        0 if info.name.contains("Apple") => (Vendor::Apple, "Apple"),
        0x10005 => (Vendor::Other, "Mesa"),
        0x13b5 => (Vendor::Other, "Arm"),
        0x1414 => (Vendor::Other, "Microsoft"),
        0x1ae0 => (Vendor::Other, "Google"),
        0x5143 => (Vendor::Other, "Qualcomm"),
        id => return (Vendor::Other, format!("vendor {id:#06x}")),
    };
    (family, name.into())
}

fn profile(info: &wgpu::AdapterInfo, features: Features, limits: &wgpu::Limits) -> Profile {
    let offered = ASPECT_FEATURES
        .iter()
        .filter(|(_, needed)| features.contains(*needed));
    let max_allocation = limits.max_buffer_size.min(4 << 30) / 256 * 256;
    let max_binding = limits
        .max_storage_buffer_binding_size
        .min(2 << 30)
        .min(max_allocation);
    let target = Target {
        vendor: match info.device_type {
            wgpu::DeviceType::Cpu => Vendor::Software,
            _ => vendor(info).0,
        },
        aspects: offered.map(|&(aspect, _)| aspect).collect(),
        has_subgroup_barrier: features.contains(Features::SUBGROUP_BARRIER),
        min_subgroup_size: info.subgroup_min_size,
        max_subgroup_size: info.subgroup_max_size,
        max_invocations: limits.max_compute_invocations_per_workgroup,
        max_workgroup_size: [
            limits.max_compute_workgroup_size_x,
            limits.max_compute_workgroup_size_y,
            limits.max_compute_workgroup_size_z,
        ],
        max_workgroups: limits.max_compute_workgroups_per_dimension,
        max_workgroup_bytes: limits.max_compute_workgroup_storage_size,
        max_bindings: limits
            .max_storage_buffers_per_shader_stage
            .min(MAX_BINDINGS),
        max_binding_bytes: max_binding / 256 * 256,
        binding_alignment: limits.min_storage_buffer_offset_alignment.max(16).into(),
        ..Target::baseline()
    };
    // GL emulates immediates with one uniform per member, which a uniform buffer beats.
    let has_immediates =
        features.contains(Features::IMMEDIATES) && info.backend != wgpu::Backend::Gl;
    Profile {
        target,
        max_allocation,
        max_immediates: if has_immediates {
            limits.max_immediate_size
        } else {
            0
        },
        check: false,
    }
}

impl Adapter {
    fn new(gate: &'static Gate, backend: BackendKind, adapter: wgpu::Adapter) -> Self {
        let info = adapter.get_info();
        let description = Description {
            backend,
            device_type: match info.device_type {
                wgpu::DeviceType::DiscreteGpu => DeviceType::DiscreteGpu,
                wgpu::DeviceType::IntegratedGpu | wgpu::DeviceType::Other => {
                    DeviceType::IntegratedGpu
                }
                wgpu::DeviceType::VirtualGpu => DeviceType::VirtualGpu,
                wgpu::DeviceType::Cpu => DeviceType::Software,
            },
            name: info.name.clone(),
            vendor: vendor(&info).1,
            driver: match format!("{} {}", info.driver, info.driver_info).trim() {
                "" => backend.name().into(),
                driver => driver.into(),
            },
        };
        Self {
            profile: profile(&info, adapter.features(), &adapter.limits()),
            adapter: Gated::new(gate, adapter),
            gate,
            description,
        }
    }

    /// Opens a new device with no more features than `profile` uses.
    pub fn open(&self, profile: Profile) -> Result<(Arc<dyn Backend>, Box<dyn Encoder>)> {
        let name = &self.description.name;
        let aspects = profile.target.aspects;
        let used = ASPECT_FEATURES
            .iter()
            .filter(|(aspect, _)| aspects.has(*aspect));
        let mut features = used.fold(Features::empty(), |all, &(_, features)| all | features);
        features.set(Features::IMMEDIATES, profile.max_immediates > 0);
        features.set(Features::SUBGROUP_BARRIER, aspects.has(Aspect::Subgroups));
        let context = self.gate.pass(|| {
            let request = self.adapter.request_device(&wgpu::DeviceDescriptor {
                required_features: features & self.adapter.features(),
                required_limits: self.adapter.limits(),
                ..wgpu::DeviceDescriptor::default()
            });
            let (device, queue) = pollster::block_on(request)
                .map_err(|cause| error!(Runtime, "cannot open {name}: {cause}"))?;
            Context::new(self.gate, device, queue, profile)
        })??;
        super::start(context)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_old_desktop_contexts_are_left_out() {
        assert!(super::is_before_gl_4_3("3.3.0 NVIDIA 580.178.04"));
        assert!(super::is_before_gl_4_3("4.2 Mesa 22.3.6"));
        assert!(!super::is_before_gl_4_3("4.5 (Core Profile) Mesa 22.3.6"));
        assert!(!super::is_before_gl_4_3("OpenGL ES 3.1 Mesa 22.3.6"));
    }
}
