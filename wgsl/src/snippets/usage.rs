//! What the checked snippets do with their arguments, and what they must not do.

use naga::valid::{GlobalUse, ShaderStages};
use naga::{
    AddressSpace, ArraySize, Block, Expression, Function, GlobalVariable, Handle, Scalar, Span,
    Statement, Type, TypeInner,
};
use wycl_shaders::snippets::{ArrayUse, Format, Member, Weights};
use wycl_shaders::{Aspect, Aspects, DType};

use super::arguments::{ArrayType, PACKED_BYTES, Parameter, ParameterType, widened};
use super::compose::Declared;
use super::names;
use crate::check::{Checked, FunctionFacts, Scalars, dtype_of, error_at, start_of, union};
use crate::{Error, limits};

type Variable = Handle<GlobalVariable>;

/// The functions that come before the output, and must not write.
const INPUTS: [&str; 4] = ["wycl_input", "wycl_starts", "wycl_combine", "wycl_neutral"];
const OUTPUTS: [&str; 2] = ["wycl_output", "wycl_finish"];
/// Those whose first argument is `i`.
const INDEXED: [&str; 3] = ["wycl_input", "wycl_starts", "wycl_output"];
/// A guess at the iterations of a loop.
const ITERATIONS: u64 = 16;
const WRITES: GlobalUse = GlobalUse::WRITE.union(GlobalUse::ATOMIC);

/// The scalars of a constructible type, in order.
pub(super) fn members_of(module: &naga::Module, ty: Handle<Type>) -> Vec<Member> {
    let leaf = |scalar: Scalar| {
        let scalar = dtype_of(scalar).unwrap_or(DType::Bool).name();
        vec![Member {
            path: String::new(),
            scalar,
        }]
    };
    let under = |step: String, members: Vec<Member>| {
        members
            .into_iter()
            .map(move |Member { path, scalar }| Member {
                path: format!("{step}{path}"),
                scalar,
            })
    };
    let repeated = |count: u32, members: Vec<Member>| -> Vec<_> {
        (0..count)
            .flat_map(|index| under(format!("[{index}]"), members.clone()))
            .collect()
    };
    match module.types[ty].inner {
        TypeInner::Scalar(scalar) => leaf(scalar),
        TypeInner::Vector { size, scalar } => repeated(size as u32, leaf(scalar)),
        TypeInner::Matrix {
            columns,
            rows,
            scalar,
        } => repeated(columns as u32, repeated(rows as u32, leaf(scalar))),
        TypeInner::Array {
            base,
            size: ArraySize::Constant(len),
            ..
        } => repeated(len.get(), members_of(module, base)),
        TypeInner::Struct { ref members, .. } => (members.iter())
            .flat_map(|member| {
                let step = format!(".{}", member.name.as_deref().unwrap_or_default());
                under(step, members_of(module, member.ty))
            })
            .collect(),
        _ => Vec::new(),
    }
}

/// The variable that `pointer` leads into, and through how many indices.
fn root_of(function: &Function, mut pointer: Handle<Expression>) -> Option<(Variable, u32)> {
    for depth in 0.. {
        pointer = match function.expressions[pointer] {
            Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => base,
            Expression::GlobalVariable(variable) => return Some((variable, depth)),
            _ => break,
        };
    }
    None
}

/// The first statement in `block`, or in a block within it, that `is_wanted`.
fn find(block: &Block, is_wanted: &impl Fn(&Statement) -> bool) -> Option<Span> {
    block
        .span_iter()
        .find_map(|(statement, &span)| match statement {
            Statement::Block(inner) => find(inner, is_wanted),
            Statement::If {
                accept: a,
                reject: b,
                ..
            }
            | Statement::Loop {
                body: a,
                continuing: b,
                ..
            } => find(a, is_wanted).or_else(|| find(b, is_wanted)),
            Statement::Switch { cases, .. } => {
                cases.iter().find_map(|case| find(&case.body, is_wanted))
            }
            _ => is_wanted(statement).then_some(span),
        })
}

/// Whether `block` is sure to store to `array`. None if it is only sure to reach its end.
fn surely_stores(function: &Function, block: &Block, array: Variable) -> Option<bool> {
    let returns = |statement: &Statement| matches!(statement, Statement::Return { .. });
    block.iter().find_map(|statement| match statement {
        Statement::Store { pointer, .. } if root_of(function, *pointer) == Some((array, 1)) => {
            Some(true)
        }
        Statement::Block(inner) => surely_stores(function, inner, array),
        _ => find(&Block::from_vec(vec![statement.clone()]), &returns).map(|_| false),
    })
}

#[derive(Default)]
pub(super) struct Usage {
    pub parameters: Vec<Parameter>,
    pub arrays: Vec<ArrayUse>,
    pub values: Vec<Member>,
    pub is_segmented: bool,
    pub has_loops: bool,
    pub weights: Weights,
    pub aspects: Aspects,
}

