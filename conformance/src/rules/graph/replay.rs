//! What a replay does, and how it looks from outside.

use std::sync::mpsc;

use wycl::testing::counters;
use wycl::{
    Allocation, AllocationKind, Aspect, Buffer, Device, ErrorCode, FinalizeOptions, Graph, Queue,
    UserEvent,
};

use super::{affine, affine_graph, affine_on_host, cells, values};
use crate::rules::ordering::{
    Log, after, assert_follows_exactly, assert_held, eventually, failing, touch,
};
use crate::support::{Outcome, assert_error, need, twin};

crate::cases!(
    graph_07_replays_equal_eager_runs_and_compile_nothing,
    graph_08_a_replay_is_one_command_with_all_footprints,
    graph_08_replays_of_one_executable_never_overlap,
    graph_09_a_graph_keeps_what_it_uses_alive,
    graph_09_a_write_back_ends_with_its_buffer,
    graph_14_host_tasks_run_once_per_replay_in_edge_order,
    graph_14_a_failing_node_fails_only_its_replay,
    graph_14_a_long_graph_fails_only_what_a_bad_input_feeds,
    graph_14_a_failed_dependency_stops_every_node,
    graph_15_each_replay_times_its_nodes,
    graph_15_times_must_be_asked_for,
);

fn graph_07_replays_equal_eager_runs_and_compile_nothing(device: &Device) -> Outcome {
    let (own, mut expected) = (twin(device), [1u32, 2, 3, 4]);
    let (queue, eager) = (Queue::new(&own)?, Queue::new(device)?);
    let (x, y) = (
        Buffer::from_slice(&expected)?,
        Buffer::from_slice(&expected)?,
    );
    let commands = |queue: &Queue, x: &Buffer<u32>| {
        queue.submit(affine(x.read_write(), 3, 1))?;
        queue.copy(x.read().range(0, 3)?, x.write().range(1, 3)?)?;
        queue.fill(x.write().range(0, 1)?, 7).map(drop)
    };
    let executable = queue.record(|| commands(&queue, &x))?;
    let compilations = counters(&own)?.compilations;
    for round in 0..5 {
        queue.replay(&executable)?;
        commands(&eager, &y)?;
        let [a, b, c, _] = expected.map(|item| item * 3 + 1);
        expected = [7, a, b, c];
        assert_eq!([x.to_vec()?, y.to_vec()?], [expected; 2]);
        expected[1] = round;
        (x.host_read_write()?[1], y.host_read_write()?[1]) = (round, round);
    }
    assert_eq!(counters(&own)?.compilations, compilations);
    assert_eq!(executable.device(), &own);
    assert_error(
        eager.replay(&executable),
        ErrorCode::Invalid,
        &["another device"],
    );
    Ok(())
}

fn graph_08_a_replay_is_one_command_with_all_footprints(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    for on_host in [false, true] {
        let (x, gate) = (Buffer::from_slice(&[1u32, 2, 3, 4])?, UserEvent::new());
        let (read, write) = (|at| x.read().range(at, 1), |at| x.read_write().range(at, 1));
        let inner = affine_graph(&queue, write(2)?, [2, 0], on_host)?;
        let executable = queue.record(|| {
            queue.copy(read(0)?, write(1)?)?;
            queue.replay(&inner).map(drop)
        })?;
        let writer = after(&queue, &gate, affine(write(0)?, 1, 4))?;
        let reader = after(&queue, &gate, touch(read(2)?))?;
        let bystander = after(&queue, &gate, touch(write(3)?))?;
        let replay = queue.replay(&executable)?;
        assert_follows_exactly(&replay, &[&writer, &reader]);
        assert_follows_exactly(&queue.submit(touch(read(0)?))?, &[&writer]);
        assert_follows_exactly(&queue.submit(touch(read(1)?))?, &[&replay]);
        assert_follows_exactly(&queue.submit(touch(read(2)?))?, &[&replay]);
        assert_follows_exactly(&queue.submit(touch(read(3)?))?, &[&bystander]);
        assert!(
            queue
                .submit(touch(write(0)?))?
                .wait_list()
                .contains(&replay)
        );
        assert_held(device, &[&replay])?;
        gate.signal();
        assert_eq!(x.to_vec()?, [5, 5, 6, 4]);
    }
    Ok(())
}

