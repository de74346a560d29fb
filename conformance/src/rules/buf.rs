//! Buffers: their layout, their parts and their sizes.

mod lifetime;
pub(super) mod mirror;

use fastrand::Rng;
use wycl::testing::counters;
use wycl::{
    Backend, Buffer, Context, Device, Dims, Element, ErrorCode, Kernel, Queue, Scan, ScanOp,
    Tensor, UserEvent,
};

use self::mirror::{Mirror, noise};
use super::ker::INCREMENT;
use crate::support::{Outcome, assert_error, limited, twin};

crate::cases!(
    buf_01_the_last_dimension_varies_fastest,
    buf_01_elements_have_any_size,
    buf_01_a_size_that_overflows_is_invalid,
    buf_02_recycled_memory_reads_as_zeros,
    buf_02_data_is_taken_at_the_call,
    buf_03_empty_buffers_work_everywhere,
    buf_04_any_queue_may_use_a_buffer,
    buf_05_sub_buffers_start_anywhere_and_nest,
    buf_05_a_part_must_be_contiguous_and_inside,
    buf_06_reinterpreting_shares_the_bytes,
    buf_06_the_total_and_the_alignment_must_fit,
    buf_09_host_access_fill_and_copy_work_past_the_limits,
    buf_09_transfers_span_staging_buffers,
);

fn buf_01_the_last_dimension_varies_fastest(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    let cube = Buffer::with_data([2, 3, 4], &Vec::from_iter(0..24u32))?;
    assert_eq!((&*cube.dims(), cube.len()), (&[2, 3, 4][..], 24));
    assert_eq!(
        cube.read().range([1, 0, 2], [1, 3, 1])?.to_vec()?,
        [14, 18, 22]
    );
    let corners = Buffer::<u32>::new([2, 2])?;
    queue.copy(cube.read().range([0, 2, 2], [2, 1, 2])?, corners.write())?;
    queue.fill(corners.write().range([1, 0], [1, 1])?, 99)?;
    assert_eq!(*corners.host_read()?, [10, 11, 99, 23]);
    Ok(())
}

fn round_trip<T: Element>(queue: &Queue) -> wycl::Result<()> {
    let mut random = Rng::with_seed(1);
    for len in [1, 2, 3, 25] {
        let src = Mirror::<T>::noise(&mut random, [1, 1, len])?;
        let mut dst = Mirror::<T>::zeros([1, 1, len + 2])?;
        let middle = dst.write([[0, 0, 1], [1, 1, len]], src.bytes_in(src.whole()))?;
        queue.copy(src.buffer.read(), middle)?;
        dst.assert_shows(dst.whole(), &dst.buffer.host_read()?);
    }
    Ok(())
}

fn buf_01_elements_have_any_size(device: &Device) -> Outcome {
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C, align(64))]
    struct Line([u8; 64]);

    let queue = Queue::new(device)?;
    round_trip::<u8>(&queue)?;
    round_trip::<i16>(&queue)?;
    round_trip::<[u8; 3]>(&queue)?;
    round_trip::<f64>(&queue)?;
    round_trip::<[f32; 5]>(&queue)?;
    round_trip::<Line>(&queue)?;
    round_trip::<[u8; 4099]>(&queue)?;
    assert_error(Buffer::<()>::new(1), ErrorCode::Invalid, &["no bytes"]);
    assert_error(
        Buffer::from_slice(&[[0u8; 0]]),
        ErrorCode::Invalid,
        &["no bytes"],
    );
    Ok(())
}

fn buf_01_a_size_that_overflows_is_invalid(_: &Device) -> Outcome {
    for dims in [
        &[usize::MAX][..],
        &[1 << 62],
        &[1 << 32, 1 << 32],
        &[1 << 21, 1 << 21, 1 << 20],
        &[usize::MAX, usize::MAX, 0],
    ] {
        assert_error(
            Buffer::<u32>::new(Dims::new(dims)?),
            ErrorCode::Invalid,
            &["overflow"],
        );
    }
    assert_error(Dims::new(&[]), ErrorCode::Invalid, &["1 to 3"]);
    assert_error(Dims::new(&[1; 4]), ErrorCode::Invalid, &["1 to 3"]);
    assert_error(
        Buffer::with_data([2, 3], &[0u8; 5]),
        ErrorCode::Invalid,
        &["5", "[2, 3]"],
    );
    Ok(())
}

