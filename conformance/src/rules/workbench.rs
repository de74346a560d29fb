//! What the cases that break a device compute with.

use wycl::{Buffer, Device, Event, Kernel, Queue, Result};

use super::ker::INCREMENT;
use crate::support::quiet_queue;

pub(super) struct Workbench {
    pub device: Device,
    pub queue: Queue,
    pub increment: Kernel,
}

impl Workbench {
    pub fn on(device: Device) -> Result<Self> {
        Ok(Self {
            queue: quiet_queue(&device)?,
            increment: Kernel::new(INCREMENT)?,
            device,
        })
    }

    pub fn increment(&self, data: &Buffer<u32>) -> Result<Event> {
        (self.queue).parallel_for(data.len(), &self.increment, data.read_write())
    }

    /// Eight times `value`, which only the device has.
    pub fn computed(&self, value: u32) -> Result<Buffer<u32>> {
        let data = Buffer::from_slice(&[value - 1; 8])?;
        self.increment(&data)?.wait().map(|()| data)
    }
}
