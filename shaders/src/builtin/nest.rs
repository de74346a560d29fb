//! Loop nests: the joint index space of an operation's operands, and its cutting into windows.
//!
//! A nest that [fits](Nest::fits) has each operand within one binding of at most 2 GiB, so kernels
//! index it with `u32`. Negative strides rely on that arithmetic wrapping.

use std::array;
use std::ops::{Range, RangeFrom};

use smallvec::SmallVec;

use crate::{Binding, Memory, PlanError, Planner, View};

/// Windows start at multiples of this, which suits every device and keeps cache lines whole.
const WINDOW_ALIGNMENT: u64 = 256;

/// The widest access that a kernel makes, in bytes. Windows end at multiples of it.
pub(super) const VECTOR_BYTES: u64 = 16;

/// Where an operand's first element is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Place {
    pub memory: Memory,
    /// In bytes.
    pub offset: u64,
    /// The bytes in an element.
    pub width: u32,
}

impl Place {
    pub fn of(view: &View) -> Self {
        Self {
            memory: view.memory,
            offset: view.offset,
            width: view.width,
        }
    }

    /// The start of `memory`.
    pub fn start(memory: Memory, width: u32) -> Self {
        Self {
            memory,
            offset: 0,
            width,
        }
    }

    fn advance(&mut self, elements: i64) {
        self.offset = self
            .offset
            .wrapping_add_signed(elements * i64::from(self.width));
    }
}

/// One loop of a nest over `N` operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Axis<const N: usize> {
    /// How many indices were cut off before this piece.
    pub start: u64,
    pub len: u64,
    /// In elements of each operand.
    pub strides: [i64; N],
}

impl<const N: usize> Axis<N> {
    pub fn new(len: u64, strides: [i64; N]) -> Self {
        let strides = if len == 1 { [0; N] } else { strides };
        Self {
            start: 0,
            len,
            strides,
        }
    }

    /// The axis at `index` of views that have one shape.
    pub fn of(views: [&View; N], index: usize) -> Self {
        Self::new(views[0].shape[index], views.map(|view| view.strides[index]))
    }
}

pub(super) type Axes<const N: usize> = SmallVec<[Axis<N>; 4]>;

/// The number of indices that `axes` span.
pub(super) fn count<const N: usize>(axes: &[Axis<N>]) -> u64 {
    axes.iter().map(|axis| axis.len).product()
}

/// Whether one binding can hold these bytes of `memory`.
pub(super) fn fits(
    planner: &Planner<'_>,
    memory: Memory,
    Range { start, end }: Range<u64>,
) -> bool {
    let segment = planner.extent(memory).segment;
    end - (start - start % WINDOW_ALIGNMENT) <= planner.target.max_binding_bytes
        && (end <= segment || start / segment == (end - 1) / segment)
}

/// A binding, and the position in it of an operand's first element.
#[derive(Clone, Copy, Debug)]
pub(super) struct Window {
    pub binding: Binding,
    /// In elements.
    pub origin: u32,
}

impl Window {
    /// The window around `bytes` of the buffer that holds `place`.
    pub fn new(planner: &Planner<'_>, place: Place, bytes: Range<u64>, writable: bool) -> Self {
        let offset = bytes.start - bytes.start % WINDOW_ALIGNMENT;
        let binding = planner.shared_binding(Binding {
            memory: place.memory,
            offset,
            size: bytes.end.next_multiple_of(VECTOR_BYTES) - offset,
            writable,
        });
        Self {
            binding,
            origin: ((place.offset - binding.offset) >> place.width.trailing_zeros()) as u32,
        }
    }
}

