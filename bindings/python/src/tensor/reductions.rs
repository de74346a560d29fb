//! Reductions and cumulative functions.

use wycl::internal::TensorExt;
use wycl::{Binary, ScanOp, Statistic};

use crate::tensor::prelude::*;

type Reduced<'py> = Result<Bound<'py, Array>>;

fn along_axes<'py>(
    py: Python<'py>,
    x: &Tensor,
    (axis, keepdims, out): (Option<Ints>, bool, Out<'py>),
    reduce: impl FnOnce(&[usize]) -> wycl::Result<Tensor> + Send,
) -> Reduced<'py> {
    let axes = axes_of(axis.as_ref(), x.shape().len())?;
    delivered(py, "the reduction", out, || {
        with_axes(reduce(&axes)?, if keepdims { &axes } else { &[] })
    })
}

macro_rules! reductions {
    ($($name:ident($($option:ident: $type:ty = $default:tt)?) $doc:literal => |$x:ident, $axes:ident| $reduce:expr;)*) => {
        $(
            #[doc = concat!($doc, " along `axis`; for None, along all axes.")]
            #[pyfunction]
            #[pyo3(signature = ($x, /, *, axis=None, $($option=$default,)? keepdims=false, out=None))]
            pub fn $name<'py>(py: Python<'py>, $x: &Array, axis: Option<Ints>, $($option: $type,)? keepdims: bool, out: Out<'py>) -> Reduced<'py> {
                along_axes(py, $x, (axis, keepdims, out), |$axes| $reduce)
            }
        )*

        fn register_reductions(module: &Bound<'_, PyModule>) -> PyResult<()> {
            add_functions!(module: $($name),*)
        }
    };
}

/// `x` as floats of `dtype`, or else of the type that its mean has.
fn floats(x: &Tensor, dtype: Option<DTypeArg>) -> wycl::Result<Tensor> {
    match dtype.map_or_else(
        || x.device().result_type(&[x.dtype()], &[0.0.into()]),
        |dtype| Ok(dtype.0),
    )? {
        dtype if dtype == x.dtype() => Ok(x.clone()),
        dtype => x.cast(dtype),
    }
}

reductions! {
    sum(dtype: Option<DTypeArg> = None) "The sum, of integers in 64 bits,"
        => |x, axes| x.reduce(Statistic::Sum(dtype.map(|dtype| dtype.0)), axes);
    prod(dtype: Option<DTypeArg> = None) "The product, of integers in 64 bits,"
        => |x, axes| x.reduce(Statistic::Product(dtype.map(|dtype| dtype.0)), axes);
    min() "The least element, or NaN if there is one," => |x, axes| x.reduce(Statistic::Min, axes);
    max() "The greatest element, or NaN if there is one," => |x, axes| x.reduce(Statistic::Max, axes);
    mean() "The mean" => |x, axes| x.reduce(Statistic::Mean, axes);
    var(correction: f64 = 0.0) "The variance, with `correction` taken off the count,"
        => |x, axes| x.reduce(Statistic::Variance(correction), axes);
    all() "Whether no element is zero" => |x, axes| x.reduce(Statistic::All, axes);
    any() "Whether an element is nonzero" => |x, axes| x.reduce(Statistic::Any, axes);
    count_nonzero() "The number of nonzero elements" => |x, axes| x.reduce(Statistic::CountNonzero, axes);
    logsumexp(dtype: Option<DTypeArg> = None) "`log(sum(exp(x)))` without overflow,"
        => |x, axes| floats(x, dtype)?.reduce(Statistic::LogSumExp, axes);
    reduce_hypot(dtype: Option<DTypeArg> = None) "`sqrt(sum(x**2))` without overflow,"
        => |x, axes| floats(x, dtype)?.reduce(Statistic::Norm, axes);
}

/// The root of the variance along `axis`; for None, along all axes.
#[pyfunction(name = "std")]
#[pyo3(signature = (x, /, *, axis=None, correction=0.0, keepdims=false, out=None))]
fn deviation<'py>(
    py: Python<'py>,
    x: &Array,
    axis: Option<Ints>,
    correction: f64,
    keepdims: bool,
    out: Out<'py>,
) -> Reduced<'py> {
    along_axes(py, x, (axis, keepdims, out), |axes| {
        x.reduce(Statistic::StandardDeviation(correction), axes)
    })
}

macro_rules! searches {
    ($($name:ident $which:literal),*) => {$(
        #[doc = concat!("The index of the first ", $which, " element or NaN along `axis`; for None, in the flattened array.")]
        #[pyfunction]
        #[pyo3(signature = (x, /, *, axis=None, keepdims=false, out=None))]
        fn $name<'py>(py: Python<'py>, x: &Array, axis: Option<isize>, keepdims: bool, out: Out<'py>) -> Reduced<'py> {
            let axis = axis.map(|axis| Ints([axis].into_iter().collect()));
            along_axes(py, x, (axis, keepdims, out), |axes| match *axes {
                [axis] => x.$name(axis),
                _ => flattened(x)?.$name(0),
            })
        }
    )*};
}

searches!(argmin "least", argmax "greatest");

macro_rules! cumulatives {
    ($($name:ident $doc:literal => |$x:ident, $axis:ident, $dtype:ident, $initial:ident, $out:ident| $scan:expr;)*) => {$(
        #[doc = concat!($doc, " along `axis`. With `include_initial`, the identity comes first.")]
        #[pyfunction]
        #[pyo3(signature = (x, /, *, axis=None, dtype=None, include_initial=false, out=None))]
        fn $name<'py>(py: Python<'py>, x: &Array, axis: Option<isize>, dtype: Option<DTypeArg>, include_initial: bool, out: Out<'py>) -> Reduced<'py> {
            let $x = &if x.shape().is_empty() { x.insert_axis(0)? } else { x.0.clone() };
            let ($axis, $dtype, $initial) = (only_axis(axis, $x)?, dtype, include_initial);
            with_out(py, out, |$out| $scan)
        }
    )*};
}

fn running(
    op: ScanOp,
    x: &Tensor,
    (axis, dtype, include_initial): (usize, Option<DTypeArg>, bool),
    out: Option<&Tensor>,
) -> wycl::Result<Option<Tensor>> {
    let dtype = dtype.map(|dtype| dtype.0);
    match out {
        Some(out) => x
            .cumulative_into(op, axis, dtype, include_initial, out)
            .map(|()| None),
        None => x.cumulative(op, axis, dtype, include_initial).map(Some),
    }
}

cumulatives! {
    cumulative_sum "The running sums"
        => |x, axis, dtype, initial, out| running(ScanOp::Sum, x, (axis, dtype, initial), out);
    cumulative_prod "The running products"
        => |x, axis, dtype, initial, out| running(ScanOp::Product, x, (axis, dtype, initial), out);
    cumulative_logsumexp "The running `logsumexp`" => |x, axis, dtype, initial, out| {
        let x = floats(x, dtype)?;
        let mut first = x.shape().to_vec();
        first[axis] = initial.into();
        let first = Tensor::full(x.queue(), x.dtype(), &first, f64::NEG_INFINITY)?;
        let all = Tensor::concat(&[first, x], axis)?;
        all.accumulate(Binary::LogAddExp, axis)?;
        out.map_or(Ok(Some(all.clone())), |out| all.deliver("cumulative_logsumexp", out).map(|_| None))
    };
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    register_reductions(module)?;
    add_functions!(module: deviation, argmin, argmax, cumulative_sum, cumulative_prod, cumulative_logsumexp)
}
