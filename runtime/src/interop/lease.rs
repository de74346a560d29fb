//! Lending buffers to an application's passes.

use std::fmt;
use std::marker::PhantomData;
use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::Arc;

use crate::backend::{Loan, gpu};
use crate::buffer::mode::Mode;
use crate::buffer::{Accessor, RawAccess, owner};
use crate::device::Device;
use crate::element::Element;
use crate::engine::{Claim, Patience, Promise, StreamHandle};
use crate::error::{Result, ensure};
use crate::graph::{preview, tape};
use crate::memory::Resident;

/// The range of an accessor in a wgpu buffer, for the application to use as the accessor allows.
///
/// It is ordered as a [`HostAccessor`](crate::HostAccessor) is: later conflicting commands are held
/// while it lives. **Submit the passes that use it, and then drop it.** There is no need to wait for
/// them. Until the drop, the memory is neither moved nor reused.
#[must_use]
pub struct Lease<O = owner::ThisThread> {
    loan: Loan,
    request: Request,
    owner: PhantomData<O>,
}

impl<O> Lease<O> {
    /// The wgpu buffer, of which only [`Lease::range`] is lent. Unless it was [wrapped](super::wrap),
    /// the next lease may have another, and it serves for storage, uniforms, vertices, indices,
    /// indirect arguments and copies.
    pub fn buffer(&self) -> &wgpu::Buffer {
        gpu::buffer_of(&self.loan.native).expect("only an adopted device lends")
    }

    /// The bytes of the accessor in [`Lease::buffer`]. They start as far into it as the accessor
    /// does into its storage, so that decides whether they are aligned for a use.
    pub fn range(&self) -> Range<u64> {
        let footprint = &self.request.access.footprint;
        footprint.start..footprint.end()
    }

    /// The range, as vertices or indices.
    pub fn slice(&self) -> wgpu::BufferSlice<'_> {
        self.buffer().slice(self.range())
    }

    /// The range, for a bind group.
    pub fn binding(&self) -> wgpu::BindingResource<'_> {
        let Range { start, end } = self.range();
        wgpu::BindingResource::Buffer(wgpu::BufferBinding {
            buffer: self.buffer(),
            offset: start,
            size: NonZeroU64::new(end - start),
        })
    }
}

impl<O> fmt::Debug for Lease<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let buffer = self.request.access.resource.id;
        write!(f, "Lease(buffer {buffer}, bytes {:?})", self.range())
    }
}

/// Lends the range of `accessor` to the application whose [adopted](super::adopt) `device` this is.
///
/// It blocks until the earlier conflicting commands of that device are in the application's queue,
/// which may be long before they have run, and until all other conflicting work has ended. Bytes that
/// are elsewhere are uploaded.
///
/// # Errors
/// Those of [`Accessor::host`]. `Invalid` for a range that is empty, has gaps, or is written by a
/// recording under way. `FeatureNotSupported` for a buffer of several allocations.
pub fn lend<T: Element, M: Mode>(device: &Device, accessor: Accessor<T, M>) -> Result<Lease> {
    let request = Request::new(device, accessor.raw(), true)?;
    request.claim.wait(None, Patience::Forever)?;
    request.prepare().wait().map(Prepared::hand_over)
}

/// As [`lend`], on any executor. The request takes its place in the order at this call; dropping the
/// future gives it up.
pub fn lend_async<T: Element, M: Mode>(
    device: &Device,
    accessor: Accessor<T, M>,
) -> impl Future<Output = Result<Lease<owner::AnyThread>>> + Send + use<T, M> {
    let request = Request::new(device, accessor.raw(), false);
    async move {
        let request = request?;
        request.claim.granted().await?;
        request.prepare().kept().await.map(Prepared::hand_over)
    }
}

/// Dropping it at any stage leaves no claim behind.
struct Request {
    claim: Claim,
    access: RawAccess,
    stream: Arc<StreamHandle>,
}

/// A request whose bytes are on the device, behind all earlier work in the application's queue.
struct Prepared {
    loan: Loan,
    resident: Resident,
    request: Request,
}

impl Request {
    /// Takes a place in the order. With `is_owned`, the calling thread will block on it.
    fn new(device: &Device, mut access: RawAccess, is_owned: bool) -> Result<Self> {
        device.adopted()?;
        let stream = device.stream()?;
        let (id, footprint) = (access.resource.id, access.footprint);
        ensure!(
            !footprint.is_empty() && footprint.is_contiguous(),
            Invalid,
            "a lease needs one or more elements with no gaps, not {footprint} of buffer {id}"
        );
        let len = access.resource.memory.len;
        let most = stream.backend.profile().max_allocation;
        ensure!(
            len <= most,
            FeatureNotSupported,
            "buffer {id} has {len} bytes, so it takes several allocations of up to {most}, and a \
             lease is one wgpu buffer; copy the range to a smaller buffer, or request the device \
             with a higher max_buffer_size"
        );
        tape::spoil("lends an array to the application");
        tape::before_use(&access.resource, access.writes);
        access.resource = access.resource.real().clone();
        ensure!(
            !access.keep || preview::recorded_writers(&access.resource, &footprint).is_none(),
            Invalid,
            "a queue is recording commands that write buffer {id}; lend it after a replay"
        );
        let (resource, writes) = (&access.resource, access.writes);
        Ok(Self {
            claim: Claim::beside(&stream, resource, footprint, writes, is_owned),
            access,
            stream,
        })
    }

    /// Its claim must have been granted.
    fn prepare(self) -> Promise<Prepared> {
        self.stream.clone().errand(move |encoder| {
            let (access, backend) = (&self.access, &self.stream.backend);
            let memory = &access.resource.memory;
            let (allocation, resident) =
                memory.on_device(&access.footprint, access.keep, backend, encoder)?;
            Ok(Prepared {
                loan: encoder.lend(&allocation, access.writes)?,
                resident,
                request: self,
            })
        })
    }
}

impl Prepared {
    /// Only now does a writer change the buffer, so that a request given up has changed nothing.
    fn hand_over<O>(self) -> Lease<O> {
        let Request { access, stream, .. } = &self.request;
        if access.writes {
            let memory = &access.resource.memory;
            memory.written_on(&access.footprint, &self.resident, &stream.backend);
        } else {
            preview::warn_if_only_planned(&access.resource, &access.footprint);
        }
        Lease {
            loan: self.loan,
            request: self.request,
            owner: PhantomData,
        }
    }
}
