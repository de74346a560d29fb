//! Waiting for all queues of a device.

use std::sync::Mutex;

use pyo3::types::PyTuple;
use wycl::ErrorCode;
use wycl::internal::WeakQueue;

use super::{Device, Queue, lock};
use crate::error::exception;
use crate::prelude::*;

static QUEUES: Mutex<Vec<WeakQueue>> = Mutex::new(Vec::new());

/// Forgets the dropped ones. Dropping a queue can call Python, so the result must outlive the lock.
fn alive(queues: &mut Vec<WeakQueue>) -> Vec<wycl::Queue> {
    let mut alive = Vec::new();
    queues.retain(|queue| queue.upgrade().map(|queue| alive.push(queue)).is_some());
    alive
}

impl Queue {
    /// Makes `queue` one of those that `Device.synchronize` waits for.
    pub fn enrolled(py: Python<'_>, queue: wycl::Queue) -> Self {
        let _dropped_after_unlocking;
        let mut queues = lock(py, &QUEUES);
        if queues.len() == queues.capacity() {
            _dropped_after_unlocking = alive(&mut queues);
            let len = queues.len();
            queues.reserve(len);
        }
        queues.push(WeakQueue::new(&queue));
        Self(queue)
    }
}

#[pymethods]
impl Device {
    /// Does `Queue.wait` for each of its queues that still exists, those of arrays included.
    fn synchronize(&self, py: Python<'_>) -> Result<()> {
        let mut queues = alive(&mut lock(py, &QUEUES));
        queues.retain(|queue| *queue.device() == self.0);
        let errors = run(py, move || {
            let mut errors = Vec::new();
            for error in queues.iter().filter_map(|queue| queue.wait().err()) {
                // Only an interruption ends a queue's wait so.
                let is_interrupted = error.code() == ErrorCode::Cancelled;
                let others = error.others().to_vec();
                errors.push(error);
                errors.extend(others);
                if is_interrupted {
                    break;
                }
            }
            Ok(errors)
        })?;
        let Some((first, others)) = errors.split_first() else {
            return Ok(());
        };
        let others = others.iter().map(|other| exception(py, other));
        let others = PyTuple::new(py, others.collect::<PyResult<Vec<_>>>()?)?;
        let raised = exception(py, first)?;
        raised.setattr("others", others)?;
        Err(PyErr::from_value(raised).into())
    }
}
