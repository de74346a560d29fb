//! Kernels that do the work of several operations, and store nothing in between.
//!
//! Their planners refuse whatever they cannot do in one piece; the operations then run apart.

mod operands;
mod ports;
mod rows;
mod splice;

pub use ports::{Core, Port, Ported, Side, ported};
pub use rows::{RowSource, RowStage, Rows, Span, rows};

use std::sync::Arc;

use crate::{PlanError, Target};

/// One specialisation of a fused kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fused(Arc<Form>);

#[derive(Debug, PartialEq, Eq, Hash)]
enum Form {
    Ported(splice::Kernel),
    Rows(rows::Kernel),
}

impl Fused {
    /// A short name for logs and traces.
    pub fn name(&self) -> &'static str {
        match &*self.0 {
            Form::Ported(kernel) => kernel.name(),
            Form::Rows(_) => "fused_rows",
        }
    }

    /// The WGSL text, for the target that the kernel was planned for.
    pub fn source(&self, target: &Target) -> Result<String, PlanError> {
        let text = match &*self.0 {
            Form::Ported(kernel) => kernel.source(target),
            Form::Rows(kernel) => kernel.source(),
        };
        crate::scalar::link(&text?, target)
    }
}

fn require(condition: bool, what: &str) -> Result<(), PlanError> {
    match condition {
        true => Ok(()),
        false => Err(PlanError::Limit(format!("a fused kernel needs {what}"))),
    }
}
