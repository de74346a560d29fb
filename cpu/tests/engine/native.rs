//! Fill, copy, scan and matmul over random views, compared byte for byte with serial loops.

use half::f16;
use wycl_cpu::{Engine, Error};
use wycl_shaders::{DType, Memory, ScanOp, ScanSpec, View};

use crate::support::{Buffer, Random, engines};

const MEMORY: Memory = Memory::Operand(0);
const DTYPES: [DType; 11] = {
    use DType::*;
    [I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64]
};

/// The byte position of each element, in row-major order.
fn positions(view: &View) -> Vec<usize> {
    let mut positions = vec![view.offset as i64];
    for (&len, &stride) in view.shape.iter().zip(&view.strides) {
        let step = stride * i64::from(view.width);
        positions = positions
            .iter()
            .flat_map(|at| (0..len as i64).map(move |i| at + i * step))
            .collect();
    }
    positions.into_iter().map(|at| at as usize).collect()
}

/// A dense, or else permuted, spaced, reversed or (if allowed) broadcast view from `start` on.
fn random_view(
    random: &mut Random,
    start: u64,
    width: usize,
    shape: &[u64],
    broadcast: bool,
) -> View {
    let mut view = View::contiguous(MEMORY, start, width as u32, shape);
    let mut axes: Vec<_> = (0..shape.len()).rev().collect();
    if shape.is_empty() || random.below(3) == 0 {
        return view;
    }
    axes.rotate_left(random.below(shape.len()));
    let mut stride = random.pick(&[1, 1, 1, 2]);
    for axis in axes {
        view.strides[axis] = match random.below(8) {
            0 if broadcast => 0,
            1 => {
                view.offset += shape[axis].saturating_sub(1) * stride * width as u64;
                -(stride as i64)
            }
            _ => stride as i64,
        };
        stride = stride * shape[axis].max(1) + random.pick(&[0, 0, 3]);
    }
    view
}

/// Views of one buffer, of which the first is written and sometimes overlaps the others.
fn random_views<const N: usize>(
    random: &mut Random,
    width: usize,
    shapes: [&[u64]; N],
) -> ([View; N], usize) {
    let (overlap, mut end) = (random.below(4) == 0, 0);
    let views = std::array::from_fn(|i| {
        let start = if overlap { 0 } else { end } + (random.below(3) * width) as u64;
        let view = random_view(random, start, width, shapes[i], i > 0);
        end = end.max(view.bounds().end);
        view
    });
    (views, end as usize + 2 * width)
}

/// Small shapes, after a few that are large enough to be tiled and shared among threads.
fn shapes(random: &mut Random, small: usize) -> Vec<Vec<u64>> {
    let large: [&[u64]; 5] = [
        &[300_001],
        &[520, 530],
        &[3, 70_001],
        &[20_000, 17],
        &[2, 65, 1100],
    ];
    let mut shape = |rank| {
        (0..rank)
            .map(|_| random.pick(&[0, 1, 1, 2, 3, 5, 8, 15, 16, 17, 31, 33, 64]))
            .collect()
    };
    large
        .map(Vec::from)
        .into_iter()
        .chain((0..small).map(|case| shape(case % 4)))
        .collect()
}

/// Applies `operation` on every engine, and compares all of the memory with `expected`.
fn compare(
    engines: &[Engine],
    [before, expected]: [&Buffer; 2],
    case: impl std::fmt::Debug,
    operation: impl Fn(&Engine, &[wycl_cpu::Bytes]) -> Result<(), Error>,
) {
    for engine in engines {
        let mut memory = before.clone();
        operation(engine, &[memory.bytes()]).unwrap();
        assert!(memory == *expected, "{engine:?}: {case:?}");
    }
}

#[test]
fn fill_and_copy_touch_exactly_their_views() {
    let (mut random, engines) = (Random(1), engines());
    for width in [1, 2, 4, 8, 16] {
        for shape in shapes(&mut random, 200) {
            let ([dst, src], len) = random_views(&mut random, width, [&shape; 2]);
            let words: Vec<_> = (0..len.div_ceil(8)).map(|_| random.bits()).collect();
            let mut before = Buffer::of(&words);
            let (mut filled, mut copied) = (before.clone(), before.clone());
            let pattern = std::array::from_fn(|i| i as u8 + 1);
            for (to, from) in positions(&dst).into_iter().zip(positions(&src)) {
                filled.slice::<u8>()[to..][..width].copy_from_slice(&pattern[..width]);
                copied.slice::<u8>()[to..][..width]
                    .copy_from_slice(&before.slice()[from..][..width]);
            }
            // SAFETY: `compare` owns the memory.
            compare(&engines, [&before, &filled], &dst, |e, memory| unsafe {
                e.fill(memory, &dst, pattern)
            });
            // SAFETY: as above.
            compare(
                &engines,
                [&before, &copied],
                (&dst, &src),
                |e, memory| unsafe { e.copy(memory, &dst, &src) },
            );
        }
    }
}

