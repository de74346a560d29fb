//! Operations across the lanes of a subgroup.

use std::array::from_fn;

use naga::CollectiveOperation;

use super::mask::Mask;
use super::registers::Registers;
use crate::lanes::{BLOCK, Lane, Op, SUBGROUP};
use crate::program::Reg;
use crate::simd::set_bits;

/// The first lane and the active lanes of each subgroup that has some.
fn subgroups(active: &Mask) -> impl Iterator<Item = (usize, u32)> {
    let blocks = active.blocks();
    let bits = |block| u32::from(active.block(block));
    (blocks.start / 2..blocks.end.div_ceil(2))
        .map(move |index| {
            (
                index * SUBGROUP,
                bits(2 * index) | bits(2 * index + 1) << BLOCK,
            )
        })
        .filter(|&(_, members)| members != 0)
}

fn read<T: Lane>(registers: &Registers, reg: Reg, first: usize) -> [T; SUBGROUP] {
    from_fn(|lane| registers.lane(reg, first + lane))
}

pub(super) fn collective<T: Lane>(
    registers: &mut Registers,
    [dst, src, empty]: [Reg; 3],
    op: &Op,
    kind: CollectiveOperation,
    active: &Mask,
) {
    let empty = registers.lane::<T>(empty, 0);
    for (first, members) in subgroups(active) {
        let values = read::<T>(registers, src, first);
        let results = &mut registers.column::<T>(dst)[first..][..SUBGROUP];
        let mut total = None;
        for lane in set_bits(members) {
            let value = values[lane];
            let combine = |earlier: T| T::from_word((op.scalar)(earlier.word(), value.word(), 0));
            let (before, after) = (total.unwrap_or(empty), total.map_or(value, combine));
            results[lane] = if kind == CollectiveOperation::ExclusiveScan {
                before
            } else {
                after
            };
            total = Some(after);
        }
        if kind == CollectiveOperation::Reduce {
            results.fill(total.unwrap_or(empty));
        }
    }
}

/// What a lane reads from an inactive or absent lane is unspecified, as in WGSL.
pub(super) fn shuffle<T: Lane>(
    registers: &mut Registers,
    [dst, src, lane]: [Reg; 3],
    active: &Mask,
) {
    for (first, _) in subgroups(active) {
        let (values, sources) = (
            read::<T>(registers, src, first),
            read::<u32>(registers, lane, first),
        );
        let results = sources.map(|source| values[source as usize % SUBGROUP]);
        registers.column(dst)[first..][..SUBGROUP].copy_from_slice(&results);
    }
}
