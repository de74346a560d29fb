//! Plans: what a backend must dispatch to carry out an operation.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::fused::Fused;
use crate::{Aspect, Builtin, Extent, Target};

/// A buffer that a plan refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Memory {
    /// One of the command's buffers, by its position in [`Planner::operands`].
    Operand(u32),
    /// Temporary memory, by its position in [`Plan::scratch`]. It starts with arbitrary contents.
    Scratch(u32),
}

/// A window of one allocation, bound as a storage buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Binding {
    /// The buffer.
    pub memory: Memory,
    /// Where the window starts in the buffer: a multiple of [`Target::binding_alignment`].
    pub offset: u64,
    /// Its length in bytes: a non-zero multiple of 4, within [`Target::max_binding_bytes`].
    pub size: u64,
    /// Whether the shader declares it `read_write`. A backend that cannot bind one allocation
    /// both ways promotes the other bindings itself.
    pub writable: bool,
}

/// A shader that is not one of the built-in kernels.
pub trait Program: fmt::Debug + Send + Sync {
    /// A digest of all that shapes the module: programs with equal ids share a pipeline.
    fn id(&self) -> u128;

    /// A short name for logs and traces.
    fn name(&self) -> &str;

    /// The WGSL text that the module's spans point into.
    fn source(&self) -> &str;

    /// Builds the module, in the form that [`Shader`] describes. Call it on a large stack.
    fn module(&self, target: &Target) -> Result<naga::Module, PlanError>;
}

/// The code of a dispatch.
///
/// Its module has one compute entry point and no overrides. It declares storage buffers at
/// `@group(0) @binding(i)` for the `i`th of [`Dispatch::bindings`], and at most one `var<immediate>`
/// for [`Dispatch::params`], with a type that is also legal in the uniform address space: a backend
/// moves it there when the device's immediates cannot hold it.
#[derive(Clone, Debug)]
pub enum Shader {
    /// One of our kernels. It is compiled without bounds checks, loop limits or zeroed workgroup memory.
    Builtin(Builtin),
    /// One of ours that does the work of several, and is compiled likewise.
    Fused(Fused),
    /// A user's kernel, compiled with bounds checks and loop limits. On a GPU it zeroes its own
    /// workgroup memory.
    Custom(Arc<dyn Program>),
}

impl Shader {
    /// A short name for logs and traces.
    pub fn name(&self) -> &str {
        match self {
            Self::Builtin(builtin) => builtin.name(),
            Self::Fused(fused) => fused.name(),
            Self::Custom(program) => program.name(),
        }
    }
}

/// One launch of a shader.
#[derive(Clone, Debug)]
pub struct Dispatch {
    /// The code.
    pub shader: Shader,
    /// The storage buffers, in binding order.
    pub bindings: SmallVec<[Binding; 3]>,
    /// The whole contents of the shader's `var<immediate>`, padding included: 16 KiB at most.
    pub params: SmallVec<[u32; 16]>,
    /// The number of workgroups along `x`, `y` and `z`, none of them zero.
    pub groups: [u32; 3],
    /// A rough measure of the work, in bytes moved plus a sixteenth of the arithmetic operations.
    pub cost: u64,
}

/// Dispatches to run in order, each seeing the writes of those before it.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The size in bytes of each scratch buffer.
    pub scratch: SmallVec<[u64; 2]>,
    /// The dispatches.
    pub dispatches: SmallVec<[Dispatch; 1]>,
}

/// A plan being written for one target.
#[derive(Debug)]
pub struct Planner<'a> {
    /// The device that will run the plan.
    pub target: &'a Target,
    /// The command's buffers, each listed once.
    pub operands: &'a [Extent],
    /// The most bytes that one allocation holds: a multiple of 256, at least the binding limit.
    pub max_allocation: u64,
    /// What has been planned so far.
    pub plan: Plan,
}

impl<'a> Planner<'a> {
    /// Starts an empty plan.
    pub fn new(target: &'a Target, operands: &'a [Extent], max_allocation: u64) -> Self {
        Self {
            target,
            operands,
            max_allocation,
            plan: Plan::default(),
        }
    }

    /// Reserves `bytes` of scratch memory.
    pub fn scratch(&mut self, bytes: u64) -> Memory {
        self.plan.scratch.push(bytes);
        Memory::Scratch(self.plan.scratch.len() as u32 - 1)
    }

    /// Grows the scratch memory in `slot` to at least `bytes`, reserving it on the first call.
    pub(crate) fn reuse_scratch(&mut self, slot: &mut Option<Memory>, bytes: u64) -> Memory {
        let memory = *slot.get_or_insert_with(|| self.scratch(bytes));
        if let Memory::Scratch(index) = memory {
            let size = &mut self.plan.scratch[index as usize];
            *size = bytes.max(*size);
        }
        memory
    }

    /// How `memory` is spread over allocations.
    pub fn extent(&self, memory: Memory) -> Extent {
        match memory {
            Memory::Operand(index) => self.operands[index as usize],
            Memory::Scratch(index) => Extent {
                len: self.plan.scratch[index as usize],
                segment: self.max_allocation,
            },
        }
    }

    /// A binding around `tight` that commands on nearby ranges get too: the whole allocation, if
    /// the limit allows. They then share a bind group, which costs far more to make than to use.
    ///
    /// A device that drops stray accesses has no bind groups, and needs `tight` to see them.
    #[inline]
    pub fn shared_binding(&self, tight: Binding) -> Binding {
        if self.target.drops_stray_accesses {
            return tight;
        }
        let limit = self.target.max_binding_bytes;
        let allocation = self.extent(tight.memory).allocation_at(tight.offset);
        let mut offset = allocation.start;
        if allocation.end - offset > limit {
            // Bindings that overlap by half hold any range of up to that half.
            let step = (limit / 2).next_multiple_of(256);
            offset += (tight.offset - offset) / step * step;
        }
        let size = limit.min(allocation.end - offset);
        if offset + size < tight.offset + tight.size {
            return tight;
        }
        Binding {
            offset,
            size,
            ..tight
        }
    }
}

/// Why an operation cannot be planned or built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PlanError {
    /// The device lacks an aspect.
    #[error("{what} needs the aspect {aspect}, which the device lacks")]
    MissingAspect {
        /// The operation or kernel.
        what: String,
        /// What it needs.
        aspect: Aspect,
    },
    /// The work cannot be cut to fit a limit of the device, which the text names.
    #[error("{0}")]
    Limit(String),
    /// A shader that we generated is wrong.
    #[error("internal error in a generated shader: {0}")]
    Internal(String),
}
