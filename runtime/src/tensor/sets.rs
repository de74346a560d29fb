//! Functions that count or compare by value: nonzero elements, distinct ones, and membership.

use wycl_shaders::{Binary, DType, ScanOp};

use super::formula::{Formula, Terms};
use super::{Scan, Tensor};
use crate::error::{Result, ensure};

/// The distinct elements of a tensor in ascending order. Each NaN is distinct.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unique {
    /// The elements.
    pub values: Tensor,
    /// Where each first occurs, in row-major order.
    pub indices: Tensor,
    /// For each element of the tensor, its index in `values`.
    pub inverse_indices: Tensor,
    /// How often each occurs.
    pub counts: Tensor,
}

impl Tensor {
    /// Refuses to record a function whose result has a shape that depends on data.
    pub(super) fn check_may_count(&self) -> Result<()> {
        ensure!(
            !self.is_recorded(),
            Invalid,
            "a graph cannot hold a result whose shape depends on data; `select` (in Python, `where`) \
             and a count of nonzero elements leave the count on the device"
        );
        ensure!(
            i32::try_from(self.len()).is_ok(),
            Invalid,
            "a result whose shape depends on data is limited to inputs of 2^31 - 1 elements, not {}",
            self.len()
        );
        Ok(())
    }

    /// As `I32`: the row-major positions of the nonzero elements, and for each element how many of
    /// them lie up to it.
    fn nonzero_positions(&self) -> Result<(Self, Self)> {
        self.check_may_count()?;
        let mut formula = Formula::default();
        let is_set = formula.input(self, DType::Bool)?;
        formula.cast(is_set, DType::I32);
        let flags = formula.generate(&self.queue, self.shape())?.flatten()?;
        let ranks = flags.scan(Scan::inclusive(ScanOp::Sum))?;
        let count = match self.len() {
            0 => 0,
            len => ranks.slice(0, len - 1..)?.whole_number()? as usize,
        };
        let mut formula = Formula::default();
        let (flag, rank) = (formula.tensor(&flags), formula.tensor(&ranks));
        let rank = formula.binary(Binary::Multiply, flag, rank);
        formula.with(Binary::Subtract, rank, 1)?;
        formula.write(&flags)?;
        let positions = self.blank(DType::I32, &[count])?;
        let all = Self::arange(&self.queue, DType::I32, 0, self.len(), 1)?;
        positions.at_positions(&flags)?.scatter((&all).into())?;
        Ok((positions, ranks))
    }

    /// The indices of the nonzero elements along each axis, in row-major order. It waits for their count.
    pub fn nonzero(&self) -> Result<Vec<Self>> {
        ensure!(
            !self.shape().is_empty(),
            Invalid,
            "an array with no axes has no indices"
        );
        self.nonzero_as(DType::I64)
    }

    pub(super) fn nonzero_as(&self, dtype: DType) -> Result<Vec<Self>> {
        let (positions, shape) = (self.nonzero_positions()?.0, self.shape());
        if shape.len() == 1 || positions.is_empty() {
            return Ok(vec![positions.in_dtype(dtype)?; shape.len()]);
        }
        let along = |axis: usize| {
            let mut formula = Formula::default();
            let position = formula.input(&positions, DType::U32)?;
            let slab = formula.with(
                Binary::FloorDivide,
                position,
                shape[axis + 1..].iter().product::<usize>(),
            )?;
            let index = formula.with(Binary::Remainder, slab, shape[axis])?;
            formula.cast(index, dtype);
            formula.evaluate()
        };
        (0..shape.len()).map(along).collect()
    }

    /// Of a sorted vector: where each run of equal elements starts, and each element's run from one.
    fn runs(&self) -> Result<(Self, Self)> {
        let is_new = Self::full(&self.queue, DType::Bool, self.shape(), true)?;
        if let Some(last) = self.len().checked_sub(1) {
            let (earlier, later) = (self.slice(0, ..last)?, self.slice(0, 1..)?);
            Self::binary_into(Binary::NotEqual, &earlier, &later, &is_new.slice(0, 1..)?)?;
        }
        is_new.nonzero_positions()
    }

    /// The `values` of [`Tensor::unique`] alone, which takes less time.
    pub fn unique_values(&self) -> Result<Self> {
        self.check_may_count()?;
        let sorted = self.flatten()?.sort(0, false)?;
        sorted.at_positions(&sorted.runs()?.0)?.gather()
    }

    /// Its distinct elements, and where they occur. It waits for their count.
    pub fn unique(&self) -> Result<Unique> {
        self.check_may_count()?;
        let (sorted, order) = self.flatten()?.sort_with_order(0, false)?;
        let (starts, ranks) = sorted.runs()?;
        let inverse = self.blank(DType::I64, &[self.len()])?;
        inverse
            .at_positions(&order)?
            .scatter((&Self::binary(Binary::Subtract, &ranks, 1)?).into())?;
        let end = Self::full(&self.queue, DType::I64, &[1], self.len() as i64)?;
        Ok(Unique {
            values: sorted.at_positions(&starts)?.gather()?,
            indices: order.at_positions(&starts)?.gather()?.cast(DType::I64)?,
            inverse_indices: inverse.reshape(self.shape())?,
            counts: Self::concat(&[starts, end], 0)?.diff(0)?,
        })
    }

    /// Whether each element equals one of `others`.
    pub fn isin(&self, others: &Self) -> Result<Self> {
        let Some(last) = others.len().checked_sub(1) else {
            return Self::full(&self.queue, DType::Bool, self.shape(), false);
        };
        if super::elementwise::lack_a_common_integer(self.dtype, others.dtype) {
            // What both types hold is what is not negative as `I64`.
            let signed = self.cast(DType::I64)?;
            let is_shared = Self::binary(Binary::GreaterEqual, &signed, 0)?;
            return Self::binary(
                Binary::LogicalAnd,
                &is_shared,
                &signed.isin(&others.cast(DType::I64)?)?,
            );
        }
        let sorted = others.on(&self.queue)?.flatten()?.sort(0, false)?;
        let nearest = Self::binary(Binary::Minimum, &sorted.count_before(self, false)?, last)?;
        Self::binary(
            Binary::Equal,
            self,
            &sorted.at_positions(&nearest)?.gather()?,
        )
    }
}
