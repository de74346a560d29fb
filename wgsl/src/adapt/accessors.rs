//! Turns the accesses of snippets to their arrays into calls of the functions of their frame.

use naga::compact::{KeepUnused, compact};
use naga::valid::ModuleInfo;
use naga::{BinaryOperator, Expression, Function, GlobalVariable, Handle, Span, Statement};

use super::builder::{Builder, Value};
use super::rewrite::{Source, Sources, Step, rewrite};
use super::storage::Access;
use crate::snippets::RESERVED_PREFIX;

/// The bind group of the variables that stand for arrays in snippets. Their bindings number them.
pub(crate) const PLACEHOLDER_GROUP: u32 = 1;

/// What `snippets/arguments.wgsl` declares for one array.
pub(super) struct Accessors {
    array: Handle<GlobalVariable>,
    length: Handle<Function>,
    locate: Handle<Function>,
    /// Absent if elements hold atomics.
    read: Option<Handle<Function>>,
    write: Option<Handle<Function>>,
}

fn call(b: &mut Builder<'_>, function: Handle<Function>, arguments: Vec<Value>) -> Option<Value> {
    let has_result = b.module.functions[function].result.is_some();
    let result = has_result.then(|| b.declare(Expression::CallResult(function)));
    b.push(Statement::Call {
        function,
        arguments,
        result,
    });
    result
}

impl Accessors {
    /// None for an array that the frame leaves out, since no snippet reaches it.
    fn find(module: &naga::Module, number: u32) -> Option<Self> {
        let function = |stem: &str| {
            let name = Some(format!("{stem}{number}"));
            module.functions.fetch_if(|function| function.name == name)
        };
        let name = Some(format!("array{number}"));
        Some(Self {
            array: (module.global_variables).fetch_if(|variable| variable.name == name)?,
            length: function("length")?,
            locate: function("locate")?,
            read: function("read"),
            write: function("write"),
        })
    }

    pub fn length(&self, b: &mut Builder<'_>) -> Option<Value> {
        call(b, self.length, Vec::new())
    }

    /// Carries out `access` at the place that `steps` lead to from the array.
    pub fn access(&self, b: &mut Builder<'_>, steps: &[Step], access: Access) -> Option<Value> {
        let (index, inner) = steps.split_first()?;
        let index = index.value(b);
        match (access, self.read, self.write) {
            (Access::Load(_), Some(read), _) => {
                let element = call(b, read, vec![index])?;
                Some(Step::follow(b, element, inner))
            }
            (Access::Store(value), _, Some(write)) if inner.is_empty() => {
                call(b, write, vec![index, value])
            }
            _ => {
                let position = call(b, self.locate, vec![index])?;
                let is_inside = b.with_u32(position, BinaryOperator::NotEqual, u32::MAX);
                let inner_in_range = Step::all_in_range(b, inner);
                let lands = b.and(inner_in_range, is_inside);
                let result = access.result_variable(b);
                b.when(lands, |b| {
                    let array = b.variable(self.array);
                    let element = b.element(array, position);
                    let pointer = Step::follow(b, element, inner);
                    if let Some((result, value)) = result.zip(access.perform(b, pointer)) {
                        b.store(result, value);
                    }
                });
                result.map(|result| b.load(result))
            }
        }
    }
}

/// Rewrites a frame that has been joined to its snippets. Call it on a large stack.
pub(crate) fn redirect(joined: &naga::Module, info: &ModuleInfo) -> naga::Module {
    let placeholders = joined
        .global_variables
        .iter()
        .filter_map(|(handle, variable)| {
            let slot = variable
                .binding
                .filter(|slot| slot.group == PLACEHOLDER_GROUP)?;
            Some((
                handle,
                Source::Accessors(Accessors::find(joined, slot.binding)?),
            ))
        });
    let sources: Sources<'_> = placeholders.collect();
    let mut module = joined.clone();
    for (handle, function) in joined.functions.iter() {
        if (function.name.as_deref()).is_some_and(|name| name.starts_with(RESERVED_PREFIX)) {
            let builder = Builder::resume(&mut module, Function::default());
            module.functions[handle] = rewrite(builder, function, &info[handle], &sources);
        }
    }
    // Naming a variable counts as using it, so the module keeps the layout that was planned.
    let main = &mut module.entry_points[0].function;
    for (handle, variable) in joined.global_variables.iter() {
        if variable
            .binding
            .is_some_and(|slot| slot.group != PLACEHOLDER_GROUP)
        {
            let pointer =
                (main.expressions).append(Expression::GlobalVariable(handle), Span::UNDEFINED);
            main.named_expressions.insert(pointer, "unused".into());
        }
    }
    compact(&mut module, KeepUnused::No);
    module
}
