//! Chooses the kernel, the tile and the cutting of k for a product's shape.

use super::{BATCH, DST, K, M, N, cooperative, dot, tiled};
use crate::builtin::lanes::Lanes;
use crate::builtin::launch::Rank;
use crate::builtin::nest::{Nest, count};
use crate::builtin::tuning::{self, RatedTile, Tile, Tuning};
use crate::{DType, Target};

/// The most terms that an invocation sums in one dispatch. It keeps loops far from the 65535
/// iterations at which Mesa's CPU driver ends them, and a workgroup far from any watchdog.
const MAX_DEPTH: u64 = 8192;

/// Dot products win once the smallest tile would do this many times the useful work.
const MAX_WASTE: u64 = 12;

#[derive(Clone, Copy, Debug)]
pub(super) enum Method {
    Tiled(Tile),
    Cooperative(Tile),
    Dot(Lanes),
}

/// How to compute a product. If the chunks do not cover k, further stretches follow them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Form {
    pub method: Method,
    /// The chunks of k that run side by side.
    pub chunks: u64,
    pub chunk_len: u64,
}

#[derive(Clone, Copy, Debug)]
struct Shape {
    m: u64,
    n: u64,
    k: u64,
    batch: u64,
    /// The most chunks whose results fit one binding.
    max_chunks: u64,
}

pub(super) fn choose(target: &Target, nest: &Nest<3>, dtype: DType) -> Form {
    let tuning = tuning::of(target);
    let [n, m, k] = [N, M, K].map(|axis| nest.axes[axis].len);
    let batch = count(&nest.axes[BATCH..]);
    let result_bytes = m * n * batch * u64::from(nest.places[DST].width);
    let shape = Shape {
        m,
        n,
        k,
        batch,
        max_chunks: target.max_binding_bytes / result_bytes,
    };

    let smallest = tuning.tiles[0].tile;
    let depth = k.min(smallest.depth.into());
    let padded = smallest.count(m, n) * smallest.area() * u64::from(smallest.depth);
    if padded >= MAX_WASTE * m * n * depth {
        return dot_form(tuning, shape, dot::lanes(target, nest));
    }
    if dtype == DType::F16 && cooperative::takes(target, nest) {
        let tiles = cooperative::tiles(target);
        return fastest_tiled_form(tuning, tiles, Method::Cooperative, shape);
    }
    let tiles = tiled::tiles(tuning, dtype, Rank::of(&nest.axes[BATCH..]));
    fastest_tiled_form(tuning, tiles, Method::Tiled, shape)
}

/// Tries each tile with k in 1, 2, 4, ... chunks, until the device is full several times over.
fn fastest_tiled_form(
    tuning: &Tuning,
    tiles: &[RatedTile],
    method: fn(Tile) -> Method,
    shape: Shape,
) -> Form {
    // On matrices a step is much shorter, and a split also costs the dispatch that rounds its sums.
    let (overhead_steps, split_time) = match method(tiles[0].tile) {
        Method::Cooperative(_) => (8 * tuning.tile_overhead_steps, 2 * tuning.split_time),
        _ => (tuning.tile_overhead_steps, tuning.split_time),
    };
    let mut best = (u64::MAX, tiles[0].tile, 1);
    for &RatedTile {
        tile,
        shared_time,
        lone_time,
    } in tiles
    {
        let groups = tile.count(shape.m, shape.n) * shape.batch;
        let mut chunks = 1;
        loop {
            let per_core = (groups * chunks).div_ceil(tuning.cores);
            let step_time = (per_core * shared_time).max(lone_time);
            let steps = shape.k.div_ceil(chunks) + overhead_steps;
            let partials = chunks * shape.m * shape.n * shape.batch;
            let sum_time = if chunks > 1 {
                split_time + partials / tuning.partials_per_ns
            } else {
                0
            };
            let time = step_time.saturating_mul(steps).saturating_add(sum_time);
            if time < best.0 {
                best = (time, tile, chunks);
            }
            chunks *= 2;
            if per_core >= 8 || chunks > shape.max_chunks || steps * step_time < split_time {
                break;
            }
        }
    }
    let (_, tile, chunks) = best;
    let chunk_len = chunk_len(shape.k, chunks, MAX_DEPTH, tile.depth.into());
    Form {
        method: method(tile),
        chunks,
        chunk_len,
    }
}

fn dot_form(tuning: &Tuning, shape: Shape, lanes: Lanes) -> Form {
    let blocks = (shape.m * shape.n * shape.batch).div_ceil(lanes.teams);
    let round = lanes.count * u64::from(tuning.dot.items);
    // A second dispatch costs about as much as a few rounds.
    let chunks = (2 * tuning.busy_groups / blocks)
        .min(shape.k / (4 * round))
        .min(shape.max_chunks);
    let chunks = if chunks < 4 { 1 } else { chunks };
    // Positions along k stay far below 2^32.
    let max_len = (MAX_DEPTH * lanes.count).min((1 << 30) / chunks);
    Form {
        method: Method::Dot(lanes),
        chunks,
        chunk_len: chunk_len(shape.k, chunks, max_len, round),
    }
}

/// A multiple of `unit`, not much above `max_len`, that cuts `k` into even stretches of `chunks`.
fn chunk_len(k: u64, chunks: u64, max_len: u64, unit: u64) -> u64 {
    let stretches = k.div_ceil(chunks * max_len);
    k.div_ceil(stretches * chunks).next_multiple_of(unit)
}
