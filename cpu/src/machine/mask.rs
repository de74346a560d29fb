//! Sets of lanes.

use std::ops::Range;

use crate::lanes::{BLOCK, Block, MAX_LANES};
use crate::simd::{Simd, set_bits};

/// The bits of a block whose lanes are all in the set.
pub(super) const WHOLE_BLOCK: u16 = u16::MAX;

#[derive(Clone, Copy)]
pub(super) struct Mask {
    /// One bit for each lane. Stale while the set is empty.
    bits: [u16; MAX_LANES / BLOCK],
    /// The blocks from the first lane to the last.
    start: u16,
    end: u16,
    count: u32,
}

impl Mask {
    pub const EMPTY: Self = Self {
        bits: [0; _],
        start: 0,
        end: 0,
        count: 0,
    };

    /// The lanes below `count`.
    pub fn first(count: usize) -> Self {
        let mut mask = Self {
            end: count.div_ceil(BLOCK) as u16,
            count: count as u32,
            ..Self::EMPTY
        };
        mask.bits[..count / BLOCK].fill(WHOLE_BLOCK);
        if !count.is_multiple_of(BLOCK) {
            mask.bits[count / BLOCK] = (1 << (count % BLOCK)) - 1;
        }
        mask
    }

    #[inline(always)]
    pub fn count(&self) -> u32 {
        self.count
    }

    #[inline(always)]
    pub fn blocks(&self) -> Range<usize> {
        self.start.into()..self.end.into()
    }

    /// The lanes of [`Self::blocks`].
    #[inline(always)]
    pub fn span(&self) -> Range<usize> {
        usize::from(self.start) * BLOCK..usize::from(self.end) * BLOCK
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.count = 0;
    }

    #[inline(always)]
    pub fn block(&self, block: usize) -> u16 {
        self.bits[block % self.bits.len()]
    }

    /// The lanes of a set that is not empty, in order.
    pub fn lanes(&self) -> impl Iterator<Item = usize> {
        self.blocks()
            .flat_map(|block| set_bits(self.block(block).into()).map(move |i| block * BLOCK + i))
    }

    /// Moves every lane of `other`, which has none of ours, here.
    #[inline(always)]
    pub fn absorb(&mut self, other: &mut Self) {
        if other.count == 0 {
            return;
        }
        if self.count == 0 {
            *self = *other;
        } else {
            self.bits = std::array::from_fn(|i| self.bits[i] | other.bits[i]);
            (self.start, self.end) = (self.start.min(other.start), self.end.max(other.end));
            self.count += other.count;
        }
        other.count = 0;
    }

    /// Takes out the lanes whose condition equals `when`.
    ///
    /// # Safety
    /// `conditions` must be a column that has all our blocks.
    pub unsafe fn split(&mut self, simd: Simd, conditions: *const Block<u32>, when: bool) -> Self {
        let mut taken = Self {
            start: self.start,
            end: self.end,
            ..Self::EMPTY
        };
        let flip = if when { WHOLE_BLOCK } else { 0 };
        let (blocks, ours, theirs) = (self.blocks(), &mut self.bits, &mut taken.bits);
        taken.count = simd.specialize(
            #[inline(always)]
            move |simd| {
                let mut count = 0;
                for block in blocks {
                    // SAFETY: the caller's promise.
                    let unset = simd.in_sequence(unsafe { &(*conditions.add(block)).0 }, 0, 0);
                    theirs[block] = (unset ^ flip) & ours[block];
                    ours[block] ^= theirs[block];
                    count += theirs[block].count_ones();
                }
                count
            },
        );
        self.count -= taken.count;
        self.trim();
        taken.trim();
        taken
    }

    fn trim(&mut self) {
        if self.count > 0 {
            while self.block(self.start.into()) == 0 {
                self.start += 1;
            }
            while self.block(usize::from(self.end) - 1) == 0 {
                self.end -= 1;
            }
        }
    }
}
