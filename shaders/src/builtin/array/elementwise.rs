//! Elementwise formulas over strided operands.

use std::array;

use minijinja::context;
use smallvec::SmallVec;

use super::formula::{named_formula, plain_nodes};
use super::{FEW_ELEMENTS, THREADS, walk};
use crate::builtin::copy::copy;
use crate::builtin::launch::{Launch, Params};
use crate::builtin::nest::{Nest, count};
use crate::builtin::overlap::{access_bytes, disjoint, identical, scratch_like};
use crate::builtin::{Kernel, template};
use crate::scalar::link;
use crate::{Elementwise, Expression, Leaf, PlanError, Planner, Target, View};

const QUAD: u64 = 4;

/// How a kernel gets an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Access {
    /// From the parameters.
    Scalar,
    /// From the very elements that it writes.
    Own,
    /// One element at a time.
    Single,
    /// Four adjacent elements at once.
    Quad,
    /// One element for all four.
    Repeated,
}

type Accesses = [Access; Expression::MAX_INPUTS];

/// A specialisation of `array/elementwise.wgsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::builtin) struct Map {
    expression: Expression,
    accesses: Accesses,
    has_quads: bool,
    rank: u8,
}

impl Map {
    /// Whether arithmetic may set its speed. Memory sets that of a single operation.
    fn is_long(&self) -> bool {
        self.has_quads && plain_nodes(&self.expression) > 1
    }

    /// While some invocations compute, the others must keep enough loads in flight.
    fn items(&self) -> u64 {
        if self.is_long() { 2 } else { 1 }
    }

    pub fn source(&self, target: &Target) -> Result<String, PlanError> {
        let (mut operands, mut leaves) = (1, Vec::new());
        for (number, dtype) in self.expression.input_dtypes().enumerate() {
            let access = self.accesses[number];
            let is_bound = !matches!(access, Access::Scalar | Access::Own);
            let operand = if is_bound { operands } else { 0 };
            operands += usize::from(is_bound);
            let access = format!("{access:?}");
            leaves.push(context! { number, operand, access, width => dtype.size() });
        }
        let dtype = self.expression.dtype(self.expression.result());
        let has_plain_form = self.is_long();
        let context = context! {
            leaves,
            operands,
            dtype => dtype.name(),
            width => dtype.size(),
            has_plain_form,
            formula => named_formula("formula", &self.expression, has_plain_form),
            has_position => self.expression.has_position(),
            lanes => if self.has_quads { QUAD } else { 1 },
            items => self.items(),
            rank => self.rank,
            threads => THREADS,
        };
        link(
            &template::render("array/elementwise.wgsl", context)?,
            target,
        )
    }
}

/// Plans `operation`.
pub fn elementwise(
    planner: &mut Planner<'_>,
    operation: &Elementwise<View>,
) -> Result<(), PlanError> {
    let dst = &operation.dst;
    if dst.shape.contains(&0) {
        return Ok(());
    }
    let mut accesses = [Access::Scalar; Expression::MAX_INPUTS];
    let mut views = SmallVec::<[&View; 5]>::from_slice(&[dst]);
    for (number, leaf) in operation.inputs.iter().enumerate() {
        let Leaf::View(view) = leaf else { continue };
        if view.width == dst.width && identical(dst, view) {
            accesses[number] = Access::Own;
        } else if disjoint(dst, view, access_bytes(dst).max(access_bytes(view))) {
            accesses[number] = Access::Single;
            views.push(view);
        } else {
            let staged = scratch_like(planner, dst, view.width);
            copy(planner, &staged, view)?;
            let mut apart = operation.clone();
            apart.inputs[number] = Leaf::View(staged);
            return elementwise(planner, &apart);
        }
    }
    let job = Job {
        operation,
        accesses,
        operands: views.len(),
    };
    match views.len() {
        ..=3 => job.plan::<3>(planner, &views),
        _ => job.plan::<{ Expression::MAX_VIEWS + 1 }>(planner, &views),
    }
}

