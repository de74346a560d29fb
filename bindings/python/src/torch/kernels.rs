//! The other operators that are too frequent for a kernel in Python.

use smallvec::SmallVec;
use wycl::Statistic;
use wycl::internal::{DeviceExt, ScalarExt};

use super::promotion::{filling, promote};
use super::typing::Argument;
use super::{Aten, OrElse};
use crate::dtype;
use crate::tensor::prelude::*;

/// `fill_` with a number, or with a tensor that has no axes.
#[pyfunction]
fn fill<'py>(this: Bound<'py, PyAny>, value: Argument) -> Result<Bound<'py, PyAny>> {
    let Aten(mut x) = this.extract()?;
    // Like torch, it takes an expanded tensor.
    for axis in 0..x.shape().len() {
        if x.strides()[axis] == 0 && x.shape()[axis] > 1 {
            x = x.slice(axis, ..1)?;
        }
    }
    match value {
        Argument::Number(value, _) => {
            let value = Scalar::from_bytes(x.dtype(), filling(value, x.dtype())?);
            run(this.py(), || x.fill(value))?
        }
        Argument::Tensor(value) if value.shape().is_empty() => run(this.py(), || x.assign(&value))?,
        Argument::Tensor(_) => return Err(value_error("the value must have no dimensions")),
    };
    Ok(this)
}

/// Waits for the only element.
#[pyfunction]
fn item(py: Python<'_>, x: Aten) -> Result<ScalarArg> {
    run(py, || x.item()).map(ScalarArg)
}

fn product(py: Python<'_>, a: &Tensor, b: &Tensor, rank: usize) -> Result<Aten> {
    let shapes = [a.shape(), b.shape()];
    if shapes.map(<[_]>::len) != [rank; 2] || shapes[0][..rank - 2] != shapes[1][..rank - 2] {
        return Err(value_error(format!(
            "expected {rank} dimensions and equal batches, not the shapes {shapes:?}"
        )));
    }
    if a.dtype() != b.dtype() {
        let [a, b] = [a.dtype(), b.dtype()].map(dtype::name);
        return Err(type_error(format!(
            "expected operands of the same dtype, not {a} and {b}"
        )));
    }
    a.device().check_dtype(a.dtype())?;
    run(py, || a.matmul(b)).map(Aten)
}

#[pyfunction]
fn mm(py: Python<'_>, a: Aten, b: Aten) -> Result<Aten> {
    product(py, &a, &b, 2)
}

#[pyfunction]
fn bmm(py: Python<'_>, a: Aten, b: Aten) -> Result<Aten> {
    product(py, &a, &b, 3)
}

/// `sum` of floats in their own type.
#[pyfunction]
#[pyo3(signature = (x, dim=None, keepdim=false, *, dtype=None))]
fn sum(
    py: Python<'_>,
    x: Aten,
    dim: Option<Ints>,
    keepdim: bool,
    dtype: Option<Bound<'_, PyAny>>,
) -> Result<OrElse<Aten>> {
    let rank = x.shape().len();
    if dtype.is_some() || !x.dtype().is_float() || rank == 0 {
        return Ok(OrElse(None));
    }
    let mut axes: SmallVec<[usize; 4]> = match dim.filter(|dim| !dim.is_empty()) {
        Some(dim) => (dim.iter().map(|&axis| axis_of(axis, rank))).collect::<Result<_>>()?,
        None => (0..rank).collect(),
    };
    axes.sort_unstable();
    let total = run(py, || {
        let total = x.reduce(Statistic::Sum(None), &axes)?;
        (axes.iter().filter(|_| keepdim)).try_fold(total, |total, &axis| total.insert_axis(axis))
    })?;
    Ok(OrElse(Some(Aten(total))))
}

/// `cat`. The channels of the result come last in memory if those of all `tensors` do.
#[pyfunction]
#[pyo3(signature = (tensors, dim=0))]
fn cat(py: Python<'_>, tensors: Vec<Aten>, dim: isize) -> Result<OrElse<Aten>> {
    let mut dtypes = tensors.iter().map(|x| x.dtype());
    let Some(dtype) = dtypes
        .next()
        .and_then(|first| dtypes.try_fold(first, promote))
    else {
        return Ok(OrElse(None));
    };
    // An empty vector goes with any shape.
    let mut parts: Vec<_> = tensors.iter().filter(|x| x.shape() != [0]).collect();
    if parts.is_empty() {
        parts.push(&tensors[0]);
    }
    let rank = parts[0].shape().len();
    let axis = if parts[0].shape() == [0] {
        0
    } else {
        axis_of(dim, rank)?
    };
    let has_channels_last = |x: &&Aten| {
        x.shape().len() == 4 && x.move_axis(1, 3).is_ok_and(|moved| moved.is_contiguous())
    };
    let is_moved = parts.iter().all(has_channels_last) && !parts.iter().all(|x| x.is_contiguous());
    let joined = run(py, || {
        let prepared = |x: &&Aten| {
            let x = if x.dtype() == dtype {
                x.0.clone()
            } else {
                x.cast(dtype)?
            };
            if is_moved { x.move_axis(1, 3) } else { Ok(x) }
        };
        let parts = parts
            .iter()
            .map(prepared)
            .collect::<wycl::Result<Vec<_>>>()?;
        match is_moved {
            true => Tensor::concat(&parts, [0, 3, 1, 2][axis])?.move_axis(3, 1),
            false => Tensor::concat(&parts, axis),
        }
    })?;
    Ok(OrElse(Some(Aten(joined))))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(module: fill, item, mm, bmm, sum, cat)
}
