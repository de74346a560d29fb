//! Fill: a copy whose source is a pattern.

use std::array;

use super::copy::{dense, strided};
use super::nest::Nest;
use crate::{PlanError, Planner, View};

/// Plans setting each element of `dst` to the first `dst.width` bytes of `pattern`.
pub fn fill(planner: &mut Planner<'_>, dst: &View, pattern: [u8; 16]) -> Result<(), PlanError> {
    if dst.shape.contains(&0) {
        return Ok(());
    }
    // Elements are aligned to their width, so the repeated pattern is in phase with every vector.
    let byte = |index: usize| pattern[index & (dst.width as usize - 1)];
    let words = array::from_fn(|word| u32::from_le_bytes(array::from_fn(|i| byte(4 * word + i))));
    Nest::elementwise([dst]).split(planner, &mut |planner, piece| {
        if dense::suits(planner, piece) {
            dense::fill(planner, piece, words)
        } else {
            strided::fill(planner, &strided::widen(piece), words)
        }
    })
}
