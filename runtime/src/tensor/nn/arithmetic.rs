//! Formulas of floats, written with operators.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Neg, Sub};

use wycl_shaders::scalar::carrier;
use wycl_shaders::{Binary, DType, Unary};

use crate::error::Result;
use crate::tensor::Tensor;
use crate::tensor::formula::{Formula, Term, Terms};

/// A term of the formula that is being written.
#[derive(Clone, Copy)]
pub(super) struct Real<'f, 'a> {
    formula: &'f RefCell<Formula<'a>>,
    term: Term,
}

/// What a [`Real`] combines with: another, or a constant.
pub(super) trait Operand<'f, 'a> {
    fn beside(self, other: Real<'f, 'a>) -> Term;
}

impl<'f, 'a> Operand<'f, 'a> for Real<'f, 'a> {
    fn beside(self, _: Self) -> Term {
        self.term
    }
}

impl<'f, 'a> Operand<'f, 'a> for f64 {
    fn beside(self, other: Real<'f, 'a>) -> Term {
        let mut formula = other.formula.borrow_mut();
        let dtype = formula.dtype(other.term);
        (formula.scalar(self, dtype)).expect("a float type takes any float")
    }
}

impl<'f, 'a> Real<'f, 'a> {
    pub fn map(self, function: Unary) -> Self {
        let term = self.formula.borrow_mut().unary(function, self.term);
        Self { term, ..self }
    }

    pub fn with(self, function: Binary, other: impl Operand<'f, 'a>) -> Self {
        let other = other.beside(self);
        let term = self.formula.borrow_mut().binary(function, self.term, other);
        Self { term, ..self }
    }

    /// `then` where it is above `limit`, and else `otherwise`.
    pub fn above(
        self,
        limit: f64,
        then: impl Operand<'f, 'a>,
        otherwise: impl Operand<'f, 'a>,
    ) -> Self {
        let condition = self.with(Binary::Greater, limit).term;
        let (then, otherwise) = (then.beside(self), otherwise.beside(self));
        let term = self.formula.borrow_mut().select(condition, then, otherwise);
        Self { term, ..self }
    }

    pub fn sigmoid(self) -> Self {
        ((-self).map(Unary::Exp) + 1.0).map(Unary::Reciprocal)
    }

    /// `ln(1 + exp(self))`, with no overflow.
    pub fn softplus(self) -> Self {
        self.with(Binary::LogAddExp, 0.0)
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $function:ident),*) => {$(
        impl<'f, 'a, T: Operand<'f, 'a>> $operator<T> for Real<'f, 'a> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.with(Binary::$function, other)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide);

impl Neg for Real<'_, '_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.map(Unary::Negative)
    }
}

/// A new tensor of `dtype` with `value` of the elements of `inputs`, which are widened and broadcast.
/// `value` returns the last term that it makes.
pub(super) fn evaluate<'a, const N: usize>(
    dtype: DType,
    inputs: [&'a Tensor; N],
    value: impl for<'f> FnOnce([Real<'f, 'a>; N]) -> Real<'f, 'a>,
) -> Result<Tensor> {
    let formula = RefCell::new(Formula::default());
    let reals = inputs.map(|input| {
        let term = formula.borrow_mut().tensor(input);
        let term = formula.borrow_mut().cast(term, carrier(dtype));
        Real {
            formula: &formula,
            term,
        }
    });
    let result = value(reals).term;
    let mut formula = formula.into_inner();
    formula.cast(result, dtype);
    formula.evaluate()
}
