//! Runs batches on one thread.

use super::atomic::atomic;
use super::batch::{Batch, Batching};
use super::check::Checker;
use super::mask::Mask;
use super::memory::{self, Sharing, Window};
use super::registers::Registers;
use super::{Dispatch, ids, subgroup};
use crate::Error;
use crate::program::{EXIT, Instr, KERNEL_SCOPE, Location, Place, Program, Reg};
use crate::scratch::Scratch;

/// A NaN as `f64`, as `f32` and as both `f16`s, and far from any small integer.
const POISON: u32 = 0x7ff5_fda5;

/// Counts work down, and calls `expired` once a dispatch has turned out to be big.
pub(super) struct Alarm<'a> {
    pub work_left: isize,
    pub expired: &'a mut dyn FnMut(),
}

impl Alarm<'_> {
    /// A rough cost in nanoseconds of one step on the active lanes.
    pub fn step_cost(lanes: usize) -> usize {
        2 + lanes / 32
    }

    #[inline(always)]
    pub fn spend(&mut self, work: usize) {
        self.work_left = self.work_left.saturating_sub_unsigned(work);
        if self.work_left < 0 {
            self.work_left = isize::MAX;
            (self.expired)();
        }
    }
}

pub(super) struct Machine<'a> {
    program: &'a Program,
    batching: &'a Batching,
    registers: Registers,
    windows: Vec<Window>,
    active: Mask,
    parked: Vec<Mask>,
    /// How many lanes have the variables of each scope.
    scope_lanes: Vec<u32>,
    returns: Vec<usize>,
    checker: Option<Box<Checker<'a>>>,
    /// Whether the register of local indices is set for several workgroups.
    locals_repeat: bool,
    workgroup_memory: *mut u32,
    _memory: Scratch,
}

impl<'a> Machine<'a> {
    pub fn new(dispatch: &'a Dispatch<'a>) -> Result<Self, Error> {
        let Dispatch {
            program,
            ref batching,
            ..
        } = *dispatch;
        let lanes = batching.lanes;
        let columns = program.columns * Registers::pitch(lanes);
        let (shared, private) = (
            program.workgroup_bytes as usize,
            program.private_bytes as usize,
        );
        let bytes = columns + private * lanes + shared;
        let memory = Scratch::new(bytes, "the variables of a kernel")?;
        let private_start = memory.start().wrapping_add(columns);
        let shared_start = private_start.wrapping_add(private * lanes);
        let windows = program.regions.iter().map(|region| {
            let own = |memory: *const u8, offset: usize, sharing| Window {
                start: memory.wrapping_add(offset).cast_mut(),
                len: region.size as usize,
                sharing,
            };
            match region.place {
                Place::Binding { number, .. } => {
                    let binding = dispatch.bindings[number as usize];
                    Window {
                        start: binding.start,
                        len: binding.len,
                        sharing: Sharing::Threads,
                    }
                }
                Place::Params => Window {
                    len: size_of_val(dispatch.params).min(region.size as usize),
                    ..own(dispatch.params.as_ptr().cast(), 0, Sharing::Thread)
                },
                Place::Constant(at) => {
                    own(program.constants.as_ptr(), at as usize, Sharing::Thread)
                }
                Place::Workgroup(at) => own(shared_start, at as usize, Sharing::Thread),
                Place::Private(at) => {
                    own(private_start, at as usize * lanes, Sharing::Lanes(lanes))
                }
            }
        });
        let windows: Vec<_> = windows.collect();
        // SAFETY: the columns come first in memory that the machine keeps.
        let mut registers =
            unsafe { Registers::new(program, memory.start(), lanes, dispatch.simd) };
        for (reg, count) in program.inputs.group_count.into_iter().zip(batching.grid) {
            if let Some(reg) = reg {
                registers[reg].set_uniform(count.into());
            }
        }
        let checker = (program.symbols.as_ref())
            .map(|symbols| Box::new(Checker::new(program, symbols, batching, &windows)));
        Ok(Self {
            program,
            batching,
            registers,
            checker,
            windows,
            active: Mask::EMPTY,
            parked: vec![Mask::EMPTY; program.labels],
            scope_lanes: vec![0; program.scopes],
            returns: Vec::new(),
            locals_repeat: false,
            workgroup_memory: shared_start.cast(),
            _memory: memory,
        })
    }

