//! `wycl.tensor`.

pub mod array;
pub mod axes;
pub mod convert;
mod creation;
mod elementwise;
mod exchange;
mod indexing;
mod manipulation;
mod operators;
pub mod place;
mod products;
mod promotion;
mod random;
mod reductions;
pub mod results;
mod sorting;

use pyo3::prelude::*;

/// Fills the module `wycl.tensor`.
#[pyfunction]
pub fn define_tensor(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<array::Array>()?;
    crate::dtype::register(module)?;
    convert::register(module)?;
    creation::register(module)?;
    elementwise::register(module)?;
    exchange::register(module)?;
    indexing::register(module)?;
    manipulation::register(module)?;
    products::register(module)?;
    promotion::register(module)?;
    reductions::register(module)?;
    sorting::register(module)
}

/// Fills the module `wycl.tensor.random`.
#[pyfunction]
pub fn define_random(module: &Bound<'_, PyModule>) -> PyResult<()> {
    random::register(module)
}
