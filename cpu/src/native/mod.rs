//! Native loops for the hot built-in operations.
//!
//! Other threads may use the bytes between a view's elements, so all access is through raw pointers.

mod copy;
mod element;
mod elementwise;
mod fill;
mod layout;
mod matmul;
mod products;
mod reduce;
mod scan;
mod strips;
mod sweeps;

pub(crate) use copy::copy;
pub(crate) use elementwise::{elementwise, is_native};
pub(crate) use fill::fill;
pub(crate) use layout::Array;
pub(crate) use matmul::matmul;
pub(crate) use reduce::{is_native_reduction, reduce};
pub(crate) use scan::scan;

/// Evaluates `$body` with `$word` as the unsigned type of `$width` bytes.
macro_rules! with_word {
    ($width:expr, $word:ident => $body:expr) => {
        with_word!($width, $word => $body; 1 u8, 2 u16, 4 u32, 8 u64, _ u128)
    };
    ($width:expr, $word:ident => $body:expr; $($size:tt $type:ty),*) => {
        match $width {
            $($size => {
                type $word = $type;
                $body
            })*
        }
    };
}
use with_word;
