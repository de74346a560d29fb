//! Reductions over any axes.

use wycl_shaders::scalar::carrier;
use wycl_shaders::{Binary, DType, Expression, Kind, Reduce, ScanOp, Unary};

use super::Tensor;
use super::formula::{Formula, Term, Terms};
use super::layout::Shape;
use crate::error::{Result, ensure, type_error};
use crate::op::Builtin;
use crate::queue::CommandKind;
use crate::queue::draft::Action;

/// What [`Tensor::reduce`] computes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Statistic {
    /// The sum: of `Bool` and integers in 64 bits, or in this type.
    Sum(Option<DType>),
    /// The product, likewise.
    Product(Option<DType>),
    /// The least. NaN wins.
    Min,
    /// The greatest. NaN wins.
    Max,
    /// The mean, which for integers is of the default float type.
    Mean,
    /// The squared distances from the mean, over their number less this correction.
    Variance(f64),
    /// The root of the variance with this correction.
    StandardDeviation(f64),
    /// Whether none is zero.
    All,
    /// Whether any is not zero.
    Any,
    /// How many are not zero.
    CountNonzero,
    /// The logarithm of the sum of the exponentials.
    LogSumExp,
    /// The root of the sum of the squares, with no overflow on the way.
    Norm,
}

/// The type of a sum or product of `dtype` for which none is asked.
pub(super) fn total_dtype(dtype: DType) -> DType {
    match dtype.kind() {
        Kind::Integer if !dtype.is_signed_integer() => DType::U64,
        Kind::Bool | Kind::Integer => DType::I64,
        _ => dtype,
    }
}

/// A type of at least four bytes that holds `dtype`.
pub(super) fn accumulator(dtype: DType) -> DType {
    if dtype == DType::Bool {
        DType::U32
    } else {
        carrier(dtype)
    }
}

/// The lines of a tensor along some axes. Results keep those axes, with the length one.
struct Lines<'a> {
    x: &'a Tensor,
    shape: Shape,
    len: usize,
}

impl<'a> Lines<'a> {
    fn new(x: &'a Tensor, axes: &[usize]) -> Result<Self> {
        let (mut shape, mut len) = (Shape::from_slice(x.shape()), 1);
        for (number, &axis) in axes.iter().enumerate() {
            len *= std::mem::replace(&mut shape[x.layout.check_axis(axis)?], 1);
            ensure!(
                !axes[..number].contains(&axis),
                Invalid,
                "the axis {axis} is named twice"
            );
        }
        Ok(Self { x, shape, len })
    }

    /// Combines `value` of each element and of its line's `extra`, and converts the totals to `dtype`.
    fn fold(
        &self,
        op: ScanOp,
        dtype: DType,
        extra: Option<&Tensor>,
        value: impl FnOnce(&mut Expression, Term, Term) -> Term,
    ) -> Result<Tensor> {
        let mut expression = Expression::default();
        let element = expression.input(self.x.dtype);
        let of_line = extra.map_or(element, |extra| expression.input(extra.dtype));
        let value = value(&mut expression, element, of_line);
        expression.cast(value, accumulator(expression.dtype(value)));
        (expression.nodes().iter()).try_for_each(|node| self.x.device().check_dtype(node.dtype))?;
        let out = self.x.blank(dtype, &self.shape)?;
        if self.x.is_empty() {
            // For `Bool`, the least is a product and the greatest a sum.
            return out
                .fill(matches!(op, ScanOp::Product | ScanOp::Min))
                .map(|_| out);
        }
        let operation = Builtin::Reduce(Reduce {
            expression,
            op,
            dtype,
            src: self.x.operand(false),
            extra: extra.map(|extra| extra.operand(false)),
            dst: out.output()?,
        });
        (self
            .x
            .submit(|group| group.set(CommandKind::Reduce, Action::Builtin(operation))))
        .map(|_| out)
    }

