//! The order that a queue itself imposes on its commands.

use smallvec::SmallVec;

use super::{pop_dead, push_pruning};

/// Where a command stands among the others of its queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Placement {
    /// After the last barrier.
    Free,
    /// After the last barrier, and before every later command.
    Gate,
    /// After every earlier command, and before every later one.
    Barrier,
}

/// The commands of one queue, live or recorded.
#[derive(Debug)]
pub(crate) struct QueueOrder<Id> {
    in_order: bool,
    gate: Option<Id>,
    /// Every unfinished command is one of these or precedes one.
    open: SmallVec<[Id; 4]>,
}

impl<Id: Copy> QueueOrder<Id> {
    pub fn new(in_order: bool) -> Self {
        Self {
            in_order,
            gate: None,
            open: SmallVec::new(),
        }
    }

    /// Adds `id`, and reports the commands that it must follow.
    pub fn admit(
        &mut self,
        id: Id,
        placement: Placement,
        is_live: impl Fn(Id) -> bool,
        mut edge: impl FnMut(Id),
    ) {
        if self.in_order || placement == Placement::Barrier {
            self.open.drain(..).for_each(&mut edge);
        } else {
            self.gate.into_iter().for_each(&mut edge);
        }
        if placement != Placement::Free {
            self.gate = Some(id);
        }
        push_pruning(&mut self.open, id, |&id| is_live(id));
    }

    pub fn is_empty(&mut self, is_live: impl Fn(Id) -> bool) -> bool {
        pop_dead(&mut self.open, |&id| is_live(id));
        self.open.is_empty()
    }

    /// Commands whose end means that the queue is empty. It forgets those that have ended, or
    /// every wait after a burst would go through all of that burst again.
    pub fn open(&mut self, is_live: impl Fn(Id) -> bool) -> &[Id] {
        self.open.retain(|id| is_live(*id));
        &self.open
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_finished_burst_is_looked_at_once() {
        let mut order = QueueOrder::new(false);
        (0..1000).for_each(|id| order.admit(id, Placement::Free, |_| true, |_| {}));
        assert_eq!(order.open(|id| id % 999 == 0), [0, 999]);
        assert_eq!(order.open(|_| true), [0, 999]);
        assert!(!order.is_empty(|id| id == 0));
        assert_eq!(order.open(|_| true), [0]);
        assert!(order.is_empty(|_| false));
    }
}
