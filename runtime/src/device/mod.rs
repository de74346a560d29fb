//! Devices, and how they are found and chosen.

mod catalog;
mod context;
mod filter;
mod loop_cap;
mod rank;
mod select;

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use wycl_shaders::{Aspect, Target};

pub(crate) use catalog::Catalog;
pub(crate) use context::ErrorHandler;
pub use context::{Context, Platform};
#[cfg(feature = "cli")]
pub(crate) use loop_cap::describe_loop_cap;

use crate::backend::gpu::Adapter;
use crate::backend::{BackendKind as Backend, Description, DeviceType, Profile, Restrictions, cpu};
use crate::engine::StreamHandle;
use crate::error::{Result, error};
use crate::handle::shared_handle;
use crate::process::Process;
use crate::sync::lock;
use crate::trace;

/// A waiter polls a GPU this long before it sleeps. Sleeping adds some 60 µs to a wait.
const GPU_SPIN: Duration = Duration::from_millis(4);

/// A GPU, a software driver or the built-in CPU device. It is opened when a queue first needs it.
#[derive(Clone)]
pub struct Device(Arc<Inner>);

struct Inner {
    process: &'static Process,
    /// `None` for the built-in CPU device.
    adapter: Option<Arc<Adapter>>,
    description: Description,
    profile: Profile,
    filter: String,
    /// Held while the device opens.
    stream: Mutex<Option<Arc<StreamHandle>>>,
    default_queue: Mutex<Weak<dyn std::any::Any + Send + Sync>>,
}

shared_handle!(Device);

/// What one launch or allocation on a device may use.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The most invocations in a work-group.
    pub max_work_group_size: usize,
    /// The largest work-group along WGSL's `x`, `y` and `z`.
    pub max_work_group_extent: [usize; 3],
    /// The most work-groups along an axis of one dispatch. Larger launches are split.
    pub max_work_groups: usize,
    /// The bytes of local (`workgroup`) memory in a work-group.
    pub local_memory_bytes: usize,
    /// The smallest and the largest size of a subgroup.
    pub subgroup_sizes: std::ops::RangeInclusive<usize>,
    /// The most storage bindings of a kernel.
    pub max_bindings: usize,
    /// The bytes behind one binding. Built-in operations work on larger buffers too.
    pub max_binding_bytes: u64,
    /// The bytes in one allocation. A larger buffer takes several.
    pub max_allocation_bytes: u64,
}

impl Device {
    fn new(
        process: &'static Process,
        adapter: Option<Arc<Adapter>>,
        description: Description,
        profile: Profile,
        filter: String,
    ) -> Self {
        Self(Arc::new(Inner {
            process,
            adapter,
            description,
            profile,
            filter,
            stream: Mutex::default(),
            default_queue: Mutex::new(Weak::<()>::new()),
        }))
    }

    /// Another device on the same hardware, with its own memory.
    pub(crate) fn twin(&self, restrictions: &Restrictions) -> Self {
        let Inner {
            process,
            adapter,
            description,
            profile,
            filter,
            ..
        } = &*self.0;
        let profile = restrictions.apply(profile.clone());
        Self::new(
            process,
            adapter.clone(),
            description.clone(),
            profile,
            filter.clone(),
        )
    }

    /// Opens the device if need be.
    pub(crate) fn stream(&self) -> Result<Arc<StreamHandle>> {
        let Inner {
            process,
            adapter,
            profile,
            ..
        } = &*self.0;
        process.engine.check_not_inherited()?;
        let mut slot = lock(&self.0.stream);
        if let Some(stream) = &*slot {
            return Ok(stream.clone());
        }
        let _span = trace::span(trace::Kind::Open, self);
        if profile.check && adapter.is_some() {
            crate::log::warn_directly(format_args!(
                "WYCL_CHECK checks nothing on {self}; set WYCL_DEVICE_SELECTOR=host as well"
            ));
        }
        let opened = match adapter {
            Some(adapter) => adapter
                .open(profile.clone())
                .inspect(|_| process.prepare_for_exit())?,
            None => cpu::open(profile.clone()),
        };
        // Spinning would take a core from a device that runs on the CPU.
        let spin = if self.device_type().is_gpu() {
            GPU_SPIN
        } else {
            Duration::ZERO
        };
        let stream = process.engine.open_stream(opened, spin)?;
        trace::add_device(&stream, self);
        Ok(slot.insert(stream).clone())
    }

    /// The device's one `T`, made by `make` if none is alive. It serves as the default queue.
    pub(crate) fn default_queue<T: Send + Sync + 'static>(
        &self,
        make: impl FnOnce() -> Result<Arc<T>>,
    ) -> Result<Arc<T>> {
        self.0.process.engine.check_not_inherited()?;
        let mut slot = lock(&self.0.default_queue);
        if let Some(queue) = slot.upgrade().and_then(|queue| queue.downcast().ok()) {
            return Ok(queue);
        }
        make().inspect(|queue| *slot = Arc::downgrade(queue) as _)
    }

    /// The failure that made wycl give the device up, if any. Does not open it.
    fn status(&self) -> Result<()> {
        self.0.process.engine.check_not_inherited()?;
        lock(&self.0.stream)
            .as_ref()
            .map_or(Ok(()), |stream| stream.backend.status())
    }

    pub(crate) fn target(&self) -> &Target {
        &self.0.profile.target
    }

    /// The name that the driver reports.
    pub fn name(&self) -> &str {
        &self.0.description.name
    }

    /// Who makes the device.
    pub fn vendor(&self) -> &str {
        &self.0.description.vendor
    }

    /// The name and version of the driver.
    pub fn driver(&self) -> &str {
        &self.0.description.driver
    }

    /// The interface through which the device is reached.
    pub fn backend(&self) -> Backend {
        self.0.description.backend
    }

    /// The kind of device.
    pub fn device_type(&self) -> DeviceType {
        self.0.description.device_type
    }

    /// The text that makes [`Device::select`] return this device, such as `vulkan:gpu:0`.
    pub fn filter_string(&self) -> &str {
        &self.0.filter
    }

    /// Whether kernels may use `aspect`.
    pub fn has(&self, aspect: Aspect) -> bool {
        self.target().aspects.has(aspect)
    }

    /// The aspects that the device has.
    pub fn aspects(&self) -> Vec<Aspect> {
        self.target().aspects.iter().collect()
    }

    /// What one launch or allocation may use.
    pub fn limits(&self) -> Limits {
        let target = self.target();
        Limits {
            max_work_group_size: target.max_invocations as usize,
            max_work_group_extent: target.max_workgroup_size.map(|size| size as usize),
            max_work_groups: target.max_workgroups as usize,
            local_memory_bytes: target.max_workgroup_bytes as usize,
            subgroup_sizes: target.min_subgroup_size as usize..=target.max_subgroup_size as usize,
            max_bindings: target.max_bindings as usize,
            max_binding_bytes: target.max_binding_bytes,
            max_allocation_bytes: self.0.profile.max_allocation,
        }
    }

    /// The platform that the device belongs to.
    pub fn platform(&self) -> Platform {
        Platform::of(self.backend())
    }

    /// Always fails with `FeatureNotSupported`: no backend can split a device into sub-devices.
    pub fn partition(&self, parts: usize) -> Result<Vec<Self>> {
        Err(error!(
            FeatureNotSupported,
            "{self} cannot be partitioned into {parts} sub-devices"
        ))
    }
}

impl std::fmt::Display for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} [{}]", self.name(), self.filter_string())
    }
}

impl std::fmt::Debug for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Device({self})")
    }
}
