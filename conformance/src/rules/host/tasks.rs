//! Host tasks.

use std::sync::{Arc, Barrier, OnceLock, mpsc};
use std::thread;

use wycl::{Buffer, Device, ErrorCode, Event, Queue, Status, UserEvent};

use crate::rules::ordering::{Log, after, assert_follows_exactly, assert_held, eventually};
use crate::support::{Outcome, assert_error};

crate::cases!(
    host_14_a_task_runs_once_off_the_submitting_thread,
    host_14_a_task_is_ordered_like_a_kernel,
    host_14_blocked_tasks_stall_nothing_else,
    host_14_a_task_cannot_wait_for_itself_or_a_successor,
    host_14_a_task_can_submit_and_wait_for_other_work,
    host_14_a_task_and_an_accessor_can_close_a_cycle,
    host_14_a_task_opens_only_what_it_may,
);

fn host_14_a_task_runs_once_off_the_submitting_thread(device: &Device) -> Outcome {
    let (queue, runs) = (Queue::new(device)?, Log::new());
    let captured = Arc::new(());
    for task in 0..200 {
        let (note, captured) = (runs.writer(), captured.clone());
        let event = queue.submit(|group| {
            group.host_task(move |_| {
                let _ = &captured;
                note((task, thread::current().id()));
                Ok(())
            })
        })?;
        // Not even a waiting submitter runs it.
        if task % 10 == 0 {
            event.wait()?;
        }
    }
    queue.wait()?;
    let (mut tasks, threads): (Vec<_>, Vec<_>) = runs.take().into_iter().unzip();
    tasks.sort_unstable();
    assert_eq!(tasks, (0..200).collect::<Vec<_>>());
    assert!(!threads.contains(&thread::current().id()));
    assert_eq!(Arc::strong_count(&captured), 1, "a closure was kept");
    Ok(())
}

fn host_14_a_task_is_ordered_like_a_kernel(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let (input, output) = (Buffer::<u32>::new(2)?, Buffer::<u32>::new([2, 2])?);
    let copy = Buffer::<u32>::new(4)?;
    let gates = [UserEvent::new(), UserEvent::new()];
    queue.fill(output.write(), 1)?.wait()?;
    let writer = after(queue, &gates[0], |group| group.fill(input.write(), 3))?;
    let task = after(queue, &gates[1], |group| {
        let input = group.require(input.read());
        let column = group.require(output.read_write().range([0, 1], [2, 1])?);
        group.host_task(move |task| {
            let (input, mut column) = (task.access(input)?, task.access(column)?);
            (column.iter_mut().zip(&*input)).for_each(|(sum, term)| *sum += term);
            Ok(())
        })
    })?;
    let overwriter = queue.fill(input.write(), 100)?;
    let reader = queue.copy(output.read(), copy.write())?;
    assert_follows_exactly(&task, &[&writer, &gates[1].event()]);
    assert_follows_exactly(&reader, &[&task]);
    gates[0].signal();
    writer.wait()?;
    assert_held(device, &[&task, &overwriter, &reader])?;
    gates[1].signal();
    assert_eq!(copy.to_vec()?, [1, 4, 1, 4]);
    Ok(())
}

fn host_14_blocked_tasks_stall_nothing_else(device: &Device) -> Outcome {
    // More than a pool with a thread for each core would have.
    let count = 2 * thread::available_parallelism()?.get() + 3;
    let (queue, gate) = (Queue::new(device)?, UserEvent::new());
    let all_run = Arc::new(Barrier::new(count));
    let mut tasks = Vec::new();
    for _ in 0..count {
        let (all_run, gate) = (all_run.clone(), gate.event());
        tasks.push(queue.submit(|group| {
            group.host_task(move |_| {
                all_run.wait();
                Ok(gate.wait()?)
            })
        })?);
    }
    let are_running = || tasks.iter().all(|task| task.status() == Status::Running);
    eventually(are_running);
    let data = Buffer::<u32>::new(1)?;
    queue.fill(data.write(), 2)?;
    queue.submit(|group| {
        let data = group.require(data.read_write());
        group.host_task(move |task| {
            task.access(data)?[0] *= 3;
            Ok(())
        })
    })?;
    assert_eq!(data.to_vec()?, [6]);
    assert!(are_running());
    gate.signal();
    Ok(Event::wait_all(&tasks)?)
}

