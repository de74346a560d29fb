//! What lets code that was written for NumPy's arrays, such as dask's, run on ours.

use pyo3::types::{PyDict, PyTuple};

use super::convert::to_numpy;
use super::{creation, manipulation, reductions};
use crate::callback::call_python;
use crate::numpy::{copy_for_numpy, numpy};
use crate::once::Once;
use crate::tensor::prelude::*;

/// The parts of `wycl.tensor._numpy`, which has the counterparts of NumPy's functions.
struct Counterparts {
    ufuncs: Py<PyDict>,
    run_ufunc: Py<PyAny>,
    run_function: Py<PyAny>,
}

fn counterparts(py: Python<'_>) -> PyResult<&'static Counterparts> {
    static COUNTERPARTS: Once<Counterparts> = Once::new();
    COUNTERPARTS.get_or_try_init(py, || {
        let module = py.import("wycl.tensor._numpy")?;
        Ok(Counterparts {
            ufuncs: module.getattr("UFUNCS")?.cast_into()?.unbind(),
            run_ufunc: module.getattr("run_ufunc")?.unbind(),
            run_function: module.getattr("run_function")?.unbind(),
        })
    })
}

#[pymethods]
impl Array {
    /// dask computes with the library of the operand that has the highest.
    #[classattr]
    fn __array_priority__() -> f64 {
        100.0
    }

    /// As `asnumpy`.
    #[pyo3(signature = (dtype=None, copy=None))]
    fn __array__<'py>(
        &self,
        py: Python<'py>,
        dtype: Option<Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> Result<Bound<'py, PyAny>> {
        copy_for_numpy(dtype, copy, || to_numpy(py, self))
    }

    /// Runs one of NumPy's ufuncs on the device.
    #[pyo3(signature = (ufunc, method, /, *inputs, **options))]
    fn __array_ufunc__<'py>(
        this: &Bound<'py, Self>,
        ufunc: &Bound<'py, PyAny>,
        method: &str,
        inputs: &Bound<'py, PyTuple>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = this.py();
        let (counterparts, scalar) = (counterparts(py)?, numpy(py)?.generic.bind(py));
        let is_ready = |input: Bound<'py, PyAny>| {
            input.is_exact_instance_of::<Self>() || input.is_instance(scalar).unwrap_or(false)
        };
        // `np.float32(2) * x` comes this way, and so has no Python code to wait for.
        if (method, options.is_none()) == ("__call__", true)
            && inputs.iter().all(is_ready)
            && let Some(function) = counterparts.ufuncs.bind(py).get_item(ufunc)?
        {
            return call_python(&function, inputs.clone());
        }
        call_python(
            counterparts.run_ufunc.bind(py),
            (this, ufunc, method, inputs, options),
        )
    }

    /// Runs one of NumPy's other functions on the device.
    fn __array_function__<'py>(
        this: &Bound<'py, Self>,
        func: &Bound<'py, PyAny>,
        types: &Bound<'py, PyAny>,
        args: &Bound<'py, PyAny>,
        kwargs: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let run_function = counterparts(this.py())?.run_function.bind(this.py());
        call_python(run_function, (this, func, types, args, kwargs))
    }

    /// `sys.getsizeof` counts the elements, wherever they are. dask spills and schedules by it.
    fn __sizeof__(&self) -> usize {
        size_of::<Self>() + self.len() * self.dtype().size()
    }

    /// As the function `astype`.
    #[pyo3(signature = (dtype, *, copy=true, order=None, casting="unsafe"))]
    fn astype<'py>(
        this: &Bound<'py, Self>,
        dtype: DTypeArg,
        copy: bool,
        order: Option<Order>,
        casting: &str,
    ) -> Result<Bound<'py, Self>> {
        creation::astype(this, dtype, copy, None, order, casting)
    }

    // Names of their own in Rust keep these from hiding the methods of `Tensor`.

    /// As the function `copy`.
    #[pyo3(name = "copy", signature = (order=None))]
    fn copied<'py>(this: &Bound<'py, Self>, order: Option<Order>) -> Result<Bound<'py, Self>> {
        creation::copy(this, order)
    }

    /// The elements as a vector, in row-major order. It is a view if it can be.
    fn ravel(&self, py: Python<'_>) -> Result<Self> {
        new_array(py, || flattened(self))
    }

    /// As the function `reshape`, with a shape or with its sizes.
    #[pyo3(name = "reshape", signature = (*shape))]
    fn reshaped(&self, shape: &Bound<'_, PyTuple>) -> Result<Self> {
        let sizes = match shape.len() {
            1 => shape.get_item(0)?.extract()?,
            _ => shape.extract()?,
        };
        manipulation::reshape(shape.py(), self, sizes, None, None)
    }

    /// As the function `squeeze`.
    #[pyo3(name = "squeeze", signature = (axis=None))]
    fn squeezed(&self, axis: Option<Ints>) -> Result<Self> {
        manipulation::squeeze(self, axis)
    }

    /// As the function `sum`.
    #[pyo3(name = "sum", signature = (axis=None, dtype=None, *, keepdims=false))]
    fn summed<'py>(
        &self,
        py: Python<'py>,
        axis: Option<Ints>,
        dtype: Option<DTypeArg>,
        keepdims: bool,
    ) -> Result<Bound<'py, Self>> {
        reductions::sum(py, self, axis, dtype, keepdims, None)
    }
}
