//! Whether views share memory, and scratch memory for those that do.

use std::ops::Range;

use smallvec::SmallVec;

use crate::{Planner, View};

/// Whether the views certainly touch no common aligned block of `granule` bytes.
///
/// Besides views that lie apart, this recognises those that interleave with a common period, such
/// as even and odd elements, or two groups of a matrix's columns.
pub(super) fn disjoint(a: &View, b: &View, granule: u64) -> bool {
    if a.memory != b.memory {
        return true;
    }
    let (x, y) = (
        round_out(a.bounds(), granule),
        round_out(b.bounds(), granule),
    );
    if x.end <= y.start || y.end <= x.start {
        return true;
    }
    steps(a).any(|(_, period)| {
        if period == 0 || !period.is_multiple_of(granule) {
            return false;
        }
        let (x, y) = (
            round_out(phase(a, period), granule),
            round_out(phase(b, period), granule),
        );
        let (first, second) = if x.start < y.start { (x, y) } else { (y, x) };
        first.end <= second.start && second.end <= first.start + period
    })
}

/// The bytes that kernels touch to reach a single element of `view`.
pub(super) fn access_bytes(view: &View) -> u64 {
    u64::from(view.width).max(4)
}

/// Whether each index names the same element in two views of one shape.
pub(super) fn identical(a: &View, b: &View) -> bool {
    (a.memory, a.offset) == (b.memory, b.offset)
        && (0..a.shape.len()).all(|axis| a.shape[axis] == 1 || a.strides[axis] == b.strides[axis])
}

/// Dense scratch memory for elements of `width` bytes, with the shape and axis order of `model`.
pub(super) fn scratch_like(planner: &mut Planner<'_>, model: &View, width: u32) -> View {
    let mut order: SmallVec<[usize; 4]> = (0..model.shape.len()).collect();
    order.sort_unstable_by_key(|&axis| model.strides[axis].unsigned_abs());
    let mut strides = model.strides.clone();
    let mut count = 1;
    for axis in order {
        strides[axis] = count as i64;
        count *= model.shape[axis];
    }
    let memory = planner.scratch(count * u64::from(width));
    View {
        memory,
        offset: 0,
        width,
        shape: model.shape.clone(),
        strides,
    }
}

/// The length, and the distance in bytes between neighbours, of each axis that has neighbours.
fn steps(view: &View) -> impl Iterator<Item = (u64, u64)> {
    let axes = view
        .shape
        .iter()
        .zip(&view.strides)
        .filter(|&(&len, _)| len > 1);
    axes.map(|(&len, stride)| (len, stride.unsigned_abs() * u64::from(view.width)))
}

/// A range that holds every byte of `view`, modulo `period`.
fn phase(view: &View, period: u64) -> Range<u64> {
    let start = view.bounds().start % period;
    let reach: u64 = steps(view)
        .filter(|(_, step)| !step.is_multiple_of(period))
        .map(|(len, step)| (len - 1) * step)
        .sum();
    start..start + reach + u64::from(view.width)
}

fn round_out(bytes: Range<u64>, granule: u64) -> Range<u64> {
    bytes.start - bytes.start % granule..bytes.end.next_multiple_of(granule)
}
