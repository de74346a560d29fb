//! Tile sizes and thresholds for each family of devices.

mod choices;
mod tiles;

pub use choices::{Choice, Knob, Tuned};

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
    /// For elements of up to eight bytes.
    pub side: u16,
}

/// The single-pass scan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Chain {
    /// Its items are quads of elements, an even number. It holds at least the largest subgroup.
    pub block: Block,
    /// The distance between the statuses of tiles, at least 16. Those that share a cache line
    /// slow each other down.
    pub slot_bytes: u16,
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

/// A tile, and the nanoseconds that one step along k takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct RatedTile {
    pub tile: Tile,
    /// For each workgroup on a core that has several.
    pub shared_time: u64,
    /// When it has a core to itself, and so waits for memory.
    pub lone_time: u64,
}

const fn block(threads: u16, items: u16) -> Block {
    Block { threads, items }
}

const fn rated(size: [u16; 2], each: [u16; 2], depth: u16, times: [u64; 2]) -> RatedTile {
    RatedTile {
        tile: Tile { size, each, depth },
        shared_time: times[0],
        lone_time: times[1],
    }
}

/// All that is tuned for one family of devices.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Tuning {
    /// The most [`cost`](crate::Dispatch::cost) in one dispatch.
    pub max_dispatch_cost: u64,
    pub fill: Block,
    pub copy: Block,
    /// For fill and copy when the buffers are larger than `huge_bytes` together.
    pub huge: Block,
    pub huge_bytes: u64,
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
    /// A tile of the radix sort: 32 to 256 threads, with at least eight items each.
    pub sort: Block,
    /// The smallest comes first, and serves every type.
    pub tiles: &'static [RatedTile],
    /// For `f16` on cooperative matrices. Some drivers offer those without the hardware, so there
    /// are none until they have been measured.
    pub matrix_tiles: &'static [RatedTile],
    /// The tiles of a convolution, as output channels by pixels. The first serves every type.
    /// Each has at least as many vectors in a panel of pixels as it has invocations.
    pub convolution_tiles: &'static [RatedTile],
    /// The steps along k that starting and finishing a tile are worth.
    pub tile_overhead_steps: u64,
    /// The nanoseconds that the second dispatch of a split product adds.
    pub split_time: u64,
    /// The partial results that a split product writes and sums in a nanosecond.
    pub partials_per_ns: u64,
}

/// Within the least limits of WebGPU. It is scaled down from [`NVIDIA`], and measured on no GPU.
const PORTABLE: Tuning = Tuning {
    // 2^35 operations: a third of a second at 100 GFLOP/s.
    max_dispatch_cost: 1 << 31,
    fill: block(256, 2),
    copy: block(256, 1),
    huge: block(256, 4),
    huge_bytes: 4 << 30,
    strided: block(256, 4),
    transpose: Square {
        threads: 128,
        side: 32,
    },
    cores: 32,
    busy_groups: 256,
    scan_lines: block(256, 2),
    scan_serial_rounds: 4,
    scan_chain: Chain {
        block: block(256, 4),
        slot_bytes: 64,
        max_polls: 64,
        takes_tickets: true,
    },
    dot: block(256, 8),
    sort: block(128, 8),
    tiles: tiles::LITTLE_MEMORY,
    matrix_tiles: &[],
    convolution_tiles: &[
        rated([32, 32], [4, 4], 8, [14, 70]),
        rated([64, 64], [8, 4], 8, [32, 80]),
    ],
    tile_overhead_steps: 16,
    split_time: 4000,
    partials_per_ns: 200,
};

/// Small kernels, because on a CPU compiling them takes longer than most uses of them.
const SOFTWARE: Tuning = Tuning {
    huge_bytes: u64::MAX,
    strided: block(256, 1),
    transpose: Square {
        threads: 256,
        side: 32,
    },
    cores: 4,
    busy_groups: 8,
    scan_lines: block(64, 1),
    scan_chain: Chain {
        block: block(128, 2),
        slot_bytes: 16,
        max_polls: 4,
        takes_tickets: true,
    },
    dot: block(64, 2),
    tiles: tiles::QUICK_TO_COMPILE,
    convolution_tiles: &[rated([32, 32], [4, 4], 8, [11, 11])],
    ..PORTABLE
};

