//! What a device is and what it can do.

use std::fmt;

use wycl_shaders::{Aspect, Aspects, Extent, Target};

use crate::error::{Result, ensure, error};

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

/// The names of a device.
#[derive(Clone, Debug)]
pub(crate) struct Description {
    pub backend: Backend,
    pub device_type: DeviceType,
    pub name: String,
    pub vendor: String,
    pub driver: String,
}

/// The capabilities that the runtime uses on a device.
#[derive(Clone, Debug)]
pub(crate) struct Profile {
    pub target: Target,
    /// A multiple of 256, at least the binding limit.
    pub max_allocation: u64,
    pub max_immediates: u32,
    /// Whether the CPU device reports stray accesses and races.
    pub check: bool,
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

/// Ways to make a device weaker than it is.
#[derive(Clone, Debug, Default)]
pub(crate) struct Restrictions {
    pub disabled: Vec<Aspect>,
    pub limits: Vec<(Limit, u64)>,
    pub withhold_scan_tiles: u32,
    pub check: Option<bool>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Limit {
    Binding,
    Allocation,
    Bindings,
    Workgroups,
    Invocations,
    LocalMemory,
    Immediates,
}

/// Each limit with its name and the lowest value that the built-in kernels can work with.
const LIMITS: [(Limit, &str, u64); 7] = [
    (Limit::Binding, "binding", 4096),
    (Limit::Allocation, "allocation", 4096),
    (Limit::Bindings, "bindings", 8),
    (Limit::Workgroups, "workgroups", 2),
    (Limit::Invocations, "invocations", 256),
    (Limit::LocalMemory, "local_memory", 16 << 10),
    (Limit::Immediates, "immediates", 0),
];

fn terms(text: &str) -> impl Iterator<Item = &str> {
    text.split(',')
        .map(str::trim)
        .filter(|term| !term.is_empty())
}

impl Restrictions {
    /// Adds a list such as `fp64,subgroups`.
    pub fn disable(&mut self, text: &str) -> Result<()> {
        for term in terms(text) {
            let aspect = Aspect::ALL
                .iter()
                .find(|aspect| aspect.name().eq_ignore_ascii_case(term));
            self.disabled.push(*aspect.ok_or_else(|| {
                let names: Vec<_> = Aspect::ALL.iter().map(|aspect| aspect.name()).collect();
                error!(
                    Invalid,
                    "{term:?} is no aspect; the aspects are {}",
                    names.join(", ")
                )
            })?);
        }
        Ok(())
    }

    /// Adds a list such as `binding=64K,workgroups=7`.
    pub fn lower(&mut self, text: &str) -> Result<()> {
        for term in terms(text) {
            let (name, value) = term.split_once('=').unwrap_or((term, ""));
            let known = LIMITS
                .iter()
                .find(|limit| limit.1.eq_ignore_ascii_case(name.trim()));
            let &(limit, name, lowest) = known.ok_or_else(|| {
                let names = LIMITS.map(|limit| limit.1).join(", ");
                error!(Invalid, "{name:?} is no limit; the limits are {names}")
            })?;
            let value = parse_size(value).ok_or_else(|| {
                error!(
                    Invalid,
                    "{term:?} needs a whole number with K, M or G if any, as in {name}=64K"
                )
            })?;
            ensure!(
                value >= lowest,
                Invalid,
                "the limit {name} must be {lowest} or more, not {value}"
            );
            self.limits.push((limit, value));
        }
        Ok(())
    }

    pub fn apply(&self, mut profile: Profile) -> Profile {
        let target = &mut profile.target;
        let kept = target
            .aspects
            .iter()
            .filter(|aspect| !self.disabled.contains(aspect));
        let kept: Aspects = kept.collect();
        let is_usable = |&aspect: &Aspect| aspect != Aspect::Atomic64 || kept.has(Aspect::Int64);
        target.aspects = kept.iter().filter(is_usable).collect();
        target.withhold_scan_tiles = self.withhold_scan_tiles;
        for &(limit, value) in &self.limits {
            let lower = |field: &mut u32| *field = u64::from(*field).min(value) as u32;
            let lower_bytes = |field: &mut u64| *field = (*field).min(value / 256 * 256);
            match limit {
                Limit::Binding => lower_bytes(&mut target.max_binding_bytes),
                Limit::Allocation => lower_bytes(&mut profile.max_allocation),
                Limit::Bindings => lower(&mut target.max_bindings),
                Limit::Workgroups => lower(&mut target.max_workgroups),
                Limit::Invocations => lower(&mut target.max_invocations),
                Limit::LocalMemory => lower(&mut target.max_workgroup_bytes),
                Limit::Immediates => lower(&mut profile.max_immediates),
            }
        }
        target.max_binding_bytes = target.max_binding_bytes.min(profile.max_allocation);
        target.max_workgroup_size = target
            .max_workgroup_size
            .map(|n| n.min(target.max_invocations));
        profile.check = self.check.unwrap_or(profile.check);
        profile
    }
}

/// Reads `4096`, `64K`, `512 MiB` and the like; the units are powers of 1024.
fn parse_size(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let (digits, unit) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit())
            .unwrap_or(text.len()),
    );
    let shift = match unit.trim_start() {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 10,
        "m" | "mb" | "mib" => 20,
        "g" | "gb" | "gib" => 30,
        _ => return None,
    };
    digits.parse::<u64>().ok()?.checked_mul(1 << shift)
}
