//! The code of reductions: a tree within each workgroup, then passes over the workgroups' totals.
//!
//! The order of operations depends on the launch and the device alone, so floats repeat exactly.

use naga::BinaryOperator::{Add, Equal, Less, Multiply, NotEqual, Subtract};
use naga::{AddressSpace, Barrier, BuiltIn, Expression, GlobalVariable, Handle, Statement, Type};

use super::builder::{Builder, Value};
use super::declarations::{Interface, add_variable, array_of, struct_of};
use super::values::decode;
use crate::program::{Accumulator, Operator, combine};

/// Where the accumulators are in a struct that holds one of each, and the size of that struct.
pub(crate) fn totals_layout(
    module: &naga::Module,
    accumulators: &[Accumulator],
) -> (Vec<u32>, u32) {
    let mut end = 0u32;
    let mut widest = 1;
    let offsets = accumulators.iter().map(|accumulator| {
        let ty = accumulator.ty(module);
        let alignment = alignment_of(module, ty);
        widest = widest.max(alignment);
        let offset = end.next_multiple_of(alignment);
        end = offset + module.types[ty].inner.size(module.to_ctx());
        offset
    });
    (offsets.collect(), end.next_multiple_of(widest))
}

fn alignment_of(module: &naga::Module, ty: Handle<Type>) -> u32 {
    match module.types[ty].inner {
        naga::TypeInner::Struct { ref members, .. } => members
            .iter()
            .map(|member| alignment_of(module, member.ty))
            .fold(1, u32::max),
        naga::TypeInner::Array { base, .. } => alignment_of(module, base),
        naga::TypeInner::Matrix { rows, scalar, .. } => {
            (rows as u32).next_power_of_two() * u32::from(scalar.width)
        }
        _ => crate::parameter::stride_of(module, ty),
    }
}

/// Declares the binding that holds a struct of totals for each workgroup.
pub(super) fn bind_totals(
    module: &mut naga::Module,
    interface: &mut Interface,
    accumulators: &[Accumulator],
) -> Handle<GlobalVariable> {
    let (offsets, span) = totals_layout(module, accumulators);
    let types: Vec<_> = accumulators.iter().map(|a| a.ty(module)).collect();
    let totals = struct_of(module, "wycl_Totals", types.into_iter().zip(offsets), span);
    let ty = array_of(module, totals, None);
    interface.bind(module, "wycl_totals", ty, true)
}

fn apply(b: &mut Builder<'_>, operator: Operator, left: Value, right: Value) -> Value {
    match operator {
        Operator::Binary(op) => b.binary(left, op, right),
        Operator::Math(fun) => b.math(fun, left, right),
        Operator::Function(function) => {
            let result = b.declare(Expression::CallResult(function));
            b.push(Statement::Call {
                function,
                arguments: vec![left, right],
                result: Some(result),
            });
            result
        }
    }
}

fn accumulate(b: &mut Builder<'_>, operator: Operator, pointer: Value, value: Value) {
    let old = b.load(pointer);
    let new = apply(b, operator, old, value);
    b.store(pointer, new);
}

/// A pointer to one accumulator's member of an element of the totals.
pub(super) fn total(
    b: &mut Builder<'_>,
    totals: Handle<GlobalVariable>,
    index: Value,
    accumulator: usize,
) -> Value {
    let totals = b.variable(totals);
    let element = b.element(totals, index);
    b.member(element, accumulator as u32)
}

