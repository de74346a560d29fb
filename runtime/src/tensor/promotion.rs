//! The type of a result, from those of the operands.

use wycl_shaders::{Aspect, DType, Kind};

use crate::device::Device;
use crate::error::{Result, ensure, error};
use crate::scalar::Scalar;

/// Whether NumPy casts `from` to `to` safely.
fn holds(to: DType, from: DType) -> bool {
    let (room, size) = (to.real().size(), from.real().size());
    match (from.kind(), to.kind()) {
        _ if to == from => true,
        (from, to) if to < from => false,
        (Kind::Bool, _) => true,
        (Kind::Integer, Kind::Integer) => {
            room > size && (to.is_signed_integer() || !from.is_signed_integer())
        }
        (Kind::Integer, _) => room > size || room == 8,
        (Kind::Float, Kind::Complex) => room >= size,
        _ => room > size,
    }
}

impl Device {
    /// Whether it computes with `dtype`. Only `F64` and `C128` need an aspect.
    pub fn supports(&self, dtype: DType) -> bool {
        !dtype.needs_fp64() || self.has(Aspect::Fp64)
    }

    /// `FeatureNotSupported` unless it [supports](Device::supports) `dtype`.
    pub(crate) fn check_dtype(&self, dtype: DType) -> Result<()> {
        ensure!(
            self.supports(dtype),
            FeatureNotSupported,
            "{dtype} needs the aspect fp64, which {} lacks; use {}",
            self.name(),
            self.default_dtype(dtype.kind())
        );
        Ok(())
    }

    /// The widest type of a kind that it supports, and `I64` for integers.
    pub fn default_dtype(&self, kind: Kind) -> DType {
        match kind {
            Kind::Bool => DType::Bool,
            Kind::Integer => DType::I64,
            Kind::Float if self.has(Aspect::Fp64) => DType::F64,
            Kind::Float => DType::F32,
            Kind::Complex if self.has(Aspect::Fp64) => DType::C128,
            Kind::Complex => DType::C64,
            _ => unreachable!("`wycl-shaders` has this crate's version, and no other kind"),
        }
    }

    /// The type in which tensors of `dtypes` and the `scalars` are combined on this device.
    ///
    /// It follows the Array API standard, and NumPy where that leaves the choice open, except that
    /// a device without `fp64` stops at single precision. The order does not matter.
    pub fn result_type(&self, dtypes: &[DType], scalars: &[Scalar]) -> Result<DType> {
        let weak = scalars.iter().map(|scalar| scalar.kind()).max();
        let Some(&first) = dtypes.first() else {
            let kind = weak.ok_or_else(|| error!(Invalid, "promotion needs a type or a scalar"))?;
            return Ok(self.default_dtype(kind));
        };
        let mut common = first;
        if dtypes.iter().any(|&dtype| dtype != first) {
            let holds_all = |to: &DType| dtypes.iter().all(|&from| holds(*to, from));
            common = (DType::ALL.iter().copied().find(holds_all)).unwrap_or(DType::C128);
            if common.needs_fp64() && !dtypes.iter().any(|dtype| dtype.needs_fp64()) {
                common = self.default_dtype(common.kind());
            }
        }
        Ok(match weak.filter(|&kind| kind > common.kind()) {
            None => common,
            Some(_) if common == DType::F64 => DType::C128,
            Some(_) if common.is_float() => DType::C64,
            Some(kind) => self.default_dtype(kind),
        })
    }

    /// Whether promotion on this device takes `from` to `to`.
    pub fn can_cast(&self, from: DType, to: DType) -> bool {
        self.result_type(&[from, to], &[])
            .is_ok_and(|common| common == to)
    }
}
