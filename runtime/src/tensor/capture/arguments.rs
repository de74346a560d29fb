//! What a recording depends on in its arguments, and what may change from call to call.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::engine::Resource;
use crate::tensor::Tensor;

/// Among this many arguments a search is quicker than a map.
const FEW: usize = 16;

/// The types, shapes, strides, queues and labels of some arguments, and which share storage.
pub(super) type Kind = SmallVec<[u64; 32]>;

/// Where the first of the arguments that share a storage lies in it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Placement {
    /// In bytes.
    pub offset: u64,
    pub len: u64,
    pub element_size: u64,
}

pub(super) struct Arguments {
    pub kind: Kind,
    /// Each storage once, in the order of first use.
    pub storages: SmallVec<[Arc<Resource>; 4]>,
    pub placements: SmallVec<[Placement; 4]>,
    /// For each argument, the position of its storage.
    pub homes: SmallVec<[usize; 4]>,
}

impl Arguments {
    pub fn of(tensors: &[&Tensor]) -> Self {
        let mut all = Self {
            kind: Kind::new(),
            storages: SmallVec::new(),
            placements: SmallVec::new(),
            homes: SmallVec::new(),
        };
        let mut homes = FxHashMap::default();
        for tensor in tensors {
            let (storage, offset) = (
                tensor.resource.real(),
                (tensor.offset() * tensor.dtype.size()) as u64,
            );
            let known = match tensors.len() > FEW {
                true => Some(*homes.entry(storage.id).or_insert(all.storages.len()))
                    .filter(|&home| home < all.storages.len()),
                false => all
                    .storages
                    .iter()
                    .position(|known| Arc::ptr_eq(known, storage)),
            };
            let home = known.unwrap_or_else(|| {
                let (len, element_size) = (storage.memory.len, storage.memory.element_size);
                all.storages.push(storage.clone());
                all.placements.push(Placement {
                    offset,
                    len,
                    element_size,
                });
                all.storages.len() - 1
            });
            all.homes.push(home);
            let is_allocation = storage.usm.is_some().into();
            let small = [
                tensor.dtype as u8,
                tensor.shape().len() as u8,
                tensor.label(),
                is_allocation,
            ];
            let distance = offset.wrapping_sub(all.placements[home].offset);
            all.kind.extend([
                u32::from_le_bytes(small).into(),
                tensor.queue.id(),
                home as u64,
                distance,
            ]);
            all.kind
                .extend(tensor.shape().iter().map(|&len| len as u64));
            all.kind
                .extend(tensor.strides().iter().map(|&stride| stride as u64));
        }
        all
    }
}
