//! Copy between views whose fastest axes differ, through tiles in workgroup memory.

use minijinja::context;

use crate::builtin::launch::{Launch, Params, Rank};
use crate::builtin::nest::{Nest, count};
use crate::builtin::tuning::{self, Square};
use crate::builtin::{Kernel, template};
use crate::{PlanError, Planner};

/// Along a shorter axis most of a tile is idle, and caches serve the strided kernel well.
const MIN_SIDE: u64 = 12;

/// A specialisation of `copy/transpose.wgsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::builtin) struct Transpose {
    pub width: u8,
    pub rank: Rank,
    pub tile: Square,
}

impl Transpose {
    /// The widest elements get a smaller tile, so that it fits the least workgroup memory.
    fn side(self) -> u16 {
        if self.width > 8 {
            self.tile.side / 2
        } else {
            self.tile.side
        }
    }

    pub fn source(self) -> Result<String, PlanError> {
        let context = context! {
            width => self.width,
            rank => self.rank.axes(),
            threads => self.tile.threads,
            side => self.side(),
        };
        template::render("copy/transpose.wgsl", context)
    }
}

/// The source's fastest axis, if tiles across it and the destination's are worth their cost.
pub(super) fn source_axis(nest: &Nest<2>) -> Option<usize> {
    let run = nest
        .axes
        .first()
        .filter(|run| run.strides[0] == 1 && run.len >= MIN_SIDE)?;
    let step = |axis: usize| nest.axes[axis].strides[1].unsigned_abs();
    (1..nest.axes.len())
        .filter(|&axis| nest.axes[axis].len >= MIN_SIDE && step(axis) != 0)
        .min_by_key(|&axis| step(axis))
        .filter(|&axis| step(axis) < run.strides[1].unsigned_abs())
}

pub(super) fn copy(
    planner: &mut Planner<'_>,
    nest: &Nest<2>,
    source_axis: usize,
) -> Result<(), PlanError> {
    let mut batch = nest.axes.clone();
    let (y, x) = (batch.remove(source_axis), batch.remove(0));
    let kernel = Transpose {
        width: nest.places[0].width as u8,
        rank: Rank::of(&batch),
        tile: tuning::of(planner.target).transpose,
    };
    let side = u64::from(kernel.side());
    let (dst, src) = (
        nest.window(planner, 0, true),
        nest.window(planner, 1, false),
    );
    let fields = [
        dst.origin,
        src.origin,
        x.len as u32,
        y.len as u32,
        y.strides[0] as u32,
        x.strides[1] as u32,
        y.strides[1] as u32,
    ];
    Launch {
        kernel: Kernel::Transpose(kernel),
        bindings: &[dst.binding, src.binding],
        params: Params::new(&fields).axes(&batch, kernel.rank),
        groups: x.len.div_ceil(side) * y.len.div_ceil(side) * count(&batch),
        cost: 2 * count(&nest.axes) * u64::from(kernel.width),
    }
    .plan(planner)
}
