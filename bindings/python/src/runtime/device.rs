//! Devices.

use pyo3::types::PyDict;
use wycl::{Aspect, DeviceType};

use super::context::Platform;
use super::select::DeviceArg;
use super::{Queue, default_queue};
use crate::prelude::*;

/// A GPU, a software driver or the built-in CPU device.
///
/// `selector` is a filter `backend:type:index`, each part optional: "gpu", "cpu", "vulkan:0".
/// Filters after commas are tried in turn. Without one, this is the default device.
#[pyclass(frozen, eq, hash, module = "wycl")]
#[derive(PartialEq, Hash)]
pub struct Device(pub wycl::Device);

pub fn aspect(name: &str) -> Result<Aspect> {
    let mut all = Aspect::ALL.iter().copied();
    all.find(|aspect| aspect.name() == name).ok_or_else(|| {
        let names: Vec<_> = Aspect::ALL.iter().map(|aspect| aspect.name()).collect();
        value_error(format!(
            "{name:?} is none of the aspects {}",
            names.join(", ")
        ))
    })
}

#[pymethods]
impl Device {
    #[new]
    #[pyo3(signature = (selector=None))]
    fn new(py: Python<'_>, selector: Option<DeviceArg>) -> Result<Self> {
        DeviceArg::or_default(py, selector).map(Self)
    }

    /// The name that the driver reports.
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    /// Who makes it.
    #[getter]
    fn vendor(&self) -> &str {
        self.0.vendor()
    }

    /// The name and version of the driver.
    #[getter]
    fn driver_version(&self) -> &str {
        self.0.driver()
    }

    /// "vulkan", "metal", "dx12", "gl" or "host".
    #[getter]
    fn backend(&self) -> String {
        self.0.backend().to_string()
    }

    /// "gpu" or "cpu", as in a filter.
    #[getter]
    fn device_type(&self) -> &'static str {
        if self.is_gpu() { "gpu" } else { "cpu" }
    }

    /// The filter that selects it.
    #[getter]
    fn filter_string(&self) -> &str {
        self.0.filter_string()
    }

    /// Whether it is a GPU.
    #[getter]
    fn is_gpu(&self) -> bool {
        self.0.device_type().is_gpu()
    }

    /// Whether it is the built-in CPU device or a software driver.
    #[getter]
    fn is_cpu(&self) -> bool {
        !self.is_gpu()
    }

    /// Whether it is a graphics driver that runs on the CPU.
    #[getter]
    fn is_software(&self) -> bool {
        self.0.device_type() == DeviceType::Software
    }

    /// The names of its optional capabilities, such as "fp64".
    #[getter]
    fn aspects(&self) -> Vec<&'static str> {
        self.0.aspects().into_iter().map(Aspect::name).collect()
    }

    /// Whether it has the aspect of this name.
    #[pyo3(signature = (name, /))]
    fn has(&self, name: &str) -> Result<bool> {
        Ok(self.0.has(aspect(name)?))
    }

    /// The same as `has("fp16")`, which only kernels need: arrays of float16 work everywhere.
    #[getter]
    fn has_aspect_fp16(&self) -> bool {
        self.0.has(Aspect::Fp16)
    }

    /// The same as `has("fp64")`.
    #[getter]
    fn has_aspect_fp64(&self) -> bool {
        self.0.has(Aspect::Fp64)
    }

    /// The same as `has("atomic64")`.
    #[getter]
    fn has_aspect_atomic64(&self) -> bool {
        self.0.has(Aspect::Atomic64)
    }

    /// The most invocations in a work-group.
    #[getter]
    fn max_work_group_size(&self) -> usize {
        self.0.limits().max_work_group_size
    }

    /// The sizes that a subgroup may have.
    #[getter]
    fn sub_group_sizes(&self) -> Vec<usize> {
        let sizes = self.0.limits().subgroup_sizes;
        sizes.filter(|size| size.is_power_of_two()).collect()
    }

    /// The bytes of local memory in a work-group.
    #[getter]
    fn local_mem_size(&self) -> usize {
        self.0.limits().local_memory_bytes
    }

    /// The bytes in one allocation. A larger array or buffer takes several.
    #[getter]
    fn max_mem_alloc_size(&self) -> u64 {
        self.0.limits().max_allocation_bytes
    }

    /// What one launch or allocation may use, by name.
    #[getter]
    fn limits<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (limits, named) = (self.0.limits(), PyDict::new(py));
        named.set_item("max_work_group_size", limits.max_work_group_size)?;
        named.set_item("max_work_group_extent", limits.max_work_group_extent)?;
        named.set_item("max_work_groups", limits.max_work_groups)?;
        named.set_item("local_memory_bytes", limits.local_memory_bytes)?;
        named.set_item("max_bindings", limits.max_bindings)?;
        named.set_item("max_binding_bytes", limits.max_binding_bytes)?;
        named.set_item("max_allocation_bytes", limits.max_allocation_bytes)?;
        Ok(named)
    }

    /// The platform that it belongs to.
    #[getter]
    fn sycl_platform(&self) -> Platform {
        Platform(self.0.platform())
    }

    /// The device itself. In dpctl, `x.device` is an object that has one.
    #[getter]
    fn sycl_device(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    /// The queue of the arrays that were given only this device.
    #[getter]
    fn sycl_queue(this: &Bound<'_, Self>) -> Result<Queue> {
        default_queue(this).map(Queue)
    }

    /// Prints its names, aspects and limits.
    fn print_device_info(this: &Bound<'_, Self>) -> PyResult<()> {
        (this
            .py()
            .import("wycl._dpctl")?
            .call_method1("describe", (this,)))
        .map(drop)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, pyo3::types::PyType>, (&str,)) {
        (py.get_type::<Self>(), (self.filter_string(),))
    }

    fn __repr__(&self) -> String {
        format!("<wycl.Device {}>", self.0)
    }

    fn __str__(&self) -> &str {
        self.filter_string()
    }
}
