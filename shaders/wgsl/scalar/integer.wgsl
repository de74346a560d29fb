// Integers of 32 and 64 bits. The latter are a low and a high word on every device.

fn from_bits_i32(bits: u32) -> i32 { return i32(bits); }
fn to_bits_i32(x: i32) -> u32 { return u32(x); }
fn from_bits_T(bits: T) -> T { return bits; }
fn to_bits_T(x: T) -> T { return x; }

fn lowest_T() -> T { return T(); }
fn lowest_i32() -> i32 { return i32(-2147483648); }
fn lowest_i64() -> vec2u { return vec2u(0u, 0x80000000u); }
fn highest_T() -> T { return ~lowest_T(); }

fn below_zero_T(x: T) -> bool { return false; }
fn below_zero_i32(x: i32) -> bool { return x < 0; }
fn below_zero_i64(x: vec2u) -> bool { return i32(x.y) < 0; }

fn maximum_i32(a: i32, b: i32) -> i32 { return max(a, b); }
fn maximum_u32(a: u32, b: u32) -> u32 { return max(a, b); }
fn minimum_i32(a: i32, b: i32) -> i32 { return min(a, b); }
fn minimum_u32(a: u32, b: u32) -> u32 { return min(a, b); }

fn negative_T(x: T) -> T { return subtract_T(T(), x); }
fn abs_T(x: T) -> T { return select(x, negative_T(x), below_zero_T(x)); }

// All ones below zero, and otherwise zero.
fn sign_mask_T(x: T) -> T { return select(T(), ~T(), below_zero_T(x)); }

fn sign_T(x: T) -> T {
    return select(T(), one_T(), nonzero_T(x)) | sign_mask_T(x);
}

fn bitwise_left_shift_T(a: T, b: T) -> T {
    return select(T(), a << (u32(b) & 31u), u32(b) < 32u);
}

fn bitwise_right_shift_T(a: T, b: T) -> T {
    return select(sign_mask_T(a), a >> (u32(b) & 31u), u32(b) < 32u);
}

struct Division_T {
    quotient: T,
    remainder: T,
}

// Takes both as unsigned, since drivers have got signed remainders wrong. `b` is not zero.
fn divide_unsigned_T(a: T, b: T) -> Division_T {
    let quotient = u32(a) / u32(b);
    return Division_T(T(quotient), T(u32(a) - quotient * u32(b)));
}

// Rounds towards minus infinity. Dividing by zero gives zeros.
fn divide_floored_T(a: T, b: T) -> Division_T {
    let valid = nonzero_T(b);
    let divisor = select(one_T(), abs_T(b), valid);
    let whole = divide_unsigned_T(select(T(), abs_T(a), valid), divisor);
    let opposed = below_zero_T(a) != below_zero_T(b);
    let inexact = opposed & nonzero_T(whole.remainder);
    let rest = select(whole.remainder, subtract_T(divisor, whole.remainder), inexact);
    return Division_T(
        select(select(whole.quotient, negative_T(whole.quotient), opposed), ~whole.quotient, inexact),
        select(rest, negative_T(rest), below_zero_T(b)),
    );
}

fn floor_divide_T(a: T, b: T) -> T { return divide_floored_T(a, b).quotient; }
fn remainder_T(a: T, b: T) -> T { return divide_floored_T(a, b).remainder; }

// A negative exponent truncates the result, which leaves zero unless the base is 1 or -1.
fn pow_T(a: T, b: T) -> T {
    let inverse = below_zero_T(b);
    var rest = select(b, b & one_T(), inverse);
    var power = a;
    var product = one_T();
    while nonzero_T(rest) {
        product = select(product, multiply_T(product, power), nonzero_T(rest & one_T()));
        power = multiply_T(power, power);
        rest = bitwise_right_shift_T(rest, one_T());
    }
    return select(product, T(), inverse & not_equal_T(abs_T(a), one_T()));
}
