//! What a device is and what it can do.

use std::fmt;

use serde::{Deserialize, Serialize};
use wycl_shaders::{Extent, Target};

/// The interface through which a device is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// Vulkan, on Linux and Windows.
    Vulkan,
    /// Metal, on macOS.
    Metal,
    /// Direct3D 12, on Windows.
    Dx12,
    /// OpenGL or OpenGL ES, for cards that have nothing newer.
    Gl,
    /// The built-in CPU device, which needs no driver.
    Host,
}

impl Backend {
    /// Every backend, the preferred first.
    pub const ALL: &[Self] = &[Self::Vulkan, Self::Metal, Self::Dx12, Self::Gl, Self::Host];

    /// The name used in filters, such as `"vulkan"`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Vulkan => "vulkan",
            Self::Metal => "metal",
            Self::Dx12 => "dx12",
            Self::Gl => "gl",
            Self::Host => "host",
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The kind of a device. The default selector prefers them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum DeviceType {
    /// A GPU with its own memory.
    DiscreteGpu,
    /// A GPU that shares the host's memory, or one of unknown kind.
    IntegratedGpu,
    /// A GPU passed into a virtual machine.
    VirtualGpu,
    /// The built-in CPU device.
    Cpu,
    /// A graphics driver that runs on the CPU, such as lavapipe.
    Software,
}

impl DeviceType {
    /// Whether the filter `gpu` takes it; the filter `cpu` takes the rest.
    pub const fn is_gpu(self) -> bool {
        !matches!(self, Self::Cpu | Self::Software)
    }
}

// These two keep serde out of the public API.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Backend")]
pub(super) enum BackendName {
    Vulkan,
    Metal,
    Dx12,
    Gl,
    Host,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "DeviceType")]
enum DeviceTypeName {
    DiscreteGpu,
    IntegratedGpu,
    VirtualGpu,
    Cpu,
    Software,
}

/// The names of a device.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Description {
    #[serde(with = "BackendName")]
    pub backend: Backend,
    #[serde(with = "DeviceTypeName")]
    pub device_type: DeviceType,
    pub name: String,
    pub vendor: String,
    pub driver: String,
}

/// The capabilities that the runtime uses on a device.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Profile {
    pub target: Target,
    /// A multiple of 256, at least the binding limit.
    pub max_allocation: u64,
    pub max_immediates: u32,
    /// Whether the CPU device reports stray accesses and races.
    pub check: bool,
    /// Whether the call that submits work may also run it, as on GL.
    pub runs_when_submitted: bool,
    /// Whether work must prove that it ran, as it always must on Metal.
    pub wants_sentinel: bool,
}

impl Profile {
    /// How a buffer of `len` bytes, made of elements of `element_size`, is cut into allocations.
    pub fn extent(&self, len: u64, element_size: u64) -> Extent {
        if len <= self.max_allocation {
            let segment = self.max_allocation;
            return Extent { len, segment };
        }
        // One binding can cover a whole segment, and if possible no element straddles two.
        let most = self.target.max_binding_bytes.min(1 << 30);
        let granule = (element_size >> element_size.trailing_zeros().min(8)).saturating_mul(256);
        let segment = if granule <= most {
            most / granule * granule
        } else {
            most
        };
        Extent { len, segment }
    }
}
