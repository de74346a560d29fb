//! The works that are timed, each with a check of its result.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Instant;

use wycl::{Buffer, DType, Event, Kernel, Queue, Scan, ScanOp, Tensor};

use crate::Result;
use crate::data::{check, fraction, fractions, integer, integers};

pub const ADD_ONE: &str = "
    @group(0) @binding(0) var<storage, read_write> x: array<f32>;

    @compute @workgroup_size(64)
    fn add_one(@builtin(global_invocation_id) id: vec3u) { x[id.x] += 1.0; }";

const SAXPY: &str = "
    @group(0) @binding(0) var<storage, read> x: array<f32>;
    @group(0) @binding(1) var<storage, read> y: array<f32>;
    @group(0) @binding(2) var<storage, read_write> out: array<f32>;
    @group(0) @binding(3) var<uniform> a: f32;

    @compute @workgroup_size(256)
    fn saxpy(@builtin(global_invocation_id) id: vec3u) { out[id.x] = a * x[id.x] + y[id.x]; }";

/// `batch` products of an `m` by `k` and a `k` by `n` matrix of `f32`.
#[derive(Clone, Copy)]
pub struct Product {
    pub batch: usize,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub transposed: [bool; 2],
}

/// Sizes count elements of four bytes.
#[derive(Clone, Copy)]
pub enum Work {
    Fill(usize),
    Copy(usize),
    Transpose {
        side: usize,
    },
    Scan(usize, DType),
    Matmul(Product),
    Saxpy(usize),
    /// Tiny commands, each on the result of the one before.
    Chain(usize),
}

/// A work with its data on the device.
pub struct Loaded {
    submit: Box<dyn Fn() -> wycl::Result<Event>>,
    pub check: Box<dyn Fn() -> Result<()>>,
}

impl Loaded {
    fn new(
        submit: impl Fn() -> wycl::Result<Event> + 'static,
        check: impl Fn() -> Result<()> + 'static,
    ) -> Self {
        Self {
            submit: Box::new(submit),
            check: Box::new(check),
        }
    }

    /// The seconds from submit to completion, `count` times.
    pub fn time(&self, count: usize) -> Result<Vec<f64>> {
        let once = |_| {
            let start = Instant::now();
            (self.submit)()?.wait()?;
            Ok(start.elapsed().as_secs_f64())
        };
        (0..count).map(once).collect()
    }
}

impl Work {
    /// How the peer's script is told of it.
    pub fn request(&self) -> String {
        match *self {
            Self::Fill(len) => format!("fill {len}"),
            Self::Copy(len) => format!("copy {len}"),
            Self::Transpose { side } => format!("transpose {side}"),
            Self::Scan(len, dtype) => format!("scan {len} {}", u8::from(dtype == DType::F32)),
            Self::Matmul(Product {
                batch,
                m,
                n,
                k,
                transposed,
            }) => {
                let [a, b] = transposed.map(u8::from);
                format!("matmul {batch} {m} {n} {k} {a} {b}")
            }
            Self::Saxpy(len) => format!("saxpy {len}"),
            Self::Chain(commands) => format!("chain {commands}"),
        }
    }

    /// Its speed if it takes `seconds`. Bandwidth counts bytes read plus bytes written.
    pub fn rate(&self, seconds: f64) -> String {
        let bandwidth = |elements: usize| format!("{:.1} GB/s", elements as f64 * 4e-9 / seconds);
        match *self {
            Self::Fill(len) => bandwidth(len),
            Self::Copy(len) | Self::Scan(len, _) => bandwidth(2 * len),
            Self::Transpose { side } => bandwidth(2 * side * side),
            Self::Saxpy(len) => bandwidth(3 * len),
            Self::Matmul(Product { batch, m, n, k, .. }) => format!(
                "{:.3} TFLOP/s",
                (batch * m * n * k) as f64 * 2e-12 / seconds
            ),
            Self::Chain(commands) => format!("{:.2} µs each", seconds * 1e6 / commands as f64),
        }
    }

