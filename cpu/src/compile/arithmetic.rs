//! WGSL's operators and conversions on scalars.
//!
//! 16-bit types are widened, computed in 32 bits and narrowed again.

use std::hint::select_unpredictable;

use naga::{BinaryOperator as Binary, Literal, Scalar, ScalarKind, UnaryOperator};

use super::builder::{Builder, ONE, ZERO};
use crate::float16;
use crate::lanes::{Lane, Op, op};
use crate::program::Reg;

/// The type that a scalar is computed in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    U32,
    I32,
    F32,
    U64,
    I64,
    F64,
}

impl From<Scalar> for Kind {
    fn from(scalar: Scalar) -> Self {
        match (scalar.kind, scalar.width == 8) {
            (ScalarKind::Float | ScalarKind::AbstractFloat, false) => Self::F32,
            (ScalarKind::Float | ScalarKind::AbstractFloat, true) => Self::F64,
            (ScalarKind::Sint | ScalarKind::AbstractInt, false) => Self::I32,
            (ScalarKind::Sint | ScalarKind::AbstractInt, true) => Self::I64,
            (ScalarKind::Uint | ScalarKind::Bool, false) => Self::U32,
            (ScalarKind::Uint | ScalarKind::Bool, true) => Self::U64,
        }
    }
}

/// Evaluates an expression with `$T` as the Rust type that computes with `$scalar`.
///
/// `bits` ignores what the bits mean, so it gives `u32` or `u64`.
macro_rules! typed {
    (numbers $scalar:expr, $T:ident => $body:expr) => {
        typed!($scalar, $T => $body; [U32] u32, [I32] i32, [F32] f32, [U64] u64, [I64] i64; f64)
    };
    (integers $scalar:expr, $T:ident => $body:expr) => {
        typed!($scalar, $T => $body; [U32] u32, [I32] i32, [U64] u64; i64)
    };
    (floats $scalar:expr, $T:ident => $body:expr) => {
        typed!($scalar, $T => $body; [F32] f32; f64)
    };
    (bits $scalar:expr, $T:ident => $body:expr) => {
        typed!($scalar, $T => $body; [U32 I32 F32] u32; u64)
    };
    ($scalar:expr, $T:ident => $body:expr; $([$($kind:ident)*] $type:ty),*; $last:ty) => {
        match $crate::compile::arithmetic::Kind::from($scalar) {
            $($($crate::compile::arithmetic::Kind::$kind)|* => {
                type $T = $type;
                $body
            })*
            _ => {
                type $T = $last;
                $body
            }
        }
    };
}
pub(super) use typed;

pub(super) fn is_float(scalar: Scalar) -> bool {
    scalar.kind == ScalarKind::Float
}

pub(super) fn bits_in(scalar: Scalar) -> u32 {
    8 * u32::from(scalar.width)
}

pub(super) fn unsigned(width: u8) -> Scalar {
    Scalar {
        kind: ScalarKind::Uint,
        width,
    }
}

/// The type that `scalar` is widened to.
pub(super) fn widened(scalar: Scalar) -> Scalar {
    Scalar {
        width: scalar.width.max(4),
        ..scalar
    }
}

