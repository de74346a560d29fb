//! Host accessors outside graphs.

mod deadlock;
mod tasks;

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use wycl::{Buffer, Device, ErrorCode, Queue, Result, UserEvent};

use super::ordering::{
    PATIENCE, add_kernel, after, assert_follows_exactly, assert_held, eventually, is_taken,
    poll_once, touch,
};
use crate::support::{Outcome, assert_error};

crate::cases!(
    host_01_a_reader_blocks_for_writers_and_what_they_need,
    host_01_a_writer_blocks_for_readers,
    host_01_nothing_else_is_waited_for,
    host_02_later_commands_are_held_until_the_release,
    host_02_a_later_accessor_blocks_until_the_release,
    host_02_readers_coexist,
    host_02_a_tile_holds_and_publishes_only_itself,
    host_03_try_and_timed_forms_leave_no_claim,
    host_03_a_refused_try_never_gets_in_the_way,
    host_03_a_dropped_request_hands_on_its_place,
    host_03_an_awaited_request_has_the_place_of_its_call,
    host_04_an_accessor_in_a_closure_comes_before_the_command,
    host_04_an_accessor_that_outlives_the_closure_holds_the_command,
);

fn host_01_a_reader_blocks_for_writers_and_what_they_need(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let (source, data) = (Buffer::<u32>::new(2)?, Buffer::from_slice(&[1u32; 3])?);
    thread::scope(|scope| {
        let gate = UserEvent::new();
        after(queue, &gate, |group| group.fill(source.write(), 5))?;
        queue.copy(source.read(), data.write().range(0, 2)?)?;
        let reader = scope.spawn(|| data.host_read().map(|view| view.to_vec()));
        // Only the reader's request covers the last element.
        let last = data.write().range(2, 1)?;
        eventually(|| is_taken(last.clone()));
        let later = queue.fill(data.write(), 6)?;
        assert_held(device, &[&later])?;
        assert!(!reader.is_finished());
        gate.signal();
        assert_eq!(reader.join().expect("it does not panic")?, [5, 5, 1]);
        Ok(())
    })
}

fn host_01_a_writer_blocks_for_readers(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let (data, copy) = (Buffer::from_slice(&[1u32, 2])?, Buffer::<u32>::new(2)?);
    thread::scope(|scope| {
        let gate = UserEvent::new();
        after(queue, &gate, |group| group.copy(data.read(), copy.write()))?;
        let writer = scope.spawn(|| data.write().host().map(|mut view| view[0] = 7));
        eventually(|| is_taken(data.read()));
        assert!(!writer.is_finished());
        gate.signal();
        writer.join().expect("it does not panic")?;
        assert_eq!((copy.to_vec()?, data.to_vec()?), (vec![1, 2], vec![7, 2]));
        Ok(())
    })
}

fn host_01_nothing_else_is_waited_for(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let (data, other) = (Buffer::<u8>::new([2, 4])?, Buffer::<u8>::new(8)?);
    let gate = UserEvent::new();
    let left = |group: &mut wycl::CommandGroup| group.fill(data.write().range([0, 0], [2, 1])?, 9);
    let right = || data.read().range([0, 1], [2, 3]);
    queue.fill(data.write(), 3)?;
    let held = [
        after(queue, &gate, |group| group.fill(other.write(), 1))?,
        after(queue, &gate, left)?,
        after(queue, &gate, touch(right()?))?,
    ];
    assert_eq!(*right()?.host()?, [3; 6]);
    assert_eq!(right()?.to_vec()?, [3; 6]);
    assert!(data.write().range([1, 0], [0, 4])?.host()?.is_empty());
    assert_held(device, &held.each_ref())?;
    gate.signal();
    assert_eq!(*data.host_read()?, [9, 3, 3, 3, 9, 3, 3, 3]);
    Ok(())
}

