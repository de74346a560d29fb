//! Arrays from Python's and NumPy's values, and back.

use pyo3::types::PyDict;
use wycl::Queue;
use wycl::internal::{DeviceExt, ScalarExt, TensorExt};

use super::place::with_axes_reversed;
use crate::arguments::is_sequence;
use crate::callback::call_python;
use crate::numpy::{HostArray, numpy};
use crate::once::intern;
use crate::tensor::prelude::*;

/// Sequences nest no deeper than an array has axes.
const MAX_DEPTH: usize = 32;

/// Waits for the elements of `tensor` and copies them. NumPy gets float32 for bfloat16.
pub fn to_numpy<'py>(py: Python<'py>, tensor: &Tensor) -> Result<Bound<'py, PyAny>> {
    let is_widened = tensor.dtype() == DType::BF16;
    let dtype = DTypeArg(if is_widened {
        DType::F32
    } else {
        tensor.dtype()
    });
    HostArray::filled(tensor.shape(), &dtype.into_pyobject(py)?, |bytes| {
        run(py, || {
            let count = tensor.len();
            tensor.read_into_zeros(&mut bytes[..count * tensor.dtype().size()])?;
            for index in (0..count).rev().take_while(|_| is_widened) {
                let wide = [0, 0, bytes[2 * index], bytes[2 * index + 1]];
                bytes[4 * index..][..4].copy_from_slice(&wide);
            }
            Ok(())
        })
    })
}

fn upload(object: &Bound<'_, PyAny>, dtype: DType, queue: &Queue) -> Result<Tensor> {
    let py = object.py();
    let is_rounded = dtype == DType::BF16;
    let on_host = DTypeArg(if is_rounded { DType::F64 } else { dtype });
    let array = HostArray::converted(object, &on_host.into_pyobject(py)?)?;
    let (shape, bytes) = (array.shape(), array.bytes());
    run(py, || {
        if !is_rounded {
            return Tensor::from_bytes(queue, dtype, shape, bytes);
        }
        let mut rounded = Vec::with_capacity(bytes.len() / 4);
        for value in bytes.as_chunks().0 {
            rounded.extend(&Scalar::Float(f64::from_ne_bytes(*value)).to_bytes(dtype)?[..2]);
        }
        Tensor::from_bytes(queue, dtype, shape, &rounded)
    })
}

/// A copy of anything that NumPy takes for an array.
fn from_host(
    object: &Bound<'_, PyAny>,
    dtype: Option<DType>,
    queue: &Queue,
    order: Order,
) -> Result<Tensor> {
    let (py, device) = (object.py(), queue.device());
    let numpy = numpy(py)?;
    let is_array = object.is_instance(numpy.ndarray.bind(py))?;
    // With the type at hand, NumPy checks that each Python integer fits.
    let asked = dtype.filter(|&dtype| !is_array && dtype != DType::BF16);
    let array = call_python(numpy.asarray.bind(py), (object, asked.map(DTypeArg)))?;
    let dtype = match dtype {
        Some(dtype) => dtype,
        None => match array.getattr(intern!(py, "dtype"))?.extract()? {
            DTypeArg(found) if device.supports(found) => found,
            DTypeArg(found) => device.default_dtype(found.kind()),
        },
    };
    let is_column_major = match order {
        Order::A | Order::K => (array
            .getattr(intern!(py, "flags"))?
            .getattr(intern!(py, "fnc"))?)
        .is_truthy()?,
        _ => order == Order::F,
    };
    if is_column_major {
        return Ok(with_axes_reversed(&upload(
            &array.getattr("T")?,
            dtype,
            queue,
        )?)?);
    }
    upload(&array, dtype, queue)
}

/// The array that is `object` or the first leaf of its nested sequences.
fn first_array(object: &Bound<'_, PyAny>) -> Option<Tensor> {
    let mut item = object.clone();
    for _ in 0..MAX_DEPTH {
        if !is_sequence(&item) {
            break;
        }
        item = item.get_item(0).ok()?;
    }
    Some(item.cast::<Array>().ok()?.get().0.clone())
}

/// The items of a sequence along a new first axis, joined on the device.
fn stacked(items: &Bound<'_, PyAny>, dtype: Option<DType>, queue: &Queue) -> Result<Tensor> {
    let parts = (items.try_iter()?).map(|item| to_tensor(&item?, dtype, queue));
    let parts = parts.collect::<Result<Vec<_>>>()?;
    let dtypes: Vec<_> = parts.iter().map(Tensor::dtype).collect();
    let (dtype, shape) = (queue.device().result_type(&dtypes, &[])?, parts[0].shape());
    if let Some(odd) = parts.iter().map(Tensor::shape).find(|odd| *odd != shape) {
        return Err(value_error(format!(
            "items have the shapes {shape:?} and {odd:?}"
        )));
    }
    run(items.py(), || {
        let whole = Tensor::zeros(queue, dtype, &[&[parts.len()], shape].concat())?;
        for (index, part) in parts.iter().enumerate() {
            whole.slice(0, index..=index)?.assign(part)?;
        }
        Ok(whole)
    })
}

fn copied(x: &Tensor, dtype: DType, queue: &Queue, order: Order) -> wycl::Result<Tensor> {
    let copy = (order.like(x)).build(x.shape(), |shape| Tensor::zeros(queue, dtype, shape))?;
    copy.assign(&x.on(queue)?).map(|_| copy)
}

