//! Copies, fills and allocations.

mod allocations;

use fastrand::Rng;
use wycl::testing::counters;
use wycl::{Buffer, Device, Element, ErrorCode, Queue, Result, UserEvent};

use super::buf::mirror::{Mirror, Part, noise};
use crate::support::{Outcome, assert_error, twin};

crate::cases!(
    mem_01_bytes_go_up_and_down_at_any_offset,
    mem_01_boxes_copy_in_row_major_order,
    mem_01_a_small_destination_is_invalid,
    mem_01_a_short_copy_orders_the_rest_and_leaves_it_alone,
    mem_02_overlapping_ranges_read_first,
    mem_02_overlapping_boxes_read_first,
    mem_03_fill_and_memset_change_exactly_the_box,
    mem_04_an_upload_takes_its_data_at_submit_and_keeps_its_place,
    mem_04_a_download_keeps_its_place,
);

fn run(offset: usize, len: usize) -> Part {
    [[0, 0, offset], [1, 1, len]]
}

fn download<T: Element>(queue: &Queue, mirror: &Mirror<T>, part: Part) -> Result<Vec<T>> {
    let mut download = None;
    let event = queue.submit(|group| {
        download = Some(group.copy_to_host(mirror.read(part)?)?);
        Ok(())
    })?;
    event.wait()?;
    download.expect("the closure ran").take()
}

fn mem_01_bytes_go_up_and_down_at_any_offset(device: &Device) -> Outcome {
    let (queue, random) = (Queue::new(device)?, &mut Rng::with_seed(1));
    for offset in 0..9 {
        for len in [0, 1, 2, 3, 4, 5, 17] {
            let mut mirror = Mirror::<u8>::noise(random, [1, 1, 25])?;
            // The neighbours are on the host at first, and on the device the second time.
            for _ in 0..2 {
                mirror.upload(&queue, run(offset, len), &noise(random, len))?;
                let part = run(offset / 2, len + offset / 2);
                mirror.assert_shows(part, &download(&queue, &mirror, part)?);
                mirror.check()?;
                mirror.memset(&queue, mirror.whole(), 0xa5)?;
            }
        }
    }
    Ok(())
}

fn copy_boxes<T: Element, U: Element>(
    queue: &Queue,
    src_dims: [usize; 3],
    dst_dims: [usize; 3],
) -> Result<()> {
    let random = &mut Rng::with_seed(2);
    let mut copies = 0;
    while copies < 20 {
        let (src, mut dst) = (
            Mirror::<T>::noise(random, src_dims)?,
            Mirror::<U>::noise(random, dst_dims)?,
        );
        let (from, mut to) = (src.any_part(random), dst.any_part(random));
        if copies % 4 == 0 && (0..3).all(|axis| to[0][axis] + from[1][axis] <= dst_dims[axis]) {
            to[1] = from[1];
        }
        if src.bytes_in(from).len() <= dst.bytes_in(to).len() {
            queue.copy(src.read(from)?, dst.write(to, src.bytes_in(from))?)?;
            dst.assert_shows(to, &download(queue, &dst, to)?);
            dst.check()?;
            src.check()?;
            copies += 1;
        }
    }
    Ok(())
}

fn mem_01_boxes_copy_in_row_major_order(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    copy_boxes::<u8, u8>(&queue, [3, 5, 7], [4, 6, 9])?;
    copy_boxes::<u32, u32>(&queue, [1, 1, 50], [3, 5, 8])?;
    copy_boxes::<u32, [u8; 3]>(&queue, [2, 4, 5], [1, 1, 90])?;
    copy_boxes::<u16, u64>(&queue, [3, 4, 9], [2, 5, 4])?;
    Ok(())
}

fn mem_01_a_small_destination_is_invalid(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    let (src, dst) = (
        Buffer::from_slice(&[1u8; 13])?,
        Buffer::from_slice(&[7u32; 3])?,
    );
    assert_error(
        queue.copy(src.read(), dst.write()),
        ErrorCode::Invalid,
        &["13", "12"],
    );
    let nowhere = dst.write().range(1, 0)?;
    assert_error(queue.copy(src.read(), nowhere), ErrorCode::Invalid, &["13"]);
    assert_error(
        queue.copy_from_host(&[1; 4], dst.write()),
        ErrorCode::Invalid,
        &["16", "12"],
    );
    let mut host = [0; 4];
    assert_error(
        dst.read().copy_to_slice(&mut host[..2]),
        ErrorCode::Invalid,
        &["3", "2"],
    );
    assert_eq!(host, [0; 4]);
    dst.read().copy_to_slice(&mut host)?;
    assert_eq!(host, [7, 7, 7, 0]);
    Ok(())
}

fn mem_01_a_short_copy_orders_the_rest_and_leaves_it_alone(device: &Device) -> Outcome {
    let (queue, gate) = (Queue::new(&twin(device))?, UserEvent::new());
    let (src, dst) = (Buffer::<u32>::new(2)?, Buffer::from_slice(&[7u32; 5])?);
    let commands = || {
        queue.fill(src.write(), 1)?;
        queue.copy(src.read(), dst.write())
    };
    queue.submit(|group| group.barrier_after(&[gate.event()]))?;
    commands()?;
    assert_error(dst.read().range(4, 1)?.try_host(), ErrorCode::NotReady, &[]);
    gate.signal();
    assert_eq!(dst.to_vec()?, [1, 1, 7, 7, 7]);
    assert_eq!(counters(queue.device())?.uploaded_bytes, 0);

    dst.host_read_write()?.fill(8);
    queue.record(|| {
        commands()?;
        assert_eq!(dst.to_vec()?, [1, 1, 8, 8, 8]);
        Ok(())
    })?;
    Ok(())
}

