//! The inner loops of matrix products, each on one thread.

use std::slice;

use half::f16;
use wycl_shaders::DType;

use super::element::{Element, Number};
use super::layout::{Address, Axis};
use crate::Error;
use crate::scratch::Scratch;
use crate::simd::{Simd, one_vector_per_iteration};

/// Products with at most this many multiplications are not worth packing.
const TINY: usize = 512;
/// Nor are those with at most this many rows or columns.
const THIN: usize = 2;
/// The side of the blocks that are widened at a time.
const BLOCK: usize = 256;
/// The sums that an inner loop keeps in registers.
const ROWS: usize = 4;
const COLUMNS: usize = 32;

/// One product `dst = a @ b`, with addresses and strides in that order.
#[derive(Clone, Copy)]
pub(super) struct Product {
    pub first: [Address; 3],
    pub rows: Axis<3>,
    pub columns: Axis<3>,
    pub depth: Axis<3>,
}

impl Product {
    /// The same sums, seen as `dst' = b' @ a'`.
    fn transposed(self) -> Self {
        let swap = |Axis {
                        len,
                        strides: [dst, a, b],
                    }| Axis {
            len,
            strides: [dst, b, a],
        };
        let [dst, a, b] = self.first;
        Self {
            first: [dst, b, a],
            rows: swap(self.columns),
            columns: swap(self.rows),
            depth: swap(self.depth),
        }
    }
}

/// Computes a product whose elements the caller may read and write, and whose `dst` overlaps nothing.
pub(super) type Multiply = unsafe fn(Simd, Product) -> Result<(), Error>;

pub(super) fn for_dtype(dtype: DType) -> Option<Multiply> {
    // Wrapping sums and products have the same bits with and without a sign.
    Some(match dtype {
        DType::I8 | DType::U8 => multiply::<u8, u16>,
        DType::I16 | DType::U16 => multiply::<u16, u16>,
        DType::I32 | DType::U32 => multiply::<u32, u32>,
        DType::I64 | DType::U64 => multiply::<u64, u64>,
        DType::F16 => multiply::<f16, f32>,
        DType::F32 => multiply::<f32, f32>,
        DType::F64 => multiply::<f64, f64>,
        _ => return None,
    })
}

/// A type to keep sums in.
trait Sum: Number {
    /// Computes a product of any layout, and adds it to `dst` if the flag is set.
    const GEMM: Option<unsafe fn(Product, bool)> = None;
}

impl Sum for u16 {}
impl Sum for u32 {}
impl Sum for u64 {}

macro_rules! gemm {
    ($type:ty, $gemm:path) => {
        impl Sum for $type {
            const GEMM: Option<unsafe fn(Product, bool)> = Some(|product, add| {
                let [rows, columns, depth] = [product.rows, product.columns, product.depth]
                    .map(|axis| axis.strides.map(|s| s / size_of::<Self>() as isize));
                let [dst, a, b] = product.first.map(|at| at.0.cast::<Self>());
                let (m, k, n) = (product.rows.len, product.depth.len, product.columns.len);
                let beta = Self::from(u8::from(add));
                // SAFETY: the caller may use the elements, which are aligned, and `dst` repeats none.
                unsafe {
                    $gemm(
                        m, k, n, 1.0, a, rows[1], depth[1], b, depth[2], columns[2], beta, dst,
                        rows[0], columns[0],
                    );
                }
            });
        }
    };
}

gemm!(f32, matrixmultiply::sgemm);
gemm!(f64, matrixmultiply::dgemm);

unsafe fn multiply<T: Element<A>, A: Sum>(simd: Simd, product: Product) -> Result<(), Error> {
    let (m, k, n) = (product.rows.len, product.depth.len, product.columns.len);
    // SAFETY: the caller's promise is that of each of these.
    unsafe {
        if (m * n).saturating_mul(k) <= TINY || m.min(n) <= THIN {
            unpacked::<T, A>(simd, if m < n { product.transposed() } else { product });
        } else if let Some(gemm) = A::GEMM.filter(|_| size_of::<T>() == size_of::<A>()) {
            // The crate's inner loop goes down the rows, and is faster when those are adjacent in `dst`.
            let row_major = product.columns.strides[0].abs() < product.rows.strides[0].abs();
            gemm(
                if row_major {
                    product.transposed()
                } else {
                    product
                },
                false,
            );
        } else {
            in_blocks::<T, A>(simd, product)?;
        }
    }
    Ok(())
}

/// Multiplies `a` by one column of `b` after another, straight from memory.
unsafe fn unpacked<T: Element<A>, A: Sum>(simd: Simd, product: Product) {
    let Product {
        rows,
        columns,
        depth,
        ..
    } = product;
    let down_columns = rows.strides[1] == size_of::<T>() as isize && rows.len >= COLUMNS;
    for first in (0..columns.len).map(|column| columns.step(product.first, column)) {
        // SAFETY: every index is within its axis.
        unsafe {
            if down_columns {
                for piece in 0..rows.len.div_ceil(4 * BLOCK) {
                    let (first, rows) = rows.piece(first, piece, 4 * BLOCK);
                    sum_columns::<T, A>(simd, first, rows, depth);
                }
            } else {
                for at in (0..rows.len).map(|row| rows.step(first, row)) {
                    at[0].write(T::narrow(dot::<T, A>(simd, at, depth)));
                }
            }
        }
    }
}

