//! Checks and adapts the WGSL kernels that users give to wycl.

mod error;
mod launch;

use std::sync::Arc;

pub use error::Error;
pub use launch::{Argument, Combiner, Constant, ElementType, Grid, Launch, Reduction, Specialized};
use wycl_shaders::{Aspects, Dispatch, Planner, Target};

/// Checked WGSL source.
#[derive(Debug)]
pub struct Module {
    source: String,
}

impl Module {
    /// Parses and validates `source`.
    pub fn parse(_source: &str) -> Result<Arc<Module>, Error> {
        Err(unwritten())
    }

    /// The text that was parsed.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The names of the compute entry points.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        std::iter::empty()
    }

    /// The aspects that one entry point needs.
    pub fn required_aspects(&self, _entry: usize) -> Aspects {
        Aspects::default()
    }

    /// Whether one entry point runs any loop.
    pub fn has_loops(&self, _entry: usize) -> bool {
        false
    }
}

/// Checks a launch and appends its dispatches to the plan.
pub fn plan(_planner: &mut Planner<'_>, _launch: &Launch) -> Result<(), Error> {
    Err(unwritten())
}

/// Checks that each constant names an override and fits its type.
pub fn check_constants(_kernel: &Specialized) -> Result<(), Error> {
    Err(unwritten())
}

/// A dispatch with the program that ordinary launches of `kernel` use.
pub fn prebuild(_target: &Target, _kernel: &Specialized) -> Result<Dispatch, Error> {
    Err(unwritten())
}

fn unwritten() -> Error {
    Error::Build("unwritten".into())
}
