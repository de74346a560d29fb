//! Checked views, and the loop nests that walk them.

use std::cmp::Reverse;
use std::ops::Range;

use smallvec::SmallVec;
use wycl_shaders::{Memory, View};

use crate::pool::Pool;
use crate::scratch::Scratch;
use crate::{Bytes, Error};

/// The bytes that one task moves: about 30 µs of work, so that waking a thread pays.
pub(super) const TASK_BYTES: usize = 1 << 20;

/// The address of an element, which tasks on any thread may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Address(pub *mut u8);

// SAFETY: using the address is unsafe, and tasks write disjoint elements.
unsafe impl Send for Address {}
// SAFETY: as above.
unsafe impl Sync for Address {}

impl Address {
    /// The address `count` elements further on, when they are `stride` bytes apart.
    #[inline(always)]
    pub fn step(self, count: usize, stride: isize) -> Self {
        Self(
            self.0
                .wrapping_offset((count as isize).wrapping_mul(stride)),
        )
    }

    #[inline(always)]
    pub unsafe fn read<T>(self) -> T {
        // SAFETY: the caller passes the address of a `T` that it may read.
        unsafe { self.0.cast::<T>().read_unaligned() }
    }

    #[inline(always)]
    pub unsafe fn write<T>(self, value: T) {
        // SAFETY: the caller passes the address of a `T` that it may write.
        unsafe { self.0.cast::<T>().write_unaligned(value) }
    }
}

/// A view whose elements all lie inside its memory.
#[derive(Debug)]
pub(crate) struct Array<'a> {
    pub(super) first: Address,
    pub(super) width: usize,
    pub(super) shape: &'a [u64],
    /// In bytes; zero along axes of one element.
    pub(super) strides: SmallVec<[isize; 4]>,
    pub(super) count: usize,
    addresses: Range<usize>,
}

impl<'a> Array<'a> {
    pub fn new(operands: &[Bytes], view: &'a View) -> Result<Self, Error> {
        let malformed = || Error::Internal(format!("{view:?} is not a view of an operand"));
        let Memory::Operand(index) = view.memory else {
            return Err(malformed());
        };
        let operand = operands.get(index as usize).ok_or_else(malformed)?;
        if !matches!(view.width, 1 | 2 | 4 | 8 | 16)
            || view.offset & u64::from(view.width - 1) != 0
            || view.shape.len() != view.strides.len()
        {
            return Err(malformed());
        }
        Self::within(*operand, view).ok_or_else(|| {
            Error::OutOfRange(format!(
                "a view of {}-byte elements at byte {} with shape {:?} and strides {:?} \
                 does not fit its buffer of {} bytes",
                view.width, view.offset, view.shape, view.strides, operand.len
            ))
        })
    }

    fn within(operand: Bytes, view: &'a View) -> Option<Self> {
        let width = view.width as usize;
        let mut array = Self {
            first: Address(operand.start),
            width,
            shape: &view.shape,
            strides: SmallVec::from_elem(0, view.shape.len()),
            count: 0,
            addresses: 0..0,
        };
        if view.shape.contains(&0) {
            return Some(array);
        }
        let offset = usize::try_from(view.offset).ok()?;
        let (mut start, mut end) = (offset, offset.checked_add(width)?);
        array.count = 1;
        for (axis, &len) in view.shape.iter().enumerate().filter(|(_, len)| **len > 1) {
            let len = usize::try_from(len).ok()?;
            let stride = isize::try_from(view.strides[axis]).ok()?;
            let stride = stride.checked_mul(width as isize)?;
            let reach = stride.unsigned_abs().checked_mul(len - 1)?;
            if stride < 0 {
                start = start.checked_sub(reach)?;
            } else {
                end = end.checked_add(reach)?;
            }
            array.strides[axis] = stride;
            array.count = array.count.checked_mul(len)?;
        }
        if end > operand.len {
            return None;
        }
        array.first = array.first.step(offset, 1);
        array.addresses = operand.start.addr() + start..operand.start.addr() + end;
        Some(array)
    }

    /// A row-major array of this shape, which lives as long as the scratch memory beside it.
    pub(super) fn temporary(&self) -> Result<(Scratch, Self), Error> {
        let bytes = self.count.saturating_mul(self.width);
        let scratch = Scratch::new(bytes, "a copy of an operand that overlaps another")?;
        let mut strides = SmallVec::from_elem(self.width as isize, self.shape.len());
        for axis in (1..self.shape.len()).rev() {
            strides[axis - 1] = strides[axis] * self.shape[axis] as isize;
        }
        let start = scratch.start();
        let array = Self {
            first: Address(start),
            strides,
            addresses: start.addr()..start.addr() + bytes,
            ..*self
        };
        Ok((scratch, array))
    }

