//! The host's side of `fused/operand.wgsl`.

use minijinja::{Value, context};

use crate::builtin::launch::Params;
use crate::builtin::nest::Nest;
use crate::{Binding, Planner};

/// The most operands of a nest, which is the fewest bindings that a device has.
pub(super) const MAX_OPERANDS: usize = 8;

/// How a kernel reaches one buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Operand {
    pub binding: u32,
    width: u32,
    is_written: bool,
    /// Whether four elements along the first axis are one aligned access.
    has_quads: bool,
    /// Whether it stands still along the first axis.
    is_uniform: bool,
}

/// The buffers and scalars of some formulas.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Operands {
    pub buffers: Vec<Operand>,
    /// The words in each scalar.
    pub scalars: Vec<usize>,
}

impl Operands {
    /// Appends the words of a scalar to `params`, and returns its number. Scalars come first.
    pub fn add_scalar(&mut self, params: &mut Params, bytes: &[u8; 16], size: usize) -> usize {
        let words = bytes.as_chunks().0.iter().take(size.div_ceil(4));
        self.scalars.push(words.len());
        params.extend(words.map(|word| u32::from_le_bytes(*word)));
        self.scalars.len() - 1
    }

    /// Appends the step of the next operand of `nest`, and returns its binding and its origin.
    pub fn add_buffer(
        &mut self,
        params: &mut Params,
        (planner, nest): (&Planner<'_>, &Nest<MAX_OPERANDS>),
        is_written: bool,
    ) -> (Binding, u32) {
        let number = self.buffers.len();
        let (width, step) = (nest.places[number].width, nest.axes[0].strides[number]);
        params.extend([step as u32]);
        self.buffers.push(Operand {
            binding: number as u32,
            width,
            is_written,
            has_quads: width <= 4 && nest.is_aligned(number, 0, 4),
            is_uniform: step == 0,
        });
        let window = nest.window(planner, number, is_written);
        (window.binding, window.origin)
    }

    pub fn context(&self) -> Value {
        let facts = |operand: &Operand| {
            let Operand {
                binding,
                width,
                is_written,
                has_quads,
                is_uniform,
            } = *operand;
            context! { binding, width, is_written, has_quads, is_uniform }
        };
        context! {
            operands => self.buffers.iter().map(facts).collect::<Vec<_>>(),
            scalars => self.scalars.clone(),
        }
    }
}
