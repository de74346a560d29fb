//! What each function of a module does, with the functions that it calls.

use naga::valid::FunctionInfo;
use naga::{Barrier, Function, Span, Statement};
use wycl_shaders::{Aspect, Aspects};

use super::report::error_at;
use super::text::expression_too_deep;
use super::types::{TypeTable, union};
use crate::operands::for_each_operand;
use crate::{Error, limits};

/// Properties of a function, its callees included.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FunctionFacts {
    pub aspects: Aspects,
    pub has_loops: bool,
    pub has_barriers: bool,
    pub has_subgroup_barriers: bool,
    /// Expressions and statements after inlining.
    pub operations: u64,
    /// The most bytes of `function` variables alive at once.
    pub stack_bytes: u64,
    call_depth: u32,
}

/// What [`FunctionFacts`] are worked out from.
pub(super) struct Survey<'a> {
    pub source: &'a str,
    pub module: &'a naga::Module,
    pub types: &'a TypeTable,
    /// The facts of the functions surveyed so far. Callees come before their callers.
    pub functions: Vec<FunctionFacts>,
}

impl Survey<'_> {
    /// Describes one function, and refuses it if it is past a limit.
    pub fn function(
        &self,
        function: &Function,
        info: &FunctionInfo,
    ) -> Result<FunctionFacts, Error> {
        let mut facts = FunctionFacts {
            operations: function.expressions.len() as u64,
            ..FunctionFacts::default()
        };
        naga::proc::any_statement(&function.body, &mut |statement| {
            self.add_statement(&mut facts, statement);
            false
        });
        let locals = || function.local_variables.iter().map(|(_, local)| local.ty);
        facts.stack_bytes += locals()
            .map(|ty| self.size(&self.module.types[ty].inner))
            .sum::<u64>();
        for ty in locals().chain(function.arguments.iter().map(|argument| argument.ty)) {
            facts.aspects = union(facts.aspects, self.types[ty].aspects);
        }

        let mut depths = Vec::with_capacity(function.expressions.len());
        for (handle, expression) in function.expressions.iter() {
            let span = function.expressions.get_span(handle);
            let mut depth = 0;
            for_each_operand(&mut expression.clone(), |operand| {
                depth = depth.max(depths[operand.index()] + 1);
            });
            if depth > limits::EXPRESSION_DEPTH {
                return Err(expression_too_deep(self.source, span));
            }
            depths.push(depth);

            let ty = &info[handle].ty;
            facts.aspects = union(facts.aspects, self.types.aspects(ty));
            self.check_bytes(
                "this value takes",
                self.size(ty.inner_with(&self.module.types)),
                span,
            )?;
        }

        let name = function.name.as_deref().unwrap_or_default();
        let span = start_of(function);
        self.check_bytes(
            &format!("the variables of `{name}` take"),
            facts.stack_bytes,
            span,
        )?;
        if facts.call_depth > limits::CALL_DEPTH {
            let limit = limits::CALL_DEPTH;
            let message = format!("calls from `{name}` nest deeper than the limit of {limit}");
            return Err(error_at(self.source, span, message));
        }
        if facts.operations > limits::INLINED_OPERATIONS {
            let message = format!(
                "`{name}` has {} operations once its calls are inlined, more than the limit of {}; \
                 call in a loop instead",
                facts.operations,
                limits::INLINED_OPERATIONS
            );
            return Err(error_at(self.source, span, message));
        }
        Ok(facts)
    }

    pub fn size(&self, inner: &naga::TypeInner) -> u64 {
        inner
            .try_size(self.module.to_ctx())
            .unwrap_or(u32::MAX)
            .into()
    }

    /// Refuses more memory than an invocation may have.
    pub fn check_bytes(&self, what: &str, bytes: u64, span: Span) -> Result<(), Error> {
        if bytes <= limits::INVOCATION_BYTES {
            return Ok(());
        }
        let message = format!(
            "{what} {bytes} bytes, more than the limit of {} for an invocation; \
             keep large arrays in a buffer",
            limits::INVOCATION_BYTES
        );
        Err(error_at(self.source, span, message))
    }

    fn add_statement(&self, facts: &mut FunctionFacts, statement: &Statement) {
        facts.operations += 1;
        let subgroups = || [Aspect::Subgroups].into_iter().collect();
        match *statement {
            Statement::Loop { .. } => facts.has_loops = true,
            Statement::ControlBarrier(Barrier::SUB_GROUP) => {
                facts.aspects = union(facts.aspects, subgroups());
                facts.has_subgroup_barriers = true;
            }
            Statement::SubgroupBallot { .. }
            | Statement::SubgroupBallotFindBit { .. }
            | Statement::SubgroupGather { .. }
            | Statement::SubgroupCollectiveOperation { .. } => {
                facts.aspects = union(facts.aspects, subgroups());
            }
            Statement::ControlBarrier(_) | Statement::WorkGroupUniformLoad { .. } => {
                facts.has_barriers = true;
            }
            Statement::Call { function, .. } => {
                let callee = self.functions[function.index()];
                facts.aspects = union(facts.aspects, callee.aspects);
                facts.has_loops |= callee.has_loops;
                facts.has_barriers |= callee.has_barriers;
                facts.has_subgroup_barriers |= callee.has_subgroup_barriers;
                facts.operations += callee.operations;
                facts.stack_bytes = facts.stack_bytes.max(callee.stack_bytes);
                facts.call_depth = facts.call_depth.max(callee.call_depth + 1);
            }
            _ => {}
        }
    }
}

/// The first place in a function that has a position.
pub(crate) fn start_of(function: &Function) -> Span {
    let locals = &function.local_variables;
    (locals.iter().map(|(local, _)| locals.get_span(local)))
        .chain(function.body.span_iter().map(|(_, &span)| span))
        .find(Span::is_defined)
        .unwrap_or_default()
}
