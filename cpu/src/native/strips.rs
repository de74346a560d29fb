//! Vectorised loops for single nodes of a formula. They keep the scalar library's error bounds.

use wycl_shaders::{Binary, DType, Expression, Node, Step, Unary};

use super::layout::Address;
use crate::exponential;
use crate::simd::Simd;

/// Writes that many adjacent results from as many adjacent values of each operand.
pub(super) type Strip = unsafe fn(Simd, Address, [Address; 3], usize);

/// A [`Strip`] from the names and types of its operands and an expression.
macro_rules! strip {
    (|$($name:ident: $type:ty),*| $value:expr) => {
        Some((|simd: Simd, dst: Address, [$($name,)* ..]: [Address; 3], len: usize| {
            simd.run(#[inline(always)] move || for i in 0..len {
                // SAFETY: the caller passes runs of `len` elements of the node's types.
                let ($($name,)*) = unsafe { ($($name.0.cast::<$type>().add(i).read_unaligned(),)*) };
                let value = $value;
                // SAFETY: as above.
                unsafe { dst.step(i, size_of_val(&value) as isize).write(value) };
            })
        }) as Strip)
    };
}

/// Evaluates `$body` with `$name` as the Rust type of `$dtype`, if that is among those listed.
macro_rules! with_type {
    ($dtype:expr, $name:ident in [$($variant:ident $type:ty),*] => $body:expr) => {
        match $dtype {
            $(DType::$variant => {
                type $name = $type;
                $body
            })*
            _ => None,
        }
    };
    ($dtype:expr, $name:ident in integers => $body:expr) => {
        with_type!($dtype, $name in [I8 i8, U8 u8, I16 i16, U16 u16, I32 i32, U32 u32, I64 i64, U64 u64] => $body)
    };
    ($dtype:expr, $name:ident in floats => $body:expr) => {
        with_type!($dtype, $name in [F32 f32, F64 f64] => $body)
    };
    ($dtype:expr, $name:ident in numbers => $body:expr) => {
        with_type!($dtype, $name in integers => $body).or_else(|| with_type!($dtype, $name in floats => $body))
    };
}

/// The quotient and remainder of integers as in Python, and zeros for a divisor of zero.
macro_rules! floored {
    ($a:ident, $b:ident) => {
        if $b == 0 {
            (0, 0)
        } else {
            let (quotient, rest) = ($a.wrapping_div($b), $a.wrapping_rem($b));
            match rest != 0 && (rest > 0) != ($b > 0) {
                true => (quotient - 1, rest + $b),
                false => (quotient, rest),
            }
        }
    };
}

pub(super) fn strip_for(expression: &Expression, node: Node) -> Option<Strip> {
    match node.step {
        Step::Cast(x) => cast(expression.dtype(x), node.dtype),
        Step::Unary(function, x) => unary(function, expression.dtype(x)),
        Step::Binary(function, x, _) => binary(function, expression.dtype(x)),
        // A true byte may be any but zero, and a result must be one.
        Step::Select(..) if node.dtype != DType::Bool => match node.dtype.size() {
            1 => strip!(|is_set: u8, a: u8, b: u8| if is_set != 0 { a } else { b }),
            2 => strip!(|is_set: u8, a: u16, b: u16| if is_set != 0 { a } else { b }),
            4 => strip!(|is_set: u8, a: u32, b: u32| if is_set != 0 { a } else { b }),
            8 => strip!(|is_set: u8, a: u64, b: u64| if is_set != 0 { a } else { b }),
            _ => None,
        },
        _ => None,
    }
}

#[allow(
    clippy::unnecessary_cast,
    reason = "the macros also pair each type with itself"
)]
fn cast(from: DType, to: DType) -> Option<Strip> {
    if from == DType::Bool {
        return with_type!(to, To in numbers => strip!(|x: u8| u8::from(x != 0) as To));
    }
    if to == DType::Bool {
        return with_type!(from, T in numbers => strip!(|x: T| x != T::default()));
    }
    // A float goes to the other integer types by way of these, with its own rule for negatives.
    let from_float = || with_type!(from, T in floats => with_type!(to, To in [I32 i32, I64 i64] => strip!(|x: T| x as To)));
    with_type!(to, To in floats => with_type!(from, T in numbers => strip!(|x: T| x as To)))
        .or_else(|| with_type!(from, T in integers => with_type!(to, To in integers => strip!(|x: T| x as To))))
        .or_else(from_float)
}

