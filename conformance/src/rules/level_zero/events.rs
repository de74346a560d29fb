//! Pool events.

use std::time::Duration;

use wycl::level_zero::{CommandList, EventPool, Mode, PoolEvent};
use wycl::{Aspect, Buffer, Device, ErrorCode, Queue, Result};

use super::{shared, start};
use crate::rules::graph::affine;
use crate::rules::ordering::{Log, PATIENCE, assert_held, failing};
use crate::support::{Outcome, assert_error, need, twin};

crate::cases!(
    graph_05_a_recording_may_wait_for_a_pool_event,
    l0_05_an_event_has_two_states,
    l0_05_a_wait_stalls_only_its_dependents,
    l0_05_lists_hand_events_to_each_other,
    l0_05_a_waiting_list_sees_a_brief_signal,
    l0_05_no_failure_leaves_a_waiter_behind,
    l0_06_timestamps_follow_the_order_of_commands,
);

fn events<const N: usize>(pool: &EventPool) -> [PoolEvent; N] {
    std::array::from_fn(|index| pool.event(index).expect("the pool has as many"))
}

fn is_signalled(event: &PoolEvent) -> bool {
    let not_ready = |error| assert_error(Result::<()>::Err(error), ErrorCode::NotReady, &[]);
    event
        .wait_timeout(Duration::ZERO)
        .map_err(not_ready)
        .is_ok()
}

fn graph_05_a_recording_may_wait_for_a_pool_event(device: &Device) -> Outcome {
    let (queue, pool, x) = (
        Queue::new(device)?,
        EventPool::new(2),
        Buffer::from_slice(&[1u32])?,
    );
    let [go, done] = events(&pool);
    let executable = queue.record(|| {
        let mut list = CommandList::immediate(&queue, Mode::Asynchronous);
        list.append_wait(&[&go])?;
        list.append_signal(&done)?;
        list.append(None, &[], affine(x.read_write(), 2, 0))?;
        // A preview neither waits nor signals.
        x.to_vec().map(|preview| assert_eq!(preview, [2]))
    })?;
    let replay = queue.replay(&executable)?;
    assert_error(
        replay.wait_timeout(Duration::from_millis(5)),
        ErrorCode::Timeout,
        &[],
    );
    assert!(!is_signalled(&done));
    go.signal();
    assert_eq!(x.to_vec()?, [2]);
    assert!(is_signalled(&done));
    Ok(())
}

fn l0_05_an_event_has_two_states(device: &Device) -> Outcome {
    let (queue, pool) = (Queue::new(device)?, EventPool::new(2));
    let [event, other] = events(&pool);
    assert!(pool.event(0)? == event && event != other);
    assert_error(pool.event(2), ErrorCode::Invalid, &["event 2", "pool of 2"]);
    assert_error(EventPool::new(0).event(0), ErrorCode::Invalid, &[]);
    assert_error(
        event.wait_timeout(Duration::from_millis(1)),
        ErrorCode::Timeout,
        &[],
    );
    let mut list = CommandList::immediate(&queue, Mode::Synchronous);
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..40 {
        let signals = random.bool();
        match (signals, random.bool()) {
            (true, true) => event.signal(),
            (true, false) => list.append_signal(&event)?,
            (false, true) => event.reset(),
            (false, false) => list.append_reset(&event)?,
        }
        assert_eq!(
            [is_signalled(&event), is_signalled(&other)],
            [signals, false]
        );
        if signals {
            event.wait().and(list.append_wait(&[&event]))?;
        }
    }
    Ok(())
}

fn l0_05_a_wait_stalls_only_its_dependents(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    for is_immediate in [false, true] {
        let (pool, x) = (EventPool::new(5), shared(&queue, 1)?);
        let [go, also, first, second, third] = events(&pool);
        let mut list = match is_immediate {
            true => CommandList::immediate(&queue, Mode::Asynchronous),
            false => CommandList::new(device, false)?,
        };
        // The same memory does not order these two, and the events turn them round.
        list.append(Some(&second), &[&go, &also], affine(x.read_write(), 10, 2))?;
        list.append(Some(&first), &[], affine(x.read_write(), 10, 1))?;
        list.append_wait(&[&second])?;
        list.append(Some(&third), &[], affine(x.read_write(), 10, 3))?;
        list.close()?;
        if !is_immediate {
            start(&queue, &[&list])?;
        }
        first.wait_timeout(PATIENCE)?;
        go.signal();
        assert_held(device, &[])?;
        assert!(!is_signalled(&second) && !is_signalled(&third));
        also.signal();
        third.wait_timeout(PATIENCE)?;
        assert_eq!(x.read().to_vec()?, [123]);
        queue.wait()?;
    }
    Ok(())
}

