//! Making a graph faster in ways that nobody can observe.
//!
//! A replay is one command to all others, so only the final contents of the buffers that somebody
//! still holds matter. The passes work on a [`Program`]: commands that run in turn on one device.

mod formulas;
mod inline;
mod order;
mod ports;
mod program;
mod rows;
mod segments;
mod sharing;
mod views;

use std::sync::Arc;

pub(super) use segments::optimized;

use self::program::Program;
use crate::engine::StreamHandle;
use crate::queue::draft::Draft;

/// Commands with the effect of `drafts` in turn, but for the buffers whose id `is_hidden`: those
/// that nothing else can reach. A draft that comes through unchanged is the same `Arc`.
pub(crate) fn optimize(
    drafts: &[Arc<Draft>],
    is_hidden: impl Fn(u64) -> bool,
    stream: &Arc<StreamHandle>,
) -> Vec<Arc<Draft>> {
    let mut program = Program::new(drafts, is_hidden, stream);
    program.drop_dead_steps();
    // First, since it keeps in registers what inlining would compute twice.
    rows::fuse(&mut program);
    inline::fuse(&mut program);
    ports::fuse(&mut program);
    let (mut steps, temporaries) = program.finish();
    order::by_level(&mut steps);
    sharing::share(
        &mut steps,
        &temporaries,
        stream.backend.profile().max_allocation,
    );
    steps.into_iter().map(|step| step.draft).collect()
}
