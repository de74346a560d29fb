// Conversions of f16 by its bits. The built-in ones may truncate, flush subnormals and lose
// infinities.

fn from_half(bits: u32) -> f32 {
    let magnitude = bits & 0x7fffu;
    let normal = (magnitude << 13u) + select(0x38000000u, 0x70000000u, magnitude >= 0x7c00u);
    let subnormal = bitcast<u32>(f32(magnitude) * 0x1p-24f);
    return bitcast<f32>(select(normal, subnormal, magnitude < 0x400u) | ((bits & 0x8000u) << 16u));
}

// Rounds to the nearest, ties to even.
fn to_half(value: f32) -> u32 {
    let bits = bitcast<u32>(value);
    let magnitude = bits & 0x7fffffffu;
    var significand = magnitude - 0x38000000u;
    var dropped = 13u;
    if magnitude < 0x38800000u {
        significand = (magnitude & 0x7fffffu) | 0x800000u;
        dropped = min(126u - (magnitude >> 23u), 25u);
    }
    let bias = (1u << (dropped - 1u)) - 1u + ((significand >> dropped) & 1u);
    let rounded = min((significand + bias) >> dropped, 0x7c00u);
    return select(rounded, 0x7e00u, magnitude > 0x7f800000u) | ((bits >> 16u) & 0x8000u);
}
