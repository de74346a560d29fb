//! Dependencies between commands.

mod devices;
mod hazards;
mod threads;

use wycl::{Allocation, AllocationKind, Buffer, Context, Device, Event, Queue, UserEvent};

use super::ordering::{after, assert_follows_exactly, assert_held, partners};
use crate::support::Outcome;

crate::cases!(
    dep_06_events_add_to_the_edges_of_accessors,
    dep_06_repeated_and_finished_events_are_harmless,
    dep_06_events_order_what_accessors_do_not,
);

fn dep_06_events_add_to_the_edges_of_accessors(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    for partner in std::iter::once(device.clone()).chain(partners(device)?) {
        let context = Context::new(std::slice::from_ref(&partner))?;
        let foreign = Queue::builder(&partner).context(&context).build()?;
        let (source, target) = (Buffer::<u32>::new(3)?, Buffer::<u32>::new(3)?);
        let unrelated = Buffer::<u32>::new(3)?;
        // Whichever ends first, the other still holds the copy.
        for first in 0..2 {
            let (gates, value) = ([UserEvent::new(), UserEvent::new()], 5 + first as u32);
            let earlier = [
                after(queue, &gates[0], |group| group.fill(source.write(), value))?,
                after(&foreign, &gates[1], |group| {
                    group.fill(unrelated.write(), 1)
                })?,
            ];
            let copy = after(queue, &earlier[1], |group| {
                group.copy(source.read(), target.write())
            })?;
            assert_follows_exactly(&copy, &[&earlier[0], &earlier[1]]);
            gates[first].signal();
            earlier[first].wait()?;
            assert_held(device, &[&copy])?;
            gates[1 - first].signal();
            assert_eq!(target.to_vec()?, [value; 3]);
        }
    }
    Ok(())
}

fn dep_06_repeated_and_finished_events_are_harmless(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let (data, gate) = (Buffer::<u32>::new(2)?, UserEvent::new());
    let finished = queue.fill(data.write(), 1)?;
    finished.wait()?;
    let held = after(queue, &gate, |group| group.fill(data.write(), 2))?;
    let last = queue.submit(|group| {
        for event in [&held, &finished, &Event::default(), &held, &finished] {
            group.depends_on(event);
        }
        group.fill(data.write().range(1, 1)?, 3)
    })?;
    assert_follows_exactly(&last, &[&held]);
    assert_held(device, &[&held, &last])?;
    gate.signal();
    assert_eq!(data.to_vec()?, [2, 3]);
    Ok(())
}

fn dep_06_events_order_what_accessors_do_not(device: &Device) -> Outcome {
    let (first, second) = (&Queue::new(device)?, &Queue::new(device)?);
    let shared = Allocation::<u32>::new(first, AllocationKind::Shared, 4)?;
    let (target, gate) = (Buffer::<u32>::new(4)?, UserEvent::new());
    let fill = after(first, &gate, |group| group.fill(shared.write(), 9))?;
    let copy = after(second, &fill, |group| {
        group.copy(shared.read(), target.write())
    })?;
    assert_held(device, &[&copy])?;
    gate.signal();
    assert_eq!(target.to_vec()?, [9; 4]);
    Ok(())
}
