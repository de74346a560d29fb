//! Layers that follow indices: embeddings and the negative log-likelihood.

use super::THREADS;
use super::pieces::{Axes, Piece};
use super::stage::Form;
use crate::{PlanError, Planner};

/// The most indices for one gradient of an embedding. One invocation may have to sum them all.
pub const MAX_RUN: usize = 1 << 15;

/// The most samples that one workgroup totals.
pub const MAX_SAMPLES: usize = 1 << 12;

/// What stands for no index.
const NONE: u32 = u32::MAX;

/// Plans `form` with an invocation for each element of the operand `counted`. The indices pick
/// along the axis `v`, of which each piece holds a part.
fn for_each(
    planner: &mut Planner<'_>,
    whole: Piece,
    (form, counted, axes): (Form, usize, Axes),
    skipped: Option<u32>,
) -> Result<(), PlanError> {
    whole.split(planner, axes, &mut |planner, piece| {
        let count = piece.view(counted).count();
        let fields = [
            count as u32,
            piece.start(b'v') as u32,
            skipped.unwrap_or(NONE),
        ];
        piece.launch(
            planner,
            form,
            &fields,
            (count.div_ceil(THREADS), count * 32),
        )
    })
}

pub(super) fn embedding(planner: &mut Planner<'_>, whole: Piece) -> Result<(), PlanError> {
    let axes = Axes {
        layer: "an embedding",
        letters: &["ij", "vj", "i"],
    };
    for_each(planner, whole, (Form::Embedding, 0, axes), None)
}

pub(super) fn embedding_gradient(
    planner: &mut Planner<'_>,
    whole: Piece,
    skipped: Option<u32>,
) -> Result<(), PlanError> {
    let axes = Axes {
        layer: "the gradient of an embedding",
        letters: &["vj", ".j", "", ""],
    };
    for_each(planner, whole, (Form::EmbeddingGradient, 1, axes), skipped)
}

pub(super) fn likelihoods(
    planner: &mut Planner<'_>,
    whole: Piece,
    ignored: Option<u32>,
) -> Result<(), PlanError> {
    let axes = Axes {
        layer: "a likelihood",
        letters: &["np", "np", "n.p", "np", ""],
    };
    for_each(planner, whole, (Form::Likelihoods, 3, axes), ignored)
}

pub(super) fn total_likelihood(
    planner: &mut Planner<'_>,
    whole: Piece,
    ignored: Option<u32>,
    divides: bool,
) -> Result<(), PlanError> {
    let axes = Axes {
        layer: "a likelihood",
        letters: &[""; 5],
    };
    whole.split(planner, axes, &mut |planner, piece| {
        let count = piece.view(3).count();
        let fields = [count as u32, divides.into(), ignored.unwrap_or(NONE)];
        piece.launch(planner, Form::TotalLikelihood, &fields, (1, count * 32))
    })
}

pub(super) fn likelihood_gradient(
    planner: &mut Planner<'_>,
    whole: Piece,
    ignored: Option<u32>,
) -> Result<(), PlanError> {
    let axes = Axes {
        layer: "the gradient of a likelihood",
        letters: &["n.p", "np", "np", "", ""],
    };
    for_each(planner, whole, (Form::LikelihoodGradient, 0, axes), ignored)
}
