//! Putting expressions together, each value once.

use smallvec::SmallVec;
use wycl_shaders::{DType, Elementwise, Expression, Leaf, Node, Step};

use super::views::is_same;
use crate::buffer::Operand;

/// A growing expression. Each method gives the position of a node, or `None` if there is no room.
#[derive(Default)]
pub(super) struct Merger {
    expression: Expression,
    inputs: SmallVec<[Leaf<Operand>; 2]>,
}

impl Merger {
    fn find(&self, is_wanted: impl Fn(&Node) -> bool) -> Option<u8> {
        (self.expression.nodes().iter().position(is_wanted)).map(|position| position as u8)
    }

    fn has_room(&self) -> bool {
        self.expression.nodes().len() < Expression::MAX_NODES
    }

    pub fn leaf(&mut self, leaf: &Leaf<Operand>, dtype: DType) -> Option<u8> {
        let is_equal = |known: &Leaf<Operand>| match (known, leaf) {
            (Leaf::View(a), Leaf::View(b)) => is_same(a, b),
            (Leaf::Scalar(a), Leaf::Scalar(b)) => a[..dtype.size()] == b[..dtype.size()],
            _ => false,
        };
        self.find(|node| node.dtype == dtype && matches!(node.step, Step::Input(input) if is_equal(&self.inputs[usize::from(input)])))
            .or_else(|| {
                let all = self.inputs.iter().chain([leaf]);
                let views = all.filter(|leaf| matches!(leaf, Leaf::View(_))).count();
                let fits = self.inputs.len() < Expression::MAX_INPUTS && views <= Expression::MAX_VIEWS;
                (fits && self.has_room()).then(|| {
                    self.inputs.push(leaf.clone());
                    self.expression.input(dtype)
                })
            })
    }

    /// Adds `expression`. `input` adds what stands for each of its inputs, given its number and type.
    pub fn append(
        &mut self,
        expression: &Expression,
        mut input: impl FnMut(&mut Self, usize, DType) -> Option<u8>,
    ) -> Option<u8> {
        let mut places = SmallVec::<[u8; Expression::MAX_NODES]>::new();
        for &Node { step, dtype } in expression.nodes() {
            let at = |operand: u8| places[usize::from(operand)];
            let step = match step {
                Step::Input(number) => {
                    places.push(input(self, number.into(), dtype)?);
                    continue;
                }
                Step::Position => Step::Position,
                Step::Cast(x) => Step::Cast(at(x)),
                Step::Unary(function, x) => Step::Unary(function, at(x)),
                Step::Binary(function, a, b) => Step::Binary(function, at(a), at(b)),
                Step::Select(a, b, c) => Step::Select(at(a), at(b), at(c)),
                Step::Random(a, b, c) => Step::Random(at(a), at(b), at(c)),
            };
            let known = self.find(|node| *node == Node { step, dtype });
            places.push(
                known.or_else(|| self.has_room().then(|| self.expression.push(step, dtype)))?,
            );
        }
        places.last().copied()
    }

    /// The operation that writes the node `result`, which must be the last, to `dst`.
    pub fn finish(self, result: u8, dst: &Operand) -> Option<Elementwise<Operand>> {
        (result == self.expression.result()).then(|| Elementwise {
            expression: self.expression,
            inputs: self.inputs,
            dst: dst.clone(),
        })
    }
}

pub(super) fn result_dtype(expression: &Expression) -> DType {
    expression.dtype(expression.result())
}
