//! Finding wgpu adapters, and what each offers.

use std::mem::ManuallyDrop;

use wgpu::Features;
use wycl_shaders::{Aspect, Target, Vendor};

use super::context::Context;
use super::gate::Gate;
use crate::backend::driver::Opened;
use crate::backend::{BackendKind, Description, DeviceType, Profile};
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

/// wgpu hands Metal four times the bytes of the immediates, and Metal aborts above 4 KiB.
const METAL_IMMEDIATES: u32 = 1024;

/// A card or software driver that can be opened.
pub(crate) struct Adapter {
    adapter: ManuallyDrop<wgpu::Adapter>,
    gate: &'static Gate,
    pub description: Description,
    pub profile: Profile,
}

pub(crate) fn backends_of(backend: BackendKind) -> Result<wgpu::Backends> {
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
    Ok(backends)
}

/// Without DXC, wgpu would turn to FXC, which refuses some valid kernels and has compiled none of ours.
fn backend_options() -> wgpu::BackendOptions {
    let mut options = wgpu::BackendOptions::default();
    options.dx12.shader_compiler = wgpu::Dx12Compiler::default_dynamic_dxc();
    options
}

/// The adapters of one backend that can run compute kernels. The error says why there are none.
pub(crate) fn enumerate(gate: &'static Gate, backend: BackendKind) -> Result<Vec<Adapter>> {
    let backends = backends_of(backend)?;
    let usable = gate.pass_alone(|| {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
            backends,
            flags: wgpu::InstanceFlags::DISCARD_HAL_LABELS.with_env(),
            backend_options: backend_options().with_env(),
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        });
        let found = pollster::block_on(instance.enumerate_adapters(backends));
        if found.is_empty() {
            let compiler = match backend {
                BackendKind::Dx12 => ", or no dxcompiler.dll beside the program or on the PATH",
                _ => "",
            };
            return Err(error!(
                NoDevice,
                "no loader or no driver with a device was found{compiler}"
            ));
        }
        let usable: Vec<_> = found.into_iter().filter(can_compute).collect();
        if usable.is_empty() {
            return Err(error!(
                NoDevice,
                "its devices are below WebGPU's limits for compute"
            ));
        }
        Ok(usable.into_iter().map(ManuallyDrop::new))
    })??;
    // Not above, since dropping one waits to be alone.
    let describe = |adapter| Adapter::new(gate, backend, adapter);
    gate.pass(|| usable.map(describe).collect())
}

pub(super) fn can_compute(adapter: &wgpu::Adapter) -> bool {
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
        0 if info.name.starts_with("AMD") => (Vendor::Amd, "AMD"),
        0 if info.name.starts_with("Intel") => (Vendor::Intel, "Intel"),
        0x10005 => (Vendor::Other, "Mesa"),
        0x13b5 => (Vendor::Other, "Arm"),
        0x1414 => (Vendor::Other, "Microsoft"),
        0x1ae0 => (Vendor::Other, "Google"),
        0x5143 => (Vendor::Other, "Qualcomm"),
        id => return (Vendor::Other, format!("vendor {id:#06x}")),
    };
    (family, name.into())
}

pub(super) fn describe(backend: BackendKind, info: &wgpu::AdapterInfo) -> Description {
    Description {
        backend,
        device_type: match info.device_type {
            wgpu::DeviceType::DiscreteGpu => DeviceType::DiscreteGpu,
            wgpu::DeviceType::IntegratedGpu | wgpu::DeviceType::Other => DeviceType::IntegratedGpu,
            wgpu::DeviceType::VirtualGpu => DeviceType::VirtualGpu,
            wgpu::DeviceType::Cpu => DeviceType::Software,
        },
        name: info.name.clone(),
        vendor: vendor(info).1,
        driver: match format!("{} {}", info.driver, info.driver_info).trim() {
            "" => backend.name().into(),
            driver => driver.into(),
        },
    }
}

pub(super) fn profile(
    info: &wgpu::AdapterInfo,
    features: Features,
    limits: &wgpu::Limits,
) -> Profile {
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
        // On Metal the uniform buffer of the parameters counts towards the same limit.
        max_bindings: (limits.max_buffers_and_acceleration_structures_per_shader_stage)
            .saturating_sub(1)
            .min(limits.max_storage_buffers_per_shader_stage)
            .min(MAX_BINDINGS),
        max_binding_bytes: max_binding / 256 * 256,
        binding_alignment: limits.min_storage_buffer_offset_alignment.max(16).into(),
        ..Target::baseline()
    };
    let max_immediates = match info.backend {
        _ if !features.contains(Features::IMMEDIATES) => 0,
        // GL emulates immediates with one uniform per member, which a uniform buffer beats.
        wgpu::Backend::Gl => 0,
        wgpu::Backend::Metal => limits.max_immediate_size.min(METAL_IMMEDIATES),
        _ => limits.max_immediate_size,
    };
    Profile {
        target,
        max_allocation,
        max_immediates,
        check: false,
        runs_when_submitted: info.backend == wgpu::Backend::Gl,
        wants_sentinel: false,
    }
}

