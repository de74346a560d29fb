//! Cutting deep expressions into named steps.
//!
//! naga writes an expression without a name inside the parentheses of its user, and the compilers
//! of Metal and Direct3D stop at 256 levels of those.

use naga::{Expression, Function, Module};

use crate::operands::for_each_operand;

/// One operation takes up to five levels.
const OPERATIONS: u32 = 32;

pub(super) fn name_deep_expressions(module: &mut Module) {
    let functions = module.functions.iter_mut().map(|(_, function)| function);
    let entry_points = module.entry_points.iter_mut().map(|it| &mut it.function);
    functions.chain(entry_points).for_each(name_steps);
}

fn name_steps(function: &mut Function) {
    let mut depths = Vec::with_capacity(function.expressions.len());
    for (handle, expression) in function.expressions.iter_mut() {
        let mut depth = 0;
        for_each_operand(expression, |operand| {
            depth = depth.max(depths[operand.index()] + 1);
        });
        // These may be pointers, which are written out at each use even if they have a name.
        let is_access = matches!(
            expression,
            Expression::Access { .. } | Expression::AccessIndex { .. }
        );
        let names = &mut function.named_expressions;
        if !is_access && (depth >= OPERATIONS || names.contains_key(&handle)) {
            names.entry(handle).or_insert_with(|| "step".into());
            depth = 0;
        }
        depths.push(depth);
    }
}