fn unary(function: Unary, dtype: DType) -> Option<Strip> {
    let of_floats = with_type!(dtype, T in floats => match function {
        Unary::Abs => strip!(|x: T| x.abs()),
        Unary::Negative => strip!(|x: T| -x),
        Unary::Square => strip!(|x: T| x * x),
        Unary::Positive | Unary::Conj => strip!(|x: T| x),
        Unary::Sign => strip!(|x: T| if x.abs() > 0.0 { T::copysign(1.0, x) } else { x.abs() }),
        Unary::SignBit => strip!(|x: T| x.is_sign_negative()),
        Unary::Cosh => strip!(|x: T| x.cosh()),
        Unary::Sqrt => strip!(|x: T| x.sqrt()),
        Unary::Reciprocal => strip!(|x: T| x.recip()),
        Unary::Floor => strip!(|x: T| x.floor()),
        Unary::Ceil => strip!(|x: T| x.ceil()),
        Unary::Trunc => strip!(|x: T| x.trunc()),
        Unary::Round => strip!(|x: T| x.round_ties_even()),
        Unary::Exp => strip!(|x: T| x.exp()),
        Unary::Exp2 => strip!(|x: T| x.exp2()),
        Unary::Expm1 => strip!(|x: T| x.exp_m1()),
        Unary::Log => strip!(|x: T| x.ln()),
        Unary::Log2 => strip!(|x: T| x.log2()),
        Unary::Log10 => strip!(|x: T| x.log10()),
        Unary::Log1p => strip!(|x: T| x.ln_1p()),
        Unary::Sin => strip!(|x: T| x.sin()),
        Unary::Cos => strip!(|x: T| x.cos()),
        Unary::Tan => strip!(|x: T| x.tan()),
        Unary::Asin => strip!(|x: T| x.asin()),
        Unary::Acos => strip!(|x: T| x.acos()),
        Unary::Atan => strip!(|x: T| x.atan()),
        Unary::Tanh => strip!(|x: T| x.tanh()),
        Unary::IsNan => strip!(|x: T| x.is_nan()),
        Unary::IsInf => strip!(|x: T| x.is_infinite()),
        Unary::IsFinite => strip!(|x: T| x.is_finite()),
        _ => None,
    });
    const IS_MINGW: bool = cfg!(all(windows, target_env = "gnu"));
    let vectorised = match (function, dtype) {
        (Unary::Exp, DType::F32) => strip!(|x: f32| exponential::exp(x)),
        (Unary::Exp2, DType::F32) => strip!(|x: f32| exponential::exp2(x)),
        (Unary::Log, DType::F32) => strip!(|x: f32| exponential::log(x)),
        (Unary::Log2, DType::F32) => strip!(|x: f32| exponential::log2(x)),
        (Unary::Tanh, DType::F32) => strip!(|x: f32| exponential::tanh(x)),
        // The system's can be off by 14 units for huge angles.
        (Unary::Sin, DType::F64) => strip!(|x: f64| libm::sin(x)),
        (Unary::Cos, DType::F64) => strip!(|x: f64| libm::cos(x)),
        (Unary::Tan, DType::F64) => strip!(|x: f64| libm::tan(x)),
        // MinGW's have no correct digit there.
        (Unary::Sin, DType::F32) if IS_MINGW => strip!(|x: f32| libm::sinf(x)),
        (Unary::Cos, DType::F32) if IS_MINGW => strip!(|x: f32| libm::cosf(x)),
        (Unary::Tan, DType::F32) if IS_MINGW => strip!(|x: f32| libm::tanf(x)),
        (Unary::Acosh, DType::F64) => {
            strip!(|x: f64| if x < 1.0 { f64::NAN } else { libm::acosh(x) })
        }
        (Unary::LogicalNot | Unary::BitwiseInvert, DType::Bool) => strip!(|x: u8| x == 0),
        (Unary::Negative, _) => with_type!(dtype, T in integers => strip!(|x: T| x.wrapping_neg())),
        (Unary::BitwiseInvert, _) => with_type!(dtype, T in integers => strip!(|x: T| !x)),
        (Unary::Square, _) => with_type!(dtype, T in integers => strip!(|x: T| x.wrapping_mul(x))),
        (Unary::Abs, _) => {
            with_type!(dtype, T in [I8 i8, I16 i16, I32 i32, I64 i64] => strip!(|x: T| x.wrapping_abs()))
        }
        _ => None,
    };
    (vectorised.or(of_floats)).or_else(|| unary_of_others(function, dtype))
}

#[allow(clippy::unnecessary_cast, reason = "the macro also gives `i8`")]
fn unary_of_others(function: Unary, dtype: DType) -> Option<Strip> {
    use Unary::{Abs, Ceil, Conj, Floor, Negative, Positive, Round, Trunc};
    let of_integers = with_type!(dtype, T in integers => match function {
        Ceil | Conj | Floor | Positive | Round | Trunc => strip!(|x: T| x),
        Unary::IsFinite => strip!(|_x: T| true),
        Unary::IsInf | Unary::IsNan => strip!(|_x: T| false),
        Unary::Sign => strip!(|x: T| x.cmp(&0) as i8 as T),
        _ => None,
    });
    of_integers.or(match (function, dtype) {
        (Abs, DType::F16 | DType::BF16) => strip!(|bits: u16| bits & 0x7fff),
        (Negative, DType::F16 | DType::BF16) => strip!(|bits: u16| bits ^ 0x8000),
        (Conj | Positive, DType::F16 | DType::BF16) => strip!(|bits: u16| bits),
        (Conj, DType::C64) => strip!(|z: [f32; 2]| [z[0], -z[1]]),
        (Unary::Square, DType::C64) => strip!(|z: [f32; 2]| complex_product(z, z)),
        (Abs, DType::C64) => strip!(|z: [f32; 2]| modulus(z)),
        _ => None,
    })
}

