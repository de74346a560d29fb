//! Atomic operations.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use super::mask::Mask;
use super::memory::{Cells, Sharing, Window};
use super::registers::Registers;
use crate::lanes::{Lane, Op};
use crate::program::{Location, Reg};

/// An integer that has an atomic form.
pub(super) trait Word: Lane + Eq {
    /// Replaces the value in a cell with what `change` makes of it, which may be tried many times.
    ///
    /// # Safety
    /// The cell must be aligned, readable, and writable if `change` changes it.
    unsafe fn update(cell: *mut Self, sharing: Sharing, change: impl FnMut(Self) -> Self);
}

macro_rules! word {
    ($type:ty, $atomic:ty) => {
        impl Word for $type {
            #[inline(always)]
            unsafe fn update(
                cell: *mut Self,
                sharing: Sharing,
                mut change: impl FnMut(Self) -> Self,
            ) {
                // SAFETY: the caller's promise.
                let cell = unsafe { <$atomic>::from_ptr(cell) };
                let mut changed = |old| Some(change(old)).filter(|&new| new != old);
                if sharing == Sharing::Threads {
                    // An error means only that there was nothing to write.
                    let _ = cell.try_update(Ordering::AcqRel, Ordering::Acquire, changed);
                } else if let Some(new) = changed(cell.load(Ordering::Relaxed)) {
                    cell.store(new, Ordering::Relaxed);
                }
            }
        }
    };
}

word!(u32, AtomicU32);
word!(u64, AtomicU64);

/// Runs an atomic operation for each active lane, in the order of the lanes.
pub(super) fn atomic<T: Word>(
    registers: &mut Registers,
    [dst, a, b]: [Reg; 3],
    op: Option<&Op>,
    window: Window,
    at: Location,
    active: &Mask,
) {
    let cells = Cells::<T>::new(window, at);
    let cell = |offset| {
        cells?
            .get(offset, 0)
            .filter(|cell| cell.addr().is_multiple_of(size_of::<T>()))
    };
    let step = |registers: &mut Registers, lane, old: T| {
        registers.column(dst)[lane] = old;
        let [a, b] = [a, b].map(|reg| registers.lane::<T>(reg, lane).word());
        op.map_or(old, |op| T::from_word((op.scalar)(old.word(), a, b)))
    };
    let offset = registers[at.offset];
    if offset.is_uniform()
        && let Some(cell) = cell(offset.value as u32)
    {
        // All lanes take their turns within one update, which is far cheaper than one each.
        let change = |old: T| match op {
            Some(_) => active
                .lanes()
                .fold(old, |old, lane| step(registers, lane, old)),
            None => {
                registers[dst].set_uniform(old.word());
                old
            }
        };
        // SAFETY: the cell is aligned and within the window.
        return unsafe { T::update(cell, window.sharing, change) };
    }
    active
        .lanes()
        .for_each(|lane| match cell(registers.lane(at.offset, lane)) {
            // SAFETY: as above.
            Some(cell) => unsafe {
                T::update(cell, window.sharing, |old| step(registers, lane, old))
            },
            None => registers.column(dst)[lane] = T::from_word(0),
        });
}
