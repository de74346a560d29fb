//! Closing and dropping buffers.

use std::sync::mpsc::{self, Receiver, TryRecvError};

use wycl::testing::counters;
use wycl::{Backend, Buffer, Device, ErrorCode, Event, Graph, Queue, Result, Tensor, UserEvent};

use crate::support::{Outcome, assert_error, need_driver, twin};

crate::cases!(
    buf_07_the_end_of_a_scope_stores_the_contents,
    buf_07_the_last_drop_waits_for_writers_only,
    buf_07_the_target_is_replaced_turned_off_or_used_once,
    buf_07_a_drop_that_would_deadlock_is_deferred,
    buf_07_a_host_task_may_hold_the_last_handle,
    buf_07_a_failed_close_keeps_the_target,
    buf_08_a_drop_waits_for_nothing,
    buf_08_storage_lives_as_long_as_its_users,
    buf_08_a_dropped_buffer_serves_later_commands_of_its_batch,
);

/// Sets a write-back target that reports each store. It hangs up when it is dropped.
fn watch(buffer: &Buffer<u32>) -> Receiver<Vec<u32>> {
    let (store, stored) = mpsc::channel();
    buffer.set_write_back(move |values| drop(store.send(values.to_vec())));
    stored
}

fn held_fill(queue: &Queue, gate: &UserEvent, buffer: &Buffer<u32>, value: u32) -> Result<Event> {
    queue.submit(|group| {
        group.depends_on(gate);
        group.fill(buffer.write(), value)
    })
}

fn buf_07_the_end_of_a_scope_stores_the_contents(device: &Device) -> Outcome {
    let (queue, mut data) = (Queue::new(device)?, [1u32, 2, 3, 4]);
    Buffer::scoped(&mut data, |buffer| {
        queue.copy(buffer.read().range(0, 2)?, buffer.write().range(2, 2)?)
    })?;
    assert_eq!(data, [1, 2, 1, 2]);
    let failed = Buffer::scoped(&mut data, |buffer| {
        queue.fill(buffer.write(), 9)?;
        buffer.sub_buffer(4, 1)
    });
    assert_error(failed, ErrorCode::Invalid, &["within"]);
    assert_eq!(data, [1, 2, 1, 2]);
    Ok(())
}

fn buf_07_the_last_drop_waits_for_writers_only(device: &Device) -> Outcome {
    let (queue, buffer) = (Queue::new(device)?, Buffer::from_slice(&[1u32, 2, 3])?);
    let stored = watch(&buffer);
    let (writer, reader, copy) = (UserEvent::new(), UserEvent::new(), Buffer::<u32>::new(1)?);
    let part = buffer.sub_buffer(0, 1)?;
    held_fill(&queue, &writer, &part, 7)?;
    queue.submit(|group| {
        group.depends_on(&reader);
        group.copy(buffer.read().range(1, 1)?, copy.write())
    })?;
    // This handle does not keep the buffer open, and shows when the drop has taken its place.
    let outsider = Tensor::from_buffer(&queue, &buffer)?
        .buffer::<u32>()?
        .sub_buffer(2, 1)?;
    drop(buffer);
    assert_eq!(stored.try_recv(), Err(TryRecvError::Empty));

    let dropping = std::thread::spawn(move || {
        drop(part);
        stored.try_recv()
    });
    while outsider.write().try_host().is_ok() && !dropping.is_finished() {
        std::thread::yield_now();
    }
    writer.signal();
    assert_eq!(dropping.join().expect("a drop does not panic")?, [7, 2, 3]);
    reader.signal();
    assert_eq!(copy.to_vec()?, [2]);
    Ok(())
}

fn buf_07_the_target_is_replaced_turned_off_or_used_once(device: &Device) -> Outcome {
    let (queue, buffer) = (Queue::new(device)?, Buffer::<u32>::new(2)?);
    let (replaced, stored) = (watch(&buffer), watch(&buffer));
    queue.fill(buffer.write(), 1)?;
    buffer.close()?;
    queue.fill(buffer.write(), 2)?;
    buffer.close()?;
    assert_eq!(replaced.try_recv(), Err(TryRecvError::Disconnected));
    assert_eq!(Vec::from_iter(stored), [[1, 1]]);

    let part = buffer.sub_buffer(1, 1)?;
    let stored = watch(&part);
    drop(part);
    assert_eq!(stored.try_recv()?, [2]);

    let (turned_off, gate) = (watch(&buffer), UserEvent::new());
    buffer.clear_write_back();
    held_fill(&queue, &gate, &buffer, 3)?;
    drop(buffer);
    gate.signal();
    assert_eq!(turned_off.try_recv(), Err(TryRecvError::Disconnected));
    Ok(())
}

