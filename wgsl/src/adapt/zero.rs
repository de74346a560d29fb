//! Zeroing workgroup memory with all invocations of the workgroup.
//!
//! naga would have one invocation store each word in turn, written out in full. That is slow to
//! run, and Mesa's GLSL compiler takes minutes over a large array.

use naga::BinaryOperator::{Add, Divide, Less, Modulo};
use naga::{
    AddressSpace, ArraySize, Barrier, BuiltIn, Expression, GlobalVariable, Handle, Statement, Type,
    TypeInner,
};

use super::builder::{Builder, Value};
use super::declarations::add_type;

/// One level of a type, on the way to a number, a vector or a matrix.
#[derive(Clone, Copy)]
enum Level {
    Member(u32),
    Array { len: u32 },
}

/// Starts the entry point, in a module without overrides, by zeroing its workgroup variables.
/// The last `trees` of them belong to reductions, which write before they read.
pub(super) fn zero_workgroup_memory(module: &mut naga::Module, trees: usize) {
    let variables = module.global_variables.iter();
    let variables: Vec<_> = variables
        .filter(|(_, variable)| variable.space == AddressSpace::WorkGroup)
        .map(|(handle, variable)| (handle, variable.ty))
        .collect();
    let Some(variables @ [_, ..]) = variables.get(..variables.len().saturating_sub(trees)) else {
        return;
    };
    let entry_point = &mut module.entry_points[0];
    let lanes = entry_point.workgroup_size.iter().product();
    let mut function = std::mem::take(&mut entry_point.function);
    let body = std::mem::take(&mut function.body);

    let mut b = Builder::resume(module, function);
    for &(variable, ty) in variables {
        zero(&mut b, variable, lanes, &mut Vec::new(), ty);
    }
    b.push(Statement::ControlBarrier(Barrier::WORK_GROUP));
    b.function.body.extend_block(body);
    module.entry_points[0].function = b.function;
}

/// Zeroes every part of type `ty` that `path` leads to.
fn zero(
    b: &mut Builder<'_>,
    variable: Handle<GlobalVariable>,
    lanes: u32,
    path: &mut Vec<Level>,
    ty: Handle<Type>,
) {
    let parts = match b.module.types[ty].inner {
        TypeInner::Array {
            base,
            size: ArraySize::Constant(len),
            ..
        } => vec![(Level::Array { len: len.get() }, base)],
        TypeInner::Struct { ref members, .. } => (0..)
            .map(Level::Member)
            .zip(members.iter().map(|m| m.ty))
            .collect(),
        TypeInner::Atomic(scalar) => {
            let ty = add_type(b.module, scalar.to_inner_scalar());
            return zero(b, variable, lanes, path, ty);
        }
        _ => {
            let lane = b.builtin(BuiltIn::LocalInvocationIndex);
            return b.repeat(0, lanes, count(path), |b, first| {
                let index = b.binary(lane, Add, first);
                let exists = b.with_u32(index, Less, count(path));
                b.when(exists, |b| {
                    let pointer = locate(b, variable, path, index);
                    let zero = b.declare(Expression::ZeroValue(ty));
                    b.store(pointer, zero);
                });
            });
        }
    };
    for (level, ty) in parts {
        path.push(level);
        zero(b, variable, lanes, path, ty);
        path.pop();
    }
}

/// How many parts a path leads to.
fn count(path: &[Level]) -> u32 {
    let lengths = path.iter().map(|level| match *level {
        Level::Member(_) => 1,
        Level::Array { len } => len,
    });
    lengths.product()
}

/// A pointer to one of those parts, numbered in row-major order.
fn locate(
    b: &mut Builder<'_>,
    variable: Handle<GlobalVariable>,
    path: &[Level],
    index: Value,
) -> Value {
    let whole = b.variable(variable);
    path.iter()
        .enumerate()
        .fold(whole, |pointer, (depth, level)| match *level {
            Level::Member(member) => b.member(pointer, member),
            Level::Array { len } => {
                let outer = b.with_u32(index, Divide, count(&path[depth + 1..]));
                let index = b.with_u32(outer, Modulo, len);
                b.element(pointer, index)
            }
        })
}
