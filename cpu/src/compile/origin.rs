//! Recovers the index that a user wrote from the one that `wycl-wgsl` made of it, for reports.
//!
//! An index into a buffer argument arrives moved to its position in the binding, as one of
//! `min(index, OUTSIDE) + start` and `select(OUTSIDE, position, index < len)`.

use naga::{BinaryOperator as Binary, Expression, Handle, Literal, MathFunction, Scalar};

use super::Compiler;
use super::value::Address;
use crate::Error;
use crate::program::{OUTSIDE, Origin};

type Expr = Handle<Expression>;

enum Limit {
    Start(Expr),
    Len(Expr),
}

impl<'m> Compiler<'m> {
    /// What to report for element `position` of a buffer's array, if that has one of the two forms.
    pub fn origin(&mut self, array: Address<'m>, position: Expr) -> Result<Option<Origin>, Error> {
        let Some((mut index, limit)) = self
            .unadapt(position)
            .filter(|_| array.shape.len().is_none())
        else {
            return Ok(None);
        };
        let (moved, written) = (self.scalar(position)?, self.scalar(index)?);
        let shift = self
            .code
            .binary(Binary::Subtract, Scalar::U32, moved, written);
        let len = match limit {
            Limit::Len(len) => self.scalar(len)?,
            Limit::Start(start) => {
                let (whole, start) = (self.length(array), self.scalar(start)?);
                self.code
                    .binary(Binary::Subtract, Scalar::U32, whole, start)
            }
        };
        if let Expression::As { expr, .. } | Expression::Bitcast { expr, .. } =
            self.frame.expressions[index]
            && self.scalar_type(expr)? == Scalar::I32
        {
            index = expr;
        }
        let (value, scalar) = (self.scalar(index)?, self.scalar_type(index)?);
        let index = self.code.convert(value, scalar, Scalar::I64);
        Ok(Some(Origin { index, len, shift }))
    }

    fn unadapt(&self, position: Expr) -> Option<(Expr, Limit)> {
        let expressions = self.frame.expressions;
        let is_outside = |e: Expr| expressions[e] == Expression::Literal(Literal::U32(OUTSIDE));
        match expressions[position] {
            Expression::Binary {
                op: Binary::Add,
                left,
                right,
            } => match expressions[left] {
                Expression::Math {
                    fun: MathFunction::Min,
                    arg,
                    arg1: Some(most),
                    ..
                } if is_outside(most) => Some((arg, Limit::Start(right))),
                _ => None,
            },
            Expression::Select {
                condition, reject, ..
            } if is_outside(reject) => match expressions[condition] {
                Expression::Binary {
                    op: Binary::Less,
                    left,
                    right,
                } => Some((left, Limit::Len(right))),
                _ => None,
            },
            _ => None,
        }
    }
}
