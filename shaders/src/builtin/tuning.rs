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

/// The single-pass scan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Chain {
    /// Its items are quads of elements, an even number. It holds at least the largest subgroup.
    pub block: Block,
    /// How often to inspect a silent tile before reducing it again.
    pub max_polls: u16,
    /// Whether tiles are handed out by a counter. Without one the scan is still right, but fast
    /// only if workgroups start in order.
    pub takes_tickets: bool,
}

/// A tile of a matrix product.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Tile {
    /// The rows and columns of a workgroup.
    pub size: [u16; 2],
    /// The rows and columns of an invocation: multiples of four.
    pub each: [u16; 2],
    /// The length of k in workgroup memory at a time: a multiple of four.
    pub depth: u16,
}

impl Tile {
    pub fn threads(self) -> u16 {
        self.size[0] / self.each[0] * (self.size[1] / self.each[1])
    }

    pub fn area(self) -> u64 {
        u64::from(self.size[0]) * u64::from(self.size[1])
    }

    /// The tiles that cover an `m` by `n` matrix.
    pub fn count(self, m: u64, n: u64) -> u64 {
        m.div_ceil(self.size[0].into()) * n.div_ceil(self.size[1].into())
    }
}

/// A tile and how fast it runs.
#[derive(Clone, Copy, Debug)]
pub(super) struct RatedTile {
    pub tile: Tile,
    /// Its share of the peak rate when the device is full.
    pub speed: f32,
}

const fn rated(size: [u16; 2], each: [u16; 2], depth: u16, speed: f32) -> RatedTile {
    RatedTile {
        tile: Tile { size, each, depth },
        speed,
    }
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
    /// The processors among which workgroups are shared.
    pub cores: u64,
    /// The workgroups that keep memory busy.
    pub busy_groups: u64,
    /// The portable scan. Its items are quads of elements.
    pub scan_lines: Block,
    /// The rounds that it makes along a line rather than spend more dispatches.
    pub scan_serial_rounds: u64,
    pub scan_chain: Chain,
    pub dot: Block,
    /// The smallest comes first, and serves every type.
    pub tiles: &'static [RatedTile],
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
    cores: 32,
    busy_groups: 256,
    scan_lines: Block {
        threads: 256,
        items: 2,
    },
    scan_serial_rounds: 4,
    scan_chain: Chain {
        block: Block {
            threads: 256,
            items: 4,
        },
        max_polls: 64,
        takes_tickets: true,
    },
    dot: Block {
        threads: 256,
        items: 8,
    },
    tiles: &[
        rated([32, 32], [4, 4], 8, 0.4),
        rated([64, 128], [8, 8], 8, 0.7),
    ],
};

const SOFTWARE: Tuning = Tuning {
    strided: Block {
        threads: 256,
        items: 1,
    },
    cores: 4,
    busy_groups: 8,
    scan_lines: Block {
        threads: 64,
        items: 1,
    },
    scan_chain: Chain {
        block: Block {
            threads: 128,
            items: 2,
        },
        max_polls: 4,
        takes_tickets: true,
    },
    dot: Block {
        threads: 64,
        items: 2,
    },
    tiles: &[rated([32, 32], [4, 4], 4, 0.4)],
    ..PORTABLE
};

const NVIDIA: Tuning = Tuning {
    max_dispatch_cost: 1 << 34,
    cores: 132,
    busy_groups: 512,
    scan_chain: Chain {
        block: Block {
            threads: 256,
            items: 8,
        },
        max_polls: 256,
        takes_tickets: false,
    },
    tiles: &[
        rated([32, 32], [4, 4], 8, 0.4),
        rated([64, 64], [8, 4], 16, 0.6),
        rated([128, 128], [8, 16], 8, 0.75),
    ],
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
