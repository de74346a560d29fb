//! Views as the reference sees them.

use fastrand::Rng;

/// Where the elements of an operand lie, counted in elements.
#[derive(Clone, Debug)]
pub struct Layout {
    /// Operands with the same number share their storage.
    pub storage: usize,
    pub offset: usize,
    pub shape: Vec<usize>,
    pub strides: Vec<isize>,
}

impl Layout {
    pub fn contiguous(storage: usize, shape: &[usize]) -> Self {
        let stride = |axis: usize| shape[axis + 1..].iter().product::<usize>() as isize;
        Self {
            storage,
            offset: 0,
            shape: shape.into(),
            strides: (0..shape.len()).map(stride).collect(),
        }
    }

    /// A matrix, or a stack of them, that is stored by columns if `is_transposed`.
    pub fn matrix(storage: usize, shape: &[usize], is_transposed: bool) -> Self {
        let mut layout = Self::contiguous(storage, shape);
        if let (true, [.., rows, _], [.., row_stride, column_stride]) =
            (is_transposed, shape, &mut layout.strides[..])
        {
            (*row_stride, *column_stride) = (1, *rows as isize);
        }
        layout
    }

    pub fn at(self, offset: usize) -> Self {
        Self { offset, ..self }
    }

    /// Anything from contiguous to permuted, padded, stepped, reversed and, for an input, broadcast.
    pub fn random(rng: &mut Rng, storage: usize, shape: &[usize], is_input: bool) -> Self {
        let mut layout = Self::contiguous(storage, shape);
        let mut order: Vec<_> = (0..shape.len()).rev().collect();
        let wildness = rng.usize(..4);
        if wildness > 0 && rng.bool() {
            rng.shuffle(&mut order);
        }
        layout.offset = if wildness < 2 {
            16 * rng.usize(..3)
        } else {
            rng.usize(..70)
        };
        let mut span = 1;
        for axis in order {
            let twist = if wildness == 3 { rng.usize(..8) } else { 7 };
            let stride = match twist {
                0 if is_input => 0,
                1 if span == 1 => 2,
                2 => span + rng.usize(1..5),
                _ => span,
            };
            layout.strides[axis] = stride as isize;
            if wildness == 3 && rng.usize(..4) == 0 {
                layout.strides[axis] *= -1;
                layout.offset += stride * shape[axis].saturating_sub(1);
            }
            span = span.max(stride * shape[axis]);
        }
        layout
    }

    /// The position of each element, in row-major order.
    pub fn positions(&self) -> Vec<usize> {
        let mut positions = vec![self.offset];
        for (&len, &stride) in self.shape.iter().zip(&self.strides) {
            let along = |start: usize| {
                (0..len as isize).map(move |i| start.wrapping_add_signed(i * stride))
            };
            positions = positions.into_iter().flat_map(along).collect();
        }
        positions
    }
}

/// A length that is often tiny or next to a power of two, and now and then zero.
fn random_len(rng: &mut Rng, most: usize) -> usize {
    match rng.usize(..40) {
        0 => 0,
        1..=10 => rng.usize(1..6),
        11..=20 => rng.usize(1..70),
        21..=27 => 4 * rng.usize(1..40),
        28..=35 => (1 << rng.u32(2..=most.ilog2())) + rng.usize(..3) - 1,
        _ => rng.usize(..most),
    }
}

/// A shape of `rank` axes and at most `most` elements.
pub fn random_shape(rng: &mut Rng, rank: usize, most: usize) -> Vec<usize> {
    let mut shape: Vec<_> = (0..rank)
        .map(|_| {
            if rank > 4 {
                rng.usize(2..4)
            } else {
                random_len(rng, most)
            }
        })
        .collect();
    while shape
        .iter()
        .fold(1usize, |count, &len| count.saturating_mul(len.max(1)))
        > most
    {
        let axis = rng.usize(..rank);
        shape[axis] = shape[axis].div_ceil(2);
    }
    shape
}
