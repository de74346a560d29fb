//! Views, shapes and conversions, and what is refused.

use wycl::{
    Buffer, DType, Device, ErrorCode, Kernel, Queue, Result, Scan, ScanOp, Status, Tensor,
    UserEvent, f16,
};

use crate::cases;
use crate::support::{Outcome, assert_error, twin};

cases!(
    tensor_views_pick_the_elements_that_numpy_does,
    tensor_vectors_and_batches_shape_a_product,
    tensor_a_fill_converts_its_value,
    tensor_and_buffer_share_their_elements,
    tensor_any_view_is_a_kernel_argument,
    tensor_bad_views_are_invalid,
    tensor_bad_operands_are_invalid_and_change_nothing,
    ker_11_scan_and_matmul_wait_only_for_their_own_bytes,
);

/// The numbers from zero, in row-major order.
fn counting(device: &Device, shape: &[usize]) -> Result<Tensor> {
    let values: Vec<i32> = (0..shape.iter().product::<usize>() as i32).collect();
    Tensor::from_slice(device, &values, shape)
}

#[track_caller]
fn assert_holds(tensor: &Tensor, shape: &[usize], values: &[i32]) -> Result<()> {
    assert_eq!(
        (tensor.shape(), &tensor.to_vec::<i32>()?[..]),
        (shape, values)
    );
    Ok(())
}

fn tensor_views_pick_the_elements_that_numpy_does(device: &Device) -> Outcome {
    let x = counting(device, &[2, 3, 2])?;
    let turned = x.permute(&[2, 0, 1])?;
    assert_holds(&turned, &[2, 2, 3], &[0, 2, 4, 6, 8, 10, 1, 3, 5, 7, 9, 11])?;
    assert_holds(
        &x.slice(0, 1..)?.transpose()?,
        &[1, 2, 3],
        &[6, 8, 10, 7, 9, 11],
    )?;
    assert_holds(&x.slice(1, 1..=1)?, &[2, 1, 2], &[2, 3, 8, 9])?;
    assert_holds(&x.slice(1, 3..)?, &[2, 0, 2], &[])?;
    assert_holds(
        &x.as_strided(&[2, 3], &[1, -2], 7)?,
        &[2, 3],
        &[7, 5, 3, 8, 6, 4],
    )?;
    assert_holds(&x.as_strided(&[], &[], 11)?, &[], &[11])?;

    let flat = x.reshape(&[12])?;
    assert_holds(&flat.step_by(0, 5)?, &[3], &[0, 5, 10])?;
    assert_holds(&flat.step_by(0, -5)?, &[3], &[11, 6, 1])?;
    assert_holds(&flat.step_by(0, isize::MIN)?, &[1], &[11])?;
    let column = flat.slice(0, 4..6)?.reshape(&[2, 1])?;
    assert_holds(
        &column.broadcast_to(&[1, 2, 3])?,
        &[1, 2, 3],
        &[4, 4, 4, 5, 5, 5],
    )?;

    // Only a view that is not contiguous is copied.
    let (same, packed) = (flat.contiguous()?, turned.contiguous()?);
    column.fill(-1)?;
    assert_eq!(
        (same.to_vec::<i32>()?[4], packed.to_vec::<i32>()?[2]),
        (-1, 4)
    );
    Ok(())
}

fn tensor_vectors_and_batches_shape_a_product(device: &Device) -> Outcome {
    let (pair, stack) = (
        counting(device, &[3])?.slice(0, 1..)?,
        counting(device, &[2, 2, 2])?,
    );
    assert_holds(&pair.matmul(&pair)?, &[], &[5])?;
    assert_holds(&stack.matmul(&pair)?, &[2, 2], &[2, 8, 14, 20])?;
    assert_holds(&pair.matmul(&stack)?, &[2, 2], &[4, 7, 16, 19])?;
    let (rows, columns) = (
        counting(device, &[2, 1, 1, 2])?,
        counting(device, &[3, 2, 1])?,
    );
    Ok(assert_holds(
        &rows.matmul(&columns)?,
        &[2, 3, 1, 1],
        &[1, 3, 5, 3, 13, 23],
    )?)
}

