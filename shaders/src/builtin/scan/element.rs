//! The types that a scan stores and computes in.

use minijinja::{Value, context};

use super::ScanOp;
use crate::{Aspect, DType, PlanError, Target};

/// The type and operator that specialise `scan/element.wgsl` and `scan/operator.wgsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::builtin) struct Element {
    dtype: DType,
    op: ScanOp,
}

impl Element {
    pub fn new(dtype: DType, op: ScanOp) -> Self {
        match op {
            ScanOp::Sum | ScanOp::Product => Self {
                dtype: dtype.unsigned(),
                op,
            },
            ScanOp::Min | ScanOp::Max => Self { dtype, op },
        }
    }

    /// The element whose stored form is this one's item, for scanning partial results.
    pub fn item(self) -> Self {
        let is_ordering = matches!(self.op, ScanOp::Min | ScanOp::Max);
        let dtype = match (self.dtype.is_float() && !is_ordering, self.item_width()) {
            (true, 8) => DType::F64,
            (true, _) => DType::F32,
            (false, 8) => DType::U64,
            (false, _) => DType::U32,
        };
        Self {
            dtype,
            op: if is_ordering { ScanOp::Max } else { self.op },
        }
    }

    pub fn width(self) -> u32 {
        self.dtype.size() as u32
    }

    pub fn item_width(self) -> u32 {
        self.width().max(4)
    }

    /// Whether the result depends on how the operations are grouped.
    pub fn rounds(self) -> bool {
        self.item().dtype.is_float()
    }

    pub fn is_f64_arithmetic(self) -> bool {
        self.item().dtype == DType::F64
    }

    /// Only `f64` arithmetic needs an aspect: all else is done on 32-bit words.
    pub fn check(self, target: &Target) -> Result<(), PlanError> {
        if self.is_f64_arithmetic() && !target.aspects.has(Aspect::Fp64) {
            return Err(PlanError::MissingAspect {
                what: "a running sum or product of f64".into(),
                aspect: Aspect::Fp64,
            });
        }
        Ok(())
    }

    pub fn context(self) -> Value {
        let item = self.item().dtype;
        context! {
            family => "scan",
            words => self.item_width() / 4,
            width => self.width(),
            is_float => self.dtype.is_float(),
            is_signed => self.dtype != self.dtype.unsigned(),
            is_reversed => self.op == ScanOp::Min,
            item => if item == DType::U64 { "vec2u" } else { item.name() },
            op => match self.op {
                ScanOp::Sum => "sum",
                ScanOp::Product => "product",
                ScanOp::Min | ScanOp::Max => "max",
            },
        }
    }
}
