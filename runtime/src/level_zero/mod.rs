//! Level Zero's command lists, fences, event pools, modules and kernels, over wycl's own.
//!
//! Devices, contexts, queues and allocations need no second form, so this layer uses the crate's.

mod event;
mod fence;
mod list;
mod module;
mod timestamp;

pub use event::{EventPool, PoolEvent};
pub use fence::Fence;
pub use list::{CommandList, Mode, execute};
pub use module::{Kernel, Module};
