//! An open wgpu device, used so that none of its failures can panic, hang or pass unnoticed.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use smallvec::SmallVec;
use wgpu::wgc::device::{self as core, WaitIdleError};
use wycl_shaders::Vendor;

use super::gate::{Gate, Gated};
use super::{adopted, scopes};
use crate::backend::driver::lost;
use crate::backend::{Profile, count};
use crate::error::{Error, ErrorCode, Result, error};

/// The longest stay in the driver at a time, so that loss and exit are noticed.
const POLL_TIME: Duration = Duration::from_millis(50);

/// Sleeping would double the time of a small transfer, so its end is polled for this long.
const TRANSFER_SPIN: Duration = Duration::from_micros(200);

/// The bounds on a pause between two polls of an adopted device.
const PAUSES: [Duration; 2] = [Duration::from_micros(50), Duration::from_millis(1)];

/// A failed device that is still busy after this long is leaked.
const FAREWELL_TIME: Duration = Duration::from_secs(2);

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
    /// Whether the device is an application's, whose handlers and life are not ours.
    pub is_adopted: bool,
    pub api: wgpu::Backend,
    pub profile: Profile,
    submissions: AtomicU64,
    /// The latest submission that has been seen to end.
    ended: AtomicU64,
}

/// A request to map a buffer, with its outcome once wgpu reports it.
pub(super) struct Mapping {
    outcome: Arc<OnceLock<Result<(), wgpu::BufferAsyncError>>>,
    submission: u64,
}

/// A panic in one of an application's callbacks drops those behind it. Their buffers are mapped by then.
struct Report(Arc<OnceLock<Result<(), wgpu::BufferAsyncError>>>);

impl Report {
    fn send(self, outcome: Result<(), wgpu::BufferAsyncError>) {
        self.0.get_or_init(|| outcome);
    }
}