fn graph_08_replays_of_one_executable_never_overlap(device: &Device) -> Outcome {
    let (first, second, ran) = (Queue::new(device)?, Queue::new(device)?, Log::new());
    let (graph, (release, released)) = (Graph::new(device)?, mpsc::channel());
    graph.add(ran.task(()))?;
    graph.add(|group| group.host_task(move |_| Ok(released.recv()?)))?;
    let executable = graph.finalize()?;
    let (earlier, later) = (first.replay(&executable)?, second.replay(&executable)?);
    eventually(|| ran.take().len() == 1);
    assert_follows_exactly(&later, &[&earlier]);
    assert_held(device, &[&later])?;
    assert_eq!(ran.take().len(), 0);
    release.send(()).and(release.send(()))?;
    later.wait()?;
    assert_eq!(ran.take().len(), 1);
    Ok(())
}

fn graph_09_a_graph_keeps_what_it_uses_alive(device: &Device) -> Outcome {
    let (own, [out]) = (twin(device), cells([0]));
    let queue = Queue::builder(&own).in_order(true).build()?;
    let executable = queue.record(|| {
        let [counter] = cells([5]);
        let memory = Allocation::<u32>::new(&queue, AllocationKind::Device, 1)?;
        queue.submit(affine(counter.read_write(), 2, 0))?;
        queue.copy(counter.read(), memory.write())?;
        queue.copy(memory.read(), out.write()).map(drop)
    })?;
    queue.replay(&executable)?.wait()?;
    // These would get the memory if it had been freed.
    for heir in cells([0; 4]) {
        queue.fill(heir.write(), 99)?.wait()?;
    }
    let gate = UserEvent::new();
    let replay = after(&queue, &gate, |group| group.replay(&executable))?;
    drop((executable, queue));
    gate.signal();
    replay.wait()?;
    assert_eq!(values([&out]), [20]);
    drop(out);
    eventually(|| counters(&own).is_ok_and(|now| now.live_allocations == 0));
    Ok(())
}

fn graph_09_a_write_back_ends_with_its_buffer(device: &Device) -> Outcome {
    let (queue, [out], mut data) = (Queue::new(device)?, cells([0]), [1u32]);
    let executable = Buffer::scoped(&mut data, |x| {
        let executable = queue.record(|| {
            queue.submit(affine(x.read_write(), 2, 0))?;
            queue.copy(x.read(), out.write()).map(drop)
        })?;
        queue.replay(&executable).map(|_| executable)
    })?;
    queue.replay(&executable)?;
    assert_eq!((values([&out]), data), ([4], [2]));

    let ([x], stored) = (cells([1]), Log::new());
    let store = stored.writer();
    x.set_write_back(move |values| store(values[0]));
    let executable = affine_graph(&queue, x.read_write(), [3, 0], false)?;
    queue.replay(&executable)?;
    drop(x);
    assert_eq!(stored.take(), [3]);
    queue.replay(&executable)?.wait()?;
    drop(executable);
    assert_eq!(stored.take().len(), 0);
    Ok(())
}

fn graph_14_host_tasks_run_once_per_replay_in_edge_order(device: &Device) -> Outcome {
    let (queue, graph) = (Queue::new(device)?, Graph::new(device)?);
    let (ran, [x]) = (Log::new(), cells([0]));
    let last = graph.add(ran.task("last"))?;
    let double = graph.add(affine(x.read_write(), 2, 0))?;
    graph.add(affine_on_host(x.read_write(), 1, 1))?;
    let triple = graph.add(affine(x.read_write(), 3, 0))?;
    graph.make_edge(graph.add(ran.task("first"))?, double)?;
    graph.make_edge(triple, last)?;
    let executable = graph.finalize()?;
    (0..3).try_for_each(|_| queue.replay(&executable).map(drop))?;
    queue.wait()?;
    assert_eq!(ran.take(), ["first", "last"].repeat(3));
    assert_eq!(values([&x]), [129]);
    Ok(())
}

fn graph_14_a_failing_node_fails_only_its_replay(device: &Device) -> Outcome {
    let (queue, graph, ran) = (Queue::new(device)?, Graph::new(device)?, Log::new());
    let ([made, copied, apart], mut runs) = (cells([0; 3]), 0);
    let fails_once = graph.add(|group| {
        let made = group.require(made.write().no_init()?);
        group.host_task(move |task| {
            runs += 1;
            assert!(runs > 1, "the first run");
            task.access(made)?[0] = runs;
            Ok(())
        })
    })?;
    graph.add(|group| group.copy(made.read(), copied.write()))?;
    graph.make_edge(fails_once, graph.add(ran.task(()))?)?;
    graph.add(affine(apart.read_write(), 1, 1))?;
    let executable = graph.finalize()?;

    assert_error(
        queue.replay(&executable)?.wait(),
        ErrorCode::HostTask,
        &["the first run"],
    );
    assert_error(
        copied.to_vec(),
        ErrorCode::DependencyFailed,
        &["the first run"],
    );
    assert_eq!((values([&apart]), ran.take().len()), ([1], 0));
    assert_eq!(
        assert_error(queue.wait(), ErrorCode::HostTask, &[])
            .others()
            .len(),
        0
    );
    queue.replay(&executable)?;
    queue.wait()?;
    assert_eq!((values([&copied, &apart]), ran.take().len()), ([2, 2], 1));
    Ok(())
}

