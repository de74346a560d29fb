//! Cutting a graph into the stretches that can be optimised, and putting it together again.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::optimize;
use crate::engine::{Body, StreamHandle, Work};
use crate::error::Result;
use crate::graph::link::{Blueprint, topological_order};
use crate::queue::draft::Draft;

/// Whether the buffers of `node` alone say what it must follow, and what may follow it.
fn is_plain(node: &Blueprint) -> bool {
    matches!(&node.work, Work::Command(command) if matches!(command.body, Body::Device { .. }))
        && node.named.is_empty()
        && !node.draft.is_dynamic()
        && node
            .work
            .uses()
            .all(|(resource, ..)| resource.usm.is_none())
}

/// The nodes in an order that respects the edges, as runs of plain nodes and other nodes alone.
/// A run has the same host tasks before each of its nodes, so making a chain of it delays none.
fn segments(nodes: &[Blueprint]) -> Vec<(bool, Vec<u32>)> {
    let mut is_movable: Vec<_> = nodes.iter().map(is_plain).collect();
    for &named in nodes.iter().flat_map(|node| &node.named) {
        is_movable[named as usize] = false;
    }
    // Nodes with equal gates follow the same host tasks.
    let mut gates = vec![None; nodes.len()];
    let mut segments = Vec::<(bool, Vec<u32>)>::new();
    for index in topological_order(nodes) {
        let (node, at) = (&nodes[index as usize], index as usize);
        let may_wait = match &node.work {
            Work::Command(command) => matches!(command.body, Body::Host { .. }),
            Work::Sequence(sequence) => sequence.is_expanded,
        };
        let mut earlier = node
            .after
            .iter()
            .filter_map(|&earlier| gates[earlier as usize]);
        let first = earlier.next();
        gates[at] = if may_wait || earlier.any(|gate| Some(gate) != first) {
            Some(index)
        } else {
            first
        };
        match segments.last_mut() {
            Some((true, run)) if is_movable[at] && gates[run[0] as usize] == gates[at] => {
                run.push(index)
            }
            _ => segments.push((is_movable[at], vec![index])),
        }
    }
    segments
}

/// By buffer, the one segment that holds all its handles. Nothing else can ever reach those.
fn owners(nodes: &[Blueprint], segments: &[(bool, Vec<u32>)]) -> FxHashMap<u64, usize> {
    let mut owners = FxHashMap::default();
    for (number, (_, run)) in segments.iter().enumerate().filter(|segment| segment.1.0) {
        let mut held = FxHashMap::<u64, usize>::default();
        let commands = || {
            run.iter()
                .filter_map(|&index| match &nodes[index as usize] {
                    Blueprint {
                        draft,
                        work: Work::Command(command),
                        ..
                    } => Some((draft, command)),
                    _ => None,
                })
        };
        for (draft, command) in commands() {
            let mut count = |buffer: u64| *held.entry(buffer).or_default() += 1;
            draft.for_each_access(|access| {
                if access.resource.stands_for.is_none() {
                    count(access.resource.id);
                }
            });
            command.buffers.iter().for_each(|buffer| count(buffer.id));
        }
        let buffers = commands().flat_map(|(_, command)| &command.buffers);
        let hidden = buffers.filter(|buffer| {
            Arc::strong_count(buffer) == held[&buffer.id] && !buffer.memory.is_wrapped
        });
        owners.extend(hidden.map(|buffer| (buffer.id, number)));
    }
    owners
}

/// Nodes with the effect of `nodes`, or `None` if there are no better ones.
pub(in crate::graph) fn optimized(
    nodes: &[Blueprint],
    stream: &Arc<StreamHandle>,
) -> Result<Option<Vec<Blueprint>>> {
    let segments = segments(nodes);
    let owners = owners(nodes, &segments);
    let (mut result, mut has_changed) = (Vec::<Blueprint>::new(), false);
    // For each node, the last of those that do its work.
    let mut ends = vec![None; nodes.len()];
    for (number, (is_movable, run)) in segments.iter().enumerate() {
        let members = || run.iter().map(|&index| &nodes[index as usize]);
        let renumber = |edges: &mut dyn Iterator<Item = &u32>| {
            let mut edges: SmallVec<[u32; 2]> =
                edges.filter_map(|&edge| ends[edge as usize]).collect();
            edges.sort_unstable();
            edges.dedup();
            edges
        };
        let mut after = renumber(&mut members().flat_map(|node| &node.after));
        if *is_movable {
            let old: Vec<_> = members().map(|node| node.draft.clone()).collect();
            let mut new = optimize(&old, |buffer| owners.get(&buffer) == Some(&number), stream);
            has_changed |= !new.iter().map(Arc::as_ptr).eq(old.iter().map(Arc::as_ptr));
            if new.is_empty() {
                new.push(Arc::new(Draft::empty()));
            }
            let built: FxHashMap<_, _> = members()
                .map(|node| (Arc::as_ptr(&node.draft), &node.work))
                .collect();
            for draft in new {
                let known = built.get(&Arc::as_ptr(&draft));
                let work = known.map_or_else(|| draft.build(stream), |&work| Ok(work.clone()))?;
                let after =
                    std::mem::replace(&mut after, SmallVec::from_elem(result.len() as u32, 1));
                result.push(Blueprint {
                    draft,
                    sub_graph: None,
                    work,
                    after,
                    named: SmallVec::new(),
                });
            }
        } else {
            let node = &nodes[run[0] as usize];
            result.push(Blueprint {
                after,
                named: renumber(&mut node.named.iter()),
                ..node.clone()
            });
        }
        run.iter()
            .for_each(|&index| ends[index as usize] = Some(result.len() as u32 - 1));
    }
    Ok(has_changed.then_some(result))
}
