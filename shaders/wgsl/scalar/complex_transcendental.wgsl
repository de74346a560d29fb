// Transcendental functions of complex numbers, whose parts are of the type `R`.

fn times_i_T(z: T) -> T { return T(negative_R(z.y), z.x); }
fn over_i_T(z: T) -> T { return T(z.y, negative_R(z.x)); }

// e^z, given the sine and cosine of the imaginary part.
fn exp_along_T(z: T, turn: T) -> T {
    let parts = exponential_R(z.x, 0.0);
    let size = exp_fraction_R(parts);
    let usual = T(scaled_product_R(turn.y, size, parts.exponent), scaled_product_R(turn.x, size, parts.exponent));
    let endless = select(T(z.x, nan_R()), T(), signbit_R(z.x));
    let lost = select(T(nan_R(), nan_if_R(nonzero_R(z.y), z.y)), endless, isinf_R(z.x));
    return select(lost, usual, isfinite_R(z.y) & !isnan_R(z.x));
}

fn exp_T(z: T) -> T { return exp_along_T(z, sin_cos_R(z.y)); }

fn exp2_T(z: T) -> T {
    // Whole powers come off exactly, so that the error does not grow with the real part.
    let whole = round(clamp(z.x, -EXP_LIMIT_R * 1.5, EXP_LIMIT_R * 1.5));
    let split = below_R(z.x, 11) & (abs(z.x) < EXP_LIMIT_R * 1.5);
    let rest = exp_T(T(pin_R(select(z.x, z.x - whole, split)), z.y) * LN2_R);
    let scaled = T(scaled_product_R(rest.x, 1.0, i32(whole)), scaled_product_R(rest.y, 1.0, i32(whole)));
    return select(rest, scaled, split & isfinite_R(z.y));
}

fn expm1_T(z: T) -> T {
    let turn = sin_cos_R(z.y);
    let whole = exp_along_T(z, turn);
    // 1 - cos y = sin² y / (1 + cos y)
    let near = expm1_R(z.x) * turn.y - turn.x * turn.x * inverse_R(1.0 + turn.y);
    let real = select(whole.x - 1.0, near, below_R(z.x, 0) & less_R(R(), turn.y));
    return T(select(R(), real, nonzero_T(z)), whole.y);
}

fn log_T(z: T) -> T {
    let squares = squares_R(z.x, z.y);
    let usual = select(lowest_R(), 0.5 * logarithm_R(squares.sum.x, squares.sum.y, 2 * squares.exponent), nonzero_T(z));
    return T(select(nan_if_R(isnan_T(z), usual), infinity_R(), isinf_T(z)), angle_T(z));
}

fn log2_T(z: T) -> T { return log_T(z) * LOG2_E_R; }
fn log10_T(z: T) -> T { return log_T(z) * LOG10_E_R; }

fn log1p_T(z: T) -> T {
    let sum = exact_sum_R(1.0, z.x);
    let near = log_T(T(sum.x, z.y));
    let correction = sum.y * sum.x * inverse_R(sum.x * sum.x + z.y * z.y);
    return T(select(near.x, near.x + pin_R(correction), nonzero_R(sum.y) & below_T(z, 8)), near.y);
}

fn pow_T(a: T, b: T) -> T {
    if !nonzero_T(b) {
        return one_T();
    }
    if !nonzero_T(a) {
        return select(nan_T(), T(), less_R(R(), b.x));
    }
    if nonzero_R(b.y) | !below_R(b.x, 7) | not_equal_R(trunc_R(b.x), b.x) {
        return exp_T(multiply_T(b, log_T(a)));
    }
    // Small whole powers are exact where they can be, such as i².
    let count = u32(abs_R(b.x));
    var base = a;
    if signbit_R(b.x) {
        base = reciprocal_T(a);
    }
    var product = base;
    for (var bit = (1u << firstLeadingBit(count)) >> 1u; bit != 0u; bit >>= 1u) {
        product = square_T(product);
        product = select(product, multiply_T(product, base), (count & bit) != 0u);
    }
    return product;
}

// sinh x * factors.x and cosh x * factors.y, for factors that are finite or both NaN.
fn hyperbolic_products_T(x: R, factors: T) -> T {
    let both = hyperbolic_R(x);
    let odd = flip_R(scaled_product_R(factors.x, both.sine, both.exponent), signbit_R(x));
    let usual = T(odd, scaled_product_R(factors.y, both.cosine, both.exponent));
    // Zero times NaN is zero here, since NaN stands for an unknown but finite number.
    let zeros = vec2(!nonzero_R(x) | !nonzero_R(factors.x), !nonzero_R(factors.y));
    return select(usual, select(nan_T(), T(), zeros), isnan_R(x) | isnan_T(factors));
}

