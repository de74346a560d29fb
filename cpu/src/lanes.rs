//! Registers, which hold one scalar for each lane, and the operations on them.
//!
//! A scalar is kept as its bits, zero-extended to 32 or 64; a `bool` is 0 or 1.

use std::fmt;
use std::ops::Range;

use crate::simd::{Simd, one_vector_per_iteration};

/// The number of lanes that every loop handles at once.
pub(crate) const BLOCK: usize = 16;
/// The most lanes that run in lockstep, and so the largest workgroup.
pub(crate) const MAX_LANES: usize = 1024;
pub(crate) const SUBGROUP: usize = 32;

/// The values of adjacent lanes.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(crate) struct Block<T>(pub [T; BLOCK]);

impl<T: Lane> Block<T> {
    #[inline(always)]
    pub fn from_fn(mut value: impl FnMut(usize) -> T) -> Self {
        let mut block = [T::from_word(0); BLOCK];
        for (lane, slot) in block.iter_mut().enumerate() {
            *slot = value(lane);
        }
        Self(block)
    }
}

/// A view of a lane's bits. `()` stands for an operand that an operation does not have.
pub(crate) trait Lane: Copy + 'static {
    /// Whether it is a 32-bit integer.
    const HAS_RAMPS: bool;

    fn from_word(word: u64) -> Self;
    fn word(self) -> u64;
}

macro_rules! lane {
    ($($type:ty: $ramps:literal, $from:expr, $to:expr;)*) => {$(
        impl Lane for $type {
            const HAS_RAMPS: bool = $ramps;

            #[inline(always)]
            fn from_word(word: u64) -> Self {
                $from(word)
            }
            #[inline(always)]
            fn word(self) -> u64 {
                $to(self)
            }
        }
    )*};
}

lane! {
    (): false, |_| (), |()| 0;
    u8: false, |word| word as u8, u64::from;
    u16: false, |word| word as u16, u64::from;
    u32: true, |word| word as u32, u64::from;
    i32: true, |word| word as i32, |value| u64::from(value as u32);
    f32: false, |word| f32::from_bits(word as u32), |value: f32| u64::from(value.to_bits());
    u64: false, u64::from, u64::from;
    i64: false, |word| word as i64, i64::cast_unsigned;
    f64: false, f64::from_bits, f64::to_bits;
}

/// One value for each lane. What inactive lanes hold means nothing, unless it is a variable.
#[derive(Clone, Copy)]
pub(crate) struct Register {
    /// Room for 64 bits for each lane, aligned like a [`Block`]. Null for a constant.
    pub column: *mut u8,
    /// The value of the first lane, and how much each lane adds to it, if the form says so.
    pub value: u64,
    pub step: u32,
    pub form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    /// Every lane has the same value. The column is stale.
    Uniform,
    /// The lanes have 32-bit values at equal steps, which wrap. The column is stale.
    Ramp,
    /// A ramp that has been written to the column too.
    FilledRamp,
    Column,
}

impl Register {
    #[inline(always)]
    pub fn is_uniform(&self) -> bool {
        self.form == Form::Uniform
    }

    #[inline(always)]
    pub fn set_uniform(&mut self, value: u64) {
        (self.value, self.step, self.form) = (value, 0, Form::Uniform);
    }

    #[inline(always)]
    pub fn set_ramp(&mut self, first: u32, step: u32) {
        let form = if step == 0 { Form::Uniform } else { Form::Ramp };
        (self.value, self.step, self.form) = (first.into(), step, form);
    }

    /// The value in a lane of a ramp or of 32 uniform bits, before it wraps.
    #[inline(always)]
    pub fn ramp_at(&self, lane: usize) -> u64 {
        u64::from(self.value as u32) + u64::from(self.step) * lane as u64
    }

    /// What [`Self::blocks`] needs to stand in for the column of a uniform register.
    #[inline(always)]
    pub fn splat<T: Lane>(&self) -> Block<T> {
        Block([T::from_word(self.value); BLOCK])
    }

    #[inline(always)]
    pub fn blocks<'a, T: Lane>(&self, splat: &'a Block<T>) -> Blocks<'a, T> {
        let (first, index_mask) = match self.is_uniform() {
            true => (&raw const *splat, 0),
            false => (self.column.cast_const().cast(), usize::MAX),
        };
        Blocks {
            first,
            index_mask,
            _splat: splat,
        }
    }
}

