//! The built-in functions that count, move, pack and reinterpret bits.

use naga::{BinaryOperator as Binary, MathFunction as Math, Scalar, ScalarKind, UnaryOperator};

use super::arithmetic::{bits_in, minimum, typed, unsigned};
use super::builder::{Builder, ZERO};
use super::value::Scalars;
use crate::lanes::op;
use crate::program::Reg;

const U32: Scalar = Scalar::U32;
const I32: Scalar = Scalar::I32;
const F32: Scalar = Scalar::F32;

#[allow(
    clippy::useless_conversion,
    reason = "each count is written once for both widths"
)]
impl Builder {
    /// One component of a function on the bits of an integer, if `function` is one.
    pub fn bit_function(&mut self, function: Math, scalar: Scalar, args: [Reg; 4]) -> Option<Reg> {
        let [value, second, third, fourth] = args;
        let bits = bits_in(scalar);
        let padding = 32u32.saturating_sub(bits);
        Some(match function {
            Math::CountOneBits => {
                let op = typed!(bits scalar, T => op!(|a: T| -> T { a.count_ones().into() }));
                self.compute(op, &[value])
            }
            Math::CountLeadingZeros => self.leading_zeros(scalar, value),
            Math::CountTrailingZeros => self.trailing_zeros(scalar, value),
            Math::ReverseBits => {
                let op = typed!(bits scalar, T => op!(|a: T| -> T { a.reverse_bits() }));
                let reversed = self.compute(op, &[value]);
                self.by_word(Binary::ShiftRight, U32, reversed, padding)
            }
            Math::FirstTrailingBit => {
                let (position, none) =
                    (self.trailing_zeros(scalar, value), self.integer(scalar, -1));
                let is_zero = self.binary(Binary::Equal, scalar, value, ZERO);
                self.select(scalar, is_zero, none, position)
            }
            Math::FirstLeadingBit => {
                let mut magnitude = value;
                if scalar.kind == ScalarKind::Sint {
                    let sign = self.by_word(Binary::ShiftRight, scalar, value, bits - 1);
                    magnitude = self.binary(Binary::ExclusiveOr, scalar, value, sign);
                }
                let (top, zeros) = (self.word(bits - 1), self.leading_zeros(scalar, magnitude));
                self.binary(Binary::Subtract, scalar, top, zeros)
            }
            Math::ExtractBits => {
                let (offset, spare) = self.clamp_field(bits, second, third);
                let above = self.binary(Binary::Subtract, U32, spare, offset);
                let at_top = self.binary(Binary::ShiftLeft, scalar, value, above);
                self.shift_out(scalar, at_top, spare)
            }
            Math::InsertBits => {
                let (offset, spare) = self.clamp_field(bits, third, fourth);
                let all = self.integer(scalar, -1);
                let low = self.shift_out(unsigned(scalar.width), all, spare);
                let [field, new] =
                    [low, second].map(|x| self.binary(Binary::ShiftLeft, scalar, x, offset));
                let rest = self.unary(UnaryOperator::BitwiseNot, scalar, field);
                let kept = self.binary(Binary::And, scalar, value, rest);
                let inserted = self.binary(Binary::And, scalar, new, field);
                self.binary(Binary::InclusiveOr, scalar, kept, inserted)
            }
            _ => return None,
        })
    }

    fn leading_zeros(&mut self, scalar: Scalar, value: Reg) -> Reg {
        let op = typed!(bits scalar, T => op!(|a: T| -> T { a.leading_zeros().into() }));
        let zeros = self.compute(op, &[value]);
        self.by_word(
            Binary::Subtract,
            U32,
            zeros,
            32u32.saturating_sub(bits_in(scalar)),
        )
    }

    fn trailing_zeros(&mut self, scalar: Scalar, value: Reg) -> Reg {
        let stop = if scalar.width == 2 { 1 << 16 } else { 0 };
        let value = self.by_word(Binary::InclusiveOr, U32, value, stop);
        let op = typed!(bits scalar, T => op!(|a: T| -> T { a.trailing_zeros().into() }));
        self.compute(op, &[value])
    }

    /// Cuts a field to fit `bits`. Returns its offset, and how many bits lie outside it.
    fn clamp_field(&mut self, bits: u32, offset: Reg, count: Reg) -> (Reg, Reg) {
        let bits = self.word(bits);
        let offset = self.compute(minimum(U32), &[offset, bits]);
        let room = self.binary(Binary::Subtract, U32, bits, offset);
        let count = self.compute(minimum(U32), &[count, room]);
        (offset, self.binary(Binary::Subtract, U32, bits, count))
    }

