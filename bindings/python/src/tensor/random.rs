//! Seeded random numbers.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use wycl::internal::RandomExt;
use wycl::{Kind, Queue, Random};

use crate::tensor::prelude::*;

/// A stream of random numbers that the device makes: Philox4x32-10, keyed by `seed`.
///
/// The draws depend on the seed and on how many came before, not on the device. With no seed, the
/// system gives one. A graph that has recorded some draws gives the same ones at every replay.
#[pyclass(frozen, module = "wycl.tensor.random")]
struct Generator {
    seed: u64,
    /// No lock guards it, as a forked child could inherit one held.
    counter: AtomicU64,
}

impl Generator {
    fn draw(
        &self,
        py: Python<'_>,
        (size, dtype, device): (Option<Shape>, Option<DTypeArg>, Option<QueueArg>),
        kind: Kind,
        make: impl Fn(&mut Random, &Queue, DType, &[usize]) -> wycl::Result<Tensor> + Sync,
    ) -> Result<Array> {
        let place = Place::new(py, device, None, None, None)?;
        let dtype = place.dtype(dtype, kind)?;
        place.array(py, |queue| {
            loop {
                let start = self.counter.load(Relaxed);
                let mut stream = Random::at(self.seed, start);
                let drawn = make(&mut stream, queue, dtype, size.as_deref().unwrap_or(&[]))?;
                // If another thread has taken these draws meanwhile, this one takes the next.
                if (self
                    .counter
                    .compare_exchange(start, stream.state().1, Relaxed, Relaxed))
                .is_ok()
                {
                    return Ok(drawn);
                }
            }
        })
    }
}

#[pymethods]
impl Generator {
    #[new]
    #[pyo3(signature = (seed=None))]
    fn new(py: Python<'_>, seed: Option<i128>) -> Result<Self> {
        let seed = match seed {
            Some(seed) => u64::try_from(seed).map_err(|_| {
                value_error(format!("a seed lies from 0 to 2**64 - 1, unlike {seed}"))
            })?,
            None => py
                .import("secrets")?
                .call_method1("randbits", (64,))?
                .extract()?,
        };
        Ok(Self {
            seed,
            counter: AtomicU64::new(0),
        })
    }

    /// Floats spread evenly from `low` up to `high`.
    #[pyo3(signature = (low=0.0, high=1.0, size=None, *, dtype=None, device=None))]
    fn uniform(
        &self,
        py: Python<'_>,
        low: f64,
        high: f64,
        size: Option<Shape>,
        dtype: Option<DTypeArg>,
        device: Option<QueueArg>,
    ) -> Result<Array> {
        self.draw(
            py,
            (size, dtype, device),
            Kind::Float,
            |stream, queue, dtype, shape| stream.uniform(queue, dtype, shape, low..high),
        )
    }

    /// Floats from a normal distribution with the mean `loc` and the standard deviation `scale`.
    #[pyo3(signature = (loc=0.0, scale=1.0, size=None, *, dtype=None, device=None))]
    fn normal(
        &self,
        py: Python<'_>,
        loc: f64,
        scale: f64,
        size: Option<Shape>,
        dtype: Option<DTypeArg>,
        device: Option<QueueArg>,
    ) -> Result<Array> {
        self.draw(
            py,
            (size, dtype, device),
            Kind::Float,
            |stream, queue, dtype, shape| stream.normal(queue, dtype, shape, loc, scale),
        )
    }

    /// Integers spread evenly from `low` up to but without `high`; with one bound, from zero.
    #[pyo3(signature = (low, high=None, size=None, *, dtype=None, device=None))]
    fn integers(
        &self,
        py: Python<'_>,
        low: i128,
        high: Option<i128>,
        size: Option<Shape>,
        dtype: Option<DTypeArg>,
        device: Option<QueueArg>,
    ) -> Result<Array> {
        let range = high.map_or(0..low, |high| low..high);
        self.draw(
            py,
            (size, dtype, device),
            Kind::Integer,
            |stream, queue, dtype, shape| stream.integers(queue, dtype, shape, range.clone()),
        )
    }

    fn __repr__(&self) -> String {
        format!("Generator(seed={})", self.seed)
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Generator>()
}
