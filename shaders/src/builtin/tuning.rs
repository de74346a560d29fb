//! Tile sizes and thresholds for each family of devices.

use crate::{Target, Vendor};

/// The shape of a workgroup that streams through memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Block {
    pub threads: u16,
    /// The accesses that each invocation makes.
    pub items: u16,
}

impl Block {
    /// The accesses that the workgroup makes.
    pub fn span(self) -> u64 {
        u64::from(self.threads) * u64::from(self.items)
    }
}

/// A square tile of a transposing copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Square {
    pub threads: u16,
    /// The side for elements of up to four bytes.
    pub side: u16,
}

/// All that is tuned for one family of devices.
#[derive(Clone, Debug)]
pub(super) struct Tuning {
    /// The most [`cost`](crate::Dispatch::cost) in one dispatch.
    pub max_dispatch_cost: u64,
    pub fill: Block,
    pub copy: Block,
    pub strided: Block,
    pub transpose: Square,
}

const PORTABLE: Tuning = Tuning {
    max_dispatch_cost: 1 << 31,
    fill: Block {
        threads: 256,
        items: 2,
    },
    copy: Block {
        threads: 256,
        items: 1,
    },
    strided: Block {
        threads: 256,
        items: 4,
    },
    transpose: Square {
        threads: 256,
        side: 32,
    },
};

const SOFTWARE: Tuning = Tuning {
    strided: Block {
        threads: 256,
        items: 1,
    },
    ..PORTABLE
};

const NVIDIA: Tuning = Tuning {
    max_dispatch_cost: 1 << 34,
    ..PORTABLE
};

/// The table for `target`.
pub(super) fn of(target: &Target) -> &'static Tuning {
    let is_roomy = target.max_invocations.min(target.max_workgroup_size[0]) >= 1024
        && target.max_workgroup_bytes >= 48 << 10;
    match target.vendor {
        Vendor::Nvidia if is_roomy => &NVIDIA,
        Vendor::Software => &SOFTWARE,
        _ => &PORTABLE,
    }
}
