//! The nodes and edges of a graph that is being built.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::link::{Blueprint, MAX_STEPS, Outline};
use crate::engine::{Resource, Work};
use crate::error::{Result, ensure};
use crate::queue::draft::{Action, Draft};
use crate::region::Footprint;
use crate::schedule::{Role, Tracker};

/// The edges that accessors imply among nodes, by buffer.
#[derive(Default)]
pub(super) struct Conflicts(FxHashMap<u64, Tracker<u32>>);

impl Conflicts {
    /// Enters the node `index`, and reports the earlier ones that it must follow.
    pub fn record(&mut self, index: u32, work: &Work, mut edge: impl FnMut(u32)) {
        for (resource, footprint, role) in work.uses() {
            let tracker = self
                .0
                .entry(resource.id)
                .or_insert_with(|| Tracker::new(resource.memory.len));
            tracker.record(
                index,
                footprint,
                role,
                |_| true,
                |earlier, _| {
                    if earlier != index {
                        edge(earlier);
                    }
                },
            );
        }
    }
}

#[derive(Default)]
pub(super) struct Nodes {
    nodes: Vec<Blueprint>,
    successors: Vec<SmallVec<[u32; 2]>>,
    leaves: BTreeSet<u32>,
    /// Rebuilt when needed after a node has come to use other bytes.
    conflicts: Option<Conflicts>,
    /// Every edge leads to a higher rank, so one that does so too can close no cycle.
    ranks: Vec<i64>,
    /// Holds every rank.
    rank_range: Range<i64>,
    /// Whether a replacement may have left two conflicting nodes without an edge.
    pub may_race: bool,
}

/// A graph keeps a snapshot of a sub-graph, never the executable, which could hold the graph's own.
fn for_keeping(draft: &Draft) -> Arc<Draft> {
    let mut draft = draft.clone();
    if matches!(draft.action, Action::Replay(_)) {
        draft.action = Action::Nothing;
    }
    Arc::new(draft)
}

fn outline_of_sub_graph(draft: &Draft) -> Option<Outline> {
    match &draft.action {
        Action::Replay(executable) => Some(executable.outline()),
        _ => None,
    }
}

/// `start`, and each node that `edges` lead to from there.
fn search<'a>(start: u32, edges: impl Fn(u32) -> &'a [u32]) -> impl Iterator<Item = u32> {
    let (mut unvisited, mut seen) = (vec![edges(start).iter()], FxHashSet::default());
    let rest = std::iter::from_fn(move || {
        loop {
            match unvisited.last_mut()?.next() {
                Some(&next) if seen.insert(next) => {
                    unvisited.push(edges(next).iter());
                    return Some(next);
                }
                Some(_) => {}
                None => drop(unvisited.pop()),
            }
        }
    });
    std::iter::once(start).chain(rest)
}

impl Nodes {
    pub fn all(&self) -> &[Blueprint] {
        &self.nodes
    }

    pub fn successors(&self, index: u32) -> &[u32] {
        &self.successors[index as usize]
    }

    pub fn leaves(&self) -> Vec<u32> {
        self.leaves.iter().copied().collect()
    }

    fn conflicts(&mut self) -> &mut Conflicts {
        self.conflicts.get_or_insert_with(|| {
            let mut conflicts = Conflicts::default();
            (0..)
                .zip(&self.nodes)
                .for_each(|(index, node)| conflicts.record(index, &node.work, drop));
            conflicts
        })
    }

    /// The index that the next node gets.
    pub fn next_index(&self) -> Result<u32> {
        ensure!(
            self.nodes.len() < MAX_STEPS,
            Invalid,
            "a graph holds {MAX_STEPS} nodes at most"
        );
        Ok(self.nodes.len() as u32)
    }

    /// Adds a node after `named`, whose failure it shares, `implied`, and its conflicts.
    pub fn push(
        &mut self,
        draft: &Draft,
        work: Work,
        named: Vec<u32>,
        implied: Vec<u32>,
    ) -> Result<u32> {
        let index = self.next_index()?;
        let mut after: SmallVec<[u32; 2]> = named.iter().copied().chain(implied).collect();
        self.conflicts()
            .record(index, &work, |earlier| after.push(earlier));
        after.sort_unstable();
        after.dedup();
        for &earlier in &after {
            self.successors[earlier as usize].push(index);
            self.leaves.remove(&earlier);
        }
        self.leaves.insert(index);
        self.successors.push(SmallVec::new());
        self.ranks.push(self.rank_range.end);
        self.rank_range.end += 1;
        self.nodes.push(Blueprint {
            draft: for_keeping(draft),
            sub_graph: outline_of_sub_graph(draft),
            work,
            after,
            named: named.into_iter().collect(),
        });
        Ok(index)
    }

