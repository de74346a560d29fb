//! Loads, stores and atomics. Every one is checked against its region here.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use super::mask::{Mask, WHOLE_BLOCK, set_bits};
use super::registers::Registers;
use crate::lanes::{BLOCK, Block, Lane, Op};
use crate::program::{Location, Reg};
use crate::simd::one_vector_per_iteration;

/// The memory of a region during a dispatch. It is below 4 GiB, and writable if the code writes it.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub start: *mut u8,
    pub len: usize,
    pub sharing: Sharing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sharing {
    /// One copy of `len` bytes for each of that many lanes.
    Lanes(usize),
    /// No other thread writes it.
    Thread,
    Threads,
}

/// Where the lanes find a `T` at one [`Location`].
#[derive(Clone, Copy)]
struct Cells<T> {
    first: *mut T,
    /// The largest offset at which a `T` fits.
    limit: u32,
    /// The number of interleaved copies, and 1 if the lanes have one each or else 0.
    copies: usize,
    per_lane: usize,
}

impl<T> Cells<T> {
    const WIDTH: u32 = size_of::<T>() as u32;

    /// `None` if no offset fits.
    #[inline(always)]
    fn new(window: Window, at: Location) -> Option<Self> {
        let limit = window.len.checked_sub(at.plus as usize + size_of::<T>())? as u32;
        let (copies, per_lane) = match window.sharing {
            Sharing::Lanes(lanes) => (lanes, 1),
            _ => (1, 0),
        };
        let first = window.start.wrapping_add(at.plus as usize * copies).cast();
        Some(Self {
            first,
            limit,
            copies,
            per_lane,
        })
    }

    #[inline(always)]
    fn unchecked(self, offset: u32, lane: usize) -> *mut T {
        self.first
            .wrapping_byte_add(offset as usize * self.copies)
            .wrapping_add(lane * self.per_lane)
    }

    #[inline(always)]
    fn get(self, offset: u32, lane: usize) -> Option<*mut T> {
        (offset <= self.limit).then(|| self.unchecked(offset, lane))
    }

    /// The cells of a block of lanes, if they are adjacent and in range.
    #[inline(always)]
    fn run(self, offsets: &[u32; BLOCK], block: usize) -> Option<*mut [T; BLOCK]> {
        let step = if self.per_lane == 0 { Self::WIDTH } else { 0 };
        let adjacent = is_sequence(offsets, step) && offsets[0] <= offsets[BLOCK - 1];
        let fits = adjacent && offsets[BLOCK - 1] <= self.limit;
        fits.then(|| self.unchecked(offsets[0], block * BLOCK).cast())
    }

    #[inline(always)]
    fn all_fit(self, offsets: &[u32; BLOCK]) -> bool {
        offsets.iter().fold(0, |most, &offset| offset.max(most)) <= self.limit
    }
}

#[inline(always)]
fn is_sequence(offsets: &[u32; BLOCK], step: u32) -> bool {
    let mut differences = 0;
    for (lane, offset) in (0..).zip(offsets) {
        differences |= offset ^ offsets[0].wrapping_add(lane * step);
    }
    differences == 0
}

/// Reads a `T` for each active lane into a register of `R`s. A read out of range gives zero.
#[inline(always)]
pub(super) fn load<T: Lane, R: Lane>(
    registers: &mut Registers,
    dst: Reg,
    window: Window,
    at: Location,
    active: &Mask,
) {
    let offset = registers[at.offset];
    match Cells::<T>::new(window, at) {
        None => registers[dst].set_uniform(0),
        Some(cells) if offset.uniform && cells.per_lane == 0 => {
            // SAFETY: the cell is within the window.
            let read = |cell: *mut T| unsafe { cell.read_unaligned().word() };
            registers[dst].set_uniform(cells.get(offset.value as u32, 0).map_or(0, read));
        }
        Some(cells) => gather::<T, R>(registers, dst, cells, at.offset, active),
    }
}

fn gather<T: Lane, R: Lane>(
    registers: &mut Registers,
    dst: Reg,
    cells: Cells<T>,
    offset: Reg,
    active: &Mask,
) {
    let (offset, simd) = (registers[offset], registers.simd);
    let (column, _) = registers.column::<R>(dst).as_chunks_mut::<BLOCK>();
    let widen = |value: T| R::from_word(value.word());
    simd.run(
        #[inline(always)]
        move || {
            let splat = offset.splat::<u32>();
            let offsets = offset.blocks(&splat);
            for block in active.blocks() {
                one_vector_per_iteration();
                let (bits, values) = (active.block(block), &mut column[block]);
                // SAFETY: every column has the active blocks, and each cell is checked to be in range.
                unsafe {
                    let offsets = offsets.get(block);
                    if bits == WHOLE_BLOCK {
                        if let Some(run) = cells.run(&offsets, block) {
                            let run = run.read_unaligned();
                            *values = Block::from_fn(|i| widen(run[i])).0;
                            continue;
                        }
                        if cells.per_lane == 0 && cells.all_fit(&offsets) {
                            let read = |i: usize| {
                                widen(cells.first.byte_add(offsets[i] as usize).read_unaligned())
                            };
                            *values = if is_sequence(&offsets, 0) {
                                [read(0); BLOCK]
                            } else {
                                Block::from_fn(read).0
                            };
                            continue;
                        }
                    }
                    for i in set_bits(bits.into()) {
                        let cell = cells.get(offsets[i], block * BLOCK + i);
                        values[i] =
                            cell.map_or(R::from_word(0), |cell| widen(cell.read_unaligned()));
                    }
                }
            }
        },
    );
}

/// Writes a `T` for each active lane, in the order of the lanes. A write out of range is dropped.
pub(super) fn store<T: Lane, R: Lane>(
    registers: &Registers,
    src: Reg,
    window: Window,
    at: Location,
    active: &Mask,
) {
    let Some(cells) = Cells::<T>::new(window, at) else {
        return;
    };
    let (offset, src) = (&registers[at.offset], &registers[src]);
    let narrow = |value: R| T::from_word(value.word());
    let mut blocks = active.blocks();
    if offset.uniform && cells.per_lane == 0 {
        blocks.start = blocks.end - 1;
    }
    registers.simd.run(
        #[inline(always)]
        move || {
            let splats = (offset.splat::<u32>(), src.splat::<R>());
            let (offsets, values) = (offset.blocks(&splats.0), src.blocks(&splats.1));
            for block in blocks {
                one_vector_per_iteration();
                let bits = active.block(block);
                // SAFETY: every column has the active blocks, and each cell is checked to be in range.
                unsafe {
                    let (offsets, values) = (offsets.get(block), values.get(block));
                    if bits == WHOLE_BLOCK {
                        if let Some(run) = cells.run(&offsets, block) {
                            run.write_unaligned(Block::from_fn(|i| narrow(values[i])).0);
                            continue;
                        }
                        if cells.per_lane == 0 && cells.all_fit(&offsets) {
                            for (offset, value) in offsets.into_iter().zip(values) {
                                cells
                                    .first
                                    .byte_add(offset as usize)
                                    .write_unaligned(narrow(value));
                            }
                            continue;
                        }
                    }
                    for i in set_bits(bits.into()) {
                        if let Some(cell) = cells.get(offsets[i], block * BLOCK + i) {
                            cell.write_unaligned(narrow(values[i]));
                        }
                    }
                }
            }
        },
    );
}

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
    if offset.uniform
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
