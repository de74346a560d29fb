//! Host accessors while a graph is built, finalized or in flight.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use wycl::{Buffer, Device, ErrorCode, Graph, Queue, Status, UserEvent};

use super::{affine, affine_graph, cells, recording, values};
use crate::rules::ordering::{Log, after, assert_held, eventually, is_taken};
use crate::support::{Outcome, Stop, assert_error, device_under_test, run_probe, twin};

crate::cases!(
    host_05_a_graph_that_is_being_built_is_ignored,
    host_05_a_recording_that_leaves_the_bytes_alone_is_ignored,
    host_09_a_graph_at_rest_is_ignored,
    host_09_reading_what_only_a_graph_would_write_warns_once,
    host_10_an_accessor_waits_for_all_conflicting_replays,
    host_10_an_accessor_waits_for_no_other_replay,
    host_10_a_closure_reads_what_a_replay_writes,
    host_10_a_node_cannot_wait_for_its_own_replay,
    host_11_a_replay_waits_for_the_release,
    host_11_a_view_does_not_change_under_the_host,
);
crate::cases!(probes: read_before_replaying);

fn host_05_a_graph_that_is_being_built_is_ignored(device: &Device) -> Outcome {
    let (queue, graph, [x]) = (Queue::new(device)?, Graph::new(device)?, cells([1]));
    graph.add(affine(x.read_write(), 10, 2))?;
    queue.submit(affine(x.read_write(), 1, 2))?;
    assert_eq!(values([&x]), [3]);
    graph.add(|group| affine(x.read_write(), 10, x.host_read()?[0])(group))?;
    let mut view = x.host_read_write()?;
    graph.add(affine(x.read_write(), 10, 4))?;
    let executable = graph.finalize()?;
    view[0] = 9;
    drop(view);
    queue.replay(&executable)?;
    assert_eq!((graph.nodes().len(), values([&x])), (3, [9234]));
    Ok(())
}

fn host_05_a_recording_that_leaves_the_bytes_alone_is_ignored(device: &Device) -> Outcome {
    let (queue, ran) = (Queue::new(device)?, Log::new());
    let x = Buffer::from_slice(&[1u32, 2, 3])?;
    queue.fill(x.write().range(0, 1)?, 5)?;
    let graph = recording(&queue)?;
    queue.submit(ran.task(()))?;
    queue.barrier()?;
    queue.copy(x.read().range(0, 1)?, x.write().range(2, 1)?)?;
    assert_eq!(*x.read().range(0, 2)?.host()?, [5, 2]);
    queue.submit(|_| {
        x.read_write()
            .range(0, 2)?
            .try_host()
            .map(|mut view| view[0] += 1)
    })?;
    graph.end_recording();
    assert_eq!((graph.nodes().len(), ran.take().len()), (4, 0));
    let executable = graph.finalize()?;
    queue.replay(&executable)?;
    assert_eq!(x.to_vec()?, [6, 2, 6]);
    x.host_read_write()?[0] = 8;
    queue.replay(&executable)?;
    assert_eq!(x.to_vec()?, [8, 2, 8]);
    Ok(())
}

fn host_09_a_graph_at_rest_is_ignored(device: &Device) -> Outcome {
    let (queue, ran, [x]) = (Queue::new(device)?, Log::new(), cells([1]));
    let graph = recording(&queue)?;
    after(
        &queue,
        queue.submit(ran.task(()))?,
        affine(x.read_write(), 10, 2),
    )?;
    graph.end_recording();
    assert_eq!(*x.read().try_host()?, [1]);
    let executable = graph.finalize()?;
    x.read_write().try_host()?[0] += 2;
    assert_eq!((values([&x]), ran.take().len()), ([3], 0));
    queue.replay(&executable)?.wait()?;
    assert_eq!(*x.read_write().try_host()?, [32]);
    assert_eq!((values([&x]), ran.take().len()), ([32], 1));
    Ok(())
}

fn read_before_replaying() -> Outcome {
    let queue = Queue::new(&device_under_test()?)?;
    let (x, y) = (Buffer::<u32>::new(2)?, Buffer::<u32>::new(1)?);
    let ([written], replayed) = (cells([0]), Buffer::<u32>::new(1)?);
    let graph = recording(&queue)?;
    queue.copy(x.read().range(0, 1)?, x.write().range(1, 1)?)?;
    graph.end_recording();
    let _alive = [
        affine_graph(&queue, y.read_write(), [1, 1], false)?,
        affine_graph(&queue, written.read_write(), [1, 1], false)?,
    ];
    let executable = affine_graph(&queue, replayed.read_write(), [1, 1], false)?;
    queue.replay(&executable)?;
    assert_eq!(x.read().range(0, 1)?.to_vec()?, [0]);
    assert_eq!(values([&written, &replayed]), [0, 1]);
    for buffer in [&x, &y, &x, &y] {
        eprintln!("mark");
        assert!(buffer.host_read()?.iter().all(|&item| item == 0));
    }
    Ok(())
}

/// How often the probe warns with `words` before its first mark, and after each.
pub fn warnings(probe: &str, device: &Device, words: &str) -> Result<Vec<usize>, Stop> {
    let printed = run_probe(probe, device, &[("WYCL_LOG", "warn")])?.stderr;
    let parts = printed.split("mark\n");
    Ok(parts.map(|part| part.matches(words).count()).collect())
}

fn host_09_reading_what_only_a_graph_would_write_warns_once(device: &Device) -> Outcome {
    let counts = warnings("read_before_replaying", device, "has not been replayed")?;
    assert_eq!(counts, [0, 1, 1, 0, 0]);
    Ok(())
}

