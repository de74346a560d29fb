//! The types that buffers and tensors hold.

use std::any::type_name;

use bytemuck::Pod;
use half::f16;
use wycl_shaders::DType;
use wycl_wgsl::ElementType;

use crate::error::{Result, error};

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
pub trait Number: Element + std::fmt::Debug + sealed::Widen {
    /// The type as a value.
    const DTYPE: DType;
}

mod sealed {
    /// Any [`Number`](super::Number) without loss.
    #[derive(Clone, Copy)]
    pub enum Wide {
        Int(i128),
        Float(f64),
    }

    pub trait Widen: Sized {
        fn widen(self) -> Wide;
        /// Floats round; an integer must hold the value exactly.
        fn narrow(value: Wide) -> Option<Self>;
    }
}

use sealed::{Wide, Widen};

macro_rules! numbers {
    (integers: $($int:ty => $int_dtype:ident),*; floats: $($float:ty => $float_dtype:ident by $round:expr),*) => {
        $(impl Widen for $int {
            fn widen(self) -> Wide {
                Wide::Int(self.into())
            }

            fn narrow(value: Wide) -> Option<Self> {
                match value {
                    Wide::Int(value) => value.try_into().ok(),
                    Wide::Float(value) => (value as i128).try_into().ok().filter(|_| value.fract() == 0.0),
                }
            }
        })*
        $(impl Widen for $float {
            fn widen(self) -> Wide {
                Wide::Float(self.into())
            }

            fn narrow(value: Wide) -> Option<Self> {
                Some($round(match value {
                    Wide::Int(value) => value as f64,
                    Wide::Float(value) => value,
                }))
            }
        })*
        numbers!(@all $($int => $int_dtype,)* $($float => $float_dtype,)*);
    };
    (@all $($number:ty => $dtype:ident,)*) => {
        $(impl Number for $number {
            const DTYPE: DType = DType::$dtype;
        })*

        /// The number type of `T`, if it is a number or an array of numbers.
        fn scalar_of<T>() -> Option<DType> {
            let name = innermost_name::<T>();
            $(if name == type_name::<$number>() {
                return Some(DType::$dtype);
            })*
            None
        }

        fn pattern_of(value: Wide, dtype: DType) -> Option<[u8; 16]> {
            match dtype {
                $(DType::$dtype => <$number>::narrow(value).map(|value| pattern(bytemuck::bytes_of(&value))),)*
                _ => None,
            }
        }
    };
}

numbers! {
    integers: i8 => I8, u8 => U8, i16 => I16, u16 => U16, i32 => I32, u32 => U32, i64 => I64, u64 => U64;
    floats: f16 => F16 by f16::from_f64, f32 => F32 by |value| value as f32, f64 => F64 by |value| value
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
pub(crate) fn convert<T: Number>(value: T, dtype: DType) -> Result<[u8; 16]> {
    if T::DTYPE == dtype {
        return Ok(pattern(bytemuck::bytes_of(&value)));
    }
    pattern_of(value.widen(), dtype)
        .ok_or_else(|| error!(Invalid, "{dtype} cannot hold the value {value:?}"))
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
