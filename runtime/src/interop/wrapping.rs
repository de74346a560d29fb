//! Buffers over an application's memory.

use std::sync::{Arc, Mutex, Weak};

use rustc_hash::FxHashMap;

use crate::buffer::{Buffer, RawAccess, new_resource};
use crate::device::Device;
use crate::element::Element;
use crate::engine::{Request, Resource};
use crate::error::{Result, ensure, error};
use crate::fork::PerProcess;
use crate::graph::tape;
use crate::memory::Memory;
use crate::queue::draft::Draft;
use crate::region::Footprint;
use crate::sync::lock;

/// By the identity of each wgpu buffer: its storage, and the stream that it was wrapped for.
static WRAPPED: PerProcess<Mutex<FxHashMap<usize, (Weak<Resource>, u64)>>> = PerProcess::new();

/// A one-dimensional buffer whose memory on the [adopted](super::adopt) `device` is all of `buffer`,
/// with what the application has submitted to it so far. [`Buffer::reinterpret`] gives it a shape.
///
/// From now on the application uses `buffer` only under a [`Lease`](super::Lease), which also brings
/// in what was written on the host or on another device. To take it back, take a last lease that
/// writes, and drop the handles. Wrapping it again gives another handle on the same storage.
///
/// # Errors
/// `Invalid` unless `buffer` belongs to the device, has the usages `STORAGE`, `COPY_SRC` and
/// `COPY_DST`, is neither mapped nor destroyed, and holds a multiple of 16 bytes and of `T`.
/// Commands on a buffer that is destroyed later fail with that too.
pub fn wrap<T: Element>(device: &Device, buffer: &wgpu::Buffer) -> Result<Buffer<T>> {
    let (adopted, stream) = (device.adopted()?, device.stream()?);
    let (native, identity) = adopted.accept(buffer)?;
    let (len, most) = (buffer.size(), stream.backend.profile().max_allocation);
    ensure!(
        len.is_multiple_of(size_of::<T>() as u64),
        Invalid,
        "the {len} bytes of the wgpu buffer are no whole number of {}",
        std::any::type_name::<T>()
    );
    ensure!(
        len <= most,
        FeatureNotSupported,
        "the wgpu buffer has {len} bytes, and wycl uses allocations of up to {most} on {device}"
    );
    tape::spoil("wraps a buffer of the application's");

    let whole = |resource| Buffer::over(resource, 0, (len as usize / size_of::<T>()).into());
    let mut wrapped = lock(WRAPPED.get_or_default());
    if let Some((known, home)) = wrapped.get(&identity)
        && let Some(resource) = known.upgrade()
    {
        ensure!(
            *home == stream.id,
            Invalid,
            "the wgpu buffer is wrapped for another adopted device, as buffer {}",
            resource.id
        );
        return whole(resource);
    }
    let allocation = (device.with_guard(|guard| guard.wrap(&native, len))?)
        .ok_or_else(|| error!(Runtime, "an adopted device has no guard"))?;
    let resource = new_resource(Memory::wrapping(len, allocation, &stream.backend), None);
    // Commands on an earlier wrapper may still be in the stream, and a download would pass them.
    let mut fence = Draft::empty();
    fence.required.push(RawAccess {
        resource: resource.clone(),
        footprint: Footprint::range(0..len),
        writes: true,
        keep: true,
    });
    let fence = (stream.engine).submit(fence.build(&stream)?, Request::default())?;
    if wrapped.len() == wrapped.capacity() {
        wrapped.retain(|_, (known, _)| known.strong_count() > 0);
    }
    wrapped.insert(identity, (Arc::downgrade(&resource), stream.id));
    drop(wrapped);
    fence.settle();
    whole(resource)
}
