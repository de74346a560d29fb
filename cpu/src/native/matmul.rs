//! Batched matrix products: checking them, and cutting them into tasks.

use std::sync::OnceLock;

use wycl_shaders::DType;

use super::layout::{Array, Axis, Nest, for_each_range};
use super::products::{self, Product};
use super::{copy, fill};
use crate::{Engine, Error};

/// The fewest multiplications that are worth a task of their own.
const TASK_WORK: usize = 1 << 21;
/// Tiles are a multiple of this along both sides, which suits every inner loop.
const TILE_STEP: usize = 32;

/// Computes `dst = a @ b` as if `a` and `b` were read in full first.
///
/// # Safety
/// No other thread may write the elements of `a` or `b`, or use those of `dst`, which must be writable.
pub(crate) unsafe fn matmul(
    engine: &Engine,
    dst: &Array<'_>,
    a: &Array<'_>,
    b: &Array<'_>,
    dtype: DType,
) -> Result<(), Error> {
    let batch_rank = check(dst, a, b, dtype)?;
    let multiply = products::for_dtype(dtype)
        .ok_or_else(|| Error::Unsupported(format!("the CPU device has no matmul of {dtype}")))?;
    if a.count == 0 || b.count == 0 {
        // SAFETY: the caller's promise covers `dst`.
        unsafe { fill(engine, dst, [0; 16]) };
        return Ok(());
    }
    if dst.overlaps(a) || dst.overlaps(b) {
        let (_memory, result) = dst.temporary()?;
        // SAFETY: the caller's promise covers the operands, and `result` is ours alone.
        return unsafe {
            matmul(engine, &result, a, b, dtype)?;
            copy(engine, dst, &result)
        };
    }
    let mut batches = Nest::new([dst, a, b], 0..batch_rank);
    let mut whole = describe(&batches, [dst, a, b], batch_rank);
    fold_batches_into_rows(&mut batches, &mut whole.rows);

    let count = batches.count();
    // Each element of a thin product is read for few multiplications, and costs as much as several.
    let work = (whole.rows.len.max(8) * whole.columns.len.max(8)).saturating_mul(whole.depth.len);
    let wanted = match work / TASK_WORK {
        0 | 1 => 1,
        most => most.min((2 * engine.threads() - 2).div_ceil(count)),
    };
    let [height, breadth] = tile_size([whole.rows.len, whole.columns.len], wanted);
    let (down, across) = (
        whole.rows.len.div_ceil(height),
        whole.columns.len.div_ceil(breadth),
    );
    let failure = OnceLock::new();
    for_each_range(
        &engine.pool,
        count * down * across,
        TASK_WORK / work,
        |tiles| {
            for tile in tiles {
                let first = batches.at(tile / across / down);
                let (first, rows) = whole.rows.piece(first, tile / across % down, height);
                let (first, columns) = whole.columns.piece(first, tile % across, breadth);
                let tile = Product {
                    first,
                    rows,
                    columns,
                    ..whole
                };
                // SAFETY: tiles consist of the caller's elements, and write disjoint parts of `dst`.
                if let Err(error) = unsafe { multiply(engine.simd, tile) } {
                    failure.get_or_init(|| error);
                }
            }
        },
    );
    failure.into_inner().map_or(Ok(()), Err)
}

/// Returns the number of batch axes, if the operands fit together.
fn check(dst: &Array<'_>, a: &Array<'_>, b: &Array<'_>, dtype: DType) -> Result<usize, Error> {
    let repeats = |(&len, &stride): (&u64, &isize)| len > 1 && stride == 0;
    if let ([batch @ .., m, n], [a_batch @ .., a_m, k], [b_batch @ .., b_k, b_n]) =
        (dst.shape, a.shape, b.shape)
        && (batch, batch, m, k, n) == (a_batch, b_batch, a_m, b_k, b_n)
        && [dst.width, a.width, b.width] == [dtype.size(); 3]
        && (dst.count == 0 || !dst.shape.iter().zip(&dst.strides).any(repeats))
    {
        return Ok(batch.len());
    }
    let message = format!("{dst:?} cannot hold the {dtype} product of {a:?} and {b:?}");
    Err(Error::Internal(message))
}

/// The first product of the batch.
fn describe(batches: &Nest<3>, [dst, a, b]: [&Array<'_>; 3], batch_rank: usize) -> Product {
    let (row, column) = (batch_rank, batch_rank + 1);
    let axis = |len: u64, strides| Axis {
        len: len as usize,
        strides,
    };
    Product {
        first: batches.first,
        rows: axis(dst.shape[row], [dst.strides[row], a.strides[row], 0]),
        columns: axis(
            dst.shape[column],
            [dst.strides[column], 0, b.strides[column]],
        ),
        depth: axis(a.shape[column], [0, a.strides[column], b.strides[row]]),
    }
}

/// Stacked matrices that all meet the same `b` are one tall matrix, which packs `b` less often.
fn fold_batches_into_rows(batches: &mut Nest<3>, rows: &mut Axis<3>) {
    let Some(&inner) = batches.axes.last() else {
        return;
    };
    if rows.len == 1 && inner.strides[2] == 0 {
        *rows = batches.pop();
    } else if inner.strides == rows.strides.map(|s| s.wrapping_mul(rows.len as isize)) {
        rows.len *= batches.pop().len;
    }
}

/// Halves a matrix until it falls into about `wanted` tiles. They are wide rather than tall, since
/// each packs its rows of `a` anew, which costs more than packing `b`.
fn tile_size(mut sides: [usize; 2], wanted: usize) -> [usize; 2] {
    for _ in 0..wanted.next_power_of_two().ilog2() {
        let longer = &mut sides[usize::from(sides[1] > 2 * sides[0])];
        *longer = longer.div_ceil(2).next_multiple_of(TILE_STEP);
    }
    sides
}
