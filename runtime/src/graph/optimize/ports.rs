//! Computing elementwise steps inside the reduction, scan or product that they feed or follow.

use wycl_shaders::fused::{Core, Port, Ported, Side};
use wycl_shaders::{Elementwise, Leaf};

use super::formulas::{Merger, result_dtype};
use super::inline::{LAUNCH_BYTES, OPERATIONS_PER_BYTE};
use super::program::Program;
use super::views::{buffer_of, distinct_bytes, is_same, is_whole};
use crate::buffer::Operand;
use crate::op::Builtin;
use crate::queue::CommandKind;

/// A product reads each element of a factor once for this many rows or columns of the other.
const REUSE: u64 = 64;
/// A product spells its formulas out many times, so longer ones would take long to compile.
const MAX_PRODUCT_OPERATIONS: u32 = 256;

fn as_ported(builtin: &Builtin<Operand>) -> Option<Ported<Operand>> {
    let (core, inputs, dst) = match builtin {
        Builtin::Ported(ported) => return Some(Ported::clone(ported)),
        Builtin::Scan { dst, src, spec } => (Core::Scan(*spec), [Some(src), None], dst),
        Builtin::Matmul { dst, a, b, dtype } => (Core::Matmul(*dtype), [Some(a), Some(b)], dst),
        Builtin::Reduce(reduce) => (
            Core::Reduce(reduce.expression, reduce.op, reduce.dtype),
            [Some(&reduce.src), reduce.extra.as_ref()],
            &reduce.dst,
        ),
        _ => return None,
    };
    let inputs = inputs
        .into_iter()
        .flatten()
        .cloned()
        .map(Side::Stored)
        .collect();
    (dst.view.count() > 0).then(|| Ported {
        core,
        inputs,
        output: Side::Stored(dst.clone()),
    })
}

/// The formula of the step `index`, if it can be a port of `core`.
fn formula_at<'a>(
    program: &'a Program<'_>,
    index: usize,
    core: Core,
) -> Option<&'a Elementwise<Operand>> {
    let Builtin::Elementwise(formula) = program.builtin(index)? else {
        return None;
    };
    let is_long =
        matches!(core, Core::Matmul(_)) && formula.expression.operations() > MAX_PRODUCT_OPERATIONS;
    (!is_long && !formula.expression.has_position()).then_some(formula)
}

/// The one step that reads `written`, if the step `index` that writes it can become part of that.
fn only_reader(program: &Program<'_>, index: usize, written: &Operand) -> Option<usize> {
    let reader = *program
        .only_readers(buffer_of(written), index, 1)?
        .first()?;
    (is_whole(written) && program.can_postpone(index, reader)).then_some(reader)
}

fn join(
    program: &mut Program<'_>,
    earlier: usize,
    later: usize,
    ported: Ported<Operand>,
) -> Option<()> {
    let kind = match ported.core {
        Core::Reduce(..) => CommandKind::Reduce,
        Core::Scan(_) => CommandKind::Scan,
        Core::Matmul(_) => CommandKind::Matmul,
    };
    let step = program.try_step(kind, Builtin::Ported(Box::new(ported)))?;
    program.remove(earlier);
    program.replace(later, step);
    Some(())
}

/// Joins the core at `index` and the formula that takes its result.
fn epilogue(program: &mut Program<'_>, index: usize) -> Option<()> {
    let mut ported = as_ported(program.builtin(index)?)?;
    let Side::Stored(written) = &ported.output else {
        return None;
    };
    let reader = only_reader(program, index, written)?;
    let formula = formula_at(program, reader, ported.core)?;
    let is_result = |input: &Operand| buffer_of(input) == buffer_of(written);
    let leaves = formula.inputs.iter().zip(formula.expression.input_dtypes());
    let (first, dtype) =
        { leaves }.find(|leaf| matches!(leaf.0, Leaf::View(input) if is_result(input)))?;
    let whole = first.view()?;
    (is_whole(whole) && whole.view.width == written.view.width).then_some(())?;

    let mut merger = Merger::default();
    merger.leaf(first, dtype)?;
    let result = merger.append(&formula.expression, |merger, number, own| {
        match &formula.inputs[number] {
            Leaf::View(input) if is_result(input) && !(is_same(input, whole) && own == dtype) => {
                None
            }
            leaf => merger.leaf(leaf, own),
        }
    })?;
    let Elementwise {
        expression,
        mut inputs,
        dst,
    } = merger.finish(result, &formula.dst)?;
    inputs.remove(0);
    let (seen, whole) = (written.view.clone(), whole.view.clone());
    ported.output = Side::Computed(Box::new(Port {
        seen,
        whole,
        expression,
        inputs,
        dst: Some(dst),
    }));
    join(program, index, reader, ported)
}

/// How often the core of `ported` loads each element of the view of its input `number`.
fn loads(ported: &Ported<Operand>, number: usize) -> u64 {
    let shape = match (&ported.core, &ported.output) {
        (Core::Matmul(_), Side::Stored(dst)) => &dst.view.shape,
        (Core::Matmul(_), Side::Computed(port)) => &port.seen.shape,
        _ => return 1,
    };
    shape[shape.len() - 1 - number].div_ceil(REUSE)
}

/// Joins the formula at `index` and the core that takes its result.
fn prologue(program: &mut Program<'_>, index: usize) -> Option<()> {
    let Builtin::Elementwise(Elementwise { dst: written, .. }) = program.builtin(index)? else {
        return None;
    };
    let reader = only_reader(program, index, written)?;
    let mut ported = as_ported(program.builtin(reader)?)?;
    let formula = formula_at(program, index, ported.core)?;
    let width = result_dtype(&formula.expression).size() as u32;

    let mut evaluations = 0u64;
    for number in 0..ported.inputs.len() {
        let seen = match &ported.inputs[number] {
            Side::Stored(input) if buffer_of(input) == buffer_of(written) => input.view.clone(),
            _ => continue,
        };
        (seen.width == width && seen.count() > 0).then_some(())?;
        evaluations =
            evaluations.saturating_add(seen.count().saturating_mul(loads(&ported, number)));
        ported.inputs[number] = Side::Computed(Box::new(Port {
            seen,
            whole: written.view.clone(),
            expression: formula.expression,
            inputs: formula.inputs.clone(),
            dst: None,
        }));
    }
    // Another port must not be left reading the result.
    let ports = program.builtin(reader).and_then(as_ported)?;
    let is_read_by = |side: &Side<Operand>| matches!(side, Side::Computed(port) if Leaf::views(&port.inputs).any(|input| buffer_of(input) == buffer_of(written)));
    (!ports.inputs.iter().chain([&ports.output]).any(is_read_by)).then_some(())?;

    let each = u64::from(formula.expression.operations()) / OPERATIONS_PER_BYTE
        + Leaf::views(&formula.inputs).count() as u64;
    let repeated = evaluations
        .saturating_sub(written.view.count())
        .saturating_mul(each);
    (repeated <= LAUNCH_BYTES + 2 * distinct_bytes(&written.view)).then_some(())?;
    join(program, index, reader, ported)
}

pub(super) fn fuse(program: &mut Program<'_>) {
    // An epilogue computes each element once, so it has the first claim on a formula.
    for pass in [epilogue, prologue] {
        for index in 0..program.len() {
            pass(program, index);
        }
    }
}
