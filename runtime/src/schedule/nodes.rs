//! The unfinished commands and the edges between them.

use std::collections::VecDeque;
use std::num::NonZeroU64;

use smallvec::SmallVec;

use super::push_pruning;

/// Names a command. Ids rise in the order of submission and are never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NodeId {
    sequence: NonZeroU64,
    slot: usize,
}

/// Where a command runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lane {
    /// A device's stream. It runs its commands in the order they were issued, so a command may
    /// follow one of the same stream as soon as that is issued.
    Stream(u64),
    /// On the host, but feeding the hardware queue of this stream. It follows the stream's commands
    /// as they do each other, and holds all its own followers until it finishes.
    Beside(u64),
    Host,
}

struct Node<W> {
    id: NodeId,
    lane: Lane,
    issued: bool,
    blockers: usize,
    predecessors: SmallVec<[NodeId; 2]>,
    /// The commands that count this one among their blockers.
    blocked: SmallVec<[NodeId; 2]>,
    work: W,
}

/// A dependency graph that holds each command, with its work `W`, until it finishes.
pub(crate) struct Schedule<W> {
    slots: Vec<Option<Node<W>>>,
    free_slots: Vec<usize>,
    next_sequence: NonZeroU64,
    ready: VecDeque<NodeId>,
}

impl<W> Schedule<W> {
    pub fn new() -> Self {
        Self {
            slots: Vec::new(),
            free_slots: Vec::new(),
            next_sequence: NonZeroU64::MIN,
            ready: VecDeque::new(),
        }
    }

    fn node(&self, id: NodeId) -> Option<&Node<W>> {
        self.slots
            .get(id.slot)?
            .as_ref()
            .filter(|node| node.id == id)
    }

    fn node_mut(&mut self, id: NodeId) -> Option<&mut Node<W>> {
        self.slots
            .get_mut(id.slot)?
            .as_mut()
            .filter(|node| node.id == id)
    }

    /// Adds a command, which stays blocked until [`Self::arm`] gives it its edges.
    pub fn reserve(&mut self, lane: Lane, work: W) -> NodeId {
        let slot = self.free_slots.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        let id = NodeId {
            sequence: self.next_sequence,
            slot,
        };
        self.next_sequence = self.next_sequence.saturating_add(1);
        self.slots[slot] = Some(Node {
            id,
            lane,
            issued: false,
            blockers: 1,
            predecessors: SmallVec::new(),
            blocked: SmallVec::new(),
            work,
        });
        id
    }

    /// Lets `id` start once `predecessors` allow it. Repeats, finished and later ones are ignored.
    pub fn arm(&mut self, id: NodeId, mut predecessors: SmallVec<[NodeId; 2]>) {
        let Some(lane) = self.lane(id) else { return };
        predecessors.retain(|&mut earlier| earlier < id && self.is_live(earlier));
        predecessors.sort_unstable();
        predecessors.dedup();
        let mut blockers = 1;
        for &earlier in &predecessors {
            let Some(node) = self.node_mut(earlier) else {
                continue;
            };
            if !(node.issued && follows_in_order(lane, node.lane)) {
                let mut blocked = std::mem::take(&mut node.blocked);
                push_pruning(&mut blocked, id, |&later| self.is_live(later));
                self.node_mut(earlier).expect("found above").blocked = blocked;
                blockers += 1;
            }
        }
        let node = self.node_mut(id).expect("found above");
        node.predecessors = predecessors;
        node.blockers = blockers;
        self.unblock(id);
    }

    fn unblock(&mut self, id: NodeId) {
        if let Some(node) = self.node_mut(id) {
            node.blockers -= 1;
            if node.blockers == 0 {
                self.ready.push_back(id);
            }
        }
    }

    pub fn ready_count(&self) -> usize {
        self.ready.len()
    }

    /// Issues the ready command at `position`; 0 is the oldest. `None` if it was withdrawn.
    pub fn issue(&mut self, position: usize) -> Option<(NodeId, Lane)> {
        let id = self.ready.swap_remove_front(position)?;
        let node = self.node_mut(id)?;
        node.issued = true;
        let lane = node.lane;
        let mut blocked = std::mem::take(&mut node.blocked);
        blocked.retain(|&mut later| {
            let follows = self
                .lane(later)
                .is_some_and(|other| follows_in_order(other, lane));
            if follows {
                self.unblock(later);
            }
            !follows
        });
        self.node_mut(id)?.blocked = blocked;
        Some((id, lane))
    }

