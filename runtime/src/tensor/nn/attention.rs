//! Scaled dot-product attention: two products around a softmax, a block of queries at a time.

use std::ops::Range;

use wycl_shaders::network::{Layer, Line, MAX_LINE};
use wycl_shaders::scalar::carrier;
use wycl_shaders::{Binary, DType};

use super::Softmax;
use super::operands::{check_floats, check_shape, submit};
use crate::error::{Result, ensure, type_error};
use crate::tensor::Tensor;

/// The scores that exist at a time, unless one query of every head has more.
const SCORES_AT_ONCE: usize = 1 << 25;

/// `softmax(scale * query @ key.T + mask) @ value`.
///
/// The operands have the axes batch, heads, positions and features. A query that may see no key
/// gives zeros. Memory grows with the number of positions, and not with its square.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Attention {
    scale: Option<f64>,
    mask: Option<Tensor>,
    is_causal: bool,
}

impl Attention {
    /// With no mask, and one over the root of the number of features as its scale.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the scale.
    pub fn scale(mut self, scale: f64) -> Self {
        self.scale = Some(scale);
        self
    }

    /// Adds floats to the scores, or with `Bool` keeps those where it is true. It is broadcast to
    /// batch, heads, queries and keys.
    pub fn mask(mut self, mask: &Tensor) -> Self {
        self.mask = Some(mask.clone());
        self
    }

    /// Sets whether query `i` sees only the keys up to `i`.
    pub fn causal(mut self, is_causal: bool) -> Self {
        self.is_causal = is_causal;
        self
    }

    /// A weighted mean of the values for each query.
    pub fn forward(&self, query: &Tensor, key: &Tensor, value: &Tensor) -> Result<Tensor> {
        let [q, k, v] = &self.widened([query, key, value])?;
        let mut y = query.blank(query.dtype, &output_shape(q, v))?;
        // Heads that were cut from a row can then be joined again with no copy.
        y.layout.follow(&query.layout);
        for rows in blocks(q, k) {
            (self.weights(q, k, rows.clone())?).matmul_into(v, &y.slice(2, rows)?)?;
        }
        Ok(y)
    }

    /// The gradients of the query, the key and the value, from `dy`, that of the output.
    pub fn gradients(
        &self,
        dy: &Tensor,
        query: &Tensor,
        key: &Tensor,
        value: &Tensor,
    ) -> Result<[Tensor; 3]> {
        let [q, k, v] = &self.widened([query, key, value])?;
        check_floats("attention", query, &[Some(dy)])?;
        check_shape("the gradient", dy, &output_shape(q, v))?;
        let dy = dy.in_dtype(q.dtype)?;
        let [dq, dk, dv] = [q, k, v].map(|x| query.blank(x.dtype, x.shape()));
        let [dq, dk, dv] = [dq?, dk?, dv?];
        for rows in blocks(q, k) {
            let add_product = |a: &Tensor, b: &Tensor, sum: &Tensor| {
                let (a, b) = (a.transpose()?, b.slice(2, rows.clone())?);
                match rows.start {
                    0 => a.matmul_into(&b, sum),
                    _ => Tensor::binary_into(Binary::Add, sum, &a.matmul(&b)?, sum),
                }
            };
            let weights = self.weights(q, k, rows.clone())?;
            add_product(&weights, &dy, &dv)?;
            let of_weights = dy.slice(2, rows.clone())?.matmul(&v.transpose()?)?;
            let of_scores = Softmax::Safe.gradient(&of_weights, &weights, 3)?;
            add_product(&of_scores, q, &dk)?;
            of_scores.matmul_into(k, &dq.slice(2, rows.clone())?)?;
        }
        for gradient in [&dq, &dk] {
            Tensor::binary_into(Binary::Multiply, gradient, self.scale_for(q), gradient)?;
        }
        let dtype = query.dtype;
        Ok([
            dq.in_dtype(dtype)?,
            dk.in_dtype(dtype)?,
            dv.in_dtype(dtype)?,
        ])
    }

    fn scale_for(&self, query: &Tensor) -> f64 {
        (self.scale).unwrap_or_else(|| (query.shape()[3].max(1) as f64).sqrt().recip())
    }

    /// Checks the operands, and converts them to a type in which scores do not overflow.
    fn widened(&self, [query, key, value]: [&Tensor; 3]) -> Result<[Tensor; 3]> {
        check_floats("attention", query, &[Some(key), Some(value)])?;
        let [q, k, v] = [query, key, value].map(Tensor::shape);
        ensure!(
            [q.len(), k.len(), v.len()] == [4; 3]
                && q[..2] == k[..2]
                && k[..3] == v[..3]
                && q[3] == k[3],
            Invalid,
            "the query {q:?}, the key {k:?} and the value {v:?} are not the batch, heads, positions \
             and features of one attention"
        );
        ensure!(
            k[2] <= MAX_LINE && q[2] <= i32::MAX as usize,
            Invalid,
            "attention takes at most {MAX_LINE} keys and under 2^31 queries, not {} and {}",
            k[2],
            q[2]
        );
        if let Some(mask) = &self.mask {
            if ![DType::Bool, query.dtype, DType::F32].contains(&mask.dtype) {
                return Err(type_error!(
                    "the mask holds {}, not bool or {}",
                    mask.dtype,
                    query.dtype
                ));
            }
            mask.broadcast_to(&[q[0], q[1], q[2], k[2]])?;
        }
        let wide = |x: &Tensor| x.on(&query.queue)?.in_dtype(carrier(x.dtype));
        Ok([wide(query)?, wide(key)?, wide(value)?])
    }

    /// The weight of each key for the queries in `rows`.
    fn weights(&self, query: &Tensor, key: &Tensor, rows: Range<usize>) -> Result<Tensor> {
        let scores = query.slice(2, rows.clone())?.matmul(&key.transpose()?)?;
        let mask = self.mask.as_ref().map(|mask| {
            let (q, k) = (query.shape(), key.shape());
            mask.broadcast_to(&[q[0], q[1], q[2], k[2]])?
                .slice(2, rows.clone())
        });
        let layer = Layer::Softmax {
            line: if self.is_causal {
                Line::CausalSoftmax
            } else {
                Line::SafeSoftmax
            },
            scale: self.scale_for(query),
            first_row: rows.start as u32,
        };
        let weights = scores.blank(scores.dtype, scores.shape())?;
        submit(
            layer,
            &[Some(&weights)],
            &[Some(&scores), mask.transpose()?.as_ref()],
        )?;
        Ok(weights)
    }
}

fn output_shape(query: &Tensor, value: &Tensor) -> [usize; 4] {
    let q = query.shape();
    [q[0], q[1], q[2], value.shape()[3]]
}

fn blocks(query: &Tensor, key: &Tensor) -> impl Iterator<Item = Range<usize>> + use<> {
    let (len, per_query) = (query.shape()[2], key.shape()[..3].iter().product::<usize>());
    let step = (SCORES_AT_ONCE / per_query.max(1)).max(1);
    (0..len)
        .step_by(step)
        .map(move |start| start..len.min(start + step))
}
