//! Loads and stores. Every one is checked against its region here.

use super::mask::{Mask, WHOLE_BLOCK};
use super::registers::Registers;
use crate::lanes::{BLOCK, Block, Form, Lane, Register};
use crate::program::{Location, Reg};
use crate::simd::{Simd, one_vector_per_iteration, set_bits};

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
pub(super) struct Cells<T> {
    first: *mut T,
    /// The largest offset at which a `T` fits.
    limit: u32,
    /// The number of interleaved copies, and 1 if the lanes have one each or else 0.
    copies: usize,
    per_lane: usize,
}

/// How the cells of the active lanes of a block lie. But for the last, all of them are in range.
enum Pattern<T> {
    /// Where the first lane's cell would be, which may be out of range if that lane is inactive.
    Adjacent(*mut [T; BLOCK]),
    Same(*mut T),
    /// Every lane is active, and the memory is not private.
    Scattered,
    Irregular,
}

impl<T> Cells<T> {
    /// `None` if no offset fits.
    #[inline(always)]
    pub fn new(window: Window, at: Location) -> Option<Self> {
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
    pub fn get(&self, offset: u32, lane: usize) -> Option<*mut T> {
        let copies = self.first.wrapping_byte_add(offset as usize * self.copies);
        (offset <= self.limit).then(|| copies.wrapping_add(lane * self.per_lane))
    }

    /// The first cell, if the active lanes have no gaps and their cells are adjacent and in range.
    #[inline(always)]
    fn run(&self, offset: &Register, active: &Mask) -> Option<*mut T> {
        let (lanes, step) = (active.span(), size_of::<T>() * (1 - self.per_lane));
        if offset.form == Form::Column
            || offset.step as usize != step
            || lanes.len() != active.count() as usize
        {
            return None;
        }
        let first = offset.ramp_at(lanes.start) as u32;
        let last = u64::from(first) + (step * (lanes.len() - 1)) as u64;
        self.get(first, lanes.start)
            .filter(|_| last <= self.limit.into())
    }

    #[inline(always)]
    fn pattern(&self, simd: Simd, offsets: &[u32; BLOCK], lanes: u16, block: usize) -> Pattern<T> {
        // The usual case gets a copy of its own, with much of the work folded away.
        if lanes == WHOLE_BLOCK && self.per_lane == 0 {
            let shared = Self {
                copies: 1,
                per_lane: 0,
                ..*self
            };
            return shared.classify(simd, offsets, WHOLE_BLOCK, block);
        }
        self.classify(simd, offsets, lanes, block)
    }

    #[inline(always)]
    fn classify(&self, simd: Simd, offsets: &[u32; BLOCK], lanes: u16, block: usize) -> Pattern<T> {
        let (low, Some(high)) = (lanes.trailing_zeros(), lanes.checked_ilog2()) else {
            return Pattern::Irregular;
        };
        let (first, last) = (
            offsets[low as usize % BLOCK],
            offsets[high as usize % BLOCK],
        );
        let cell = self.get(first, block * BLOCK + low as usize);
        let (Some(cell), true) = (cell, last <= self.limit) else {
            return Pattern::Irregular;
        };
        let adjacent = Pattern::Adjacent(cell.wrapping_sub(low as usize).cast());
        let (step, private) = (size_of::<T>() as u32, self.per_lane != 0);
        if first < last && !private {
            if simd.in_sequence(offsets, first.wrapping_sub(low * step), step) & lanes == lanes {
                return adjacent;
            }
        } else if simd.in_sequence(offsets, first, 0) & lanes == lanes {
            return if private {
                adjacent
            } else {
                Pattern::Same(cell)
            };
        }
        if !private
            && lanes == WHOLE_BLOCK
            && offsets.iter().fold(0, |a, &b| b.max(a)) <= self.limit
        {
            return Pattern::Scattered;
        }
        Pattern::Irregular
    }
}

/// Reads `N` adjacent `T`s for each active lane into registers of `R`s. A read out of range gives
/// zeros. In private memory, `N` must be one.
#[inline(always)]
pub(super) fn load<T: Lane, R: Lane, const N: usize>(
    registers: &mut Registers,
    dst: [Reg; N],
    window: Window,
    at: Location,
    active: &Mask,
) {
    let offset = registers[at.offset];
    let cell = match Cells::<[T; N]>::new(window, at) {
        None => None,
        Some(cells) if offset.is_uniform() && cells.per_lane == 0 => {
            cells.get(offset.value as u32, 0)
        }
        Some(cells) => return gather::<T, R, N>(registers, dst, cells, at.offset, active),
    };
    for (component, dst) in dst.into_iter().enumerate() {
        // SAFETY: the cell is within the window.
        let value = cell.map(|cell| unsafe { cell.read_unaligned() }[component]);
        registers[dst].set_uniform(value.map_or(0, T::word));
    }
}

fn gather<T: Lane, R: Lane, const N: usize>(
    registers: &mut Registers,
    dst: [Reg; N],
    cells: Cells<[T; N]>,
    offset: Reg,
    active: &Mask,
) {
    assert!(N == 1 || cells.per_lane == 0);
    if size_of::<[T; N]>() == size_of::<R>()
        && let Some(run) = cells.run(&registers[offset], active)
    {
        let (blocks, run) = (active.blocks(), run.cast::<[R; BLOCK]>());
        let column = registers.output::<R>(dst[0]).wrapping_add(blocks.start);
        // SAFETY: the column has the active blocks, and their cells are in range.
        return unsafe {
            registers
                .simd
                .copy_stream(column.cast(), run, blocks.len(), run)
        };
    }
    let (offset, simd) = (registers.readable(offset), registers.simd);
    let columns = dst.map(|dst| registers.output::<R>(dst));
    let widen = |value: T| R::from_word(value.word());
    simd.specialize(
        #[inline(always)]
        move |simd| {
            let (splat, cells) = (offset.splat::<u32>(), cells);
            let offsets = offset.blocks(&splat);
            for block in active.blocks() {
                one_vector_per_iteration();
                // SAFETY: every column has the active blocks, and each cell is checked to be in range.
                unsafe {
                    let (offsets, lanes) = (offsets.get(block), active.block(block));
                    let set = |lane: usize, cell: [T; N]| {
                        for (column, value) in columns.iter().zip(cell) {
                            (*column.add(block)).0[lane] = widen(value);
                        }
                    };
                    match cells.pattern(simd, offsets, lanes, block) {
                        Pattern::Adjacent(run) if lanes == WHOLE_BLOCK => {
                            let run = run.read_unaligned();
                            for (c, column) in columns.iter().enumerate() {
                                column
                                    .add(block)
                                    .write(Block::from_fn(|lane| widen(run[lane][c])));
                            }
                        }
                        Pattern::Adjacent(run) if size_of::<[T; N]>() == size_of::<R>() => {
                            simd.copy_lanes::<R>(columns[0].add(block).cast(), run.cast(), lanes);
                        }
                        Pattern::Same(cell) => {
                            for (column, value) in columns.iter().zip(cell.read_unaligned()) {
                                column.add(block).write(Block([widen(value); BLOCK]));
                            }
                        }
                        Pattern::Scattered => {
                            for (lane, &offset) in offsets.iter().enumerate() {
                                set(lane, cells.first.byte_add(offset as usize).read_unaligned());
                            }
                        }
                        _ => {
                            for lane in set_bits(lanes.into()) {
                                let cell = cells.get(offsets[lane], block * BLOCK + lane);
                                set(
                                    lane,
                                    cell.map_or([T::from_word(0); N], |cell| cell.read_unaligned()),
                                );
                            }
                        }
                    }
                }
            }
        },
    );
}

/// Writes `N` adjacent `T`s for each active lane, in the order of the lanes. A write out of range
/// is dropped. In private memory, `N` must be one.
pub(super) fn store<T: Lane, R: Lane, const N: usize>(
    registers: &mut Registers,
    src: [Reg; N],
    window: Window,
    at: Location,
    active: &Mask,
) {
    let Some(cells) = Cells::<[T; N]>::new(window, at) else {
        return;
    };
    assert!(N == 1 || cells.per_lane == 0);
    let src = src.map(|src| registers.readable(src));
    if size_of::<[T; N]>() == size_of::<R>()
        && !src[0].is_uniform()
        && let Some(run) = cells.run(&registers[at.offset], active)
    {
        let (blocks, run) = (active.blocks(), run.cast::<[R; BLOCK]>());
        let column = src[0]
            .column
            .cast::<[R; BLOCK]>()
            .wrapping_add(blocks.start);
        // SAFETY: the column has the active blocks, and their cells are in range.
        return unsafe { registers.simd.copy_stream(run, column, blocks.len(), run) };
    }
    let offset = registers.readable(at.offset);
    let mut blocks = active.blocks();
    if offset.is_uniform() && cells.per_lane == 0 {
        blocks.start = blocks.end - 1;
    }
    registers.simd.specialize(
        #[inline(always)]
        move |simd| {
            let (splat, cells) = (offset.splat::<u32>(), cells);
            let mut splats = [src[0].splat::<R>(); N];
            for (splat, src) in splats.iter_mut().zip(src) {
                *splat = src.splat();
            }
            let offsets = offset.blocks(&splat);
            let columns: [_; N] = std::array::from_fn(|c| src[c].blocks(&splats[c]));
            for block in blocks {
                one_vector_per_iteration();
                // SAFETY: every column has the active blocks, and each cell is checked to be in range.
                unsafe {
                    let (offsets, lanes) = (offsets.get(block), active.block(block));
                    let value = |lane: usize| {
                        let mut cell = [T::from_word(0); N];
                        for (value, column) in cell.iter_mut().zip(&columns) {
                            *value = T::from_word(column.get(block)[lane].word());
                        }
                        cell
                    };
                    match cells.pattern(simd, offsets, lanes, block) {
                        Pattern::Adjacent(run) if lanes == WHOLE_BLOCK => {
                            let mut values = [[T::from_word(0); N]; BLOCK];
                            for (lane, cell) in values.iter_mut().enumerate() {
                                *cell = value(lane);
                            }
                            run.write_unaligned(values);
                        }
                        Pattern::Adjacent(run) if size_of::<[T; N]>() == size_of::<R>() => {
                            simd.copy_lanes::<R>(run.cast(), columns[0].get(block).as_ptr(), lanes);
                        }
                        Pattern::Same(cell) => cell.write_unaligned(value(lanes.ilog2() as usize)),
                        Pattern::Scattered => {
                            for (lane, &offset) in offsets.iter().enumerate() {
                                cells
                                    .first
                                    .byte_add(offset as usize)
                                    .write_unaligned(value(lane));
                            }
                        }
                        _ => {
                            for lane in set_bits(lanes.into()) {
                                if let Some(cell) = cells.get(offsets[lane], block * BLOCK + lane) {
                                    cell.write_unaligned(value(lane));
                                }
                            }
                        }
                    }
                }
            }
        },
    );
}
