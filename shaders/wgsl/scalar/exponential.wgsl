// Exponentials and logarithms.

const LN2_T: T = 0.6931471805599453;
const LOG2_E_T: T = 1.4426950408889634;
const LOG10_E_T: T = 0.4342944819032518;
// Beyond this an exponential is zero or infinite, even after multiplying by any finite number.
const EXP_LIMIT_T = T(BIAS_T * 8 / 5);

// (1 + head + tail) * 2^exponent
struct Exponential_T {
    head: T,
    tail: T,
    exponent: i32,
}

// e^(head + rest) * 2^exponent for a sum of up to ln(2) / 2.
fn exp_near_zero_T(head: T, rest: T, exponent: T) -> Exponential_T {
    let x = pin_T(head + rest);
    return Exponential_T(head, pin_T(rest + x * x * exp_series_T(x)), i32(exponent));
}

// e^(x + low), where `low` is no more than a rounding error of `x`.
fn exponential_T(x: T, low: T) -> Exponential_T {
    let limited = clamp(x, -EXP_LIMIT_T, EXP_LIMIT_T);
    let exponent = round(limited * LOG2_E_T);
    return exp_near_zero_T(pin_T(limited - exponent * LN2_HIGH_T), low - exponent * LN2_LOW_T, exponent);
}

fn exp_fraction_T(parts: Exponential_T) -> T {
    let sum = ordered_sum_T(1.0, parts.head);
    return pin_T(sum.x + pin_T(sum.y + parts.tail));
}

fn exp_value_T(parts: Exponential_T) -> T { return scale_T(exp_fraction_T(parts), parts.exponent); }

fn exp_T(x: T) -> T { return select(exp_value_T(exponential_T(x, 0.0)), x, isnan_T(x)); }

// For a magnitude of up to 86.
fn moderate_exp_T(x: T) -> T {
    let parts = exponential_T(x, 0.0);
    return exp_fraction_T(parts) * power_T(parts.exponent);
}

// The common case is worth a form of its own: with this one, memory sets the speed.
fn moderate_exp_f32(x: f32) -> f32 {
    // The sum rounds to a whole number, which ends up in its low bits.
    let shifted = pin_f32(x * LOG2_E_f32 + 0x1.8p23);
    let whole = shifted - 0x1.8p23;
    let rest = pin_f32(x - whole * LN2_HIGH_f32) - whole * LN2_LOW_f32;
    let fraction = 1.0 + pin_f32(rest + rest * rest * exp_series_f32(rest));
    return from_bits_f32(to_bits_f32(fraction) + (to_bits_f32(shifted) << 23u));
}

fn exp_f32(x: f32) -> f32 {
    var result = moderate_exp_f32(x);
    if magnitude_f32(x) > to_bits_f32(86.0) {
        result = select(exp_value_f32(exponential_f32(x, 0.0)), x, isnan_f32(x));
    }
    return result;
}

fn exp2_T(x: T) -> T {
    let limited = clamp(x, -EXP_LIMIT_T, EXP_LIMIT_T);
    let exponent = round(limited);
    let parts = exp_near_zero_T(pin_T(pin_T(limited - exponent) * LN2_T), 0.0, exponent);
    return select(exp_value_T(parts), x, isnan_T(x));
}

fn expm1_T(x: T) -> T {
    let parts = exponential_T(max(x, -40.0), 0.0);
    let sum = exact_sum_T(pin_T(1.0 - power_T(-min(parts.exponent, NEGLIGIBLE_T))), parts.head);
    let size = scale_T(abs_T(sum.x + pin_T(sum.y + parts.tail)), parts.exponent);
    return select(copysign_T(size, x), x, isnan_T(x) | below_T(x, -NEGLIGIBLE_T));
}

// The magnitude of `x` as (1 + fraction) * 2^exponent, with the first factor between √½ and √2.
fn around_one_T(x: T) -> Scaled_T {
    let parts = unpack_T(x);
    let halve = parts.fraction > 1.4142135;
    let factor = select(parts.fraction, 0.5 * parts.fraction, halve);
    return Scaled_T(pin_T(factor - 1.0), parts.exponent + i32(halve));
}

// ln(1 + f) - f, from ln(1 + f) = 2 atanh(s) where s = f / (2 + f).
fn log_tail_T(f: T) -> T {
    let s = f * inverse_T(2.0 + f);
    let z = s * s;
    let half_square = 0.5 * f * f;
    return pin_T(s * (half_square + z * (TWO_THIRDS_HIGH_T + z * log_series_T(z))) - half_square);
}

