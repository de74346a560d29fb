//! Sorting, and searching in sorted vectors.

use wycl_shaders::scalar::carrier;
use wycl_shaders::{Binary, DType, Sort, Unary};

use super::Tensor;
use super::elementwise::promote;
use super::formula::{Formula, Terms};
use crate::error::{Result, ensure};
use crate::op::Builtin;
use crate::queue::CommandKind;
use crate::queue::draft::Action;

impl Tensor {
    /// The elements in order along `axis`. Equal ones keep their order, NaN is the greatest, and
    /// complex numbers go by their real part first.
    pub fn sort(&self, axis: usize, descending: bool) -> Result<Self> {
        Ok(self.sorted(axis, descending, false, None)?.0)
    }

    /// The index along `axis` that each element of [`Tensor::sort`] has here.
    pub fn argsort(&self, axis: usize, descending: bool) -> Result<Self> {
        self.sort_with_order(axis, descending)?.1.cast(DType::I64)
    }

    /// The sorted elements, and their former indices as `I32`.
    pub(super) fn sort_with_order(&self, axis: usize, descending: bool) -> Result<(Self, Self)> {
        let (values, order) = self.sorted(axis, descending, true, None)?;
        Ok((values, order.expect("it was asked for")))
    }

    /// This vector in order, and `values`, a vector as long, in the same order.
    pub(crate) fn sort_pairs(&self, values: &Self, descending: bool) -> Result<(Self, Self)> {
        let values = values.on(&self.queue)?.contiguous()?;
        if values.dtype.size() == 4 && !self.dtype.is_complex() {
            let (keys, values) = self.sorted(0, descending, true, Some(&values))?;
            return Ok((keys, values.expect("they were asked for")));
        }
        let (keys, order) = self.sort_with_order(0, descending)?;
        Ok((keys, values.at_positions(&order)?.gather()?))
    }

    /// The order is that of the indices, or else of a contiguous `payload` of words for a real vector.
    fn sorted(
        &self,
        axis: usize,
        descending: bool,
        has_order: bool,
        payload: Option<&Self>,
    ) -> Result<(Self, Option<Self>)> {
        self.layout.check_axis(axis)?;
        if let (real, Some(imaginary)) = (self.real(), self.parts().nth(1)) {
            let take = |x: &Self, order: &Self| x.along_axis(order, axis, true)?.gather();
            let first = imaginary.sort_with_order(axis, descending)?.1;
            let second = take(&real, &first)?.sort_with_order(axis, descending)?.1;
            let order = take(&first, &second)?;
            return Ok((take(self, &order)?, Some(order)));
        }
        let (held, key) = match self.dtype {
            DType::Bool => (DType::U32, DType::U8),
            dtype if dtype.is_float() => (carrier(dtype), carrier(dtype)),
            dtype => (carrier(dtype), dtype),
        };
        let last = self.shape().len() - 1;
        let lines = self.move_axis(axis, last)?;
        let src = match lines.is_contiguous() && held == self.dtype {
            true => lines.clone(),
            false => lines.contiguous_as(held)?,
        };
        let dst = self.blank(held, lines.shape())?;
        let order = has_order
            .then(|| self.blank(payload.map_or(DType::I32, Self::dtype), lines.shape()))
            .transpose()?;
        if !self.is_empty() {
            let shape = [self.len() / self.shape()[axis], self.shape()[axis]];
            let rows =
                |x: &Self, overwritten| x.reshape(&shape).map(|rows| rows.operand(overwritten));
            let operation = Builtin::Sort(Sort {
                dtype: key,
                descending,
                src: rows(&src, false)?,
                dst: rows(&dst, true)?,
                indices: order.as_ref().map(|order| rows(order, true)).transpose()?,
                payload: payload.map(|payload| rows(payload, false)).transpose()?,
            });
            self.submit(|group| group.set(CommandKind::Sort, Action::Builtin(operation)))?;
        }
        let order = order.map(|order| order.move_axis(last, axis)).transpose()?;
        Ok((dst.in_dtype(self.dtype)?.move_axis(last, axis)?, order))
    }

    /// For each of `values`, how many elements of this ascending vector are less; or with `right`,
    /// how many are not greater.
    pub fn searchsorted(&self, values: &Self, right: bool) -> Result<Self> {
        self.count_before(values, right)?.cast(DType::I64)
    }

    /// As [`Tensor::searchsorted`], in `I32`. All searches take each halving step together.
    pub(super) fn count_before(&self, values: &Self, right: bool) -> Result<Self> {
        ensure!(
            self.shape().len() == 1,
            Invalid,
            "only a vector can be searched, not the shape {:?}",
            self.shape()
        );
        let dtype = promote("searchsorted", &[self.into(), values.into()])?.1;
        let (sorted, len) = (self.contiguous()?, self.len());
        let counts = Self::full(&self.queue, DType::I32, values.shape(), 0)?;
        // The count lies between `counts` and that plus `left`.
        let mut left = len;
        while left > 0 {
            let step = left.div_ceil(2);
            let probes = Self::binary(Binary::Add, &counts, step - 1)?;
            let found = sorted.at_positions(&probes)?.gather()?;
            let mut formula = Formula::default();
            let (count, found, value) = (
                formula.tensor(&counts),
                formula.input(&found, dtype)?,
                formula.input(values, dtype)?,
            );
            let (a, b) = if right {
                (value, found)
            } else {
                (found, value)
            };
            let [a_is_nan, b_is_nan] = [a, b].map(|x| formula.unary(Unary::IsNan, x));
            let only_b_is_nan = formula.binary(Binary::Less, a_is_nan, b_is_nan);
            let is_less = formula.binary(Binary::Less, a, b);
            let is_less = formula.binary(Binary::LogicalOr, is_less, only_b_is_nan);
            let further = formula.with(Binary::Add, count, step)?;
            let (if_less, if_not) = if right {
                (count, further)
            } else {
                (further, count)
            };
            formula.select(is_less, if_less, if_not);
            formula.write(&counts)?;
            left -= step;
        }
        Ok(counts)
    }
}
