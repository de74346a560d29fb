// Types of less than a word. What is missing here is computed in the type's carrier.

fn from_bits_bool(bits: u32) -> bool { return (bits & 0xffu) != 0u; }
fn to_bits_bool(x: bool) -> u32 { return u32(x); }
fn lowest_bool() -> bool { return false; }
fn highest_bool() -> bool { return true; }
fn abs_bool(x: bool) -> bool { return x; }
fn add_bool(a: bool, b: bool) -> bool { return a | b; }
fn multiply_bool(a: bool, b: bool) -> bool { return a & b; }
fn less_bool(a: bool, b: bool) -> bool { return !a & b; }
fn bitwise_xor_bool(a: bool, b: bool) -> bool { return a != b; }
fn bitwise_invert_bool(x: bool) -> bool { return !x; }
fn logical_and_bool(a: bool, b: bool) -> bool { return a & b; }
fn logical_or_bool(a: bool, b: bool) -> bool { return a | b; }
fn logical_xor_bool(a: bool, b: bool) -> bool { return a != b; }
fn logical_not_bool(x: bool) -> bool { return !x; }

fn from_bits_i8(bits: u32) -> i32 { return i32(bits << 24u) >> 24u; }
fn to_bits_i8(x: i32) -> u32 { return u32(x) & 0xffu; }
fn lowest_i8() -> i32 { return -128; }
fn highest_i8() -> i32 { return 127; }

fn from_bits_i16(bits: u32) -> i32 { return i32(bits << 16u) >> 16u; }
fn to_bits_i16(x: i32) -> u32 { return u32(x) & 0xffffu; }
fn lowest_i16() -> i32 { return -32768; }
fn highest_i16() -> i32 { return 32767; }

fn from_bits_u8(bits: u32) -> u32 { return bits & 0xffu; }
fn to_bits_u8(x: u32) -> u32 { return x & 0xffu; }

fn from_bits_u16(bits: u32) -> u32 { return bits & 0xffffu; }
fn to_bits_u16(x: u32) -> u32 { return x & 0xffffu; }

fn from_bits_f16(bits: u32) -> f32 { return from_half(bits); }
fn to_bits_f16(x: f32) -> u32 { return to_half(x); }

fn from_bits_bf16(bits: u32) -> f32 { return bitcast<f32>(bits << 16u); }

fn to_bits_bf16(x: f32) -> u32 {
    let bits = bitcast<u32>(x);
    let rounded = bits + 0x7fffu + ((bits >> 16u) & 1u);
    return select(rounded, bits | 0x400000u, isnan_f32(x)) >> 16u;
}

fn neighbour_f16(x: f32, outward: bool) -> f32 {
    return from_bits_f16(to_bits_f16(x) + select(~0u, 1u, outward));
}

fn neighbour_bf16(x: f32, outward: bool) -> f32 {
    return from_bits_bf16(to_bits_bf16(x) + select(~0u, 1u, outward));
}
