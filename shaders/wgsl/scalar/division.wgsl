// Quotients and remainders of floats.

fn divide_T(a: T, b: T) -> T {
    let top = unpack_T(a);
    let bottom = unpack_T(b);
    let size = scale_T(quotient_T(top.fraction, bottom.fraction), top.exponent - bottom.exponent);
    let undecided = ((magnitude_T(a) | magnitude_T(b)) == 0u) | (min(magnitude_T(a), magnitude_T(b)) == INFINITE_T);
    return nan_if_T(undecided | !ordered_T(a, b), with_product_sign_T(size, a, b));
}

fn reciprocal_T(x: T) -> T { return divide_T(1.0, x); }

// The exact remainder of a * 2^gap by `b`, both in [1, 2). A gap below zero gives a stand-in that
// is good for taking from `b`.
fn modulo_T(a: T, b: T, gap: i32) -> T {
    let high = upper_half_T(b);
    let low = pin_T(b - high);
    let inverse = inverse_T(b);
    var rest = pin_T(a * power_T(clamp(gap, -NEGLIGIBLE_T, 0)));
    var remaining = gap;
    while remaining >= 0 {
        // Few enough digits at a time for the products to be exact.
        let step = min(remaining, DIGITS_T / 2 - 2);
        let raised = pin_T(rest * power_T(step));
        let times = nearest_T(raised * inverse);
        rest = pin_T(pin_T(raised - times * high) - times * low);
        remaining -= select(step, step + 1, step == remaining);
    }
    return pin_T(select(rest, rest + b, rest < 0.0));
}

// Whether a quotient is not zero, infinite or NaN by the kinds of its operands alone.
fn ordinary_T(a: T, b: T) -> bool {
    return isfinite_T(a) & isfinite_T(b) & nonzero_T(a) & nonzero_T(b);
}

// It has the sign of `b`, as in Python.
fn remainder_T(a: T, b: T) -> T {
    let top = unpack_T(a);
    let bottom = unpack_T(b);
    let gap = select(-ENDLESS_T, top.exponent - bottom.exponent, ordinary_T(a, b));
    let rest = modulo_T(top.fraction, bottom.fraction, gap);
    let opposed = signbit_T(a) != signbit_T(b);
    var size = scale_T(select(rest, bottom.fraction - rest, opposed), bottom.exponent);
    size = select(size, a, (gap < 0) & !opposed);
    size = select(size, T(), !nonzero_T(rest) | !nonzero_T(a));
    return nan_if_T(!isfinite_T(a) | isnan_T(b) | !nonzero_T(b), copysign_T(size, b));
}

// The floor of the exact quotient, so that it goes with `remainder_T`.
fn floor_divide_T(a: T, b: T) -> T {
    let top = unpack_T(a);
    let bottom = unpack_T(b);
    let gap = top.exponent - bottom.exponent;
    let ordinary = ordinary_T(a, b);
    let matters = ordinary & (gap < NEGLIGIBLE_T);
    let rest = modulo_T(top.fraction, bottom.fraction, select(-1, gap, matters));
    let dropped = select(T(), rest * power_T(-clamp(gap, 0, NEGLIGIBLE_T)), matters);
    let multiple = pin_T(top.fraction - dropped);
    let whole = round_T(scale_T(quotient_T(multiple, bottom.fraction), gap));
    let opposed = signbit_T(a) != signbit_T(b);
    let truncated = select(whole, T(), (gap < 0) | !nonzero_T(multiple));
    let size = truncated + T(u32(ordinary & opposed & nonzero_T(rest)));
    let undecided = (gap == 0) & !ordinary;
    return nan_if_T(undecided | !ordered_T(a, b), flip_T(size, opposed));
}
