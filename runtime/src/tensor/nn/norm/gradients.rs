//! The gradients of a normalisation.

use wycl_shaders::Binary;

use super::frame::Frame;
use super::{Moments, NAME, Norm, Running};
use crate::error::Result;
use crate::tensor::Tensor;
use crate::tensor::formula::{Formula, Terms};
use crate::tensor::nn::operands::{check_floats, check_shape};

/// The axes along which a weight and a bias repeat.
const REPEATS: &[usize] = &[0, 3];

impl Norm {
    /// Those of the gradients of `x`, the weight and the bias that are `wanted`, from `dy`, that of the
    /// output of [`Norm::forward`] or [`Norm::train`].
    pub fn gradients(
        &self,
        dy: &Tensor,
        x: &Tensor,
        weight: Option<&Tensor>,
        moments: &Moments,
        wanted: [bool; 3],
    ) -> Result<[Option<Tensor>; 3]> {
        let frame = self.frame(x)?;
        let shape = frame.statistics_shape();
        let statistic = |values: &Tensor| {
            check_floats(NAME, values, &[])?;
            check_shape("the statistics", values, &[shape.iter().product()])?;
            values.reshape(&shape)
        };
        let statistics = [
            statistic(&moments.mean)?,
            statistic(&moments.inverse_deviation)?,
        ];
        gradients(&frame, [dy, x], weight, (&statistics, false), wanted)
    }

    /// Likewise for [`Norm::infer`].
    pub fn inference_gradients(
        &self,
        dy: &Tensor,
        x: &Tensor,
        weight: Option<&Tensor>,
        running: Running<'_>,
        wanted: [bool; 3],
    ) -> Result<[Option<Tensor>; 3]> {
        let (frame, [mean, variance]) = self.running_frame(x, running)?;
        let statistics = [mean, self.inverse_deviations(&variance, 1)?];
        gradients(&frame, [dy, x], weight, (&statistics, true), wanted)
    }
}

/// The sums along `axes`, which they keep.
fn summed(x: &Tensor, axes: &[usize]) -> Result<Tensor> {
    match axes.iter().all(|&axis| x.shape()[axis] == 1) {
        true => Ok(x.clone()),
        false => x.wide_sums(axes),
    }
}

/// The statistics are the mean and the inverse deviation, and `are_fixed` if they are not those of `x`.
fn gradients(
    frame: &Frame<'_>,
    [dy, x]: [&Tensor; 2],
    weight: Option<&Tensor>,
    ([mean, inverse], are_fixed): (&[Tensor; 2], bool),
    wanted: [bool; 3],
) -> Result<[Option<Tensor>; 3]> {
    check_floats(NAME, x, &[Some(dy)])?;
    check_shape("the gradient", dy, x.shape())?;
    let ([weight, _], wide) = (frame.affine(weight, None)?, frame.wide());
    let dy = &dy.on(&x.queue)?.reshape_or_copy(frame.x.shape())?;

    // The sums of `dy`, and of its products with the normalised input, along the axes that both the
    // statistics and the parameters repeat along.
    let common = if frame.pooled.contains(&0) {
        REPEATS
    } else {
        &REPEATS[1..]
    };
    let mut formula = Formula::default();
    let [value, centre, scale, slope] =
        [&frame.x, mean, inverse, dy].map(|x| formula.input(x, wide));
    let distance = formula.binary(Binary::Subtract, value?, centre?);
    let normalised = formula.binary(Binary::Multiply, distance, scale?);
    formula.binary(Binary::Multiply, normalised, slope?);
    let sums = [summed(&formula.evaluate()?, common)?, summed(dy, common)?];

    let of_input = || {
        let scales = frame.product(&[Some(inverse), weight.as_ref()], 1.0)?;
        let correction = |sums: &Tensor, more: Option<&Tensor>| {
            let weighted =
                frame.product(&[Some(sums), Some(&scales), more], 1.0 / frame.len() as f64)?;
            summed(&weighted, frame.pooled)
        };
        let corrections = match are_fixed {
            true => None,
            false => Some([
                correction(&sums[0], Some(inverse))?,
                correction(&sums[1], None)?,
            ]),
        };
        let mut formula = Formula::default();
        let (slope, scale) = (formula.input(dy, wide)?, formula.tensor(&scales));
        let mut dx = formula.binary(Binary::Multiply, slope, scale);
        if let Some([tilt, shift]) = &corrections {
            let [value, centre, tilt, shift] =
                [&frame.x, mean, tilt, shift].map(|x| formula.input(x, wide));
            let distance = formula.binary(Binary::Subtract, value?, centre?);
            let tilted = formula.binary(Binary::Multiply, distance, tilt?);
            let correction = formula.binary(Binary::Add, tilted, shift?);
            dx = formula.binary(Binary::Subtract, dx, correction);
        }
        formula.cast(dx, x.dtype);
        formula.evaluate()?.reshape_or_copy(x.shape())
    };
    let dtype = weight.as_ref().map_or(x.dtype, Tensor::dtype);
    let of_parameter = |sums: &Tensor| {
        sums.wide_sums(REPEATS)?
            .reshape(frame.parameters)?
            .in_dtype(dtype)
    };
    Ok([
        wanted[0].then(of_input).transpose()?,
        wanted[1].then(|| of_parameter(&sums[0])).transpose()?,
        wanted[2].then(|| of_parameter(&sums[1])).transpose()?,
    ])
}
