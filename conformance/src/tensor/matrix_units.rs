//! Products of `f16` on cooperative matrices, and the other variants that tuning can choose.

use wycl::internal::LogicalDeviceExt;
use wycl::testing::LogicalDevice;
use wycl::{DType, Device, Tensor, f16, nn};

use super::layout::Layout;
use super::numbers::from_float;
use super::products::{LAYOUTS, operands};
use super::reference::{Operation, check, check_on};
use crate::cases;
use crate::support::{Outcome, Stop, need_driver};

cases!(
    ker_11_matrix_units_take_every_layout_and_edge,
    ker_11_matrix_units_take_batches_long_sums_and_windows,
    ker_11_matrix_units_round_once_and_keep_padding_out,
    ker_11_matrix_units_add_a_bias,
    ker_11_every_variant_is_right_at_its_edges,
);

/// The device with its largest tiles; or its smallest if it is a CPU, which compiles them slowly.
pub fn with_units(device: &Device) -> Result<LogicalDevice, Stop> {
    let mut variants = LogicalDevice::like(device).variants("matmul_f16");
    variants.retain(|(name, _)| name != "off");
    variants.sort_by_key(|(name, _)| (name.len(), name.clone()));
    let chosen = match device.device_type().is_gpu() {
        true => variants.pop(),
        false => variants.into_iter().next(),
    };
    Ok(chosen.ok_or(Stop::Skip("no matrix units".into()))?.1)
}

/// Operands whose inputs have lines that start at multiples of eight, with numbers in the gaps.
fn in_padded_lines(sizes: [usize; 3], transposed: [bool; 2]) -> [Layout; 3] {
    let mut layouts = operands(sizes, transposed);
    for input in &mut layouts[1..] {
        let pitch = input.strides.iter_mut().max().unwrap();
        *pitch = (*pitch / 8 + 1) * 8;
        input.offset = 8;
    }
    layouts
}

fn multiply(device: &Device, layouts: &[Layout; 3]) -> Outcome {
    check(device, DType::F16, Operation::Matmul, layouts)
}

fn ker_11_matrix_units_take_every_layout_and_edge(device: &Device) -> Outcome {
    let device = &with_units(device)?.build();
    let mut shapes = vec![
        [64, 64, 64],
        [31, 36, 7],
        [33, 60, 31],
        [65, 68, 33],
        [63, 28, 129],
    ];
    if device.device_type().is_gpu() {
        // These fill the device with each of the larger tiles.
        shapes.extend([[1407, 1412, 129], [2047, 2044, 65]]);
    }
    for (sizes, layout) in shapes
        .iter()
        .flat_map(|&it| LAYOUTS.map(|layout| (it, layout)))
    {
        multiply(device, &in_padded_lines(sizes, layout))?;
    }
    // Results that fill no vectors, rows in reverse, and a result stored by columns.
    multiply(device, &in_padded_lines([33, 35, 40], [false; 2]))?;
    let [dst, mut a, mut b] = in_padded_lines([40, 36, 70], [false; 2]);
    for input in [&mut a, &mut b] {
        input.offset += (input.shape[0] - 1) * input.strides[0] as usize;
        input.strides[0] *= -1;
    }
    multiply(device, &[dst, a.clone(), b.clone()])?;
    multiply(device, &[Layout::matrix(0, &[40, 36], true), a, b])?;
    // Inputs that are first copied into whole units, and a result that overwrites one.
    multiply(device, &operands([129, 128, 131], [false, true]))?;
    let [dst, a, b] = operands([64, 64, 64], [false; 2]);
    multiply(device, &[Layout { storage: 1, ..dst }, a, b])
}

