//! The attributes of an array, and its conversions to Python's numbers and text.

use pyo3::types::{PyComplex, PyFloat, PyInt, PyTuple};
use wycl::internal::{ScalarExt, TensorExt};

use super::convert::to_numpy;
use super::place::is_column_major;
use crate::runtime::{Buffer, Context, Device, Queue};
use crate::tensor::prelude::*;

const API_VERSIONS: [&str; 4] = ["2021.12", "2022.12", "2023.12", "2024.12"];

impl Array {
    /// Its only element, converted by the Python type `T`.
    fn converted<'py, T: pyo3::PyTypeInfo>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        if self.0.len() != 1 {
            let shape = PyTuple::new(py, self.0.shape())?;
            return Err(type_error(format!(
                "an array of shape {shape} is not one number"
            )));
        }
        Ok(py.get_type::<T>().call1((self.item(py)?,))?)
    }
}

// The getters have names of their own in Rust, where they would hide the methods of `Tensor`.
#[pymethods]
impl Array {
    /// The size along each axis.
    #[getter(shape)]
    fn shape_tuple<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.shape())
    }

    /// The distance between neighbours along each axis, in elements.
    #[getter(strides)]
    fn strides_tuple<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.strides())
    }

    /// The number of axes.
    #[getter(ndim)]
    fn axis_count(&self) -> usize {
        self.0.shape().len()
    }

    /// The number of elements.
    #[getter(size)]
    fn element_count(&self) -> usize {
        self.0.len()
    }

    /// The type of its elements.
    #[getter(dtype)]
    fn dtype_object(&self) -> DTypeArg {
        DTypeArg(self.0.dtype())
    }

    /// The bytes in one element.
    #[getter]
    fn itemsize(&self) -> usize {
        self.0.dtype().size()
    }

    /// The bytes in all elements.
    #[getter]
    fn nbytes(&self) -> usize {
        self.0.len() * self.itemsize()
    }

    /// Whether it is contiguous in row-major or column-major order, and writable.
    #[getter]
    fn flags<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let flags = (
            self.is_contiguous(),
            is_column_major(self),
            self.is_writable(),
        );
        py.import("wycl.tensor._flags")?
            .call_method1("Flags", flags)
    }

    /// The device that runs its operations.
    #[getter(device)]
    fn device_object(&self) -> Device {
        Device(self.0.device().clone())
    }

    /// The same as `device`.
    #[getter]
    fn sycl_device(&self) -> Device {
        self.device_object()
    }

    /// The queue that runs its operations.
    #[getter]
    fn sycl_queue(&self) -> Queue {
        Queue(self.0.queue().clone())
    }

    /// The context of its queue.
    #[getter]
    fn sycl_context(&self) -> Context {
        Context(self.0.queue().context().clone())
    }

    /// The `usm_type` that it was made with. All three behave alike.
    #[getter]
    fn usm_type(&self) -> &'static str {
        UsmType::of(self).name()
    }

    /// The whole storage that it is a view of, as a flat `Buffer`.
    #[getter]
    fn usm_data(&self, py: Python<'_>) -> Result<Buffer> {
        Buffer::from_tensor(&Bound::new(py, Self(self.storage()?))?)
    }

    /// The module `wycl.tensor`.
    #[pyo3(signature = (*, api_version=None))]
    fn __array_namespace__<'py>(
        &self,
        py: Python<'py>,
        api_version: Option<&str>,
    ) -> Result<Bound<'py, PyModule>> {
        if let Some(version) = api_version.filter(|version| !API_VERSIONS.contains(version)) {
            return Err(value_error(format!(
                "the API version {version:?} is not in {API_VERSIONS:?}"
            )));
        }
        Ok(py.import("wycl.tensor")?)
    }

    /// Waits for its only element, and returns it as a Python number.
    fn item(&self, py: Python<'_>) -> Result<ScalarArg> {
        run(py, || self.0.item()).map(ScalarArg)
    }

    /// Waits for its elements, and returns them as nested lists of Python numbers.
    fn tolist<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        Ok(to_numpy(py, self)?.call_method0("tolist")?)
    }

    fn __len__(&self) -> Result<usize> {
        (self.0.shape().first().copied())
            .ok_or_else(|| type_error("an array with no axes has no len()"))
    }

    fn __bool__(&self, py: Python<'_>) -> Result<bool> {
        Ok(self.item(py)?.0.to_bytes(DType::Bool)?[0] != 0)
    }

    fn __int__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        self.converted::<PyInt>(py)
    }

    fn __float__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        self.converted::<PyFloat>(py)
    }

    fn __complex__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        self.converted::<PyComplex>(py)
    }

    fn __index__(&self, py: Python<'_>) -> Result<ScalarArg> {
        if !self.0.dtype().is_integer() || !self.0.shape().is_empty() {
            return Err(type_error("only an integer array with no axes is an index"));
        }
        self.item(py)
    }

    fn __repr__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        (this.py().import("wycl.tensor._printing")?).call_method1("represent", (this,))
    }

    fn __str__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        (this.py().import("wycl.tensor._printing")?).call_method1("show", (this,))
    }

    fn __format__<'py>(this: &Bound<'py, Self>, spec: &str) -> Result<Bound<'py, PyAny>> {
        if spec.is_empty() {
            return Ok(Self::__str__(this)?);
        }
        Ok(to_numpy(this.py(), this.get())?.call_method1("__format__", (spec,))?)
    }
}
