//! The built-in kernels.

use crate::{DType, PlanError, Planner, Target, View};

/// One specialisation of a built-in kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Builtin {}

impl Builtin {
    /// A short name for logs and traces.
    pub fn name(&self) -> &'static str {
        match *self {}
    }

    /// The WGSL text.
    pub fn source(&self, _target: &Target) -> Result<String, PlanError> {
        match *self {}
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

/// Plans setting each element of `dst` to the first `dst.width` bytes of `pattern`.
pub fn fill(_: &mut Planner<'_>, _dst: &View, _pattern: [u8; 16]) -> Result<(), PlanError> {
    Err(PlanError::Internal("unwritten".into()))
}

/// Plans a copy between views of one shape and width, as if `src` were read in full first.
pub fn copy(_: &mut Planner<'_>, _dst: &View, _src: &View) -> Result<(), PlanError> {
    Err(PlanError::Internal("unwritten".into()))
}

/// Plans a scan between views of one shape, as if `src` were read in full first.
pub fn scan(_: &mut Planner<'_>, _dst: &View, _src: &View, _: ScanSpec) -> Result<(), PlanError> {
    Err(PlanError::Internal("unwritten".into()))
}

/// Plans `dst[.., m, n] = a[.., m, k] @ b[.., k, n]`; all three have the same batch axes.
pub fn matmul(_: &mut Planner<'_>, _dst: &View, _a: &View, _b: &View, _: DType) -> Result<(), PlanError> {
    Err(PlanError::Internal("unwritten".into()))
}
