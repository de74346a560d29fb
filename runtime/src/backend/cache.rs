//! A bounded map that keeps what was used lately.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// Holds up to twice `generation` entries. When the young ones fill up, the old ones that were not
/// used again are dropped, so a hit costs one lookup and no bookkeeping.
pub(super) struct Cache<K, V> {
    generation: usize,
    young: FxHashMap<K, V>,
    old: FxHashMap<K, V>,
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    pub fn new(generation: usize) -> Self {
        Self {
            generation,
            young: FxHashMap::default(),
            old: FxHashMap::default(),
        }
    }

    pub fn get(&mut self, key: &K) -> Option<V> {
        if let Some(value) = self.young.get(key) {
            return Some(value.clone());
        }
        let (key, value) = self.old.remove_entry(key)?;
        self.insert(key, value.clone());
        Some(value)
    }

    pub fn insert(&mut self, key: K, value: V) {
        if self.young.len() == self.generation {
            self.old = std::mem::take(&mut self.young);
        }
        self.young.insert(key, value);
    }

    pub fn retain(&mut self, keep: impl Fn(&K) -> bool) {
        self.young.retain(|key, _| keep(key));
        self.old.retain(|key, _| keep(key));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_what_is_used_and_stays_bounded() {
        let mut cache = Cache::new(4);
        cache.insert(0, "hot");
        for key in 1..100 {
            cache.insert(key, "cold");
            assert_eq!(cache.get(&0), Some("hot"));
            assert!(cache.young.len() + cache.old.len() <= 8);
        }
        assert_eq!(cache.get(&1), None);
    }
}
