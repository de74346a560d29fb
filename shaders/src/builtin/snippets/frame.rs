//! The text around the snippets.

use minijinja::{Value, context};

use super::arrays::Access;
use super::{Format, Outline, Pattern, words_of};
use crate::builtin::template;
use crate::builtin::tuning::{self, Block, Chain};
use crate::{Aspect, PlanError, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Stage {
    Elementwise,
    /// The whole scan in one pass.
    Chained,
    /// The total of each chunk.
    Reduce,
    /// The scan of those totals.
    Totals,
    /// The scan of each chunk.
    Scan,
}

impl Stage {
    /// The consecutive indices that an invocation takes at a time.
    pub fn lanes(self, block: Block) -> u16 {
        if self == Self::Elementwise {
            block.items
        } else {
            4
        }
    }
}

/// All that shapes a kernel, but for the snippets.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    stage: Stage,
    block: Block,
    accesses: Vec<Access>,
    chain: Chain,
    subgroup_sizes: [u32; 2],
    has_wide_atomics: bool,
}

/// The distance between the statuses of tiles.
pub(super) fn slot_bytes(chain: Chain, outline: &Outline) -> u64 {
    u64::from(chain.slot_bytes).max(8 * outline.words())
}

impl Frame {
    pub(super) fn new(target: &Target, stage: Stage, block: Block, accesses: Vec<Access>) -> Self {
        Self {
            stage,
            block,
            accesses,
            chain: tuning::of(target).scan_chain,
            subgroup_sizes: [target.min_subgroup_size, target.max_subgroup_size],
            has_wide_atomics: target.aspects.has(Aspect::Int64)
                && target.aspects.has(Aspect::Atomic64),
        }
    }

    fn arrays(&self, outline: &Outline) -> Vec<Value> {
        let mut next_binding = u32::from(self.stage != Stage::Elementwise);
        let arrays = outline.arrays.iter().zip(&self.accesses);
        let arrays = arrays.map(|(array, access)| {
            let binding = next_binding;
            next_binding += 1 + u32::from(access.has_snapshot);
            context! {
                binding,
                number => array.number,
                width => array.stride.min(4),
                format => match array.format {
                    Format::Narrow(dtype) => dtype.name(),
                    Format::PackedBytes => "u8x4",
                    _ => "",
                },
                is_numeric => array.format != Format::Composite,
                has_atomics => array.format == Format::Atomic,
                is_read_by_input => array.is_read_by_input,
                is_read_by_output => array.is_read_by_output,
                is_written => array.is_written,
                is_own => array.is_own,
                in_quads => access.in_quads,
                changes => access.changes,
                has_snapshot => access.has_snapshot,
            }
        });
        arrays.collect()
    }

    /// WGSL that the text of the snippets completes, for [`scalar::parse`](crate::scalar::parse).
    pub fn source(&self, outline: &Outline) -> Result<String, PlanError> {
        let mut next_word = 0;
        let members = outline.members.iter().map(|member| {
            let first_word = next_word;
            next_word += words_of(member.scalar);
            context! { path => member.path.as_str(), scalar => member.scalar, first_word }
        });
        let values = outline.values.iter().map(|value| {
            let words = words_of(value.scalar);
            context! { name => value.path.as_str(), scalar => value.scalar, words }
        });
        let mut scalars = outline.members.iter().chain(&outline.values);
        let context = context! {
            family => "snippets",
            item => "Item",
            rank => 0,
            arrays => self.arrays(outline),
            members => members.collect::<Vec<_>>(),
            values => values.collect::<Vec<_>>(),
            words => outline.words(),
            has_f64 => scalars.any(|member| member.scalar == "f64"),
            has_loops => outline.has_loops,
            is_segmented => outline.is_segmented,
            is_reduction => outline.pattern == Pattern::Reduction,
            uses_last_item => outline.uses_last_item,
            threads => self.block.threads,
            items => self.block.items,
            lanes => self.stage.lanes(self.block),
            stores => self.stage != Stage::Reduce,
            of_totals => self.stage == Stage::Totals,
            has_seeds => self.stage != Stage::Chained,
            has_wide_atomics => self.has_wide_atomics,
            slot_bytes => slot_bytes(self.chain, outline),
            max_polls => self.chain.max_polls,
            takes_tickets => self.chain.takes_tickets,
            min_lanes => self.subgroup_sizes[0],
            max_lanes => self.subgroup_sizes[1],
        };
        let name = match self.stage {
            Stage::Elementwise => "snippets/elementwise.wgsl",
            Stage::Chained => "scan/chained.wgsl",
            Stage::Reduce | Stage::Totals | Stage::Scan => "scan/lines.wgsl",
        };
        template::render(name, context)
    }
}
