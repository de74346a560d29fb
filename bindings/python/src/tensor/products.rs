//! Matrix, tensor and vector products.

use crate::tensor::prelude::*;

/// The matrix product. Leading axes are batches and broadcast, and an operand with one axis is a
/// vector. `dtype` converts both operands first.
#[pyfunction]
#[pyo3(signature = (x1, x2, /, *, out=None, dtype=None, order=None))]
fn matmul<'py>(
    py: Python<'py>,
    x1: &Array,
    x2: &Array,
    out: Out<'py>,
    dtype: Option<DTypeArg>,
    order: Option<Order>,
) -> Result<Bound<'py, Array>> {
    with_out(py, out, |out| {
        let converted = |x: &Tensor| dtype.map_or_else(|| Ok(x.clone()), |dtype| x.cast(dtype.0));
        let (a, b) = (converted(x1)?, converted(x2)?);
        match out {
            Some(out) => a.matmul_into(&b, out).map(|_| None),
            None => order.unwrap_or(Order::K).apply(&a.matmul(&b)?).map(Some),
        }
    })
}

/// The sums of products over the last `axes` axes of `x1` and the first of `x2`, or over two lists of axes.
#[pyfunction]
#[pyo3(signature = (x1, x2, /, *, axes=None), text_signature = "(x1, x2, /, *, axes=2)")]
fn tensordot(
    py: Python<'_>,
    x1: &Array,
    x2: &Array,
    axes: Option<&Bound<'_, PyAny>>,
) -> Result<Array> {
    let ranks = [x1, x2].map(|x| x.shape().len());
    let pairs: Vec<_> = if let Some(lists) = axes.filter(|axes| is_sequence(axes)) {
        let [left, right]: [Ints; 2] = lists.extract()?;
        if left.len() != right.len() {
            return Err(value_error("the two lists of axes differ in length"));
        }
        let (left, right) = (
            axes_of(Some(&left), ranks[0])?,
            axes_of(Some(&right), ranks[1])?,
        );
        left.into_iter()
            .zip(right)
            .map(<[usize; 2]>::from)
            .collect()
    } else {
        let summed = count("axes", axes.map_or(Ok(2isize), |axes| axes.extract())?)?;
        if summed > ranks[0].min(ranks[1]) {
            return Err(value_error(format!(
                "cannot sum over {summed} axes of arrays with {ranks:?}"
            )));
        }
        (0..summed)
            .map(|axis| [ranks[0] - summed + axis, axis])
            .collect()
    };
    new_array(py, || x1.tensordot(x2, &pairs))
}

/// The sums along `axis` of the conjugate of `x1` times `x2`. The other axes broadcast.
#[pyfunction]
#[pyo3(signature = (x1, x2, /, *, axis=-1), text_signature = "(x1, x2, /, *, axis=-1)")]
fn vecdot(py: Python<'_>, x1: &Array, x2: &Array, axis: isize) -> Result<Array> {
    let vectors = |x: &Tensor| {
        let rank = x.shape().len();
        Ok::<_, Error>(x.move_axis(axis_of(axis, rank)?, rank - 1)?)
    };
    let (a, b) = (vectors(x1)?, vectors(x2)?);
    new_array(py, || a.vecdot(&b))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(module: matmul, tensordot, vecdot)
}
