//! Planning the passes that take a kernel's per-workgroup totals to the results of its reductions.
//!
//! One scratch buffer holds the totals of a dispatch, after them those of each pass, and last a
//! carry that gathers the dispatches if the launch has several.

use smallvec::{SmallVec, smallvec};
use wycl_shaders::{Binding, Dispatch, Planner};

use super::Job;
use super::accumulators::CheckedReduction;
use super::region::{Region, Window};
use super::staging::stage;
use crate::Error;
use crate::adapt::totals_layout;
use crate::program::{Role, combine};

/// The most bytes of totals that one dispatch writes.
const TOTALS_BYTES: u64 = 32 << 20;

/// Room for the rounding of each pass, and for the carry.
const SPARE_TOTALS: u64 = 8;

/// The widest workgroup of a pass.
const WIDTH: u32 = 256;

pub(super) struct Reducer<'a> {
    reductions: &'a [CheckedReduction],
    /// How many values of each accumulator the kernel keeps in workgroup memory.
    pub slots: u32,
    /// The most workgroups in a dispatch of the kernel.
    pub capacity: u64,
    pub totals: Binding,
    /// Stands in for the result in passes that do not write it.
    placeholder: Binding,
    width: u32,
    carry: u32,
    has_carry: bool,
    /// How many totals the latest dispatch wrote.
    pending: u32,
}

impl<'a> Reducer<'a> {
    pub fn new(
        planner: &mut Planner<'_>,
        job: &Job<'_>,
        reductions: &'a [CheckedReduction],
        groups: u64,
    ) -> Result<Self, Error> {
        let target = planner.target;
        let strides = || {
            reductions
                .iter()
                .map(|reduction| reduction.parameter.stride)
        };
        let tree_bytes = |slots: u32| {
            strides()
                .map(|stride| (stride * u64::from(slots)).next_multiple_of(16))
                .sum::<u64>()
        };
        let most_slots = |lanes: u32, taken: u64| {
            let mut candidates = (0..=lanes.ilog2()).rev().map(|log| 1 << log);
            let limit = target.max_workgroup_bytes;
            candidates.find(|&slots| taken + tree_bytes(slots) <= limit.into()).ok_or_else(|| {
                Error::KernelArgument(format!(
                    "kernel `{}` uses {taken} bytes of local memory and its reductions need {} more, \
                     past the device's limit of {limit}",
                    job.kernel.name,
                    tree_bytes(1)
                ))
            })
        };
        let slots = most_slots(job.workgroup.size.iter().product(), job.workgroup.bytes)?;
        let width = most_slots(
            WIDTH
                .min(target.max_invocations)
                .min(target.max_workgroup_size[0]),
            0,
        )?;

        let stride = u64::from(totals_layout(&job.module.checked.module, &job.accumulators).1);
        let limit = target.max_binding_bytes;
        // Each pass leaves at most a sixteenth, so all of them together add less than an eighth.
        let room = (limit / stride).saturating_sub(SPARE_TOTALS) * 8 / 9;
        let per_pass = u64::from(target.max_workgroups) * u64::from(width * combine::ITEMS);
        let capacity = groups
            .max(1)
            .min(room)
            .min(per_pass)
            .min(TOTALS_BYTES / stride);
        if capacity == 0 {
            return Err(Error::KernelArgument(format!(
                "the reductions of kernel `{}` take {stride} bytes, too many for the binding limit of {limit}",
                job.kernel.name
            )));
        }
        let count = capacity + capacity / 8 + SPARE_TOTALS;
        let mut bind = |bytes: u64| {
            let size = bytes.next_multiple_of(4);
            Binding {
                memory: planner.scratch(size),
                offset: 0,
                size,
                writable: true,
            }
        };
        Ok(Self {
            reductions,
            slots,
            capacity,
            totals: bind(count * stride),
            placeholder: bind(stride.next_multiple_of(32)),
            width,
            carry: count as u32 - 1,
            has_carry: false,
            pending: 0,
        })
    }

    pub fn identities(&self) -> impl Iterator<Item = u32> {
        self.reductions
            .iter()
            .flat_map(|reduction| &reduction.identity)
            .copied()
    }

    /// Makes room for the totals of a dispatch of `groups` workgroups that is about to be planned.
    pub fn expect(
        &mut self,
        planner: &mut Planner<'_>,
        job: &Job<'_>,
        groups: u64,
    ) -> Result<(), Error> {
        self.carry_pending(planner, job)?;
        self.pending = groups as u32;
        Ok(())
    }

    fn carry_pending(&mut self, planner: &mut Planner<'_>, job: &Job<'_>) -> Result<(), Error> {
        if self.pending > 0 {
            let carry = Window {
                binding: self.placeholder,
                offset: self.carry,
            };
            for which in 0..self.reductions.len() {
                self.combine(planner, job, which, 0..self.pending, carry, self.has_carry)?;
            }
            self.has_carry = true;
        }
        Ok(())
    }

    /// Writes the results. No earlier dispatch does, so the kernel may read their old values.
    pub fn finish(mut self, planner: &mut Planner<'_>, job: &Job<'_>) -> Result<(), Error> {
        let mut source = 0..self.pending;
        if self.has_carry {
            self.carry_pending(planner, job)?;
            source = self.carry..self.carry + 1;
        }
        for (which, reduction) in self.reductions.iter().enumerate() {
            let mut result = [Region::new(
                planner,
                &reduction.parameter,
                reduction.result.clone(),
                1,
            )];
            let write_backs = stage(planner, &mut result, |region| region.window.is_none())?;
            let window = super::window_of(planner, job.kernel, &result[0])?;
            self.combine(
                planner,
                job,
                which,
                source.clone(),
                window,
                reduction.keeps_old,
            )?;
            write_backs.plan(planner)?;
        }
        Ok(())
    }

    /// Combines one accumulator's totals in `source` into `destination`, which is an index into
    /// the totals if its binding is the placeholder.
    fn combine(
        &self,
        planner: &mut Planner<'_>,
        job: &Job<'_>,
        which: usize,
        mut source: std::ops::Range<u32>,
        destination: Window,
        keeps_old: bool,
    ) -> Result<(), Error> {
        let shader = job.shader(Role::Combine {
            accumulator: which,
            width: self.width,
        })?;
        let reduction = &self.reductions[which];
        loop {
            let count = source.len() as u32;
            let groups = count.div_ceil(self.width * combine::ITEMS).max(1);
            let is_last = groups == 1;
            let mut params: SmallVec<_> = smallvec![0; combine::IDENTITY as usize];
            params[combine::SOURCE as usize] = source.start;
            params[combine::COUNT as usize] = count;
            params[combine::DESTINATION as usize] = if is_last {
                destination.offset
            } else {
                source.end
            };
            params[combine::TO_RESULT as usize] =
                (is_last && destination.binding != self.placeholder).into();
            params[combine::KEEP_OLD as usize] = (is_last && keeps_old).into();
            params.extend_from_slice(&reduction.identity);
            params.resize(params.len().next_multiple_of(4), 0);
            planner.plan.dispatches.push(Dispatch {
                shader: shader.clone(),
                bindings: smallvec![self.totals, destination.binding],
                params,
                groups: [groups, 1, 1],
                cost: u64::from(count) * reduction.parameter.stride,
            });
            if is_last {
                return Ok(());
            }
            source = source.end..source.end + groups;
        }
    }
}
