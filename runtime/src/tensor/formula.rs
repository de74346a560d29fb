//! Building an elementwise expression over tensors and scalars, and submitting it.

use smallvec::SmallVec;
use wycl_shaders::{Binary, DType, Elementwise, Expression, Leaf, Step, Unary};

use super::Tensor;
use super::layout::{Shape, common_shape};
use crate::error::{Result, error};
use crate::op::Builtin;
use crate::queue::draft::Action;
use crate::queue::{CommandKind, Event, Queue};
use crate::scalar::Scalar;

/// An operand of an elementwise function.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Input<'a> {
    /// It is broadcast against the other operands.
    Tensor(&'a Tensor),
    /// It takes the type of the tensors, if that is of its kind or a later one.
    Scalar(Scalar),
}

impl<'a> From<&'a Tensor> for Input<'a> {
    fn from(tensor: &'a Tensor) -> Self {
        Self::Tensor(tensor)
    }
}

impl<T: Into<Scalar>> From<T> for Input<'_> {
    fn from(value: T) -> Self {
        Self::Scalar(value.into())
    }
}

/// The position of a node in an expression.
pub(super) type Term = u8;

/// Nodes whose types follow from those of their operands, which must suit the function.
pub(super) trait Terms {
    fn expression(&mut self) -> &mut Expression;

    fn cast(&mut self, x: Term, dtype: DType) -> Term {
        self.expression().cast(x, dtype)
    }

    fn unary(&mut self, function: Unary, x: Term) -> Term {
        let signature = function.signature(self.expression().dtype(x), true);
        let output = signature.expect("the caller has checked the type").output;
        self.expression().push(Step::Unary(function, x), output)
    }

    fn binary(&mut self, function: Binary, a: Term, b: Term) -> Term {
        let signature = function.signature(self.expression().dtype(a), true);
        let output = signature.expect("the caller has checked the type").output;
        self.expression().push(Step::Binary(function, a, b), output)
    }

    fn select(&mut self, condition: Term, a: Term, b: Term) -> Term {
        let dtype = self.expression().dtype(a);
        self.expression().push(Step::Select(condition, a, b), dtype)
    }

    fn position(&mut self) -> Term {
        self.expression().push(Step::Position, DType::I64)
    }
}

impl Terms for Expression {
    fn expression(&mut self) -> &mut Expression {
        self
    }
}

/// An expression and its inputs. Its last term is its result.
#[derive(Default)]
pub(super) struct Formula<'a> {
    expression: Expression,
    inputs: SmallVec<[Leaf<&'a Tensor>; 4]>,
}

impl Terms for Formula<'_> {
    fn expression(&mut self) -> &mut Expression {
        &mut self.expression
    }
}

/// The shape that all of `shapes` broadcast to.
pub(super) fn broadcast_shape<'a>(shapes: impl IntoIterator<Item = &'a [usize]>) -> Result<Shape> {
    shapes.into_iter().try_fold(Shape::new(), |so_far, shape| {
        common_shape(&so_far, shape).ok_or_else(|| {
            error!(
                Invalid,
                "the shapes {so_far:?} and {shape:?} do not broadcast"
            )
        })
    })
}

impl<'a> Formula<'a> {
    pub fn tensor(&mut self, tensor: &'a Tensor) -> Term {
        self.inputs.push(Leaf::View(tensor));
        self.expression.input(tensor.dtype)
    }

    pub fn scalar(&mut self, value: impl Into<Scalar>, dtype: DType) -> Result<Term> {
        self.inputs
            .push(Leaf::Scalar(value.into().to_bytes(dtype)?));
        Ok(self.expression.input(dtype))
    }

    /// `input`, converted to `dtype`.
    pub fn input(&mut self, input: impl Into<Input<'a>>, dtype: DType) -> Result<Term> {
        match input.into() {
            Input::Scalar(value) => self.scalar(value, dtype),
            Input::Tensor(tensor) => {
                let term = self.tensor(tensor);
                Ok(self.cast(term, dtype))
            }
        }
    }

    /// `function` of `a`, and of `value` in the type of `a`.
    pub fn with(&mut self, function: Binary, a: Term, value: impl Into<Scalar>) -> Result<Term> {
        let b = self.scalar(value, self.dtype(a))?;
        Ok(self.binary(function, a, b))
    }

    pub fn dtype(&self, term: Term) -> DType {
        self.expression.dtype(term)
    }

    pub fn result_dtype(&self) -> DType {
        self.dtype(self.expression.result())
    }

    fn tensors(&self) -> impl Iterator<Item = &'a Tensor> {
        self.inputs.iter().filter_map(|leaf| match leaf {
            Leaf::View(tensor) => Some(*tensor),
            Leaf::Scalar(_) => None,
        })
    }

    /// Converts the result to the type of `dst` and writes it there, on the first tensor's queue.
    pub fn write(mut self, dst: &Tensor) -> Result<Event> {
        self.cast(self.expression.result(), dst.dtype);
        let first = self.tensors().next().unwrap_or(dst);
        (self.expression.nodes().iter())
            .try_for_each(|node| first.device().check_dtype(node.dtype))?;
        let mut inputs = SmallVec::new();
        for leaf in &self.inputs {
            inputs.push(match *leaf {
                Leaf::Scalar(bytes) => Leaf::Scalar(bytes),
                Leaf::View(x) if x.shape() == dst.shape() => Leaf::View(x.operand(false)),
                Leaf::View(x) => Leaf::View(x.broadcast_to(dst.shape())?.operand(false)),
            });
        }
        let operation = Builtin::Elementwise(Elementwise {
            expression: self.expression,
            inputs,
            dst: dst.output()?,
        });
        first.submit(|group| group.set(CommandKind::Elementwise, Action::Builtin(operation)))
    }

    /// A new contiguous tensor of `shape` with the result.
    pub fn generate(self, queue: &Queue, shape: &[usize]) -> Result<Tensor> {
        let out = Tensor::zeros(queue, self.result_dtype(), shape)?;
        self.write(&out).map(|_| out)
    }

    /// A new tensor with the result, in the order in memory of the first operand that has its shape.
    pub fn evaluate(self) -> Result<Tensor> {
        let first = (self.tensors().next()).expect("the caller has checked that there is a tensor");
        let shape = broadcast_shape(self.tensors().map(Tensor::shape))?;
        let mut out = first.blank(self.result_dtype(), &shape)?;
        if let Some(model) = self.tensors().find(|x| x.shape() == &shape[..]) {
            out.layout.follow(&model.layout);
        }
        self.write(&out).map(|_| out)
    }
}
