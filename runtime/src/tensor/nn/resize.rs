//! Resizing.

use smallvec::SmallVec;
use wycl_shaders::network::{Blend, Divisor, Layer, Span, Windows};

use super::operands::{PerAxis, check_floats, check_shape, per_axis, space_of, submit};
use crate::error::{Result, ensure};
use crate::tensor::Tensor;
use crate::tensor::layout::Shape;

const NAME: &str = "resizing";

/// How an output follows from the inputs around it: the modes of PyTorch's `interpolate`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Interpolation {
    /// The input under the start of its cell.
    Nearest,
    /// The input under the centre of its cell.
    NearestExact,
    /// Linear along each axis.
    Linear,
    /// Cubic along each axis.
    Cubic,
    /// Linear with antialiasing: its filter widens as the image shrinks.
    SmoothLinear,
    /// Cubic with antialiasing.
    SmoothCubic,
}

/// A change of the lengths of one to three axes.
#[derive(Clone, Debug)]
#[must_use]
pub struct Resize {
    interpolation: Interpolation,
    size: PerAxis,
    aligns_corners: bool,
    factors: SmallVec<[Option<f64>; 3]>,
}

impl Resize {
    /// To `size`, which has a length for each axis of space, or one for all.
    pub fn new(interpolation: Interpolation, size: &[usize]) -> Self {
        Self {
            interpolation,
            size: size.into(),
            aligns_corners: false,
            factors: SmallVec::new(),
        }
    }

    /// Sets whether the first and last outputs lie on the first and last inputs. It is for linear and
    /// cubic interpolation.
    pub fn align_corners(mut self, aligns_corners: bool) -> Self {
        self.aligns_corners = aligns_corners;
        self
    }

    /// Places the outputs along each axis by this factor, rather than by the ratio of the lengths.
    pub fn factors(mut self, factors: &[Option<f64>]) -> Self {
        self.factors = factors.into();
        self
    }

    /// The resized images.
    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        check_floats(NAME, x, &[])?;
        let (shape, windows) = self.arrange(x.shape(), false)?;
        let y = x.blank(x.dtype, &shape)?;
        submit(windows, &[Some(&y), None], &[Some(x)]).map(|()| y)
    }

    /// The gradient of an input of `shape`, from `dy`, that of the output.
    pub fn gradient(&self, dy: &Tensor, shape: &[usize]) -> Result<Tensor> {
        check_floats(NAME, dy, &[])?;
        let (output, windows) = self.arrange(shape, true)?;
        check_shape("the gradient", dy, &output)?;
        let dx = dy.blank(dy.dtype, shape)?;
        submit(windows, &[Some(&dx)], &[Some(dy), None]).map(|()| dx)
    }

    /// The shape of the output, and the layer.
    fn arrange(&self, input: &[usize], is_backward: bool) -> Result<(Shape, Layer)> {
        let space = space_of(NAME, input)?;
        ensure!(!self.size.is_empty(), Invalid, "resizing needs a size");
        let size = per_axis("size", &self.size, space.len(), 1)?;
        ensure!(
            [0, space.len()].contains(&self.factors.len())
                && (self.factors.iter().flatten()).all(|factor| (1e-9..1e9).contains(factor)),
            Invalid,
            "{:?} are not factors from 1e-9 to 1e9 for {} axes of space",
            self.factors,
            space.len()
        );
        let (blend, is_centred) = match self.interpolation {
            Interpolation::Nearest => (Blend::Nearest, false),
            Interpolation::NearestExact => (Blend::Nearest, true),
            Interpolation::Linear => (Blend::Linear, !self.aligns_corners),
            Interpolation::Cubic => (Blend::Cubic, !self.aligns_corners),
            Interpolation::SmoothLinear => (Blend::SmoothLinear, true),
            Interpolation::SmoothCubic => (Blend::SmoothCubic, true),
        };
        ensure!(
            !(blend == Blend::Nearest && self.aligns_corners),
            Invalid,
            "only linear and cubic interpolation can align corners"
        );
        let span = |axis: usize| {
            let (inputs, outputs) = (space[axis] as f64, size[axis] as f64);
            Span::Scaled(match self.factors.get(axis).copied().flatten() {
                _ if self.aligns_corners && outputs == 1.0 => 0.0,
                _ if self.aligns_corners => (inputs - 1.0) / (outputs - 1.0),
                Some(factor) => 1.0 / factor,
                None => inputs / outputs,
            })
        };
        let windows = Windows {
            blend,
            spans: (0..space.len()).map(span).collect(),
            divisor: Divisor::Inside,
            is_centred,
            is_backward,
        };
        let shape = input[..2].iter().chain(&size).copied().collect();
        Ok((shape, Layer::Windows(windows)))
    }
}
