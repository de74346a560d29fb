//! Pooling.

use smallvec::SmallVec;
use wycl_shaders::DType;
use wycl_shaders::network::{Blend, Divisor, Layer, Slide, Span, Windows};

use super::operands::{
    Indices, MAX_EXTENT, PerAxis, check_floats, check_shape, per_axis, space_of, submit,
};
use crate::error::{Result, ensure};
use crate::tensor::Tensor;
use crate::tensor::layout::Shape;

const NAME: &str = "pooling";

/// Windows over one to three axes, as PyTorch defines them. A setting has a number for each axis of
/// space, or one for all.
#[derive(Clone, Debug)]
#[must_use]
pub struct Pool {
    /// Of the window, or else of the output.
    size: PerAxis,
    is_adaptive: bool,
    stride: PerAxis,
    padding: PerAxis,
    dilation: PerAxis,
    rounds_up: bool,
    divisor: Divisor,
}

impl Pool {
    /// Windows of `size`, side by side.
    pub fn new(size: &[usize]) -> Self {
        Self {
            size: size.into(),
            is_adaptive: false,
            stride: size.into(),
            padding: PerAxis::new(),
            dilation: PerAxis::new(),
            rounds_up: false,
            divisor: Divisor::Padded,
        }
    }

    /// As many windows as give an output of `size`. They have no stride, padding or dilation.
    pub fn adaptive(size: &[usize]) -> Self {
        Self {
            is_adaptive: true,
            stride: PerAxis::new(),
            ..Self::new(size)
        }
    }

    /// Sets the distance between neighbouring windows.
    pub fn stride(mut self, stride: &[usize]) -> Self {
        self.stride = stride.into();
        self
    }

    /// Sets the padding at each end of an axis: at most half a window.
    pub fn padding(mut self, padding: &[usize]) -> Self {
        self.padding = padding.into();
        self
    }

    /// Sets the distance between the taps of a maximum.
    pub fn dilation(mut self, dilation: &[usize]) -> Self {
        self.dilation = dilation.into();
        self
    }

    /// Sets whether a last window may reach beyond the padding, as with PyTorch's `ceil_mode`.
    pub fn round_up(mut self, rounds_up: bool) -> Self {
        self.rounds_up = rounds_up;
        self
    }

    /// Sets what an average divides by. At first it is [`Divisor::Padded`].
    pub fn divisor(mut self, divisor: Divisor) -> Self {
        self.divisor = divisor;
        self
    }

    /// The greatest of each window. NaN wins.
    pub fn max(&self, x: &Tensor) -> Result<Tensor> {
        self.forward(Blend::Max, x)
    }

    /// The same, and the `I64` index of each in its channel, counted in row-major order.
    pub fn max_with_indices(&self, x: &Tensor) -> Result<[Tensor; 2]> {
        check_floats(NAME, x, &[])?;
        let (shape, windows) = self.arrange(Blend::Max, x.shape(), false)?;
        let (y, indices) = (x.blank(x.dtype, &shape)?, x.blank(DType::I64, &shape)?);
        submit(windows, &[Some(&y), Some(&indices)], &[Some(x)]).map(|()| [y, indices])
    }

    /// The gradient of an input of `shape`, from `dy`, that of the maxima with those `indices`.
    pub fn max_gradient(&self, dy: &Tensor, indices: &Tensor, shape: &[usize]) -> Result<Tensor> {
        check_shape("the indices", indices, dy.shape())?;
        self.backward(
            Blend::Max,
            dy,
            Some(&Indices::unchecked(indices)?.values),
            shape,
        )
    }

    /// The average of each window.
    pub fn average(&self, x: &Tensor) -> Result<Tensor> {
        self.forward(Blend::Average, x)
    }

    /// The gradient of an input of `shape`, from `dy`, that of the averages.
    pub fn average_gradient(&self, dy: &Tensor, shape: &[usize]) -> Result<Tensor> {
        self.backward(Blend::Average, dy, None, shape)
    }

    fn forward(&self, blend: Blend, x: &Tensor) -> Result<Tensor> {
        check_floats(NAME, x, &[])?;
        let (shape, windows) = self.arrange(blend, x.shape(), false)?;
        let y = x.blank(x.dtype, &shape)?;
        submit(windows, &[Some(&y), None], &[Some(x)]).map(|()| y)
    }

    fn backward(
        &self,
        blend: Blend,
        dy: &Tensor,
        indices: Option<&Tensor>,
        shape: &[usize],
    ) -> Result<Tensor> {
        check_floats(NAME, dy, &[])?;
        let (output, windows) = self.arrange(blend, shape, true)?;
        check_shape("the gradient", dy, &output)?;
        let dx = dy.blank(dy.dtype, shape)?;
        submit(windows, &[Some(&dx)], &[Some(dy), indices]).map(|()| dx)
    }

    /// The shape of the output, and the layer.
    fn arrange(&self, blend: Blend, input: &[usize], is_backward: bool) -> Result<(Shape, Layer)> {
        let space = space_of(NAME, input)?;
        ensure!(!self.size.is_empty(), Invalid, "pooling needs a size");
        let size = per_axis(
            "size",
            &self.size,
            space.len(),
            usize::from(!self.is_adaptive),
        )?;
        let stride = per_axis("stride", &self.stride, space.len(), 1)?;
        let padding = per_axis("padding", &self.padding, space.len(), 0)?;
        let dilation = per_axis("dilation", &self.dilation, space.len(), 1)?;
        ensure!(
            self.divisor != Divisor::Fixed(0),
            Invalid,
            "the divisor of an average is zero"
        );
        ensure!(
            blend == Blend::Max || dilation.iter().all(|&dilation| dilation == 1),
            Invalid,
            "an average has no dilation"
        );
        let (mut shape, mut spans) = (Shape::from_slice(&input[..2]), SmallVec::new());
        for (axis, &len) in space.iter().enumerate() {
            let [len, taps, stride, padding, dilation] =
                [len, size[axis], stride[axis], padding[axis], dilation[axis]]
                    .map(|number| number as i64);
            if self.is_adaptive {
                ensure!(
                    [stride, padding, dilation] == [1, 0, 1] && !self.rounds_up,
                    Invalid,
                    "adaptive pooling has no stride, padding, dilation or rounding"
                );
                shape.push(size[axis]);
                spans.push(Span::Adaptive);
                continue;
            }
            let (window, padded) = ((taps - 1) * dilation + 1, len + 2 * padding);
            ensure!(
                padding <= taps / 2,
                Invalid,
                "the padding {padding} is more than half the window's size {taps}"
            );
            let slack = if self.rounds_up { stride - 1 } else { 0 };
            let mut output = (padded - window + slack).div_euclid(stride) + 1;
            // No window starts in the padding at the end.
            output -= i64::from(self.rounds_up && (output - 1) * stride >= len + padding);
            ensure!(
                output > 0 && padded + slack < MAX_EXTENT as i64,
                Invalid,
                "a window of {window} with the padding {padding} gives {output} outputs along axis {} \
                 of the shape {input:?}; there must be some, and under 2^30 padded inputs",
                2 + axis
            );
            let slide = Slide {
                start: -padding as i32,
                stride: stride as i32,
                dilation: dilation as i32,
            };
            shape.push(output as usize);
            spans.push(Span::Sliding(slide, taps as u32));
        }
        let windows = Windows {
            blend,
            spans,
            divisor: self.divisor,
            is_centred: false,
            is_backward,
        };
        Ok((shape, Layer::Windows(windows)))
    }
}
