//! The softmax and its logarithm.

use wycl_shaders::network::{Layer, Line, MAX_LINE};
use wycl_shaders::scalar::carrier;
use wycl_shaders::{Binary, Unary};

use super::operands::{check_floats, check_shape, submit};
use crate::error::Result;
use crate::tensor::formula::{Formula, Terms};
use crate::tensor::{Statistic, Tensor};

const NAME: &str = "a softmax";

/// Exponentials along an axis, scaled to sum to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Softmax {
    /// A line that is all minus infinity gives NaN.
    Plain,
    /// Such a line gives zeros.
    Safe,
    /// The logarithm of the plain one.
    Log,
}

impl Softmax {
    /// The function of each line of `x` along `axis`.
    pub fn forward(self, x: &Tensor, axis: usize) -> Result<Tensor> {
        check_floats(NAME, x, &[])?;
        let len = x.shape()[x.layout.check_axis(axis)?];
        if len > MAX_LINE {
            return self.of_long_lines(x, axis);
        }
        let y = x.blank(x.dtype, x.shape())?;
        let [outer, inner] =
            [&x.shape()[..axis], &x.shape()[axis + 1..]].map(|lens| lens.iter().product());
        let lines = |x: &Tensor| x.reshape_or_copy(&[1, outer, len, inner])?.transpose();
        let layer = Layer::Softmax {
            line: match self {
                Self::Plain => Line::Softmax,
                Self::Safe => Line::SafeSoftmax,
                Self::Log => Line::LogSoftmax,
            },
            scale: 1.0,
            first_row: 0,
        };
        submit(layer, &[Some(&lines(&y)?)], &[Some(&lines(x)?), None]).map(|()| y)
    }

    fn of_long_lines(self, x: &Tensor, axis: usize) -> Result<Tensor> {
        let wide = x.in_dtype(carrier(x.dtype))?;
        let greatest = wide.reduce(Statistic::Max, &[axis])?.insert_axis(axis)?;
        let shifted = Tensor::binary(Binary::Subtract, &wide, &greatest)?;
        let sums = shifted
            .unary(Unary::Exp)?
            .wide_sums(&[axis])?
            .unary(Unary::Log)?;
        let mut formula = Formula::default();
        let terms = [&shifted, &sums].map(|x| formula.tensor(x));
        let mut y = formula.binary(Binary::Subtract, terms[0], terms[1]);
        if self != Self::Log {
            y = formula.unary(Unary::Exp, y);
        }
        if self == Self::Safe {
            let greatest = formula.tensor(&greatest);
            let is_masked = formula.with(Binary::Equal, greatest, f64::NEG_INFINITY)?;
            let zero = formula.scalar(0, wide.dtype)?;
            y = formula.select(is_masked, zero, y);
        }
        formula.cast(y, x.dtype);
        formula.evaluate()
    }

    /// The gradient of the input, from `dy`, that of the output `y`.
    pub fn gradient(self, dy: &Tensor, y: &Tensor, axis: usize) -> Result<Tensor> {
        check_floats(NAME, y, &[Some(dy)])?;
        check_shape("the gradient", dy, y.shape())?;
        let wide = carrier(y.dtype);
        let sums = if self == Self::Log {
            dy.wide_sums(&[axis])?
        } else {
            let mut formula = Formula::default();
            let (y, dy) = (formula.input(y, wide)?, formula.input(dy, wide)?);
            formula.binary(Binary::Multiply, y, dy);
            formula.evaluate()?.wide_sums(&[axis])?
        };
        let mut formula = Formula::default();
        let (value, dy) = (formula.input(y, wide)?, formula.input(dy, wide)?);
        let sum = formula.tensor(&sums);
        let dx = if self == Self::Log {
            let probability = formula.unary(Unary::Exp, value);
            let share = formula.binary(Binary::Multiply, probability, sum);
            formula.binary(Binary::Subtract, dy, share)
        } else {
            let excess = formula.binary(Binary::Subtract, dy, sum);
            formula.binary(Binary::Multiply, value, excess)
        };
        formula.cast(dx, y.dtype);
        formula.evaluate()
    }
}
