//! Operands: strided views of the bytes of a buffer.

use std::ops::Range;

use smallvec::SmallVec;

use crate::Memory;

/// How the bytes of a buffer are spread over device allocations.
///
/// Allocation `i` holds the bytes from `i * segment`. Each is padded to a multiple of 256 bytes,
/// which kernels may read but whose values mean nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Extent {
    /// The size of the buffer in bytes.
    pub len: u64,
    /// The bytes in each allocation but the last: a multiple of 256, at least `len` if there is one.
    pub segment: u64,
}

impl Extent {
    /// The bytes of the allocation that holds `position`, with its padding.
    #[inline]
    pub fn allocation_at(self, position: u64) -> Range<u64> {
        let start = if position < self.segment {
            0
        } else {
            position - position % self.segment
        };
        let end = start.saturating_add(self.segment);
        start..end.min(self.len.next_multiple_of(256))
    }
}

/// Elements of one width at regular distances in a buffer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct View {
    /// The buffer. Two views alias only if they name the same one.
    pub memory: Memory,
    /// The byte position of the element whose indices are all zero: a multiple of `width`.
    pub offset: u64,
    /// The bytes in an element: 1, 2, 4, 8 or 16.
    pub width: u32,
    /// The number of elements along each axis; empty for a single element.
    pub shape: SmallVec<[u64; 4]>,
    /// The distance in elements between neighbours along each axis; may be zero or negative.
    pub strides: SmallVec<[i64; 4]>,
}

impl View {
    /// Adjacent elements in row-major order.
    pub fn contiguous(memory: Memory, offset: u64, width: u32, shape: &[u64]) -> Self {
        let mut strides = SmallVec::from_elem(1, shape.len());
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = strides[axis] * shape[axis].max(1) as i64;
        }
        Self {
            memory,
            offset,
            width,
            shape: shape.into(),
            strides,
        }
    }

    /// The number of elements.
    pub fn count(&self) -> u64 {
        self.shape.iter().product()
    }

    /// The smallest range of bytes that holds every element.
    pub fn bounds(&self) -> Range<u64> {
        if self.shape.contains(&0) {
            return self.offset..self.offset;
        }
        let width = u64::from(self.width);
        let mut bounds = self.offset..self.offset + width;
        for (&len, &stride) in self.shape.iter().zip(&self.strides) {
            let reach = (len - 1) * stride.unsigned_abs() * width;
            if stride < 0 {
                bounds.start -= reach;
            } else {
                bounds.end += reach;
            }
        }
        bounds
    }
}
