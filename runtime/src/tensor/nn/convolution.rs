//! Convolutions, their transposes and their gradients, all by way of one correlation.
//!
//! A convolution takes a large image to a small one, and its transpose goes the other way. Here
//! images have the axes batch, group, channels and space; weights have group, small channels, large
//! channels and taps.

use smallvec::SmallVec;
use wycl_shaders::network::{Layer, Slide};

use super::operands::{MAX_EXTENT, PerAxis, check_floats, check_shape, per_axis, space_of, submit};
use super::patches;
use crate::error::{Result, ensure};
use crate::tensor::Tensor;
use crate::tensor::layout::Shape;

const NAME: &str = "a convolution";
/// The first axis of space.
pub(super) const SPACE: usize = 3;

pub(super) type Slides = SmallVec<[Slide; 3]>;

/// A convolution over one to three axes, as PyTorch defines it.
///
/// A setting has a number for each axis of space, or one for all. Weights have the axes output
/// channels, input channels of a group, and taps; those of a transposed one have input channels,
/// output channels of a group, and taps.
#[derive(Clone, Debug)]
#[must_use]
pub struct Convolution {
    stride: PerAxis,
    padding: PerAxis,
    dilation: PerAxis,
    groups: usize,
    output_padding: Option<PerAxis>,
}

impl Default for Convolution {
    fn default() -> Self {
        Self::new()
    }
}

impl Convolution {
    /// With a stride and a dilation of one, no padding and one group.
    pub fn new() -> Self {
        Self {
            stride: PerAxis::new(),
            padding: PerAxis::new(),
            dilation: PerAxis::new(),
            groups: 1,
            output_padding: None,
        }
    }

    /// Sets the distance between neighbouring windows.
    pub fn stride(mut self, stride: &[usize]) -> Self {
        self.stride = stride.into();
        self
    }

    /// Sets the zeros at each end of an axis.
    pub fn padding(mut self, padding: &[usize]) -> Self {
        self.padding = padding.into();
        self
    }

    /// Sets the distance between neighbouring taps.
    pub fn dilation(mut self, dilation: &[usize]) -> Self {
        self.dilation = dilation.into();
        self
    }

    /// Cuts the channels into groups that do not mix. With one for each input channel it is depthwise.
    pub fn groups(mut self, groups: usize) -> Self {
        self.groups = groups;
        self
    }

    /// Makes it the transpose, whose output is longer by `output_padding` at the end of each axis.
    pub fn transposed(mut self, output_padding: &[usize]) -> Self {
        self.output_padding = Some(output_padding.into());
        self
    }

    /// The convolution of `x`, plus a `bias` for each output channel.
    pub fn forward(&self, x: &Tensor, weight: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
        check_floats(NAME, x, &[Some(weight), bias])?;
        let (shape, slides) = self.arrange(x.shape(), weight.shape())?;
        let bias = bias.map(|bias| {
            check_shape("the bias", bias, &shape[1..2]).map(|()| self.grouped(bias, 0))
        });
        let y = x.blank(x.dtype, &shape)?;
        let operands = [
            self.grouped(&y, 1),
            self.grouped(x, 1),
            self.grouped(weight, 0),
        ];
        match self.output_padding {
            None => correlate(&operands, bias.transpose()?.as_ref(), slides)?,
            Some(_) => spread(&operands, bias.transpose()?.as_ref(), &slides)?,
        }
        Ok(y)
    }

    /// The gradient of an input of `shape`, from `dy`, that of the output.
    pub fn input_gradient(&self, dy: &Tensor, weight: &Tensor, shape: &[usize]) -> Result<Tensor> {
        check_floats(NAME, dy, &[Some(weight)])?;
        let (output, slides) = self.arrange(shape, weight.shape())?;
        check_shape("the gradient", dy, &output)?;
        let dx = dy.blank(dy.dtype, shape)?;
        let operands = [
            self.grouped(&dx, 1),
            self.grouped(dy, 1),
            self.grouped(weight, 0),
        ];
        match self.output_padding {
            None => spread(&operands, None, &slides)?,
            Some(_) => correlate(&operands, None, slides)?,
        }
        Ok(dx)
    }