    pub fn run(&mut self, batch: Batch, alarm: &mut Alarm<'_>) -> Result<(), Error> {
        ids::set(
            &mut self.registers,
            self.program,
            self.batching,
            batch,
            &mut self.locals_repeat,
        );
        let words = self.program.workgroup_bytes as usize / 4;
        // SAFETY: that is the size of the workgroup memory, which is ours and aligned.
        let shared = unsafe { std::slice::from_raw_parts_mut(self.workgroup_memory, words) };
        match (self.program.options.trusted, &self.checker) {
            (false, _) => shared.fill(0),
            (true, Some(_)) => shared.fill(POISON),
            (true, None) => {}
        }
        if let Some(checker) = &mut self.checker {
            checker.begin(batch)?;
        }
        self.active = Mask::first(batch.lanes);
        self.scope_lanes[KERNEL_SCOPE as usize] = self.active.count();
        self.interpret(alarm)
    }

    #[inline(always)]
    fn region(&self, region: Reg) -> usize {
        self.registers[region].value as usize
    }

    #[inline(always)]
    fn window(&self, at: Location) -> Window {
        self.windows[self.region(at.region)]
    }

    fn interpret(&mut self, alarm: &mut Alarm<'_>) -> Result<(), Error> {
        let code = &self.program.code[..];
        let mut next = self.program.entry as usize;
        loop {
            let instr = &code[next];
            next += 1;
            let (registers, active) = (&mut self.registers, &self.active);
            match *instr {
                Instr::Compute { op, dst, args } => registers.compute(op, dst, args, active),
                Instr::Copy { dst, src, wide } => registers.copy(dst, src, wide, active),
                Instr::Assign {
                    variable,
                    src,
                    wide,
                    scope,
                    last_use,
                } => match (self.scope_lanes[scope as usize] == active.count(), wide) {
                    (true, _) if last_use => registers.swap(variable, src),
                    (true, _) => registers.copy(variable, src, wide, active),
                    (false, true) => registers.blend::<u64>(variable, src, active),
                    (false, false) => registers.blend::<u32>(variable, src, active),
                },
                Instr::Enter { scope } => self.scope_lanes[scope as usize] = active.count(),
                Instr::Size { dst, region } => {
                    let len = self.windows[self.region(region)].len;
                    self.registers[dst].set_uniform(len as u64);
                }
                Instr::Load { dst, at } => self.load(dst, at),
                Instr::Store { src, at } => self.store(src, at),
                Instr::LoadQuad { dst, at } => {
                    let window = self.window(at);
                    memory::load::<u32, u32, 4>(&mut self.registers, dst, window, at, &self.active);
                }
                Instr::StoreQuad { src, at } => {
                    let window = self.window(at);
                    memory::store::<u32, u32, 4>(
                        &mut self.registers,
                        src,
                        window,
                        at,
                        &self.active,
                    );
                }
                Instr::Park {
                    label,
                    condition,
                    when,
                    skip,
                } => {
                    if self.park(label, condition, when) {
                        next = skip as usize;
                    }
                }
                Instr::Resume { label, skip } => {
                    self.active.absorb(&mut self.parked[label as usize]);
                    if self.active.count() == 0 {
                        next = skip as usize;
                    }
                }
                Instr::Repeat { top } => {
                    alarm.spend((next - top as usize) * Alarm::step_cost(active.count() as usize));
                    next = top as usize;
                }
                Instr::Call { top } => {
                    alarm.spend(32 * Alarm::step_cost(active.count() as usize));
                    self.returns
                        .push(std::mem::replace(&mut next, top as usize));
                }
                Instr::Return => match self.returns.pop() {
                    Some(caller) => next = caller,
                    None => return Ok(()),
                },
                _ => self.rare_step(instr)?,
            }
        }
    }

