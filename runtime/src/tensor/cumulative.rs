//! Running sums and products of every type, also of those that the scan kernels do not take.

use wycl_shaders::{Binary, DType, ScanOp};

use super::layout::Shape;
use super::ops::is_plain;
use super::statistics::{accumulator, total_dtype};
use super::{Scan, Tensor};
use crate::error::{Result, type_error};

impl Tensor {
    /// Running sums or products along `axis`, in `dtype` or the type that [`Statistic::Sum`] has.
    /// With `include_initial`, the identity comes first.
    ///
    /// [`Statistic::Sum`]: super::Statistic::Sum
    pub fn cumulative(
        &self,
        op: ScanOp,
        axis: usize,
        dtype: Option<DType>,
        include_initial: bool,
    ) -> Result<Self> {
        if !matches!(op, ScanOp::Sum | ScanOp::Product) {
            return Err(type_error!(
                "cumulative takes a sum or a product; `scan` takes {op:?}"
            ));
        }
        let dtype = dtype.unwrap_or(total_dtype(self.dtype));
        self.device().check_dtype(dtype)?;
        let mut shape = Shape::from_slice(self.shape());
        let skipped = usize::from(include_initial);
        shape[self.layout.check_axis(axis)?] += skipped;
        let out = self.blank(dtype, &shape)?;
        if include_initial {
            out.slice(axis, ..1)?.fill(op == ScanOp::Product)?;
        }
        let body = out.slice(axis, skipped..)?;
        let scan = |op| Scan::inclusive(op).axis(axis);
        let source = if self.dtype == dtype && !dtype.is_complex() {
            self
        } else {
            body.assign(self).map(|_| &body)?
        };
        match (dtype, op) {
            (DType::Bool | DType::BF16, _) => {
                let op = if dtype == DType::Bool && op == ScanOp::Sum {
                    ScanOp::Max
                } else {
                    op
                };
                body.assign(&source.cast(accumulator(dtype))?.scan(scan(op))?)?;
            }
            (DType::C64 | DType::C128, ScanOp::Product) => {
                body.accumulate(Binary::Multiply, axis)?
            }
            _ => {
                for (source, body) in source.parts().zip(body.parts()) {
                    source.scan_into(scan(op), &body)?;
                }
            }
        }
        Ok(out)
    }

    /// As [`Tensor::cumulative`], into `dst`, which may overlap the tensor.
    pub(crate) fn cumulative_into(
        &self,
        op: ScanOp,
        axis: usize,
        dtype: Option<DType>,
        include_initial: bool,
        dst: &Self,
    ) -> Result<()> {
        let has_one_type = [dtype.unwrap_or(total_dtype(self.dtype)), dst.dtype] == [self.dtype; 2];
        let written = match has_one_type && is_plain(self.dtype) && !include_initial {
            true => self.scan_into(Scan::inclusive(op).axis(axis), dst),
            false => self
                .cumulative(op, axis, dtype, include_initial)?
                .deliver("the scan", dst),
        };
        written.map(drop)
    }

    /// Scans in place by an associative function. Each round doubles what an element has taken in.
    pub(crate) fn accumulate(&self, function: Binary, axis: usize) -> Result<()> {
        let len = self.shape()[self.layout.check_axis(axis)?];
        for reach in (0..usize::BITS)
            .map(|round| 1 << round)
            .take_while(|&reach| reach < len)
        {
            let (earlier, later) = (self.slice(axis, ..len - reach)?, self.slice(axis, reach..)?);
            Self::binary_into(function, &earlier, &later, &later)?;
        }
        Ok(())
    }
}
