//! Copies between strided views.

use std::ptr;

use super::layout::{Address, Array, Axis, Nest, TASK_BYTES, for_each_range};
use super::with_word;
use crate::scratch::Scratch;
use crate::{Engine, Error};

/// The side of the squares in which a transposing copy moves elements.
const TILE: usize = 32;

/// Copies as if `src` were read in full first.
///
/// # Safety
/// No other thread may write the elements of `src` or use those of `dst`, which must be writable.
pub(crate) unsafe fn copy(engine: &Engine, dst: &Array<'_>, src: &Array<'_>) -> Result<(), Error> {
    dst.expect_like(src)?;
    if dst.count == 0 || dst.coincides(src) {
        return Ok(());
    }
    let nest = Nest::new([dst, src], 0..dst.shape.len());
    let dense = [dst.width as isize; 2];
    // SAFETY: the nest walks the caller's elements, and each branch allows for the overlap it gets.
    unsafe {
        if !dst.overlaps(src) {
            with_word!(dst.width, Word => copy_apart::<Word>(engine, nest));
        } else if matches!(nest.axes[..], [only] if only.strides == dense) {
            ptr::copy(nest.first[1].0, nest.first[0].0, nest.count() * dst.width);
        } else {
            let (_memory, staged) = stage(engine, src)?;
            copy(engine, dst, &staged)?;
        }
    }
    Ok(())
}

/// Copies `src` to temporary memory.
///
/// # Safety
/// No other thread may write the elements of `src`.
pub(super) unsafe fn stage<'a>(
    engine: &Engine,
    src: &Array<'a>,
) -> Result<(Scratch, Array<'a>), Error> {
    let (memory, staged) = src.temporary()?;
    // SAFETY: the new memory is ours alone.
    unsafe { copy(engine, &staged, src)? };
    Ok((memory, staged))
}

unsafe fn copy_apart<T: Copy>(engine: &Engine, mut nest: Nest<2>) {
    let task_len = TASK_BYTES / size_of::<T>();
    let Some(fastest) = transposed_axis(&nest) else {
        // SAFETY: a run consists of the caller's elements.
        let run = |at, run| unsafe { copy_run::<T>(at, run) };
        return nest.for_each_run(&engine.pool, task_len, run);
    };
    let reading = nest.axes.remove(fastest);
    let writing = nest.pop();
    // A thin matrix gets longer tiles, so that each still holds enough work.
    let height = TILE * (TILE / writing.len).max(1);
    let breadth = TILE * (TILE / reading.len).max(1);
    let (down, across) = (reading.len.div_ceil(height), writing.len.div_ceil(breadth));
    let tile_len = height.min(reading.len) * breadth.min(writing.len);
    let tiles = nest.count() * down * across;
    for_each_range(&engine.pool, tiles, task_len / 4 / tile_len, |tiles| {
        for tile in tiles {
            let at = nest.at(tile / across / down);
            let (at, reading) = reading.piece(at, tile / across % down, height);
            let (at, writing) = writing.piece(at, tile % across, breadth);
            // SAFETY: a tile consists of the caller's elements.
            unsafe { copy_tile::<T>(engine, at, reading, writing) };
        }
    });
}

/// The axis along which the source is densest, unless it is the destination's too.
fn transposed_axis(nest: &Nest<2>) -> Option<usize> {
    let (inner, outer) = nest.axes.split_last()?;
    let distance = |axis: &Axis<2>| axis.strides[1].unsigned_abs();
    let moving = outer.iter().enumerate().filter(|(_, a)| distance(a) > 0);
    let (index, densest) = moving.min_by_key(|(_, axis)| distance(axis))?;
    (distance(densest) < distance(inner)).then_some(index)
}

#[inline(always)]
unsafe fn copy_run<T>(at: [Address; 2], run: Axis<2>) {
    // SAFETY: the caller passes a run of elements that it may copy and that do not overlap.
    unsafe {
        if run.strides == [size_of::<T>() as isize; 2] {
            ptr::copy_nonoverlapping(at[1].0, at[0].0, run.len * size_of::<T>());
        } else {
            for [to, from] in (0..run.len).map(|i| run.step(at, i)) {
                to.write(from.read::<T>());
            }
        }
    }
}

unsafe fn copy_tile<T: Copy>(
    engine: &Engine,
    at: [Address; 2],
    reading: Axis<2>,
    writing: Axis<2>,
) {
    let dense = [size_of::<T>() as isize; 2];
    let whole = [reading.len, writing.len] == [TILE; 2];
    // SAFETY: the caller passes a tile of elements that it may copy and that do not overlap.
    unsafe {
        if whole && [reading.strides[1], writing.strides[0]] == dense {
            // Rows a power of two apart evict each other from the cache, so each is touched once.
            engine.simd.run(
                #[inline(always)]
                move || {
                    let rows: [[T; TILE]; TILE] =
                        std::array::from_fn(|row| writing.step(at, row)[1].read());
                    #[expect(
                        clippy::needless_range_loop,
                        reason = "it indexes each row, not `rows`"
                    )]
                    for column in 0..TILE {
                        let values: [T; TILE] = std::array::from_fn(|row| rows[row][column]);
                        reading.step(at, column)[0].write(values);
                    }
                },
            );
        } else if reading.len > writing.len {
            (0..writing.len).for_each(|i| copy_run::<T>(writing.step(at, i), reading));
        } else {
            (0..reading.len).for_each(|i| copy_run::<T>(reading.step(at, i), writing));
        }
    }
}