fn l0_05_lists_hand_events_to_each_other(device: &Device) -> Outcome {
    let (queues, pool, ran) = (
        [Queue::new(device)?, Queue::new(&twin(device))?],
        EventPool::new(2),
        Log::new(),
    );
    let turns: [_; 2] = events(&pool);
    let mut fences = Vec::new();
    for (me, queue) in queues.iter().enumerate() {
        let mut list = CommandList::new(queue.device(), false)?;
        list.append_wait(&[&turns[me]])?;
        list.append_reset(&turns[me])?;
        list.append(None, &[], ran.task(me))?;
        list.append_signal(&turns[1 - me])?;
        list.close()?;
        fences.push(start(queue, &[&list; 20])?);
    }
    turns[1].signal();
    fences
        .iter()
        .try_for_each(|fence| fence.wait_timeout(PATIENCE))?;
    assert_eq!(ran.take(), [1, 0].repeat(20));
    Ok(())
}

fn l0_05_a_waiting_list_sees_a_brief_signal(device: &Device) -> Outcome {
    let (queue, pool) = (Queue::new(device)?, EventPool::new(1));
    let ([go], mut list) = (events(&pool), CommandList::new(device, false)?);
    list.append_wait(&[&go])?;
    list.close()?;
    for _ in 0..20 {
        let fence = start(&queue, &[&list])?;
        assert_error(fence.wait_timeout(Duration::ZERO), ErrorCode::NotReady, &[]);
        go.signal();
        go.reset();
        fence.wait_timeout(PATIENCE)?;
    }
    Ok(())
}

fn l0_05_no_failure_leaves_a_waiter_behind(device: &Device) -> Outcome {
    let (queue, pool, ran) = (Queue::new(device)?, EventPool::new(2), Log::new());
    let [done, never] = events(&pool);
    let mut list = CommandList::immediate(&queue, Mode::Asynchronous);
    let kernel = wycl::Kernel::new(crate::rules::graph::AFFINE)?;
    let refused = list.append(Some(&done), &[&never], |group| {
        group.single_task(&kernel, ())
    });
    assert_error(refused, ErrorCode::KernelArgument, &[]);
    queue.wait()?;
    assert!(!is_signalled(&done));

    list.append(Some(&done), &[], failing("no input"))?;
    done.wait_timeout(PATIENCE)?;
    let error = assert_error(queue.wait(), ErrorCode::HostTask, &["no input"]);
    assert_eq!(error.others().len(), 0);

    list.append(None, &[&never], ran.task(()))?;
    drop(pool);
    assert_error(queue.wait(), ErrorCode::Cancelled, &["pool"]);
    assert_error(never.wait(), ErrorCode::Cancelled, &["pool"]);
    assert_eq!(ran.take().len(), 0);
    Ok(())
}

fn l0_06_timestamps_follow_the_order_of_commands(device: &Device) -> Outcome {
    need(device, Aspect::Profiling)?;
    let (queue, plain) = (
        Queue::builder(device).profiling(true).build()?,
        Queue::new(device)?,
    );
    let (pool, x) = (EventPool::with_timestamps(2), shared(&queue, 1)?);
    let [first, second] = events(&pool);
    assert_error(
        EventPool::new(1).event(0)?.timestamp(),
        ErrorCode::Invalid,
        &["with_timestamps"],
    );
    let untimed =
        CommandList::immediate(&plain, Mode::Asynchronous).append(Some(&first), &[], |_| Ok(()));
    assert_error(untimed, ErrorCode::Invalid, &["profiling"]);
    first.signal();
    assert_error(first.timestamp(), ErrorCode::Invalid, &["no timed command"]);

    let append = |list: &mut CommandList| {
        list.append(Some(&first), &[], affine(x.read_write(), 10, 1))?;
        list.append(Some(&second), &[&first], affine(x.read_write(), 10, 2))?;
        list.close()
    };
    let mut list = CommandList::new(device, false)?;
    append(&mut list)?;
    let mut previous_end = 0;
    for is_immediate in [false, true, false] {
        first.reset();
        second.reset();
        match is_immediate {
            true => append(&mut CommandList::immediate(&queue, Mode::Asynchronous))?,
            false => drop(start(&plain, &[&list])?),
        }
        let (later, earlier) = (second.timestamp()?, first.timestamp()?);
        let rising = [
            previous_end,
            earlier.submit,
            earlier.start,
            earlier.end,
            later.start,
            later.end,
        ];
        assert!(
            rising.is_sorted() && later.submit <= later.start,
            "{rising:?}"
        );
        previous_end = later.end;
        queue.wait().and(plain.wait())?;
    }
    assert_eq!(x.read().to_vec()?, [121212]);
    Ok(())
}
