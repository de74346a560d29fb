//! Single values: the element types that Rust lacks, and numbers that have no type yet.

use std::fmt;

use bytemuck::{Pod, Zeroable, bytes_of, pod_read_unaligned};
use half::{bf16, f16};
use wycl_shaders::{DType, Kind};

use crate::element::pattern;
use crate::error::{Error, Mistake, Result, type_error};

/// An element of [`DType::Bool`]. Unlike `bool`, it may hold any byte, and all but zero are true.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(transparent)]
pub struct Bool(u8);

impl From<bool> for Bool {
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

impl From<Bool> for bool {
    fn from(value: Bool) -> Self {
        value.0 != 0
    }
}

impl PartialEq<bool> for Bool {
    fn eq(&self, other: &bool) -> bool {
        bool::from(*self) == *other
    }
}

impl PartialEq for Bool {
    fn eq(&self, other: &Self) -> bool {
        *self == bool::from(*other)
    }
}

impl Eq for Bool {}

impl fmt::Debug for Bool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        bool::from(*self).fmt(f)
    }
}

/// An element of [`DType::C64`] (with `f32`) or [`DType::C128`] (with `f64`).
///
/// It has the layout of `[T; 2]` and of other crates' complex types, so `bytemuck` casts between them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Zeroable)]
#[repr(C)]
pub struct Complex<T> {
    /// The real part.
    pub re: T,
    /// The imaginary part.
    pub im: T,
}

// SAFETY: two fields of one plain type leave no padding, and any bits are valid for them.
unsafe impl<T: Pod> Pod for Complex<T> {}

impl<T> Complex<T> {
    /// The number `re + im * i`.
    pub const fn new(re: T, im: T) -> Self {
        Self { re, im }
    }
}

/// A number with a [`Kind`] but no precision, as in Python. Beside a tensor of that kind or a later
/// one, it takes the tensor's type. Every element converts to it without loss.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Scalar {
    /// A truth value.
    Bool(bool),
    /// An integer.
    Int(i128),
    /// A real number.
    Float(f64),
    /// A real and an imaginary part.
    Complex(f64, f64),
}

macro_rules! scalars_from {
    ($variant:ident: $($source:ty),*) => {$(
        impl From<$source> for Scalar {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

scalars_from!(Bool: bool, Bool);
scalars_from!(Int: i8, u8, i16, u16, i32, u32, i64, u64, i128);
scalars_from!(Float: f16, bf16, f32, f64);

impl From<usize> for Scalar {
    fn from(value: usize) -> Self {
        Self::Int(value as i128)
    }
}

impl<T: Into<f64>> From<Complex<T>> for Scalar {
    fn from(value: Complex<T>) -> Self {
        Self::Complex(value.re.into(), value.im.into())
    }
}

impl Scalar {
    /// Its family.
    pub fn kind(self) -> Kind {
        match self {
            Self::Bool(_) => Kind::Bool,
            Self::Int(_) => Kind::Integer,
            Self::Float(_) => Kind::Float,
            Self::Complex(..) => Kind::Complex,
        }
    }

    /// The real and imaginary parts, rounded.
    pub(crate) fn parts(self) -> (f64, f64) {
        match self {
            Self::Bool(value) => (u8::from(value).into(), 0.0),
            Self::Int(value) => (value as f64, 0.0),
            Self::Float(value) => (value, 0.0),
            Self::Complex(re, im) => (re, im),
        }
    }

    /// The value, if it is a whole number.
    pub(crate) fn whole(self) -> Option<i128> {
        match self {
            Self::Bool(value) => Some(value.into()),
            Self::Int(value) => Some(value),
            Self::Float(value) => (value.fract() == 0.0).then_some(value as i128),
            Self::Complex(..) => None,
        }
    }

    /// Without its fraction, if `dtype` is an integer type.
    pub(crate) fn truncated_for(self, dtype: DType) -> Self {
        match self {
            Self::Float(value) if dtype.is_integer() => Self::Float(value.trunc()),
            _ => self,
        }
    }

    /// The element of `dtype` that has this value, in the first `dtype.size()` bytes.
    ///
    /// A float type rounds it, `Bool` tests it against zero, and an integer type must hold it
    /// exactly. Only those of a complex type and `Bool` take a complex value.
    pub(crate) fn to_bytes(self, dtype: DType) -> Result<[u8; 16]> {
        let (re, im) = self.parts();
        let single = || match self {
            Self::Int(value) => value as f32,
            _ => re as f32,
        };
        Ok(match dtype {
            DType::Bool => pattern(&[u8::from(re != 0.0 || im != 0.0)]),
            DType::C64 => pattern(bytes_of(&[single(), im as f32])),
            DType::C128 => pattern(bytes_of(&[re, im])),
            _ if self.kind() == Kind::Complex => {
                return Err(type_error!("{dtype} cannot hold the complex value {self}"));
            }
            DType::F16 => pattern(bytes_of(&f16::from_f32(round_to_odd(re)))),
            DType::BF16 => pattern(bytes_of(&bf16::from_f32(round_to_odd(re)))),
            DType::F32 => pattern(bytes_of(&single())),
            DType::F64 => pattern(bytes_of(&re)),
            _ => {
                let (least, greatest) = integer_range(dtype);
                let refuse = |mistake| {
                    Error::mistaken(mistake, format!("{dtype} cannot hold the value {self}"))
                };
                let value = self.whole().ok_or_else(|| refuse(Mistake::Value))?;
                if !(least..=greatest).contains(&value) {
                    return Err(refuse(Mistake::Overflow));
                }
                pattern(&value.to_le_bytes()[..dtype.size()])
            }
        })
    }

    /// The value of the element of `dtype` in the first `dtype.size()` of `bytes`.
    pub(crate) fn from_bytes(dtype: DType, bytes: [u8; 16]) -> Self {
        let element = &bytes[..dtype.size()];
        match dtype {
            DType::Bool => Self::Bool(bytes[0] != 0),
            DType::F16 => pod_read_unaligned::<f16>(element).into(),
            DType::BF16 => pod_read_unaligned::<bf16>(element).into(),
            DType::F32 => pod_read_unaligned::<f32>(element).into(),
            DType::F64 => pod_read_unaligned::<f64>(element).into(),
            DType::C64 => pod_read_unaligned::<Complex<f32>>(element).into(),
            DType::C128 => pod_read_unaligned::<Complex<f64>>(element).into(),
            _ => {
                let value = i128::from_le_bytes(pattern(element));
                let (least, greatest) = integer_range(dtype);
                Self::Int(value + if value > greatest { 2 * least } else { 0 })
            }
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => write!(f, "{value}"),
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Complex(re, im) => write!(f, "{re:?}{im:+?}i"),
        }
    }
}

/// The least and greatest values of an integer type.
pub(crate) fn integer_range(dtype: DType) -> (i128, i128) {
    let count = 1i128 << (8 * dtype.size());
    let least = if dtype.is_signed_integer() {
        -count / 2
    } else {
        0
    };
    (least, least + count - 1)
}

/// An `f32` that rounds to a narrower type as `value` itself would.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || !nearest.is_finite() {
        return nearest;
    }
    let went_outwards = f64::from(nearest).abs() > value.abs();
    f32::from_bits((nearest.to_bits() - u32::from(went_outwards)) | 1)
}
