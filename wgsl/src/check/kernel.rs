//! The interface of an entry point.

use naga::valid::FunctionInfo;
use naga::{AddressSpace, Binding, BuiltIn, EntryPoint, TypeInner};
use wycl_shaders::Aspect;

use super::functions::{FunctionFacts, Survey, start_of};
use super::types::union;
use crate::Error;
use crate::constants::Workgroup;
use crate::parameter::Parameter;

/// A compute entry point.
pub(crate) struct Kernel {
    pub name: String,
    /// Its position among all entry points of the naga module.
    pub entry_point: usize,
    pub facts: FunctionFacts,
    /// What its arguments are bound to, in order.
    pub parameters: Vec<Parameter>,
    /// Why it needs whole workgroups, as the object of "uses".
    pub cooperation: Option<String>,
    /// Its workgroup, unless the module has overrides.
    pub workgroup: Option<Workgroup>,
    pub reads_num_workgroups: bool,
    /// A rough measure of one invocation's work, in the unit of `Dispatch::cost`.
    pub cost: u64,
}

impl Kernel {
    pub(super) fn new(
        survey: &Survey<'_>,
        entry_point: usize,
        info: &FunctionInfo,
    ) -> Result<Self, Error> {
        let module = survey.module;
        let EntryPoint { name, function, .. } = &module.entry_points[entry_point];
        let mut facts = survey.function(function, info)?;
        let mut cooperation = facts.has_barriers.then(|| "a barrier".to_owned());
        let mut resources = Vec::new();
        for (handle, variable) in module.global_variables.iter() {
            let usage = info[handle];
            match variable.space {
                // With one entry point, the declarations are its signature, used or not.
                _ if usage.is_empty() && module.entry_points.len() > 1 => {}
                AddressSpace::Storage { .. } | AddressSpace::Uniform | AddressSpace::Immediate => {
                    resources.push((variable.binding.is_none(), variable.binding, handle, usage));
                }
                _ if usage.is_empty() => {}
                AddressSpace::WorkGroup => {
                    let name = variable.name.as_deref().unwrap_or_default();
                    cooperation = Some(format!("the workgroup variable `{name}`"));
                }
                _ => facts.stack_bytes += survey.size(&module.types[variable.ty].inner),
            }
        }
        let what = format!("the variables of `{name}` take");
        survey.check_bytes(&what, facts.stack_bytes, start_of(function))?;

        resources.sort_by_key(|&(immediate, binding, ..)| (immediate, binding));
        let parameters: Vec<_> = resources
            .into_iter()
            .map(|(_, _, handle, usage)| Parameter::new(module, survey.types, handle, usage))
            .collect();

        let builtins: Vec<BuiltIn> = (function.arguments.iter())
            .flat_map(|argument| match &module.types[argument.ty].inner {
                TypeInner::Struct { members, .. } => members.iter().map(|m| &m.binding).collect(),
                _ => vec![&argument.binding],
            })
            .filter_map(|binding| binding.as_ref().and_then(Binding::to_built_in))
            .collect();
        if builtins.iter().any(|&builtin| is_about_subgroups(builtin)) {
            facts.aspects = union(facts.aspects, [Aspect::Subgroups].into_iter().collect());
        }

        let bytes: u64 = parameters.iter().map(|p| p.stride.min(64)).sum();
        Ok(Self {
            name: name.clone(),
            entry_point,
            facts,
            parameters,
            cooperation,
            workgroup: (module.overrides.is_empty())
                .then(|| Workgroup::of(module, entry_point, |variable| !info[variable].is_empty())),
            reads_num_workgroups: builtins.contains(&BuiltIn::NumWorkGroups),
            cost: bytes + facts.operations.div_ceil(16),
        })
    }
}

fn is_about_subgroups(builtin: BuiltIn) -> bool {
    matches!(
        builtin,
        BuiltIn::NumSubgroups
            | BuiltIn::SubgroupId
            | BuiltIn::SubgroupSize
            | BuiltIn::SubgroupInvocationId
    )
}
