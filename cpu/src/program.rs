//! The compiled form of a kernel: flat code over scalar registers.
//!
//! All lanes step through the code together. Lanes that branch are parked at a label further on,
//! and resume when the others arrive there; when none is left active, the code skips ahead.

use naga::{Barrier, CollectiveOperation, Handle, Span, Type};

use crate::Options;
use crate::lanes::Op;
use crate::shape::Types;

/// A register's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Reg(pub u32);

impl Reg {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The label of lanes that have finished the kernel.
pub(crate) const EXIT: u32 = u32::MAX;
/// The scope of the entry point's variables and of `var<private>`.
pub(crate) const KERNEL_SCOPE: u32 = 0;
/// The offset that an index out of range gives. It lies outside every region.
pub(crate) const STRAY: u32 = u32::MAX;

/// The index that `wycl-wgsl` uses for an element outside an accessor.
pub(crate) const OUTSIDE: u32 = i32::MAX as u32;

/// How an access came about, for checking mode's reports.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin {
    /// The first index that was out of range, as an `i64`, and its limit.
    pub index: Reg,
    pub len: Reg,
    /// How many elements further on in its binding than in its accessor the element is.
    pub shift: Reg,
}

/// One scalar in memory for each lane: `width` bytes at `offset + plus` in a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Location {
    /// The position in [`Program::regions`], which is uniform.
    pub region: Reg,
    pub offset: Reg,
    pub plus: u32,
    pub width: u8,
}

/// One step. A `dst` is never one of its operands, and its inactive lanes may be overwritten.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Instr {
    Compute {
        op: &'static Op,
        dst: Reg,
        args: [Reg; 3],
    },
    Copy {
        dst: Reg,
        src: Reg,
        wide: bool,
    },
    /// Writes the active lanes of a variable. With `last_use`, it may take over `src`'s column.
    Assign {
        variable: Reg,
        src: Reg,
        wide: bool,
        scope: u32,
        last_use: bool,
    },
    /// Notes which lanes have the variables of a scope, so that `Assign` can tell when all are active.
    Enter {
        scope: u32,
    },
    /// The size of a region in bytes.
    Size {
        dst: Reg,
        region: Reg,
    },
    Load {
        dst: Reg,
        at: Location,
    },
    Store {
        src: Reg,
        at: Location,
    },
    /// Four adjacent words at once, such as a `vec4f`, from memory that is not private.
    LoadQuad {
        dst: [Reg; 4],
        at: Location,
    },
    StoreQuad {
        src: [Reg; 4],
        at: Location,
    },
    /// Reads `old` into `dst`, and replaces it with `op(old, args..)` if there is an `op`.
    Atomic {
        dst: Reg,
        at: Location,
        op: Option<&'static Op>,
        args: [Reg; 2],
    },
    /// Zeroes a private region.
    Clear {
        region: u32,
    },
    /// Combines the active lanes of each subgroup. `empty` is an exclusive scan's first result.
    Collective {
        op: &'static Op,
        kind: CollectiveOperation,
        dst: Reg,
        src: Reg,
        empty: Reg,
    },
    /// Reads `src` from another lane of the subgroup.
    Shuffle {
        dst: Reg,
        src: Reg,
        lane: Reg,
        wide: bool,
    },
    /// Checks the access that follows.
    Check {
        at: Location,
        origin: Origin,
        site: u32,
    },
    /// Tells the checker of a barrier. Lockstep needs none.
    Barrier {
        orders: Barrier,
        site: u32,
    },
    /// Parks the active lanes whose `condition` equals `when`. Goes to `skip` if none is left.
    Park {
        label: u32,
        condition: Reg,
        when: bool,
        skip: u32,
    },
    /// Activates the lanes parked at `label`. Goes to `skip` if there is still none.
    Resume {
        label: u32,
        skip: u32,
    },
    Repeat {
        top: u32,
    },
    Call {
        top: u32,
    },
    /// Ends a function, or the kernel.
    Return,
    /// Until linking: from here on, lanes may be parked at the label.
    Open {
        label: u32,
    },
    /// Until linking: the start of a loop or function.
    Top {
        label: u32,
    },
}

impl Instr {
    /// The registers that it writes.
    pub fn outputs(&mut self) -> &mut [Reg] {
        match self {
            Self::Compute { dst, .. }
            | Self::Copy { dst, .. }
            | Self::Assign { variable: dst, .. }
            | Self::Size { dst, .. }
            | Self::Load { dst, .. }
            | Self::Atomic { dst, .. }
            | Self::Collective { dst, .. }
            | Self::Shuffle { dst, .. } => std::slice::from_mut(dst),
            Self::LoadQuad { dst, .. } => dst,
            _ => &mut [],
        }
    }

