// What is faster with the device's own 64-bit integers.

fn join_words(words: vec2u) -> u64 { return u64(words.x) | (u64(words.y) << 32u); }
fn split_words(x: u64) -> vec2u { return vec2u(u32(x), u32(x >> 32u)); }

fn multiply_wide(a: u32, b: u32) -> vec2u {
    return split_words(u64(a) * u64(b));
}

fn divide_unsigned_T(a: T, b: T) -> Division_T {
    let quotient = split_words(join_words(a) / join_words(b));
    return Division_T(quotient, subtract_T(a, multiply_T(quotient, b)));
}
