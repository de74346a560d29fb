//! Gives the lanes of a batch their ids.

use super::batch::{Batch, Batching};
use super::registers::Registers;
use crate::program::{Program, Reg};

/// `locals_repeat` remembers that the local indices are set for several workgroups.
pub(super) fn set(
    registers: &mut Registers,
    program: &Program,
    batching: &Batching,
    batch: Batch,
    locals_repeat: &mut bool,
) {
    let (inputs, size) = (&program.inputs, program.invocations());
    if let Some(reg) = inputs.local_index.filter(|_| !*locals_repeat) {
        if batch.groups > 1 {
            let lanes = registers.column::<u32>(reg).iter_mut();
            lanes
                .zip((0..size as u32).cycle())
                .for_each(|(lane, index)| *lane = index);
            *locals_repeat = true;
        } else if registers[reg].is_uniform() || registers[reg].value != batch.first_local as u64 {
            registers[reg].set_ramp(batch.first_local as u32, 1);
        }
    }
    let first = batching.group_id(batch.first_group);
    let in_one_row = first[0] as usize + batch.groups <= batching.grid[0] as usize;
    // Sets each lane to a coordinate of its workgroup times `scale`, plus its local index times `step`.
    let mut fill = |reg: Reg, axis: usize, scale: u32, step: u32| {
        let even = in_one_row && (axis > 0 || scale == step * size as u32);
        if even || batch.groups == 1 || step == 0 && batching.grid[axis] == 1 {
            let start = first[axis].wrapping_mul(scale);
            return registers[reg]
                .set_ramp(start.wrapping_add(step * batch.first_local as u32), step);
        }
        let simd = registers.simd;
        let groups = registers
            .column::<u32>(reg)
            .chunks_mut(size)
            .take(batch.groups);
        simd.run(
            #[inline(always)]
            || {
                let mut id = first;
                for lanes in groups {
                    let start = id[axis].wrapping_mul(scale);
                    for (local, lane) in lanes.iter_mut().enumerate() {
                        *lane = start.wrapping_add(step.wrapping_mul(local as u32));
                    }
                    id = batching.next_group(id);
                }
            },
        );
    };
    if let Some(reg) = inputs.global_x {
        fill(reg, 0, size as u32, 1);
    }
    for (axis, reg) in inputs.group_id.into_iter().enumerate() {
        if let Some(reg) = reg {
            fill(reg, axis, 1, 0);
        }
    }
}