    pub fn load(self, queue: &Queue) -> Result<Loaded> {
        // An output starts with a value that no result has, so that a missed element shows.
        let output = |dtype, shape: &[usize]| -> Result<[Tensor; 2]> {
            let out = Tensor::zeros(queue, dtype, shape)?;
            out.fill(1 << 30)?;
            Ok([out.clone(), out])
        };
        let loaded = match self {
            Self::Fill(len) => {
                let [out, result] = output(DType::I32, &[len])?;
                Loaded::new(move || out.fill(7), move || check(&result, |_| 7))
            }
            Self::Copy(len) => {
                let (source, [out, result]) = (
                    integers(queue, DType::I32, len)?,
                    output(DType::I32, &[len])?,
                );
                Loaded::new(
                    move || source.copy_to(&out),
                    move || check(&result, integer),
                )
            }
            Self::Transpose { side } => {
                let source = fractions(queue, side * side)?
                    .reshape(&[side, side])?
                    .transpose()?;
                let [out, result] = output(DType::F32, &[side, side])?;
                Loaded::new(
                    move || source.copy_to(&out),
                    move || check(&result, |i| fraction(i % side * side + i / side)),
                )
            }
            Self::Scan(len, dtype) => {
                let (source, [out, result]) =
                    (integers(queue, dtype, len)?, output(dtype, &[len])?);
                Loaded::new(
                    move || source.scan_into(Scan::inclusive(ScanOp::Sum), &out),
                    move || check_scan(&result),
                )
            }
            Self::Matmul(product) => {
                let Product {
                    batch,
                    m,
                    n,
                    k,
                    transposed,
                } = product;
                let [a, b] = [([m, k], transposed[0]), ([k, n], transposed[1])].map(
                    |([rows, columns], is_transposed)| -> Result<_> {
                        let values = fractions(queue, batch * rows * columns)?;
                        Ok(match is_transposed {
                            true => values.reshape(&[batch, columns, rows])?.transpose()?,
                            false => values.reshape(&[batch, rows, columns])?,
                        })
                    },
                );
                let (a, b, [out, result]) = (a?, b?, output(DType::F32, &[batch, m, n])?);
                Loaded::new(
                    move || a.matmul_into(&b, &out),
                    move || product.check(&result.to_vec()?),
                )
            }
            Self::Saxpy(len) => {
                let (x, y) = (integers(queue, DType::F32, len)?, fractions(queue, len)?);
                let (kernel, [out, result]) = (Kernel::new(SAXPY)?, output(DType::F32, &[len])?);
                Loaded::new(
                    move || {
                        x.queue().parallel_for(
                            len,
                            &kernel,
                            (x.read(), y.read(), out.read_write()?, 2f32),
                        )
                    },
                    move || check(&result, |i| 2.0 * integer(i) as f32 + fraction(i)),
                )
            }
            Self::Chain(commands) => chain(queue, commands)?,
        };
        queue.wait()?;
        Ok(loaded)
    }
}

fn check_scan(result: &Tensor) -> Result<()> {
    let mut sum = 0i32;
    let mut next = |index| {
        sum = sum.wrapping_add(integer(index));
        sum
    };
    match result.dtype() {
        DType::F32 => check(result, |index| next(index) as f32),
        _ => check(result, next),
    }
}

fn chain(queue: &Queue, commands: usize) -> Result<Loaded> {
    let (x, kernel, total) = (
        Buffer::<f32>::new(16)?,
        Kernel::new(ADD_ONE)?,
        Rc::new(Cell::new(0)),
    );
    let (result, expected, queue) = (
        Tensor::from_buffer(queue, &x)?,
        total.clone(),
        queue.clone(),
    );
    let submit = move || {
        total.set(total.get() + commands);
        (0..commands).try_fold(Event::default(), |_, _| {
            queue.parallel_for(16, &kernel, x.read_write())
        })
    };
    Ok(Loaded::new(submit, move || {
        check(&result, |_| expected.get() as f32)
    }))
}

impl Product {
    /// Freivalds' check in `f64`: multiplying by a vector of random signs shows any wrong element.
    fn check(&self, result: &[f32]) -> Result<()> {
        let Self {
            batch,
            m,
            n,
            k,
            transposed,
        } = *self;
        let signs: Vec<f64> = (0..n)
            .map(|j| if fraction(j) < 0.0 { -1.0 } else { 1.0 })
            .collect();
        let element =
            |operand: usize, item: usize, [rows, columns]: [usize; 2], [i, j]: [usize; 2]| {
                let within = if transposed[operand] {
                    j * rows + i
                } else {
                    i * columns + j
                };
                f64::from(fraction(item * rows * columns + within))
            };
        for item in 0..batch {
            let row_of_b = |p| {
                (0..n)
                    .map(|j| element(1, item, [k, n], [p, j]) * signs[j])
                    .sum()
            };
            let b_signs: Vec<f64> = (0..k).map(row_of_b).collect();
            for (i, row) in result[item * m * n..].chunks(n).take(m).enumerate() {
                let expected: f64 = (0..k)
                    .map(|p| element(0, item, [m, k], [i, p]) * b_signs[p])
                    .sum();
                let found: f64 = row
                    .iter()
                    .zip(&signs)
                    .map(|(&value, sign)| f64::from(value) * sign)
                    .sum();
                // Rounding to TF32 would err by some 30 times this.
                let tolerance = 2e-6 * ((k * n) as f64).sqrt();
                let is_close = (found - expected).abs() <= tolerance;
                if !is_close {
                    return Err(format!(
                        "row {i} of product {item} sums to {found}, not {expected}"
                    )
                    .into());
                }
            }
        }
        Ok(())
    }
}
