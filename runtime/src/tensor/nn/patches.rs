//! A correlation on the CPU device: native copies lay out the patches, and its matmul multiplies them.

use wycl_shaders::Binary;
use wycl_shaders::network::Slide;
use wycl_shaders::scalar::carrier;

use super::convolution::{SPACE, Slides, bias_like, reordered};
use crate::error::Result;
use crate::tensor::Tensor;
use crate::tensor::layout::Shape;

/// The elements of the patches that exist at a time, unless one row of an image has more.
const PATCH_ELEMENTS: usize = 1 << 21;

pub(super) fn correlate(
    [y, x, w]: &[Tensor; 3],
    bias: Option<&Tensor>,
    slides: &[Slide],
) -> Result<()> {
    let (groups, rows) = (w.shape()[0], w.shape()[1]);
    let k = w.len() / (groups * rows);
    let weights =
        (w.on(&y.queue)?.in_dtype(carrier(w.dtype))?).reshape_or_copy(&[groups, rows, k])?;
    let (batch, height) = (y.shape()[0], y.shape()[SPACE]);
    let row_pixels: usize = y.shape()[SPACE + 1..].iter().product();
    let rows_at_once = (PATCH_ELEMENTS / (groups * k * row_pixels)).max(1);
    let images_at_once = (rows_at_once / height).max(1);
    for first in (0..batch).step_by(images_at_once) {
        let images = first..batch.min(first + images_at_once);
        let (y, x) = (
            y.slice(0, images.clone())?,
            x.slice(0, images)?.on(&y.queue)?,
        );
        for top in (0..height).step_by(rows_at_once) {
            let y = y.slice(SPACE, top..height.min(top + rows_at_once))?;
            let mut slides = Slides::from_slice(slides);
            slides[0].start += top as i32 * slides[0].stride;
            let patches = patches(&x, &y.shape()[SPACE..], &w.shape()[SPACE..], &slides)?;
            let y_by_channel = reordered(&y, [1, 2, 0]);
            let sums = weights.matmul(&patches)?.reshape(y_by_channel.shape())?;
            match bias {
                Some(bias) => {
                    let bias = reordered(&bias_like(bias, &y)?, [1, 2, 0]);
                    Tensor::binary_into(Binary::Add, &sums, &bias, &y_by_channel)?
                }
                None => y_by_channel.assign(&sums)?,
            };
        }
    }
    Ok(())
}

/// For each group, a matrix of k by pixels.
fn patches(x: &Tensor, outputs: &[usize], taps: &[usize], slides: &[Slide]) -> Result<Tensor> {
    // The positions that the windows cover along each axis.
    let covered = |((slide, &outputs), &taps): ((&Slide, &usize), &usize)| {
        let reach = (taps as isize - 1) * slide.dilation as isize;
        let last = slide.start as isize + (outputs as isize - 1) * slide.stride as isize;
        slide.start as isize + reach.min(0)..last + reach.max(0) + 1
    };
    let covered: Vec<_> = slides.iter().zip(outputs).zip(taps).map(covered).collect();
    let mut shape = Shape::from_slice(&x.shape()[..SPACE]);
    shape.extend(covered.iter().map(|range| range.len()));
    let padded = x.blank(carrier(x.dtype), &shape)?;
    let (mut from, mut to) = (x.clone(), padded.clone());
    for (axis, range) in (SPACE..).zip(&covered) {
        let [start, end] =
            [range.start, range.end].map(|end| end.clamp(0, x.shape()[axis] as isize));
        from = from.slice(axis, start as usize..end as usize)?;
        let skipped = ((start - range.start).max(0) as usize).min(range.len());
        to = to.slice(axis, skipped..skipped + (end - start) as usize)?;
    }
    if to.shape() != padded.shape() {
        padded.fill(0)?;
    }
    to.assign(&from)?;

    let (strides, mut offset) = (padded.strides(), 0);
    let (mut along_k, mut pixels) = (vec![(shape[2], strides[2])], vec![(shape[0], strides[0])]);
    for (axis, slide) in slides.iter().enumerate() {
        let stride = strides[SPACE + axis];
        offset += (slide.start as isize - covered[axis].start) * stride;
        along_k.push((taps[axis], slide.dilation as isize * stride));
        pixels.push((outputs[axis], slide.stride as isize * stride));
    }
    // The copy is fastest with the longer runs innermost.
    let is_along_k = taps.last() > outputs.last();
    let sides = if is_along_k {
        [pixels, along_k]
    } else {
        [along_k, pixels]
    };
    let [rows, columns] = sides
        .each_ref()
        .map(|side| side.iter().map(|axis| axis.0).product());
    let axes = [(shape[1], strides[1])]
        .into_iter()
        .chain(sides.into_iter().flatten());
    let (lens, steps): (Vec<_>, Vec<_>) = axes.unzip();
    let matrices = (padded.as_strided(&lens, &steps, offset as usize)?)
        .reshape_or_copy(&[shape[1], rows, columns])?;
    if is_along_k {
        matrices.transpose()
    } else {
        Ok(matrices)
    }
}
