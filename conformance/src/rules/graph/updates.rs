//! Changing an executable.

use wycl::{
    Allocation, AllocationKind, Buffer, CommandGroup, Device, ErrorCode, Executable,
    FinalizeOptions, Graph, Kernel, Parameter, Queue, Result, UserEvent,
};

use super::{AFFINE, affine, affine_on_host, cells, values};
use crate::rules::ordering::{after, assert_follows_exactly, touch};
use crate::support::{Outcome, assert_error, twin};

crate::cases!(
    graph_10_a_sub_graph_ignores_later_updates,
    graph_11_parameters_and_ranges_change_only_at_an_update,
    graph_11_a_node_takes_another_command_of_its_kind,
    graph_11_a_bad_update_is_refused,
    graph_12_a_like_graph_gives_all_arguments,
    graph_12_any_mismatch_is_refused,
    graph_13_an_update_is_all_or_nothing,
    graph_13_an_update_changes_only_later_replays,
    graph_13_exactly_the_updates_that_race_are_refused,
);

fn updatable(graph: &Graph) -> Result<Executable> {
    graph.finalize_with(FinalizeOptions::default().updatable(true))
}

fn graph_10_a_sub_graph_ignores_later_updates(device: &Device) -> Outcome {
    let (queue, graph, [x]) = (Queue::new(device)?, Graph::new(device)?, cells([0]));
    let node = graph.add(affine(x.read_write(), 10, 1))?;
    let (inner, outer) = (updatable(&graph)?, Graph::new(device)?);
    outer.add(|group| group.replay(&inner))?;
    graph.replace(node, affine(x.read_write(), 10, 2))?;
    inner.update(&graph, &[node])?;
    outer.add(|group| group.replay(&inner))?;
    queue.replay(&outer.finalize()?)?;
    assert_eq!(values([&x]), [12]);
    Ok(())
}

fn graph_11_parameters_and_ranges_change_only_at_an_update(device: &Device) -> Outcome {
    let (queue, graph, kernel) = (
        Queue::new(device)?,
        Graph::new(device)?,
        Kernel::new(AFFINE)?,
    );
    let (x, y) = (
        Buffer::from_slice(&[0u32; 3])?,
        Buffer::from_slice(&[0u32; 3])?,
    );
    let memory = Allocation::<u32>::new(&queue, AllocationKind::Shared, 3)?;
    let (target, term) = (Parameter::new(x.read_write()), Parameter::new(1u32));
    let node = graph.add(|group| group.parallel_for(3, &kernel, (&target, 10u32, &term)))?;
    let executable = updatable(&graph)?;
    // Replays once before the update and once after it.
    let around_update = || {
        queue.replay(&executable)?;
        executable.update(&graph, &[node])?;
        queue.replay(&executable)?.wait()
    };
    term.set(2u32);
    around_update()?;
    assert_eq!(x.to_vec()?, [12; 3]);
    graph.set_range(node, 2)?;
    around_update()?;
    assert_eq!(x.to_vec()?, [1222, 1222, 122]);
    target.set(y.read_write().range(1, 2)?);
    around_update()?;
    assert_eq!([x.to_vec()?, y.to_vec()?], [[12222, 12222, 122], [0, 2, 2]]);
    target.set(memory.read_write());
    around_update()?;
    assert_eq!(
        [y.to_vec()?, memory.read().to_vec()?],
        [[0, 22, 22], [2, 2, 0]]
    );
    Ok(())
}

fn graph_11_a_node_takes_another_command_of_its_kind(device: &Device) -> Outcome {
    let (queue, graph) = (Queue::new(device)?, Graph::new(device)?);
    let [a, b, c, d] = cells([0; 4]);
    let in_turn = |command: &dyn Fn(&mut CommandGroup) -> Result<()>| {
        graph.add(|group| {
            group.depends_on_all_leaves();
            command(group)
        })
    };
    let fill = in_turn(&|group| group.fill(a.write(), 1))?;
    let copy = in_turn(&|group| group.copy(a.read(), b.write()))?;
    let launch = in_turn(&|group| affine(b.read_write(), 2, 0)(group))?;
    let task = in_turn(&|group| affine_on_host(b.read_write(), 1, 1)(group))?;
    let executable = updatable(&graph)?;
    let other_kernel = Kernel::new(&AFFINE.replace("+ term", "- term"))?;
    graph.replace(fill, |group| group.fill(c.write(), 5))?;
    graph.replace(copy, |group| group.copy(c.read(), d.write()))?;
    graph.replace(launch, |group| {
        group.single_task(&other_kernel, (d.read_write(), 3u32, 1u32))
    })?;
    graph.replace(task, affine_on_host(d.read_write(), 10, 0))?;
    queue.replay(&executable)?;
    assert_eq!(values([&a, &b, &c, &d]), [1, 3, 0, 0]);
    executable.update(&graph, &[fill])?;
    queue.replay(&executable)?;
    assert_eq!(values([&a, &b, &c, &d]), [1, 3, 5, 0]);
    executable.update(&graph, &[copy, launch, task])?;
    queue.replay(&executable)?;
    assert_eq!(values([&a, &b, &c, &d]), [1, 3, 5, 140]);
    Ok(())
}

