//! The variants among which `wycl tune` chooses.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Block, Chain, RatedTile, Tile, Tuning, block, defaults, tiles};
use crate::{Aspect, Target};

/// A part of the tuning that can be chosen by measuring.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Knob {
    /// The workgroup of a fill.
    Fill,
    /// The workgroup of a copy.
    Copy,
    /// The tile of the single-pass scan.
    Scan,
    /// The tiles of products.
    Matmul,
    /// How many processors a product is cut up for.
    Cores,
    /// The tiles of products on cooperative matrices, if any.
    MatmulF16,
}

/// A knob, and the name of one of its variants.
pub type Choice = (Knob, String);

/// What has been chosen for a [`Target`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tuned {
    choices: Vec<Choice>,
    /// A process that is sent a target only opens the device.
    #[serde(skip)]
    pub(super) table: Option<Arc<Tuning>>,
}

const STREAMS: [Block; 6] = [
    block(128, 2),
    block(256, 1),
    block(256, 2),
    block(256, 4),
    block(512, 1),
    block(1024, 2),
];

const CHAINS: [Block; 6] = [
    block(128, 2),
    block(128, 8),
    block(256, 4),
    block(256, 8),
    block(384, 8),
    block(512, 4),
];

const CORES: [u64; 6] = [4, 16, 32, 60, 84, 132];

fn block_name(block: Block) -> String {
    format!("{}x{}", block.threads, block.items)
}

/// After the largest.
fn tiles_name(tiles: &[RatedTile]) -> String {
    tiles.last().map_or("off".into(), |rated| {
        let Tile { size, each, .. } = rated.tile;
        format!("{}x{}/{}x{}", size[0], size[1], each[0], each[1])
    })
}

fn has_room(target: &Target, threads: u32, bytes: u32) -> bool {
    threads <= target.max_invocations.min(target.max_workgroup_size[0])
        && bytes <= target.max_workgroup_bytes
}

/// Two padded panels of each input. The first tile also serves elements of eight bytes.
fn takes_tiles(target: &Target, tiles: &[RatedTile]) -> bool {
    tiles
        .iter()
        .enumerate()
        .all(|(index, RatedTile { tile, .. })| {
            let elements = 2 * u32::from(tile.depth) * u32::from(tile.size[0] + tile.size[1] + 8);
            let width = if index == 0 { 8 } else { 4 };
            has_room(target, tile.threads().into(), elements * width)
        })
}

/// A padded panel of each input, a fragment of sums for each subgroup, and a convolution's word for
/// each column.
fn takes_matrix_tiles(target: &Target, tiles: &[RatedTile]) -> bool {
    let (side, lanes) = (target.matrix_side, target.max_subgroup_size);
    tiles.iter().all(|RatedTile { tile, .. }| {
        let panels = 2 * u32::from(tile.depth + 8) * u32::from(tile.size[0] + tile.size[1]);
        let [down, across] = [0, 1].map(|i| u32::from(tile.size[i] / tile.each[i]));
        let sums = 4 * (down * side * (across * side + 4) + u32::from(tile.size[1]));
        side > 0 && lanes >= 8 && has_room(target, down * across * lanes, panels + sums)
    })
}

impl Knob {
    /// Every knob, each before those that depend on it.
    pub const ALL: [Self; 6] = [
        Self::Fill,
        Self::Copy,
        Self::Scan,
        Self::Matmul,
        Self::Cores,
        Self::MatmulF16,
    ];

    /// The name used in files and on the command line.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Fill => "fill",
            Self::Copy => "copy",
            Self::Scan => "scan",
            Self::Matmul => "matmul",
            Self::Cores => "cores",
            Self::MatmulF16 => "matmul_f16",
        }
    }

    /// The knob with `name`, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        (Self::ALL.into_iter()).find(|knob| knob.name().eq_ignore_ascii_case(name.trim()))
    }

    /// The names of the variants that `target` can run, that of its default first.
    pub fn variants(self, target: &Target) -> Vec<String> {
        let default = defaults(target);
        let mut variants = self.tables(target, default);
        variants.sort_by_key(|(_, table)| table != default);
        variants.into_iter().map(|(name, _)| name).collect()
    }

    /// `base` with each variant that `target` can run.
    fn tables(self, target: &Target, base: &Tuning) -> Vec<(String, Tuning)> {
        let mut found = Vec::new();
        let mut offer = |name, change: &dyn Fn(&mut Tuning)| {
            let mut table = base.clone();
            change(&mut table);
            found.push((name, table));
        };
        let fits = |block: &Block| has_room(target, block.threads.into(), 0);
        match self {
            Self::Fill => (STREAMS.into_iter().filter(fits))
                .for_each(|block| offer(block_name(block), &|table| table.fill = block)),
            Self::Copy => (STREAMS.into_iter().filter(fits))
                .for_each(|block| offer(block_name(block), &|table| table.copy = block)),
            Self::Scan if !target.aspects.has(Aspect::Subgroups) => {}
            Self::Scan => CHAINS.into_iter().filter(fits).for_each(|block| {
                let chain = Chain {
                    block,
                    ..base.scan_chain
                };
                offer(block_name(block), &|table| table.scan_chain = chain);
            }),
            Self::Matmul => (tiles::IN_REGISTERS.into_iter())
                .filter(|tiles| takes_tiles(target, tiles))
                .for_each(|tiles| offer(tiles_name(tiles), &|table| table.tiles = tiles)),
            Self::Cores => (CORES.into_iter())
                .for_each(|cores| offer(cores.to_string(), &|table| table.cores = cores)),
            Self::MatmulF16 if target.matrix_side == 0 => {}
            Self::MatmulF16 => (tiles::ON_MATRICES.into_iter())
                .filter(|tiles| takes_matrix_tiles(target, tiles))
                .for_each(|tiles| offer(tiles_name(tiles), &|table| table.matrix_tiles = tiles)),
        }
        found
    }
}

impl Target {
    /// Replaces the choices in force by those of `choices` that this target can run.
    pub fn choose(&mut self, choices: &[Choice]) {
        let mut tuned = Tuned::default();
        for (knob, name) in choices {
            let base = tuned.table.as_deref().unwrap_or(defaults(self));
            let mut variants = knob.tables(self, base).into_iter();
            if let Some((name, table)) = variants.find(|it| it.0.eq_ignore_ascii_case(name.trim()))
            {
                tuned.choices.push((*knob, name));
                tuned.table = Some(Arc::new(table));
            }
        }
        self.tuned = tuned;
    }

    /// The choices in force.
    pub fn choices(&self) -> &[Choice] {
        &self.tuned.choices
    }

    /// Whether any kernel will need cooperative matrices.
    pub fn uses_matrices(&self) -> bool {
        let mut whole = self.clone();
        whole.choose(self.choices());
        self.matrix_side > 0 && !super::of(&whole).matrix_tiles.is_empty()
    }
}
