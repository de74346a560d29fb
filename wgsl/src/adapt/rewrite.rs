//! Copies a function, redirecting each use of a resource variable to its argument.
//!
//! WGSL as naga has it cannot pass a pointer to a resource to a function, so each such pointer is
//! a chain of indices from the variable. The chain is noted, and built anew at each access.

use naga::proc::{IndexableLength, TypeResolution};
use naga::valid::FunctionInfo;
use naga::{
    AtomicFunction, BinaryOperator, Block, Expression, Function, GatherMode, GlobalVariable,
    Handle, Scalar, Statement, Type, TypeInner,
};
use rustc_hash::FxHashMap;

use super::accessors::Accessors;
use super::builder::{Builder, Value};
use super::declarations::add_type;
use super::portable;
use super::storage::{Access, Storage};
use super::values::decode_part;
use crate::operands::for_each_operand;

/// What stands for a resource variable.
pub(super) enum Source<'a> {
    Storage(Storage<'a>),
    /// The functions through which snippets reach an array.
    Accessors(Accessors),
    /// Bytes of the params, from `offset`.
    Value {
        ty: Handle<Type>,
        offset: u32,
    },
}

impl Source<'_> {
    fn access(&self, b: &mut Builder<'_>, steps: &[Step], access: Access) -> Option<Value> {
        match *self {
            Self::Storage(ref storage) => storage.access(b, steps, access),
            Self::Accessors(ref accessors) => accessors.access(b, steps, access),
            // Validation has refused any write.
            Self::Value { ty, offset } => Some(decode_part(b, ty, offset, steps)),
        }
    }
}

pub(super) type Sources<'a> = FxHashMap<Handle<GlobalVariable>, Source<'a>>;

/// One index in a chain.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Constant(u32),
    /// A `u32`, with the length of what it indexes unless that is runtime-sized.
    Dynamic(Value, Option<u32>),
}

impl Step {
    pub fn value(self, b: &mut Builder<'_>) -> Value {
        match self {
            Self::Constant(index) => b.u32(index),
            Self::Dynamic(index, _) => index,
        }
    }

    /// Applies `steps` to a pointer or a value.
    pub fn follow(b: &mut Builder<'_>, base: Value, steps: &[Self]) -> Value {
        steps.iter().fold(base, |base, &step| match step {
            Self::Constant(index) => b.member(base, index),
            Self::Dynamic(index, _) => b.element(base, index),
        })
    }

    /// Whether `steps` stay within what they index; none if they cannot leave it.
    pub fn all_in_range(b: &mut Builder<'_>, steps: &[Self]) -> Option<Value> {
        steps.iter().fold(None, |earlier, &step| match step {
            Self::Dynamic(index, Some(len)) => {
                let in_range = b.with_u32(index, BinaryOperator::Less, len);
                Some(b.and(earlier, in_range))
            }
            _ => earlier,
        })
    }
}

/// A pointer into a resource variable.
#[derive(Clone)]
struct Place<'a> {
    source: &'a Source<'a>,
    steps: Vec<Step>,
}

struct Rewriter<'a> {
    old: &'a Function,
    info: &'a FunctionInfo,
    sources: &'a Sources<'a>,
    /// The new expression for each old one that has been copied.
    values: Vec<Option<Value>>,
    places: FxHashMap<Value, Place<'a>>,
}

/// A copy of `old` that uses `sources`. An entry point becomes an ordinary function.
pub(super) fn rewrite(
    mut b: Builder<'_>,
    old: &Function,
    info: &FunctionInfo,
    sources: &Sources<'_>,
) -> Function {
    let mut rewriter = Rewriter {
        old,
        info,
        sources,
        values: vec![None; old.expressions.len()],
        places: FxHashMap::default(),
    };
    b.function.name.clone_from(&old.name);
    b.function.result.clone_from(&old.result);
    b.function.arguments.clone_from(&old.arguments);
    b.function
        .arguments
        .iter_mut()
        .for_each(|argument| argument.binding = None);
    b.function.local_variables.clone_from(&old.local_variables);
    b.function.diagnostic_filter_leaf = old.diagnostic_filter_leaf;
    b.function.body = rewriter.block(&mut b, &old.body);
    for (handle, local) in old.local_variables.iter() {
        b.function.local_variables[handle].init =
            local.init.map(|init| rewriter.value(&mut b, init));
    }
    for (old, name) in &old.named_expressions {
        if let Some(value) = rewriter.values[old.index()] {
            b.function.named_expressions.insert(value, name.clone());
        }
    }
    b.function
}

