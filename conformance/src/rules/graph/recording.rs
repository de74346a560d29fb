//! Recording what is submitted to queues.

use std::thread;

use wycl::{Device, ErrorCode, Event, Graph, Queue, Result, Scan, ScanOp, Tensor, UserEvent};

use super::{affine, cells, edges, recording, values};
use crate::rules::ordering::{PATIENCE, after, touch};
use crate::support::{Outcome, assert_error, twin};

crate::cases!(
    graph_04_submissions_become_nodes_with_their_edges,
    graph_04_a_queue_records_once_and_on_the_graphs_device,
    graph_04_a_recording_ends_with_its_graph_or_its_closure,
    graph_04_threads_record_into_one_graph,
    graph_04_tensor_operations_are_recorded,
    graph_05_a_recorded_event_draws_a_queue_in,
    graph_05_events_do_not_cross_the_edge_of_a_recording,
);

fn graph_04_submissions_become_nodes_with_their_edges(device: &Device) -> Outcome {
    let (free, [x, y]) = (Queue::new(device)?, cells([1, 0]));
    let in_order = Queue::builder(device).in_order(true).build()?;
    let graph = recording(&free)?;
    graph.begin_recording(&in_order)?;
    let first = free.submit(affine(x.read_write(), 2, 0))?;
    free.submit(|_| Ok(()))?;
    in_order.copy(x.read(), y.write())?;
    in_order.submit(|_| Ok(()))?;
    after(&free, &first, |_| Ok(()))?;
    free.barrier()?;
    free.submit(|_| Ok(()))?;
    graph.end_recording_on(&free);
    assert_eq!(
        [free.is_recording(), in_order.is_recording()],
        [false, true]
    );
    free.fill(x.write(), 4)?.wait()?;
    graph.end_recording();
    assert!(!in_order.is_recording() && in_order.is_empty());

    assert_eq!(first.node(), Some(graph.nodes()[0]));
    let expected: [&[usize]; 7] = [&[], &[], &[0], &[2], &[0], &[0, 1, 4], &[5]];
    assert_eq!(edges(&graph)?, expected);
    assert_eq!(values([&x, &y]), [4, 0]);
    free.replay(&graph.finalize()?)?;
    assert_eq!(values([&x, &y]), [8, 8]);
    Ok(())
}

fn graph_04_a_queue_records_once_and_on_the_graphs_device(device: &Device) -> Outcome {
    let (queue, elsewhere) = (Queue::new(device)?, Queue::new(&twin(device))?);
    let (graph, other) = (recording(&queue)?, Graph::new(device)?);
    for again in [graph.begin_recording(&queue), other.begin_recording(&queue)] {
        assert_error(again, ErrorCode::Invalid, &["recording already"]);
    }
    assert_error(
        graph.begin_recording(&elsewhere),
        ErrorCode::Invalid,
        &["another device"],
    );
    assert!(!elsewhere.is_recording());
    other.end_recording();
    queue.barrier()?;
    graph.end_recording();
    other.begin_recording(&queue)?;
    queue.barrier().and(queue.barrier())?;
    assert_eq!([graph.nodes().len(), other.nodes().len()], [1, 2]);
    Ok(())
}

fn graph_04_a_recording_ends_with_its_graph_or_its_closure(device: &Device) -> Outcome {
    let (queue, [x]) = (Queue::new(device)?, cells([1]));
    let graph = recording(&queue)?;
    let recorded = queue.fill(x.write(), 7)?;
    drop(graph);
    assert_error(
        after(&queue, recorded, |_| Ok(())),
        ErrorCode::Invalid,
        &["ended"],
    );
    let failed = queue.record(|| {
        queue.fill(x.write(), 8)?;
        x.read().range(1, 1).map(drop)
    });
    assert_error(failed, ErrorCode::Invalid, &["do not lie within"]);
    let panicked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        queue.record(|| std::panic::resume_unwind(Box::new(queue.fill(x.write(), 9))))
    }));
    assert!(panicked.is_err() && !queue.is_recording());
    queue.submit(affine(x.read_write(), 2, 0))?.wait()?;
    assert_eq!(values([&x]), [2]);
    Ok(())
}