    /// Whether the two might share an element.
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.addresses.start < other.addresses.end && other.addresses.start < self.addresses.end
    }

    /// Whether the two, of one shape, have each element at the same address.
    pub(super) fn coincides(&self, other: &Self) -> bool {
        self.first == other.first && self.strides == other.strides
    }

    pub(super) fn expect_like(&self, other: &Self) -> Result<(), Error> {
        if self.shape == other.shape && self.width == other.width {
            return Ok(());
        }
        let message = format!("{self:?} and {other:?} differ in shape or width");
        Err(Error::Internal(message))
    }
}

/// One loop over `N` arrays at once.
#[derive(Clone, Copy, Debug)]
pub(super) struct Axis<const N: usize> {
    pub len: usize,
    pub strides: [isize; N],
}

impl<const N: usize> Axis<N> {
    pub const UNIT: Self = Self {
        len: 1,
        strides: [0; N],
    };

    pub fn of(arrays: [&Array<'_>; N], axis: usize) -> Self {
        Self {
            len: arrays[0].shape[axis] as usize,
            strides: arrays.map(|array| array.strides[axis]),
        }
    }

    #[inline(always)]
    pub fn step(&self, from: [Address; N], count: usize) -> [Address; N] {
        std::array::from_fn(|i| from[i].step(count, self.strides[i]))
    }

    /// Piece `index` of the axis cut into pieces of `size`, and where it starts.
    pub fn piece(&self, from: [Address; N], index: usize, size: usize) -> ([Address; N], Self) {
        let len = size.min(self.len - index * size);
        (self.step(from, index * size), Self { len, ..*self })
    }
}

/// Nested loops, outermost first, in the order that walks the first array forwards.
#[derive(Debug)]
pub(super) struct Nest<const N: usize> {
    pub first: [Address; N],
    pub axes: SmallVec<[Axis<N>; 4]>,
}

impl<const N: usize> Nest<N> {
    /// The fewest loops that cover `axes` of arrays that are not empty.
    pub fn new(arrays: [&Array<'_>; N], axes: impl Iterator<Item = usize>) -> Self {
        let mut first = arrays.map(|array| array.first);
        let mut loops = SmallVec::<[Axis<N>; 4]>::new();
        for mut axis in axes.map(|axis| Axis::of(arrays, axis)) {
            if axis.len == 1 || axis.strides == [0; N] {
                continue;
            }
            if axis.strides[0] < 0 {
                first = axis.step(first, axis.len - 1);
                axis.strides = axis.strides.map(|stride| -stride);
            }
            loops.push(axis);
        }
        loops.sort_unstable_by_key(|axis| Reverse(axis.strides[0]));
        loops.dedup_by(|inner, outer| {
            let spans = inner.strides.map(|s| s.wrapping_mul(inner.len as isize));
            let adjacent = outer.strides == spans;
            if adjacent {
                outer.len *= inner.len;
                outer.strides = inner.strides;
            }
            adjacent
        });
        Self { first, axes: loops }
    }

    pub fn count(&self) -> usize {
        self.axes.iter().map(|axis| axis.len).product()
    }

    /// Takes out the innermost loop.
    pub fn pop(&mut self) -> Axis<N> {
        self.axes.pop().unwrap_or(Axis::UNIT)
    }

    /// The addresses at the iterations in `range`.
    pub fn walk(&self, range: Range<usize>) -> impl Iterator<Item = [Address; N]> {
        let inner = self.axes.last().copied().unwrap_or(Axis::UNIT);
        let (mut at, mut left_in_row) = (self.first, 0);
        range.map(move |index| {
            if left_in_row == 0 {
                at = self.at(index);
                left_in_row = inner.len - index % inner.len;
            } else {
                at = inner.step(at, 1);
            }
            left_in_row -= 1;
            at
        })
    }

    /// The addresses at iteration `index`.
    pub fn at(&self, mut index: usize) -> [Address; N] {
        let mut at = self.first;
        for axis in self.axes.iter().rev() {
            at = axis.step(at, index % axis.len);
            index /= axis.len;
        }
        at
    }

    /// Covers the nest with pieces of its innermost loop, in tasks of about `task_len` elements.
    pub fn for_each_run(
        mut self,
        pool: &Pool,
        task_len: usize,
        run: impl Fn([Address; N], Axis<N>) + Sync,
    ) {
        let inner = self.pop();
        let rows = self.count();
        if inner.len > task_len {
            let pieces = inner.len.div_ceil(task_len);
            pool.for_each(rows * pieces, &|task| {
                let (at, piece) = inner.piece(self.at(task / pieces), task % pieces, task_len);
                run(at, piece);
            });
        } else if rows == 1 {
            run(self.first, inner);
        } else {
            for_each_range(pool, rows, task_len / inner.len, |rows| {
                self.walk(rows).for_each(|at| run(at, inner));
            });
        }
    }
}

/// Covers `0..len` with tasks of `task_len` items, or one if that is zero.
pub(super) fn for_each_range(
    pool: &Pool,
    len: usize,
    task_len: usize,
    task: impl Fn(Range<usize>) + Sync,
) {
    let task_len = task_len.max(1);
    pool.for_each(len.div_ceil(task_len), &|index| {
        task(index * task_len..len.min((index + 1) * task_len));
    });
}
