//! Queues.

mod errors;

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use wycl::{
    Allocation, AllocationKind, Buffer, CommandGroup, Device, ErrorCode, Event, Queue, Result,
    Status, UserEvent,
};

use super::ordering::{
    Log, PATIENCE, add_kernel, after, assert_follows_exactly, assert_held, eventually, set_kernel,
    touch,
};
use crate::support::{Outcome, assert_error};

crate::cases!(
    que_01_submit_runs_the_closure_here_and_does_not_wait,
    que_01_a_group_holds_one_command,
    que_01_an_empty_group_completes_after_its_dependencies,
    que_02_a_held_command_delays_no_independent_one,
    que_02_nor_do_thousands_of_them,
    que_03_each_kind_of_command_follows_the_one_before,
    que_03_a_running_task_holds_the_queue,
    que_04_a_barrier_parts_earlier_from_later,
    que_04_a_barrier_with_events_follows_only_those,
    que_05_wait_covers_all_earlier_commands_of_its_queue,
    que_05_wait_does_not_cover_later_commands,
    que_05_work_finishes_with_no_wait_and_no_queue,
);

fn que_01_submit_runs_the_closure_here_and_does_not_wait(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let (data, gate) = (Buffer::<u32>::new(2)?, UserEvent::new());
    let mut runs = Vec::new();
    let event = after(queue, &gate, |group| {
        runs.push(thread::current().id());
        // The queue is not locked meanwhile, and the inner command comes first.
        queue.fill(data.write(), 1)?;
        group.fill(data.write().range(1, 1)?, 2)
    })?;
    assert_held(device, &[&event])?;
    gate.signal();
    assert_eq!(data.to_vec()?, [1, 2]);
    assert_eq!(runs, [thread::current().id()]);
    Ok(())
}

fn que_01_a_group_holds_one_command(device: &Device) -> Outcome {
    let (queue, data) = (Queue::new(device)?, Buffer::from_slice(&[1u32])?);
    let (set, gate) = (set_kernel()?, UserEvent::new());
    let graph = queue.record(|| queue.fill(data.write(), 2).map(drop))?;
    let commands: [&dyn Fn(&mut CommandGroup) -> Result<()>; 8] = [
        &|group| group.fill(data.write(), 3),
        &|group| group.copy_from_host(&[4], data.write()),
        &|group| group.copy_to_host(data.read()).map(drop),
        &|group| group.single_task(&set, (data.write(), 5u32)),
        &|group| group.host_task(|_| Ok(())),
        &|group| group.barrier(),
        &|group| group.barrier_after(&[gate.event()]),
        &|group| group.replay(&graph),
    ];
    for first in commands {
        for second in commands {
            let both = queue.submit(|group| first(group).and_then(|()| second(group)));
            assert_error(both, ErrorCode::Invalid, &["one command"]);
        }
    }
    assert!(queue.is_empty());
    assert_eq!(data.to_vec()?, [1]);

    // The refused command has no effect, even if the closure goes on.
    let _view = data.host_read_write()?;
    for second in commands {
        let event = queue.submit(|group| {
            group.host_task(|_| Ok(()))?;
            assert_error(second(group), ErrorCode::Invalid, &["one command"]);
            Ok(())
        })?;
        event.wait_timeout(PATIENCE)?;
    }
    Ok(())
}

fn que_01_an_empty_group_completes_after_its_dependencies(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    queue.submit(|_| Ok(()))?.wait()?;
    let (data, gate) = (Buffer::<u32>::new(1)?, UserEvent::new());
    let fill = after(queue, &gate, |group| group.fill(data.write(), 1))?;
    let by_event = after(queue, &fill, |_| Ok(()))?;
    let by_accessor = queue.submit(touch(data.read_write()))?;
    assert_held(device, &[&by_event, &by_accessor])?;
    gate.signal();
    by_event.wait()?;
    assert_eq!(fill.status(), Status::Complete);
    by_accessor.wait()?;
    assert_eq!(data.to_vec()?, [1]);
    Ok(())
}

fn que_02_a_held_command_delays_no_independent_one(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    assert!(!queue.is_in_order());
    let (data, gate) = (Buffer::<u32>::new(4)?, UserEvent::new());
    let element = |index| data.write().range(index, 1);
    let view = element(1)?.host()?;
    let (release, released) = mpsc::channel::<()>();
    let blocked = queue.submit(|group| {
        group.require(element(2)?);
        group.host_task(move |_| Ok(released.recv()?))
    })?;
    let held = [
        after(queue, &gate, |group| group.fill(element(0)?, 1))?,
        queue.fill(element(1)?, 2)?,
        queue.fill(element(2)?, 3)?,
    ];
    queue.single_task(&set_kernel()?, (element(3)?, 4u32))?;
    assert_eq!(data.read().range(3, 1)?.to_vec()?, [4]);
    queue.submit(|group| group.host_task(|_| Ok(())))?.wait()?;
    assert_held(device, &held.each_ref())?;
    gate.signal();
    drop(view);
    release.send(())?;
    blocked.wait()?;
    assert_eq!(data.to_vec()?, [1, 2, 3, 4]);
    Ok(())
}

