//! Shapes and strides.

use smallvec::SmallVec;
use wycl_shaders::{DType, Memory, View};

use crate::dims::byte_size;
use crate::error::{Result, axis_error, ensure, error};

const MAX_RANK: usize = 32;

pub(super) type Shape = SmallVec<[usize; 4]>;

/// Where the elements of a tensor lie, counted in elements. All of them lie within its storage.
#[derive(Clone)]
pub(super) struct Layout {
    pub offset: usize,
    pub shape: Shape,
    pub strides: SmallVec<[isize; 4]>,
}

pub(super) fn check_shape(shape: &[usize], dtype: DType) -> Result<()> {
    ensure!(
        shape.len() <= MAX_RANK,
        Invalid,
        "a tensor has {MAX_RANK} axes at most, not {}",
        shape.len()
    );
    byte_size(shape, dtype.size()).map(drop)
}

/// The shape that both `a` and `b` broadcast to, by NumPy's rule.
pub(super) fn common_shape(a: &[usize], b: &[usize]) -> Option<Shape> {
    let (long, short) = if a.len() < b.len() { (b, a) } else { (a, b) };
    let mut shape = Shape::from_slice(long);
    for (len, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        match (*len, other) {
            (1, _) => *len = other,
            (len, other) if other == 1 || other == len => {}
            _ => return None,
        }
    }
    Some(shape)
}

impl Layout {
    pub fn contiguous(shape: &[usize], offset: usize, dtype: DType) -> Result<Self> {
        check_shape(shape, dtype)?;
        let mut strides = SmallVec::from_elem(1, shape.len());
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = strides[axis] * shape[axis].max(1) as isize;
        }
        Ok(Self {
            offset,
            shape: shape.into(),
            strides,
        })
    }

    /// The length and stride of each axis that has more than one element.
    fn moving_axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> {
        self.shape
            .iter()
            .copied()
            .zip(self.strides.iter().copied())
            .filter(|&(len, _)| len > 1)
    }

    pub fn is_contiguous(&self) -> bool {
        let next_stride = |expected: isize, (len, stride): (usize, isize)| {
            (stride == expected).then(|| expected * len as isize)
        };
        self.shape.contains(&0) || self.moving_axes().rev().try_fold(1, next_stride).is_some()
    }

    /// False if each axis steps over all that the finer ones span, as after any slicing.
    pub fn may_repeat(&self) -> bool {
        let mut axes: SmallVec<[_; 4]> = self
            .moving_axes()
            .map(|(len, stride)| (stride.unsigned_abs(), len))
            .collect();
        axes.sort_unstable();
        let grow = |span: usize, (stride, len): (usize, usize)| {
            (stride >= span).then(|| span + stride * (len - 1))
        };
        !self.shape.contains(&0) && axes.into_iter().try_fold(1, grow).is_none()
    }

    pub fn check_axis(&self, axis: usize) -> Result<usize> {
        match axis < self.shape.len() {
            true => Ok(axis),
            false => Err(axis_error!("the shape {:?} has no axis {axis}", self.shape)),
        }
    }

    /// Puts the axes of a contiguous layout in the order in memory that they have in `model`.
    pub fn follow(&mut self, model: &Self) {
        if model.is_contiguous() || model.may_repeat() {
            return;
        }
        let mut order: Shape = (0..self.shape.len()).rev().collect();
        order.sort_by_key(|&axis| model.strides[axis].unsigned_abs());
        order.into_iter().fold(1, |stride, axis| {
            self.strides[axis] = stride;
            stride * self.shape[axis] as isize
        });
    }

    /// The same elements, in row-major order, in `shape` of their number; if strides can do that.
    pub fn reshaped(&self, shape: &[usize], dtype: DType) -> Result<Option<Self>> {
        let mut layout = Self::contiguous(shape, self.offset, dtype)?;
        ensure!(
            shape.iter().product::<usize>() == self.shape.iter().product::<usize>(),
            Invalid,
            "cannot reshape {:?} to {shape:?}",
            self.shape
        );
        if self.is_contiguous() {
            return Ok(Some(layout));
        }
        let mut old = self.moving_axes().rev();
        // The elements that are left of a run with one stride.
        let (mut left, mut stride) = (1, 0);
        for axis in (0..shape.len()).rev().filter(|&axis| shape[axis] > 1) {
            while left % shape[axis] != 0 {
                match old.next() {
                    Some(next) if left == 1 => (left, stride) = next,
                    Some((len, next)) if next == stride * left as isize => left *= len,
                    _ => return Ok(None),
                }
            }
            layout.strides[axis] = stride;
            (left, stride) = (left / shape[axis], stride * shape[axis] as isize);
        }
        Ok(Some(layout))
    }

    pub fn broadcast_to(&self, shape: &[usize], dtype: DType) -> Result<Self> {
        if self.shape.as_slice() == shape {
            return Ok(self.clone());
        }
        check_shape(shape, dtype)?;
        common_shape(&self.shape, shape)
            .filter(|common| common.as_slice() == shape)
            .ok_or_else(|| {
                error!(
                    Invalid,
                    "cannot broadcast the shape {:?} to {shape:?}", self.shape
                )
            })?;
        let mut strides = SmallVec::from_elem(0, shape.len() - self.shape.len());
        strides.extend(
            self.shape
                .iter()
                .zip(&self.strides)
                .map(|(&len, &stride)| if len == 1 { 0 } else { stride }),
        );
        Ok(Self {
            offset: self.offset,
            shape: shape.into(),
            strides,
        })
    }

    /// Adds an axis of length one.
    pub fn insert_axis(&mut self, axis: usize) {
        self.shape.insert(axis, 1);
        self.strides.insert(axis, 0);
    }

    pub fn view(&self, dtype: DType) -> View {
        View {
            memory: Memory::Operand(0),
            offset: (self.offset * dtype.size()) as u64,
            width: dtype.size() as u32,
            shape: self.shape.iter().map(|&len| len as u64).collect(),
            strides: self.strides.iter().map(|&stride| stride as i64).collect(),
        }
    }
}
