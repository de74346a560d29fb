//! The inner loops of scans, for each type and operator.

use std::array::from_fn;
use std::marker::PhantomData;

use half::f16;
use wycl_shaders::{DType, ScanOp};

use super::element::{Element, Number};
use super::layout::{Address, Axis};
use crate::simd::{Simd, one_vector_per_iteration, prefetch};

/// The most lines that are scanned side by side.
pub(super) const MAX_LINES: usize = 256;
const VECTOR: usize = 16;
/// The elements of a line that are scanned at a time, within the first-level cache.
const PIECE: usize = 256;

/// A running total of any type.
pub(super) type Carry = [u8; 8];

/// A stretch of one line, or of neighbouring lines. The destination comes first in each pair.
#[derive(Clone, Copy)]
pub(super) struct Panel {
    pub first: [Address; 2],
    pub along: Axis<2>,
    pub across: Axis<2>,
}

/// What a sweep writes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Output {
    Nothing,
    Inclusive,
    Exclusive,
}

/// The loops for one type and operator.
pub(super) struct Sweeps {
    /// Leaves any value unchanged.
    pub neutral: Carry,
    /// The first result of an exclusive scan.
    pub empty: Carry,
    pub combine: fn(Carry, Carry) -> Carry,
    /// Advances one carry for each line over a panel that the caller may read and write.
    pub sweep: unsafe fn(Simd, &Panel, Output, &mut [Carry]),
}

impl Sweeps {
    pub fn find(dtype: DType, op: ScanOp) -> Option<Self> {
        /// Signed integers share the sums and products of unsigned ones. Narrow floats are summed
        /// in `f64`, which loses less than a tree of sums would.
        macro_rules! by_op {
            ($bits:ty as $sum:ty, $product:ty; $ordered:ty as $compared:ty) => {
                match op {
                    ScanOp::Sum => Loops::<$bits, $sum, SUM>::SWEEPS,
                    ScanOp::Product => Loops::<$bits, $product, PRODUCT>::SWEEPS,
                    ScanOp::Min => Loops::<$ordered, $compared, MIN>::SWEEPS,
                    ScanOp::Max => Loops::<$ordered, $compared, MAX>::SWEEPS,
                    _ => return None,
                }
            };
        }
        let sweeps = match dtype {
            DType::I8 => by_op!(u8 as u8, u8; i8 as i8),
            DType::U8 => by_op!(u8 as u8, u8; u8 as u8),
            DType::I16 => by_op!(u16 as u16, u16; i16 as i16),
            DType::U16 => by_op!(u16 as u16, u16; u16 as u16),
            DType::I32 => by_op!(u32 as u32, u32; i32 as i32),
            DType::U32 => by_op!(u32 as u32, u32; u32 as u32),
            DType::I64 => by_op!(u64 as u64, u64; i64 as i64),
            DType::U64 => by_op!(u64 as u64, u64; u64 as u64),
            DType::F16 => by_op!(f16 as f64, f32; f16 as f32),
            DType::F32 => by_op!(f32 as f64, f32; f32 as f32),
            DType::F64 => by_op!(f64 as f64, f64; f64 as f64),
            _ => return None,
        };
        Some(sweeps())
    }
}

const SUM: u8 = 0;
const PRODUCT: u8 = 1;
const MIN: u8 = 2;
const MAX: u8 = 3;

/// Scans of `T`s in memory with totals of type `A`.
struct Loops<T, A, const OP: u8>(PhantomData<(T, A)>);

fn pack<A: Number>(total: A) -> Carry {
    let mut carry = Carry::default();
    carry[..size_of::<A>()].copy_from_slice(bytemuck::bytes_of(&total));
    carry
}

fn unpack<A: Number>(carry: Carry) -> A {
    bytemuck::pod_read_unaligned(&carry[..size_of::<A>()])
}

impl<T: Element<A>, A: Number, const OP: u8> Loops<T, A, OP> {
    const WIDTH: isize = size_of::<T>() as isize;
    const NEUTRAL: A = [A::NO_ADDEND, A::ONE, A::GREATEST, A::LEAST][OP as usize];
    /// Whether regrouping is exact or all but so, and enough elements fit a vector for it to pay.
    const IN_WINDOWS: bool = OP >= MIN || OP == SUM && Self::WIDTH < 8;
    const SWEEPS: fn() -> Sweeps = || Sweeps {
        neutral: pack(Self::NEUTRAL),
        empty: pack(if OP == SUM { A::ZERO } else { Self::NEUTRAL }),
        combine: |a, b| pack(Self::combine(unpack(a), unpack(b))),
        sweep: Self::sweep,
    };

    #[inline(always)]
    fn combine(earlier: A, later: A) -> A {
        match OP {
            SUM => earlier.plus(later),
            PRODUCT => earlier.times(later),
            MIN => earlier.lesser(later),
            _ => earlier.greater(later),
        }
    }

    unsafe fn sweep(simd: Simd, panel: &Panel, output: Output, carries: &mut [Carry]) {
        // SAFETY: the caller may read and write the panel.
        unsafe {
            if let [carry] = carries {
                *carry = pack(Self::line(simd, panel, output, unpack(*carry)));
            } else {
                Self::lines(simd, panel, output, carries);
            }
        }
    }

    /// Takes in the element at `from`, and writes its result at `to`.
    #[inline(always)]
    unsafe fn advance([to, from]: [Address; 2], output: Output, total: &mut A) {
        let before = *total;
        // SAFETY: the caller passes the addresses of elements of its panel.
        unsafe {
            *total = Self::combine(before, from.read::<T>().widen());
            match output {
                Output::Nothing => {}
                Output::Inclusive => to.write(T::narrow(*total)),
                Output::Exclusive => to.write(T::narrow(before)),
            }
        }
    }

