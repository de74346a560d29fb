//! Products of any types, by way of the matmul kernels where those do not take the type.

use wycl_shaders::{Aspect, Binary, DType, Unary};

use super::elementwise::promote;
use super::layout::Shape;
use super::ops::Product;
use super::{Statistic, Tensor};
use crate::error::{Result, axis_error, ensure};
use crate::queue::Event;

/// The products that a device without 64-bit integers holds at a time.
const PRODUCTS_AT_ONCE: usize = 1 << 22;

impl Tensor {
    fn has_matmul_kernel(&self) -> bool {
        match self.dtype {
            DType::I64 | DType::U64 => self.device().has(Aspect::Int64),
            dtype => super::ops::is_plain(dtype),
        }
    }

    /// A new tensor with the matrix product, by NumPy's rules: leading axes are batches and
    /// broadcast, and an operand with one axis is a vector. Transposed views need no copy.
    pub fn matmul(&self, other: &Self) -> Result<Self> {
        let dtype = promote("matmul", &[self.into(), other.into()])?.1;
        let (a, b) = (self.in_dtype(dtype)?, other.in_dtype(dtype)?);
        let product = Product::new(&a, &b)?;
        let out = self.blank(dtype, &product.shape)?;
        match dtype {
            _ if a.has_matmul_kernel() => drop(self.submit(|group| product.write_to(group, &out))?),
            // A sum of ones never rounds to zero.
            DType::Bool | DType::BF16 => {
                drop(out.assign(&a.cast(DType::F32)?.matmul(&b.cast(DType::F32)?)?)?)
            }
            DType::C64 | DType::C128 => {
                let dense = |x: &Self| {
                    x.parts()
                        .map(|part| part.copy())
                        .collect::<Result<Vec<_>>>()
                };
                let (a, b) = (dense(&a)?, dense(&b)?);
                for (swap, (part, function)) in
                    out.parts().zip([Binary::Subtract, Binary::Add]).enumerate()
                {
                    Self::binary_into(
                        function,
                        &a[0].matmul(&b[swap])?,
                        &a[1].matmul(&b[1 - swap])?,
                        &part,
                    )?;
                }
            }
            _ => product.sum_elementwise(&out)?,
        }
        Ok(out)
    }

    /// As [`Tensor::matmul`], into `dst`, which may overlap the operands.
    pub fn matmul_into(&self, other: &Self, dst: &Self) -> Result<Event> {
        if self.has_matmul_kernel() && [other.dtype, dst.dtype] == [self.dtype; 2] {
            return self.submit(|group| group.matmul(self, other, dst));
        }
        self.matmul(other)?.deliver("matmul", dst)
    }

    /// The sums of products over pairs of axes, one of each tensor. The other axes follow each other.
    pub fn tensordot(&self, other: &Self, axes: &[[usize; 2]]) -> Result<Self> {
        let mut shape = Shape::new();
        let mut matrix = |x: &Self, side: usize| {
            let summed: Shape = axes
                .iter()
                .map(|pair| x.layout.check_axis(pair[side]))
                .collect::<Result<_>>()?;
            let kept: Shape = (0..x.shape().len())
                .filter(|axis| !summed.contains(axis))
                .collect();
            let size = |axes: &Shape| axes.iter().map(|&axis| x.shape()[axis]).product();
            shape.extend(kept.iter().map(|&axis| x.shape()[axis]));
            x.permute(&[&kept[..], &summed].concat())?
                .reshape_or_copy(&[size(&kept), size(&summed)])
        };
        let (a, b) = (matrix(self, 0)?, matrix(other, 1)?);
        ensure!(
            axes.iter()
                .all(|&[left, right]| self.shape()[left] == other.shape()[right]),
            Invalid,
            "the axes {axes:?} of the shapes {:?} and {:?} differ in length",
            self.shape(),
            other.shape()
        );
        a.matmul(&b.transpose()?)?.reshape(&shape)
    }

    /// The sums along the last axis of its conjugate times `other`. The other axes broadcast.
    pub fn vecdot(&self, other: &Self) -> Result<Self> {
        let [Some(left), Some(right)] = [self, other].map(|x| x.shape().len().checked_sub(1))
        else {
            return Err(axis_error!("vecdot needs operands with at least one axis"));
        };
        let rows = if self.dtype.is_complex() {
            &self.unary(Unary::Conj)?
        } else {
            self
        };
        let products = rows
            .insert_axis(left)?
            .matmul(&other.insert_axis(right + 1)?)?;
        let rank = products.shape().len();
        products.remove_axes(&[rank - 2, rank - 1])
    }
}

impl Product {
    /// Adds the product to `out`, which holds zeros, with no matmul kernel.
    fn sum_elementwise(&self, out: &Tensor) -> Result<()> {
        let rank = self.a.shape().len();
        let (a, b, k) = (
            self.a.insert_axis(rank)?,
            self.b.insert_axis(rank - 2)?,
            rank - 1,
        );
        let (len, step) = (a.shape()[k], (PRODUCTS_AT_ONCE / out.len().max(1)).max(1));
        out.fill(0)?;
        for start in (0..len).step_by(step) {
            let part = |x: &Tensor| x.slice(k, start..len.min(start + step));
            let products = Tensor::binary(Binary::Multiply, &part(&a)?, &part(&b)?)?;
            let sums = products
                .reduce(Statistic::Sum(None), &[k])?
                .reshape(out.shape())?;
            Tensor::binary_into(Binary::Add, out, &sums, out)?;
        }
        Ok(())
    }
}
