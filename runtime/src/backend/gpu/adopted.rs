//! A device that an application has opened, and goes on using.

use std::sync::Arc;

use wgpu::BufferUsages as Usages;
use wgpu::wgc::resource::{self as core, BufferAccessError, ParentDevice};
use wycl_shaders::Target;

use super::adapter;
use super::context::Context;
use super::gate::{Gate, Gated};
use super::params::WINDOW;
use crate::backend::driver::Opened;
use crate::backend::{BackendKind, Description, Native, Profile, downcast};
use crate::error::{Error, Result, ensure, error};

/// What kernels and transfers need of a buffer.
pub(super) const USAGES: Usages = Usages::STORAGE
    .union(Usages::COPY_SRC)
    .union(Usages::COPY_DST);

/// Built-in kernels load whole vectors, and an application's buffer has no padding for the last.
const SIZE_STEP: u64 = 16;

/// Enough for a staging buffer.
const MIN_BUFFER_BYTES: u64 = 8 << 20;

pub(crate) struct Adopted {
    handles: Gated<(wgpu::Device, wgpu::Queue)>,
    gate: &'static Gate,
    pub description: Description,
    pub profile: Profile,
}

impl Adopted {
    pub fn new(gate: &'static Gate, device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Self> {
        gate.pass(|| {
            let foreign = || error!(Invalid, "the device is not one of wgpu's native devices");
            let (core, core_queue) = device.as_core().zip(queue.as_core()).ok_or_else(foreign)?;
            ensure!(
                core_queue.same_device(&core).is_ok(),
                Invalid,
                "the queue belongs to another wgpu device"
            );
            if !core.is_valid() {
                return Err(gone());
            }
            let (info, limits) = (device.adapter_info(), device.limits());
            let backend = match info.backend {
                wgpu::Backend::Vulkan => BackendKind::Vulkan,
                wgpu::Backend::Metal => BackendKind::Metal,
                wgpu::Backend::Dx12 => BackendKind::Dx12,
                wgpu::Backend::Gl => BackendKind::Gl,
                _ => return Err(foreign()),
            };
            check_limits(&limits)?;
            ensure!(
                adapter::can_compute(&wgpu::Adapter::from_core(core.adapter().clone())),
                FeatureNotSupported,
                "{} cannot run compute kernels through {backend}",
                info.name
            );
            // Through the application's handle, its `destroy` would unmap our staging buffers, and
            // panic if we were reading one.
            let handles = (wgpu::Device::from_core(core), queue.clone());
            Ok(Self {
                description: adapter::describe(backend, &info),
                profile: adapter::profile(&info, device.features(), &limits),
                handles: Gated::new(gate, handles),
                gate,
            })
        })?
    }

    /// Starts a driver with memory of its own.
    pub fn open(&self, profile: &Profile, limit: u64) -> Result<Opened> {
        let context = self.gate.pass(|| {
            let (device, queue) = (*self.handles).clone();
            Context::adopted(self.gate, device, queue, profile.clone())
        })??;
        super::start(context, limit)
    }

    /// Checks that a driver can work on `buffer`. The number tells it from all others that are alive.
    pub fn accept(&self, buffer: &wgpu::Buffer) -> Result<(Native, usize)> {
        self.gate.pass(|| {
            let device = self.handles.0.as_core();
            let is_ours = |core: &Arc<core::Buffer>| {
                (device.as_ref()).is_some_and(|device| core.same_device(device).is_ok())
            };
            let core = (core_of(buffer).filter(is_ours))
                .ok_or_else(|| error!(Invalid, "the wgpu buffer belongs to another device"))?;
            let (usage, size) = (buffer.usage(), buffer.size());
            ensure!(
                usage.contains(USAGES) && !usage.intersects(Usages::MAP_READ | Usages::MAP_WRITE),
                Invalid,
                "the wgpu buffer needs the usages STORAGE, COPY_SRC and COPY_DST and none for \
                 mapping, and has {usage:?}"
            );
            ensure!(
                size > 0 && size.is_multiple_of(SIZE_STEP),
                Invalid,
                "the size of the wgpu buffer must be a positive multiple of {SIZE_STEP} bytes, \
                 not {size}"
            );
            check_usable(buffer)?;
            let native = Arc::new(Gated::new(self.gate, buffer.clone()));
            Ok((native as Native, Arc::as_ptr(&core).addr()))
        })?
    }
}

