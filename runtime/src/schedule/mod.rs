//! From declared ranges to edges, and from edges to ready commands. No device, thread or I/O.

mod nodes;
mod order;
mod tracker;

pub(crate) use nodes::{Lane, NodeId, Schedule};
pub(crate) use order::{Placement, QueueOrder};
pub use tracker::Hazard;
pub(crate) use tracker::{Role, Tracker};

use smallvec::{Array, SmallVec};

/// Drops the dead entries at the end of `list`, and counts them.
fn pop_dead<A: Array>(list: &mut SmallVec<A>, is_live: impl Fn(&A::Item) -> bool) -> usize {
    let (len, kept) = (
        list.len(),
        list.iter().rposition(is_live).map_or(0, |last| last + 1),
    );
    list.truncate(kept);
    len - kept
}

/// Pushes `item`, first dropping dead entries if the list would have to grow. The list thus stays
/// within a constant factor of its live entries, at a constant cost per push.
fn push_pruning<A: Array>(
    list: &mut SmallVec<A>,
    item: A::Item,
    is_live: impl Fn(&A::Item) -> bool,
) {
    if list.len() == list.capacity() {
        list.retain(|entry| is_live(entry));
        list.reserve(list.len());
    }
    list.push(item);
}
