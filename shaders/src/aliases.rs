//! Making one type of each type and its aliases.
//!
//! naga keeps an alias as a type of its own, but names the helper functions in its HLSL after the
//! structure of a type. So it defines a helper twice, which DXC refuses.

use naga::{Arena, Expression, Handle, Module, Type, TypeInner};

/// Replaces each alias in a compute module by the type that it stands for.
pub fn merge_aliases(module: &mut Module) {
    let is_alias = |ty: &Type| ty.name.is_some() && !matches!(ty.inner, TypeInner::Struct { .. });
    if !module.types.iter().any(|(_, ty)| is_alias(ty)) {
        return;
    }
    let old = std::mem::take(&mut module.types);
    // A type refers only to those before it, and the arena gives equal types one handle.
    let mut merged: Vec<Handle<Type>> = Vec::new();
    for (handle, ty) in old.iter() {
        let mut new = Type {
            name: ty.name.clone().filter(|_| !is_alias(ty)),
            inner: ty.inner.clone(),
        };
        let merge = |ty: &mut Handle<Type>| *ty = merged[ty.index()];
        match &mut new.inner {
            TypeInner::Pointer { base, .. } | TypeInner::Array { base, .. } => merge(base),
            TypeInner::Struct { members, .. } => {
                members.iter_mut().for_each(|member| merge(&mut member.ty));
            }
            _ => {}
        }
        merged.push(module.types.insert(new, old.get_span(handle)));
    }
    for_each_use(module, |ty| *ty = merged[ty.index()]);
}

/// Visits each handle of a type outside the types themselves.
fn for_each_use(module: &mut Module, visit: impl Fn(&mut Handle<Type>)) {
    let in_expressions = |expressions: &mut Arena<Expression>| {
        for (_, expression) in expressions.iter_mut() {
            if let Expression::ZeroValue(ty)
            | Expression::Compose { ty, .. }
            | Expression::Bitcast { ty, .. }
            | Expression::AtomicResult { ty, .. }
            | Expression::WorkGroupUniformLoadResult { ty }
            | Expression::SubgroupOperationResult { ty } = expression
            {
                visit(ty);
            }
        }
    };
    (module.special_types.predeclared_types.values_mut())
        .chain(module.constants.iter_mut().map(|(_, it)| &mut it.ty))
        .chain(module.overrides.iter_mut().map(|(_, it)| &mut it.ty))
        .chain(module.global_variables.iter_mut().map(|(_, it)| &mut it.ty))
        .for_each(&visit);
    in_expressions(&mut module.global_expressions);
    let functions = module.functions.iter_mut().map(|(_, function)| function);
    for function in functions.chain(module.entry_points.iter_mut().map(|it| &mut it.function)) {
        (function.arguments.iter_mut().map(|it| &mut it.ty))
            .chain(function.result.iter_mut().map(|it| &mut it.ty))
            .chain(
                function
                    .local_variables
                    .iter_mut()
                    .map(|(_, it)| &mut it.ty),
            )
            .for_each(&visit);
        in_expressions(&mut function.expressions);
    }
}
