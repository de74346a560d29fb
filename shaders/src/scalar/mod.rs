//! The scalar library: conversions and elementwise functions of every type, in WGSL.
//!
//! A kernel calls them by name, such as `add_i64` or `f32_from_u8`, and [`link`] appends what it
//! needs from the files under `wgsl/scalar`.

mod convert;
mod functions;
mod library;
mod link;
mod parse;
#[cfg(test)]
mod tests;

pub use functions::{Binary, Function, Signature, Unary};
pub use link::link;
pub use parse::parse;

use crate::DType;

/// The WGSL type that holds a value of `dtype`, on every device.
pub(crate) const fn value_type(dtype: DType) -> &'static str {
    match dtype {
        DType::Bool => "bool",
        DType::I8 | DType::I16 | DType::I32 => "i32",
        DType::U8 | DType::U16 | DType::U32 => "u32",
        DType::I64 | DType::U64 => "vec2u",
        DType::F16 | DType::BF16 | DType::F32 => "f32",
        DType::F64 => "f64",
        DType::C64 => "vec2f",
        DType::C128 => "vec2<f64>",
    }
}

/// The WGSL type that `from_bits_*` takes and `to_bits_*` gives.
pub(crate) const fn bits_type(dtype: DType) -> &'static str {
    match dtype.size() {
        16 => "vec4u",
        8 => "vec2u",
        _ => "u32",
    }
}

/// The type that `dtype` is computed in. Converting the result back gives what `dtype`'s own
/// function would, except for `nextafter`.
pub const fn carrier(dtype: DType) -> DType {
    match dtype {
        DType::I8 | DType::I16 => DType::I32,
        DType::U8 | DType::U16 => DType::U32,
        DType::F16 | DType::BF16 => DType::F32,
        _ => dtype,
    }
}