    unsafe fn line(simd: Simd, panel: &Panel, output: Output, mut total: A) -> A {
        let Panel { first, along, .. } = *panel;
        let mut done = 0;
        // SAFETY: every index is below the length of the line.
        unsafe {
            if output == Output::Nothing && along.strides[1] == Self::WIDTH {
                let vectors = along.len / VECTOR;
                total = Self::combine(total, Self::reduce(simd, first[1], vectors));
                done = vectors * VECTOR;
            } else if Self::IN_WINDOWS && along.strides == [Self::WIDTH; 2] && along.len >= PIECE {
                let pieces = along.len / PIECE;
                total = Self::scan_pieces(simd, first, pieces, output == Output::Exclusive, total);
                done = pieces * PIECE;
            }
            for index in done..along.len {
                Self::advance(along.step(first, index), output, &mut total);
            }
        }
        total
    }

    #[inline(always)]
    unsafe fn read_vector(at: Address) -> [A; VECTOR] {
        // SAFETY: the caller passes the address of that many adjacent elements.
        let elements: [T; VECTOR] = unsafe { at.read() };
        from_fn(
            #[inline(always)]
            |i| elements[i].widen(),
        )
    }

    unsafe fn reduce(simd: Simd, first: Address, vectors: usize) -> A {
        let mut totals = [Self::NEUTRAL; VECTOR];
        simd.run(
            #[inline(always)]
            || {
                for index in 0..vectors {
                    one_vector_per_iteration();
                    // SAFETY: the caller passes that many vectors of adjacent elements.
                    let next =
                        unsafe { Self::read_vector(first.step(index * VECTOR, Self::WIDTH)) };
                    totals = from_fn(|i| Self::combine(totals[i], next[i]));
                }
            },
        );
        totals.into_iter().fold(Self::NEUTRAL, Self::combine)
    }

    /// Scans adjacent elements with no shuffles: each total is the one a vector earlier, combined
    /// with the window of elements between them.
    unsafe fn scan_pieces(
        simd: Simd,
        first: [Address; 2],
        pieces: usize,
        exclusive: bool,
        mut total: A,
    ) -> A {
        simd.run(
            #[inline(always)]
            move || {
                // Each has a vector of neutral elements before the piece.
                let [mut singles, mut fours, mut totals] = [[Self::NEUTRAL; VECTOR + PIECE]; 3];
                for piece in 0..pieces {
                    let [to, from] = first.map(|start| start.step(piece * PIECE, Self::WIDTH));
                    prefetch(from.step(2 * PIECE, Self::WIDTH).0.cast::<[T; PIECE]>());
                    prefetch(to.step(2 * PIECE, Self::WIDTH).0.cast::<[T; PIECE]>());
                    for (i, single) in singles[VECTOR..].iter_mut().enumerate() {
                        // SAFETY: the caller passes that many pieces of adjacent elements.
                        *single = unsafe { from.step(i, Self::WIDTH).read::<T>() }.widen();
                    }
                    Self::join_four(&mut fours, &singles, 1);
                    Self::join_four(&mut totals, &fours, 4);
                    totals[..VECTOR].fill(total);
                    let mut running = [total; VECTOR];
                    for windows in totals[VECTOR..].as_chunks_mut::<VECTOR>().0 {
                        one_vector_per_iteration();
                        for (running, window) in running.iter_mut().zip(*windows) {
                            *running = Self::combine(*running, window);
                        }
                        *windows = running;
                    }
                    total = totals[VECTOR + PIECE - 1];
                    let results = &totals[VECTOR - usize::from(exclusive)..][..PIECE];
                    for (i, &result) in results.iter().enumerate() {
                        // SAFETY: as above.
                        unsafe { to.step(i, Self::WIDTH).write(T::narrow(result)) };
                    }
                }
                total
            },
        )
    }

    /// Combines each of the windows `width` wide with the three before it.
    #[inline(always)]
    fn join_four(wide: &mut [A; VECTOR + PIECE], narrow: &[A; VECTOR + PIECE], width: usize) {
        for i in VECTOR..VECTOR + PIECE {
            let earlier = Self::combine(narrow[i - 3 * width], narrow[i - 2 * width]);
            wide[i] = Self::combine(earlier, Self::combine(narrow[i - width], narrow[i]));
        }
    }

    /// Scans lines whose elements are adjacent across the lines, in both arrays.
    unsafe fn lines(simd: Simd, panel: &Panel, output: Output, carries: &mut [Carry]) {
        let Panel { first, along, .. } = *panel;
        let mut totals = [A::ZERO; MAX_LINES];
        let totals = &mut totals[..carries.len()];
        for (total, carry) in totals.iter_mut().zip(&*carries) {
            *total = unpack(*carry);
        }
        simd.run(
            #[inline(always)]
            || {
                let mut results = [T::zeroed(); MAX_LINES];
                for [to, from] in (0..along.len).map(|row| along.step(first, row)) {
                    let exclusive = output == Output::Exclusive;
                    for (line, (total, result)) in totals.iter_mut().zip(&mut results).enumerate() {
                        let before = *total;
                        // SAFETY: the panel has one line for each total.
                        let element = unsafe { from.step(line, Self::WIDTH).read::<T>() };
                        *total = Self::combine(before, element.widen());
                        *result = T::narrow(if exclusive { before } else { *total });
                    }
                    if output != Output::Nothing {
                        let bytes = totals.len() * size_of::<T>();
                        // SAFETY: as above.
                        unsafe {
                            to.0.copy_from_nonoverlapping(results.as_ptr().cast(), bytes)
                        };
                    }
                }
            },
        );
        for (total, carry) in totals.iter().zip(carries) {
            *carry = pack(*total);
        }
    }
}
