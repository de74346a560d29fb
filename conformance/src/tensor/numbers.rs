//! Elements of any type as raw bits, and what they mean.

use wycl::{DType, Device, Number, Tensor, f16};

use crate::with_type::with_type;

pub const DTYPES: [DType; 11] = {
    use DType::*;
    [I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64]
};

fn typed<T: Number>(bits: u64) -> T {
    bytemuck::pod_read_unaligned(&bits.to_le_bytes()[..size_of::<T>()])
}

pub fn upload(device: &Device, dtype: DType, elements: &[u64]) -> wycl::Result<Tensor> {
    fn upload<T: Number>(device: &Device, elements: &[u64]) -> wycl::Result<Tensor> {
        let values: Vec<T> = elements.iter().copied().map(typed).collect();
        Tensor::from_slice(device, &values, &[values.len()])
    }
    with_type!(dtype, upload(device, elements))
}

pub fn download(tensor: &Tensor) -> wycl::Result<Vec<u64>> {
    fn download<T: Number>(tensor: &Tensor) -> wycl::Result<Vec<u64>> {
        let bits = |value: &T| {
            let mut bytes = [0; 8];
            bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(value));
            u64::from_le_bytes(bytes)
        };
        Ok(tensor.to_vec::<T>()?.iter().map(bits).collect())
    }
    with_type!(tensor.dtype(), download(tensor))
}

pub fn fill(tensor: &Tensor, bits: u64) -> wycl::Result<wycl::Event> {
    fn fill<T: Number>(tensor: &Tensor, bits: u64) -> wycl::Result<wycl::Event> {
        tensor.fill(typed::<T>(bits))
    }
    with_type!(tensor.dtype(), fill(tensor, bits))
}

/// The bits that an element of `dtype` keeps of `bits`.
pub fn wrap(dtype: DType, bits: u64) -> u64 {
    bits & u64::MAX >> (64 - 8 * dtype.size())
}

/// The least and greatest values of an integer type.
pub fn integer_range(dtype: DType) -> (i128, i128) {
    let count = 1i128 << (8 * dtype.size());
    let is_signed = matches!(dtype, DType::I8 | DType::I16 | DType::I32 | DType::I64);
    let least = if is_signed { -count / 2 } else { 0 };
    (least, least + count - 1)
}

pub fn to_integer(dtype: DType, bits: u64) -> i128 {
    let (least, greatest) = integer_range(dtype);
    match i128::from(bits) {
        value if value > greatest => value + 2 * least,
        value => value,
    }
}

pub fn to_float(dtype: DType, bits: u64) -> f64 {
    match dtype {
        DType::F16 => typed::<f16>(bits).into(),
        DType::F32 => typed::<f32>(bits).into(),
        _ => typed(bits),
    }
}

pub fn from_float(dtype: DType, value: f64) -> u64 {
    match dtype {
        DType::F16 => f16::from_f32(value as f32).to_bits().into(),
        DType::F32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

/// Whether two results are the same number. Any NaN is as good as another, and so is either zero.
pub fn is_same_number(dtype: DType, a: u64, b: u64) -> bool {
    let (x, y) = (to_float(dtype, a), to_float(dtype, b));
    a == b || dtype.is_float() && (x == y || x.is_nan() && y.is_nan())
}
