//! Other views of an array, and copies that join or repeat arrays.

use pyo3::types::{PyList, PyTuple};

use super::place::with_axes_reversed;
use crate::tensor::prelude::*;

/// `x` repeated along new leading axes and those of length one, as a view that cannot be written.
#[pyfunction]
#[pyo3(signature = (x, /, shape))]
fn broadcast_to(x: &Array, shape: Shape) -> Result<Array> {
    Ok(Array(x.broadcast_to(&shape)?))
}

/// Views of the arrays in the shape that they all broadcast to.
#[pyfunction]
#[pyo3(signature = (*arrays))]
fn broadcast_arrays(py: Python<'_>, arrays: Arrays) -> Result<Bound<'_, PyList>> {
    let views = Tensor::broadcast_together(&arrays)?;
    Ok(PyList::new(py, views.into_iter().map(Array))?)
}

/// The arrays one after another along `axis`; for None, flattened.
#[pyfunction]
#[pyo3(signature = (arrays, /, *, axis=Some(0)), text_signature = "(arrays, /, *, axis=0)")]
fn concat(py: Python<'_>, arrays: Arrays, axis: Option<isize>) -> Result<Array> {
    let rank = arrays.first().map_or(1, |x| x.shape().len());
    let axis = axis.map(|axis| axis_of(axis, rank)).transpose()?;
    new_array(py, || match axis {
        Some(axis) => Tensor::concat(&arrays, axis),
        None => Tensor::concat(
            &arrays
                .iter()
                .map(flattened)
                .collect::<wycl::Result<Vec<_>>>()?,
            0,
        ),
    })
}

/// Arrays of one shape along a new axis.
#[pyfunction]
#[pyo3(signature = (arrays, /, *, axis=0))]
fn stack(py: Python<'_>, arrays: Arrays, axis: isize) -> Result<Array> {
    let axis = axis_of(axis, arrays.first().map_or(0, |x| x.shape().len()) + 1)?;
    new_array(py, || Tensor::stack(&arrays, axis))
}

/// A view for each position along `axis`.
#[pyfunction]
#[pyo3(signature = (x, /, *, axis=0))]
fn unstack<'py>(py: Python<'py>, x: &Array, axis: isize) -> Result<Bound<'py, PyTuple>> {
    let axis = axis_of(axis, x.shape().len())?;
    let layers = PyList::empty(py);
    for at in 0..x.shape()[axis] {
        py.check_signals()?;
        layers.append(Array(x.slice(axis, at..=at)?.remove_axes(&[axis])?))?;
    }
    Ok(layers.to_tuple())
}

/// A view with new axes of length one at these places of the result.
#[pyfunction]
#[pyo3(signature = (x, /, axis=Ints([0].into_iter().collect())), text_signature = "(x, /, axis=0)")]
fn expand_dims(x: &Array, axis: Ints) -> Result<Array> {
    Ok(Array(with_axes(
        x.0.clone(),
        &axes_of(Some(&axis), x.shape().len() + axis.len())?,
    )?))
}

/// A view without these axes of length one; for None, without all such.
#[pyfunction]
#[pyo3(signature = (x, /, axis=None))]
pub fn squeeze(x: &Array, axis: Option<Ints>) -> Result<Array> {
    let mut axes = axes_of(axis.as_ref(), x.shape().len())?;
    axes.retain(|&mut index| axis.is_some() || x.shape()[index] == 1);
    Ok(Array(x.remove_axes(&axes)?))
}

/// A view that runs backwards along these axes.
#[pyfunction]
#[pyo3(signature = (x, /, *, axis=None))]
fn flip(x: &Array, axis: Option<Ints>) -> Result<Array> {
    let axes = axes_of(axis.as_ref(), x.shape().len())?;
    Ok(Array(
        axes.into_iter()
            .try_fold(x.0.clone(), |x, axis| x.step_by(axis, -1))?,
    ))
}

/// A view whose axis `i` is `axes[i]` of `x`.
#[pyfunction]
#[pyo3(signature = (x, /, axes))]
fn permute_dims(x: &Array, axes: Ints) -> Result<Array> {
    Ok(Array(x.permute(&axes_of(Some(&axes), x.shape().len())?)?))
}

