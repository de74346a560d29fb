// Arithmetic on `f32` without its rare cases. A long formula tries these first, and is done again with
// the full functions if an operand was doubtful. Otherwise the two give the same bits.

// Not zero and below 2^-62. Sums and products of all other numbers are never subnormal.
fn is_faint_f32(x: f32) -> bool { return to_bits_f32(x) * 2u - 1u < (65u << 24u) - 1u; }
fn is_doubtful_dividend_f32(x: f32) -> bool { return is_faint_f32(x) | !below_f32(x, 62); }
fn is_doubtful_divisor_f32(x: f32) -> bool { return below_f32(x, -24) | !below_f32(x, 24); }

fn plain_add_f32(a: f32, b: f32) -> f32 { return pin_f32(a + b); }
fn plain_subtract_f32(a: f32, b: f32) -> f32 { return plain_add_f32(a, negative_f32(b)); }
fn plain_multiply_f32(a: f32, b: f32) -> f32 { return pin_f32(a * b); }
fn plain_square_f32(x: f32) -> f32 { return plain_multiply_f32(x, x); }

// From -104 to minus infinity, which is how masks reach a softmax.
fn vanishes_f32(x: f32) -> bool { return to_bits_f32(x) - 0xc2d00000u <= 0xff800000u - 0xc2d00000u; }
fn is_doubtful_exponent_f32(x: f32) -> bool { return (magnitude_f32(x) > to_bits_f32(86.0)) & !vanishes_f32(x); }
fn plain_exp_f32(x: f32) -> f32 { return select(moderate_exp_f32(x), 0.0, vanishes_f32(x)); }

fn plain_divide_f32(a: f32, b: f32) -> f32 {
    return with_product_sign_f32(quotient_f32(abs_f32(a), abs_f32(b)), a, b);
}

// Keys of which the greatest belongs to the greatest or the least number, or to a NaN.
fn maximum_key_f32(x: f32) -> u32 {
    let bits = to_bits_f32(x);
    return select(bits ^ (u32(i32(bits) >> 31u) | 0x80000000u), ~0u, isnan_f32(x));
}

fn maximum_of_key_f32(key: u32) -> f32 { return from_bits_f32(key ^ select(~0u, 0x80000000u, i32(key) < 0)); }
fn minimum_key_f32(x: f32) -> u32 { return maximum_key_f32(negative_f32(x)); }
fn minimum_of_key_f32(key: u32) -> f32 { return negative_f32(maximum_of_key_f32(key)); }
