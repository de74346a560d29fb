//! Runs an operation on a device and as plain serial loops, and compares all of the memory.
//!
//! Float inputs are chosen so that every partial result is exact in any order.

use fastrand::Rng;
use wycl::{DType, Device, Scan, ScanOp, Tensor};

use super::layout::Layout;
use super::numbers::{self, from_float, integer_range, is_same_number, to_float, to_integer, wrap};
use crate::support::{Outcome, Stop};

/// Elements after the last operand, which must stay as they are.
const MARGIN: usize = 5;

#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Fill(u64),
    Copy,
    Scan {
        op: ScanOp,
        exclusive: bool,
        axis: usize,
    },
    Matmul,
}

impl Operation {
    pub fn running_sum(axis: usize) -> Self {
        Self::Scan {
            op: ScanOp::Sum,
            exclusive: false,
            axis,
        }
    }

    /// The element at `index` of a storage with `len` of them.
    fn input(self, rng: &mut Rng, dtype: DType, index: usize, len: usize) -> u64 {
        let op = match self {
            Self::Fill(_) | Self::Copy => return wrap(dtype, rng.u64(..)),
            Self::Scan { op, .. } => op,
            Self::Matmul => ScanOp::Sum,
        };
        // The spread grows, so that a running minimum or maximum keeps changing.
        let spread = (2.0 * rng.f64() - 1.0) * (index + 1) as f64 / len as f64;
        match (op, dtype.is_float()) {
            (ScanOp::Sum, true) => from_float(dtype, rng.i32(-3..=3).into()),
            (ScanOp::Sum, false) => wrap(dtype, rng.u64(..)),
            (ScanOp::Product, true) => from_float(dtype, if rng.bool() { 1.0 } else { -1.0 }),
            // Odd factors never reach zero.
            (ScanOp::Product, false) => wrap(dtype, rng.u64(..) | 1),
            (_, true) if rng.usize(..2 * len) == 0 => from_float(dtype, f64::NAN),
            (_, true) => from_float(dtype, 1e4 * spread),
            (_, false) => {
                let (least, greatest) = integer_range(dtype);
                let half = (greatest - least) / 2;
                wrap(
                    dtype,
                    (least + half + (spread * half as f64) as i128) as u64 ^ rng.u64(..2),
                )
            }
        }
    }

    fn submit(self, operands: &[Tensor]) -> wycl::Result<wycl::Event> {
        let dst = &operands[0];
        match self {
            Self::Fill(bits) => numbers::fill(dst, bits),
            Self::Copy => operands[1].copy_to(dst),
            Self::Scan {
                op,
                exclusive: false,
                axis,
            } => operands[1].scan_into(Scan::inclusive(op).axis(axis), dst),
            Self::Scan {
                op,
                exclusive: true,
                axis,
            } => operands[1].scan_into(Scan::exclusive(op).axis(axis), dst),
            Self::Matmul => operands[1].matmul_into(&operands[2], dst),
        }
    }

    /// The result in row-major order, from the inputs in that order.
    fn compute(self, dtype: DType, layouts: &[Layout], inputs: &[Vec<u64>]) -> Vec<u64> {
        let shape = &layouts[0].shape;
        let count = shape.iter().product();
        match self {
            _ if count == 0 => Vec::new(),
            Self::Fill(bits) => vec![wrap(dtype, bits); count],
            Self::Copy => inputs[0].clone(),
            Self::Scan {
                op,
                exclusive,
                axis,
            } => {
                let (len, step) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
                let mut result = inputs[0].clone();
                for first in (0..count).filter(|index| index / step % len == 0) {
                    let mut running = Running::new(dtype, op);
                    for element in result[first..].iter_mut().step_by(step).take(len) {
                        let before = running.bits();
                        running.include(*element);
                        *element = if exclusive { before } else { running.bits() };
                    }
                }
                result
            }
            Self::Matmul => {
                let last = shape.len() - 1;
                let sizes = [shape[last - 1], shape[last], layouts[1].shape[last]];
                if dtype.is_float() {
                    let [a, b] = [0, 1].map(|i| {
                        inputs[i]
                            .iter()
                            .map(|&bits| to_float(dtype, bits))
                            .collect::<Vec<_>>()
                    });
                    let sums = product(&a, &b, sizes, count, |sum, x, y| sum + x * y);
                    sums.map(|sum| from_float(dtype, sum)).collect()
                } else {
                    let sums = product(&inputs[0], &inputs[1], sizes, count, |sum, x, y| {
                        sum.wrapping_add(x.wrapping_mul(y))
                    });
                    sums.map(|sum| wrap(dtype, sum)).collect()
                }
            }
        }
    }
}

