//! Formulas and reductions along the rows of arrays, as one kernel: a softmax, for example.

use std::array;
use std::sync::Arc;

use minijinja::{Value, context};
use smallvec::SmallVec;

use super::operands::{MAX_OPERANDS, Operands};
use super::{Form, Fused, require};
use crate::builtin::array::formula::{named_formula, plain_nodes};
use crate::builtin::array::reduce::combination;
use crate::builtin::array::{THREADS, walk};
use crate::builtin::lanes::Walk;
use crate::builtin::launch::{Launch, Params};
use crate::builtin::nest::{Axis, Nest, Place, count};
use crate::builtin::{template, tuning};
use crate::scalar::value_type;
use crate::{DType, Expression, PlanError, Planner, ScanOp, Shader, View};

/// The elements of a row that a lane should hold, and the most that it may.
const SHARE: [u64; 2] = [16, 32];
/// The most operations that a kernel spells out, which bounds the time to compile it.
const MAX_OPERATIONS: u64 = 1 << 14;

/// Where an input of a [`RowStage`] comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RowSource {
    /// The one of [`Rows::inputs`] at this position.
    Input(usize),
    /// The next of [`Rows::scalars`].
    Scalar,
    /// The bits of the result of an earlier stage.
    Stage(usize),
}

/// What a [`RowStage`] gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Span {
    /// A value for each element.
    Element,
    /// A value for each row, from inputs that are the same all along it.
    Row,
    /// For each row, the combination of the values of its elements, as this type.
    Total(ScanOp, DType),
}

/// One operation of [`Rows`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RowStage {
    /// Its position is the index along the row.
    pub expression: Expression,
    /// One for each input of the expression.
    pub sources: SmallVec<[RowSource; 4]>,
    /// What it gives.
    pub span: Span,
    /// Whether that goes to the next of [`Rows::outputs`].
    pub is_stored: bool,
}

/// Stages that run in turn on each row.
///
/// All views have one shape, whose last axis runs along a row. Those of values for whole rows have
/// the stride zero there. No output shares a buffer with another view.
#[derive(Clone, Debug)]
pub struct Rows<V> {
    /// What is done.
    pub stages: Vec<RowStage>,
    /// The arrays that are read.
    pub inputs: Vec<V>,
    /// Elements, each in its first bytes.
    pub scalars: Vec<[u8; 16]>,
    /// The arrays that are written.
    pub outputs: Vec<V>,
}

impl<V> Rows<V> {
    /// Converts the operands, the inputs first.
    pub fn map<U>(&self, mut f: impl FnMut(&V) -> U) -> Rows<U> {
        Rows {
            stages: self.stages.clone(),
            inputs: self.inputs.iter().map(&mut f).collect(),
            scalars: self.scalars.clone(),
            outputs: self.outputs.iter().map(f).collect(),
        }
    }
}

impl RowStage {
    fn item(&self) -> DType {
        self.expression.dtype(self.expression.result())
    }
}

/// A specialisation of `fused/rows.wgsl`. Its operands are the outputs, and then the inputs.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Kernel {
    stages: Vec<RowStage>,
    operands: Operands,
    lanes: u64,
    /// Each lane holds `items` runs of `count` elements.
    items: u64,
    count: u64,
    rank: u8,
}

/// How the lanes combine values of the type `item`.
fn total_context(op: ScanOp, item: DType) -> Value {
    let own = context! { item => item.name() };
    // Integer keys compare in one instruction, where floats with their NaN take a dozen.
    let function = match (op, item) {
        (ScanOp::Max, DType::F32) => "maximum",
        (ScanOp::Min, DType::F32) => "minimum",
        _ => {
            let [combine, identity] = combination(op, item);
            return context! { combine, identity, type => value_type(item), enter => "", leave => "", ..own };
        }
    };
    let (enter, leave) = (
        format!("{function}_key_f32"),
        format!("{function}_of_key_f32"),
    );
    context! { combine => "max", identity => "u32", type => "u32", enter, leave, ..own }
}