/// More than a device is given at a time: back-pressure must not wait for held commands.
fn que_02_nor_do_thousands_of_them(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let (data, gate) = (Buffer::<u32>::new(1)?, UserEvent::new());
    let held = (0..10_000).map(|_| after(queue, &gate, |_| Ok(())));
    let held = held.collect::<Result<Vec<_>>>()?;
    queue.fill(data.write(), 1)?;
    assert_eq!(data.to_vec()?, [1]);
    assert!(held.iter().all(|event| event.status() == Status::Submitted));
    gate.signal();
    queue.wait()?;
    assert!(held.iter().all(|event| event.status() == Status::Complete));
    Ok(())
}

fn que_03_each_kind_of_command_follows_the_one_before(device: &Device) -> Outcome {
    let queue = &Queue::builder(device).in_order(true).build()?;
    assert!(queue.is_in_order());
    // Commands on an allocation have no order but the queue's.
    let data = Allocation::<u32>::new(queue, AllocationKind::Shared, 2)?;
    let (x, y, add) = (data.slice(0, 1)?, data.slice(1, 1)?, add_kernel()?);
    let (log, gate) = (Log::new(), UserEvent::new());
    let on_device = queue.record(|| queue.single_task(&add, (y.read(), x.write())).map(drop))?;
    let with_task = queue.record(|| {
        queue.submit(log.task("replayed"))?;
        queue.single_task(&add, (x.read(), y.write())).map(drop)
    })?;
    let events = [
        after(queue, &gate, |group| group.fill(data.write(), 1))?,
        queue.single_task(&add, (x.read(), y.write()))?,
        queue.submit(log.task("first"))?,
        queue.replay(&on_device)?,
        queue.submit(|_| Ok(()))?,
        queue.replay(&with_task)?,
        queue.submit(log.task("second"))?,
        queue.submit(log.task("third"))?,
        queue.copy(y.read(), x.write())?,
    ];
    for pair in events.windows(2) {
        assert!(pair[1].wait_list().contains(&pair[0]));
    }
    assert_held(device, &events.each_ref())?;
    gate.signal();
    events[8].wait()?;
    assert!(events.iter().all(|e| e.status() == Status::Complete));
    assert_eq!(log.take(), ["first", "replayed", "second", "third"]);
    assert_eq!(data.read().to_vec()?, [5, 5]);
    Ok(())
}

fn que_03_a_running_task_holds_the_queue(device: &Device) -> Outcome {
    let queue = &Queue::builder(device).in_order(true).build()?;
    let (data, gate) = (Buffer::<u32>::new(1)?, UserEvent::new());
    let released = gate.event();
    let task = queue.submit(|group| group.host_task(move |_| Ok(released.wait()?)))?;
    eventually(|| task.status() == Status::Running);
    let fill = queue.fill(data.write(), 1)?;
    let second_task = queue.submit(|group| group.host_task(|_| Ok(())))?;
    assert_held(device, &[&fill, &second_task])?;
    gate.signal();
    second_task.wait()?;
    assert_eq!(*data.read().try_host()?, [1]);
    Ok(())
}

fn que_04_a_barrier_parts_earlier_from_later(device: &Device) -> Outcome {
    let (queue, other) = (&Queue::new(device)?, &Queue::new(device)?);
    let data = Allocation::<u32>::new(queue, AllocationKind::Shared, 2)?;
    let (copy, log) = (Buffer::<u32>::new(2)?, Log::new());
    let gates = [(); 3].map(|()| UserEvent::new());
    let foreign = after(other, &gates[2], |_| Ok(()))?;
    let earlier = [
        after(queue, &gates[0], |group| group.fill(data.write(), 4))?,
        after(queue, &gates[1], log.task("earlier"))?,
    ];
    let barrier = queue.barrier()?;
    let later = [
        queue.copy(data.read(), copy.write())?,
        queue.submit(log.task("later"))?,
    ];
    assert_follows_exactly(&barrier, &earlier.each_ref());
    for event in &later {
        assert_follows_exactly(event, &[&barrier]);
    }
    for index in [1, 0] {
        other.submit(|_| Ok(()))?.wait()?;
        assert_held(device, &[&barrier, &later[0], &later[1]])?;
        gates[index].signal();
        earlier[index].wait()?;
    }
    Event::wait_all(&later)?;
    assert_eq!(copy.to_vec()?, [4; 2]);
    assert_eq!(log.take(), ["earlier", "later"]);
    assert_held(device, &[&foreign])?;
    gates[2].signal();

    // Behind the barrier the queue is out of order again.
    let gate = UserEvent::new();
    after(queue, &gate, |_| Ok(()))?;
    queue.submit(|_| Ok(()))?.wait()?;
    gate.signal();
    Ok(())
}

