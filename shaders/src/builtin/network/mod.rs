//! The kernels of neural networks.
//!
//! Their operands have any strides and no empty axis, and outputs overlap nothing.

mod correlate;
mod forms;
mod lines;
mod lookup;
mod pieces;
#[cfg(test)]
pub(super) mod samples;
pub(super) mod stage;
mod units;
mod windows;

use smallvec::SmallVec;

use super::matmul::biased_matmul;
use crate::scalar::carrier;
use crate::{DType, PlanError, Planner, View};
pub use lines::MAX_LINE;
pub use lookup::{MAX_RUN, MAX_SAMPLES};
use pieces::Piece;

/// The invocations in a workgroup, which every device has.
const THREADS: u64 = 256;

/// How a window moves along one axis: tap `t` of output `o` is at `start + o * stride + t * dilation`.
/// All such positions, and the length of the axis, are below 2^30 in magnitude.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the formula explains them")]
pub struct Slide {
    pub start: i32,
    pub stride: i32,
    pub dilation: i32,
}

/// Which inputs along one axis make an output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Span {
    /// This many taps of a window that moves forwards, and pads both ends by as much as it starts early.
    Sliding(Slide, u32),
    /// An even share of the axis, rounded outwards.
    Adaptive,
    /// Those around the output's position times this scale.
    Scaled(f64),
}

/// How the inputs of a window combine. The first two take sliding or adaptive spans, and the others
/// scaled ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Blend {
    /// The first greatest, or the last NaN.
    Max,
    /// The sum over [`Windows::divisor`].
    Average,
    /// The one input at the position, rounded down.
    Nearest,
    /// Interpolation between two inputs along each axis.
    Linear,
    /// Cubic convolution of four along each axis, with the coefficient -0.75.
    Cubic,
    /// A triangular filter that widens with the scale, so that shrinking does not alias.
    SmoothLinear,
    /// Likewise a cubic one, with the coefficient -0.5.
    SmoothCubic,
}

/// What an average divides by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Divisor {
    /// The elements of the window, padding included.
    Padded,
    /// The elements of the window that lie in the input.
    Inside,
    /// This number.
    Fixed(i32),
}

/// Pooling or resizing over one to three axes, after those of the batch and the channels.
#[derive(Clone, Debug)]
pub struct Windows {
    /// How inputs combine.
    pub blend: Blend,
    /// All of one kind.
    pub spans: SmallVec<[Span; 3]>,
    /// For an average.
    pub divisor: Divisor,
    /// For scaled spans: whether elements lie at the centres of their cells, or else at the corners.
    pub is_centred: bool,
    /// Whether it takes the gradient of the output to that of the input.
    pub is_backward: bool,
}

/// A function of each line along the last of four axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Line {
    /// The softmax. It is NaN for a line that is all minus infinity.
    Softmax,
    /// The softmax, but zero for such a line.
    SafeSoftmax,
    /// As `SafeSoftmax`, without the elements whose index is above that along the third axis plus
    /// the layer's `first_row`.
    CausalSoftmax,
    /// The logarithm of the softmax.
    LogSoftmax,
}

