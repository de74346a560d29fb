//! `wycl`: devices, queues, buffers, kernels and graphs.

mod context;
mod device;
mod queue;
mod select;

use pyo3::prelude::*;

pub use self::context::Context;
pub use self::device::Device;
pub use self::queue::Queue;
pub use self::select::{QueueArg, default_queue};

/// Fills the module `wycl`.
#[pyfunction]
pub fn define_runtime(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Context>()?;
    module.add_class::<context::Platform>()?;
    module.add_class::<Device>()?;
    module.add_class::<Queue>()?;
    select::register(module)
}
