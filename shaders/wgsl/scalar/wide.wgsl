// 64-bit integers as a low and a high word.

fn one_T() -> T { return T(1u, 0u); }

fn add_T(a: T, b: T) -> T {
    let low = a.x + b.x;
    return T(low, a.y + b.y + u32(low < a.x));
}

fn subtract_T(a: T, b: T) -> T {
    return T(a.x - b.x, a.y - b.y - u32(a.x < b.x));
}

// The low and the high word of the product.
fn multiply_wide(a: u32, b: u32) -> vec2u {
    let low = (a & 0xffffu) * (b & 0xffffu);
    let left = (a >> 16u) * (b & 0xffffu) + (low >> 16u);
    let right = (a & 0xffffu) * (b >> 16u) + (left & 0xffffu);
    return vec2u(a * b, (a >> 16u) * (b >> 16u) + (left >> 16u) + (right >> 16u));
}

fn multiply_T(a: T, b: T) -> T {
    return multiply_wide(a.x, b.x) + T(0u, a.x * b.y + a.y * b.x);
}

fn less_u64(a: vec2u, b: vec2u) -> bool {
    return select(a.y < b.y, a.x < b.x, a.y == b.y);
}

fn less_i64(a: vec2u, b: vec2u) -> bool {
    return select(i32(a.y) < i32(b.y), a.x < b.x, a.y == b.y);
}

fn bitwise_left_shift_T(a: T, b: T) -> T {
    let by = b.x & 31u;
    let near = T(a.x << by, (a.y << by) | ((a.x >> 1u) >> (31u - by)));
    return select(T(), select(T(0u, near.x), near, b.x < 32u), (b.x < 64u) & (b.y == 0u));
}

fn bitwise_right_shift_T(a: T, b: T) -> T {
    let by = b.x & 31u;
    let sign = sign_mask_T(a);
    let bits = a ^ sign;
    let near = T((bits.x >> by) | ((bits.y << 1u) << (31u - by)), bits.y >> by);
    return sign ^ select(T(), select(T(near.y, 0u), near, b.x < 32u), (b.x < 64u) & (b.y == 0u));
}

fn divide_unsigned_T(a: T, b: T) -> Division_T {
    if (a.y | b.y) == 0u {
        let quotient = a.x / max(b.x, 1u);
        return Division_T(T(quotient, 0u), T(a.x - quotient * b.x, 0u));
    }
    // The dividend leaves at the top as the quotient enters at the bottom.
    var bits = a;
    var rest = T();
    for (var i = 0u; i < 64u; i++) {
        rest = (rest << T(1u)) | (T(bits.y, rest.x) >> T(31u));
        let fits = !less_u64(rest, b);
        rest = select(rest, subtract_T(rest, b), fits);
        bits = (bits << T(1u)) | T(u32(fits), bits.x >> 31u);
    }
    return Division_T(bits, rest);
}
