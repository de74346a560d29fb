//! Scans at the edges of tiles, with special values, and with the fallback forced.

use fastrand::Rng;
use wycl::internal::LogicalDeviceExt;
use wycl::testing::LogicalDevice;
use wycl::{Aspect, DType, Device, ErrorCode, Scan, ScanOp, Tensor};

use super::layout::Layout;
use super::numbers::{DTYPES, from_float};
use super::reference::{Operation, check, check_on};
use super::{SCAN_OPS, compiles_slowly, running_kernels, supports};
use crate::cases;
use crate::support::{Outcome, assert_error, need};

cases!(
    ker_11_scans_are_right_around_every_tile,
    ker_11_scans_take_every_type_and_operator,
    ker_11_scans_run_along_rows_and_columns,
    ker_11_a_scan_falls_back_when_tiles_stay_silent,
    ker_11_minimum_and_maximum_order_every_kind_of_float,
    ker_11_half_sums_round_to_nearest_even,
    ker_11_a_float_scan_stays_within_its_bound,
    ker_11_a_scan_names_the_aspect_that_it_lacks,
    buf_09_a_scan_carries_across_windows,
);

fn apart(shape: &[usize]) -> [Layout; 2] {
    [Layout::contiguous(0, shape), Layout::contiguous(1, shape)]
}

fn in_place(shape: &[usize]) -> [Layout; 2] {
    [Layout::contiguous(0, shape), Layout::contiguous(0, shape)]
}

fn ker_11_scans_are_right_around_every_tile(device: &Device) -> Outcome {
    // A quad, then the rounds and tiles of each tuning table, and more tiles than a subgroup has lanes.
    for edge in [
        4,
        256,
        1024,
        2048,
        4096,
        8192,
        12288,
        24576,
        49152,
        33 * 12288,
    ] {
        for len in edge - 1..=edge + 1 {
            let sum = Operation::Scan {
                op: ScanOp::Sum,
                exclusive: len == edge,
                axis: 0,
            };
            check(device, DType::I32, sum, &apart(&[len]))?;
            check(device, DType::I32, sum, &in_place(&[len]))?;
        }
    }
    Ok(())
}

fn ker_11_scans_take_every_type_and_operator(device: &Device) -> Outcome {
    for (i, dtype) in DTYPES.into_iter().enumerate() {
        for (j, op) in SCAN_OPS.into_iter().enumerate() {
            let scan = Operation::Scan {
                op,
                exclusive: (i + j) % 2 == 0,
                axis: 0,
            };
            if supports(device, dtype, scan) {
                check(device, dtype, scan, &apart(&[203]))?;
                if !compiles_slowly(device) || i % 4 == j {
                    check(device, dtype, scan, &apart(&[60_001]))?;
                }
            }
        }
    }
    Ok(())
}

fn ker_11_scans_run_along_rows_and_columns(device: &Device) -> Outcome {
    for shape in [
        [50_000, 1],
        [30_000, 3],
        [9000, 8],
        [1000, 100],
        [300, 300],
        [33, 2049],
        [3, 50_001],
        [4, 50_000],
    ] {
        for axis in [0, 1] {
            check(
                device,
                DType::I32,
                Operation::running_sum(axis),
                &apart(&shape),
            )?;
        }
    }
    let [dst, src] = apart(&[60_001]);
    check(
        device,
        DType::I32,
        Operation::running_sum(0),
        &[dst, src.at(1)],
    )?;
    check(
        device,
        DType::I32,
        Operation::running_sum(1),
        &in_place(&[5, 3001, 7]),
    )
}

fn ker_11_a_scan_falls_back_when_tiles_stay_silent(device: &Device) -> Outcome {
    need(device, Aspect::Subgroups)?;
    // More tiles than one step of the look-back covers.
    let len = if device.device_type().is_gpu() {
        70 * 12288 + 5
    } else {
        36 * 1024 + 5
    };
    for without in [&[][..], &[Aspect::Atomic64]] {
        for period in [1, 2, 3, 7] {
            let silent = running_kernels(device)
                .without(without)
                .withhold_scan_tiles(period)
                .build();
            check(
                &silent,
                DType::I32,
                Operation::running_sum(0),
                &apart(&[len]),
            )?;
            if period == 2 {
                check(
                    &silent,
                    DType::U64,
                    Operation::running_sum(0),
                    &apart(&[len]),
                )?;
                check(
                    &silent,
                    DType::F32,
                    Operation::running_sum(1),
                    &apart(&[3, len]),
                )?;
            }
        }
    }
    Ok(())
}