fn host_02_later_commands_are_held_until_the_release(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let (data, copy) = (Buffer::<u32>::new(3)?, Buffer::<u32>::new(3)?);
    queue.fill(data.write(), 1)?;
    let mut view = data.host_read_write()?;
    let reader = queue.copy(data.read(), copy.write())?;
    let writer = queue.fill(data.write().range(2, 1)?, 4)?;
    assert_held(device, &[&reader, &writer])?;
    assert_eq!(*view, [1; 3]);
    view[1..].copy_from_slice(&[2, 3]);
    drop(view);
    assert_eq!(copy.to_vec()?, [1, 2, 3]);
    assert_eq!(data.to_vec()?, [1, 2, 4]);
    Ok(())
}

fn host_02_a_later_accessor_blocks_until_the_release(device: &Device) -> Outcome {
    let data = Buffer::<u32>::new(2)?;
    Queue::new(device)?.fill(data.write(), 1)?;
    thread::scope(|scope| {
        let mut view = data.write().range(0, 1)?.host()?;
        let reader = scope.spawn(|| data.to_vec());
        let last = data.write().range(1, 1)?;
        eventually(|| is_taken(last.clone()));
        assert!(!reader.is_finished());
        view[0] = 8;
        drop(view);
        assert_eq!(reader.join().expect("it does not panic")?, [8, 1]);
        Ok(())
    })
}

fn host_02_readers_coexist(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let (data, copy) = (Buffer::<u32>::new(2)?, Buffer::<u32>::new(2)?);
    queue.fill(data.write(), 1)?;
    let (first, second) = (data.host_read()?, data.host_read()?);
    let elsewhere = thread::scope(|scope| scope.spawn(|| data.to_vec()).join());
    assert_eq!(elsewhere.expect("it does not panic")?, [1; 2]);
    queue.copy(data.read(), copy.write())?;
    assert_eq!(copy.to_vec()?, [1; 2]);

    let writer = queue.fill(data.write(), 2)?;
    for view in [second, first] {
        assert_held(device, &[&writer])?;
        assert_eq!(*view, [1; 2]);
    }
    assert_eq!(data.to_vec()?, [2; 2]);
    Ok(())
}

fn host_02_a_tile_holds_and_publishes_only_itself(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let data = Buffer::with_data([2, 3], &[1u8, 2, 3, 4, 5, 6])?;
    let copy = Buffer::<u8>::new(6)?;
    let mut column = data.read_write().range([0, 1], [2, 1])?.host()?;
    assert_eq!(*column, [2, 5]);
    (queue.fill(data.write().range([0, 2], [2, 1])?, 7)?).wait()?;
    data.write().range([1, 0], [1, 1])?.host()?[0] = 8;
    let reader = queue.copy(data.read(), copy.write())?;
    assert_held(device, &[&reader])?;
    column.reverse();
    drop(column);
    assert_eq!(copy.to_vec()?, [1, 5, 7, 8, 2, 7]);
    Ok(())
}

fn host_03_try_and_timed_forms_leave_no_claim(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let (data, gate) = (Buffer::from_slice(&[1u32; 2])?, UserEvent::new());
    let held = after(queue, &gate, |group| {
        group.fill(data.write().range(0, 1)?, 2)
    })?;
    assert_error(data.read().try_host(), ErrorCode::NotReady, &[]);
    assert_error(data.write().try_host(), ErrorCode::NotReady, &[]);
    for timeout in [Duration::ZERO, Duration::from_millis(2)] {
        assert_error(data.read().host_timeout(timeout), ErrorCode::Timeout, &[]);
        assert_error(data.write().host_timeout(timeout), ErrorCode::Timeout, &[]);
    }
    // The requests covered the second element too, and the first has not lost its writer.
    queue.fill(data.write().range(1, 1)?, 3)?.wait()?;
    assert_eq!(*data.read().range(1, 1)?.try_host()?, [3]);
    assert_follows_exactly(&queue.submit(touch(data.read()))?, &[&held]);
    gate.signal();
    assert_eq!(*data.read().host_timeout(Duration::MAX)?, [2, 3]);
    queue.wait()?;
    assert_eq!(*data.read_write().try_host()?, [2, 3]);
    assert_eq!(*data.read_write().host_timeout(Duration::ZERO)?, [2, 3]);
    Ok(())
}

