//! Copy: picks a kernel by the layout of the views.

pub(super) mod dense;
pub(super) mod strided;
pub(super) mod transpose;

use super::nest::{Nest, VECTOR_BYTES};
use super::overlap::{access_bytes, disjoint, identical, scratch_like};
use crate::{PlanError, Planner, View};

/// Plans a copy between views of one shape and width, as if `src` were read in full first.
pub fn copy(planner: &mut Planner<'_>, dst: &View, src: &View) -> Result<(), PlanError> {
    if dst.shape.contains(&0) || identical(dst, src) {
        return Ok(());
    }
    // The dense kernel reads whole vectors, which must not be ones that it writes.
    let vectors_apart = disjoint(dst, src, VECTOR_BYTES);
    if !vectors_apart && !disjoint(dst, src, access_bytes(dst)) {
        let staged = scratch_like(planner, dst, dst.width);
        copy(planner, &staged, src)?;
        return copy(planner, dst, &staged);
    }
    Nest::elementwise([dst, src]).split(planner, &mut |planner, piece| {
        if vectors_apart && dense::suits(planner, piece) {
            return dense::copy(planner, piece);
        }
        let piece = strided::widen(piece);
        match transpose::source_axis(&piece) {
            Some(axis) => transpose::copy(planner, &piece, axis),
            None => strided::copy(planner, &piece, strided::Source::Buffer),
        }
    })
}
