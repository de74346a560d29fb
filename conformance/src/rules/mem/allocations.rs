//! Allocations, which stand in for SYCL's unified shared memory.

use wycl::AllocationKind::{self, Host, Shared};
use wycl::testing::counters;
use wycl::{
    Allocation, Backend, Buffer, Context, Device, ErrorCode, Event, Graph, Kernel, Queue, Result,
    UserEvent,
};

use crate::rules::ker::INCREMENT;
use crate::support::{Outcome, assert_error, twin};

crate::cases!(
    mem_05_an_allocation_is_a_handle_with_an_offset,
    mem_05_another_context_cannot_use_an_allocation,
    mem_06_only_events_and_queues_order_commands,
    mem_06_commands_on_the_host_are_still_ordered,
    mem_06_a_missing_edge_does_no_harm,
    mem_06_freeing_waits_for_the_users,
    mem_07_a_guard_is_a_host_accessor,
    mem_07_a_device_allocation_has_no_guard,
    mem_07_hints_move_data_and_change_none,
);

const KINDS: [AllocationKind; 3] = [AllocationKind::Device, Host, Shared];

/// The elements, once all that was submitted to `queue` has ended.
fn contents(queue: &Queue, allocation: &Allocation<u32>) -> Result<Vec<u32>> {
    let out = Buffer::new(allocation.len())?;
    queue.barrier()?;
    queue.copy(allocation.read(), out.write())?;
    out.to_vec()
}

fn fill_after(
    queue: &Queue,
    earlier: impl Into<Event>,
    allocation: &Allocation<u32>,
    value: u32,
) -> Result<Event> {
    queue.submit(|group| {
        group.depends_on(earlier);
        group.fill(allocation.write(), value)
    })
}

fn mem_05_an_allocation_is_a_handle_with_an_offset(device: &Device) -> Outcome {
    let queue = Queue::builder(device).in_order(true).build()?;
    for kind in KINDS {
        let whole = Allocation::<u32>::new(&queue, kind, 6)?;
        let part = whole.slice(1, 5)?.slice(2, 2)?;
        for (handle, offset, len) in [(&whole, 0, 6), (&part, 3, 2), (&part.slice(2, 0)?, 5, 0)] {
            assert_eq!(
                (handle.kind(), handle.offset(), handle.len()),
                (kind, offset, len)
            );
            assert_eq!(handle.device(), (kind != Host).then_some(device));
            assert_eq!(handle.context(), queue.context());
        }
        assert_error(part.slice(1, 2), ErrorCode::Invalid, &["within"]);
        assert_error(part.slice(usize::MAX, 2), ErrorCode::Invalid, &["within"]);
        queue.copy_from_host(&[1, 2, 3, 4], whole.write())?;
        queue.parallel_for(2, &Kernel::new(INCREMENT)?, part.read_write())?;
        assert_eq!(contents(&queue, &whole)?, [1, 2, 3, 5, 1, 0]);
        assert!(contents(&queue, &Allocation::new(&queue, kind, 0)?)?.is_empty());
        assert_error(
            Allocation::<u32>::new(&queue, kind, usize::MAX),
            ErrorCode::Invalid,
            &["overflow"],
        );
    }
    Ok(())
}

fn mem_05_another_context_cannot_use_an_allocation(device: &Device) -> Outcome {
    let pair = [device.clone(), twin(device)];
    let context = Context::new(&pair)?;
    let [home, peer] = pair.map(|device| Queue::builder(&device).context(&context).build());
    let (home, peer, foreign) = (home?, peer?, Queue::new(device)?);
    for kind in KINDS {
        let data = Allocation::<u32>::new(&home, kind, 2)?;
        let graph = Graph::new(device)?;
        graph.add(|group| group.fill(data.write(), 9))?;
        for refused in [
            foreign.fill(data.write(), 9),
            foreign.copy(data.read(), Buffer::<u32>::new(2)?.write()),
            foreign.parallel_for(1, &Kernel::new(INCREMENT)?, data.slice(1, 1)?.read_write()),
            foreign.submit(|group| group.mem_advise(data.read(), 0)),
            foreign.submit(|group| group.copy_to_host(data.read()).map(drop)),
            foreign.replay(&graph.finalize()?),
        ] {
            assert_error(refused, ErrorCode::Invalid, &["context"]);
        }
        // Any device of its own context can.
        let first = home.fill(data.slice(0, 1)?.write(), 1)?;
        fill_after(&peer, first, &data.slice(1, 1)?, 2)?;
        assert_eq!(contents(&peer, &data)?, [1, 2]);
    }
    Ok(())
}

fn mem_06_only_events_and_queues_order_commands(device: &Device) -> Outcome {
    let (queue, in_order) = (
        Queue::new(device)?,
        Queue::builder(device).in_order(true).build()?,
    );
    for kind in KINDS {
        let (data, gate) = (Allocation::<u32>::new(&queue, kind, 2)?, UserEvent::new());
        let held = fill_after(&in_order, &gate, &data, 1)?;
        let overtaking = queue.fill(data.write(), 2)?;
        assert_eq!(overtaking.wait_list(), []);
        overtaking.wait()?;
        assert_eq!(contents(&queue, &data)?, [2, 2]);

        let next = in_order.parallel_for(2, &Kernel::new(INCREMENT)?, data.read_write())?;
        let last = fill_after(&queue, &next, &data.slice(1, 1)?, 7)?;
        assert_eq!(
            (next.wait_list(), last.wait_list()),
            (vec![held], vec![next])
        );
        gate.signal();
        assert_eq!(contents(&queue, &data)?, [2, 7]);
    }
    Ok(())
}

