//! Command graphs: built once, by recording or node by node, and replayed many times.

mod dot;
mod executable;
mod join;
mod link;
mod nodes;
pub(crate) mod optimize;
pub(crate) mod preview;
mod recording;
pub(crate) mod tape;

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

pub use executable::{Executable, FinalizeOptions};
pub(crate) use link::{NodeSteps, union_of_uses};
pub(crate) use recording::{Recorded, begun_queues, is_any_recording_begun, recording_queue};

use self::link::Blueprint;
use self::nodes::Nodes;
use self::recording::Recording;
use crate::device::Device;
use crate::dims::Range;
use crate::engine::{StreamHandle, Work};
use crate::error::{Result, ensure, error};
use crate::handle::shared_handle;
use crate::queue::draft::{Action, Draft};
use crate::queue::{CommandGroup, CommandKind, Source};
use crate::schedule::{Placement, QueueOrder};
use crate::sync::{lock, unique_id};

/// Commands and the edges between them, for one device. Nothing in it runs until it is
/// [finalized](Graph::finalize) and replayed.
///
/// It keeps its buffers alive, and never keeps the host from them. A clone names the same graph.
///
/// ```
/// # let queue = wycl::Queue::new(&wycl::Device::select_default()?)?;
/// let (input, output) = (wycl::Buffer::<u32>::new(1)?, wycl::Buffer::<u32>::new(1)?);
/// let graph = wycl::Graph::new(queue.device())?;
/// graph.add(|group| group.copy(input.read(), output.write()))?;
/// let executable = graph.finalize()?;
/// for value in [1, 2] {
///     input.host_read_write()?[0] = value;
///     queue.replay(&executable)?;
///     assert_eq!(output.to_vec()?, [value]);
/// }
/// # Ok::<(), wycl::Error>(())
/// ```
#[derive(Clone)]
pub struct Graph(Arc<Inner>);

struct Inner {
    id: u64,
    device: Device,
    stream: Arc<StreamHandle>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    nodes: Nodes,
    recording: Recording,
    /// The last barrier from [`Graph::add`], which the nodes added after it follow.
    barrier: Option<u32>,
}

shared_handle!(Graph);

#[derive(Clone, Default)]
pub(crate) struct WeakGraph(Weak<Inner>);

impl WeakGraph {
    pub fn upgrade(&self) -> Option<Graph> {
        self.0.upgrade().map(Graph)
    }
}

/// One command of a [`Graph`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node {
    graph: u64,
    index: u32,
}

impl Node {
    /// How many nodes were added to its graph before it.
    pub fn index(&self) -> usize {
        self.index as usize
    }

    /// Its index, if it is one of the first `count` nodes of `graph`.
    fn index_in(self, graph: u64, count: usize) -> Result<usize> {
        ensure!(
            self.graph == graph,
            Invalid,
            "{self:?} belongs to another graph"
        );
        ensure!(
            self.index() < count,
            Invalid,
            "{self:?} was added after the graph was finalized"
        );
        Ok(self.index())
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "node {}", self.index)
    }
}

/// Enters the node `index` into a queue's `order`, and returns the nodes that it follows there.
fn admit(order: &mut QueueOrder<u32>, index: u32, group: &CommandGroup) -> Vec<u32> {
    let mut earlier = Vec::new();
    order.admit(
        index,
        group.draft.placement,
        |_| true,
        |node| earlier.push(node),
    );
    earlier
}

impl Graph {
    /// An empty graph for `device`.
    pub fn new(device: &Device) -> Result<Self> {
        Ok(Self(Arc::new(Inner {
            id: unique_id(),
            device: device.clone(),
            stream: device.stream()?,
            state: Mutex::default(),
        })))
    }

