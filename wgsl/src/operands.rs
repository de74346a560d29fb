//! The operands of the expressions that a checked module can hold.

use naga::{Expression, Handle};

/// Calls `visit` on each expression that `expression` refers to.
pub(crate) fn for_each_operand(
    expression: &mut Expression,
    visit: impl FnMut(&mut Handle<Expression>),
) {
    use Expression as E;
    match expression {
        E::Compose { components, .. } => components.iter_mut().for_each(visit),
        E::AccessIndex { base: a, .. }
        | E::Splat { value: a, .. }
        | E::Swizzle { vector: a, .. }
        | E::Load { pointer: a }
        | E::Unary { expr: a, .. }
        | E::Derivative { expr: a, .. }
        | E::Relational { argument: a, .. }
        | E::As { expr: a, .. }
        | E::Bitcast { expr: a, .. }
        | E::ArrayLength(a) => [a].into_iter().for_each(visit),
        E::Access { base: a, index: b }
        | E::Binary {
            left: a, right: b, ..
        } => {
            [a, b].into_iter().for_each(visit);
        }
        E::Select {
            condition,
            accept,
            reject,
        } => [condition, accept, reject].into_iter().for_each(visit),
        E::Math {
            arg,
            arg1,
            arg2,
            arg3,
            ..
        } => [arg]
            .into_iter()
            .chain(arg1)
            .chain(arg2)
            .chain(arg3)
            .for_each(visit),
        // The others are leaves, or need a type or a capability that checking refuses.
        _ => {}
    }
}