    /// Shifts right, giving zero for a shift by the whole width.
    fn shift_out(&mut self, scalar: Scalar, value: Reg, distance: Reg) -> Reg {
        let shifted = self.binary(Binary::ShiftRight, scalar, value, distance);
        let whole = self.by_word(Binary::Equal, U32, distance, bits_in(scalar));
        self.select(scalar, whole, ZERO, shifted)
    }

    /// A function that packs a vector into a `u32`, if `function` is one.
    pub fn pack(&mut self, function: Math, vector: &[Reg]) -> Option<Reg> {
        let bits = 32 / vector.len() as u32;
        let mut packed = ZERO;
        for (position, &component) in (0..).zip(vector) {
            let field = match function {
                Math::Pack4x8snorm | Math::Pack2x16snorm => {
                    self.quantize(component, -1.0, bits - 1)
                }
                Math::Pack4x8unorm | Math::Pack2x16unorm => self.quantize(component, 0.0, bits),
                Math::Pack2x16float => self.narrow(Scalar::F16, component),
                Math::Pack4xI8 | Math::Pack4xU8 => component,
                Math::Pack4xI8Clamp => {
                    let (low, high) = (self.integer(I32, -128), self.word(127));
                    self.clamp(I32, component, low, high)
                }
                Math::Pack4xU8Clamp => {
                    let high = self.word(255);
                    self.compute(minimum(U32), &[component, high])
                }
                _ => return None,
            };
            let field = self.by_word(Binary::And, U32, field, (1 << bits) - 1);
            let field = self.by_word(Binary::ShiftLeft, U32, field, position * bits);
            packed = self.binary(Binary::InclusiveOr, U32, packed, field);
        }
        Some(packed)
    }

    fn quantize(&mut self, value: Reg, low: f64, bits: u32) -> Reg {
        let [low, high, scale] = [low, 1.0, f64::from((1 << bits) - 1)].map(|x| self.float(F32, x));
        let clamped = self.clamp(F32, value, low, high);
        let op = op!(|a: f32, scale: f32| -> f32 { (0.5 + scale * a).floor() });
        let rounded = self.compute(op, &[clamped, scale]);
        self.convert(rounded, F32, I32)
    }

    /// A function that unpacks a `u32` into a vector, if `function` is one.
    pub fn unpack(&mut self, function: Math, packed: Reg) -> Option<Scalars> {
        let (field, bits) = match function {
            Math::Unpack4x8snorm | Math::Unpack4xI8 => (I32, 8),
            Math::Unpack4x8unorm | Math::Unpack4xU8 => (U32, 8),
            Math::Unpack2x16snorm => (I32, 16),
            Math::Unpack2x16unorm | Math::Unpack2x16float => (U32, 16),
            _ => return None,
        };
        let component = |position| {
            let at_top = self.by_word(Binary::ShiftLeft, U32, packed, 32 - bits * position);
            let integer = self.by_word(Binary::ShiftRight, field, at_top, 32 - bits);
            match function {
                Math::Unpack4xI8 | Math::Unpack4xU8 => integer,
                Math::Unpack2x16float => self.widen(Scalar::F16, integer),
                _ => {
                    let greatest = (1 << (bits - u32::from(field == I32))) - 1;
                    let args = [
                        self.convert(integer, I32, F32),
                        self.float(F32, greatest.into()),
                    ];
                    self.compute(
                        op!(|a: f32, scale: f32| -> f32 { (a / scale).max(-1.0) }),
                        &args,
                    )
                }
            }
        };
        Some((1..=32 / bits).map(component).collect())
    }

    /// Regroups the bits of components `from` bytes wide into components `to` bytes wide.
    pub fn bitcast(&mut self, components: &[Reg], from: u8, to: u8) -> Scalars {
        let (narrow, wide) = (unsigned(from.min(to)), unsigned(from.max(to)));
        let shifts = (0..bits_in(wide)).step_by(bits_in(narrow) as usize);
        let mut result = Scalars::new();
        if from > to {
            for &whole in components {
                for shift in shifts.clone() {
                    let part = self.by_word(Binary::ShiftRight, wide, whole, shift);
                    result.push(self.convert(part, wide, narrow));
                }
            }
        } else {
            for parts in components.chunks(shifts.len()) {
                let mut whole = ZERO;
                for (&part, shift) in parts.iter().zip(shifts.clone()) {
                    let part = self.convert(part, narrow, wide);
                    let part = self.by_word(Binary::ShiftLeft, wide, part, shift);
                    whole = self.binary(Binary::InclusiveOr, wide, whole, part);
                }
                result.push(whole);
            }
        }
        result
    }
}
