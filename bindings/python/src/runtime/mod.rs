//! `wycl`: devices, queues, buffers, kernels and graphs.

mod accessor;
mod awaiting;
mod buffer;
mod capture;
mod commands;
mod context;
mod device;
mod element;
mod event;
mod graph;
mod host_access;
mod host_task;
mod interpreter;
mod kernel;
mod launch;
mod queue;
mod resilience;
mod select;
mod synchronize;

use std::ffi::OsString;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use self::awaiting::{Mailbox, Pending, coroutine};
pub use self::buffer::Buffer;
pub use self::capture::Calls;
pub use self::context::Context;
pub use self::device::Device;
pub use self::event::Event;
pub use self::queue::Queue;
pub use self::resilience::{lose_device, serve, set_server_command};
pub use self::select::{QueueArg, default_queue};
use crate::prelude::*;

/// The mutexes of this module are locked only with the GIL, and never while Python code runs. So
/// nobody waits for one, and none is held when Python forks.
pub fn lock<'a, T>(_: Python<'_>, mutex: &'a Mutex<T>) -> MutexGuard<'a, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs the command `wycl`, and returns its exit status.
#[pyfunction(name = "_command")]
fn command(py: Python<'_>, arguments: Vec<OsString>) -> Result<u8> {
    run(py, || Ok(wycl::internal::run_command(arguments)))
}

/// Fills the module `wycl`.
#[pyfunction]
pub fn define_runtime(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<accessor::Accessor>()?;
    module.add_class::<buffer::Buffer>()?;
    module.add_class::<Context>()?;
    module.add_class::<context::Platform>()?;
    module.add_class::<Device>()?;
    module.add_class::<event::Event>()?;
    module.add_class::<event::Profile>()?;
    module.add_class::<event::UserEvent>()?;
    module.add_class::<graph::Graph>()?;
    module.add_class::<graph::Node>()?;
    module.add_class::<kernel::Kernel>()?;
    module.add_class::<kernel::Module>()?;
    module.add_class::<launch::Parameter>()?;
    module.add_class::<launch::Reduction>()?;
    module.add_class::<Queue>()?;
    module.setattr("_command", wrap_pyfunction!(command, module)?)?;
    add_functions!(module: host_task::is_preview)?;
    interpreter::register(module)?;
    resilience::register(module)?;
    select::register(module)
}
