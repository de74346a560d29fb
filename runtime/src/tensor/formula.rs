//! Building an elementwise expression over tensors and scalars, and submitting it.

use std::hash::Hash;

use smallvec::SmallVec;
use wycl_shaders::{Binary, DType, Elementwise, Expression, Function, Leaf, Step, Unary};

use super::Tensor;
use super::layout::{Shape, common_shape};
use crate::buffer::Operand;
use crate::error::{Result, error};
use crate::op::Builtin;
use crate::queue::draft::Action;
use crate::queue::{CommandGroup, CommandKind, Event, Pattern, Queue};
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
    pub(super) expression: Expression,
    pub(super) inputs: SmallVec<[Leaf<&'a Tensor>; 4]>,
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

impl Tensor {
    #[inline]
    fn describe<'a>(&'a self, pattern: &mut Pattern<'a>) {
        pattern.push((self.shape().len() as u64) << 8 | self.dtype as u64);
        pattern.push(self.offset() as u64);
        for (&len, &stride) in self.shape().iter().zip(self.strides()) {
            pattern.push(len as u64);
            pattern.push(stride as u64);
        }
        pattern.push_buffer(&self.resource);
    }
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
        Leaf::views(&self.inputs).copied()
    }

    /// Converts the result to the type of `dst` and writes it there, on the first tensor's queue.
    pub fn write(self, dst: &Tensor) -> Result<Event> {
        let first = self.tensors().next().unwrap_or(dst);
        let group = |group: &mut CommandGroup| {
            let operation = Builtin::Elementwise(self.operation(dst)?);
            group.set(CommandKind::Elementwise, Action::Builtin(operation))
        };
        let mut pattern = Pattern::default();
        pattern.push(self.expression.nodes().len() as u64);
        self.expression.hash(&mut pattern);
        for leaf in &self.inputs {
            match *leaf {
                Leaf::View(tensor) => tensor.describe(&mut pattern),
                Leaf::Scalar(bytes) => {
                    let bits = u128::from_le_bytes(bytes);
                    // No tensor starts so.
                    [u64::MAX, bits as u64, (bits >> 64) as u64]
                        .into_iter()
                        .for_each(|word| pattern.push(word));
                }
            }
        }
        dst.describe(&mut pattern);
        (first.queue.repeat(&mut pattern, group)?).map_or_else(|| first.submit(group), Ok)
    }

    /// What [`Formula::write`] submits.
    pub(super) fn operation(&self, dst: &Tensor) -> Result<Elementwise<Operand>> {
        let mut expression = self.expression;
        expression.cast(expression.result(), dst.dtype);
        let first = self.tensors().next().unwrap_or(dst);
        (expression.nodes().iter()).try_for_each(|node| first.device().check_dtype(node.dtype))?;
        let mut inputs = SmallVec::new();
        for leaf in &self.inputs {
            inputs.push(match *leaf {
                Leaf::Scalar(bytes) => Leaf::Scalar(bytes),
                Leaf::View(x) if x.shape() == dst.shape() => Leaf::View(x.operand(false)),
                Leaf::View(x) => Leaf::View(x.broadcast_to(dst.shape())?.operand(false)),
            });
        }
        Ok(Elementwise {
            expression,
            inputs,
            dst: dst.output()?,
        })
    }

    /// A new contiguous tensor of `shape` with the result.
    pub fn generate(self, queue: &Queue, shape: &[usize]) -> Result<Tensor> {
        let out = Tensor::zeros(queue, self.result_dtype(), shape)?;
        self.write(&out).map(|_| out)
    }

    /// A new tensor with the result, in the order in memory of the first operand that has its shape.
    pub fn evaluate(self) -> Result<Tensor> {
        let out = self.blank_result()?;
        self.write(&out).map(|_| out)
    }

    /// The tensor that [`Formula::evaluate`] fills.
    pub(super) fn blank_result(&self) -> Result<Tensor> {
        let first = (self.tensors().next()).expect("the caller has checked that there is a tensor");
        let shape = broadcast_shape(self.tensors().map(Tensor::shape))?;
        let mut out = first.blank(self.result_dtype(), &shape)?;
        if let Some(model) = self.tensors().find(|x| x.shape() == &shape[..]) {
            out.layout.follow(&model.layout);
        }
        Ok(out)
    }
}
