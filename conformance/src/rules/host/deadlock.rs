//! Waits that could never end.

use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use wycl::{Aspect, Buffer, Device, ErrorCode, Event, Queue, Result, UserEvent};

use crate::rules::ordering::{Log, PATIENCE, after, assert_held, eventually, is_taken, poll_once};
use crate::support::{Outcome, assert_error, twin};

crate::cases!(
    host_12_a_wait_on_ones_own_accessor_is_refused,
    host_12_the_dependency_may_be_of_any_length_and_kind,
    host_12_a_second_accessor_is_refused_only_if_it_conflicts,
    host_12_a_write_back_is_refused,
    host_13_another_threads_accessor_just_blocks,
    host_13_an_awaited_accessor_has_no_owner,
    host_13_awaiting_is_not_checked,
    host_13_one_wait_of_a_cycle_is_refused,
);

#[track_caller]
fn assert_refused<T: std::fmt::Debug, U: wycl::Element>(
    result: Result<T>,
    buffer: &Buffer<U>,
    bytes: &str,
) {
    let name = format!("buffer {} ", buffer.id());
    assert_error(result, ErrorCode::WouldDeadlock, &[&name, bytes]);
}

fn host_12_a_wait_on_ones_own_accessor_is_refused(device: &Device) -> Outcome {
    let profiling = device.has(Aspect::Profiling);
    let queue = Queue::builder(device).profiling(profiling).build()?;
    let (data, never) = (Buffer::from_slice(&[1u32, 2, 3, 4])?, UserEvent::new());
    let view = data.read().range(1, 2)?.host()?;
    let fill = queue.fill(data.write(), 7)?;
    let mut waits = vec![
        fill.wait(),
        fill.wait_timeout(PATIENCE),
        // At once: not after the others have ended.
        Event::wait_all([&never.event(), &fill, &never.event()]),
        queue.wait(),
        data.to_vec().map(drop),
        data.read().range(0, 1)?.host().map(drop),
        data.write().host_timeout(PATIENCE).map(drop),
    ];
    waits.extend(profiling.then(|| fill.profile().map(drop)));
    for wait in waits {
        assert_refused(wait, &data, "bytes 4..12");
    }
    assert_held(device, &[&fill])?;
    assert_eq!(*view, [2, 3]);
    drop(view);
    fill.wait()?;
    queue.wait()?;
    assert_eq!(*data.host_read()?, [7; 4]);
    Ok(())
}

fn host_12_the_dependency_may_be_of_any_length_and_kind(device: &Device) -> Outcome {
    let (first, other) = (Queue::new(device)?, Queue::new(&twin(device))?);
    let in_order = Queue::builder(device).in_order(true).build()?;
    let (data, copy, last) = (
        Buffer::<u32>::new(1)?,
        Buffer::<u32>::new(1)?,
        Buffer::<u32>::new(1)?,
    );
    let harmless = Buffer::<u32>::new(1)?;
    let _harmless = harmless.host_read()?;
    let mut view = data.host_read_write()?;
    let mut link = first.copy(data.read(), copy.write())?;
    for _ in 0..3000 {
        link = after(&other, link, |_| Ok(()))?;
    }
    let barrier = other.barrier()?;
    after(&in_order, barrier, |group| group.host_task(|_| Ok(())))?;
    let end = in_order.fill(last.write(), 2)?;
    assert_refused(end.wait(), &data, "bytes 0..4");
    assert_refused(last.to_vec(), &data, "bytes 0..4");
    for queue in [&first, &other, &in_order] {
        assert_refused(queue.wait(), &data, "bytes 0..4");
    }
    view[0] = 1;
    drop(view);
    assert_eq!((last.to_vec()?, copy.to_vec()?), (vec![2], vec![1]));
    Ok(())
}

fn host_12_a_second_accessor_is_refused_only_if_it_conflicts(device: &Device) -> Outcome {
    let (queue, data) = (Queue::new(device)?, Buffer::from_slice(&[1u8; 8])?);
    let view = data.write().range(2, 3)?.host()?;
    assert_refused(data.read().range(4, 2)?.host(), &data, "bytes 2..5");
    let alias = data.reinterpret::<u32>(2)?.sub_buffer(1, 1)?;
    assert_refused(alias.host_read_write(), &data, "bytes 2..5");
    // The refused requests have left nothing on these bytes.
    queue.fill(data.write().range(5, 3)?, 2)?.wait()?;
    assert_eq!(*data.read_write().range(5, 3)?.host()?, [2; 3]);
    queue.wait()?;
    drop(view);
    assert_eq!(*alias.host_read()?, [u32::from_ne_bytes([1, 2, 2, 2])]);
    Ok(())
}

