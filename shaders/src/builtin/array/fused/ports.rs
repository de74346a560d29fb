//! Formulas inside the loads and stores of a reduction, a scan or a matrix product.
//!
//! The operation is planned as if the arrays in between existed. Each then gets a [`Splice`].

use std::array;
use std::sync::Arc;

use smallvec::SmallVec;

use super::operands::{MAX_OPERANDS, Operands};
use super::splice::{Kernel, Source, Splice, has_ports};
use super::{Form, Fused, require};
use crate::builtin::array::walk;
use crate::builtin::launch::Params;
use crate::builtin::nest::{Axis, Nest};
use crate::builtin::overlap::identical;
use crate::builtin::{self, tuning};
use crate::{
    Binding, DType, Dispatch, Expression, Extent, Leaf, Memory, PlanError, Planner, Reduce, ScanOp,
    ScanSpec, Shader, View,
};

/// The operation in the middle of a [`Ported`], as its own planner takes it.
#[derive(Clone, Copy, Debug)]
pub enum Core {
    /// The fields of a [`Reduce`]. Its inputs are the source, and `extra` if there is one.
    Reduce(Expression, ScanOp, DType),
    /// A scan.
    Scan(ScanSpec),
    /// A product of two inputs.
    Matmul(DType),
}

/// A formula, and the array between it and the core that is never stored.
#[derive(Clone, Debug)]
pub struct Port<V> {
    /// How the core sees that array.
    pub seen: View,
    /// How the formula sees it: each element once, and none left out.
    pub whole: View,
    /// It has no position. After the core, its first input is that array.
    pub expression: Expression,
    /// Its other inputs, in the shape of `whole`.
    pub inputs: SmallVec<[Leaf<V>; 2]>,
    /// After the core: where its results go.
    pub dst: Option<V>,
}

/// An operand of a [`Core`].
#[derive(Clone, Debug)]
pub enum Side<V> {
    /// An array.
    Stored(V),
    /// A formula.
    Computed(Box<Port<V>>),
}

/// An operation with formulas before or after it.
#[derive(Clone, Debug)]
pub struct Ported<V> {
    /// The operation.
    pub core: Core,
    /// What it reads.
    pub inputs: Vec<Side<V>>,
    /// What it writes.
    pub output: Side<V>,
}

impl<V> Ported<V> {
    /// Converts the operands, the inputs first.
    pub fn map<U>(&self, mut f: impl FnMut(&V) -> U) -> Ported<U> {
        let mut side = |side: &Side<V>| match side {
            Side::Stored(view) => Side::Stored(f(view)),
            Side::Computed(port) => Side::Computed(Box::new(Port {
                seen: port.seen.clone(),
                whole: port.whole.clone(),
                expression: port.expression,
                inputs: port.inputs.iter().map(|leaf| leaf.map(&mut f)).collect(),
                dst: port.dst.as_ref().map(&mut f),
            })),
        };
        Ported {
            core: self.core,
            inputs: self.inputs.iter().map(&mut side).collect(),
            output: side(&self.output),
        }
    }
}

/// A port, ready to enter any dispatch.
struct Prepared {
    splice: Splice,
    bindings: Vec<Binding>,
    /// They start with the position of the binding in the array.
    params: SmallVec<[u32; 16]>,
    cost: u64,
}

fn is_own(port: &Port<View>, view: &View) -> bool {
    (port.dst.as_ref()).is_some_and(|dst| dst.width == view.width && identical(dst, view))
}

