//! torch's tensors as ours and ours as torch's, with no copy.

use std::ops::Deref;
use std::sync::Mutex;

use smallvec::SmallVec;
use wycl::internal::TensorExt;
use wycl::{Device, Queue};

use super::dlpack::{DlTensor, EXTERNAL, Element, Torch};
use super::handles;
use crate::error::expected;
use crate::once::intern;
use crate::runtime::{default_queue, lock};
use crate::tensor::prelude::*;

/// A torch tensor on a wycl device, on its way to or from Python.
#[derive(Clone)]
pub struct Aten(pub Tensor);

impl Deref for Aten {
    type Target = Tensor;

    fn deref(&self) -> &Tensor {
        &self.0
    }
}

impl From<Tensor> for Aten {
    fn from(tensor: Tensor) -> Self {
        Self(tensor)
    }
}

/// The devices that have been given a number. Those of a parent process equal none of this one's.
static NUMBERS: Mutex<Vec<(Device, i32)>> = Mutex::new(Vec::new());

/// The number that torch knows `device` by.
pub fn index_of(py: Python<'_>, device: &Device) -> Result<i32> {
    if let Some(known) = (lock(py, &NUMBERS).iter().rev()).find(|known| known.0 == *device) {
        return Ok(known.1);
    }
    // The first is found without loading the other drivers.
    let index = run(py, || match Device::select_default()? == *device {
        true => Ok(Some(0)),
        false => Ok(Device::all()?.iter().position(|listed| listed == device)),
    })?;
    let index = index.ok_or_else(|| value_error(format!("{device} is not in wycl.devices()")))?;
    lock(py, &NUMBERS).push((device.clone(), index as i32));
    Ok(index as i32)
}

/// The queue of `wycl:index`, which opens the device.
pub fn queue_of(py: Python<'_>, index: i32) -> Result<Queue> {
    if index == 0 {
        return default_queue(&py.None().into_bound(py));
    }
    // torch keeps an index in a signed byte.
    let index = index as u8;
    default_queue(index.into_pyobject(py)?.as_any()).map_err(|error| match error {
        Error::Runtime(error) if error.code() == wycl::ErrorCode::NoDevice => Error::Named(
            "NoDeviceError",
            format!("there is no wycl:{index}; they count from wycl:0 in this order: {error}"),
        ),
        other => other,
    })
}

/// Whether any device has had a tensor.
#[pyfunction]
fn is_used(py: Python<'_>) -> bool {
    !lock(py, &NUMBERS).is_empty()
}

pub fn describe(object: &Bound<'_, PyAny>) -> Result<DlTensor> {
    (Torch::get(object.py()).describe(object)?).ok_or_else(|| expected("a torch.Tensor", object))
}

/// The elements of `object` as they are stored, whatever its lazy conjugation or its type.
pub fn stored(object: &Bound<'_, PyAny>, described: &DlTensor) -> Result<Tensor> {
    if described.device_type != EXTERNAL {
        let device = object.getattr("device")?;
        let message = format!("expected a tensor on a wycl device, not one on {device}");
        return Err(Error::Named("RuntimeError", message));
    }
    let dtype = described.element.stored_as();
    let shape: SmallVec<[_; 4]> = described.shape().iter().map(|&len| len as usize).collect();
    if shape.contains(&0) {
        let queue = queue_of(object.py(), described.device_id)?;
        return Ok(Tensor::zeros(&queue, dtype, &shape)?);
    }
    let strides: SmallVec<[_; 4]> = described.strides().iter().map(|&by| by as isize).collect();
    let view = |storage: &Tensor, position: usize| match position % dtype.size() {
        0 => Ok(storage.retyped(dtype, &shape, &strides, position / dtype.size())?),
        _ => Err(value_error(format!(
            "byte {position} of a storage is not aligned for {dtype}"
        ))),
    };
    // SAFETY: `object` is a tensor with this address.
    unsafe { handles::resolve(described.address(), view) }
        .unwrap_or_else(|| Err(value_error("the tensor has no storage of wycl's")))
}

impl Aten {
    pub fn new(object: &Bound<'_, PyAny>, described: &DlTensor) -> Result<Self> {
        let (py, tensor) = (object.py(), stored(object, described)?);
        match described.element.dtype() {
            None => {
                let message = format!("wycl does not compute with {}", object.getattr("dtype")?);
                Err(Error::Named("FeatureNotSupportedError", message))
            }
            // torch leaves a lazy conjugation to the kernels of products.
            Some(dtype)
                if dtype.is_complex()
                    && object.call_method0(intern!(py, "is_conj"))?.is_truthy()? =>
            {
                run(py, || tensor.unary(wycl::Unary::Conj)).map(Self)
            }
            Some(_) => Ok(Self(tensor)),
        }
    }
}

impl<'py> FromPyObject<'_, 'py> for Aten {
    type Error = Error;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> Result<Self> {
        Self::new(&object, &describe(&object)?)
    }
}

/// A torch tensor over the elements of `tensor`, which it takes for those of `element`.
pub fn export(py: Python<'_>, tensor: Tensor, element: Element) -> Result<Bound<'_, PyAny>> {
    let (shape, rank) = (tensor.shape(), tensor.shape().len());
    let mut axes: SmallVec<[i64; 8]> = shape.iter().map(|&len| len as i64).collect();
    axes.extend(tensor.strides().iter().map(|&stride| stride as i64));
    // A stride that no index takes gets the value that torch would give it.
    let mut span = 1;
    for axis in (0..rank).rev() {
        let stride = &mut axes[rank + axis];
        if tensor.is_empty() || shape[axis] == 1 && *stride <= 0 {
            *stride = span;
        } else if *stride < 0 {
            return Err(value_error(
                "torch has no negative strides; pass a copy of the array",
            ));
        }
        span = stride.saturating_mul(shape[axis].max(1) as i64);
    }
    let index = index_of(py, tensor.device())?;
    let tensor = match tensor.strides().iter().any(|&stride| stride < 0) {
        true => tensor.as_strided(tensor.shape(), tensor.strides(), tensor.offset())?,
        false => tensor,
    };
    handles::export(py, (tensor, index), element, axes)
}

impl<'py> IntoPyObject<'py> for Aten {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = Error;

    fn into_pyobject(self, py: Python<'py>) -> Result<Self::Output> {
        let element = Element::of(self.dtype());
        export(py, self.0, element)
    }
}

/// The array of `wycl.tensor` over the elements of a torch tensor.
#[pyfunction]
fn as_array(tensor: Aten) -> Array {
    Array(tensor.0)
}

/// The torch tensor over the elements of an array of `wycl.tensor`.
#[pyfunction]
fn as_torch(array: &Bound<'_, PyAny>) -> Result<Aten> {
    let found = (array.cast::<Array>()).map_err(|_| expected("an array of wycl.tensor", array))?;
    Ok(Aten(found.get().0.clone()))
}

/// The queue of `wycl:index`.
#[pyfunction]
fn queue(py: Python<'_>, index: i32) -> Result<crate::runtime::Queue> {
    queue_of(py, index).map(crate::runtime::Queue)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(module: as_array, as_torch, is_used, queue)
}