    pub fn add_edge(&mut self, from: u32, to: u32) -> Result<()> {
        if self.ranks[from as usize] >= self.ranks[to as usize] {
            self.rank_before(from, to)?;
        }
        let (successors, node) = (
            &mut self.successors[from as usize],
            &mut self.nodes[to as usize],
        );
        let exists = if successors.len() < node.after.len() {
            successors.contains(&to)
        } else {
            node.after.contains(&from)
        };
        if !exists {
            successors.push(to);
            node.after.push(from);
        }
        // A repeat is harmless, and looking for one would take as long as the node has edges.
        if node.named.last() != Some(&from) {
            node.named.push(from);
        }
        self.leaves.remove(&from);
        Ok(())
    }

    /// Moves `to` and its descendants to the top, or `from` and its ancestors to the bottom. Both
    /// are searched in step, so the cost is that of the smaller side.
    fn rank_before(&mut self, from: u32, to: u32) -> Result<()> {
        let (mut later, mut earlier) = (Vec::new(), Vec::new());
        let (mut moved, goes_up) = {
            let mut descendants = search(to, |index| self.successors(index));
            let mut ancestors = search(from, |index| &self.nodes[index as usize].after);
            loop {
                match (descendants.next(), ancestors.next()) {
                    (None, _) => break (later, true),
                    (_, None) => break (earlier, false),
                    (Some(descendant), Some(ancestor)) => {
                        ensure!(
                            descendant != from && ancestor != to,
                            Invalid,
                            "an edge from node {from} to node {to} would close a cycle"
                        );
                        later.push(descendant);
                        earlier.push(ancestor);
                    }
                }
            }
        };
        moved.sort_unstable_by_key(|&index| self.ranks[index as usize]);
        let count = moved.len() as i64;
        let first = if goes_up {
            self.rank_range.end += count;
            self.rank_range.end - count
        } else {
            self.rank_range.start -= count;
            self.rank_range.start
        };
        for (rank, index) in (first..).zip(moved) {
            self.ranks[index as usize] = rank;
        }
        Ok(())
    }

    /// Returns what the node held.
    pub fn replace(&mut self, index: u32, draft: &Draft, work: Work) -> (Arc<Draft>, Work) {
        let node = &mut self.nodes[index as usize];
        if !node.work.uses_same_bytes_as(&work) {
            (self.conflicts, self.may_race) = (None, true);
        }
        node.sub_graph = outline_of_sub_graph(draft);
        (
            std::mem::replace(&mut node.draft, for_keeping(draft)),
            std::mem::replace(&mut node.work, work),
        )
    }

    /// The last nodes to write each byte of `footprint`.
    pub fn writers(&mut self, resource: &Resource, footprint: &Footprint) -> Vec<u32> {
        let mut writers = Vec::new();
        if let Some(tracker) = self.conflicts().0.get(&resource.id) {
            tracker.conflicts(footprint, Role::Read, |index, _| writers.push(index));
        }
        writers
    }

    /// `wanted` and all their ancestors, in the order of their addition and numbered afresh.
    pub fn with_ancestors(&self, mut wanted: Vec<u32>) -> Vec<Blueprint> {
        let mut kept = BTreeSet::new();
        while let Some(index) = wanted.pop() {
            if kept.insert(index) {
                wanted.extend(&self.nodes[index as usize].after);
            }
        }
        let kept: Vec<u32> = kept.into_iter().collect();
        let renumber = |edges: &[u32]| {
            edges
                .iter()
                .map(|edge| kept.partition_point(|index| index < edge) as u32)
                .collect()
        };
        let nodes = kept.iter().map(|&index| &self.nodes[index as usize]);
        nodes
            .map(|node| Blueprint {
                after: renumber(&node.after),
                named: renumber(&node.named),
                ..node.clone()
            })
            .collect()
    }
}
