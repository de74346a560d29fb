//! The sets of tiles for matrix products. Within a set the smallest comes first.
//!
//! Only the ratios of the times matter. They are those of an H100 or an H200.

use super::{RatedTile, rated};

const SMALLEST: RatedTile = rated([32, 32], [4, 4], 8, [11, 70]);

/// lavapipe 22.3: the larger tile is 2.3 times as fast, but takes 0.6 s more to compile. Its lone
/// time keeps it for products of more than 512 x 512.
pub(super) const QUICK_TO_COMPILE: &[RatedTile] = &[
    rated([32, 32], [4, 4], 4, [11, 11]),
    rated([64, 64], [8, 8], 4, [19, 704]),
];

/// For devices that spill 64 sums an invocation.
pub(super) const FEW_REGISTERS: &[RatedTile] = &[SMALLEST, rated([64, 64], [8, 4], 8, [28, 75])];

/// The largest within 16 KiB of workgroup memory.
pub(super) const LITTLE_MEMORY: &[RatedTile] = &[SMALLEST, rated([64, 128], [8, 8], 8, [50, 90])];

/// The best of 13 tiles at 512^3, at 64 x 64 x 65536, and over the layouts of 2048^3.
pub(super) const WIDE: &[RatedTile] = &[
    rated([32, 32], [4, 4], 16, [10, 40]),
    rated([64, 64], [8, 4], 16, [27, 55]),
    rated([128, 128], [8, 8], 8, [88, 100]),
];

/// With 128 sums an invocation, 4096^3 is 2% faster on an H200.
pub(super) const MANY_REGISTERS: &[RatedTile] =
    &[WIDE[0], WIDE[1], rated([128, 128], [16, 8], 8, [86, 110])];

pub(super) const IN_REGISTERS: [&[RatedTile]; 5] = [
    QUICK_TO_COMPILE,
    FEW_REGISTERS,
    LITTLE_MEMORY,
    WIDE,
    MANY_REGISTERS,
];

const SMALL_MATRICES: &[RatedTile] = &[
    rated([32, 32], [16, 16], 32, [3, 12]),
    rated([64, 64], [32, 32], 32, [7, 14]),
];

const MEDIUM_MATRICES: &[RatedTile] =
    &[SMALL_MATRICES[1], rated([128, 128], [64, 32], 32, [19, 22])];

/// The best of ten tiles at 1024^3 and 4096^3. They need 48 KiB.
pub(super) const LARGE_MATRICES: &[RatedTile] = &[
    rated([64, 64], [32, 32], 64, [6, 10]),
    rated([128, 128], [64, 32], 64, [16, 17]),
    rated([128, 256], [64, 64], 32, [26, 26]),
];

/// A tile's `each` is that of a subgroup here, and its depth is 32 or 64.
pub(super) const ON_MATRICES: [&[RatedTile]; 4] =
    [&[], SMALL_MATRICES, MEDIUM_MATRICES, LARGE_MATRICES];
