//! Faults that users of other runtimes have met, in terms of buffers and users' kernels.

use std::sync::mpsc;

use wycl::{
    Buffer, Device, DeviceType, ErrorCode, Kernel, Module, Queue, Result, Scan, ScanOp, Tensor,
    UserEvent,
};

use super::ordering::{after, assert_held};
use crate::support::{Outcome, Stop};

crate::cases!(
    field_an_all_true_mask_returns_its_input,
    field_a_sort_by_scans_crosses_block_edges,
    field_a_segmented_sum_restarts_at_each_flag,
    field_a_kernel_passes_65535_workgroups_on_any_axis,
    field_buffers_pass_four_gibibytes,
    field_bytes_move_at_any_offset_and_length,
    field_narrow_buffers_go_there_and_back,
    field_a_later_reader_does_not_stand_in_for_an_earlier_one,
    field_a_dropped_buffer_outlives_its_readers,
);

/// The steps around a scan with which users build compaction, sorting and segmented sums.
const AROUND_A_SCAN: &str = "
    @group(0) @binding(0) var<storage> values: array<i32>;
    @group(0) @binding(1) var<storage> keys: array<i32>;
    @group(0) @binding(2) var<storage> scanned: array<i32>;
    @group(0) @binding(3) var<storage, read_write> out: array<i32>;
    @group(0) @binding(4) var<uniform> bit: u32;

    @compute @workgroup_size(64)
    fn compact(@builtin(global_invocation_id) id: vec3u) {
        if keys[id.x] != 0 { out[scanned[id.x]] = values[id.x]; }
    }

    // `values` are positions in `keys`.
    @compute @workgroup_size(64)
    fn digit(@builtin(global_invocation_id) id: vec3u) {
        out[id.x] = (keys[values[id.x]] >> bit) & 1;
    }

    // Zeros first; `scanned` counts the ones so far, inclusively.
    @compute @workgroup_size(64)
    fn split(@builtin(global_invocation_id) id: vec3u) {
        let len = i32(arrayLength(&keys));
        let ones = scanned[id.x];
        let place = select(i32(id.x) - ones, len - scanned[len - 1] + ones - 1, keys[id.x] == 1);
        out[place] = values[id.x];
    }

    // `values` is a running sum, `scanned` the exclusive one, and `keys` where each segment starts.
    @compute @workgroup_size(64)
    fn restart(@builtin(global_invocation_id) id: vec3u) {
        out[id.x] = values[id.x] - scanned[keys[id.x]];
    }";

fn step(name: &str) -> Result<Kernel> {
    Module::new(AROUND_A_SCAN)?.kernel(name)
}

fn scanned(queue: &Queue, values: &Buffer<i32>, scan: Scan) -> Result<Buffer<i32>> {
    Tensor::from_buffer(queue, values)?.scan(scan)?.buffer()
}

fn field_an_all_true_mask_returns_its_input(device: &Device) -> Outcome {
    let (queue, compact) = (&Queue::new(device)?, step("compact")?);
    for len in [65535, 65536, 65537, 66049] {
        let input: Vec<i32> = (1..=len as i32).collect();
        let (values, mask) = (
            Buffer::from_slice(&input)?,
            Buffer::from_slice(&vec![1; len])?,
        );
        let places = scanned(queue, &mask, Scan::exclusive(ScanOp::Sum))?;
        let out = Buffer::<i32>::new(len)?;
        let arguments = (values.read(), mask.read(), places.read(), out.write());
        queue.parallel_for(len, &compact, arguments)?;
        assert!(out.to_vec()? == input, "{len} items");
    }
    Ok(())
}

fn field_a_sort_by_scans_crosses_block_edges(device: &Device) -> Outcome {
    let (queue, digit, split) = (&Queue::new(device)?, step("digit")?, step("split")?);
    for len in [32768, 32769] {
        let rising: Vec<i32> = (0..len as i32).collect();
        let falling: Vec<i32> = rising.iter().rev().copied().collect();
        let (keys, mut order) = (Buffer::from_slice(&falling)?, Buffer::from_slice(&rising)?);
        for bit in 0..16u32 {
            let (digits, next) = (Buffer::<i32>::new(len)?, Buffer::<i32>::new(len)?);
            queue.parallel_for(
                len,
                &digit,
                (order.read(), keys.read(), digits.write(), bit),
            )?;
            let ones = scanned(queue, &digits, Scan::inclusive(ScanOp::Sum))?;
            let arguments = (order.read(), digits.read(), ones.read(), next.write());
            queue.parallel_for(len, &split, arguments)?;
            order = next;
        }
        assert!(order.to_vec()? == falling, "the argsort of {len} items");
    }
    Ok(())
}

