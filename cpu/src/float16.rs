//! Conversions of `f16` bits without branches, so that loops over them vectorise.
//!
//! The `half` crate converts single values through a branch or a call.

const INFINITY: u32 = 0x7f80_0000;
/// The difference of the two exponent biases, in place in an `f32`.
const REBIAS: u32 = (127 - 15) << 23;
/// The smallest normal `f16`, as `f32` bits.
const MIN_NORMAL: u32 = REBIAS + (1 << 23);

/// The value of the `f16` in the low half of `bits`.
#[inline(always)]
pub(crate) fn widen(bits: u32) -> f32 {
    let magnitude = bits & 0x7fff;
    let subnormal = (magnitude as i32 as f32 * (1.0 / (1 << 24) as f32)).to_bits();
    let wide = if magnitude >= 0x7c00 {
        magnitude << 13 | INFINITY
    } else if magnitude < 0x400 {
        subnormal
    } else {
        (magnitude << 13) + REBIAS
    };
    f32::from_bits((bits & 0x8000) << 16 | wide)
}

/// The bits of the `f16` nearest to `value`, with ties to even.
#[inline(always)]
pub(crate) fn narrow(value: f32) -> u32 {
    let magnitude = value.abs().to_bits();
    // From a half upwards, an `f32` has the spacing of subnormal `f16`s, so the sum rounds for us.
    let subnormal = (value.abs() + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let rounded = magnitude + 0xfff + (magnitude >> 13 & 1);
    let normal = (rounded.wrapping_sub(REBIAS) >> 13).min(0x7c00);
    let bits = if magnitude > INFINITY {
        0x7e00
    } else if magnitude < MIN_NORMAL {
        subnormal
    } else {
        normal
    };
    value.to_bits() >> 16 & 0x8000 | bits
}

#[cfg(test)]
mod tests {
    use half::f16;

    use super::*;

    #[test]
    fn every_value_and_every_tie_converts_as_in_the_half_crate() {
        for bits in 0..=u16::MAX {
            let expected = f16::from_bits(bits).to_f32();
            let wide = widen(bits.into());
            if expected.is_nan() {
                assert!(wide.is_nan() && f16::from_bits(narrow(wide) as u16).is_nan());
                continue;
            }
            assert_eq!(wide.to_bits(), expected.to_bits());
            for step in [0, 1, 0xfff, 0x1000, 0x1001, 0x2000, 0x4000, 0x40_0000] {
                let near = f32::from_bits(wide.to_bits() + step);
                if !near.is_nan() {
                    assert_eq!(narrow(near), f16::from_f32(near).to_bits().into(), "{near}");
                }
            }
        }
    }
}
