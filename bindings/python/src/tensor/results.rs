//! Handing results back to Python.

use pyo3::types::PyTuple;
use wycl::internal::TensorExt;

use crate::tensor::prelude::*;

/// The argument `out=`.
pub type Out<'py> = Option<Bound<'py, Array>>;

pub fn new_array(
    py: Python<'_>,
    make: impl FnOnce() -> wycl::Result<Tensor> + Send,
) -> Result<Array> {
    run(py, make).map(Array)
}

/// The very object `out` once `compute` has written to it, or without one, what `compute` returns.
pub fn with_out<'py>(
    py: Python<'py>,
    out: Out<'py>,
    compute: impl FnOnce(Option<&Tensor>) -> wycl::Result<Option<Tensor>> + Send,
) -> Result<Bound<'py, Array>> {
    let target = out.as_ref().map(|out| &out.get().0);
    match run(py, || compute(target))? {
        Some(new) => Ok(Bound::new(py, Array(new))?),
        None => Ok(out.expect("there was an output to write to")),
    }
}

/// What `make` returns, or `out` once that has been copied to it.
pub fn delivered<'py>(
    py: Python<'py>,
    name: &str,
    out: Out<'py>,
    make: impl FnOnce() -> wycl::Result<Tensor> + Send,
) -> Result<Bound<'py, Array>> {
    with_out(py, out, |out| match out {
        Some(out) => make()?.deliver(name, out).map(|_| None),
        None => make().map(Some),
    })
}

/// A named tuple of arrays, whose class is made at its first use.
pub fn named_tuple<'py, const N: usize>(
    py: Python<'py>,
    name: &'static str,
    fields: [(&'static str, Tensor); N],
) -> Result<Bound<'py, PyAny>> {
    let names = PyTuple::new(py, fields.iter().map(|field| field.0))?;
    let class = (py.import("wycl.tensor._results")?).call_method1("result_class", (name, names))?;
    Ok(class.call1(PyTuple::new(py, fields.map(|field| Array(field.1)))?)?)
}