/// The operation for an operator on widened operands.
pub(super) fn operator(operator: Binary, scalar: Scalar) -> &'static Op {
    let float = is_float(scalar);
    match operator {
        Binary::Add if float => typed!(floats scalar, T => op!(|a: T, b: T| -> T { a + b })),
        Binary::Subtract if float => typed!(floats scalar, T => op!(|a: T, b: T| -> T { a - b })),
        Binary::Multiply if float => typed!(floats scalar, T => op!(|a: T, b: T| -> T { a * b })),
        Binary::Divide if float => typed!(floats scalar, T => op!(|a: T, b: T| -> T { a / b })),
        Binary::Modulo if float => {
            typed!(floats scalar, T => op!(|a: T, b: T| -> T { a - b * (a / b).trunc() }))
        }
        Binary::Equal if float => {
            typed!(floats scalar, T => op!(|a: T, b: T| -> u32 { (a == b).into() }))
        }
        Binary::NotEqual if float => {
            typed!(floats scalar, T => op!(|a: T, b: T| -> u32 { (a != b).into() }))
        }
        Binary::Add => typed!(bits scalar, T => op!(Sum |a: T, b: T| -> T { a.wrapping_add(b) })),
        Binary::Subtract => {
            typed!(bits scalar, T => op!(Sum |a: T, b: T| -> T { a.wrapping_sub(b) }))
        }
        Binary::Multiply => {
            typed!(bits scalar, T => op!(Product |a: T, b: T| -> T { a.wrapping_mul(b) }))
        }
        Binary::Divide => typed!(integers scalar, T => op!(|a: T, b: T| -> T { a.divide(b).0 })),
        Binary::Modulo => typed!(integers scalar, T => op!(|a: T, b: T| -> T { a.divide(b).1 })),
        Binary::Equal => typed!(bits scalar, T => op!(|a: T, b: T| -> u32 { (a == b).into() })),
        Binary::NotEqual => typed!(bits scalar, T => op!(|a: T, b: T| -> u32 { (a != b).into() })),
        Binary::Less => {
            typed!(numbers scalar, T => op!(Comparison |a: T, b: T| -> u32 { (a < b).into() }))
        }
        Binary::LessEqual => {
            typed!(numbers scalar, T => op!(Comparison |a: T, b: T| -> u32 { (a <= b).into() }))
        }
        Binary::Greater => {
            typed!(numbers scalar, T => op!(Comparison |a: T, b: T| -> u32 { (a > b).into() }))
        }
        Binary::GreaterEqual => {
            typed!(numbers scalar, T => op!(Comparison |a: T, b: T| -> u32 { (a >= b).into() }))
        }
        Binary::And | Binary::LogicalAnd => {
            typed!(bits scalar, T => op!(|a: T, b: T| -> T { a & b }))
        }
        Binary::InclusiveOr | Binary::LogicalOr => {
            typed!(bits scalar, T => op!(|a: T, b: T| -> T { a | b }))
        }
        Binary::ExclusiveOr => typed!(bits scalar, T => op!(|a: T, b: T| -> T { a ^ b })),
        Binary::ShiftLeft => {
            typed!(bits scalar, T => op!(|a: T, b: u32| -> T { a.wrapping_shl(b) }))
        }
        Binary::ShiftRight => {
            typed!(integers scalar, T => op!(|a: T, b: u32| -> T { a.wrapping_shr(b) }))
        }
    }
}

pub(super) fn minimum(scalar: Scalar) -> &'static Op {
    typed!(numbers scalar, T => op!(Extreme |a: T, b: T| -> T { a.min(b) }))
}

pub(super) fn maximum(scalar: Scalar) -> &'static Op {
    typed!(numbers scalar, T => op!(Extreme |a: T, b: T| -> T { a.max(b) }))
}

trait Divide: Sized {
    /// The quotient and remainder. As WGSL says, a divisor that would trap counts as one.
    fn divide(self, divisor: Self) -> (Self, Self);
}

macro_rules! divide {
    ($($type:ty),*) => {$(
        impl Divide for $type {
            #[inline(always)]
            fn divide(self, divisor: Self) -> (Self, Self) {
                let overflows = Self::MIN != 0 && (self == Self::MIN) & (divisor == !0);
                let divisor = if (divisor == 0) | overflows { 1 } else { divisor };
                let quotient: Self = if Self::BITS == 32 {
                    // Exact, and unlike integer division it has vector instructions.
                    // SAFETY: the quotient is finite, and fits the type now that it cannot overflow.
                    unsafe { (self as f64 / divisor as f64).to_int_unchecked() }
                } else {
                    self / divisor
                };
                (quotient, self.wrapping_sub(quotient.wrapping_mul(divisor)))
            }
        }
    )*};
}