fn ker_11_minimum_and_maximum_order_every_kind_of_float(device: &Device) -> Outcome {
    for dtype in [DType::F16, DType::F32, DType::F64] {
        let (sign, infinity) = (
            1 << (8 * dtype.size() - 1),
            from_float(dtype, f64::INFINITY),
        );
        // Subnormals, one, the largest number, infinity, and the first and last NaN.
        let positive = [
            1,
            2,
            from_float(dtype, 1.0),
            infinity - 1,
            infinity,
            infinity + 1,
            sign - 1,
        ];
        let values: Vec<u64> = positive
            .iter()
            .flat_map(|&bits| [bits, bits | sign])
            .collect();
        let rows: Vec<u64> = values
            .iter()
            .flat_map(|&a| values.iter().flat_map(move |&b| [a, b, a]))
            .collect();
        for op in [ScanOp::Min, ScanOp::Max] {
            for exclusive in [false, true] {
                let storages = vec![vec![0; rows.len()], rows.clone()];
                check_on(
                    device,
                    dtype,
                    Operation::Scan {
                        op,
                        exclusive,
                        axis: 1,
                    },
                    &apart(&[rows.len() / 3, 3]),
                    storages,
                )?;
            }
        }
    }
    Ok(())
}

/// Every `f16` plus a number of its size or a little less, which makes many ties and overflows.
fn ker_11_half_sums_round_to_nearest_even(device: &Device) -> Outcome {
    let mut rng = Rng::with_seed(1);
    let pair = |first: u64| {
        let exponent = (first >> 10 & 31).saturating_sub(rng.u64(..12));
        [first, rng.u64(..) & 0x83ff | exponent << 10]
    };
    let pairs: Vec<u64> = (0..1 << 16).flat_map(pair).collect();
    check_on(
        device,
        DType::F16,
        Operation::running_sum(1),
        &apart(&[1 << 16, 2]),
        vec![vec![0; pairs.len()], pairs],
    )
}

fn ker_11_a_float_scan_stays_within_its_bound(device: &Device) -> Outcome {
    let mut rng = Rng::with_seed(2);
    let values: Vec<f32> = (0..300_000).map(|_| rng.f32() - 0.25).collect();
    let tensor = Tensor::from_slice(device, &values, &[values.len()])?;
    let sums: Vec<f32> = tensor.scan(Scan::inclusive(ScanOp::Sum))?.to_vec()?;
    let (mut exact, mut magnitude) = (0.0, 0.0);
    for (index, (value, sum)) in values.into_iter().zip(sums).enumerate() {
        exact += f64::from(value);
        magnitude += f64::from(value.abs());
        // What independent rounding errors come to, which is far less than the worst case.
        let bound = 2.0 * ((index + 1) as f64).sqrt() * f64::from(f32::EPSILON) * magnitude;
        assert!(
            (f64::from(sum) - exact).abs() <= bound,
            "item {index} is {sum}, not {exact}"
        );
    }
    Ok(())
}

fn ker_11_a_scan_names_the_aspect_that_it_lacks(device: &Device) -> Outcome {
    let weak = running_kernels(device).without(Aspect::ALL).build();
    let result = Tensor::zeros(&weak, DType::F64, &[4])?.scan(Scan::inclusive(ScanOp::Sum));
    assert_error(result, ErrorCode::FeatureNotSupported, &["fp64"]);
    check(
        &weak,
        DType::I64,
        Operation::running_sum(0),
        &apart(&[5000]),
    )
}

fn buf_09_a_scan_carries_across_windows(device: &Device) -> Outcome {
    // Windows that hold several tiles of the single-pass form.
    let (limits, len) = if device.device_type().is_gpu() {
        ("binding=256K,allocation=600K,workgroups=2", 400_000)
    } else {
        ("binding=32K,allocation=75K,workgroups=2", 50_000)
    };
    let small = LogicalDevice::like(device)
        .limits(limits)?
        .withhold_scan_tiles(3)
        .build();
    let exclusive = |axis| Operation::Scan {
        op: ScanOp::Sum,
        exclusive: true,
        axis,
    };
    check(&small, DType::I32, exclusive(0), &apart(&[len]))?;
    check(&small, DType::I32, exclusive(0), &in_place(&[len]))?;
    check(&small, DType::I32, exclusive(1), &apart(&[2, len + 1]))?;
    check(&small, DType::I32, exclusive(0), &apart(&[len / 5, 5]))?;
    check(
        &small,
        DType::F16,
        Operation::running_sum(0),
        &apart(&[len]),
    )
}
