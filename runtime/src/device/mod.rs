//! Devices, and how they are found and chosen.

mod catalog;
mod context;
mod environment;
mod filter;
mod loop_cap;
mod rank;
mod resilience;
mod select;
pub(crate) mod tuning;

use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use wycl_shaders::{Aspect, Target};

pub(crate) use catalog::Catalog;
pub(crate) use context::ErrorHandler;
pub use context::{Context, Platform};
#[cfg(feature = "cli")]
pub(crate) use loop_cap::describe_loop_cap;
pub use resilience::MemoryUsage;

use crate::backend::gpu::Adopted;
use crate::backend::guard::{self, Policy};
use crate::backend::{
    BackendKind as Backend, Card, Description, DeviceType, GPU_SPIN, Profile, Restrictions, cpu,
};
use crate::engine::StreamHandle;
use crate::error::{Result, error};
use crate::fork::{ForkLock, PerProcess};
use crate::handle::shared_handle;
use crate::process::Process;
use crate::sync::lock;
use crate::trace;

/// A GPU, a software driver or the built-in CPU device. It is opened when a queue first needs it.
///
/// ```
/// use wycl::{Aspect, Device};
///
/// let best = Device::select_default()?;
/// let with_doubles = Device::select_by(|device| if device.has(Aspect::Fp64) { 0 } else { -1 })?;
/// let built_in = Device::select("host")?;
/// println!("{best}; {with_doubles}; {built_in}");
/// # Ok::<(), wycl::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(Arc<Inner>);

struct Inner {
    /// `None` for the built-in CPU device.
    card: Option<Arc<Card>>,
    description: Description,
    profile: Profile,
    policy: Arc<Policy>,
    filter: String,
    opening: PerProcess<Opening>,
    default_queue: ForkLock<Option<Weak<dyn std::any::Any + Send + Sync>>>,
}

/// A forked child opens the device anew.
#[derive(Default)]
struct Opening {
    stream: OnceLock<Arc<StreamHandle>>,
    /// Held while the device opens.
    turn: Mutex<()>,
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
        card: Option<Arc<Card>>,
        description: Description,
        profile: Profile,
        policy: Policy,
        filter: String,
    ) -> Self {
        Self(Arc::new(Inner {
            card,
            description,
            profile,
            policy: Arc::new(policy),
            filter,
            opening: PerProcess::default(),
            default_queue: ForkLock::default(),
        }))
    }

    /// Another device on the same hardware, with its own memory.
    pub(crate) fn twin(&self, restrictions: &Restrictions) -> Self {
        let inner = &*self.0;
        Self::new(
            inner.card.clone(),
            inner.description.clone(),
            restrictions.apply(inner.profile.clone()),
            Policy::clone(&inner.policy),
            inner.filter.clone(),
        )
    }

    /// The application's side of it, or `Invalid` if it has none.
    pub(crate) fn adopted(&self) -> Result<&Adopted> {
        (self.0.card.as_deref().and_then(Card::adopted)).ok_or_else(|| {
            error!(
                Invalid,
                "{self} is not an application's device; use the one from interop::adopt"
            )
        })
    }

    fn is_open(&self) -> bool {
        (self.0.opening.get()).is_some_and(|opening| opening.stream.get().is_some())
    }

    /// Opens the device if need be.
    pub(crate) fn stream(&self) -> Result<Arc<StreamHandle>> {
        let Inner {
            card,
            profile,
            policy,
            ..
        } = &*self.0;
        let opening = self.0.opening.get_or_default();
        let _turn = lock(&opening.turn);
        if let Some(stream) = opening.stream.get() {
            return Ok(stream.clone());
        }
        let _span = trace::span(trace::Kind::Open, self);
        if profile.check && card.is_some() {
            crate::log::warn_directly(format_args!(
                "WYCL_CHECK checks nothing on {self}; set WYCL_DEVICE_SELECTOR=host as well"
            ));
        }
        let opened = match card {
            Some(card) => guard::open(card.clone(), profile.clone(), policy.clone())?,
            None => cpu::open(profile.clone()),
        };
        // Spinning would take a core from a device that runs on the CPU.
        let spin = if self.device_type().is_gpu() {
            GPU_SPIN
        } else {
            Duration::ZERO
        };
        let stream = Process::current().engine.open_stream(opened, spin)?;
        trace::add_device(stream.id, self);
        Ok(opening.stream.get_or_init(|| stream).clone())
    }

    /// The device's one `T`, made by `make` if none is alive. It serves as the default queue.
    pub(crate) fn default_queue<T: Send + Sync + 'static>(
        &self,
        make: impl FnOnce() -> Result<Arc<T>>,
    ) -> Result<Arc<T>> {
        let alive = |slot: &Option<Weak<dyn std::any::Any + Send + Sync>>| {
            slot.as_ref()?.upgrade()?.downcast().ok()
        };
        let known = alive(&self.0.default_queue.lock());
        if let Some(queue) = known {
            return Ok(queue);
        }
        let new = make()?;
        let mut slot = self.0.default_queue.lock();
        let queue = alive(&slot).unwrap_or_else(|| new.clone());
        *slot = Some(Arc::downgrade(&queue) as _);
        drop(slot);
        Ok(queue)
    }

    /// Whether built-in operations run as the CPU device's own loops where it has them.
    pub(crate) fn has_native_loops(&self) -> bool {
        self.backend() == Backend::Host && !self.0.profile.check
    }

    pub(crate) fn target(&self) -> &Target {
        &self.0.profile.target
    }

    /// What its hardware can do, whatever the settings take away.
    #[cfg(feature = "cli")]
    pub(crate) fn unrestricted_target(&self) -> &Target {
        (self.0.card.as_ref()).map_or(self.target(), |card| &card.listing.profile.target)
    }

    #[cfg(feature = "cli")]
    pub(crate) fn description(&self) -> &Description {
        &self.0.description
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
    /// That of an [adopted](crate::interop::adopt) one, such as `vulkan:adopted`, selects nothing.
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