fn host_12_a_write_back_is_refused(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    let (input, output) = (Buffer::<u32>::new(2)?, Buffer::<u32>::new(2)?);
    let stored = Log::new();
    let store = stored.writer();
    output.set_write_back(move |values| store(values.to_vec()));
    let mut view = input.host_read_write()?;
    queue.copy(input.read(), output.write())?;
    assert_refused(output.close(), &input, "bytes 0..8");
    let mut lent = [9u32; 2];
    let scoped = Buffer::scoped(&mut lent, |lent| queue.copy(input.read(), lent.write()));
    assert_refused(scoped, &input, "bytes 0..8");
    assert_eq!((lent, stored.take().len()), ([9; 2], 0));
    view.fill(5);
    drop(view);
    output.close()?;
    assert_eq!(stored.take(), [[5; 2]]);
    Ok(())
}

fn host_13_another_threads_accessor_just_blocks(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    let (data, unrelated) = (Buffer::<u32>::new(1)?, Buffer::<u32>::new(1)?);
    let copy = Buffer::<u32>::new(2)?;
    thread::scope(|scope| {
        let mut view = data.host_read_write()?;
        let held = queue.copy(data.read(), copy.write().range(0, 1)?)?;
        let (copy, unrelated) = (&copy, &unrelated);
        let waiter = scope.spawn(move || {
            // Owning an accessor makes its waits be checked.
            let _own = unrelated.host_read_write()?;
            let timed = held.wait_timeout(Duration::from_millis(1));
            Result::<_>::Ok((timed, copy.to_vec()?))
        });
        let marker = copy.write().range(1, 1)?;
        eventually(|| is_taken(marker.clone()) || waiter.is_finished());
        view[0] = 3;
        drop(view);
        let (timed, values) = waiter.join().expect("it does not panic")?;
        assert_error(timed, ErrorCode::Timeout, &[]);
        assert_eq!(values, [3, 0]);
        Ok(())
    })
}

fn host_13_an_awaited_accessor_has_no_owner(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    let (data, copy) = (Buffer::<u32>::new(1)?, Buffer::<u32>::new(1)?);
    queue.fill(data.write(), 1)?;
    let mut view = pollster::block_on(data.read_write().host_async())?;
    let held = queue.copy(data.read(), copy.write())?;
    let timed = held.wait_timeout(Duration::from_millis(1));
    assert_error(timed, ErrorCode::Timeout, &[]);
    let holder = thread::spawn(move || view[0] += 1);
    held.wait()?;
    assert_eq!(copy.to_vec()?, [2]);
    holder.join().expect("it does not panic");
    Ok(())
}

fn host_13_awaiting_is_not_checked(device: &Device) -> Outcome {
    let (queue, data) = (Queue::new(device)?, Buffer::<u32>::new(1)?);
    let view = data.host_read()?;
    let mut ended = queue.fill(data.write(), 1)?.into_future();
    let mut request = Box::pin(data.read().host_async());
    assert!(poll_once(ended.as_mut()).is_pending());
    assert!(poll_once(request.as_mut()).is_pending());
    drop(view);
    pollster::block_on(ended)?;
    assert_eq!(*pollster::block_on(request)?, [1]);
    Ok(())
}

fn host_13_one_wait_of_a_cycle_is_refused(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    for (threads, round) in [2, 3, 5]
        .into_iter()
        .flat_map(|n| (0..6).map(move |r| (n, r)))
    {
        let (data, all_hold) = (&Buffer::<u32>::new(threads)?, &Barrier::new(threads));
        // Each holds one element and waits for the next, directly or through a command.
        let hold_and_wait = |me: usize| {
            let next = data.read().range((me + 1) % threads, 1)?;
            let mut own = data.write().range(me, 1)?.host()?;
            own[0] = 10 + me as u32;
            all_hold.wait();
            let seen = Buffer::<u32>::new(1)?;
            let source = match (me + round) % 3 {
                0 => next,
                _ => queue.copy(next, seen.write()).map(|_| seen.read())?,
            };
            let refusal = source.clone().to_vec().err();
            drop(own);
            Result::<_>::Ok((refusal, source.to_vec()?))
        };
        let outcomes: Vec<_> = thread::scope(|scope| {
            let start = |me| scope.spawn(move || hold_and_wait(me));
            let started: Vec<_> = (0..threads).map(start).collect();
            started.into_iter().map(|thread| thread.join()).collect()
        });
        let mut refusals = 0;
        for (me, outcome) in outcomes.into_iter().enumerate() {
            let (refusal, seen) = outcome.expect("it does not panic")?;
            assert_eq!(seen, [10 + (me as u32 + 1) % threads as u32]);
            if let Some(error) = refusal {
                let own_bytes = format!("bytes {}..{}", 4 * me, 4 * me + 4);
                assert_refused(Err::<(), _>(error), data, &own_bytes);
                refusals += 1;
            }
        }
        assert_eq!(refusals, 1, "among {threads} threads");
    }
    Ok(())
}
