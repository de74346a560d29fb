//! Content digests.

use std::hash::{DefaultHasher, Hash, Hasher};

/// 128 bits that depend on `value` alone, within one build of the crate.
pub(crate) fn digest(value: &impl Hash) -> u128 {
    let half = |salt: u8| {
        let mut hasher = DefaultHasher::new();
        (salt, value).hash(&mut hasher);
        u128::from(hasher.finish())
    };
    half(0) << 64 | half(1)
}
