//! Building a graph node by node, snapshots and sub-graphs.

use wycl::{
    Allocation, AllocationKind, Buffer, CommandGroup, CommandKind, Device, ErrorCode, Graph,
    Kernel, Node, Queue, Reduction, Result, Scan, ScanOp, Tensor,
};

use super::{affine, affine_graph, affine_on_host, cells, edges, recording, values};
use crate::rules::ordering::{Log, touch};
use crate::support::{Outcome, assert_error, twin};

crate::cases!(
    graph_01_a_graph_takes_every_kind_of_command,
    graph_01_a_refused_node_leaves_no_trace,
    graph_02_edges_come_from_four_sources,
    graph_02_accessors_make_edges_by_the_byte,
    graph_02_a_barrier_orders_the_nodes_around_it,
    graph_02_an_edge_may_lead_to_an_earlier_node,
    graph_03_a_bad_edge_changes_nothing,
    graph_03_exactly_the_edges_that_close_a_cycle_are_refused,
    graph_03_a_recording_graph_cannot_be_edited,
    graph_06_finalizing_takes_a_snapshot,
    graph_10_a_sub_graph_runs_between_its_neighbours,
    graph_10_sub_graphs_nest_up_to_a_limit,
);

const SUM: &str = "
    @group(0) @binding(0) var<storage> x: array<u32>;
    var<private> total: u32;
    @compute @workgroup_size(64)
    fn main(@builtin(global_invocation_id) id: vec3u) { total += x[id.x]; }";

fn empty(graph: &Graph) -> Result<Node> {
    graph.add(|_| Ok(()))
}

fn graph_01_a_graph_takes_every_kind_of_command(device: &Device) -> Outcome {
    use CommandKind::{Barrier, Copy, Empty, Fill, HostTask, Matmul, Prefetch};
    let (queue, graph) = (Queue::new(device)?, Graph::new(device)?);
    assert_eq!(graph.device(), device);
    let (x, y) = (Buffer::from_slice(&[9u32; 4])?, Buffer::<u32>::new(4)?);
    let ([total], sum) = (cells([0]), Kernel::new(SUM)?);
    let vector = Tensor::from_buffer(&queue, &y.reinterpret::<i32>(4)?)?;
    let matrix = vector.reshape(&[2, 2])?;
    let square = Tensor::from_slice(&queue, &[0i32; 4], &[2, 2])?;
    let inner = affine_graph(&queue, total.read_write(), [2, 0], false)?;

    let mut closures = 0;
    let mut add = |kind, command: Box<dyn FnOnce(&mut CommandGroup) -> Result<()> + '_>| {
        let node = graph.add(|group| {
            closures += 1;
            command(group)
        })?;
        assert_eq!((graph.kind(node)?, node.index() + 1), (kind, closures));
        Result::<()>::Ok(())
    };
    let (mut download, scan) = (None, Scan::inclusive(ScanOp::Sum));
    add(Fill, Box::new(|group| group.memset(x.write(), 0)))?;
    add(
        Fill,
        Box::new(|group| group.fill(x.write().range(2, 2)?, 1)),
    )?;
    add(
        Copy,
        Box::new(|group| group.copy_from_host(&[3], x.write())),
    )?;
    add(CommandKind::Kernel, Box::new(affine(x.read_write(), 2, 0)))?;
    add(HostTask, Box::new(affine_on_host(x.read_write(), 1, 1)))?;
    add(Prefetch, Box::new(|group| group.prefetch(x.read())))?;
    add(Copy, Box::new(|group| group.copy(x.read(), y.write())))?;
    add(Empty, Box::new(|_| Ok(())))?;
    add(Barrier, Box::new(CommandGroup::barrier))?;
    add(
        CommandKind::Scan,
        Box::new(|group| group.scan(&vector, scan, &vector)),
    )?;
    add(
        Matmul,
        Box::new(|group| group.matmul(&matrix, &matrix, &square)),
    )?;
    let arguments = (x.read(), Reduction::sum("total", total.read_write()));
    add(
        CommandKind::Kernel,
        Box::new(|group| group.parallel_for(4, &sum, arguments)),
    )?;
    add(CommandKind::Graph, Box::new(|group| group.replay(&inner)))?;
    add(Prefetch, Box::new(|group| group.update_host(y.read())))?;
    add(
        Copy,
        Box::new(|group| group.copy_to_host(y.read()).map(|it| download = Some(it))),
    )?;

    let (executable, download) = (graph.finalize()?, download.expect("the closure has run"));
    assert_eq!((x.to_vec()?, values([&total])), (vec![9; 4], [0]));
    assert_error(download.take(), ErrorCode::NotReady, &[]);
    for expected_total in [28, 84] {
        queue.replay(&executable)?.wait()?;
        assert_eq!(x.to_vec()?, [7, 1, 3, 3]);
        assert_eq!(download.take()?, [7, 8, 11, 14]);
        assert_eq!(square.to_vec::<i32>()?, [137, 168, 231, 284]);
        assert_eq!(values([&total]), [expected_total]);
    }
    assert_eq!(closures, 15);
    Ok(())
}