/// What [`Nest::split`] calls with each piece.
pub(super) type Visitor<'a, const N: usize> =
    dyn FnMut(&mut Planner<'_>, &Nest<N>) -> Result<(), PlanError> + 'a;

/// Operands that share loops, none of them empty. Operand 0 is the destination.
#[derive(Clone, Debug)]
pub(super) struct Nest<const N: usize> {
    pub places: [Place; N],
    pub axes: Axes<N>,
}

impl<const N: usize> Nest<N> {
    /// The `pinned` axes as they are, then as few as can stand for the `free` ones, fastest first
    /// and ascending in the destination.
    pub fn new(
        mut places: [Place; N],
        pinned: &[Axis<N>],
        free: impl IntoIterator<Item = Axis<N>>,
    ) -> Self {
        let mut axes = Axes::from_slice(pinned);
        for mut axis in free.into_iter().filter(|axis| axis.len > 1) {
            if axis.strides[0] < 0 {
                for (place, stride) in places.iter_mut().zip(&mut axis.strides) {
                    place.advance((axis.len - 1) as i64 * *stride);
                    *stride = -*stride;
                }
            }
            axes.push(axis);
        }
        axes[pinned.len()..].sort_unstable_by_key(|axis| axis.strides[0]);
        for outer in (pinned.len() + 1..axes.len()).rev() {
            let inner = axes[outer - 1];
            if axes[outer].strides == inner.strides.map(|stride| stride * inner.len as i64) {
                axes[outer - 1].len *= axes.remove(outer).len;
            }
        }
        Self { places, axes }
    }

    /// A nest with no pinned axis over views that have one shape.
    pub fn elementwise(views: [&View; N]) -> Self {
        let axes = (0..views[0].shape.len()).map(|index| Axis::of(views, index));
        Self::new(views.map(Place::of), &[], axes)
    }

    /// The smallest range of bytes that holds an operand.
    pub fn bounds(&self, operand: usize) -> Range<u64> {
        let Place { offset, width, .. } = self.places[operand];
        let mut bounds = offset..offset + u64::from(width);
        for axis in &self.axes {
            let stride = axis.strides[operand];
            let reach = (axis.len - 1) * stride.unsigned_abs() * u64::from(width);
            if stride < 0 {
                bounds.start -= reach;
            } else {
                bounds.end += reach;
            }
        }
        bounds
    }

    /// The window of an operand that fits.
    pub fn window(&self, planner: &Planner<'_>, operand: usize, writable: bool) -> Window {
        Window::new(
            planner,
            self.places[operand],
            self.bounds(operand),
            writable,
        )
    }

    /// Whether one binding can hold each operand.
    pub fn fits(&self, planner: &Planner<'_>) -> bool {
        (0..N).all(|operand| self.operand_fits(planner, operand))
    }

    fn operand_fits(&self, planner: &Planner<'_>, operand: usize) -> bool {
        fits(planner, self.places[operand].memory, self.bounds(operand))
    }

    /// Whether an operand is contiguous along `axis`, in runs that start at multiples of `n` elements.
    pub fn is_aligned(&self, operand: usize, axis: usize, n: u64) -> bool {
        let place = self.places[operand];
        let steps_evenly = |(index, other): (usize, &Axis<N>)| match other.strides[operand] {
            stride if index == axis => stride == 1,
            stride => other.len == 1 || stride.unsigned_abs().is_multiple_of(n),
        };
        place.offset.is_multiple_of(n * u64::from(place.width))
            && self.axes.iter().enumerate().all(steps_evenly)
    }

    /// The part with the given indices along `axis`.
    pub fn slice(&self, axis: usize, indices: Range<u64>) -> Self {
        let mut piece = self.clone();
        let axis = &mut piece.axes[axis];
        axis.start += indices.start;
        axis.len = indices.end - indices.start;
        for (place, stride) in piece.places.iter_mut().zip(axis.strides) {
            place.advance(indices.start as i64 * stride);
        }
        piece
    }

    /// The same loops with one more operand, which stays at `place`.
    pub fn with_operand<const M: usize>(&self, place: Place) -> Nest<M> {
        let extend = |axis: &Axis<N>| Axis {
            start: axis.start,
            len: axis.len,
            strides: array::from_fn(|i| axis.strides.get(i).copied().unwrap_or(0)),
        };
        Nest {
            places: array::from_fn(|i| self.places.get(i).copied().unwrap_or(place)),
            axes: self.axes.iter().map(extend).collect(),
        }
    }

    /// Lays an operand out densely along `axes`, fastest first, and returns its number of elements.
    pub fn pack(&mut self, operand: usize, axes: RangeFrom<usize>) -> i64 {
        self.axes[axes].iter_mut().fold(1, |stride, axis| {
            axis.strides[operand] = stride;
            stride * axis.len as i64
        })
    }

    /// Visits pieces that fit and cover the nest, in ascending order along every axis.
    pub fn split(
        &self,
        planner: &mut Planner<'_>,
        visit: &mut Visitor<'_, N>,
    ) -> Result<(), PlanError> {
        self.split_sparing(planner, None, visit)
    }

    /// Like [`Nest::split`], but a piece that is best cut along `spared` is visited as it is.
    pub fn split_sparing(
        &self,
        planner: &mut Planner<'_>,
        spared: Option<usize>,
        visit: &mut Visitor<'_, N>,
    ) -> Result<(), PlanError> {
        let Some(operand) = (0..N).find(|&operand| !self.operand_fits(planner, operand)) else {
            return visit(planner, self);
        };
        let axis = (0..self.axes.len())
            .filter(|&axis| self.axes[axis].len > 1)
            .max_by_key(|&axis| self.axes[axis].strides[operand].unsigned_abs())
            .ok_or_else(|| PlanError::Limit("the binding limit is below 256 bytes".into()))?;
        if Some(axis) == spared {
            return visit(planner, self);
        }
        let mut start = 0;
        while start < self.axes[axis].len {
            let end = self.furthest_cut(planner, operand, axis, start);
            self.slice(axis, start..end)
                .split_sparing(planner, spared, visit)?;
            start = end;
        }
        Ok(())
    }

    /// The end of the longest slice from `start` in which `operand` fits, or else of a single index.
    fn furthest_cut(&self, planner: &Planner<'_>, operand: usize, axis: usize, start: u64) -> u64 {
        let (mut low, mut high) = (start + 1, self.axes[axis].len);
        while low < high {
            let middle = high - (high - low) / 2;
            if self
                .slice(axis, start..middle)
                .operand_fits(planner, operand)
            {
                low = middle;
            } else {
                high = middle - 1;
            }
        }
        low
    }
}
