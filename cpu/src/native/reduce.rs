//! Reductions: each pass shortens one axis, by combining whole strips at a time.

use smallvec::{SmallVec, smallvec};
use wycl_shaders::{
    Binary, Elementwise, Expression, Leaf, Memory, Node, Reduce, ScanOp, Step, View,
};

use super::elementwise::{Room, STRIP, elementwise, is_native, transfer};
use super::layout::{Address, Array, Axis, Nest, TASK_BYTES, for_each_range};
use super::strips::{Strip, binary, strip_for};
use crate::scratch::Scratch;
use crate::simd::Simd;
use crate::{Bytes, Engine, Error};

/// The strips that one total takes in, which bounds the rounding error of a sum.
const ROUNDS: usize = 128;
/// A shorter strip is not worth its calls.
const SHORT: usize = 16;

/// The loops of one pass.
#[derive(Clone)]
struct Loops {
    casts: SmallVec<[Strip; 2]>,
    combine: Strip,
    src_width: usize,
    width: usize,
}

fn loops(operation: &Reduce<View>) -> Option<Loops> {
    let expression = &operation.expression;
    let item = expression.dtype(expression.result());
    let (input, casts) = expression.nodes().split_first()?;
    let cast = |(before, node): (u8, &Node)| {
        strip_for(expression, *node).filter(|_| node.step == Step::Cast(before))
    };
    let function = match operation.op {
        ScanOp::Sum => Binary::Add,
        ScanOp::Product => Binary::Multiply,
        ScanOp::Min => Binary::Minimum,
        _ => Binary::Maximum,
    };
    let has_ending =
        item == operation.dtype || is_native(&Expression::conversion(item, operation.dtype));
    let loops = Loops {
        casts: (0..).zip(casts).map(cast).collect::<Option<_>>()?,
        combine: binary(function, item)?,
        src_width: input.dtype.size(),
        width: item.size(),
    };
    (has_ending && loops.src_width == operation.src.width as usize).then_some(loops)
}

/// Whether the expression only converts its one input, between types that have loops.
pub(crate) fn is_native_reduction(operation: &Reduce<View>) -> bool {
    loops(operation).is_some()
}

/// Running totals, one for each place in a strip.
struct Totals<'a> {
    loops: &'a Loops,
    simd: Simd,
    /// Two for converted values, the totals, and a spare: a loop in place would not be vectorised.
    strips: [Address; 4],
}

impl Totals<'_> {
    /// The converted values of a run of up to a strip, as adjacent elements.
    unsafe fn values(&self, mut from: Address, stride: isize, len: usize) -> Address {
        let width = self.loops.src_width;
        // SAFETY: the caller passes a run of the source, and each strip has room for it.
        unsafe {
            if stride != width as isize {
                transfer((self.strips[1], width as isize), (from, stride), width, len);
                from = self.strips[1];
            }
            for (cast, &to) in self.loops.casts.iter().zip(self.strips[..2].iter().cycle()) {
                cast(self.simd, to, [from; 3], len);
                from = to;
            }
        }
        from
    }

    /// Combines `len` adjacent values with the first of `held` totals.
    unsafe fn absorb(&mut self, values: Address, len: usize, held: usize) {
        let ([.., totals, spare], width) = (self.strips, self.loops.width);
        // SAFETY: the caller passes as many values, and has set as many totals.
        unsafe {
            (self.loops.combine)(self.simd, spare, [totals, values, values], len);
            let [to, from] =
                [spare, totals].map(|strip| (strip.step(len, width as isize), width as isize));
            transfer(to, from, width, held - len);
        }
        self.strips.swap(2, 3);
    }

    /// Sets the totals from `count` runs that start `pitch` apart, of which the last has `last` elements.
    unsafe fn take(
        &mut self,
        from: Address,
        run: Axis<1>,
        (count, pitch): (usize, isize),
        last: usize,
    ) {
        let width = self.loops.width;
        for index in 0..count {
            let len = if index + 1 == count { last } else { run.len };
            // SAFETY: the caller passes runs of the source, and the first sets the totals.
            unsafe {
                let values = self.values(from.step(index, pitch), run.strides[0], len);
                match index {
                    0 => transfer(
                        (self.strips[2], width as isize),
                        (values, width as isize),
                        width,
                        len,
                    ),
                    _ => self.absorb(values, len, run.len),
                }
            }
        }
    }

    /// Leaves the total of a line in the first place.
    unsafe fn take_line(&mut self, from: Address, len: usize, stride: isize) {
        let (mut held, count) = (len.min(STRIP), len.div_ceil(STRIP));
        let run = Axis {
            len: held,
            strides: [stride],
        };
        // SAFETY: the runs cover the caller's line, and each halving stays within the totals.
        unsafe {
            self.take(
                from,
                run,
                (count, stride.wrapping_mul(STRIP as isize)),
                len - (count - 1) * STRIP,
            );
            while held > 1 {
                let kept = held.div_ceil(2);
                self.absorb(
                    self.strips[2].step(kept, self.loops.width as isize),
                    held - kept,
                    kept,
                );
                held = kept;
            }
        }
    }
}

