//! Turning nodes into the flat sequence that a replay runs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::Arc;

use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

use super::Node;
use super::nodes::Conflicts;
use crate::engine::{Command, Resource, Sequence, SequenceStep, StreamHandle, Use, Work};
use crate::error::{Result, ensure};
use crate::queue::draft::Draft;
use crate::region::RegionMap;
use crate::schedule::{Lane, Role};

/// The most commands in a graph, with its sub-graphs written out.
pub(super) const MAX_STEPS: usize = 1 << 22;

/// A node: what it was made from, what it runs, and its edges.
#[derive(Clone)]
pub(super) struct Blueprint {
    pub draft: Arc<Draft>,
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
fn topological_order(nodes: &[Blueprint]) -> Vec<u32> {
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
    let mut positions = vec![0; nodes.len()];
    for (position, index) in topological_order(nodes).into_iter().enumerate() {
        positions[index as usize] = position;
        let mut missing = FxHashSet::default();
        conflicts.record(index, &nodes[index as usize].work, |earlier| {
            missing.extend([earlier])
        });
        // Breadth first, since most of them are direct predecessors.
        let horizon = missing
            .iter()
            .map(|&earlier| positions[earlier as usize])
            .min()
            .unwrap_or(position);
        let (mut unvisited, mut seen) = (
            std::collections::VecDeque::from([index]),
            FxHashSet::default(),
        );
        while let Some(next) = unvisited.pop_front().filter(|_| !missing.is_empty()) {
            for &earlier in &nodes[next as usize].after {
                if positions[earlier as usize] >= horizon && seen.insert(earlier) {
                    missing.remove(&earlier);
                    unvisited.push_back(earlier);
                }
            }
        }
        let unordered = missing.into_iter().min();
        ensure!(
            unordered.is_none(),
            Invalid,
            "nodes {} and {index} would use the same bytes with no edge between them; add one with make_edge",
            unordered.unwrap_or_default()
        );
    }
    Ok(())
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
                let command = Arc::new(Command::empty(inner.stream.clone()));
                steps.push(SequenceStep {
                    command: command.clone(),
                    after,
                    named,
                });
                let shift = |edges: &[u32]| {
                    let mut shifted: SmallVec<_> = smallvec![first];
                    shifted.extend(edges.iter().map(|edge| first + 1 + edge));
                    shifted
                };
                steps.extend(inner.steps.iter().map(|step| SequenceStep {
                    command: step.command.clone(),
                    after: shift(&step.after),
                    named: shift(&step.named),
                }));
                let all: SmallVec<_> = (first..steps.len() as u32).collect();
                steps.push(SequenceStep {
                    command,
                    after: all.clone(),
                    named: all,
                });
            }
        }
        spans[index as usize] = [first, steps.len() as u32 - 1];
    }
    Ok((steps, spans))
}

/// Every byte that `commands` use, with the roles that decide its order against other commands.
pub(super) fn union_of_uses<'a>(commands: impl Iterator<Item = &'a Command>) -> Vec<Use> {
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
        steps,
    })
}
