//! Conflicts between accesses. Each scenario takes two queues, so that it also runs across devices.

use wycl::{Buffer, Context, Device, Event, Queue, UserEvent};

use crate::rules::ordering::{
    add_kernel, after, assert_follows_exactly, assert_held, partners, set_kernel, touch,
};
use crate::support::Outcome;

macro_rules! scenarios {
    ($($case:ident = $scenario:ident,)*) => {
        crate::cases!($($case),*);
        $(fn $case(device: &Device) -> Outcome {
            let queue = Queue::new(device)?;
            $scenario(&queue, &queue)
        })*

        fn every_scenario(first: &Queue, second: &Queue) -> Outcome {
            $($scenario(first, second)?;)*
            Ok(())
        }
    };
}

scenarios! {
    dep_01_a_reader_sees_the_latest_writer_of_each_byte = read_after_writes,
    dep_02_a_writer_follows_every_reader = write_after_reads,
    dep_02_the_later_write_stays = write_after_write,
    dep_03_readers_do_not_wait_for_each_other = two_readers,
    dep_03_disjoint_ranges_do_not_wait = disjoint_ranges,
    dep_03_tiles_with_interleaved_rows_do_not_wait = interleaved_tiles,
    dep_04_conflicts_are_judged_on_the_root_buffer = aliases,
    dep_04_writers_of_one_word_all_keep_their_byte = bytes_of_one_word,
}

crate::cases!(
    dep_05_the_rules_hold_across_queues_and_contexts,
    dep_05_the_rules_hold_across_devices,
);

fn dep_05_the_rules_hold_across_queues_and_contexts(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    every_scenario(&queue, &Queue::new(device)?)?;
    let context = Context::new(std::slice::from_ref(device))?;
    every_scenario(&queue, &Queue::builder(device).context(&context).build()?)
}

fn dep_05_the_rules_hold_across_devices(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    for partner in partners(device)? {
        let other = Queue::new(&partner)?;
        every_scenario(&queue, &other)?;
        every_scenario(&other, &queue)?;
    }
    Ok(())
}

fn read_after_writes(first: &Queue, second: &Queue) -> Outcome {
    let data = Buffer::from_slice(&[1u32; 8])?;
    let sums = Buffer::from_slice(&[100u32; 8])?;
    let gates = [UserEvent::new(), UserEvent::new()];
    let left = after(first, &gates[0], |group| {
        group.fill(data.write().range(0, 4)?, 2)
    })?;
    let middle = second.fill(data.write().range(2, 3)?, 3)?;
    let right = after(first, &gates[1], |group| {
        group.parallel_for(2, &set_kernel()?, (data.write().range(6, 2)?, 4u32))
    })?;
    let reader = second.parallel_for(8, &add_kernel()?, (data.read(), sums.read_write()))?;
    assert_follows_exactly(&reader, &[&left, &middle, &right]);
    gates[0].signal();
    middle.wait()?;
    assert_held(second.device(), &[&reader])?;
    gates[1].signal();
    assert_eq!(sums.to_vec()?, [102, 102, 103, 103, 103, 101, 104, 104]);
    Ok(())
}

fn write_after_reads(first: &Queue, second: &Queue) -> Outcome {
    let data = Buffer::from_slice(&[1u32, 2, 3])?;
    let gates = [(); 3].map(|()| UserEvent::new());
    let copies = Buffer::<u32>::new([3, 3])?;
    let mut readers = Vec::new();
    for (row, queue) in [first, second, first].into_iter().enumerate() {
        readers.push(after(queue, &gates[row], |group| {
            group.copy(data.read(), copies.write().range([row, 0], [1, 3])?)
        })?);
    }
    let writer = second.fill(data.write(), 9)?;
    assert_follows_exactly(&writer, &readers.iter().collect::<Vec<_>>());
    for row in [2, 0, 1] {
        assert_held(second.device(), &[&writer])?;
        gates[row].signal();
        readers[row].wait()?;
    }
    assert_eq!(data.to_vec()?, [9; 3]);
    assert_eq!(copies.to_vec()?, [1, 2, 3].repeat(3));
    Ok(())
}

fn write_after_write(first: &Queue, second: &Queue) -> Outcome {
    let set = &set_kernel()?;
    for no_init in [[false, false], [false, true], [true, false], [true, true]] {
        let (data, gate) = (Buffer::from_slice(&[1u32; 7])?, UserEvent::new());
        let range = |start, no_init| {
            let range = data.write().range(start, 3)?;
            if no_init { range.no_init() } else { Ok(range) }
        };
        let earlier = after(first, &gate, |group| {
            group.parallel_for(3, set, (range(1, no_init[0])?, 2u32))
        })?;
        let later = second.parallel_for(3, set, (range(3, no_init[1])?, 3u32))?;
        assert_follows_exactly(&later, &[&earlier]);
        assert_held(second.device(), &[&later])?;
        gate.signal();
        assert_eq!(data.to_vec()?, [1, 2, 2, 3, 3, 3, 1], "{no_init:?}");
    }
    Ok(())
}