/// From sweeps under Vulkan, with 1 GiB of 32-bit elements or with `f32` products. The times are
/// the device's own.
const NVIDIA: Tuning = Tuning {
    // 2^38 operations: half a second on the slowest cards, and still several waves on an H100.
    max_dispatch_cost: 1 << 34,
    // H200: 245 us; any shape from 256 x 1 to 1024 x 8 is within 2%.
    fill: block(256, 2),
    // H200: 502 us, against 515 us with 4 items.
    copy: block(256, 1),
    // H100, 10 GiB: a fill takes 3.4 ms and a copy 7.2 ms, against 4.6 and 8.1 ms with 1 item.
    huge: block(256, 8),
    // H200: 548 us at 16384^2, against 613 us with 256 threads.
    transpose: Square {
        threads: 128,
        side: 32,
    },
    // H100 and H200.
    cores: 132,
    // H200: 1 x 4096 x 4096 takes twice as long with 128.
    busy_groups: 512,
    // H200: 1 item suits long rows better and 4 suit columns, by 25% and 10%.
    scan_lines: block(256, 2),
    // H100: 764 us, against 806 us with slots of 32 bytes. On an H200 slots of 8 bytes cost 20%
    // more than those, and tickets 3%.
    scan_chain: Chain {
        block: block(384, 8),
        slot_bytes: 128,
        max_polls: 256,
        takes_tickets: false,
    },
    // H200: 2^26 keys take 2.7 ms, against 3.1 ms with 16 items and 2.8 ms with 32.
    sort: block(256, 28),
    tiles: tiles::MANY_REGISTERS,
    matrix_tiles: tiles::LARGE_MATRICES,
    // H100: fitted to the layers of resnet18 and U2-Net, where these six of 18 tiles come within 4%
    // of the best for each layer.
    convolution_tiles: &[
        rated([32, 32], [4, 4], 16, [11, 24]),
        rated([16, 128], [4, 4], 8, [21, 32]),
        rated([32, 128], [8, 4], 8, [30, 41]),
        rated([64, 64], [8, 4], 8, [27, 39]),
        rated([64, 128], [16, 4], 8, [50, 61]),
        rated([128, 64], [16, 4], 8, [49, 61]),
    ],
    // H100: fitted to products with 1, 2 and 4 chunks.
    partials_per_ns: 1000,
    ..PORTABLE
};

/// From the design of the cards, and measured on none: as many registers as NVIDIA's, and a middling
/// number of compute units.
const AMD: Tuning = Tuning {
    max_dispatch_cost: 1 << 32,
    cores: 60,
    busy_groups: 512,
    tiles: tiles::WIDE,
    ..PORTABLE
};

/// Likewise. Most are integrated, and an invocation has 64 registers in a subgroup of 16.
const INTEL: Tuning = Tuning {
    cores: 16,
    busy_groups: 128,
    tiles: tiles::FEW_REGISTERS,
    ..PORTABLE
};

/// Likewise. A workgroup that is waited for may not be running, so the scan soon does without it.
const APPLE: Tuning = Tuning {
    cores: 16,
    scan_chain: Chain {
        max_polls: 4,
        ..PORTABLE.scan_chain
    },
    ..PORTABLE
};

/// The table for the family of `target`.
fn defaults(target: &Target) -> &'static Tuning {
    let has_kib = |kib: u32| target.max_workgroup_bytes >= kib << 10;
    let threads = target.max_invocations.min(target.max_workgroup_size[0]);
    match target.vendor {
        Vendor::Nvidia if threads >= 1024 && has_kib(48) => &NVIDIA,
        Vendor::Amd if has_kib(32) => &AMD,
        Vendor::Intel => &INTEL,
        Vendor::Apple => &APPLE,
        Vendor::Software => &SOFTWARE,
        _ => &PORTABLE,
    }
}

/// The table for `target`.
#[inline]
pub(super) fn of(target: &Target) -> &Tuning {
    (target.tuned.table.as_deref()).unwrap_or_else(|| defaults(target))
}
