//! New arrays, and conversions of their type.
#![allow(
    clippy::too_many_arguments,
    reason = "the signatures are the standard's and dpctl's"
)]

use pyo3::types::PyList;
use wycl::Kind;
use wycl::internal::TensorExt;

use super::convert::asarray;
use super::indexing::position;
use super::operand::Operand;
use crate::tensor::prelude::*;

/// A new array in `order` that `value` fills, unless that is to be zero.
fn filled(
    py: Python<'_>,
    place: &Place,
    (shape, order): (&[usize], Order),
    dtype: DType,
    value: Option<ArrayOrScalar<'_>>,
) -> Result<Array> {
    place.array(py, |queue| {
        let out = order.build(shape, |shape| Tensor::zeros(queue, dtype, shape))?;
        // A graph writes its zeros at each replay, as later nodes may change them.
        if let Some(value) = value.or(out.is_recorded().then_some(ArrayOrScalar::Scalar(0.into())))
        {
            out.assign(value.input())?;
        }
        Ok(out)
    })
}

macro_rules! constant_arrays {
    ($($name:ident $like:ident $contents:literal: $value:expr;)*) => {$(
        #[doc = concat!("A new array ", $contents, ", by default of the device's widest float type.")]
        #[pyfunction]
        #[pyo3(signature = (shape, *, dtype=None, device=None, order=None, usm_type=None, sycl_queue=None))]
        fn $name(
            py: Python<'_>,
            shape: Shape,
            dtype: Option<DTypeArg>,
            device: Option<QueueArg>,
            order: Option<Order>,
            usm_type: Option<UsmType>,
            sycl_queue: Option<QueueArg>,
        ) -> Result<Array> {
            let place = Place::new(py, device, sycl_queue, usm_type, None)?;
            filled(py, &place, (&shape, order.unwrap_or(Order::C)), place.dtype(dtype, Kind::Float)?, $value)
        }

        #[doc = concat!("A new array ", $contents, ", by default with the shape, dtype and device of `x`.")]
        #[pyfunction]
        #[pyo3(signature = (x, /, *, dtype=None, device=None, order=None, usm_type=None, sycl_queue=None))]
        fn $like(
            py: Python<'_>,
            x: &Array,
            dtype: Option<DTypeArg>,
            device: Option<QueueArg>,
            order: Option<Order>,
            usm_type: Option<UsmType>,
            sycl_queue: Option<QueueArg>,
        ) -> Result<Array> {
            let place = Place::new(py, device, sycl_queue, usm_type, Some(x))?;
            let dtype = place.dtype(dtype.or(Some(DTypeArg(x.dtype()))), Kind::Float)?;
            filled(py, &place, (x.shape(), order.unwrap_or(Order::K).like(x)), dtype, $value)
        }
    )*};
}

constant_arrays! {
    empty empty_like "whose elements are unspecified": None;
    zeros zeros_like "of zeros": None;
    ones ones_like "of ones": Some(ArrayOrScalar::Scalar(1.into()));
}

/// A new array with `fill_value` everywhere, by default of the device's widest type of its kind.
#[pyfunction]
#[pyo3(signature = (shape, fill_value, *, dtype=None, device=None, order=None, usm_type=None, sycl_queue=None))]
fn full(
    py: Python<'_>,
    shape: Shape,
    fill_value: Operand<'_>,
    dtype: Option<DTypeArg>,
    device: Option<QueueArg>,
    order: Option<Order>,
    usm_type: Option<UsmType>,
    sycl_queue: Option<QueueArg>,
) -> Result<Array> {
    let (like, kind) = match fill_value.value {
        ArrayOrScalar::Array(x) => (Some(x), x.dtype().kind()),
        ArrayOrScalar::Scalar(value) => (None, value.kind()),
    };
    let place = Place::new(py, device, sycl_queue, usm_type, like)?;
    let own = (fill_value.dtype).filter(|&dtype| place.queue.device().supports(dtype));
    let dtype = place.dtype(
        dtype.or(like.map(Tensor::dtype).or(own).map(DTypeArg)),
        kind,
    )?;
    filled(
        py,
        &place,
        (&shape, order.unwrap_or(Order::C)),
        dtype,
        Some(fill_value.value),
    )
}

