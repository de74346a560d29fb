//! The text of a kernel with ports, in which some buffers give way to `fused/port.wgsl`.

use minijinja::{Value, context};

use super::operands::Operands;
use crate::builtin::array::formula::{named_formula, plain_nodes};
use crate::builtin::{self, Builtin, template};
use crate::{Expression, PlanError, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Source {
    Operand(usize),
    Scalar(usize),
    /// What the core stores.
    Given,
}

/// A specialisation of `fused/port.wgsl`. Its first operand has the binding that it stands in for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Splice {
    pub expression: Expression,
    pub sources: Vec<Source>,
    pub operands: Operands,
    /// Of an element of the array in between.
    pub width: u32,
    /// Whether each four elements of that array lie along one axis.
    pub has_runs: bool,
    pub rank: u8,
    /// Words that keep the kernel's own parameters aligned.
    pub padding: usize,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Kernel {
    pub core: Builtin,
    pub splices: Vec<Splice>,
}

impl Splice {
    pub fn is_output(&self) -> bool {
        self.sources.contains(&Source::Given)
    }

    /// Puts itself into `text`, at the marks that the macros of `common/` leave.
    fn enter(&self, text: &str) -> Option<Result<String, PlanError>> {
        let binding = self.operands.buffers[0].binding;
        let (head, rest) = text.split_once("// Further parameters.\n")?;
        let (middle, rest) = rest.split_once(&format!("// Binding {binding}: "))?;
        let (declaration, rest) = rest.split_once('\n')?;
        let (name, ty) = declaration.split_once(" of ")?;
        let (_, tail) = rest.split_once(&format!("// End of binding {binding}.\n"))?;
        let source = |(input, source): (usize, &Source)| match *source {
            Source::Operand(number) => context! { kind => "Operand", number, input },
            Source::Scalar(number) => context! { kind => "Scalar", number },
            Source::Given => context! { kind => "Given" },
        };
        let has_plain_form = plain_nodes(&self.expression) > 0;
        let render = |wants_fields: bool| {
            let context = context! {
                wants_fields, name,
                type => ty,
                lanes => if self.width == 4 && matches!(ty, "vec4u" | "Four") { 4 } else { 1 },
                width => self.width,
                dtype => self.expression.dtype(self.expression.result()).name(),
                formula => named_formula(&format!("{name}_formula"), &self.expression, has_plain_form),
                has_plain_form,
                sources => self.sources.iter().enumerate().map(source).collect::<Vec<Value>>(),
                is_output => self.is_output(),
                has_runs => self.has_runs,
                rank => self.rank,
                padding => self.padding,
                ..self.operands.context()
            };
            template::render("fused/port.wgsl", context)
        };
        Some(render(true).and_then(|fields| {
            let code = render(false)?;
            Ok(format!(
                "{head}// Further parameters.\n{fields}{middle}{code}{tail}"
            ))
        }))
    }
}

impl Kernel {
    pub fn name(&self) -> &'static str {
        match self.core.0 {
            builtin::Kernel::Fold(_) => "fused_reduce",
            builtin::Kernel::Lines(_) | builtin::Kernel::Chained(_) => "fused_scan",
            _ => "fused_matmul",
        }
    }

    pub fn source(&self, target: &Target) -> Result<String, PlanError> {
        let unmarked = || PlanError::Internal(format!("{} has no such buffer", self.core.name()));
        (self.splices.iter()).try_fold(self.core.source(target)?, |text, splice| {
            splice.enter(&text).ok_or_else(unmarked)?
        })
    }
}

/// Whether `kernel` reaches arrays of this `width` only through `load_*` and `store_*`.
pub(super) fn has_ports(kernel: Builtin, width: u32) -> bool {
    use builtin::Kernel::{Chained, Dot, Fold, Lines, Tiled};
    match kernel.0 {
        Fold(_) => true,
        Chained(_) | Dot(_) | Lines(_) | Tiled(_) => width == 4,
        _ => false,
    }
}
