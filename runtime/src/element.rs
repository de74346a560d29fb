//! The types that buffers and tensors hold.

use std::any::type_name;

use bytemuck::Pod;
use half::{bf16, f16};
use wycl_shaders::DType;
use wycl_wgsl::ElementType;

use crate::error::{Result, error};
use crate::scalar::{Bool, Complex, Scalar};

/// Plain data that a buffer can hold: numbers, arrays of them, and structs that derive [`Pod`].
///
/// ```
/// #[derive(Clone, Copy, wycl::Pod, wycl::Zeroable)]
/// #[bytemuck(crate = "wycl::bytemuck")]
/// #[repr(C)]
/// struct Particle {
///     position: [f32; 3],
///     id: u32,
/// }
///
/// let particles = wycl::Buffer::<Particle>::new(100)?;
/// # Ok::<(), wycl::Error>(())
/// ```
pub trait Element: Pod + Send + Sync {}

impl<T: Pod + Send + Sync> Element for T {}

/// A number type that a tensor can hold.
pub trait Number: Element + std::fmt::Debug + Into<Scalar> + Value {
    /// The type as a value.
    const DTYPE: DType;
}

/// What a tensor can be filled with: a [`Number`], a `bool` or a [`Scalar`].
pub trait Value: sealed::Convert {}

mod sealed {
    pub trait Convert {
        #[doc(hidden)]
        fn convert(self, dtype: super::DType) -> crate::Result<[u8; 16]>;
    }
}

impl Value for Scalar {}

impl sealed::Convert for Scalar {
    fn convert(self, dtype: DType) -> Result<[u8; 16]> {
        self.to_bytes(dtype)
    }
}

impl Value for bool {}

impl sealed::Convert for bool {
    fn convert(self, dtype: DType) -> Result<[u8; 16]> {
        Scalar::Bool(self).to_bytes(dtype)
    }
}

macro_rules! numbers {
    ($($number:ty => $dtype:ident,)*) => {
        $(impl Number for $number {
            const DTYPE: DType = DType::$dtype;
        }

        impl Value for $number {}

        impl sealed::Convert for $number {
            fn convert(self, dtype: DType) -> Result<[u8; 16]> {
                match dtype {
                    // This keeps the very bits of a NaN.
                    DType::$dtype => Ok(pattern(bytemuck::bytes_of(&self))),
                    _ => Scalar::from(self).to_bytes(dtype),
                }
            }
        })*

        /// The number type of `T`, if it is a number or an array of numbers.
        fn scalar_of<T>() -> Option<DType> {
            let name = innermost_name::<T>();
            $(if name == type_name::<$number>() {
                return Some(DType::$dtype.real());
            })*
            None
        }
    };
}

numbers! {
    i8 => I8, u8 => U8, i16 => I16, u16 => U16, i32 => I32, u32 => U32, i64 => I64, u64 => U64,
    f16 => F16, f32 => F32, f64 => F64,
    Bool => Bool, bf16 => BF16, Complex<f32> => C64, Complex<f64> => C128,
}

/// The name of `T`, or of its innermost elements. Stable Rust has no other way into any array type.
fn innermost_name<T>() -> &'static str {
    let name = type_name::<T>().trim_start_matches('[');
    name.split_once(';').map_or(name, |(element, _)| element)
}

/// What a kernel's interface is checked against.
pub(crate) fn element_type<T: Element>() -> ElementType {
    ElementType {
        size: size_of::<T>() as u64,
        scalar: scalar_of::<T>(),
        name: type_name::<T>(),
    }
}

/// Up to 16 bytes, padded.
pub(crate) fn pattern(bytes: &[u8]) -> [u8; 16] {
    let mut pattern = [0; 16];
    pattern[..bytes.len()].copy_from_slice(bytes);
    pattern
}

/// The bytes of `value` as an element of `dtype`.
pub(crate) fn convert(value: impl Value, dtype: DType) -> Result<[u8; 16]> {
    value.convert(dtype)
}

/// `len` zeros, or `MemoryAllocation`.
pub(crate) fn zeroed_vec<T: Element>(len: usize) -> Result<Vec<T>> {
    bytemuck::allocation::try_zeroed_vec(len).map_err(|()| {
        error!(
            MemoryAllocation,
            "the host cannot allocate {len} elements of {}",
            type_name::<T>()
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arrays_of_any_length_and_depth_have_their_number_type() {
        assert_eq!(scalar_of::<u32>(), Some(DType::U32));
        assert_eq!(scalar_of::<[i32; 16]>(), Some(DType::I32));
        assert_eq!(scalar_of::<[[f16; 4]; 3]>(), Some(DType::F16));
        assert_eq!(scalar_of::<std::num::Wrapping<[f32; 2]>>(), None);
    }
}
