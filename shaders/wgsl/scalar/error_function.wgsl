// The error function and its complement.

fn erf_near_zero_T(x: T) -> T { return x + pin_T(x * erf_series_T(x * x)); }

// erfc |x|, for a magnitude of a half or more.
fn erfc_far_T(x: T) -> T {
    let size = min(abs_T(x), 28.0);
    let t = quotient_T(2.0, pin_T(2.0 + size));
    let square = exact_product_T(size, size);
    let parts = exponential_T(-square.x, -square.y);
    return scale_T(pin_T(exp_fraction_T(parts) * t * erfc_tail_T(2.0 * t - 1.0)), parts.exponent);
}

fn erf_T(x: T) -> T {
    let size = select(1.0 - erfc_far_T(x), erf_near_zero_T(abs_T(x)), below_T(x, 0));
    return select(copysign_T(size, x), x, isnan_T(x));
}

fn erfc_T(x: T) -> T {
    let tail = erfc_far_T(x);
    let far = select(tail, 2.0 - tail, signbit_T(x));
    return select(select(far, 1.0 - pin_T(erf_near_zero_T(x)), below_T(x, -1)), x, isnan_T(x));
}
