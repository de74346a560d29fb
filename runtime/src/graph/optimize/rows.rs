//! Joining reductions along the last axis with the elementwise steps around them.

use smallvec::SmallVec;
use wycl_shaders::fused::{RowSource, RowStage, Rows, Span};
use wycl_shaders::{Expression, Leaf, Reduce, View};

use super::program::Program;
use super::views::{buffer_of, is_same, moving_axes};
use crate::buffer::Operand;
use crate::op::Builtin;
use crate::queue::CommandKind;

const MAX_STAGES: usize = 32;

/// The lengths of the axes that number the rows, and then that of a row. None is one.
type Shape = SmallVec<[u64; 4]>;

fn shape_of(view: &View) -> Shape {
    moving_axes(view).map(|axis| axis.0).collect()
}

/// The shape of the source of a reduction along its last axis alone.
fn frame_of(reduce: &Reduce<Operand>) -> Option<Shape> {
    let (src, dst) = (&reduce.src.view.shape, &reduce.dst.view.shape);
    let last = src.iter().rposition(|&len| len > 1)?;
    (!src.contains(&0) && src[..last] == dst[..last] && dst[last] == 1)
        .then(|| shape_of(&reduce.src.view))
}

/// Steps that have joined so far.
struct Group {
    shape: Shape,
    rows: Rows<Operand>,
    /// For each stage: its step, where that wrote, and whether it uses an earlier stage.
    members: Vec<(usize, Operand, bool)>,
}

impl Group {
    /// `operand` in the shape of the group, which has one more axis if it has a value for each row.
    fn framed(&self, operand: &Operand) -> Option<Operand> {
        let mut strides: SmallVec<[i64; 4]> =
            moving_axes(&operand.view).map(|axis| axis.1).collect();
        match shape_of(&operand.view) {
            _ if operand.view.count() == 0 => return None,
            shape if shape == self.shape => {}
            shape if shape[..] == self.shape[..self.shape.len() - 1] => strides.push(0),
            _ => return None,
        }
        // Rows that lie across memory are better served by the kernels that follow memory.
        (strides.last()?.abs() <= 1).then(|| Operand {
            access: operand.access.clone(),
            view: View {
                shape: self.shape.clone(),
                strides,
                ..operand.view.clone()
            },
        })
    }

    fn last_writer(&self, buffer: u64) -> Option<usize> {
        (self.members.iter()).rposition(|member| buffer_of(&member.1) == buffer)
    }

    fn source(&mut self, leaf: Leaf<&Operand>) -> Option<RowSource> {
        let input = match leaf {
            Leaf::View(input) => self.framed(input)?,
            Leaf::Scalar(bytes) => {
                self.rows.scalars.push(bytes);
                return Some(RowSource::Scalar);
            }
        };
        if let Some(stage) = self.last_writer(buffer_of(&input)) {
            return is_same(&self.members[stage].1, &input).then_some(RowSource::Stage(stage));
        }
        let known = self
            .rows
            .inputs
            .iter()
            .position(|known| is_same(known, &input));
        Some(RowSource::Input(known.unwrap_or_else(|| {
            self.rows.inputs.push(input);
            self.rows.inputs.len() - 1
        })))
    }

    /// After a refusal the group is of no further use.
    fn add(&mut self, index: usize, builtin: &Builtin<Operand>) -> Option<()> {
        let (expression, leaves, dst, span): (Expression, Vec<_>, _, _) = match builtin {
            Builtin::Elementwise(formula) if !formula.expression.has_position() => {
                let is_wide = shape_of(&formula.dst.view) == self.shape;
                let leaves = formula.inputs.iter().map(|leaf| match leaf {
                    Leaf::View(view) => Leaf::View(view),
                    Leaf::Scalar(bytes) => Leaf::Scalar(*bytes),
                });
                (
                    formula.expression,
                    leaves.collect(),
                    &formula.dst,
                    if is_wide { Span::Element } else { Span::Row },
                )
            }
            Builtin::Reduce(reduce) if frame_of(reduce)? == self.shape => {
                let leaves = std::iter::once(&reduce.src)
                    .chain(&reduce.extra)
                    .map(Leaf::View);
                (
                    reduce.expression,
                    leaves.collect(),
                    &reduce.dst,
                    Span::Total(reduce.op, reduce.dtype),
                )
            }
            _ => return None,
        };
        let sources: SmallVec<[_; 4]> = leaves
            .into_iter()
            .map(|leaf| self.source(leaf))
            .collect::<Option<_>>()?;
        let dst = self.framed(dst)?;
        let is_input = self
            .rows
            .inputs
            .iter()
            .any(|input| buffer_of(input) == buffer_of(&dst));
        let earlier = self.last_writer(buffer_of(&dst));
        if is_input || earlier.is_some_and(|stage| !is_same(&self.members[stage].1, &dst)) {
            return None;
        }
        let is_linked = sources
            .iter()
            .any(|source| matches!(source, RowSource::Stage(_)));
        self.rows.stages.push(RowStage {
            expression,
            sources,
            span,
            is_stored: false,
        });
        self.members.push((index, dst, is_linked));
        Some(())
    }

