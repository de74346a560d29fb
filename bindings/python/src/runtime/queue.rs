//! Queues.

use std::sync::Mutex;

use pyo3::sync::MutexExt;
use wycl::binding::WeakQueue;

use super::Device;
use super::select::DeviceArg;
use crate::prelude::*;

/// Only locked with the GIL, so no other thread holds it when Python forks.
static QUEUES: Mutex<Vec<WeakQueue>> = Mutex::new(Vec::new());

/// Submits commands to one device.
#[pyclass(frozen, eq, hash, module = "wycl")]
#[derive(PartialEq, Hash)]
pub struct Queue(pub wycl::Queue);

impl Queue {
    /// Makes `queue` one of those that `Device.synchronize` waits for.
    pub fn enrolled(py: Python<'_>, queue: wycl::Queue) -> Result<Self> {
        QUEUES
            .lock_py_attached(py)
            .unwrap()
            .push(WeakQueue::new(&queue));
        Ok(Self(queue))
    }

    pub fn all_on(py: Python<'_>, device: &wycl::Device) -> Vec<wycl::Queue> {
        let mut all: Vec<_> = QUEUES
            .lock_py_attached(py)
            .unwrap()
            .iter()
            .filter_map(WeakQueue::upgrade)
            .collect();
        all.retain(|queue| queue.device() == device);
        all
    }
}

#[pymethods]
impl Queue {
    #[new]
    #[pyo3(signature = (device=None))]
    fn new(py: Python<'_>, device: Option<DeviceArg>) -> Result<Self> {
        let device = DeviceArg::or_default(py, device)?;
        Self::enrolled(py, run(py, || wycl::Queue::new(&device))?)
    }

    #[getter]
    fn device(&self) -> Device {
        Device(self.0.device().clone())
    }

    fn wait(&self, py: Python<'_>) -> Result<()> {
        run(py, || self.0.wait())
    }
}