/// A new array with `fill_value` everywhere, by default with the shape, dtype and device of `x`.
#[pyfunction]
#[pyo3(signature = (x, /, fill_value, *, dtype=None, device=None, order=None, usm_type=None, sycl_queue=None))]
fn full_like(
    py: Python<'_>,
    x: &Array,
    fill_value: ArrayOrScalar<'_>,
    dtype: Option<DTypeArg>,
    device: Option<QueueArg>,
    order: Option<Order>,
    usm_type: Option<UsmType>,
    sycl_queue: Option<QueueArg>,
) -> Result<Array> {
    let place = Place::new(py, device, sycl_queue, usm_type, Some(x))?;
    let dtype = place.dtype(dtype.or(Some(DTypeArg(x.dtype()))), Kind::Float)?;
    filled(
        py,
        &place,
        (x.shape(), order.unwrap_or(Order::K).like(x)),
        dtype,
        Some(fill_value),
    )
}

/// A number, or the one that an array with no axes holds.
fn bound(py: Python<'_>, value: ArrayOrScalar<'_>) -> Result<Scalar> {
    match value {
        ArrayOrScalar::Array(x) => run(py, || x.item()),
        ArrayOrScalar::Scalar(value) => Ok(value),
    }
}

/// The numbers from `start` in steps of `step`, up to but without `stop`; with one bound, from zero.
#[pyfunction]
#[pyo3(
    signature = (start, /, stop=None, step=None, *, dtype=None, device=None, usm_type=None, sycl_queue=None),
    text_signature = "(start, /, stop=None, step=1, *, dtype=None, device=None, usm_type=None, sycl_queue=None)"
)]
fn arange(
    py: Python<'_>,
    start: ArrayOrScalar<'_>,
    stop: Option<ArrayOrScalar<'_>>,
    step: Option<ArrayOrScalar<'_>>,
    dtype: Option<DTypeArg>,
    device: Option<QueueArg>,
    usm_type: Option<UsmType>,
    sycl_queue: Option<QueueArg>,
) -> Result<Array> {
    let (start, stop) = match stop {
        Some(stop) => (bound(py, start)?, bound(py, stop)?),
        None => (0.into(), bound(py, start)?),
    };
    let step = step.map_or(Ok(1.into()), |step| bound(py, step))?;
    let place = Place::new(py, device, sycl_queue, usm_type, None)?;
    let dtype = place.dtype(
        dtype,
        start
            .kind()
            .max(stop.kind())
            .max(step.kind())
            .max(Kind::Integer),
    )?;
    place.array(py, |queue| Tensor::arange(queue, dtype, start, stop, step))
}

/// `num` evenly spaced numbers from `start` to `stop`, which is the last if `endpoint` is true.
#[pyfunction]
#[pyo3(signature = (start, stop, /, num, *, dtype=None, device=None, endpoint=true, usm_type=None, sycl_queue=None))]
fn linspace(
    py: Python<'_>,
    start: ArrayOrScalar<'_>,
    stop: ArrayOrScalar<'_>,
    num: isize,
    dtype: Option<DTypeArg>,
    device: Option<QueueArg>,
    endpoint: bool,
    usm_type: Option<UsmType>,
    sycl_queue: Option<QueueArg>,
) -> Result<Array> {
    let (start, stop, len) = (bound(py, start)?, bound(py, stop)?, count("num", num)?);
    let place = Place::new(py, device, sycl_queue, usm_type, None)?;
    let dtype = place.dtype(dtype, start.kind().max(stop.kind()).max(Kind::Float))?;
    place.array(py, |queue| {
        Tensor::linspace(queue, dtype, start, stop, len, endpoint)
    })
}

