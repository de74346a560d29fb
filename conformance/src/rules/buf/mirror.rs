//! A buffer beside a plain array of the bytes that it should hold.

use fastrand::Rng;
use wycl::bytemuck::{bytes_of, cast_slice, cast_slice_mut};
use wycl::mode::{Read, Write};
use wycl::{Accessor, Buffer, Element, Queue, Result};

/// The offset and the extent of a box.
pub type Part = [[usize; 3]; 2];

/// Values without a zero byte, since zeros can hide a missing transfer.
pub fn noise<T: Element>(random: &mut Rng, len: usize) -> Vec<T> {
    let mut values = vec![T::zeroed(); len];
    cast_slice_mut::<T, u8>(&mut values).fill_with(|| random.u8(1..));
    values
}

pub struct Mirror<T> {
    pub buffer: Buffer<T>,
    dims: [usize; 3],
    bytes: Vec<u8>,
}

impl<T: Element> Mirror<T> {
    pub fn zeros(dims: [usize; 3]) -> Result<Self> {
        let buffer = Buffer::new(dims)?;
        let bytes = vec![0; dims.iter().product::<usize>() * size_of::<T>()];
        Ok(Self {
            buffer,
            dims,
            bytes,
        })
    }

    pub fn noise(random: &mut Rng, dims: [usize; 3]) -> Result<Self> {
        let values = noise(random, dims.iter().product());
        let (buffer, bytes) = (
            Buffer::with_data(dims, &values)?,
            cast_slice(&values).to_vec(),
        );
        Ok(Self {
            buffer,
            dims,
            bytes,
        })
    }

    pub fn whole(&self) -> Part {
        [[0; 3], self.dims]
    }

    /// Any box but an empty one. It often spans an axis, which merges its rows.
    pub fn any_part(&self, random: &mut Rng) -> Part {
        let mut part = self.whole();
        for (axis, len) in self.dims.into_iter().enumerate() {
            if random.u8(..4) != 0 {
                part[1][axis] = random.usize(1..=len);
                part[0][axis] = random.usize(..=len - part[1][axis]);
            }
        }
        part
    }

    /// The position of each byte of a box, in row-major order.
    fn positions(&self, [offset, extent]: Part) -> Vec<usize> {
        let along = |axis: usize| offset[axis]..offset[axis] + extent[axis];
        let mut positions = Vec::new();
        for z in along(0) {
            for y in along(1) {
                let row = (z * self.dims[1] + y) * self.dims[2];
                positions.extend(
                    (row + along(2).start) * size_of::<T>()..(row + along(2).end) * size_of::<T>(),
                );
            }
        }
        positions
    }

    pub fn bytes_in(&self, part: Part) -> Vec<u8> {
        self.positions(part)
            .into_iter()
            .map(|at| self.bytes[at])
            .collect()
    }

    pub fn read(&self, [offset, extent]: Part) -> Result<Accessor<T, Read>> {
        self.buffer.read().range(offset, extent)
    }

    /// An accessor for the command that is to put `bytes` at the start of `part`.
    pub fn write(
        &mut self,
        part: Part,
        bytes: impl IntoIterator<Item = u8>,
    ) -> Result<Accessor<T, Write>> {
        for (at, byte) in self.positions(part).into_iter().zip(bytes) {
            self.bytes[at] = byte;
        }
        self.buffer.write().range(part[0], part[1])
    }

    pub fn fill(&mut self, queue: &Queue, part: Part, value: T) -> Result<()> {
        let dst = self.write(part, bytes_of(&value).iter().copied().cycle())?;
        queue.fill(dst, value).map(drop)
    }

    pub fn memset(&mut self, queue: &Queue, part: Part, byte: u8) -> Result<()> {
        queue
            .memset(self.write(part, std::iter::repeat(byte))?, byte)
            .map(drop)
    }

    pub fn upload(&mut self, queue: &Queue, part: Part, values: &[T]) -> Result<()> {
        let dst = self.write(part, cast_slice(values).iter().copied())?;
        queue.copy_from_host(values, dst).map(drop)
    }

    /// Copies the smaller of two boxes to the start of the larger.
    pub fn copy_within(&mut self, queue: &Queue, mut parts: [Part; 2]) -> Result<()> {
        parts.sort_by_key(|[_, extent]| extent.iter().product::<usize>());
        let dst = self.write(parts[1], self.bytes_in(parts[0]))?;
        queue.copy(self.read(parts[0])?, dst).map(drop)
    }

    #[track_caller]
    pub fn assert_shows(&self, part: Part, values: &[T]) {
        let (found, expected) = (cast_slice::<T, u8>(values), self.bytes_in(part));
        assert_eq!(found.len(), expected.len());
        let wrong = found.iter().zip(&expected).position(|(a, b)| a != b);
        assert_eq!(wrong, None, "a wrong byte in {part:?} of {:?}", self.buffer);
    }

    /// Compares all of the buffer, and leaves its bytes where they are.
    #[track_caller]
    pub fn check(&self) -> Result<()> {
        self.assert_shows(self.whole(), &self.buffer.to_vec()?);
        Ok(())
    }
}
