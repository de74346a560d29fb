//! Device loss, low memory, and the server of a forked child.

use std::ffi::OsString;

use super::Device;
use super::select::DeviceArg;
use crate::prelude::*;

/// The memory that wycl holds for a device, in bytes. The CPU device reports none.
#[pyclass(frozen, get_all, module = "wycl")]
struct MemoryUsage {
    /// What buffers and arrays take on the device now.
    in_use: u64,
    /// That, and what is kept for reuse. A memory limit caps this.
    held: u64,
    /// The most that has been in use.
    peak: u64,
    /// Copies on the host: of what was moved out of the way, and for recovery.
    on_host: u64,
}

#[pymethods]
impl MemoryUsage {
    fn __repr__(&self) -> String {
        let Self {
            in_use,
            held,
            peak,
            on_host,
        } = self;
        format!("MemoryUsage(in_use={in_use}, held={held}, peak={peak}, on_host={on_host})")
    }
}

fn byte_count(bytes: Option<i128>) -> Result<Option<u64>> {
    let convert = |bytes: i128| {
        u64::try_from(bytes).map_err(|_| value_error(format!("{bytes} is no number of bytes")))
    };
    bytes.map(convert).transpose()
}

#[pymethods]
impl Device {
    /// Raises `DeviceLostError` if it has been lost and not recovered.
    fn check(&self, py: Python<'_>) -> Result<()> {
        run(py, || self.0.status())
    }

    /// Opens it again after a loss. It does nothing to a device that works.
    ///
    /// Its queues, kernels and graphs then work again. Data that only the device held raises
    /// `DataLostError` until it is overwritten.
    fn recover(&self, py: Python<'_>) -> Result<()> {
        run(py, || self.0.recover())
    }

    /// Makes it recover from a loss by itself and with all its data, as `WYCL_RECOVER=1` does.
    ///
    /// Changed data is copied to the host whenever the journal passes `journal_size` bytes.
    #[pyo3(signature = (on, /, *, journal_size=None))]
    fn set_recovery(&self, py: Python<'_>, on: bool, journal_size: Option<i128>) -> Result<()> {
        let journal_size = byte_count(journal_size)?;
        run(py, || self.0.set_recovery(on))?;
        if let Some(bytes) = journal_size {
            self.0.set_journal_size(bytes);
        }
        Ok(())
    }

    /// Caps the bytes that this process holds on it, as `WYCL_MEMORY_LIMIT` does. `None` lifts the cap.
    #[pyo3(signature = (nbytes, /))]
    fn set_memory_limit(&self, py: Python<'_>, nbytes: Option<i128>) -> Result<()> {
        let bytes = byte_count(nbytes)?;
        run(py, || self.0.set_memory_limit(bytes))
    }

    /// The memory that wycl holds for it. Commands that have not started take none.
    fn memory_usage(&self, py: Python<'_>) -> Result<MemoryUsage> {
        let usage = run(py, || Ok(self.0.memory_usage()))?;
        Ok(MemoryUsage {
            in_use: usage.in_use,
            held: usage.held,
            peak: usage.peak,
            on_host: usage.on_host,
        })
    }
}

#[pyfunction]
pub fn lose_device(py: Python<'_>, device: DeviceArg) -> Result<()> {
    run(py, || wycl::testing::lose_device(&device.0))
}

#[pyfunction]
pub fn set_server_command(command: Vec<OsString>) {
    wycl::internal::set_server_command(command);
}

#[pyfunction]
pub fn serve() {
    wycl::internal::serve();
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<MemoryUsage>()
}
