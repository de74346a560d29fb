//! Errors.

use wycl_shaders::PlanError;

/// Why a kernel cannot be built or launched. The variants are named after wycl's error codes.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The WGSL is wrong or past a limit.
    #[error("{0}")]
    Build(String),
    /// As `Build`, with its place apart, for text that was put together from pieces.
    #[error("{shown}")]
    BuildAt {
        /// The bytes of the source that are at fault.
        place: std::ops::Range<usize>,
        /// What is wrong with them.
        message: String,
        /// The message with the line, the column and an excerpt.
        shown: String,
    },
    /// A constant is unknown, unfit or missing.
    #[error("{0}")]
    Invalid(String),
    /// The grid does not suit the kernel or the device.
    #[error("{0}")]
    NdRange(String),
    /// An argument or a reduction does not suit the kernel or the device.
    #[error("{0}")]
    KernelArgument(String),
    /// The kernel needs an aspect that the device lacks.
    #[error("{0}")]
    KernelNotSupported(String),
    /// A supporting copy or fill cannot be planned.
    #[error(transparent)]
    Plan(#[from] PlanError),
}
