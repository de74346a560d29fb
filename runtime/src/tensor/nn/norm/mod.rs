//! Batch, layer and group normalisation.

mod frame;
mod gradients;

use wycl_shaders::network::{Layer, MAX_LINE};
use wycl_shaders::scalar::carrier;
use wycl_shaders::{Binary, Unary};

use super::operands::{check_floats, submit};
use crate::error::{Result, ensure, error};
use crate::tensor::Tensor;
use crate::tensor::formula::{Formula, Term, Terms};
use frame::Frame;

const NAME: &str = "a normalisation";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Over {
    Batch,
    LastAxes(usize),
    Groups(usize),
}

/// Subtracts a mean, divides by the root of a variance plus epsilon, then applies a weight and a bias.
///
/// Those two may also be `F32` for an input of `F16` or `BF16`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Norm {
    over: Over,
    epsilon: f64,
}

/// The statistics of a normalisation, as vectors of at least `F32`. Its gradients need them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Moments {
    /// The means.
    pub mean: Tensor,
    /// One over the root of each variance plus epsilon.
    pub inverse_deviation: Tensor,
}

impl Moments {
    /// Statistics that were kept apart since the forward pass.
    pub fn new(mean: Tensor, inverse_deviation: Tensor) -> Self {
        Self {
            mean,
            inverse_deviation,
        }
    }
}

/// The statistics that a batch normalisation keeps for each channel.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Running<'a> {
    /// The means.
    pub mean: &'a Tensor,
    /// The unbiased variances.
    pub variance: &'a Tensor,
}

impl<'a> Running<'a> {
    /// Two vectors with an element for each channel.
    pub fn new(mean: &'a Tensor, variance: &'a Tensor) -> Self {
        Self { mean, variance }
    }
}

impl Norm {
    /// Over all axes but the second, which has the channels.
    pub fn batch(epsilon: f64) -> Self {
        let over = Over::Batch;
        Self { over, epsilon }
    }

    /// Over that many last `axes`, whose shape the weight and the bias have.
    pub fn layer(axes: usize, epsilon: f64) -> Self {
        let over = Over::LastAxes(axes);
        Self { over, epsilon }
    }

    /// Over each of that many `groups` of the channels of a sample. With a group for each channel it
    /// is instance normalisation.
    pub fn group(groups: usize, epsilon: f64) -> Self {
        let over = Over::Groups(groups);
        Self { over, epsilon }
    }

    /// Normalises `x` by its own statistics.
    pub fn forward(
        &self,
        x: &Tensor,
        weight: Option<&Tensor>,
        bias: Option<&Tensor>,
    ) -> Result<(Tensor, Moments)> {
        let frame = self.frame(x)?;
        let affine = frame.affine(weight, bias)?;
        let row_bytes = (frame.len() * frame.wide().size()) as u64;
        let has_kernel =
            frame.len() <= MAX_LINE && row_bytes <= x.device().target().max_binding_bytes;
        let (y, moments) = match self.over {
            Over::LastAxes(_) if has_kernel && !x.is_empty() => self.of_rows(&frame, &affine)?,
            _ => self.by_reductions(&frame, &affine, frame.x.moments(frame.pooled)?)?,
        };
        Ok((y.reshape_or_copy(x.shape())?, moments))
    }

    /// As [`Norm::forward`] for a batch normalisation, and moves the `running` statistics by the
    /// fraction `momentum` towards those of `x`.
    pub fn train(
        &self,
        x: &Tensor,
        weight: Option<&Tensor>,
        bias: Option<&Tensor>,
        running: Running<'_>,
        momentum: f64,
    ) -> Result<(Tensor, Moments)> {
        let (frame, _) = self.running_frame(x, running)?;
        let affine = frame.affine(weight, bias)?;
        ensure!(
            running.mean.is_writable() && running.variance.is_writable(),
            Invalid,
            "cannot update running statistics whose elements share positions"
        );
        let [mean, squares] = frame.x.moments(frame.pooled)?;
        let updates = [
            (running.mean, &mean, 1.0),
            (running.variance, &squares, frame.len() as f64 - 1.0),
        ];
        for (kept, new, divisor) in updates.into_iter().filter(|_| !x.is_empty()) {
            let (new, mut formula) = (new.flatten()?, Formula::default());
            let (new, old) = (formula.tensor(&new), formula.input(kept, frame.wide())?);
            let new = formula.with(Binary::Multiply, new, momentum / divisor)?;
            let old = formula.with(Binary::Multiply, old, 1.0 - momentum)?;
            formula.binary(Binary::Add, old, new);
            formula.write(kept)?;
        }
        let (y, moments) = self.by_reductions(&frame, &affine, [mean, squares])?;
        Ok((y.reshape_or_copy(x.shape())?, moments))
    }

