//! `f32` exponentials and logarithms without branches or calls, so that loops over them vectorise.
//!
//! Each sums a series in `f64`, which leaves the result within one unit in the last place.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};
use std::hint::select_unpredictable as select;

const FRACTION_BITS: u32 = 52;

/// Splits `2^power` into `scale * (1 + excess)`, where `scale` is a power of two.
#[inline(always)]
fn split_power(power: f64) -> (f64, f64) {
    // Adding this rounds to an integer, which ends up in the low bits.
    const ROUNDER: f64 = (3u64 << (FRACTION_BITS - 1)) as f64;
    let power = power.clamp(-200.0, 200.0);
    let rounded = power + ROUNDER;
    let x = (power - (rounded - ROUNDER)) * LN_2;
    let mut series = 0.0;
    for factorial in [40_320.0, 5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0] {
        series = (series + 1.0 / factorial) * x;
    }
    let scale = rounded.to_bits().wrapping_add(1023) << FRACTION_BITS;
    (f64::from_bits(scale), series)
}

#[inline(always)]
fn power_of_two(power: f64) -> f32 {
    let (scale, excess) = split_power(power);
    (scale * (1.0 + excess)) as f32
}

#[inline(always)]
pub(crate) fn exp2(x: f32) -> f32 {
    power_of_two(x.into())
}

#[inline(always)]
pub(crate) fn exp(x: f32) -> f32 {
    power_of_two(f64::from(x) * LOG2_E)
}

#[inline(always)]
pub(crate) fn tanh(x: f32) -> f32 {
    let (scale, excess) = split_power(f64::from(x) * (2.0 * LOG2_E));
    let above_one = scale * excess + (scale - 1.0);
    ((above_one / (above_one + 2.0)) as f32).copysign(x)
}

/// The base-two logarithm of `x`, times `factor`.
#[inline(always)]
fn logarithm(x: f32, factor: f64) -> f32 {
    let bits = f64::from(x).to_bits();
    let exponent = bits.wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i64 >> FRACTION_BITS;
    let near_one = f64::from_bits(bits.wrapping_sub((exponent << FRACTION_BITS) as u64));
    let ratio = (near_one - 1.0) / (near_one + 1.0);
    let mut series = 0.0;
    for odd in [11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        series = series * (ratio * ratio) + 2.0 * LOG2_E / odd;
    }
    let usual = ((f64::from(exponent as i32) + series * ratio) * factor) as f32;
    let special = select(x == 0.0, f32::NEG_INFINITY, select(x < 0.0, f32::NAN, x));
    select((x > 0.0) & (x < f32::INFINITY), usual, special)
}

#[inline(always)]
pub(crate) fn log2(x: f32) -> f32 {
    logarithm(x, 1.0)
}

#[inline(always)]
pub(crate) fn log(x: f32) -> f32 {
    logarithm(x, LN_2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_are_within_one_unit_in_the_last_place() {
        type Pair = (fn(f32) -> f32, fn(f64) -> f64);
        let pairs: [Pair; 5] = [
            (exp, f64::exp),
            (exp2, f64::exp2),
            (tanh, f64::tanh),
            (log, f64::ln),
            (log2, f64::log2),
        ];
        let edges = [
            0.0,
            -0.0,
            1.0,
            f32::INFINITY,
            f32::NEG_INFINITY,
            f32::MAX,
            1e-45,
        ];
        for x in (0..=u32::MAX)
            .step_by(4099)
            .map(f32::from_bits)
            .chain(edges)
        {
            for (index, (ours, exact)) in pairs.iter().enumerate() {
                let (result, expected) = (ours(x), exact(x.into()) as f32);
                let close = result.to_bits().abs_diff(expected.to_bits()) <= 1;
                let agree = if expected.is_nan() {
                    result.is_nan()
                } else {
                    close
                };
                assert!(agree, "function {index} of {x}: {result}, not {expected}");
            }
        }
    }
}