fn check_limits(given: &wgpu::Limits) -> Result<()> {
    let least = Target::baseline();
    let [x, y, z] = least.max_workgroup_size;
    let with_parameters = least.max_bindings + 1;
    macro_rules! at_least {
        ($($limit:ident: $least:expr),+ $(,)?) => {$(
            ensure!(
                given.$limit >= $least,
                FeatureNotSupported,
                "the wgpu device has {} = {}, and wycl needs {}; request wgpu::Limits::default()",
                stringify!($limit),
                given.$limit,
                $least
            );
        )+};
    }
    at_least! {
        max_storage_buffers_per_shader_stage: least.max_bindings,
        max_buffers_and_acceleration_structures_per_shader_stage: with_parameters,
        max_compute_invocations_per_workgroup: least.max_invocations,
        max_compute_workgroup_storage_size: least.max_workgroup_bytes,
        max_compute_workgroup_size_x: x,
        max_compute_workgroup_size_y: y,
        max_compute_workgroup_size_z: z,
        max_compute_workgroups_per_dimension: least.max_workgroups,
        max_buffer_size: MIN_BUFFER_BYTES,
        max_storage_buffer_binding_size: MIN_BUFFER_BYTES,
        max_uniform_buffer_binding_size: WINDOW as u64,
        max_uniform_buffers_per_shader_stage: 1,
        max_dynamic_uniform_buffers_per_pipeline_layout: 1,
        max_bind_groups: 2,
    }
    Ok(())
}

/// The error of a device that only its application can replace.
pub(super) fn gone() -> Error {
    error!(
        DeviceLost,
        "the application's wgpu device was lost or destroyed; open a new one and adopt that"
    )
}

/// All that the application's passes can do with a block that is lent to them.
pub(super) fn lendable_usages(abilities: wgpu::DownlevelFlags) -> Usages {
    let mut usages = USAGES | Usages::VERTEX | Usages::UNIFORM;
    let has = |ability| abilities.contains(ability);
    usages.set(
        Usages::INDEX,
        has(wgpu::DownlevelFlags::UNRESTRICTED_INDEX_BUFFER),
    );
    usages.set(
        Usages::INDIRECT,
        has(wgpu::DownlevelFlags::INDIRECT_EXECUTION),
    );
    usages
}

fn core_of(buffer: &wgpu::Buffer) -> Option<Arc<core::Buffer>> {
    // SAFETY: this file only asks the core about the buffer, and changes nothing.
    unsafe { buffer.as_core() }
}

/// Refuses a buffer for which wgpu would drop a whole submission. Asking for its mapped bytes is the
/// one question about it that raises no error on the device.
pub(super) fn check_usable(buffer: &wgpu::Buffer) -> Result<()> {
    let state = match core_of(buffer).map(|core| core.get_mapped_range(0, Some(0))) {
        Some(Err(BufferAccessError::NotMapped)) => return Ok(()),
        Some(Err(BufferAccessError::DestroyedResource(_))) => "has been destroyed",
        Some(Err(BufferAccessError::InvalidResource(_))) | None => "was not created successfully",
        Some(_) => "is mapped; unmap it first",
    };
    Err(error!(Invalid, "the application's wgpu buffer {state}"))
}

/// The buffer behind what [`Adopted::accept`] or [`Driver::lend`](crate::backend::driver::Driver::lend) gave.
pub(crate) fn buffer_of(native: &Native) -> Result<&wgpu::Buffer> {
    downcast(native).map(|gated: &Gated<wgpu::Buffer>| &**gated)
}
