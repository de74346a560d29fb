//! Buffers.

use pyo3::types::PyTuple;
use wycl::internal::{AnyBuffer, ElementType, Mode, TensorExt};
use wycl::{AllocationKind, Dims};

use super::Queue;
use super::accessor::{Accessor, DimsArg, mode_named, range_in};
use super::element::Element;
use super::event::Timeout;
use super::host_access::HostAccess;
use crate::numpy::{HostArray, copy_for_numpy};
use crate::prelude::*;

/// An array of one to three dimensions that belongs to no device.
///
/// It holds a copy of `data`, which is anything that NumPy takes for an array, or else zeros of
/// `shape` and `dtype`. The dtype is a number type, a structured one, or one like `("f4", 4)`.
/// Commands reach it through accessors, from which wycl derives their order and moves the data.
#[pyclass(frozen, weakref, module = "wycl")]
pub struct Buffer {
    storage: AnyBuffer,
    element: Element,
    /// Present for an allocation.
    usm_type: Option<UsmType>,
}

fn sharing(tensor: &Tensor, layout: ElementType) -> wycl::Result<AnyBuffer> {
    let size = tensor.dtype().size();
    let bytes = tensor.retyped(
        DType::U8,
        &[tensor.len() * size],
        &[1],
        tensor.offset() * size,
    )?;
    let dims = Dims::new(tensor.shape()).unwrap_or(tensor.len().into());
    AnyBuffer::of(&bytes.buffer::<u8>()?, dims, layout)
}

impl Buffer {
    fn plain(storage: AnyBuffer, element: Element) -> Self {
        Self {
            storage,
            element,
            usm_type: None,
        }
    }

    pub fn whole(&self, mode: Mode) -> Accessor {
        Accessor {
            range: self.storage.access(mode),
            element: self.element.clone(),
            no_init: false,
        }
    }

    fn access(
        &self,
        mode: Mode,
        offset: Option<DimsArg>,
        extent: Option<DimsArg>,
        no_init: bool,
    ) -> Result<Accessor> {
        let mut accessor = self.whole(mode);
        if offset.is_some() || extent.is_some() {
            let (offset, extent) = range_in(self.storage.dims(), offset, extent)?;
            accessor.range = accessor.range.range(offset, extent)?;
        }
        if no_init {
            (accessor.range, accessor.no_init) = (accessor.range.no_init()?, true);
        }
        Ok(accessor)
    }
}

#[pymethods]
impl Buffer {
    #[new]
    #[pyo3(signature = (data=None, *, shape=None, dtype=None))]
    fn new(
        py: Python<'_>,
        data: Option<Bound<'_, PyAny>>,
        shape: Option<DimsArg>,
        dtype: Option<Element>,
    ) -> Result<Self> {
        match (data, shape, dtype) {
            (Some(data), None, dtype) => {
                let (element, array, shape) = Element::of_data(&data, dtype)?;
                if shape.is_empty() {
                    return Err(value_error(
                        "the data has no dimensions; Buffer(shape=..., dtype=...) makes zeros",
                    ));
                }
                let (dims, layout, bytes) = (Dims::new(&shape)?, element.layout, array.bytes());
                let storage = run(py, || AnyBuffer::with_data(dims, layout, bytes))?;
                Ok(Self::plain(storage, element))
            }
            (None, Some(shape), Some(element)) => {
                let storage = run(py, || AnyBuffer::new(shape.0, element.layout, None))?;
                Ok(Self::plain(storage, element))
            }
            _ => Err(type_error("Buffer takes data, or else shape= and dtype=")),
        }
    }

    /// A buffer that shares the elements of a contiguous `wycl.tensor` array. It has the array's
    /// shape if that has one to three axes, and is flat otherwise.
    #[staticmethod]
    #[pyo3(signature = (x, /))]
    pub fn from_tensor(x: &Bound<'_, Array>) -> Result<Self> {
        let (py, tensor) = (x.py(), &x.get().0);
        if !tensor.is_contiguous() {
            return Err(value_error(
                "the array is not contiguous; asarray(x, order='C') makes a copy that is",
            ));
        }
        if tensor.dtype() == DType::BF16 {
            return Err(type_error("NumPy, and so a buffer, lacks bfloat16"));
        }
        let element: Element = DTypeArg(tensor.dtype()).into_pyobject(py)?.extract()?;
        let storage = run(py, || sharing(tensor, element.layout))?;
        Ok(Self::plain(storage, element))
    }

