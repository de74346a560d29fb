//! Subscripts, and the functions that select by index or by mask.

use pyo3::exceptions::PyOverflowError;
use pyo3::types::{PyBool, PyEllipsis, PyInt, PySlice, PyTuple};
use smallvec::SmallVec;
use wycl::{Binary, Index, Input};

use crate::arguments::number;
use crate::numpy::numpy;
use crate::once::intern;
use crate::tensor::prelude::*;

/// An integer, where one that is too large stands for the largest.
pub fn position(object: &Bound<'_, PyAny>) -> PyResult<isize> {
    object.extract().or_else(|error: PyErr| {
        match error.is_instance_of::<PyOverflowError>(object.py()) {
            true => Ok(if object.lt(0)? {
                -isize::MAX
            } else {
                isize::MAX
            }),
            false => Err(error),
        }
    })
}

/// An array of indices or a mask, from either side.
fn index_tensor(object: &Bound<'_, PyAny>, x: &Tensor) -> Result<Tensor> {
    let tensor = to_tensor(object, None, x.queue())?;
    // NumPy makes floats of an empty list.
    match is_sequence(object) && tensor.is_empty() {
        true => Ok(Tensor::zeros(x.queue(), DType::I64, tensor.shape())?),
        false => Ok(tensor),
    }
}

fn entry(object: &Bound<'_, PyAny>, x: &Tensor) -> Result<Index> {
    let py = object.py();
    if object.is_exact_instance_of::<PyInt>() {
        return Ok(Index::At(position(object)?));
    }
    if let Ok(slice) = object.cast::<PySlice>() {
        let part = |name| {
            let part = slice.getattr(name)?;
            (!part.is_none()).then(|| position(&part)).transpose()
        };
        let step = part(intern!(py, "step"))?.unwrap_or(1);
        return Ok(Index::Slice(
            part(intern!(py, "start"))?,
            part(intern!(py, "stop"))?,
            step,
        ));
    }
    let is_array = || object.is_instance(numpy(py)?.ndarray.bind(py));
    let is_truth = || {
        Ok::<_, PyErr>(
            object.is_instance_of::<PyBool>() || matches!(number(object)?, Some(Scalar::Bool(_))),
        )
    };
    if object.is_none() {
        Ok(Index::NewAxis)
    } else if object.is_instance_of::<PyEllipsis>() {
        Ok(Index::Ellipsis)
    } else if object.is_instance_of::<Array>() || is_sequence(object) || is_array()? || is_truth()?
    {
        Ok(Index::Tensor(index_tensor(object, x)?))
    } else {
        position(object).map(Index::At).map_err(|_| {
            index_error(format!(
                "an index is an integer, a slice, None, ... or an array, not {object:?}"
            ))
        })
    }
}

fn parse(key: &Bound<'_, PyAny>, x: &Tensor) -> Result<SmallVec<[Index; 3]>> {
    match key.cast::<PyTuple>() {
        Ok(entries) => entries.iter().map(|object| entry(&object, x)).collect(),
        Err(_) => Ok([entry(key, x)?].into_iter().collect()),
    }
}

/// Calls `assign` with a number, an array, or an upload of anything else.
fn with_value(
    value: &Bound<'_, PyAny>,
    x: &Tensor,
    assign: impl FnOnce(Input<'_>) -> wycl::Result<()> + Send,
) -> Result<()> {
    let uploaded;
    let input = if let Ok(array) = value.cast::<Array>() {
        Input::Tensor(array.get())
    } else if let Some(scalar) = number(value)? {
        Input::Scalar(scalar)
    } else {
        uploaded = to_tensor(value, Some(x.dtype()), x.queue())?;
        Input::Tensor(&uploaded)
    };
    run(value.py(), || assign(input))
}

#[pymethods]
impl Array {
    fn __getitem__(&self, key: &Bound<'_, PyAny>) -> Result<Self> {
        let index = parse(key, self)?;
        match index.iter().any(|entry| matches!(entry, Index::Tensor(_))) {
            true => new_array(key.py(), || self.index(&index)),
            false => Ok(Self(self.index(&index)?)),
        }
    }

    fn __setitem__(&self, key: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> Result<()> {
        let index = parse(key, self)?;
        with_value(value, self, |value| self.assign_at(&index, value))
    }

    fn __delitem__(&self, _key: &Bound<'_, PyAny>) -> Result<()> {
        Err(value_error("the elements of an array cannot be deleted"))
    }

    fn __iter__<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, PyAny>> {
        let builtins = this.py().import("builtins")?;
        let positions = builtins.call_method1("range", (this.len()?,))?;
        Ok(builtins.call_method1("map", (this.getattr("__getitem__")?, positions))?)
    }
}

/// `indices` into an axis of `len`, limited as dpctl's `mode` says.
fn limited(
    indices: &Bound<'_, PyAny>,
    x: &Tensor,
    len: usize,
    mode: Option<&str>,
) -> Result<Tensor> {
    let (py, indices) = (indices.py(), index_tensor(indices, x)?);
    if !indices.dtype().is_integer() {
        let found = crate::dtype::name(indices.dtype());
        return Err(type_error(format!("indices are integers, not {found}")));
    }
    let least = match mode {
        None => return Ok(indices),
        Some("wrap") => -(len as i128),
        Some("clip") => 0,
        Some(mode) => {
            return Err(value_error(format!(
                "mode is 'wrap' or 'clip', not {mode:?}"
            )));
        }
    };
    run(py, || {
        indices.clip(Some(least.into()), Some(len.saturating_sub(1).into()))
    })
}

/// The elements at `indices` along `axis`.
///
/// An index out of range is an IndexError. As in dpctl, `mode="clip"` instead limits it to the
/// range from zero, and "wrap" to that from minus the length.
#[pyfunction]
#[pyo3(signature = (x, indices, /, *, axis=None, out=None, mode=None))]
fn take<'py>(
    x: &Array,
    indices: &Bound<'py, PyAny>,
    axis: Option<isize>,
    out: Out<'py>,
    mode: Option<&str>,
) -> Result<Bound<'py, Array>> {
    let axis = only_axis(axis, x)?;
    let picks = limited(indices, x, x.shape()[axis], mode)?;
    delivered(indices.py(), "take", out, || x.take(&picks, axis))
}

