//! A lost device, and a lack of memory.

mod loss;
#[cfg(target_os = "linux")]
mod lossy_driver;
mod memory;
mod recovery;

use std::ops::Deref;

use wycl::{Device, Result};

use super::workbench::Workbench;
use crate::support::{Stop, need_driver, need_own, twin};

/// A device that no other case uses.
struct Rig(Workbench);

impl Deref for Rig {
    type Target = Workbench;

    fn deref(&self) -> &Workbench {
        &self.0
    }
}

impl Rig {
    fn new(base: &Device) -> Result<Self, Stop> {
        need_driver(base)?;
        Ok(Self::on(twin(base))?)
    }

    fn recovering(base: &Device) -> Result<Self, Stop> {
        need_own(base)?;
        let rig = Self::new(base)?;
        rig.device.set_recovery(true)?;
        Ok(rig)
    }

    fn on(device: Device) -> Result<Self> {
        Workbench::on(device).map(Self)
    }

    fn lose(&self) -> Result<()> {
        wycl::testing::lose_device(&self.device)
    }

    fn counters(&self) -> wycl::testing::Counters {
        wycl::testing::counters(&self.device).expect("it is open")
    }
}