fn buf_07_a_drop_that_would_deadlock_is_deferred(device: &Device) -> Outcome {
    let (queue, src, dst) = (
        Queue::new(device)?,
        Buffer::<u32>::new(2)?,
        Buffer::<u32>::new(2)?,
    );
    let (mut guard, stored) = (src.host_read_write()?, watch(&dst));
    queue.copy(src.read(), dst.write())?;
    assert_error(dst.close(), ErrorCode::WouldDeadlock, &[]);
    drop(dst);
    assert_eq!(stored.try_recv(), Err(TryRecvError::Empty));
    guard.fill(5);
    drop(guard);
    assert_eq!(Vec::from_iter(stored), [[5, 5]]);

    // An accessor of the buffer itself outlives its last handle.
    let (mut guard, stored) = (src.host_read_write()?, watch(&src));
    drop(src);
    guard[1] = 6;
    drop(guard);
    assert_eq!(Vec::from_iter(stored), [[5, 6]]);
    Ok(())
}

fn buf_07_a_host_task_may_hold_the_last_handle(device: &Device) -> Outcome {
    let (queue, buffer, gate) = (
        Queue::new(device)?,
        Buffer::<u32>::new(2)?,
        UserEvent::new(),
    );
    let (stored, captured) = (watch(&buffer), buffer.clone());
    queue.submit(|group| {
        group.depends_on(&gate);
        let values = group.require(buffer.write());
        group.host_task(move |task| {
            task.access(values)?.fill(captured.len() as u32);
            Ok(())
        })
    })?;
    queue.fill(buffer.write().range(1, 1)?, 9)?;
    drop(buffer);
    gate.signal();
    assert_eq!(Vec::from_iter(stored), [[2, 9]]);
    Ok(queue.wait()?)
}

fn buf_07_a_failed_close_keeps_the_target(device: &Device) -> Outcome {
    let queue = Queue::builder(device).error_handler(drop).build()?;
    let (buffer, gate) = (Buffer::<u32>::new(2)?, UserEvent::new());
    let stored = watch(&buffer);
    held_fill(&queue, &gate, &buffer, 1)?;
    gate.fail("no input");
    assert_error(buffer.close(), ErrorCode::DependencyFailed, &["no input"]);
    assert_eq!(stored.try_recv(), Err(TryRecvError::Empty));
    queue.fill(buffer.write(), 2)?;
    drop(buffer);
    assert_eq!(stored.try_recv()?, [2, 2]);
    Ok(())
}

fn buf_08_a_drop_waits_for_nothing(device: &Device) -> Outcome {
    let (queue, gate) = (Queue::new(device)?, UserEvent::new());
    let (src, dst) = (Buffer::from_slice(&[1u32, 2, 3])?, Buffer::<u32>::new(3)?);
    held_fill(&queue, &gate, &src.sub_buffer(1, 1)?, 9)?;
    queue.copy(src.read(), dst.write())?;
    drop(src);
    // This would take the memory, if it had been freed.
    queue.fill(Buffer::new(3)?.write(), 0xdead_u32)?.wait()?;
    gate.signal();
    assert_eq!(dst.to_vec()?, [1, 9, 3]);
    Ok(())
}

fn buf_08_storage_lives_as_long_as_its_users(device: &Device) -> Outcome {
    let queue = Queue::new(&twin(device))?;
    let assert_live = |count| {
        let expected = if device.backend() == Backend::Host {
            0
        } else {
            count
        };
        counters(queue.device()).map(|counters| assert_eq!(counters.live_allocations, expected))
    };
    let filled = |value: u32| {
        let buffer = Buffer::new(4)?;
        queue.fill(buffer.write(), value)?.wait().map(|()| buffer)
    };
    let (accessor, guard, part) = (
        filled(1)?.read(),
        filled(2)?.host_read()?,
        filled(3)?.sub_buffer(1, 2)?,
    );
    let (graph, out) = (Graph::new(queue.device())?, filled(0)?);
    graph.add(|group| group.copy(filled(4)?.read(), out.write()))?;
    let executable = graph.finalize()?;
    drop((graph, filled(0xdead)?));
    // A host accessor needs only the host's copy.
    assert_live(4)?;

    assert_eq!(
        (accessor.to_vec()?, part.to_vec()?),
        (vec![1; 4], vec![3; 2])
    );
    assert_eq!(*guard, [2; 4]);
    queue.replay(&executable)?;
    assert_eq!(out.to_vec()?, [4; 4]);
    drop((guard, part, executable, out));
    Ok(assert_live(0)?)
}

fn buf_08_a_dropped_buffer_serves_later_commands_of_its_batch(device: &Device) -> Outcome {
    need_driver(device)?;
    let (queue, gate) = (Queue::new(&twin(device))?, UserEvent::new());
    let mut last = Buffer::<u32>::new(4)?;
    held_fill(&queue, &gate, &last, 7)?;
    for _ in 0..100 {
        let next = Buffer::new(4)?;
        queue.copy(last.read(), next.write())?;
        last = next;
    }
    gate.signal();
    queue.wait()?;
    let counters = counters(queue.device())?;
    assert_eq!(
        (counters.driver_allocations, counters.live_allocations),
        (2, 1)
    );
    assert_eq!(last.to_vec()?, [7; 4]);
    Ok(())
}
