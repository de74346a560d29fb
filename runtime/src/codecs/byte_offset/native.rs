//! The codec on the CPU device, whose buffers are the host's memory.

use wycl_cpu::byte_offset::{Codec, Contents};

use crate::process::Process;
use crate::{DType, Number, Queue, Result, Tensor};

/// `None` if the values changed between the two passes, as those of a foreign array can.
pub(super) fn encode_slice<T: Codec>(queue: &Queue, values: &[T]) -> Result<Option<Tensor>> {
    let threads = &Process::current().copier;
    let lengths = T::lengths(values, threads);
    let stream = Tensor::zeros(queue, DType::U8, &[lengths.iter().sum()])?;
    let mut bytes = stream.buffer()?.host_read_write()?;
    Ok(T::encode(values, &lengths, &mut bytes, threads).then_some(stream))
}

fn encode_from<T: Codec + Number>(values: &Tensor) -> Result<Tensor> {
    let held = values.contiguous()?.buffer::<T>()?.host_read()?;
    Ok(encode_slice(values.queue(), &held)?.expect("the accessor keeps writers out"))
}

pub(super) fn encode(values: &Tensor) -> Result<Tensor> {
    match values.dtype() {
        DType::I64 => encode_from::<i64>(values),
        _ => encode_from::<i32>(values),
    }
}

pub(super) fn decode(data: &Tensor, count: usize, dtype: DType) -> Result<(Tensor, Contents)> {
    let values = Tensor::zeros(data.queue(), dtype, &[count])?;
    let bytes = match data.dtype() {
        DType::I8 => data.contiguous()?.buffer::<i8>()?.reinterpret(data.len())?,
        _ => data.contiguous()?.buffer::<u8>()?,
    };
    let bytes = bytes.host_read()?;
    let contents = match dtype {
        DType::I64 => i64::decode(&bytes, &mut values.buffer()?.host_read_write()?),
        _ => i32::decode(&bytes, &mut values.buffer()?.host_read_write()?),
    };
    Ok((values, contents))
}
