//! What a device can do, as far as kernels care.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Tuned;

/// An optional capability of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Aspect {
    /// `f16` in kernels.
    Fp16,
    /// `f64` in kernels.
    Fp64,
    /// `i16` and `u16` in kernels.
    Int16,
    /// `i64` and `u64` in kernels.
    Int64,
    /// Every atomic operation on 64-bit integers in storage memory.
    Atomic64,
    /// Atomic load, store, add, subtract and exchange on `f32` in storage memory.
    AtomicF32,
    /// Subgroup built-ins and collectives.
    Subgroups,
    /// Timestamps for commands.
    Profiling,
}

impl Aspect {
    /// Every aspect.
    pub const ALL: &[Self] = &[
        Self::Fp16,
        Self::Fp64,
        Self::Int16,
        Self::Int64,
        Self::Atomic64,
        Self::AtomicF32,
        Self::Subgroups,
        Self::Profiling,
    ];

    /// The name used in settings and messages, such as `"fp16"`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Fp16 => "fp16",
            Self::Fp64 => "fp64",
            Self::Int16 => "int16",
            Self::Int64 => "int64",
            Self::Atomic64 => "atomic64",
            Self::AtomicF32 => "atomic_f32",
            Self::Subgroups => "subgroups",
            Self::Profiling => "profiling",
        }
    }
}

impl fmt::Display for Aspect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A set of [`Aspect`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Aspects(u32);

impl Aspects {
    /// Whether `aspect` is in the set.
    pub const fn has(self, aspect: Aspect) -> bool {
        self.0 & (1 << aspect as u32) != 0
    }

    /// The members, in the order of [`Aspect::ALL`].
    pub fn iter(self) -> impl Iterator<Item = Aspect> {
        Aspect::ALL.iter().copied().filter(move |&a| self.has(a))
    }
}

impl FromIterator<Aspect> for Aspects {
    fn from_iter<I: IntoIterator<Item = Aspect>>(aspects: I) -> Self {
        Self(aspects.into_iter().fold(0, |set, a| set | 1 << a as u32))
    }
}

/// The family of a device, which picks its tuning table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Vendor {
    /// An NVIDIA GPU.
    Nvidia,
    /// An AMD GPU.
    Amd,
    /// An Intel GPU.
    Intel,
    /// An Apple GPU.
    Apple,
    /// A driver that runs on the CPU, or the built-in CPU device.
    Software,
    /// Any other GPU.
    Other,
}

/// The capabilities and limits that every dispatch of a plan stays within.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Target {
    /// The family of the device.
    pub vendor: Vendor,
    /// Its optional capabilities.
    pub aspects: Aspects,
    /// The fewest lanes that a subgroup may have.
    pub min_subgroup_size: u32,
    /// The most lanes that a subgroup may have.
    pub max_subgroup_size: u32,
    /// The most invocations in a workgroup.
    pub max_invocations: u32,
    /// The largest workgroup along `x`, `y` and `z`.
    pub max_workgroup_size: [u32; 3],
    /// The most workgroups along each axis of a dispatch.
    pub max_workgroups: u32,
    /// The most bytes of workgroup memory.
    pub max_workgroup_bytes: u32,
    /// The most storage bindings in a dispatch.
    pub max_bindings: u32,
    /// The largest binding in bytes: a multiple of 256, at most 2 GiB.
    pub max_binding_bytes: u64,
    /// Bindings start at multiples of this power of two, which is 16 to 256.
    pub binding_alignment: u64,
    /// The device itself drops accesses outside a binding, so users' kernels need no guards for them.
    pub drops_stray_accesses: bool,
    /// It has `subgroupBarrier` wherever it has subgroups. Direct3D does not.
    pub has_subgroup_barrier: bool,
    /// The side of its cooperative matrices of `f16` with sums in `f32`: 8 or 16, or zero for none.
    pub matrix_side: u32,
    /// Others may write the bytes beside a view during a dispatch, so no kernel may put them back.
    pub shares_memory: bool,
    /// For tests: scan tiles whose index is a multiple of this never publish, which forces the
    /// look-back to fall back. Zero turns it off.
    pub withhold_scan_tiles: u32,
    /// Whether an operation must give the same bits each time, however its workgroups are scheduled.
    pub deterministic: bool,
    /// What [`Target::choose`] has changed in its family's tuning.
    pub tuned: Tuned,
}

impl Target {
    /// The weakest device that WebGPU allows.
    pub fn baseline() -> Self {
        Self {
            vendor: Vendor::Other,
            aspects: Aspects::default(),
            min_subgroup_size: 4,
            max_subgroup_size: 128,
            max_invocations: 256,
            max_workgroup_size: [256, 256, 64],
            max_workgroups: 65535,
            max_workgroup_bytes: 16 << 10,
            max_bindings: 8,
            max_binding_bytes: 128 << 20,
            binding_alignment: 256,
            drops_stray_accesses: false,
            has_subgroup_barrier: false,
            matrix_side: 0,
            shares_memory: false,
            withhold_scan_tiles: 0,
            deterministic: false,
            tuned: Tuned::default(),
        }
    }
}
