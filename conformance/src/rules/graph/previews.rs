//! Host accessors on bytes that a recording writes.

use std::time::Duration;

use wycl::testing::counters;
use wycl::{
    Allocation, AllocationKind, Buffer, Device, ErrorCode, Kernel, Parameter, Queue, Status,
    UserEvent,
};

use super::host_access::warnings;
use super::{AFFINE, affine, affine_graph, affine_on_host, cells, recording, values};
use crate::rules::ordering::{Log, after, assert_held, eventually, failing};
use crate::support::{Outcome, assert_error, device_under_test, twin};

crate::cases!(
    host_06_a_preview_runs_the_writers_and_their_ancestors,
    host_06_a_preview_starts_from_the_committed_contents,
    host_06_a_closure_gets_a_preview,
    graph_07_a_task_reads_what_it_required_by_any_handle,
    host_06_a_preview_follows_parameters_and_sub_graphs,
    host_06_a_preview_works_on_allocations,
    host_06_each_recording_adds_to_a_preview,
    host_07_a_preview_changes_nothing,
    host_07_host_tasks_run_and_know_it,
    host_07_a_failed_preview_harms_nothing,
    host_08_only_changed_elements_are_committed,
    host_08_a_write_accessor_never_previews,
    host_08_the_first_preview_of_a_recording_warns,
    host_12_a_preview_behind_ones_own_accessor_is_refused,
);
crate::cases!(probes: preview_two_recordings);

fn host_06_a_preview_runs_the_writers_and_their_ancestors(device: &Device) -> Outcome {
    let (queue, ran, [x]) = (Queue::new(device)?, Log::new(), cells([1]));
    let y = Buffer::from_slice(&[5u32, 6, 7])?;
    let _graph = recording(&queue)?;
    queue.submit(ran.task("unrelated"))?;
    after(
        &queue,
        queue.submit(ran.task("ancestor"))?,
        affine(x.read_write(), 10, 2),
    )?;
    queue.submit(affine_on_host(x.read_write(), 10, 3))?;
    let copy = queue.copy(x.read(), y.write().range(1, 1)?)?;
    after(&queue, copy, ran.task("descendant"))?;
    queue.submit(affine(x.read_write(), 10, 4))?;
    after(
        &queue,
        queue.submit(ran.task("neighbour"))?,
        affine(y.read_write().range(2, 1)?, 2, 0),
    )?;
    assert_eq!(*y.read().range(0, 2)?.host()?, [5, 123]);
    assert_eq!(ran.take(), ["ancestor"]);
    assert_eq!(*pollster::block_on(y.read().host_async())?, [5, 123, 14]);
    assert_eq!(ran.take(), ["ancestor", "neighbour"]);
    assert_eq!(values([&x]), [1234]);
    Ok(())
}

fn host_06_a_preview_starts_from_the_committed_contents(device: &Device) -> Outcome {
    let (queue, elsewhere) = (Queue::new(device)?, Queue::new(&twin(device))?);
    let ([x, y], gate) = (cells([1, 0]), UserEvent::new());
    let _graph = recording(&queue)?;
    queue.copy(x.read(), y.write())?;
    queue.submit(affine(y.read_write(), 10, 3))?;
    after(&elsewhere, &gate, affine(x.read_write(), 10, 2))?;
    assert_error(y.read().try_host(), ErrorCode::NotReady, &[]);
    assert_error(
        y.read().host_timeout(Duration::from_millis(1)),
        ErrorCode::Timeout,
        &[],
    );
    let request = y.read().host_async();
    elsewhere.fill(x.write(), 9)?;
    gate.signal();
    assert_eq!(*pollster::block_on(request)?, [123]);
    assert_eq!(values([&y]), [93]);
    Ok(())
}

fn host_06_a_closure_gets_a_preview(device: &Device) -> Outcome {
    let (queue, [len]) = (Queue::new(device)?, cells([1]));
    let out = Buffer::from_slice(&[0u32; 4])?;
    let executable = queue.record(|| {
        queue.submit(affine(len.read_write(), 1, 2))?;
        let fill = queue.submit(|group| {
            let len = len.host_read()?;
            group.fill(out.write().range(0, len[0] as usize)?, 7)
        });
        fill.map(drop)
    })?;
    assert_eq!((values([&len]), out.to_vec()?), ([1], vec![0; 4]));
    queue.replay(&executable)?;
    assert_eq!((values([&len]), out.to_vec()?), ([3], vec![7, 7, 7, 0]));
    Ok(())
}

