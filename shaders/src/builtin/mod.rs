//! The built-in kernels and their planners.

mod copy;
mod fill;
mod launch;
mod nest;
mod overlap;
mod template;
mod tuning;

pub use copy::copy;
pub use fill::fill;

use crate::{DType, PlanError, Planner, Target, View};
use copy::dense::{self, Dense};
use copy::strided::{self, Strided};
use copy::transpose::Transpose;

/// One specialisation of a built-in kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Builtin(Kernel);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Kernel {
    Dense(Dense),
    Strided(Strided),
    Transpose(Transpose),
}

impl Builtin {
    /// A short name for logs and traces.
    pub fn name(&self) -> &'static str {
        match self.0 {
            Kernel::Dense(kernel) if kernel.source == dense::Source::Pattern => "fill",
            Kernel::Dense(_) => "copy",
            Kernel::Strided(kernel) if kernel.source == strided::Source::Pattern => "fill_strided",
            Kernel::Strided(_) => "copy_strided",
            Kernel::Transpose(_) => "copy_transposed",
        }
    }

    /// The WGSL text, for the target that the kernel was planned for.
    pub fn source(&self, _target: &Target) -> Result<String, PlanError> {
        match self.0 {
            Kernel::Dense(kernel) => kernel.source(),
            Kernel::Strided(kernel) => kernel.source(),
            Kernel::Transpose(kernel) => kernel.source(),
        }
    }
}

/// How a scan combines two elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ScanOp {
    /// Addition; integers wrap.
    Sum,
    /// Multiplication; integers wrap.
    Product,
    /// The smaller; NaN wins.
    Min,
    /// The larger; NaN wins.
    Max,
}

/// The parameters of a scan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ScanSpec {
    /// The type of both operands.
    pub dtype: DType,
    /// The operator.
    pub op: ScanOp,
    /// Whether an element is left out of its own result.
    pub exclusive: bool,
    /// The axis to scan along.
    pub axis: usize,
}

/// Plans a scan between views of one shape, as if `src` were read in full first.
pub fn scan(_: &mut Planner<'_>, _dst: &View, _src: &View, _: ScanSpec) -> Result<(), PlanError> {
    Err(PlanError::Internal("unwritten".into()))
}

/// Plans `dst[.., m, n] = a[.., m, k] @ b[.., k, n]`; all three have the same batch axes.
pub fn matmul(
    _: &mut Planner<'_>,
    _dst: &View,
    _a: &View,
    _b: &View,
    _: DType,
) -> Result<(), PlanError> {
    Err(PlanError::Internal("unwritten".into()))
}