struct Survey<'a>(&'a Checked);

impl<'a> Survey<'a> {
    fn functions(&self, names: &[&str]) -> impl Iterator<Item = (Handle<Function>, &'a Function)> {
        let all = self.0.module.functions.iter();
        all.filter(|(_, function)| {
            function
                .name
                .as_deref()
                .is_some_and(|name| names.contains(&name))
        })
    }

    fn variable(&self, name: &str) -> Variable {
        let variables = &self.0.module.global_variables;
        let found = variables.fetch_if(|variable| variable.name.as_deref() == Some(name));
        found.expect("each argument is declared")
    }

    fn uses(&self, names: &[&str], variable: Variable) -> GlobalUse {
        let uses = self
            .functions(names)
            .map(|(function, _)| self.0.info[function][variable]);
        uses.fold(GlobalUse::empty(), GlobalUse::union)
    }

    fn error(&self, span: Span, message: impl std::fmt::Display) -> Error {
        error_at(&self.0.source, span, message)
    }

    /// Refuses a write to the variable `name` by one of the functions called `names`.
    fn forbid_writes(&self, names: &[&str], name: &str, why: &str) -> Result<(), Error> {
        let variable = self.variable(name);
        let write = self.functions(names).find_map(|(_, function)| {
            find(&function.body, &|statement| match *statement {
                Statement::Store { pointer, .. } | Statement::Atomic { pointer, .. } => {
                    root_of(function, pointer).is_some_and(|(root, _)| root == variable)
                }
                Statement::Call { function, .. } => {
                    self.0.info[function][variable].intersects(WRITES)
                }
                _ => false,
            })
        });
        write.map_or(Ok(()), |span| {
            Err(self.error(span, format!("this writes to `{name}`, {why}")))
        })
    }

    /// Refuses what would tie an invocation to others, or need something that a call cannot give.
    fn check_declarations(&self, declared: &[Declared]) -> Result<(), Error> {
        let Checked {
            module,
            info,
            functions,
            source,
            ..
        } = self.0;
        let is_foreign = |name: &str| {
            let is_named = |other: &Option<String>| other.as_deref() == Some(name);
            let is_shared = |variable: &GlobalVariable| variable.space != AddressSpace::Private;
            module.entry_points.iter().any(|entry| entry.name == name)
                || module
                    .overrides
                    .iter()
                    .any(|(_, constant)| is_named(&constant.name))
                || (module.global_variables.iter()).any(|(_, v)| is_shared(v) && is_named(&v.name))
                    && !declared.iter().any(|(argument, _)| argument == name)
        };
        if let Some(name) = names::declarations(source)
            .iter()
            .find(|name| is_foreign(name.text))
        {
            let message = "a preamble holds functions, types, constants and `var<private>`; \
                           pass arrays and values as arguments";
            return Err(self.error(name.span(), message));
        }
        let variables = module.global_variables.iter().map(|(_, variable)| variable);
        let private_bytes: u64 = variables
            .filter(|variable| variable.space == AddressSpace::Private)
            .map(|variable| u64::from(module.types[variable.ty].inner.size(module.to_ctx())))
            .sum();
        for ((handle, function), facts) in module.functions.iter().zip(functions) {
            let copies = if function.name.as_deref() == Some("wycl_combine") {
                64
            } else {
                8
            };
            let (operations, bytes) = (
                limits::INLINED_OPERATIONS / copies,
                limits::INVOCATION_BYTES,
            );
            let message = if facts.has_barriers || facts.aspects.has(Aspect::Subgroups) {
                "snippets cannot use barriers or subgroups; write a kernel instead".to_owned()
            } else if !info[handle]
                .available_stages
                .contains(ShaderStages::COMPUTE)
            {
                "this function does what only a fragment shader can".to_owned()
            } else if facts.operations > operations {
                format!(
                    "this has {} operations once its calls are inlined, more than the limit of \
                     {operations}; call in a loop instead",
                    facts.operations
                )
            } else if private_bytes + facts.stack_bytes > bytes {
                format!(
                    "variables take more than the limit of {bytes} bytes; pass large tables as arrays"
                )
            } else {
                continue;
            };
            return Err(self.error(start_of(function), message));
        }
        Ok(())
    }

    /// Whether every access to `array` is a read of element `i`, or an assignment to all of it.
    fn is_own(&self, array: Variable) -> bool {
        self.0.module.functions.iter().all(|(_, function)| {
            let is_indexed = function.name.as_deref().is_some_and(|name| INDEXED.contains(&name));
            let expressions = &function.expressions;
            let is_array = |base| expressions[base] == Expression::GlobalVariable(array);
            let strays = expressions.iter().any(|(_, expression)| match *expression {
                Expression::Access { base, index } if is_array(base) => {
                    !is_indexed || expressions[index] != Expression::FunctionArgument(0)
                }
                Expression::AccessIndex { base, .. } => is_array(base),
                _ => false,
            });
            let writes_part = |statement: &Statement| {
                matches!(*statement, Statement::Store { pointer, .. }
                    if root_of(function, pointer).is_some_and(|(root, depth)| root == array && depth > 1))
            };
            !strays && find(&function.body, &writes_part).is_none()
        })
    }

