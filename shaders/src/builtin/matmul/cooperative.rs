//! Products of `f16` on cooperative matrices, with sums in `f32`.

use minijinja::Value;

use super::{A, B, BATCH, DST, K, M, N, Product, operands_context, tiled};
use crate::builtin::copy::copy;
use crate::builtin::launch::Rank;
use crate::builtin::nest::Nest;
use crate::builtin::tuning::{self, RatedTile, Tile};
use crate::builtin::{Kernel, template};
use crate::{DType, PlanError, Planner, Target, Vendor, View};

/// The halves that the kernel loads at a time.
pub(in crate::builtin) const UNIT: u64 = 8;

/// With `m`, `n` and `k` at least this, a product repays the copy of an input that has no units.
const WORTH_A_COPY: u64 = 128;

/// What the kernel writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::builtin) enum Results {
    /// Rounded, four at a time.
    Halves,
    VectorsOfSums,
    Sums,
}

/// A specialisation of `matmul/cooperative.wgsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::builtin) struct Cooperative {
    pub tile: Tile,
    /// For `a` and `b`, whether k is the faster axis.
    pub is_along_k: [bool; 2],
    pub results: Results,
    pub has_bias: bool,
    pub rank: Rank,
}

impl Cooperative {
    pub fn source(self, target: &Target) -> Result<String, PlanError> {
        let context = minijinja::context! {
            is_vector => true,
            stores_halves => self.results == Results::Halves,
            stores_vectors => self.results != Results::Sums,
            // Vulkan leaves the rounding open.
            rounds_natively => target.vendor == Vendor::Nvidia,
            has_bias => self.has_bias,
            rank => self.rank.axes(),
            ..minijinja::context! { ..context(target, self.tile, self.is_along_k), ..operands_context(DType::F16) }
        };
        template::render("matmul/cooperative.wgsl", context)
    }
}

/// What `matmul/fragments.wgsl` needs to know, with the panels `a` and `b`.
pub(in crate::builtin) fn context(target: &Target, tile: Tile, is_along_k: [bool; 2]) -> Value {
    let panel = |name: &str, i: usize| {
        minijinja::context! { name, size => tile.size[i], each => tile.each[i], is_along_k => is_along_k[i] }
    };
    minijinja::context! {
        a => panel("a", 0),
        b => panel("b", 1),
        depth => tile.depth,
        side => target.matrix_side,
        lanes => target.max_subgroup_size,
        threads => u32::from(tile.threads()) * target.max_subgroup_size,
    }
}

/// The tiles to choose from, the smallest first: none if the device is not to use its matrices.
pub(in crate::builtin) fn tiles(target: &Target) -> &'static [RatedTile] {
    match target.matrix_side {
        0 => &[],
        _ => tuning::of(target).matrix_tiles,
    }
}

/// Whether the kernel can compute a product of `f16`.
pub(super) fn takes(target: &Target, nest: &Nest<3>) -> bool {
    let has_units = |input, across| [K, across].map(|axis| nest.is_aligned(input, axis, UNIT));
    !tiles(target).is_empty()
        && nest.axes[K].len > 1
        && Rank::of(&nest.axes[BATCH..]) != Rank::High
        && has_units(A, M).contains(&true)
        && has_units(B, N).contains(&true)
}

/// The distinct elements of an input, and a layout for them with each line padded to whole units.
fn padded(input: &View) -> (View, View, u64) {
    let mut distinct = input.clone();
    let columns = input.shape.len() - 1;
    let mut order = [columns, columns - 1];
    order.sort_by_key(|&axis| input.strides[axis].unsigned_abs());
    let (mut layout, mut count) = (input.clone(), 1u64);
    for axis in order.into_iter().chain((0..columns - 1).rev()) {
        if input.strides[axis] == 0 && axis < columns - 1 {
            distinct.shape[axis] = 1;
        } else {
            layout.strides[axis] = count as i64;
            count = count.saturating_mul(input.shape[axis]).min(1 << 48);
            count = count.next_multiple_of(UNIT);
        }
    }
    (distinct, layout, 2 * count)
}

fn has_units(input: &View) -> bool {
    let mut uneven = (0..input.shape.len()).filter(|&axis| {
        input.shape[axis] > 1 && !input.strides[axis].unsigned_abs().is_multiple_of(UNIT)
    });
    let is_line = |axis: usize| axis + 2 >= input.shape.len() && input.strides[axis] == 1;
    input.offset.is_multiple_of(2 * UNIT)
        && uneven.next().is_some_and(is_line)
        && uneven.next().is_none()
}

/// The inputs of a product of `f16`, copied into units where that lets the kernel take it and pays.
pub(super) fn in_units(
    planner: &mut Planner<'_>,
    inputs: [&View; 2],
) -> Result<[View; 2], PlanError> {
    let can_copy = |input: &&View| {
        input.shape.iter().rev().take(2).min() >= Some(&WORTH_A_COPY)
            && padded(input).2 <= planner.target.max_binding_bytes
    };
    let mut views = inputs.map(View::clone);
    if !inputs.iter().all(can_copy) {
        return Ok(views);
    }
    for view in views.iter_mut().filter(|view| !has_units(view)) {
        let (distinct, mut layout, bytes) = padded(view);
        (layout.memory, layout.offset) = (planner.scratch(bytes), 0);
        let room = View {
            shape: distinct.shape.clone(),
            ..layout.clone()
        };
        copy(planner, &room, &distinct)?;
        *view = layout;
    }
    Ok(views)
}

pub(super) fn launch(
    planner: &mut Planner<'_>,
    product: &Product<'_>,
    tile: Tile,
) -> Result<(), PlanError> {
    let nest = product.nest;
    let kernel = Cooperative {
        tile,
        is_along_k: [A, B].map(|input| nest.axes[K].strides[input] == 1),
        results: match nest.places[DST].width {
            2 => Results::Halves,
            _ if tiled::has_vectors(nest, DST, N) => Results::VectorsOfSums,
            _ => Results::Sums,
        },
        has_bias: product.bias.is_some(),
        rank: Rank::of(&nest.axes[BATCH..]),
    };
    tiled::launch_tiles(planner, product, Kernel::Cooperative(kernel), tile)
}