struct Job<'a> {
    operation: &'a Elementwise<View>,
    accesses: Accesses,
    /// The bindings. Further operands of a nest repeat the destination.
    operands: usize,
}

impl Job<'_> {
    fn plan<const N: usize>(
        &self,
        planner: &mut Planner<'_>,
        views: &[&View],
    ) -> Result<(), PlanError> {
        let nest = Nest::<N>::elementwise(array::from_fn(|i| *views.get(i).unwrap_or(&views[0])));
        nest.split(planner, &mut |planner, piece| {
            let is_wide = count(&piece.axes) >= FEW_ELEMENTS
                && piece.places[0].width <= 4
                && piece.axes[0].len >= QUAD
                && piece.is_aligned(0, 0, QUAD);
            if !is_wide {
                return self.launch(planner, piece, false);
            }
            let len = piece.axes[0].len;
            let body = len - len % QUAD;
            self.launch(planner, &piece.slice(0, 0..body), true)?;
            match body < len {
                true => self.launch(planner, &piece.slice(0, body..len), false),
                false => Ok(()),
            }
        })
    }

    fn launch<const N: usize>(
        &self,
        planner: &mut Planner<'_>,
        nest: &Nest<N>,
        has_quads: bool,
    ) -> Result<(), PlanError> {
        let Elementwise {
            expression,
            inputs,
            dst,
        } = self.operation;
        let elements = count(&nest.axes);
        let slots = if has_quads { elements / QUAD } else { elements };
        let mut params = Params::new(&[slots as u32]);
        if expression.has_position() {
            let position = (nest.places[0].offset - dst.offset) / u64::from(dst.width);
            params.extend([position as u32, (position >> 32) as u32]);
        }
        let (mut accesses, mut operand) = (self.accesses, 0);
        let mut moves_in_quads = [has_quads; N];
        for ((access, leaf), dtype) in accesses
            .iter_mut()
            .zip(inputs)
            .zip(expression.input_dtypes())
        {
            if let Leaf::Scalar(bytes) = leaf {
                let words = bytes
                    .as_chunks()
                    .0
                    .iter()
                    .map(|word| u32::from_le_bytes(*word));
                params.extend(words.take(dtype.size().div_ceil(4)));
            } else if *access == Access::Single && has_quads {
                operand += 1;
                match nest.axes[0].strides[operand] {
                    0 => *access = Access::Repeated,
                    _ if dtype.size() <= 4 && nest.is_aligned(operand, 0, QUAD) => {
                        *access = Access::Quad
                    }
                    step => params.extend([step as u32]),
                }
                moves_in_quads[operand] = *access == Access::Quad;
            }
        }

        let mut axes = nest.axes.clone();
        let (mut origins, mut bindings) = ([0; N], SmallVec::<[_; 5]>::new());
        for operand in 0..self.operands {
            let window = nest.window(planner, operand, operand == 0);
            origins[operand] = window.origin;
            bindings.push(window.binding);
            if has_quads {
                axes[0].strides[operand] *= QUAD as i64;
            }
            if moves_in_quads[operand] {
                origins[operand] /= QUAD as u32;
                axes.iter_mut()
                    .for_each(|axis| axis.strides[operand] /= QUAD as i64);
            }
        }
        if has_quads {
            axes[0].len /= QUAD;
        }
        axes.retain(|axis| axis.len > 1);
        let rank = walk::rank(axes.len(), elements);
        params.walk(&origins[..self.operands], &axes, rank);
        let bytes: u32 = nest.places[..self.operands]
            .iter()
            .map(|place| place.width)
            .sum();
        let kernel = Map {
            expression: *expression,
            accesses,
            has_quads,
            rank,
        };
        Launch {
            kernel: Kernel::Map(kernel),
            bindings: &bindings,
            params,
            groups: slots.div_ceil(THREADS * kernel.items()),
            cost: elements * u64::from(bytes + expression.operations() / 16),
        }
        .plan(planner)
    }
}