    /// Removes a command, whether it ran or is withdrawn, and unblocks those that waited for it.
    pub fn finish(&mut self, id: NodeId) -> Option<W> {
        let node = self.slots.get_mut(id.slot)?.take_if(|node| node.id == id)?;
        self.free_slots.push(id.slot);
        node.blocked
            .into_iter()
            .for_each(|later| self.unblock(later));
        Some(node.work)
    }

    pub fn is_live(&self, id: NodeId) -> bool {
        self.node(id).is_some()
    }

    pub fn is_issued(&self, id: NodeId) -> bool {
        self.node(id).is_some_and(|node| node.issued)
    }

    pub fn lane(&self, id: NodeId) -> Option<Lane> {
        self.node(id).map(|node| node.lane)
    }

    /// The direct dependencies of `id` that have not finished, oldest first.
    pub fn predecessors(&self, id: NodeId) -> impl DoubleEndedIterator<Item = NodeId> {
        let all = self.node(id).map_or(&[][..], |node| &node.predecessors);
        all.iter().copied().filter(|&earlier| self.is_live(earlier))
    }

    pub fn work(&self, id: NodeId) -> Option<&W> {
        self.node(id).map(|node| &node.work)
    }

    pub fn work_mut(&mut self, id: NodeId) -> Option<&mut W> {
        self.node_mut(id).map(|node| &mut node.work)
    }
}

/// Whether `later` comes behind `earlier` by being issued after it.
fn follows_in_order(later: Lane, earlier: Lane) -> bool {
    matches!((later, earlier), (Lane::Stream(a) | Lane::Beside(a), Lane::Stream(b)) if a == b)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(schedule: &mut Schedule<()>, lane: Lane, after: &[NodeId]) -> NodeId {
        let id = schedule.reserve(lane, ());
        schedule.arm(id, after.into());
        id
    }

    fn issue_all(schedule: &mut Schedule<()>) -> Vec<NodeId> {
        let mut issued = Vec::new();
        while schedule.ready_count() > 0 {
            issued.extend(schedule.issue(0).map(|(id, _)| id));
        }
        issued
    }

    #[test]
    fn only_the_same_stream_follows_an_unfinished_command() {
        let mut schedule = Schedule::new();
        let first = add(&mut schedule, Lane::Stream(0), &[]);
        let same = add(&mut schedule, Lane::Stream(0), &[first, first]);
        let other = add(&mut schedule, Lane::Stream(1), &[first]);
        let host = add(&mut schedule, Lane::Host, &[first]);
        let second_host = add(&mut schedule, Lane::Host, &[host]);
        assert_eq!(issue_all(&mut schedule), [first, same]);
        schedule.finish(first);
        assert_eq!(issue_all(&mut schedule), [other, host]);
        schedule.finish(host);
        assert_eq!(issue_all(&mut schedule), [second_host]);
    }

    #[test]
    fn a_command_beside_a_stream_follows_it_at_once_and_holds_it() {
        let mut schedule = Schedule::new();
        let first = add(&mut schedule, Lane::Stream(0), &[]);
        let beside = add(&mut schedule, Lane::Beside(0), &[first]);
        let elsewhere = add(&mut schedule, Lane::Beside(1), &[first]);
        let held =
            [Lane::Stream(0), Lane::Beside(0)].map(|lane| add(&mut schedule, lane, &[beside]));
        assert_eq!(issue_all(&mut schedule), [first, beside]);
        schedule.finish(first);
        assert_eq!(issue_all(&mut schedule), [elsewhere]);
        schedule.finish(beside);
        assert_eq!(issue_all(&mut schedule), held);
    }

    #[test]
    fn a_withdrawn_command_holds_nothing_and_its_id_stays_dead() {
        let mut schedule = Schedule::new();
        let held = schedule.reserve(Lane::Host, ());
        let withdrawn = add(&mut schedule, Lane::Host, &[held]);
        let later = add(&mut schedule, Lane::Host, &[withdrawn]);
        schedule.finish(withdrawn);
        let in_its_slot = add(&mut schedule, Lane::Host, &[later]);
        schedule.finish(held);
        assert_eq!(issue_all(&mut schedule), [later]);
        assert!(!schedule.is_live(withdrawn) && schedule.is_live(in_its_slot));
    }
}