fn host_06_a_preview_follows_parameters_and_sub_graphs(device: &Device) -> Outcome {
    let (queue, [x, y], term) = (Queue::new(device)?, cells([1, 5]), Parameter::new(2u32));
    let inner = affine_graph(&queue, x.read_write(), [10, 4], true)?;
    let (graph, target) = (recording(&queue)?, Parameter::new(x.read_write()));
    queue.single_task(&Kernel::new(AFFINE)?, (&target, 10u32, &term))?;
    queue.replay(&inner)?;
    assert_eq!(values([&x]), [124]);
    term.set(3u32);
    assert_eq!(values([&x]), [134]);
    target.set(y.read_write());
    assert_eq!(values([&x]), [14]);
    graph.end_recording();
    queue.replay(&graph.finalize()?)?;
    assert_eq!(values([&x, &y]), [14, 53]);
    Ok(())
}

fn host_06_a_preview_works_on_allocations(device: &Device) -> Outcome {
    let (queue, gate) = (
        Queue::builder(device).in_order(true).build()?,
        UserEvent::new(),
    );
    let hidden = Allocation::<u32>::new(&queue, AllocationKind::Device, 1)?;
    let shared = Allocation::<u32>::new(&queue, AllocationKind::Shared, 1)?;
    after(&queue, &gate, |group| group.fill(hidden.write(), 1))?;
    let graph = recording(&queue)?;
    queue.submit(affine(hidden.read_write(), 10, 2))?;
    queue.copy(hidden.read(), shared.write())?;
    queue.submit(affine(shared.read_write(), 10, 3))?;
    let request = shared.read().host_async();
    gate.signal();
    assert_eq!(*pollster::block_on(request)?, [123]);
    graph.end_recording();
    queue.replay(&graph.finalize()?)?;
    assert_eq!(shared.read().to_vec()?, [123]);
    Ok(())
}

fn host_06_each_recording_adds_to_a_preview(device: &Device) -> Outcome {
    let (queue, elsewhere) = (Queue::new(device)?, Queue::new(&twin(device))?);
    let x = Buffer::from_slice(&[1u32, 2, 3])?;
    let (first, _second) = (recording(&queue)?, recording(&elsewhere)?);
    queue.submit(affine(x.read_write().range(0, 1)?, 10, 0))?;
    elsewhere.submit(affine(x.read_write().range(2, 1)?, 10, 0))?;
    assert_eq!(x.to_vec()?, [10, 2, 30]);
    first.end_recording();
    assert_eq!(x.to_vec()?, [1, 2, 30]);
    Ok(())
}

fn host_07_a_preview_changes_nothing(device: &Device) -> Outcome {
    let (own, [x, y]) = (twin(device), cells([0, 5]));
    let queue = Queue::new(&own)?;
    let graph = recording(&queue)?;
    queue.submit(affine(x.read_write(), 1, 1))?;
    let before = graph.to_dot(true)?;
    assert_eq!(values([&x, &x]), [1, 1]);
    assert!(graph.to_dot(true)? == before && queue.is_recording());
    // A preview that is held does not keep the recording from going on.
    let view = x.host_read()?;
    queue.copy(x.read(), y.write())?;
    assert_eq!((view[0], values([&y])), (1, [1]));
    drop(view);
    graph.end_recording();
    assert_eq!(values([&x, &y]), [0, 5]);
    eventually(|| counters(&own).is_ok_and(|now| now.live_allocations <= 2));
    queue.replay(&graph.finalize()?)?;
    assert_eq!(values([&x, &y]), [1, 1]);
    Ok(())
}

fn host_07_host_tasks_run_and_know_it(device: &Device) -> Outcome {
    let (queue, [x]) = (Queue::builder(device).in_order(true).build()?, cells([0]));
    let (graph, runs, mut download) = (recording(&queue)?, Log::new(), None);
    queue.submit(|group| group.copy_to_host(x.read()).map(|it| download = Some(it)))?;
    queue.submit(|group| {
        let (x, note) = (group.require(x.read_write()), runs.writer());
        group.host_task(move |task| {
            note(task.is_preview());
            task.access(x)?[0] += 1;
            Ok(())
        })
    })?;
    let download = download.expect("the closure has run");
    assert_eq!(values([&x, &x]), [1, 1]);
    assert_error(download.take(), ErrorCode::NotReady, &[]);
    graph.end_recording();
    queue.replay(&graph.finalize()?)?;
    assert_eq!((values([&x]), download.take()?), ([1], vec![0]));
    assert_eq!(runs.take(), [true, true, false]);
    Ok(())
}

fn host_07_a_failed_preview_harms_nothing(device: &Device) -> Outcome {
    let (queue, [x]) = (Queue::new(device)?, cells([1]));
    let graph = recording(&queue)?;
    after(
        &queue,
        queue.submit(failing("no input"))?,
        affine(x.read_write(), 2, 0),
    )?;
    assert_error(x.host_read(), ErrorCode::DependencyFailed, &["no input"]);
    assert_error(
        x.host_read_write(),
        ErrorCode::DependencyFailed,
        &["no input"],
    );
    graph.end_recording();
    queue.wait()?;
    assert_eq!(*x.read_write().try_host()?, [1]);
    Ok(())
}