divide!(u32, i32, u64, i64);

/// Converts between widened types. Integers wrap; floats truncate, and saturate at the nearest
/// value that both types hold.
#[allow(
    clippy::unnecessary_cast,
    reason = "each cast is written once for all types"
)]
fn conversion(from: Scalar, to: Scalar) -> &'static Op {
    if !is_float(from) || is_float(to) {
        return typed!(numbers from, F => typed!(numbers to, T => op!(|a: F| -> T { a as T })));
    }
    typed!(floats from, F => typed!(integers to, T => op!(|a: F| -> T {
        const GREATEST: F = match T::MAX as F {
            rounded if rounded as u128 > T::MAX as u128 => rounded.next_down(),
            exact => exact,
        };
        let number = select_unpredictable(a.is_nan(), 0.0, a.clamp(T::MIN as F, GREATEST));
        // SAFETY: it is a number within the range of the type.
        unsafe { number.to_int_unchecked() }
    })))
}

impl Builder {
    pub fn literal(&mut self, literal: Literal) -> Reg {
        self.constant(match literal {
            Literal::F64(value) | Literal::AbstractFloat(value) => value.word(),
            Literal::F32(value) => value.word(),
            Literal::F16(value) => value.to_bits().word(),
            Literal::U16(value) => value.word(),
            Literal::I16(value) => value.cast_unsigned().word(),
            Literal::U32(value) => value.word(),
            Literal::I32(value) => value.word(),
            Literal::U64(value) => value,
            Literal::I64(value) | Literal::AbstractInt(value) => value.word(),
            Literal::Bool(value) => value.into(),
        })
    }

    /// An integer constant, wrapped to the width of `scalar`.
    pub fn integer(&mut self, scalar: Scalar, value: i64) -> Reg {
        self.constant(value.word() & u64::MAX >> (64 - bits_in(scalar)))
    }

    pub fn float(&mut self, scalar: Scalar, value: f64) -> Reg {
        let wide = self.constant(value.word());
        self.convert(wide, Scalar::F64, scalar)
    }

    pub fn widen(&mut self, scalar: Scalar, value: Reg) -> Reg {
        match scalar {
            Scalar::F16 => self.compute(op!(|a: u32| -> f32 { float16::widen(a) }), &[value]),
            Scalar::I16 => self.compute(op!(|a: u32| -> i32 { (a as i16).into() }), &[value]),
            _ => value,
        }
    }

    pub fn narrow(&mut self, scalar: Scalar, value: Reg) -> Reg {
        match scalar {
            Scalar::F16 => self.compute(op!(|a: f32| -> u32 { float16::narrow(a) }), &[value]),
            Scalar::I16 | Scalar::U16 => self.by_word(Binary::And, Scalar::U32, value, 0xffff),
            _ => value,
        }
    }

    /// Applies an operation whose operands and result are all of the widened type.
    pub fn apply<const N: usize>(
        &mut self,
        op: &'static Op,
        scalar: Scalar,
        args: [Reg; N],
    ) -> Reg {
        let args = args.map(|arg| self.widen(scalar, arg));
        let result = self.compute(op, &args);
        self.narrow(scalar, result)
    }

    pub fn unary(&mut self, operator: UnaryOperator, scalar: Scalar, value: Reg) -> Reg {
        let flipped = match operator {
            UnaryOperator::Negate if is_float(scalar) => self.constant(1 << (bits_in(scalar) - 1)),
            UnaryOperator::Negate => return self.binary(Binary::Subtract, scalar, ZERO, value),
            UnaryOperator::LogicalNot => ONE,
            UnaryOperator::BitwiseNot => self.integer(scalar, -1),
        };
        self.binary(
            Binary::ExclusiveOr,
            unsigned(scalar.width.max(4)),
            value,
            flipped,
        )
    }