/// Combines each accumulator over the `lanes` invocations of a workgroup, through `slots` elements
/// of workgroup memory (a power of two), and runs `finish` with the totals in the first invocation.
pub(super) fn reduce_workgroup(
    b: &mut Builder<'_>,
    accumulators: &[Accumulator],
    (lanes, slots): (u32, u32),
    finish: impl FnOnce(&mut Builder<'_>, &[Value]),
) {
    let lane = b.builtin(BuiltIn::LocalInvocationIndex);
    let trees: Vec<_> = (accumulators.iter())
        .map(|accumulator| {
            let ty = array_of(b.module, accumulator.ty(b.module), Some(slots));
            let shared = add_variable(b.module, "wycl_tree", AddressSpace::WorkGroup, ty);
            let own = b.variable(accumulator.variable);
            (accumulator.operator, b.variable(shared), b.load(own))
        })
        .collect();
    let barrier = |b: &mut Builder<'_>| b.push(Statement::ControlBarrier(Barrier::WORK_GROUP));

    let has_slot = b.with_u32(lane, Less, slots);
    b.when(has_slot, |b| {
        for &(_, shared, own) in &trees {
            let slot = b.element(shared, lane);
            b.store(slot, own);
        }
    });
    if lanes > slots {
        b.repeat(slots, slots, lanes, |b, first_lane| {
            barrier(b);
            let index = b.binary(lane, Subtract, first_lane);
            let has_turn = b.with_u32(index, Less, slots);
            b.when(has_turn, |b| {
                for &(operator, shared, own) in &trees {
                    let slot = b.element(shared, index);
                    accumulate(b, operator, slot, own);
                }
            });
        });
    }
    for half in (0..slots.ilog2()).rev().map(|level| 1 << level) {
        barrier(b);
        let is_active = b.with_u32(lane, Less, half);
        b.when(is_active, |b| {
            let partner = b.with_u32(lane, Add, half);
            for &(operator, shared, _) in &trees {
                let other = b.element(shared, partner);
                let other = b.load(other);
                let slot = b.element(shared, lane);
                accumulate(b, operator, slot, other);
            }
        });
    }
    let is_first = b.with_u32(lane, Equal, 0);
    b.when(is_first, |b| {
        let totals = trees.iter().map(|&(_, shared, _)| {
            let slot = b.member(shared, 0);
            b.load(slot)
        });
        let totals: Vec<_> = totals.collect();
        finish(b, &totals);
    });
}

/// Sets an accumulator to the identity that starts at `word` of the params.
pub(super) fn reset(b: &mut Builder<'_>, accumulator: Accumulator, word: u32) {
    let identity = decode(b, accumulator.ty(b.module), 4 * word);
    let variable = b.variable(accumulator.variable);
    b.store(variable, identity);
}

/// Adds the entry point of [`Role::Combine`](crate::program::Role::Combine).
pub(super) fn add_combine_kernel(
    module: &mut naga::Module,
    accumulators: &[Accumulator],
    which: usize,
    width: u32,
) {
    let accumulator = accumulators[which];
    let words = combine::IDENTITY + accumulator.words(module);
    let mut interface = Interface::new(module, words.next_multiple_of(4));
    let totals = bind_totals(module, &mut interface, accumulators);
    let result = array_of(module, accumulator.ty(module), None);
    let result = interface.bind(module, "result", result, true);

    let mut b = Builder::new(module, &interface);
    reset(&mut b, accumulator, combine::IDENTITY);
    let [group, ..] = b.builtin_axes(BuiltIn::WorkGroupId);
    let lane = b.builtin(BuiltIn::LocalInvocationIndex);
    let tile = width * combine::ITEMS;
    let start = b.with_u32(group, Multiply, tile);
    let start = b.binary(start, Add, lane);
    b.repeat(0, width, tile, |b, step| {
        let index = b.binary(start, Add, step);
        let exists = b.with_param(index, Less, combine::COUNT);
        b.when(exists, |b| {
            let index = b.with_param(index, Add, combine::SOURCE);
            let item = total(b, totals, index, which);
            let item = b.load(item);
            let own = b.variable(accumulator.variable);
            accumulate(b, accumulator.operator, own, item);
        });
    });
    reduce_workgroup(&mut b, &[accumulator], (width, width), |b, value| {
        let flag = |b: &mut Builder<'_>, word| {
            let word = b.param(word);
            b.with_u32(word, NotEqual, 0)
        };
        let (to_result, keeps) = (flag(b, combine::TO_RESULT), flag(b, combine::KEEP_OLD));
        let index = b.with_param(group, Add, combine::DESTINATION);
        let put = |b: &mut Builder<'_>, pointer| {
            let fold = |b: &mut Builder<'_>| accumulate(b, accumulator.operator, pointer, value[0]);
            b.if_else(keeps, fold, |b| b.store(pointer, value[0]));
        };
        let into_result = |b: &mut Builder<'_>| {
            let result = b.variable(result);
            let pointer = b.element(result, index);
            put(b, pointer);
        };
        b.if_else(to_result, into_result, |b| {
            let pointer = total(b, totals, index, which);
            put(b, pointer);
        });
    });
    b.finish_entry_point("combine_totals", [width, 1, 1]);
}
