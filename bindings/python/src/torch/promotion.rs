//! torch's rules for the type of a result.

use wycl::Kind;
use wycl::internal::ScalarExt;

use super::dlpack::Torch;
use crate::tensor::prelude::*;

/// As `torch.promote_types`. `None` where that fails, or gives a type that wycl lacks.
pub fn promote(a: DType, b: DType) -> Option<DType> {
    use DType::*;
    let key = |dtype: DType| (dtype.kind(), dtype.size());
    let (low, high) = if key(a) <= key(b) { (a, b) } else { (b, a) };
    match (low, high) {
        _ if a == b => Some(a),
        (U16 | U32 | U64, _) if high.is_float() => Some(high),
        (U16 | U32 | U64, _) | (_, U16 | U32 | U64) => None,
        (U8 | I8, U8 | I8) => Some(I16),
        (F16 | BF16, F16 | BF16) => Some(F32),
        (F64, C64) => Some(C128),
        _ => Some(high),
    }
}

/// The operands seen so far. Tensors with no axes count only if they are of a later kind than those
/// with axes, and Python's numbers only if they are of a later kind still.
#[derive(Default)]
pub struct Promotion {
    with_axes: Option<DType>,
    without_axes: Option<DType>,
    number: Option<Kind>,
    has_failed: bool,
}

impl Promotion {
    pub fn tensor(&mut self, dtype: DType, has_axes: bool) {
        let so_far = match has_axes {
            true => &mut self.with_axes,
            false => &mut self.without_axes,
        };
        *so_far = promote(so_far.unwrap_or(dtype), dtype);
        self.has_failed |= so_far.is_none();
    }

    pub fn number(&mut self, kind: Kind) {
        self.number = self.number.max(Some(kind));
    }

    pub fn result(&self, py: Python<'_>) -> PyResult<Option<DType>> {
        let tensors = [self.with_axes, self.without_axes].map(|dtype| dtype.map(DType::kind));
        let number = match self
            .number
            .filter(|&kind| Some(kind) > tensors[0].max(tensors[1]))
        {
            None => None,
            Some(Kind::Bool) => Some(DType::Bool),
            Some(Kind::Integer) => Some(DType::I64),
            Some(kind) => Some(match (kind, Torch::get(py).default_float(py)?) {
                (Kind::Float, default) => default,
                (_, DType::F64) => DType::C128,
                _ => DType::C64,
            }),
        };
        let mut result = None;
        for strong in [number, self.without_axes, self.with_axes]
            .into_iter()
            .flatten()
        {
            result = Some(match result {
                Some(weak) if DType::kind(weak) > strong.kind() => match strong {
                    DType::F16 => return Ok(None),
                    DType::F64 => DType::C128,
                    DType::F32 | DType::BF16 => DType::C64,
                    _ => weak,
                },
                _ => strong,
            });
        }
        Ok(result.filter(|_| !self.has_failed))
    }
}

/// As `torch.can_cast`.
pub fn can_cast(from: DType, to: DType) -> bool {
    from.kind() <= to.kind()
}

/// The element that torch makes of `value`: integers wrap, and lose any fraction.
pub fn converted(value: Scalar, dtype: DType) -> wycl::Result<[u8; 16]> {
    match value {
        Scalar::Int(whole) if dtype.is_integer() => {
            Scalar::from_bytes(dtype, whole.to_le_bytes()).to_bytes(dtype)
        }
        Scalar::Float(real) if dtype.is_integer() => Scalar::Float(real.trunc()).to_bytes(dtype),
        Scalar::Complex(real, 0.0) if !dtype.is_complex() => converted(Scalar::Float(real), dtype),
        _ => value.to_bytes(dtype),
    }
}

/// As [`converted`], for a value to fill with. Only the negative of an unsigned integer may wrap.
pub fn filling(value: Scalar, dtype: DType) -> wycl::Result<[u8; 16]> {
    match value {
        Scalar::Int(whole) if dtype.is_integer() => {
            let checked = if dtype.is_signed_integer() {
                whole
            } else {
                whole.abs()
            };
            Scalar::Int(checked).to_bytes(dtype)?;
        }
        _ => {}
    }
    converted(value, dtype)
}
