//! What a binding for a dynamically typed language needs beyond the public API. It is not stable.

use smallvec::SmallVec;
pub use wycl_wgsl::{Combiner, ElementType, Expectation};

pub use crate::buffer::untyped::{AnyAccessor, AnyBuffer, AnyHostAccessor, Mode};
pub use crate::engine::interruptible;
use crate::kernel::Passed;
use crate::{Arg, Device, Kernel, Queue, Result};

/// As [`Arg::value`].
pub fn value(bytes: &[u8], element: ElementType) -> Arg {
    Arg::fixed(Passed::Value(SmallVec::from_slice(bytes), element))
}

/// What `kernel` does with the argument at `position`, not counting reductions.
pub fn expectation(kernel: &Kernel, position: usize) -> Option<Expectation> {
    kernel.0.module.expectation(kernel.0.entry, position)
}

/// The queue of the tensors that were given only `device`. It lasts while something holds it.
pub fn default_queue(device: &Device) -> Result<Queue> {
    Queue::default_of(device)
}

/// A queue that may have been dropped.
pub struct WeakQueue(crate::queue::WeakQueue);

impl WeakQueue {
    /// Names `queue` without keeping it.
    pub fn new(queue: &Queue) -> Self {
        Self(queue.downgrade())
    }

    /// The queue, unless it has been dropped.
    pub fn upgrade(&self) -> Option<Queue> {
        self.0.upgrade()
    }
}

/// The text of a caught panic.
pub fn panic_message(payload: &(dyn std::any::Any + Send)) -> &str {
    crate::error::panic_text(payload)
}