/// An operation, with the operands that it takes. Those in brackets may be missing.
#[derive(Clone, Debug)]
pub enum Layer {
    /// `y[n, g, o, p..] = bias[g, o] + Σ w[g, o, i, t..] * x[n, g, i, slide(p, t)..]`, where `x` is
    /// zero outside its axes. Operands: `y`; `x`, `w`, (`bias`).
    Correlate(SmallVec<[Slide; 3]>),
    /// `y = a @ b + bias` for a contiguous matrix `y`, and a contiguous vector `bias` that fits one
    /// binding and has the type of the sums. Operands: `y`; `a`, `b`, `bias`.
    Linear,
    /// Forwards: `y`, (`indices`); `x`. Backwards: `dx`; `dy`, (`indices`). The indices belong to a
    /// maximum, and count through the pooled axes.
    Windows(Windows),
    /// Of `scale * x + mask`, where a `Bool` mask adds zero or minus infinity. Operands of one
    /// shape, with lines of at most [`MAX_LINE`]: `y`; `x`, (`mask`).
    #[expect(missing_docs, reason = "they are named above")]
    Softmax {
        line: Line,
        scale: f64,
        first_row: u32,
    },
    /// With this epsilon, over rows of at most [`MAX_LINE`]. Operands: the matrix `y`, the vectors
    /// `mean` and `inverse_deviation`; the matrix `x`, the vectors (`weight`) and (`bias`).
    LayerNorm(f64),
    /// `y[i, j] = table[indices[i], j]`, or nothing if there is no such row. Operands: `y`; `table`,
    /// `indices`.
    Embedding,
    /// Adds `dy[order[i], j]` to `table[indices[order[i]], j]`, but for this row. `order` sorts the
    /// at most [`MAX_RUN`] indices. Operands: `table`; `dy`, `indices`, `order`.
    EmbeddingGradient(Option<u32>),
    /// The negative log-likelihood of `x[n, class, p]`, for `target[n, p]` other than this class.
    /// Operands: `losses[n, p]`, `weights[n, p]`; `x`, `target`, (`class_weights`).
    Likelihoods(Option<u32>),
    /// The same, summed over at most [`MAX_SAMPLES`] into two numbers. With `true`, the first is
    /// divided by the second.
    TotalLikelihood(Option<u32>, bool),
    /// Operands: `dx[n, class, p]`; `dy[n, p]`, `target`, (`class_weights`), (a `divisor`).
    LikelihoodGradient(Option<u32>),
}

/// A layer with its operands, each of a float type but for `I64` indices and `Bool` masks.
#[derive(Clone, Debug)]
pub struct Network<V> {
    /// What it computes, in the type that carries that of the first operand.
    pub layer: Layer,
    /// The outputs, then the inputs.
    pub operands: Vec<Option<(V, DType)>>,
    /// How many of the operands are outputs.
    pub outputs: usize,
}

impl<V> Network<V> {
    /// Converts the operands, the inputs first.
    pub fn map<U>(&self, mut f: impl FnMut(&V) -> U) -> Network<U> {
        let convert =
            |operand: &Option<(V, DType)>| operand.as_ref().map(|(view, dtype)| (f(view), *dtype));
        let mut operands: Vec<_> = self.operands.iter().rev().map(convert).collect();
        operands.reverse();
        Network {
            layer: self.layer.clone(),
            operands,
            outputs: self.outputs,
        }
    }
}

/// Plans `operation`.
pub fn plan(planner: &mut Planner<'_>, operation: &Network<View>) -> Result<(), PlanError> {
    let whole = Piece::whole(operation);
    match operation.layer {
        Layer::Correlate(ref slides) => correlate::plan(planner, whole, slides),
        Layer::Linear => {
            let views = [0, 1, 2].map(|operand| whole.view(operand));
            biased_matmul(planner, views, whole.dtype(0), Some(whole.view(3)))
        }
        Layer::Windows(ref layer) => windows::plan(planner, whole, layer),
        Layer::Softmax {
            line,
            scale,
            first_row,
        } => lines::softmax(planner, whole, line, scale, first_row),
        Layer::LayerNorm(epsilon) => lines::layer_norm(planner, whole, epsilon),
        Layer::Embedding => lookup::embedding(planner, whole),
        Layer::EmbeddingGradient(skipped) => lookup::embedding_gradient(planner, whole, skipped),
        Layer::Likelihoods(ignored) => lookup::likelihoods(planner, whole, ignored),
        Layer::TotalLikelihood(ignored, divides) => {
            lookup::total_likelihood(planner, whole, ignored, divides)
        }
        Layer::LikelihoodGradient(ignored) => lookup::likelihood_gradient(planner, whole, ignored),
    }
}

/// The two words from which `number` in `network/operands.wgsl` makes a value for `dtype`.
fn number(value: f64, dtype: DType) -> [u32; 2] {
    match carrier(dtype) {
        DType::F64 => [value.to_bits() as u32, (value.to_bits() >> 32) as u32],
        _ => [(value as f32).to_bits(), 0],
    }
}