/// Numbers of one type, as `i128`. The floats in these tests are whole, so that sums are exact.
#[derive(Clone, Copy)]
struct Numbers(DType);

impl Numbers {
    const INFINITY: i128 = i128::MAX;

    fn is_float(self) -> bool {
        self.0.name().starts_with('f')
    }

    fn read(self, memory: &mut Buffer, at: usize) -> i128 {
        let (size, mut bytes) = (self.0.size(), [0; 16]);
        bytes[16 - size..].copy_from_slice(&memory.slice()[at..][..size]);
        let bits = u128::from_le_bytes(bytes) >> (128 - 8 * size);
        match self.0 {
            DType::F16 => f16::from_bits(bits as u16).to_f32() as i128,
            DType::F32 => f32::from_bits(bits as u32) as i128,
            DType::F64 => f64::from_bits(bits as u64) as i128,
            _ if self.0.name().starts_with('i') => i128::from_le_bytes(bytes) >> (128 - 8 * size),
            _ => bits as i128,
        }
    }

    fn write(self, memory: &mut Buffer, at: usize, value: i128) {
        let float = || {
            value as f64
                * if value.abs() == Self::INFINITY {
                    f64::INFINITY
                } else {
                    1.0
                }
        };
        let bits = match self.0 {
            DType::F16 => f16::from_f64(float()).to_bits().into(),
            DType::F32 => (float() as f32).to_bits().into(),
            DType::F64 => float().to_bits(),
            _ => value as u64,
        };
        memory.slice::<u8>()[at..][..self.0.size()]
            .copy_from_slice(&bits.to_le_bytes()[..self.0.size()]);
    }

    fn random(self, random: &mut Random, len: usize, floats: &[i128]) -> Buffer {
        let mut memory = Buffer::zeros(len);
        for at in (0..len).step_by(self.0.size()) {
            let value = if self.is_float() {
                random.pick(floats)
            } else {
                (random.bits() | 1).into()
            };
            self.write(&mut memory, at, value);
        }
        memory
    }

    fn range(self) -> [i128; 2] {
        let bits = 8 * self.0.size();
        match &self.0.name()[..1] {
            "f" => [-Self::INFINITY, Self::INFINITY],
            "i" => [-1 << (bits - 1), (1 << (bits - 1)) - 1],
            _ => [0, (1 << bits) - 1],
        }
    }
}

#[test]
fn scans_match_a_serial_loop() {
    let (mut random, engines) = (Random(2), engines());
    for dtype in DTYPES {
        let numbers = Numbers(dtype);
        for shape in shapes(&mut random, 160)
            .into_iter()
            .filter(|shape| !shape.is_empty())
        {
            let ([dst, mut src], len) = random_views(&mut random, dtype.size(), [&shape; 2]);
            if random.below(5) == 0 {
                src = dst.clone();
            }
            let op = random.pick(&[ScanOp::Sum, ScanOp::Product, ScanOp::Min, ScanOp::Max]);
            let spec = ScanSpec {
                dtype,
                op,
                exclusive: random.below(2) == 0,
                axis: random.below(shape.len()),
            };
            let (empty, combine, floats): (_, fn(i128, i128) -> i128, &[i128]) = match op {
                ScanOp::Sum => (0, i128::wrapping_add, &[-2, -1, 1, 2]),
                ScanOp::Product => (1, |a, b| a.wrapping_mul(b) as i64 as i128, &[-1, 1]),
                ScanOp::Min => (numbers.range()[1], i128::min, &[-5, 3, 4, 9, 100]),
                _ => (numbers.range()[0], i128::max, &[-5, -3, 4, 9, 100]),
            };
            let mut before = numbers.random(&mut random, len, floats);
            let mut expected = before.clone();
            let step = shape[spec.axis + 1..].iter().product::<u64>() as usize;
            let mut totals = Vec::new();
            for (i, (to, from)) in positions(&dst).into_iter().zip(positions(&src)).enumerate() {
                let starts_line = (i / step).is_multiple_of(shape[spec.axis] as usize);
                let earlier = if starts_line { empty } else { totals[i - step] };
                totals.push(combine(earlier, numbers.read(&mut before, from)));
                numbers.write(
                    &mut expected,
                    to,
                    if spec.exclusive { earlier } else { totals[i] },
                );
            }
            // SAFETY: `compare` owns the memory.
            let scan =
                |engine: &Engine, memory: &[_]| unsafe { engine.scan(memory, &dst, &src, spec) };
            compare(&engines, [&before, &expected], (spec, &dst, &src), scan);
        }
    }
}

