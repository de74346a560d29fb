//! A value for every byte of a buffer.

use std::ops::Range;

use super::range_map::RangeMap;
use super::{Footprint, Step};

/// Maps the bytes of a buffer to values.
///
/// The bytes are laid out as a grid whose pitch is that of the first pitched footprint, so a tile
/// is one rectangle however many rows it has. A footprint of another pitch costs one per run.
#[derive(Clone, Debug)]
pub(crate) struct RegionMap<V> {
    len: u64,
    /// Equal to `len` until a pitched footprint comes, and again once all values agree.
    pitch: u64,
    rows: RangeMap<RangeMap<V>>,
}

impl<V: Clone + PartialEq> RegionMap<V> {
    pub fn new(len: u64, value: V) -> Self {
        Self::with_pitch(len, len.max(1), value)
    }

    fn with_pitch(len: u64, pitch: u64, value: V) -> Self {
        Self {
            len,
            pitch,
            rows: RangeMap::new(len.div_ceil(pitch), RangeMap::new(pitch, value)),
        }
    }

    pub fn all(&self) -> Footprint {
        Footprint::range(0..self.len)
    }

    /// The value of every byte, if they all agree.
    pub fn uniform(&self) -> Option<&V> {
        self.rows.uniform()?.uniform()
    }

    /// Calls `f` on disjoint pieces that make up `footprint`, each with one value.
    pub fn visit(&self, footprint: &Footprint, mut f: impl FnMut(Footprint, &V)) {
        if footprint.is_empty() {
            return;
        }
        if let Some(value) = self.uniform() {
            return f(*footprint, value);
        }
        let pitch = self.pitch;
        for_each_rectangle(footprint, pitch, |rows, columns| {
            self.rows.visit(rows, |rows, row| {
                row.visit(columns.clone(), |columns, value| {
                    let count = rows.end - rows.start;
                    let start = rows.start * pitch + columns.start;
                    let run = columns.end - columns.start;
                    let piece = Footprint::nested(start, run, [Step { pitch, count }]);
                    f(piece.expect("a rectangle is no wider than its grid"), value);
                });
            });
        });
    }

    /// Changes the values of `footprint`. `f` sees each stored value once.
    pub fn update(&mut self, footprint: &Footprint, mut f: impl FnMut(&mut V)) {
        if footprint.is_empty() {
            return;
        }
        if footprint.run == self.len
            && let Some(value) = self.rows.uniform_mut().and_then(RangeMap::uniform_mut)
        {
            return f(value);
        }
        if !footprint.is_contiguous() && self.pitch == self.len {
            let (rows, planes) = (footprint.rows, footprint.planes);
            self.set_pitch(if planes.count > rows.count {
                planes.pitch
            } else {
                rows.pitch
            });
        }
        self.update_in_grid(*footprint, &mut f);
        if self.pitch != self.len
            && let Some(value) = self.uniform()
        {
            *self = Self::new(self.len, value.clone());
        }
    }

    fn update_in_grid(&mut self, mut footprint: Footprint, f: &mut impl FnMut(&mut V)) {
        // The cells past the end of the last row follow the last byte, so that rows can merge again.
        if footprint.is_contiguous() && footprint.end() == self.len {
            footprint.run = self.len.next_multiple_of(self.pitch) - footprint.start;
        }
        for_each_rectangle(&footprint, self.pitch, |rows, columns| {
            self.rows
                .update(rows, |row| row.update(columns.clone(), &mut *f));
        });
    }

    fn set_pitch(&mut self, pitch: u64) {
        let mut grid = None;
        self.visit(&self.all(), |piece, value| {
            let grid = grid.get_or_insert_with(|| Self::with_pitch(self.len, pitch, value.clone()));
            grid.update_in_grid(piece, &mut |cell| cell.clone_from(value));
        });
        *self = grid.expect("a pitched footprint needs a buffer with bytes");
    }
}

/// Cuts `footprint` into rectangles (rows, columns) of a grid with `pitch` bytes in a row.
fn for_each_rectangle(
    footprint: &Footprint,
    pitch: u64,
    mut f: impl FnMut(Range<u64>, Range<u64>),
) {
    let mut emit = |rows: Range<u64>, columns: Range<u64>| {
        if !rows.is_empty() && !columns.is_empty() {
            f(rows, columns);
        }
    };
    let (along, across) = if footprint.rows.pitch == pitch {
        (footprint.rows, footprint.planes)
    } else if footprint.planes.pitch == pitch {
        (footprint.planes, footprint.rows)
    } else {
        for run in footprint.runs() {
            let (top, left) = (run.start / pitch, run.start % pitch);
            let (bottom, right) = (run.end / pitch, run.end % pitch);
            if top == bottom {
                emit(top..top + 1, left..right);
            } else {
                let first_whole = run.start.div_ceil(pitch);
                emit(top..first_whole, left..pitch);
                emit(first_whole..bottom, 0..pitch);
                emit(bottom..bottom + 1, 0..right);
            }
        }
        return;
    };
    for index in 0..across.count {
        let start = footprint.start + index * across.pitch;
        let (top, left) = (start / pitch, start % pitch);
        let right = left + footprint.run;
        emit(top..top + along.count, left..right.min(pitch));
        emit(
            top + 1..top + 1 + along.count,
            0..right.saturating_sub(pitch),
        );
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::footprint::tests::{LEN, any_footprint, bytes, seeded};
    use super::*;

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn agrees_with_an_array(
            steps in proptest::collection::vec((any_footprint(), 0..3u8, any_footprint()), 1..12),
        ) {
            let mut map = RegionMap::new(LEN, 0);
            let mut model = [0; LEN as usize];
            for (changed, addend, probed) in steps {
                map.update(&changed, |value| *value = (*value + addend) % 3);
                for byte in bytes(&changed) {
                    model[byte as usize] = (model[byte as usize] + addend) % 3;
                }
                let mut seen = Vec::new();
                map.visit(&probed, |piece, &value| {
                    seen.extend(bytes(&piece).into_iter().map(|byte| (byte, value)));
                });
                seen.sort_unstable();
                let expected: Vec<_> = bytes(&probed).into_iter().map(|b| (b, model[b as usize])).collect();
                prop_assert_eq!(seen, expected);
            }
            map.update(&map.all(), |value| *value = 7);
            prop_assert_eq!(map.uniform(), Some(&7));
        }
    }

    #[test]
    fn a_column_of_a_billion_rows_is_one_piece() {
        let step = Step {
            pitch: 8,
            count: 1 << 30,
        };
        let column = Footprint::nested(4, 4, [step]).unwrap();
        let mut map = RegionMap::new(8 << 30, false);
        map.update(&column, |value| *value = true);
        let mut pieces = Vec::new();
        map.visit(&map.all(), |piece, &value| pieces.push((piece, value)));
        assert_eq!(
            pieces,
            [(Footprint { start: 0, ..column }, false), (column, true)]
        );
    }
}