#[inline(always)]
unsafe fn dot<T: Element<A>, A: Sum>(simd: Simd, first: [Address; 3], depth: Axis<3>) -> A {
    // Summing in pieces keeps the rounding error of a long sum down.
    const PIECE: usize = 16 * BLOCK;
    let width = size_of::<T>() as isize;
    let mut total = A::ZERO;
    for piece in 0..depth.len.div_ceil(PIECE) {
        let (first, depth) = depth.piece(first, piece, PIECE);
        let (mut sum, mut done) = (A::ZERO, 0);
        // SAFETY: every index is within the caller's axis.
        unsafe {
            if depth.len >= COLUMNS && depth.strides[1..] == [width; 2] {
                done = depth.len / COLUMNS * COLUMNS;
                sum = dense_dot::<T, A>(simd, first[1], first[2], depth.len / COLUMNS);
            }
            for [_, a, b] in (done..depth.len).map(|i| depth.step(first, i)) {
                sum = sum.plus(a.read::<T>().widen().times(b.read::<T>().widen()));
            }
        }
        total = total.plus(sum);
    }
    total
}

unsafe fn dense_dot<T: Element<A>, A: Sum>(
    simd: Simd,
    a: Address,
    b: Address,
    vectors: usize,
) -> A {
    let sums = simd.run(
        #[inline(always)]
        move || {
            let mut sums = [A::ZERO; COLUMNS];
            let stride = size_of::<[T; COLUMNS]>() as isize;
            for index in 0..vectors {
                one_vector_per_iteration();
                // SAFETY: the caller passes that many vectors of adjacent elements.
                let (a, b): ([T; COLUMNS], [T; COLUMNS]) =
                    unsafe { (a.step(index, stride).read(), b.step(index, stride).read()) };
                for i in 0..COLUMNS {
                    sums[i] = sums[i].plus(a[i].widen().times(b[i].widen()));
                }
            }
            sums
        },
    );
    sums.into_iter().fold(A::ZERO, A::plus)
}

/// Sums the columns of `a`, whose elements are adjacent, each weighted by an element of `b`.
unsafe fn sum_columns<T: Element<A>, A: Sum>(
    simd: Simd,
    first: [Address; 3],
    rows: Axis<3>,
    depth: Axis<3>,
) {
    let (mut totals, mut sums) = ([A::ZERO; 4 * BLOCK], [A::ZERO; 4 * BLOCK]);
    let sums = &mut sums[..rows.len];
    for piece in 0..depth.len.div_ceil(BLOCK) {
        let (first, depth) = depth.piece(first, piece, BLOCK);
        simd.run(
            #[inline(always)]
            || {
                for [_, a, b] in (0..depth.len).map(|i| depth.step(first, i)) {
                    // SAFETY: every index is within the caller's axes.
                    unsafe {
                        let weight = b.read::<T>().widen();
                        for (row, sum) in sums.iter_mut().enumerate() {
                            let element: T = a.step(row, size_of::<T>() as isize).read();
                            *sum = sum.plus(element.widen().times(weight));
                        }
                    }
                }
            },
        );
        for (total, sum) in totals.iter_mut().zip(sums.iter_mut()) {
            *total = total.plus(std::mem::replace(sum, A::ZERO));
        }
    }
    for (row, &total) in totals[..rows.len].iter().enumerate() {
        // SAFETY: as above.
        unsafe { rows.step(first, row)[0].write(T::narrow(total)) };
    }
}

