//! Fill and copy of one run of bytes, a vector at a time.

use std::ops::Range;

use minijinja::context;

use crate::builtin::launch::{Launch, Params};
use crate::builtin::nest::{Nest, VECTOR_BYTES, Window};
use crate::builtin::tuning::{self, Block};
use crate::builtin::{Kernel, template};
use crate::{PlanError, Planner};

/// Where the vectors come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::builtin) enum Source {
    Pattern,
    /// A buffer whose vectors line up with the destination's.
    Aligned,
    /// A buffer in which two vectors hold the bytes of each of the destination's.
    Shifted,
}

/// A specialisation of `copy/dense.wgsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::builtin) struct Dense {
    pub source: Source,
    pub block: Block,
}

impl Dense {
    pub fn source(self) -> Result<String, PlanError> {
        let context = context! {
            is_fill => self.source == Source::Pattern,
            is_shifted => self.source == Source::Shifted,
            threads => self.block.threads,
            items => self.block.items,
        };
        template::render("copy/dense.wgsl", context)
    }
}

/// Whether every operand is one ascending run, and the vectors at its ends may be written whole.
pub(in crate::builtin) fn suits<const N: usize>(planner: &Planner<'_>, nest: &Nest<N>) -> bool {
    let mut axes = nest.axes.iter().filter(|axis| axis.len > 1);
    let has_whole_vectors = || {
        let (_, begin, end) = run(planner, nest, 0);
        begin % 16 == 0 && end % 16 == 0
    };
    axes.next().is_none_or(|axis| axis.strides == [1; N])
        && axes.next().is_none()
        && (!planner.target.shares_memory || has_whole_vectors())
}

pub(in crate::builtin) fn fill(
    planner: &mut Planner<'_>,
    nest: &Nest<1>,
    pattern: [u32; 4],
) -> Result<(), PlanError> {
    let block = block_for(planner, nest, tuning::of(planner.target).fill);
    let (dst, begin, end) = run(planner, nest, 0);
    let groups = groups_of(begin..end, block);
    Launch {
        kernel: Kernel::Dense(Dense {
            source: Source::Pattern,
            block,
        }),
        bindings: &[dst.binding],
        params: Params::new(&[begin, end])
            .vector(pattern)
            .first_group(groups.start),
        groups: groups.end - groups.start,
        cost: u64::from(end - begin),
    }
    .plan(planner)
}

pub(super) fn copy(planner: &mut Planner<'_>, nest: &Nest<2>) -> Result<(), PlanError> {
    let block = block_for(planner, nest, tuning::of(planner.target).copy);
    let (dst, begin, end) = run(planner, nest, 0);
    let groups = groups_of(begin..end, block);
    let (src, src_begin, src_end) = run(planner, nest, 1);
    let distance = src_begin as i32 - begin as i32;
    let (vectors, bytes) = (distance >> 4, distance & 15);
    let source = if bytes == 0 {
        Source::Aligned
    } else {
        Source::Shifted
    };
    Launch {
        kernel: Kernel::Dense(Dense { source, block }),
        bindings: &[dst.binding, src.binding],
        params: Params::new(&[
            begin,
            end,
            vectors as u32,
            bytes as u32,
            src_begin / 16,
            (src_end - 1) / 16,
        ])
        .first_group(groups.start),
        groups: groups.end - groups.start,
        cost: 2 * u64::from(end - begin),
    }
    .plan(planner)
}

/// Buffers too large for the device's address cache need more accesses in flight than `usual`.
fn block_for<const N: usize>(planner: &Planner<'_>, nest: &Nest<N>, usual: Block) -> Block {
    let tuning = tuning::of(planner.target);
    let bytes: u64 = nest
        .places
        .iter()
        .map(|place| planner.extent(place.memory).len)
        .sum();
    if bytes > tuning.huge_bytes {
        tuning.huge
    } else {
        usual
    }
}

/// The workgroups that cover `bytes` of a window, which is dealt out to them from its start.
fn groups_of(bytes: Range<u32>, block: Block) -> Range<u64> {
    let each = VECTOR_BYTES * block.span();
    u64::from(bytes.start) / each..u64::from(bytes.end).div_ceil(each)
}

/// An operand's window, and the bytes of it at which the run begins and ends.
fn run<const N: usize>(
    planner: &Planner<'_>,
    nest: &Nest<N>,
    operand: usize,
) -> (Window, u32, u32) {
    let bytes = nest.bounds(operand);
    let window = Window::new(planner, nest.places[operand], bytes.clone(), operand == 0);
    let offset = window.binding.offset;
    (
        window,
        (bytes.start - offset) as u32,
        (bytes.end - offset) as u32,
    )
}
