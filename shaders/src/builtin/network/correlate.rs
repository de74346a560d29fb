//! Convolutions as products of the weights with a matrix of patches that is never stored.
//!
//! For each group, the rows are the output channels, the columns are the pixels of the whole batch,
//! and k runs through the input channels and their taps.

use smallvec::SmallVec;

use super::forms::{self, Choice, Method, Shape};
use super::pieces::{Axes, Operand, Piece};
use super::stage::Form;
use super::{Slide, THREADS, units};
use crate::builtin::copy::copy;
use crate::builtin::lanes::Walk;
use crate::builtin::matmul::cooperative::UNIT;
use crate::builtin::tuning;
use crate::scalar::carrier;
use crate::{DType, Memory, PlanError, Planner, View};

const Y: usize = 0;
const X: usize = 1;
const W: usize = 2;
const BIAS: usize = 3;

/// The first axis along which the window slides.
const SPACE: usize = 3;

const AXES: Axes = Axes {
    layer: "a convolution",
    letters: &["ngo", "ngi", "goi", "go"],
};

/// The scratch memory that the pieces of one convolution share.
#[derive(Default)]
struct Scratch {
    input: Option<Memory>,
    weights: Option<Memory>,
    partials: Option<Memory>,
}

pub(super) fn plan(
    planner: &mut Planner<'_>,
    whole: Piece,
    slides: &[Slide],
) -> Result<(), PlanError> {
    let mut scratch = Scratch::default();
    whole.split(planner, AXES, &mut |planner, piece| {
        plan_piece(planner, piece, slides, &mut scratch)
    })
}

/// Whether the axes from `first` on are those of a contiguous array.
fn is_dense_from(view: &View, first: usize) -> bool {
    let mut axes = view.shape.iter().zip(&view.strides).skip(first).rev();
    let step = |expected: i64, (&len, &stride): (&u64, &i64)| {
        (len == 1 || stride == expected).then_some(expected * len as i64)
    };
    axes.try_fold(1, step).is_some()
}

/// Whether the pixels of each channel of an image are whole aligned vectors of four.
fn has_vectors(view: &View) -> bool {
    let pixels: u64 = view.shape[SPACE..].iter().product();
    is_dense_from(view, SPACE)
        && pixels.is_multiple_of(4)
        && view.offset.is_multiple_of(4 * u64::from(view.width))
        && (0..SPACE).all(|axis| view.shape[axis] == 1 || view.strides[axis] % 4 == 0)
}

fn pack(
    planner: &mut Planner<'_>,
    piece: &mut Piece,
    operand: usize,
    slot: &mut Option<Memory>,
) -> Result<(), PlanError> {
    let view = piece.view(operand);
    let memory = planner.reuse_scratch(slot, view.count() * u64::from(view.width));
    let packed = View::contiguous(memory, 0, view.width, &view.shape);
    copy(planner, &packed, view)?;
    piece.replace(operand, packed);
    Ok(())
}

/// The digits of `k` as a channel and a tap of the weights `w`.
fn digits(mut k: u64, w: &View) -> SmallVec<[u32; 4]> {
    let mut digits = SmallVec::new();
    for &len in w.shape[SPACE..].iter().rev() {
        digits.insert(0, (k % len) as u32);
        k /= len;
    }
    digits.insert(0, k as u32);
    digits
}

