//! The stream of random numbers of each device.

use std::sync::Mutex;

use wycl::internal::RandomExt;
use wycl::{Device, Random};

use super::Aten;
use super::aten::index_of;
use crate::runtime::lock;
use crate::tensor::prelude::*;

struct Streams {
    /// The seed of the devices that are not listed.
    seed: u64,
    /// The index of a device, its seed and the number of its draws.
    listed: Vec<(i32, u64, u64)>,
}

static STREAMS: Mutex<Streams> = Mutex::new(Streams {
    seed: 0,
    listed: Vec::new(),
});

/// The seed and the counter of `wycl:index`. The counter then grows by `draws`.
#[pyfunction(name = "reserve")]
fn advance(py: Python<'_>, index: i32, draws: u64) -> (u64, u64) {
    let streams = &mut *lock(py, &STREAMS);
    let known = streams.listed.iter().position(|stream| stream.0 == index);
    let position = known.unwrap_or_else(|| {
        streams.listed.push((index, streams.seed, 0));
        streams.listed.len() - 1
    });
    let (_, seed, counter) = &mut streams.listed[position];
    (
        *seed,
        std::mem::replace(counter, counter.wrapping_add(draws)),
    )
}

/// The stream of `device`, of which the caller may use the next `draws`.
pub fn reserve(py: Python<'_>, device: &Device, draws: u64) -> Result<Random> {
    let (seed, counter) = advance(py, index_of(py, device)?, draws);
    Ok(Random::at(seed, counter))
}

/// Sets the stream of `wycl:index`, or with no index, starts those of all devices anew.
#[pyfunction]
fn set_stream(py: Python<'_>, index: Option<i32>, seed: u64, counter: u64) {
    let streams = &mut *lock(py, &STREAMS);
    (streams.listed).retain(|stream| index.is_some_and(|index| index != stream.0));
    match index {
        Some(index) => streams.listed.push((index, seed, counter)),
        None => streams.seed = seed,
    }
}

/// `draw` from the stream of a `seed`, or else from that of the device of `like`.
fn drawn(
    py: Python<'_>,
    like: &Tensor,
    seed: Option<u64>,
    draws_each: u64,
    draw: impl FnOnce(&mut Random) -> wycl::Result<Tensor> + Send,
) -> Result<Aten> {
    let mut random = match seed {
        Some(seed) => Random::new(seed),
        None => reserve(py, like.device(), draws_each * like.len() as u64)?,
    };
    run(py, || draw(&mut random)).map(Aten)
}

/// A tensor with the shape, type and device of `like`.
#[pyfunction]
fn uniform(py: Python<'_>, like: Aten, seed: Option<u64>, low: f64, high: f64) -> Result<Aten> {
    drawn(py, &like, seed, 1, |random| {
        random.uniform(like.queue(), like.dtype(), like.shape(), low..high)
    })
}

/// As `uniform`.
#[pyfunction]
fn normal(
    py: Python<'_>,
    like: Aten,
    seed: Option<u64>,
    mean: f64,
    deviation: f64,
) -> Result<Aten> {
    drawn(py, &like, seed, 2, |random| {
        random.normal(like.queue(), like.dtype(), like.shape(), mean, deviation)
    })
}

/// As `uniform`, but of int64.
#[pyfunction]
fn integers(py: Python<'_>, like: Aten, seed: Option<u64>, low: i128, high: i128) -> Result<Aten> {
    drawn(py, &like, seed, 1, |random| {
        random.integers(like.queue(), DType::I64, like.shape(), low..high)
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(module: advance, set_stream, uniform, normal, integers)
}
