//! Batch, layer and group normalisation.

use wycl::nn::{Moments, Norm, Running};

use super::{Aten, Counts, OrElse, for_floats, triple};
use crate::tensor::prelude::*;

type Normalised = OrElse<(Aten, Aten, Aten)>;
type Gradients = OrElse<(Option<Aten>, Option<Aten>, Option<Aten>)>;

/// The output, and the statistics in `shape`.
fn normalised(
    (y, moments): (Tensor, Moments),
    shape: &[usize],
) -> wycl::Result<(Aten, Aten, Aten)> {
    let [mean, inverse] =
        [moments.mean, moments.inverse_deviation].map(|vector| vector.reshape(shape));
    Ok((Aten(y), Aten(mean?), Aten(inverse?)))
}

fn moments(mean: &Tensor, inverse: &Tensor) -> wycl::Result<Moments> {
    Ok(Moments::new(
        mean.reshape_or_copy(&[mean.len()])?,
        inverse.reshape_or_copy(&[inverse.len()])?,
    ))
}

#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "it has torch's signature")]
fn batch_norm(
    py: Python<'_>,
    x: Aten,
    weight: Option<Aten>,
    bias: Option<Aten>,
    mean: Option<Aten>,
    variance: Option<Aten>,
    training: bool,
    momentum: f64,
    epsilon: f64,
) -> Result<Normalised> {
    let (norm, weight, bias) = (Norm::batch(epsilon), weight.as_deref(), bias.as_deref());
    let running = match (&mean, &variance) {
        (Some(mean), Some(variance)) => Some(Running::new(mean, variance)),
        (None, None) if training => None,
        _ => return Ok(OrElse(None)),
    };
    for_floats(py, &x, || match running {
        None => normalised(norm.forward(&x, weight, bias)?, &x.shape()[1..2]),
        Some(running) if training => normalised(
            norm.train(&x, weight, bias, running, momentum)?,
            &x.shape()[1..2],
        ),
        Some(running) => {
            let none = || Tensor::zeros(x.queue(), running.mean.dtype(), &[0]).map(Aten);
            Ok((
                Aten(norm.infer(&x, weight, bias, running)?),
                none()?,
                none()?,
            ))
        }
    })
}

#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "it has torch's signature")]
fn batch_norm_backward(
    py: Python<'_>,
    dy: Aten,
    x: Aten,
    weight: Option<Aten>,
    running_mean: Option<Aten>,
    running_variance: Option<Aten>,
    saved_mean: Option<Aten>,
    saved_inverse: Option<Aten>,
    training: bool,
    epsilon: f64,
    wanted: [bool; 3],
) -> Result<Gradients> {
    let (norm, weight) = (Norm::batch(epsilon), weight.as_deref());
    let statistics = match training {
        true => saved_mean.zip(saved_inverse),
        false => running_mean.zip(running_variance),
    };
    let Some((mean, spread)) = &statistics else {
        return Ok(OrElse(None));
    };
    let running = Running::new(mean, spread);
    for_floats(py, &x, || match training {
        true => (norm.gradients(&dy, &x, weight, &moments(mean, spread)?, wanted)).map(triple),
        false => (norm.inference_gradients(&dy, &x, weight, running, wanted)).map(triple),
    })
}

#[pyfunction]
fn layer_norm(
    py: Python<'_>,
    x: Aten,
    shape: Counts,
    weight: Option<Aten>,
    bias: Option<Aten>,
    epsilon: f64,
) -> Result<Normalised> {
    let Some(rows) = x.shape().strip_suffix(&shape.0[..]) else {
        return Ok(OrElse(None));
    };
    let (norm, mut kept) = (Norm::layer(shape.0.len(), epsilon), rows.to_vec());
    kept.resize(x.shape().len(), 1);
    for_floats(py, &x, || {
        normalised(norm.forward(&x, weight.as_deref(), bias.as_deref())?, &kept)
    })
}

#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "it has torch's signature")]
fn layer_norm_backward(
    py: Python<'_>,
    dy: Aten,
    x: Aten,
    shape: Counts,
    mean: Aten,
    inverse: Aten,
    weight: Option<Aten>,
    _bias: Option<Aten>,
    wanted: [bool; 3],
) -> Result<Gradients> {
    let norm = Norm::layer(shape.0.len(), 0.0);
    for_floats(py, &x, || {
        (norm.gradients(
            &dy,
            &x,
            weight.as_deref(),
            &moments(&mean, &inverse)?,
            wanted,
        ))
        .map(triple)
    })
}

#[pyfunction]
fn group_norm(
    py: Python<'_>,
    x: Aten,
    weight: Option<Aten>,
    bias: Option<Aten>,
    groups: usize,
    epsilon: f64,
) -> Result<Normalised> {
    for_floats(py, &x, || {
        let results =
            Norm::group(groups, epsilon).forward(&x, weight.as_deref(), bias.as_deref())?;
        normalised(results, &[x.shape()[0], groups])
    })
}

#[pyfunction]
fn group_norm_backward(
    py: Python<'_>,
    dy: Aten,
    x: Aten,
    statistics: [Aten; 2],
    weight: Option<Aten>,
    groups: usize,
    wanted: [bool; 3],
) -> Result<Gradients> {
    let (norm, [mean, inverse]) = (Norm::group(groups, 0.0), statistics);
    for_floats(py, &x, || {
        (norm.gradients(
            &dy,
            &x,
            weight.as_deref(),
            &moments(&mean, &inverse)?,
            wanted,
        ))
        .map(triple)
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(module: batch_norm, batch_norm_backward, group_norm, group_norm_backward)?;
    add_functions!(module: layer_norm, layer_norm_backward)
}