/// Reads a register block by block, with no branch on whether it is uniform.
pub(crate) struct Blocks<'a, T> {
    first: *const Block<T>,
    index_mask: usize,
    _splat: &'a Block<T>,
}

impl<T: Lane> Blocks<'_, T> {
    /// # Safety
    /// The register's column must have that block, and not be written while it is borrowed.
    #[inline(always)]
    pub unsafe fn get(&self, block: usize) -> &[T; BLOCK] {
        // SAFETY: this is either the splat or a block of the column.
        unsafe { &(*self.first.add(block & self.index_mask)).0 }
    }
}

/// A function of up to three scalars that is defined for all bits, since inactive lanes run it too.
pub(crate) trait Formula {
    type A: Lane;
    type B: Lane;
    type C: Lane;
    type Output: Lane;

    fn apply(a: Self::A, b: Self::B, c: Self::C) -> Self::Output;
}

/// What an operation on integers makes of ramps in its first two operands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Trend {
    None,
    /// A ramp.
    Sum,
    /// A ramp, if one operand is uniform.
    Product,
    /// One operand or the other, which changes at most once as one of them rises.
    Extreme,
    /// One operand or the other, as the third says.
    Choice,
    /// It changes at most once as one operand rises.
    Comparison,
    /// A ramp as the first operand rises, or both for a sum, until it gives a stray offset.
    Offset,
}

/// A [`Formula`] compiled for uniform and for varying operands.
pub(crate) struct Op {
    /// Whether the result has 64 bits.
    pub wide: bool,
    pub trend: Trend,
    pub scalar: fn(u64, u64, u64) -> u64,
    /// Writes some blocks of a column, which every operand that varies must have too.
    pub vector: unsafe fn(Simd, *mut u8, [&Register; 3], Range<usize>),
}

impl Op {
    pub const fn of<F: Formula>(trend: Trend) -> Self {
        Self {
            trend: if F::A::HAS_RAMPS { trend } else { Trend::None },
            wide: size_of::<F::Output>() == 8,
            scalar: |a, b, c| {
                F::apply(Lane::from_word(a), Lane::from_word(b), Lane::from_word(c)).word()
            },
            vector: apply_to_blocks::<F>,
        }
    }
}

impl fmt::Debug for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Op({self:p})")
    }
}

unsafe fn apply_to_blocks<F: Formula>(
    simd: Simd,
    column: *mut u8,
    [a, b, c]: [&Register; 3],
    blocks: Range<usize>,
) {
    simd.run(
        #[inline(always)]
        move || {
            let splats = (a.splat(), b.splat(), c.splat());
            let (a, b, c) = (
                a.blocks(&splats.0),
                b.blocks(&splats.1),
                c.blocks(&splats.2),
            );
            for block in blocks {
                one_vector_per_iteration();
                // SAFETY: the caller passes blocks that all the columns have.
                unsafe {
                    let (a, b, c) = (*a.get(block), *b.get(block), *c.get(block));
                    let results = Block::from_fn(
                        #[inline(always)]
                        |i| F::apply(a[i], b[i], c[i]),
                    );
                    column.cast::<Block<F::Output>>().add(block).write(results);
                }
            }
        },
    );
}

/// Makes a `&'static Op` from what looks like a closure with all its types spelled out.
/// Its [`Trend`] may come first.
macro_rules! op {
    ($($trend:ident)? |$a:tt: $A:ty| -> $R:ty $body:block) => {
        op!($($trend)? |$a: $A, _: (), _: ()| -> $R $body)
    };
    ($($trend:ident)? |$a:tt: $A:ty, $b:tt: $B:ty| -> $R:ty $body:block) => {
        op!($($trend)? |$a: $A, $b: $B, _: ()| -> $R $body)
    };
    (|$a:tt: $A:ty, $b:tt: $B:ty, $c:tt: $C:ty| -> $R:ty $body:block) => {
        op!(None |$a: $A, $b: $B, $c: $C| -> $R $body)
    };
    ($trend:ident |$a:tt: $A:ty, $b:tt: $B:ty, $c:tt: $C:ty| -> $R:ty $body:block) => {{
        struct This;
        impl $crate::lanes::Formula for This {
            type A = $A;
            type B = $B;
            type C = $C;
            type Output = $R;

            #[inline(always)]
            fn apply($a: $A, $b: $B, $c: $C) -> $R $body
        }
        static OP: $crate::lanes::Op = $crate::lanes::Op::of::<This>($crate::lanes::Trend::$trend);
        &OP
    }};
}
pub(crate) use op;