fn graph_11_a_bad_update_is_refused(device: &Device) -> Outcome {
    let (graph, other, [x]) = (Graph::new(device)?, Graph::new(device)?, cells([0]));
    let fill = graph.add(|group| group.fill(x.write(), 1))?;
    let foreign = other.add(|group| group.fill(x.write(), 2))?;
    let (fixed, executable) = (graph.finalize()?, updatable(&graph)?);
    let late = graph.add(|_| Ok(()))?;
    let with_edge = graph.replace(late, |group| {
        group.depends_on(fill);
        Ok(())
    });
    for (refused, reason) in [
        (fixed.update(&graph, &[fill]), "updatable"),
        (fixed.update_from(&other), "updatable"),
        (executable.update(&other, &[foreign]), "another graph"),
        (executable.update(&graph, &[foreign]), "another graph"),
        (executable.update(&graph, &[late]), "added after"),
        (
            graph.replace(fill, affine(x.read_write(), 1, 1)),
            "cannot become a Kernel",
        ),
        (graph.set_range(fill, 1), "no range"),
        (with_edge, "edges"),
    ] {
        assert_error(refused, ErrorCode::Invalid, &[reason]);
    }
    Queue::new(device)?.replay(&executable)?;
    assert_eq!(values([&x]), [1]);
    Ok(())
}

/// `x = start`, then `x = 10 * x + term`, and an empty node.
fn two_steps(device: &Device, x: &Buffer<u32>, start: u32, term: u32) -> Result<Graph> {
    let graph = Graph::new(device)?;
    graph.add(|group| group.fill(x.write(), start))?;
    graph.add(affine(x.read_write(), 10, term))?;
    graph.add(|_| Ok(())).map(|_| graph)
}

fn graph_12_a_like_graph_gives_all_arguments(device: &Device) -> Outcome {
    let (queue, [x]) = (Queue::new(device)?, cells([0]));
    let longer = Buffer::<u32>::new(3)?;
    let executable = updatable(&two_steps(device, &x, 1, 2)?)?;
    executable.update_from(&two_steps(device, &longer, 3, 4)?)?;
    queue.replay(&executable)?;
    assert_eq!((values([&x]), longer.to_vec()?), ([0], vec![34; 3]));
    Ok(())
}

fn graph_12_any_mismatch_is_refused(device: &Device) -> Outcome {
    let (queue, [x]) = (Queue::new(device)?, cells([0]));
    let executable = updatable(&two_steps(device, &x, 1, 2)?)?;
    let like = || two_steps(device, &x, 3, 4);
    let (longer, linked, other_kernel) = (like()?, like()?, like()?);
    longer.add(|_| Ok(()))?;
    linked.make_edge(linked.nodes()[2], linked.nodes()[0])?;
    let kernel = Kernel::new(&AFFINE.replace("+ term", "- term"))?;
    let launch =
        |group: &mut CommandGroup| group.single_task(&kernel, (x.read_write(), 1u32, 1u32));
    other_kernel.replace(other_kernel.nodes()[1], launch)?;
    let reordered = Graph::new(device)?;
    reordered.add(|_| Ok(()))?;
    reordered.add(|group| group.fill(x.write(), 3))?;
    reordered.add(affine(x.read_write(), 10, 4))?;
    for (graph, reason) in [
        (&longer, "4 nodes"),
        (&linked, "follows"),
        (&other_kernel, "another kernel"),
        (&reordered, "in place of a Fill"),
        (&Graph::new(&twin(device))?, "another device"),
    ] {
        assert_error(executable.update_from(graph), ErrorCode::Invalid, &[reason]);
    }
    queue.replay(&executable)?;
    assert_eq!(values([&x]), [12]);

    let around = |inner: &Graph| {
        let (outer, inner) = (Graph::new(device)?, inner.finalize()?);
        outer.add(|group| group.replay(&inner)).map(|_| outer)
    };
    let outer = updatable(&around(&two_steps(device, &x, 1, 2)?)?)?;
    for inner in [&longer, &linked, &other_kernel, &reordered] {
        assert_error(
            outer.update_from(&around(inner)?),
            ErrorCode::Invalid,
            &["sub-graph"],
        );
    }
    outer.update_from(&around(&like()?)?)?;
    queue.replay(&outer)?;
    assert_eq!(values([&x]), [34]);
    Ok(())
}