impl<'a> Rewriter<'a> {
    /// The copy of an expression, made now if no `Emit` covers it.
    fn value(&mut self, b: &mut Builder<'_>, old: Value) -> Value {
        if let Some(value) = self.values[old.index()] {
            return value;
        }
        let expression = self.copy(b, old);
        let value = b
            .function
            .expressions
            .append(expression, self.old.expressions.get_span(old));
        *self.values[old.index()].insert(value)
    }

    fn copy(&mut self, b: &mut Builder<'_>, old: Value) -> Expression {
        let mut expression = self.old.expressions[old].clone();
        for_each_operand(&mut expression, |operand| {
            *operand = self.value(b, *operand)
        });
        expression
    }

    fn place(&self, old: Value) -> Option<Place<'a>> {
        match self.old.expressions[old] {
            Expression::GlobalVariable(variable) => Some(Place {
                source: self.sources.get(&variable)?,
                steps: Vec::new(),
            }),
            _ => self.places.get(&old).cloned(),
        }
    }

    fn type_of(&self, b: &mut Builder<'_>, old: Value) -> Handle<Type> {
        match &self.info[old].ty {
            TypeResolution::Handle(ty) => *ty,
            TypeResolution::Value(inner) => add_type(b.module, inner.clone()),
        }
    }

    fn dynamic_step(&mut self, b: &mut Builder<'_>, base: Value, index: Value) -> Step {
        let mut value = self.value(b, index);
        let types = &b.module.types;
        let len = match self.info[base]
            .ty
            .inner_with(types)
            .indexable_length_pending(b.module)
        {
            Ok(IndexableLength::Known(len)) => Some(len),
            _ => None,
        };
        if *self.info[index].ty.inner_with(types) != TypeInner::Scalar(Scalar::U32) {
            value = b.emit(Expression::As {
                expr: value,
                target: Scalar::U32,
            });
        }
        Step::Dynamic(value, len)
    }

    fn emit(&mut self, b: &mut Builder<'_>, old: Value) {
        b.span = self.old.expressions.get_span(old);
        let expression = &self.old.expressions[old];
        let place = match *expression {
            Expression::Access { base, .. }
            | Expression::AccessIndex { base, .. }
            | Expression::Load { pointer: base }
            | Expression::ArrayLength(base) => self.place(base),
            _ => None,
        };
        let Some(mut place) = place else {
            let from = portable::deciding_operand(expression).and_then(|operand| {
                self.info[operand]
                    .ty
                    .inner_with(&b.module.types)
                    .vector_size_and_scalar()
            });
            let expression = self.copy(b, old);
            self.values[old.index()] = Some(match from {
                Some(from) => portable::emit(b, expression, from),
                None => b.emit(expression),
            });
            return;
        };
        self.values[old.index()] = match (expression, place.source) {
            (&Expression::Access { base, index }, _) => {
                place.steps.push(self.dynamic_step(b, base, index));
                self.places.insert(old, place);
                None
            }
            (&Expression::AccessIndex { index, .. }, _) => {
                place.steps.push(Step::Constant(index));
                self.places.insert(old, place);
                None
            }
            (Expression::ArrayLength(_), Source::Storage(storage)) => Some(storage.length(b)),
            (Expression::ArrayLength(_), Source::Accessors(accessors)) => accessors.length(b),
            (_, source) => {
                let ty = self.type_of(b, old);
                source.access(b, &place.steps, Access::Load(ty))
            }
        };
    }

    fn block(&mut self, b: &mut Builder<'_>, old: &Block) -> Block {
        b.block(|b| {
            for (statement, &span) in old.span_iter() {
                b.span = span;
                if let Statement::Emit(range) = statement {
                    range.clone().for_each(|old| self.emit(b, old));
                } else if !self.write_to_storage(b, statement) {
                    let statement = self.statement(b, statement);
                    b.span = span;
                    b.push(statement);
                }
            }
        })
    }

    fn atomic_function(&mut self, b: &mut Builder<'_>, fun: AtomicFunction) -> AtomicFunction {
        match fun {
            AtomicFunction::Exchange { compare } => AtomicFunction::Exchange {
                compare: compare.map(|compare| self.value(b, compare)),
            },
            fun => fun,
        }
    }

    /// Rewrites `statement` and returns true if it writes to a buffer argument.
    fn write_to_storage(&mut self, b: &mut Builder<'_>, statement: &Statement) -> bool {
        let (Statement::Store { pointer, value } | Statement::Atomic { pointer, value, .. }) =
            *statement
        else {
            return false;
        };
        let Some(Place { source, steps }) = self.place(pointer) else {
            return false;
        };
        let value = self.value(b, value);
        if let Statement::Atomic { fun, result, .. } = *statement {
            let access = Access::Atomic {
                fun: self.atomic_function(b, fun),
                value,
                result: result.map(|result| self.type_of(b, result)),
            };
            let new = source.access(b, &steps, access);
            if let Some(result) = result {
                self.values[result.index()] = new;
            }
        } else {
            source.access(b, &steps, Access::Store(value));
        }
        true
    }

    fn statement(&mut self, b: &mut Builder<'_>, old: &Statement) -> Statement {
        match old {
            Statement::Block(block) => Statement::Block(self.block(b, block)),
            Statement::If {
                condition,
                accept,
                reject,
            } => Statement::If {
                condition: self.value(b, *condition),
                accept: self.block(b, accept),
                reject: self.block(b, reject),
            },
            Statement::Switch { selector, cases } => Statement::Switch {
                selector: self.value(b, *selector),
                cases: (cases.iter())
                    .map(|case| naga::SwitchCase {
                        value: case.value,
                        body: self.block(b, &case.body),
                        fall_through: case.fall_through,
                    })
                    .collect(),
            },
            Statement::Loop {
                body,
                continuing,
                break_if,
            } => Statement::Loop {
                body: self.block(b, body),
                continuing: self.block(b, continuing),
                break_if: break_if.map(|condition| self.value(b, condition)),
            },
            simple => {
                let mut statement = simple.clone();
                for operand in operands_and_result(&mut statement) {
                    *operand = self.value(b, *operand);
                }
                statement
            }
        }
    }
}