fn plan_piece(
    planner: &mut Planner<'_>,
    mut piece: Piece,
    slides: &[Slide],
    scratch: &mut Scratch,
) -> Result<(), PlanError> {
    let (y, x, w) = (piece.view(Y), piece.view(X), piece.view(W));
    let (item, taps) = (carrier(piece.dtype(Y)), &w.shape[SPACE..]);
    let shape = Shape {
        groups: y.shape[1],
        rows: y.shape[2],
        columns: y.shape[0] * y.shape[SPACE..].iter().product::<u64>(),
        k: w.shape[2..].iter().product(),
        item,
        // The other form keeps a bit for each tap along each axis.
        is_along_k: taps.iter().sum::<u64>() > 32 || taps.last() > y.shape.last(),
        units: units::of(planner.target, [X, W].map(|input| piece.operand(input))),
    };
    let accumulates = piece.start(b'i') > 0;
    let Choice { method, chunk_len } = forms::choose(planner.target, shape, accumulates)?;
    let results = y.count();

    let last = x.shape.len() - 1;
    let has_channels_last = x.shape[last] > 1 && x.strides[last].unsigned_abs() > 4;
    match method {
        Method::Tiled(_) if has_channels_last => pack(planner, &mut piece, X, &mut scratch.input)?,
        Method::Cooperative(_) => {
            units::pack(planner, &mut piece, X, &mut scratch.input)?;
            units::pack(planner, &mut piece, W, &mut scratch.weights)?;
        }
        _ => {}
    }
    if !is_dense_from(piece.view(W), 2) {
        pack(planner, &mut piece, W, &mut scratch.weights)?;
    }
    let k: u64 = piece.view(W).shape[2..].iter().product();
    let chunks = k.div_ceil(chunk_len);

    // One kernel serves with and without a bias, for which any input can stand in.
    let has_bias = piece.operands[BIAS].is_some() && !accumulates;
    if piece.operands[BIAS].is_none() {
        let mut stand_in = piece.operand(W).clone();
        (stand_in.view.shape, stand_in.view.strides) = ([1, 1][..].into(), [0, 0][..].into());
        piece.operands[BIAS] = Some(stand_in);
    }
    // Each chunk of k gives results of its own. Summing those in a fixed order, rather than with
    // atomics, keeps the total the same on every run.
    let sum = (chunks > 1 || accumulates).then(|| {
        let width = item.size() as u32;
        let memory =
            planner.reuse_scratch(&mut scratch.partials, chunks * results * u64::from(width));
        let partials = |shape: &[u64], is_written| Operand {
            view: View::contiguous(memory, 0, width, shape),
            dtype: item,
            is_written,
        };
        let mut layered = piece.view(Y).shape.clone();
        layered[0] *= chunks;
        let y = piece.operands[Y].replace(partials(&layered, true));
        let bias = piece.operands[BIAS].clone();
        Piece::of([y, Some(partials(&[chunks, results], false)), bias])
    });

    let w = piece.view(W);
    let mut fields = SmallVec::<[u32; 24]>::from_slice(&[
        shape.columns as u32,
        k as u32,
        chunk_len as u32,
        (has_bias && sum.is_none()).into(),
    ]);
    for slide in slides {
        fields.extend([slide.start, slide.stride, slide.dilation].map(|field| field as u32));
    }
    let slowdown = if item == DType::F64 { 32 } else { 1 };
    let bytes = (chunks * results + piece.view(X).count() + w.count()) * u64::from(w.width);
    match method {
        Method::Tiled(tile) => {
            let is_aligned = |axis: usize| w.shape[axis] == 1 || w.strides[axis] % 4 == 0;
            let form = Form::Tiled {
                tile,
                is_along_k: shape.is_along_k,
                is_vector: piece.dtype(W) == DType::F32
                    && shape.k.is_multiple_of(4)
                    && w.offset.is_multiple_of(16)
                    && is_aligned(0)
                    && is_aligned(1),
            };
            fields.extend(digits(tile.depth.into(), w));
            let tiles = tile.count(shape.rows, shape.columns) * shape.groups;
            let cost = bytes + tiles * tile.area() * shape.k * slowdown / 8;
            piece.launch(planner, form, &fields, (tiles * chunks, cost))?;
        }
        Method::Cooperative(tile) => {
            let stores_vectors = has_vectors(piece.view(Y));
            let form = Form::Cooperative {
                tile,
                stores_vectors,
            };
            fields.extend(digits(u64::from(tile.depth) / UNIT, w));
            let tiles = tile.count(shape.rows, shape.columns) * shape.groups;
            let cost = bytes + tiles * tile.area() * k / 4;
            piece.launch(planner, form, &fields, (tiles * chunks, cost))?;
        }
        Method::Direct(lanes) => {
            fields.extend(digits(lanes.count, w));
            fields.extend(lanes.params());
            let groups = results.div_ceil(lanes.teams) * chunks;
            let cost = bytes + results * shape.k * 4;
            piece.launch(planner, Form::Direct, &fields, (groups, cost))?;
        }
    }
    let Some(sum) = sum else { return Ok(()) };
    let walk = Walk {
        lines: results,
        steps: chunks.div_ceil(4),
        is_along_memory: false,
    };
    let lanes = walk.lanes(THREADS as u16, tuning::of(planner.target).cores);
    let [lane_bits, lanes_adjacent] = lanes.params();
    let fields = [
        has_bias.into(),
        accumulates.into(),
        lane_bits,
        lanes_adjacent,
    ];
    let work = (results.div_ceil(lanes.teams), (chunks + 1) * results * 4);
    sum.launch(planner, Form::Sum, &fields, work)
}