fn host_08_only_changed_elements_are_committed(device: &Device) -> Outcome {
    let (queue, direct) = (Queue::new(device)?, Queue::new(device)?);
    let (x, seen) = (Buffer::<u32>::new([2, 3])?, Buffer::<u32>::new(6)?);
    direct.copy_from_host(&[1, 2, 3, 4, 5, 6], x.write())?;
    let graph = recording(&queue)?;
    queue.submit(affine(x.read_write(), 0x100, 0))?;
    let mut view = x.read_write().range([0, 1], [2, 2])?.host()?;
    assert_eq!(*view, [0x200, 0x300, 0x500, 0x600]);
    // One byte of an element changes; the next element gets the value that it shows.
    (view[0], view[1], view[3]) = (0x201, 0x300, 9);
    let copy = direct.copy(x.read(), seen.write())?;
    assert_held(device, &[&copy])?;
    drop(view);
    assert_eq!(seen.to_vec()?, [1, 0x201, 3, 4, 5, 9]);
    graph.end_recording();
    queue.replay(&graph.finalize()?)?;
    assert_eq!(x.to_vec()?, [0x100, 0x20100, 0x300, 0x400, 0x500, 0x900]);
    Ok(())
}

fn host_08_a_write_accessor_never_previews(device: &Device) -> Outcome {
    let (queue, ran, [x]) = (Queue::new(device)?, Log::new(), cells([1]));
    let graph = recording(&queue)?;
    after(
        &queue,
        queue.submit(ran.task(()))?,
        affine(x.read_write(), 10, 0),
    )?;
    x.write().host()?[0] += 1;
    assert_eq!(*x.write().try_host()?, [2]);
    x.read_write().no_init()?.host()?[0] = 3;
    assert_eq!(ran.take().len(), 0);
    graph.end_recording();
    assert_eq!(values([&x]), [3]);
    Ok(())
}

fn preview_two_recordings() -> Outcome {
    let (queue, [x, y]) = (Queue::new(&device_under_test()?)?, cells([1, 2]));
    let graph = recording(&queue)?;
    queue.fill(x.write(), 3)?;
    x.write().host()?[0] = 4;
    assert_eq!(values([&y]), [2]);
    eprintln!("mark");
    queue.fill(y.write(), 5)?;
    assert_eq!(values([&x, &x, &y]), [3, 3, 5]);
    eprintln!("mark");
    graph.end_recording();
    graph.begin_recording(&queue)?;
    assert_eq!(values([&x, &y]), [3, 5]);
    Ok(())
}

fn host_08_the_first_preview_of_a_recording_warns(device: &Device) -> Outcome {
    assert_eq!(
        warnings("preview_two_recordings", device, "not recorded")?,
        [0, 1, 1]
    );
    Ok(())
}

fn host_12_a_preview_behind_ones_own_accessor_is_refused(device: &Device) -> Outcome {
    let (queue, direct, ran) = (Queue::new(device)?, Queue::new(device)?, Log::new());
    let ([x, y], gate) = (cells([1, 0]), UserEvent::new());
    let _graph = recording(&queue)?;
    after(&queue, queue.submit(ran.task(()))?, |group| {
        group.copy(x.read(), y.write())
    })?;
    let (mut view, name) = (
        x.host_read_write()?,
        format!("buffer {} (bytes 0..4)", x.id()),
    );
    assert_error(y.host_read(), ErrorCode::WouldDeadlock, &[&name]);
    // At once, also if the request has something else to wait for.
    let held = after(&direct, &gate, |group| group.fill(y.write(), 9))?;
    assert_error(y.host_read_write(), ErrorCode::WouldDeadlock, &[&name]);
    assert_eq!(held.status(), Status::Submitted);
    gate.signal();
    view[0] = 2;
    drop(view);
    assert_eq!((values([&y]), ran.take().len()), ([2], 1));
    Ok(())
}

fn graph_07_a_task_reads_what_it_required_by_any_handle(device: &Device) -> Outcome {
    let (queue, [x]) = (Queue::new(device)?, cells([1]));
    let (sender, seen) = std::sync::mpsc::channel();
    let submit = || {
        queue.fill(x.write(), 4)?;
        let (handle, sender) = (x.clone(), sender.clone());
        queue.submit(|group| {
            group.require(x.read());
            group
                .host_task(move |_| Ok(sender.send((handle.to_vec()?[0], handle.host_read()?[0]))?))
        })?;
        queue.fill(x.write(), 5).map(drop)
    };
    submit()?;
    let graph = queue.record(submit)?;
    queue.replay(&graph)?;
    queue.wait()?;
    assert_eq!(seen.try_iter().collect::<Vec<_>>(), [(4, 4); 2]);
    assert_eq!(values([&x]), [5]);
    Ok(())
}
