//! Working inside an application that draws with [`wgpu`]: on its device, and with no copies.
//!
//! [`adopt`] makes a [`Device`] of the application's. [`wrap`] makes a [`Buffer`](crate::Buffer) of
//! one of its buffers, and [`lend`] hands any buffer to its passes.

mod lease;
mod wrapping;

pub use lease::{Lease, lend, lend_async};
/// The version of wgpu that the application must use.
pub use wgpu;
pub use wrapping::wrap;

use crate::backend::Card;
use crate::backend::gpu::Adopted;
use crate::device::Device;
use crate::error::Result;

/// A device whose commands go to the application's own `queue`, within the features and limits
/// that `device` was requested with. wgpu's default limits suffice, and no feature is needed.
///
/// The application goes on using both, from any thread. Its handlers of errors and of loss stay in
/// place, and hear nothing of wycl's errors. wycl polls the device while it has work there, so the
/// application's wgpu callbacks may run on a thread of wycl's, and must not call into wycl or panic.
///
/// Recovery is always off: once `device` is lost or destroyed, work fails with `DeviceLost`.
/// Each call makes another device, with memory of its own, so call it once and clone the result.
///
/// # Errors
/// `FeatureNotSupported` names a limit that is too low. A queue of another device is `Invalid`.
pub fn adopt(device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Device> {
    let card = Card::adopt(|gate| Adopted::new(gate, device, queue))?;
    let adopted = Device::of_application(card)?;
    adopted.stream()?;
    Ok(adopted)
}
