// Hyperbolic functions and their inverses.

// sinh |x| and cosh x, both to be multiplied by 2^exponent.
struct Hyperbolic_T {
    sine: T,
    cosine: T,
    exponent: i32,
}

fn hyperbolic_T(x: T) -> Hyperbolic_T {
    let size = abs_T(x);
    let parts = exponential_T(size, 0.0);
    let rising = exp_fraction_T(parts);
    let falling = pin_T(quotient_T(1.0, rising) * power_T(-min(2 * parts.exponent, NEGLIGIBLE_T)));
    let z = size * size;
    let near = pin_T(size + pin_T(size * z * sinh_series_T(z))) * power_T(1 - min(parts.exponent, 1));
    return Hyperbolic_T(select(rising - falling, near, below_T(x, 0)), rising + falling, parts.exponent - 1);
}

fn sinh_T(x: T) -> T {
    let both = hyperbolic_T(x);
    return select(copysign_T(scale_T(both.sine, both.exponent), x), x, isnan_T(x) | below_T(x, -30));
}

fn cosh_T(x: T) -> T {
    let both = hyperbolic_T(x);
    return select(scale_T(both.cosine, both.exponent), x, isnan_T(x));
}

fn tanh_T(x: T) -> T {
    let size = min(abs_T(x), 20.0);
    let far = 1.0 - 2.0 * inverse_T(pin_T(moderate_exp_T(2.0 * size) + 1.0));
    let z = size * size;
    let near = size + pin_T(size * z * tanh_series_T(z));
    return select(copysign_T(select(far, near, size < 0.625), x), x, isnan_T(x) | below_T(x, -30));
}

// From 2^30 this and the next are ln(2x).
fn asinh_T(x: T) -> T {
    let size = abs_T(x);
    let moderate = below_T(x, 30);
    let z = pin_T(size * size);
    let excess = size + quotient_T(z, pin_T(1.0 + root_T(pin_T(1.0 + z), 0.0)));
    let result = scaled_log1p_T(pin_T(select(size - 1.0, excess, moderate)), i32(!moderate));
    return select(copysign_T(result, x), x, below_T(x, -30));
}

fn acosh_T(x: T) -> T {
    let above = pin_T(x - 1.0);
    let moderate = below_T(x, 30);
    let excess = above + root_T(pin_T(2.0 * above + pin_T(above * above)), 0.0);
    return nan_if_T(less_T(x, 1.0), scaled_log1p_T(pin_T(select(above, excess, moderate)), i32(!moderate)));
}

fn atanh_T(x: T) -> T {
    let size = abs_T(x);
    let twice = pin_T(2.0 * size);
    let excess = twice + quotient_T(pin_T(twice * size), pin_T(1.0 - size));
    let result = select(infinity_T(), 0.5 * log1p_T(pin_T(excess)), below_T(x, 0));
    return nan_if_T(magnitude_T(x) > ONE_T, select(copysign_T(result, x), x, below_T(x, -30)));
}