/// Widens blocks of both operands into dense matrices, and multiplies those.
unsafe fn in_blocks<T: Element<A>, A: Sum>(simd: Simd, product: Product) -> Result<(), Error> {
    let Product {
        rows,
        columns,
        depth,
        ..
    } = product;
    let height = rows.len.min(BLOCK).next_multiple_of(ROWS);
    let breadth = columns.len.min(BLOCK).next_multiple_of(COLUMNS);
    let pitch = depth.len.min(BLOCK);
    let len = height * breadth + height * pitch + pitch * breadth;
    let scratch = Scratch::new(len * size_of::<A>(), "the blocks of a matrix product")?;
    // SAFETY: the memory is ours, aligned and zeroed.
    let blocks = unsafe { slice::from_raw_parts_mut(scratch.start().cast::<A>(), len) };
    let (sums, blocks) = blocks.split_at_mut(height * breadth);
    let (a, b) = blocks.split_at_mut(height * pitch);
    let across = columns.len.div_ceil(BLOCK);
    for tile in 0..rows.len.div_ceil(BLOCK) * across {
        let (first, rows) = rows.piece(product.first, tile / across, BLOCK);
        let (first, columns) = columns.piece(first, tile % across, BLOCK);
        sums.fill(A::ZERO);
        for piece in 0..depth.len.div_ceil(BLOCK) {
            let (first, depth) = depth.piece(first, piece, BLOCK);
            // SAFETY: the pieces lie within the caller's axes.
            unsafe {
                widen_block::<T, A>(simd, a, pitch, first, [rows, depth], 1);
                widen_block::<T, A>(simd, b, breadth, first, [depth, columns], 2);
            }
            let sizes = [rows.len, depth.len, columns.len];
            add_product(simd, sums, a, b, sizes, [pitch, breadth]);
        }
        for (row, sums) in sums.chunks(breadth).take(rows.len).enumerate() {
            let first = rows.step(first, row);
            for (column, &sum) in sums[..columns.len].iter().enumerate() {
                // SAFETY: as above.
                unsafe { columns.step(first, column)[0].write(T::narrow(sum)) };
            }
        }
    }
    Ok(())
}

unsafe fn widen_block<T: Element<A>, A: Sum>(
    simd: Simd,
    block: &mut [A],
    pitch: usize,
    first: [Address; 3],
    [rows, columns]: [Axis<3>; 2],
    operand: usize,
) {
    let (width, stride) = (size_of::<T>() as isize, columns.strides[operand]);
    for (row, wide) in block.chunks_mut(pitch).take(rows.len).enumerate() {
        let at = rows.step(first, row)[operand];
        let wide = wide[..columns.len].iter_mut().enumerate();
        // SAFETY: the caller may read the elements along both axes.
        unsafe {
            if stride == width {
                simd.run(
                    #[inline(always)]
                    move || {
                        for (i, wide) in wide {
                            *wide = at.step(i, size_of::<T>() as isize).read::<T>().widen();
                        }
                    },
                );
            } else {
                wide.for_each(|(i, wide)| *wide = at.step(i, stride).read::<T>().widen());
            }
        }
    }
}

/// Adds `a @ b` to `sums`. The rows of `a` are `pitch` apart, and those of the others `breadth`.
fn add_product<A: Sum>(
    simd: Simd,
    sums: &mut [A],
    a: &[A],
    b: &[A],
    [m, k, n]: [usize; 3],
    [pitch, breadth]: [usize; 2],
) {
    if let Some(gemm) = A::GEMM {
        let axis = |len, strides: [usize; 3]| Axis {
            len,
            strides: strides.map(|stride| (stride * size_of::<A>()) as isize),
        };
        let first = [
            sums.as_mut_ptr(),
            a.as_ptr().cast_mut(),
            b.as_ptr().cast_mut(),
        ];
        let product = Product {
            first: first.map(|start| Address(start.cast())),
            rows: axis(m, [breadth, pitch, 0]),
            columns: axis(n, [1, 0, 1]),
            depth: axis(k, [0, 1, breadth]),
        };
        assert!(m * breadth <= sums.len() && m * pitch <= a.len() && k * breadth <= b.len());
        // SAFETY: the product lies within the three slices.
        return unsafe { gemm(product, true) };
    }
    simd.run(
        #[inline(always)]
        || {
            // The blocks are padded to whole register tiles; what the padding yields is not used.
            for column in (0..n).step_by(COLUMNS) {
                for row in (0..m).step_by(ROWS) {
                    let tile = register_tile(&a[row * pitch..], pitch, &b[column..], breadth, k);
                    for (i, tile) in tile.iter().enumerate() {
                        let sums = &mut sums[(row + i) * breadth + column..][..COLUMNS];
                        sums.iter_mut().zip(tile).for_each(|(s, &t)| *s = s.plus(t));
                    }
                }
            }
        },
    );
}

#[inline(always)]
fn register_tile<A: Sum>(
    a: &[A],
    pitch: usize,
    b: &[A],
    breadth: usize,
    k: usize,
) -> [[A; COLUMNS]; ROWS] {
    // LLVM keeps the rows in registers only if each has a name of its own.
    let [mut first, mut second, mut third, mut fourth] = [[A::ZERO; COLUMNS]; ROWS];
    for step in 0..k {
        one_vector_per_iteration();
        let weights = [0, 1, 2, 3].map(|row| a[row * pitch + step]);
        let b = &b[step * breadth..][..COLUMNS];
        add_multiple(&mut first, weights[0], b);
        add_multiple(&mut second, weights[1], b);
        add_multiple(&mut third, weights[2], b);
        add_multiple(&mut fourth, weights[3], b);
    }
    [first, second, third, fourth]
}

#[inline(always)]
fn add_multiple<A: Sum>(sums: &mut [A; COLUMNS], weight: A, row: &[A]) {
    for (column, sum) in sums.iter_mut().enumerate() {
        *sum = sum.plus(weight.times(row[column]));
    }
}