fn buf_02_recycled_memory_reads_as_zeros(device: &Device) -> Outcome {
    let queue = Queue::new(&twin(device))?;
    let kernel = Kernel::new(INCREMENT)?;
    let soil = || {
        let old = [Buffer::<u8>::new(1024)?, Buffer::new(1024)?];
        old.iter()
            .try_for_each(|old| queue.memset(old.write(), 0xee)?.wait())
    };
    soil()?;
    let from_driver = counters(queue.device())?.driver_allocations;
    let counts = Buffer::<u32>::new(250)?;
    queue.parallel_for(250, &kernel, counts.read_write())?;
    assert_eq!(counts.to_vec()?, [1; 250]);
    drop(counts);

    // The zeros around a write must be there for the host and for the device.
    soil()?;
    let (mut partly, mut copy) = (
        Mirror::<u8>::zeros([1, 31, 33])?,
        Mirror::<u8>::zeros([1, 1, 1023])?,
    );
    partly.memset(&queue, [[0, 3, 5], [1, 7, 9]], 1)?;
    partly.check()?;
    let dst = copy.write(copy.whole(), partly.bytes_in(partly.whole()))?;
    queue.copy(partly.buffer.read(), dst)?;
    copy.check()?;
    assert_eq!(
        counters(queue.device())?.driver_allocations,
        from_driver,
        "the memory was not recycled"
    );
    assert_eq!(*Buffer::<u32>::new(5)?.write().host()?, [0; 5]);
    Ok(())
}

fn buf_02_data_is_taken_at_the_call(device: &Device) -> Outcome {
    let mut data = vec![1u32, 2, 3];
    let buffer = Buffer::from_slice(&data)?;
    data.fill(9);
    Queue::new(device)?.parallel_for(3, &Kernel::new(INCREMENT)?, buffer.read_write())?;
    assert_eq!(buffer.to_vec()?, [2, 3, 4]);
    drop(buffer);
    assert_eq!(data, [9; 3]);
    Ok(())
}

fn buf_03_empty_buffers_work_everywhere(device: &Device) -> Outcome {
    let (queue, kernel) = (Queue::new(device)?, Kernel::new(INCREMENT)?);
    let full = Buffer::from_slice(&[5u32; 4])?;
    for empty in [
        Buffer::<u32>::new(0)?,
        Buffer::from_slice(&[])?,
        Buffer::new([3, 0])?,
        Buffer::new([0, 1 << 40, 7])?,
        full.sub_buffer(4, 0)?,
    ] {
        assert!(empty.is_empty() && empty.read().is_empty());
        let commands = || {
            queue.fill(empty.write(), 0x0102_0304)?;
            queue.fill(empty.reinterpret::<[u8; 3]>(0)?.write(), [1, 2, 3])?;
            queue.memset(empty.write().no_init()?, 1)?;
            queue.copy(empty.read(), empty.write())?;
            queue.copy(empty.read(), full.write())?;
            queue.copy_from_host(&[], empty.write())?;
            queue.parallel_for(0, &kernel, empty.read_write())?;
            queue.submit(|group| group.prefetch(empty.read()))?;
            queue.submit(|group| group.update_host(empty.read()))?;
            let tensor = Tensor::from_buffer(&queue, &empty)?;
            tensor.scan_into(Scan::exclusive(ScanOp::Sum), &tensor)?;
            queue.submit(|group| {
                let empty = group.require(empty.read_write());
                group.host_task(move |task| {
                    assert!(task.access(empty)?.is_empty());
                    Ok(())
                })
            })?;
            Ok(())
        };
        commands()?;
        queue.replay(&queue.record(commands)?)?;
        queue.wait()?;
        assert_eq!(
            (empty.host_read_write()?.len(), empty.to_vec()?.len()),
            (0, 0)
        );
        assert_eq!(
            empty
                .sub_buffer(empty.dims(), Dims::new(&[0; 3][..empty.dims().len()])?)?
                .len(),
            0
        );
    }
    Buffer::<u32>::scoped(&mut [], |empty| queue.fill(empty.write(), 1))?.wait()?;
    assert_eq!(full.to_vec()?, [5; 4]);
    Ok(())
}