    /// The longest start of `steps` that joins.
    fn of(program: &Program<'_>, shape: &Shape, steps: &[usize]) -> Self {
        let rows = Rows {
            stages: Vec::new(),
            inputs: Vec::new(),
            scalars: Vec::new(),
            outputs: Vec::new(),
        };
        let mut group = Self {
            shape: shape.clone(),
            rows,
            members: Vec::new(),
        };
        let refused = (steps.iter()).position(|&index| {
            program
                .builtin(index)
                .and_then(|step| group.add(index, step))
                .is_none()
        });
        refused.map_or(group, |count| Self::of(program, shape, &steps[..count]))
    }

    /// The operation, which stores only what is needed after its last step.
    fn finish(mut self, program: &Program<'_>, last: usize) -> Builtin<Operand> {
        for (stage, (_, dst, _)) in self.members.iter().enumerate() {
            if self.last_writer(buffer_of(dst)) == Some(stage)
                && !program.is_dead_after(buffer_of(dst), last)
            {
                self.rows.stages[stage].is_stored = true;
                self.rows.outputs.push(dst.clone());
            }
        }
        Builtin::Rows(self.rows)
    }
}

/// The step `seed`, after the elementwise steps right before it that lead to it.
fn leading_steps(program: &Program<'_>, seed: usize, reduce: &Reduce<Operand>) -> Vec<usize> {
    let mut needed: Vec<_> = std::iter::once(&reduce.src)
        .chain(&reduce.extra)
        .map(buffer_of)
        .collect();
    let mut steps = vec![seed];
    for index in (seed.saturating_sub(MAX_STAGES / 2)..seed)
        .rev()
        .filter(|&index| program.is_present(index))
    {
        match program.builtin(index) {
            Some(Builtin::Elementwise(formula)) if needed.contains(&buffer_of(&formula.dst)) => {
                needed.extend(Leaf::views(&formula.inputs).map(buffer_of));
                steps.insert(0, index);
            }
            _ => break,
        }
    }
    steps
}

/// Fuses as much as it can around the reduction at `seed`.
fn fuse_around(program: &mut Program<'_>, seed: usize) -> Option<()> {
    let Builtin::Reduce(reduce) = program.builtin(seed)? else {
        return None;
    };
    let (shape, mut steps) = (frame_of(reduce)?, leading_steps(program, seed, reduce));
    while Group::of(program, &shape, &steps).members.len() < steps.len() {
        steps.remove(0);
    }
    let least = Some(steps.len()).filter(|&len| len > 0)?;
    let following = (seed + 1..program.len())
        .take(2 * MAX_STAGES)
        .filter(|&index| program.is_present(index));
    steps.extend(following.take(MAX_STAGES - least));

    let longest = Group::of(program, &shape, &steps).members;
    let mut counts = (least..=longest.len())
        .rev()
        .filter(|&count| longest[count - 1].2);
    let (count, step) = counts.find_map(|count| {
        let rows = Group::of(program, &shape, &steps[..count]).finish(program, steps[count - 1]);
        Some((count, program.try_step(CommandKind::Reduce, rows)?))
    })?;
    steps[..count]
        .iter()
        .for_each(|&index| program.remove(index));
    program.replace(steps[count - 1], step);
    Some(())
}

pub(super) fn fuse(program: &mut Program<'_>) {
    for seed in 0..program.len() {
        fuse_around(program, seed);
    }
}
