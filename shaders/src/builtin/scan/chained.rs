//! The single-pass scan of long lines, for devices with subgroups.

use minijinja::context;

use super::element::Element;
use super::lines::Layout;
use super::{DST, Pass, SEEDS, SRC};
use crate::builtin::launch::{Launch, Params, Rank};
use crate::builtin::nest::{Nest, Place, Window, count};
use crate::builtin::tuning::{self, Block, Chain};
use crate::builtin::{Kernel, template};
use crate::{Aspect, PlanError, Planner, Target};

const RESET_THREADS: u16 = 256;

/// A specialisation of `scan/chained.wgsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::builtin) struct Chained {
    pub element: Element,
    pub has_seeds: bool,
    pub stores_vectors: bool,
    /// Only along with `stores_vectors`, which gains more.
    pub loads_vectors: bool,
    pub rank: Rank,
    pub chain: Chain,
}

impl Chained {
    /// Wide items get half the tile, so that it takes no more registers.
    fn block(self) -> Block {
        let block = self.chain.block;
        Block {
            items: block.items * 4 / self.element.item_width() as u16,
            ..block
        }
    }

    pub fn source(self, target: &Target) -> Result<String, PlanError> {
        let context = context! {
            stores => true,
            in_place => false,
            has_seeds => self.has_seeds,
            loads_vectors => self.loads_vectors,
            stores_vectors => self.stores_vectors,
            has_wide_atomics => is_one_word(target, self.element),
            rank => self.rank.axes(),
            threads => self.block().threads,
            items => self.block().items,
            slot_bytes => self.chain.slot_bytes,
            max_polls => self.chain.max_polls,
            takes_tickets => self.chain.takes_tickets,
            min_lanes => target.min_subgroup_size,
            max_lanes => target.max_subgroup_size,
            ..self.element.context()
        };
        template::render("scan/chained.wgsl", context)
    }
}

/// A specialisation of `scan/reset.wgsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::builtin) struct Reset {
    pub element: Element,
    /// The rank of the lines, if they have seeds.
    pub seeds: Option<Rank>,
}

impl Reset {
    pub fn source(self, target: &Target) -> Result<String, PlanError> {
        let context = context! {
            has_seeds => self.seeds.is_some(),
            has_wide_atomics => is_one_word(target, self.element),
            rank => self.seeds.map_or(0, Rank::axes),
            slot_bytes => tuning::of(target).scan_chain.slot_bytes,
            threads => RESET_THREADS,
            ..self.element.context()
        };
        template::render("scan/reset.wgsl", context)
    }
}

/// Whether a tile's status is one 64-bit atomic.
fn is_one_word(target: &Target, element: Element) -> bool {
    element.item_width() == 4
        && target.aspects.has(Aspect::Int64)
        && target.aspects.has(Aspect::Atomic64)
}

/// A status holds the bits of an item, and naga cannot get at those of an `f64` on Direct3D.
pub(in crate::builtin) fn can_run(target: &Target, element: Element) -> bool {
    target.aspects.has(Aspect::Subgroups) && !element.is_f64_arithmetic()
}

/// Whether this form applies, and beats the portable one with its `layout`.
pub(super) fn suits(target: &Target, nest: &Nest<3>, pass: Pass, layout: Layout) -> bool {
    let tile = 4 * tuning::of(target).scan_chain.block.span();
    // How far a tile looks back depends on timing, and with it the order of the operations.
    let needs_fixed_order = target.deterministic && pass.element.rounds();
    // The fallback reads tiles that their owners may already have written, so not in place.
    !pass.in_place
        && !needs_fixed_order
        && can_run(target, pass.element)
        && layout.lanes.adjacent
        && nest.axes[0].len > if layout.chunks > 1 { tile } else { 4 * tile }
        && Rank::of(&nest.axes[1..]) != Rank::High
}

pub(super) fn scan(planner: &mut Planner<'_>, nest: &Nest<3>, pass: Pass) -> Result<(), PlanError> {
    let (along, across) = (nest.axes[0], &nest.axes[1..]);
    let rank = Rank::of(across);
    let stores_vectors = pass.has_vectors(nest, DST);
    let kernel = Chained {
        element: pass.element,
        has_seeds: pass.keeps_total,
        stores_vectors,
        loads_vectors: stores_vectors && pass.has_vectors(nest, SRC),
        rank,
        chain: tuning::of(planner.target).scan_chain,
    };
    let lines = count(across);
    let tiles_per_line = along.len.div_ceil(4 * kernel.block().span());
    let slots = 1 + lines * (tiles_per_line + 1);
    let slot_width = u32::from(kernel.chain.slot_bytes);
    let bytes = slots * u64::from(slot_width);
    let status = Place::start(planner.scratch(bytes), slot_width);
    let status = Window::new(planner, status, 0..bytes, true);
    let (dst, src, seeds) = (
        nest.window(planner, DST, true),
        nest.window(planner, SRC, false),
        nest.window(planner, SEEDS, true),
    );

    let reset = Reset {
        element: pass.element.item(),
        seeds: pass.seeded.then_some(rank),
    };
    let fields = [seeds.origin, slots as u32, tiles_per_line as u32 + 1];
    Launch {
        kernel: Kernel::Reset(reset),
        bindings: &[status.binding, seeds.binding][..1 + usize::from(pass.seeded)],
        params: Params::new(&fields).axes(across, reset.seeds.unwrap_or(Rank::Zero)),
        groups: slots.div_ceil(RESET_THREADS.into()),
        cost: bytes,
    }
    .plan(planner)?;

    let fields = [
        dst.origin,
        src.origin,
        seeds.origin,
        along.strides[DST] as u32,
        along.strides[SRC] as u32,
        along.len as u32,
        tiles_per_line as u32,
        pass.flags(),
        planner.target.withhold_scan_tiles,
    ];
    Launch {
        kernel: Kernel::Chained(kernel),
        bindings: &[dst, src, status, seeds].map(|window| window.binding)
            [..3 + usize::from(kernel.has_seeds)],
        params: Params::new(&fields).axes(across, rank),
        groups: lines * tiles_per_line,
        cost: 2 * lines * along.len * u64::from(pass.element.item_width()),
    }
    .plan(planner)
}
