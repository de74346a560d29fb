//! The inputs of a convolution on cooperative matrices, packed so that one load gets eight channels.
//!
//! To the rest of a convolution such a unit is one wide element.

use super::THREADS;
use super::forms::Units;
use super::pieces::{Operand, Piece};
use super::stage::Form;
use crate::builtin::matmul::cooperative::UNIT;
use crate::{DType, Memory, PlanError, Planner, Target, View};

/// The axis of the input channels, in images and in weights.
const CHANNELS: usize = 2;
const UNIT_BYTES: u64 = 2 * UNIT;

fn count(view: &View) -> u64 {
    let channels = view.shape[CHANNELS];
    view.count() / channels * channels.div_ceil(UNIT)
}

/// The image and the weights as units, if they hold `f16` and would still fit a binding each.
pub(super) fn of(target: &Target, inputs: [&Operand; 2]) -> Option<Units> {
    let [x, w] = inputs.map(|input| {
        (input.dtype == DType::F16)
            .then(|| count(&input.view))
            .filter(|units| units * UNIT_BYTES <= target.max_binding_bytes)
    });
    let rows: u64 = inputs[1].view.shape[..CHANNELS].iter().product();
    Some(Units {
        k: w? / rows,
        total: x? + w?,
    })
}

/// Replaces an operand by its units, which it puts in `slot`.
pub(super) fn pack(
    planner: &mut Planner<'_>,
    piece: &mut Piece,
    operand: usize,
    slot: &mut Option<Memory>,
) -> Result<(), PlanError> {
    let src = piece.operand(operand).clone();
    let (units, mut shape) = (count(&src.view), src.view.shape.clone());
    shape[CHANNELS] = shape[CHANNELS].div_ceil(UNIT);
    let memory = planner.reuse_scratch(slot, units * UNIT_BYTES);
    let view = View::contiguous(memory, 0, UNIT_BYTES as u32, &shape);
    piece.replace(operand, view.clone());
    let dst = Operand {
        view,
        dtype: DType::F16,
        is_written: true,
    };
    let work = (units.div_ceil(THREADS), 2 * units * UNIT_BYTES);
    Piece::of([Some(dst), Some(src)]).launch(planner, Form::Units, &[units as u32], work)
}
