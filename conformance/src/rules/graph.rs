//! Command graphs, and host accessors in each state of one.

mod building;
mod capture;
mod dot;
mod field;
mod fusion;
mod host_access;
mod previews;
mod random;
mod recording;
mod replay;
mod updates;

use wycl::{Accessor, Buffer, CommandGroup, Executable, Graph, Kernel, Node, Queue, Result, mode};

/// `x = x * factor + term`, for `(x, factor, term)`. Two such steps seldom commute.
pub const AFFINE: &str = "
    @group(0) @binding(0) var<storage, read_write> x: array<u32>;
    @group(0) @binding(1) var<uniform> factor: u32;
    @group(0) @binding(2) var<uniform> term: u32;
    @compute @workgroup_size(64)
    fn affine(@builtin(global_invocation_id) id: vec3u) { x[id.x] = x[id.x] * factor + term; }";

/// [`AFFINE`] on all of `x`.
pub fn affine(
    x: Accessor<u32, mode::ReadWrite>,
    factor: u32,
    term: u32,
) -> impl FnOnce(&mut CommandGroup) -> Result<()> {
    move |group| group.parallel_for(x.len(), &Kernel::new(AFFINE)?, (x, factor, term))
}

/// The same as a host task.
pub fn affine_on_host(
    x: Accessor<u32, mode::ReadWrite>,
    factor: u32,
    term: u32,
) -> impl FnOnce(&mut CommandGroup) -> Result<()> {
    move |group| {
        let x = group.require(x);
        group.host_task(move |task| {
            (task.access(x)?.iter_mut()).for_each(|item| *item = *item * factor + term);
            Ok(())
        })
    }
}

/// A graph of one node. A replay runs in one piece on the device, or node by node `on_host`.
fn affine_graph(
    queue: &Queue,
    x: Accessor<u32, mode::ReadWrite>,
    [factor, term]: [u32; 2],
    on_host: bool,
) -> Result<Executable> {
    let graph = Graph::new(queue.device())?;
    match on_host {
        true => graph.add(affine_on_host(x, factor, term))?,
        false => graph.add(affine(x, factor, term))?,
    };
    graph.finalize()
}

/// Buffers of one element each.
fn cells<const N: usize>(values: [u32; N]) -> [Buffer<u32>; N] {
    values.map(|value| Buffer::from_slice(&[value]).expect("four bytes are to be had"))
}

/// What such buffers hold.
#[track_caller]
fn values<const N: usize>(cells: [&Buffer<u32>; N]) -> [u32; N] {
    cells.map(|cell| cell.host_read().expect("a buffer can always be read")[0])
}

/// A graph that `queue` records into.
fn recording(queue: &Queue) -> Result<Graph> {
    let graph = Graph::new(queue.device())?;
    graph.begin_recording(queue).map(|()| graph)
}

/// The predecessors of each node, by index.
fn edges(graph: &Graph) -> Result<Vec<Vec<usize>>> {
    let of = |node| Ok(graph.predecessors(node)?.iter().map(Node::index).collect());
    graph.nodes().into_iter().map(of).collect()
}