fn graph_04_threads_record_into_one_graph(device: &Device) -> Outcome {
    let (queue, [x]) = (Queue::new(device)?, cells([0]));
    let graph = recording(&queue)?;
    let work = || {
        for count in 1..=10 {
            queue.submit(affine(x.read_write(), 1, 1))?;
            assert!((count..=30).contains(&values([&x])[0]));
        }
        Result::<()>::Ok(())
    };
    thread::scope(|scope| {
        let threads = [(); 3].map(|()| scope.spawn(work));
        (threads.into_iter()).try_for_each(|thread| thread.join().expect("it does not panic"))
    })?;
    graph.end_recording();
    queue.replay(&graph.finalize()?)?;
    assert_eq!((graph.nodes().len(), values([&x])), (30, [30]));
    Ok(())
}

fn graph_04_tensor_operations_are_recorded(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    // Its home is not the queue that records.
    let x = Tensor::from_slice(device, &[1i32, 2, 3], &[3])?;
    let mut sums = None;
    let executable = queue.record(|| {
        let sums = sums.insert(x.scan(Scan::inclusive(ScanOp::Sum))?);
        assert_eq!(sums.to_vec::<i32>()?, [1, 3, 6]);
        sums.copy_to(&x).map(drop)
    })?;
    assert_eq!(x.to_vec::<i32>()?, [1, 2, 3]);
    queue.replay(&executable).and(queue.replay(&executable))?;
    assert_eq!(sums.expect("it has run").to_vec::<i32>()?, [1, 4, 10]);
    Ok(())
}

fn graph_05_a_recorded_event_draws_a_queue_in(device: &Device) -> Outcome {
    let (queue, joiner, [x]) = (Queue::new(device)?, Queue::new(device)?, cells([1]));
    let (graph, elsewhere) = (recording(&queue)?, Queue::new(&twin(device))?);
    let first = queue.submit(|_| Ok(()))?;
    after(&joiner, &first, affine(x.read_write(), 2, 0))?;
    joiner.submit(affine(x.read_write(), 1, 3))?;
    assert_error(
        after(&elsewhere, &first, |_| Ok(())),
        ErrorCode::Invalid,
        &["another device"],
    );
    assert!(joiner.is_recording() && !elsewhere.is_recording());
    graph.end_recording();
    assert!(!joiner.is_recording());
    assert_eq!(edges(&graph)?, [vec![], vec![0], vec![1]]);
    assert_eq!(values([&x]), [1]);
    joiner.replay(&graph.finalize()?)?;
    assert_eq!(values([&x]), [5]);
    Ok(())
}

fn graph_05_events_do_not_cross_the_edge_of_a_recording(device: &Device) -> Outcome {
    let (queue, other, [x]) = (Queue::new(device)?, Queue::new(device)?, cells([0]));
    let (submitted, user) = (queue.submit(touch(x.read()))?, UserEvent::new());
    let (graph, other_graph) = (recording(&queue)?, recording(&other)?);
    let recorded = after(&queue, Event::default(), |_| Ok(()))?;
    for outside in [submitted, user.event()] {
        assert_error(
            after(&queue, outside, |_| Ok(())),
            ErrorCode::Invalid,
            &["outside"],
        );
    }
    assert_error(
        after(&other, &recorded, |_| Ok(())),
        ErrorCode::Invalid,
        &["another graph"],
    );
    for wait in [
        recorded.wait(),
        recorded.wait_timeout(PATIENCE),
        Event::wait_all([&user.event(), &recorded]),
        pollster::block_on(recorded.clone().into_future()),
        queue.wait(),
    ] {
        assert_error(wait, ErrorCode::Invalid, &["record"]);
    }
    graph.end_recording();
    assert_error(
        after(&queue, &recorded, |_| Ok(())),
        ErrorCode::Invalid,
        &["ended"],
    );
    queue.wait()?;
    graph.begin_recording(&queue)?;
    assert_error(
        after(&queue, &recorded, |_| Ok(())),
        ErrorCode::Invalid,
        &["ended"],
    );
    assert_eq!([graph.nodes().len(), other_graph.nodes().len()], [1, 0]);
    Ok(())
}
