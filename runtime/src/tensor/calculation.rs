//! Formulas that a binding has typed by rules of its own.

use smallvec::SmallVec;
use wycl_shaders::{Elementwise, Expression, Leaf};

use super::Tensor;
use super::formula::Formula;
use crate::error::{Result, ensure};
use crate::op::Builtin;
use crate::queue::CommandKind;
use crate::queue::draft::Action;

/// The most calculations in one command.
const MAX_GROUP: usize = 16;
/// The most bytes that they write, as all that a command uses must be on the device at once.
const MAX_GROUP_BYTES: usize = 16 << 20;
/// What a buffer takes of a memory limit, at least.
const SMALLEST_BLOCK: u64 = 256;

/// An expression and its inputs, of which at least one is a tensor.
#[derive(Default)]
pub struct Calculation {
    /// It has room for one more node, which converts the result to the type of the output.
    pub expression: Expression,
    /// One for each input of the expression, of that input's type.
    pub inputs: SmallVec<[Leaf<Tensor>; 3]>,
    /// Where the result goes, if not to a new tensor.
    pub output: Option<Tensor>,
}

impl Calculation {
    fn formula(&self) -> Result<Formula<'_>> {
        let inputs = self.inputs.iter().map(|leaf| match leaf {
            Leaf::View(tensor) => Leaf::View(tensor),
            Leaf::Scalar(bytes) => Leaf::Scalar(*bytes),
        });
        let has_tensor = Leaf::views(&self.inputs).next().is_some();
        ensure!(has_tensor, Invalid, "a formula needs a tensor");
        Ok(Formula {
            expression: self.expression,
            inputs: inputs.collect(),
        })
    }

    /// Submits it, and returns the new tensor if it has no output.
    pub fn run(&self) -> Result<Option<Tensor>> {
        match &self.output {
            Some(output) => self.formula()?.write(output).map(|_| None),
            None => self.formula()?.evaluate().map(Some),
        }
    }

    /// Runs them in turn on one device, with as few commands as it can, and returns their outputs.
    /// Nothing is submitted unless the shapes of all are right.
    pub fn run_each(all: &[Self]) -> Result<Vec<Tensor>> {
        let mut outputs = Vec::with_capacity(all.len());
        let mut groups = Vec::<Vec<Elementwise<_>>>::new();
        let (mut bytes, mut held) = (0, 0);
        for calculation in all {
            let formula = calculation.formula()?;
            let output = (calculation.output.clone()).map_or_else(|| formula.blank_result(), Ok)?;
            let (operation, size) = (
                formula.operation(&output)?,
                output.len() * output.dtype.size(),
            );
            let used = Leaf::views(&calculation.inputs).chain([&output]);
            let buffers: u64 = used
                .map(|x| x.resource.memory.len.max(SMALLEST_BLOCK))
                .sum();
            (bytes, held) = (bytes + size, held + buffers);
            let limit = output.device().stream()?.backend.memory_limit();
            let open = groups.last_mut().filter(|group| {
                group.len() < MAX_GROUP
                    && bytes <= MAX_GROUP_BYTES
                    && held <= limit / 2
                    && group[0].expression == operation.expression
            });
            match open {
                Some(group) => group.push(operation),
                None => {
                    groups.push(vec![operation]);
                    (bytes, held) = (size, buffers);
                }
            }
            outputs.push(output);
        }
        for operations in groups {
            let action = Action::Builtin(Builtin::Each(operations));
            outputs[0].submit(|group| group.set(CommandKind::Elementwise, action))?;
        }
        Ok(outputs)
    }
}
