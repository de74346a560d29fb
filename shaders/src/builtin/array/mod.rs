//! The kernels under the Array API: elementwise formulas, reductions, gathers and sorting.

pub(super) mod each;
pub(super) mod elementwise;
mod formula;
pub mod fused;
pub(super) mod indexed;
pub(super) mod reduce;
pub(super) mod sort;
mod walk;

use super::nest::{Nest, Window};
use crate::{PlanError, Planner, View};

/// The invocations in a workgroup, which every device has.
const THREADS: u64 = 256;

/// Below this many elements a launch costs more than its work, so one general kernel serves.
const FEW_ELEMENTS: u64 = 1 << 14;

/// The window of a view that `operation` must reach through one binding.
fn whole_window(
    planner: &Planner<'_>,
    operation: &str,
    view: &View,
    writable: bool,
) -> Result<Window, PlanError> {
    let nest = Nest::elementwise([view]);
    if !nest.fits(planner) {
        let bytes = view.bounds();
        return Err(PlanError::Limit(format!(
            "{operation} needs {} bytes in one binding of one allocation, but the device's binding \
             limit is {} bytes; work on parts of the array",
            bytes.end - bytes.start,
            planner.target.max_binding_bytes
        )));
    }
    Ok(Window::new(
        planner,
        super::nest::Place::of(view),
        view.bounds(),
        writable,
    ))
}
