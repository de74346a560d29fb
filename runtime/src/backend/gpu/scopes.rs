//! Keeping our errors and an application's apart, on a device whose handlers are the application's.
//!
//! Our calls run inside error scopes, which belong to a thread. But wgpu runs the application's
//! callbacks on whichever thread polls or submits, so the scopes are lifted for those two.

use std::cell::Cell;

use wgpu::ErrorFilter::{self, Internal, OutOfMemory, Validation};
use wgpu::wgc::device::Device;
use wgpu::wgt::error::{ErrorType, WebGpuError};

const FILTERS: [ErrorFilter; 3] = [OutOfMemory, Internal, Validation];

/// A scope for each kind of error. Each keeps its first.
struct Scopes<'a> {
    device: &'a Device,
    indices: Option<[u32; 3]>,
}

impl<'a> Scopes<'a> {
    fn push(device: &'a Device) -> Self {
        let indices = Some(FILTERS.map(|filter| device.push_error_scope_with_index(filter)));
        Self { device, indices }
    }

    fn pop(&mut self) -> Vec<wgpu::Error> {
        let indices = self.indices.take().into_iter().flatten().rev();
        // Unlike `pop_error_scope`, this also pops on a lost device.
        (indices.filter_map(|index| self.device.pop_error_scope_checked(index))).collect()
    }
}

impl Drop for Scopes<'_> {
    fn drop(&mut self) {
        self.pop();
    }
}

thread_local! {
    /// The address of the device on which this thread is inside [`catch_all`], and the scopes there.
    static OPEN: Cell<Option<(usize, [u32; 3])>> = const { Cell::new(None) };
}

fn open(device: &Device) {
    let indices = Scopes::push(device).indices.take();
    OPEN.set(indices.map(|indices| (std::ptr::from_ref(device).addr(), indices)));
}

fn is_open(device: &Device) -> bool {
    (OPEN.get()).is_some_and(|(address, _)| address == std::ptr::from_ref(device).addr())
}

fn close(device: &Device) -> Vec<wgpu::Error> {
    let indices = is_open(device).then(|| OPEN.take()).flatten();
    let indices = indices.map(|(_, indices)| indices);
    Scopes { device, indices }.pop()
}

/// Runs `calls` and returns their errors, unless an outer call of this will.
pub(super) fn catch_all<T>(device: &Device, calls: impl FnOnce() -> T) -> (T, Vec<wgpu::Error>) {
    struct Restore<'a>(&'a Device, Option<(usize, [u32; 3])>);
    impl Drop for Restore<'_> {
        fn drop(&mut self) {
            close(self.0);
            OPEN.set(self.1);
        }
    }
    if is_open(device) {
        return (calls(), Vec::new());
    }
    let _also_on_a_panic = Restore(device, OPEN.get());
    open(device);
    (calls(), close(device))
}

/// Inside [`catch_all`]: runs `call` outside its scopes, and hands it the errors so far.
pub(super) fn lifted<T>(device: &Device, call: impl FnOnce(Vec<wgpu::Error>) -> T) -> T {
    let value = call(close(device));
    open(device);
    value
}

/// Inside [`lifted`]: runs `submit`, and returns its errors if it fails. Those of one that succeeds
/// come from callbacks, and go on to the application.
pub(super) fn catch_refusal(
    device: &Device,
    submit: impl FnOnce() -> Option<u64>,
) -> Result<u64, Vec<wgpu::Error>> {
    let mut scopes = Scopes::push(device);
    let (index, errors) = (submit(), scopes.pop());
    let Some(index) = index.filter(|_| device.is_valid()) else {
        return Err(errors);
    };
    for error in errors {
        device.handle_error_nolabel(OfCallback(error), "a callback");
    }
    Ok(index)
}

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct OfCallback(wgpu::Error);

impl WebGpuError for OfCallback {
    fn webgpu_error_type(&self) -> ErrorType {
        match self.0 {
            wgpu::Error::OutOfMemory { .. } => ErrorType::OutOfMemory,
            wgpu::Error::Validation { .. } => ErrorType::Validation,
            wgpu::Error::Internal { .. } => ErrorType::Internal,
        }
    }
}
