//! Data types. They are NumPy's own objects, apart from `bfloat16`, which NumPy lacks.

use pyo3::prelude::*;
use wycl::DType;

use crate::error::{Error, Result, expected, type_error};
use crate::numpy::numpy;
use crate::once::{Once, intern};

/// The name in Python.
pub fn name(dtype: DType) -> &'static str {
    match dtype {
        DType::I8 => "int8",
        DType::U8 => "uint8",
        DType::I16 => "int16",
        DType::U16 => "uint16",
        DType::I32 => "int32",
        DType::U32 => "uint32",
        DType::I64 => "int64",
        DType::U64 => "uint64",
        DType::F16 => "float16",
        DType::BF16 => "bfloat16",
        DType::F32 => "float32",
        DType::F64 => "float64",
        DType::C64 => "complex64",
        DType::C128 => "complex128",
        other => other.name(),
    }
}

pub fn named(wanted: &str) -> Option<DType> {
    (DType::ALL.iter().copied()).find(|&dtype| name(dtype) == wanted)
}

/// The type of `bfloat16`: the upper half of a float32.
#[pyclass(frozen, module = "wycl.tensor", name = "_BFloat16")]
struct BFloat16;

#[pymethods]
impl BFloat16 {
    #[getter]
    fn name(&self) -> &'static str {
        "bfloat16"
    }

    #[getter]
    fn kind(&self) -> &'static str {
        "f"
    }

    #[getter]
    fn itemsize(&self) -> usize {
        2
    }

    fn __repr__(&self) -> &'static str {
        "bfloat16"
    }

    fn __reduce__(&self) -> &'static str {
        "bfloat16"
    }
}

type Objects = Vec<(DType, Py<PyAny>)>;

fn objects(py: Python<'_>) -> PyResult<&'static Objects> {
    static OBJECTS: Once<Objects> = Once::new();
    OBJECTS.get_or_try_init(py, || {
        let object = |dtype| match dtype {
            DType::BF16 => Ok(Py::new(py, BFloat16)?.into_any()),
            _ => numpy(py)?.dtype.call1(py, (name(dtype),)),
        };
        let pair = |&dtype| Ok((dtype, object(dtype)?));
        DType::ALL.iter().map(pair).collect()
    })
}

/// A data type on its way to or from Python.
#[derive(Clone, Copy)]
pub struct DTypeArg(pub DType);

impl<'py> IntoPyObject<'py> for DTypeArg {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let found = objects(py)?.iter().find(|(dtype, _)| *dtype == self.0);
        Ok(found.expect("all are listed").1.bind(py).clone())
    }
}

impl<'py> FromPyObject<'_, 'py> for DTypeArg {
    type Error = Error;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> Result<Self> {
        let py = object.py();
        if let Some((dtype, _)) = objects(py)?.iter().find(|(_, known)| object.is(known)) {
            return Ok(Self(*dtype));
        }
        if object.is_none() {
            return Err(expected("a dtype", &object));
        }
        if let Some(dtype) = object.extract::<&str>().ok().and_then(named) {
            return Ok(Self(dtype));
        }
        // The name leaves out the byte order.
        let described = numpy(py)?.dtype.bind(py).call1((object,))?;
        let found = named(described.getattr(intern!(py, "name"))?.extract()?);
        (found.map(Self)).ok_or_else(|| type_error(format!("arrays cannot hold {described}")))
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    (DType::ALL.iter()).try_for_each(|&dtype| module.add(name(dtype), DTypeArg(dtype)))
}
