//! Scans, reductions and loops that are programmed with snippets of WGSL, and what is built on them.
//!
//! A snippet sees the index `i`, the number of indices `N` (both `u32`), the arguments and the
//! preamble. Reading outside an array gives zero, and writing there does nothing.
//!
//! ```
//! use wycl::algorithms::GenericScan;
//! use wycl::{Device, Tensor};
//!
//! # fn main() -> wycl::Result<()> {
//! let scan = GenericScan::builder("i32")
//!     .arguments("src: array<i32>, dst: array<i32>")
//!     .input_expr("src[i]")
//!     .scan_expr("a + b")
//!     .neutral("0")
//!     .output_statement("dst[i] = item;")
//!     .build()?;
//! let src = Tensor::from_slice(&Device::select_default()?, &[3, 1, 4], &[3])?;
//! let dst = Tensor::zeros(src.queue(), src.dtype(), &[3])?;
//! scan.run([&src, &dst])?;
//! assert_eq!(dst.to_vec::<i32>()?, [3, 4, 8]);
//! # Ok(())
//! # }
//! ```

mod programs;
mod selection;

pub use programs::{
    Elementwise, ElementwiseBuilder, GenericScan, GenericScanBuilder, Reduction, ReductionBuilder,
};
pub use selection::{Predicate, copy_if, partition, remove_if, unique};

use crate::error::{Result, ensure};
use crate::tensor::Tensor;

fn check_vector(keys: &Tensor) -> Result<()> {
    ensure!(
        keys.shape().len() == 1,
        Invalid,
        "radix_sort takes a vector of keys, not the shape {:?}",
        keys.shape()
    );
    Ok(())
}

/// A vector of keys in order. Equal ones keep their order, both zeros are equal, and NaN is the greatest.
pub fn radix_sort(keys: &Tensor, descending: bool) -> Result<Tensor> {
    check_vector(keys)?;
    keys.sort(0, descending)
}

/// As [`radix_sort`], and `values` in the order of their keys.
pub fn radix_sort_pairs(
    keys: &Tensor,
    values: &Tensor,
    descending: bool,
) -> Result<(Tensor, Tensor)> {
    check_vector(keys)?;
    ensure!(
        keys.shape() == values.shape(),
        Invalid,
        "radix_sort takes a value for each of {} keys, not the shape {:?}",
        keys.len(),
        values.shape()
    );
    keys.sort_pairs(values, descending)
}
