//! Fill and copy at the edges of words, vectors and tiles.

use wycl::{Buffer, DType, Device, Queue};

use super::layout::Layout;
use super::reference::{Operation, check};
use crate::cases;
use crate::support::Outcome;

cases!(
    ker_11_bytes_move_between_any_two_alignments,
    ker_11_transposes_are_right_around_a_tile,
    ker_11_a_copy_permutes_thirty_two_axes,
    ker_11_sixteen_byte_elements_fill_and_copy_in_boxes,
    ker_11_interleaved_views_of_one_buffer_copy_to_each_other,
);

const WIDTHS: [DType; 4] = [DType::U8, DType::U16, DType::U32, DType::U64];

fn ker_11_bytes_move_between_any_two_alignments(device: &Device) -> Outcome {
    // Within a word, within a vector, and over more than a workgroup.
    let lens = [1, 2, 3, 5, 16, 17, 31, 8200];
    for dst_offset in 0..16 {
        let run = |storage, len, offset| Layout::contiguous(storage, &[len]).at(offset);
        for len in lens {
            check(
                device,
                DType::U8,
                Operation::Fill(0xa5),
                &[run(0, len, dst_offset)],
            )?;
        }
        for src_offset in 0..16 {
            let len = lens[(dst_offset + 3 * src_offset + src_offset / 8) % lens.len()];
            check(
                device,
                DType::U8,
                Operation::Copy,
                &[run(0, len, dst_offset), run(1, len, src_offset)],
            )?;
        }
    }
    Ok(())
}

fn ker_11_transposes_are_right_around_a_tile(device: &Device) -> Outcome {
    for dtype in WIDTHS {
        for shape in [
            &[12, 12][..],
            &[31, 33],
            &[32, 32],
            &[33, 31],
            &[64, 96],
            &[65, 127],
            &[3, 47, 35],
        ] {
            let layouts = [
                Layout::contiguous(0, shape).at(1),
                Layout::matrix(1, shape, true),
            ];
            check(device, dtype, Operation::Copy, &layouts)?;
        }
        let square = |is_transposed| Layout::matrix(0, &[70, 70], is_transposed);
        check(
            device,
            dtype,
            Operation::Copy,
            &[square(false), square(true)],
        )?;
    }
    Ok(())
}

fn ker_11_a_copy_permutes_thirty_two_axes(device: &Device) -> Outcome {
    let shape = [2, 1].repeat(16);
    let mut reversed = Layout::contiguous(1, &shape);
    reversed.strides.reverse();
    reversed.strides.rotate_left(1);
    check(
        device,
        DType::U32,
        Operation::Copy,
        &[Layout::contiguous(0, &shape), reversed],
    )
}

fn ker_11_sixteen_byte_elements_fill_and_copy_in_boxes(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    let start: Vec<[u32; 4]> = (0..20 * 30).map(|i| [i, !i, 3 * i, 7]).collect();
    let grid = Buffer::with_data([20, 30], &start)?;
    queue.copy(
        grid.read().range([0, 0], [10, 11])?,
        grid.write().range([2, 5], [10, 11])?,
    )?;
    queue.fill(grid.write().range([15, 1], [4, 27])?, [1, 2, 3, 4])?;
    for (index, got) in grid.to_vec()?.into_iter().enumerate() {
        let expected = match (index / 30, index % 30) {
            (2..12, 5..16) => start[index - 65],
            (15..19, 1..28) => [1, 2, 3, 4],
            _ => start[index],
        };
        assert_eq!(got, expected, "at {index}");
    }
    Ok(())
}

fn ker_11_interleaved_views_of_one_buffer_copy_to_each_other(device: &Device) -> Outcome {
    let view = |shape: &[usize], strides: &[isize]| Layout {
        strides: strides.into(),
        ..Layout::contiguous(0, shape)
    };
    for dtype in WIDTHS {
        for (dst, distance) in [
            (view(&[5001], &[2]), 1),
            (view(&[300, 5], &[12, 1]), 5),
            (view(&[5001], &[1]), 5001),
        ] {
            check(
                device,
                dtype,
                Operation::Copy,
                &[dst.clone(), dst.at(distance)],
            )?;
        }
    }
    Ok(())
}
