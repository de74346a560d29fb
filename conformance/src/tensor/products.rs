//! Matrix products at the edges of tiles, in every layout and form.

use fastrand::Rng;
use wycl::{Aspect, DType, Device, ErrorCode, Queue, Scan, ScanOp, Tensor};

use super::layout::Layout;
use super::numbers::{DTYPES, from_float};
use super::reference::{Operation, check, check_on, product};
use super::{running_kernels, supports};
use crate::cases;
use crate::support::{Outcome, assert_error, limited};

cases!(
    ker_11_products_are_right_around_the_small_tile,
    ker_11_products_are_right_around_the_large_tiles,
    ker_11_products_take_every_type,
    ker_11_vectors_and_long_sums_multiply,
    ker_11_batches_broadcast,
    ker_11_padding_never_meets_an_infinity,
    ker_11_a_float_product_is_repeatable_and_within_its_bound,
    ker_11_a_sum_of_millions_of_terms_is_complete,
    ker_11_a_product_names_the_aspect_that_it_lacks,
    ker_11_scan_and_matmul_replay_in_a_graph,
    buf_09_a_product_sums_across_windows,
);

/// Whether `a` and `b` are transposed.
pub(super) const LAYOUTS: [[bool; 2]; 4] =
    [[false, false], [false, true], [true, false], [true, true]];

pub(super) fn operands([m, n, k]: [usize; 3], transposed: [bool; 2]) -> [Layout; 3] {
    [
        Layout::contiguous(0, &[m, n]),
        Layout::matrix(1, &[m, k], transposed[0]),
        Layout::matrix(2, &[k, n], transposed[1]),
    ]
}

fn check_layouts(device: &Device, dtype: DType, sizes: [usize; 3]) -> Outcome {
    LAYOUTS
        .into_iter()
        .try_for_each(|layout| check(device, dtype, Operation::Matmul, &operands(sizes, layout)))
}

fn ker_11_products_are_right_around_the_small_tile(device: &Device) -> Outcome {
    for sizes in [
        [32, 32, 16],
        [31, 33, 15],
        [33, 31, 17],
        [28, 36, 4],
        [36, 28, 20],
        [65, 63, 3],
        [64, 96, 33],
        [35, 33, 20],
    ] {
        check_layouts(device, DType::I32, sizes)?;
    }
    let [_, a, b] = operands([40, 50, 9], [false; 2]);
    check(
        device,
        DType::I32,
        Operation::Matmul,
        &[Layout::matrix(0, &[40, 50], true), a, b],
    )
}

/// A device takes its larger tiles only for products that fill it with them.
fn ker_11_products_are_right_around_the_large_tiles(device: &Device) -> Outcome {
    if !device.device_type().is_gpu() {
        check(
            device,
            DType::I32,
            Operation::Matmul,
            &operands([580, 572, 12], [false; 2]),
        )?;
        return check(
            device,
            DType::I32,
            Operation::Matmul,
            &operands([575, 577, 9], [true; 2]),
        );
    }
    let portable = limited(device, "local_memory=16K")?;
    for sizes in [
        [1020, 1028, 36],
        [1025, 1023, 17],
        [2044, 1924, 20],
        [1921, 2047, 9],
    ] {
        check_layouts(device, DType::F32, sizes)?;
        for (device, dtype) in [
            (device, DType::F16),
            (device, DType::I32),
            (&portable, DType::F32),
        ] {
            check(
                device,
                dtype,
                Operation::Matmul,
                &operands(sizes, [false; 2]),
            )?;
        }
    }
    Ok(())
}

fn ker_11_products_take_every_type(device: &Device) -> Outcome {
    for dtype in DTYPES
        .into_iter()
        .filter(|&dtype| supports(device, dtype, Operation::Matmul))
    {
        for sizes in [[36, 40, 12], [7, 1, 300]] {
            check(
                device,
                dtype,
                Operation::Matmul,
                &operands(sizes, [false; 2]),
            )?;
        }
    }
    Ok(())
}

fn ker_11_vectors_and_long_sums_multiply(device: &Device) -> Outcome {
    for sizes in [
        [1, 1, 1],
        [1, 1, 100_001],
        [1, 513, 600],
        [513, 1, 600],
        [2, 70, 5001],
        [13, 11, 9001],
        [5, 5, 0],
    ] {
        check_layouts(device, DType::I32, sizes)?;
    }
    check(
        device,
        DType::F16,
        Operation::Matmul,
        &operands([16, 12, 10_000], [false; 2]),
    )
}

fn ker_11_batches_broadcast(device: &Device) -> Outcome {
    for [m, n, k] in [[20, 24, 8], [2, 3, 5], [12, 12, 3000]] {
        let mut layouts = [[m, n], [m, k], [k, n]]
            .map(|[rows, columns]| Layout::contiguous(0, &[2, 3, rows, columns]));
        for input in [1, 2] {
            layouts[input].storage = input;
            layouts[input].strides[input - 1] = 0;
        }
        check(device, DType::I32, Operation::Matmul, &layouts)?;
    }
    Ok(())
}

