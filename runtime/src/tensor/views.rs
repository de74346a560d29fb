//! Other views of the same elements. But for `reshape_or_copy`, none submits anything.

use std::ops::{Bound, RangeBounds};

use super::Tensor;
use super::layout::{Layout, Shape, check_shape};
use crate::error::{Result, ensure, error};

impl Tensor {
    pub(super) fn with_layout(&self, layout: Layout) -> Self {
        Self {
            resource: self.resource.clone(),
            dtype: self.dtype,
            layout,
            queue: self.queue.clone(),
        }
    }

    /// The elements, in row-major order, in another shape. `Invalid` if that would take a copy.
    pub fn reshape(&self, shape: &[usize]) -> Result<Self> {
        let layout = self.layout.reshaped(shape, self.dtype)?;
        let refusal = || {
            error!(
                Invalid,
                "cannot reshape {self:?} in place; use contiguous() first"
            )
        };
        Ok(self.with_layout(layout.ok_or_else(refusal)?))
    }

    /// As [`Tensor::reshape`], but it submits a copy where that fails.
    pub fn reshape_or_copy(&self, shape: &[usize]) -> Result<Self> {
        match self.layout.reshaped(shape, self.dtype)? {
            Some(layout) => Ok(self.with_layout(layout)),
            None => self.copy()?.reshape(shape),
        }
    }

    pub(super) fn flatten(&self) -> Result<Self> {
        self.reshape_or_copy(&[self.len()])
    }

    /// With a new axis of length one before `axis`.
    pub fn insert_axis(&self, axis: usize) -> Result<Self> {
        let mut layout = self.layout.clone();
        if axis != layout.shape.len() {
            layout.check_axis(axis)?;
        }
        layout.insert_axis(axis);
        check_shape(&layout.shape, self.dtype).map(|()| self.with_layout(layout))
    }

    /// Without `axes`, which have the length one.
    pub fn remove_axes(&self, axes: &[usize]) -> Result<Self> {
        let mut layout = self.layout.clone();
        for (number, &axis) in axes.iter().enumerate() {
            let len = self.shape()[layout.check_axis(axis)?];
            ensure!(
                len == 1,
                Invalid,
                "cannot remove axis {axis}, whose length is {len}"
            );
            ensure!(
                !axes[..number].contains(&axis),
                Invalid,
                "the axis {axis} is named twice"
            );
        }
        for axis in (0..self.shape().len())
            .rev()
            .filter(|axis| axes.contains(axis))
        {
            layout.shape.remove(axis);
            layout.strides.remove(axis);
        }
        Ok(self.with_layout(layout))
    }

    /// Without those leading axes of length one that it has beyond `rank`.
    pub(super) fn with_rank_at_most(&self, rank: usize) -> Self {
        let mut layout = self.layout.clone();
        while layout.shape.len() > rank && layout.shape[0] == 1 {
            layout.shape.remove(0);
            layout.strides.remove(0);
        }
        self.with_layout(layout)
    }

    /// With the axis `from` at `to`, and the others in their order.
    pub fn move_axis(&self, from: usize, to: usize) -> Result<Self> {
        let mut order: Shape = (0..self.shape().len()).collect();
        order.remove(self.layout.check_axis(from)?);
        order.insert(self.layout.check_axis(to)?, from);
        self.permute(&order)
    }

    /// The real parts; for a type that is not complex, the tensor itself.
    pub fn real(&self) -> Self {
        self.part(0)
    }

    /// The imaginary parts, if the type is complex.
    pub fn imag(&self) -> Option<Self> {
        self.parts().nth(1)
    }

    /// The real parts, and any imaginary ones.
    pub(super) fn parts(&self) -> impl Iterator<Item = Self> {
        (0..=usize::from(self.dtype.is_complex())).map(|part| self.part(part))
    }

    fn part(&self, part: usize) -> Self {
        let mut view = self.clone();
        if self.dtype.is_complex() {
            view.dtype = self.dtype.real();
            view.layout.offset = 2 * self.offset() + if self.is_empty() { 0 } else { part };
            view.layout
                .strides
                .iter_mut()
                .for_each(|stride| *stride = stride.wrapping_mul(2));
        }
        view
    }