/// The `count` results of multiplying stacks of row-major matrices.
pub fn product<T: Copy + Default>(
    a: &[T],
    b: &[T],
    [m, n, k]: [usize; 3],
    count: usize,
    add_product: impl Fn(T, T, T) -> T,
) -> impl Iterator<Item = T> {
    (0..count).map(move |index| {
        let (row, column) = (index / n, index / (m * n) * k * n + index % n);
        (0..k).fold(T::default(), |sum, i| {
            add_product(sum, a[row * k + i], b[column + i * n])
        })
    })
}

/// The state of a serial scan. Only the field that suits the type counts.
struct Running {
    dtype: DType,
    op: ScanOp,
    integer: i128,
    float: f64,
}

impl Running {
    fn new(dtype: DType, op: ScanOp) -> Self {
        let (least, greatest) = integer_range(dtype);
        let (integer, float) = match op {
            ScanOp::Sum => (0, 0.0),
            ScanOp::Product => (1, 1.0),
            ScanOp::Min => (greatest, f64::INFINITY),
            _ => (least, f64::NEG_INFINITY),
        };
        Self {
            dtype,
            op,
            integer,
            float,
        }
    }

    fn include(&mut self, bits: u64) {
        let (integer, float) = (to_integer(self.dtype, bits), to_float(self.dtype, bits));
        let has_nan = float.is_nan() || self.float.is_nan();
        (self.integer, self.float) = match self.op {
            ScanOp::Sum => (self.integer.wrapping_add(integer), self.float + float),
            ScanOp::Product => (self.integer.wrapping_mul(integer), self.float * float),
            ScanOp::Min => (self.integer.min(integer), self.float.min(float)),
            _ => (self.integer.max(integer), self.float.max(float)),
        };
        if has_nan {
            self.float = f64::NAN;
        }
    }

    fn bits(&self) -> u64 {
        if self.dtype.is_float() {
            from_float(self.dtype, self.float)
        } else {
            wrap(self.dtype, self.integer as u64)
        }
    }
}

/// Checks `operation` on random data. The first of `layouts` is the output's.
pub fn check(device: &Device, dtype: DType, operation: Operation, layouts: &[Layout]) -> Outcome {
    let mut lens = [MARGIN; 3];
    for layout in layouts {
        let end = layout
            .positions()
            .into_iter()
            .max()
            .unwrap_or(layout.offset)
            + 1
            + MARGIN;
        lens[layout.storage] = end.max(lens[layout.storage]);
    }
    let mut rng = Rng::with_seed(lens[0] as u64);
    let random = |&len: &usize| {
        (0..len)
            .map(|index| operation.input(&mut rng, dtype, index, len))
            .collect()
    };
    let storages: Vec<Vec<u64>> = lens.iter().map(random).collect();
    check_on(device, dtype, operation, layouts, storages)
}

/// Checks `operation` on `storages` with the given contents.
pub fn check_on(
    device: &Device,
    dtype: DType,
    operation: Operation,
    layouts: &[Layout],
    mut storages: Vec<Vec<u64>>,
) -> Outcome {
    let fail =
        |what: String| Stop::Fail(format!("{operation:?} of {dtype} on {layouts:?}: {what}"));
    let run = || {
        let wholes = storages
            .iter()
            .map(|storage| numbers::upload(device, dtype, storage));
        let wholes = wholes.collect::<wycl::Result<Vec<_>>>()?;
        let view = |layout: &Layout| {
            wholes[layout.storage].as_strided(&layout.shape, &layout.strides, layout.offset)
        };
        operation.submit(&layouts.iter().map(view).collect::<wycl::Result<Vec<_>>>()?)?;
        wholes
            .iter()
            .map(numbers::download)
            .collect::<wycl::Result<Vec<_>>>()
    };
    let results = run().map_err(|error| fail(error.to_string()))?;

    let gather = |layout: &Layout| {
        layout
            .positions()
            .iter()
            .map(|&at| storages[layout.storage][at])
            .collect()
    };
    let inputs: Vec<_> = layouts[1..].iter().map(gather).collect();
    let is_arithmetic = matches!(operation, Operation::Scan { .. } | Operation::Matmul);
    for (at, bits) in layouts[0]
        .positions()
        .into_iter()
        .zip(operation.compute(dtype, layouts, &inputs))
    {
        let got = results[layouts[0].storage][at];
        storages[layouts[0].storage][at] = if is_arithmetic && is_same_number(dtype, got, bits) {
            got
        } else {
            bits
        };
    }
    for (storage, (got, expected)) in results.iter().zip(&storages).enumerate() {
        if let Some(at) = (0..expected.len()).find(|&at| got[at] != expected[at]) {
            return Err(fail(format!(
                "storage {storage} has {:#x} at {at}, not {:#x}",
                got[at], expected[at]
            )));
        }
    }
    Ok(())
}
