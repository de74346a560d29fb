//! Sizes and positions of one to three dimensions. The last dimension varies fastest.

use std::fmt;
use std::ops::Deref;

use wycl_wgsl::Grid;

use crate::error::{Result, ensure};

/// One to three numbers, made from a `usize` or an array of them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Dims {
    values: [usize; 3],
    rank: usize,
}

impl Dims {
    /// Takes one to three numbers; any other count is `Invalid`.
    pub fn new(values: &[usize]) -> Result<Self> {
        ensure!(
            (1..=3).contains(&values.len()),
            Invalid,
            "expected 1 to 3 dimensions, not {}",
            values.len()
        );
        Ok(Self::of(values))
    }

    fn of(values: &[usize]) -> Self {
        let mut dims = Self {
            values: [0; 3],
            rank: values.len(),
        };
        dims.values[..values.len()].copy_from_slice(values);
        dims
    }

    /// `Invalid` unless a box of `extent` elements from `offset` lies within an array of this size.
    pub(crate) fn check_holds(&self, offset: Self, extent: Self) -> Result<()> {
        let fits = |axis: usize| {
            let end = offset[axis].checked_add(extent[axis]);
            end.is_some_and(|end| end <= self[axis])
        };
        ensure!(
            offset.rank == self.rank && extent.rank == self.rank && (0..self.rank).all(fits),
            Invalid,
            "{extent:?} elements from {offset:?} do not lie within {self:?}"
        );
        Ok(())
    }

    /// In WGSL's order `x`, `y`, `z`, with `missing` for the dimensions that are not there.
    pub(crate) fn fastest_first(&self, missing: u64) -> [u64; 3] {
        let mut values = self.iter().rev().map(|&value| value as u64);
        std::array::from_fn(|_| values.next().unwrap_or(missing))
    }
}

impl Deref for Dims {
    type Target = [usize];

    fn deref(&self) -> &[usize] {
        &self.values[..self.rank]
    }
}

impl fmt::Debug for Dims {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(f)
    }
}

impl From<usize> for Dims {
    fn from(value: usize) -> Self {
        Self::of(&[value])
    }
}

impl<const N: usize> From<[usize; N]> for Dims {
    fn from(values: [usize; N]) -> Self {
        const { assert!(N >= 1 && N <= 3, "expected 1 to 3 dimensions") };
        Self::of(&values)
    }
}

/// A launch in work-groups of a given size, which may use barriers and local memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NdRange {
    global: Dims,
    local: Dims,
}

impl NdRange {
    /// `global` counts all invocations and `local` those of one work-group, which must divide it.
    pub fn new(global: impl Into<Dims>, local: impl Into<Dims>) -> Self {
        Self {
            global: global.into(),
            local: local.into(),
        }
    }
}

/// The invocations of a launch, made from a `usize`, an array, [`Dims`] or an [`NdRange`].
///
/// The last dimension is WGSL's `x`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Range {
    global: Dims,
    local: Option<Dims>,
}

impl Range {
    pub(crate) fn grid(&self) -> Result<Grid> {
        let global = self.global.fastest_first(1);
        let Some(local) = self.local else {
            return Ok(Grid::Range(global));
        };
        ensure!(
            local.len() == self.global.len(),
            NdRange,
            "the global size {:?} and the local size {local:?} differ in their dimensions",
            self.global
        );
        Ok(Grid::NdRange {
            global,
            local: local.fastest_first(1),
        })
    }
}

impl<D: Into<Dims>> From<D> for Range {
    fn from(global: D) -> Self {
        Self {
            global: global.into(),
            local: None,
        }
    }
}

impl From<NdRange> for Range {
    fn from(NdRange { global, local }: NdRange) -> Self {
        Self {
            global,
            local: Some(local),
        }
    }
}

/// The bytes in an array of `shape`. Its strides fit too, even if a dimension is zero.
pub(crate) fn byte_size(shape: &[usize], element_size: usize) -> Result<u64> {
    const MAX_BYTES: u64 = 1 << 62;
    let multiply = |bytes: u64, &len: &usize| {
        bytes
            .checked_mul(len.max(1) as u64)
            .filter(|&n| n <= MAX_BYTES)
    };
    let bytes = shape.iter().try_fold(element_size as u64, multiply);
    ensure!(
        bytes.is_some(),
        Invalid,
        "{shape:?} elements of {element_size} bytes overflow the limit of 2^62 bytes"
    );
    Ok(bytes.filter(|_| !shape.contains(&0)).unwrap_or(0))
}