/// The expressions that a statement without blocks refers to.
fn operands_and_result(statement: &mut Statement) -> Vec<&mut Value> {
    match statement {
        Statement::Return { value } => value.iter_mut().collect(),
        Statement::Store { pointer, value } => vec![pointer, value],
        Statement::Atomic {
            pointer,
            fun,
            value,
            result,
        } => {
            let compare = match fun {
                AtomicFunction::Exchange { compare } => compare.as_mut(),
                _ => None,
            };
            [pointer, value]
                .into_iter()
                .chain(compare)
                .chain(result)
                .collect()
        }
        Statement::Call {
            arguments, result, ..
        } => arguments.iter_mut().chain(result).collect(),
        Statement::SubgroupBallot { result, predicate } => {
            predicate.iter_mut().chain([result]).collect()
        }
        Statement::SubgroupGather {
            mode,
            argument,
            result,
        } => match mode {
            GatherMode::BroadcastFirst | GatherMode::QuadSwap(_) => vec![argument, result],
            GatherMode::Broadcast(lane)
            | GatherMode::Shuffle(lane)
            | GatherMode::ShuffleDown(lane)
            | GatherMode::ShuffleUp(lane)
            | GatherMode::ShuffleXor(lane)
            | GatherMode::QuadBroadcast(lane) => vec![lane, argument, result],
        },
        Statement::WorkGroupUniformLoad {
            pointer: argument,
            result,
        }
        | Statement::SubgroupCollectiveOperation {
            argument, result, ..
        }
        | Statement::SubgroupBallotFindBit {
            argument, result, ..
        } => vec![argument, result],
        // The others have no operands, or need a type or a capability that checking refuses.
        _ => Vec::new(),
    }
}