/// A matrix with ones on the diagonal `k`, which lies above the main one if `k` is positive.
#[pyfunction]
#[pyo3(signature = (n_rows, n_cols=None, /, *, k=0, dtype=None, device=None, order=None, usm_type=None, sycl_queue=None))]
fn eye(
    py: Python<'_>,
    n_rows: isize,
    n_cols: Option<isize>,
    #[pyo3(from_py_with = position)] k: isize,
    dtype: Option<DTypeArg>,
    device: Option<QueueArg>,
    order: Option<Order>,
    usm_type: Option<UsmType>,
    sycl_queue: Option<QueueArg>,
) -> Result<Array> {
    let shape = [
        count("n_rows", n_rows)?,
        count("n_cols", n_cols.unwrap_or(n_rows))?,
    ];
    let place = Place::new(py, device, sycl_queue, usm_type, None)?;
    let dtype = place.dtype(dtype, Kind::Float)?;
    place.array(py, |queue| {
        order
            .unwrap_or(Order::C)
            .apply(&Tensor::eye(queue, dtype, shape, k)?)
    })
}

/// A copy of each matrix with zeros above the diagonal `k`.
#[pyfunction]
#[pyo3(signature = (x, /, *, k=0))]
fn tril(py: Python<'_>, x: &Array, #[pyo3(from_py_with = position)] k: isize) -> Result<Array> {
    new_array(py, || x.tril(k))
}

/// A copy of each matrix with zeros below the diagonal `k`.
#[pyfunction]
#[pyo3(signature = (x, /, *, k=0))]
fn triu(py: Python<'_>, x: &Array, #[pyo3(from_py_with = position)] k: isize) -> Result<Array> {
    new_array(py, || x.triu(k))
}

/// For each vector, its value at every point of the grid that they span. With "xy", the first two
/// axes of the grid are swapped.
#[pyfunction]
#[pyo3(signature = (*arrays, indexing="xy"))]
fn meshgrid<'py>(py: Python<'py>, arrays: Arrays, indexing: &str) -> Result<Bound<'py, PyList>> {
    let mut axes: Vec<_> = (0..arrays.len()).collect();
    match indexing {
        "xy" if axes.len() > 1 => axes.swap(0, 1),
        "xy" | "ij" => {}
        _ => {
            return Err(value_error(format!(
                "indexing is 'xy' or 'ij', not {indexing:?}"
            )));
        }
    }
    let shape: Vec<_> = axes.iter().map(|&axis| arrays[axis].len()).collect();
    let grid = |(x, &axis): (&Tensor, &usize)| {
        let mut line = vec![1; shape.len()];
        line[axis] = x.len();
        x.reshape_or_copy(&line)?
            .broadcast_to(&shape)?
            .copy()
            .map(Array)
    };
    let grids: Vec<_> = run(py, || arrays.iter().zip(&axes).map(grid).collect())?;
    Ok(PyList::new(py, grids)?)
}

/// The elements as `dtype`. Integers wrap, floats lose their fraction in an integer type, and
/// complex numbers their imaginary part in a real one. `casting` is as in `can_cast`.
#[pyfunction]
#[pyo3(signature = (x, dtype, /, *, copy=true, device=None, order=None, casting="unsafe"))]
pub fn astype<'py>(
    x: &Bound<'py, Array>,
    dtype: DTypeArg,
    copy: bool,
    device: Option<QueueArg>,
    order: Option<Order>,
    casting: &str,
) -> Result<Bound<'py, Array>> {
    if !super::promotion::can_cast(x, dtype, casting)? {
        let (from, to) = (
            crate::dtype::name(x.get().dtype()),
            crate::dtype::name(dtype.0),
        );
        return Err(type_error(format!(
            "cannot cast {from} to {to} by the rule {casting:?}"
        )));
    }
    asarray(
        x,
        Some(dtype),
        device,
        copy.then_some(true),
        None,
        None,
        order,
    )
}

/// A copy on the same device.
#[pyfunction]
#[pyo3(signature = (x, /, *, order=None))]
pub fn copy<'py>(x: &Bound<'py, Array>, order: Option<Order>) -> Result<Bound<'py, Array>> {
    asarray(x, None, None, Some(true), None, None, order)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(module: empty, empty_like, zeros, zeros_like, ones, ones_like, full, full_like)?;
    add_functions!(module: arange, linspace, eye, tril, triu, meshgrid, astype, copy)
}
