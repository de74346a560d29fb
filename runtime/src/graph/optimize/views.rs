//! Reasoning about views.

use smallvec::{SmallVec, smallvec};
use wycl_shaders::View;

use crate::buffer::Operand;

pub(super) fn buffer_of(operand: &Operand) -> u64 {
    operand.access.resource.id
}

/// The length and stride of each axis that has more than one element.
pub(super) fn moving_axes(view: &View) -> impl DoubleEndedIterator<Item = (u64, i64)> {
    (view.shape.iter().copied().zip(view.strides.iter().copied())).filter(|&(len, _)| len > 1)
}

/// Whether two views of one shape name the same element at each index.
pub(super) fn is_same(a: &Operand, b: &Operand) -> bool {
    (buffer_of(a), a.view.offset, a.view.width) == (buffer_of(b), b.view.offset, b.view.width)
        && moving_axes(&a.view).eq(moving_axes(&b.view))
}

/// Whether it has each element of its buffer once, with no axis reversed.
pub(super) fn is_whole(operand: &Operand) -> bool {
    let mut axes: SmallVec<[_; 4]> = moving_axes(&operand.view).collect();
    axes.sort_unstable_by_key(|axis| axis.1);
    let count = (axes.into_iter()).try_fold(1, |count, (len, stride)| {
        (stride == count as i64).then(|| count * len)
    });
    let bytes = count.map(|count| count * u64::from(operand.view.width));
    operand.view.offset == 0
        && operand.view.count() > 0
        && bytes == Some(operand.access.resource.memory.len)
}

/// Whether its elements are adjacent and in row-major order.
pub(super) fn is_contiguous(view: &View) -> bool {
    let grow = |count: u64, (len, stride)| (stride == count as i64).then(|| count * len);
    moving_axes(view).rev().try_fold(1, grow).is_some()
}

/// The bytes of its distinct elements.
pub(super) fn distinct_bytes(view: &View) -> u64 {
    let lens = moving_axes(view)
        .filter(|axis| axis.1 != 0)
        .map(|axis| axis.0);
    lens.product::<u64>() * u64::from(view.width)
}

/// `whole` and `source` have one shape, and `part` is another view of the buffer of `whole`. Gives
/// the elements of `source` that lie where `part` lies in `whole`, if strides can name them.
pub(super) fn compose(source: &Operand, whole: &View, part: &View) -> Option<Operand> {
    if part.width != whole.width
        || part.count() == 0
        || !part.offset.is_multiple_of(whole.width.into())
    {
        return None;
    }
    // Each is a length, and the strides in `whole` and in `source`.
    let mut axes: SmallVec<[_; 4]> = (moving_axes(whole).zip(moving_axes(&source.view)))
        .map(|((len, stride), (_, other))| (len as i64, stride, other))
        .collect();
    axes.sort_unstable_by_key(|axis| axis.1);
    for outer in (1..axes.len()).rev() {
        if axes[outer].2 == axes[outer - 1].2 * axes[outer - 1].0 {
            axes[outer - 1].0 *= axes.remove(outer).0;
        }
    }

    let first = (part.offset / u64::from(whole.width)) as i64;
    let start: SmallVec<[_; 4]> = axes
        .iter()
        .map(|&(len, stride, _)| first / stride % len)
        .collect();
    let (mut low, mut high) = (start.clone(), start.clone());
    let mut strides: SmallVec<[i64; 4]> = smallvec![0; part.shape.len()];
    for ((&len, &stride), composed) in part.shape.iter().zip(&part.strides).zip(&mut strides) {
        if len == 1 || stride == 0 {
            continue;
        }
        let axis = axes.iter().rposition(|axis| axis.1 <= stride.abs())?;
        let step = (stride % axes[axis].1 == 0).then(|| stride / axes[axis].1)?;
        let end = if step < 0 {
            &mut low[axis]
        } else {
            &mut high[axis]
        };
        *end += (len as i64 - 1) * step;
        *composed = step * axes[axis].2;
    }
    // Otherwise a step would carry over into the next axis.
    if (0..axes.len()).any(|axis| low[axis] < 0 || high[axis] >= axes[axis].0) {
        return None;
    }
    let moved: i64 = start
        .iter()
        .zip(&axes)
        .map(|(index, axis)| index * axis.2)
        .sum();
    let view = View {
        offset: (source.view.offset).checked_add_signed(moved * i64::from(source.view.width))?,
        shape: part.shape.clone(),
        strides,
        ..source.view.clone()
    };
    Some(Operand::of_view(
        source.access.resource.clone(),
        view,
        false,
    ))
}