/// A view with the axes `source` at `destination`, and the others in their order.
#[pyfunction]
#[pyo3(signature = (x, source, destination, /))]
fn moveaxis(x: &Array, source: Ints, destination: Ints) -> Result<Array> {
    let rank = x.shape().len();
    let (from, to) = (
        axes_of(Some(&source), rank)?,
        axes_of(Some(&destination), rank)?,
    );
    if from.len() != to.len() {
        return Err(value_error(
            "source and destination name different numbers of axes",
        ));
    }
    let mut others = (0..rank).filter(|axis| !from.contains(axis));
    let moved = |place| {
        to.iter()
            .position(|&axis| axis == place)
            .map(|index| from[index])
    };
    let order: Vec<_> = (0..rank)
        .filter_map(|place| moved(place).or_else(|| others.next()))
        .collect();
    Ok(Array(x.permute(&order)?))
}

/// A view with two axes swapped.
#[pyfunction]
#[pyo3(signature = (x, /, axis1, axis2))]
fn swapaxes(x: &Array, axis1: isize, axis2: isize) -> Result<Array> {
    let mut order = axes_of(None, x.shape().len())?;
    order.swap(
        axis_of(axis1, x.shape().len())?,
        axis_of(axis2, x.shape().len())?,
    );
    Ok(Array(x.permute(&order)?))
}

/// A view with the last two axes swapped.
#[pyfunction]
#[pyo3(signature = (x, /))]
fn matrix_transpose(x: &Array) -> Result<Array> {
    Ok(Array(x.transpose()?))
}

/// `shape` with its -1, if it has one, worked out for `len` elements.
fn completed(shape: &[isize], len: usize) -> Result<Vec<usize>> {
    let refusal = || value_error(format!("cannot reshape {len} elements to {shape:?}"));
    let known = shape
        .iter()
        .filter(|&&size| size != -1)
        .try_fold(1usize, |product, &size| {
            product.checked_mul(size.try_into().ok()?)
        });
    let known = known.ok_or_else(refusal)?;
    let rest = match shape.iter().filter(|&&size| size == -1).count() {
        0 => 0,
        1 if known > 0 && len.is_multiple_of(known) => len / known,
        _ => return Err(refusal()),
    };
    Ok(shape
        .iter()
        .map(|&size| size.try_into().unwrap_or(rest))
        .collect())
}

/// The elements in another shape, in which one size may be -1. It is a view if it can be, unless
/// `copy` says which it must be.
#[pyfunction]
#[pyo3(signature = (x, /, shape, *, copy=None, order=None))]
pub fn reshape(
    py: Python<'_>,
    x: &Array,
    shape: Ints,
    copy: Option<bool>,
    order: Option<Order>,
) -> Result<Array> {
    let (shape, order) = (
        completed(&shape, x.len())?,
        order.unwrap_or(Order::C).like(x),
    );
    let x = if order == Order::F {
        with_axes_reversed(x)?
    } else {
        x.0.clone()
    };
    new_array(py, || {
        order.build(&shape, |shape| match copy {
            Some(true) => x.copy()?.reshape(shape),
            Some(false) => x.reshape(shape),
            None => x.reshape_or_copy(shape),
        })
    })
}

/// A copy whose elements have moved by `shift` along `axis`, round its end; for None, as if flattened.
#[pyfunction]
#[pyo3(signature = (x, /, shift, *, axis=None))]
fn roll(py: Python<'_>, x: &Array, shift: Ints, axis: Option<Ints>) -> Result<Array> {
    let Some(axis) = axis else {
        let total = shift
            .iter()
            .fold(0, |total: isize, &shift| total.wrapping_add(shift));
        return new_array(py, || flattened(x)?.roll(0, total)?.reshape(x.shape()));
    };
    let count = if shift.len() == 1 {
        axis.len()
    } else {
        shift.len()
    };
    if ![1, count].contains(&axis.len()) {
        return Err(value_error("shift and axis differ in length"));
    }
    let axes = axis
        .iter()
        .map(|&axis| axis_of(axis, x.shape().len()))
        .collect::<Result<Vec<_>>>()?;
    let mut moves = axes.iter().cycle().zip(shift.iter().cycle()).take(count);
    new_array(py, || match count {
        0 => x.copy(),
        _ => moves.try_fold(x.0.clone(), |x, (&axis, &shift)| x.roll(axis, shift)),
    })
}

