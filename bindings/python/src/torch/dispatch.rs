//! The objects that torch's dispatcher calls.

use std::cell::RefCell;

use pyo3::types::{PyDict, PyList, PyTuple};

use super::dlpack::{CPU, EXTERNAL, Torch};
use crate::tensor::prelude::*;

/// An operator's kernels, which are tried in turn until one does not return `NotImplemented`.
#[pyclass(frozen, module = "wycl.torch")]
struct Operator {
    kernels: Vec<Py<PyAny>>,
    /// It takes the calls with tensors on several devices, unless the kernels do.
    mixed: Option<Py<PyAny>>,
    /// It takes an exception of a kernel, and raises it or returns to have the last kernel tried.
    failed: Py<PyAny>,
}

/// Whether the tensors in `object` are on the device `found`, or are single numbers of the CPU.
fn is_at_home(object: &Bound<'_, PyAny>, found: &mut Option<i32>) -> bool {
    if let Ok(list) = object.cast_exact::<PyList>() {
        return list.iter().all(|item| is_at_home(&item, found));
    }
    match Torch::get(object.py()).describe(object) {
        Ok(None) => true,
        Ok(Some(tensor)) if tensor.device_type == EXTERNAL => {
            *found.get_or_insert(tensor.device_id) == tensor.device_id
        }
        Ok(Some(tensor)) => tensor.device_type == CPU && tensor.rank == 0,
        Err(_) => false,
    }
}

#[pymethods]
impl Operator {
    #[new]
    fn new(kernels: Vec<Py<PyAny>>, mixed: Option<Py<PyAny>>, failed: Py<PyAny>) -> Self {
        Self {
            kernels,
            mixed,
            failed,
        }
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, mut device) = (args.py(), None);
        if let Some(mixed) = &self.mixed {
            let named = kwargs.into_iter().flatten().map(|(_, value)| value);
            if !(args.iter().chain(named)).all(|argument| is_at_home(&argument, &mut device)) {
                return mixed.bind(py).call(args, kwargs);
            }
        }
        let (last, others) = (self.kernels.split_last()).ok_or_else(|| value_error("no kernel"))?;
        for kernel in others {
            match kernel.bind(py).call(args, kwargs) {
                Ok(result) if result.is(py.NotImplemented()) => {}
                Ok(result) => return Ok(result),
                Err(error) => {
                    self.failed.call1(py, (error.into_value(py),))?;
                    break;
                }
            }
        }
        last.bind(py).call(args, kwargs)
    }
}

thread_local! {
    static SET_ASIDE: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

/// The method `type_` of the device guard.
///
/// torch calls it from destructors, also while the exception of a hook is pending. Any call fails
/// in that state, and the failure would abort the process, so the exception is set aside.
#[pyclass(frozen, module = "wycl.torch")]
struct DeviceType(Py<PyAny>);

#[pymethods]
impl DeviceType {
    #[new]
    fn new(value: Py<PyAny>) -> Self {
        Self(value)
    }

    fn __call__(&self, py: Python<'_>) -> Py<PyAny> {
        if let Some(pending) = PyErr::take(py) {
            drop(SET_ASIDE.try_with(|place| place.replace(Some(pending))));
        }
        self.0.clone_ref(py)
    }
}

/// The exception that this thread's device guard last set aside, once.
#[pyfunction]
fn take_set_aside(py: Python<'_>) -> Option<Py<PyAny>> {
    (SET_ASIDE.take()).map(|error| error.into_value(py).into_any())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Operator>()?;
    module.add_class::<DeviceType>()?;
    add_functions!(module: take_set_aside)
}
