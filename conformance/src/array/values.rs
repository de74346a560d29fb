//! Tensors of any type to and from [`Scalar`]s.

use wycl::internal::ScalarExt;
use wycl::{DType, Device, Number, Scalar, Tensor};

use crate::with_type::with_type;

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
        other => panic!("{other:?} has no real part"),
    };
    Ok(download(tensor)?.into_iter().map(real).collect())
}
