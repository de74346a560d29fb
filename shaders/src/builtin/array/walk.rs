//! The host's side of `common/walk.wgsl`.

use super::FEW_ELEMENTS;
use crate::builtin::launch::Params;
use crate::builtin::nest::Axis;

/// The axes that a kernel has room for. Small launches share kernels rather than save divisions.
pub(super) fn rank(axes: usize, elements: u64) -> u8 {
    match axes {
        0 | 1 => 1,
        2 | 3 if elements >= FEW_ELEMENTS => axes as u8,
        2..=4 => 4,
        5..=8 => 8,
        _ => 32,
    }
}

impl Params {
    /// Appends a walk over the first operands of `axes`, as many as have `origins`.
    pub(super) fn walk<const N: usize>(&mut self, origins: &[u32], axes: &[Axis<N>], rank: u8) {
        self.extend(origins.iter().copied());
        for slot in 0..usize::from(rank) {
            let axis = axes.get(slot).copied().unwrap_or(Axis::new(1, [0; N]));
            self.extend((slot + 1 < rank.into()).then_some(axis.len as u32));
            self.extend(
                axis.strides[..origins.len()]
                    .iter()
                    .map(|&stride| stride as u32),
            );
        }
    }
}
