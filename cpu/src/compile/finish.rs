//! Turns the builder's code into the machine's: drops dead steps, shares columns, resolves labels.

use std::collections::BTreeSet;

use super::builder::{Builder, Role};
use crate::program::{EXIT, Instr, Reg};

pub(super) struct Finished {
    pub code: Vec<Instr>,
    pub registers: Vec<Option<u64>>,
    /// The machine's register for each of the builder's that the code uses.
    pub renamed: Vec<Option<Reg>>,
    /// Where each label is in the code.
    pub positions: Vec<u32>,
    /// How many labels can have lanes parked at them at once.
    pub label_slots: usize,
}

pub(super) fn finish(builder: Builder) -> Finished {
    let Builder {
        mut code,
        roles,
        labels,
        ..
    } = builder;
    drop_dead_code(&mut code, &roles);
    read_variables_in_place(&mut code, &roles, labels.len());
    let (registers, renamed) = allocate(&mut code, &roles, labels.len());
    let (positions, label_slots) = link(&mut code, labels.len());
    Finished {
        code,
        registers,
        renamed,
        positions,
        label_slots,
    }
}

/// Drops results that nothing reads, and writes that the same straight run of code writes over.
fn drop_dead_code(code: &mut Vec<Instr>, roles: &[Role]) {
    let mut is_read = vec![false; roles.len()];
    // A variable may be read earlier in a loop, or in an earlier function, than it is written.
    for instr in code.iter_mut() {
        instr.inputs(|reg| is_read[reg.index()] = roles[reg.index()] != Role::Temporary);
    }
    let mut assigned_scopes = BTreeSet::new();
    let mut overwritten_in = vec![0; roles.len()];
    let mut run = 1;
    code.reverse();
    code.retain_mut(|instr| {
        match *instr {
            Instr::Park { .. }
            | Instr::Resume { .. }
            | Instr::Repeat { .. }
            | Instr::Call { .. }
            | Instr::Return
            | Instr::Top { .. } => run += 1,
            Instr::Assign {
                variable, scope, ..
            } => {
                let overwritten =
                    std::mem::replace(&mut overwritten_in[variable.index()], run) == run;
                if overwritten || !is_read[variable.index()] {
                    return false;
                }
                assigned_scopes.insert(scope);
            }
            Instr::Enter { scope } => return assigned_scopes.contains(&scope),
            Instr::Atomic { .. } => {}
            _ => {
                let outputs = instr.outputs();
                if !outputs.is_empty() && outputs.iter().all(|dst| !is_read[dst.index()]) {
                    return false;
                }
            }
        }
        instr.inputs(|reg| (is_read[reg.index()], overwritten_in[reg.index()]) = (true, 0));
        true
    });
    code.reverse();
}

/// The last position at which each register must still hold its value.
fn last_uses(code: &[Instr], registers: usize, labels: usize) -> Vec<usize> {
    let mut loop_ends = vec![None; labels];
    for (position, instr) in code.iter().enumerate() {
        if let Instr::Repeat { top } = *instr {
            loop_ends[top as usize] = Some(position);
        }
    }
    let (mut first, mut last) = (vec![usize::MAX; registers], vec![0; registers]);
    let mut loops: Vec<(usize, usize)> = Vec::new();
    for (position, mut instr) in code.iter().copied().enumerate() {
        match instr {
            Instr::Top { label } => {
                loops.extend(loop_ends[label as usize].map(|end| (position, end)))
            }
            Instr::Repeat { .. } => _ = loops.pop(),
            _ => {}
        }
        let mut touch = |reg: &mut Reg| {
            let first = &mut first[reg.index()];
            *first = position.min(*first);
            // A value from before a loop is needed again in the next iteration.
            let entered_since = loops.get(loops.partition_point(|(start, _)| start < first));
            let end = entered_since.map_or(position, |&(_, end)| end);
            last[reg.index()] = end.max(last[reg.index()]);
        };
        instr.inputs(&mut touch);
        instr.outputs().iter_mut().for_each(touch);
    }
    last
}