/// `object` as a tensor on `queue`, which shares the elements of an array that has the type.
pub fn to_tensor(object: &Bound<'_, PyAny>, dtype: Option<DType>, queue: &Queue) -> Result<Tensor> {
    dtype.map_or(Ok(()), |dtype| queue.device().check_dtype(dtype))?;
    let Some(first) = first_array(object) else {
        return from_host(object, dtype, queue, Order::K);
    };
    match dtype {
        _ if is_sequence(object) => stacked(object, dtype, queue),
        Some(dtype) if dtype != first.dtype() => {
            run(object.py(), || copied(&first, dtype, queue, Order::K))
        }
        _ => Ok(first.on(queue)?),
    }
}

/// Converts an array, a number, nested sequences or anything that NumPy takes for an array.
///
/// An array that already fits is returned as it is, unless `copy` is true. With `copy=False`, having
/// to copy is a ValueError. Data from the host is always copied; if no dtype is asked for, its
/// float64 and complex128 become float32 and complex64 on a device that lacks them.
#[pyfunction]
#[pyo3(signature = (obj, /, *, dtype=None, device=None, copy=None, usm_type=None, sycl_queue=None, order=None))]
pub fn asarray<'py>(
    obj: &Bound<'py, PyAny>,
    dtype: Option<DTypeArg>,
    device: Option<QueueArg>,
    copy: Option<bool>,
    usm_type: Option<UsmType>,
    sycl_queue: Option<QueueArg>,
    order: Option<Order>,
) -> Result<Bound<'py, Array>> {
    let (py, first, order) = (obj.py(), first_array(obj), order.unwrap_or(Order::K));
    let place = Place::new(py, device, sycl_queue, usm_type, first.as_ref())?;
    let (queue, dtype) = (&place.queue, dtype.map(|dtype| dtype.0));
    dtype.map_or(Ok(()), |dtype| queue.device().check_dtype(dtype))?;
    let refuse_copy = |why: &str| match copy {
        Some(false) => Err(value_error(format!("copy=False, but {why} takes a copy"))),
        _ => Ok(()),
    };
    let tensor = if let Ok(array) = obj.cast::<Array>() {
        let x = array.get();
        let dtype = dtype.unwrap_or(x.dtype());
        let fits =
            (dtype, queue.device(), place.usm_type) == (x.dtype(), x.device(), UsmType::of(x));
        if fits && order.describes(x) && copy != Some(true) {
            return Ok(match queue == x.queue() {
                true => array.clone(),
                false => Bound::new(py, Array(x.on(queue)?))?,
            });
        }
        refuse_copy("another dtype, device, usm_type or order")?;
        queue.device().check_dtype(dtype)?;
        run(py, || match x.dtype() {
            // Only the device that has the elements can narrow them.
            from if !queue.device().supports(from) => {
                copied(&copied(x, dtype, x.queue(), order)?, dtype, queue, order)
            }
            _ => copied(x, dtype, queue, order),
        })?
    } else if first.is_some() {
        refuse_copy("joining arrays")?;
        let whole = stacked(obj, dtype, queue)?;
        run(py, || order.apply(&whole))?
    } else {
        refuse_copy("data from the host")?;
        from_host(obj, dtype, queue, order)?
    };
    Ok(Bound::new(py, place.labelled(tensor))?)
}

/// Copies a NumPy array of any layout to a device.
#[pyfunction]
#[pyo3(signature = (np_ary, /, *, device=None, usm_type=None, sycl_queue=None))]
fn from_numpy<'py>(
    np_ary: &Bound<'py, PyAny>,
    device: Option<QueueArg>,
    usm_type: Option<UsmType>,
    sycl_queue: Option<QueueArg>,
) -> Result<Bound<'py, Array>> {
    asarray(np_ary, None, device, Some(true), usm_type, sycl_queue, None)
}

/// Waits for an array and copies it into a new NumPy array; bfloat16 becomes float32.
/// Anything else is given to `numpy.asarray`.
#[pyfunction]
#[pyo3(signature = (x, /))]
fn asnumpy<'py>(x: &Bound<'py, PyAny>) -> Result<Bound<'py, PyAny>> {
    let py = x.py();
    match x.cast::<Array>() {
        Ok(array) => to_numpy(py, array.get()),
        Err(_) => Ok(call_python(numpy(py)?.asarray.bind(py), (x,))?),
    }
}

#[pymethods]
impl Array {
    /// A copy on another device. On its own device, the same elements.
    #[pyo3(signature = (device, /, *, stream=None))]
    fn to_device<'py>(
        this: &Bound<'py, Self>,
        device: QueueArg,
        stream: Option<QueueArg>,
    ) -> Result<Bound<'py, Self>> {
        asarray(this, None, Some(device), None, None, stream, None)
    }

    fn __copy__<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, Self>> {
        asarray(this, None, None, Some(true), None, None, None)
    }

    #[pyo3(signature = (_memo, /))]
    fn __deepcopy__<'py>(
        this: &Bound<'py, Self>,
        _memo: &Bound<'py, PyDict>,
    ) -> Result<Bound<'py, Self>> {
        Self::__copy__(this)
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(module: asarray, from_numpy, asnumpy)?;
    module.add("to_numpy", module.getattr("asnumpy")?)
}
