//! The input of a normalisation as the four axes batch, groups, channels of a group, and space.

use wycl_shaders::scalar::carrier;
use wycl_shaders::{Binary, DType};

use super::NAME;
use crate::error::Result;
use crate::tensor::Tensor;
use crate::tensor::formula::{Formula, Term, Terms};
use crate::tensor::nn::operands::{check_floats, check_shape};

/// The weight and the bias run along the middle two axes.
pub(super) struct Frame<'a> {
    pub x: Tensor,
    /// The axes that the statistics are taken over.
    pub pooled: &'static [usize],
    /// The shape in which the caller has a weight or a bias.
    pub parameters: &'a [usize],
}

impl Frame<'_> {
    /// A weight, a bias or running statistics, ready to broadcast.
    pub fn parameter(&self, what: &str, values: &Tensor) -> Result<Tensor> {
        if values.dtype != carrier(self.x.dtype) {
            check_floats(NAME, &self.x, &[Some(values)])?;
        }
        check_shape(what, values, self.parameters)?;
        values.reshape_or_copy(&[1, self.x.shape()[1], self.x.shape()[2], 1])
    }

    pub fn affine(
        &self,
        weight: Option<&Tensor>,
        bias: Option<&Tensor>,
    ) -> Result<[Option<Tensor>; 2]> {
        let weight = weight.map(|weight| self.parameter("the weight", weight));
        let bias = bias.map(|bias| self.parameter("the bias", bias));
        Ok([weight.transpose()?, bias.transpose()?])
    }

    pub fn statistics_shape(&self) -> [usize; 4] {
        std::array::from_fn(|axis| {
            if self.pooled.contains(&axis) {
                1
            } else {
                self.x.shape()[axis]
            }
        })
    }

    /// The elements behind each statistic.
    pub fn len(&self) -> usize {
        self.pooled
            .iter()
            .map(|&axis| self.x.shape()[axis])
            .product()
    }

    pub fn wide(&self) -> DType {
        carrier(self.x.dtype)
    }

    /// The output. `inverse` gives the inverse deviation.
    pub fn apply<'a>(
        &'a self,
        mean: &'a Tensor,
        [weight, bias]: &'a [Option<Tensor>; 2],
        inverse: impl FnOnce(&mut Formula<'a>) -> Result<Term>,
    ) -> Result<Tensor> {
        let mut formula = Formula::default();
        let (x, mean) = (
            formula.input(&self.x, self.wide())?,
            formula.input(mean, self.wide())?,
        );
        let (distance, inverse) = (
            formula.binary(Binary::Subtract, x, mean),
            inverse(&mut formula)?,
        );
        let mut y = formula.binary(Binary::Multiply, distance, inverse);
        for (values, function) in [(weight, Binary::Multiply), (bias, Binary::Add)] {
            if let Some(values) = values {
                let value = formula.input(values, self.wide())?;
                y = formula.binary(function, y, value);
            }
        }
        formula.cast(y, self.x.dtype);
        formula.evaluate()
    }

    /// The product of `factors` and `scale`, in the wide type.
    pub fn product(&self, factors: &[Option<&Tensor>], scale: f64) -> Result<Tensor> {
        let mut formula = Formula::default();
        let mut product = formula.scalar(scale, self.wide())?;
        for &factor in factors.iter().flatten() {
            let factor = formula.input(factor, self.wide())?;
            product = formula.binary(Binary::Multiply, product, factor);
        }
        formula.evaluate()
    }
}
