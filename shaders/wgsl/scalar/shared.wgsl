// Zero, but no compiler can tell.
fn opaque_zero() -> u32 {
    return u32(params.first_group > params.end_group);
}

fn zero_T() -> T { return T(); }
fn one_T() -> T { return T(1); }
fn positive_T(x: T) -> T { return x; }
fn real_T(x: T) -> T { return x; }
fn imag_T(x: T) -> T { return T(); }
fn conj_T(x: T) -> T { return x; }
fn floor_T(x: T) -> T { return x; }
fn ceil_T(x: T) -> T { return x; }
fn trunc_T(x: T) -> T { return x; }
fn round_T(x: T) -> T { return x; }

fn add_T(a: T, b: T) -> T { return a + b; }
fn subtract_T(a: T, b: T) -> T { return a - b; }
fn multiply_T(a: T, b: T) -> T { return a * b; }
fn square_T(x: T) -> T { return multiply_T(x, x); }

fn bitwise_and_T(a: T, b: T) -> T { return a & b; }
fn bitwise_or_T(a: T, b: T) -> T { return a | b; }
fn bitwise_xor_T(a: T, b: T) -> T { return a ^ b; }
fn bitwise_invert_T(x: T) -> T { return ~x; }

fn isnan_T(x: T) -> bool { return false; }
fn isinf_T(x: T) -> bool { return false; }
fn isfinite_T(x: T) -> bool { return true; }
fn nonzero_T(x: T) -> bool { return any(x != T()); }

fn equal_T(a: T, b: T) -> bool { return all(a == b); }
fn not_equal_T(a: T, b: T) -> bool { return !equal_T(a, b); }
fn less_T(a: T, b: T) -> bool { return a < b; }
fn less_equal_T(a: T, b: T) -> bool { return !less_T(b, a); }
fn greater_T(a: T, b: T) -> bool { return less_T(b, a); }
fn greater_equal_T(a: T, b: T) -> bool { return less_equal_T(b, a); }

fn maximum_T(a: T, b: T) -> T {
    return select(a, b, !isnan_T(a) & (isnan_T(b) | less_T(a, b)));
}

fn minimum_T(a: T, b: T) -> T {
    return select(a, b, !isnan_T(a) & (isnan_T(b) | less_T(b, a)));
}

fn clip_T(x: T, low: T, high: T) -> T {
    return minimum_T(maximum_T(x, low), high);
}