fn buf_04_any_queue_may_use_a_buffer(device: &Device) -> Outcome {
    let context = Context::new(std::slice::from_ref(device))?;
    let mut queues = vec![
        Queue::builder(device).context(&context).build()?,
        Queue::new(&twin(device))?,
    ];
    for other in Device::all()? {
        queues.extend([Queue::new(&other)?, Queue::new(device)?]);
    }
    let (data, kernel) = (
        Buffer::from_slice(&[10u32, 20, 30])?,
        Kernel::new(INCREMENT)?,
    );
    for queue in &queues {
        queue.parallel_for(3, &kernel, data.read_write())?;
    }
    assert_eq!(
        data.to_vec()?,
        [10, 20, 30].map(|value| value + queues.len() as u32)
    );
    Ok(())
}

fn buf_05_sub_buffers_start_anywhere_and_nest(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    let bytes = Buffer::from_slice(&Vec::from_iter(0..12u8))?;
    let outer = bytes.sub_buffer(1, 9)?;
    let inner = outer.sub_buffer(2, 5)?.sub_buffer(0, 3)?;
    assert_eq!(inner.to_vec()?, [3, 4, 5]);
    queue.fill(inner.write(), 99)?;
    outer.host_read_write()?[8] = 77;
    assert_eq!(bytes.to_vec()?, [0, 1, 2, 99, 99, 99, 6, 7, 8, 77, 10, 11]);
    queue.memset(bytes.write().range(5, 2)?, 55)?;
    assert_eq!(*inner.host_read()?, [99, 99, 55]);

    let cube = Buffer::<u32>::new([3, 2, 3])?;
    let planes = cube.sub_buffer([1, 0, 0], [2, 2, 3])?;
    let part_of_a_row = planes.sub_buffer([1, 0, 1], [1, 1, 2])?;
    queue.fill(planes.write().range([0, 0, 1], [2, 2, 1])?, 5)?;
    queue.parallel_for(2, &Kernel::new(INCREMENT)?, part_of_a_row.read_write())?;
    assert_eq!(
        cube.to_vec()?,
        [0, 0, 0, 0, 0, 0, 0, 5, 0, 0, 5, 0, 0, 6, 1, 0, 5, 0]
    );

    // Dropping a deep nest must not recurse.
    let mut rest = Buffer::from_slice(&Vec::from_iter(0..=100_000u32))?;
    while rest.len() > 1 {
        rest = rest.sub_buffer(1, rest.len() - 1)?;
    }
    assert_eq!(rest.to_vec()?, [100_000]);
    Ok(())
}

fn buf_05_a_part_must_be_contiguous_and_inside(_: &Device) -> Outcome {
    let grid = Buffer::<u32>::new([4, 6])?;
    for (offset, extent, word) in [
        ([0, 0], [2, 5], "contiguous"),
        ([1, 2], [3, 1], "contiguous"),
        ([3, 0], [2, 6], "within"),
        ([0, 1], [1, 6], "within"),
        ([5, 0], [0, 0], "within"),
        ([usize::MAX, 0], [2, 6], "within"),
        ([1, 0], [usize::MAX, 6], "within"),
    ] {
        assert_error(
            grid.sub_buffer(offset, extent),
            ErrorCode::Invalid,
            &[word, "[4, 6]"],
        );
    }
    assert_error(grid.sub_buffer(0, 4), ErrorCode::Invalid, &["within"]);
    // The parent has room, but the part does not.
    let rows = grid.sub_buffer([1, 0], [2, 6])?;
    assert_error(
        rows.sub_buffer([1, 0], [2, 6]),
        ErrorCode::Invalid,
        &["[2, 6]"],
    );
    Ok(())
}

fn buf_06_reinterpreting_shares_the_bytes(device: &Device) -> Outcome {
    let queue = Queue::new(&twin(device))?;
    let (words, gate) = (Buffer::<u32>::new(4)?, UserEvent::new());
    queue.submit(|group| {
        group.depends_on(&gate);
        group.fill(words.write(), 0x0403_0201)
    })?;
    // A copy could not be made while the fill is held.
    let grid = words.reinterpret::<u8>([4, 4])?;
    let tail = grid.sub_buffer([2, 0], [2, 4])?.reinterpret::<u32>(2)?;
    queue.memset(grid.write().range([1, 1], [2, 2])?, 0xff)?;
    queue.parallel_for(2, &Kernel::new(INCREMENT)?, tail.read_write())?;
    gate.signal();
    queue.wait()?;
    let counters = counters(queue.device())?;
    assert_eq!((counters.uploaded_bytes, counters.downloaded_bytes), (0, 0));
    assert_eq!(
        counters.live_allocations,
        u64::from(device.backend() != Backend::Host)
    );
    assert_eq!(
        words.to_vec()?,
        [0x0403_0201, 0x04ff_ff01, 0x04ff_ff02, 0x0403_0202]
    );
    words.reinterpret::<f32>([2, 2])?.host_read_write()?[3] = 1.0;
    assert_eq!(tail.to_vec()?, [0x04ff_ff02, 0x3f80_0000]);
    Ok(())
}

