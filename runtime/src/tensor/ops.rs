//! Fill, copy, scan and matmul on tensors.
//!
//! An output may overlap the inputs: the result is as if they had been read in full first.

use wycl_shaders::{DType, ScanOp, ScanSpec};

use super::Tensor;
use super::layout::{Shape, common_shape};
use crate::element::{Value, convert};
use crate::error::{Result, ensure, error, type_error};
use crate::op::Builtin;
use crate::queue::draft::Action;
use crate::queue::{CommandGroup, CommandKind, Event};

/// What [`Tensor::scan`] computes: running results along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Scan {
    op: ScanOp,
    exclusive: bool,
    axis: Option<usize>,
}

impl Scan {
    /// Item `i` combines the items up to and including `i`, along the last axis.
    pub fn inclusive(op: ScanOp) -> Self {
        Self {
            op,
            exclusive: false,
            axis: None,
        }
    }

    /// Item `i` combines the items before `i`, along the last axis. The first is the identity.
    pub fn exclusive(op: ScanOp) -> Self {
        Self {
            op,
            exclusive: true,
            axis: None,
        }
    }

    /// The same along `axis`.
    pub fn axis(self, axis: usize) -> Self {
        Self {
            axis: Some(axis),
            ..self
        }
    }
}

pub(super) fn check_same_dtype(operation: &str, a: &Tensor, b: &Tensor) -> Result<()> {
    if a.dtype != b.dtype {
        return Err(type_error!(
            "{operation} needs tensors of one type, not {} and {}",
            a.dtype,
            b.dtype
        ));
    }
    Ok(())
}

/// Whether the kernels of scan and matmul take `dtype`.
pub(super) fn is_plain(dtype: DType) -> bool {
    !matches!(dtype, DType::Bool | DType::BF16 | DType::C64 | DType::C128)
}

fn check_plain(operation: &str, dtype: DType, other: &str) -> Result<()> {
    match is_plain(dtype) {
        true => Ok(()),
        false => Err(type_error!(
            "{operation} does not take {dtype}; `{other}` does"
        )),
    }
}

pub(super) fn check_output(operation: &str, out: &Tensor, shape: &[usize]) -> Result<()> {
    ensure!(
        out.shape() == shape,
        Invalid,
        "{operation} gives the shape {shape:?}, but the output has {:?}",
        out.shape()
    );
    Ok(())
}

/// The operands of a product as stacks of matrices of one depth.
pub(super) struct Product {
    pub a: Tensor,
    pub b: Tensor,
    /// The shape of the result, without the axis that a vector operand would give it.
    pub shape: Shape,
    dropped_axes: [Option<usize>; 2],
}

impl Product {
    pub fn new(a: &Tensor, b: &Tensor) -> Result<Self> {
        check_same_dtype("matmul", a, b)?;
        let mismatch = |why| {
            error!(
                Invalid,
                "cannot multiply the shapes {:?} and {:?}: {why}",
                a.shape(),
                b.shape()
            )
        };
        let (mut left, mut right) = (a.layout.clone(), b.layout.clone());
        let (is_row, is_column) = (left.shape.len() == 1, right.shape.len() == 1);
        if is_row {
            left.insert_axis(0);
        }
        if is_column {
            right.insert_axis(1);
        }
        let ([left_batch @ .., m, k], [right_batch @ .., right_k, n]) =
            (&left.shape[..], &right.shape[..])
        else {
            return Err(mismatch("one has no axes"));
        };
        if k != right_k {
            return Err(mismatch("the inner sizes differ"));
        }
        let batch = common_shape(left_batch, right_batch)
            .ok_or_else(|| mismatch("the batch axes do not broadcast"))?;
        let stacked = |matrix: &[usize]| batch.iter().chain(matrix).copied().collect::<Shape>();
        let mut shape = batch.clone();
        shape.extend(
            [(*m, is_row), (*n, is_column)]
                .into_iter()
                .filter(|axis| !axis.1)
                .map(|axis| axis.0),
        );
        Ok(Self {
            a: a.with_layout(left.broadcast_to(&stacked(&[*m, *k]), a.dtype)?),
            b: b.with_layout(right.broadcast_to(&stacked(&[*k, *n]), b.dtype)?),
            shape,
            dropped_axes: [
                is_row.then_some(batch.len()),
                is_column.then_some(batch.len() + 1),
            ],
        })
    }

