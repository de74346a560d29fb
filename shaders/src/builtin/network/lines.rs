//! Softmax and layer normalisation: a team of lanes passes over each line a few times.

use super::pieces::{Axes, Piece};
use super::stage::Form;
use super::{Line, THREADS, number};
use crate::builtin::lanes::{Lanes, Walk};
use crate::builtin::tuning;
use crate::{PlanError, Planner};

/// The longest line. Beyond it, reductions that share a line among workgroups are faster.
pub const MAX_LINE: usize = 1 << 18;

/// The most elements for one lane.
const MAX_SHARE: u64 = 4096;

/// Plans `form` for lines along the last axis of the operand `x`.
fn launch(
    planner: &mut Planner<'_>,
    piece: &Piece,
    (form, x): (Form, usize),
    fields: [u32; 3],
) -> Result<(), PlanError> {
    let x = piece.view(x);
    let along = x.shape.len() - 1;
    let (len, step) = (x.shape[along], x.strides[along].unsigned_abs());
    let is_nearer =
        |axis: usize| x.shape[axis] > 1 && (1..step).contains(&x.strides[axis].unsigned_abs());
    let walk = Walk {
        lines: x.count() / len,
        steps: len.div_ceil(4),
        is_along_memory: !(0..along).any(is_nearer),
    };
    let lanes = walk.lanes(THREADS as u16, tuning::of(planner.target).busy_groups);
    // The later passes find a short share in the cache.
    let share = if walk.is_along_memory { 32 } else { MAX_SHARE };
    let count = (lanes.count).max(len.div_ceil(share).next_power_of_two().min(THREADS));
    let lanes = Lanes {
        count,
        teams: THREADS / count,
        ..lanes
    };
    let ([lane_bits, lanes_adjacent], [low, high, first_row]) = (lanes.params(), fields);
    let fields = [
        walk.lines as u32,
        lane_bits,
        lanes_adjacent,
        low,
        high,
        first_row,
    ];
    let work = (walk.lines.div_ceil(lanes.teams), x.count() * 24);
    piece.launch(planner, form, &fields, work)
}

pub(super) fn softmax(
    planner: &mut Planner<'_>,
    whole: Piece,
    line: Line,
    scale: f64,
    first_row: u32,
) -> Result<(), PlanError> {
    let axes = Axes {
        layer: "a softmax",
        letters: &["abr"; 3],
    };
    let [low, high] = number(scale, whole.dtype(0));
    whole.split(planner, axes, &mut |planner, piece| {
        let fields = [low, high, first_row + piece.start(b'r') as u32];
        launch(planner, &piece, (Form::Softmax(line), 1), fields)
    })
}

pub(super) fn layer_norm(
    planner: &mut Planner<'_>,
    whole: Piece,
    epsilon: f64,
) -> Result<(), PlanError> {
    let axes = Axes {
        layer: "a layer normalisation",
        letters: &["r", "r", "r", "r", "", ""],
    };
    let [low, high] = number(epsilon, whole.dtype(0));
    whole.split(planner, axes, &mut |planner, piece| {
        launch(planner, &piece, (Form::LayerNorm, 3), [low, high, 0])
    })
}
