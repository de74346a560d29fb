//! Activation functions and dropout.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, TAU};

use wycl_shaders::{Binary, DType, Unary};

use super::arithmetic::{Real, evaluate};
use super::operands::{check_floats, check_shape};
use crate::error::{Result, ensure, type_error};
use crate::tensor::{Random, Tensor};

/// The weight of the cube in [`Activation::GeluTanh`].
const CUBIC: f64 = 0.044715;

/// A function of each element.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Activation {
    /// `max(x, 0)`.
    Relu,
    /// `x` above zero, and else `x` times this slope.
    LeakyRelu(f64),
    /// `x` above zero, and else `exp(x) - 1` times this scale.
    Elu(f64),
    /// `1 / (1 + exp(-x))`.
    Sigmoid,
    /// The hyperbolic tangent.
    Tanh,
    /// `x` times its sigmoid.
    Silu,
    /// `ln(1 + exp(x))`.
    Softplus,
    /// `x` times the share of the standard normal distribution below it.
    Gelu,
    /// The approximation of that by a hyperbolic tangent.
    GeluTanh,
}

/// The number whose sigmoid is the factor of `x` in [`Activation::GeluTanh`], if `cubic` is [`CUBIC`].
fn gelu_argument<'f, 'a>(x: Real<'f, 'a>, cubic: f64) -> Real<'f, 'a> {
    let scale = 2.0 * FRAC_2_PI.sqrt();
    x * (x * x * (cubic * scale) + scale)
}

fn normal_share<'f, 'a>(x: Real<'f, 'a>) -> Real<'f, 'a> {
    (x * -FRAC_1_SQRT_2).map(Unary::Erfc) * 0.5
}

impl Activation {
    /// The function of `x`.
    pub fn forward(self, x: &Tensor) -> Result<Tensor> {
        check_floats("an activation", x, &[])?;
        evaluate(x.dtype, [x], |[x]| match self {
            Self::Relu => x.with(Binary::Maximum, 0.0),
            Self::LeakyRelu(slope) => x.above(0.0, x, x * slope),
            Self::Elu(scale) => x.above(0.0, x, x.map(Unary::Expm1) * scale),
            Self::Sigmoid => x.sigmoid(),
            Self::Tanh => x.map(Unary::Tanh),
            Self::Silu => x * x.sigmoid(),
            Self::Softplus => x.softplus(),
            Self::Gelu => x * normal_share(x),
            Self::GeluTanh => x * gelu_argument(x, CUBIC).sigmoid(),
        })
    }

    /// The gradient of the input `x`, from `dy`, that of the output.
    pub fn gradient(self, dy: &Tensor, x: &Tensor) -> Result<Tensor> {
        check_floats("an activation", x, &[Some(dy)])?;
        check_shape("the gradient", dy, x.shape())?;
        evaluate(x.dtype, [x, dy], |[x, dy]| match self {
            Self::Relu => x.above(0.0, dy, 0.0),
            Self::LeakyRelu(slope) => x.above(0.0, dy, dy * slope),
            Self::Elu(scale) => x.above(0.0, dy, dy * x.map(Unary::Exp) * scale),
            Self::Sigmoid => dy * x.sigmoid() * (-x).sigmoid(),
            Self::Tanh => dy / x.map(Unary::Cosh).map(Unary::Square),
            Self::Softplus => dy * x.sigmoid(),
            Self::Gelu => {
                dy * (normal_share(x) + x * (x * x * -0.5).map(Unary::Exp) * TAU.sqrt().recip())
            }
            Self::GeluTanh => {
                let s = gelu_argument(x, CUBIC).sigmoid();
                dy * s * ((-s + 1.0) * gelu_argument(x, 3.0 * CUBIC) + 1.0)
            }
            Self::Silu => {
                let s = x.sigmoid();
                dy * s * ((-s + 1.0) * x + 1.0)
            }
        })
    }
}

/// Zeroes each element with `probability` and scales up the others. It also returns which were kept.
pub fn dropout(x: &Tensor, probability: f64, random: &mut Random) -> Result<[Tensor; 2]> {
    check_floats("dropout", x, &[])?;
    check_probability(probability)?;
    let kept = random.truths(&x.queue, x.shape(), 1.0 - probability)?;
    Ok([dropout_gradient(x, &kept, probability)?, kept])
}

/// The gradient of the input of [`dropout`], from `dy`, that of the output.
pub fn dropout_gradient(dy: &Tensor, kept: &Tensor, probability: f64) -> Result<Tensor> {
    check_floats("dropout", dy, &[])?;
    check_probability(probability)?;
    check_shape("the mask", kept, dy.shape())?;
    if kept.dtype != DType::Bool {
        return Err(type_error!(
            "the mask of dropout holds bool, not {}",
            kept.dtype
        ));
    }
    let scale = if probability < 1.0 {
        1.0 / (1.0 - probability)
    } else {
        0.0
    };
    evaluate(dy.dtype, [dy, kept], |[dy, kept]| dy * kept * scale)
}

fn check_probability(probability: f64) -> Result<()> {
    ensure!(
        (0.0..=1.0).contains(&probability),
        Invalid,
        "the probability of dropout is from 0 to 1, not {probability}"
    );
    Ok(())
}
