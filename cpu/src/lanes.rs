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
    fn from_word(word: u64) -> Self;
    fn word(self) -> u64;
}

macro_rules! lane {
    ($($type:ty: $from:expr, $to:expr;)*) => {$(
        impl Lane for $type {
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
    (): |_| (), |()| 0;
    u8: |word| word as u8, u64::from;
    u16: |word| word as u16, u64::from;
    u32: |word| word as u32, u64::from;
    i32: |word| word as i32, |value| u64::from(value as u32);
    f32: |word| f32::from_bits(word as u32), |value: f32| u64::from(value.to_bits());
    u64: u64::from, u64::from;
    i64: |word| word as i64, i64::cast_unsigned;
    f64: f64::from_bits, f64::to_bits;
}

/// One value for each lane. What inactive lanes hold means nothing, unless it is a variable.
#[derive(Clone, Copy)]
pub(crate) struct Register {
    /// Room for 64 bits for each lane, aligned like a [`Block`]. Null for a constant.
    pub column: *mut u8,
    /// The value of every lane, if `uniform` is set. The column is stale then.
    pub value: u64,
    pub uniform: bool,
}

impl Register {
    #[inline(always)]
    pub fn set_uniform(&mut self, value: u64) {
        (self.value, self.uniform) = (value, true);
    }

    /// What [`Self::blocks`] needs to stand in for the column of a uniform register.
    #[inline(always)]
    pub fn splat<T: Lane>(&self) -> Block<T> {
        Block([T::from_word(self.value); BLOCK])
    }

    #[inline(always)]
    pub fn blocks<'a, T: Lane>(&self, splat: &'a Block<T>) -> Blocks<'a, T> {
        let (first, index_mask) = match self.uniform {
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
    /// The register's column must have that block.
    #[inline(always)]
    pub unsafe fn get(&self, block: usize) -> [T; BLOCK] {
        // SAFETY: this is either the splat or a block of the column.
        unsafe { self.first.add(block & self.index_mask).read().0 }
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

/// A [`Formula`] compiled for uniform and for varying operands.
pub(crate) struct Op {
    /// Whether the result has 64 bits.
    pub wide: bool,
    pub scalar: fn(u64, u64, u64) -> u64,
    /// Writes some blocks of a column, which every operand that varies must have too.
    pub vector: unsafe fn(Simd, *mut u8, [&Register; 3], Range<usize>),
}

impl Op {
    pub const fn of<F: Formula>() -> Self {
        Self {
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
                    let (a, b, c) = (a.get(block), b.get(block), c.get(block));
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
macro_rules! op {
    (|$a:tt: $A:ty| -> $R:ty $body:block) => {
        op!(|$a: $A, _: (), _: ()| -> $R $body)
    };
    (|$a:tt: $A:ty, $b:tt: $B:ty| -> $R:ty $body:block) => {
        op!(|$a: $A, $b: $B, _: ()| -> $R $body)
    };
    (|$a:tt: $A:ty, $b:tt: $B:ty, $c:tt: $C:ty| -> $R:ty $body:block) => {{
        struct This;
        impl $crate::lanes::Formula for This {
            type A = $A;
            type B = $B;
            type C = $C;
            type Output = $R;

            #[inline(always)]
            fn apply($a: $A, $b: $B, $c: $C) -> $R $body
        }
        static OP: $crate::lanes::Op = $crate::lanes::Op::of::<This>();
        &OP
    }};
}
pub(crate) use op;
