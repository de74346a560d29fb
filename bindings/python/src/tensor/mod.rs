//! `wycl.tensor`.

mod attributes;
mod awaiting;
mod axes;
mod convert;
mod creation;
mod dlpack;
mod elementwise;
mod indexing;
mod manipulation;
mod numpy_protocols;
pub mod operand;
mod operators;
mod pickle;
mod place;
mod products;
mod promotion;
mod random;
mod reductions;
mod results;
mod sorting;

use pyo3::prelude::*;

/// What functions of arrays are written with.
pub mod prelude {
    pub use super::axes::{axes_of, axis_of, flattened, only_axis, with_axes};
    pub use super::convert::to_tensor;
    pub use super::place::{Order, Place};
    pub use super::results::{Out, delivered, named_tuple, new_array, with_out};
    pub use crate::prelude::*;
    pub use crate::runtime::QueueArg;
}

/// Fills the module `wycl.tensor`.
#[pyfunction]
pub fn define_tensor(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<crate::array::Array>()?;
    crate::dtype::register(module)?;
    awaiting::register(module)?;
    convert::register(module)?;
    creation::register(module)?;
    elementwise::register(module)?;
    dlpack::register(module)?;
    pickle::register(module)?;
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
