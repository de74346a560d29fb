//! The built-in kernels and their planners.

mod array;
mod copy;
mod fill;
mod lanes;
mod launch;
mod matmul;
mod nest;
pub mod network;
mod overlap;
mod scan;
pub mod snippets;
mod template;
#[cfg(test)]
mod tests;
mod tuning;

pub use array::each::each;
pub use array::elementwise::elementwise;
pub use array::fused;
pub use array::indexed::{Indexed, indexed};
pub use array::reduce::{Reduce, reduce};
pub use array::sort::{Sort, sort};
pub use copy::copy;
pub use fill::fill;
pub use matmul::matmul;
pub use scan::{ScanOp, ScanSpec, scan};
pub use tuning::{Choice, Knob, Tuned};

use crate::{PlanError, Target};
use array::each::Each;
use array::elementwise::Map;
use array::indexed::Lookup;
use array::reduce::Fold;
use array::sort::Order;
use copy::dense::{self, Dense};
use copy::strided::{self, Strided};
use copy::transpose::Transpose;
use matmul::cooperative::Cooperative;
use matmul::dot::{self, Dot};
use matmul::tiled::Tiled;
use network::stage::Stage;
use scan::chained::{Chained, Reset};
use scan::lines::{self, Lines};

/// One specialisation of a built-in kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Builtin(Kernel);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Kernel {
    Dense(Dense),
    Strided(Strided),
    Transpose(Transpose),
    Lines(Lines),
    Reset(Reset),
    Chained(Chained),
    Dot(Dot),
    Tiled(Tiled),
    Cooperative(Cooperative),
    Map(Map),
    Each(Each),
    Fold(Fold),
    Lookup(Lookup),
    Order(Order),
    Stage(Stage),
}

impl Builtin {
    /// A short name for logs and traces.
    pub fn name(&self) -> &'static str {
        match self.0 {
            Kernel::Dense(kernel) if kernel.source == dense::Source::Pattern => "fill",
            Kernel::Dense(_) => "copy",
            Kernel::Strided(kernel) if kernel.source == strided::Source::Pattern => "fill_strided",
            Kernel::Strided(_) => "copy_strided",
            Kernel::Transpose(_) => "copy_transposed",
            Kernel::Lines(kernel) if kernel.mode == lines::Mode::Reduce => "scan_reduce",
            Kernel::Lines(_) => "scan_lines",
            Kernel::Reset(_) => "scan_reset",
            Kernel::Chained(_) => "scan_chained",
            Kernel::Dot(kernel) if kernel.inputs == dot::Inputs::One => "matmul_sum",
            Kernel::Dot(_) => "matmul_dot",
            Kernel::Tiled(_) => "matmul",
            Kernel::Cooperative(_) => "matmul_cooperative",
            Kernel::Map(_) => "elementwise",
            Kernel::Each(_) => "elementwise_each",
            Kernel::Fold(_) => "reduce",
            Kernel::Lookup(kernel) if kernel.scatters => "scatter",
            Kernel::Lookup(_) => "gather",
            Kernel::Order(kernel) => kernel.name(),
            Kernel::Stage(kernel) => kernel.name(),
        }
    }

    /// The WGSL text, for the target that the kernel was planned for.
    pub fn source(&self, target: &Target) -> Result<String, PlanError> {
        match self.0 {
            Kernel::Dense(kernel) => kernel.source(),
            Kernel::Strided(kernel) => kernel.source(),
            Kernel::Transpose(kernel) => kernel.source(),
            Kernel::Lines(kernel) => kernel.source(),
            Kernel::Reset(kernel) => kernel.source(target),
            Kernel::Chained(kernel) => kernel.source(target),
            Kernel::Dot(kernel) => kernel.source(),
            Kernel::Tiled(kernel) => kernel.source(),
            Kernel::Cooperative(kernel) => kernel.source(target),
            Kernel::Map(kernel) => kernel.source(target),
            Kernel::Each(kernel) => kernel.source(target),
            Kernel::Fold(kernel) => kernel.source(target),
            Kernel::Lookup(kernel) => kernel.source(),
            Kernel::Order(kernel) => kernel.source(target),
            Kernel::Stage(kernel) => kernel.source(target),
        }
    }
}
