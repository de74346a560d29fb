//! Seeded random operations on random views, also on weaker devices and past their limits.

use fastrand::Rng;
use wycl::internal::LogicalDeviceExt;
use wycl::testing::LogicalDevice;
use wycl::{Aspect, Backend, DType, Device, ScanOp};

use super::layout::{Layout, random_shape};
use super::numbers::DTYPES;
use super::reference::{Operation, check};
use super::{SCAN_OPS, compiles_slowly, supports};
use crate::cases;
use crate::support::{Outcome, Stop, limited};

cases!(
    ker_11_random_fills_and_copies,
    ker_11_random_scans,
    ker_11_random_products,
    ker_11_the_weakest_device_gives_the_same_results,
    ker_11_no_kernel_races_or_strays,
    buf_09_random_fills_and_copies_past_the_limits,
    buf_09_random_scans_past_the_limits,
    buf_09_random_products_past_the_limits,
);

const TINY_LIMITS: &str = "binding=4K,allocation=16K,workgroups=7";

/// Draws an operation, and layouts that have up to about `most` elements each.
type Generator = fn(&mut Rng, usize) -> (Operation, Vec<Layout>);

const GENERATORS: [Generator; 3] = [fill_or_copy, scan, product];

fn output_and_input(rng: &mut Rng, most: usize) -> Vec<Layout> {
    let rank = [1, 1, 2, 2, 2, 3, 4, 7][rng.usize(..8)];
    let shape = random_shape(rng, rank, most);
    let dst = Layout::random(rng, 0, &shape, false);
    let src = match rng.usize(..10) {
        0 => dst.clone(),
        1 => dst
            .clone()
            .at(dst.offset + [1, 3, shape.iter().product()][rng.usize(..3)]),
        2 => Layout::random(rng, 0, &shape, true),
        _ => Layout::random(rng, 1, &shape, true),
    };
    vec![dst, src]
}

fn fill_or_copy(rng: &mut Rng, most: usize) -> (Operation, Vec<Layout>) {
    let layouts = output_and_input(rng, most);
    match rng.usize(..3) {
        0 => (Operation::Fill(rng.u64(..)), layouts[..1].to_vec()),
        _ => (Operation::Copy, layouts),
    }
}

fn scan(rng: &mut Rng, most: usize) -> (Operation, Vec<Layout>) {
    let layouts = output_and_input(rng, most);
    let axis = rng.usize(..layouts[0].shape.len());
    (
        Operation::Scan {
            op: SCAN_OPS[rng.usize(..4)],
            exclusive: rng.bool(),
            axis,
        },
        layouts,
    )
}

fn product(rng: &mut Rng, most: usize) -> (Operation, Vec<Layout>) {
    let batch: Vec<_> = (0..[0, 0, 0, 1, 1, 2, 5][rng.usize(..7)])
        .map(|_| rng.usize(1..4))
        .collect();
    let each = (most / batch.iter().product::<usize>()).max(16);
    let (m, n, k) = loop {
        let sizes = random_shape(rng, 3, 16 * each);
        let (m, n, k) = (sizes[0], sizes[1], sizes[2]);
        if (m * n).max(m * k).max(k * n) <= each {
            break (m, n, k);
        }
    };
    let layout = |(operand, matrix): (usize, [usize; 2])| {
        let storage = if rng.usize(..8) == 0 { 0 } else { operand };
        Layout::random(rng, storage, &[&batch[..], &matrix].concat(), operand > 0)
    };
    (
        Operation::Matmul,
        [[m, n], [m, k], [k, n]]
            .into_iter()
            .enumerate()
            .map(layout)
            .collect(),
    )
}

/// Checks `count` draws, with a fifth as many and fewer kernels where those are slow to compile.
fn check_random(
    device: &Device,
    generate: Generator,
    seed: u64,
    count: usize,
    most: usize,
) -> Outcome {
    let is_frugal = compiles_slowly(device);
    let dtypes = if is_frugal {
        &[DType::I32, DType::I32, DType::F16][..]
    } else {
        &DTYPES
    };
    let mut rng = Rng::with_seed(seed);
    for _ in 0..if is_frugal { count / 5 } else { count } {
        let dtype = dtypes[rng.usize(..dtypes.len())];
        let (mut operation, layouts) = generate(&mut rng, most);
        if let (true, Operation::Scan { op, .. }) = (is_frugal, &mut operation) {
            *op = ScanOp::Sum;
        }
        if supports(device, dtype, operation) {
            check(device, dtype, operation, &layouts)?;
        }
    }
    Ok(())
}

fn ker_11_random_fills_and_copies(device: &Device) -> Outcome {
    check_random(device, fill_or_copy, 1, 400, 100_000)
}

fn ker_11_random_scans(device: &Device) -> Outcome {
    check_random(device, scan, 2, 200, 200_000)
}

fn ker_11_random_products(device: &Device) -> Outcome {
    check_random(device, product, 3, 120, 50_000)
}

fn ker_11_the_weakest_device_gives_the_same_results(device: &Device) -> Outcome {
    let weakest = LogicalDevice::like(device).without(Aspect::ALL);
    let weakest = weakest
        .limits("invocations=256,local_memory=16K,bindings=8,immediates=0")?
        .build();
    GENERATORS
        .into_iter()
        .try_for_each(|generate| check_random(&weakest, generate, 4, 32, 100_000))
}

/// In its checking mode the CPU device runs the GPUs' kernels, and fails on a race or a stray access.
fn ker_11_no_kernel_races_or_strays(device: &Device) -> Outcome {
    if device.backend() != Backend::Host {
        return Err(Stop::Skip("only the CPU device has a checking mode".into()));
    }
    let checked = LogicalDevice::like(device).check(true);
    for (seed, weak, most) in [
        (5, checked.clone(), 20_000),
        (
            6,
            checked
                .clone()
                .withhold_scan_tiles(2)
                .limits("binding=32K,workgroups=2")?,
            30_000,
        ),
        (7, checked.without(Aspect::ALL).limits(TINY_LIMITS)?, 4000),
    ] {
        let weak = weak.build();
        GENERATORS
            .into_iter()
            .try_for_each(|generate| check_random(&weak, generate, seed, 200, most))?;
    }
    Ok(())
}

fn buf_09_random_fills_and_copies_past_the_limits(device: &Device) -> Outcome {
    check_random(&limited(device, TINY_LIMITS)?, fill_or_copy, 8, 200, 10_000)
}

fn buf_09_random_scans_past_the_limits(device: &Device) -> Outcome {
    check_random(&limited(device, TINY_LIMITS)?, scan, 9, 120, 10_000)
}

fn buf_09_random_products_past_the_limits(device: &Device) -> Outcome {
    check_random(&limited(device, TINY_LIMITS)?, product, 10, 80, 6000)
}
