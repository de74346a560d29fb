//! Linear layers, the softmax, attention, embeddings, dropout and losses.

use wycl::nn::{self, Attention, Likelihood, Loss, Softmax, Total};

use super::{Aten, OrElse, for_floats};
use crate::tensor::prelude::*;
use crate::torch::random::reserve;

/// `bias + a @ b`, if the bias is a vector.
#[pyfunction]
#[pyo3(signature = (bias, a, b, *, beta=None, alpha=None))]
fn biased_mm(
    py: Python<'_>,
    bias: Aten,
    a: Aten,
    b: Aten,
    beta: Option<&Bound<'_, PyAny>>,
    alpha: Option<&Bound<'_, PyAny>>,
) -> Result<OrElse<Aten>> {
    let is_linear = matches!((bias.shape(), a.shape(), b.shape()), ([len], [_, k], [b_k, n]) if (len, k) == (n, b_k));
    if !is_linear || beta.is_some() || alpha.is_some() {
        return Ok(OrElse(None));
    }
    for_floats(py, &a, || {
        nn::linear(&a, &b.transpose()?, Some(&bias)).map(Aten)
    })
}

/// Runs `work` on the `kind` of softmax, and on a shape with at least one axis.
fn along(
    py: Python<'_>,
    (kind, x, dim): (&str, &Tensor, isize),
    work: impl FnOnce(Softmax, &[usize], usize) -> wycl::Result<Tensor> + Send,
) -> Result<OrElse<Aten>> {
    let kind = match kind {
        "plain" => Softmax::Plain,
        "safe" => Softmax::Safe,
        "log" => Softmax::Log,
        _ => return Err(value_error(format!("{kind} is no kind of softmax"))),
    };
    let shape = if x.shape().is_empty() {
        &[1]
    } else {
        x.shape()
    };
    let axis = axis_of(dim, shape.len())?;
    for_floats(py, x, || {
        work(kind, shape, axis)?.reshape(x.shape()).map(Aten)
    })
}

#[pyfunction]
fn softmax(py: Python<'_>, kind: &str, x: Aten, dim: isize) -> Result<OrElse<Aten>> {
    along(py, (kind, &x, dim), |kind, shape, axis| {
        kind.forward(&x.broadcast_to(shape)?, axis)
    })
}

#[pyfunction]
fn softmax_backward(
    py: Python<'_>,
    kind: &str,
    dy: Aten,
    y: Aten,
    dim: isize,
) -> Result<OrElse<Aten>> {
    along(py, (kind, &y, dim), |kind, shape, axis| {
        kind.gradient(&dy.broadcast_to(shape)?, &y.broadcast_to(shape)?, axis)
    })
}

fn attention_of(mask: Option<Aten>, is_causal: bool, scale: Option<f64>) -> Attention {
    let layer = Attention::new().causal(is_causal);
    let layer = mask.iter().fold(layer, |layer, mask| layer.mask(mask));
    scale.into_iter().fold(layer, Attention::scale)
}

#[pyfunction]
fn attention(
    py: Python<'_>,
    operands: [Aten; 3],
    mask: Option<Aten>,
    is_causal: bool,
    scale: Option<f64>,
) -> Result<Aten> {
    let ([query, key, value], layer) = (&operands, attention_of(mask, is_causal, scale));
    run(py, || layer.forward(query, key, value)).map(Aten)
}

#[pyfunction]
fn attention_backward(
    py: Python<'_>,
    dy: Aten,
    operands: [Aten; 3],
    mask: Option<Aten>,
    is_causal: bool,
    scale: Option<f64>,
) -> Result<[Aten; 3]> {
    let ([query, key, value], layer) = (&operands, attention_of(mask, is_causal, scale));
    Ok(run(py, || layer.gradients(&dy, query, key, value))?.map(Aten))
}

#[pyfunction]
fn embedding(py: Python<'_>, table: Aten, indices: Aten) -> Result<OrElse<Aten>> {
    for_floats(py, &table, || nn::embedding(&table, &indices).map(Aten))
}

#[pyfunction]
fn embedding_backward(
    py: Python<'_>,
    dy: Aten,
    indices: Aten,
    rows: usize,
    padding: i64,
) -> Result<OrElse<Aten>> {
    for_floats(py, &dy, || {
        nn::embedding_gradient(&dy, &indices, rows, padding.try_into().ok()).map(Aten)
    })
}

