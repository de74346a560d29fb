//! Expressions that a translator or a driver gets wrong, in forms that all of them get right.

use naga::{BinaryOperator, Expression, Literal, MathFunction, Scalar, ScalarKind, VectorSize};

use super::builder::{Builder, Value};

type Shape = (Option<VectorSize>, Scalar);

/// The operand whose type decides how `expression` is written, if one does.
pub(super) fn deciding_operand(expression: &Expression) -> Option<Value> {
    match *expression {
        Expression::As { expr: operand, .. } | Expression::Math { arg: operand, .. } => {
            Some(operand)
        }
        Expression::Binary { right, .. } => Some(right),
        _ => None,
    }
}

/// Emits `expression`, whose deciding operand is a scalar or a vector of `from`.
pub(super) fn emit(b: &mut Builder<'_>, expression: Expression, (size, from): Shape) -> Value {
    let is_integer = |scalar: Scalar| matches!(scalar.kind, ScalarKind::Sint | ScalarKind::Uint);
    match expression {
        // naga's SPIR-V extends by the sign of the result's type, not of the operand's.
        Expression::As { expr, target }
            if is_integer(from)
                && is_integer(target)
                && from.kind != target.kind
                && from.width < target.width =>
        {
            let wide = Scalar {
                width: target.width,
                ..from
            };
            let expr = b.emit(Expression::As { expr, target: wide });
            b.emit(Expression::As { expr, target })
        }
        // naga's GLSL leaves a division by zero, and one that overflows, to the driver.
        Expression::Binary {
            op: op @ (BinaryOperator::Divide | BinaryOperator::Modulo),
            left,
            right,
        } if is_integer(from) && from.width == 4 && !is_constant(b, right) => {
            let right = safe_divisor(b, left, right, (size, from));
            b.binary(left, op, right)
        }
        Expression::Math { fun, arg, .. } => match fun {
            // GLSL has no `abs` of an unsigned number, and would take that of a float.
            MathFunction::Abs if from.kind == ScalarKind::Uint => {
                b.math(MathFunction::Max, arg, arg)
            }
            MathFunction::Round if from == Scalar::F64 => round_to_even(b, arg),
            MathFunction::Trunc if from == Scalar::F64 => truncate(b, arg),
            // naga's GLSL writes these without parentheses, unless they have a name. Its MSL gives
            // the last the type `int`.
            MathFunction::Pack4xI8
            | MathFunction::Pack4xU8
            | MathFunction::Pack4xI8Clamp
            | MathFunction::Pack4xU8Clamp
            | MathFunction::Dot4U8Packed => {
                let packed = b.emit(expression);
                b.function.named_expressions.insert(packed, "packed".into());
                packed
            }
            _ => b.emit(expression),
        },
        _ => b.emit(expression),
    }
}

fn is_constant(b: &Builder<'_>, value: Value) -> bool {
    match b.function.expressions[value] {
        Expression::Literal(_) | Expression::Constant(_) | Expression::Override(_) => true,
        Expression::Splat { value, .. } => is_constant(b, value),
        _ => false,
    }
}

/// `right`, or one where WGSL gives the result of dividing by one.
fn safe_divisor(b: &mut Builder<'_>, left: Value, right: Value, (size, scalar): Shape) -> Value {
    let is_signed = scalar == Scalar::I32;
    let number = |b: &mut Builder<'_>, number: i32| {
        let literal = if is_signed {
            Literal::I32(number)
        } else {
            Literal::U32(number.cast_unsigned())
        };
        let value = b.declare(Expression::Literal(literal));
        size.map_or(value, |size| b.emit(Expression::Splat { size, value }))
    };
    let equals = |b: &mut Builder<'_>, value, other| {
        let other = number(b, other);
        b.binary(value, BinaryOperator::Equal, other)
    };
    let mut condition = equals(b, right, 0);
    if is_signed {
        let (is_least, is_negated) = (equals(b, left, i32::MIN), equals(b, right, -1));
        let overflows = b.binary(is_least, BinaryOperator::And, is_negated);
        condition = b.binary(condition, BinaryOperator::InclusiveOr, overflows);
    }
    let accept = number(b, 1);
    b.emit(Expression::Select {
        condition,
        accept,
        reject: right,
    })
}

fn apply(b: &mut Builder<'_>, fun: MathFunction, arg: Value) -> Value {
    b.emit(Expression::Math {
        fun,
        arg,
        arg1: None,
        arg2: None,
        arg3: None,
    })
}

/// lavapipe 22.3 does not truncate an `f64` above 2^24.
fn truncate(b: &mut Builder<'_>, x: Value) -> Value {
    let size = apply(b, MathFunction::Abs, x);
    let condition = b.binary(x, BinaryOperator::Less, size);
    let (accept, reject) = (
        apply(b, MathFunction::Ceil, x),
        apply(b, MathFunction::Floor, x),
    );
    b.emit(Expression::Select {
        condition,
        accept,
        reject,
    })
}

/// Nor does it round one to even.
fn round_to_even(b: &mut Builder<'_>, x: Value) -> Value {
    let times = |b: &mut Builder<'_>, value, factor| {
        let factor = b.declare(Expression::Literal(Literal::F64(factor)));
        b.binary(value, BinaryOperator::Multiply, factor)
    };
    let if_nearer = |b: &mut Builder<'_>, (near, far), accept, reject| {
        let condition = b.binary(near, BinaryOperator::Less, far);
        b.emit(Expression::Select {
            condition,
            accept,
            reject,
        })
    };
    let (down, up) = (
        apply(b, MathFunction::Floor, x),
        apply(b, MathFunction::Ceil, x),
    );
    let below = b.binary(x, BinaryOperator::Subtract, down);
    let above = b.binary(up, BinaryOperator::Subtract, x);
    let half = times(b, up, 0.5);
    let half = apply(b, MathFunction::Floor, half);
    let even = times(b, half, 2.0);
    // An odd whole number is as near to `down` as to `up`, and stays.
    let on_a_tie = b.math(MathFunction::Max, even, down);
    let unless_down = if_nearer(b, (above, below), up, on_a_tie);
    if_nearer(b, (below, above), down, unless_down)
}
