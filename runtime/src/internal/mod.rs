//! **Not part of wycl's API.** All of this may change or go in any release.
//!
//! It serves the Python module, the command and the conformance suite, which are built together
//! with this crate.

mod binding;
mod methods;

pub use binding::{
    WeakQueue, bytes_async, default_queue, encode_borrowed, expectation, offload, serve,
    set_server_command, value,
};
pub use methods::{DeviceExt, ErrorExt, LogicalDeviceExt, RandomExt, ScalarExt, TensorExt};
pub use wycl_shaders::scalar::carrier;
pub use wycl_shaders::{Expression, Function, Leaf, Step};
pub use wycl_thread::panic_text as panic_message;
pub use wycl_wgsl::{Combiner, ElementType, Expectation};

pub use crate::buffer::untyped::{AnyAccessor, AnyBuffer, AnyHostAccessor, Mode};
#[cfg(feature = "cli")]
pub use crate::cli::main as run_command;
pub use crate::engine::interruptible;
pub use crate::error::Mistake;
pub use crate::schedule::Hazard;
pub use crate::tensor::{Calculation, Call, Recordings, Take};

/// Leaves out every edge of one kind, to prove that a test notices.
///
/// # Safety
/// Commands and host accessors then race on their bytes.
pub unsafe fn drop_edges(hazard: Option<Hazard>) {
    let engine = &crate::process::Process::current().engine;
    engine.set_dropped_hazard(hazard);
}