impl Drop for Report {
    fn drop(&mut self) {
        self.0.get_or_init(|| Ok(()));
    }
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
            on_error.get_or_init(|| given_up(&cause));
        }));
        let on_loss = failure.clone();
        device.set_device_lost_callback(move |_, reason| {
            on_loss.get_or_init(|| lost(&reason));
        });
        Self::of(gate, (device, queue), profile, Some(failure))
    }

    /// As [`Self::new`], for a device that an application goes on using.
    pub fn adopted(
        gate: &'static Gate,
        device: wgpu::Device,
        queue: wgpu::Queue,
        profile: Profile,
    ) -> Result<Self> {
        Self::of(gate, (device, queue), profile, None)
    }

    /// `failure` is what our handlers set, if the device has them.
    fn of(
        gate: &'static Gate,
        (device, queue): (wgpu::Device, wgpu::Queue),
        profile: Profile,
        failure: Option<Arc<OnceLock<Error>>>,
    ) -> Result<Self> {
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
            is_adopted: failure.is_none(),
            failure: failure.unwrap_or_default(),
            api,
            profile,
            submissions: AtomicU64::new(0),
            ended: AtomicU64::new(0),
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

    /// To be used inside [`Self::call`].
    #[cfg(any(windows, target_os = "linux"))]
    pub fn core(&self) -> &Arc<core::Device> {
        &self.handles.core_device
    }

    pub fn gated<T>(&self, value: T) -> Gated<T> {
        Gated::new(self.gate, value)
    }

    /// What the buffers of the pool can be used for.
    pub fn block_usages(&self) -> wgpu::BufferUsages {
        match self.is_adopted {
            true => adopted::lendable_usages(self.handles.core_device.downlevel().flags),
            false => adopted::USAGES,
        }
    }

    fn has_lost_application(&self) -> bool {
        self.is_adopted && !self.handles.core_device.is_valid()
    }

    pub fn check(&self) -> Result<()> {
        if self.has_lost_application() {
            return Err(self.fail(adopted::gone()));
        }
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Gives the device up, unless that has happened, and returns the first reason.
    pub fn fail(&self, error: Error) -> Error {
        let cause = || match self.has_lost_application() {
            true => adopted::gone(),
            false => error,
        };
        self.failure.get_or_init(cause).clone()
    }

    /// As [`Self::fail`], for what looks like a reset.
    fn note_loss(&self, reason: &str) -> Error {
        self.fail(match self.is_adopted {
            true => error!(
                DeviceLost,
                "wycl lost its work on the application's device ({reason}). Call recover() on the \
                 device and make again the data that only it held"
            ),
            false => lost(reason),
        })
    }

    /// As [`Self::fail`] for the first of `errors`, which our scopes have caught.
    fn note_errors(&self, errors: &[wgpu::Error]) {
        if let Some(cause) = errors.first() {
            self.fail(given_up(cause));
        }
    }

    /// As [`Self::fail`], and makes wgpu treat the device as lost if it is our own.
    pub fn lose(&self, reason: &str) -> Error {
        let (error, device) = (self.note_loss(reason), &self.handles.core_device);
        if !self.is_adopted {
            let _ = (self.gate).pass(|| device.handle_hal_error(wgpu::hal::DeviceError::Lost));
        }
        error
    }

    pub fn submissions(&self) -> u64 {
        self.submissions.load(Ordering::Relaxed)
    }

    /// Runs calls into wgpu. Success means that the device was still healthy after them.
    pub fn call<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        self.check()?;
        let outcome = match self.is_adopted {
            true => self.pass_in_scopes(calls),
            false => self.gate.pass(calls),
        };
        let outcome = outcome.map_err(|panic| self.fail(panic))?;
        self.check().and(outcome)
    }

    #[inline(never)]
    fn pass_in_scopes<T>(&self, calls: impl FnOnce() -> T) -> Result<T> {
        self.gate.pass(|| {
            let (value, errors) = scopes::catch_all(&self.handles.core_device, calls);
            self.note_errors(&errors);
            value
        })
    }

    /// Inside [`Self::call`]: makes a call in which wgpu may run an application's callbacks.
    fn with_callbacks<T>(&self, call: impl FnOnce() -> Result<T>) -> Result<T> {
        if !self.is_adopted {
            return call();
        }
        scopes::lifted(&self.handles.core_device, |errors| {
            self.note_errors(&errors);
            self.check().and_then(|()| call())
        })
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
    pub fn submit(&self, commands: &[wgpu::CommandBuffer]) -> Result<u64> {
        count(&self.submissions, 1);
        self.call(|| {
            let commands: Option<SmallVec<[_; 2]>> =
                commands.iter().map(wgpu::CommandBuffer::as_core).collect();
            let submit = || self.handles.core_queue.submit(&commands?);
            let index = self.with_callbacks(|| match self.is_adopted {
                true => Ok(scopes::catch_refusal(&self.handles.core_device, submit)
                    .inspect_err(|errors| self.note_errors(errors))
                    .ok()),
                false => Ok(submit()),
            })?;
            index.ok_or_else(|| self.note_loss("it refused a submission"))
        })
    }

    /// Whether `submission` ended within `timeout`. It may give up sooner.
    pub fn poll(&self, submission: u64, timeout: Duration) -> Result<bool> {
        let timeout = timeout.min(POLL_TIME);
        if !self.is_adopted {
            return self.poll_once(submission, timeout);
        }
        // A wait inside wgpu holds a lock that the application needs to present a frame.
        let start = Instant::now();
        while !self.poll_once(submission, Duration::ZERO)? {
            if start.elapsed() >= timeout {
                return Ok(false);
            }
            std::thread::sleep((start.elapsed() / 8).clamp(PAUSES[0], PAUSES[1]));
        }
        Ok(true)
    }

    fn poll_once(&self, submission: u64, timeout: Duration) -> Result<bool> {
        let wait = wgpu::wgt::PollType::Wait {
            submission_index: Some(submission),
            timeout: Some(timeout),
        };
        let poll = || Ok(self.handles.core_device.poll(wait));
        self.call(|| match self.with_callbacks(poll)? {
            Ok(_) => Ok(self.note_end(submission)),
            Err(WaitIdleError::Timeout) => Ok(false),
            Err(cause) => Err(self.note_loss(&cause.to_string())),
        })
    }

    fn note_end(&self, submission: u64) -> bool {
        self.ended.fetch_max(submission, Ordering::AcqRel);
        true
    }

    pub fn is_known_to_have_ended(&self, submission: u64) -> bool {
        self.ended.load(Ordering::Acquire) >= submission
    }

    /// Whether `submission` has ended. Where it can, it leaves wgpu's clean-up to the next submit,
    /// which does it while the device works.
    pub fn has_ended(&self, submission: u64) -> Result<bool> {
        if self.is_known_to_have_ended(submission) {
            return self.check().map(|()| true);
        }
        match self.call(|| Ok(self.last_ended()))? {
            // Some drivers let every fence of a reset device count as reached.
            Some(u64::MAX) => Err(self.lose("it was reset")),
            Some(last) => Ok(last >= submission && self.note_end(last)),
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
        let report = Report(outcome.clone());
        self.call(|| {
            buffer.map_async(mode, ..len, move |result| report.send(result));
            Ok(Mapping {
                outcome,
                submission,
            })
        })
    }

    pub fn wait_mapped(&self, mapping: &Mapping) -> Result<()> {
        // A software driver needs the processor itself.
        if self.profile.target.vendor != Vendor::Software {
            let start = Instant::now();
            while !self.has_ended(mapping.submission)? && start.elapsed() < TRANSFER_SPIN {}
        }
        loop {
            match mapping.outcome.get() {
                Some(Ok(())) => return Ok(()),
                Some(Err(cause)) => return Err(self.note_loss(&cause.to_string())),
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

impl Handles {
    /// Dropping a queue waits with no timeout, and aborts if that fails but for a loss.
    fn can_drop_queue(&self, is_shared: bool) -> bool {
        let wait = wgpu::wgt::PollType::Wait {
            submission_index: None,
            timeout: Some(FAREWELL_TIME),
        };
        match self.core_device.poll(wait) {
            Ok(_) => true,
            Err(WaitIdleError::Device(core::DeviceError::Lost)) => {
                is_shared || !self.fails_otherwise()
            }
            Err(_) => false,
        }
    }

    /// wgpu's core calls unknown errors a loss too.
    #[cfg(any(windows, target_os = "linux"))]
    fn fails_otherwise(&self) -> bool {
        use wgpu::hal::{DeviceError, Queue, api::Vulkan};
        // SAFETY: nothing else uses the queue any more, and it is not destroyed.
        let idle = unsafe { (self.queue.as_hal::<Vulkan>()).map(|queue| queue.wait_for_idle()) };
        !matches!(idle, None | Some(Ok(()) | Err(DeviceError::Lost)))
    }

    #[cfg(not(any(windows, target_os = "linux")))]
    fn fails_otherwise(&self) -> bool {
        false
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let can_drop = || {
            self.gate
                .pass(|| self.handles.can_drop_queue(self.is_adopted))
        };
        let has_failed = match self.is_adopted {
            true => self.has_lost_application(),
            false => self.failure.get().is_some(),
        };
        if has_failed && !can_drop().unwrap_or(false) {
            std::mem::forget(self.handles.core_queue.clone());
        } else if !self.is_adopted {
            // No work is left, so the queue's wait for it holds up no other device.
            let (queue, device) = (&self.handles.core_queue, &self.handles.core_device);
            self.gate.close(&[queue.clone(), device.clone()]);
        }
    }
}

fn given_up(cause: &wgpu::Error) -> Error {
    error!(
        Runtime,
        "the device was given up after an error in wgpu: {cause}"
    )
}

pub(super) fn unmappable(cause: wgpu::MapRangeError) -> Error {
    error!(Runtime, "a staging buffer is not mapped: {cause}")
}
