//! The door through which every call into a driver goes. It shuts at exit and in a forked child.
//!
//! Drivers tear down their own state at exit and crash if a thread is still inside them.

use std::any::Any;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, TryLockError, Weak};
use std::time::{Duration, Instant};

use crate::error::{Result, error, panic_text};
use crate::sync::lock;

type CoreDevice = wgpu::wgc::device::Device;
type Closed = Arc<dyn Any + Send + Sync>;

const SHUT: usize = 1 << (usize::BITS - 1);

#[derive(Default)]
pub(crate) struct Gate {
    /// The number of calls inside, plus [`SHUT`].
    state: AtomicUsize,
    devices: Mutex<Vec<Weak<CoreDevice>>>,
    /// Held while a driver is loaded or unloaded, or a device is opened or destroyed.
    alone: Mutex<()>,
    /// Closed devices and queues, which other objects may still use. The last reference is the one here.
    closed: Mutex<Vec<Closed>>,
    has_closed: AtomicBool,
}

impl Gate {
    /// Runs `call` unless the gate is shut, and turns a panic in wgpu into an error.
    pub(super) fn pass<T>(&self, call: impl FnOnce() -> T) -> Result<T> {
        let outcome = if self.state.fetch_add(1, Ordering::AcqRel) & SHUT == 0 {
            crate::process::note_driver_thread();
            catch_unwind(AssertUnwindSafe(call))
                .map_err(|panic| error!(Runtime, "wgpu failed: {}", panic_text(&*panic)))
        } else {
            Err(error!(Runtime, "the process is exiting"))
        };
        self.state.fetch_sub(1, Ordering::AcqRel);
        outcome
    }

    /// As [`Self::pass`], for a call that loads a driver or opens a device. NVIDIA's libraries share
    /// state among their APIs, and are not safe to start side by side.
    pub(super) fn pass_alone<T>(&self, call: impl FnOnce() -> T) -> Result<T> {
        let outcome = self.pass(|| {
            let _alone = lock(&self.alone);
            call()
        });
        self.destroy_unused();
        outcome
    }

    /// Has each of `parts` destroyed once nothing uses it, and not beside a call of [`Self::pass_alone`].
    pub(super) fn close(&self, parts: &[Closed]) {
        let _ = self.pass(|| {
            let mut closed = lock(&self.closed);
            closed.extend_from_slice(parts);
            self.has_closed.store(true, Ordering::Release);
        });
    }

    fn destroy_unused(&self) {
        if !self.has_closed.load(Ordering::Acquire) {
            return;
        }
        let is_unused = |part: &Closed| Arc::strong_count(part) == 1;
        let _ = self.pass(|| {
            while lock(&self.closed).iter().any(is_unused) {
                // Whoever holds the lock, maybe this thread, looks again after releasing it.
                let alone = self.alone.try_lock();
                if matches!(alone, Err(TryLockError::WouldBlock)) {
                    return;
                }
                let mut closed = lock(&self.closed);
                let unused: Vec<_> = closed.extract_if(.., |part| is_unused(part)).collect();
                self.has_closed.store(!closed.is_empty(), Ordering::Release);
                drop(closed);
                drop(unused);
            }
        });
    }

    pub(super) fn register(&self, device: &Arc<CoreDevice>) {
        let mut devices = lock(&self.devices);
        devices.retain(|device| device.strong_count() > 0);
        devices.push(Arc::downgrade(device));
    }

    pub fn is_shut(&self) -> bool {
        self.state.load(Ordering::Acquire) & SHUT != 0
    }

    /// Refuses all further calls. Safe in a signal or fork handler.
    pub fn shut(&self) {
        self.state.fetch_or(SHUT, Ordering::AcqRel);
    }

    /// Shuts the gate, then waits up to `patience` for the drivers to fall idle. Returns
    /// whether they did.
    #[cfg_attr(windows, allow(dead_code, reason = "Windows has no exit handler"))]
    pub fn shut_and_drain(&self, patience: Duration) -> bool {
        self.shut();
        let deadline = Instant::now() + patience;
        while self.state.load(Ordering::Acquire) != SHUT {
            if Instant::now() > deadline {
                return false;
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        let devices = std::mem::take(&mut *lock(&self.devices));
        let mut is_idle = true;
        for device in (devices.iter().filter_map(Weak::upgrade)).map(ManuallyDrop::new) {
            let wait = wgpu::wgt::PollType::Wait {
                submission_index: None,
                timeout: Some(deadline.saturating_duration_since(Instant::now())),
            };
            let polled = catch_unwind(AssertUnwindSafe(|| device.poll(wait)));
            is_idle &= !matches!(polled, Ok(Err(wgpu::wgc::device::WaitIdleError::Timeout)));
        }
        is_idle
    }
}

/// A wgpu object that is dropped through the gate, or leaked if that is shut.
pub(super) struct Gated<T> {
    value: ManuallyDrop<T>,
    gate: &'static Gate,
}

impl<T> Gated<T> {
    pub fn new(gate: &'static Gate, value: T) -> Self {
        let value = ManuallyDrop::new(value);
        Self { value, gate }
    }
}

impl<T> Deref for Gated<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Gated<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

impl<T> Drop for Gated<T> {
    fn drop(&mut self) {
        // SAFETY: this is the last use of the value.
        let _ = self
            .gate
            .pass(|| unsafe { ManuallyDrop::drop(&mut self.value) });
        self.gate.destroy_unused();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A closed queue that holds its device, what still uses the queue, and a view of the device.
    fn closed(gate: &'static Gate) -> (Gated<Closed>, Weak<u8>) {
        let device = Arc::new(0);
        let (queue, view): (Closed, _) = (Arc::new(device.clone()), Arc::downgrade(&device));
        gate.close(&[device, queue.clone()]);
        (Gated::new(gate, queue), view)
    }

    #[test]
    fn a_closed_device_goes_with_its_last_user() {
        let gate: &Gate = Box::leak(Box::default());
        let (user, device) = closed(gate);
        gate.pass_alone(|| {}).unwrap();
        assert!(device.upgrade().is_some());
        drop(user);
        assert!(device.upgrade().is_none());
    }

    #[test]
    fn it_waits_for_a_driver_that_is_loading() {
        let gate: &Gate = Box::leak(Box::default());
        let (user, device) = closed(gate);
        let load = || {
            std::thread::spawn(|| drop(user)).join().unwrap();
            device.upgrade().is_some()
        };
        assert!(gate.pass_alone(load).unwrap());
        assert!(device.upgrade().is_none());
    }
}