fn tensor_a_fill_converts_its_value(device: &Device) -> Outcome {
    let filled = |dtype, value: f64| {
        let tensor = Tensor::zeros(device, dtype, &[1])?;
        tensor.fill(value).map(|_| tensor)
    };
    assert_eq!(filled(DType::U8, 255.0)?.to_vec::<u8>()?, [255]);
    assert_eq!(filled(DType::F32, 0.1)?.to_vec::<f32>()?, [0.1]);
    assert_eq!(filled(DType::F16, 1e6)?.to_vec::<f16>()?, [f16::INFINITY]);
    for value in [256.0, -1.0, 0.5, f64::NAN] {
        assert_error(filled(DType::U8, value), ErrorCode::Invalid, &["u8"]);
    }
    let wide = Tensor::zeros(device, DType::U64, &[1])?;
    wide.fill(i64::MAX)?;
    assert_eq!(wide.to_vec::<u64>()?, [i64::MAX as u64]);
    Ok(())
}

fn tensor_and_buffer_share_their_elements(device: &Device) -> Outcome {
    let buffer = Buffer::with_data([2, 3], &[1, 2, 3, 4, 5, 6])?;
    let tensor = Tensor::from_buffer(device, &buffer)?;
    tensor.scan_into(Scan::inclusive(ScanOp::Product), &tensor)?;
    assert_eq!(buffer.to_vec()?, [1, 2, 6, 4, 20, 120]);

    let last_row = tensor.slice(0, 1..)?;
    tensor.queue().fill(last_row.buffer::<i32>()?.write(), 7)?;
    let elsewhere = tensor.on(&twin(device))?;
    elsewhere.slice(1, ..1)?.fill(0)?;
    Ok(assert_holds(&tensor, &[2, 3], &[0, 2, 6, 0, 7, 7])?)
}

fn tensor_any_view_is_a_kernel_argument(device: &Device) -> Outcome {
    let add = Kernel::new(
        "@group(0) @binding(0) var<storage> x: array<i32>;
        @group(0) @binding(1) var<storage, read_write> y: array<i32>;
        @compute @workgroup_size(8)
        fn main(@builtin(global_invocation_id) id: vec3u) { y[id.x] += 100 * x[id.x]; }",
    )?;
    let (x, y) = (counting(device, &[300])?, counting(device, &[3, 3])?);
    let rows = x
        .slice(0, 201..204)?
        .step_by(0, -1)?
        .broadcast_to(&[2, 3])?;
    let columns = y.transpose()?.step_by(0, -2)?;
    y.queue()
        .parallel_for(6, &add, (rows.read(), columns.read_write()?))?;
    let expected = [20300, 1, 20302, 20203, 4, 20205, 20106, 7, 20108];
    Ok(assert_holds(&y, &[3, 3], &expected)?)
}

fn tensor_bad_views_are_invalid(device: &Device) -> Outcome {
    let x = counting(device, &[2, 3])?;
    let zeros = |shape: &[usize]| Tensor::zeros(device, DType::F32, shape);
    for (view, why) in [
        (zeros(&[1; 33]), "32 axes"),
        (zeros(&[usize::MAX, 2]), "overflow"),
        (zeros(&[usize::MAX, usize::MAX, 0]), "overflow"),
        (Tensor::from_slice(device, &[1, 2, 3], &[2, 2]), "3 values"),
        (x.reshape(&[4]), "[2, 3] to [4]"),
        (x.transpose()?.reshape(&[6]), "contiguous()"),
        (x.reshape(&[6])?.transpose(), "two axes"),
        (x.permute(&[0, 0]), "[0, 0]"),
        (x.slice(2, ..), "no axis 2"),
        (x.slice(1, 1..4), "1..4"),
        (x.slice(1, ..=usize::MAX), "axis 1"),
        (x.step_by(0, 0), "zero"),
        (x.broadcast_to(&[2, 1]), "[2, 3] to [2, 1]"),
        (x.broadcast_to(&[usize::MAX, 2, 3]), "overflow"),
        (x.as_strided(&[2], &[1, 1], 0), "differ in length"),
        (x.as_strided(&[2], &[3], 3), "3..7"),
        (x.as_strided(&[2], &[-3], 2), "-1..3"),
        (
            x.as_strided(&[3, 3], &[isize::MAX, isize::MIN], usize::MAX),
            "storage that has 6",
        ),
    ] {
        assert_error(view, ErrorCode::Invalid, &[why]);
    }
    assert_error(x.to_vec::<f32>(), ErrorCode::Invalid, &["i32", "f32"]);
    assert_error(
        x.transpose()?.buffer::<i32>(),
        ErrorCode::Invalid,
        &["contiguous"],
    );
    Ok(())
}