    /// Visits the registers that it reads.
    pub fn inputs(&mut self, visit: impl FnMut(&mut Reg)) {
        let inputs: &mut [&mut Reg] = match self {
            Self::Compute { args, .. } => &mut args.each_mut(),
            Self::Copy { src, .. }
            | Self::Assign { src, .. }
            | Self::Size { region: src, .. }
            | Self::Park { condition: src, .. } => &mut [src],
            Self::StoreQuad {
                src: [x, y, z, w],
                at,
            } => &mut [x, y, z, w, &mut at.region, &mut at.offset],
            Self::Load { at, .. } | Self::LoadQuad { at, .. } => {
                &mut [&mut at.region, &mut at.offset]
            }
            Self::Store { src, at } => &mut [src, &mut at.region, &mut at.offset],
            Self::Atomic {
                at, args: [a, b], ..
            } => &mut [a, b, &mut at.region, &mut at.offset],
            Self::Check {
                at,
                origin: Origin { index, len, shift },
                ..
            } => &mut [index, len, shift, &mut at.region, &mut at.offset],
            Self::Collective {
                src, empty: other, ..
            }
            | Self::Shuffle {
                src, lane: other, ..
            } => &mut [src, other],
            _ => &mut [],
        };
        inputs.iter_mut().map(|reg| &mut **reg).for_each(visit);
    }
}

/// Where a region is. Each `u32` but a binding's number is a byte offset in that kind of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Binding {
        number: u32,
        writable: bool,
    },
    Params,
    Constant(u32),
    Workgroup(u32),
    /// One copy for each lane, interleaved so that the lanes' copies of a scalar are adjacent.
    Private(u32),
}

/// A variable or a large value in memory. No access leaves its region.
#[derive(Debug)]
pub(crate) struct Region {
    pub place: Place,
    /// In bytes. The dispatch gives the sizes of bindings and params.
    pub size: u32,
    pub name: Option<String>,
    /// The type of a module-scope variable.
    pub ty: Option<Handle<Type>>,
}

/// An access or barrier in the source.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Site {
    pub span: Span,
    pub writes: bool,
    pub atomic: bool,
}

/// What checking mode needs for its reports.
#[derive(Debug)]
pub(crate) struct Symbols {
    pub source: String,
    pub types: Types,
    pub sites: Vec<Site>,
}

/// The registers that the machine sets before each run, if the code reads them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Inputs<R> {
    pub local_index: R,
    /// The global id along `x`, for workgroups that extend along no other axis.
    pub global_x: R,
    pub group_id: [R; 3],
    pub group_count: [R; 3],
}

/// What the code does that limits how invocations may be batched.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Traits {
    pub barriers: bool,
    pub subgroups: bool,
    pub atomics: bool,
    pub loops: bool,
    pub calls: bool,
}

#[derive(Debug)]
pub(crate) struct Program {
    pub name: String,
    pub options: Options,
    pub workgroup_size: [u32; 3],
    pub code: Vec<Instr>,
    pub entry: u32,
    /// The value of each register that is a constant. The others need a column.
    pub registers: Vec<Option<u64>>,
    pub columns: usize,
    pub inputs: Inputs<Option<Reg>>,
    pub labels: usize,
    pub scopes: usize,
    pub regions: Vec<Region>,
    pub constants: Vec<u8>,
    pub workgroup_bytes: u32,
    pub private_bytes: u32,
    pub traits: Traits,
    /// Present in checking mode.
    pub symbols: Option<Symbols>,
}

impl Program {
    /// The number of invocations in a workgroup.
    pub fn invocations(&self) -> usize {
        self.workgroup_size.iter().product::<u32>() as usize
    }

    /// The bytes of registers and private memory that each lane needs.
    pub fn lane_bytes(&self) -> usize {
        self.columns * size_of::<u64>() + self.private_bytes as usize
    }

    /// Whether the invocations of a workgroup must run together, with no others among them.
    pub fn needs_whole_groups(&self) -> bool {
        // A loop on an atomic may be waiting for an earlier workgroup to get further.
        let may_spin = self.traits.atomics && self.traits.loops;
        self.traits.barriers || self.workgroup_bytes > 0 || may_spin
    }
}
