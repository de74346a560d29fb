//! Checking a grid, and cutting it into dispatches.

use std::ops::Range;

use wycl_shaders::Target;

use crate::check::Kernel;
use crate::constants::Workgroup;
use crate::{Error, Grid};

const AXES: [char; 3] = ['x', 'y', 'z'];

/// The most invocations along one axis of a dispatch, so that ids within it cannot wrap.
const MAX_SPAN: u32 = 1 << 31;

/// A checked grid.
#[derive(Clone, Copy, Debug)]
pub(super) struct Space {
    pub extent: [u32; 3],
    pub workgroup_size: [u32; 3],
    pub groups: [u32; 3],
}

/// The workgroups of one dispatch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Block {
    pub origin: [u32; 3],
    pub groups: [u32; 3],
    /// Whether `z` counts rows that continue along `x`.
    pub is_folded: bool,
}

impl Block {
    pub fn count(&self) -> u64 {
        self.groups
            .iter()
            .map(|&groups| u64::from(groups))
            .fold(1, u64::saturating_mul)
    }
}

/// Checks the size of a workgroup against the device.
#[inline]
pub(super) fn check_workgroup_size(
    target: &Target,
    kernel: &Kernel,
    size: [u64; 3],
) -> Result<(), Error> {
    let refuse = |why: String| {
        let [x, y, z] = size;
        Err(Error::NdRange(format!(
            "kernel `{}`: a work-group of {x} x {y} x {z} (x, y, z) {why}",
            kernel.name
        )))
    };
    for (axis, (len, most)) in size.into_iter().zip(target.max_workgroup_size).enumerate() {
        if len == 0 {
            return refuse("is empty".into());
        }
        if len > most.into() {
            return refuse(format!(
                "exceeds the device's limit of {most} along {}",
                AXES[axis]
            ));
        }
    }
    if size.into_iter().fold(1, u64::saturating_mul) > target.max_invocations.into() {
        return refuse(format!(
            "exceeds the device's limit of {} work-items",
            target.max_invocations
        ));
    }
    Ok(())
}

impl Space {
    #[inline]
    pub fn new(kernel: &Kernel, grid: Grid, workgroup: Workgroup) -> Result<Self, Error> {
        let name = &kernel.name;
        let global = match grid {
            Grid::Single => [1; 3],
            Grid::Range(global) | Grid::NdRange { global, .. } => global,
        };
        let mut space = Self {
            extent: [0; 3],
            workgroup_size: workgroup.size,
            groups: [0; 3],
        };
        for (axis, letter) in AXES.into_iter().enumerate() {
            let size = workgroup.size[axis];
            let extent = u32::try_from(global[axis]).map_err(|_| {
                Error::NdRange(format!(
                    "kernel `{name}`: the extent {} along {letter} is past {}, the most that 32-bit ids count; \
                     use more dimensions",
                    global[axis],
                    u32::MAX
                ))
            })?;
            if let Grid::NdRange { local, .. } = grid {
                let local = local[axis];
                if local != size.into() {
                    return Err(Error::NdRange(format!(
                        "kernel `{name}`: the local size is {local} along {letter}, but its `@workgroup_size` \
                         is {size} there (the last dimension of a range is x)"
                    )));
                }
                if extent % size != 0 {
                    return Err(Error::NdRange(format!(
                        "kernel `{name}`: the local size {local} does not divide the global size {extent} along {letter}"
                    )));
                }
            }
            space.extent[axis] = extent;
            space.groups[axis] = extent.div_ceil(size);
        }
        match (&kernel.cooperation, grid) {
            (Some(what), Grid::Single | Grid::Range(_)) => Err(Error::KernelArgument(format!(
                "kernel `{name}` uses {what}, so it needs whole work-groups; launch it with an nd_range"
            ))),
            _ => Ok(space),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.extent.contains(&0)
    }

    /// Every workgroup.
    pub fn whole(&self) -> [Range<u32>; 3] {
        self.groups.map(|groups| 0..groups)
    }

    /// Covers the workgroups of `part` with dispatches of at most `most` each.
    ///
    /// A long row is folded, since a barrier between dispatches leaves a GPU idle for a while.
    #[inline]
    pub fn for_each_block(
        &self,
        target: &Target,
        part: &[Range<u32>; 3],
        most: u64,
        mut visit: impl FnMut(Block) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let whole = Block {
            origin: [0, 1, 2].map(|axis| part[axis].start),
            groups: [0, 1, 2].map(|axis| part[axis].end - part[axis].start),
            is_folded: false,
        };
        let fits = |axis: usize| {
            whole.groups[axis] <= target.max_workgroups && self.extent[axis] <= MAX_SPAN
        };
        if (0..3).all(fits) && whole.count() <= most {
            return visit(whole);
        }

        let may_fold = whole.groups[2] == 1 && !target.drops_stray_accesses;
        let longest = |axis: usize| MAX_SPAN / self.workgroup_size[axis];
        let mut room = most;
        let steps = [0, 1, 2].map(|axis| {
            let limit = room.min(target.max_workgroups.min(longest(axis)).into()) as u32;
            // Rows of a power of two divide the commonest sizes without a remainder.
            let step = if whole.groups[axis] <= limit {
                whole.groups[axis]
            } else {
                1 << limit.ilog2()
            };
            room /= u64::from(step);
            step
        });
        let most_rows = room.min(target.max_workgroups.min(longest(0) / steps[0]).into()) as u32;
        let along = |axis: usize| {
            let Range { start, end } = part[axis];
            (start..end)
                .step_by(steps[axis] as usize)
                .map(move |at| (at, steps[axis].min(end - at)))
        };
        for (z, depth) in along(2) {
            for (y, height) in along(1) {
                let mut x = part[0].start;
                while x < part[0].end {
                    let left = part[0].end - x;
                    let width = steps[0].min(left);
                    let rows = if may_fold {
                        most_rows.min(left / width)
                    } else {
                        1
                    };
                    visit(Block {
                        origin: [x, y, z],
                        groups: [width, height, depth * rows],
                        is_folded: rows > 1,
                    })?;
                    x += width * rows;
                }
            }
        }
        Ok(())
    }
}
