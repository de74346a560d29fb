//! One buffer on several devices at once.

use wycl::testing::counters;
use wycl::{Backend, Buffer, Device, Event, Queue, Result};

use crate::rules::ordering::{add_kernel, partners, set_kernel};
use crate::support::{Outcome, twin};

crate::cases!(
    dep_05_only_stale_bytes_move,
    dep_05_two_devices_and_the_host_share_a_word,
    dep_05_every_device_adds_its_part,
);

/// A device of its own, and what it had moved when last asked.
struct Watched {
    queue: Queue,
    moved: [u64; 2],
}

impl Watched {
    fn like(device: &Device) -> Result<Self> {
        let queue = Queue::new(&twin(device))?;
        let moved = [0; 2];
        Ok(Self { queue, moved })
    }

    /// Checks the bytes uploaded and downloaded since the last call.
    #[track_caller]
    fn assert_moved(&mut self, uploaded: u64, downloaded: u64) -> Result<()> {
        let device = self.queue.device();
        let now = counters(device)?;
        let now = [now.uploaded_bytes, now.downloaded_bytes];
        let before = std::mem::replace(&mut self.moved, now);
        let expected = match device.backend() {
            Backend::Host => [0, 0],
            _ => [uploaded, downloaded],
        };
        let found = [now[0] - before[0], now[1] - before[1]];
        assert_eq!(found, expected, "bytes up and down on {device}");
        Ok(())
    }
}

fn dep_05_only_stale_bytes_move(device: &Device) -> Outcome {
    const SIDE: usize = 64;
    const BYTES: u64 = (SIDE * SIDE) as u64;
    let mut a = Watched::like(device)?;
    for partner in Device::all()? {
        let mut b = Watched::like(&partner)?;
        let mut model: Vec<u8> = (0..BYTES).map(|index| (index % 251) as u8).collect();
        let data = Buffer::with_data([SIDE, SIDE], &model)?;
        // What each device saw, with what it should have. Read last, as that moves bytes too.
        let mut snapshots = Vec::new();
        let mut read_on = |side: &Watched, model: &[u8]| {
            let snapshot = Buffer::<u8>::new(SIDE * SIDE)?;
            side.queue.copy(data.read(), snapshot.write())?.wait()?;
            snapshots.push((snapshot, model.to_vec()));
            Result::<()>::Ok(())
        };
        for first_time in [BYTES, 0] {
            read_on(&a, &model)?;
            read_on(&b, &model)?;
            a.assert_moved(first_time, 0)?;
            b.assert_moved(first_time, 0)?;
        }

        // A ragged tile from one to the other.
        a.queue.fill(data.write().range([3, 5], [7, 9])?, 255)?;
        (3..10).for_each(|row| model[row * SIDE + 5..][..9].fill(255));
        for first_time in [63, 0] {
            read_on(&b, &model)?;
            read_on(&a, &model)?;
            a.assert_moved(0, first_time)?;
            b.assert_moved(first_time, 0)?;
        }

        // Back, with a byte from the host in the same word.
        b.queue.fill(data.write().range([20, 1], [1, 2])?, 254)?;
        data.write().range([20, 3], [1, 1])?.host()?[0] = 253;
        model[20 * SIDE + 1..][..3].copy_from_slice(&[254, 254, 253]);
        read_on(&a, &model)?;
        read_on(&b, &model)?;
        a.assert_moved(3, 0)?;
        b.assert_moved(1, 2)?;

        // The host fetches the part that it asks for, once.
        a.queue.fill(data.write().range([40, 0], [2, SIDE])?, 252)?;
        model[40 * SIDE..42 * SIDE].fill(252);
        for first_time in [10, 0] {
            assert_eq!(*data.read().range([41, 7], [1, 10])?.host()?, [252; 10]);
            a.assert_moved(0, first_time)?;
        }
        for first_time in [2 * SIDE as u64 - 10, 0] {
            assert!(*data.host_read()? == *model);
            a.assert_moved(0, first_time)?;
            b.assert_moved(0, 0)?;
        }

        for (step, (snapshot, expected)) in snapshots.iter().enumerate() {
            assert!(snapshot.to_vec()? == *expected, "read {step}, {partner}");
        }
        a.assert_moved(0, 5 * BYTES)?;
    }
    Ok(())
}

fn dep_05_two_devices_and_the_host_share_a_word(device: &Device) -> Outcome {
    let (set, here) = (&set_kernel()?, Queue::new(device)?);
    for partner in partners(device)? {
        let queues = [&here, &Queue::new(&partner)?];
        let word = Buffer::from_slice(&[200u8; 4])?;
        for round in 0..24u8 {
            // Who has which byte moves round, and the fourth keeps its value.
            let position = |writer: u8| usize::from((writer + round) % 4);
            let byte = |writer| word.write().range(position(writer), 1);
            let mut expected = word.to_vec()?;
            let mut on_host = byte(2)?.host()?;
            let mut writers = Vec::new();
            for (writer, queue) in (0..).zip(queues) {
                let value = 8 * round + writer;
                expected[position(writer)] = value;
                writers.push(match (round / 4 + writer) % 3 {
                    0 => queue.fill(byte(writer)?, value),
                    1 => queue.copy_from_host(&[value], byte(writer)?),
                    _ => queue.single_task(set, (byte(writer)?, u32::from_ne_bytes([value; 4]))),
                }?);
            }
            // A device that rewrote the whole word would undo one of these.
            for value in (0..=u8::MAX).cycle().take(20_000) {
                *std::hint::black_box(&mut on_host[0]) = value;
                assert_eq!(*std::hint::black_box(&on_host[0]), value);
            }
            on_host[0] = 8 * round + 2;
            expected[position(2)] = on_host[0];
            Event::wait_all(&writers)?;
            drop(on_host);

            let seen = Buffer::<u8>::new(4)?;
            queues[usize::from(round % 2)].copy(word.read(), seen.write())?;
            assert_eq!(seen.to_vec()?, expected, "round {round} with {partner}");
            assert_eq!(word.to_vec()?, expected, "round {round} with {partner}");
        }
    }
    Ok(())
}

fn dep_05_every_device_adds_its_part(device: &Device) -> Outcome {
    const LEN: usize = 3001;
    let devices = std::iter::once(device.clone()).chain(partners(device)?);
    let queues = devices.map(|device| Queue::new(&device));
    let queues = queues.collect::<Result<Vec<_>>>()?;
    let mut model: Vec<u32> = (0..LEN as u32).collect();
    let (data, add) = (Buffer::from_slice(&model)?, add_kernel()?);
    let mut random = fastrand::Rng::with_seed(5);
    // Nothing waits until the end, so the devices work side by side wherever the ranges allow.
    for _ in 0..200 {
        let len = random.usize(1..400);
        let from = random.usize(0..LEN - len);
        let to = random.usize(0..LEN - len);
        if from.abs_diff(to) < len {
            continue;
        }
        let (x, y) = (data.read(), data.read_write());
        let arguments = (x.range(from, len)?, y.range(to, len)?);
        queues[random.usize(..queues.len())].parallel_for(len, &add, arguments)?;
        (0..len).for_each(|i| model[to + i] = model[to + i].wrapping_add(model[from + i]));
    }
    assert!(*data.host_read()? == *model);
    Ok(())
}
