//! A bounded memo table that never blocks.

use std::hash::Hash;
use std::sync::RwLock;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::Error;

const CAPACITY: usize = 1024;

/// How often a reader retries while another thread inserts.
const READ_ATTEMPTS: usize = 64;

/// Results that can be computed again.
///
/// The lock is only ever tried: a forked child may inherit it held, and must not wait for it.
pub(crate) struct Cache<K, V>(RwLock<FxHashMap<K, V>>);

impl<K, V> Cache<K, V> {
    pub const fn new() -> Self {
        Self(RwLock::new(FxHashMap::with_hasher(FxBuildHasher)))
    }
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K: Clone + Eq + Hash, V: Clone> Cache<K, V> {
    pub fn get_or_make(
        &self,
        key: &K,
        make: impl FnOnce() -> Result<V, Error>,
    ) -> Result<V, Error> {
        if let Some(map) = (0..READ_ATTEMPTS).find_map(|_| self.0.try_read().ok())
            && let Some(value) = map.get(key)
        {
            return Ok(value.clone());
        }
        let value = make()?;
        if let Ok(mut map) = self.0.try_write() {
            if map.len() == CAPACITY {
                map.clear();
            }
            map.insert(key.clone(), value.clone());
        }
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remembers_within_its_capacity() {
        let cache = Cache::default();
        for key in 0..3 * CAPACITY {
            assert_eq!(cache.get_or_make(&key, || Ok(key)).unwrap(), key);
            assert_eq!(cache.get_or_make(&key, || Ok(usize::MAX)).unwrap(), key);
            assert!(cache.0.read().unwrap().len() <= CAPACITY);
        }
    }

    #[test]
    fn works_while_the_lock_is_held_for_ever() {
        let cache = Cache::default();
        std::mem::forget(cache.0.write().unwrap());
        assert_eq!(cache.get_or_make(&1, || Ok(2)).unwrap(), 2);
    }
}