// In `f64`, neither of these overflows on the way.

#[inline(always)]
fn complex_product([a, b]: [f32; 2], [c, d]: [f32; 2]) -> [f32; 2] {
    let (a, b, c, d) = (f64::from(a), f64::from(b), f64::from(c), f64::from(d));
    [(a * c - b * d) as f32, (a * d + b * c) as f32]
}

#[inline(always)]
fn modulus([re, im]: [f32; 2]) -> f32 {
    let size = (f64::from(re) * f64::from(re) + f64::from(im) * f64::from(im)).sqrt() as f32;
    if re.is_infinite() | im.is_infinite() {
        f32::INFINITY
    } else {
        size
    }
}

#[allow(clippy::unnecessary_cast, reason = "the macro also gives `u64`")]
pub(super) fn binary(function: Binary, dtype: DType) -> Option<Strip> {
    let comparison = with_type!(dtype, T in numbers => match function {
        Binary::Equal => strip!(|a: T, b: T| a == b),
        Binary::NotEqual => strip!(|a: T, b: T| a != b),
        Binary::Less => strip!(|a: T, b: T| a < b),
        Binary::LessEqual => strip!(|a: T, b: T| a <= b),
        Binary::Greater => strip!(|a: T, b: T| a > b),
        Binary::GreaterEqual => strip!(|a: T, b: T| a >= b),
        _ => None,
    });
    let of_floats = || {
        with_type!(dtype, T in floats => match function {
            Binary::Add => strip!(|a: T, b: T| a + b),
            Binary::Subtract => strip!(|a: T, b: T| a - b),
            Binary::Multiply => strip!(|a: T, b: T| a * b),
            Binary::Divide => strip!(|a: T, b: T| a / b),
            Binary::Pow => strip!(|a: T, b: T| a.powf(b)),
        Binary::Atan2 => strip!(|a: T, b: T| a.atan2(b)),
        Binary::CopySign => strip!(|a: T, b: T| a.copysign(b)),
            Binary::Maximum => strip!(|a: T, b: T| if !a.is_nan() & (b.is_nan() | a.total_cmp(&b).is_lt()) { b } else { a }),
            Binary::Minimum => strip!(|a: T, b: T| if !a.is_nan() & (b.is_nan() | b.total_cmp(&a).is_lt()) { b } else { a }),
            _ => None,
        })
    };
    let of_integers = || {
        with_type!(dtype, T in integers => match function {
            Binary::Add => strip!(|a: T, b: T| a.wrapping_add(b)),
            Binary::Subtract => strip!(|a: T, b: T| a.wrapping_sub(b)),
            Binary::Multiply => strip!(|a: T, b: T| a.wrapping_mul(b)),
            Binary::BitwiseLeftShift => strip!(|a: T, b: T| a.unbounded_shl((b as u64).min(64) as u32)),
            Binary::BitwiseRightShift => strip!(|a: T, b: T| a.unbounded_shr((b as u64).min(64) as u32)),
            Binary::FloorDivide => strip!(|a: T, b: T| floored!(a, b).0),
            Binary::Remainder => strip!(|a: T, b: T| floored!(a, b).1),
            Binary::BitwiseAnd => strip!(|a: T, b: T| a & b),
            Binary::BitwiseOr => strip!(|a: T, b: T| a | b),
            Binary::BitwiseXor => strip!(|a: T, b: T| a ^ b),
            Binary::Maximum => strip!(|a: T, b: T| a.max(b)),
            Binary::Minimum => strip!(|a: T, b: T| a.min(b)),
            _ => None,
        })
    };
    let of_complexes = || match function {
        _ if dtype != DType::C64 => None,
        Binary::Add => strip!(|a: [f32; 2], b: [f32; 2]| [a[0] + b[0], a[1] + b[1]]),
        Binary::Subtract => strip!(|a: [f32; 2], b: [f32; 2]| [a[0] - b[0], a[1] - b[1]]),
        Binary::Multiply => strip!(|a: [f32; 2], b: [f32; 2]| complex_product(a, b)),
        Binary::Equal => strip!(|a: [f32; 2], b: [f32; 2]| (a[0] == b[0]) & (a[1] == b[1])),
        Binary::NotEqual => strip!(|a: [f32; 2], b: [f32; 2]| (a[0] != b[0]) | (a[1] != b[1])),
        _ => None,
    };
    let of_truths = || match function {
        _ if dtype != DType::Bool => None,
        Binary::LogicalAnd | Binary::BitwiseAnd => strip!(|a: u8, b: u8| (a != 0) & (b != 0)),
        Binary::LogicalOr | Binary::BitwiseOr => strip!(|a: u8, b: u8| (a | b) != 0),
        Binary::LogicalXor | Binary::BitwiseXor => strip!(|a: u8, b: u8| (a != 0) != (b != 0)),
        _ => None,
    };
    comparison
        .or_else(of_floats)
        .or_else(of_integers)
        .or_else(of_complexes)
        .or_else(of_truths)
}
