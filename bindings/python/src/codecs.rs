//! `wycl.codecs.byte_offset`.

use pyo3::types::{PyByteArray, PyBytes, PyMemoryView, PySlice};
use wycl::codecs::byte_offset;
use wycl::{Backend, Queue};

use crate::numpy::{HostArray, numpy};
use crate::once::intern;
use crate::tensor::prelude::*;

/// A frame goes to a GPU in pieces, so that one is on its way while the next is copied.
const PIECE_BYTES: usize = 4 << 20;

/// That of `device`, or if that is not given, that of `object` or the default one.
fn queue_for(object: &Bound<'_, PyAny>, device: Option<QueueArg>) -> Result<Queue> {
    let like = object.cast::<Array>().ok().map(|array| &array.get().0);
    Ok(Place::new(object.py(), device, None, None, like)?.queue)
}

/// The stream of a NumPy frame, if the CPU device can spare the copy, which takes longer than encoding.
fn encode_borrowed(object: &Bound<'_, PyAny>, queue: &Queue) -> Result<Option<Tensor>> {
    let (py, int32) = (
        object.py(),
        DTypeArg(DType::I32).into_pyobject(object.py())?,
    );
    if queue.device().backend() != Backend::Host
        || !object.is_exact_instance(numpy(py)?.ndarray.bind(py))
        || object.getattr(intern!(py, "dtype"))?.ne(&int32)?
    {
        return Ok(None);
    }
    let array = HostArray::converted(object, &int32)?;
    let bytes = array.bytes();
    run(py, || wycl::internal::encode_borrowed(queue, bytes))
}

fn placed(object: &Bound<'_, PyAny>, queue: &Queue) -> Result<Tensor> {
    let py = object.py();
    let is_numpy = object.is_exact_instance(numpy(py)?.ndarray.bind(py));
    if !(is_numpy && queue.device().device_type().is_gpu()) {
        return to_tensor(object, None, queue);
    }
    let flat = object.call_method0(intern!(py, "ravel"))?;
    let (len, item_bytes) = (
        flat.len()?,
        flat.getattr(intern!(py, "itemsize"))?.extract()?,
    );
    let step = PIECE_BYTES.div_ceil(usize::max(item_bytes, 1));
    let piece = |start: usize| {
        let range = PySlice::new(py, start as isize, (start + step) as isize, 1);
        to_tensor(&flat.get_item(range)?, None, queue)
    };
    if len <= step {
        return piece(0);
    }
    let whole = Tensor::zeros(
        queue,
        flat.getattr("dtype")?.extract::<DTypeArg>()?.0,
        &[len],
    )?;
    for start in (0..len).step_by(step) {
        let piece = piece(start)?;
        run(py, || {
            piece.copy_to(&whole.slice(0, start..start + piece.len())?)
        })?;
    }
    Ok(whole)
}

/// Compresses an array of integers, in row-major order, into a new uint8 array of the exact length.
///
/// Differences wrap at 64 bits for the 64-bit types, and at 32 bits for the others. It runs on
/// `device`; without one, where `values` is or on the default device. It waits for the length.
/// No other thread may write a NumPy array meanwhile.
#[pyfunction]
#[pyo3(signature = (values, *, device=None))]
fn encode(values: &Bound<'_, PyAny>, device: Option<QueueArg>) -> Result<Array> {
    let queue = queue_for(values, device)?;
    if let Some(stream) = encode_borrowed(values, &queue)? {
        return Ok(Array(stream));
    }
    let tensor = placed(values, &queue)?;
    new_array(values.py(), || byte_offset::encode(&tensor))
}

/// The `count` values of a stream, as a new int32 array, or int64 if that is the `dtype`.
///
/// `data` is bytes, or an array of uint8 or int8. If it ends inside a value, or holds fewer or more
/// values, the ValueError has the byte offset. It waits for the device to tell.
#[pyfunction]
#[pyo3(signature = (data, count, *, dtype=None, device=None))]
fn decode(
    data: &Bound<'_, PyAny>,
    count: isize,
    dtype: Option<DTypeArg>,
    device: Option<QueueArg>,
) -> Result<Array> {
    let (py, count) = (data.py(), crate::arguments::count("count", count)?);
    let is_bytes = data.is_instance_of::<PyBytes>()
        || data.is_instance_of::<PyByteArray>()
        || data.is_instance_of::<PyMemoryView>();
    let mut data = data.clone();
    if is_bytes {
        let numpy = numpy(py)?.module.bind(py);
        data = numpy.call_method1(intern!(py, "frombuffer"), (data, DTypeArg(DType::U8)))?;
    }
    let (tensor, dtype) = (
        placed(&data, &queue_for(&data, device)?)?,
        dtype.map_or(DType::I32, |dtype| dtype.0),
    );
    new_array(py, || byte_offset::decode_as(&tensor, count, dtype))
}

/// Fills the module `wycl.codecs.byte_offset`.
#[pyfunction]
pub fn define_byte_offset(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(module: decode, encode)
}
