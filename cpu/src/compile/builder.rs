//! Writes code over unlimited registers, folding constants and reusing what is already computed.

use rustc_hash::FxHashMap;

use crate::lanes::Op;
use crate::program::{EXIT, Instr, Location, Reg, Traits};

pub(super) const ZERO: Reg = Reg(0);
pub(super) const ONE: Reg = Reg(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Constant(u64),
    /// Written by one instruction, which comes before all that read it.
    Temporary,
    /// A variable of one function.
    Local,
    /// A variable that several functions use, or that the machine sets.
    Shared,
}

/// One scalar of a variable that lives in registers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Variable {
    pub reg: Reg,
    pub wide: bool,
    pub scope: u32,
}

/// A computation whose result can be reused.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Pure {
    Compute(*const Op, [Reg; 3]),
    Size(Reg),
    Load(Location),
}

#[derive(Default)]
pub(super) struct Builder {
    pub code: Vec<Instr>,
    pub roles: Vec<Role>,
    pub traits: Traits,
    /// For each label, whether anything parks at it.
    pub labels: Vec<bool>,
    constants: FxHashMap<u64, Reg>,
    available: FxHashMap<Pure, Reg>,
    available_order: Vec<Pure>,
    /// What variables are known to hold, until lanes from elsewhere next join.
    contents: FxHashMap<Reg, Reg>,
}

impl Builder {
    pub fn new() -> Self {
        let mut builder = Self::default();
        assert_eq!([builder.constant(0), builder.constant(1)], [ZERO, ONE]);
        builder
    }

    pub fn register(&mut self, role: Role) -> Reg {
        self.roles.push(role);
        Reg(self.roles.len() as u32 - 1)
    }

    pub fn constant(&mut self, bits: u64) -> Reg {
        if let Some(&reg) = self.constants.get(&bits) {
            return reg;
        }
        let reg = self.register(Role::Constant(bits));
        self.constants.insert(bits, reg);
        reg
    }

    pub fn word(&mut self, value: u32) -> Reg {
        self.constant(value.into())
    }

    pub fn as_constant(&self, reg: Reg) -> Option<u64> {
        match self.roles[reg.index()] {
            Role::Constant(bits) => Some(bits),
            _ => None,
        }
    }

    /// Emits an instruction that writes a new temporary.
    pub fn define(&mut self, instr: impl FnOnce(Reg) -> Instr) -> Reg {
        let dst = self.register(Role::Temporary);
        self.code.push(instr(dst));
        dst
    }

    fn define_once(&mut self, key: Pure, instr: impl FnOnce(Reg) -> Instr) -> Reg {
        if let Some(&reg) = self.available.get(&key) {
            return reg;
        }
        let dst = self.define(instr);
        self.available.insert(key, dst);
        self.available_order.push(key);
        dst
    }

    pub fn compute(&mut self, op: &'static Op, operands: &[Reg]) -> Reg {
        let mut args = [ZERO; 3];
        args[..operands.len()].copy_from_slice(operands);
        if let [Some(a), Some(b), Some(c)] = args.map(|reg| self.as_constant(reg)) {
            return self.constant((op.scalar)(a, b, c));
        }
        self.define_once(Pure::Compute(op, args), |dst| Instr::Compute {
            op,
            dst,
            args,
        })
    }

    pub fn region_size(&mut self, region: Reg) -> Reg {
        self.define_once(Pure::Size(region), |dst| Instr::Size { dst, region })
    }

    /// Loads from memory that nothing writes during a dispatch.
    pub fn load_unchanging(&mut self, at: Location) -> Reg {
        self.define_once(Pure::Load(at), |dst| Instr::Load { dst, at })
    }

    /// Starts code that only some of the active lanes may run.
    pub fn begin_branch(&self) -> usize {
        self.available_order.len()
    }

    /// Forgets what was computed since the mark, since the other lanes do not have it.
    pub fn end_branch(&mut self, mark: usize) {
        for key in self.available_order.drain(mark..) {
            self.available.remove(&key);
        }
    }

    pub fn read(&mut self, variable: Variable) -> Reg {
        let Variable { reg: src, wide, .. } = variable;
        if let Some(&value) = self.contents.get(&src) {
            return value;
        }
        let value = self.define(|dst| Instr::Copy { dst, src, wide });
        self.contents.insert(src, value);
        value
    }

    pub fn assign(&mut self, variable: Variable, src: Reg) {
        self.contents.insert(variable.reg, src);
        self.code.push(Instr::Assign {
            variable: variable.reg,
            src,
            wide: variable.wide,
            scope: variable.scope,
            last_use: false,
        });
    }

    /// Sets a variable that no inactive lane will read.
    pub fn overwrite(&mut self, variable: Variable, src: Reg) {
        let Variable { reg: dst, wide, .. } = variable;
        self.contents.insert(dst, src);
        self.code.push(Instr::Copy { dst, src, wide });
    }

    /// Emits an instruction after which variables may hold anything.
    fn join(&mut self, instr: Instr) {
        // Clearing would take time for the capacity, at every label.
        self.contents = FxHashMap::default();
        self.code.push(instr);
    }

    fn new_label(&mut self) -> u32 {
        self.labels.push(false);
        self.labels.len() as u32 - 1
    }

    /// Makes a label to park lanes at. One that ends a loop must be made before the loop's top.
    pub fn open_label(&mut self) -> u32 {
        let label = self.new_label();
        self.code.push(Instr::Open { label });
        label
    }

    pub fn park_if(&mut self, label: u32, condition: Reg, when: bool) {
        if label != EXIT {
            self.labels[label as usize] = true;
        }
        self.code.push(Instr::Park {
            label,
            condition,
            when,
            skip: 0,
        });
    }

    pub fn park(&mut self, label: u32) {
        self.park_if(label, ONE, true);
    }

    pub fn is_parked_at(&self, label: u32) -> bool {
        self.labels[label as usize]
    }

    pub fn resume(&mut self, label: u32) {
        if self.is_parked_at(label) {
            self.join(Instr::Resume { label, skip: 0 });
        }
    }

    /// Starts a loop or a function.
    pub fn top(&mut self) -> u32 {
        let label = self.new_label();
        self.join(Instr::Top { label });
        label
    }

    pub fn repeat(&mut self, top: u32) {
        self.traits.loops = true;
        self.join(Instr::Repeat { top });
    }

    pub fn call(&mut self, top: u32) {
        self.traits.calls = true;
        self.join(Instr::Call { top });
    }
}
