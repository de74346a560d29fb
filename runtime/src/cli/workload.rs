//! The four kernels on known data, and checks of their results that use no device.

use std::fmt::Display;
use std::time::Duration;

use crate::error::{Result, ensure};
use crate::{Buffer, DType, Event, Number, Queue, Scan, ScanOp, Tensor};

/// A device that takes longer has hung.
const PATIENCE: Duration = Duration::from_secs(300);
const FILL_VALUE: i32 = 0x0123_4567;
/// Up to here the entries of a product stay below 2048, and so are exact in `f16`.
pub(super) const MAX_HALF_SIDE: u64 = 4096;

#[derive(Clone, Copy)]
pub(super) enum Operation {
    Fill,
    Copy,
    Scan,
    Matmul,
    /// Only for tuning.
    HalfMatmul,
}

impl Operation {
    pub const ALL: [Self; 4] = [Self::Fill, Self::Copy, Self::Scan, Self::Matmul];

    pub fn name(self) -> &'static str {
        match self {
            Self::Fill => "fill",
            Self::Copy => "copy",
            Self::Scan => "scan",
            Self::Matmul => "matmul",
            Self::HalfMatmul => "matmul of f16",
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Sizes {
    pub elements: usize,
    pub side: usize,
}

pub(super) struct Workload {
    operation: Operation,
    inputs: Vec<Tensor>,
    result: Tensor,
}

/// Item `index` of the input data.
fn noise(index: usize) -> i32 {
    let mixed = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32) as i32
}

/// An entry of the first or second factor: a small integer, so that products are exact in f32.
fn entry(factor: usize, index: usize) -> i32 {
    noise(2 * index + factor) % 4
}

fn tensor<T: Number>(queue: &Queue, shape: &[usize], item: impl Fn(usize) -> T) -> Result<Tensor> {
    let buffer = Buffer::<T>::new(shape.iter().product::<usize>())?;
    for (index, slot) in buffer.host_read_write()?.iter_mut().enumerate() {
        *slot = item(index);
    }
    Tensor::from_buffer(queue, &buffer)?.reshape(shape)
}

impl Workload {
    pub fn new(queue: &Queue, operation: Operation, sizes: Sizes) -> Result<Self> {
        let (line, square) = ([sizes.elements], [sizes.side; 2]);
        let matrix = |factor| tensor(queue, &square, |index| entry(factor, index) as f32);
        let inputs = match operation {
            Operation::Fill => vec![],
            Operation::Copy | Operation::Scan => vec![tensor(queue, &line, noise)?],
            Operation::Matmul => vec![matrix(0)?, matrix(1)?],
            Operation::HalfMatmul => {
                vec![matrix(0)?.cast(DType::F16)?, matrix(1)?.cast(DType::F16)?]
            }
        };
        let result = match operation {
            Operation::Matmul | Operation::HalfMatmul => {
                Tensor::zeros(queue, inputs[0].dtype(), &square)?
            }
            _ => Tensor::zeros(queue, DType::I32, &line)?,
        };
        Ok(Self {
            operation,
            inputs,
            result,
        })
    }

    /// Submits the operation `repeats` times and waits.
    pub fn run(&self, repeats: u32) -> Result<()> {
        let (inputs, result) = (&self.inputs, &self.result);
        let mut last = Event::default();
        for _ in 0..repeats {
            last = match self.operation {
                Operation::Fill => result.fill(FILL_VALUE),
                Operation::Copy => inputs[0].copy_to(result),
                Operation::Scan => inputs[0].scan_into(Scan::inclusive(ScanOp::Sum), result),
                Operation::Matmul | Operation::HalfMatmul => {
                    inputs[0].matmul_into(&inputs[1], result)
                }
            }?;
        }
        let ended = last.wait_timeout(PATIENCE);
        result.queue().throw_asynchronous().and(ended)
    }

    pub fn verify(&self) -> Result<()> {
        match self.operation {
            Operation::Matmul | Operation::HalfMatmul => {
                let result = match self.result.dtype() {
                    DType::F32 => self.result.clone(),
                    _ => self.result.cast(DType::F32)?,
                };
                check_product(&result.buffer()?.host_read()?, result.shape()[0])
            }
            operation => check_line(operation, &self.result.buffer()?.host_read()?),
        }
    }
}

fn check_line(operation: Operation, found: &[i32]) -> Result<()> {
    let mut sum = 0i32;
    let expected = (0..).map(|index| match operation {
        Operation::Fill => FILL_VALUE,
        Operation::Scan => {
            sum = sum.wrapping_add(noise(index));
            sum
        }
        _ => noise(index),
    });
    compare(operation, "element", found.iter().copied(), expected)
}

/// Freivalds' check: `C v = A (B v)`. No weight in `v` is zero, so one wrong entry always shows.
fn check_product(found: &[f32], side: usize) -> Result<()> {
    let times = |matrix: &dyn Fn(usize) -> f64, vector: &[f64]| -> Vec<f64> {
        let row = |row: usize| (0..side).map(|k| matrix(row * side + k) * vector[k]).sum();
        (0..side).map(row).collect()
    };
    let weights: Vec<_> = (0..side).map(|k| ((noise(k) % 1024) | 1).into()).collect();
    let inner = times(&|index| entry(1, index).into(), &weights);
    let expected = times(&|index| entry(0, index).into(), &inner);
    let found = times(&|index| found[index].into(), &weights);
    compare(Operation::Matmul, "the checksum of row", found, expected)
}

fn compare<T: PartialEq + Display>(
    operation: Operation,
    item: &str,
    found: impl IntoIterator<Item = T>,
    expected: impl IntoIterator<Item = T>,
) -> Result<()> {
    for (index, (found, expected)) in found.into_iter().zip(expected).enumerate() {
        ensure!(
            found == expected,
            Runtime,
            "{} gave a wrong result: {item} {index} is {found}, not {expected}",
            operation.name()
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_wrong_element_fails_the_self_test() {
        let input: Vec<_> = (0..50).map(noise).collect();
        let sum = |end: usize| input[..=end].iter().map(|&it| i64::from(it)).sum::<i64>() as i32;
        for (operation, mut result) in [
            (Operation::Fill, vec![FILL_VALUE; 50]),
            (Operation::Copy, input.clone()),
            (Operation::Scan, (0..50).map(sum).collect()),
        ] {
            check_line(operation, &result).unwrap();
            result[49] ^= 1;
            let error = check_line(operation, &result).unwrap_err();
            assert!(error.to_string().contains("element 49"), "{error}");
        }
    }

    #[test]
    fn any_wrong_entry_of_a_product_fails_the_self_test() {
        let term = |at: usize, k| entry(0, at / 7 * 7 + k) * entry(1, k * 7 + at % 7);
        let product: Vec<_> = (0..49)
            .map(|at| (0..7).map(|k| term(at, k)).sum::<i32>() as f32)
            .collect();
        check_product(&product, 7).unwrap();
        for at in 0..49 {
            for error in [1.0, f32::NAN] {
                let mut wrong = product.clone();
                wrong[at] += error;
                assert!(check_product(&wrong, 7).is_err(), "entry {at}");
            }
        }
    }
}
