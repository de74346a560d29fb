//! New tensors, and copies to, from and between devices.

use smallvec::SmallVec;
use wycl::internal::TensorExt;

use super::OrElse;
use super::aten::{describe, export, index_of, queue_of, stored};
use super::dlpack::{DlTensor, EXTERNAL};
use super::handles;
use crate::once::intern;
use crate::tensor::prelude::*;

/// A tensor on `wycl:index` with the type of the tensor `model`. Without `strides` it is contiguous.
#[pyfunction]
fn empty<'py>(
    model: &Bound<'py, PyAny>,
    index: i32,
    shape: Shape,
    strides: Option<Shape>,
) -> Result<Bound<'py, PyAny>> {
    let (py, element) = (model.py(), describe(model)?.element);
    let queue = queue_of(py, index)?;
    let Some(strides) = strides else {
        let tensor = Tensor::zeros(&queue, element.stored_as(), &shape)?;
        return export(py, tensor, element);
    };
    if strides.len() != shape.len() {
        return Err(value_error("the shape and the strides differ in length"));
    }
    let reach = |sum: usize, (len, stride): (&usize, &usize)| {
        sum.saturating_add((len - 1).saturating_mul(*stride))
    };
    let len = match shape.contains(&0) {
        true => 0,
        false => shape.iter().zip(strides.iter()).fold(1, reach),
    };
    let storage = Tensor::zeros(&queue, element.stored_as(), &[len])?;
    let axes = shape.iter().chain(strides.iter()).map(|&n| n as i64);
    let index = index_of(py, queue.device())?;
    handles::export(py, (storage, index), element, axes.collect())
}

/// Whether the values of `tensor` differ from what it stores.
fn is_lazy(tensor: &Bound<'_, PyAny>, described: &DlTensor) -> PyResult<bool> {
    let (py, is_complex) = (tensor.py(), described.element.stored_as().is_complex());
    Ok(tensor.call_method0(intern!(py, "is_neg"))?.is_truthy()?
        || is_complex && tensor.call_method0(intern!(py, "is_conj"))?.is_truthy()?)
}

/// A copy on `wycl:index` of a contiguous tensor of the CPU. The first command to use it moves it.
#[pyfunction]
fn upload<'py>(src: &Bound<'py, PyAny>, index: i32) -> Result<OrElse<Bound<'py, PyAny>>> {
    let (py, queue) = (src.py(), queue_of(src.py(), index)?);
    if is_lazy(src, &describe(src)?)? {
        return Ok(OrElse(None));
    }
    let described = describe(src)?;
    let Some(bytes) = described.host_bytes() else {
        return Ok(OrElse(None));
    };
    // SAFETY: `src` keeps its bytes alive.
    let (bytes, element) = (unsafe { &*bytes }, described.element);
    let shape: SmallVec<[_; 4]> = described.shape().iter().map(|&len| len as usize).collect();
    let tensor = run(py, || {
        Tensor::from_bytes(&queue, element.stored_as(), &shape, bytes)
    })?;
    Ok(OrElse(Some(export(py, tensor, element)?)))
}

/// `_copy_from`, for tensors that are not lazy: between wycl's devices, or to a contiguous tensor of
/// the CPU that has the shape and type of `src`.
#[pyfunction]
#[pyo3(signature = (src, dst, _non_blocking=false))]
fn copy<'py>(
    src: &Bound<'py, PyAny>,
    dst: Bound<'py, PyAny>,
    _non_blocking: bool,
) -> Result<OrElse<Bound<'py, PyAny>>> {
    let py = src.py();
    if is_lazy(src, &describe(src)?)? || is_lazy(&dst, &describe(&dst)?)? {
        return Ok(OrElse(None));
    }
    let from = describe(src)?;
    if from.device_type != EXTERNAL {
        return Ok(OrElse(None));
    }
    let (source, to) = (stored(src, &from)?, describe(&dst)?);
    let has_one_type = from.element == to.element;
    if to.device_type == EXTERNAL {
        let target = stored(&dst, &to)?;
        let converts =
            |side: &DlTensor| (side.element.dtype()).is_some_and(|it| target.device().supports(it));
        if !(has_one_type || converts(&from) && converts(&to)) {
            return Ok(OrElse(None));
        }
        let source = source.on(target.queue())?.broadcast_to(target.shape())?;
        run(py, || target.assign(&source))?;
        return Ok(OrElse(Some(dst)));
    }
    let has_one_shape = (to.shape().iter().map(|&len| len as usize)).eq(source.shape().to_vec());
    let Some(bytes) = to.host_bytes().filter(|_| has_one_type && has_one_shape) else {
        return Ok(OrElse(None));
    };
    // SAFETY: `dst` keeps its bytes alive, and its caller has given them to this copy.
    let bytes = unsafe { &mut *bytes };
    run(py, || {
        bytes.fill(0);
        source.read_into_zeros(bytes)
    })?;
    Ok(OrElse(Some(dst)))
}

/// `clone`, in the order in memory that `x` has.
#[pyfunction]
#[pyo3(signature = (x, *, memory_format=None))]
fn clone<'py>(
    x: &Bound<'py, PyAny>,
    memory_format: Option<Bound<'py, PyAny>>,
) -> Result<OrElse<Bound<'py, PyAny>>> {
    let py = x.py();
    let is_named = |name| {
        let torch = super::dlpack::Torch::get(py).module.bind(py);
        (memory_format.as_ref()).map_or(Ok(false), |format| {
            torch.getattr(name).map(|it| it.is(format))
        })
    };
    let is_contiguous = is_named(intern!(py, "contiguous_format"))?;
    let keeps = memory_format.is_none() || is_named(intern!(py, "preserve_format"))?;
    if !(is_contiguous || keeps) || is_lazy(x, &describe(x)?)? {
        return Ok(OrElse(None));
    }
    let described = describe(x)?;
    let source = stored(x, &described)?;
    let copy = run(py, || match keeps {
        true => source.cast(source.dtype()),
        false => source.copy(),
    })?;
    Ok(OrElse(Some(export(py, copy, described.element)?)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(module: empty, upload, copy, clone)
}
