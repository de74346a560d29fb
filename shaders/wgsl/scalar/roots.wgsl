// Square and cube roots, and lengths.

fn scaled_root_T(x: Scaled_T) -> T {
    return scale_T(root_T(x.fraction * power_T(x.exponent & 1), 0.0), x.exponent >> 1u);
}

fn sqrt_T(x: T) -> T {
    return nan_if_T(isnan_T(x) | below_zero_T(x), copysign_T(scaled_root_T(unpack_T(x)), x));
}

fn rsqrt_T(x: T) -> T {
    let parts = unpack_T(x);
    let reduced = pin_T(parts.fraction * power_T(parts.exponent & 1));
    let estimate = pin_T(inverse_root_T(reduced));
    let root = exact_product_T(reduced, estimate);
    let error = pin_T(residual_T(1.0, root.x, estimate) - root.y * estimate);
    let size = scale_T(estimate + pin_T(0.5 * estimate * error), -(parts.exponent >> 1u));
    return nan_if_T(isnan_T(x) | below_zero_T(x), copysign_T(size, x));
}

fn cbrt_T(x: T) -> T {
    let parts = unpack_T(x);
    let third = i32(u32(parts.exponent + 3 * ENDLESS_T) / 3u) - ENDLESS_T;
    let extra = parts.exponent - 3 * third;
    let reduced = pin_T(parts.fraction * power_T(extra));
    let factor = select(select(T(1), T(1.259921), extra == 1), T(1.587401), extra == 2);
    // Three digits from a polynomial, nine after a step of Halley's method, all after Newton's.
    let guess = cube_root_guess_T(parts.fraction) * factor;
    let cube = guess * guess * guess;
    let near = pin_T(guess + guess * (reduced - cube) * inverse_T(2.0 * cube + reduced));
    let square = exact_product_T(near, near);
    let error = pin_T(residual_T(reduced, square.x, near) - square.y * near);
    return nan_if_T(isnan_T(x), copysign_T(scale_T(near + pin_T(error * inverse_T(3.0 * square.x)), third), x));
}

// a² + b² = sum * 4^exponent
struct Squares_T {
    sum: vec2<T>,
    exponent: i32,
}

fn aligned_T(x: Scaled_T, exponent: i32) -> T {
    let gap = x.exponent - exponent;
    return pin_T(select(T(), x.fraction * power_T(max(gap, -NEGLIGIBLE_T)), gap > -NEGLIGIBLE_T));
}

fn squares_T(a: T, b: T) -> Squares_T {
    let first = unpack_T(a);
    let second = unpack_T(b);
    let exponent = max(first.exponent, second.exponent);
    let sides = vec2(aligned_T(first, exponent), aligned_T(second, exponent));
    let longer = max(sides.x, sides.y);
    let shorter = min(sides.x, sides.y);
    let large = exact_product_T(longer, longer);
    let small = exact_product_T(shorter, shorter);
    let sum = ordered_sum_T(large.x, small.x);
    return Squares_T(vec2(sum.x, pin_T(sum.y + large.y + small.y)), exponent);
}

fn scaled_hypot_T(a: T, b: T) -> Scaled_T {
    let squares = squares_T(a, b);
    return Scaled_T(root_T(squares.sum.x, squares.sum.y), squares.exponent);
}

fn hypot_T(a: T, b: T) -> T {
    let size = scaled_hypot_T(a, b);
    return nan_if_T(!ordered_T(a, b) & !isinf_T(a) & !isinf_T(b), scale_T(size.fraction, size.exponent));
}

// x / size, where `size` is the length of a vector that `x` is a part of.
fn shrunk_T(x: T, size: Scaled_T) -> T {
    let parts = unpack_T(x);
    return copysign_T(scale_T(quotient_T(parts.fraction, size.fraction), parts.exponent - size.exponent), x);
}