fn sinh_T(z: T) -> T {
    let parts = hyperbolic_products_T(z.x, sin_cos_R(z.y).yx);
    return T(select(parts.x, z.x, isinf_R(z.x) & !isfinite_R(z.y)), select(z.y, parts.y, nonzero_R(z.y)));
}

fn cosh_T(z: T) -> T {
    let parts = hyperbolic_products_T(z.x, sin_cos_R(z.y));
    return T(select(parts.y, infinity_R(), isinf_R(z.x) & !isfinite_R(z.y)), parts.x);
}

// (sinh x cosh x + i sin y cos y) / (sinh² x + cos² y), with the powers of two taken out.
fn tanh_T(z: T) -> T {
    let turn = sin_cos_R(z.y);
    let both = hyperbolic_R(z.x);
    let shrunk = turn.y * power_R(-min(both.exponent, NEGLIGIBLE_R));
    let divisor = pin_R(both.sine * both.sine + shrunk * shrunk);
    let real = select(R(1), divide_R(both.sine * both.cosine, divisor), below_R(z.x, 5));
    let imag = flip_R(scaled_product_R(turn.x, quotient_R(abs_R(turn.y), divisor), -2 * both.exponent), signbit_R(turn.y));
    let lost = isnan_R(z.x) | !isfinite_R(z.y);
    let usual = T(
        select(z.x, nan_if_R(lost, copysign_R(real, z.x)), nonzero_R(z.x)),
        select(z.y, nan_if_R(lost, imag), nonzero_R(z.y)),
    );
    return select(usual, T(copysign_R(1.0, z.x), copysign_R(R(), z.y)), isinf_R(z.x));
}

fn sin_T(z: T) -> T { return over_i_T(sinh_T(times_i_T(z))); }
fn cos_T(z: T) -> T { return cosh_T(times_i_T(z)); }
fn tan_T(z: T) -> T { return over_i_T(tanh_T(times_i_T(z))); }

// The real part of √(1 - z²), and the magnitude of the imaginary part of asin z. Taking them from
// √(1 - z) and √(1 + z), as Kahan does, leaves nothing to cancel.
fn arc_T(z: T) -> T {
    let moderate = below_T(z, 60);
    let size = T(abs_R(z.x), abs_R(z.y)) * select(R(0.25), R(1), moderate);
    let before = sqrt_T(T(1.0 - size.x, size.y));
    let after = sqrt_T(T(1.0 + size.x, size.y));
    let across = select(abs_R(z.y), dot(before, after), moderate);
    let height = asinh_R(dot(before, after.yx)) + select(2.0 * LN2_R, R(), moderate);
    return T(select(R(1), across, nonzero_R(z.x)), select(height, infinity_R(), isinf_T(z)));
}

fn asin_T(z: T) -> T {
    let arc = arc_T(z);
    return T(atan2_R(z.x, arc.x), copysign_R(arc.y, z.y));
}

fn acos_T(z: T) -> T {
    let arc = arc_T(z);
    return T(atan2_R(arc.x, z.x), negative_R(copysign_R(arc.y, z.y)));
}

fn asinh_T(z: T) -> T { return over_i_T(asin_T(times_i_T(z))); }

fn acosh_T(z: T) -> T {
    let angle = acos_T(z);
    return T(abs_R(angle.y), copysign_R(angle.x, z.y));
}

fn atanh_T(z: T) -> T {
    let x = abs_R(z.x);
    let distance = hypot_R(pin_R(1.0 - x), z.y);
    var real = 0.25 * log1p_R(4.0 * divide_R(divide_R(x, distance), distance));
    if below_R(distance, -60) {
        real = 0.5 * (LN2_R - log_R(distance));
    }
    // Limited so that no square overflows; the angle is π by then.
    let size = min(T(x, abs_R(z.y)), T(0x1p60));
    let angle = 0.5 * atan2_R(2.0 * size.y, pin_R(1.0 - size.x) * pin_R(1.0 + size.x) - size.y * size.y);
    return T(
        copysign_R(select(real, R(), isinf_T(z) | !nonzero_R(x)), z.x),
        copysign_R(select(nan_if_R(isnan_T(z), angle), HALF_PI_R, isinf_R(z.y)), z.y),
    );
}

fn atan_T(z: T) -> T { return over_i_T(atanh_T(times_i_T(z))); }
