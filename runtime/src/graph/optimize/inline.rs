//! Computing an elementwise result inside the elementwise steps that read it.

use std::borrow::Cow;

use smallvec::smallvec;
use wycl_shaders::{DType, Elementwise, Expression, Leaf, View};

use super::formulas::{Merger, result_dtype};
use super::program::Program;
use super::views::{buffer_of, compose, distinct_bytes, is_contiguous, is_whole, moving_axes};
use crate::buffer::Operand;
use crate::op::Builtin;
use crate::queue::CommandKind;

/// A dispatch takes about as long as moving this many bytes, and a byte as this many operations.
pub(super) const LAUNCH_BYTES: u64 = 1 << 20;
pub(super) const OPERATIONS_PER_BYTE: u64 = 8;
/// What reading across the lines of the cache costs, as a factor.
const STRIDED_PENALTY: u64 = 4;
const MAX_READERS: usize = 4;

/// `builtin` as a formula. Copies and fills know no type, and take `dtype` if it has their width.
fn as_formula(
    builtin: &Builtin<Operand>,
    dtype: Option<DType>,
) -> Option<Cow<'_, Elementwise<Operand>>> {
    let (dst, input) = match builtin {
        Builtin::Elementwise(operation) => return Some(Cow::Borrowed(operation)),
        Builtin::Copy { dst, src } => (dst, Leaf::View(src.clone())),
        Builtin::Fill { dst, pattern } => (dst, Leaf::Scalar(*pattern)),
        _ => return None,
    };
    let dtype = dtype.filter(|dtype| dtype.size() == dst.view.width as usize)?;
    Some(Cow::Owned(Elementwise {
        expression: Expression::conversion(dtype, dtype),
        inputs: smallvec![input],
        dst: dst.clone(),
    }))
}

/// In bytes moved.
fn cost(builtin: &Builtin<Operand>) -> u64 {
    let mut bytes = LAUNCH_BYTES;
    builtin.map(|operand| bytes = bytes.saturating_add(distinct_bytes(&operand.view)));
    let Builtin::Elementwise(Elementwise {
        expression,
        inputs,
        dst,
    }) = builtin
    else {
        return bytes;
    };
    let step_of = |view: &View| {
        let pairs = moving_axes(&dst.view).zip(moving_axes(view));
        pairs
            .min_by_key(|pair| pair.0.1.abs())
            .map_or(0, |pair| pair.1.1.abs())
    };
    let strided = Leaf::views(inputs).filter(|input| step_of(&input.view) > step_of(&dst.view));
    let arithmetic = dst
        .view
        .count()
        .saturating_mul(expression.operations().into());
    strided
        .map(|input| (STRIDED_PENALTY - 1) * distinct_bytes(&input.view))
        .fold(
            bytes.saturating_add(arithmetic / OPERATIONS_PER_BYTE),
            u64::saturating_add,
        )
}

/// `reader`, with `writer` in place of each input from the buffer `written`.
fn merged(
    writer: &Builtin<Operand>,
    written: &Operand,
    reader: &Builtin<Operand>,
) -> Option<Builtin<Operand>> {
    let given = as_formula(writer, None).map(|writer| result_dtype(&writer.expression));
    let (reader, mut merger) = (as_formula(reader, given)?, Merger::default());
    let result = merger.append(&reader.expression, |merger, number, dtype| {
        let part = match &reader.inputs[number] {
            Leaf::View(part) if buffer_of(part) == buffer_of(written) => part,
            other => return merger.leaf(other, dtype),
        };
        let writer = as_formula(writer, Some(dtype))?;
        let keeps_positions = is_whole(part)
            && [written, part, &reader.dst]
                .iter()
                .all(|x| is_contiguous(&x.view));
        if result_dtype(&writer.expression) != dtype
            || writer.expression.has_position() && !keeps_positions
        {
            return None;
        }
        merger.append(&writer.expression, |merger, number, dtype| {
            match &writer.inputs[number] {
                Leaf::View(source) => merger.leaf(
                    &Leaf::View(compose(source, &written.view, &part.view)?),
                    dtype,
                ),
                scalar => merger.leaf(scalar, dtype),
            }
        })
    })?;
    merger.finish(result, &reader.dst).map(Builtin::Elementwise)
}

fn inline(program: &mut Program<'_>, index: usize) -> Option<()> {
    let writer = program.builtin(index)?;
    let (Builtin::Elementwise(Elementwise { dst, .. })
    | Builtin::Copy { dst, .. }
    | Builtin::Fill { dst, .. }) = writer
    else {
        return None;
    };
    is_whole(dst).then_some(())?;
    let readers = program.only_readers(buffer_of(dst), index, MAX_READERS)?;
    program
        .can_postpone(index, *readers.last()?)
        .then_some(())?;
    let (mut apart, mut together, mut steps) = (cost(writer), 0u64, Vec::new());
    for &user in &readers {
        let reader = program.builtin(user)?;
        let merged = merged(writer, dst, reader)?;
        (apart, together) = (
            apart.saturating_add(cost(reader)),
            together.saturating_add(cost(&merged)),
        );
        steps.push(program.try_step(CommandKind::Elementwise, merged)?);
    }
    (together <= apart).then(|| {
        program.remove(index);
        (readers.into_iter().zip(steps)).for_each(|(user, step)| program.replace(user, step));
    })
}

pub(super) fn fuse(program: &mut Program<'_>) {
    // A value with several readers may have one left when the first round has joined those.
    for _ in 0..2 {
        for index in 0..program.len() {
            inline(program, index);
        }
    }
}
