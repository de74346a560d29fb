//! The registers of one machine.

use std::hint::{black_box, select_unpredictable};
use std::ops::{Index, IndexMut};

use super::mask::Mask;
use super::ramp;
use crate::lanes::{BLOCK, Block, Form, Lane, Op, Register, op};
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
    /// The bytes between columns. The extra cache lines keep them from looking alike to the cache.
    pub fn pitch(lanes: usize) -> usize {
        lanes * size_of::<u64>() + 9 * align_of::<Block<u64>>()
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
                step: 0,
                form: Form::Uniform,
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
        register.form = Form::Column;
        // SAFETY: the column has room for that many of any lane type, and only we point at it.
        unsafe { std::slice::from_raw_parts_mut(register.column.cast(), lanes) }
    }

    /// Like [`Self::column`], for several columns at once.
    #[inline(always)]
    pub fn output<T: Lane>(&mut self, reg: Reg) -> *mut Block<T> {
        self.column::<T>(reg).as_mut_ptr().cast()
    }

    #[inline(always)]
    pub fn lane<T: Lane>(&self, reg: Reg, lane: usize) -> T {
        let register = &self[reg];
        match register.form {
            Form::Uniform => return T::from_word(register.value),
            Form::Ramp => return T::from_word(register.ramp_at(lane)),
            Form::FilledRamp | Form::Column => {}
        }
        assert!(lane < self.lanes);
        // SAFETY: the column has that lane.
        unsafe { register.column.cast::<T>().add(lane).read() }
    }

    /// Returns a register in a form that [`Register::blocks`] can read.
    #[inline(always)]
    pub fn readable(&mut self, reg: Reg) -> Register {
        if self[reg].form == Form::Ramp {
            self.fill_ramp(reg);
        }
        self[reg]
    }

    fn fill_ramp(&mut self, reg: Reg) {
        let (Register { value, step, .. }, simd) = (self[reg], self.simd);
        let column = self.column::<u32>(reg);
        simd.run(
            #[inline(always)]
            move || {
                let mut next = Block::from_fn(|lane| {
                    (value as u32).wrapping_add(step.wrapping_mul(lane as u32))
                })
                .0;
                for block in column.as_chunks_mut().0 {
                    one_vector_per_iteration();
                    *block = next;
                    next = Block::from_fn(|lane| {
                        next[lane].wrapping_add(step.wrapping_mul(BLOCK as u32))
                    })
                    .0;
                }
            },
        );
        self[reg].form = Form::FilledRamp;
    }

    #[inline(always)]
    pub fn compute(&mut self, op: &Op, dst: Reg, regs: [Reg; 3], active: &Mask) {
        let args @ [a, b, c] = [&self[regs[0]], &self[regs[1]], &self[regs[2]]];
        if a.is_uniform() & b.is_uniform() & c.is_uniform() {
            let value = (op.scalar)(a.value, b.value, c.value);
            return self[dst].set_uniform(value);
        }
        if (a.form != Form::Column) & (b.form != Form::Column)
            && let Some((first, step)) = ramp::follow(op, args, active.span())
        {
            return self[dst].set_ramp(first, step);
        }
        if (a.form == Form::Ramp) | (b.form == Form::Ramp) | (c.form == Form::Ramp) {
            regs.into_iter().for_each(|reg| _ = self.readable(reg));
        }
        let args = [&self[regs[0]], &self[regs[1]], &self[regs[2]]];
        // SAFETY: `dst` is no constant, and every column has the active blocks.
        unsafe { (op.vector)(self.simd, self[dst].column, args, active.blocks()) };
        self[dst].form = Form::Column;
    }

    #[inline(always)]
    pub fn copy(&mut self, dst: Reg, src: Reg, wide: bool, active: &Mask) {
        let op = match wide {
            true => op!(|a: u64| -> u64 { a }),
            false => op!(|a: u32| -> u32 { a }),
        };
        let Register {
            value, step, form, ..
        } = self[src];
        match form {
            Form::Uniform => self[dst].set_uniform(value),
            Form::Ramp | Form::FilledRamp => self[dst].set_ramp(value as u32, step),
            Form::Column => self.compute(op, dst, [src; 3], active),
        }
    }

    #[inline(always)]
    pub fn swap(&mut self, a: Reg, b: Reg) {
        self.registers.swap(a.index(), b.index());
    }

    /// Copies the active lanes, and keeps the others.
    pub fn blend<T: Lane>(&mut self, dst: Reg, src: Reg, active: &Mask) {
        let (old, new, simd) = (self.readable(dst), self.readable(src), self.simd);
        if old.is_uniform() && new.is_uniform() && old.value == new.value {
            return;
        }
        let column = self.column::<T>(dst);
        simd.run(
            #[inline(always)]
            move || {
                if old.is_uniform() {
                    column.fill(T::from_word(old.value));
                }
                let splat = new.splat::<T>();
                let (new, (column, _)) = (new.blocks(&splat), column.as_chunks_mut::<BLOCK>());
                // If LLVM sees the values it tests each bit in a different way, one by one.
                let lane_bits = *black_box(&Block::<u32>::from_fn(|lane| 1 << lane));
                for block in active.blocks() {
                    one_vector_per_iteration();
                    let (old, bits) = (column[block], u32::from(active.block(block)));
                    // SAFETY: every column has the active blocks.
                    let new = *unsafe { new.get(block) };
                    let choose =
                        |i: usize| select_unpredictable(bits & lane_bits.0[i] != 0, new[i], old[i]);
                    column[block] = Block::from_fn(choose).0;
                }
            },
        );
    }
}