    /// The device that can replay it.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    pub(crate) fn downgrade(&self) -> WeakGraph {
        WeakGraph(Arc::downgrade(&self.0))
    }

    fn state(&self) -> Result<MutexGuard<'_, State>> {
        self.0.stream.engine.check_not_inherited()?;
        Ok(lock(&self.0.state))
    }

    fn state_to_edit(&self) -> Result<MutexGuard<'_, State>> {
        let state = self.state()?;
        ensure!(
            !state.recording.is_on(),
            Invalid,
            "a graph cannot be edited while a queue records into it"
        );
        Ok(state)
    }

    fn node(&self, index: u32) -> Node {
        Node {
            graph: self.0.id,
            index,
        }
    }

    fn index_of(&self, node: Node) -> Result<u32> {
        node.index_in(self.0.id, usize::MAX).map(|_| node.index)
    }

    /// Runs `group` once and adds its command as a node. The node follows the nodes that it
    /// depends on, and the earlier ones that its accessors conflict with. A barrier orders nodes
    /// as it does the commands of a queue.
    pub fn add(&self, group: impl FnOnce(&mut CommandGroup) -> Result<()>) -> Result<Node> {
        let group = CommandGroup::collect(group)?;
        self.add_after(&group, |state, index| match group.draft.placement {
            Placement::Free => Vec::from_iter(state.barrier),
            Placement::Gate => Vec::from_iter(state.barrier.replace(index)),
            Placement::Barrier => {
                state.barrier = Some(index);
                state.nodes.leaves()
            }
        })
    }

    /// Adds `group` with the edges that it would get on a queue whose commands so far are `order`.
    pub(crate) fn add_in(&self, order: &mut QueueOrder<u32>, group: &CommandGroup) -> Result<Node> {
        self.add_after(group, |_, index| admit(order, index, group))
    }

    fn add_after(
        &self,
        group: &CommandGroup,
        implied: impl FnOnce(&mut State, u32) -> Vec<u32>,
    ) -> Result<Node> {
        let work = group.draft.build(&self.0.stream)?;
        self.device().warn_of_loop_cap(group.draft.kernel());
        let mut state = self.state_to_edit()?;
        let named = self.named_by(&state, group)?;
        let index = state.nodes.next_index()?;
        let implied = implied(&mut state, index);
        self.push(&mut state, &group.draft, &work, named, implied)
    }

    /// The nodes that `group` names as its dependencies.
    fn named_by(&self, state: &State, group: &CommandGroup) -> Result<Vec<u32>> {
        let mut named = if group.after_leaves {
            state.nodes.leaves()
        } else {
            Vec::new()
        };
        for event in &group.after {
            match &event.0 {
                Source::Nothing => {}
                Source::Submitted(..) => {
                    return Err(error!(
                        Invalid,
                        "a graph node cannot depend on an event from outside the graph; make the \
                         replay depend on it, or wait for a level_zero::PoolEvent"
                    ));
                }
                Source::Node(node, recorded) => {
                    named.push(self.index_of(*node)?);
                    recorded
                        .iter()
                        .try_for_each(|recorded| state.recording.check_is_current(recorded))?;
                }
            }
        }
        Ok(named)
    }

    fn push(
        &self,
        state: &mut State,
        draft: &Draft,
        work: &Work,
        named: Vec<u32>,
        implied: Vec<u32>,
    ) -> Result<Node> {
        let index = state.nodes.push(draft, work.clone(), named, implied)?;
        preview::note_author(work, Arc::downgrade(&self.0) as _);
        Ok(self.node(index))
    }

    /// Makes `to` follow `from`. An edge that would close a cycle is `Invalid`.
    pub fn make_edge(&self, from: Node, to: Node) -> Result<()> {
        self.state_to_edit()?
            .nodes
            .add_edge(self.index_of(from)?, self.index_of(to)?)
    }

    /// Gives `node` another command of the same kind; its edges stay. Executables take it over at
    /// [`Executable::update`].
    pub fn replace(
        &self,
        node: Node,
        group: impl FnOnce(&mut CommandGroup) -> Result<()>,
    ) -> Result<()> {
        let group = CommandGroup::collect(group)?;
        ensure!(
            group.after.is_empty() && !group.after_leaves,
            Invalid,
            "a replacement keeps the edges of {node:?} and can add none"
        );
        let (old, new) = (self.kind(node)?, group.draft.kind);
        ensure!(
            old == new,
            Invalid,
            "{node:?} is a {old} and cannot become a {new}"
        );
        self.set_draft(node, &group.draft)
    }

    /// Gives a kernel node another range. Executables take it over at [`Executable::update`].
    pub fn set_range(&self, node: Node, range: impl Into<Range>) -> Result<()> {
        let mut draft = self.read(node, |node| Draft::clone(&node.draft))?;
        let Action::Launch { grid, .. } = &mut draft.action else {
            return Err(error!(
                Invalid,
                "{node:?} is a {}, which has no range", draft.kind
            ));
        };
        *grid = range.into().grid()?;
        self.set_draft(node, &draft)
    }

    fn set_draft(&self, node: Node, draft: &Draft) -> Result<()> {
        let work = draft.build(&self.0.stream)?;
        self.device().warn_of_loop_cap(draft.kernel());
        let _dropped_after_unlocking =
            self.state_to_edit()?
                .nodes
                .replace(self.index_of(node)?, draft, work.clone());
        preview::note_author(&work, Arc::downgrade(&self.0) as _);
        Ok(())
    }

    fn read<T>(&self, node: Node, read: impl FnOnce(&Blueprint) -> T) -> Result<T> {
        Ok(read(
            &self.state()?.nodes.all()[self.index_of(node)? as usize],
        ))
    }

    fn select(&self, wanted: impl Fn(&Blueprint) -> bool) -> Vec<Node> {
        let Ok(state) = self.state() else {
            return Vec::new();
        };
        let nodes = (0..)
            .zip(state.nodes.all())
            .filter(|(_, node)| wanted(node));
        nodes.map(|(index, _)| self.node(index)).collect()
    }

    /// Its nodes, in the order of their addition.
    pub fn nodes(&self) -> Vec<Node> {
        self.select(|_| true)
    }

    /// The nodes that follow no other.
    pub fn roots(&self) -> Vec<Node> {
        self.select(|node| node.after.is_empty())
    }

    /// What `node` does.
    pub fn kind(&self, node: Node) -> Result<CommandKind> {
        self.read(node, |node| node.draft.kind)
    }

    /// The nodes that `node` follows directly.
    pub fn predecessors(&self, node: Node) -> Result<Vec<Node>> {
        self.read(node, |node| self.sorted(&node.after))
    }

    /// The nodes that follow `node` directly.
    pub fn successors(&self, node: Node) -> Result<Vec<Node>> {
        Ok(self.sorted(self.state()?.nodes.successors(self.index_of(node)?)))
    }

    fn sorted(&self, indices: &[u32]) -> Vec<Node> {
        let mut nodes: Vec<_> = indices.iter().map(|&index| self.node(index)).collect();
        nodes.sort_unstable();
        nodes
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Graph({} nodes on {})",
            self.nodes().len(),
            self.device()
        )
    }
}