#[pyfunction]
fn dropout(
    py: Python<'_>,
    x: Aten,
    probability: f64,
    train: Option<bool>,
) -> Result<OrElse<(Aten, Aten)>> {
    if train == Some(false) {
        return Ok(OrElse(None));
    }
    let mut random = reserve(py, x.device(), x.len() as u64)?;
    for_floats(py, &x, || {
        nn::dropout(&x, probability, &mut random).map(|[y, kept]| (Aten(y), Aten(kept)))
    })
}

#[pyfunction]
fn dropout_backward(py: Python<'_>, dy: Aten, kept: Aten, scale: f64) -> Result<OrElse<Aten>> {
    if scale < 1.0 || kept.dtype() != DType::Bool || kept.shape() != dy.shape() {
        return Ok(OrElse(None));
    }
    for_floats(py, &dy, || {
        nn::dropout_gradient(&dy, &kept, 1.0 - 1.0 / scale).map(Aten)
    })
}

fn total_of(reduction: i64) -> Result<Total> {
    match reduction {
        0 => Ok(Total::Each),
        1 => Ok(Total::Mean),
        2 => Ok(Total::Sum),
        _ => Err(value_error(format!("{reduction} is no reduction"))),
    }
}

/// The layer, and the shapes of `x` and `labels` with a batch axis.
fn likelihood_of(
    [x, labels]: [&Tensor; 2],
    weights: Option<Aten>,
    reduction: i64,
    ignored: i64,
) -> Result<(Likelihood, [Vec<usize>; 2])> {
    let (total, shapes) = match (total_of(reduction)?, x.shape()) {
        (Total::Mean, &[classes]) => (Total::Mean, [vec![1, classes], vec![1]]),
        (_, &[classes]) => (Total::Sum, [vec![1, classes], vec![1]]),
        (total, shape) => (total, [shape.into(), labels.shape().into()]),
    };
    let layer = Likelihood::new(total).ignore(ignored);
    Ok((
        weights
            .iter()
            .fold(layer, |layer, weights| layer.weights(weights)),
        shapes,
    ))
}

#[pyfunction]
fn nll_loss(
    py: Python<'_>,
    x: Aten,
    labels: Aten,
    weights: Option<Aten>,
    reduction: i64,
    ignored: i64,
) -> Result<OrElse<(Aten, Aten)>> {
    let (layer, shapes) = likelihood_of([&x, &labels], weights, reduction, ignored)?;
    for_floats(py, &x, || {
        let [loss, weight] =
            layer.forward(&x.reshape(&shapes[0])?, &labels.reshape(&shapes[1])?)?;
        Ok((Aten(loss), Aten(weight)))
    })
}

#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "it has torch's signature")]
fn nll_loss_backward(
    py: Python<'_>,
    dy: Aten,
    x: Aten,
    labels: Aten,
    weights: Option<Aten>,
    reduction: i64,
    ignored: i64,
    total_weight: Aten,
) -> Result<OrElse<Aten>> {
    let (layer, shapes) = likelihood_of([&x, &labels], weights, reduction, ignored)?;
    for_floats(py, &x, || {
        let dx = layer.gradient(&dy, &labels.reshape(&shapes[1])?, &total_weight, &shapes[0])?;
        dx.reshape(x.shape()).map(Aten)
    })
}

/// The loss of `x`, or with `dy` its gradient. A `limit` makes it a Huber loss, and not a squared one.
#[pyfunction]
fn distance_loss(
    py: Python<'_>,
    dy: Option<Aten>,
    x: Aten,
    target: Aten,
    reduction: i64,
    limit: Option<f64>,
) -> Result<OrElse<Aten>> {
    let (loss, total) = (
        limit.map_or(Loss::Squared, Loss::Huber),
        total_of(reduction)?,
    );
    if (x.dtype(), x.shape()) != (target.dtype(), target.shape()) {
        return Ok(OrElse(None));
    }
    for_floats(py, &x, || match &dy {
        Some(dy) => loss.gradient(dy, &x, &target, total).map(Aten),
        None => loss.forward(&x, &target, total).map(Aten),
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(module: attention, attention_backward, biased_mm, softmax, softmax_backward)?;
    add_functions!(module: dropout, dropout_backward, embedding, embedding_backward)?;
    add_functions!(module: distance_loss, nll_loss, nll_loss_backward)
}