// ln((x + low) * 2^exponent) for a positive finite `x`.
fn logarithm_T(x: T, low: T, exponent: i32) -> T {
    let parts = around_one_T(x);
    let whole = T(parts.exponent + exponent);
    let sum = ordered_sum_T(pin_T(whole * LN2_HIGH_T), parts.fraction);
    let correction = select(T(), low * inverse_T(x), nonzero_T(low) & below_T(x, NEGLIGIBLE_T));
    return pin_T(sum.x + pin_T(pin_T(sum.y + correction + whole * LN2_LOW_T) + log_tail_T(parts.fraction)));
}

// `usual`, unless `x` is not a positive finite number.
fn log_cases_T(x: T, usual: T) -> T {
    let positive = select(x, usual, isfinite_T(x));
    return select(lowest_T(), nan_if_T(signbit_T(x), positive), nonzero_T(x));
}

fn log_T(x: T) -> T { return log_cases_T(x, logarithm_T(x, 0.0, 0)); }

// The logarithm to a base in which those of 2 and of e are the given short pairs.
fn log_in_base_T(x: T, of_two: vec2<T>, of_e: vec2<T>) -> T {
    let parts = around_one_T(x);
    let whole = T(parts.exponent);
    let high = upper_half_T(parts.fraction);
    let low = pin_T(pin_T(parts.fraction - high) + log_tail_T(parts.fraction));
    let sum = ordered_sum_T(pin_T(whole * of_two.x), pin_T(high * of_e.x));
    let rest = pin_T(sum.y + whole * of_two.y + high * of_e.y);
    return log_cases_T(x, sum.x + pin_T(rest + low * (of_e.x + of_e.y)));
}

fn log2_T(x: T) -> T {
    return log_in_base_T(x, vec2<T>(1.0, 0.0), vec2(LOG2_E_HIGH_T, LOG2_E_LOW_T));
}

fn log10_T(x: T) -> T {
    return log_in_base_T(x, vec2(LOG10_2_HIGH_T, LOG10_2_LOW_T), vec2(LOG10_E_HIGH_T, LOG10_E_LOW_T));
}

// ln((1 + x) * 2^exponent), where a tiny `x` comes with the exponent zero.
fn scaled_log1p_T(x: T, exponent: i32) -> T {
    let sum = exact_sum_T(1.0, x);
    return select(log_cases_T(sum.x, logarithm_T(sum.x, sum.y, exponent)), x, below_T(x, -NEGLIGIBLE_T));
}

fn log1p_T(x: T) -> T { return scaled_log1p_T(x, 0); }

fn logaddexp_T(a: T, b: T) -> T {
    let larger = maximum_T(a, b);
    return select(larger, larger + log1p_T(exp_T(-abs(pin_T(a - b)))), isfinite_T(larger));
}

// ln |x| as a pair, with a dozen more bits than `T` has.
fn precise_log_T(x: T) -> vec2<T> {
    let parts = around_one_T(x);
    let divisor = ordered_sum_T(2.0, parts.fraction);
    let inverse = pin_T(inverse_T(divisor.x));
    let estimate = pin_T(parts.fraction * inverse);
    let s = vec2(estimate, pin_T(residual_T(parts.fraction, estimate, divisor.x) - estimate * divisor.y) * inverse);
    let z = pair_product_T(s, s);
    let series = ordered_sum_T(TWO_THIRDS_HIGH_T, pin_T(TWO_THIRDS_LOW_T + (z.x + z.y) * log_series_T(z.x)));
    let tail = pair_product_T(pair_product_T(z, s), series);
    let near = ordered_sum_T(pin_T(2.0 * s.x), tail.x);
    let whole = T(parts.exponent);
    let sum = ordered_sum_T(pin_T(whole * LN2_HIGH_T), near.x);
    return ordered_sum_T(sum.x, pin_T(pin_T(sum.y + near.y + 2.0 * s.y + tail.y) + whole * LN2_LOW_T));
}

fn pow_T(a: T, b: T) -> T {
    // Limited so that no product overflows. The logarithms of zero and infinity are finite here,
    // so that they need an exponent of at least one.
    let ordinary = isfinite_T(a) & nonzero_T(a);
    let exponent = select(copysign_T(1.0, b), clamp(b, -0x1p70, 0x1p70), ordinary);
    let product = pair_product_T(precise_log_T(a), vec2(exponent, T()));
    let size = exp_value_T(exponential_T(product.x, select(T(), product.y, abs(product.x) < EXP_LIMIT_T)));
    let whole = equal_T(trunc_T(b), b);
    let odd = whole & not_equal_T(trunc_T(0.5 * b), 0.5 * b);
    let invalid = !ordered_T(a, b) | (signbit_T(a) & ordinary & !whole);
    return select(nan_if_T(invalid, flip_T(size, signbit_T(a) & odd)), T(1), !nonzero_T(b) | equal_T(a, 1.0));
}
