//! An open wgpu device, used so that none of its failures can panic, hang or pass unnoticed.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use wgpu::wgc::device::{self as core, WaitIdleError};

use super::gate::{Gate, Gated};
use crate::backend::{Counters, Profile, count};
use crate::error::{Error, ErrorCode, Result, error};

/// The longest stay in the driver at a time, so that loss and exit are noticed.
const POLL_TIME: Duration = Duration::from_millis(50);

struct Handles {
    device: wgpu::Device,
    queue: wgpu::Queue,
    /// `wgpu::Device::poll` panics on a lost device; the core's reports it.
    core_device: Arc<core::Device>,
    core_queue: Arc<core::queue::Queue>,
}

pub(super) struct Context {
    handles: Gated<Handles>,
    gate: &'static Gate,
    /// Set once, by a loss or by an error that no scope caught. After that nothing on the device
    /// can be trusted, since wgpu drops a whole submission for one error.
    failure: Arc<OnceLock<Error>>,
    pub api: wgpu::Backend,
    pub profile: Profile,
    pub counters: Counters,
}

/// A request to map a buffer, with its outcome once wgpu reports it.
pub(super) struct Mapping {
    outcome: Arc<OnceLock<Result<(), wgpu::BufferAsyncError>>>,
    submission: u64,
}

impl Mapping {
    pub fn is_ready(&self) -> bool {
        self.outcome.get().is_some()
    }
}

impl Context {
    pub fn new(
        gate: &'static Gate,
        device: wgpu::Device,
        queue: wgpu::Queue,
        profile: Profile,
    ) -> Result<Self> {
        let failure = Arc::new(OnceLock::new());
        let on_error = failure.clone();
        device.on_uncaptured_error(Arc::new(move |cause| {
            on_error.get_or_init(|| {
                error!(
                    Runtime,
                    "the device was given up after an error in wgpu: {cause}"
                )
            });
        }));
        let on_loss = failure.clone();
        device.set_device_lost_callback(move |_, reason| {
            on_loss.get_or_init(|| lost(&reason));
        });
        let (core_device, core_queue) = (device.as_core().zip(queue.as_core()))
            .ok_or_else(|| error!(Runtime, "the device is not one of wgpu's native devices"))?;
        gate.register(&core_device);
        let api = device.adapter_info().backend;
        let handles = Handles {
            device,
            queue,
            core_device,
            core_queue,
        };
        Ok(Self {
            handles: Gated::new(gate, handles),
            gate,
            failure,
            api,
            profile,
            counters: Counters::default(),
        })
    }

    /// To be used inside [`Self::call`].
    pub fn device(&self) -> &wgpu::Device {
        &self.handles.device
    }

    /// To be used inside [`Self::call`].
    pub fn queue(&self) -> &wgpu::Queue {
        &self.handles.queue
    }

    pub fn gated<T>(&self, value: T) -> Gated<T> {
        Gated::new(self.gate, value)
    }

    pub fn check(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Gives the device up, unless that has happened, and returns the first reason.
    fn fail(&self, error: Error) -> Error {
        self.failure.get_or_init(|| error).clone()
    }

    /// Runs calls into wgpu. Success means that the device was still healthy after them.
    pub fn call<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        self.check()?;
        let outcome = self.gate.pass(calls).map_err(|panic| self.fail(panic))?;
        self.check().and(outcome)
    }

    /// Creates objects whose failure does the device no harm.
    pub fn create<T>(
        &self,
        what: impl Fn() -> String,
        create: impl FnOnce(&wgpu::Device) -> T,
    ) -> Result<T> {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        self.call(|| {
            let device = self.device();
            // Locals drop in reverse, which is the order that wgpu demands if `create` panics.
            let outer = device.push_error_scope(OutOfMemory);
            let middle = device.push_error_scope(Internal);
            let inner = device.push_error_scope(Validation);
            let created = create(device);
            let [invalid, internal, exhausted] =
                [inner, middle, outer].map(|scope| pollster::block_on(scope.pop()));
            let code = if exhausted.is_some() {
                ErrorCode::MemoryAllocation
            } else {
                ErrorCode::Runtime
            };
            match exhausted.or(internal).or(invalid) {
                Some(cause) => Err(Error::new(
                    code,
                    format!("the device cannot create {}: {cause}", what()),
                )),
                None => Ok(created),
            }
        })
    }