fn two_readers(first: &Queue, second: &Queue) -> Outcome {
    let (data, gate) = (Buffer::from_slice(&[4u32, 5])?, UserEvent::new());
    let (slow, quick) = (Buffer::<u32>::new(2)?, Buffer::<u32>::new(2)?);
    let held = after(first, &gate, |group| group.copy(data.read(), slow.write()))?;
    let free = second.copy(data.read(), quick.write())?;
    assert_follows_exactly(&free, &[]);
    assert_eq!(quick.to_vec()?, [4, 5]);
    assert_held(first.device(), &[&held])?;
    gate.signal();
    assert_eq!(slow.to_vec()?, [4, 5]);
    Ok(())
}

fn disjoint_ranges(first: &Queue, second: &Queue) -> Outcome {
    let (data, gate) = (Buffer::from_slice(&[1u32; 6])?, UserEvent::new());
    let held = after(first, &gate, |group| {
        group.fill(data.write().range(2, 2)?, 2)
    })?;
    let before = second.fill(data.write().range(0, 2)?, 3)?;
    assert_follows_exactly(&before, &[]);
    let (x, y) = (data.read().range(0, 2)?, data.read_write().range(4, 2)?);
    second.parallel_for(2, &add_kernel()?, (x, y))?.wait()?;
    assert_held(first.device(), &[&held])?;
    gate.signal();
    assert_eq!(data.to_vec()?, [3, 3, 2, 2, 4, 4]);
    Ok(())
}

fn interleaved_tiles(first: &Queue, second: &Queue) -> Outcome {
    let data = Buffer::with_data([3, 4, 5], &[1u32; 60])?;
    let gate = UserEvent::new();
    let tile = |offset: [usize; 3], extent: [usize; 3]| data.write().range(offset, extent);
    let held = after(first, &gate, |group| {
        group.fill(tile([0, 0, 0], [3, 2, 2])?, 2)
    })?;
    // One lies between its rows, and one between its planes.
    let beside = second.fill(tile([0, 0, 2], [3, 2, 3])?, 3)?;
    let below = second.parallel_for(24, &set_kernel()?, (tile([0, 2, 0], [3, 2, 4])?, 4u32))?;
    assert_follows_exactly(&beside, &[]);
    assert_follows_exactly(&below, &[]);
    Event::wait_all([&beside, &below])?;
    let corner = second.submit(touch(data.read().range([2, 1, 1], [1, 3, 4])?))?;
    assert_follows_exactly(&corner, &[&held]);
    gate.signal();
    let plane = [[2, 2, 3, 3, 3]; 2].into_iter().chain([[4, 4, 4, 4, 1]; 2]);
    assert_eq!(
        data.to_vec()?,
        plane.flatten().collect::<Vec<_>>().repeat(3)
    );
    Ok(())
}

fn aliases(first: &Queue, second: &Queue) -> Outcome {
    let (root, gate) = (Buffer::from_slice(&[0x1111u16; 12])?, UserEvent::new());
    // Bytes 10 to 13 of the root.
    let nested = root.sub_buffer(2, 8)?.sub_buffer(3, 2)?;
    let held = after(first, &gate, |group| group.fill(nested.write(), 0x2222))?;
    let bytes = root.reinterpret::<u8>(24)?;
    for byte in 8..16 {
        let reader = second.submit(touch(bytes.sub_buffer(byte, 1)?.read()))?;
        let edges = reader.wait_list();
        assert_eq!(edges == [held.clone()], (10..14).contains(&byte), "{byte}");
        assert!(edges.len() <= 1);
    }
    let (words, column) = (root.reinterpret::<u32>([3, 2])?, Buffer::<u32>::new(3)?);
    let reader = second.copy(words.read().range([0, 0], [3, 1])?, column.write())?;
    assert_follows_exactly(&reader, &[&held]);
    gate.signal();
    let expected = [0x1111u16, 0x1111, 0x1111, 0x2222, 0x1111, 0x1111];
    assert_eq!(column.reinterpret::<u16>(6)?.to_vec()?, expected);
    Ok(())
}

fn bytes_of_one_word(first: &Queue, second: &Queue) -> Outcome {
    let set = &set_kernel()?;
    for order in [[0, 1, 2, 3], [3, 2, 1, 0], [2, 0, 3, 1]] {
        let data = Buffer::from_slice(&[9u8; 12])?;
        let byte = |index: usize| data.write().range(4 + index, 1);
        let gates = [(); 4].map(|()| UserEvent::new());
        let writers = [
            after(first, &gates[0], |group| group.fill(byte(0)?, 1))?,
            after(second, &gates[1], |group| {
                group.copy_from_host(&[2], byte(1)?)
            })?,
            after(first, &gates[2], |group| {
                group.single_task(set, (byte(2)?, 0x0303_0303u32))
            })?,
            after(second, &gates[3], |group| group.memset(byte(3)?, 4))?,
        ];
        for index in order {
            assert_follows_exactly(&writers[index], &[&gates[index].event()]);
            gates[index].signal();
            writers[index].wait()?;
        }
        let expected = [9, 9, 9, 9, 1, 2, 3, 4, 9, 9, 9, 9];
        for queue in [first, second] {
            let seen = Buffer::<u8>::new(12)?;
            queue.copy(data.read(), seen.write())?;
            assert_eq!(seen.to_vec()?, expected, "{order:?}");
        }
        assert_eq!(data.to_vec()?, expected, "{order:?}");
    }
    Ok(())
}
