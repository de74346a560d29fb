//! Seeded random numbers, made on the device.

use std::f64::consts::TAU;
use std::ops::Range;

use wycl_shaders::scalar::carrier;
use wycl_shaders::{Binary, DType, Step, Unary};

use super::formula::{Formula, Term, Terms};
use super::{Home, Tensor};
use crate::error::{Result, ensure, type_error};
use crate::scalar::Scalar;

/// A stream of random numbers: Philox4x32-10, with the seed as its key and one block for each draw.
///
/// The draws depend on the seed and on how many came before, not on the device. A graph that has
/// recorded some gives the same ones at every replay.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Random {
    seed: u64,
    counter: u64,
}

/// The bits of precision of a float type.
fn digits(dtype: DType) -> Result<u32> {
    match dtype {
        DType::BF16 => Ok(8),
        DType::F16 => Ok(11),
        DType::F32 => Ok(24),
        DType::F64 => Ok(53),
        _ => Err(type_error!(
            "random fractions need a float type, not {dtype}"
        )),
    }
}

/// The terms of a formula that draws.
struct Draws {
    formula: Formula<'static>,
    counter: Term,
    seed: Term,
    bound: Term,
}

impl Draws {
    fn next(&mut self) -> Term {
        let step = Step::Random(self.counter, self.seed, self.bound);
        self.formula.expression().push(step, DType::U64)
    }
}

impl Random {
    /// The stream of `seed`, from its start.
    pub fn new(seed: u64) -> Self {
        Self { seed, counter: 0 }
    }

    /// The stream of `seed` after `counter` draws.
    pub(crate) fn at(seed: u64, counter: u64) -> Self {
        Self { seed, counter }
    }

    /// The arguments of [`Random::at`] that give this stream.
    pub(crate) fn state(&self) -> (u64, u64) {
        (self.seed, self.counter)
    }

    /// A tensor of `value`, whose draws lie below `bound`. It may make `draws` for each element.
    fn generate(
        &mut self,
        (home, dtype, shape): (&impl Home, DType, &[usize]),
        (bound, draws): (u64, u64),
        value: impl FnOnce(&mut Draws, u64) -> Result<Term>,
    ) -> Result<Tensor> {
        // A replay would draw the same numbers again.
        crate::graph::tape::spoil("draws random numbers");
        let out = Tensor::zeros(home, dtype, shape)?;
        let mut formula = Formula::default();
        let position = formula.position();
        let counter = formula.with(Binary::Add, position, self.counter.cast_signed())?;
        let (seed, bound) = (
            formula.scalar(self.seed, DType::U64)?,
            formula.scalar(bound, DType::U64)?,
        );
        let mut terms = Draws {
            formula,
            counter,
            seed,
            bound,
        };
        value(&mut terms, out.len() as u64)?;
        terms.formula.write(&out)?;
        self.counter = self.counter.wrapping_add(draws * out.len() as u64);
        Ok(out)
    }

    /// Floats spread evenly over `range`. Rounding can give its end, unless it is `0.0..1.0`.
    pub fn uniform(
        &mut self,
        home: &impl Home,
        dtype: DType,
        shape: &[usize],
        range: Range<f64>,
    ) -> Result<Tensor> {
        let (bound, width) = (1 << digits(dtype)?, range.end - range.start);
        ensure!(
            width.is_finite() && width >= 0.0,
            Invalid,
            "{range:?} is not a finite range"
        );
        self.generate((home, dtype, shape), (bound, 1), |terms, _| {
            let draw = terms.next();
            let formula = &mut terms.formula;
            let draw = formula.cast(draw, carrier(dtype));
            let fraction = formula.with(Binary::Multiply, draw, 1.0 / bound as f64)?;
            let distance = formula.with(Binary::Multiply, fraction, width)?;
            formula.with(Binary::Add, distance, range.start)
        })
    }

    /// Floats from a normal distribution, by the method of Box and Muller.
    pub fn normal(
        &mut self,
        home: &impl Home,
        dtype: DType,
        shape: &[usize],
        mean: f64,
        deviation: f64,
    ) -> Result<Tensor> {
        digits(dtype)?;
        ensure!(
            deviation.is_finite() && deviation >= 0.0,
            Invalid,
            "{deviation} is not a standard deviation"
        );
        let (wide, bound) = (carrier(dtype), 1u64 << 63);
        let out = self.generate((home, wide, shape), (bound, 2), |terms, len| {
            let first = terms.next();
            terms.counter = terms.formula.with(Binary::Add, terms.counter, len)?;
            let second = terms.next();
            let formula = &mut terms.formula;
            // Above zero, so that its logarithm is finite.
            let first = formula.binary(Binary::Subtract, terms.bound, first);
            let [first, second] = [first, second].map(|draw| formula.cast(draw, wide));
            let fraction = formula.with(Binary::Multiply, first, 1.0 / bound as f64)?;
            let logarithm = formula.unary(Unary::Log, fraction);
            let square = formula.with(Binary::Multiply, logarithm, -2.0)?;
            let radius = formula.unary(Unary::Sqrt, square);
            let angle = formula.with(Binary::Multiply, second, TAU / bound as f64)?;
            let cosine = formula.unary(Unary::Cos, angle);
            Ok(formula.binary(Binary::Multiply, radius, cosine))
        })?;
        if (mean, deviation, dtype) == (0.0, 1.0, wide) {
            return Ok(out);
        }
        let mut formula = Formula::default();
        let standard = formula.tensor(&out);
        let scaled = formula.with(Binary::Multiply, standard, deviation)?;
        let value = formula.with(Binary::Add, scaled, mean)?;
        formula.cast(value, dtype);
        formula.evaluate()
    }

    /// Truth values, each true with a `probability` from zero to one.
    pub(super) fn truths(
        &mut self,
        home: &impl Home,
        shape: &[usize],
        probability: f64,
    ) -> Result<Tensor> {
        let bound = 1u64 << 53;
        self.generate((home, DType::Bool, shape), (bound, 1), |terms, _| {
            let draw = terms.next();
            (terms.formula).with(Binary::Less, draw, (probability * bound as f64) as u64)
        })
    }

    /// Integers spread evenly over `range`.
    pub fn integers(
        &mut self,
        home: &impl Home,
        dtype: DType,
        shape: &[usize],
        range: Range<i128>,
    ) -> Result<Tensor> {
        if !dtype.is_integer() {
            return Err(type_error!(
                "random integers need an integer type, not {dtype}"
            ));
        }
        ensure!(!range.is_empty(), Invalid, "the range {range:?} is empty");
        for end in [range.start, range.end - 1] {
            Scalar::Int(end).to_bytes(dtype)?;
        }
        self.generate(
            (home, dtype, shape),
            ((range.end - range.start) as u64, 1),
            |terms, _| {
                let draw = terms.next();
                terms.formula.with(Binary::Add, draw, range.start as u64)
            },
        )
    }
}