fn ker_11_matrix_units_take_batches_long_sums_and_windows(device: &Device) -> Outcome {
    let units = with_units(device)?;
    let device = &units.clone().build();
    let mut shapes = vec![[24, 32, 40]];
    shapes.extend(device.device_type().is_gpu().then_some([130, 132, 129]));
    for [m, n, k] in shapes {
        let mut layouts = [[m, n], [m, k], [k, n]]
            .map(|[rows, columns]| Layout::contiguous(0, &[2, 3, rows, columns]));
        for input in [1, 2] {
            layouts[input].storage = input;
            layouts[input].strides[input - 1] = 0;
        }
        multiply(device, &layouts)?;
    }
    multiply(device, &in_padded_lines([32, 24, 20_001], [false; 2]))?;
    let small = &units
        .limits("binding=16K,allocation=40K,workgroups=2")?
        .build();
    multiply(small, &operands([96, 120, 200], [false; 2]))
}

fn ker_11_matrix_units_round_once_and_keep_padding_out(device: &Device) -> Outcome {
    let device = &with_units(device)?.build();
    let [m, n, k] = [36, 36, 37];
    let layouts = in_padded_lines([m, n, k], [false; 2]);
    // Ties both ways, a sum past the largest `f16` and back, overflow, infinity and a subnormal.
    let rows: [&[f64]; 7] = [
        &[2048.0, 1.0],
        &[2048.0, 3.0],
        &[2048.0, 1.0, 0.25],
        &[60000.0, 60000.0, -60000.0],
        &[60000.0, 60000.0],
        &[f64::INFINITY],
        &[2f64.powi(-24), 2f64.powi(-23)],
    ];
    let mut storages = vec![vec![from_float(DType::F16, f64::NAN); 2000]; 3];
    for (index, at) in layouts[1].positions().into_iter().enumerate() {
        let term = rows[index / k % rows.len()].get(k - 1 - index % k);
        storages[1][at] = from_float(DType::F16, *term.unwrap_or(&0.0));
    }
    for at in layouts[2].positions() {
        storages[2][at] = from_float(DType::F16, 1.0);
    }
    check_on(device, DType::F16, Operation::Matmul, &layouts, storages)
}

fn ker_11_matrix_units_add_a_bias(device: &Device) -> Outcome {
    let device = &with_units(device)?.build();
    let halves = |shape: &[usize], number: fn(usize) -> f32| {
        let numbers = (0..shape.iter().product()).map(|index| f16::from_f32(number(index)));
        Tensor::from_slice(device, &numbers.collect::<Vec<_>>(), shape)
    };
    let mut widths = vec![36];
    widths.extend(device.device_type().is_gpu().then_some(35));
    for n in widths {
        let x = halves(&[33, 40], |index| (index / 40) as f32)?;
        let (weight, bias) = (halves(&[n, 40], |_| 0.5)?, halves(&[n], |it| it as f32)?);
        let expected = (0..33 * n).map(|at| f16::from_f32((at / n * 20 + at % n) as f32));
        let found = nn::linear(&x, &weight, Some(&bias))?.to_vec::<f16>()?;
        assert_eq!(found, expected.collect::<Vec<_>>());
    }
    Ok(())
}

fn ker_11_every_variant_is_right_at_its_edges(device: &Device) -> Outcome {
    need_driver(device)?;
    let variants = |name| {
        let all = LogicalDevice::like(device).variants(name).into_iter();
        all.map(|(_, device)| device.build())
    };
    let line = |storage| Layout::contiguous(storage, &[3 * 8192 * 4 + 1]).at(3);
    for device in variants("copy") {
        check(&device, DType::I32, Operation::Copy, &[line(0), line(1)])?;
    }
    // The others take a CPU long to compile; there, the test of `wycl tune` runs some.
    if !device.device_type().is_gpu() {
        return Ok(());
    }
    for device in variants("scan") {
        check(
            &device,
            DType::I64,
            Operation::running_sum(0),
            &[line(0), line(1)],
        )?;
    }
    for (name, dtype) in [("matmul", DType::F32), ("matmul_f16", DType::F16)] {
        for device in variants(name) {
            let layouts = in_padded_lines([2047, 2044, 20], [false, true]);
            check(&device, dtype, Operation::Matmul, &layouts)?;
        }
    }
    Ok(())
}
