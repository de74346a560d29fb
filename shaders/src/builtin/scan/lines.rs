//! The portable scan, for any layout and in place: one pass if a workgroup can take whole lines,
//! and otherwise reduce, scan the chunks' totals, and scan again from those.

use minijinja::context;
use smallvec::SmallVec;

use super::element::Element;
use super::{DST, Pass, SEEDS, SRC};
use crate::builtin::lanes::{Lanes, Walk};
use crate::builtin::launch::{Launch, Params, Rank};
use crate::builtin::nest::{Axis, Nest, Place, count};
use crate::builtin::tuning::{self, Block};
use crate::builtin::{Kernel, template};
use crate::{Binding, PlanError, Planner, Target};

/// Keeps an invocation's loops well within the 65535 iterations at which Mesa's CPU driver ends them.
const MAX_ROUNDS: u64 = 1024;

/// Which buffers the kernel reads and writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::builtin) enum Mode {
    Scan,
    ScanInPlace,
    /// Writes only the totals.
    Reduce,
}

/// A specialisation of `scan/lines.wgsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::builtin) struct Lines {
    pub element: Element,
    pub mode: Mode,
    pub has_seeds: bool,
    pub is_vector: bool,
    pub rank: Rank,
    /// Its items are quads of elements.
    pub block: Block,
}

impl Lines {
    pub fn source(self) -> Result<String, PlanError> {
        let context = context! {
            stores => self.mode != Mode::Reduce,
            in_place => self.mode == Mode::ScanInPlace,
            has_seeds => self.has_seeds,
            loads_vectors => self.is_vector,
            stores_vectors => self.is_vector,
            rank => self.rank.axes(),
            threads => self.block.threads,
            items => self.block.items,
            ..self.element.context()
        };
        template::render("scan/lines.wgsl", context)
    }
}

/// How the lines of a nest are shared among workgroups.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub lanes: Lanes,
    pub chunks: u64,
    chunk_len: u64,
}

impl Layout {
    pub fn new(target: &Target, nest: &Nest<3>) -> Self {
        let tuning = tuning::of(target);
        let (along, across) = (nest.axes[0], &nest.axes[1..]);
        let per_lane = 4 * u64::from(tuning.scan_lines.items);
        let step = |axis: &Axis<3>| axis.strides[DST].unsigned_abs();
        let walk = Walk {
            lines: count(across),
            steps: along.len.div_ceil(per_lane),
            is_along_memory: across
                .iter()
                .all(|axis| axis.len == 1 || step(axis) > step(&along)),
        };
        let lanes = walk.lanes(tuning.scan_lines.threads, tuning.busy_groups);
        let rounds = walk.steps.div_ceil(lanes.count);
        let blocks = walk.lines.div_ceil(lanes.teams);
        // Chunks cost two more dispatches and a second reading, so they must gain a good deal.
        let is_worth_cutting =
            rounds > tuning.scan_serial_rounds && 4 * blocks <= tuning.busy_groups;
        let chunks = if is_worth_cutting {
            4 * tuning.busy_groups / blocks
        } else {
            1
        };
        // At least 16 elements, so that the totals take less room than the lines.
        let chunk_len = (rounds.div_ceil(chunks).min(MAX_ROUNDS) * lanes.count * per_lane).max(16);
        Self {
            lanes,
            chunks: along.len.div_ceil(chunk_len),
            chunk_len,
        }
    }
}

pub(super) fn scan(
    planner: &mut Planner<'_>,
    nest: &Nest<3>,
    pass: Pass,
    layout: Layout,
) -> Result<(), PlanError> {
    let mode = if pass.in_place {
        Mode::ScanInPlace
    } else {
        Mode::Scan
    };
    if layout.chunks == 1 {
        return launch(planner, nest, pass, layout, mode, nest);
    }
    let totals = totals_of(planner, nest, pass, layout);
    let mut chunked = nest.clone();
    chunked.places[SEEDS] = totals.places[DST];
    for (axis, total) in chunked.axes.iter_mut().zip(&totals.axes) {
        axis.strides[SEEDS] = total.strides[DST];
    }
    let mut seeds = chunked.clone();
    seeds.axes[0].len = layout.chunks;

    let reduce = Pass {
        seeded: false,
        keeps_total: true,
        ..pass
    };
    launch(planner, &chunked, reduce, layout, Mode::Reduce, &seeds)?;
    let between = Pass {
        element: pass.element.item(),
        exclusive: true,
        in_place: true,
        vectors_apart: true,
        ..pass
    };
    scan(
        planner,
        &totals,
        between,
        Layout::new(planner.target, &totals),
    )?;
    let finish = Pass {
        seeded: true,
        keeps_total: false,
        ..pass
    };
    launch(planner, &chunked, finish, layout, mode, &seeds)
}

/// A scan in place over new scratch memory that has an item for each chunk, with the seeds of `nest`.
fn totals_of(planner: &mut Planner<'_>, nest: &Nest<3>, pass: Pass, layout: Layout) -> Nest<3> {
    let mut totals = nest.clone();
    totals.axes[0].len = layout.chunks;
    let width = pass.element.item_width();
    let place = Place::start(
        planner.scratch(count(&totals.axes) * u64::from(width)),
        width,
    );
    for operand in [DST, SRC] {
        totals.places[operand] = place;
        if layout.lanes.adjacent {
            totals.pack(operand, 0..);
        } else {
            totals.axes[0].strides[operand] = totals.pack(operand, 1..);
        }
    }
    totals
}

/// `seeds` is `nest` with one index for each chunk along the lines.
fn launch(
    planner: &mut Planner<'_>,
    nest: &Nest<3>,
    pass: Pass,
    layout: Layout,
    mode: Mode,
    seeds: &Nest<3>,
) -> Result<(), PlanError> {
    let (along, across) = (nest.axes[0], &nest.axes[1..]);
    let rank = Rank::of(across);
    let kernel = Lines {
        element: pass.element,
        mode,
        has_seeds: pass.seeded || pass.keeps_total,
        is_vector: rank != Rank::High && pass.has_vectors(nest, DST) && pass.has_vectors(nest, SRC),
        rank,
        block: tuning::of(planner.target).scan_lines,
    };
    let (dst, src, seeds) = (
        nest.window(planner, DST, true),
        nest.window(planner, SRC, false),
        seeds.window(planner, SEEDS, true),
    );
    let bindings: SmallVec<[Binding; 3]> = [
        (mode != Mode::Reduce, dst),
        (mode != Mode::ScanInPlace, src),
        (kernel.has_seeds, seeds),
    ]
    .into_iter()
    .filter_map(|(is_used, window)| is_used.then_some(window.binding))
    .collect();
    let lines = count(across);
    let [dst_step, src_step, seed_step] = along.strides.map(|stride| stride as u32);
    let [lane_bits, lanes_adjacent] = layout.lanes.params();
    let fields = [
        dst.origin,
        src.origin,
        seeds.origin,
        dst_step,
        src_step,
        seed_step,
        along.len as u32,
        layout.chunk_len as u32,
        lines as u32,
        lane_bits,
        lanes_adjacent,
        pass.flags(),
    ];
    Launch {
        kernel: Kernel::Lines(kernel),
        bindings: &bindings,
        params: Params::new(&fields).axes(across, rank),
        groups: lines.div_ceil(layout.lanes.teams) * layout.chunks,
        cost: 2 * lines * along.len * u64::from(pass.element.item_width()),
    }
    .plan(planner)
}