    #[inline(never)]
    fn rare_step(&mut self, instr: &Instr) -> Result<(), Error> {
        let (registers, active) = (&mut self.registers, &self.active);
        match (*instr, &mut self.checker) {
            (
                Instr::Atomic {
                    dst,
                    at,
                    op,
                    args: [a, b],
                },
                _,
            ) => {
                let atomic = if at.width == 8 {
                    atomic::<u64>
                } else {
                    atomic::<u32>
                };
                let window = self.window(at);
                atomic(
                    &mut self.registers,
                    [dst, a, b],
                    op,
                    window,
                    at,
                    &self.active,
                );
            }
            (Instr::Clear { region }, _) => {
                let window = self.windows[region as usize];
                assert!(window.sharing == Sharing::Lanes(self.batching.lanes));
                // SAFETY: a private region has a copy for each lane, in our own memory.
                unsafe {
                    window
                        .start
                        .write_bytes(0, window.len * self.batching.lanes)
                };
            }
            (
                Instr::Collective {
                    op,
                    kind,
                    dst,
                    src,
                    empty,
                },
                _,
            ) => {
                let combine = if op.wide {
                    subgroup::collective::<u64>
                } else {
                    subgroup::collective::<u32>
                };
                combine(registers, [dst, src, empty], op, kind, active);
            }
            (
                Instr::Shuffle {
                    dst,
                    src,
                    lane,
                    wide,
                },
                _,
            ) => {
                let shuffle = if wide {
                    subgroup::shuffle::<u64>
                } else {
                    subgroup::shuffle::<u32>
                };
                shuffle(registers, [dst, src, lane], active);
            }
            (Instr::Check { at, origin, site }, Some(checker)) => {
                checker.access(registers, active, at, origin, site)?;
            }
            (Instr::Barrier { orders, site }, Some(checker)) => {
                checker.barrier(active, orders, site)?
            }
            (other, _) => return Err(Error::Internal(format!("{other:?} cannot run"))),
        }
        Ok(())
    }

    #[inline(always)]
    fn load(&mut self, dst: Reg, at: Location) {
        let (window, registers, active) = (self.window(at), &mut self.registers, &self.active);
        match at.width {
            4 => memory::load::<u32, u32, 1>(registers, [dst], window, at, active),
            8 => memory::load::<u64, u64, 1>(registers, [dst], window, at, active),
            2 => memory::load::<u16, u32, 1>(registers, [dst], window, at, active),
            _ => memory::load::<u8, u32, 1>(registers, [dst], window, at, active),
        }
    }

    fn store(&mut self, src: Reg, at: Location) {
        let store = match at.width {
            4 => memory::store::<u32, u32, 1>,
            8 => memory::store::<u64, u64, 1>,
            2 => memory::store::<u16, u32, 1>,
            _ => memory::store::<u8, u32, 1>,
        };
        let window = self.window(at);
        store(&mut self.registers, [src], window, at, &self.active);
    }

    /// Returns whether no lane is left active.
    #[inline(always)]
    fn park(&mut self, label: u32, condition: Reg, when: bool) -> bool {
        let (condition, before) = (self.registers[condition], self.active.count());
        let mut some;
        let leaving = if !condition.is_uniform() {
            // SAFETY: every column has the active blocks, and a `bool` is never a ramp.
            some = unsafe {
                self.active
                    .split(self.registers.simd, condition.column.cast(), when)
            };
            &mut some
        } else if (condition.value != 0) == when {
            &mut self.active
        } else {
            return false;
        };
        if label == EXIT {
            leaving.clear();
            self.scope_lanes[KERNEL_SCOPE as usize] -= before - self.active.count();
        } else {
            self.parked[label as usize].absorb(leaving);
        }
        self.active.count() == 0
    }
}