fn graph_01_a_refused_node_leaves_no_trace(device: &Device) -> Outcome {
    let (graph, [x]) = (Graph::new(device)?, cells([1]));
    graph.add(affine(x.read_write(), 2, 0))?;
    let kernel = Kernel::new(super::AFFINE)?;
    let too_few = graph.add(|group| group.parallel_for(1, &kernel, x.read_write()));
    assert_error(too_few, ErrorCode::KernelArgument, &[]);
    let two = graph.add(|group| group.barrier().and(group.fill(x.write(), 0)));
    assert_error(two, ErrorCode::Invalid, &["one command"]);
    graph.add(affine(x.read_write(), 1, 3))?;
    assert_eq!(edges(&graph)?, [vec![], vec![0]]);
    Queue::new(device)?.replay(&graph.finalize()?)?;
    assert_eq!(values([&x]), [5]);
    Ok(())
}

fn graph_02_edges_come_from_four_sources(device: &Device) -> Outcome {
    let (graph, [x]) = (Graph::new(device)?, cells([0]));
    let (writer, lone) = (graph.add(touch(x.write()))?, empty(&graph)?);
    let reader = graph.add(touch(x.read()))?;
    let named = graph.add(|group| {
        group.depends_on(writer);
        group.depends_on(writer);
        Ok(())
    })?;
    assert_eq!(graph.roots(), [writer, lone]);
    graph.make_edge(named, lone)?;
    graph.make_edge(named, lone)?;
    let last = graph.add(|group| {
        group.depends_on_all_leaves();
        Ok(())
    })?;
    assert_eq!(graph.nodes(), [writer, lone, reader, named, last]);
    assert_eq!(graph.roots(), [writer]);
    assert_eq!(
        edges(&graph)?,
        [vec![], vec![3], vec![0], vec![0], vec![1, 2]]
    );
    assert_eq!(graph.successors(writer)?, [reader, named]);
    assert_eq!(graph.successors(named)?, [lone]);
    assert_eq!(graph.successors(last)?, []);
    Ok(())
}

fn graph_02_accessors_make_edges_by_the_byte(device: &Device) -> Outcome {
    let (graph, grid) = (Graph::new(device)?, Buffer::<u8>::new([2, 4])?);
    graph.add(touch(grid.write().range([0, 0], [2, 2])?))?;
    graph.add(touch(grid.write().range([0, 2], [2, 2])?))?;
    graph.add(touch(grid.read().range([1, 1], [1, 2])?))?;
    graph.add(touch(grid.read().range([1, 2], [1, 1])?))?;
    graph.add(touch(grid.write().range([1, 2], [1, 1])?))?;
    graph.add(touch(grid.write().range([0, 0], [0, 4])?))?;
    let memory = Allocation::<u32>::new(&Queue::new(device)?, AllocationKind::Device, 1)?;
    graph.add(|group| group.fill(memory.write(), 1))?;
    graph.add(|group| group.fill(memory.write(), 2))?;
    let expected: [&[usize]; 8] = [&[], &[], &[0, 1], &[1], &[1, 2, 3], &[], &[], &[]];
    assert_eq!(edges(&graph)?, expected);
    Ok(())
}

