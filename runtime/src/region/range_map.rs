//! A value for every position of a line.

use std::collections::BTreeMap;
use std::ops::Range;

/// Maps `0..len` to values. Equal neighbours are merged, and a uniform map allocates nothing.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct RangeMap<V> {
    len: u64,
    first: V,
    /// Each later segment, by its start.
    rest: BTreeMap<u64, V>,
}

impl<V: Clone + PartialEq> RangeMap<V> {
    pub fn new(len: u64, value: V) -> Self {
        Self {
            len,
            first: value,
            rest: BTreeMap::new(),
        }
    }

    pub fn uniform(&self) -> Option<&V> {
        self.rest.is_empty().then_some(&self.first)
    }

    pub fn uniform_mut(&mut self) -> Option<&mut V> {
        self.rest.is_empty().then_some(&mut self.first)
    }

    fn at(&self, position: u64) -> &V {
        let segment = self.rest.range(..=position).next_back();
        segment.map_or(&self.first, |(_, value)| value)
    }

    fn split(&mut self, position: u64) {
        if position > 0 && position < self.len && !self.rest.contains_key(&position) {
            self.rest.insert(position, self.at(position).clone());
        }
    }

    /// Calls `f` on each segment of the non-empty `range`, clipped to it, in rising order.
    pub fn visit(&self, range: Range<u64>, mut f: impl FnMut(Range<u64>, &V)) {
        let (mut start, mut value) = (range.start, self.at(range.start));
        for (&next, next_value) in self.rest.range(range.start + 1..range.end) {
            f(start..next, value);
            (start, value) = (next, next_value);
        }
        f(start..range.end, value);
    }

    /// Changes the values of the non-empty `range`.
    pub fn update(&mut self, range: Range<u64>, mut f: impl FnMut(&mut V)) {
        self.split(range.start);
        self.split(range.end);
        if range.start == 0 {
            f(&mut self.first);
        }
        self.rest
            .range_mut(range.clone())
            .for_each(|(_, value)| f(value));

        let mut previous = self.at(range.start.saturating_sub(1));
        let mut repeats = Vec::new();
        for (&start, value) in self.rest.range(range.start..=range.end) {
            if value == previous {
                repeats.push(start);
            }
            previous = value;
        }
        for start in repeats {
            self.rest.remove(&start);
        }
    }
}