fn field_a_segmented_sum_restarts_at_each_flag(device: &Device) -> Outcome {
    let (queue, restart) = (&Queue::new(device)?, step("restart")?);
    // Repeated, segments lie across the edges of the scan's tiles.
    for repeats in [1, 13108] {
        let len = 5 * repeats;
        let values = Buffer::from_slice(&[6, 1, 4, 2, 8].repeat(repeats))?;
        let flags = (0..).zip([1, 0, 1, 0, 0].repeat(repeats));
        let flagged: Vec<i32> = flags.map(|(index, flag)| index * flag).collect();
        let starts = Buffer::from_slice(&flagged)?;
        let starts = scanned(queue, &starts, Scan::inclusive(ScanOp::Max))?;
        let before = scanned(queue, &values, Scan::exclusive(ScanOp::Sum))?;
        let through = scanned(queue, &values, Scan::inclusive(ScanOp::Sum))?;
        for (sums, expected) in [(&through, [6, 7, 4, 6, 14]), (&before, [0, 6, 0, 4, 6])] {
            let out = Buffer::<i32>::new(len)?;
            let arguments = (sums.read(), starts.read(), before.read(), out.write());
            queue.parallel_for(len, &restart, arguments)?;
            assert!(out.to_vec()? == expected.repeat(repeats), "{len} items");
        }
    }
    Ok(())
}

fn field_a_kernel_passes_65535_workgroups_on_any_axis(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    let count = Kernel::new(
        "@group(0) @binding(0) var<storage, read_write> out: array<u32>;
         @compute @workgroup_size(256)
         fn main(@builtin(global_invocation_id) id: vec3u) {
             let index = id.x + id.y + id.z;
             out[index] += index + 1;
         }",
    )?;
    for range in [[1, 1, 16_777_217], [1, 65537, 1], [65537, 1, 1]] {
        let len: usize = range.iter().product();
        let out = Buffer::<u32>::new(len)?;
        queue.parallel_for(range, &count, out.read_write())?;
        let out = out.host_read()?;
        assert_eq!(out[len - 1] as usize, len);
        assert!(
            out[0] == 1 && out.is_sorted_by(|a, b| a + 1 == *b),
            "{range:?}"
        );
    }
    Ok(())
}

fn field_buffers_pass_four_gibibytes(device: &Device) -> Outcome {
    if device.device_type() == DeviceType::Software {
        return Err(Stop::Skip("it takes 8 GiB, so only on GPUs".into()));
    }
    let queue = Queue::new(device)?;
    let run = |len: usize| {
        let (bytes, ends) = (Buffer::<u8>::new(len)?, Buffer::<u8>::new(4)?);
        queue.fill(bytes.write().range(len - 1, 1)?, 7)?;
        bytes.write().range(len - 2, 1)?.host()?[0] = 6;
        queue.copy(bytes.read().range(len - 2, 2)?, ends.write().range(0, 2)?)?;
        queue.copy(bytes.read().range(6, 2)?, ends.write().range(2, 2)?)?;
        queue.wait()?;
        assert_eq!(ends.to_vec()?, [6, 7, 0, 0]);
        assert_eq!(bytes.read().range(len - 3, 3)?.to_vec()?, [0, 6, 7]);
        assert_eq!(bytes.read().range(0, 9)?.to_vec()?, [0; 9]);
        Result::<()>::Ok(())
    };
    match [(1 << 31) + 8, (1 << 32) + 8].into_iter().try_for_each(run) {
        Err(error) if error.code() == ErrorCode::MemoryAllocation => {
            Err(Stop::Skip(error.to_string()))
        }
        result => Ok(result?),
    }
}

