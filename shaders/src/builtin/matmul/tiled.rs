//! Products in register tiles.

use minijinja::context;

use super::{A, B, BATCH, DST, K, M, N, Product, operands_context};
use crate::builtin::launch::{Launch, Rank};
use crate::builtin::nest::{Nest, count};
use crate::builtin::tuning::{RatedTile, Tile, Tuning};
use crate::builtin::{Kernel, template};
use crate::{DType, PlanError, Planner};

/// How much slower than 32-bit arithmetic the 64-bit kind may be.
const WIDE_SLOWDOWN: u64 = 32;

/// A specialisation of `matmul/tiled.wgsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::builtin) struct Tiled {
    pub dtype: DType,
    pub tile: Tile,
    /// For `a` and `b`, whether k is the faster axis.
    pub is_along_k: [bool; 2],
    /// Whether both inputs move in aligned vectors of four.
    pub is_vector: bool,
    /// Whether the results do too.
    pub stores_vectors: bool,
    pub has_bias: bool,
    pub rank: Rank,
}

impl Tiled {
    pub fn source(self) -> Result<String, PlanError> {
        let mut tile = self.tile;
        if !self.is_vector {
            // The addresses of single elements take the registers of any further sums.
            tile.each = tile.each.map(|len| len.min(8));
        }
        let Tile { size, each, depth } = tile;
        let panel = |name: &str, i: usize| {
            context! {
                name,
                size => size[i],
                each => each[i],
                is_along_k => self.is_along_k[i],
                is_scattered => self.is_along_k[i] && self.is_vector,
            }
        };
        let context = context! {
            inputs => vec!["a", "b"],
            a => panel("a", 0),
            b => panel("b", 1),
            depth,
            threads => tile.threads(),
            is_vector => self.is_vector,
            stores_vectors => self.stores_vectors,
            has_bias => self.has_bias,
            rank => self.rank.axes(),
            ..operands_context(self.dtype)
        };
        template::render("matmul/tiled.wgsl", context)
    }
}

/// Whether `dtype` has the vector form and every tile.
pub(in crate::builtin) fn is_tuned(dtype: DType) -> bool {
    matches!(dtype, DType::F16 | DType::F32 | DType::U32)
}

/// The tiles to choose from. Rare cases get only the smallest, which keeps the variants few.
pub(in crate::builtin) fn tiles(tuning: &Tuning, dtype: DType, rank: Rank) -> &'static [RatedTile] {
    if is_tuned(dtype) && rank != Rank::High {
        tuning.tiles
    } else {
        &tuning.tiles[..1]
    }
}

/// Whether an operand is made of whole aligned vectors along `axis`.
pub(super) fn has_vectors(nest: &Nest<3>, operand: usize, axis: usize) -> bool {
    nest.axes[axis].len.is_multiple_of(4) && nest.is_aligned(operand, axis, 4)
}

pub(super) fn launch(
    planner: &mut Planner<'_>,
    product: &Product<'_>,
    tile: Tile,
) -> Result<(), PlanError> {
    let (nest, dtype) = (product.nest, product.dtype);
    let fastest = |input: usize, across: usize| {
        let step = |axis: usize| nest.axes[axis].strides[input].unsigned_abs();
        if step(K) < step(across) { K } else { across }
    };
    let (a_axis, b_axis) = (fastest(A, M), fastest(B, N));
    let is_vector = is_tuned(dtype) && has_vectors(nest, A, a_axis) && has_vectors(nest, B, b_axis);
    let kernel = Tiled {
        dtype,
        tile,
        is_along_k: [a_axis == K, b_axis == K],
        is_vector,
        stores_vectors: is_vector && has_vectors(nest, DST, N),
        has_bias: product.bias.is_some(),
        rank: Rank::of(&nest.axes[BATCH..]),
    };
    launch_tiles(planner, product, Kernel::Tiled(kernel), tile)
}

/// Launches a kernel with the parameters of `matmul/tiles.wgsl`.
pub(super) fn launch_tiles(
    planner: &mut Planner<'_>,
    product: &Product<'_>,
    kernel: Kernel,
    tile: Tile,
) -> Result<(), PlanError> {
    let (nest, dtype) = (product.nest, product.dtype);
    let ([n, m, k], batch) = ([N, M, K].map(|axis| nest.axes[axis]), &nest.axes[BATCH..]);
    let windows = product.windows(planner);
    let [dst_origin, a_origin, b_origin] = windows.map(|window| window.origin);
    let fields = [
        dst_origin,
        a_origin,
        b_origin,
        m.len as u32,
        n.len as u32,
        k.len as u32,
        m.strides[DST] as u32,
        n.strides[DST] as u32,
        m.strides[A] as u32,
        k.strides[A] as u32,
        n.strides[B] as u32,
        k.strides[B] as u32,
        product.chunk_len as u32,
        product.accumulates.into(),
    ];
    let tiles = tile.count(m.len, n.len) * count(batch);
    let slowdown = if dtype.size() == 8 { WIDE_SLOWDOWN } else { 1 };
    let bytes = count(batch) * (m.len * n.len + (m.len + n.len) * k.len) * dtype.size() as u64;
    let (bindings, params) = product.arguments(&windows, &fields);
    Launch {
        kernel,
        bindings: &bindings,
        params: params.axes(batch, Rank::of(batch)),
        groups: tiles * product.chunks(),
        cost: bytes + tiles * tile.area() * k.len * slowdown / 8,
    }
    .plan(planner)
}