fn host_14_a_task_cannot_wait_for_itself_or_a_successor(device: &Device) -> Outcome {
    let (queue, data) = (Queue::new(device)?, Buffer::<u32>::new(1)?);
    let (gate, waits) = (UserEvent::new(), Log::new());
    let events = Arc::new(OnceLock::<[Event; 2]>::new());
    let task = after(&queue, &gate, |group| {
        let own = group.require(data.write());
        let (queue, data, events) = (queue.clone(), data.clone(), events.clone());
        let note = waits.writer();
        group.host_task(move |task| {
            (events.get().into_iter().flatten()).for_each(|event| note(event.wait()));
            note(queue.wait());
            note(data.to_vec().map(drop));
            note(queue.submit(|group| group.barrier())?.wait());
            task.access(own)?[0] = 4;
            Ok(())
        })
    })?;
    let copy = Buffer::<u32>::new(1)?;
    let successor = Queue::new(device)?.copy(data.read(), copy.write())?;
    events.get_or_init(|| [task, successor]);
    gate.signal();
    assert_eq!(copy.to_vec()?, [4]);
    let waits = waits.take();
    assert_eq!(waits.len(), 5);
    for wait in waits {
        assert_error(wait, ErrorCode::WouldDeadlock, &["host task"]);
    }
    Ok(queue.wait()?)
}

fn host_14_a_task_can_submit_and_wait_for_other_work(device: &Device) -> Outcome {
    let (queue, result) = (Queue::new(device)?, Buffer::<u32>::new(1)?);
    queue.submit(|group| {
        let (queue, result) = (queue.clone(), group.require(result.write()));
        group.host_task(move |task| {
            let scratch = Buffer::<u32>::new(3)?;
            queue.fill(scratch.write(), 7)?.wait()?;
            queue.submit(|group| group.host_task(|_| Ok(())))?.wait()?;
            task.access(result)?[0] = scratch.host_read()?.iter().sum();
            Ok(())
        })
    })?;
    assert_eq!(result.to_vec()?, [21]);
    Ok(())
}

fn host_14_a_task_and_an_accessor_can_close_a_cycle(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    for round in 0..20 {
        let data = Buffer::<u32>::new(1)?;
        let view = data.host_read_write()?;
        let (report, in_task) = mpsc::channel();
        let task = queue.submit(|group| {
            let data = data.clone();
            group.host_task(move |_| Ok(report.send(data.to_vec().map(drop))?))
        })?;
        if round % 2 == 0 {
            eventually(|| task.status() != Status::Submitted);
        }
        let here = task.wait();
        drop(view);
        let codes = [here, in_task.recv()?].map(|wait| wait.err().map(|error| error.code()));
        let refusals: Vec<_> = codes.into_iter().flatten().collect();
        assert_eq!(refusals, [ErrorCode::WouldDeadlock]);
        task.wait()?;
    }
    Ok(())
}

fn host_14_a_task_opens_only_what_it_may(device: &Device) -> Outcome {
    let (queue, data) = (Queue::new(device)?, Buffer::from_slice(&[1u32; 4])?);
    let mut foreign = None;
    queue.submit(|group| {
        foreign = Some(group.require(data.read()));
        Ok(())
    })?;
    let (foreign, refusals) = (foreign.expect("the closure ran"), Log::new());
    queue.submit(|group| {
        let left = group.require(data.write().range(0, 2)?);
        let right = group.require(data.write().range(2, 2)?);
        let middle = group.require(data.read().range(1, 2)?);
        let note = refusals.writer();
        group.host_task(move |task| {
            note(task.access(foreign).map(drop));
            let (mut first, mut second) = (task.access(left)?, task.access(right)?);
            note(task.access(left).map(drop));
            note(task.access(middle).map(drop));
            (first[1], second[0]) = (2, 3);
            drop((first, second));
            let sum = task.access(middle)?.iter().sum();
            task.access(right)?[1] = sum;
            Ok(())
        })
    })?;
    assert_eq!(data.to_vec()?, [1, 2, 3, 5]);
    let refusals = refusals.take();
    assert_eq!(refusals.len(), 3);
    for (refusal, cause) in refusals.into_iter().zip(["another", "already", "already"]) {
        assert_error(refusal, ErrorCode::Invalid, &[cause]);
    }
    Ok(())
}