/// Sets the elements that `take` reads.
#[pyfunction]
#[pyo3(signature = (x, indices, vals, /, *, axis=None, mode=None))]
fn put(
    x: &Array,
    indices: &Bound<'_, PyAny>,
    vals: &Bound<'_, PyAny>,
    axis: Option<isize>,
    mode: Option<&str>,
) -> Result<()> {
    let axis = only_axis(axis, x)?;
    let mut index = vec![Index::ALL; axis];
    index.push(Index::Tensor(limited(indices, x, x.shape()[axis], mode)?));
    with_value(vals, x, |value| x.assign_at(&index, value))
}

/// For each element of `indices`, the element at that index along `axis`. `mode` is as in `take`.
#[pyfunction]
#[pyo3(signature = (x, indices, /, *, axis=-1, mode=None), text_signature = "(x, indices, /, *, axis=-1, mode=None)")]
fn take_along_axis(
    x: &Array,
    indices: &Bound<'_, PyAny>,
    axis: isize,
    mode: Option<&str>,
) -> Result<Array> {
    let axis = axis_of(axis, x.shape().len())?;
    let picks = limited(indices, x, x.shape()[axis], mode)?;
    new_array(indices.py(), || x.take_along_axis(&picks, axis))
}

/// Sets the elements that `take_along_axis` reads.
#[pyfunction]
#[pyo3(signature = (x, indices, vals, /, *, axis=-1, mode=None), text_signature = "(x, indices, vals, /, *, axis=-1, mode=None)")]
fn put_along_axis(
    x: &Array,
    indices: &Bound<'_, PyAny>,
    vals: &Bound<'_, PyAny>,
    axis: isize,
    mode: Option<&str>,
) -> Result<()> {
    let axis = axis_of(axis, x.shape().len())?;
    let picks = limited(indices, x, x.shape()[axis], mode)?;
    with_value(vals, x, |value| x.put_along_axis(&picks, axis, value))
}

/// The indices of the nonzero elements, as one vector for each axis. It waits for their count.
#[pyfunction]
#[pyo3(signature = (x, /))]
fn nonzero<'py>(py: Python<'py>, x: &Array) -> Result<Bound<'py, PyTuple>> {
    Ok(PyTuple::new(
        py,
        run(py, || x.nonzero())?.into_iter().map(Array),
    )?)
}

/// The elements where `condition` is nonzero.
#[pyfunction]
#[pyo3(signature = (condition, arr))]
fn extract(py: Python<'_>, condition: &Array, arr: &Array) -> Result<Array> {
    new_array(py, || {
        arr.index(&[Index::Tensor(condition.cast(DType::Bool)?)])
    })
}

/// Sets the elements where `mask` is nonzero to those of `vals` in turn, which start over if need be.
#[pyfunction]
#[pyo3(signature = (arr, mask, vals))]
fn place(py: Python<'_>, arr: &Array, mask: &Array, vals: &Array) -> Result<()> {
    if mask.shape() != arr.shape() {
        return Err(value_error(format!(
            "the mask has the shape {:?}, not {:?}",
            mask.shape(),
            arr.shape()
        )));
    }
    let index = run(py, || mask.nonzero())?;
    let count = index[0].len();
    if count > 0 && vals.is_empty() {
        return Err(value_error("there are no values to place"));
    }
    run(py, || {
        let turns = Tensor::arange(arr.queue(), DType::I64, 0, count, 1)?;
        let values =
            flattened(vals)?.take(&Tensor::binary(Binary::Remainder, &turns, vals.len())?, 0)?;
        arr.assign_at(
            &index.into_iter().map(Index::Tensor).collect::<Vec<_>>(),
            &values,
        )
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(module: take, put, take_along_axis, put_along_axis, nonzero, extract, place)
}