fn graph_13_an_update_is_all_or_nothing(device: &Device) -> Outcome {
    let (queue, graph, kernel) = (
        Queue::new(device)?,
        Graph::new(device)?,
        Kernel::new(AFFINE)?,
    );
    let ([x, y], term) = (cells([0; 2]), Parameter::new(1u32));
    let target = Parameter::new(y.read_write());
    let nodes = [
        graph.add(|group| group.single_task(&kernel, (x.read_write(), 10u32, &term)))?,
        graph.add(|group| group.single_task(&kernel, (&target, 10u32, 3u32)))?,
    ];
    let executable = updatable(&graph)?;
    term.set(2u32);
    target.set(y.read());
    assert_error(
        executable.update(&graph, &nodes),
        ErrorCode::KernelArgument,
        &[],
    );
    target.set(x.read_write());
    for racing in [
        executable.update(&graph, &nodes),
        executable.update_from(&graph),
        graph.finalize().map(drop),
    ] {
        assert_error(racing, ErrorCode::Invalid, &["nodes 0 and 1", "no edge"]);
    }
    queue.replay(&executable)?;
    assert_eq!(values([&x, &y]), [1, 3]);
    graph.make_edge(nodes[1], nodes[0])?;
    queue.replay(&graph.finalize()?)?;
    assert_eq!(values([&x, &y]), [132, 3]);
    Ok(())
}

fn graph_13_an_update_changes_only_later_replays(device: &Device) -> Outcome {
    let (queue, graph, [x, y]) = (Queue::new(device)?, Graph::new(device)?, cells([0; 2]));
    let node = graph.add(affine(x.read_write(), 10, 1))?;
    let (executable, gate) = (updatable(&graph)?, UserEvent::new());
    let before = after(&queue, &gate, |group| group.replay(&executable))?;
    let writer = after(&queue, &gate, |group| group.fill(y.write(), 7))?;
    graph.replace(node, affine(y.read_write(), 10, 2))?;
    executable.update(&graph, &[node])?;
    let later = queue.replay(&executable)?;
    assert_follows_exactly(&later, &[&before, &writer]);
    assert_follows_exactly(&queue.submit(touch(x.read()))?, &[&before]);
    assert_follows_exactly(&queue.submit(touch(y.read()))?, &[&later]);
    gate.signal();
    assert_eq!(values([&x, &y]), [1, 72]);
    Ok(())
}

fn graph_13_exactly_the_updates_that_race_are_refused(device: &Device) -> Outcome {
    const NODES: usize = 7;
    let (x, mut verdicts) = (Buffer::<u8>::new(6)?, [0; 2]);
    for seed in 0..300 {
        let (graph, mut random) = (Graph::new(device)?, fastrand::Rng::with_seed(seed));
        let nodes = (0..NODES).map(|_| graph.add(|_| Ok(())));
        let mut nodes = nodes.collect::<Result<Vec<_>>>()?;
        random.shuffle(&mut nodes);
        // For each of the shuffled nodes, a bit for each of its ancestors.
        let mut ancestors = [0u32; NODES];
        for (from, to) in (0..NODES).flat_map(|to| (0..to).map(move |from| (from, to))) {
            if random.bool() {
                graph.make_edge(nodes[from], nodes[to])?;
                ancestors[to] |= ancestors[from] | (1 << from);
            }
        }
        let (executable, mut uses, mut races) = (updatable(&graph)?, Vec::new(), false);
        for (&node, ancestors) in nodes.iter().zip(ancestors) {
            let (start, writes) = (random.usize(..5), random.bool());
            match writes {
                true => graph.replace(node, touch(x.write().range(start, 2)?))?,
                false => graph.replace(node, touch(x.read().range(start, 2)?))?,
            }
            for (earlier, &(other_start, other_writes)) in uses.iter().enumerate() {
                let conflicts = start.abs_diff(other_start) < 2 && (writes || other_writes);
                races |= conflicts && ancestors & (1 << earlier) == 0;
            }
            uses.push((start, writes));
        }
        assert_eq!(
            executable.update(&graph, &nodes).is_err(),
            races,
            "seed {seed}"
        );
        verdicts[usize::from(races)] += 1;
    }
    assert!(verdicts.iter().all(|&count| count > 20), "{verdicts:?}");
    Ok(())
}