fn prepare(planner: &Planner<'_>, port: &Port<View>) -> Result<Prepared, PlanError> {
    let whole = &port.whole;
    let (mut params, mut operands) = (Params::new(&[]), Operands::default());
    let mut views = Vec::from_iter(&port.dst);
    let mut sources = Vec::from_iter(port.dst.as_ref().map(|_| Source::Given));
    for (leaf, dtype) in port
        .inputs
        .iter()
        .zip(port.expression.input_dtypes().skip(sources.len()))
    {
        sources.push(match leaf {
            Leaf::Scalar(bytes) => {
                Source::Scalar(operands.add_scalar(&mut params, bytes, dtype.size()))
            }
            Leaf::View(view) if is_own(port, view) => Source::Operand(0),
            Leaf::View(view) => {
                views.push(view);
                Source::Operand(views.len() - 1)
            }
        });
    }
    require(
        (1..MAX_OPERANDS).contains(&views.len()),
        "a formula of one array or a few",
    )?;
    require(whole.count() <= 1 << 31, "fewer elements")?;

    // The array in between orders the axes, and then leaves the nest.
    let mut nest = Nest::<MAX_OPERANDS>::elementwise(array::from_fn(|i| match i {
        0 => whole,
        _ => *views.get(i - 1).unwrap_or(&views[0]),
    }));
    nest.places.copy_within(1.., 0);
    (nest.axes.iter_mut()).for_each(|axis| axis.strides.copy_within(1.., 0));
    if nest.axes.is_empty() {
        nest.axes.push(Axis::new(1, [0; MAX_OPERANDS]));
    }
    require(nest.fits(planner), "arrays that each fit a binding")?;

    let (bindings, origins): (Vec<_>, Vec<_>) = (0..views.len())
        .map(|number| {
            operands.add_buffer(
                &mut params,
                (planner, &nest),
                number == 0 && port.dst.is_some(),
            )
        })
        .unzip();
    let rank = walk::rank(nest.axes.len(), whole.count());
    params.walk(&origins, &nest.axes, rank);
    let mut params = params.into_words();
    params[1] = whole.count() as u32 - 1;
    let padding = params.len().next_multiple_of(4) - params.len();
    params.resize(params.len() + padding, 0);
    let bytes: u32 = views.iter().map(|view| view.width).sum();
    Ok(Prepared {
        splice: Splice {
            expression: port.expression,
            sources,
            operands,
            width: whole.width,
            has_runs: nest.axes[0].len.is_multiple_of(4),
            rank,
            padding,
        },
        bindings,
        params,
        cost: port
            .seen
            .count()
            .saturating_mul((bytes + port.expression.operations() / 16).into()),
    })
}

/// Invocations may run in any order, so none may write what another reads.
fn is_race_free(operation: &Ported<View>) -> bool {
    let written = match &operation.output {
        Side::Stored(view) => Some(view.memory),
        Side::Computed(port) => port.dst.as_ref().map(|dst| dst.memory),
    };
    let is_apart = |view: &View| Some(view.memory) != written;
    (operation.inputs.iter()).all(|side| match side {
        Side::Stored(view) => is_apart(view),
        Side::Computed(port) => Leaf::views(&port.inputs).all(is_apart),
    }) && match &operation.output {
        Side::Stored(_) => true,
        Side::Computed(port) => {
            Leaf::views(&port.inputs).all(|view| is_apart(view) || is_own(port, view))
        }
    }
}

