//! What can go wrong on the CPU device.

/// Why a kernel cannot be compiled, or why a dispatch or a native loop failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The kernel needs a feature that the device lacks, or is past one of its limits.
    #[error("{0}")]
    Unsupported(String),
    /// A view lies outside its operand, or checking mode saw an access out of range.
    #[error("{0}")]
    OutOfRange(String),
    /// Checking mode saw a data race, or a barrier that part of a workgroup missed.
    #[error("{0}")]
    Race(String),
    /// The host is out of memory.
    #[error("{0}")]
    Allocation(String),
    /// The caller broke a rule of this crate, or the crate has a fault.
    #[error("internal error in the CPU device: {0}")]
    Internal(String),
}

impl Error {
    pub(crate) fn lacks(feature: impl std::fmt::Display) -> Self {
        Self::Unsupported(format!("the CPU device does not support {feature}"))
    }
}
