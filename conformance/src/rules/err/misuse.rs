//! Bad input is refused by its own call, which then has no effect.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use fastrand::Rng;
use wycl::level_zero::{self, CommandList, EventPool, Fence};
use wycl::{
    Allocation, AllocationKind, Buffer, CommandGroup, DType, Device, Dims, ErrorCode, Graph,
    Kernel, NdRange, Queue, Result, Scan, ScanOp, Tensor, UserEvent,
};

use crate::rules::ker::INCREMENT;
use crate::support::{Outcome, assert_error, limited};

crate::cases!(
    err_02_a_refused_group_changes_nothing,
    err_02_a_panic_in_a_group_submits_nothing,
    err_02_shapes_that_do_not_match_are_named,
    err_02_an_absurd_size_is_out_of_memory,
    err_02_extreme_ranges_are_refused_or_right,
    err_02_extreme_views_are_refused_or_right,
    err_02_extreme_counts_and_timeouts_do_no_harm,
);

fn err_02_a_refused_group_changes_nothing(device: &Device) -> Outcome {
    let queue = Queue::builder(device).in_order(true).build()?;
    let (data, kernel) = (Buffer::from_slice(&[1u32, 2, 3])?, Kernel::new(INCREMENT)?);
    let floats = Buffer::<f32>::new(3)?;
    type Misuse<'a> = &'a dyn Fn(&mut CommandGroup) -> Result<()>;
    let misuses: [(Misuse<'_>, _); 7] = [
        (
            &|group| group.fill(data.write().range(2, 2)?, 9),
            ErrorCode::Invalid,
        ),
        (
            &|group| group.copy_from_host(&[9; 4], data.write()),
            ErrorCode::Invalid,
        ),
        (
            &|group| group.fill(data.write(), 9).and_then(|()| group.barrier()),
            ErrorCode::Invalid,
        ),
        (
            &|group| group.parallel_for(3, &kernel, ()),
            ErrorCode::KernelArgument,
        ),
        (
            &|group| group.parallel_for(3, &kernel, floats.write()),
            ErrorCode::KernelArgument,
        ),
        (
            &|group| group.parallel_for(NdRange::new([64, 1], 64), &kernel, data.write()),
            ErrorCode::NdRange,
        ),
        (
            &|group| group.parallel_for(usize::MAX, &kernel, data.write()),
            ErrorCode::NdRange,
        ),
    ];
    // A group that got through would hold the queue and the buffer.
    let (never, graph) = (UserEvent::new(), Graph::new(device)?);
    for (misuse, code) in misuses {
        let refused = queue.submit(|group| {
            group.depends_on(&never);
            group.require(data.write().no_init()?);
            misuse(group)
        });
        assert_error(refused, code, &[]);
        assert_error(graph.add(misuse), code, &[]);
        assert!(queue.is_empty() && graph.nodes().is_empty());
        assert_eq!(*data.read_write().try_host()?, [1, 2, 3]);
    }
    queue.parallel_for(3, &kernel, data.read_write())?;
    queue.wait()?;
    assert_eq!(data.to_vec()?, [2, 3, 4]);
    Ok(())
}

fn err_02_a_panic_in_a_group_submits_nothing(device: &Device) -> Outcome {
    let (queue, data) = (Queue::new(device)?, Buffer::from_slice(&[1u32])?);
    let unwound = catch_unwind(AssertUnwindSafe(|| {
        queue.submit(|group| {
            group.fill(data.write(), 9)?;
            let _guard = data.host_read_write()?;
            panic!("a bug of the caller")
        })
    }));
    assert!(unwound.is_err() && queue.is_empty());
    queue.parallel_for(1, &Kernel::new(INCREMENT)?, data.read_write())?;
    assert_eq!(data.to_vec()?, [2]);
    Ok(())
}

fn err_02_shapes_that_do_not_match_are_named(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    let a = Tensor::from_slice(&queue, &[1i32, 2, 3, 4, 5, 6], &[2, 3])?;
    let (turned, floats) = (a.transpose()?, Tensor::zeros(&queue, DType::F32, &[2, 3])?);
    let sum = Scan::inclusive(ScanOp::Sum);
    let refusals: [(Result<()>, &[&str]); 12] = [
        (a.matmul(&a).map(drop), &["[2, 3]", "inner"]),
        (a.matmul_into(&turned, &a).map(drop), &["[2, 2]", "[2, 3]"]),
        (
            queue
                .submit(|group| group.matmul(&turned, &floats, &a))
                .map(drop),
            &["i32", "f32"],
        ),
        (turned.copy_to(&a).map(drop), &["[3, 2]", "[2, 3]"]),
        (floats.copy_to(&a).map(drop), &["i32", "f32"]),
        (turned.scan_into(sum, &a).map(drop), &["[3, 2]", "[2, 3]"]),
        (a.scan_into(sum.axis(2), &a).map(drop), &["axis 2"]),
        (a.fill(0.5).map(drop), &["0.5"]),
        (a.broadcast_to(&[2, 2, 3])?.fill(1).map(drop), &["share"]),
        (a.reshape(&[4]).map(drop), &["[2, 3]", "[4]"]),
        (a.to_vec::<u32>().map(drop), &["i32", "u32"]),
        (
            Tensor::from_slice(&queue, &[1u8; 5], &[2, 3]).map(drop),
            &["5", "[2, 3]"],
        ),
    ];
    for (refused, words) in refusals {
        assert_error(refused, ErrorCode::Invalid, words);
    }
    queue.wait()?;
    assert_eq!(a.to_vec::<i32>()?, [1, 2, 3, 4, 5, 6]);
    Ok(())
}

fn err_02_an_absurd_size_is_out_of_memory(device: &Device) -> Outcome {
    let kernel = Kernel::new(INCREMENT)?.elementwise();
    for device in [device.clone(), limited(device, "allocation=4K")?] {
        let (queue, small) = (Queue::new(&device)?, Buffer::from_slice(&[1u32, 2])?);
        for side in [1 << 28, 1 << 30] {
            let huge = Buffer::<u32>::new([side, side])?;
            let (column, corner) = (([0, 1], [side, 1]), ([0, 0], [1, 2]));
            let tensor = Tensor::from_buffer(&queue, &huge)?;
            let repeated =
                Tensor::from_slice(&queue, &[1u32], &[1])?.broadcast_to(&[side, side])?;
            let allocation = Allocation::<u32>::new(&queue, AllocationKind::Shared, side * side)?;
            for refused in [
                huge.to_vec().map(drop),
                huge.host_read_write().map(drop),
                huge.read().range(column.0, column.1)?.host().map(drop),
                queue.fill(huge.write(), 1).map(drop),
                queue.fill(allocation.write(), 1).map(drop),
                queue
                    .copy(huge.read().range(corner.0, corner.1)?, small.write())
                    .map(drop),
                queue
                    .parallel_for([side, side], &kernel, huge.read_write())
                    .map(drop),
                queue.submit(|group| group.prefetch(huge.read())).map(drop),
                queue
                    .submit(|group| group.copy_to_host(huge.read()).map(drop))
                    .map(drop),
                Graph::new(&device)?
                    .add(|group| group.memset(huge.write(), 1))
                    .map(drop),
                tensor.scan(Scan::inclusive(ScanOp::Sum)).map(drop),
                tensor.matmul(&tensor).map(drop),
                repeated.copy().map(drop),
                repeated.to_vec::<u32>().map(drop),
            ] {
                assert_error(refused, ErrorCode::MemoryAllocation, &[]);
            }
        }
        queue.parallel_for(2, &kernel, small.read_write())?;
        queue.wait()?;
        assert_eq!(small.to_vec()?, [2, 3]);
    }
    Ok(())
}

/// Mostly small numbers, and otherwise those at which some product or sum wraps.
fn any_number(random: &mut Rng) -> usize {
    const LARGE: [usize; 6] = [1 << 31, 1 << 32, 1 << 61, 1 << 62, 1 << 63, 0];
    match random.u8(..4) {
        0 => LARGE[random.usize(..LARGE.len())].wrapping_add_signed(random.isize(-2..3)),
        _ => random.usize(..4),
    }
}

fn any_numbers(random: &mut Rng, count: usize) -> Vec<usize> {
    (0..count).map(|_| any_number(random)).collect()
}

fn err_02_extreme_ranges_are_refused_or_right(_: &Device) -> Outcome {
    let random = &mut Rng::with_seed(5);
    let grid = Buffer::with_data([3, 4], &Vec::from_iter(0..12u32))?;
    for _ in 0..5000 {
        let (offset, extent) = (any_numbers(random, 2), any_numbers(random, 2));
        let ends = [0, 1].map(|axis| offset[axis] as u128 + extent[axis] as u128);
        let (at, size) = (Dims::new(&offset)?, Dims::new(&extent)?);
        if ends[0] <= 3 && ends[1] <= 4 {
            let row = |y: usize| (offset[1]..ends[1] as usize).map(move |x| (4 * y + x) as u32);
            let expected = Vec::from_iter((offset[0]..ends[0] as usize).flat_map(row));
            assert_eq!(grid.read().range(at, size)?.to_vec()?, expected);
        } else {
            assert_error(grid.read().range(at, size), ErrorCode::Invalid, &[]);
            assert_error(grid.sub_buffer(at, size), ErrorCode::Invalid, &[]);
        }
        let count = extent[0] as u128 * extent[1] as u128;
        assert_eq!(grid.reinterpret::<[u32; 2]>(size).is_ok(), count == 6);
        match Buffer::<u32>::new(size) {
            Ok(buffer) => assert_eq!(buffer.len() as u128, count),
            Err(error) => assert_eq!(error.code(), ErrorCode::Invalid),
        }
    }
    Ok(())
}

fn err_02_extreme_views_are_refused_or_right(device: &Device) -> Outcome {
    let random = &mut Rng::with_seed(6);
    let base = Tensor::from_slice(&Queue::new(device)?, &Vec::from_iter(0..12u32), &[3, 4])?;
    let (mut tensor, mut checked) = (base.clone(), 0);
    for step in 0..20_000 {
        let rank = random.usize(..4);
        let (list, [a, b, c]) = (
            any_numbers(random, rank),
            [(); 3].map(|()| any_number(random)),
        );
        let strides = Vec::from_iter(
            any_numbers(random, rank)
                .into_iter()
                .map(usize::cast_signed),
        );
        let view = match random.u8(..7) {
            0 => tensor.reshape(&list),
            1 => tensor.permute(&list),
            2 => tensor.slice(a, b..=c),
            3 => tensor.step_by(a, b.cast_signed()),
            4 => tensor.broadcast_to(&list),
            5 => tensor.as_strided(&list, &strides, a),
            _ => Ok(base.clone()),
        };
        match view {
            Ok(view) => tensor = view,
            Err(error) => assert_eq!(error.code(), ErrorCode::Invalid, "{error}"),
        }
        // Each element holds its own position.
        if tensor.is_empty() || step % 100 == 0 && tensor.len() < 100 {
            let mut expected = vec![tensor.offset() as isize; usize::from(!tensor.is_empty())];
            for (&len, &stride) in tensor.shape().iter().zip(tensor.strides()) {
                let repeat = |&at: &isize| (0..len as isize).map(move |index| at + index * stride);
                expected = expected.iter().flat_map(repeat).collect();
            }
            let found = tensor.to_vec::<u32>()?;
            assert!(
                found.iter().map(|&at| at as isize).eq(expected),
                "{tensor:?}"
            );
            checked += found.len();
        }
    }
    assert!(checked > 1000);
    Ok(())
}

fn err_02_extreme_counts_and_timeouts_do_no_harm(device: &Device) -> Outcome {
    let (queue, kernel) = (Queue::new(device)?, Kernel::new(INCREMENT)?);
    let data = Buffer::from_slice(&[1u32])?;
    for range in [
        NdRange::new(64, 0),
        NdRange::new(usize::MAX, usize::MAX),
        NdRange::new([1 << 32; 3], [1, 1, 64]),
    ] {
        assert_error(
            queue.parallel_for(range, &kernel, data.write()),
            ErrorCode::NdRange,
            &[],
        );
    }
    assert_error(
        queue.parallel_for([usize::MAX; 3], &kernel, data.write()),
        ErrorCode::NdRange,
        &[],
    );

    let event = EventPool::new(usize::MAX).event(usize::MAX - 1)?;
    assert_error(event.wait_timeout(Duration::MAX), ErrorCode::Cancelled, &[]);
    let mut list = CommandList::new(device, false)?;
    let mut launched = level_zero::Kernel::from(kernel.clone());
    launched.set_group_size(64);
    launched.set_argument(0, data.read_write());
    assert_error(
        list.append_launch(&launched, usize::MAX, None, &[]),
        ErrorCode::NdRange,
        &[],
    );
    launched.set_argument(usize::MAX, 1);
    assert_error(
        list.append_launch(&launched, 1, None, &[]),
        ErrorCode::KernelArgument,
        &[],
    );
    list.close()?;
    let fence = Fence::new(&queue);
    level_zero::execute(&queue, &[&list], Some(&fence))?;
    fence.wait_timeout(Duration::MAX)?;

    queue
        .parallel_for(1, &kernel, data.read_write())?
        .wait_timeout(Duration::MAX)?;
    assert_eq!(*data.read().host_timeout(Duration::MAX)?, [2]);
    Ok(())
}