    pub fn create_buffer(
        &self,
        size: u64,
        usage: wgpu::BufferUsages,
    ) -> Result<Gated<wgpu::Buffer>> {
        let descriptor = wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: usage.contains(wgpu::BufferUsages::MAP_WRITE),
        };
        let what = || format!("a buffer of {size} bytes");
        self.create(what, |device| self.gated(device.create_buffer(&descriptor)))
    }

    /// Starts the encoded work and returns the index of its submission.
    pub fn submit(&self, encoder: wgpu::CommandEncoder) -> Result<u64> {
        count(&self.counters.submissions, 1);
        self.call(|| {
            let commands = encoder.finish();
            let index = commands
                .as_core()
                .and_then(|core| self.handles.core_queue.submit(&[core]));
            index.ok_or_else(|| self.fail(lost("it refused a submission")))
        })
    }

    /// Whether `submission` ended within `timeout`. It may give up sooner.
    pub fn poll(&self, submission: u64, timeout: Duration) -> Result<bool> {
        let wait = wgpu::wgt::PollType::Wait {
            submission_index: Some(submission),
            timeout: Some(timeout.min(POLL_TIME)),
        };
        self.call(|| match self.handles.core_device.poll(wait) {
            Ok(_) => Ok(true),
            Err(WaitIdleError::Timeout) => Ok(false),
            Err(cause) => Err(self.fail(lost(&cause.to_string()))),
        })
    }

    /// Whether `submission` has ended. Where it can, it leaves wgpu's clean-up to the next submit,
    /// which does it while the device works.
    pub fn has_ended(&self, submission: u64) -> Result<bool> {
        match self.call(|| Ok(self.last_ended()))? {
            Some(last) => Ok(last >= submission),
            None => self.poll(submission, Duration::ZERO),
        }
    }

    #[cfg(any(windows, target_os = "linux"))]
    fn last_ended(&self) -> Option<u64> {
        use wgpu::hal::{Device, api::Vulkan};
        let device = &self.handles.core_device;
        // SAFETY: the fence belongs to the device, and neither is changed or destroyed.
        unsafe {
            let fence = device.clone().fence_as_hal::<Vulkan>()?;
            let raw = device.clone().as_hal::<Vulkan>()?;
            raw.get_fence_value(&fence).ok()
        }
    }

    #[cfg(not(any(windows, target_os = "linux")))]
    fn last_ended(&self) -> Option<u64> {
        None
    }

    pub fn is_shut(&self) -> bool {
        self.gate.is_shut()
    }

    pub fn wait(&self, submission: u64) -> Result<()> {
        while !self.poll(submission, POLL_TIME)? {}
        Ok(())
    }

    /// Asks for the first `len` bytes of `buffer`, whose last use is in `submission`.
    pub fn map(
        &self,
        buffer: &wgpu::Buffer,
        mode: wgpu::MapMode,
        len: u64,
        submission: u64,
    ) -> Result<Mapping> {
        let outcome = Arc::new(OnceLock::new());
        let report = outcome.clone();
        self.call(|| {
            buffer.map_async(mode, ..len, move |result| drop(report.set(result)));
            Ok(Mapping {
                outcome,
                submission,
            })
        })
    }

    pub fn wait_mapped(&self, mapping: &Mapping) -> Result<()> {
        loop {
            match mapping.outcome.get() {
                Some(Ok(())) => return Ok(()),
                Some(Err(cause)) => return Err(self.fail(lost(&cause.to_string()))),
                None => self.wait(mapping.submission)?,
            }
            if !mapping.is_ready() {
                // Another thread's poll has taken the callback and is about to run it.
                std::thread::yield_now();
            }
        }
    }

    /// Hands `read` the first `len` bytes of a mapped buffer, then unmaps it.
    pub fn read_mapped<T>(
        &self,
        buffer: &wgpu::Buffer,
        len: u64,
        read: impl FnOnce(&[u8]) -> T,
    ) -> Result<T> {
        self.call(|| {
            let value = read(&buffer.get_mapped_range(..len).map_err(unmappable)?);
            buffer.unmap();
            Ok(value)
        })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if self.failure.get().is_some() {
            // Dropping the queue of a broken device can wait for ever, or abort.
            std::mem::forget(self.handles.core_queue.clone());
        }
    }
}

fn lost(reason: &str) -> Error {
    error!(
        DeviceLost,
        "the driver lost the device ({reason}); restart the program or use another device"
    )
}

pub(super) fn unmappable(cause: wgpu::MapRangeError) -> Error {
    error!(Runtime, "a staging buffer is not mapped: {cause}")
}
