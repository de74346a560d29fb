//! The byte-offset compression of CBF detector frames.
//!
//! Each value is stored as its difference from the one before, in the shortest of 1, 3, 7 or 15
//! bytes. Both directions wait for the device, to learn the length or whether the stream is whole, and
//! so cannot be recorded in a graph.
//!
//! ```
//! use wycl::codecs::byte_offset;
//! use wycl::{Device, Tensor};
//!
//! # fn main() -> wycl::Result<()> {
//! let frame = Tensor::from_slice(&Device::select_default()?, &[1, 129, 130], &[3])?;
//! let stream = byte_offset::encode(&frame)?;
//! assert_eq!(stream.to_vec::<u8>()?, [0x01, 0x80, 0x80, 0x00, 0x01]);
//! assert_eq!(byte_offset::decode(&stream, 3)?.to_vec::<i32>()?, [1, 129, 130]);
//! # Ok(())
//! # }
//! ```

mod native;
mod parallel;

use wycl_cpu::byte_offset::Contents;

use crate::error::{Result, ensure, type_error};
use crate::{DType, Queue, Tensor};

fn check_not_recorded(tensor: &Tensor) -> Result<()> {
    ensure!(
        !tensor.is_recorded(),
        Invalid,
        "a graph cannot hold the byte-offset codec, which waits for the device; call it outside the recording"
    );
    Ok(())
}

/// The stream for integer `values` in row-major order, as a new vector of `U8`.
///
/// Differences wrap at 64 bits for the 64-bit types, and at 32 bits for the others.
pub fn encode(values: &Tensor) -> Result<Tensor> {
    let dtype = values.dtype();
    if !dtype.is_integer() {
        return Err(type_error!(
            "the byte-offset codec encodes integers, not {dtype}"
        ));
    }
    check_not_recorded(values)?;
    if values.is_empty() {
        return Tensor::zeros(values.queue(), DType::U8, &[0]);
    }
    let signed = if dtype.size() == 8 {
        DType::I64
    } else {
        DType::I32
    };
    let values = if dtype == signed {
        values.clone()
    } else {
        values.cast(signed)?
    };
    match values.device().has_native_loops() {
        true => native::encode(&values),
        false => parallel::encode(&values),
    }
}

/// As [`encode`] for the `i32` values in `bytes`, if the device can read them where they lie.
pub(crate) fn encode_borrowed(queue: &Queue, bytes: &[u8]) -> Result<Option<Tensor>> {
    match bytemuck::try_cast_slice::<_, i32>(bytes) {
        Ok(values @ [_, ..]) if queue.device().has_native_loops() => {
            check_not_recorded(&Tensor::zeros(queue, DType::U8, &[0])?)?;
            native::encode_slice(queue, values)
        }
        _ => Ok(None),
    }
}

/// The `count` values of the stream `data`, as a new vector of `I32`. Wider ones wrap.
///
/// A stream that ends inside a value, or holds fewer or more, is `Invalid`, with the byte offset.
pub fn decode(data: &Tensor, count: usize) -> Result<Tensor> {
    decode_as(data, count, DType::I32)
}

/// As [`decode`], into `I32` or `I64`.
pub fn decode_as(data: &Tensor, count: usize, dtype: DType) -> Result<Tensor> {
    if !matches!(data.dtype(), DType::U8 | DType::I8) {
        return Err(type_error!(
            "a byte-offset stream holds bytes, not {}",
            data.dtype()
        ));
    }
    if !matches!(dtype, DType::I32 | DType::I64) {
        return Err(type_error!(
            "a byte-offset stream is decoded into i32 or i64, not {dtype}"
        ));
    }
    check_not_recorded(data)?;
    // A value takes a byte or more, so a wild count allocates nothing.
    let room = count.min(data.len());
    let (values, contents) = match data.device().has_native_loops() {
        _ if data.is_empty() => (
            Tensor::zeros(data.queue(), dtype, &[0])?,
            Contents::default(),
        ),
        true => native::decode(data, room, dtype)?,
        false => parallel::decode(data, room, dtype)?,
    };
    let (Contents { whole, end }, len) = (contents, data.len());
    ensure!(
        whole == count || end == len,
        Invalid,
        "the stream is cut off: value {whole} starts at byte {end}, and does not end within its {len} bytes"
    );
    ensure!(
        whole == count,
        Invalid,
        "the stream ends at byte {len} after {whole} values, but the count is {count}"
    );
    ensure!(
        end == len,
        Invalid,
        "the count is {count}, and those values end at byte {end}, but the stream has {len} bytes"
    );
    Ok(values)
}
