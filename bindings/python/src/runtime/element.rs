//! The elements of buffers, which NumPy's dtypes describe.

use std::sync::Arc;

use pyo3::types::PyTuple;
use wycl::internal::{ElementType, ScalarExt};

use crate::arguments::number;
use crate::callback::call_python;
use crate::dtype;
use crate::error::expected;
use crate::numpy::{HostArray, numpy};
use crate::prelude::*;

/// A number type, a structured type, or a small array of either, in the host's byte order.
#[derive(Clone)]
pub struct Element {
    dtype: Arc<Py<PyAny>>,
    pub layout: ElementType,
    /// Its type, if it is one number.
    number: Option<DType>,
}

impl<'py> FromPyObject<'_, 'py> for Element {
    type Error = Error;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> Result<Self> {
        if object.is_none() {
            return Err(expected("a dtype", &object));
        }
        let given = numpy(object.py())?.dtype.bind(object.py());
        let given = given.call1((object,))?;
        let base = given.getattr("base")?;
        let found = dtype::named(base.getattr("name")?.extract()?);
        let is_plain_struct =
            !base.getattr("names")?.is_none() && !base.getattr("hasobject")?.is_truthy()?;
        if found.is_none() && !is_plain_struct {
            return Err(type_error(format!(
                "a device takes numbers and structs of them, not {given}"
            )));
        }
        Ok(Self {
            layout: ElementType {
                size: given.getattr("itemsize")?.extract()?,
                scalar: found.map(DType::real),
                name: found.map_or("struct", dtype::name),
            },
            number: found.filter(|_| base.is(&given)),
            dtype: Arc::new(given.call_method1("newbyteorder", ("=",))?.unbind()),
        })
    }
}

impl Element {
    pub fn dtype<'py>(&self, py: Python<'py>) -> Bound<'py, PyAny> {
        self.dtype.bind(py).clone()
    }

    /// The elements of `data` in row-major order, as `asked` or else as NumPy sees them.
    pub fn of_data<'py>(
        data: &Bound<'py, PyAny>,
        asked: Option<Self>,
    ) -> Result<(Self, HostArray<'py>, Vec<usize>)> {
        let py = data.py();
        let (element, data) = match asked {
            Some(element) => (element, data.clone()),
            None => {
                let array = call_python(numpy(py)?.asarray.bind(py), (data,))?;
                (array.getattr("dtype")?.extract()?, array)
            }
        };
        let dtype = element.dtype(py);
        let array = HostArray::converted(&data, &dtype.getattr("base")?)?;
        let inner: Vec<usize> = dtype.getattr("shape")?.extract()?;
        let Some(shape) = array.shape().strip_suffix(&inner[..]).map(Vec::from) else {
            let shape = PyTuple::new(py, array.shape())?;
            return Err(value_error(format!(
                "an array of shape {shape} has no elements of type {dtype}"
            )));
        };
        Ok((element, array, shape))
    }

    /// The bytes of one element that is `value`. An integer type must hold it exactly.
    pub fn bytes_of(&self, value: &Bound<'_, PyAny>) -> Result<Vec<u8>> {
        if let Some(dtype) = self.number {
            let value = number(value)?.ok_or_else(|| expected("a number", value))?;
            return Ok(value.to_bytes(dtype)?[..dtype.size()].to_vec());
        }
        let dtype = self.dtype(value.py());
        let one = HostArray::filled(&[1], &dtype, |_| Ok(()))?;
        one.set_item(0, value)?;
        let one = HostArray::converted(&one, &dtype.getattr("base")?)?;
        Ok(one.bytes().to_vec())
    }
}
