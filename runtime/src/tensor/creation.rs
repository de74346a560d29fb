//! New tensors with regular contents.

use wycl_shaders::{Binary, DType, Kind, Unary};

use super::formula::{Formula, Terms};
use super::{Home, Tensor};
use crate::element::Value;
use crate::error::{Result, ensure, error, type_error};
use crate::queue::Queue;
use crate::scalar::Scalar;

/// `start + i * step` for each `i` below `len`, computed in `wide`.
fn progression(
    queue: &Queue,
    [start, step]: [Scalar; 2],
    len: usize,
    wide: DType,
    dtype: DType,
) -> Result<Tensor> {
    let mut formula = Formula::default();
    let position = formula.position();
    let position = formula.cast(position, wide);
    let distance = formula.with(Binary::Multiply, position, step)?;
    let value = formula.with(Binary::Add, distance, start)?;
    formula.cast(value, dtype);
    formula.generate(queue, &[len])
}

impl Tensor {
    /// A contiguous tensor with `value` everywhere.
    pub fn full(
        home: &impl Home,
        dtype: DType,
        shape: &[usize],
        value: impl Value,
    ) -> Result<Self> {
        let out = Self::zeros(home, dtype, shape)?;
        out.fill(value).map(|_| out)
    }

    /// The numbers from `start` in steps of `step`, up to but without `stop`.
    pub fn arange(
        home: &impl Home,
        dtype: DType,
        start: impl Into<Scalar>,
        stop: impl Into<Scalar>,
        step: impl Into<Scalar>,
    ) -> Result<Self> {
        let (queue, numbers) = (&home.queue()?, [start.into(), stop.into(), step.into()]);
        let [start, stop, step] = numbers;
        if numbers.iter().any(|number| number.kind() == Kind::Complex) {
            return Err(type_error!("arange takes no complex numbers"));
        }
        ensure!(step.parts().0 != 0.0, Invalid, "the step of arange is zero");
        let too_long = || {
            error!(
                Invalid,
                "{start} to {stop} in steps of {step} is no possible length"
            )
        };
        let whole = numbers.map(|number| number.whole().filter(|_| number.kind() <= Kind::Integer));
        let [Some(first), Some(end), Some(stride)] = whole else {
            let len = ((stop.parts().0 - start.parts().0) / step.parts().0).ceil();
            if len.is_nan() || len >= usize::MAX as f64 {
                return Err(too_long());
            }
            let step = if len > 1.0 { step } else { 0.into() };
            let wide = queue.device().default_dtype(Kind::Float);
            return progression(queue, [start, step], len as usize, wide, dtype);
        };
        let distance = end.checked_sub(first).ok_or_else(too_long)?;
        let len = match distance.signum() == stride.signum() {
            true => distance.unsigned_abs().div_ceil(stride.unsigned_abs()),
            false => 0,
        };
        let len = usize::try_from(len).map_err(|_| too_long())?;
        let Some(steps) = len.checked_sub(1) else {
            return Self::zeros(queue, dtype, &[0]);
        };
        let ends = [first, first + steps as i128 * stride];
        for end in ends {
            Scalar::Int(end).to_bytes(dtype)?;
        }
        if !dtype.is_integer() && ends.iter().any(|&end| i64::try_from(end).is_err()) {
            let wide = queue.device().default_dtype(Kind::Float);
            return progression(queue, [start, step], len, wide, dtype);
        }
        let (wide, wrapped): (_, fn(i128) -> Scalar) = match dtype.size() {
            ..=4 if dtype.is_integer() => (DType::I32, |value| (value as i32).into()),
            _ => (DType::I64, |value| (value as i64).into()),
        };
        progression(queue, [first, stride].map(wrapped), len, wide, dtype)
    }

    /// `len` evenly spaced numbers from `start` to `stop`, which is the last if `endpoint` is set.
    pub fn linspace(
        home: &impl Home,
        dtype: DType,
        start: impl Into<Scalar>,
        stop: impl Into<Scalar>,
        len: usize,
        endpoint: bool,
    ) -> Result<Self> {
        let (queue, start, stop) = (&home.queue()?, start.into(), stop.into());
        let steps = len.saturating_sub(endpoint.into()).max(1) as f64;
        let step = |from: f64, to: f64| match to - from {
            _ if len < 2 + usize::from(endpoint) => 0.0,
            distance if distance.is_finite() => distance / steps,
            _ => to / steps - from / steps,
        };
        let ((a, b), (c, d)) = (start.parts(), stop.parts());
        let step = match start.kind().max(stop.kind()) {
            Kind::Complex => Scalar::Complex(step(a, c), step(b, d)),
            _ => Scalar::Float(step(a, c)),
        };
        if step.kind() > dtype.kind().max(Kind::Float) {
            return Err(type_error!("{dtype} cannot hold complex numbers"));
        }
        let wide = queue.device().default_dtype(step.kind());
        if dtype.is_integer() {
            let floats = Self::linspace(queue, wide, start, stop, len, endpoint)?;
            return floats.unary(Unary::Floor)?.cast(dtype);
        }
        let out = progression(queue, [start, step], len, wide, dtype)?;
        if endpoint && len > 1 {
            out.slice(0, len - 1..)?.assign(stop)?;
        }
        Ok(out)
    }

    /// A matrix with ones on the diagonal `k`, which lies above the main one if `k` is positive.
    pub fn eye(
        home: &impl Home,
        dtype: DType,
        [rows, columns]: [usize; 2],
        k: isize,
    ) -> Result<Self> {
        let out = Self::full(home, dtype, &[rows, columns], 0)?;
        let (row, column) = (k.min(0).unsigned_abs(), k.max(0).unsigned_abs());
        let len = rows.saturating_sub(row).min(columns.saturating_sub(column));
        if len > 0 {
            out.as_strided(&[len], &[columns as isize + 1], row * columns + column)?
                .fill(1)?;
        }
        Ok(out)
    }

    /// A copy of each matrix with zeros above the diagonal `k`.
    pub fn tril(&self, k: isize) -> Result<Self> {
        self.triangle(Binary::LessEqual, k)
    }

    /// A copy of each matrix with zeros below the diagonal `k`.
    pub fn triu(&self, k: isize) -> Result<Self> {
        self.triangle(Binary::GreaterEqual, k)
    }

    fn triangle(&self, keeps: Binary, k: isize) -> Result<Self> {
        let &[.., rows, columns] = self.shape() else {
            return Err(error!(
                Invalid,
                "the shape {:?} holds no matrix",
                self.shape()
            ));
        };
        let count = |len| Self::arange(&self.queue, DType::I64, 0, len, 1);
        let (rows, columns) = (count(rows)?.insert_axis(1)?, count(columns)?);
        let mut formula = Formula::default();
        let [x, row, column] = [self, &rows, &columns].map(|tensor| formula.tensor(tensor));
        let diagonal = formula.binary(Binary::Subtract, column, row);
        let is_kept = formula.with(keeps, diagonal, k as i64)?;
        let zero = formula.scalar(0, self.dtype)?;
        formula.select(is_kept, x, zero);
        formula.evaluate()
    }
}
