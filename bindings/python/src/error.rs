//! Errors as the exceptions of `wycl._errors`.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use wycl::ErrorCode;
use wycl::internal::{ErrorExt, Mistake};

/// An exception, or what becomes one. Unlike [`PyErr`], it can be made from a [`wycl::Error`].
pub enum Error {
    Python(PyErr),
    Runtime(wycl::Error),
    /// The name of a class of `wycl._errors`, and a message.
    Named(&'static str, String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub fn value_error(message: impl Into<String>) -> Error {
    Error::Named("InvalidError", message.into())
}

pub fn type_error(message: impl Into<String>) -> Error {
    Error::Named("InvalidTypeError", message.into())
}

pub fn index_error(message: impl Into<String>) -> Error {
    Error::Named("OutOfRangeError", message.into())
}

/// The `TypeError` for an `object` that is not what was `wanted`.
pub fn expected(wanted: &str, object: &Bound<'_, PyAny>) -> Error {
    match object.get_type().fully_qualified_name() {
        Ok(name) => type_error(format!("expected {wanted}, not {name}")),
        Err(error) => error.into(),
    }
}

impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

impl From<wycl::Error> for Error {
    fn from(error: wycl::Error) -> Self {
        Self::Runtime(error)
    }
}

impl From<pyo3::CastError<'_, '_>> for Error {
    fn from(error: pyo3::CastError<'_, '_>) -> Self {
        Self::Python(error.into())
    }
}

impl From<pyo3::CastIntoError<'_>> for Error {
    fn from(error: pyo3::CastIntoError<'_>) -> Self {
        Self::Python(error.into())
    }
}

impl From<std::convert::Infallible> for Error {
    fn from(never: std::convert::Infallible) -> Self {
        match never {}
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        Python::attach(|py| {
            let made = match error {
                Error::Python(error) => return error,
                Error::Runtime(error) => exception(py, &error),
                Error::Named(class, message) => instantiate(py, class, &message),
            };
            made.map_or_else(|failure| failure, Self::from_value)
        })
    }
}

fn instantiate<'py>(py: Python<'py>, class: &str, message: &str) -> PyResult<Bound<'py, PyAny>> {
    py.import("wycl._errors")?.getattr(class)?.call1((message,))
}

/// The exception for `error`, with its cause and the errors that came with it.
pub fn exception<'py>(py: Python<'py>, error: &wycl::Error) -> PyResult<Bound<'py, PyAny>> {
    let class = match (error.code(), error.mistake()) {
        (ErrorCode::Invalid, Mistake::Type) => "InvalidTypeError".into(),
        (ErrorCode::Invalid, Mistake::Overflow) => "InvalidOverflowError".into(),
        (ErrorCode::Invalid, Mistake::Axis) => "InvalidAxisError".into(),
        (code, _) => format!("{code:?}Error"),
    };
    let raised = instantiate(py, &class, &error.to_string())?;
    if let Some(cause) = error.cause() {
        raised.setattr("__cause__", exception(py, cause)?)?;
    }
    if !error.others().is_empty() {
        let others = error.others().iter().map(|other| exception(py, other));
        let others = others.collect::<PyResult<Vec<_>>>()?;
        raised.setattr("others", PyTuple::new(py, others)?)?;
    }
    Ok(raised)
}
