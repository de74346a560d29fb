//! Arrays on the host, their twins on a device, and derivatives by differences.

use std::ops::{Index, IndexMut};

use fastrand::Rng;
use wycl::{DType, Device, Result, Tensor};

use crate::support::Outcome;

#[derive(Clone, Debug)]
pub struct Values {
    pub shape: Vec<usize>,
    pub data: Vec<f64>,
}

/// Every index of `shape`, in row-major order.
pub fn indices(shape: &[usize]) -> impl Iterator<Item = Vec<usize>> + use<> {
    let shape = shape.to_vec();
    (0..shape.iter().product()).map(move |mut rest: usize| {
        let mut index = shape.clone();
        for len in index.iter_mut().rev() {
            (*len, rest) = (rest % *len, rest / *len);
        }
        index
    })
}

impl Values {
    pub fn zeros(shape: &[usize]) -> Self {
        Self::from_fn(shape, || 0.0)
    }

    pub fn from_fn(shape: &[usize], value: impl FnMut() -> f64) -> Self {
        let data = std::iter::repeat_with(value).take(shape.iter().product());
        Self {
            shape: shape.into(),
            data: data.collect(),
        }
    }

    /// Odd multiples of 1/32 between -2 and 2, which every float type holds.
    pub fn random(seed: u64, shape: &[usize]) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self::from_fn(shape, || f64::from(2 * rng.i32(-32..32) + 1) / 32.0)
    }

    pub fn map(&self, function: impl Fn(f64) -> f64) -> Self {
        Self {
            shape: self.shape.clone(),
            data: self.data.iter().copied().map(function).collect(),
        }
    }

    pub fn position(&self, index: &[usize]) -> usize {
        (index.iter().zip(&self.shape)).fold(0, |position, (i, len)| position * len + i)
    }

    /// The gradient with respect to these values of `function`, if that of its result is `dy`.
    pub fn gradient(&self, dy: &Self, function: impl Fn(&Self) -> Self) -> Self {
        const STEP: f64 = 1e-5;
        let total = |position: usize, step: f64| -> f64 {
            let mut moved = self.clone();
            moved.data[position] += step;
            (function(&moved).data.iter().zip(&dy.data))
                .map(|(y, dy)| y * dy)
                .sum()
        };
        let slopes =
            (0..self.data.len()).map(|at| (total(at, STEP) - total(at, -STEP)) / (2.0 * STEP));
        Self {
            shape: self.shape.clone(),
            data: slopes.collect(),
        }
    }
}

impl Index<&[usize]> for Values {
    type Output = f64;

    fn index(&self, index: &[usize]) -> &f64 {
        &self.data[self.position(index)]
    }
}

impl IndexMut<&[usize]> for Values {
    fn index_mut(&mut self, index: &[usize]) -> &mut f64 {
        let position = self.position(index);
        &mut self.data[position]
    }
}

/// Where and how operands are stored.
pub struct Place {
    pub device: Device,
    pub dtype: DType,
    /// Whether the axes are in reverse order, and the first goes backwards in steps of two, among NaNs.
    is_scrambled: bool,
}

impl Place {
    pub fn new(device: &Device, dtype: DType, is_scrambled: bool) -> Self {
        Self {
            device: device.clone(),
            dtype,
            is_scrambled,
        }
    }

    pub fn put(&self, values: &Values) -> Result<Tensor> {
        self.put_as(self.dtype, values)
    }

    pub fn put_as(&self, dtype: DType, values: &Values) -> Result<Tensor> {
        let narrow: Vec<_> = values.data.iter().map(|&value| value as f32).collect();
        let plain = Tensor::from_slice(&self.device, &narrow, &values.shape)?.cast(dtype)?;
        let Some(&first) = values.shape.first().filter(|_| self.is_scrambled) else {
            return Ok(plain);
        };
        let mut shape = values.shape.clone();
        shape[0] = 2 * first + 1;
        shape.reverse();
        let storage = Tensor::zeros(&self.device, dtype, &shape)?;
        storage.fill(if dtype.is_float() { f64::NAN } else { 1.0 })?;
        let order: Vec<_> = (0..shape.len()).rev().collect();
        let view = storage.permute(&order)?.slice(0, 1..)?.step_by(0, -2)?;
        plain.copy_to(&view).map(|_| view)
    }

    /// Asserts that `result` has `expected`, to the precision of the type and the size of the values.
    pub fn expect(&self, what: &str, result: &Tensor, expected: &Values) -> Outcome {
        assert_eq!(result.shape(), expected.shape, "{what}");
        let actual: Vec<f64> = match result.dtype() {
            DType::F64 => result.to_vec()?,
            _ => (result.cast(DType::F32)?.to_vec::<f32>()?.into_iter())
                .map(f64::from)
                .collect(),
        };
        let precision = match self.dtype {
            DType::F16 => 2e-3,
            DType::BF16 => 2e-2,
            DType::F32 => 1e-5,
            _ => 2e-8,
        };
        let finite = expected.data.iter().filter(|value| value.is_finite());
        let tolerance = precision * finite.fold(1e-2, |size: f64, value| size.max(value.abs()));
        for (position, (&a, &b)) in actual.iter().zip(&expected.data).enumerate() {
            assert!(
                a == b || a.is_nan() && b.is_nan() || (a - b).abs() <= tolerance,
                "{what}, {result:?}, scrambled: {}: element {position} is {a}, not {b}",
                self.is_scrambled
            );
        }
        Ok(())
    }
}