    /// The size along each dimension.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &*self.storage.dims())
    }

    /// The type of its elements.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> Bound<'py, PyAny> {
        self.element.dtype(py)
    }

    /// The number of elements.
    #[getter]
    fn size(&self) -> usize {
        self.storage.dims().iter().product()
    }

    /// The bytes in all elements.
    #[getter]
    fn nbytes(&self) -> usize {
        self.storage.bytes().len()
    }

    /// The kind of an allocation from `Queue.malloc`, or None.
    #[getter]
    fn usm_type(&self) -> Option<&'static str> {
        self.usm_type.map(UsmType::name)
    }

    /// An accessor that reads `extent` elements from `offset`; by default, all of them.
    #[pyo3(signature = (offset=None, extent=None))]
    fn read(&self, offset: Option<DimsArg>, extent: Option<DimsArg>) -> Result<Accessor> {
        self.access(Mode::Read, offset, extent, false)
    }

    /// An accessor that writes. Elements that are left alone keep their values, unless `no_init`
    /// says that those are not needed.
    #[pyo3(signature = (offset=None, extent=None, *, no_init=false))]
    fn write(
        &self,
        offset: Option<DimsArg>,
        extent: Option<DimsArg>,
        no_init: bool,
    ) -> Result<Accessor> {
        self.access(Mode::Write, offset, extent, no_init)
    }

    /// An accessor that reads and writes.
    #[pyo3(signature = (offset=None, extent=None, *, no_init=false))]
    fn read_write(
        &self,
        offset: Option<DimsArg>,
        extent: Option<DimsArg>,
        no_init: bool,
    ) -> Result<Accessor> {
        self.access(Mode::ReadWrite, offset, extent, no_init)
    }

    /// A context manager, for `with` or `async with`, that gives the range as a NumPy array.
    ///
    /// Entering waits for earlier conflicting work, and later work is held until the block ends.
    /// Then the array is stored in the buffer, unless `mode` is "read". It stays valid, as a copy.
    /// After `timeout` seconds the wait ends with TimeoutError, or for 0 with NotReadyError.
    #[pyo3(signature = (mode="read_write", offset=None, extent=None, *, no_init=false, timeout=None))]
    fn host_access(
        &self,
        mode: &str,
        offset: Option<DimsArg>,
        extent: Option<DimsArg>,
        no_init: bool,
        timeout: Option<Timeout>,
    ) -> Result<HostAccess> {
        let accessor = self.access(mode_named(mode)?, offset, extent, no_init)?;
        Ok(HostAccess::new(accessor, timeout))
    }

    /// A buffer that shares a contiguous part of this one, which may start at any element.
    #[pyo3(signature = (offset, extent=None))]
    fn sub_buffer(&self, offset: DimsArg, extent: Option<DimsArg>) -> Result<Self> {
        let (offset, extent) = range_in(self.storage.dims(), Some(offset), extent)?;
        Ok(Self {
            storage: self.storage.sub_buffer(offset, extent)?,
            element: self.element.clone(),
            usm_type: self.usm_type,
        })
    }

    /// A buffer that shares the same bytes as another type or shape; by default, a flat one.
    #[pyo3(signature = (dtype, shape=None))]
    fn reinterpret(&self, dtype: Element, shape: Option<DimsArg>) -> Result<Self> {
        let flat = Dims::from(self.nbytes() / dtype.layout.size.max(1) as usize);
        let dims = shape.map_or(flat, |shape| shape.0);
        Ok(Self {
            storage: AnyBuffer::of(self.storage.bytes(), dims, dtype.layout)?,
            element: dtype,
            usm_type: self.usm_type,
        })
    }

    /// Waits for its writers, and copies it into a new NumPy array.
    #[pyo3(signature = (dtype=None, copy=None))]
    fn __array__<'py>(
        &self,
        py: Python<'py>,
        dtype: Option<Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> Result<Bound<'py, PyAny>> {
        copy_for_numpy(dtype, copy, || {
            HostArray::filled(&self.storage.dims(), &self.dtype(py), |bytes| {
                run(py, || {
                    self.storage.access(Mode::Read).read_into_zeros(bytes)
                })
            })
        })
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let (id, shape, dtype) = (self.storage.bytes().id(), self.shape(py)?, self.dtype(py));
        let kind = (self.usm_type()).map_or(String::new(), |kind| format!(", {kind} allocation"));
        Ok(format!("<wycl.Buffer {id}: {shape} {dtype}{kind}>"))
    }
}

#[pymethods]
impl Queue {
    /// A buffer of zeros whose device commands the program orders itself, as with SYCL's unified
    /// shared memory: by events, barriers or an in-order queue.
    ///
    /// Only queues of this context can use it. `usm_type` is "device" (the default), which has no
    /// `host_access`, "shared" or "host".
    #[pyo3(signature = (shape, dtype, *, usm_type=None))]
    fn malloc(
        &self,
        py: Python<'_>,
        shape: DimsArg,
        dtype: Element,
        usm_type: Option<UsmType>,
    ) -> Result<Buffer> {
        let usm_type = usm_type.unwrap_or(UsmType::Device);
        let kind = match usm_type {
            UsmType::Device => AllocationKind::Device,
            UsmType::Shared => AllocationKind::Shared,
            UsmType::Host => AllocationKind::Host,
        };
        let allocation = Some((&self.0, kind));
        Ok(Buffer {
            storage: run(py, || AnyBuffer::new(shape.0, dtype.layout, allocation))?,
            element: dtype,
            usm_type: Some(usm_type),
        })
    }
}
