//! Reuse of whole device buffers, by size class.

use std::collections::{BTreeMap, VecDeque};

/// Below this total the pool frees nothing.
const FLOOR: u64 = 64 << 20;

/// The size that is allocated for `bytes`: a power of two up to 1 MiB, and within an eighth above.
pub(super) fn size_class(bytes: u64, max_allocation: u64) -> u64 {
    let power = bytes.max(256).next_power_of_two();
    let step = if power <= 1 << 20 { power } else { power / 16 };
    bytes.max(1).next_multiple_of(step).min(max_allocation)
}

/// Idle blocks of memory. The last one returned is the first reused, so that bind groups recur.
pub(super) struct Pool<B> {
    /// By size: each block with the tick at which it came back, oldest first.
    idle: BTreeMap<u64, VecDeque<(u64, B)>>,
    tick: u64,
    idle_bytes: u64,
    used_bytes: u64,
    peak_used_bytes: u64,
}

impl<B> Pool<B> {
    pub fn new() -> Self {
        Self {
            idle: BTreeMap::new(),
            tick: 0,
            idle_bytes: 0,
            used_bytes: 0,
            peak_used_bytes: 0,
        }
    }

    pub fn take(&mut self, size: u64) -> Option<B> {
        let (_, block) = self.idle.get_mut(&size)?.pop_back()?;
        self.idle_bytes -= size;
        self.note_new(size);
        Some(block)
    }

    /// Counts a block that is now in use.
    pub fn note_new(&mut self, size: u64) {
        self.used_bytes += size;
        self.peak_used_bytes = self.peak_used_bytes.max(self.used_bytes);
    }

    pub fn give_back(&mut self, size: u64, block: B) {
        self.tick += 1;
        self.used_bytes -= size;
        self.idle_bytes += size;
        self.idle
            .entry(size)
            .or_default()
            .push_back((self.tick, block));
    }

    /// The blocks to free before a new one of `size` is made, so that the total stays within one
    /// and a half times the most that was ever in use.
    pub fn make_room(&mut self, size: u64) -> Vec<B> {
        let used = self.used_bytes + size;
        let peak = self.peak_used_bytes.max(used);
        self.shrink_to((peak + peak / 2).max(FLOOR) - used)
    }

    /// Removes the longest idle blocks until at most `idle_bytes` are left.
    pub fn shrink_to(&mut self, idle_bytes: u64) -> Vec<B> {
        let mut removed = Vec::new();
        while self.idle_bytes > idle_bytes {
            let classes = self
                .idle
                .iter_mut()
                .filter(|(_, blocks)| !blocks.is_empty());
            let Some((size, blocks)) = classes.min_by_key(|(_, blocks)| blocks[0].0) else {
                break;
            };
            self.idle_bytes -= size;
            removed.extend(blocks.pop_front().map(|(_, block)| block));
        }
        removed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classes_fit_and_waste_little() {
        assert_eq!(
            [0, 1, 256, 257].map(|n| size_class(n, 1 << 40)),
            [256, 256, 256, 512]
        );
        for bytes in (20..34).flat_map(|shift| [(1 << shift) - 1, 1 << shift, (1 << shift) + 1]) {
            assert!((bytes..=bytes + bytes / 8).contains(&size_class(bytes, 1 << 40)));
        }
        assert_eq!(size_class(5000, 5120), 5120);
    }

    #[test]
    fn reuses_the_newest_and_frees_the_oldest() {
        let mut pool = Pool::new();
        (0..3).for_each(|_| pool.note_new(FLOOR));
        (0..3).for_each(|block| pool.give_back(FLOOR, block));
        assert_eq!(pool.take(FLOOR), Some(2));
        assert_eq!(pool.take(2 * FLOOR), None);
        assert_eq!(pool.make_room(2 * FLOOR), [0]);
        assert_eq!(pool.shrink_to(0), [1]);
    }
}
