//! Programs: the variants of a kernel, and the helpers that its launches need.

use std::fmt;
use std::sync::Arc;

use naga::{Function, GlobalVariable, Handle};
use smallvec::SmallVec;
use wycl_shaders::{Aspects, PlanError, Program, Target};

use crate::check::{Checked, Kernel};
use crate::constants::Constants;
use crate::digest::digest;
use crate::parameter::Parameter;
use crate::stack::on_large_stack;
use crate::{Error, adapt};

/// Where things are in the params of a kernel, in words.
///
/// After these come the identity of each reduction, the words of each parameter's [`Form`], and
/// padding to a multiple of four.
pub(crate) mod word {
    /// Three words: the id of the dispatch's first workgroup.
    pub const ORIGIN: u32 = 0;
    /// Three words: the last invocation in the range, counted from the dispatch's first.
    pub const LAST: u32 = 3;
    /// If not zero, `z` counts rows of this many workgroups that continue along `x`.
    pub const FOLD: u32 = 6;
    /// Three words, if the kernel reads `num_workgroups`: its value.
    pub const GROUPS: u32 = 7;

    /// Where the identities of the reductions start.
    pub fn identities(kernel: &super::Kernel) -> u32 {
        GROUPS + 3 * u32::from(kernel.reads_num_workgroups)
    }
}

/// The params of [`Role::Combine`], in words. Its bindings are the totals and the result.
pub(crate) mod combine {
    /// The index of the first total to read.
    pub const SOURCE: u32 = 0;
    /// How many to read.
    pub const COUNT: u32 = 1;
    /// The index that the first workgroup writes.
    pub const DESTINATION: u32 = 2;
    /// Whether that is an index into the result, not into the totals.
    pub const TO_RESULT: u32 = 3;
    /// Whether the value already there is folded in.
    pub const KEEP_OLD: u32 = 4;
    /// The start of the identity.
    pub const IDENTITY: u32 = 5;

    /// Not a position: how many totals one invocation reads.
    pub const ITEMS: u32 = 16;
}

/// How many words one dispatch of [`Role::Upload`] copies.
pub(crate) const UPLOAD_WORDS: u32 = 256;

/// How an argument reaches the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    /// Not at all: the kernel never names the variable.
    Unused,
    /// As its bytes, in the params.
    Value,
    /// In one binding, with `length, offset` and then `(size, gap)` for each of `pitches`.
    ///
    /// Element `i` is at `offset + i`, plus `i / size * gap` for each pitch, modulo 2^32.
    Whole { pitches: u8 },
    /// In `count` bindings, with `length` and then `(first, length, offset)` for each.
    Pieces { count: u8 },
}

impl Form {
    pub fn words(self, parameter: &Parameter) -> u32 {
        match self {
            Self::Unused => 0,
            Self::Value => parameter.layout.size.div_ceil(4) as u32,
            Self::Whole { pitches } => 2 + 2 * u32::from(pitches),
            Self::Pieces { count } => 1 + 3 * u32::from(count),
        }
    }

    pub fn bindings(self) -> usize {
        match self {
            Self::Unused | Self::Value => 0,
            Self::Whole { .. } => 1,
            Self::Pieces { count } => count.into(),
        }
    }
}

/// The operator of a reduction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operator {
    Binary(naga::BinaryOperator),
    Math(naga::MathFunction),
    Function(Handle<Function>),
}

/// A reduction, as far as it shapes the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Accumulator {
    pub variable: Handle<GlobalVariable>,
    pub operator: Operator,
}

impl Accumulator {
    pub fn ty(self, module: &naga::Module) -> Handle<naga::Type> {
        module.global_variables[self.variable].ty
    }

    /// The words that its identity takes.
    pub fn words(self, module: &naga::Module) -> u32 {
        module.types[self.ty(module)]
            .inner
            .size(module.to_ctx())
            .div_ceil(4)
    }

    pub fn aspects(self, checked: &Checked) -> Aspects {
        match self.operator {
            Operator::Function(function) => checked.functions[function.index()].aspects,
            _ => checked.types[self.ty(&checked.module)].aspects,
        }
    }
}

/// How a kernel is adapted.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    /// One for each parameter.
    pub forms: SmallVec<[Form; 8]>,
    pub workgroup_size: [u32; 3],
    /// How many values of each accumulator workgroup memory holds.
    pub slots: u32,
    /// See [`Target::drops_stray_accesses`].
    pub drops_stray_accesses: bool,
}

impl Variant {
    pub fn argument_words(&self, kernel: &Kernel) -> u32 {
        let forms = self.forms.iter().zip(&kernel.parameters);
        forms.map(|(form, parameter)| form.words(parameter)).sum()
    }
}

/// What a program does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    /// Runs the kernel. If there are accumulators, the last binding takes each workgroup's totals.
    Kernel(Variant),
    /// Combines the totals of one accumulator, in workgroups of `width`.
    Combine { accumulator: usize, width: u32 },
    /// Copies its params to its binding.
    Upload,
}

/// All that shapes a program, but for the source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Recipe {
    pub entry: usize,
    pub constants: Constants,
    pub accumulators: Vec<Accumulator>,
    pub role: Role,
}

/// A program made from a user's module.
pub(crate) struct Adapted {
    checked: Arc<Checked>,
    recipe: Recipe,
    id: u128,
}

impl Adapted {
    pub fn new(checked: Arc<Checked>, recipe: Recipe) -> Result<Self, Error> {
        // A combiner may use overrides that the kernel does not, so nothing has checked those yet.
        let is_users = |a: &Accumulator| matches!(a.operator, Operator::Function(_));
        if !checked.module.overrides.is_empty() && recipe.accumulators.iter().any(is_users) {
            on_large_stack(|| adapt::build(&checked, &recipe).map(drop))?;
        }
        let id = match recipe.role {
            Role::Upload => digest(&recipe.role),
            _ => digest(&(checked.digest, &recipe)),
        };
        Ok(Self {
            checked,
            recipe,
            id,
        })
    }
}

impl Program for Adapted {
    fn id(&self) -> u128 {
        self.id
    }

    fn name(&self) -> &str {
        match self.recipe.role {
            Role::Kernel(_) => &self.checked.kernels[self.recipe.entry].name,
            Role::Combine { .. } => "combine_totals",
            Role::Upload => "upload_value",
        }
    }

    fn source(&self) -> &str {
        &self.checked.source
    }

    fn module(&self, _: &Target) -> Result<naga::Module, PlanError> {
        adapt::build(&self.checked, &self.recipe)
            .map_err(|error| PlanError::Internal(error.to_string()))
    }
}

impl fmt::Debug for Adapted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Adapted")
            .field("name", &self.name())
            .field("recipe", &self.recipe)
            .finish()
    }
}
