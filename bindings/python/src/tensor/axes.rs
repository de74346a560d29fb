//! Axes as Python gives them, where negative ones count from the end.

use smallvec::SmallVec;

use crate::tensor::prelude::*;

pub type AxisList = SmallVec<[usize; 4]>;

pub fn axis_of(axis: isize, rank: usize) -> Result<usize> {
    let from_start = if axis < 0 {
        axis.saturating_add(rank as isize)
    } else {
        axis
    };
    (usize::try_from(from_start).ok().filter(|&axis| axis < rank)).ok_or_else(|| {
        Error::Named(
            "InvalidAxisError",
            format!("the axis {axis} is out of range for {rank} axes"),
        )
    })
}

/// Distinct axes; all of them for `None`.
pub fn axes_of(axes: Option<&Ints>, rank: usize) -> Result<AxisList> {
    let Some(axes) = axes else {
        return Ok((0..rank).collect());
    };
    let mut list = AxisList::new();
    for &axis in axes.iter() {
        let axis = axis_of(axis, rank)?;
        if list.contains(&axis) {
            return Err(value_error(format!("the axis {axis} is named twice")));
        }
        list.push(axis);
    }
    Ok(list)
}

/// `axis`, which may be left out for a vector.
pub fn only_axis(axis: Option<isize>, x: &Tensor) -> Result<usize> {
    match (axis, x.shape().len()) {
        (Some(axis), rank) => axis_of(axis, rank),
        (None, 1) => Ok(0),
        (None, rank) => Err(value_error(format!(
            "an array with {rank} axes needs the argument axis"
        ))),
    }
}

/// `x` with axes of length one at the places `axes` of the result.
pub fn with_axes(x: Tensor, axes: &[usize]) -> wycl::Result<Tensor> {
    let mut ascending = AxisList::from_slice(axes);
    ascending.sort_unstable();
    ascending
        .into_iter()
        .try_fold(x, |x, axis| x.insert_axis(axis))
}

pub fn flattened(x: &Tensor) -> wycl::Result<Tensor> {
    x.reshape_or_copy(&[x.len()])
}
