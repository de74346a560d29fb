//! Elementwise operations as plain data.

use std::hash::{Hash, Hasher};

use smallvec::SmallVec;

use crate::{Binary, DType, Function, Unary};

/// How a [`Node`] gets its value. Operands are the positions of earlier nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// The one of [`Elementwise::inputs`] at this position. Each input has one such node.
    Input(u8),
    /// As `I64`, the element's position in a destination that is contiguous.
    Position,
    /// The operand, converted to the type of the node.
    Cast(u8),
    /// A function whose signature takes the type of the operand to that of the node.
    Unary(Unary, u8),
    /// Likewise, of two operands of one type.
    Binary(Binary, u8, u8),
    /// The second operand where the first, a `Bool`, is true, and else the third.
    Select(u8, u8, u8),
    /// The random number of a counter and a seed that lies below a bound, where zero stands for
    /// 2^64. All are 64-bit integers.
    Random(u8, u8, u8),
}

/// One value of an [`Expression`], wrapped or rounded to its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    /// Where it comes from.
    pub step: Step,
    /// Its type.
    pub dtype: DType,
}

/// A formula for one element, of which the last node is the result.
///
/// It has a fixed capacity, so that building one and finding its kernel allocate nothing.
#[derive(Clone, Copy)]
pub struct Expression {
    nodes: [Node; Self::MAX_NODES],
    len: u8,
    inputs: u8,
}

impl Expression {
    /// The most nodes.
    pub const MAX_NODES: usize = 32;
    /// The most inputs, scalars included.
    pub const MAX_INPUTS: usize = 12;
    /// The most inputs that are views.
    pub const MAX_VIEWS: usize = 6;

    /// Its one input of the type `from`, as `to`.
    pub fn conversion(from: DType, to: DType) -> Self {
        let mut expression = Self::default();
        let input = expression.input(from);
        expression.cast(input, to);
        expression
    }

    /// Whether it uses [`Step::Position`].
    pub fn has_position(&self) -> bool {
        self.nodes().iter().any(|node| node.step == Step::Position)
    }

    /// Roughly how many arithmetic operations an element takes.
    pub fn operations(&self) -> u32 {
        let of_node = |node: &Node| match node.step {
            Step::Unary(function, x) => function.operations(self.dtype(x)),
            Step::Binary(function, x, _) => function.operations(self.dtype(x)),
            Step::Random(..) => 200,
            _ => 2,
        };
        self.nodes().iter().map(of_node).sum()
    }

    /// The nodes, each after its operands.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes[..self.len.into()]
    }

    /// The type of the node at `position`.
    pub fn dtype(&self, position: u8) -> DType {
        self.nodes()[usize::from(position)].dtype
    }

    /// The position of the last node.
    pub fn result(&self) -> u8 {
        self.len - 1
    }

    /// The type of each input, in order.
    pub fn input_dtypes(&self) -> impl Iterator<Item = DType> {
        let inputs = (self.nodes().iter()).filter(|node| matches!(node.step, Step::Input(_)));
        inputs.map(|node| node.dtype)
    }

    /// Appends a node and returns its position. Panics past [`Self::MAX_NODES`].
    pub fn push(&mut self, step: Step, dtype: DType) -> u8 {
        self.nodes[usize::from(self.len)] = Node { step, dtype };
        self.len += 1;
        self.result()
    }

    /// Appends the node of the next input. Panics past [`Self::MAX_INPUTS`].
    pub fn input(&mut self, dtype: DType) -> u8 {
        assert!(usize::from(self.inputs) < Self::MAX_INPUTS);
        self.inputs += 1;
        self.push(Step::Input(self.inputs - 1), dtype)
    }

    /// The node at `position` if it has the type `dtype`, else a new one that converts it.
    pub fn cast(&mut self, position: u8, dtype: DType) -> u8 {
        if self.dtype(position) == dtype {
            position
        } else {
            self.push(Step::Cast(position), dtype)
        }
    }
}

impl Default for Expression {
    fn default() -> Self {
        let unused = Node {
            step: Step::Input(0),
            dtype: DType::Bool,
        };
        Self {
            nodes: [unused; Self::MAX_NODES],
            len: 0,
            inputs: 0,
        }
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.nodes() == other.nodes()
    }
}

impl Eq for Expression {}

impl Hash for Expression {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // One word for each node, since every submission hashes its kernel.
        for node in self.nodes() {
            let step = match node.step {
                Step::Input(input) => [0, input, 0, 0],
                Step::Position => [1, 0, 0, 0],
                Step::Cast(x) => [2, x, 0, 0],
                Step::Unary(function, x) => [3, function as u8, x, 0],
                Step::Binary(function, a, b) => [4, function as u8, a, b],
                Step::Select(a, b, c) => [5, a, b, c],
                Step::Random(a, b, c) => [6, a, b, c],
            };
            state.write_u64(u64::from(u32::from_le_bytes(step)) << 8 | node.dtype as u64);
        }
    }
}

impl std::fmt::Debug for Expression {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.nodes().fmt(f)
    }
}

/// An input of an elementwise operation.
#[derive(Clone, Debug)]
pub enum Leaf<V> {
    /// Elements in the shape of the destination, with strides of zero where they are broadcast.
    View(V),
    /// One element, in the first bytes.
    Scalar([u8; 16]),
}

impl<V> Leaf<V> {
    /// Its view, if it has one.
    pub fn view(&self) -> Option<&V> {
        match self {
            Self::View(view) => Some(view),
            Self::Scalar(_) => None,
        }
    }

    /// The views among `leaves`.
    pub fn views(leaves: &[Self]) -> impl Iterator<Item = &V> {
        leaves.iter().filter_map(Self::view)
    }

    /// Converts its view, if it has one.
    pub fn map<U>(&self, f: impl FnOnce(&V) -> U) -> Leaf<U> {
        match self {
            Self::View(view) => Leaf::View(f(view)),
            Self::Scalar(bytes) => Leaf::Scalar(*bytes),
        }
    }
}

/// Sets each element of `dst` to the value of `expression`, as if all inputs were read first.
#[derive(Clone, Debug)]
pub struct Elementwise<V> {
    /// Its result has the type of `dst`.
    pub expression: Expression,
    /// At most [`Expression::MAX_VIEWS`] of them are views.
    pub inputs: SmallVec<[Leaf<V>; 2]>,
    /// It may be empty, and may overlap the inputs in any way.
    pub dst: V,
}

impl<V> Elementwise<V> {
    /// Converts the operands, the inputs first.
    pub fn map<U>(&self, mut f: impl FnMut(&V) -> U) -> Elementwise<U> {
        Elementwise {
            expression: self.expression,
            inputs: self.inputs.iter().map(|leaf| leaf.map(&mut f)).collect(),
            dst: f(&self.dst),
        }
    }
}