    /// A batch normalisation by the `running` statistics.
    pub fn infer(
        &self,
        x: &Tensor,
        weight: Option<&Tensor>,
        bias: Option<&Tensor>,
        running: Running<'_>,
    ) -> Result<Tensor> {
        let (frame, [mean, variance]) = self.running_frame(x, running)?;
        let affine = frame.affine(weight, bias)?;
        let y = if x.device().has_native_loops() {
            // Its loops would take the root again for each element.
            let inverse = self.inverse_deviations(&variance, 1)?;
            frame.apply(&mean, &affine, |formula| Ok(formula.tensor(&inverse)))?
        } else {
            frame.apply(&mean, &affine, |formula| {
                let variance = formula.input(&variance, frame.wide())?;
                self.inverse_deviation(formula, variance)
            })?
        };
        y.reshape_or_copy(x.shape())
    }

    fn frame<'a>(&self, x: &'a Tensor) -> Result<Frame<'a>> {
        check_floats(NAME, x, &[])?;
        let (shape, count) = (x.shape(), |lens: &[usize]| lens.iter().product::<usize>());
        let (frame, parameters) = match (self.over, shape) {
            (Over::LastAxes(axes), _) if (1..=shape.len()).contains(&axes) => {
                let (rows, row) = shape.split_at(shape.len() - axes);
                ([count(rows), 1, count(row), 1], row)
            }
            (Over::Batch, &[batch, channels, ref space @ ..]) => {
                ([batch, channels, 1, count(space)], &shape[1..2])
            }
            (Over::Groups(groups @ 1..), &[batch, channels, ref space @ ..])
                if channels % groups == 0 =>
            {
                (
                    [batch, groups, channels / groups, count(space)],
                    &shape[1..2],
                )
            }
            (over, _) => {
                return Err(error!(
                    Invalid,
                    "a normalisation over {over:?} does not suit the shape {shape:?}"
                ));
            }
        };
        Ok(Frame {
            x: x.reshape_or_copy(&frame)?,
            pooled: if self.over == Over::Batch {
                &[0, 2, 3]
            } else {
                &[2, 3]
            },
            parameters,
        })
    }

    fn running_frame<'a>(
        &self,
        x: &'a Tensor,
        running: Running<'_>,
    ) -> Result<(Frame<'a>, [Tensor; 2])> {
        ensure!(
            self.over == Over::Batch,
            Invalid,
            "only a batch normalisation has running statistics"
        );
        let frame = self.frame(x)?;
        let mean = frame.parameter("the running mean", running.mean)?;
        let variance = frame.parameter("the running variance", running.variance)?;
        Ok((frame, [mean, variance]))
    }

    fn inverse_deviation(&self, formula: &mut Formula<'_>, variance: Term) -> Result<Term> {
        let sum = formula.with(Binary::Add, variance, self.epsilon)?;
        Ok(formula.unary(Unary::Rsqrt, sum))
    }

    /// From sums of `len` squares.
    fn inverse_deviations(&self, squares: &Tensor, len: usize) -> Result<Tensor> {
        let mut formula = Formula::default();
        let sum = formula.input(squares, carrier(squares.dtype))?;
        let variance = formula.with(Binary::Divide, sum, len)?;
        self.inverse_deviation(&mut formula, variance)?;
        formula.evaluate()
    }

    fn by_reductions(
        &self,
        frame: &Frame<'_>,
        affine: &[Option<Tensor>; 2],
        [mean, squares]: [Tensor; 2],
    ) -> Result<(Tensor, Moments)> {
        let inverse = self.inverse_deviations(&squares, frame.len())?;
        let y = frame.apply(&mean, affine, |formula| Ok(formula.tensor(&inverse)))?;
        let moments = Moments {
            mean: mean.flatten()?,
            inverse_deviation: inverse.flatten()?,
        };
        Ok((y, moments))
    }

    fn of_rows(
        &self,
        frame: &Frame<'_>,
        affine: &[Option<Tensor>; 2],
    ) -> Result<(Tensor, Moments)> {
        let x = frame.x.remove_axes(&[1, 3])?;
        let y = x.blank(x.dtype, x.shape())?;
        let moments = Moments {
            mean: x.blank(frame.wide(), &x.shape()[..1])?,
            inverse_deviation: x.blank(frame.wide(), &x.shape()[..1])?,
        };
        let [weight, bias] = affine
            .each_ref()
            .map(|row| row.as_ref().map(Tensor::flatten).transpose());
        submit(
            Layer::LayerNorm(self.epsilon),
            &[
                Some(&y),
                Some(&moments.mean),
                Some(&moments.inverse_deviation),
            ],
            &[Some(&x), weight?.as_ref(), bias?.as_ref()],
        )?;
        Ok((y, moments))
    }
}
