//! Finding waits that could never end.
//!
//! Edges only point back in time, so a cycle needs a thread: one that holds a host accessor or runs
//! a host task, and waits. The wait that would close a cycle is refused, so none ever exists.

use rustc_hash::FxHashSet;

use super::primitives::ThreadId;
use super::{Content, State};
use crate::error::{Result, error};
use crate::schedule::{Lane, NodeId};

/// A thread that some commands depend on.
#[derive(Default)]
pub(super) struct Owner {
    owned: usize,
    awaited: Vec<NodeId>,
}

impl State {
    pub(super) fn own(&mut self, id: NodeId, thread: ThreadId) {
        if let Some(entry) = self.schedule.work_mut(id) {
            entry.owner = Some(thread);
            self.owners.entry(thread).or_default().owned += 1;
        }
    }

    pub(super) fn disown(&mut self, thread: ThreadId) {
        if let Some(owner) = self.owners.get_mut(&thread) {
            owner.owned -= 1;
            if owner.owned == 0 {
                self.owners.remove(&thread);
            }
        }
    }

    /// Notes that `me` waits for `ids`, unless that closes a cycle. Returns whether there was any
    /// need to, in which case [`Self::end_wait`] must follow.
    pub(super) fn begin_wait(&mut self, me: ThreadId, ids: &[NodeId]) -> Result<bool> {
        let Some(owner) = self.owners.get(&me) else {
            return Ok(false);
        };
        // Waiting for one's own claim means waiting for what comes before it.
        let is_claim = |id| {
            (self.schedule.work(id))
                .is_some_and(|entry| matches!(entry.content, Content::Claim { .. }))
        };
        let (mut awaited, mut others_owned) = (Vec::new(), owner.owned);
        for &id in ids {
            if is_claim(id) {
                awaited.extend(self.schedule.predecessors(id));
                others_owned -= 1;
            } else {
                awaited.push(id);
            }
        }
        if others_owned > 0 {
            self.check_no_path_to(me, &awaited)?;
        }
        self.owners.get_mut(&me).expect("found above").awaited = awaited;
        Ok(true)
    }

    pub(super) fn end_wait(&mut self, me: ThreadId) {
        if let Some(owner) = self.owners.get_mut(&me) {
            owner.awaited.clear();
        }
    }

    fn check_no_path_to(&self, me: ThreadId, from: &[NodeId]) -> Result<()> {
        let mut unvisited = from.to_vec();
        let mut seen = FxHashSet::default();
        while let Some(id) = unvisited.pop() {
            let Some(entry) = self.schedule.work(id) else {
                continue;
            };
            let lane = self.schedule.lane(id);
            let runs_by_itself =
                self.schedule.is_issued(id) && matches!(lane, Some(Lane::Stream(_)));
            if runs_by_itself || !seen.insert(id) {
                continue;
            }
            match (entry.owner, &entry.content) {
                (Some(owner), Content::Claim { buffer, footprint }) if owner == me => {
                    let held = match lane {
                        Some(Lane::Beside(_)) => "lease",
                        _ => "host accessor",
                    };
                    return Err(error!(
                        WouldDeadlock,
                        "the wait depends on this thread's own {held} on buffer {buffer} \
                         ({footprint}); drop that and try again"
                    ));
                }
                (Some(owner), _) if owner == me => {
                    return Err(error!(
                        WouldDeadlock,
                        "the wait depends on the host task that is waiting; a task reaches a buffer \
                         that it or its graph writes through `require` and `HostTask::access`"
                    ));
                }
                (Some(owner), _) => unvisited.extend(&self.owners[&owner].awaited),
                (None, _) => {}
            }
            unvisited.extend(self.schedule.predecessors(id));
        }
        Ok(())
    }
}
