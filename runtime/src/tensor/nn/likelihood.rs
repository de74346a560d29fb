//! The negative log-likelihood.

use wycl_shaders::Binary;
use wycl_shaders::network::{Layer, MAX_SAMPLES};
use wycl_shaders::scalar::carrier;

use super::Total;
use super::operands::{Indices, check_floats, check_shape, submit};
use crate::error::{Result, ensure};
use crate::tensor::Tensor;

const NAME: &str = "a likelihood";

/// The negative log-likelihood of labels. After [`Softmax::Log`](super::Softmax::Log) it is the
/// cross-entropy.
///
/// The log-probabilities have the axes batch, classes and any others; the labels lack the classes.
#[derive(Clone, Debug)]
#[must_use]
pub struct Likelihood {
    total: Total,
    weights: Option<Tensor>,
    ignored: Option<i64>,
}

impl Likelihood {
    /// With the weight one for each class. A mean divides by the sum of the weights.
    pub fn new(total: Total) -> Self {
        Self {
            total,
            weights: None,
            ignored: None,
        }
    }

    /// Sets a weight for each class.
    pub fn weights(mut self, weights: &Tensor) -> Self {
        self.weights = Some(weights.clone());
        self
    }

    /// Leaves out the samples with this label, which need not be a class.
    pub fn ignore(mut self, label: i64) -> Self {
        self.ignored = Some(label);
        self
    }

    /// The loss, and for a sum or a mean the total weight of its samples; else zero.
    ///
    /// It waits for the labels, and one that is no class is an `OutOfRange` error. In a graph, that
    /// error comes from the replay.
    pub fn forward(&self, x: &Tensor, labels: &Tensor) -> Result<[Tensor; 2]> {
        let [batch, classes, others] = self.arrange(x, x.shape(), labels)?;
        let flat = labels.on(&x.queue)?.reshape_or_copy(&[batch, others])?;
        let checked = Indices::checked(&flat, classes, self.ignored)?;
        let scores = x.reshape_or_copy(&[batch, classes, others])?;
        let inputs = [Some(&scores), Some(&checked.values), self.weights.as_ref()];
        let pair = |dtype, shape: &[usize]| -> Result<_> {
            Ok([x.blank(dtype, shape)?, x.blank(dtype, shape)?])
        };
        let is_mean = self.total == Total::Mean;
        let fits = 8 * x.len() as u64 <= x.device().target().max_binding_bytes;
        if self.total != Total::Each && !x.is_empty() && labels.len() <= MAX_SAMPLES && fits {
            let totals = pair(x.dtype, &[])?;
            let layer = Layer::TotalLikelihood(self.ignored_class(), is_mean);
            return checked
                .submit(layer, &totals.each_ref().map(Some), &inputs)
                .map(|()| totals);
        }
        let each = pair(carrier(x.dtype), &[batch, others])?;
        checked.submit(
            Layer::Likelihoods(self.ignored_class()),
            &each.each_ref().map(Some),
            &inputs,
        )?;
        if self.total == Total::Each {
            let losses = each[0].reshape(labels.shape())?.in_dtype(x.dtype)?;
            return Ok([losses, x.blank(x.dtype, &[])?]);
        }
        let (loss, weight) = (each[0].wide_sums(&[0, 1])?, each[1].wide_sums(&[0, 1])?);
        if is_mean {
            Tensor::binary_into(Binary::Divide, &loss, &weight, &loss)?;
        }
        let number = |sum: Tensor| sum.reshape(&[])?.in_dtype(x.dtype);
        Ok([number(loss)?, number(weight)?])
    }

    /// The gradient of log-probabilities of `shape`, from `dy`, that of the loss, and the total `weight`.
    pub fn gradient(
        &self,
        dy: &Tensor,
        labels: &Tensor,
        weight: &Tensor,
        shape: &[usize],
    ) -> Result<Tensor> {
        let [batch, classes, others] = self.arrange(dy, shape, labels)?;
        let is_each = self.total == Total::Each;
        check_shape(
            "the gradient",
            dy,
            if is_each { labels.shape() } else { &[] },
        )?;
        check_floats(NAME, dy, &[Some(weight)])?;
        check_shape("the total weight", weight, &[])?;
        let dx = dy.blank(dy.dtype, shape)?;
        let dy = dy
            .broadcast_to(labels.shape())?
            .reshape_or_copy(&[batch, others])?;
        let labels = Indices::unchecked(&labels.reshape_or_copy(&[batch, others])?)?.values;
        let divisor = (self.total == Total::Mean).then_some(weight);
        submit(
            Layer::LikelihoodGradient(self.ignored_class()),
            &[Some(&dx.reshape(&[batch, classes, others])?)],
            &[Some(&dy), Some(&labels), self.weights.as_ref(), divisor],
        )?;
        Ok(dx)
    }

    fn ignored_class(&self) -> Option<u32> {
        self.ignored.and_then(|label| label.try_into().ok())
    }

    /// The lengths of the batch, of the classes, and of the other axes together.
    fn arrange(&self, floats: &Tensor, shape: &[usize], labels: &Tensor) -> Result<[usize; 3]> {
        check_floats(NAME, floats, &[self.weights.as_ref()])?;
        ensure!(
            shape.len() >= 2,
            Invalid,
            "log-probabilities have the axes batch and classes, not the shape {shape:?}"
        );
        check_shape("the labels", labels, &[&shape[..1], &shape[2..]].concat())?;
        if let Some(weights) = &self.weights {
            check_shape("the weights", weights, &shape[1..2])?;
        }
        Ok([shape[0], shape[1], shape[2..].iter().product()])
    }
}
