//! Letting temporaries that are never needed together use the same memory.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::program::Step;
use crate::buffer::{RawAccess, new_resource};
use crate::memory::Memory;

/// Sharing orders steps that were independent, which less memory than this is not worth.
const MIN_BYTES: u64 = 64 << 10;

pub(super) fn share(steps: &mut [Step], temporaries: &FxHashSet<u64>, max_allocation: u64) {
    let mut last_user = FxHashMap::default();
    for (index, step) in steps.iter().enumerate() {
        let usages = step
            .usages
            .iter()
            .filter(|usage| (MIN_BYTES..=max_allocation).contains(&usage.len));
        last_user.extend(
            usages
                .filter(|usage| temporaries.contains(&usage.buffer))
                .map(|usage| (usage.buffer, index)),
        );
    }

    // The size of each slot and the number of its tenants.
    let mut slots = Vec::<(u64, usize)>::new();
    let (mut slot_of, mut vacant) = (FxHashMap::default(), BTreeSet::<(u64, usize)>::new());
    for (index, step) in steps.iter().enumerate() {
        let shared = || {
            step.usages
                .iter()
                .filter(|usage| last_user.contains_key(&usage.buffer))
        };
        for usage in shared() {
            slot_of.entry(usage.buffer).or_insert_with(|| {
                let best = vacant
                    .range((usage.len, 0)..)
                    .next()
                    .or(vacant.last())
                    .copied();
                let slot = best.and_then(|best| vacant.take(&best)).map_or_else(
                    || {
                        slots.push((0, 0));
                        slots.len() - 1
                    },
                    |best| best.1,
                );
                slots[slot] = (slots[slot].0.max(usage.len), slots[slot].1 + 1);
                slot
            });
        }
        let leaving = shared().filter(|usage| last_user[&usage.buffer] == index);
        vacant.extend(
            leaving
                .map(|usage| slot_of[&usage.buffer])
                .map(|slot| (slots[slot].0, slot)),
        );
    }

    let storage = |&(len, tenants): &(u64, usize)| {
        (tenants > 1).then(|| new_resource(Memory::new(len, 1), None))
    };
    let storage: Vec<_> = slots.iter().map(storage).collect();
    let home_of = |buffer: u64| storage[*slot_of.get(&buffer)?].as_ref();
    for step in steps {
        if step
            .usages
            .iter()
            .any(|usage| home_of(usage.buffer).is_some())
        {
            let moved = step.draft.map_accesses(|access| RawAccess {
                resource: home_of(access.resource.id)
                    .unwrap_or(&access.resource)
                    .clone(),
                ..*access
            });
            *step = Step::new(Arc::new(moved));
        }
    }
}
