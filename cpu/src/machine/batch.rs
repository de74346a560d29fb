//! How a dispatch is cut into batches, each of which runs in lockstep.

use crate::lanes::SUBGROUP;
use crate::program::Program;
use crate::{Engine, Error};

/// More lanes spread the cost of each step thinner, until the columns leave the cache.
const BEST_LANES: usize = 512;
const BEST_BYTES: usize = 1 << 20;

/// The most bytes of registers and private memory that one thread takes.
pub(crate) const MAX_MACHINE_BYTES: usize = 512 << 20;

/// Refuses a program that needs too much memory even with the fewest lanes that it can run on.
pub(crate) fn check_memory(program: &Program) -> Result<(), Error> {
    let lanes = match program.needs_whole_groups() {
        true => program.invocations().next_multiple_of(SUBGROUP),
        false => SUBGROUP,
    };
    let (bytes, most) = (program.lane_bytes(), MAX_MACHINE_BYTES / lanes);
    if bytes <= most {
        return Ok(());
    }
    Err(Error::lacks(format!(
        "{bytes} bytes of private memory in each of {lanes} invocations: the most is {most}; \
         keep large arrays in a storage buffer"
    )))
}

/// Either several whole workgroups, or one slice of a workgroup.
#[derive(Clone, Copy, Debug)]
pub(super) struct Batch {
    /// Counted with `x` varying fastest.
    pub first_group: u64,
    pub groups: usize,
    /// The local index of the first lane.
    pub first_local: usize,
    pub lanes: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Batching {
    pub grid: [u32; 3],
    /// The number of batches.
    pub count: u64,
    /// The lanes that a machine needs: whole subgroups.
    pub lanes: usize,
    groups: u64,
    invocations: usize,
    groups_per_batch: usize,
    slices_per_group: usize,
}

impl Batching {
    pub fn new(engine: &Engine, program: &Program, grid: [u32; 3]) -> Result<Self, Error> {
        let too_many = || Error::lacks(format!("a dispatch of {grid:?} workgroups"));
        let groups = grid
            .iter()
            .try_fold(1u64, |product, &len| product.checked_mul(len.into()));
        let groups = groups
            .filter(|&groups| groups < 1 << 52)
            .ok_or_else(too_many)?;
        let (invocations, traits) = (program.invocations(), program.traits);
        let most_lanes = match program.needs_whole_groups() {
            true => invocations,
            false => (BEST_BYTES / program.lane_bytes().max(1) / SUBGROUP * SUBGROUP)
                .clamp(SUBGROUP, BEST_LANES),
        };
        let mut groups_per_batch =
            (most_lanes / invocations).clamp(1, groups.min(1 << 16) as usize);
        if program.options.check || traits.subgroups && !invocations.is_multiple_of(SUBGROUP) {
            groups_per_batch = 1;
        } else if groups_per_batch > 1 && (traits.loops || traits.calls) {
            // Each invocation may take long, so leave a batch for every thread.
            let share = groups
                .div_ceil(engine.threads() as u64)
                .min(groups_per_batch as u64);
            groups_per_batch = share as usize;
        }
        let slices_per_group = invocations.div_ceil(most_lanes);
        Ok(Self {
            grid,
            count: groups.div_ceil(groups_per_batch as u64) * slices_per_group as u64,
            lanes: (groups_per_batch * invocations)
                .min(most_lanes)
                .next_multiple_of(SUBGROUP),
            groups,
            invocations,
            groups_per_batch,
            slices_per_group,
        })
    }

    pub fn get(&self, index: u64) -> Batch {
        let slices = self.slices_per_group as u64;
        let first_group = index / slices * self.groups_per_batch as u64;
        let groups = (self.groups - first_group).min(self.groups_per_batch as u64) as usize;
        let first_local = (index % slices) as usize * self.lanes;
        let lanes = (groups * self.invocations - first_local).min(self.lanes);
        Batch {
            first_group,
            groups,
            first_local,
            lanes,
        }
    }

    #[inline(always)]
    pub fn next_group(&self, [x, y, z]: [u32; 3]) -> [u32; 3] {
        match (x + 1 < self.grid[0], y + 1 < self.grid[1]) {
            (true, _) => [x + 1, y, z],
            (false, true) => [0, y + 1, z],
            (false, false) => [0, 0, z + 1],
        }
    }

    pub fn group_id(&self, group: u64) -> [u32; 3] {
        let [x, y, _] = self.grid.map(u64::from);
        [group % x, group / x % y, group / x / y].map(|coordinate| coordinate as u32)
    }
}
