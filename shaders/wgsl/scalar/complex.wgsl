// Arithmetic on complex numbers, whose parts are of the type `R`.

fn from_bits_c64(bits: vec2u) -> vec2f { return bitcast<vec2f>(bits); }
fn to_bits_c64(z: vec2f) -> vec2u { return bitcast<vec2u>(z); }
fn from_bits_c128(bits: vec4u) -> vec2<f64> { return vec2(from_bits_f64(bits.xy), from_bits_f64(bits.zw)); }
fn to_bits_c128(z: vec2<f64>) -> vec4u { return vec4u(to_bits_f64(z.x), to_bits_f64(z.y)); }

fn one_T() -> T { return T(1.0, 0.0); }
fn lowest_T() -> T { return T(lowest_R()); }
fn highest_T() -> T { return T(highest_R()); }
fn nan_T() -> T { return T(nan_R()); }

fn real_T(z: T) -> R { return z.x; }
fn imag_T(z: T) -> R { return z.y; }
fn abs_T(z: T) -> R { return hypot_R(z.x, z.y); }
fn angle_T(z: T) -> R { return atan2_R(z.y, z.x); }
fn conj_T(z: T) -> T { return T(z.x, negative_R(z.y)); }
fn negative_T(z: T) -> T { return T(negative_R(z.x), negative_R(z.y)); }
fn round_T(z: T) -> T { return T(round_R(z.x), round_R(z.y)); }
fn proj_T(z: T) -> T { return select(z, T(infinity_R(), copysign_R(R(), z.y)), isinf_T(z)); }

fn isnan_T(z: T) -> bool { return !ordered_R(z.x, z.y); }
fn isinf_T(z: T) -> bool { return isinf_R(z.x) | isinf_R(z.y); }
fn isfinite_T(z: T) -> bool { return isfinite_R(z.x) & isfinite_R(z.y); }
fn nonzero_T(z: T) -> bool { return nonzero_R(z.x) | nonzero_R(z.y); }
fn below_T(z: T, exponent: i32) -> bool { return below_R(z.x, exponent) & below_R(z.y, exponent); }

fn equal_T(a: T, b: T) -> bool { return equal_R(a.x, b.x) & equal_R(a.y, b.y); }
fn less_equal_T(a: T, b: T) -> bool { return less_T(a, b) | equal_T(a, b); }

fn less_T(a: T, b: T) -> bool {
    return (less_R(a.x, b.x) & ordered_R(a.y, b.y)) | (equal_R(a.x, b.x) & less_R(a.y, b.y));
}

fn multiply_T(a: T, b: T) -> T {
    return T(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

// The power of two that takes `z` away from overflow and underflow.
fn leeway_T(z: T) -> i32 {
    return select(-2, select(0, 60, below_T(z, 60 - BIAS_R)), below_T(z, BIAS_R - 2));
}

// Smith's method, which squares nothing.
fn divide_T(dividend: T, divisor: T) -> T {
    let up = leeway_T(dividend);
    let down = leeway_T(divisor);
    let a = T(pin_R(dividend.x * power_R(up)), pin_R(dividend.y * power_R(up)));
    let b = T(pin_R(divisor.x * power_R(down)), pin_R(divisor.y * power_R(down)));
    let steep = less_R(abs_R(b.x), abs_R(b.y));
    let sides = select(b, b.yx, steep);
    let slope = divide_R(sides.y, sides.x);
    let turned = select(T(a.x + a.y * slope, a.y - a.x * slope), T(a.x * slope + a.y, a.y * slope - a.x), steep);
    let top = select(a, turned, nonzero_T(b));
    let bottom = select(R(), sides.x + sides.y * slope, nonzero_T(b));
    return T(divide_R(top.x, bottom), divide_R(top.y, bottom)) * power_R(down - up);
}

fn reciprocal_T(z: T) -> T { return divide_T(one_T(), z); }

fn sign_T(z: T) -> T {
    let size = scaled_hypot_R(z.x, z.y);
    let unit = T(shrunk_R(z.x, size), shrunk_R(z.y, size));
    return select(select(T(), unit, nonzero_T(z)), nan_T(), isnan_T(z) | (isinf_R(z.x) & isinf_R(z.y)));
}

fn sqrt_T(z: T) -> T {
    let size = scaled_hypot_R(z.x, z.y);
    let sum = size.fraction + aligned_R(unpack_R(z.x), size.exponent);
    let major = scaled_root_R(Scaled_R(sum, size.exponent - 1));
    let minor = select(R(), divide_R(abs_R(z.y), 2.0 * major), nonzero_R(z.y));
    let parts = T(nan_if_R(isnan_T(z) & !isinf_R(z.x), major), nan_if_R(isnan_T(z), minor));
    let root = select(select(parts, parts.yx, signbit_R(z.x)), highest_T(), isinf_R(z.y));
    return T(root.x, copysign_R(root.y, z.y));
}
