//! What a binding for a dynamically typed language needs beyond the public API.

use smallvec::SmallVec;
use wycl_wgsl::{ElementType, Expectation};

use crate::kernel::Passed;
use crate::{Arg, Device, Kernel, Queue, Result, Tensor};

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

/// The byte-offset stream of the `i32` values in `bytes`, unless the device needs a copy of them.
pub fn encode_borrowed(queue: &Queue, bytes: &[u8]) -> Result<Option<Tensor>> {
    crate::codecs::byte_offset::encode_borrowed(queue, bytes)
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

/// Names the program, with its arguments, that calls [`serve`] for a forked child.
pub fn set_server_command(command: Vec<std::ffi::OsString>) {
    crate::backend::proxy::set_command(command);
}

/// Serves the forked child that started this process, and exits. Returns if none did.
pub fn serve() {
    crate::backend::proxy::serve_if_asked();
}

/// As [`Tensor::to_vec_async`], for the bytes of the elements.
pub fn bytes_async(
    tensor: &Tensor,
) -> Result<impl Future<Output = Result<Vec<u8>>> + Send + use<>> {
    tensor.download()
}

/// Runs `job`, which may block, on a thread of the runtime, or on this one if none can be started.
pub fn offload(job: impl FnOnce() + Send + 'static) {
    (crate::process::Process::current().engine).offload(|_| job());
}
