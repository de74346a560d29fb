//! Snippets: users' expressions and statements, which become part of a built-in kernel.
//!
//! They are first checked as a module of their own, in which each is a function and each array a
//! plain variable. That module has none of the kernel's names, so a snippet cannot reach them. Its
//! own names then get a prefix, and it is joined to each [`Frame`] that a call needs.

mod arguments;
mod call;
mod compose;
mod names;
mod program;
mod text;
mod usage;

use std::fmt;
use std::sync::Arc;

use wycl_shaders::snippets::{Frame, Outline};
use wycl_shaders::{Aspects, DType};

pub use self::arguments::{ArrayType, Parameter, ParameterType, element_type_name};
pub use self::call::Run;
pub(crate) use self::names::RESERVED_PREFIX;
use self::program::Joined;
use crate::Error;
use crate::cache::Cache;
use crate::digest::digest;
use crate::stack::on_large_stack;

/// Which elements of `ary` a selection keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Selection {
    /// Those that pass the test.
    Passing,
    /// Those that fail it.
    Failing,
    /// Both, apart.
    Both,
    /// Those that the test does not find equal to the one before.
    Changes,
}

/// The snippets of one algorithm, by the names of its parameters.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "wycl documents the parameters")]
pub enum Algorithm {
    Elementwise {
        operation: String,
    },
    /// After the arguments it takes an array for the [`Snippets::result`].
    Reduction {
        dtype: String,
        map_expr: String,
        reduce_expr: String,
        neutral: String,
    },
    Scan {
        dtype: String,
        input_expr: String,
        scan_expr: String,
        neutral: String,
        output_statement: String,
        is_segment_start_expr: Option<String>,
    },
    /// After the arguments it takes `ary`, each output, and an `i32` for the count.
    Select {
        selection: Selection,
        dtype: DType,
        test: String,
    },
}

/// All the text of one algorithm.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Definition {
    /// The snippets.
    pub algorithm: Algorithm,
    /// `name: type` for each argument, with commas.
    pub arguments: String,
    /// Declarations that the snippets may use.
    pub preamble: String,
}

/// Checked snippets.
pub struct Snippets {
    parameters: Vec<Parameter>,
    /// How many of them the user declared.
    declared: usize,
    outline: Outline,
    result: (DType, Option<usize>),
    aspects: Aspects,
    may_loop_long: bool,
    /// Their module, with its names prefixed.
    source: String,
    digest: u128,
    programs: Cache<Frame, Arc<Joined>>,
}

impl Snippets {
    /// Checks `definition`, unless the same one has been checked lately.
    pub fn new(definition: &Definition) -> Result<Arc<Self>, Error> {
        static CHECKED: Cache<u128, Arc<Snippets>> = Cache::new();
        let digest = digest(definition);
        CHECKED.get_or_make(&digest, || {
            on_large_stack(|| compose::check(definition, digest)).map(Arc::new)
        })
    }

    /// What a call takes: the declared arguments, then those that the [`Algorithm`] adds.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// The first of the [`Self::parameters`].
    pub fn declared(&self) -> &[Parameter] {
        &self.parameters[..self.declared]
    }

    /// What they do with their arguments.
    pub fn outline(&self) -> &Outline {
        &self.outline
    }

    /// Whether they have a loop that the preamble does not promise to be short.
    pub fn may_loop_long(&self) -> bool {
        self.may_loop_long
    }

    /// The array that holds an item: its type, and its length unless the item is a scalar.
    pub fn result(&self) -> (DType, Option<usize>) {
        self.result
    }
}

impl fmt::Debug for Snippets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let declared = self.declared().iter().map(ToString::to_string);
        write!(
            f,
            "{}({})",
            self.outline.name,
            declared.collect::<Vec<_>>().join(", ")
        )
    }
}
