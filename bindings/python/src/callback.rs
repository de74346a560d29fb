//! Calls into Python that survive its exit.

use std::{hint, mem, thread};

use pyo3::ffi::{PyObject, PyObject_CallObject};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

/// Calls a function that may release the GIL while another thread makes the interpreter exit.
///
/// Before 3.14, Python then ends the thread by `pthread_exit`, whose unwinding would abort the
/// process at the first `catch_unwind`. The thread sleeps here instead, as it does in 3.14.
pub fn call_python<'py>(
    function: &Bound<'py, PyAny>,
    arguments: impl IntoPyObject<'py, Output = Bound<'py, PyTuple>, Error: Into<PyErr>>,
) -> PyResult<Bound<'py, PyAny>> {
    type Call = unsafe extern "C" fn(*mut PyObject, *mut PyObject) -> *mut PyObject;
    type MayUnwind = unsafe extern "C-unwind" fn(*mut PyObject, *mut PyObject) -> *mut PyObject;
    struct Sleep;
    impl Drop for Sleep {
        fn drop(&mut self) {
            loop {
                thread::park();
            }
        }
    }
    let arguments = arguments.into_pyobject(function.py()).map_err(Into::into)?;
    // SAFETY: the two conventions differ only in that the second lets the callee unwind.
    let call = unsafe { mem::transmute::<Call, MayUnwind>(PyObject_CallObject) };
    let on_unwinding = Sleep;
    // SAFETY: we have the GIL and both objects. `black_box` hides the original declaration.
    let result = unsafe { hint::black_box(call)(function.as_ptr(), arguments.as_ptr()) };
    mem::forget(on_unwinding);
    // SAFETY: the call returns a new reference, or null with an exception set.
    unsafe { Bound::from_owned_ptr_or_err(function.py(), result) }
}
