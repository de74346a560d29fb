//! Accessors, and the NumPy arrays that stand in for their ranges.

use pyo3::types::PyTuple;
use wycl::Dims;
use wycl::internal::{AnyAccessor, Mode};

use super::buffer::Buffer;
use super::element::Element;
use crate::error::expected;
use crate::numpy::HostArray;
use crate::prelude::*;

/// An integer, or a sequence of one to three.
#[derive(Clone, Copy)]
pub struct DimsArg(pub Dims);

impl<'py> FromPyObject<'_, 'py> for DimsArg {
    type Error = Error;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> Result<Self> {
        Ok(Self(Dims::new(&object.extract::<Shape>()?)?))
    }
}

/// The box within `whole` that starts at its origin and runs to its end, unless told otherwise.
pub fn range_in(
    whole: Dims,
    offset: Option<DimsArg>,
    extent: Option<DimsArg>,
) -> Result<(Dims, Dims)> {
    let offset = offset.map_or_else(|| Dims::new(&[0; 3][..whole.len()]), |dims| Ok(dims.0))?;
    let rest = || {
        let lengths = whole.iter().zip(&*offset);
        let rest = lengths.map(|(len, start)| len.saturating_sub(*start));
        Dims::new(&rest.collect::<Vec<_>>())
    };
    Ok((offset, extent.map_or_else(rest, |dims| Ok(dims.0))?))
}

const MODES: [(&str, Mode); 3] = [
    ("read", Mode::Read),
    ("write", Mode::Write),
    ("read_write", Mode::ReadWrite),
];

pub fn mode_named(name: &str) -> Result<Mode> {
    let found = MODES.iter().find(|(known, _)| *known == name);
    found.map(|(_, mode)| *mode).ok_or_else(|| {
        value_error(format!(
            "mode is 'read', 'write' or 'read_write', not {name:?}"
        ))
    })
}

/// A range of a buffer and a mode of using it, from `Buffer.read`, `write` or `read_write`.
///
/// It does nothing until a command takes it, and that sees the range as an array of its own.
#[pyclass(frozen, module = "wycl")]
#[derive(Clone)]
pub struct Accessor {
    pub range: AnyAccessor,
    pub element: Element,
    pub no_init: bool,
}

impl Accessor {
    /// `object` if it is an accessor, or all of a buffer in `mode`.
    pub fn of(object: &Bound<'_, PyAny>, mode: Mode) -> Option<Self> {
        match object.cast::<Self>() {
            Ok(accessor) => Some(accessor.get().clone()),
            Err(_) => Some(object.cast::<Buffer>().ok()?.get().whole(mode)),
        }
    }

    pub fn required(object: &Bound<'_, PyAny>, mode: Mode) -> Result<Self> {
        let wanted = "an Accessor or a Buffer (Buffer.from_tensor takes an array)";
        Self::of(object, mode).ok_or_else(|| expected(wanted, object))
    }

    /// A NumPy array with a copy of `bytes`. Python can keep an array for ever, so it is never
    /// shown the buffer's own memory.
    pub fn load<'py>(&self, py: Python<'py>, bytes: &[u8]) -> Result<Bound<'py, PyAny>> {
        HostArray::filled(&self.range.dims(), &self.element.dtype(py), |array| {
            if !self.no_init {
                py.detach(|| array.copy_from_slice(bytes));
            }
            Ok(())
        })
    }
}

/// Copies an array from [`Accessor::load`] back. Users get a view, so that they cannot reshape it.
pub fn store(array: &Bound<'_, PyAny>, bytes: &mut [u8]) -> Result<()> {
    let contiguous = HostArray::converted(array, &array.getattr("dtype")?)?;
    let source = contiguous.bytes();
    if source.len() != bytes.len() {
        return Err(value_error("the array of an accessor was resized"));
    }
    array.py().detach(|| bytes.copy_from_slice(source));
    Ok(())
}

#[pymethods]
impl Accessor {
    /// The size of the range along each dimension.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &*self.range.dims())
    }

    /// The type of its elements.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> Bound<'py, PyAny> {
        self.element.dtype(py)
    }

    /// "read", "write" or "read_write".
    #[getter]
    fn mode(&self) -> &'static str {
        let found = MODES.iter().find(|(_, mode)| *mode == self.range.mode());
        found.map_or("", |(name, _)| name)
    }

    pub fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let (mode, shape, dtype) = (self.mode(), self.shape(py)?, self.dtype(py));
        let no_init = if self.no_init { ", no_init" } else { "" };
        Ok(format!("<wycl.Accessor {mode} {shape} {dtype}{no_init}>"))
    }
}
