//! Putting independent steps next to each other, so that one barrier serves them all.

use rustc_hash::FxHashMap;

use super::program::Step;

/// Steps pass each other only within stretches that write this much. Results then wait for their
/// readers in little memory, and beside larger steps a barrier costs nothing.
const STRETCH_BYTES: u64 = 16 << 20;

/// Sorts `steps` by the length of the chain of conflicts that leads to each.
pub(super) fn by_level(steps: &mut Vec<Step>) {
    // By buffer: the first level that may read it, and the first that may write it.
    let mut free_from = FxHashMap::<u64, [usize; 2]>::default();
    let (mut floor, mut top, mut written) = (0, 0, 0u64);
    let mut levelled = Vec::with_capacity(steps.len());
    for step in steps.drain(..) {
        let outputs = step.usages.iter().filter(|usage| usage.writes);
        written = outputs.fold(written, |sum, usage| sum.saturating_add(usage.len));
        if written > STRETCH_BYTES {
            (floor, written) = (top, 0);
        }
        let earliest = (step.usages.iter())
            .filter_map(|usage| Some(free_from.get(&usage.buffer)?[usize::from(usage.writes)]));
        let level = earliest.fold(floor, usize::max);
        for usage in &step.usages {
            let [to_read, to_write] = free_from.entry(usage.buffer).or_default();
            *to_write = (level + 1).max(*to_write);
            if usage.writes {
                *to_read = level + 1;
            }
        }
        top = top.max(level);
        levelled.push((level, step));
    }
    levelled.sort_by_key(|entry| entry.0);
    steps.extend(levelled.into_iter().map(|entry| entry.1));
}
