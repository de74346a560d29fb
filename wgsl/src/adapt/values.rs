//! Reading values out of the words of the params.

use naga::BinaryOperator::{InclusiveOr, ShiftLeft, ShiftRight};
use naga::{ArraySize, Expression, Handle, Scalar, Type, TypeInner, VectorSize};

use super::builder::{Builder, Value};
use super::declarations::add_type;
use super::rewrite::Step;
use crate::parameter::stride_of;

/// The value of type `ty` that starts `offset` bytes into the params.
pub(super) fn decode(b: &mut Builder<'_>, ty: Handle<Type>, offset: u32) -> Value {
    let count = match b.module.types[ty].inner {
        TypeInner::Scalar(scalar) => return decode_scalar(b, ty, scalar, offset),
        TypeInner::Vector { size, .. } | TypeInner::Matrix { columns: size, .. } => size as u32,
        TypeInner::Array {
            size: ArraySize::Constant(len),
            ..
        } => len.get(),
        TypeInner::Struct { ref members, .. } => members.len() as u32,
        _ => unreachable!("values are plain data of fixed size"),
    };
    let components = (0..count).map(|index| {
        let (ty, within) = component(b.module, ty, index);
        decode(b, ty, offset + within)
    });
    let components = components.collect();
    b.compose(ty, components)
}

/// The part of such a value that `steps` lead to. Only that part is read if the steps are constant.
pub(super) fn decode_part(
    b: &mut Builder<'_>,
    ty: Handle<Type>,
    offset: u32,
    steps: &[Step],
) -> Value {
    if let [Step::Constant(index), rest @ ..] = steps {
        let (ty, within) = component(b.module, ty, *index);
        return decode_part(b, ty, offset + within, rest);
    }
    let whole = decode(b, ty, offset);
    Step::follow(b, whole, steps)
}

/// The type and the offset of one component of a composite.
fn component(module: &mut naga::Module, ty: Handle<Type>, index: u32) -> (Handle<Type>, u32) {
    let base = match module.types[ty].inner {
        TypeInner::Struct { ref members, .. } => {
            let member = &members[index as usize];
            return (member.ty, member.offset);
        }
        TypeInner::Array { base, .. } => base,
        TypeInner::Matrix { rows, scalar, .. } => add_type(module, scalar.to_inner_vector(rows)),
        TypeInner::Vector { scalar, .. } => add_type(module, scalar.to_inner_scalar()),
        _ => unreachable!("only composites have components"),
    };
    (base, index * stride_of(module, base))
}

/// Integers are converted, not reinterpreted: HLSL has few bitcasts that change the width.
fn decode_scalar(b: &mut Builder<'_>, ty: Handle<Type>, scalar: Scalar, offset: u32) -> Value {
    let convert = |b: &mut Builder<'_>, expr, target| b.emit(Expression::As { expr, target });
    let word = b.param(offset / 4);
    match scalar {
        Scalar::U32 => word,
        Scalar::I16 | Scalar::U16 => {
            let shifted = b.with_u32(word, ShiftRight, 8 * (offset % 4));
            let half = convert(b, shifted, Scalar::U16);
            convert(b, half, scalar)
        }
        Scalar::I64 | Scalar::U64 => {
            let high = b.param(offset / 4 + 1);
            let [low, high] = [word, high].map(|half| convert(b, half, Scalar::U64));
            let high = b.with_u32(high, ShiftLeft, 32);
            let both = b.binary(low, InclusiveOr, high);
            convert(b, both, scalar)
        }
        Scalar::F16 => {
            let ty = add_type(b.module, scalar.to_inner_vector(VectorSize::Bi));
            let halves = b.emit(Expression::Bitcast { expr: word, ty });
            b.member(halves, offset / 2 % 2)
        }
        Scalar::F64 => {
            let pair = add_type(b.module, Scalar::U32.to_inner_vector(VectorSize::Bi));
            let high = b.param(offset / 4 + 1);
            let expr = b.compose(pair, vec![word, high]);
            b.emit(Expression::Bitcast { expr, ty })
        }
        _ => b.emit(Expression::Bitcast { expr: word, ty }),
    }
}
