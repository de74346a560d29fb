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
    /// By size: how many blocks were freed to make room, and have not been asked for since.
    displaced: BTreeMap<u64, u64>,
    /// The bytes that were freed to make room, and then had to be made again.
    missed_bytes: u64,
}

impl<B> Pool<B> {
    pub fn new() -> Self {
        Self {
            idle: BTreeMap::new(),
            tick: 0,
            idle_bytes: 0,
            used_bytes: 0,
            peak_used_bytes: 0,
            displaced: BTreeMap::new(),
            missed_bytes: 0,
        }
    }

    pub fn take(&mut self, size: u64) -> Option<B> {
        let (_, block) = self.idle.get_mut(&size)?.pop_back()?;
        self.idle_bytes -= size;
        self.note_new(size);
        Some(block)
    }

    /// The bytes in use, the idle ones, and the most that were ever in use.
    pub fn bytes(&self) -> [u64; 3] {
        [self.used_bytes, self.idle_bytes, self.peak_used_bytes]
    }

    /// Takes back a peak that only a failed allocation has reached.
    pub fn reset_peak(&mut self, peak: u64) {
        self.peak_used_bytes = peak;
    }

    /// Counts a block that is now in use.
    pub fn note_new(&mut self, size: u64) {
        self.used_bytes += size;
        self.peak_used_bytes = self.peak_used_bytes.max(self.used_bytes);
    }

    /// Counts off a block that will not come back.
    pub fn note_gone(&mut self, size: u64) {
        self.used_bytes -= size;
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
    ///
    /// A loop over many sizes, as the layers of a network are, would then free and make blocks in
    /// every round. So each block that is missed raises the bound, up to three times that peak.
    pub fn make_room(&mut self, size: u64) -> Vec<B> {
        if let Some(count @ 1..) = self.displaced.get_mut(&size) {
            *count -= 1;
            self.missed_bytes += size;
        }
        let used = self.used_bytes + size;
        let peak = self.peak_used_bytes.max(used);
        let bound = ((peak + peak / 2).max(FLOOR) + self.missed_bytes).min((3 * peak).max(FLOOR));
        let mut removed = Vec::new();
        while let Some((size, block)) = self.oldest_beyond(bound - used) {
            *self.displaced.entry(size).or_default() += 1;
            removed.push(block);
        }
        removed
    }

    /// Removes the longest idle blocks until at most `idle_bytes` are left. Emptying the pool also
    /// forgets what was missed.
    pub fn shrink_to(&mut self, idle_bytes: u64) -> Vec<B> {
        if idle_bytes == 0 {
            self.displaced.clear();
            self.missed_bytes = 0;
        }
        std::iter::from_fn(|| Some(self.oldest_beyond(idle_bytes)?.1)).collect()
    }

    /// Removes the longest idle block and gives it with its size, if more than `idle_bytes` are idle.
    fn oldest_beyond(&mut self, idle_bytes: u64) -> Option<(u64, B)> {
        if self.idle_bytes <= idle_bytes {
            return None;
        }
        let classes = (self.idle.iter_mut()).filter(|(_, blocks)| !blocks.is_empty());
        let (&size, blocks) = classes.min_by_key(|(_, blocks)| blocks[0].0)?;
        self.idle_bytes -= size;
        blocks.pop_front().map(|(_, block)| (size, block))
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

    /// Uses a block of each size in turn, and counts those that had to be made.
    fn round(pool: &mut Pool<()>, sizes: impl IntoIterator<Item = u64>) -> usize {
        let is_made = |&size: &u64| {
            let is_made = pool.take(size).is_none();
            if is_made {
                pool.make_room(size);
                pool.note_new(size);
            }
            pool.give_back(size, ());
            is_made
        };
        sizes.into_iter().filter(is_made).count()
    }

    #[test]
    fn a_loop_over_several_sizes_soon_makes_no_blocks() {
        let (mut pool, sizes) = (Pool::new(), [8, 6, 4, 3, 2].map(|size| size * FLOOR));
        assert_eq!([(); 3].map(|()| round(&mut pool, sizes))[2], 0);
        pool.shrink_to(0);
        round(&mut pool, sizes);
        assert!(pool.bytes()[1] <= 12 * FLOOR);
    }

    #[test]
    fn the_total_is_bounded_whatever_is_missed() {
        let (mut pool, sizes) = (Pool::new(), (1..=20).map(|size| size * FLOOR));
        round(&mut pool, sizes.clone());
        assert!(pool.bytes()[1] <= 30 * FLOOR);
        for _ in 0..5 {
            assert!(round(&mut pool, sizes.clone()) > 0);
            assert!(pool.bytes()[1] <= 60 * FLOOR);
        }
    }
}