fn host_10_an_accessor_waits_for_all_conflicting_replays(device: &Device) -> Outcome {
    let (queue, elsewhere) = (Queue::new(device)?, Queue::new(&twin(device))?);
    for on_host in [false, true] {
        let (x, gate) = (Buffer::from_slice(&[0u32, 7])?, UserEvent::new());
        let first = x.sub_buffer(0, 1)?;
        let one = affine_graph(&queue, first.read_write(), [10, 1], on_host)?;
        let two = affine_graph(&elsewhere, first.read_write(), [10, 2], !on_host)?;
        after(&queue, &gate, |group| group.replay(&one))?;
        elsewhere.replay(&two)?;
        queue.replay(&one)?;
        assert_error(x.read().try_host(), ErrorCode::NotReady, &[]);
        assert_error(
            x.read().host_timeout(Duration::from_millis(1)),
            ErrorCode::Timeout,
            &[],
        );
        let marker = x.write().range(1, 1)?;
        let seen = thread::scope(|scope| {
            let reader = scope.spawn(|| x.host_read().map(|view| view.to_vec()));
            eventually(|| is_taken(marker.clone()));
            // This one comes after the request.
            let later = queue.replay(&one);
            gate.signal();
            later.and(reader.join().expect("it does not panic"))
        })?;
        assert_eq!(seen, [121, 7]);
        assert_eq!(x.to_vec()?, [1211, 7]);
    }
    Ok(())
}

fn host_10_an_accessor_waits_for_no_other_replay(device: &Device) -> Outcome {
    let (queue, gate) = (Queue::new(device)?, UserEvent::new());
    let x = Buffer::with_data([2, 3], &[1u32, 2, 3, 4, 5, 6])?;
    let column = |index| x.read_write().range([0, index], [2, 1]);
    let source = x.read().range([0, 0], [2, 1])?;
    let held = queue.record(|| queue.copy(source.clone(), column(1)?).map(drop))?;
    let replay = after(&queue, &gate, |group| group.replay(&held))?;
    queue.replay(&affine_graph(&queue, column(2)?, [10, 0], false)?)?;
    assert_eq!(*column(2)?.host()?, [30, 60]);
    assert_eq!(*source.host()?, [1, 4]);
    assert!(is_taken(column(0)?) && is_taken(column(1)?));
    assert_eq!(replay.status(), Status::Submitted);
    gate.signal();
    assert_eq!(x.to_vec()?, [1, 1, 30, 4, 4, 60]);
    Ok(())
}

fn host_10_a_closure_reads_what_a_replay_writes(device: &Device) -> Outcome {
    let (queue, [x, y]) = (
        Queue::builder(device).in_order(true).build()?,
        cells([1, 0]),
    );
    let double = affine_graph(&queue, x.read_write(), [2, 0], false)?;
    queue.replay(&double)?;
    queue.submit(|group| affine(y.read_write(), 10, x.host_read()?[0])(group))?;
    queue.submit(|group| {
        x.host_read_write()?[0] += 1;
        group.replay(&double)
    })?;
    let next = queue.record(|| {
        queue
            .submit(|group| affine(y.read_write(), 10, x.host_read()?[0])(group))
            .map(drop)
    })?;
    queue.replay(&next)?;
    assert_eq!(values([&x, &y]), [6, 26]);
    Ok(())
}

fn host_10_a_node_cannot_wait_for_its_own_replay(device: &Device) -> Outcome {
    let (queue, graph, [x, apart]) = (Queue::new(device)?, Graph::new(device)?, cells([1, 7]));
    let ((report, reported), buffers) = (mpsc::channel(), [x.clone(), apart]);
    graph.add(affine(x.read_write(), 2, 0))?;
    graph.add(|group| {
        group.host_task(move |_| Ok(report.send(buffers.each_ref().map(Buffer::to_vec))?))
    })?;
    queue.replay(&graph.finalize()?)?.wait()?;
    let [own, apart] = reported.recv()?;
    assert_error(own, ErrorCode::WouldDeadlock, &["host task"]);
    assert_eq!((apart?, values([&x])), (vec![7], [2]));
    Ok(())
}

fn host_11_a_replay_waits_for_the_release(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    for on_host in [false, true] {
        let [x, y] = cells([1, 0]);
        let inner = affine_graph(&queue, x.read_write(), [10, 2], on_host)?;
        let executable = queue.record(|| {
            queue.replay(&inner)?;
            queue.copy(x.read(), y.write()).map(drop)
        })?;
        let mut view = x.host_read_write()?;
        let replays = [queue.replay(&executable)?, queue.replay(&executable)?];
        assert_held(device, &replays.each_ref())?;
        let name = format!("buffer {} (bytes 0..4)", x.id());
        for wait in [replays[1].wait(), queue.wait(), y.to_vec().map(drop)] {
            assert_error(wait, ErrorCode::WouldDeadlock, &[&name]);
        }
        view[0] += 4;
        drop(view);
        assert_eq!(values([&x, &y]), [522, 522]);
        queue.wait()?;
    }
    Ok(())
}

fn host_11_a_view_does_not_change_under_the_host(device: &Device) -> Outcome {
    let (queue, [x, y]) = (Queue::new(device)?, cells([1, 0]));
    let reading = queue.record(|| queue.copy(x.read(), y.write()).map(drop))?;
    let writing = affine_graph(&queue, x.read_write(), [10, 2], false)?;
    queue.replay(&writing)?;
    let view = x.host_read()?;
    queue.replay(&reading)?.wait()?;
    let held = queue.replay(&writing)?;
    assert_held(device, &[&held])?;
    assert_eq!((view[0], values([&y])), (12, [12]));
    drop(view);
    assert_eq!(values([&x]), [122]);
    Ok(())
}