fn tensor_bad_operands_are_invalid_and_change_nothing(device: &Device) -> Outcome {
    let (x, out) = (counting(device, &[2, 3])?, counting(device, &[2, 2])?);
    let floats = Tensor::zeros(device, DType::F32, &[2, 3])?;
    let repeated = out.slice(0, ..1)?.broadcast_to(&[2, 2])?;
    let (single, sum) = (out.as_strided(&[], &[], 1)?, Scan::inclusive(ScanOp::Sum));
    let stack = |depth| out.broadcast_to(&[depth, 2, 2]);
    for (operation, why) in [
        (repeated.fill(9), "share positions"),
        (out.copy_to(&repeated), "share positions"),
        (x.copy_to(&out), "[2, 3] to [2, 2]"),
        (floats.copy_to(&x), "f32 and i32"),
        (x.scan_into(sum, &out), "the output has [2, 2]"),
        (x.scan_into(sum.axis(2), &x), "no axis 2"),
        (single.scan_into(sum, &single), "no axis 0"),
        (x.matmul_into(&x, &out), "inner sizes"),
        (out.matmul_into(&x, &out), "gives the shape [2, 3]"),
        (out.matmul_into(&floats, &x), "an output of i32"),
        (
            x.queue().submit(|group| group.matmul(&out, &x, &floats)),
            "i32 and f32",
        ),
        (single.matmul_into(&out, &out), "no axes"),
        (stack(2)?.matmul_into(&stack(3)?, &out), "batch axes"),
    ] {
        assert_error(operation, ErrorCode::Invalid, &[why]);
    }
    assert_error(
        repeated.read_write(),
        ErrorCode::Invalid,
        &["share positions"],
    );
    assert_holds(&x, &[2, 3], &[0, 1, 2, 3, 4, 5])?;
    Ok(assert_holds(&out, &[2, 2], &[0, 1, 2, 3])?)
}

fn ker_11_scan_and_matmul_wait_only_for_their_own_bytes(device: &Device) -> Outcome {
    let (queue, gate) = (Queue::new(device)?, UserEvent::new());
    let x = counting(device, &[2, 6])?.on(&queue)?;
    let part = |index: usize| x.slice(1, 2 * index..2 * index + 2);
    let (left, middle, right) = (part(0)?, part(1)?, part(2)?);
    let sum = Scan::inclusive(ScanOp::Sum);
    let held = queue.submit(|group| {
        group.depends_on(gate.event());
        group.scan(&left, sum, &left)
    })?;
    let product = left.matmul_into(&left, &middle)?;
    let overwrite = left.fill(-1)?;

    right.scan_into(sum.axis(0), &right)?.wait()?;
    assert_holds(&right, &[2, 2], &[4, 5, 14, 16])?;
    assert_eq!(
        (product.status(), product.wait_list()),
        (Status::Submitted, vec![held])
    );
    assert!(overwrite.wait_list().contains(&product));
    gate.signal();
    let expected = [-1, -1, 6, 13, 4, 5, -1, -1, 78, 175, 14, 16];
    Ok(assert_holds(&x, &[2, 6], &expected)?)
}
