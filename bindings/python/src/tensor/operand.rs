//! Operands of elementwise functions. NumPy's numbers, unlike Python's, promote with their dtype.

use pyo3::types::{PyFloat, PyInt};
use wycl::internal::TensorExt;
use wycl::{Binary, Input};

use crate::numpy::numpy;
use crate::tensor::prelude::*;

#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub value: ArrayOrScalar<'a>,
    /// That of a NumPy number.
    pub dtype: Option<DType>,
}

/// The dtype of `object`, if it is a NumPy number of a type that arrays can have.
pub fn dtype_of_number(object: &Bound<'_, PyAny>) -> PyResult<Option<DType>> {
    let py = object.py();
    if object.is_exact_instance_of::<PyFloat>()
        || object.is_exact_instance_of::<PyInt>()
        || !object.is_instance(numpy(py)?.generic.bind(py))?
    {
        return Ok(None);
    }
    let dtype = object.getattr("dtype")?.extract::<DTypeArg>();
    Ok(dtype.ok().map(|dtype| dtype.0))
}

impl<'a, 'py> FromPyObject<'a, 'py> for Operand<'a> {
    type Error = Error;

    fn extract(object: Borrowed<'a, 'py, PyAny>) -> Result<Self> {
        let value = object.extract()?;
        let dtype = match value {
            ArrayOrScalar::Array(_) => None,
            ArrayOrScalar::Scalar(_) => dtype_of_number(&object)?,
        };
        Ok(Self { value, dtype })
    }
}

impl<'a> Operand<'a> {
    pub fn of(tensor: &'a Tensor) -> Self {
        let value = ArrayOrScalar::Array(tensor);
        Self { value, dtype: None }
    }

    fn array(self) -> Option<&'a Tensor> {
        match self.value {
            ArrayOrScalar::Array(tensor) => Some(tensor),
            ArrayOrScalar::Scalar(_) => None,
        }
    }

    /// A NumPy number as a tensor where `home` is, unless the array `other` decides the type anyway.
    fn typed(self, other: Option<&Tensor>, home: Option<&Tensor>) -> wycl::Result<Option<Tensor>> {
        let (ArrayOrScalar::Scalar(value), Some(dtype), Some(home)) =
            (self.value, self.dtype, other.or(home))
        else {
            return Ok(None);
        };
        let device = home.device();
        if !device.supports(dtype) || other.is_some_and(|x| device.can_cast(dtype, x.dtype())) {
            return Ok(None);
        }
        let tensor = Tensor::full(home.queue(), dtype, &[], value)?;
        tensor.set_label(UsmType::of(home) as u8);
        Ok(Some(tensor))
    }
}

/// Calls `work` on the inputs for `a` and `b`. If neither is an array, they go where `home` is.
#[inline]
pub fn with_pair<T>(
    [a, b]: [Operand<'_>; 2],
    home: Option<&Tensor>,
    work: impl FnOnce(Input<'_>, Input<'_>) -> wycl::Result<T>,
) -> wycl::Result<T> {
    let (typed_a, typed_b) = (a.typed(b.array(), home)?, b.typed(a.array(), home)?);
    work(
        typed_a.as_ref().map_or(a.value.input(), Input::Tensor),
        typed_b.as_ref().map_or(b.value.input(), Input::Tensor),
    )
}

/// As [`with_pair`], for the operands of `function`.
#[inline]
pub fn with_operands<T>(
    function: Binary,
    [a, mut b]: [Operand<'_>; 2],
    work: impl FnOnce(Binary, Input<'_>, Input<'_>) -> wycl::Result<T>,
) -> wycl::Result<T> {
    // Only as a number is a negative power of integers refused.
    if let (Binary::Pow, ArrayOrScalar::Scalar(Scalar::Int(..0))) = (function, b.value) {
        b.dtype.take_if(|_| {
            a.array()
                .is_some_and(|x| x.dtype().kind() < wycl::Kind::Float)
        });
    }
    with_pair([a, b], None, |a, b| work(function, a, b))
}
