//! Chooses the kernel, the tile and the cutting of k for a convolution's shape.

use super::THREADS;
use crate::builtin::lanes::{Lanes, Walk};
use crate::builtin::matmul::cooperative::{self, UNIT};
use crate::builtin::tuning::{self, RatedTile, Tile, Tuning};
use crate::{DType, PlanError, Target};

/// The most terms that an invocation should sum, which bounds rounding errors and running times.
const USUAL_DEPTH: u64 = 8192;
/// The most that it may sum, and the most chunks: Mesa's CPU driver ends loops after 65535 turns.
const MAX_DEPTH: u64 = 1 << 15;

/// Direct sums win once a tile would do this many times the useful work.
const MAX_WASTE: u64 = 12;

#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub groups: u64,
    pub rows: u64,
    pub columns: u64,
    pub k: u64,
    pub item: DType,
    pub is_along_k: bool,
    /// What the inputs would be as units, if they can be.
    pub units: Option<Units>,
}

/// The inputs of the cooperative form, counted in units of eight channels.
#[derive(Clone, Copy, Debug)]
pub(super) struct Units {
    pub k: u64,
    pub total: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Method {
    Tiled(Tile),
    Cooperative(Tile),
    Direct(Lanes),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Choice {
    pub method: Method,
    /// The chunks of k run side by side. For the cooperative form it counts units.
    pub chunk_len: u64,
}

impl Shape {
    fn results(&self) -> u64 {
        self.groups * self.rows * self.columns
    }
}

/// `has_partials` says that the results go through scratch memory even if k is one chunk.
pub(super) fn choose(
    target: &Target,
    shape: Shape,
    has_partials: bool,
) -> Result<Choice, PlanError> {
    let tuning = tuning::of(target);
    let layer = shape.results() * shape.item.size() as u64;
    let room = (target.max_binding_bytes / layer).min(MAX_DEPTH);
    let tiles = match shape.item {
        DType::F64 => &tuning.convolution_tiles[..1],
        _ => tuning.convolution_tiles,
    };
    let padded =
        |rated: &RatedTile| rated.tile.count(shape.rows, shape.columns) * rated.tile.area();
    let is_thin = (tiles.iter()).all(|tile| padded(tile) >= MAX_WASTE * shape.rows * shape.columns);
    let (method, chunks) = match is_thin {
        true => direct(tuning, shape),
        false => tiled(target, tiles, shape, room),
    };
    let (k, lanes, unit) = match (method, shape.units) {
        (Method::Cooperative(tile), Some(units)) => (units.k, 1, u64::from(tile.depth) / UNIT),
        (Method::Tiled(tile) | Method::Cooperative(tile), _) => (shape.k, 1, tile.depth.into()),
        (Method::Direct(lanes), _) => (shape.k, lanes.count, lanes.count),
    };
    let chunks = chunks.max(shape.k.div_ceil(USUAL_DEPTH * lanes));
    let chunk_len = k.div_ceil(chunks.min(room).max(1));
    if chunk_len > MAX_DEPTH * lanes || has_partials && room == 0 {
        return Err(PlanError::Limit(format!(
            "a convolution of {} terms for each of {} results needs more partial sums than fit the \
             device's binding limit of {} bytes; work on smaller parts",
            shape.k,
            shape.results(),
            target.max_binding_bytes
        )));
    }
    Ok(Choice {
        method,
        chunk_len: chunk_len.next_multiple_of(unit),
    })
}

fn direct(tuning: &Tuning, shape: Shape) -> (Method, u64) {
    let walk = Walk {
        lines: shape.results(),
        steps: shape.k.div_ceil(8),
        is_along_memory: shape.is_along_k,
    };
    let lanes = walk.lanes(THREADS as u16, tuning.busy_groups);
    let blocks = walk.lines.div_ceil(lanes.teams);
    // A second dispatch costs about as much as a few dozen terms.
    let chunks = (2 * tuning.busy_groups / blocks).min(shape.k / (32 * lanes.count));
    (Method::Direct(lanes), if chunks < 3 { 1 } else { chunks })
}

/// The faster of `tiles` and those of cooperative matrices, and the number of chunks.
fn tiled(target: &Target, tiles: &[RatedTile], shape: Shape, room: u64) -> (Method, u64) {
    let (tuning, matrices) = (tuning::of(target), cooperative::tiles(target));
    let overhead = tuning.tile_overhead_steps;
    let (time, tile, chunks) = fastest_tile(tuning, (tiles, overhead), shape, room);
    if let Some(units) = shape.units.filter(|_| !matrices.is_empty()) {
        let padded = Shape {
            k: units.k * UNIT,
            ..shape
        };
        // Their steps are much shorter, and each input takes a dispatch to pack.
        let rival = fastest_tile(tuning, (matrices, 8 * overhead), padded, room);
        let packing = 2 * tuning.split_time + units.total * UNIT / tuning.partials_per_ns;
        if rival.0.saturating_add(packing) < time {
            return (Method::Cooperative(rival.1), rival.2);
        }
    }
    (Method::Tiled(tile), chunks)
}

/// Tries each tile with k in more and more chunks, until the device is full several times over.
/// Gives the least time, with its tile and its number of chunks.
fn fastest_tile(
    tuning: &Tuning,
    (tiles, overhead_steps): (&[RatedTile], u64),
    shape: Shape,
    room: u64,
) -> (u64, Tile, u64) {
    let mut best = (u64::MAX, tiles[0].tile, 1);
    for rated in tiles {
        let groups = rated.tile.count(shape.rows, shape.columns) * shape.groups;
        let mut chunks = 1;
        loop {
            let per_core = (groups * chunks).div_ceil(tuning.cores);
            let step_time = (per_core * rated.shared_time).max(rated.lone_time);
            let steps = shape.k.div_ceil(chunks) + overhead_steps;
            // Partial results cost twice as much as those of a product, which move in vectors.
            let sum_time = match chunks {
                1 => 0,
                _ => tuning.split_time + 2 * chunks * shape.results() / tuning.partials_per_ns,
            };
            let time = step_time.saturating_mul(steps).saturating_add(sum_time);
            if time < best.0 {
                best = (time, rated.tile, chunks);
            }
            chunks += (chunks / 3).max(1);
            if per_core >= 12 || chunks > room || steps * step_time < tuning.split_time {
                break;
            }
        }
    }
    best
}