/// Reduces chunks along `axis` into new memory, which the returned view takes as operand 0.
unsafe fn pass(
    engine: &Engine,
    loops: &Loops,
    src: &Array<'_>,
    axis: usize,
) -> Result<(Scratch, Bytes, View), Error> {
    let others = || (0..src.shape.len()).filter(|&other| other != axis);
    let (len, stride) = (src.shape[axis] as usize, src.strides[axis]);
    let nearest = others()
        .filter(|&other| src.shape[other] as usize >= SHORT)
        .min_by_key(|&other| src.strides[other].abs());
    let across = nearest.filter(|&other| len < SHORT || src.strides[other].abs() < stride.abs());
    let chunk = if across.is_some() {
        ROUNDS
    } else {
        ROUNDS * STRIP
    };
    let (mut shape, chunks) = (
        SmallVec::<[u64; 4]>::from_slice(src.shape),
        len.div_ceil(chunk),
    );
    shape[axis] = chunks as u64;
    let view = View::contiguous(Memory::Operand(0), 0, loops.width as u32, &shape);
    let size = (view.count() as usize).saturating_mul(loops.width);
    let scratch = Scratch::new(size, "the partial results of a reduction")?;
    let bytes = Bytes {
        start: scratch.start(),
        len: size,
    };
    let partials = Array::new(&[bytes], &view)?;

    let arrays = [src, &partials];
    let nest = Nest::new(arrays, others().filter(|&other| Some(other) != across));
    let run = across.map_or(Axis::UNIT, |across| Axis::of(arrays, across));
    let pieces = run.len.div_ceil(STRIP);
    let per_task = TASK_BYTES / (len.min(chunk) * run.len.min(STRIP) * loops.src_width);
    for_each_range(
        &engine.pool,
        nest.count() * chunks * pieces,
        per_task,
        |items| {
            let mut room = Room::new();
            let [a, b, c, d, ..] = room.strips();
            let mut totals = Totals {
                loops,
                simd: engine.simd,
                strips: [a, b, c, d],
            };
            for item in items {
                let ([from, to], run) =
                    run.piece(nest.at(item / pieces / chunks), item % pieces, STRIP);
                let index = item / pieces % chunks;
                let (from, len) = (
                    from.step(index * chunk, stride),
                    chunk.min(len - index * chunk),
                );
                // SAFETY: an item reads elements of the source, and writes partial results of its own.
                unsafe {
                    match across {
                        Some(_) => totals.take(
                            from,
                            Axis {
                                len: run.len,
                                strides: [run.strides[0]],
                            },
                            (len, stride),
                            run.len,
                        ),
                        None => totals.take_line(from, len, stride),
                    }
                    let to = (to.step(index, partials.strides[axis]), run.strides[1]);
                    transfer(
                        to,
                        (totals.strips[2], loops.width as isize),
                        loops.width,
                        run.len,
                    );
                }
            }
        },
    );
    drop(partials);
    Ok((scratch, bytes, view))
}

/// # Safety
/// No other thread may write the source or use the elements of the destination.
pub(crate) unsafe fn reduce(
    engine: &Engine,
    memory: &[Bytes],
    operation: &Reduce<View>,
) -> Result<(), Error> {
    let Reduce {
        expression,
        dst,
        dtype,
        ..
    } = operation;
    let unfit = || Error::Internal(format!("{operation:?} has no native loop"));
    let fits = |(&whole, &kept): (&u64, &u64)| kept == whole || kept == 1;
    let has_shape = operation.src.shape.len() == dst.shape.len()
        && operation.src.shape.iter().zip(&dst.shape).all(fits);
    let mut loops = loops(operation).filter(|_| has_shape).ok_or_else(unfit)?;
    let longest = |view: &View| {
        let reduced = (0..view.shape.len()).filter(|&axis| view.shape[axis] != dst.shape[axis]);
        // An axis with adjacent elements comes first, if it fills strips.
        reduced.max_by_key(|&axis| {
            (
                view.strides[axis] == 1 && view.shape[axis] >= 4 * SHORT as u64,
                view.shape[axis],
            )
        })
    };
    // The last axis gives a reduction over none a pass in which to convert.
    let mut src = operation.src.clone();
    let mut dst = dst.clone();
    for view in [&mut src, &mut dst] {
        view.shape.push(1);
        view.strides.push(0);
    }
    let first = longest(&operation.src).unwrap_or(src.shape.len() - 1);
    let src = Array::new(memory, &src)?;
    if src.count == 0 {
        return Err(unfit());
    }
    // SAFETY: the caller's promise.
    let (mut _alive, mut bytes, mut totals) = unsafe { pass(engine, &loops, &src, first)? };
    (loops.casts, loops.src_width) = (SmallVec::new(), loops.width);
    while let Some(axis) = (0..dst.shape.len()).find(|&axis| totals.shape[axis] != dst.shape[axis])
    {
        // SAFETY: the partial results are ours alone.
        let next = unsafe { pass(engine, &loops, &Array::new(&[bytes], &totals)?, axis)? };
        (_alive, bytes, totals) = next;
    }

    totals.memory = Memory::Operand(memory.len() as u32);
    let memory: SmallVec<[_; 4]> = memory.iter().copied().chain([bytes]).collect();
    let item = expression.dtype(expression.result());
    if item == *dtype {
        // SAFETY: the caller's promise.
        return unsafe { engine.copy(&memory, &dst, &totals) };
    }
    let conversion = Elementwise {
        expression: Expression::conversion(item, *dtype),
        inputs: smallvec![Leaf::View(totals)],
        dst,
    };
    // SAFETY: the caller's promise.
    unsafe { elementwise(engine, &memory, &conversion) }
}
