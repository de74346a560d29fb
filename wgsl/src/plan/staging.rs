//! Copying what cannot be bound in place to scratch memory, and back.

use wycl_shaders::{Binding, Dispatch, Memory, Planner, Shader, View, copy};

use super::region::Region;
use super::runs::Runs;
use crate::Error;
use crate::program::UPLOAD_WORDS;

/// The copies that return written regions to their buffers.
#[derive(Default)]
#[must_use]
pub(super) struct WriteBacks(Vec<(View, View)>);

impl WriteBacks {
    #[inline]
    pub fn plan(self, planner: &mut Planner<'_>) -> Result<(), Error> {
        for (view, packed) in &self.0 {
            copy(planner, view, packed)?;
        }
        Ok(())
    }
}

/// Packs the regions that `must_move` picks into scratch memory. Regions with the very same bytes
/// move together and stay aliases; any other sharing with a write would be lost, and is refused.
#[inline]
pub(super) fn stage(
    planner: &mut Planner<'_>,
    regions: &mut [Region<'_>],
    must_move: impl Fn(&Region<'_>) -> bool,
) -> Result<WriteBacks, Error> {
    let mut write_backs = WriteBacks::default();
    if regions.iter().any(&must_move) {
        let originals = regions.to_vec();
        for (index, original) in originals.iter().enumerate() {
            if must_move(original) && regions[index].runs == original.runs {
                check_sharing(original, &originals)?;
                write_backs
                    .0
                    .extend(move_aliases(planner, regions, &original.runs)?);
            }
        }
    }
    Ok(write_backs)
}

fn check_sharing(moved: &Region<'_>, all: &[Region<'_>]) -> Result<(), Error> {
    let is_written = |runs: &Runs| {
        all.iter()
            .any(|region| region.parameter.written && region.runs == *runs)
    };
    let mut others = all.iter().filter(|other| other.runs != moved.runs);
    match others.find(|other| {
        (is_written(&moved.runs) || other.parameter.written) && other.runs.overlaps(&moved.runs)
    }) {
        None => Ok(()),
        Some(other) => Err(Error::KernelArgument(format!(
            "the accessors for `{}` and `{}` overlap in part and one is written, but the first, at byte {}, \
             cannot be bound in place (it is not aligned for its type, ends inside a word, or spans \
             allocations); give both the same range or disjoint ones, or copy one to another buffer",
            moved.parameter.name, other.parameter.name, moved.runs.offset
        ))),
    }
}

/// Moves every region that is `runs` to one new scratch buffer, and returns the write-back if one is due.
fn move_aliases(
    planner: &mut Planner<'_>,
    regions: &mut [Region<'_>],
    runs: &Runs,
) -> Result<Option<(View, View)>, Error> {
    let mut aliases: Vec<_> = regions
        .iter_mut()
        .filter(|region| region.runs == *runs)
        .collect();
    let bytes = runs.bytes();
    let size = aliases
        .iter()
        .map(|region| region.packed_size())
        .fold(bytes, u64::max);
    let scratch = planner.scratch(size.next_multiple_of(4));
    for region in &mut aliases {
        region.runs = Runs::contiguous(scratch, 0, bytes);
        region.locate(planner);
    }
    if bytes == 0 {
        return Ok(None);
    }
    let (view, packed) = runs.views(scratch);
    copy(planner, &packed, &view)?;
    Ok(aliases
        .iter()
        .any(|region| region.parameter.written)
        .then_some((view, packed)))
}

/// Puts a value that is too large for the params in scratch memory, with the program of `Role::Upload`.
pub(super) fn upload(planner: &mut Planner<'_>, shader: &Shader, bytes: &[u8]) -> Memory {
    let size = 4 * u64::from(UPLOAD_WORDS);
    let memory = planner.scratch((bytes.len() as u64).next_multiple_of(size));
    for (index, chunk) in bytes.chunks(size as usize).enumerate() {
        let mut params: smallvec::SmallVec<_> = super::words(chunk).collect();
        params.resize(UPLOAD_WORDS as usize, 0);
        let binding = Binding {
            memory,
            offset: index as u64 * size,
            size,
            writable: true,
        };
        planner.plan.dispatches.push(Dispatch {
            shader: shader.clone(),
            bindings: [binding].into_iter().collect(),
            params,
            groups: [1; 3],
            cost: size,
        });
    }
    memory
}