/// A copy with each element along `axis` repeated; for None, of the flattened array. An array of
/// counts makes it wait for their sum.
#[pyfunction]
#[pyo3(signature = (x, repeats, /, *, axis=None))]
fn repeat(x: &Array, repeats: &Bound<'_, PyAny>, axis: Option<isize>) -> Result<Array> {
    let axis = axis
        .map(|axis| axis_of(axis, x.shape().len()))
        .transpose()?;
    let source = || axis.map_or_else(|| flattened(x), |_| Ok(x.0.clone()));
    if let Some(Scalar::Int(times)) = crate::arguments::number(repeats)? {
        let times = count("repeats", times)?;
        return new_array(repeats.py(), || source()?.repeat(axis.unwrap_or(0), times));
    }
    let counts = to_tensor(repeats, None, x.queue())?;
    new_array(repeats.py(), || {
        source()?.repeat_each(axis.unwrap_or(0), &counts)
    })
}

/// A copy with the whole array repeated along its last axes, or along new leading ones.
#[pyfunction]
#[pyo3(signature = (x, repetitions, /))]
fn tile(py: Python<'_>, x: &Array, repetitions: Shape) -> Result<Array> {
    let rank = x.shape().len().max(repetitions.len());
    new_array(py, || {
        let x = (x.shape().len()..rank).try_fold(x.0.clone(), |x, _| x.insert_axis(0))?;
        let axes = (0..rank).rev().zip(repetitions.iter().rev());
        match repetitions.iter().all(|&times| times == 1) {
            true => x.copy(),
            false => axes
                .filter(|axis| *axis.1 != 1)
                .try_fold(x, |x, (axis, &times)| x.tile(axis, times)),
        }
    })
}

/// The `n`th differences of neighbours along `axis`, after joining `prepend` and `append` to it.
#[pyfunction]
#[pyo3(signature = (x, /, *, axis=-1, n=1, prepend=None, append=None), text_signature = "(x, /, *, axis=-1, n=1, prepend=None, append=None)")]
fn diff(
    py: Python<'_>,
    x: &Array,
    axis: isize,
    n: isize,
    prepend: Option<ArrayOrScalar<'_>>,
    append: Option<ArrayOrScalar<'_>>,
) -> Result<Array> {
    let (axis, rounds) = (axis_of(axis, x.shape().len())?, count("n", n)?);
    let mut layer = x.shape().to_vec();
    layer[axis] = 1;
    let part = |part| match part {
        ArrayOrScalar::Array(part) if part.shape().is_empty() => part.broadcast_to(&layer),
        ArrayOrScalar::Array(part) => Ok(part.clone()),
        ArrayOrScalar::Scalar(value) => Tensor::full(
            x.queue(),
            x.device().result_type(&[x.dtype()], &[value])?,
            &layer,
            value,
        ),
    };
    new_array(py, || {
        let parts = [prepend, Some(ArrayOrScalar::Array(x)), append]
            .into_iter()
            .flatten()
            .map(part);
        let parts = parts.collect::<wycl::Result<Vec<_>>>()?;
        let whole = if parts.len() == 1 && rounds > 0 {
            x.0.clone()
        } else {
            Tensor::concat(&parts, axis)?
        };
        (0..rounds.min(whole.shape()[axis].max(1))).try_fold(whole, |x, _| x.diff(axis))
    })
}

#[pymethods]
impl Array {
    /// A view of a matrix with its axes swapped.
    #[getter(T)]
    fn transposed(&self) -> Result<Self> {
        match self.shape().len() {
            ..=2 => Ok(Self(with_axes_reversed(self)?)),
            rank => Err(value_error(format!(
                "T is for matrices, not {rank} axes; use mT or permute_dims"
            ))),
        }
    }

    /// A view with the last two axes swapped.
    #[getter(mT)]
    fn matrices_transposed(&self) -> Result<Self> {
        matrix_transpose(self)
    }

    /// A view of the real parts.
    #[getter(real)]
    fn real_parts(&self) -> Self {
        Self(self.real())
    }

    /// A view of the imaginary parts; new zeros if it has none.
    #[getter(imag)]
    fn imaginary_parts(&self) -> Result<Self> {
        Ok(Self(self.imag().map_or_else(
            || Tensor::zeros(self.queue(), self.dtype(), self.shape()),
            Ok,
        )?))
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(module: broadcast_to, broadcast_arrays, concat, stack, unstack, expand_dims, squeeze, flip)?;
    add_functions!(module: permute_dims, moveaxis, swapaxes, matrix_transpose, reshape, roll, repeat, tile, diff)
}
