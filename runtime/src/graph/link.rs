//! Turning nodes into the flat sequence that a replay runs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::Node;
use super::nodes::Conflicts;
use crate::engine::{Command, Resource, Sequence, SequenceStep, StreamHandle, Use, Work};
use crate::error::{Result, ensure, error};
use crate::kernel::Kernel;
use crate::queue::CommandKind;
use crate::queue::draft::Draft;
use crate::region::RegionMap;
use crate::schedule::{Lane, Role};

/// The most commands in a graph, with its sub-graphs written out.
pub(super) const MAX_STEPS: usize = 1 << 22;

/// A node: what it was made from, what it runs, and its edges.
#[derive(Clone)]
pub(super) struct Blueprint {
    pub draft: Arc<Draft>,
    pub sub_graph: Option<Outline>,
    pub work: Work,
    pub after: SmallVec<[u32; 2]>,
    /// Those of `after` whose failure it shares.
    pub named: SmallVec<[u32; 2]>,
}

impl Blueprint {
    /// Reads its parameters again.
    pub fn refresh(&mut self, stream: &Arc<StreamHandle>) -> Result<()> {
        if self.draft.is_dynamic() {
            self.work = self.draft.build(stream)?;
        }
        Ok(())
    }
}

/// The kind, the kernel and the edges of each node, also of those in sub-graphs.
#[derive(Clone)]
pub(super) struct Outline(Arc<[(CommandKind, Option<Kernel>, SmallVec<[u32; 2]>)]>);

impl Outline {
    pub fn of(nodes: &[Blueprint]) -> Self {
        let entries = nodes.iter().flat_map(|node| {
            let inner = node.sub_graph.iter().flat_map(|inner| inner.0.iter());
            let mut edges = node.after.clone();
            edges.sort_unstable();
            std::iter::once((node.draft.kind, node.draft.kernel().cloned(), edges))
                .chain(inner.cloned())
        });
        Self(entries.collect())
    }
}

impl PartialEq for Outline {
    fn eq(&self, other: &Self) -> bool {
        self.0.len() == other.0.len()
            && self.0.iter().zip(&*other.0).all(|(ours, theirs)| {
                let kernels = ours.1.as_ref().zip(theirs.1.as_ref());
                (ours.0, &ours.2) == (theirs.0, &theirs.2)
                    && kernels.is_none_or(|(a, b)| a.has_same_code(b))
            })
    }
}

/// The first and the last step of each node of a graph.
pub(crate) struct NodeSteps {
    pub(super) graph: u64,
    pub(super) steps: Vec<[u32; 2]>,
}

impl NodeSteps {
    pub fn of(&self, node: Node) -> Result<[usize; 2]> {
        Ok(self.steps[node.index_in(self.graph, self.steps.len())?].map(|step| step as usize))
    }
}

/// An order that respects the edges, and otherwise that of addition.
pub(super) fn topological_order(nodes: &[Blueprint]) -> Vec<u32> {
    let indices = 0..nodes.len() as u32;
    if indices
        .clone()
        .zip(nodes)
        .all(|(index, node)| node.after.iter().all(|&earlier| earlier < index))
    {
        return indices.collect();
    }
    let mut successors = vec![Vec::new(); nodes.len()];
    for (index, node) in indices.clone().zip(nodes) {
        node.after
            .iter()
            .for_each(|&earlier| successors[earlier as usize].push(index));
    }
    let mut blockers: Vec<_> = nodes.iter().map(|node| node.after.len()).collect();
    let mut ready: BinaryHeap<_> = indices
        .filter(|&index| blockers[index as usize] == 0)
        .map(Reverse)
        .collect();
    let mut order = Vec::with_capacity(nodes.len());
    while let Some(Reverse(index)) = ready.pop() {
        order.push(index);
        for &later in &successors[index as usize] {
            blockers[later as usize] -= 1;
            if blockers[later as usize] == 0 {
                ready.push(Reverse(later));
            }
        }
    }
    order
}

/// Fails if two nodes conflict and neither follows the other.
pub(super) fn check_conflicts_are_ordered(nodes: &[Blueprint]) -> Result<()> {
    let mut conflicts = Conflicts::default();
    // The nodes are cut into paths, each named by its first. A node follows all before it on its
    // path, so a long chain needs no search.
    let (mut positions, mut paths) = (vec![0; nodes.len()], vec![0; nodes.len()]);
    let mut ends_path = vec![true; nodes.len()];
    for (position, index) in topological_order(nodes).into_iter().enumerate() {
        let node = &nodes[index as usize];
        let ends = node.after.iter().map(|&earlier| earlier as usize);
        let end = (ends.filter(|&earlier| ends_path[earlier])).max_by_key(|&end| positions[end]);
        positions[index as usize] = position;
        paths[index as usize] = end.map_or(index, |end| paths[end]);
        if let Some(end) = end {
            ends_path[end] = false;
        }

        // By path, the last node there that this one must follow.
        let mut missing = FxHashMap::<u32, (usize, u32)>::default();
        conflicts.record(index, &node.work, |earlier| {
            let found = (positions[earlier as usize], earlier);
            let last = missing.entry(paths[earlier as usize]).or_insert(found);
            *last = found.max(*last);
        });
        missing.remove(&paths[index as usize]);
        let horizon = missing.values().min().map_or(position, |first| first.0);
        // Breadth first, since most of them are direct predecessors.
        let (mut unvisited, mut seen) = (VecDeque::from([index]), FxHashSet::default());
        while let Some(next) = unvisited.pop_front().filter(|_| !missing.is_empty()) {
            for &earlier in &nodes[next as usize].after {
                let (reached, path) = (positions[earlier as usize], paths[earlier as usize]);
                if reached >= horizon && seen.insert(earlier) {
                    if missing.get(&path).is_some_and(|last| last.0 <= reached) {
                        missing.remove(&path);
                    }
                    unvisited.push_back(earlier);
                }
            }
        }
        if let Some((_, unordered)) = missing.into_values().min() {
            return Err(error!(
                Invalid,
                "nodes {unordered} and {index} would use the same bytes with no edge between them; \
                 add one with make_edge before finalizing"
            ));
        }
    }
    Ok(())
}