fn scan_f32(values: &[f32], op: ScanOp) -> Vec<f32> {
    let mut memory = Buffer::of(values);
    let view = View::contiguous(MEMORY, 0, 4, &[values.len() as u64]);
    let spec = ScanSpec {
        dtype: DType::F32,
        op,
        exclusive: false,
        axis: 0,
    };
    // SAFETY: the memory is ours.
    unsafe { Engine::new().scan(&[memory.bytes()], &view, &view, spec) }.unwrap();
    memory.slice().to_vec()
}

#[test]
fn float_scans_are_accurate_and_keep_nan_and_minus_zero() {
    let ramp: Vec<_> = (0..=u16::MAX).map(f32::from).collect();
    assert_eq!(scan_f32(&ramp, ScanOp::Sum)[65_535], 2_147_450_880.0);
    assert!(scan_f32(&[-0.0], ScanOp::Sum)[0].is_sign_negative());
    let mut values = vec![1.0; 500_000];
    values[1000] = f32::NAN;
    for op in [ScanOp::Min, ScanOp::Max] {
        assert!(
            scan_f32(&values, op)
                .iter()
                .enumerate()
                .all(|(i, x)| x.is_nan() == (i >= 1000))
        );
    }
}

#[test]
fn products_match_a_serial_loop() {
    let (mut random, engines) = (Random(3), engines());
    for dtype in DTYPES {
        let numbers = Numbers(dtype);
        let large = [
            [1, 261, 259, 70],
            [1, 7, 20, 290],
            [1, 1100, 300, 1],
            [1, 1, 9000, 2],
        ];
        let mut side = || random.pick(&[0, 1, 1, 2, 2, 3, 4, 5, 9, 31, 32, 33, 40]);
        let small: Vec<_> = (0..60)
            .map(|_| [side() % 4, side(), side(), side()])
            .collect();
        for [batch, m, k, n] in large.into_iter().chain(small) {
            let shapes: [&[u64]; 3] = [&[batch, m, n], &[batch, m, k], &[batch, k, n]];
            let (views, len) = random_views(&mut random, dtype.size(), shapes);
            let mut before = numbers.random(&mut random, len, &[0, 1, 2]);
            let mut expected = before.clone();
            let [dst, a, b] = &views;
            let mut read = |view| {
                positions(view)
                    .iter()
                    .map(|&at| numbers.read(&mut before, at) as i64)
                    .collect()
            };
            let (left, right): (Vec<i64>, Vec<i64>) = (read(a), read(b));
            let [m, k, n] = [m, k, n].map(|len| len as usize);
            for (i, to) in positions(dst).into_iter().enumerate() {
                let term = |j: usize| {
                    left[i / n * k + j].wrapping_mul(right[(i / n / m * k + j) * n + i % n])
                };
                numbers.write(
                    &mut expected,
                    to,
                    (0..k).map(term).fold(0, i64::wrapping_add).into(),
                );
            }
            // SAFETY: `compare` owns the memory.
            let multiply =
                |engine: &Engine, memory: &[_]| unsafe { engine.matmul(memory, dst, a, b, dtype) };
            compare(&engines, [&before, &expected], (dtype, &views), multiply);
        }
    }
}

#[test]
fn a_view_that_leaves_its_operand_is_refused() {
    let mut memory = Buffer::zeros(64);
    for (offset, len, stride) in [
        (0, 17, 1),
        (64, 1, 1),
        (4, 3, -1),
        (0, u64::MAX, 2),
        (0, 5, i64::MIN),
    ] {
        let mut view = View::contiguous(MEMORY, offset, 4, &[len]);
        view.strides[0] = stride;
        // SAFETY: the memory is ours.
        let outcome = unsafe { Engine::new().fill(&[memory.bytes()], &view, [1; 16]) };
        assert!(matches!(outcome, Err(Error::OutOfRange(text)) if text.contains("64 bytes")));
    }
    assert_eq!(memory, Buffer::zeros(64));
}
