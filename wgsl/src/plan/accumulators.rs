//! Checking reductions against a kernel's module.

use naga::valid::TypeFlags;
use naga::{
    AddressSpace, BinaryOperator, Handle, MathFunction, Scalar, ScalarKind, Type, TypeInner,
};
use wycl_shaders::Aspect;

use super::runs::Runs;
use crate::check::Checked;
use crate::parameter::Parameter;
use crate::program::{Accumulator, Operator};
use crate::{Combiner, Reduction, limits};

/// A reduction that suits its module.
pub(super) struct CheckedReduction {
    pub accumulator: Accumulator,
    pub identity: Vec<u32>,
    /// The variable, as if the result were bound to it.
    pub parameter: Parameter,
    pub result: Runs,
    pub keeps_old: bool,
}

/// The error says what is wrong with the reduction, without naming it.
pub(super) fn check(checked: &Checked, reduction: &Reduction) -> Result<CheckedReduction, String> {
    let module = &checked.module;
    let mut variables = module.global_variables.iter();
    let (variable, ty) = variables
        .find(|(_, v)| {
            v.space == AddressSpace::Private && v.name.as_ref() == Some(&reduction.variable)
        })
        .map(|(handle, variable)| (handle, variable.ty))
        .ok_or("the module has no `var<private>` of that name")?;
    if !checked.info[ty].contains(TypeFlags::HOST_SHAREABLE) {
        return Err("its type holds a `bool`, which a buffer cannot; use a `u32`".into());
    }
    let parameter = Parameter::new(
        module,
        &checked.types,
        variable,
        naga::valid::GlobalUse::WRITE,
    );
    let layout = &parameter.layout;
    if layout.size > limits::REDUCTION_BYTES.into() {
        return Err(format!(
            "`{}` takes {} bytes, past the limit of {}",
            layout.name,
            layout.size,
            limits::REDUCTION_BYTES
        ));
    }
    layout.check_value(&reduction.element)?;
    let result = Runs::new(&reduction.result);
    if result.bytes() != reduction.element.size {
        let count = result.bytes() / reduction.element.size;
        return Err(format!(
            "the result must be one element, but the accessor has {count}"
        ));
    }

    let (operator, identity) = match &reduction.combiner {
        Combiner::Function { name, identity } => {
            if identity.len() as u64 != reduction.element.size {
                return Err(format!(
                    "the identity has {} bytes, but `{}` takes {}",
                    identity.len(),
                    layout.name,
                    layout.size
                ));
            }
            (
                find_function(checked, name, ty, &layout.name)?,
                identity.to_vec(),
            )
        }
        combiner => {
            let (size, scalar) =
                (module.types[ty].inner.vector_size_and_scalar()).ok_or_else(|| {
                    format!(
                        "`{}` is not a number or a vector, so it needs a combiner function",
                        layout.name
                    )
                })?;
            let (operator, bits) = built_in(combiner, scalar)
                .ok_or_else(|| format!("`{}` has no bitwise operators", layout.name))?;
            let component = &bits.to_le_bytes()[..scalar.width.into()];
            (
                operator,
                component.repeat(size.map_or(1, |size| size as usize)),
            )
        }
    };
    Ok(CheckedReduction {
        accumulator: Accumulator { variable, operator },
        identity: super::words(&identity[..layout.size as usize]).collect(),
        parameter,
        result,
        keeps_old: !reduction.initialize_to_identity,
    })
}

/// An operator and the bits of its identity.
fn built_in(combiner: &Combiner, scalar: Scalar) -> Option<(Operator, u64)> {
    let is_float = scalar.kind == ScalarKind::Float;
    let sign = 1 << (8 * scalar.width - 1);
    let float = |value: f32| match scalar.width {
        2 => half::f16::from_f32(value).to_bits().into(),
        4 => value.to_bits().into(),
        _ => f64::from(value).to_bits(),
    };
    let (lowest, highest) = match scalar.kind {
        ScalarKind::Float => (float(f32::NEG_INFINITY), float(f32::INFINITY)),
        ScalarKind::Sint => (sign, sign - 1),
        _ => (0, u64::MAX),
    };
    Some(match combiner {
        Combiner::Sum => (Operator::Binary(BinaryOperator::Add), 0),
        Combiner::Product => (
            Operator::Binary(BinaryOperator::Multiply),
            if is_float { float(1.0) } else { 1 },
        ),
        Combiner::Min => (Operator::Math(MathFunction::Min), highest),
        Combiner::Max => (Operator::Math(MathFunction::Max), lowest),
        Combiner::And if !is_float => (Operator::Binary(BinaryOperator::And), u64::MAX),
        Combiner::Or if !is_float => (Operator::Binary(BinaryOperator::InclusiveOr), 0),
        Combiner::Xor if !is_float => (Operator::Binary(BinaryOperator::ExclusiveOr), 0),
        _ => return None,
    })
}

fn find_function(
    checked: &Checked,
    name: &str,
    ty: Handle<Type>,
    type_name: &str,
) -> Result<Operator, String> {
    let module = &checked.module;
    let (handle, function) = (module.functions.iter())
        .find(|(_, function)| function.name.as_deref() == Some(name))
        .ok_or_else(|| format!("the module has no function `{name}`"))?;
    // An alias is a type of its own to naga, with the same contents.
    let is_same = |other: Handle<Type>| match &module.types[ty].inner {
        TypeInner::Struct { .. } => other == ty,
        inner => *inner == module.types[other].inner,
    };
    let takes_two = matches!(&function.arguments[..], [a, b] if is_same(a.ty) && is_same(b.ty));
    if !takes_two
        || !function
            .result
            .as_ref()
            .is_some_and(|result| is_same(result.ty))
    {
        return Err(format!(
            "the combiner must be `fn {name}(a: {type_name}, b: {type_name}) -> {type_name}`"
        ));
    }
    let facts = checked.functions[handle.index()];
    let uses_variables = module
        .global_variables
        .iter()
        .any(|(variable, _)| !checked.info[handle][variable].is_empty());
    if uses_variables || facts.has_barriers || facts.aspects.has(Aspect::Subgroups) {
        return Err(format!(
            "the combiner `{name}` must depend on its arguments alone, without module-scope variables, \
             barriers or subgroup operations"
        ));
    }
    Ok(Operator::Function(handle))
}