    /// The gradient of weights of `shape`. That of the bias is the sum of `dy` for each channel.
    pub fn weight_gradient(&self, dy: &Tensor, x: &Tensor, shape: &[usize]) -> Result<Tensor> {
        check_floats(NAME, dy, &[Some(x)])?;
        let (output, mut slides) = self.arrange(x.shape(), shape)?;
        check_shape("the gradient", dy, &output)?;
        let dw = dy.blank(dy.dtype, shape)?;
        let (small, large) = if self.output_padding.is_none() {
            (dy, x)
        } else {
            (x, dy)
        };
        // The small image is the window, and the batch takes the place of the channels.
        for slide in &mut slides {
            std::mem::swap(&mut slide.stride, &mut slide.dilation);
        }
        let operands = [
            reordered(&self.grouped(&dw, 0), [2, 0, 1]),
            reordered(&self.grouped(large, 1), [2, 1, 0]),
            reordered(&self.grouped(small, 1), [1, 2, 0]),
        ];
        correlate(&operands, None, slides).map(|()| dw)
    }

    /// With `axis` cut in two, the groups first.
    fn grouped(&self, x: &Tensor, axis: usize) -> Tensor {
        let mut layout = x.layout.clone();
        layout.shape[axis] /= self.groups;
        let stride = layout.strides[axis] * layout.shape[axis] as isize;
        layout.shape.insert(axis, self.groups);
        layout.strides.insert(axis, stride);
        x.with_layout(layout)
    }

    /// The shape of the output, and how the window moves over the large image.
    fn arrange(&self, input: &[usize], weight: &[usize]) -> Result<(Shape, Slides)> {
        let (space, groups) = (space_of(NAME, input)?, self.groups);
        ensure!(
            weight.len() == input.len()
                && weight[2..].iter().all(|len| (1..MAX_EXTENT).contains(len)),
            Invalid,
            "weights of the shape {weight:?} do not suit an input of the shape {input:?}"
        );
        ensure!(
            groups > 0 && weight[0].is_multiple_of(groups),
            Invalid,
            "weights of the shape {weight:?} cannot be cut into {groups} groups"
        );
        let mut channels = [weight[1].saturating_mul(groups), weight[0]];
        if self.output_padding.is_some() {
            channels.reverse();
        }
        ensure!(
            input[1] == channels[0],
            Invalid,
            "weights of the shape {weight:?} in {groups} groups take {} channels, but the input has \
             the shape {input:?}",
            channels[0]
        );
        let stride = per_axis("stride", &self.stride, space.len(), 1)?;
        let padding = per_axis("padding", &self.padding, space.len(), 0)?;
        let dilation = per_axis("dilation", &self.dilation, space.len(), 1)?;
        let extra = self.output_padding.as_deref().unwrap_or_default();
        let extra = per_axis("output padding", extra, space.len(), 0)?;
        let (mut shape, mut slides) = (Shape::from_slice(&[input[0], channels[1]]), Slides::new());
        for (axis, &len) in space.iter().enumerate() {
            let [len, taps, stride, padding, dilation, extra] = [
                len,
                weight[2 + axis],
                stride[axis],
                padding[axis],
                dilation[axis],
                extra[axis],
            ]
            .map(|number| number as i64);
            let window = (taps - 1) * dilation + 1;
            let (padded, output) = if self.output_padding.is_some() {
                ensure!(
                    extra < stride.max(dilation),
                    Invalid,
                    "the output padding {extra} must be below the stride or the dilation"
                );
                let padded = (len - 1) * stride + window + extra;
                (padded, padded - 2 * padding)
            } else {
                let padded = len + 2 * padding;
                (padded, (padded - window).div_euclid(stride) + 1)
            };
            ensure!(
                output > 0 && padded < MAX_EXTENT as i64,
                Invalid,
                "a window of {window} with the padding {padding} gives {output} outputs along axis {} \
                 of the shape {input:?}; there must be some, and under 2^30 padded inputs",
                2 + axis
            );
            shape.push(output as usize);
            slides.push(Slide {
                start: -padding as i32,
                stride: stride as i32,
                dilation: dilation as i32,
            });
        }
        Ok((shape, slides))
    }
}

