//! Platforms and contexts: the groups that devices come in.

use std::fmt;
use std::sync::Arc;

use super::catalog::devices_of;
use super::{Backend, Device};
use crate::error::{Error, Result, ensure, error};
use crate::handle::shared_handle;
use crate::process::Process;
use crate::sync::unique_id;

pub(crate) type ErrorHandler = Arc<dyn Fn(Error) + Send + Sync>;

/// The devices of one [`Backend`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Platform {
    backend: Backend,
}

impl Platform {
    /// Every platform with a visible device.
    pub fn all() -> Result<Vec<Self>> {
        let mut platforms = Vec::new();
        for &backend in Backend::ALL {
            if devices_of(backend)?.is_ok() {
                platforms.push(Self { backend });
            }
        }
        Ok(platforms)
    }

    /// The platform of `backend`, whether it has devices or not.
    pub fn of(backend: Backend) -> Self {
        Self { backend }
    }

    /// The backend behind the platform.
    pub fn backend(&self) -> Backend {
        self.backend
    }

    /// The visible devices, the best first. If there are none, the error says why.
    pub fn devices(&self) -> Result<Vec<Device>> {
        devices_of(self.backend)?.clone()
    }

    /// The context of queues that were given none. It holds all devices of the platform.
    pub fn default_context(&self) -> Context {
        Process::current().catalog.default_context(self.backend)
    }
}

/// Devices of one platform that share allocations and a handler of asynchronous errors.
#[derive(Clone)]
pub struct Context(Arc<Inner>);

struct Inner {
    id: u64,
    backend: Backend,
    /// `None` for all of the platform.
    devices: Option<Vec<Device>>,
    handler: Option<ErrorHandler>,
}

shared_handle!(Context);

impl Context {
    /// A context of one or more devices of one platform.
    pub fn new(devices: &[Device]) -> Result<Self> {
        Self::of_devices(devices, None)
    }

    /// As [`Context::new`]; `handler` gets the asynchronous errors of queues that have no handler.
    pub fn with_error_handler(
        devices: &[Device],
        handler: impl Fn(Error) + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::of_devices(devices, Some(Arc::new(handler)))
    }

    fn of_devices(devices: &[Device], handler: Option<ErrorHandler>) -> Result<Self> {
        let first = devices
            .first()
            .ok_or_else(|| error!(Invalid, "a context needs a device"))?;
        let backend = first.backend();
        for device in devices {
            ensure!(
                device.backend() == backend,
                Invalid,
                "{first} and {device} are on different platforms"
            );
        }
        let devices = Some(devices.to_vec());
        Ok(Self(Arc::new(Inner {
            id: unique_id(),
            backend,
            devices,
            handler,
        })))
    }

    pub(super) fn of_platform(backend: Backend) -> Self {
        Self(Arc::new(Inner {
            id: unique_id(),
            backend,
            devices: None,
            handler: None,
        }))
    }

    /// The platform of its devices.
    pub fn platform(&self) -> Platform {
        Platform::of(self.0.backend)
    }

    /// Its devices.
    pub fn devices(&self) -> Vec<Device> {
        (self.0.devices.clone()).unwrap_or_else(|| self.platform().devices().unwrap_or_default())
    }

    /// `DeviceLost`, or the error that made wycl give a device up, if one of its devices has failed.
    pub fn status(&self) -> Result<()> {
        self.devices().iter().try_for_each(Device::status)
    }

    pub(crate) fn id(&self) -> u64 {
        self.0.id
    }

    pub(crate) fn contains(&self, device: &Device) -> bool {
        device.backend() == self.0.backend
            && self
                .0
                .devices
                .as_ref()
                .is_none_or(|devices| devices.contains(device))
    }

    pub(crate) fn handler(&self) -> Option<&ErrorHandler> {
        self.0.handler.as_ref()
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Context").field(&self.devices()).finish()
    }
}