/// Appends `inner` and an exit to `steps`, whose last is its entry. Only its roots and leaves get
/// new edges, or each level of nesting would add one to every step.
fn inline(steps: &mut Vec<SequenceStep>, inner: &Sequence) {
    let entry = steps.len() as u32 - 1;
    let shift = |edges: &[u32]| match edges {
        [] => smallvec![entry],
        _ => edges.iter().map(|edge| entry + 1 + edge).collect(),
    };
    let leaves = |edges: fn(&SequenceStep) -> &[u32]| {
        let mut is_leaf = vec![true; inner.steps.len()];
        for &earlier in inner.steps.iter().flat_map(edges) {
            is_leaf[earlier as usize] = false;
        }
        let leaves = (0..).zip(is_leaf).filter(|&(_, is_leaf)| is_leaf);
        shift(&leaves.map(|(index, _)| index).collect::<Vec<_>>())
    };
    let exit = SequenceStep {
        command: steps[entry as usize].command.clone(),
        after: leaves(|step| &step.after),
        named: leaves(|step| &step.named),
    };
    steps.extend(inner.steps.iter().map(|step| SequenceStep {
        command: step.command.clone(),
        after: shift(&step.after),
        named: shift(&step.named),
    }));
    steps.push(exit);
}

/// Writes the nodes out as steps, each sub-graph between an empty entry and an empty exit. Also
/// returns the first and last step of each node.
pub(super) fn flatten(nodes: &[Blueprint]) -> Result<(Vec<SequenceStep>, Vec<[u32; 2]>)> {
    let size = |node: &Blueprint| match &node.work {
        Work::Command(_) => 1,
        Work::Sequence(inner) => inner.steps.len() + 2,
    };
    let total: usize = nodes.iter().map(size).sum();
    ensure!(
        total <= MAX_STEPS,
        Invalid,
        "with its sub-graphs the graph has {total} commands; the limit is {MAX_STEPS}"
    );
    let mut steps = Vec::with_capacity(total);
    let mut spans = vec![[0; 2]; nodes.len()];
    for index in topological_order(nodes) {
        let node = &nodes[index as usize];
        let last_steps = |edges: &[u32]| {
            edges
                .iter()
                .map(|&earlier| spans[earlier as usize][1])
                .collect()
        };
        let (after, named) = (last_steps(&node.after), last_steps(&node.named));
        let first = steps.len() as u32;
        match &node.work {
            Work::Command(command) => steps.push(SequenceStep {
                command: command.clone(),
                after,
                named,
            }),
            Work::Sequence(inner) => {
                steps.push(SequenceStep {
                    command: Arc::new(Command::empty(inner.stream.clone())),
                    after,
                    named,
                });
                inline(&mut steps, inner);
            }
        }
        spans[index as usize] = [first, steps.len() as u32 - 1];
    }
    Ok((steps, spans))
}

/// Every byte that `commands` use, with the roles that decide its order against other commands.
pub(crate) fn union_of_uses<'a>(commands: impl Iterator<Item = &'a Command>) -> Vec<Use> {
    // Each role, and the roles that make it redundant.
    const ROLES: [(Role, &[Role]); 4] = [
        (Role::Write, &[]),
        (Role::Read, &[Role::Write]),
        (Role::LooseWrite, &[Role::Write]),
        (
            Role::LooseRead,
            &[Role::Write, Role::Read, Role::LooseWrite],
        ),
    ];
    let bit = |role: Role| 1u8 << role as u8;
    let mut buffers = BTreeMap::<u64, (&Arc<Resource>, RegionMap<u8>)>::new();
    for (resource, footprint, role) in commands.flat_map(Command::uses) {
        let (_, roles) = buffers
            .entry(resource.id)
            .or_insert_with(|| (resource, RegionMap::new(resource.memory.len, 0)));
        roles.update(footprint, |roles| *roles |= bit(role));
    }
    let mut uses = Vec::new();
    for (resource, roles) in buffers.into_values() {
        roles.visit(&roles.all(), |footprint, &roles| {
            let has = |role: &Role| roles & bit(*role) != 0;
            let needed = ROLES
                .iter()
                .filter(|(role, stronger)| has(role) && !stronger.iter().any(has));
            uses.extend(needed.map(|&(role, _)| Use {
                resource: resource.clone(),
                footprint,
                role,
            }));
        });
    }
    uses
}

pub(super) fn sequence(
    stream: &Arc<StreamHandle>,
    steps: Vec<SequenceStep>,
    times_steps: bool,
) -> Arc<Sequence> {
    Arc::new(Sequence {
        stream: stream.clone(),
        uses: union_of_uses(steps.iter().map(|step| &*step.command)),
        is_expanded: times_steps || steps.iter().any(|step| step.command.lane() == Lane::Host),
        times_steps,
        joined: (!times_steps)
            .then(|| super::join::joined(stream, &steps))
            .flatten(),
        steps,
    })
}
