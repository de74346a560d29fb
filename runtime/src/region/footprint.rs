//! The bytes that one access covers.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use wycl_shaders::{Memory, View};

use super::RegionMap;

/// `count` repetitions, `pitch` bytes apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Step {
    pub pitch: u64,
    pub count: u64,
}

impl Step {
    pub const ONCE: Self = Self { pitch: 0, count: 1 };
}

/// A run of bytes, repeated along up to two axes. Runs never touch and come in rising order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Footprint {
    pub start: u64,
    pub run: u64,
    pub rows: Step,
    pub planes: Step,
}

impl Footprint {
    pub fn range(range: Range<u64>) -> Self {
        Self {
            start: range.start,
            run: range.end - range.start,
            rows: Step::ONCE,
            planes: Step::ONCE,
        }
    }

    /// Repeats a run by `steps`, innermost first. `None` if repetitions interleave or need more
    /// than two axes.
    pub fn nested(start: u64, run: u64, steps: impl IntoIterator<Item = Step>) -> Option<Self> {
        let mut footprint = Self::range(start..start + run);
        for step in steps {
            if step.count == 0 || run == 0 {
                return Some(Self::range(start..start));
            }
            if step.count > 1 {
                footprint = footprint.repeated(step)?;
            }
        }
        Some(footprint)
    }

    fn repeated(mut self, step: Step) -> Option<Self> {
        if step.pitch < self.end() - self.start {
            return None;
        }
        let outermost = if self.planes.count > 1 {
            &mut self.planes
        } else if self.rows.count > 1 {
            &mut self.rows
        } else if step.pitch == self.run {
            self.run *= step.count;
            return Some(self);
        } else {
            self.rows = step;
            return Some(self);
        };
        if step.pitch == outermost.pitch * outermost.count {
            outermost.count *= step.count;
        } else if self.planes.count == 1 {
            self.planes = step;
        } else {
            return None;
        }
        Some(self)
    }

    /// Exactly the bytes of `view`, if they have this form.
    pub fn of_view(view: &View) -> Option<Self> {
        let width = u64::from(view.width);
        let start = view.bounds().start;
        if view.shape.contains(&0) {
            return Some(Self::range(start..start));
        }
        let mut steps: SmallVec<[Step; 4]> = (view.shape.iter().zip(&view.strides))
            .filter(|&(&count, &stride)| count > 1 && stride != 0)
            .map(|(&count, &stride)| Step {
                pitch: stride.unsigned_abs() * width,
                count,
            })
            .collect();
        steps.sort_unstable_by_key(|step| step.pitch);
        Self::nested(start, width, steps)
    }

    /// The same bytes as elements of `width`, which must divide the start, the run and the pitches.
    pub fn view(&self, memory: Memory, width: u64) -> View {
        let mut view = View::contiguous(memory, self.start, width as u32, &[self.run / width]);
        for step in [self.rows, self.planes] {
            if step.count > 1 {
                view.shape.insert(0, step.count);
                view.strides.insert(0, (step.pitch / width) as i64);
            }
        }
        view
    }

    /// The widest element, up to 16 bytes, that [`Self::view`] accepts and that divides `size`.
    pub fn unit(&self, size: u64) -> u64 {
        let all = self.start | self.run | self.rows.pitch | self.planes.pitch | size | 16;
        1 << all.trailing_zeros()
    }

    pub fn is_empty(&self) -> bool {
        self.run == 0
    }

    pub fn is_contiguous(&self) -> bool {
        self.rows.count == 1
    }

    pub fn run_count(&self) -> u64 {
        self.rows.count * self.planes.count
    }

    /// The number of bytes covered.
    pub fn size(&self) -> u64 {
        self.run * self.run_count()
    }

    /// One past the last byte.
    pub fn end(&self) -> u64 {
        let reach = |step: Step| (step.count - 1) * step.pitch;
        self.start + reach(self.planes) + reach(self.rows) + self.run
    }

    pub fn runs(self) -> impl Iterator<Item = Range<u64>> {
        (0..self.planes.count).flat_map(move |plane| {
            (0..self.rows.count).map(move |row| {
                let start = self.start + plane * self.planes.pitch + row * self.rows.pitch;
                start..start + self.run
            })
        })
    }

    /// The first `size` bytes in row-major order: whole planes, whole rows, then part of a row.
    pub fn prefix(&self, size: u64) -> impl Iterator<Item = Self> {
        let run = self.run.max(1);
        let (rows, tail) = (size / run, size % run);
        let (planes, rows) = (rows / self.rows.count, rows % self.rows.count);
        let rows_start = self.start + planes * self.planes.pitch;
        let with_count = |step: Step, count| Step { count, ..step };
        [
            Self::nested(
                self.start,
                run,
                [self.rows, with_count(self.planes, planes)],
            ),
            Self::nested(rows_start, run, [with_count(self.rows, rows)]),
            Self::nested(rows_start + rows * self.rows.pitch, tail, []),
        ]
        .into_iter()
        .flatten()
        .filter(|piece| !piece.is_empty())
    }