/// Whatever pads a tile must not turn an infinity into NaN, nor let a neighbouring NaN in.
fn ker_11_padding_never_meets_an_infinity(device: &Device) -> Outcome {
    let [one, infinity, nan] =
        [1.0, f64::INFINITY, f64::NAN].map(|value| from_float(DType::F32, value));
    let [m, n, k] = [33, 35, 5];
    let padded = |len| {
        [
            vec![infinity],
            vec![one; len - 2],
            vec![infinity],
            vec![nan; 500],
        ]
        .concat()
    };
    let storages = vec![vec![0; m * n], padded(m * k), padded(k * n)];
    check_on(
        device,
        DType::F32,
        Operation::Matmul,
        &operands([m, n, k], [false; 2]),
        storages,
    )
}

fn ker_11_a_float_product_is_repeatable_and_within_its_bound(device: &Device) -> Outcome {
    let mut rng = Rng::with_seed(1);
    for sizes @ [m, n, k] in [[33, 35, 101], [11, 13, 20_001]] {
        let mut random = |len| (0..len).map(|_| rng.f32() - 0.25).collect::<Vec<_>>();
        let (a, b) = (random(m * k), random(k * n));
        let (left, right) = (
            Tensor::from_slice(device, &a, &[m, k])?,
            Tensor::from_slice(device, &b, &[k, n])?,
        );
        let results: Vec<f32> = left.matmul(&right)?.to_vec()?;
        assert_eq!(left.matmul(&right)?.to_vec::<f32>()?, results);

        let [a, b] = [a, b].map(|values| values.into_iter().map(f64::from).collect::<Vec<_>>());
        let exact = product(&a, &b, sizes, m * n, |sum, x, y| sum + x * y);
        let magnitudes = product(&a, &b, sizes, m * n, |sum, x, y| sum + (x * y).abs());
        for ((result, exact), magnitude) in results.into_iter().zip(exact).zip(magnitudes) {
            // What independent rounding errors come to, which is far less than the worst case.
            let bound = 2.0 * (k as f64).sqrt() * f64::from(f32::EPSILON) * magnitude;
            assert!(
                (f64::from(result) - exact).abs() <= bound,
                "{result} is not {exact}"
            );
        }
    }
    Ok(())
}

/// Mesa's CPU driver silently ends an invocation's loops after 65535 iterations.
fn ker_11_a_sum_of_millions_of_terms_is_complete(device: &Device) -> Outcome {
    // The binding holds the result but no partial ones, so k cannot be shared among workgroups.
    let small = limited(device, "binding=4K")?;
    let one = Tensor::from_slice(&small, &[1i32], &[1, 1])?;
    for [m, n, k] in [[32, 32, 300_000], [1, 600, 140_000], [1, 1, 20_000_000]] {
        let sums = one
            .broadcast_to(&[m, k])?
            .matmul(&one.broadcast_to(&[k, n])?)?;
        assert_eq!(sums.to_vec::<i32>()?, vec![k as i32; m * n]);
    }
    Ok(())
}

fn ker_11_a_product_names_the_aspect_that_it_lacks(device: &Device) -> Outcome {
    let weak = running_kernels(device).without(Aspect::ALL).build();
    for (dtype, aspect) in [(DType::F64, "fp64"), (DType::I64, "int64")] {
        let square = Tensor::zeros(&weak, dtype, &[2, 2])?;
        assert_error(
            square
                .queue()
                .submit(|group| group.matmul(&square, &square, &square)),
            ErrorCode::FeatureNotSupported,
            &[aspect],
        );
    }
    check(
        &weak,
        DType::F16,
        Operation::Matmul,
        &operands([36, 40, 12], [false; 2]),
    )
}

/// The scan's statuses and the product's partial sums must not survive from one replay to the next.
fn ker_11_scan_and_matmul_replay_in_a_graph(device: &Device) -> Outcome {
    const LEN: usize = 60_000;
    let queue = Queue::new(device)?;
    let values = Tensor::zeros(&queue, DType::I32, &[LEN])?;
    let (sums, dot) = (values.copy()?, Tensor::zeros(&queue, DType::I32, &[])?);
    let graph = queue.record(|| {
        values.scan_into(Scan::inclusive(ScanOp::Sum), &sums)?;
        sums.matmul_into(&values, &dot).map(drop)
    })?;
    for value in [1, 5, -3] {
        values.fill(value)?;
        queue.replay(&graph)?;
        let expected: Vec<i32> = (1..=LEN as i32).map(|count| count * value).collect();
        assert_eq!(
            dot.to_vec::<i32>()?,
            [expected
                .iter()
                .fold(0i32, |sum, item| sum.wrapping_add(item * value))]
        );
        assert!(sums.to_vec::<i32>()? == expected);
    }
    Ok(())
}

fn buf_09_a_product_sums_across_windows(device: &Device) -> Outcome {
    let small = limited(device, "binding=16K,allocation=40K,workgroups=2")?;
    check(
        &small,
        DType::I32,
        Operation::Matmul,
        &operands([100, 120, 140], [false; 2]),
    )?;
    check_layouts(&small, DType::I32, [3, 2, 11_000])?;
    check(
        &small,
        DType::F16,
        Operation::Matmul,
        &operands([12, 16, 1500], [false; 2]),
    )
}
