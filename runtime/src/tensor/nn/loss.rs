//! Losses between tensors of one shape.

use wycl_shaders::scalar::carrier;
use wycl_shaders::{Binary, Unary};

use super::arithmetic::evaluate;
use super::operands::{check_floats, check_shape};
use crate::error::{Result, ensure};
use crate::tensor::{Statistic, Tensor};

/// How the losses of the samples are put together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Total {
    /// They stay apart.
    Each,
    /// Their mean.
    Mean,
    /// Their sum.
    Sum,
}

/// The loss of each element against a target. For classes there is [`Likelihood`](super::Likelihood).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Loss {
    /// The square of the difference.
    Squared,
    /// Its magnitude.
    Absolute,
    /// Half its square up to this positive magnitude, and linear beyond.
    Huber(f64),
    /// The binary cross-entropy of a probability. Its logarithms stop at -100.
    BinaryCrossEntropy,
    /// The binary cross-entropy of the sigmoid of the element.
    BinaryCrossEntropyWithLogits,
}

impl Loss {
    /// The loss of `x`.
    pub fn forward(self, x: &Tensor, target: &Tensor, total: Total) -> Result<Tensor> {
        self.check(x, target)?;
        let dtype = if total == Total::Each {
            x.dtype
        } else {
            carrier(x.dtype)
        };
        let losses = evaluate(dtype, [x, target], |[x, target]| match self {
            Self::Squared => (x - target).map(Unary::Square),
            Self::Absolute => (x - target).map(Unary::Abs),
            Self::Huber(limit) => {
                let distance = (x - target).map(Unary::Abs);
                let near = distance.with(Binary::Minimum, limit);
                near * (distance - near * 0.5)
            }
            Self::BinaryCrossEntropy => {
                let [of_true, of_false] = [x.map(Unary::Log), (-x).map(Unary::Log1p)]
                    .map(|logarithm| logarithm.with(Binary::Maximum, -100.0));
                (target - 1.0) * of_false - target * of_true
            }
            Self::BinaryCrossEntropyWithLogits => (-x).softplus() - (target - 1.0) * x,
        })?;
        match total {
            Total::Each => Ok(losses),
            Total::Mean => losses.reduce_all(Statistic::Mean)?.in_dtype(x.dtype),
            Total::Sum => losses.reduce_all(Statistic::Sum(None))?.in_dtype(x.dtype),
        }
    }

    /// The gradient of `x`, from `dy`, that of the loss.
    pub fn gradient(
        self,
        dy: &Tensor,
        x: &Tensor,
        target: &Tensor,
        total: Total,
    ) -> Result<Tensor> {
        self.check(x, target)?;
        check_floats("a loss", x, &[Some(dy)])?;
        check_shape(
            "the gradient",
            dy,
            if total == Total::Each { x.shape() } else { &[] },
        )?;
        let scale = if total == Total::Mean {
            1.0 / x.len() as f64
        } else {
            1.0
        };
        evaluate(x.dtype, [x, target, dy], |[x, target, dy]| {
            let slope = match self {
                Self::Squared => (x - target) * 2.0,
                Self::Absolute => (x - target).map(Unary::Sign),
                Self::Huber(limit) => (x - target)
                    .with(Binary::Maximum, -limit)
                    .with(Binary::Minimum, limit),
                Self::BinaryCrossEntropy => {
                    (x - target) / (x * (-x + 1.0)).with(Binary::Maximum, 1e-12)
                }
                Self::BinaryCrossEntropyWithLogits => x.sigmoid() - target,
            };
            slope * dy * scale
        })
    }

    fn check(self, x: &Tensor, target: &Tensor) -> Result<()> {
        check_floats("a loss", x, &[Some(target)])?;
        if let Self::Huber(limit) = self {
            ensure!(
                limit > 0.0,
                Invalid,
                "the limit of a Huber loss is positive, not {limit}"
            );
        }
        check_shape("the target", target, x.shape())
    }
}