fn host_03_a_refused_try_never_gets_in_the_way(_: &Device) -> Outcome {
    let (data, is_over) = (Buffer::from_slice(&[1u32])?, AtomicBool::new(false));
    let _view = data.host_read()?;
    thread::scope(|scope| {
        let trier = scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) && is_taken(data.write()) {
                std::hint::spin_loop();
            }
            is_over.load(Ordering::Relaxed)
        });
        // Behind a writer's request, even for a moment, this would wait for our own view.
        let reads = (0..20_000).try_for_each(|_| data.host_read().map(drop));
        is_over.store(true, Ordering::Relaxed);
        assert!(trier.join().expect("it does not panic"), "a writer got in");
        Ok(reads?)
    })
}

fn host_03_a_dropped_request_hands_on_its_place(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    for is_polled in [false, true] {
        let (data, copy) = (Buffer::from_slice(&[1u32; 2])?, Buffer::<u32>::new(1)?);
        let gate = UserEvent::new();
        let held = after(queue, &gate, |group| {
            group.fill(data.write().range(0, 1)?, 2)
        })?;
        let mut request = Box::pin(data.write().no_init()?.host_async());
        assert!(!is_polled || poll_once(request.as_mut()).is_pending());
        let beside = queue.fill(data.write().range(1, 1)?, 3)?;
        let behind = queue.copy(data.read().range(0, 1)?, copy.write())?;
        assert_held(device, &[&beside, &behind])?;
        drop(request);
        beside.wait()?;
        assert_follows_exactly(&behind, &[&held]);
        assert_held(device, &[&behind])?;
        gate.signal();
        assert_eq!((copy.to_vec()?, data.to_vec()?), (vec![2], vec![2, 3]));

        // Dropped after its turn has come, and perhaps in the middle of its transfer.
        queue.fill(data.write(), 4)?.wait()?;
        let mut request = Box::pin(data.read_write().host_async());
        if is_polled {
            drop(poll_once(request.as_mut()));
        }
        drop(request);
        assert_eq!(*data.read_write().host_timeout(PATIENCE)?, [4; 2]);
    }
    Ok(())
}

fn host_03_an_awaited_request_has_the_place_of_its_call(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let (data, gate) = (Buffer::<u32>::new(2)?, UserEvent::new());
    after(queue, &gate, |group| group.fill(data.write(), 1))?;
    let request = data.read().host_async();
    queue.fill(data.write(), 2)?;
    gate.signal();
    assert_eq!(*pollster::block_on(request)?, [1; 2]);
    assert_eq!(data.to_vec()?, [2; 2]);
    Ok(())
}

fn host_04_an_accessor_in_a_closure_comes_before_the_command(device: &Device) -> Outcome {
    for in_order in [false, true] {
        let queue = Queue::builder(device).in_order(in_order).build()?;
        let (x, y) = (Buffer::<u32>::new(2)?, Buffer::<u32>::new(2)?);
        queue.fill(x.write(), 1)?;
        queue.fill(y.write(), 10)?;
        queue.submit(|group| {
            x.host_read_write()?[0] += 1;
            group.parallel_for(2, &add_kernel()?, (x.read(), y.read_write()))?;
            // Also after the command has been described.
            assert_eq!(*y.host_read()?, [10; 2]);
            x.host_read_write()?[1] += 2;
            Ok(())
        })?;
        assert_eq!(y.to_vec()?, [12, 13]);
    }
    Ok(())
}

fn host_04_an_accessor_that_outlives_the_closure_holds_the_command(device: &Device) -> Outcome {
    let (data, copy) = (Buffer::<u32>::new(1)?, Buffer::<u32>::new(1)?);
    let mut kept = None;
    let command = Queue::new(device)?.submit(|group| -> Result<()> {
        group.copy(data.read(), copy.write())?;
        kept = Some(data.host_read_write()?);
        Ok(())
    })?;
    assert_held(device, &[&command])?;
    kept.expect("the closure ran")[0] = 6;
    assert_eq!(copy.to_vec()?, [6]);
    Ok(())
}
