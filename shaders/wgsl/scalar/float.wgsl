// Signs, classes, order and exponents of floats, all by their bits: WGSL lets a device flush
// subnormals, ignore the sign of zero, and assume that there is no NaN or infinity.

const INFINITE_T = u32(2 * BIAS_T + 1) << SHIFT_T;
const FRACTION_MASK_T = (1u << SHIFT_T) - 1u;
const ONE_T = u32(BIAS_T) << SHIFT_T;
// The exponent that `unpack_T` gives infinity; zero has its negative.
const ENDLESS_T = 8192;
// Two terms whose exponents differ by this much do not affect each other.
const NEGLIGIBLE_T = DIGITS_T + 6;

fn infinity_T() -> T { return with_top_T(T(), INFINITE_T | opaque_zero()); }
fn nan_T() -> T { return with_top_T(T(), INFINITE_T | (1u << (SHIFT_T - 1u)) | opaque_zero()); }
fn highest_T() -> T { return infinity_T(); }
fn lowest_T() -> T { return negative_T(infinity_T()); }

fn isnan_T(x: T) -> bool { return magnitude_T(x) > INFINITE_T; }
fn isinf_T(x: T) -> bool { return magnitude_T(x) == INFINITE_T; }
fn isfinite_T(x: T) -> bool { return (top_T(x) & 0x7fffffffu) < INFINITE_T; }
fn nonzero_T(x: T) -> bool { return magnitude_T(x) != 0u; }
fn signbit_T(x: T) -> bool { return i32(top_T(x)) < 0; }
fn below_zero_T(x: T) -> bool { return signbit_T(x) & nonzero_T(x); }

// Whether |x| < 2^exponent, which NaN is not.
fn below_T(x: T, exponent: i32) -> bool {
    return (top_T(x) & 0x7fffffffu) < (u32(exponent + BIAS_T) << SHIFT_T);
}

fn nan_if_T(invalid: bool, x: T) -> T { return select(x, nan_T(), invalid); }

fn abs_T(x: T) -> T { return with_top_T(x, top_T(x) & 0x7fffffffu); }
fn flip_T(x: T, flipped: bool) -> T { return with_top_T(x, top_T(x) ^ (u32(flipped) << 31u)); }
fn with_product_sign_T(size: T, a: T, b: T) -> T { return with_top_T(size, top_T(size) | ((top_T(a) ^ top_T(b)) & 0x80000000u)); }
fn negative_T(x: T) -> T { return flip_T(x, true); }

fn copysign_T(a: T, b: T) -> T {
    return with_top_T(a, (top_T(a) & 0x7fffffffu) | (top_T(b) & 0x80000000u));
}

fn sign_T(x: T) -> T {
    return select(select(T(), copysign_T(1.0, x), nonzero_T(x)), x, isnan_T(x));
}

fn ordered_T(a: T, b: T) -> bool { return max(magnitude_T(a), magnitude_T(b)) <= INFINITE_T; }
fn equal_T(a: T, b: T) -> bool { return ordered_T(a, b) & (rank_T(a) == rank_T(b)); }
fn less_T(a: T, b: T) -> bool { return ordered_T(a, b) & (rank_T(a) < rank_T(b)); }
fn less_equal_T(a: T, b: T) -> bool { return ordered_T(a, b) & (rank_T(a) <= rank_T(b)); }

// A number that rounds as `x` does and is not subnormal.
fn lifted_T(x: T) -> T {
    return select(x, copysign_T(0.25, x), nonzero_T(x) & below_T(x, -2));
}

fn rounded_T(x: T, whole: T) -> T { return select(x, copysign_T(whole, x), below_T(x, DIGITS_T - 1)); }
fn floor_T(x: T) -> T { return rounded_T(x, floor(lifted_T(x))); }
fn ceil_T(x: T) -> T { return rounded_T(x, ceil(lifted_T(x))); }
fn trunc_T(x: T) -> T { return rounded_T(x, floor(abs_T(x))); }
fn round_T(x: T) -> T { return rounded_T(x, nearest_T(x)); }

// 2^exponent, which must be a normal number.
fn power_T(exponent: i32) -> T { return with_top_T(T(), u32(exponent + BIAS_T) << SHIFT_T); }

// fraction * 2^exponent, with no limit on the range.
struct Scaled_T {
    fraction: T,
    exponent: i32,
}

// The magnitude of `x`, with a fraction in [1, 2).
fn unpack_T(x: T) -> Scaled_T {
    var normal = x;
    var exponent = i32((top_T(x) & INFINITE_T) >> SHIFT_T) - BIAS_T;
    if u32(exponent + BIAS_T - 1) >= u32(2 * BIAS_T) {
        let subnormal = nonzero_T(x) & (exponent < 0);
        normal = select(T(1), units_T(x), subnormal);
        let units = i32(top_T(normal) >> SHIFT_T) - BIAS_T;
        exponent = select(select(ENDLESS_T, -ENDLESS_T, exponent < 0), units + 2 - BIAS_T - DIGITS_T, subnormal);
    }
    return Scaled_T(with_top_T(normal, (top_T(normal) & FRACTION_MASK_T) | ONE_T), exponent);
}

// x * 2^exponent for a positive normal `x`.
fn scale_T(x: T, exponent: i32) -> T {
    let top = top_T(x);
    let field = i32(top >> SHIFT_T) + exponent;
    var result = with_top_T(x, top + (u32(exponent) << SHIFT_T));
    if u32(field - 1) >= u32(2 * BIAS_T) {
        // Numbers from one to two have as many digits as subnormals, so the sum rounds for us.
        let lowered = u32(clamp(field - 1, -NEGLIGIBLE_T, 0) + BIAS_T) << SHIFT_T;
        let sum = with_top_T(x, (top & FRACTION_MASK_T) | lowered) + 1.0;
        result = select(with_top_T(sum, top_T(sum) - ONE_T), infinity_T(), field > 0);
    }
    return result;
}

// x * factor * 2^exponent with no overflow or underflow on the way, for a finite `x` and a finite
// positive `factor`.
fn scaled_product_T(x: T, factor: T, exponent: i32) -> T {
    let first = unpack_T(x);
    let second = unpack_T(factor);
    return copysign_T(scale_T(first.fraction * second.fraction, first.exponent + second.exponent + exponent), x);
}