    fn total(&self, op: ScanOp, dtype: DType) -> Result<Tensor> {
        let op = match (op, dtype) {
            (ScanOp::Sum, DType::Bool) => ScanOp::Max,
            (ScanOp::Product, DType::Bool) => ScanOp::Min,
            _ => op,
        };
        self.fold(op, dtype, None, |terms, x, _| terms.cast(x, dtype))
    }

    fn extreme(&self, op: ScanOp) -> Result<Tensor> {
        if self.x.dtype.is_complex() {
            return Err(type_error!("complex numbers have no least or greatest"));
        }
        ensure!(
            self.len > 0,
            Invalid,
            "an axis of length zero has no least or greatest element"
        );
        self.total(op, self.x.dtype)
    }

    /// The type of a mean.
    fn float(&self) -> DType {
        match self.x.dtype.kind() {
            Kind::Bool | Kind::Integer => self.x.device().default_dtype(Kind::Float),
            _ => self.x.dtype,
        }
    }

    fn mean(&self, dtype: DType) -> Result<Tensor> {
        let sums = self.total(ScanOp::Sum, carrier(dtype))?;
        for part in sums.parts() {
            Tensor::binary_into(Binary::Divide, &part, self.len, &part)?;
        }
        sums.in_dtype(dtype)
    }

    /// The means, and the sums of the squared distances from them.
    fn moments(&self) -> Result<[Tensor; 2]> {
        let wide = carrier(self.float());
        let mean = self.mean(wide)?;
        let squares = self.fold(ScanOp::Sum, wide.real(), Some(&mean), |terms, x, mean| {
            let x = terms.cast(x, wide);
            let mut distance = terms.binary(Binary::Subtract, x, mean);
            if wide.is_complex() {
                distance = terms.unary(Unary::Abs, distance);
            }
            terms.unary(Unary::Square, distance)
        })?;
        Ok([mean, squares])
    }

    fn spread(&self, correction: f64, is_rooted: bool) -> Result<Tensor> {
        let [_, squares] = self.moments()?;
        let freedom = Some(self.len as f64 - correction).filter(|&freedom| freedom > 0.0);
        let mut formula = Formula::default();
        let sum = formula.tensor(&squares);
        let mut value = formula.with(Binary::Divide, sum, freedom.unwrap_or(f64::NAN))?;
        if is_rooted {
            value = formula.unary(Unary::Sqrt, value);
        }
        formula.cast(value, self.float().real());
        formula.evaluate()
    }

    fn norm(&self) -> Result<Tensor> {
        let wide = carrier(self.float());
        let magnitude = |terms: &mut Expression, x| {
            let x = terms.cast(x, wide);
            terms.unary(Unary::Abs, x)
        };
        let greatest = self.fold(ScanOp::Max, wide.real(), None, |terms, x, _| {
            magnitude(terms, x)
        })?;
        let is_usable = Tensor::binary(
            Binary::LogicalAnd,
            &greatest.unary(Unary::IsFinite)?,
            &greatest,
        )?;
        let scale = is_usable.select(&greatest, 1)?;
        let sums = self.fold(ScanOp::Sum, wide.real(), Some(&scale), |terms, x, scale| {
            let x = magnitude(terms, x);
            let scaled = terms.binary(Binary::Divide, x, scale);
            terms.unary(Unary::Square, scaled)
        })?;
        Tensor::binary(Binary::Multiply, &sums.unary(Unary::Sqrt)?, &scale)?
            .in_dtype(self.float().real())
    }

    fn log_sum_exp(&self) -> Result<Tensor> {
        let wide = carrier(self.float());
        if self.len == 0 {
            return Tensor::full(&self.x.queue, self.float(), &self.shape, f64::NEG_INFINITY);
        }
        let greatest = self.extreme(ScanOp::Max)?.in_dtype(wide)?;
        let shift = greatest.unary(Unary::IsFinite)?.select(&greatest, 0)?;
        let sums = self.fold(ScanOp::Sum, wide, Some(&shift), |terms, x, shift| {
            let x = terms.cast(x, wide);
            let shifted = terms.binary(Binary::Subtract, x, shift);
            terms.unary(Unary::Exp, shifted)
        })?;
        Tensor::binary(Binary::Add, &sums.unary(Unary::Log)?, &shift)?.in_dtype(self.float())
    }
}

