//! Decides which functions are inlined and which variables can live in registers.

use naga::{Block, Expression, Function, GlobalVariable, Handle, LocalVariable, Module, Statement};
use rustc_hash::FxHashSet;

/// How many expressions and statements inlining may add: for one function, and in all.
const MAX_GROWTH: usize = 20_000;
const MAX_TOTAL_GROWTH: usize = 100_000;
/// The deepest nesting of blocks and calls that is inlined, which bounds our recursion.
const MAX_INLINED_DEPTH: usize = 48;

/// The variable that a pointer points into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Root {
    Local(Handle<LocalVariable>),
    Argument(u32),
    Global(Handle<GlobalVariable>),
}

#[derive(Default)]
pub(super) struct Facts {
    /// The number of calls to it, in functions that the kernel can reach.
    pub callers: usize,
    pub inlined: bool,
    /// What is indexed at run time, or passed to a function that is not inlined.
    pub addressed: FxHashSet<Root>,
    size: usize,
    depth: usize,
}

pub(super) struct Survey {
    pub functions: Vec<Facts>,
    pub entry: Facts,
    pub used_globals: FxHashSet<Handle<GlobalVariable>>,
    pub addressed_globals: FxHashSet<Handle<GlobalVariable>>,
}

impl Survey {
    /// Relies on callees coming before their callers, as they do in a valid module.
    pub fn new(module: &Module, entry: &Function) -> Self {
        let mut survey = Self {
            functions: module.functions.iter().map(|_| Facts::default()).collect(),
            entry: Facts::default(),
            used_globals: FxHashSet::default(),
            addressed_globals: FxHashSet::default(),
        };
        survey.count_calls(entry);
        for (handle, function) in module.functions.iter().rev() {
            if survey.functions[handle.index()].callers > 0 {
                survey.count_calls(function);
            }
        }
        let mut budget = MAX_TOTAL_GROWTH;
        for (handle, function) in module.functions.iter() {
            let callers = survey.functions[handle.index()].callers;
            if callers == 0 {
                continue;
            }
            let mut facts = survey.examine(function);
            let growth = facts.size.saturating_mul(callers - 1);
            facts.callers = callers;
            facts.inlined = growth <= budget.min(MAX_GROWTH) && facts.depth <= MAX_INLINED_DEPTH;
            budget -= if facts.inlined { growth } else { 0 };
            survey.functions[handle.index()] = facts;
        }
        survey.entry = survey.examine(entry);
        survey
    }

    fn count_calls(&mut self, caller: &Function) {
        visit(&caller.body, 1, &mut |statement, _| {
            if let Statement::Call { function, .. } = statement {
                self.functions[function.index()].callers += 1;
            }
        });
    }

    fn examine(&mut self, function: &Function) -> Facts {
        let mut facts = Facts {
            size: 1 + function.expressions.len() + function.local_variables.len(),
            ..Facts::default()
        };
        let mut roots: Vec<Option<Root>> = Vec::with_capacity(function.expressions.len());
        for (_, expression) in function.expressions.iter() {
            roots.push(match *expression {
                Expression::LocalVariable(local) => Some(Root::Local(local)),
                Expression::FunctionArgument(index) => Some(Root::Argument(index)),
                Expression::GlobalVariable(global) => {
                    self.used_globals.insert(global);
                    Some(Root::Global(global))
                }
                Expression::AccessIndex { base, .. } => roots[base.index()],
                Expression::Access { base, .. } => {
                    facts.addressed.extend(roots[base.index()]);
                    roots[base.index()]
                }
                _ => None,
            });
        }
        visit(&function.body, 1, &mut |statement, mut depth| {
            facts.size += 1;
            if let Statement::Call {
                function,
                arguments,
                ..
            } = statement
            {
                let callee = &self.functions[function.index()];
                for (index, argument) in (0..).zip(arguments) {
                    if !callee.inlined || callee.addressed.contains(&Root::Argument(index)) {
                        facts.addressed.extend(roots[argument.index()]);
                    }
                }
                if callee.inlined {
                    facts.size += callee.size;
                    depth += callee.depth;
                }
            }
            facts.depth = facts.depth.max(depth);
        });
        for root in &facts.addressed {
            if let Root::Global(global) = *root {
                self.addressed_globals.insert(global);
            }
        }
        facts
    }
}

/// Calls `visitor` with each statement and its depth.
fn visit(block: &Block, depth: usize, visitor: &mut impl FnMut(&Statement, usize)) {
    for statement in block {
        visitor(statement, depth);
        let mut descend = |inner| visit(inner, depth + 1, visitor);
        match statement {
            Statement::Block(inner) => descend(inner),
            Statement::If {
                accept: first,
                reject: second,
                ..
            }
            | Statement::Loop {
                body: first,
                continuing: second,
                ..
            } => {
                descend(first);
                descend(second);
            }
            Statement::Switch { cases, .. } => cases.iter().for_each(|case| descend(&case.body)),
            _ => {}
        }
    }
}