    fn array(
        &self,
        name: &str,
        number: usize,
        element: &str,
    ) -> Result<(ArrayType, Option<ArrayUse>), Error> {
        let (module, variable) = (&self.0.module, self.variable(name));
        let TypeInner::Array { base, stride, .. } =
            module.types[module.global_variables[variable].ty].inner
        else {
            unreachable!("it is declared as an array");
        };
        let (facts, mut stride) = (self.0.types[base], u64::from(stride));
        let bytes = Scalars::of(DType::U8).with(DType::Bool);
        let (format, takes) = match (widened(element), &module.types[base].inner) {
            (Some((dtype, _)), _) => {
                stride = dtype.size() as u64;
                (
                    Format::Narrow(dtype),
                    if dtype == DType::U8 {
                        bytes
                    } else {
                        Scalars::of(dtype)
                    },
                )
            }
            _ if element == PACKED_BYTES => (Format::PackedBytes, bytes.with(DType::I8)),
            _ if !stride.is_multiple_of(4) => {
                let message = format!(
                    "the elements of `{name}` have {stride} bytes, which is no multiple of four"
                );
                return Err(self.error(module.global_variables.get_span(variable), message));
            }
            _ if facts.has_atomics => (Format::Atomic, facts.scalars),
            (_, TypeInner::Scalar(_)) => (Format::Numeric, facts.scalars),
            (_, TypeInner::Vector { .. }) if stride >= 8 => (Format::Numeric, facts.scalars),
            _ => (Format::Composite, facts.scalars),
        };
        self.forbid_writes(
            &INPUTS,
            name,
            "but it may run more than once and so must only read",
        )?;
        let (by_input, by_output) = (self.uses(&INPUTS, variable), self.uses(&OUTPUTS, variable));
        let is_own = format != Format::Atomic && self.is_own(variable);
        let stores = |(_, output): (_, &Function)| {
            surely_stores(output, &output.body, variable) == Some(true)
        };
        let usage = (!(by_input | by_output).is_empty()).then(|| ArrayUse {
            name: name.to_owned(),
            number,
            format,
            stride,
            is_read_by_input: by_input.contains(GlobalUse::READ),
            is_read_by_output: by_output.contains(GlobalUse::READ),
            // WGSL has no read-only atomics.
            is_written: by_output.intersects(WRITES) || format == Format::Atomic,
            is_always_written: is_own
                && facts.data_bytes >= stride
                && self.functions(&OUTPUTS).any(stores),
            is_own,
        });
        let ty = ArrayType {
            element: element.to_owned(),
            takes,
            stride,
            used_as: None,
        };
        Ok((ty, usage))
    }
}

impl Usage {
    pub fn new(checked: &Checked, declared: &[Declared]) -> Result<Self, Error> {
        let (survey, mut usage) = (Survey(checked), Self::default());
        survey.check_declarations(declared)?;
        let all = [INPUTS.as_slice(), &OUTPUTS].concat();
        survey.forbid_writes(&all, "N", "which is a constant")?;
        for (number, (name, ty)) in declared.iter().enumerate() {
            let ty = match ty {
                Ok(dtype) => {
                    survey.forbid_writes(&all, name, "which is passed by value; use an array")?;
                    usage.values.push(Member {
                        path: name.clone(),
                        scalar: dtype.name(),
                    });
                    ParameterType::Value(*dtype)
                }
                Err(element) => {
                    let (mut ty, array) = survey.array(name, number, element)?;
                    ty.used_as = array.as_ref().map(|_| usage.arrays.len());
                    usage.arrays.extend(array);
                    ParameterType::Array(ty)
                }
            };
            usage.parameters.push(Parameter {
                name: name.clone(),
                ty,
            });
        }

        let facts = |names| {
            survey
                .functions(names)
                .map(|(handle, _)| checked.functions[handle.index()])
        };
        let runs =
            |facts: FunctionFacts| facts.operations * if facts.has_loops { ITERATIONS } else { 1 };
        let operations = |names| facts(names).map(runs).sum();
        usage.weights = Weights {
            input: operations(&["wycl_input", "wycl_starts"]),
            combine: operations(&["wycl_combine"]),
            output: operations(&["wycl_output"]),
        };
        usage.has_loops = facts(&all).any(|facts| facts.has_loops);
        usage.is_segmented = survey.functions(&["wycl_starts"]).next().is_some();
        let of_types = checked
            .module
            .types
            .iter()
            .map(|(ty, _)| checked.types[ty].aspects);
        let of_functions = checked.functions.iter().map(|facts| facts.aspects);
        usage.aspects = of_types.chain(of_functions).fold(Aspects::default(), union);
        Ok(usage)
    }
}