/// Drops the copy that reading a variable makes, if nothing writes the variable while it is in use.
fn read_variables_in_place(code: &mut Vec<Instr>, roles: &[Role], labels: usize) {
    let last_use = last_uses(code, roles.len(), labels);
    let mut source: Vec<_> = (0..roles.len() as u32).map(Reg).collect();
    let (mut next_write, mut next_call) = (vec![usize::MAX; roles.len()], usize::MAX);
    for (position, instr) in code.iter_mut().enumerate().rev() {
        match *instr {
            Instr::Call { .. } => next_call = position,
            Instr::Copy { dst, src, .. } if roles[dst.index()] == Role::Temporary => {
                let mut change = next_write[src.index()];
                if roles[src.index()] == Role::Shared {
                    change = change.min(next_call);
                }
                if last_use[dst.index()] <= change {
                    source[dst.index()] = src;
                }
            }
            _ => instr
                .outputs()
                .iter()
                .for_each(|dst| next_write[dst.index()] = position),
        }
    }
    code.retain_mut(|instr| {
        instr.inputs(|reg| *reg = source[reg.index()]);
        match *instr {
            Instr::Copy { dst, src, .. }
            | Instr::Assign {
                variable: dst, src, ..
            } => source[dst.index()] != src,
            _ => true,
        }
    });
}

/// Gives registers whose lives do not overlap the same column, which keeps the columns in cache.
fn allocate(
    code: &mut [Instr],
    roles: &[Role],
    labels: usize,
) -> (Vec<Option<u64>>, Vec<Option<Reg>>) {
    let last_use = last_uses(code, roles.len(), labels);
    let mut registers = Vec::new();
    let mut renamed = vec![None; roles.len()];
    let mut free = Vec::new();
    let mut in_use = BTreeSet::new();
    for (position, instr) in code.iter_mut().enumerate() {
        if let Instr::Assign {
            src,
            last_use: flag,
            ..
        } = instr
        {
            *flag = roles[src.index()] == Role::Temporary && last_use[src.index()] == position;
        }
        let mut rename = |reg: &mut Reg| {
            let old = reg.index();
            *reg = *renamed[old].get_or_insert_with(|| {
                let mut add = |value| {
                    registers.push(value);
                    registers.len() as u32 - 1
                };
                Reg(match roles[old] {
                    Role::Constant(bits) => add(Some(bits)),
                    Role::Shared => add(None),
                    Role::Temporary | Role::Local => {
                        let column = free.pop().unwrap_or_else(|| add(None));
                        in_use.insert((last_use[old], column));
                        column
                    }
                })
            });
        };
        instr.inputs(&mut rename);
        instr.outputs().iter_mut().for_each(rename);
        while in_use.first().is_some_and(|&(end, _)| end <= position) {
            free.extend(in_use.pop_first().map(|(_, column)| column));
        }
        // A function's registers must survive the calls that it makes.
        if let Instr::Return = instr {
            free.clear();
        }
    }
    (registers, renamed)
}

/// Replaces labels with slots and positions. Returns each label's position, and the slots needed.
fn link(code: &mut Vec<Instr>, labels: usize) -> (Vec<u32>, usize) {
    const UNUSED: u32 = u32::MAX;
    let is_marker = |instr: &Instr| matches!(instr, Instr::Open { .. } | Instr::Top { .. });
    let mut positions = vec![UNUSED; labels];
    let mut len = 0;
    for instr in code.iter() {
        if let Instr::Top { label } | Instr::Resume { label, .. } = *instr {
            positions[label as usize] = len;
        }
        len += u32::from(!is_marker(instr));
    }
    let (mut slots, mut slot_count, mut free) = (vec![0; labels], 0, Vec::new());
    // The positions of the labels that lanes may be waiting at, and of the kernel's last step.
    let mut waiting = BTreeSet::from([len - 1]);
    code.retain_mut(|instr| {
        match instr {
            Instr::Open { label } if positions[*label as usize] != UNUSED => {
                waiting.insert(positions[*label as usize]);
                slots[*label as usize] = free.pop().unwrap_or(slot_count);
                slot_count = slot_count.max(slots[*label as usize] + 1);
            }
            Instr::Resume { label, .. } => {
                waiting.remove(&positions[*label as usize]);
                free.push(slots[*label as usize]);
            }
            Instr::Repeat { top } | Instr::Call { top } => *top = positions[*top as usize],
            Instr::Return => free.clear(),
            _ => {}
        }
        if let Instr::Park { label, skip, .. } | Instr::Resume { label, skip } = instr {
            *skip = waiting.first().copied().unwrap_or(len - 1);
            if *label != EXIT {
                *label = slots[*label as usize];
            }
        }
        !is_marker(instr)
    });
    (positions, slot_count as usize)
}