/// Plans `operation`, which is not empty, as the whole of a plan.
pub fn ported(planner: &mut Planner<'_>, operation: &Ported<View>) -> Result<(), PlanError> {
    require(is_race_free(operation), "an output apart from its inputs")?;
    let (mut extents, mut ports) = (planner.operands.to_vec(), Vec::new());
    let sides = operation.inputs.iter().chain([&operation.output]);
    let views: Vec<_> = sides
        .map(|side| match side {
            Side::Stored(view) => view.clone(),
            Side::Computed(port) => {
                let memory = Memory::Operand(extents.len() as u32);
                let len = port.whole.count() * u64::from(port.whole.width);
                extents.push(Extent {
                    len,
                    segment: 1 << 62,
                });
                ports.push((memory, port));
                View {
                    memory,
                    ..port.seen.clone()
                }
            }
        })
        .collect();
    let mut inner = Planner::new(planner.target, &extents, planner.max_allocation);
    plan_core(&mut inner, operation.core, &views)?;

    let mut splices = vec![Vec::new(); inner.plan.dispatches.len()];
    for (memory, port) in ports {
        let prepared = prepare(planner, port)?;
        enter_port(&mut inner.plan.dispatches, &mut splices, memory, &prepared)?;
    }
    let max_cost = 2 * tuning::of(planner.target).max_dispatch_cost;
    for (dispatch, splices) in inner.plan.dispatches.iter_mut().zip(splices) {
        if let (&Shader::Builtin(core), false) = (&dispatch.shader, splices.is_empty()) {
            require(
                dispatch.bindings.len() <= planner.target.max_bindings as usize,
                "fewer arrays",
            )?;
            require(dispatch.cost <= max_cost, "less work")?;
            dispatch.shader =
                Shader::Fused(Fused(Arc::new(Form::Ported(Kernel { core, splices }))));
        }
    }
    planner.plan = inner.plan;
    Ok(())
}

fn plan_core(planner: &mut Planner<'_>, core: Core, views: &[View]) -> Result<(), PlanError> {
    match (core, views) {
        (Core::Reduce(expression, op, dtype), [src, extra @ .., dst]) => {
            let (src, extra, dst) = (src.clone(), extra.first().cloned(), dst.clone());
            builtin::reduce(
                planner,
                &Reduce {
                    expression,
                    op,
                    dtype,
                    src,
                    extra,
                    dst,
                },
            )
        }
        (Core::Scan(spec), [src, dst]) => builtin::scan(planner, dst, src, spec),
        (Core::Matmul(dtype), [a, b, dst]) => builtin::matmul(planner, dst, a, b, dtype),
        _ => Err(PlanError::Internal(format!(
            "{core:?} has {} operands",
            views.len()
        ))),
    }
}

/// Gives each dispatch that binds `memory` the bindings, parameters and splice of `port` instead.
fn enter_port(
    dispatches: &mut [Dispatch],
    splices: &mut [Vec<Splice>],
    memory: Memory,
    port: &Prepared,
) -> Result<(), PlanError> {
    let binds = |dispatch: &Dispatch| {
        dispatch
            .bindings
            .iter()
            .position(|bound| bound.memory == memory)
    };
    let users: Vec<_> = dispatches
        .iter()
        .filter(|dispatch| binds(dispatch).is_some())
        .collect();
    // The pieces of one launch differ only in their range of workgroups.
    let is_one_launch = users.windows(2).all(|pair| {
        pair[0].params[2..] == pair[1].params[2..] && pair[0].bindings == pair[1].bindings
    });
    require(
        is_one_launch || !port.splice.is_output(),
        "an output that is written at once",
    )?;
    let share = port.cost / users.len().max(1) as u64;

    for (dispatch, splices) in dispatches.iter_mut().zip(splices) {
        let Some(position) = binds(dispatch) else {
            continue;
        };
        let width = port.splice.width;
        let is_open = matches!(dispatch.shader, Shader::Builtin(core) if has_ports(core, width));
        require(is_open, "another kernel at its core")?;
        let mut splice = port.splice.clone();
        splice.operands.buffers[0].binding = position as u32;
        for (binding, operand) in
            (dispatch.bindings.len() as u32..).zip(&mut splice.operands.buffers[1..])
        {
            operand.binding = binding;
        }
        let replaced = std::mem::replace(&mut dispatch.bindings[position], port.bindings[0]);
        require(binds(dispatch).is_none(), "an array that is bound once")?;
        dispatch.bindings.extend_from_slice(&port.bindings[1..]);
        dispatch.params.insert_from_slice(2, &port.params);
        dispatch.params[2] = (replaced.offset / u64::from(width)) as u32;
        dispatch.cost = dispatch.cost.saturating_add(share);
        splices.push(splice);
    }
    Ok(())
}