fn graph_14_a_long_graph_fails_only_what_a_bad_input_feeds(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    let [x, input, copy] =
        [[1u32, 2], [5, 6], [0, 7]].map(|values| Buffer::from_slice(&values).unwrap());
    let graph = queue.record(|| {
        (0..20).try_for_each(|_| {
            queue
                .submit(affine(x.read_write().range(1, 1)?, 1, 1))
                .map(drop)
        })?;
        queue.copy(input.read().range(0, 1)?, copy.write().range(0, 1)?)?;
        queue.submit(affine(copy.read_write(), 10, 0)).map(drop)
    })?;
    queue.replay(&graph)?.wait()?;
    assert_eq!([x.to_vec()?, copy.to_vec()?], [[1, 22], [50, 70]]);

    queue.submit(|group| {
        group.require(input.write());
        group.host_task(|_| Err("no input".into()))
    })?;
    assert_error(
        queue.replay(&graph)?.wait(),
        ErrorCode::DependencyFailed,
        &["no input"],
    );
    assert!(queue.wait().is_err() && copy.to_vec().is_err());
    assert_eq!(x.to_vec()?, [1, 42]);
    Ok(())
}

fn graph_14_a_failed_dependency_stops_every_node(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    for on_host in [false, true] {
        let [x] = cells([1]);
        let executable = affine_graph(&queue, x.read_write(), [2, 0], on_host)?;
        let failed = queue.submit(failing("no input"))?;
        let replay = after(&queue, failed, |group| group.replay(&executable))?;
        assert_error(replay.wait(), ErrorCode::DependencyFailed, &["no input"]);
        assert_error(x.to_vec(), ErrorCode::DependencyFailed, &["no input"]);
        assert_error(queue.wait(), ErrorCode::HostTask, &[]);
        queue.fill(x.write(), 3)?;
        queue.replay(&executable)?.wait()?;
        assert_eq!(values([&x]), [6]);
    }
    Ok(())
}

fn graph_15_each_replay_times_its_nodes(device: &Device) -> Outcome {
    need(device, Aspect::Profiling)?;
    let (queue, graph, [x, y]) = (Queue::new(device)?, Graph::new(device)?, cells([0; 2]));
    let inner = affine_graph(&queue, x.read_write(), [1, 1], false)?;
    graph.add(affine(x.read_write(), 1, 1))?;
    graph.add(|group| group.fill(y.write(), 1))?;
    graph.add(affine_on_host(x.read_write(), 1, 1))?;
    graph.add(|group| group.replay(&inner))?;
    graph.add(|group| group.barrier())?;
    // More than the device times in one batch.
    (0..150).try_for_each(|_| graph.add(affine(y.read_write(), 1, 1)).map(drop))?;
    let executable = graph.finalize_with(FinalizeOptions::default().profiling(true))?;
    let mut previous_end = 0;
    for replay in [queue.replay(&executable)?, queue.replay(&executable)?] {
        let whole = replay.profile()?;
        assert!(
            whole.submit <= whole.start && previous_end <= whole.start && whole.start < whole.end
        );
        for node in graph.nodes() {
            let times = replay.node_profile(node)?;
            let rising = [whole.start, times.start, times.end, whole.end];
            assert!(rising.is_sorted(), "{node:?}: {rising:?}");
            for earlier in graph.predecessors(node)? {
                assert!(replay.node_profile(earlier)?.end <= times.start, "{node:?}");
            }
        }
        previous_end = whole.end;
    }
    assert_eq!(values([&x, &y]), [6, 151]);
    let (replay, late) = (queue.replay(&executable)?, graph.add(|_| Ok(()))?);
    assert_error(
        replay.node_profile(late),
        ErrorCode::Invalid,
        &["added after"],
    );
    Ok(())
}

fn graph_15_times_must_be_asked_for(device: &Device) -> Outcome {
    let weak = wycl::testing::LogicalDevice::like(device).without(&[Aspect::Profiling]);
    let graph = Graph::new(&weak.build())?;
    let node = graph.add(|_| Ok(()))?;
    let timed = graph.finalize_with(FinalizeOptions::default().profiling(true));
    assert_error(timed, ErrorCode::FeatureNotSupported, &["profiling"]);
    let replay = Queue::new(graph.device())?.replay(&graph.finalize()?)?;
    assert_error(
        replay.node_profile(node),
        ErrorCode::Invalid,
        &["profiling"],
    );
    Ok(())
}
