//! The operators of neural networks, on `wycl::nn`. Other types than floats are left to the next kernel.

mod images;
mod layers;
mod norms;

use super::{Aten, OrElse};
use crate::tensor::prelude::*;

/// Runs `work` if `x` has a float type.
fn for_floats<T: Send>(
    py: Python<'_>,
    x: &Tensor,
    work: impl FnOnce() -> wycl::Result<T> + Send,
) -> Result<OrElse<T>> {
    let result = x.dtype().is_float().then(|| run(py, work));
    Ok(OrElse(result.transpose()?))
}

fn triple([a, b, c]: [Option<Tensor>; 3]) -> (Option<Aten>, Option<Aten>, Option<Aten>) {
    (a.map(Aten), b.map(Aten), c.map(Aten))
}

/// Sizes, strides or the like: a list of numbers, none of them negative.
struct Counts(Vec<usize>);

impl<'py> FromPyObject<'_, 'py> for Counts {
    type Error = Error;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> Result<Self> {
        let numbers: Vec<i64> = object.extract()?;
        if numbers.iter().any(|&number| number < 0) {
            let message = format!("expected no negative number, but got {numbers:?}");
            return Err(Error::Named("RuntimeError", message));
        }
        Ok(Self(
            numbers.into_iter().map(|number| number as usize).collect(),
        ))
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    images::register(module)?;
    layers::register(module)?;
    norms::register(module)
}
