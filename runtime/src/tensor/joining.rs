//! Copies that join, repeat or shift tensors.

use wycl_shaders::{Binary, DType, ScanOp};

use super::layout::Shape;
use super::{Index, Statistic, Tensor};
use crate::error::{Result, ensure, error, type_error};

fn too_long() -> crate::Error {
    error!(Invalid, "the length of the result overflows")
}

impl Tensor {
    /// The tensors one after another along `axis`, in their common type.
    pub fn concat(tensors: &[Self], axis: usize) -> Result<Self> {
        let first = tensors
            .first()
            .ok_or_else(|| error!(Invalid, "there is nothing to join"))?;
        let mut shape = Shape::from_slice(first.shape());
        shape[first.layout.check_axis(axis)?] = 0;
        for x in tensors {
            let agrees = |other: usize| other == axis || x.shape()[other] == shape[other];
            ensure!(
                x.shape().len() == shape.len() && (0..shape.len()).all(agrees),
                Invalid,
                "cannot join the shapes {:?} and {:?} along axis {axis}",
                first.shape(),
                x.shape()
            );
            shape[axis] = shape[axis]
                .checked_add(x.shape()[axis])
                .ok_or_else(too_long)?;
        }
        let dtypes: Vec<_> = tensors.iter().map(Self::dtype).collect();
        let out = first.blank(first.device().result_type(&dtypes, &[])?, &shape)?;
        let mut start = 0;
        for x in tensors {
            let end = start + x.shape()[axis];
            out.slice(axis, start..end)?.assign(&x.on(&first.queue)?)?;
            start = end;
        }
        Ok(out)
    }

    /// Tensors of one shape along a new axis `axis`.
    pub fn stack(tensors: &[Self], axis: usize) -> Result<Self> {
        let layers = tensors.iter().map(|x| x.insert_axis(axis));
        Self::concat(&layers.collect::<Result<Vec<_>>>()?, axis)
    }

    /// A copy whose elements have moved by `shift` along `axis`, round its end.
    pub fn roll(&self, axis: usize, shift: isize) -> Result<Self> {
        let len = self.shape()[self.layout.check_axis(axis)?];
        let cut = len - shift.checked_rem_euclid(len as isize).unwrap_or(0) as usize;
        Self::concat(&[self.slice(axis, cut..)?, self.slice(axis, ..cut)?], axis)
    }

    /// A copy with `count` of what lies from the axis `new` on, merged into `axis`.
    fn repeated_at(&self, axis: usize, new: usize, count: usize) -> Result<Self> {
        let mut shape = Shape::from_slice(self.shape());
        let len = shape[self.layout.check_axis(axis)?];
        let mut spread = shape.clone();
        spread.insert(new, count);
        shape[axis] = len.checked_mul(count).ok_or_else(too_long)?;
        self.insert_axis(new)?
            .broadcast_to(&spread)?
            .copy()?
            .reshape(&shape)
    }

    /// A copy with the whole of `axis` there `count` times.
    pub fn tile(&self, axis: usize, count: usize) -> Result<Self> {
        self.repeated_at(axis, axis, count)
    }

    /// A copy with each position along `axis` there `count` times.
    pub fn repeat(&self, axis: usize, count: usize) -> Result<Self> {
        self.repeated_at(axis, axis.saturating_add(1), count)
    }

    /// As [`Tensor::repeat`], with a count for each position. It waits for their sum.
    pub fn repeat_each(&self, axis: usize, counts: &Self) -> Result<Self> {
        let len = self.shape()[self.layout.check_axis(axis)?];
        if !counts.dtype.is_integer() {
            return Err(type_error!("counts are integers, not {}", counts.dtype));
        }
        let counts = counts.on(&self.queue)?.broadcast_to(&[len])?;
        counts.check_may_count()?;
        if len == 0 {
            return self.copy();
        }
        let extreme = |statistic| counts.reduce_all(statistic)?.whole_number();
        let (least, greatest) = (extreme(Statistic::Min)?, extreme(Statistic::Max)?);
        ensure!(
            least >= 0,
            Invalid,
            "cannot repeat an element {least} times"
        );
        ensure!(
            greatest <= i32::MAX.into(),
            Invalid,
            "a count is limited to 2^31 - 1, not {greatest}"
        );
        let ends = counts.cumulative(ScanOp::Sum, 0, Some(DType::I64), false)?;
        let total = ends.slice(0, len - 1..)?.whole_number()?;
        let sources =
            ends.count_before(&Self::arange(&self.queue, DType::I64, 0, total, 1)?, true)?;
        self.take(&sources, axis)
    }

    /// The positions `indices` along `axis`, as [`Tensor::index`] selects them.
    pub fn take(&self, indices: &Self, axis: usize) -> Result<Self> {
        if !indices.dtype.is_integer() {
            return Err(type_error!("indices are integers, not {}", indices.dtype));
        }
        let mut index = vec![Index::ALL; self.layout.check_axis(axis)?];
        index.push(Index::Tensor(indices.clone()));
        self.index(&index)
    }

    /// Each element less the one before it along `axis`; for `Bool`, whether they differ.
    pub fn diff(&self, axis: usize) -> Result<Self> {
        let len = self.shape()[self.layout.check_axis(axis)?];
        let (earlier, later) = (
            self.slice(axis, ..len.saturating_sub(1))?,
            self.slice(axis, len.min(1)..)?,
        );
        let function = if self.dtype == DType::Bool {
            Binary::NotEqual
        } else {
            Binary::Subtract
        };
        Self::binary(function, &later, &earlier)
    }
}
