//! Faults that users of other array libraries have met, with NumPy's answers.

use wycl::{DType, Device, ErrorCode, Queue, Scan, ScanOp, Tensor};

use crate::cases;
use crate::support::{Outcome, Stop, vector};

cases!(
    field_running_sums_cross_block_edges,
    field_a_float_running_sum_ends_near_the_truth,
    field_grids_pass_65535_workgroups,
    field_tensors_pass_four_gibibytes,
    field_narrow_fills_spare_their_neighbours,
    field_a_product_lands_inside_a_wider_matrix,
    field_overlapping_copies_read_first,
    field_empty_tensors_are_ordinary,
);

fn running_sum() -> Scan {
    Scan::inclusive(ScanOp::Sum)
}

fn field_running_sums_cross_block_edges(device: &Device) -> Outcome {
    // Races are rare, and likeliest on a GPU.
    let repeats = if device.device_type().is_gpu() {
        200
    } else {
        10
    };
    for len in [65535, 65536, 65537, 66049] {
        let ones = vector(device, &vec![1; len])?;
        for _ in 0..repeats {
            assert!(
                ones.scan(running_sum())?
                    .to_vec::<i32>()?
                    .into_iter()
                    .eq(1..=len as i32),
                "{len} ones"
            );
        }
    }
    Ok(())
}

fn field_a_float_running_sum_ends_near_the_truth(device: &Device) -> Outcome {
    let counting: Vec<f32> = (0..=u16::MAX).map(f32::from).collect();
    let last = vector(device, &counting)?
        .scan(running_sum())?
        .to_vec::<f32>()?[65535];
    // Summing one by one in `f32` is off by 29696.
    assert!((f64::from(last) - 2147450880.0).abs() <= 29696.0, "{last}");
    Ok(())
}

fn field_grids_pass_65535_workgroups(device: &Device) -> Outcome {
    let ones = Tensor::zeros(device, DType::I32, &[81920, 2, 2])?;
    ones.fill(1)?;
    assert!(
        ones.matmul(&ones)?
            .to_vec::<i32>()?
            .iter()
            .all(|&sum| sum == 2)
    );

    if device.device_type().is_gpu() {
        // A workgroup for each product.
        let ones = ones.as_strided(&[81920, 16, 16], &[0, 0, 0], 0)?.copy()?;
        assert!(
            ones.matmul(&ones)?
                .to_vec::<i32>()?
                .iter()
                .all(|&sum| sum == 16)
        );
    }

    // Every other byte, so that a CPU driver has an invocation for each.
    let len = 16_777_217;
    let bytes = Tensor::zeros(device, DType::U8, &[2 * len])?;
    bytes.step_by(0, 2)?.fill(7)?;
    assert!(bytes.to_vec::<u8>()?.chunks(2).all(|pair| pair == [7, 0]));
    Ok(())
}

fn field_tensors_pass_four_gibibytes(device: &Device) -> Outcome {
    if !device.device_type().is_gpu() {
        return Err(Stop::Skip("it takes 8 GiB, so only on GPUs".into()));
    }
    let run = || -> wycl::Result<()> {
        for len in [(1 << 31) + 8, (1 << 32) + 8] {
            let bytes = Tensor::zeros(device, DType::U8, &[len])?;
            bytes.fill(0)?;
            bytes.slice(0, len - 1..)?.fill(7)?;
            assert_eq!(bytes.slice(0, len - 2..)?.to_vec::<u8>()?, [0, 7]);
            assert_eq!(bytes.slice(0, ..9)?.to_vec::<u8>()?, [0; 9]);
            assert_eq!(
                bytes
                    .step_by(0, -1)?
                    .copy()?
                    .slice(0, ..2)?
                    .to_vec::<u8>()?,
                [7, 0]
            );
        }
        let len = (1 << 30) + 9;
        let ones = Tensor::zeros(device, DType::I32, &[len])?;
        ones.fill(1)?;
        assert_eq!(ones.matmul(&ones)?.to_vec::<i32>()?, [len as i32]);
        let counts = ones.scan(running_sum())?;
        counts.copy_to(&ones)?;
        let samples = ones.step_by(0, -100_003)?.to_vec::<i32>()?;
        assert!(
            samples
                .into_iter()
                .eq((1..=len as i32).rev().step_by(100_003))
        );
        Ok(())
    };
    match run() {
        Err(error) if error.code() == ErrorCode::MemoryAllocation => {
            Err(Stop::Skip(error.to_string()))
        }
        result => Ok(result?),
    }
}

fn field_narrow_fills_spare_their_neighbours(device: &Device) -> Outcome {
    for len in [1, 2, 3, 25] {
        let bytes: Vec<u8> = (1..=len).collect();
        assert_eq!(vector(device, &bytes)?.copy()?.to_vec::<u8>()?, bytes);
    }
    let x = vector(device, &[0u8, 1, 2, 3, 4, 5, 6, 7])?;
    x.slice(0, 1..3)?.fill(255)?;
    assert_eq!(x.to_vec::<u8>()?, [0, 255, 255, 3, 4, 5, 6, 7]);
    let y = vector(device, &[1i16, 2, 3, 4, 5])?;
    y.slice(0, 1..)?.step_by(0, 2)?.fill(-1)?;
    assert_eq!(y.to_vec::<i16>()?, [1, -1, 3, -1, 5]);
    Ok(())
}

fn field_a_product_lands_inside_a_wider_matrix(device: &Device) -> Outcome {
    let a = Tensor::from_slice(device, &[1f32, 2.0, 3.0, 4.0, 5.0, 6.0], &[2, 3])?;
    let z = Tensor::zeros(device, DType::F32, &[2, 4])?;
    a.matmul_into(&a.transpose()?, &z.slice(1, 1..3)?)?;
    assert_eq!(
        z.to_vec::<f32>()?,
        [0.0, 14.0, 32.0, 0.0, 0.0, 32.0, 77.0, 0.0]
    );
    Ok(())
}

fn field_overlapping_copies_read_first(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    for len in [5, 1_000_000] {
        let mut expected: Vec<i32> = (1..=len as i32).collect();
        let x = Tensor::from_slice(&queue, &expected, &[len])?;
        let reverse_and_shift = || {
            x.step_by(0, -1)?.copy_to(&x)?;
            x.slice(0, ..len - 1)?.copy_to(&x.slice(0, 1..)?).map(drop)
        };
        reverse_and_shift()?;
        queue.replay(&queue.record(reverse_and_shift)?)?;
        for _ in 0..2 {
            expected.reverse();
            expected.copy_within(..len - 1, 1);
        }
        assert!(x.to_vec::<i32>()? == expected, "{len} items");
    }
    Ok(())
}

fn field_empty_tensors_are_ordinary(device: &Device) -> Outcome {
    let empty = Tensor::zeros(device, DType::F32, &[0, 3])?;
    empty.fill(1)?;
    for result in [
        empty.copy()?,
        empty.scan(running_sum())?,
        empty.scan(running_sum().axis(0))?,
    ] {
        assert_eq!(
            (result.shape(), result.to_vec::<f32>()?),
            (&[0, 3][..], vec![])
        );
    }
    assert_eq!(empty.matmul(&empty.transpose()?)?.shape(), [0, 0]);
    let sums = Tensor::from_slice(device, &[9f32; 9], &[3, 3])?;
    empty.transpose()?.matmul_into(&empty, &sums)?;
    assert_eq!(sums.to_vec::<f32>()?, [0.0; 9]);
    Ok(())
}