/// With its first three axes in another order.
pub(super) fn reordered(x: &Tensor, order: [usize; 3]) -> Tensor {
    let mut layout = x.layout.clone();
    for (to, from) in order.into_iter().enumerate() {
        (layout.shape[to], layout.strides[to]) = (x.shape()[from], x.strides()[from]);
    }
    x.with_layout(layout)
}

/// A bias of groups and channels in the shape of the image `y`.
pub(super) fn bias_like(bias: &Tensor, y: &Tensor) -> Result<Tensor> {
    let mut layout = bias.layout.clone();
    (SPACE..y.shape().len()).for_each(|_| layout.insert_axis(layout.shape.len()));
    bias.with_layout(layout).broadcast_to(y.shape())
}

/// [`Layer::Correlate`], into zeros.
fn correlate(operands: &[Tensor; 3], bias: Option<&Tensor>, slides: Slides) -> Result<()> {
    let [y, x, w] = operands;
    if operands.iter().any(Tensor::is_empty) {
        return bias.map_or(Ok(()), |bias| bias_like(bias, y)?.copy_to(y).map(drop));
    }
    if y.device().has_native_loops() {
        return patches::correlate(operands, bias, &slides);
    }
    submit(
        Layer::Correlate(slides),
        &[Some(y)],
        &[Some(x), Some(w), bias],
    )
}

/// The positions along an axis of the large image that have one remainder by the stride. They are a
/// correlation of the small image with some of the taps.
struct Phase {
    first_position: usize,
    first_tap: usize,
    slide: Slide,
}

/// The phases that have positions and taps, and the distance between the taps of each.
fn phases(slide: Slide, len: usize, taps: usize) -> (Vec<Phase>, usize) {
    let (mut divisor, mut other) = (slide.stride, slide.dilation);
    while other != 0 {
        (divisor, other) = (other, divisor % other);
    }
    let period = (slide.stride / divisor) as usize;
    let phase = |first_tap: usize| {
        let position = slide.start + first_tap as i32 * slide.dilation;
        Phase {
            first_position: position.rem_euclid(slide.stride) as usize,
            first_tap,
            slide: Slide {
                start: -position.div_euclid(slide.stride),
                stride: 1,
                dilation: -slide.dilation / divisor,
            },
        }
    };
    let phases = (0..period.min(taps)).map(phase);
    (
        phases.filter(|phase| phase.first_position < len).collect(),
        period,
    )
}

/// The transpose of a correlation, into zeros. No phase multiplies by the zeros between strides.
fn spread([y, x, w]: &[Tensor; 3], bias: Option<&Tensor>, slides: &[Slide]) -> Result<()> {
    let of_axis = |(axis, &slide): (usize, &Slide)| phases(slide, y.shape()[axis], w.shape()[axis]);
    let axes: Vec<_> = (SPACE..).zip(slides).map(of_axis).collect();
    if slides.iter().any(|slide| slide.stride > 1) {
        // This serves the positions that no tap reaches, and lets the phases find their bytes set.
        match bias {
            Some(bias) => bias_like(bias, y)?.copy_to(y)?,
            None => y.fill(0)?,
        };
    }
    for mut number in 0..axes.iter().map(|(phases, _)| phases.len()).product() {
        let (mut y, mut w, mut moves) = (y.clone(), reordered(w, [0, 2, 1]), Slides::new());
        for ((axis, (phases, period)), slide) in (SPACE..).zip(&axes).zip(slides) {
            let phase: &Phase = &phases[number % phases.len()];
            number /= phases.len();
            y = (y.slice(axis, phase.first_position..)?).step_by(axis, slide.stride as isize)?;
            w = (w.slice(axis, phase.first_tap..)?).step_by(axis, *period as isize)?;
            moves.push(phase.slide);
        }
        correlate(&[y, x.clone(), w], bias, moves)?;
    }
    Ok(())
}