    pub fn write_to(&self, group: &mut CommandGroup, out: &Tensor) -> Result<()> {
        check_same_dtype("matmul", &self.a, out)?;
        check_plain("the matmul command", out.dtype, "Tensor::matmul")?;
        check_output("matmul", out, &self.shape)?;
        let mut dst = out.output()?;
        for axis in self.dropped_axes.into_iter().flatten() {
            dst.view.shape.insert(axis, 1);
            dst.view.strides.insert(axis, 0);
        }
        let (a, b) = (self.a.operand(false), self.b.operand(false));
        group.set(
            CommandKind::Matmul,
            Action::Builtin(Builtin::Matmul {
                dst,
                a,
                b,
                dtype: out.dtype,
            }),
        )
    }
}

impl CommandGroup {
    /// The command of [`Tensor::fill`].
    pub fn fill_tensor(&mut self, dst: &Tensor, value: impl Value) -> Result<()> {
        let fill = Builtin::Fill {
            dst: dst.output()?,
            pattern: convert(value, dst.dtype)?,
        };
        self.set(CommandKind::Fill, Action::Builtin(fill))
    }

    /// The command of [`Tensor::copy_to`].
    pub fn copy_tensor(&mut self, src: &Tensor, dst: &Tensor) -> Result<()> {
        check_same_dtype("copy", src, dst)?;
        let src = if src.shape() == dst.shape() {
            src.operand(false)
        } else {
            src.broadcast_to(dst.shape())?.operand(false)
        };
        self.set(
            CommandKind::Copy,
            Action::Builtin(Builtin::Copy {
                dst: dst.output()?,
                src,
            }),
        )
    }

    /// The command of [`Tensor::scan_into`].
    pub fn scan(&mut self, src: &Tensor, scan: Scan, dst: &Tensor) -> Result<()> {
        check_same_dtype("scan", src, dst)?;
        check_plain("scan", src.dtype, "Tensor::cumulative")?;
        check_output("scan", dst, src.shape())?;
        let axis = src
            .layout
            .check_axis(scan.axis.unwrap_or(src.shape().len().saturating_sub(1)))?;
        let spec = ScanSpec {
            dtype: src.dtype,
            op: scan.op,
            exclusive: scan.exclusive,
            axis,
        };
        self.set(
            CommandKind::Scan,
            Action::Builtin(Builtin::Scan {
                dst: dst.output()?,
                src: src.operand(false),
                spec,
            }),
        )
    }

    /// The command of [`Tensor::matmul_into`].
    pub fn matmul(&mut self, a: &Tensor, b: &Tensor, dst: &Tensor) -> Result<()> {
        Product::new(a, b)?.write_to(self, dst)
    }
}

impl Tensor {
    /// Sets every element to `value`. A float type rounds it; an integer type must hold it exactly.
    pub fn fill(&self, value: impl Value) -> Result<Event> {
        self.submit(|group| group.fill_tensor(self, value))
    }

    /// Copies the elements, broadcast if need be, to `dst`. The two may overlap.
    pub fn copy_to(&self, dst: &Self) -> Result<Event> {
        self.submit(|group| group.copy_tensor(self, dst))
    }

    /// A new contiguous tensor with a copy of the elements.
    pub fn copy(&self) -> Result<Self> {
        let out = self.blank(self.dtype, self.shape())?;
        self.copy_to(&out).map(|_| out)
    }

    /// The tensor itself if it is contiguous, else a copy that is.
    pub fn contiguous(&self) -> Result<Self> {
        if self.is_contiguous() {
            Ok(self.clone())
        } else {
            self.copy()
        }
    }

    pub(super) fn contiguous_as(&self, dtype: DType) -> Result<Self> {
        let out = self.blank(dtype, self.shape())?;
        out.assign(self).map(|_| out)
    }

    /// A new tensor with the running results. Integers wrap. The last bits of a float sum or
    /// product can differ between runs.
    pub fn scan(&self, scan: Scan) -> Result<Self> {
        let out = self.blank(self.dtype, self.shape())?;
        self.scan_into(scan, &out).map(|_| out)
    }

    /// As [`Tensor::scan`], into `dst`, which may be this tensor or overlap it.
    pub fn scan_into(&self, scan: Scan, dst: &Self) -> Result<Event> {
        self.submit(|group| group.scan(self, scan, dst))
    }
}