    /// Where the byte lies that has `before` others before it.
    pub fn position(&self, before: u64) -> u64 {
        let row = before / self.run;
        let (plane, row) = (row / self.rows.count, row % self.rows.count);
        self.start + plane * self.planes.pitch + row * self.rows.pitch + before % self.run
    }

    /// Its bytes in order, in pieces of at most `most`.
    pub fn chunks(self, most: u64) -> impl Iterator<Item = Self> {
        let (run, rows, planes) = (self.run, self.rows, self.planes);
        let mut taken = 0;
        std::iter::from_fn(move || {
            let start = (taken < self.size()).then(|| self.position(taken))?;
            let row = taken / run;
            let chunk = if run > most {
                Self::range(start..start + most.min(run - taken % run))
            } else if run * rows.count > most {
                let count = (most / run).min(rows.count - row % rows.count);
                Self::nested(start, run, [Step { count, ..rows }])?
            } else {
                let count = (most / (run * rows.count)).min(planes.count - row / rows.count);
                Self::nested(start, run, [rows, Step { count, ..planes }])?
            };
            taken += chunk.size();
            Some(chunk)
        })
    }

    pub fn intersects(&self, other: &Self) -> bool {
        let mut covered = RegionMap::new(self.end().max(other.end()), false);
        covered.update(self, |byte| *byte = true);
        let mut found = false;
        covered.visit(other, |_, &byte| found |= byte);
        found
    }
}

impl fmt::Display for Footprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "bytes {}..{}", self.start, self.start + self.run)?;
        for step in [self.rows, self.planes] {
            if step.count > 1 {
                write!(f, ", {} times every {}", step.count, step.pitch)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use proptest::prelude::*;

    use super::*;

    pub const LEN: u64 = 120;

    /// Boxes of a few different shapes over the same bytes, as reinterpreted buffers give.
    pub fn any_footprint() -> impl Strategy<Value = Footprint> {
        let shapes = [
            [1, 1, 120],
            [1, 10, 12],
            [1, 17, 7],
            [4, 5, 6],
            [2, 5, 12],
            [20, 3, 2],
        ];
        let part = |len: u64| (0..len, 0..=len).prop_map(move |(at, n)| (at, n.min(len - at)));
        proptest::sample::select(shapes.to_vec()).prop_flat_map(move |[depth, height, width]| {
            (
                part(depth),
                part(height),
                part(width),
                0..=LEN - depth * height * width,
            )
                .prop_map(move |((z, planes), (y, rows), (x, run), base)| {
                    let steps = [(width, rows), (width * height, planes)];
                    let start = base + (z * height + y) * width + x;
                    Footprint::nested(
                        start,
                        run,
                        steps.map(|(pitch, count)| Step { pitch, count }),
                    )
                    .unwrap()
                })
        })
    }

    pub fn seeded(cases: u32) -> ProptestConfig {
        ProptestConfig {
            cases,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        }
    }

    pub fn bytes(footprint: &Footprint) -> Vec<u64> {
        footprint.runs().flatten().collect()
    }

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn chunks_are_small_and_keep_the_order(footprint in any_footprint(), most in 1..40u64) {
            let chunks: Vec<_> = footprint.chunks(most).collect();
            prop_assert!(chunks.iter().all(|chunk| (1..=most).contains(&chunk.size())));
            let all: Vec<_> = footprint.runs().flatten().collect();
            prop_assert!(chunks.into_iter().flat_map(Footprint::runs).flatten().eq(all.clone()));
            prop_assert!((0..footprint.size()).map(|before| footprint.position(before)).eq(all));
        }

        #[test]
        fn prefixes_are_the_first_bytes(footprint in any_footprint(), size in 0..LEN) {
            let size = size.min(footprint.size());
            let found: Vec<_> = footprint.prefix(size).flat_map(|piece| bytes(&piece)).collect();
            prop_assert_eq!(&found, &bytes(&footprint)[..size as usize]);
        }

        #[test]
        fn intersection_is_exact(a in any_footprint(), b in any_footprint()) {
            let shared = bytes(&a).iter().any(|byte| bytes(&b).contains(byte));
            prop_assert_eq!(a.intersects(&b), shared);
        }

        #[test]
        fn a_view_has_the_bytes_of_its_elements(
            axes in proptest::collection::vec((1..4u64, -9..10i64), 0..4),
        ) {
            let mut view = View::contiguous(Memory::Operand(0), 400, 2, &[]);
            let mut elements = vec![400];
            for (count, stride) in axes {
                view.shape.push(count);
                view.strides.push(stride);
                let repeat = |at: i64| (0..count as i64).map(move |i| at + i * stride * 2);
                elements = elements.into_iter().flat_map(repeat).collect();
            }
            let mut expected: Vec<_> = elements.iter().flat_map(|&at| [at as u64, at as u64 + 1]).collect();
            expected.sort_unstable();
            expected.dedup();
            if let Some(footprint) = Footprint::of_view(&view) {
                prop_assert_eq!(bytes(&footprint), expected);
            } else {
                prop_assert!(view.shape.len() > 1);
            }
        }
    }
}
