// All that the other files need to know about the bits of an f32 and an f64.

const DIGITS_f32 = 24;
const DIGITS_f64 = 53;
const BIAS_f32 = 127;
const BIAS_f64 = 1023;
// Where the exponent starts in the top word.
const SHIFT_f32 = 23u;
const SHIFT_f64 = 20u;

fn from_bits_f32(bits: u32) -> f32 { return bitcast<f32>(bits); }
fn to_bits_f32(x: f32) -> u32 { return bitcast<u32>(x); }

// WGSL cannot spell these two casts, so `scalar::parse` supplies the bodies.
fn from_bits_f64(bits: vec2u) -> f64 { return f64(); }
fn to_bits_f64(x: f64) -> vec2u { return vec2u(); }

// The word with the sign and the exponent.
fn top_f32(x: f32) -> u32 { return bitcast<u32>(x); }
fn top_f64(x: f64) -> u32 { return to_bits_f64(x).y; }
fn with_top_f32(x: f32, top: u32) -> f32 { return bitcast<f32>(top); }
fn with_top_f64(x: f64, top: u32) -> f64 { return from_bits_f64(vec2u(to_bits_f64(x).x, top)); }

// The top word without the sign, made odd if any lower bit is set.
fn magnitude_f32(x: f32) -> u32 { return bitcast<u32>(x) & 0x7fffffffu; }

fn magnitude_f64(x: f64) -> u32 {
    let bits = to_bits_f64(x);
    return (bits.y & 0x7fffffffu) | min(bits.x, 1u);
}

// The stored digits as an integer, without the implied one.
fn digits_f32(x: f32) -> vec2u { return vec2u(bitcast<u32>(x) & 0x7fffffu, 0u); }
fn digits_f64(x: f64) -> vec2u { return to_bits_f64(x) & vec2u(~0u, 0xfffffu); }

// A subnormal magnitude in units of the smallest.
fn units_f32(x: f32) -> f32 { return f32(digits_f32(x).x); }
fn units_f64(x: f64) -> f64 { return f64_from_u64(digits_f64(x)); }

fn neighbour_f32(x: f32, outward: bool) -> f32 {
    return bitcast<f32>(bitcast<u32>(x) + select(~0u, 1u, outward));
}

fn neighbour_f64(x: f64, outward: bool) -> f64 {
    return from_bits_f64(add_u64(to_bits_f64(x), select(~vec2u(), one_u64(), outward)));
}

// `x` as it has been rounded. Compilers reassociate and fuse float arithmetic, but not across this.
fn pin_f32(x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(x) ^ opaque_zero()); }
fn pin_f64(x: f64) -> f64 { return from_bits_f64(to_bits_f64(x) ^ vec2u(opaque_zero(), 0u)); }

// `x` rounded to half of its digits, so that products of such halves are exact.
fn upper_half_f32(x: f32) -> f32 { return bitcast<f32>((bitcast<u32>(x) + 0x800u) & 0xfffff000u); }

fn upper_half_f64(x: f64) -> f64 {
    return from_bits_f64(add_u64(to_bits_f64(x), vec2u(0x4000000u, 0u)) & vec2u(0xf8000000u, ~0u));
}

// The nearest whole number, for a magnitude below 2^(DIGITS - 1). lavapipe's `round` and `trunc`
// leave an `f64` above 2^24 as it is.
fn nearest_f32(x: f32) -> f32 { return round(x); }
fn nearest_f64(x: f64) -> f64 { return copysign_f64(pin_f64(abs_f64(x) + 0x1p52) - 0x1p52, x); }

// Estimates, good to a few units in the last place on most devices. Vulkan asks no more of f64
// than of f32, hence the step of Newton's method.
fn inverse_f32(x: f32) -> f32 { return 1.0 / x; }
fn inverse_root_f32(x: f32) -> f32 { return inverseSqrt(x); }

fn inverse_f64(x: f64) -> f64 {
    let y = pin_f64(1.0 / x);
    return y + y * pin_f64(1.0 - x * y);
}

fn inverse_root_f64(x: f64) -> f64 {
    let y = pin_f64(inverseSqrt(x));
    return y + y * pin_f64(0.5 - 0.5 * x * y * y);
}

// Comparisons of f32 go by the bits, since a device may take subnormals for zero.
fn rank_f32(x: f32) -> i32 {
    let magnitude = i32(magnitude_f32(x));
    return select(magnitude, -magnitude, signbit_f32(x));
}

fn rank_f64(x: f64) -> f64 { return x; }

// Like `rank_f32`, but cheaper, and it puts -0 before +0.
fn total_rank_f32(x: f32) -> i32 {
    let bits = bitcast<i32>(x);
    return bits ^ ((bits >> 31u) & 0x7fffffff);
}

fn maximum_f32(a: f32, b: f32) -> f32 {
    return select(a, b, !isnan_f32(a) & (isnan_f32(b) | (total_rank_f32(a) < total_rank_f32(b))));
}

fn minimum_f32(a: f32, b: f32) -> f32 {
    return select(a, b, !isnan_f32(a) & (isnan_f32(b) | (total_rank_f32(b) < total_rank_f32(a))));
}

// Angles below 2 to this power have few enough quarter turns for exact products with parts of π / 2.
const SHORT_ANGLE_f32 = 12;
const SHORT_ANGLE_f64 = 23;
// How many words of 2 / π reduce any other.
const WINDOW_WORDS_f32 = 3u;
const WINDOW_WORDS_f64 = 6u;