fn graph_02_a_barrier_orders_the_nodes_around_it(device: &Device) -> Outcome {
    let graph = Graph::new(device)?;
    empty(&graph).and(empty(&graph))?;
    graph.add(CommandGroup::barrier)?;
    let (first, _) = (empty(&graph)?, empty(&graph)?);
    graph.add(|group| group.barrier_after(&[first.into()]))?;
    empty(&graph)?;
    let expected: [&[usize]; 7] = [&[], &[], &[0, 1], &[2], &[2], &[2, 3], &[5]];
    assert_eq!(edges(&graph)?, expected);
    Ok(())
}

fn graph_02_an_edge_may_lead_to_an_earlier_node(device: &Device) -> Outcome {
    let (queue, graph) = (Queue::new(device)?, Graph::new(device)?);
    let x = Allocation::<u32>::new(&queue, AllocationKind::Shared, 1)?;
    let digit = |digit| graph.add(affine(x.read_write(), 10, digit));
    let [one, two, three] = [digit(1)?, digit(2)?, digit(3)?];
    graph.make_edge(three, one)?;
    graph.make_edge(two, three)?;
    queue.replay(&graph.finalize()?)?;
    assert_eq!(x.read().to_vec()?, [231]);
    Ok(())
}

fn graph_03_a_bad_edge_changes_nothing(device: &Device) -> Outcome {
    let (graph, other, [x]) = (Graph::new(device)?, Graph::new(device)?, cells([1]));
    let first = graph.add(affine(x.read_write(), 2, 0))?;
    graph.add(affine(x.read_write(), 1, 3))?;
    let (last, foreign) = (graph.add(touch(x.read()))?, empty(&other)?);
    let before = graph.to_dot(true)?;
    assert_error(
        graph.make_edge(first, first),
        ErrorCode::Invalid,
        &["cycle"],
    );
    assert_error(graph.make_edge(last, first), ErrorCode::Invalid, &["cycle"]);
    let naming = graph.add(|group| {
        group.depends_on(foreign);
        group.barrier()
    });
    for refused in [
        graph.make_edge(foreign, last),
        graph.make_edge(last, foreign),
        naming.map(drop),
        graph.kind(foreign).map(drop),
        graph.predecessors(foreign).map(drop),
        graph.successors(foreign).map(drop),
    ] {
        assert_error(refused, ErrorCode::Invalid, &["another graph"]);
    }
    assert_eq!(graph.to_dot(true)?, before);
    assert_eq!(graph.predecessors(empty(&graph)?)?, []);
    Queue::new(device)?.replay(&graph.finalize()?)?;
    assert_eq!(values([&x]), [5]);
    Ok(())
}

fn graph_03_exactly_the_edges_that_close_a_cycle_are_refused(device: &Device) -> Outcome {
    const NODES: usize = 12;
    let queue = Queue::new(device)?;
    for seed in 0..20 {
        let (graph, ran) = (Graph::new(device)?, Log::new());
        let nodes = (0..NODES).map(|index| graph.add(ran.task(index)));
        let nodes = nodes.collect::<Result<Vec<_>>>()?;
        // For each node, a bit for itself and for each of its ancestors.
        let mut ancestors: [u32; NODES] = std::array::from_fn(|index| 1 << index);
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..40 {
            let (from, to) = (random.usize(..NODES), random.usize(..NODES));
            let (made, inherited) = (graph.make_edge(nodes[from], nodes[to]), ancestors[from]);
            assert_eq!(made.is_ok(), inherited & (1 << to) == 0, "seed {seed}");
            for set in &mut ancestors {
                if made.is_ok() && *set & (1 << to) != 0 {
                    *set |= inherited;
                }
            }
        }
        queue.replay(&graph.finalize()?)?.wait()?;
        let mut done = 0;
        for index in ran.take() {
            done |= 1 << index;
            assert_eq!(ancestors[index] & !done, 0, "seed {seed}");
        }
        assert_eq!(done, (1 << NODES) - 1);
    }
    Ok(())
}