/// The side of the largest square cooperative matrices of `f16` with sums in `f32`, or zero. Metal's
/// cannot be loaded from vectors, as our kernels do.
fn matrix_side(adapter: &wgpu::Adapter) -> u32 {
    use wgpu::CooperativeScalarType::{F16, F32};
    let needed =
        Features::EXPERIMENTAL_COOPERATIVE_MATRIX | Features::SHADER_F16 | Features::SUBGROUP;
    if adapter.get_info().backend != wgpu::Backend::Vulkan || !adapter.features().contains(needed) {
        return 0;
    }
    let offers = adapter.cooperative_matrix_properties().into_iter();
    let usable = offers.filter(|it| {
        (it.ab_type, it.cr_type, it.saturating_accumulation) == (F16, F32, false)
            && [it.n_size, it.k_size] == [it.m_size; 2]
    });
    usable.map(|it| it.m_size).max().unwrap_or(0)
}

/// By default even one small buffer takes 128 MiB, which a full card would refuse.
fn memory_hints(device_type: DeviceType) -> wgpu::MemoryHints {
    match device_type {
        DeviceType::DiscreteGpu => wgpu::MemoryHints::MemoryUsage,
        // Here staging buffers lie among the others, and each would pin a block that eviction
        // cannot free. Memory that the host sees gets blocks of half these sizes.
        _ => wgpu::MemoryHints::Manual {
            suballocated_device_memory_block_size: 8 << 20..16 << 20,
        },
    }
}

impl Adapter {
    fn new(
        gate: &'static Gate,
        backend: BackendKind,
        adapter: ManuallyDrop<wgpu::Adapter>,
    ) -> Self {
        let info = adapter.get_info();
        let description = describe(backend, &info);
        let mut profile = profile(&info, adapter.features(), &adapter.limits());
        profile.target.matrix_side = matrix_side(&adapter);
        Self {
            profile,
            adapter,
            gate,
            description,
        }
    }

    /// Opens a new device with no more features than `profile` uses.
    pub fn open(&self, profile: &Profile, limit: u64) -> Result<Opened> {
        let name = &self.description.name;
        let aspects = profile.target.aspects;
        let used = ASPECT_FEATURES
            .iter()
            .filter(|(aspect, _)| aspects.has(*aspect));
        let mut features = used.fold(Features::empty(), |all, &(_, features)| all | features);
        features.set(Features::IMMEDIATES, profile.max_immediates > 0);
        features.set(Features::SUBGROUP_BARRIER, aspects.has(Aspect::Subgroups));
        let uses_matrices = profile.target.uses_matrices();
        features.set(Features::EXPERIMENTAL_COOPERATIVE_MATRIX, uses_matrices);
        let context = self.gate.pass_alone(|| {
            let request = self.adapter.request_device(&wgpu::DeviceDescriptor {
                required_features: features & self.adapter.features(),
                required_limits: self.adapter.limits(),
                // SAFETY: that allows only cooperative matrices, which users' kernels cannot enable.
                experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
                memory_hints: memory_hints(self.description.device_type),
                ..wgpu::DeviceDescriptor::default()
            });
            let (device, queue) = pollster::block_on(request)
                .map_err(|cause| error!(Runtime, "cannot open {name}: {cause}"))?;
            Context::new(self.gate, device, queue, profile.clone())
        })??;
        super::start(context, limit)
    }
}

impl Drop for Adapter {
    /// The last one of an instance unloads its drivers.
    fn drop(&mut self) {
        // SAFETY: this is the last use of the adapter.
        let _ = (self.gate).pass_alone(|| unsafe { ManuallyDrop::drop(&mut self.adapter) });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With the limits that wgpu's Metal back end reports.
    fn on_metal(name: &str) -> Profile {
        let info = wgpu::AdapterInfo {
            name: name.into(),
            ..wgpu::AdapterInfo::new(wgpu::DeviceType::IntegratedGpu, wgpu::Backend::Metal)
        };
        let limits = wgpu::Limits {
            max_storage_buffers_per_shader_stage: 29,
            max_buffers_and_acceleration_structures_per_shader_stage: 29,
            max_immediate_size: 4096,
            ..wgpu::Limits::default()
        };
        profile(&info, Features::IMMEDIATES, &limits)
    }

    #[test]
    fn metal_keeps_room_for_the_parameters() {
        let profile = on_metal("Apple M2");
        assert_eq!(profile.target.max_bindings, 28);
        assert_eq!(profile.max_immediates, 1024);
    }

    #[test]
    fn on_metal_the_name_tells_the_vendor() {
        let names = ["Apple M2", "AMD Radeon Pro 5500M", "Intel(R) UHD Graphics"];
        assert_eq!(
            names.map(|name| on_metal(name).target.vendor),
            [Vendor::Apple, Vendor::Amd, Vendor::Intel]
        );
    }

    #[test]
    fn only_old_desktop_contexts_are_left_out() {
        assert!(is_before_gl_4_3("3.3.0 NVIDIA 580.178.04"));
        assert!(is_before_gl_4_3("4.2 Mesa 22.3.6"));
        assert!(!is_before_gl_4_3("4.5 (Core Profile) Mesa 22.3.6"));
        assert!(!is_before_gl_4_3("OpenGL ES 3.1 Mesa 22.3.6"));
    }
}