impl Kernel {
    pub fn source(&self) -> Result<String, PlanError> {
        let first_input = self.stages.iter().filter(|stage| stage.is_stored).count();
        let (mut scalars, mut outputs) = (0usize.., 0usize..);
        let mut is_loaded = [false; MAX_OPERANDS];
        let mut stages = Vec::new();
        for (number, stage) in self.stages.iter().enumerate() {
            let mut loads = Vec::new();
            let source = |source: &RowSource| match *source {
                RowSource::Input(input) => {
                    let number = first_input + input;
                    loads.extend(
                        (!std::mem::replace(&mut is_loaded[number], true)).then_some(number),
                    );
                    context! { kind => "Operand", number }
                }
                RowSource::Scalar => context! { kind => "Scalar", number => scalars.next() },
                RowSource::Stage(number) => context! { kind => "Stage", number },
            };
            let sources: Vec<Value> = stage.sources.iter().map(source).collect();
            let (dtype, total) = match stage.span {
                Span::Total(op, dtype) => (dtype, Some(total_context(op, stage.item()))),
                _ => (stage.item(), None),
            };
            let has_plain_form = stage.span != Span::Row && plain_nodes(&stage.expression) > 0;
            stages.push(context! {
                sources, loads, total, has_plain_form,
                dtype => dtype.name(),
                formula => named_formula(&format!("formula{number}"), &stage.expression, has_plain_form),
                has_position => stage.expression.has_position(),
                is_wide => stage.span == Span::Element,
                output => stage.is_stored.then(|| outputs.next()).flatten(),
            });
        }
        let context = context! {
            stages,
            lanes => self.lanes,
            items => self.items,
            count => self.count,
            rank => self.rank,
            threads => THREADS,
            ..self.operands.context()
        };
        template::render("fused/rows.wgsl", context)
    }
}

/// Plans `operation`, which is not empty.
pub fn rows(planner: &mut Planner<'_>, operation: &Rows<View>) -> Result<(), PlanError> {
    let Rows {
        stages,
        inputs,
        scalars,
        outputs,
    } = operation;
    let views: Vec<_> = outputs.iter().chain(inputs).collect();
    require(!outputs.is_empty(), "an output")?;
    require(
        views.len() <= MAX_OPERANDS.min(planner.target.max_bindings as usize),
        "fewer arrays",
    )?;
    let all: [_; MAX_OPERANDS] = array::from_fn(|i| *views.get(i).unwrap_or(&views[0]));
    let last = views[0].shape.len() - 1;
    let across = (0..last).map(|axis| Axis::of(all, axis));
    let nest = Nest::new(all.map(Place::of), &[Axis::of(all, last)], across);
    let (len, across) = (nest.axes[0].len, &nest.axes[1..]);
    let rows = count(across);
    require(
        rows <= 1 << 31 && nest.fits(planner),
        "arrays that each fit a binding",
    )?;

    let count = if len.is_multiple_of(4) { 4 } else { 1 };
    let walk = Walk {
        lines: rows,
        steps: len / count,
        is_along_memory: true,
    };
    let busy = walk.lanes(THREADS as u16, tuning::of(planner.target).busy_groups);
    let lanes = (len.div_ceil(SHARE[0]).next_power_of_two()).clamp(busy.count, THREADS);
    let items = walk.steps.div_ceil(lanes);
    require(items * count <= SHARE[1], "shorter rows")?;
    let wide = stages.iter().filter(|stage| stage.span != Span::Row);
    let operations: u64 = wide
        .map(|stage| u64::from(stage.expression.operations()))
        .sum();
    require(
        operations * items * count <= MAX_OPERATIONS,
        "fewer operations",
    )?;
    let totals = (stages.iter()).filter(|stage| matches!(stage.span, Span::Total(..)));
    let shared: u64 = totals
        .map(|stage| THREADS * stage.item().size() as u64)
        .sum();
    require(
        shared <= planner.target.max_workgroup_bytes.into(),
        "fewer reductions",
    )?;

    let (mut params, mut operands) = (Params::new(&[rows as u32, len as u32]), Operands::default());
    let leaves =
        (stages.iter()).flat_map(|stage| stage.sources.iter().zip(stage.expression.input_dtypes()));
    for ((_, dtype), bytes) in leaves
        .filter(|leaf| *leaf.0 == RowSource::Scalar)
        .zip(scalars)
    {
        operands.add_scalar(&mut params, bytes, dtype.size());
    }
    let (bindings, origins): (Vec<_>, Vec<_>) = (0..views.len())
        .map(|number| operands.add_buffer(&mut params, (planner, &nest), number < outputs.len()))
        .unzip();
    let rank = walk::rank(across.len(), 0);
    params.walk(&origins, across, rank);

    let kernel = Kernel {
        stages: stages.clone(),
        operands,
        lanes,
        items,
        count,
        rank,
    };
    let bytes: u64 = views.iter().map(|view| u64::from(view.width)).sum();
    Launch {
        kernel: Shader::Fused(Fused(Arc::new(Form::Rows(kernel)))),
        bindings: &bindings,
        params,
        groups: rows.div_ceil(THREADS / lanes),
        cost: rows * len * (bytes + operations / 16),
    }
    .plan(planner)
}
