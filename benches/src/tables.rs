//! Which works are measured, and how they are timed beside the peer.

use std::time::Duration;

use wycl::{DType, Queue};

use crate::Result;
use crate::peer::Peer;
use crate::work::{Product, Work};

/// The two sides take turns this often.
const ROUNDS: usize = 5;
/// The first runs of a turn are not counted: they pay for the card's switch between two processes.
const WARM_UPS: usize = 3;
const SAMPLES: usize = 7;

const GIB: usize = 1 << 28;

pub struct Row {
    pub name: String,
    work: Work,
    /// Whether it counts towards the geometric mean of the matmul shapes.
    is_shape: bool,
}

fn row(name: impl Into<String>, work: Work) -> Row {
    Row {
        name: name.into(),
        work,
        is_shape: false,
    }
}

fn product(batch: usize, [m, n, k]: [usize; 3], transposed: [bool; 2]) -> Work {
    Work::Matmul(Product {
        batch,
        m,
        n,
        k,
        transposed,
    })
}

fn cube(side: usize) -> Work {
    product(1, [side; 3], [false; 2])
}

pub fn headline() -> Vec<Row> {
    let shapes = [
        ("512^3", cube(512)),
        ("1000^3", cube(1000)),
        ("2048^3", cube(2048)),
        ("4097^3", cube(4097)),
        ("1x4096x4096", product(1, [1, 4096, 4096], [false; 2])),
        ("64x64x65536", product(1, [64, 64, 65536], [false; 2])),
        ("256 batches of 128^3", product(256, [128; 3], [false; 2])),
        ("2048^3, A transposed", product(1, [2048; 3], [true, false])),
        ("2048^3, B transposed", product(1, [2048; 3], [false, true])),
    ];
    let mut rows = vec![
        row("fill, 1 GiB", Work::Fill(GIB)),
        row("copy, 1 GiB", Work::Copy(GIB)),
        row(
            "transposing copy, 16384^2 f32",
            Work::Transpose { side: 16384 },
        ),
        row("scan, 2^28 i32", Work::Scan(GIB, DType::I32)),
        row("scan, 2^28 f32", Work::Scan(GIB, DType::F32)),
        row("10,000 tiny dependent commands", Work::Chain(10_000)),
        row("matmul 4096^3", cube(4096)),
    ];
    rows.extend(shapes.map(|(name, work)| Row {
        is_shape: true,
        ..row(format!("matmul {name}"), work)
    }));
    rows
}

pub fn headline_on_cpu() -> Vec<Row> {
    vec![
        row("fill, 2^24 i32", Work::Fill(1 << 24)),
        row("copy, 2^24 i32", Work::Copy(1 << 24)),
        row("scan, 2^24 i32", Work::Scan(1 << 24, DType::I32)),
        row("matmul 1024^3", cube(1024)),
        row("a user's saxpy, 2^24 f32", Work::Saxpy(1 << 24)),
    ]
}

type Sized = (&'static str, fn(usize) -> Work);

const STREAMING: [Sized; 3] = [
    ("fill", Work::Fill),
    ("copy", Work::Copy),
    ("scan", |len| Work::Scan(len, DType::I32)),
];

pub fn sizes() -> Vec<Row> {
    let square: Sized = ("matmul", |len| cube(len.isqrt()));
    let rows = |(name, work): Sized| {
        [12, 16, 20, 24].map(|power| row(format!("{name}, 2^{power}"), work(1 << power)))
    };
    STREAMING
        .into_iter()
        .chain([square])
        .flat_map(rows)
        .collect()
}

pub fn median(mut seconds: Vec<f64>) -> f64 {
    seconds.sort_by(f64::total_cmp);
    seconds[seconds.len() / 2]
}

fn describe(work: Work, seconds: f64) -> String {
    format!(
        "{:.1?}, {}",
        Duration::from_secs_f64(seconds),
        work.rate(seconds)
    )
}

pub fn print_comparison(
    queue: &Queue,
    peer: &mut Peer,
    rows: impl Iterator<Item = Row>,
) -> Result<()> {
    println!("| Work | wycl | {} | Ratio |\n|---|---|---|---|", peer.name);
    let mut shape_ratios = Vec::new();
    for Row {
        name,
        work,
        is_shape,
    } in rows
    {
        let loaded = work.load(queue)?;
        peer.load(work)?;
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            ours.extend(&loaded.time(WARM_UPS + SAMPLES)?[WARM_UPS..]);
            theirs.extend(&peer.time(WARM_UPS + SAMPLES)?[WARM_UPS..]);
            if !queue.device().device_type().is_gpu() {
                // BLAS threads spin for a while after their work, on the cores that we need.
                std::thread::sleep(Duration::from_millis(300));
            }
        }
        (loaded.check)().map_err(|fault| format!("{name} is wrong: {fault}"))?;
        let (ours, theirs) = (median(ours), median(theirs));
        println!(
            "| {name} | {} | {} | {:.3} |",
            describe(work, ours),
            describe(work, theirs),
            theirs / ours
        );
        shape_ratios.extend(is_shape.then_some(theirs / ours));
    }
    if shape_ratios.len() > 1 {
        let count = shape_ratios.len();
        let mean = shape_ratios
            .iter()
            .product::<f64>()
            .powf(1.0 / count as f64);
        println!("| matmul, geometric mean of the last {count} | | | {mean:.3} |");
    }
    Ok(())
}

/// Buffers above the binding and allocation limits, beside the same work on 1 GiB.
pub fn print_large(queue: &Queue, only: &str) -> Result<()> {
    println!("| Work | 1 GiB | 10 GiB | Speed kept |\n|---|---|---|---|");
    let measure = |name: &str, work: Work| -> Result<(f64, String)> {
        let loaded = work.load(queue)?;
        let mut samples = Vec::new();
        for _ in 0..ROUNDS {
            // With no peer to take turns with, one busy moment of the card would spoil all rounds.
            std::thread::sleep(std::time::Duration::from_millis(300));
            samples.extend(loaded.time(WARM_UPS + SAMPLES)?.split_off(WARM_UPS));
        }
        let seconds = median(samples);
        (loaded.check)().map_err(|fault| format!("{name} is wrong: {fault}"))?;
        Ok((seconds, describe(work, seconds)))
    };
    for (name, work) in STREAMING.into_iter().filter(|row| row.0.contains(only)) {
        let (small, large) = (measure(name, work(GIB))?, measure(name, work(10 * GIB))?);
        println!(
            "| {name} | {} | {} | {:.3} |",
            small.1,
            large.1,
            10.0 * small.0 / large.0
        );
    }
    Ok(())
}
