//! Views as runs of bytes, whatever their elements.

use std::ops::Range;

use smallvec::SmallVec;
use wycl_shaders::{Memory, View};

/// `count` repetitions, `pitch` bytes apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Axis {
    pub count: u64,
    pub pitch: i64,
}

/// The bytes of a view in row-major order, with as few axes as can describe them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Runs {
    pub memory: Memory,
    /// The position of the first byte.
    pub offset: u64,
    /// How many bytes are adjacent.
    pub run: u64,
    /// How the run repeats, innermost first.
    pub axes: SmallVec<[Axis; 2]>,
}

impl Runs {
    pub fn contiguous(memory: Memory, offset: u64, run: u64) -> Self {
        Self {
            memory,
            offset,
            run,
            axes: SmallVec::new(),
        }
    }

    #[inline]
    pub fn new(view: &View) -> Self {
        let mut runs = Self::contiguous(view.memory, view.offset, view.width.into());
        for (&count, &stride) in view.shape.iter().zip(&view.strides).rev() {
            let pitch = stride.wrapping_mul(view.width.into());
            match runs.axes.last_mut() {
                _ if count == 0 => return Self::contiguous(view.memory, view.offset, 0),
                _ if count == 1 => {}
                None if pitch == runs.run as i64 => runs.run *= count,
                Some(inner) if inner.pitch.checked_mul(inner.count as i64) == Some(pitch) => {
                    inner.count *= count
                }
                _ => runs.axes.push(Axis { count, pitch }),
            }
        }
        runs
    }

    pub fn bytes(&self) -> u64 {
        self.axes
            .iter()
            .fold(self.run, |bytes, axis| bytes.saturating_mul(axis.count))
    }

    /// The smallest range that holds every byte.
    pub fn bounds(&self) -> Range<u64> {
        let mut bounds = self.offset..self.offset + self.run;
        for axis in &self.axes {
            let reach = (axis.count - 1) * axis.pitch.unsigned_abs();
            if axis.pitch < 0 {
                bounds.start -= reach;
            } else {
                bounds.end += reach;
            }
        }
        bounds
    }

    /// These bytes as a view with the widest elements that they allow, and the same view packed into `scratch`.
    pub fn views(&self, scratch: Memory) -> (View, View) {
        let lengths = self.axes.iter().map(|axis| axis.pitch.unsigned_abs());
        let width = 1
            << lengths
                .fold(self.offset | self.run | 16, |all, len| all | len)
                .trailing_zeros();
        let axes = self.axes.iter().rev();
        let view = View {
            memory: self.memory,
            offset: self.offset,
            width,
            shape: (axes.clone().map(|axis| axis.count))
                .chain([self.run / u64::from(width)])
                .collect(),
            strides: (axes.map(|axis| axis.pitch / i64::from(width)))
                .chain([1])
                .collect(),
        };
        let packed = View::contiguous(scratch, 0, width, &view.shape);
        (view, packed)
    }

    /// Whether the two share a byte.
    pub fn overlaps(&self, other: &Self) -> bool {
        if self.memory != other.memory || self.run == 0 || other.run == 0 {
            return false;
        }
        let (mine, theirs) = (self.ascending(), other.ascending());
        let their_bounds = other.bounds();
        any_run(mine.offset, mine.run, &mine.axes, &their_bounds, &|run| {
            any_run(theirs.offset, theirs.run, &theirs.axes, &run, &|_| true)
        })
    }

    /// The same set of bytes, with positive pitches that grow outwards.
    fn ascending(&self) -> Self {
        let axes = self.axes.iter().filter(|axis| axis.pitch != 0);
        let mut axes: SmallVec<[Axis; 2]> = axes
            .map(|axis| Axis {
                pitch: axis.pitch.abs(),
                ..*axis
            })
            .collect();
        axes.sort_by_key(|axis| axis.pitch);
        Self {
            offset: self.bounds().start,
            axes,
            ..*self
        }
    }
}

/// Whether `test` holds for one of the runs that meet `range`. The pitches are positive.
fn any_run(
    offset: u64,
    run: u64,
    axes: &[Axis],
    range: &Range<u64>,
    test: &dyn Fn(Range<u64>) -> bool,
) -> bool {
    let Some((outer, inner)) = axes.split_last() else {
        return offset < range.end && range.start < offset + run && test(offset..offset + run);
    };
    let span = run
        + inner
            .iter()
            .map(|axis| (axis.count - 1) * axis.pitch as u64)
            .sum::<u64>();
    let pitch = outer.pitch as u64;
    let first = (range.start + 1)
        .saturating_sub(offset + span)
        .div_ceil(pitch);
    let end = range
        .end
        .saturating_sub(offset)
        .div_ceil(pitch)
        .min(outer.count);
    (first..end).any(|index| any_run(offset + index * pitch, run, inner, range, test))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn bytes_of(view: &View) -> Vec<u64> {
        let mut starts = vec![view.offset as i64];
        for (&count, &stride) in view.shape.iter().zip(&view.strides) {
            let pitch = stride * i64::from(view.width);
            let along = |start| (0..count as i64).map(move |index| start + index * pitch);
            starts = starts.into_iter().flat_map(along).collect();
        }
        let element = |start| start as u64..start as u64 + u64::from(view.width);
        starts.into_iter().flat_map(element).collect()
    }

    fn any_view() -> impl Strategy<Value = View> {
        let axes = prop::collection::vec((0..4u64, -9..10i64), 0..4);
        (0..2u32, 0..24u64, axes).prop_map(|(log_width, start, axes)| View {
            memory: Memory::Operand(0),
            offset: 256 + (start << log_width),
            width: 1 << log_width,
            shape: axes.iter().map(|axis| axis.0).collect(),
            strides: axes.iter().map(|axis| axis.1).collect(),
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 4000,
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn runs_agree_with_a_list_of_bytes(one in any_view(), other in any_view()) {
            let (runs, bytes) = (Runs::new(&one), bytes_of(&one));
            prop_assert_eq!(runs.bytes(), bytes.len() as u64);
            prop_assert_eq!(&bytes_of(&runs.views(Memory::Scratch(0)).0), &bytes);
            let shared = bytes_of(&other).iter().any(|byte| bytes.contains(byte));
            prop_assert_eq!(runs.overlaps(&Runs::new(&other)), shared);
        }
    }
}
