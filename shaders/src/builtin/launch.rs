//! From a kernel and a number of workgroups to dispatches: the host's side of `common/launch.wgsl`.

use smallvec::SmallVec;

use super::nest::Axis;
use super::{Builtin, Kernel, tuning};
use crate::{Binding, Dispatch, PlanError, Planner, Shader};

/// A plan is refused past this, before it can exhaust the host's memory.
const MAX_DISPATCHES: usize = 1 << 18;

/// How many axes a kernel's parameters have room for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Rank {
    /// None, which keeps the parameters of the commonest cases off the heap.
    Zero,
    /// Few enough for the parameters to stay within 128 bytes.
    Low,
    /// Any number: a window has at most 2^31 elements, so at most 31 axes longer than one.
    High,
}

impl Rank {
    pub fn of<const N: usize>(axes: &[Axis<N>]) -> Self {
        match axes.iter().filter(|axis| axis.len > 1).count() {
            0 => Self::Zero,
            used if used <= Self::Low.axes() => Self::Low,
            _ => Self::High,
        }
    }

    pub fn axes(self) -> usize {
        match self {
            Self::Zero => 0,
            Self::Low => 4,
            Self::High => 31,
        }
    }
}

/// The words of a kernel's `Params`.
#[derive(Clone, Debug)]
pub(super) struct Params(SmallVec<[u32; 16]>);

impl Params {
    /// Room for the range of workgroups, then `fields`.
    pub fn new(fields: &[u32]) -> Self {
        let mut words = SmallVec::from_slice(&[0, 0]);
        words.extend_from_slice(fields);
        Self(words)
    }

    /// No fields yet, but room for `words`.
    pub fn with_room(words: usize) -> Self {
        let mut params = Self::new(&[]);
        params.0.reserve(words);
        params
    }

    /// Numbers the workgroups from `group` rather than from zero.
    pub fn first_group(mut self, group: u64) -> Self {
        self.0[0] = group as u32;
        self
    }

    pub fn extend(&mut self, fields: impl IntoIterator<Item = u32>) {
        self.0.extend(fields);
    }

    pub fn into_words(self) -> SmallVec<[u32; 16]> {
        self.0
    }

    /// Appends a `vec4u`.
    pub fn vector(mut self, vector: [u32; 4]) -> Self {
        self.0.resize(self.0.len().next_multiple_of(4), 0);
        self.0.extend_from_slice(&vector);
        self
    }

    /// Appends the axes that `offsets` reads.
    pub fn axes<const N: usize>(mut self, axes: &[Axis<N>], rank: Rank) -> Self {
        if rank == Rank::Zero {
            return self;
        }
        let start = self.0.len().next_multiple_of(4);
        self.0.resize(start + 4 * rank.axes(), 0);
        let mut outermost = start;
        for (slot, axis) in axes.iter().filter(|axis| axis.len > 1).enumerate() {
            outermost = start + 4 * slot;
            self.0[outermost] = axis.len as u32;
            for (operand, &stride) in axis.strides.iter().enumerate() {
                self.0[outermost + 1 + operand] = stride as u32;
            }
        }
        self.0[outermost] = 0;
        self
    }
}

/// A kernel to run over a line of workgroups.
pub(super) struct Launch<'a, K = Kernel> {
    pub kernel: K,
    pub bindings: &'a [Binding],
    pub params: Params,
    pub groups: u64,
    /// The [`Dispatch::cost`] of all the workgroups together.
    pub cost: u64,
}

/// What a [`Launch`] can run.
pub(super) trait Code: Clone {
    fn shader(self) -> Shader;
}

impl Code for Kernel {
    fn shader(self) -> Shader {
        Shader::Builtin(Builtin(self))
    }
}

impl Code for Shader {
    fn shader(self) -> Shader {
        self
    }
}

impl<K: Code> Launch<'_, K> {
    /// Adds as many dispatches as the device's largest grid and its watchdog call for.
    pub fn plan(self, planner: &mut Planner<'_>) -> Result<(), PlanError> {
        let side = u64::from(planner.target.max_workgroups);
        let max_cost = tuning::of(planner.target).max_dispatch_cost;
        if self.groups <= side && self.cost <= max_cost {
            let grid = [self.groups, 1];
            return self.push(planner, 0, grid);
        }
        let pieces = self
            .groups
            .div_ceil(side * side)
            .max(self.cost.div_ceil(max_cost));
        let step = self.groups.div_ceil(pieces);
        for first in (0..self.groups).step_by(step as usize) {
            let groups = step.min(self.groups - first);
            let rows = groups.div_ceil(side);
            let piece = Launch {
                kernel: self.kernel.clone(),
                params: self.params.clone(),
                groups,
                cost: self.cost / pieces,
                ..self
            };
            piece.push(planner, first, [groups.div_ceil(rows), rows])?;
        }
        Ok(())
    }

    fn push(
        self,
        planner: &mut Planner<'_>,
        first: u64,
        [x, y]: [u64; 2],
    ) -> Result<(), PlanError> {
        let shader = self.kernel.shader();
        if planner.plan.dispatches.len() >= MAX_DISPATCHES {
            return Err(PlanError::Limit(format!(
                "{} needs more than {MAX_DISPATCHES} dispatches with bindings of {} bytes; \
                 submit it in smaller parts",
                shader.name(),
                planner.target.max_binding_bytes,
            )));
        }
        let Params(mut params) = self.params;
        params[0] += first as u32;
        params[1] = params[0] + self.groups as u32;
        planner.plan.dispatches.push(Dispatch {
            shader,
            bindings: SmallVec::from_slice(self.bindings),
            params,
            groups: [x as u32, y as u32, 1],
            cost: self.cost,
        });
        Ok(())
    }
}