    /// The axes in another order: axis `i` of the result is `axes[i]` of this tensor.
    pub fn permute(&self, axes: &[usize]) -> Result<Self> {
        let rank = self.shape().len();
        let is_permutation = axes.len() == rank && (0..rank).all(|axis| axes.contains(&axis));
        ensure!(
            is_permutation,
            Invalid,
            "{axes:?} is not an order of the {rank} axes of {:?}",
            self.shape()
        );
        Ok(self.with_layout(Layout {
            offset: self.offset(),
            shape: axes.iter().map(|&axis| self.shape()[axis]).collect(),
            strides: axes.iter().map(|&axis| self.strides()[axis]).collect(),
        }))
    }

    /// The last two axes swapped.
    pub fn transpose(&self) -> Result<Self> {
        let rank = self.shape().len();
        ensure!(
            rank >= 2,
            Invalid,
            "cannot transpose the shape {:?}, which has fewer than two axes",
            self.shape()
        );
        let mut layout = self.layout.clone();
        layout.shape.swap(rank - 2, rank - 1);
        layout.strides.swap(rank - 2, rank - 1);
        Ok(self.with_layout(layout))
    }

    /// The indices in `range` along `axis`. A range that leaves the axis is `Invalid`.
    pub fn slice(&self, axis: usize, range: impl RangeBounds<usize>) -> Result<Self> {
        let len = self.shape()[self.layout.check_axis(axis)?];
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => len,
        };
        ensure!(
            start <= end && end <= len,
            Invalid,
            "{start}..{end} does not lie within axis {axis} of {:?}",
            self.shape()
        );
        let mut layout = self.layout.clone();
        layout.shape[axis] = end - start;
        Ok(self.starting_at(layout, axis, start))
    }

    /// Every `step`th index along `axis`, from the last one if `step` is negative.
    pub fn step_by(&self, axis: usize, step: isize) -> Result<Self> {
        let len = self.shape()[self.layout.check_axis(axis)?];
        ensure!(step != 0, Invalid, "the step along axis {axis} is zero");
        let mut layout = self.layout.clone();
        layout.shape[axis] = len.div_ceil(step.unsigned_abs());
        if layout.shape[axis] > 1 && !self.is_empty() {
            layout.strides[axis] *= step;
        }
        Ok(self.starting_at(
            layout,
            axis,
            if step < 0 { len.saturating_sub(1) } else { 0 },
        ))
    }

    /// `layout`, moved to start at `index` along `axis` of this tensor unless it is empty.
    fn starting_at(&self, mut layout: Layout, axis: usize, index: usize) -> Self {
        if !layout.shape.contains(&0) {
            layout.offset = layout
                .offset
                .wrapping_add_signed(index as isize * self.strides()[axis]);
        }
        self.with_layout(layout)
    }

    /// Repeated along new leading axes and axes of length one, by NumPy's rule.
    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        Ok(self.with_layout(self.layout.broadcast_to(shape, self.dtype)?))
    }

    /// Each of `tensors` in the shape that they all broadcast to.
    pub fn broadcast_together(tensors: &[Self]) -> Result<Vec<Self>> {
        let shape = super::formula::broadcast_shape(tensors.iter().map(Self::shape))?;
        tensors.iter().map(|x| x.broadcast_to(&shape)).collect()
    }

    /// Any view of the same storage. `strides` and `offset` count elements, as [`Tensor::strides`]
    /// and [`Tensor::offset`] do.
    pub fn as_strided(&self, shape: &[usize], strides: &[isize], offset: usize) -> Result<Self> {
        check_shape(shape, self.dtype)?;
        ensure!(
            shape.len() == strides.len(),
            Invalid,
            "the shape {shape:?} and the strides {strides:?} differ in length"
        );
        let capacity = i128::from(self.resource.memory.len / self.dtype.size() as u64);
        let is_empty = shape.contains(&0);
        // A stride that no index ever takes could be anything, and is kept from overflowing later.
        let used =
            |(&len, &stride): (&usize, &isize)| if len > 1 && !is_empty { stride } else { 0 };
        let layout = Layout {
            offset,
            shape: shape.into(),
            strides: shape.iter().zip(strides).map(used).collect(),
        };
        let reaches = shape
            .iter()
            .zip(&layout.strides)
            .map(|(&len, &stride)| (len as i128 - 1) * stride as i128);
        let lowest = offset as i128 + reaches.clone().filter(|&reach| reach < 0).sum::<i128>();
        let end = offset as i128
            + reaches.filter(|&reach| reach > 0).sum::<i128>()
            + i128::from(!is_empty);
        if lowest < 0 || end > capacity {
            return Err(error!(
                Invalid,
                "the view spans the elements {lowest}..{end} of a storage that has {capacity}"
            ));
        }
        Ok(self.with_layout(layout))
    }
}