fn que_04_a_barrier_with_events_follows_only_those(device: &Device) -> Outcome {
    let (queue, other) = (&Queue::new(device)?, &Queue::new(device)?);
    let gates = [UserEvent::new(), UserEvent::new()];
    let unnamed = after(queue, &gates[0], |_| Ok(()))?;
    let named = after(other, &gates[1], |_| Ok(()))?;
    let barrier = queue.submit(|group| group.barrier_after(std::slice::from_ref(&named)))?;
    assert_follows_exactly(&barrier, &[&named]);
    // A second barrier is one of the later commands, and does not undo the first.
    let second = queue.submit(|group| group.barrier_after(&[]))?;
    let later = queue.submit(|group| group.host_task(|_| Ok(())))?;
    assert_held(device, &[&barrier, &second, &later])?;
    gates[1].signal();
    later.wait()?;
    let full = queue.barrier()?;
    assert_held(device, &[&unnamed, &full])?;
    assert!(!queue.is_empty());
    gates[0].signal();
    full.wait()?;
    assert!(queue.is_empty());
    Ok(())
}

fn que_05_wait_covers_all_earlier_commands_of_its_queue(device: &Device) -> Outcome {
    let (other, never) = (Queue::new(device)?, UserEvent::new());
    after(&other, &never, |_| Ok(()))?;
    for in_order in [false, true] {
        let queue = &Queue::builder(device).in_order(in_order).build()?;
        assert!(queue.is_empty());
        queue.wait()?;
        let (data, gate) = (Buffer::<u32>::new(40)?, UserEvent::new());
        let mut events = vec![after(queue, &gate, |group| group.host_task(|_| Ok(())))?];
        for index in 0..40 {
            events.push(queue.fill(data.write().range(index, 1)?, 1)?);
        }
        if !in_order {
            Event::wait_all(&events[1..])?;
        }
        assert!(!queue.is_empty());
        let signaller = thread::spawn(move || gate.signal());
        queue.wait()?;
        assert!(queue.is_empty());
        assert!(events.iter().all(|e| e.status() == Status::Complete));
        signaller.join().expect("it does not panic");
    }
    assert!(!other.is_empty());
    never.signal();
    Ok(())
}

fn que_05_wait_does_not_cover_later_commands(device: &Device) -> Outcome {
    let (queue, marker) = (Queue::new(device)?, Buffer::<u32>::new(1)?);
    let (gate, _view) = (UserEvent::new(), marker.host_read_write()?);
    queue.submit(|group| {
        let (queue, marker, gate) = (queue.clone(), marker.clone(), gate.event());
        group.host_task(move |_| {
            // The marker's holder is inside `wait` exactly when a request for it closes a cycle.
            eventually(|| {
                let request = marker.read().host_timeout(Duration::ZERO);
                request.is_err_and(|error| error.code() == ErrorCode::WouldDeadlock)
            });
            after(&queue, &gate, |_| Ok(()))?;
            Ok(())
        })
    })?;
    // If it falls within one of those requests, this is the wait that is refused.
    while let Err(error) = queue.wait() {
        assert_eq!(error.code(), ErrorCode::WouldDeadlock, "{error}");
    }
    assert!(!queue.is_empty());
    gate.signal();
    eventually(|| queue.is_empty());
    Ok(())
}

fn que_05_work_finishes_with_no_wait_and_no_queue(device: &Device) -> Outcome {
    for drops_queue in [false, true] {
        let (queue, data) = (Queue::new(device)?, Buffer::from_slice(&[1u32; 2])?);
        let (gate, (report, result)) = (UserEvent::new(), mpsc::channel());
        if drops_queue {
            after(&queue, &gate, touch(data.write()))?;
        }
        queue.single_task(&set_kernel()?, (data.write(), 2u32))?;
        queue.submit(|group| {
            let data = group.require(data.read());
            group.host_task(move |task| Ok(report.send(task.access(data)?.to_vec())?))
        })?;
        let _kept = (!drops_queue).then_some((queue, data));
        gate.signal();
        assert_eq!(result.recv_timeout(PATIENCE)?, [2, 1]);
    }
    Ok(())
}