fn graph_03_a_recording_graph_cannot_be_edited(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    let graph = recording(&queue)?;
    queue.submit(|_| Ok(())).and(queue.submit(|_| Ok(())))?;
    let nodes = graph.nodes();
    for edit in [
        empty(&graph).map(drop),
        graph.make_edge(nodes[0], nodes[1]),
        graph.replace(nodes[0], |_| Ok(())),
    ] {
        assert_error(edit, ErrorCode::Invalid, &["records"]);
    }
    graph.end_recording();
    graph.make_edge(nodes[1], empty(&graph)?)?;
    assert_eq!(edges(&graph)?, [vec![], vec![], vec![1]]);
    Ok(())
}

fn graph_06_finalizing_takes_a_snapshot(device: &Device) -> Outcome {
    let (queue, graph, [x]) = (Queue::new(device)?, Graph::new(device)?, cells([0]));
    let mut snapshots = vec![graph.finalize()?];
    let first = graph.add(affine(x.read_write(), 10, 1))?;
    snapshots.push(graph.finalize()?);
    graph.begin_recording(&queue)?;
    queue.submit(affine(x.read_write(), 10, 2))?;
    snapshots.push(graph.finalize()?);
    graph.end_recording();
    graph.replace(first, affine(x.read_write(), 10, 3))?;
    snapshots.push(graph.finalize()?);
    drop(graph);
    for (snapshot, expected) in snapshots.iter().zip([9, 91, 912, 932]) {
        queue.fill(x.write(), 9)?;
        queue.replay(snapshot)?.wait()?;
        assert_eq!(values([&x]), [expected]);
    }
    Ok(())
}

fn graph_10_a_sub_graph_runs_between_its_neighbours(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    for on_host in [false, true] {
        // On an allocation, only the edges order the kernels.
        let x = Allocation::<u32>::new(&queue, AllocationKind::Shared, 1)?;
        let inner = affine_graph(&queue, x.read_write(), [10, 5], on_host)?;
        let nothing = Graph::new(device)?.finalize()?;
        let outer = Graph::new(device)?;
        let order = [
            outer.add(affine(x.read_write(), 10, 1))?,
            outer.add(|group| group.replay(&inner))?,
            outer.add(|group| group.replay(&nothing))?,
            outer.add(|group| group.replay(&inner))?,
            outer.add(affine(x.read_write(), 10, 2))?,
        ];
        for pair in order.windows(2) {
            match on_host {
                true => outer.make_edge(pair[0], pair[1])?,
                false => outer.make_edge(pair[1], pair[0])?,
            }
        }
        queue.replay(&outer.finalize()?)?.wait()?;
        queue.replay(&inner)?;
        assert_eq!(x.read().to_vec()?, [if on_host { 15525 } else { 25515 }]);
        let elsewhere = Graph::new(&twin(device))?.add(|group| group.replay(&inner));
        assert_error(elsewhere, ErrorCode::Invalid, &["another device"]);
    }
    Ok(())
}

fn graph_10_sub_graphs_nest_up_to_a_limit(device: &Device) -> Outcome {
    let (queue, [x]) = (Queue::new(device)?, cells([0]));
    let repeated = |inner: wycl::Executable, times| {
        queue.record(|| (0..times).try_for_each(|_| queue.replay(&inner).map(drop)))
    };
    let mut executable = affine_graph(&queue, x.read_write(), [1, 1], false)?;
    for times in [2, 3, 1, 100] {
        executable = repeated(executable, times)?;
    }
    queue.replay(&executable)?;
    assert_eq!(values([&x]), [600]);
    assert_error(
        repeated(executable, 2000),
        ErrorCode::Invalid,
        &["limit is 4194304"],
    );
    Ok(())
}
