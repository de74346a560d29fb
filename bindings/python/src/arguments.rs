//! The kinds of argument that many functions take.

use std::ops::Deref;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt, PyList, PyTuple};
use smallvec::{SmallVec, smallvec};
use wycl::{Input, Scalar, Tensor};

use crate::array::Array;
use crate::error::{Error, Result, expected, value_error};
use crate::numpy::numpy;

/// A Python or NumPy number.
#[derive(Clone, Copy)]
pub struct ScalarArg(pub Scalar);

fn python_number(object: &Bound<'_, PyAny>) -> PyResult<Option<Scalar>> {
    Ok(Some(if let Ok(value) = object.cast::<PyBool>() {
        Scalar::Bool(value.is_true())
    } else if object.is_instance_of::<PyInt>() {
        let small = object.extract::<i64>().map(i128::from);
        // Only a float type can hold what is larger still.
        match small.or_else(|_| object.extract()) {
            Ok(value) => Scalar::Int(value),
            Err(_) => Scalar::Float(object.extract()?),
        }
    } else if let Ok(value) = object.cast::<PyFloat>() {
        Scalar::Float(value.value())
    } else if let Ok(value) = object.cast::<PyComplex>() {
        Scalar::Complex(value.real(), value.imag())
    } else {
        return Ok(None);
    }))
}

/// The value of `object`, if it is a Python or NumPy number.
pub fn number(object: &Bound<'_, PyAny>) -> PyResult<Option<Scalar>> {
    let py = object.py();
    match python_number(object)? {
        None if object.is_instance(numpy(py)?.generic.bind(py))? => {
            python_number(&object.call_method0("item")?)
        }
        found => Ok(found),
    }
}

impl<'py> FromPyObject<'_, 'py> for ScalarArg {
    type Error = Error;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> Result<Self> {
        (number(&object)?.map(Self)).ok_or_else(|| expected("a number", &object))
    }
}

impl<'py> IntoPyObject<'py> for ScalarArg {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        match self.0 {
            Scalar::Bool(value) => value.into_bound_py_any(py),
            Scalar::Int(value) => value.into_bound_py_any(py),
            Scalar::Float(value) => value.into_bound_py_any(py),
            Scalar::Complex(re, im) => Ok(PyComplex::from_doubles(py, re, im).into_any()),
            other => unreachable!("Python has no type for {other:?}"),
        }
    }
}

#[derive(Clone, Copy)]
pub enum ArrayOrScalar<'a> {
    Array(&'a Tensor),
    Scalar(Scalar),
}

impl<'a, 'py> FromPyObject<'a, 'py> for ArrayOrScalar<'a> {
    type Error = Error;

    fn extract(object: Borrowed<'a, 'py, PyAny>) -> Result<Self> {
        if let Ok(array) = object.cast_exact::<Array>() {
            return Ok(Self::Array(&array.get().0));
        }
        let wanted = "a wycl array or a number (asarray converts other arrays)";
        (number(&object)?.map(Self::Scalar)).ok_or_else(|| expected(wanted, &object))
    }
}

impl<'a> ArrayOrScalar<'a> {
    pub fn input(self) -> Input<'a> {
        match self {
            Self::Array(tensor) => Input::Tensor(tensor),
            Self::Scalar(value) => Input::Scalar(value),
        }
    }
}

/// The argument `name`, which may not be negative.
pub fn count(name: &str, value: impl TryInto<usize> + std::fmt::Display + Copy) -> Result<usize> {
    (value.try_into()).map_err(|_| value_error(format!("{name} is a count, unlike {value}")))
}

pub fn is_sequence(object: &Bound<'_, PyAny>) -> bool {
    object.is_instance_of::<PyTuple>() || object.is_instance_of::<PyList>()
}

/// An integer, or a sequence of them.
#[derive(Clone)]
pub struct Ints(pub SmallVec<[isize; 4]>);

impl<'py> FromPyObject<'_, 'py> for Ints {
    type Error = Error;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> Result<Self> {
        let py = object.py();
        let integer = |item: &Bound<'py, PyAny>| {
            item.extract::<isize>().map_err(|error| {
                match error.is_instance_of::<pyo3::exceptions::PyOverflowError>(py) {
                    true => value_error(format!("{item} is too large for a size or an axis")),
                    false => error.into(),
                }
            })
        };
        let is_vector = || {
            let is_array = object.is_instance(numpy(py)?.ndarray.bind(py))?;
            Ok::<_, PyErr>(is_array && object.len().is_ok())
        };
        if object.is_instance_of::<PyInt>() || !(is_sequence(&object) || is_vector()?) {
            return Ok(Self(smallvec![integer(&object)?]));
        }
        let items = object.try_iter()?.map(|item| integer(&item?));
        items.collect::<Result<_>>().map(Self)
    }
}

/// As [`Ints`], none of them negative.
#[derive(Clone)]
pub struct Shape(pub SmallVec<[usize; 4]>);

impl<'py> FromPyObject<'_, 'py> for Shape {
    type Error = Error;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> Result<Self> {
        let Ints(lengths) = object.extract()?;
        let length = |&len: &isize| {
            usize::try_from(len)
                .map_err(|_| value_error(format!("{lengths:?} has a negative size")))
        };
        lengths.iter().map(length).collect::<Result<_>>().map(Self)
    }
}

/// A tuple or list of arrays.
pub struct Arrays(pub Vec<Tensor>);

impl<'py> FromPyObject<'_, 'py> for Arrays {
    type Error = Error;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> Result<Self> {
        if !is_sequence(&object) {
            return Err(expected("a tuple or list of arrays", &object));
        }
        let tensor = |item: PyResult<Bound<'py, PyAny>>| Ok(item?.cast::<Array>()?.get().0.clone());
        object
            .try_iter()?
            .map(tensor)
            .collect::<Result<_>>()
            .map(Self)
    }
}

macro_rules! slices {
    ($($list:ty => $item:ty),*) => {$(
        impl Deref for $list {
            type Target = [$item];

            fn deref(&self) -> &[$item] {
                &self.0
            }
        }
    )*};
}

slices!(Ints => isize, Shape => usize, Arrays => Tensor);
