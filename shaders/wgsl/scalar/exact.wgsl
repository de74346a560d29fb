// Arithmetic that keeps its rounding error, as the second of a pair. Nothing here relies on `fma`,
// which may round twice. Operands are zero or far from underflow and overflow.

// a + b where `a` is zero or the larger in magnitude.
fn ordered_sum_T(a: T, b: T) -> vec2<T> {
    let sum = pin_T(a + b);
    return vec2(sum, pin_T(b - pin_T(sum - a)));
}

fn exact_sum_T(a: T, b: T) -> vec2<T> {
    let swap = abs(a) < abs(b);
    return ordered_sum_T(select(a, b, swap), select(b, a, swap));
}

// c - a * b where that nearly cancels.
fn residual_T(c: T, a: T, b: T) -> T {
    let high = vec2(upper_half_T(a), upper_half_T(b));
    let low = vec2(pin_T(a - high.x), pin_T(b - high.y));
    let rest = pin_T(pin_T(pin_T(c - high.x * high.y) - high.x * low.y) - low.x * high.y);
    return pin_T(rest - low.x * low.y);
}

fn exact_product_T(a: T, b: T) -> vec2<T> {
    let product = pin_T(a * b);
    return vec2(product, -residual_T(product, a, b));
}

fn pair_product_T(a: vec2<T>, b: vec2<T>) -> vec2<T> {
    let product = exact_product_T(a.x, b.x);
    return vec2(product.x, pin_T(product.y + a.x * b.y + a.y * b.x));
}

// a / b, rounded well on any device.
fn quotient_T(a: T, b: T) -> T {
    let inverse = pin_T(inverse_T(b));
    let estimate = pin_T(a * inverse);
    return pin_T(estimate + residual_T(a, estimate, b) * inverse);
}

// The square root of x + low, rounded well on any device.
fn root_T(x: T, low: T) -> T {
    let inverse = pin_T(inverse_root_T(max(x, 0x1p-100)));
    let estimate = pin_T(x * inverse);
    return pin_T(estimate + pin_T(residual_T(x, estimate, estimate) + low) * (0.5 * inverse));
}
