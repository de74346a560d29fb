//! Tensors of any type to and from [`Scalar`]s.

use wycl::testing::LogicalDevice;
use wycl::{Bool, Complex, DType, Device, Number, Scalar, Tensor, bf16, f16};

/// Calls a generic function with the Rust type of `dtype`.
macro_rules! with_type {
    ($dtype:expr, $function:ident $arguments:tt) => {
        match $dtype {
            DType::Bool => $function::<Bool> $arguments,
            DType::I8 => $function::<i8> $arguments,
            DType::U8 => $function::<u8> $arguments,
            DType::I16 => $function::<i16> $arguments,
            DType::U16 => $function::<u16> $arguments,
            DType::I32 => $function::<i32> $arguments,
            DType::U32 => $function::<u32> $arguments,
            DType::I64 => $function::<i64> $arguments,
            DType::U64 => $function::<u64> $arguments,
            DType::F16 => $function::<f16> $arguments,
            DType::BF16 => $function::<bf16> $arguments,
            DType::F32 => $function::<f32> $arguments,
            DType::F64 => $function::<f64> $arguments,
            DType::C64 => $function::<Complex<f32>> $arguments,
            DType::C128 => $function::<Complex<f64>> $arguments,
            other => unreachable!("{other} has no Rust type here"),
        }
    };
}

/// A tensor with `values`, converted on the host.
pub fn upload(
    device: &Device,
    dtype: DType,
    values: impl IntoIterator<Item = impl Into<Scalar>>,
    shape: &[usize],
) -> wycl::Result<Tensor> {
    fn typed<T: Number>(device: &Device, bytes: &[u8], shape: &[usize]) -> wycl::Result<Tensor> {
        Tensor::from_slice(device, &bytemuck::pod_collect_to_vec::<_, T>(bytes), shape)
    }
    let mut bytes = Vec::new();
    for value in values {
        bytes.extend(&value.into().to_bytes(dtype)?[..dtype.size()]);
    }
    with_type!(dtype, typed(device, &bytes, shape))
}

/// The elements in row-major order.
pub fn download(tensor: &Tensor) -> wycl::Result<Vec<Scalar>> {
    fn typed<T: Number>(tensor: &Tensor) -> wycl::Result<Vec<Scalar>> {
        Ok(tensor.to_vec::<T>()?.into_iter().map(T::into).collect())
    }
    with_type!(tensor.dtype(), typed(tensor))
}

/// The real parts of the elements in row-major order.
pub fn reals(tensor: &Tensor) -> wycl::Result<Vec<f64>> {
    let real = |value| match value {
        Scalar::Bool(value) => u8::from(value).into(),
        Scalar::Int(value) => value as f64,
        Scalar::Float(value) | Scalar::Complex(value, _) => value,
    };
    Ok(download(tensor)?.into_iter().map(real).collect())
}

/// A twin that runs the WGSL kernels, which the CPU device does only in its checking mode.
pub fn running_kernels(device: &Device) -> LogicalDevice {
    LogicalDevice::like(device).check(true)
}