    /// Applies an operator to two of `scalar`, or to one and the `u32` to shift it by.
    pub fn binary(&mut self, op: Binary, scalar: Scalar, left: Reg, right: Reg) -> Reg {
        if let Some(result) = self.simplify(op, scalar, left, right) {
            return result;
        }
        match op {
            Binary::Equal
            | Binary::NotEqual
            | Binary::Less
            | Binary::LessEqual
            | Binary::Greater
            | Binary::GreaterEqual => {
                let args = [left, right].map(|arg| self.widen(scalar, arg));
                self.compute(operator(op, scalar), &args)
            }
            Binary::ShiftLeft | Binary::ShiftRight if scalar.width == 2 => {
                let distance = self.by_word(Binary::And, Scalar::U32, right, 15);
                self.apply(operator(op, scalar), scalar, [left, distance])
            }
            _ => self.apply(operator(op, scalar), scalar, [left, right]),
        }
    }

    /// [`Self::binary`] with the bits of a constant on the right.
    pub fn by_word(&mut self, op: Binary, scalar: Scalar, left: Reg, right: u32) -> Reg {
        let right = self.word(right);
        self.binary(op, scalar, left, right)
    }

    fn simplify(&mut self, op: Binary, scalar: Scalar, left: Reg, right: Reg) -> Option<Reg> {
        if is_float(scalar) {
            return None;
        }
        let power_of_two = (self.as_constant(right))
            .filter(|divisor| divisor.is_power_of_two() && scalar.kind == ScalarKind::Uint);
        Some(match (op, left, right) {
            (Binary::Add | Binary::InclusiveOr, ZERO, other)
            | (Binary::Add | Binary::InclusiveOr | Binary::Subtract, other, ZERO)
            | (Binary::ShiftLeft | Binary::ShiftRight, other, ZERO)
            | (Binary::Multiply, ONE, other)
            | (Binary::Multiply | Binary::Divide, other, ONE) => other,
            (Binary::Multiply | Binary::And, ZERO, _)
            | (Binary::Multiply | Binary::And, _, ZERO) => ZERO,
            (Binary::Divide, ..) => {
                self.by_word(Binary::ShiftRight, scalar, left, power_of_two?.ilog2())
            }
            (Binary::Modulo, ..) => {
                let low_bits = self.constant(power_of_two? - 1);
                self.binary(Binary::And, scalar, left, low_bits)
            }
            _ => return None,
        })
    }

    pub fn select(&mut self, scalar: Scalar, condition: Reg, accept: Reg, reject: Reg) -> Reg {
        match condition {
            ZERO => reject,
            ONE => accept,
            _ => {
                let op = typed!(bits scalar, T => op!(Choice |a: T, b: T, c: u32| -> T { if c != 0 { a } else { b } }));
                self.compute(op, &[accept, reject, condition])
            }
        }
    }

    pub fn clamp(&mut self, scalar: Scalar, value: Reg, low: Reg, high: Reg) -> Reg {
        let raised = self.apply(maximum(scalar), scalar, [value, low]);
        self.apply(minimum(scalar), scalar, [raised, high])
    }

    pub fn convert(&mut self, mut value: Reg, from: Scalar, to: Scalar) -> Reg {
        if from == to {
            return value;
        }
        if to == Scalar::BOOL {
            return self.binary(Binary::NotEqual, from, value, ZERO);
        }
        if is_float(from) && !is_float(to) && (from.width == 2 || to.width == 2) {
            let (low, high) = naga::proc::min_max_float_representable_by(from, to);
            let (low, high) = (self.literal(low), self.literal(high));
            value = self.clamp(from, value, low, high);
        }
        value = self.widen(from, value);
        if is_float(from) != is_float(to) || widened(from).width != widened(to).width {
            value = self.compute(conversion(from, to), &[value]);
        }
        self.narrow(to, value)
    }
}
