//! The arithmetic of the native loops.

use bytemuck::Pod;
use half::f16;

use crate::float16;

/// A type to compute in. Integers wrap, and NaN wins comparisons.
pub(super) trait Number: Pod + Send + Sync {
    const ZERO: Self;
    /// What leaves any sum unchanged: minus zero for floats.
    const NO_ADDEND: Self;
    const ONE: Self;
    const LEAST: Self;
    const GREATEST: Self;

    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn lesser(self, other: Self) -> Self;
    fn greater(self, other: Self) -> Self;
}

/// A type in memory that is computed with as an `A`.
pub(super) trait Element<A>: Pod {
    fn widen(self) -> A;
    fn narrow(value: A) -> Self;
}

macro_rules! numbers {
    ($($type:ty),*: $constants:expr, $plus:expr, $times:expr, $lesser:expr, $greater:expr) => {$(
        impl Number for $type {
            const ZERO: Self = 0 as Self;
            const NO_ADDEND: Self = -0.0f32 as Self;
            const ONE: Self = 1 as Self;
            const LEAST: Self = $constants.0;
            const GREATEST: Self = $constants.1;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }
            #[inline(always)]
            fn times(self, other: Self) -> Self {
                $times(self, other)
            }
            #[inline(always)]
            fn lesser(self, other: Self) -> Self {
                $lesser(self, other)
            }
            #[inline(always)]
            fn greater(self, other: Self) -> Self {
                $greater(self, other)
            }
        }
    )*};
}

numbers!(i8, u8, i16, u16, i32, u32, i64, u64:
    (Self::MIN, Self::MAX), Self::wrapping_add, Self::wrapping_mul, Ord::min, Ord::max);
numbers!(f32, f64:
    (Self::NEG_INFINITY, Self::INFINITY),
    std::ops::Add::add,
    std::ops::Mul::mul,
    |a: Self, b: Self| if (b < a) | b.is_nan() { b } else { a },
    |a: Self, b: Self| if (b > a) | b.is_nan() { b } else { a });

impl<A: Number> Element<A> for A {
    #[inline(always)]
    fn widen(self) -> A {
        self
    }
    #[inline(always)]
    fn narrow(value: A) -> A {
        value
    }
}

macro_rules! element {
    ($type:ty as $wide:ty, $widen:expr, $narrow:expr) => {
        impl Element<$wide> for $type {
            #[inline(always)]
            fn widen(self) -> $wide {
                $widen(self)
            }
            #[inline(always)]
            fn narrow(value: $wide) -> Self {
                $narrow(value)
            }
        }
    };
}

element!(u8 as u16, u16::from, |wide| wide as u8);
element!(f32 as f64, f64::from, |wide| wide as f32);
element!(
    f16 as f32,
    |half: f16| float16::widen(half.to_bits().into()),
    |wide| f16::from_bits(float16::narrow(wide) as u16)
);
element!(
    f16 as f64,
    |half| f64::from(Element::<f32>::widen(half)),
    |wide| Self::narrow(wide as f32)
);