fn field_bytes_move_at_any_offset_and_length(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    let (old, new): (Vec<u8>, Vec<u8>) = ((1..=15).collect(), (101..=115).collect());
    let source = Buffer::from_slice(&new)?;
    for (offset, len) in (0..5).flat_map(|offset| (0..10).map(move |len| (offset, len))) {
        // One row for each way to write, all current on the device only.
        let data = Buffer::<u8>::new([4, 15])?;
        queue.copy_from_host(&old.repeat(4), data.write())?;
        let part = |row| data.write().range([row, offset], [1, len]);
        part(0)?.host()?.copy_from_slice(&new[..len]);
        queue.copy_from_host(&new[..len], part(1)?)?;
        queue.copy(source.read().range(3, len)?, part(2)?)?;
        queue.fill(part(3)?, 255)?;
        let seen = Buffer::<u8>::new([4, 15])?;
        queue.copy(data.read(), seen.write())?;

        let mut expected = old.repeat(4);
        for (row, written) in [&new[..], &new, &new[3..], &[255; 9]].iter().enumerate() {
            expected[15 * row + offset..][..len].copy_from_slice(&written[..len]);
            let back = seen.read().range([row, offset], [1, len])?.to_vec()?;
            assert_eq!(back, written[..len], "row {row}, {len} bytes from {offset}");
        }
        assert_eq!(seen.to_vec()?, expected, "{len} bytes from {offset}");
    }
    Ok(())
}

fn field_narrow_buffers_go_there_and_back(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    for dims in [[5, 5], [1, 1], [1, 2], [3, 1]] {
        let values: Vec<u8> = (1..).take(dims[0] * dims[1]).collect();
        let back = Buffer::<u8>::new(dims)?;
        queue.copy(Buffer::with_data(dims, &values)?.read(), back.write())?;
        assert_eq!(*back.host_read()?, values);
    }
    // Every other element is a column of pairs.
    let y = Buffer::from_slice(&[1i16, 2, 3, 4, 5])?;
    let pairs = y.sub_buffer(0, 4)?.reinterpret::<i16>([2, 2])?;
    queue.fill(pairs.write().range([0, 1], [2, 1])?, -1)?;
    assert_eq!(y.to_vec()?, [1, -1, 3, -1, 5]);
    Ok(())
}

fn field_a_later_reader_does_not_stand_in_for_an_earlier_one(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    let b = Buffer::from_slice(&[1, 2, 3])?;
    let (c, d) = (Buffer::<i32>::new(3)?, Buffer::<i32>::new(3)?);
    let (release, released) = mpsc::channel();
    queue.submit(|group| {
        let (b, c) = (group.require(b.read()), group.require(c.write()));
        group.host_task(move |task| {
            released.recv()?;
            task.access(c)?.copy_from_slice(&task.access(b)?);
            Ok(())
        })
    })?;
    queue.copy(b.read(), d.write())?.wait()?;
    // Enough finished readers that the runtime prunes its list of them.
    for _ in 0..200 {
        drop(b.host_read()?);
    }
    let clear = queue.fill(b.write(), 0)?;
    assert_held(device, &[&clear])?;
    release.send(())?;
    assert_eq!(b.to_vec()?, [0; 3]);
    assert_eq!([c.to_vec()?, d.to_vec()?], [[1, 2, 3]; 2]);
    Ok(())
}

fn field_a_dropped_buffer_outlives_its_readers(device: &Device) -> Outcome {
    let (queue, gate) = (&Queue::new(device)?, UserEvent::new());
    let [b, c, d] = [(); 3].map(|()| Buffer::<i32>::new(3));
    let (b, c, d) = (b?, c?, d?);
    queue.copy_from_host(&[1, 2, 3], b.write())?;
    after(queue, &gate, |group| group.copy(b.read(), c.write()))?;
    queue.copy(b.read(), d.write())?.wait()?;
    drop(b);
    // These would get its memory if it had been freed.
    let heirs = (0..8).map(|_| Buffer::<i32>::new(3));
    for heir in &heirs.collect::<Result<Vec<_>>>()? {
        queue.fill(heir.write(), -1)?.wait()?;
    }
    gate.signal();
    assert_eq!([c.to_vec()?, d.to_vec()?], [[1, 2, 3]; 2]);
    Ok(())
}
