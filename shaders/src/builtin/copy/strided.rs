//! Fill and copy for any strides.

use minijinja::context;

use crate::builtin::launch::{Launch, Params, Rank};
use crate::builtin::nest::{Axis, Nest, VECTOR_BYTES, count};
use crate::builtin::tuning::{self, Block};
use crate::builtin::{Kernel, template};
use crate::{PlanError, Planner};

/// Where the elements come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::builtin) enum Source {
    Pattern,
    Buffer,
    /// A buffer of `f32`, each rounded to `f16`.
    Rounded,
}

/// A specialisation of `copy/strided.wgsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::builtin) struct Strided {
    pub source: Source,
    pub width: u8,
    /// Whether an invocation gathers a whole word of narrow elements that are adjacent in `dst`.
    pub packed: bool,
    pub rank: Rank,
    pub block: Block,
}

impl Strided {
    pub fn source(self) -> Result<String, PlanError> {
        let context = context! {
            is_fill => self.source == Source::Pattern,
            is_rounded => self.source == Source::Rounded,
            width => self.width,
            packed => self.packed,
            rank => self.rank.axes(),
            threads => self.block.threads,
            items => self.block.items,
        };
        template::render("copy/strided.wgsl", context)
    }
}

/// The same bytes as fewer and wider elements, where contiguous and aligned runs allow it.
pub(in crate::builtin) fn widen<const N: usize>(nest: &Nest<N>) -> Nest<N> {
    let mut nest = nest.clone();
    nest.axes.retain(|axis| axis.len > 1);
    while u64::from(nest.places[0].width) < VECTOR_BYTES
        && nest
            .axes
            .first()
            .is_some_and(|run| run.len.is_multiple_of(2))
        && (0..N).all(|operand| nest.is_aligned(operand, 0, 2))
    {
        nest.places.iter_mut().for_each(|place| place.width *= 2);
        nest.axes[0].len /= 2;
        for axis in &mut nest.axes[1..] {
            axis.strides = axis.strides.map(|stride| stride / 2);
        }
    }
    nest.axes.retain(|axis| axis.len > 1);
    nest
}

pub(in crate::builtin) fn fill(
    planner: &mut Planner<'_>,
    nest: &Nest<1>,
    pattern: [u32; 4],
) -> Result<(), PlanError> {
    launch(planner, nest, Source::Pattern, Some(pattern))
}

pub(in crate::builtin) fn copy(
    planner: &mut Planner<'_>,
    nest: &Nest<2>,
    source: Source,
) -> Result<(), PlanError> {
    launch(planner, nest, source, None)
}

fn launch<const N: usize>(
    planner: &mut Planner<'_>,
    nest: &Nest<N>,
    source: Source,
    pattern: Option<[u32; 4]>,
) -> Result<(), PlanError> {
    let block = tuning::of(planner.target).strided;
    let width = u64::from(nest.places[0].width);
    let packed = width < 4 && nest.axes.first().is_some_and(|run| run.strides[0] == 1);
    let (run, axes) = if packed {
        (nest.axes[0], &nest.axes[1..])
    } else {
        (Axis::new(1, [0; N]), &nest.axes[..])
    };
    // A run may start at the last element of a word.
    let slots_per_run = if packed {
        (run.len * width + 4 - width).div_ceil(4)
    } else {
        1
    };
    let slots = slots_per_run * count(axes);
    let rank = Rank::of(axes);
    let windows: [_; N] =
        std::array::from_fn(|operand| nest.window(planner, operand, operand == 0));
    let mut params = Params::new(&[
        windows[0].origin,
        windows[N - 1].origin,
        slots as u32,
        slots_per_run as u32,
        run.len as u32,
        run.strides[N - 1] as u32,
    ]);
    if let Some(pattern) = pattern {
        params = params.vector(pattern);
    }
    Launch {
        kernel: Kernel::Strided(Strided {
            source,
            width: width as u8,
            packed,
            rank,
            block,
        }),
        bindings: &windows.map(|window| window.binding),
        params: params.axes(axes, rank),
        groups: slots.div_ceil(block.span()),
        cost: N as u64 * slots * width.max(4),
    }
    .plan(planner)
}