impl Tensor {
    /// `statistic` of the elements along `axes`, which the result lacks.
    pub fn reduce(&self, statistic: Statistic, axes: &[usize]) -> Result<Self> {
        let (lines, total) = (Lines::new(self, axes)?, total_dtype(self.dtype));
        let result = match statistic {
            Statistic::Sum(dtype) => lines.total(ScanOp::Sum, dtype.unwrap_or(total)),
            Statistic::Product(dtype) => lines.total(ScanOp::Product, dtype.unwrap_or(total)),
            Statistic::Min => lines.extreme(ScanOp::Min),
            Statistic::Max => lines.extreme(ScanOp::Max),
            Statistic::Mean => lines.mean(lines.float()),
            Statistic::Variance(correction) => lines.spread(correction, false),
            Statistic::StandardDeviation(correction) => lines.spread(correction, true),
            Statistic::All => lines.total(ScanOp::Min, DType::Bool),
            Statistic::Any => lines.total(ScanOp::Max, DType::Bool),
            Statistic::CountNonzero => lines.fold(ScanOp::Sum, DType::I64, None, |terms, x, _| {
                let is_nonzero = terms.cast(x, DType::Bool);
                terms.cast(is_nonzero, DType::I64)
            }),
            Statistic::LogSumExp => lines.log_sum_exp(),
            Statistic::Norm => lines.norm(),
        };
        result?.remove_axes(axes)
    }

    /// The sums along `axes` in a type of at least four bytes. They keep those axes.
    pub(super) fn wide_sums(&self, axes: &[usize]) -> Result<Self> {
        Lines::new(self, axes)?.total(ScanOp::Sum, carrier(self.dtype))
    }

    /// Likewise the means, and the sums of the squared distances from them.
    pub(super) fn moments(&self, axes: &[usize]) -> Result<[Self; 2]> {
        Lines::new(self, axes)?.moments()
    }

    pub(super) fn reduce_all(&self, statistic: Statistic) -> Result<Self> {
        self.reduce(statistic, &(0..self.shape().len()).collect::<Shape>())
    }

    /// The index along `axis` of the first least element, or of the first NaN.
    pub fn argmin(&self, axis: usize) -> Result<Self> {
        self.index_of_extreme(ScanOp::Min, axis)
    }

    /// The index along `axis` of the first greatest element, or of the first NaN.
    pub fn argmax(&self, axis: usize) -> Result<Self> {
        self.index_of_extreme(ScanOp::Max, axis)
    }

    fn index_of_extreme(&self, op: ScanOp, axis: usize) -> Result<Self> {
        let lines = Lines::new(self, &[axis])?;
        let index = if u32::try_from(lines.len).is_ok() {
            DType::U32
        } else {
            DType::U64
        };
        let first = lines.fold(
            ScanOp::Min,
            DType::I64,
            Some(&lines.extreme(op)?),
            |terms, x, extreme| {
                let (is_equal, is_nan) = (
                    terms.binary(Binary::Equal, x, extreme),
                    terms.unary(Unary::IsNan, x),
                );
                let is_found = terms.binary(Binary::LogicalOr, is_equal, is_nan);
                // All ones for the others.
                let is_other = terms.unary(Unary::LogicalNot, is_found);
                let is_other = terms.cast(is_other, index);
                let (mask, position) = (terms.unary(Unary::Negative, is_other), terms.position());
                let position = terms.cast(position, index);
                terms.binary(Binary::BitwiseOr, position, mask)
            },
        );
        first?.remove_axes(&[axis])
    }
}