fn mem_06_commands_on_the_host_are_still_ordered(device: &Device) -> Outcome {
    let (queue, gate) = (Queue::new(device)?, UserEvent::new());
    let data = Allocation::<u32>::new(&queue, AllocationKind::Device, 2)?;
    let held = fill_after(&queue, &gate, &data, 1)?;
    let mut download = None;
    let copied = queue.submit(|group| {
        download = Some(group.copy_to_host(data.read())?);
        Ok(())
    })?;
    let later = queue.fill(data.write(), 2)?;
    assert_eq!(
        (copied.wait_list(), later.wait_list()),
        (vec![held], vec![copied])
    );
    gate.signal();
    later.wait()?;
    assert_eq!(download.expect("the closure ran").take()?, [1, 1]);
    Ok(())
}

fn mem_06_a_missing_edge_does_no_harm(device: &Device) -> Outcome {
    let queues = [Queue::new(device)?, Queue::new(&twin(device))?];
    let kernel = Kernel::new(INCREMENT)?;
    let data = Allocation::<u32>::new(&queues[0], Shared, 1002)?;
    data.write().host()?.fill(5);
    let middle = data.slice(1, 1000)?;
    for queue in queues.iter().cycle().take(40) {
        queue.parallel_for(1000, &kernel, middle.read_write())?;
        queue.copy(
            middle.slice(0, 600)?.read(),
            middle.slice(400, 600)?.write(),
        )?;
        queue.fill(middle.slice(100, 200)?.write(), 1)?;
    }
    queues.iter().try_for_each(Queue::wait)?;
    let values = data.read().to_vec()?;
    assert_eq!((values[0], values[1001]), (5, 5));
    queues[1].fill(data.write(), 3)?.wait()?;
    assert_eq!(contents(&queues[0], &data)?, [3; 1002]);
    Ok(())
}

fn mem_06_freeing_waits_for_the_users(device: &Device) -> Outcome {
    let (queue, gate) = (Queue::new(&twin(device))?, UserEvent::new());
    let live = || counters(queue.device()).map(|counters| counters.live_allocations);
    let one = u64::from(device.backend() != Backend::Host);
    let (data, out) = (
        Allocation::<u32>::new(&queue, AllocationKind::Device, 3)?,
        Buffer::<u32>::new(3)?,
    );
    queue.fill(data.write(), 4)?.wait()?;
    queue.submit(|group| {
        group.depends_on(&gate);
        group.copy(data.read(), out.write())
    })?;
    drop(data);
    queue
        .fill(Allocation::new(&queue, Shared, 3)?.write(), 0xdead_u32)?
        .wait()?;
    assert_eq!(live()?, one);
    gate.signal();
    assert_eq!(out.to_vec()?, [4; 3]);
    drop(out);
    assert_eq!(live()?, 0);
    Ok(())
}

fn mem_07_a_guard_is_a_host_accessor(device: &Device) -> Outcome {
    let (queue, kernel) = (Queue::new(device)?, Kernel::new(INCREMENT)?);
    for kind in [Host, Shared] {
        let (data, gate) = (Allocation::<u32>::new(&queue, kind, 3)?, UserEvent::new());
        fill_after(&queue, &gate, &data.slice(0, 2)?, 1)?;
        assert_error(data.read().try_host(), ErrorCode::NotReady, &[]);
        assert_eq!(*data.slice(2, 1)?.read().try_host()?, [0]);
        gate.signal();

        let mut guard = data.read_write().host()?;
        let held = queue.parallel_for(3, &kernel, data.read_write())?;
        assert_error(held.wait(), ErrorCode::WouldDeadlock, &[]);
        assert_eq!(*guard, [1, 1, 0]);
        guard[1] = 10;
        drop(guard);
        assert_eq!(*data.read().host()?, [2, 11, 1]);
    }
    Ok(())
}

fn mem_07_a_device_allocation_has_no_guard(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    let data = Allocation::<u32>::new(&queue, AllocationKind::Device, 2)?;
    for refused in [
        data.read().host().map(drop),
        data.slice(1, 1)?.write().try_host().map(drop),
        data.read().to_vec().map(drop),
        pollster::block_on(data.read_write().host_async()).map(drop),
    ] {
        assert_error(refused, ErrorCode::Invalid, &["device allocation"]);
    }
    queue.fill(data.write(), 1)?;
    assert_eq!(contents(&queue, &data)?, [1, 1]);
    Ok(())
}

fn mem_07_hints_move_data_and_change_none(device: &Device) -> Outcome {
    let queue = Queue::builder(&twin(device)).in_order(true).build()?;
    let assert_moved = |up, down| {
        queue.wait()?;
        let (counters, scale) = (
            counters(queue.device())?,
            u64::from(device.backend() != Backend::Host),
        );
        assert_eq!(
            (counters.uploaded_bytes, counters.downloaded_bytes),
            (up * scale, down * scale)
        );
        Result::<()>::Ok(())
    };
    let data = Allocation::<u32>::new(&queue, Shared, 4)?;
    data.write().host()?.copy_from_slice(&[1, 2, 3, 4]);
    queue.submit(|group| group.mem_advise(data.read(), -1))?;
    assert_moved(0, 0)?;
    queue.submit(|group| group.prefetch(data.read()))?;
    assert_moved(16, 0)?;
    queue.parallel_for(2, &Kernel::new(INCREMENT)?, data.slice(1, 2)?.read_write())?;
    queue.submit(|group| group.update_host(data.read()))?;
    assert_moved(16, 8)?;
    assert_eq!(*data.read().host()?, [1, 3, 4, 4]);
    assert_eq!(contents(&queue, &data)?, [1, 3, 4, 4]);
    // Only the buffer that `contents` made came down since.
    Ok(assert_moved(16, 8 + 16)?)
}
