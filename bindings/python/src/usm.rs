//! The argument `usm_type=`.

use pyo3::prelude::*;
use wycl::Tensor;
use wycl::internal::TensorExt;

use crate::error::{Error, Result, value_error};

/// dpctl's kinds of memory. Elements move to wherever they are needed, so this is only a label.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UsmType {
    Device,
    Shared,
    Host,
}

impl UsmType {
    const ALL: [Self; 3] = [Self::Device, Self::Shared, Self::Host];

    pub fn of(tensor: &Tensor) -> Self {
        Self::ALL[usize::from(tensor.label())]
    }

    pub fn name(self) -> &'static str {
        ["device", "shared", "host"][self as usize]
    }
}

impl<'py> FromPyObject<'_, 'py> for UsmType {
    type Error = Error;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> Result<Self> {
        let text: &str = object.extract()?;
        (Self::ALL.into_iter().find(|kind| kind.name() == text)).ok_or_else(|| {
            value_error(format!(
                "usm_type is 'device', 'shared' or 'host', not {text:?}"
            ))
        })
    }
}
