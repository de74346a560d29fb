//! Elementwise formulas, evaluated a node at a time over strips that stay in the cache.

use std::array;
use std::mem::MaybeUninit;

use smallvec::SmallVec;
use wycl_shaders::{Elementwise, Expression, Leaf, Step, View};

use super::copy::stage;
use super::layout::{Address, Array, Nest, TASK_BYTES};
use super::strips::{Strip, strip_for};
use super::with_word;
use crate::{Bytes, Engine, Error};

const OPERANDS: usize = Expression::MAX_VIEWS + 1;
/// The elements in a strip.
pub(super) const STRIP: usize = 512;
/// The nodes that have room for a strip.
const MAX_NODES: usize = 16;

#[repr(align(64))]
pub(super) struct Room([MaybeUninit<[u64; STRIP]>; MAX_NODES]);

impl Room {
    #[inline(always)]
    pub fn new() -> Self {
        Self([const { MaybeUninit::uninit() }; MAX_NODES])
    }

    pub fn strips(&mut self) -> [Address; MAX_NODES] {
        self.0
            .each_mut()
            .map(|strip| Address(strip.as_mut_ptr().cast()))
    }
}

/// Where the values of a node come from.
#[derive(Clone, Copy)]
enum Source {
    Operand(usize),
    Scalar(u64),
    Computed(Strip, [u8; 3]),
}

fn operands_of(step: Step) -> [u8; 3] {
    match step {
        Step::Cast(x) | Step::Unary(_, x) => [x; 3],
        Step::Binary(_, a, b) => [a, b, b],
        Step::Select(a, b, c) | Step::Random(a, b, c) => [a, b, c],
        Step::Input(_) | Step::Position => [0; 3],
    }
}

/// Whether there is a loop for every node.
pub(crate) fn is_native(expression: &Expression) -> bool {
    let nodes = expression.nodes();
    nodes.len() <= MAX_NODES
        && !matches!(nodes[nodes.len() - 1].step, Step::Input(_))
        && nodes.iter().all(|node| match node.step {
            Step::Input(_) => node.dtype.size() <= 8,
            _ => strip_for(expression, *node).is_some(),
        })
}

/// # Safety
/// No other thread may write the inputs or use the elements of the destination.
pub(crate) unsafe fn elementwise(
    engine: &Engine,
    memory: &[Bytes],
    operation: &Elementwise<View>,
) -> Result<(), Error> {
    let Elementwise {
        expression,
        inputs,
        dst,
    } = operation;
    let unfit = || Error::Internal(format!("{operation:?} has no native loop"));
    let dst = Array::new(memory, dst)?;
    if !is_native(expression) || dst.width != expression.dtype(expression.result()).size() {
        return Err(unfit());
    }
    if dst.count == 0 {
        return Ok(());
    }
    let mut arrays = SmallVec::<[Array<'_>; OPERANDS]>::new();
    let (mut staged, mut nodes) = (Vec::new(), SmallVec::<[_; MAX_NODES]>::new());
    for node in expression.nodes() {
        let source = match node.step {
            Step::Input(input) => match inputs.get(usize::from(input)).ok_or_else(unfit)? {
                Leaf::Scalar(bytes) => Source::Scalar(bytemuck::pod_read_unaligned(&bytes[..8])),
                Leaf::View(view) => {
                    let mut array = Array::new(memory, view)?;
                    if array.shape != dst.shape
                        || array.width != node.dtype.size()
                        || arrays.len() == OPERANDS - 1
                    {
                        return Err(unfit());
                    }
                    if dst.overlaps(&array) && !(dst.coincides(&array) && dst.width == array.width)
                    {
                        // SAFETY: the caller's promise.
                        let (scratch, copy) = unsafe { stage(engine, &array)? };
                        staged.push(scratch);
                        array = copy;
                    }
                    arrays.push(array);
                    Source::Operand(arrays.len())
                }
            },
            step => Source::Computed(
                strip_for(expression, *node).ok_or_else(unfit)?,
                operands_of(step),
            ),
        };
        nodes.push((source, node.dtype.size()));
    }
    let all: [_; OPERANDS] = array::from_fn(|i| arrays.get(i.wrapping_sub(1)).unwrap_or(&dst));
    let task_len = (TASK_BYTES / 4) * 16 / (expression.operations() as usize).max(16);
    Nest::new(all, 0..dst.shape.len()).for_each_run(&engine.pool, task_len, |first, run| {
        let mut room = Room::new();
        let own = room.strips();
        for index in 0..run.len.div_ceil(STRIP) {
            let (at, piece) = run.piece(first, index, STRIP);
            let mut values = own;
            for (number, &(source, width)) in nodes.iter().enumerate() {
                let dense = width as isize;
                // SAFETY: each address is that of `piece.len` elements of an operand or of a strip,
                // which has been written before it is read. The first strip is the longest.
                unsafe {
                    match source {
                        Source::Scalar(_) if index > 0 => {}
                        Source::Scalar(bits) => {
                            let bits = Address((&raw const bits).cast_mut().cast());
                            transfer((own[number], dense), (bits, 0), width, piece.len);
                        }
                        Source::Operand(i) if piece.strides[i] == dense => values[number] = at[i],
                        Source::Operand(i) if piece.strides[i] == 0 && index > 0 => {}
                        Source::Operand(i) => transfer(
                            (own[number], dense),
                            (at[i], piece.strides[i]),
                            width,
                            piece.len,
                        ),
                        Source::Computed(strip, operands) => {
                            let is_result = number + 1 == nodes.len();
                            let operands = operands.map(|operand| values[usize::from(operand)]);
                            // A loop whose output is its input would not be vectorised.
                            let is_direct = is_result
                                && piece.strides[0] == dense
                                && !operands.contains(&at[0]);
                            strip(
                                engine.simd,
                                if is_direct { at[0] } else { own[number] },
                                operands,
                                piece.len,
                            );
                            if is_result && !is_direct {
                                transfer(
                                    (at[0], piece.strides[0]),
                                    (own[number], dense),
                                    width,
                                    piece.len,
                                );
                            }
                        }
                    }
                }
            }
        }
    });
    Ok(())
}

/// Copies `len` elements between runs that do not overlap, each an address and a stride.
pub(super) unsafe fn transfer(
    (to, to_stride): (Address, isize),
    (from, from_stride): (Address, isize),
    width: usize,
    len: usize,
) {
    // SAFETY: the caller's promise.
    unsafe {
        if [to_stride, from_stride] == [width as isize; 2] {
            return std::ptr::copy_nonoverlapping(from.0, to.0, len * width);
        }
        with_word!(width, Word => for i in 0..len {
            to.step(i, to_stride).write(from.step(i, from_stride).read::<Word>());
        });
    }
}