fn buf_06_the_total_and_the_alignment_must_fit(_: &Device) -> Outcome {
    let bytes = Buffer::from_slice(&Vec::from_iter(0..16u8))?;
    assert_error(
        bytes.reinterpret::<u32>(3),
        ErrorCode::Invalid,
        &["16", "12"],
    );
    assert_error(
        bytes.reinterpret::<u8>([3, 6]),
        ErrorCode::Invalid,
        &["16", "18"],
    );
    // This many words wrap round to 16 bytes.
    assert_error(
        bytes.reinterpret::<u32>((1 << 62) + 4),
        ErrorCode::Invalid,
        &["overflow"],
    );
    let part = bytes.sub_buffer(2, 8)?;
    assert_error(
        part.reinterpret::<u32>(2),
        ErrorCode::Invalid,
        &["aligned", "u32"],
    );
    assert_eq!(part.reinterpret::<u16>(4)?.host_read()?[0], 0x0302);
    assert_eq!(
        part.reinterpret::<[u8; 4]>(2)?.to_vec()?,
        [[2, 3, 4, 5], [6, 7, 8, 9]]
    );
    Ok(())
}

/// Mixes every way to move the bytes of boxes of `mirror`, from the host and from `queue`.
fn stir<T: Element>(
    queue: &Queue,
    mut mirror: Mirror<T>,
    random: &mut Rng,
    steps: usize,
) -> wycl::Result<()> {
    for step in 0..steps {
        let [part, other] = [(); 2].map(|()| mirror.any_part(random));
        let values = noise::<T>(random, part[1].iter().product());
        match step % 7 {
            0 => mirror.fill(queue, part, values[0])?,
            1 => {
                let bytes = bytemuck::cast_slice(&values).iter().copied();
                mirror.write(part, bytes)?.host()?.copy_from_slice(&values);
            }
            2 | 6 => mirror.copy_within(queue, [part, other])?,
            3 => mirror.memset(queue, part, random.u8(1..))?,
            4 => mirror.assert_shows(part, &mirror.read(part)?.host()?),
            _ => mirror.upload(queue, part, &values)?,
        }
        mirror.check()?;
    }
    Ok(())
}

fn buf_09_host_access_fill_and_copy_work_past_the_limits(device: &Device) -> Outcome {
    let queue = Queue::new(&limited(device, "binding=4K,allocation=16K")?)?;
    let random = &mut Rng::with_seed(9);
    // One binding and one allocation, each with an element more.
    for len in [1024, 1025, 4096, 4097] {
        stir(
            &queue,
            Mirror::<u32>::noise(random, [1, 1, len])?,
            random,
            7,
        )?;
    }
    stir(
        &queue,
        Mirror::<u8>::noise(random, [3, 41, 301])?,
        random,
        35,
    )?;
    stir(&queue, Mirror::<[u32; 3]>::zeros([2, 5, 700])?, random, 21)?;
    // Elements that straddle allocations, and that are larger than a binding.
    stir(&queue, Mirror::<[u8; 37]>::zeros([1, 9, 100])?, random, 14)?;
    stir(
        &queue,
        Mirror::<[u8; 5001]>::noise(random, [1, 2, 4])?,
        random,
        14,
    )?;
    Ok(())
}

fn buf_09_transfers_span_staging_buffers(device: &Device) -> Outcome {
    const LEN: usize = (21 << 20) + 3;
    let queue = Queue::new(&limited(device, "allocation=9M")?)?;
    let words =
        Vec::from_iter((0..LEN as u32 / 4 + 1).map(|index| index.wrapping_mul(0x9e37_79b1)));
    let bytes = &bytemuck::cast_slice::<u32, u8>(&words)[..LEN];
    let (src, dst) = (Buffer::from_slice(bytes)?, Buffer::<u8>::new(LEN)?);
    queue.copy(
        src.read().range(1, LEN - 1)?,
        dst.write().range(1, LEN - 1)?,
    )?;
    assert!(dst.to_vec()? == bytes && *dst.read().range(3, LEN - 4)?.host()? == bytes[3..LEN - 1]);
    Ok(())
}
