// Conversions among the carriers, and those that would round twice by way of one. `T` is a float.

fn i32_from_u32(x: u32) -> i32 { return i32(x); }
fn i32_from_i64(x: vec2u) -> i32 { return i32(x.x); }
fn i32_from_u64(x: vec2u) -> i32 { return i32(x.x); }
fn u32_from_i32(x: i32) -> u32 { return u32(x); }
fn u32_from_i64(x: vec2u) -> u32 { return x.x; }
fn u32_from_u64(x: vec2u) -> u32 { return x.x; }
fn i64_from_i32(x: i32) -> vec2u { return vec2u(u32(x), u32(x >> 31u)); }
fn i64_from_u32(x: u32) -> vec2u { return vec2u(x, 0u); }
fn i64_from_u64(x: vec2u) -> vec2u { return x; }
fn u64_from_i32(x: i32) -> vec2u { return i64_from_i32(x); }
fn u64_from_u32(x: u32) -> vec2u { return vec2u(x, 0u); }
fn u64_from_i64(x: vec2u) -> vec2u { return x; }

fn i32_from_T(x: T) -> i32 {
    let limit = select(highest_i32(), lowest_i32(), signbit_T(x));
    return select(select(limit, 0, isnan_T(x)), i32(x), below_T(x, 31));
}

fn u32_from_T(x: T) -> u32 {
    let positive = select(select(~0u, 0u, isnan_T(x)), u32(x), below_T(x, 32));
    return select(positive, u32(i32_from_T(x)), signbit_T(x));
}

// The whole part of a magnitude below 2^64.
fn whole_part_T(x: T) -> vec2u {
    let high = u32(abs_T(x) * 0x1p-32);
    return vec2u(u32(abs_T(x) - T(high) * 0x1p32), high);
}

fn i64_from_T(x: T) -> vec2u {
    let whole = whole_part_T(x);
    let limit = select(select(highest_i64(), lowest_i64(), signbit_T(x)), vec2u(), isnan_T(x));
    return select(limit, select(whole, negative_i64(whole), signbit_T(x)), below_T(x, 63));
}

fn u64_from_T(x: T) -> vec2u {
    let positive = select(select(~vec2u(), vec2u(), isnan_T(x)), whole_part_T(x), below_T(x, 64));
    return select(positive, i64_from_T(x), signbit_T(x));
}

fn f32_from_i32(x: i32) -> f32 { return f32(x); }
fn f32_from_u32(x: u32) -> f32 { return f32(x); }
fn f64_from_i32(x: i32) -> f64 { return f64(x); }
fn f64_from_u32(x: u32) -> f64 { return f64(x); }
fn f64_from_i64(x: vec2u) -> f64 { return f64(i32(x.y)) * 0x1p32 + f64(x.x); }
fn f64_from_u64(x: vec2u) -> f64 { return f64(x.y) * 0x1p32 + f64(x.x); }

// Converts the leading 32 - `spare` bits, setting the last of them if any after it is set. That
// lets a later rounding give what one rounding of the whole number would.
fn leading_bits_u64(x: vec2u, spare: u32) -> f32 {
    let words = select(x, vec2u(0u, x.x), x.y == 0u);
    let zeros = countLeadingZeros(words.y | 1u);
    let bits = bitwise_left_shift_u64(words, vec2u(zeros, 0u));
    let kept = bits.y >> spare;
    let sticky = u32((bits.x != 0u) | ((kept << spare) != bits.y));
    return f32(kept | sticky) * power_f32(select(32, 0, x.y == 0u) + i32(spare) - i32(zeros));
}

fn f32_from_u64(x: vec2u) -> f32 { return leading_bits_u64(x, 1u); }

fn f32_from_i64(x: vec2u) -> f32 {
    return flip_f32(f32_from_u64(abs_i64(x)), below_zero_i64(x));
}

fn bf16_from_u64(x: vec2u) -> f32 { return bf16_from_f32(leading_bits_u64(x, 8u)); }

fn bf16_from_i64(x: vec2u) -> f32 {
    return flip_f32(bf16_from_u64(abs_i64(x)), below_zero_i64(x));
}

fn bf16_from_u32(x: u32) -> f32 { return bf16_from_u64(u64_from_u32(x)); }
fn bf16_from_i32(x: i32) -> f32 { return bf16_from_i64(i64_from_i32(x)); }

// This and the next take subnormals by their bits, which the built-in conversions may flush.
fn f64_from_f32(x: f32) -> f64 {
    let magnitude = select(f64(x), f64(magnitude_f32(x)) * 0x1p-149, below_f32(x, -126));
    return flip_f64(abs_f64(magnitude), signbit_f32(x));
}

fn f32_from_f64(x: f64) -> f32 {
    let subnormal = bitcast<f32>(to_bits_f64(abs_f64(x) * 0x1p149 + 0x1p52).x);
    return flip_f32(abs_f32(select(f32(x), subnormal, below_f64(x, -126))), signbit_f64(x));
}

// Rounds to the neighbour whose last bit is set, unless it is exact.
fn round_to_odd_f64(x: f64) -> f32 {
    let near = f32_from_f64(x);
    let back = abs_f64(f64_from_f32(near));
    let above = less_f64(abs_f64(x), back);
    return bitcast<f32>((bitcast<u32>(near) - u32(above)) | u32(above | less_f64(back, abs_f64(x))));
}

fn f16_from_f64(x: f64) -> f32 { return f16_from_f32(round_to_odd_f64(x)); }
fn bf16_from_f64(x: f64) -> f32 { return bf16_from_f32(round_to_odd_f64(x)); }