fn mem_02_overlapping_ranges_read_first(device: &Device) -> Outcome {
    let (queue, random) = (Queue::new(device)?, &mut Rng::with_seed(3));
    // The long ones take many work-groups and threads, which would race.
    for len in [5, 1 << 19] {
        let mut mirror = Mirror::<u8>::noise(random, [1, 1, 2 * len + 16])?;
        for shift in [0, 1, 4, 16, len - 1, len] {
            mirror.copy_within(&queue, [run(0, len), run(shift, len)])?;
            mirror.copy_within(&queue, [run(shift / 2, len), run(0, len)])?;
            mirror.check()?;
        }
    }
    Ok(())
}

fn mem_02_overlapping_boxes_read_first(device: &Device) -> Outcome {
    let (queue, random) = (Queue::new(device)?, &mut Rng::with_seed(4));
    for round in 0..40 {
        let mut mirror = Mirror::<u16>::noise(random, [3, 20, 33])?;
        let [from, mut to] = [(); 2].map(|()| mirror.any_part(random));
        if round % 2 == 0 {
            let room = |axis: usize| mirror.whole()[1][axis] - from[1][axis];
            to = [[0, 1, 2].map(|axis| random.usize(..=room(axis))), from[1]];
        }
        mirror.copy_within(&queue, [from, to])?;
        mirror.check()?;
    }
    Ok(())
}

fn fill_boxes<T: Element>(queue: &Queue) -> Result<()> {
    let random = &mut Rng::with_seed(size_of::<T>() as u64);
    for dims in [[1, 1, 300], [1, 9, 11], [4, 5, 6]] {
        let mut mirror = Mirror::<T>::noise(random, dims)?;
        // With the old bytes on the device, a stray write there shows.
        queue.copy(mirror.buffer.read(), mirror.buffer.write())?;
        for _ in 0..3 {
            mirror.fill(queue, mirror.any_part(random), noise(random, 1)[0])?;
            mirror.check()?;
            mirror.memset(queue, mirror.any_part(random), random.u8(..))?;
            mirror.check()?;
        }
        mirror.fill(queue, mirror.any_part(random), T::zeroed())?;
        mirror.check()?;
    }
    Ok(())
}

fn mem_03_fill_and_memset_change_exactly_the_box(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    fill_boxes::<u8>(&queue)?;
    fill_boxes::<u16>(&queue)?;
    fill_boxes::<[u8; 2]>(&queue)?;
    fill_boxes::<[u8; 3]>(&queue)?;
    fill_boxes::<f32>(&queue)?;
    fill_boxes::<[u16; 3]>(&queue)?;
    fill_boxes::<u64>(&queue)?;
    fill_boxes::<[u32; 3]>(&queue)?;
    fill_boxes::<[u32; 4]>(&queue)?;
    fill_boxes::<[u64; 6]>(&queue)?;
    fill_boxes::<[u8; 257]>(&queue)?;

    // An element that starts at an odd byte.
    let bytes = Buffer::from_slice(&[9u8; 10])?;
    queue.fill(
        bytes.sub_buffer(1, 8)?.reinterpret::<[u8; 4]>(2)?.write(),
        [1, 2, 3, 4],
    )?;
    assert_eq!(bytes.to_vec()?, [9, 1, 2, 3, 4, 1, 2, 3, 4, 9]);
    Ok(())
}

fn mem_04_an_upload_takes_its_data_at_submit_and_keeps_its_place(device: &Device) -> Outcome {
    let (queue, gate) = (Queue::new(device)?, UserEvent::new());
    let (data, history) = (Buffer::<u32>::new(2)?, Buffer::<u32>::new(200)?);
    queue.submit(|group| {
        group.depends_on(&gate);
        group.fill(data.write(), 999)
    })?;
    // Once the gate opens, many of these share a batch.
    let mut host = [0, 1];
    for step in 0..100 {
        queue.copy_from_host(&host, data.write())?;
        queue.copy(data.read(), history.write().range(2 * step, 2)?)?;
        host = host.map(|value| value + 2);
    }
    gate.signal();
    assert!(history.to_vec()?.into_iter().eq(0..200));

    let replay = queue.record(|| queue.copy_from_host(&host, data.write()).map(drop))?;
    for _ in 0..2 {
        host.fill(0);
        queue.copy_from_host(&host, data.write())?;
        queue.replay(&replay)?;
        assert_eq!(data.to_vec()?, [200, 201]);
    }
    Ok(())
}

fn mem_04_a_download_keeps_its_place(device: &Device) -> Outcome {
    let (queue, gate, data) = (
        Queue::new(device)?,
        UserEvent::new(),
        Buffer::<u32>::new(2)?,
    );
    queue.fill(data.write(), 1)?;
    let mut download = None;
    let event = queue.submit(|group| {
        group.depends_on(&gate);
        download = Some(group.copy_to_host(data.read())?);
        Ok(())
    })?;
    let download = download.expect("the closure ran");
    queue.fill(data.write(), 2)?;
    assert_error(download.take(), ErrorCode::NotReady, &["event"]);
    gate.signal();
    event.wait()?;
    assert_eq!((data.to_vec()?, download.take()?), (vec![2; 2], vec![1; 2]));
    assert_error(download.take(), ErrorCode::NotReady, &[]);
    Ok(())
}
