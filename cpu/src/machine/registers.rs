//! The registers of one machine.

use std::ops::{Index, IndexMut};

use super::mask::Mask;
use crate::lanes::{BLOCK, Block, Lane, Op, Register, op};
use crate::program::{Program, Reg};
use crate::simd::{Simd, one_vector_per_iteration};

/// Every method that takes a mask relies on its lanes being below the number that `new` was given.
pub(super) struct Registers {
    registers: Vec<Register>,
    lanes: usize,
    pub simd: Simd,
}

impl Index<Reg> for Registers {
    type Output = Register;

    #[inline(always)]
    fn index(&self, reg: Reg) -> &Register {
        &self.registers[reg.index()]
    }
}

impl IndexMut<Reg> for Registers {
    #[inline(always)]
    fn index_mut(&mut self, reg: Reg) -> &mut Register {
        &mut self.registers[reg.index()]
    }
}

impl Registers {
    /// The bytes between columns. The extra cache line spreads them over the cache's sets.
    pub fn pitch(lanes: usize) -> usize {
        lanes * size_of::<u64>() + align_of::<Block<u64>>()
    }

    /// # Safety
    /// `memory` must hold the program's columns for whole blocks of `lanes`, be aligned like a
    /// block and initialised, and outlive the registers. The program must write no constant.
    pub unsafe fn new(program: &Program, mut memory: *mut u8, lanes: usize, simd: Simd) -> Self {
        let registers = program.registers.iter().map(|&constant| {
            let mut column = std::ptr::null_mut();
            if constant.is_none() {
                (column, memory) = (memory, memory.wrapping_add(Self::pitch(lanes)));
            }
            Register {
                column,
                value: constant.unwrap_or(0),
                uniform: true,
            }
        });
        Self {
            registers: registers.collect(),
            lanes,
            simd,
        }
    }

    /// Makes a register vary, and returns its column for the caller to fill.
    #[inline(always)]
    pub fn column<T: Lane>(&mut self, reg: Reg) -> &mut [T] {
        let (lanes, register) = (self.lanes, &mut self[reg]);
        assert!(!register.column.is_null());
        register.uniform = false;
        // SAFETY: the column has room for that many of any lane type, and only we point at it.
        unsafe { std::slice::from_raw_parts_mut(register.column.cast(), lanes) }
    }

    #[inline(always)]
    pub fn lane<T: Lane>(&self, reg: Reg, lane: usize) -> T {
        let register = &self[reg];
        if register.uniform {
            return T::from_word(register.value);
        }
        assert!(lane < self.lanes);
        // SAFETY: the column has that lane.
        unsafe { register.column.cast::<T>().add(lane).read() }
    }

    #[inline(always)]
    pub fn compute(&mut self, op: &Op, dst: Reg, [a, b, c]: [Reg; 3], active: &Mask) {
        let args @ [a, b, c] = [&self[a], &self[b], &self[c]];
        if a.uniform & b.uniform & c.uniform {
            let value = (op.scalar)(a.value, b.value, c.value);
            self[dst].set_uniform(value);
        } else {
            // SAFETY: `dst` is no constant, and every column has the active blocks.
            unsafe { (op.vector)(self.simd, self[dst].column, args, active.blocks()) };
            self[dst].uniform = false;
        }
    }

    #[inline(always)]
    pub fn copy(&mut self, dst: Reg, src: Reg, wide: bool, active: &Mask) {
        let op = match wide {
            true => op!(|a: u64| -> u64 { a }),
            false => op!(|a: u32| -> u32 { a }),
        };
        match self[src] {
            Register {
                uniform: true,
                value,
                ..
            } => self[dst].set_uniform(value),
            _ => self.compute(op, dst, [src; 3], active),
        }
    }

    #[inline(always)]
    pub fn swap(&mut self, a: Reg, b: Reg) {
        self.registers.swap(a.index(), b.index());
    }

    /// Copies the active lanes, and keeps the others.
    pub fn blend<T: Lane>(&mut self, dst: Reg, src: Reg, active: &Mask) {
        let (old, new, simd) = (self[dst], self[src], self.simd);
        if old.uniform && new.uniform && old.value == new.value {
            return;
        }
        let column = self.column::<T>(dst);
        simd.run(
            #[inline(always)]
            move || {
                if old.uniform {
                    column.fill(T::from_word(old.value));
                }
                let splat = new.splat::<T>();
                let (new, (column, _)) = (new.blocks(&splat), column.as_chunks_mut::<BLOCK>());
                for block in active.blocks() {
                    one_vector_per_iteration();
                    let (old, bits) = (column[block], u32::from(active.block(block)));
                    // SAFETY: every column has the active blocks.
                    let new = unsafe { new.get(block) };
                    column[block] = Block::from_fn(|i| {
                        let keep = (bits >> i & 1).wrapping_sub(1) as i32 as u64;
                        T::from_word(old[i].word() & keep | new[i].word() & !keep)
                    })
                    .0;
                }
            },
        );
    }
}
