// Trigonometric functions and their inverses.

const HALF_PI_T: T = 1.5707963267948966;
const TWO_OVER_PI_T: T = 0.6366197723675814;

// angle + quadrant * π / 2, up to whole turns, where the angle is a pair within π / 4 or so.
struct Reduced_T {
    angle: vec2<T>,
    quadrant: u32,
}

// Multiplies the digits of `x`, which is above ½, by just those of 2 / π that bear on the result.
fn reduce_exactly_T(x: T) -> Reduced_T {
    let one = bitwise_left_shift_u64(one_u64(), vec2u(u32(DIGITS_T - 1), 0u));
    let digits = digits_T(x) | one;
    let start = u32(i32(top_T(x) >> SHIFT_T) - BIAS_T - DIGITS_T + 63);
    let shift = start & 31u;
    var product = vec4u();
    var carry = vec2u();
    var lower = 0u;
    for (var i = 0u; i <= WINDOW_WORDS_T; i++) {
        let upper = two_over_pi_word_T((start >> 5u) + WINDOW_WORDS_T - i);
        let word = select(0u, (upper << shift) | ((lower >> 1u) >> (31u - shift)), i > 0u);
        let low = add_u64(multiply_wide(digits.x, word), vec2u(carry.x, 0u));
        carry = add_u64(add_u64(multiply_wide(digits.y, word), vec2u(low.y, 0u)), vec2u(carry.y, 0u));
        product = vec4u(product.yzw, low.x);
        lower = upper;
    }
    // The top two bits count quadrants. Rounding them leaves a fraction of either sign.
    let quadrant = (product.w + 0x20000000u) >> 30u;
    product.w -= quadrant << 30u;
    let backward = i32(product.w) < 0;
    product = select(product, ~product, backward);
    var fraction = vec2<T>();
    for (var i = 0; i < 8; i++) {
        let sum = ordered_sum_T(fraction.x, pin_T(T(product.w >> 16u) * power_T(-14 - 16 * i)));
        fraction = vec2(sum.x, pin_T(fraction.y + sum.y));
        product = (product << vec4u(16u)) | (vec4u(0u, product.xyz) >> vec4u(16u));
    }
    let angle = pair_product_T(fraction, vec2(HALF_PI_T, HALF_PI_LOW_T));
    return Reduced_T(select(angle, -angle, backward), quadrant);
}

fn reduce_angle_T(x: T) -> Reduced_T {
    let turns = round(x * TWO_OVER_PI_T);
    let head = exact_sum_T(pin_T(x - turns * HALF_PI_FIRST_T), pin_T(-turns * HALF_PI_SECOND_T));
    var reduced = Reduced_T(ordered_sum_T(head.x, pin_T(head.y - turns * HALF_PI_THIRD_T)), u32(turns));
    // The three parts of π / 2 run out for a large `x`, and for one very near a multiple.
    if isfinite_T(x) & (!below_T(x, SHORT_ANGLE_T) | (abs(head.x) < turns * NEAR_MULTIPLE_T)) {
        reduced = reduce_exactly_T(x);
    }
    return reduced;
}

fn sin_cos_T(x: T) -> vec2<T> {
    let reduced = reduce_angle_T(abs_T(x));
    let r = reduced.angle.x;
    let low = reduced.angle.y;
    let z = pin_T(r * r);
    let near = ordered_sum_T(1.0, -0.5 * z);
    let sine = r + pin_T(low * near.x + r * z * sin_series_T(z));
    let cosine = near.x + pin_T(near.y - r * low + z * z * cos_series_T(z));
    let swap = (reduced.quadrant & 1u) != 0u;
    let turned = vec2(
        flip_T(select(sine, cosine, swap), ((reduced.quadrant & 2u) != 0u) != signbit_T(x)),
        flip_T(select(cosine, sine, swap), ((reduced.quadrant + 1u) & 2u) != 0u),
    );
    return select(vec2(nan_T()), vec2(select(turned.x, x, below_T(x, -30)), turned.y), isfinite_T(x));
}

fn sin_T(x: T) -> T { return sin_cos_T(x).x; }
fn cos_T(x: T) -> T { return sin_cos_T(x).y; }

fn tan_T(x: T) -> T {
    let both = sin_cos_T(x);
    return nan_if_T(!isfinite_T(x), select(quotient_T(both.x, both.y), x, below_T(x, -30)));
}

// eighths * π / 4 + head + tail, for up to four eighths of a turn.
fn add_eighths_T(eighths: T, head: T, tail: T) -> T {
    let sum = ordered_sum_T(pin_T(eighths * QUARTER_PI_HIGH_T), head);
    return sum.x + pin_T(pin_T(sum.y + eighths * QUARTER_PI_LOW_T) + tail);
}

fn atan2_T(y: T, x: T) -> T {
    let steep = less_T(abs_T(x), abs_T(y));
    let small = unpack_T(select(y, x, steep));
    let large = unpack_T(select(x, y, steep));
    let gap = select(-ENDLESS_T, small.exponent - large.exponent, nonzero_T(y));
    let rise = pin_T(small.fraction * power_T(clamp(gap, -60, 0)));
    // From a slope of ½, measure from the diagonal.
    let diagonal = 2.0 * rise > large.fraction;
    let slope = quotient_T(
        pin_T(select(rise, rise - large.fraction, diagonal)),
        pin_T(select(large.fraction, rise + large.fraction, diagonal)),
    );
    let octant = select(u32(diagonal), 2u - u32(diagonal), steep);
    let eighths = select(octant, 4u - octant, signbit_T(x));
    let head = flip_T(slope, steep != signbit_T(x));
    let z = head * head;
    let angle = add_eighths_T(T(eighths), head, pin_T(head * z * atan_series_T(z)));
    return nan_if_T(!ordered_T(y, x), copysign_T(scale_T(angle, select(0, min(gap + 60, 0), eighths == 0u)), y));
}

fn atan_T(x: T) -> T { return atan2_T(x, 1.0); }
fn angle_T(x: T) -> T { return atan2_T(T(), x); }

// The head and tail of asin |x| below ½, and from there of acos |x|.
fn arc_T(x: T) -> vec2<T> {
    let near = below_T(x, -1);
    let z = pin_T(select(0.5 * pin_T(1.0 - abs_T(x)), x * x, near));
    let head = select(2.0 * root_T(z, 0.0), abs_T(x), near);
    return vec2(pin_T(head), pin_T(head * z * asin_series_T(z)));
}

fn asin_T(x: T) -> T {
    let arc = arc_T(x);
    let size = select(add_eighths_T(2.0, -arc.x, -arc.y), arc.x + arc.y, below_T(x, -1));
    return nan_if_T(magnitude_T(x) > ONE_T, select(copysign_T(size, x), x, below_T(x, -30)));
}

fn acos_T(x: T) -> T {
    let near = below_T(x, -1);
    let arc = arc_T(x);
    let directed = select(arc, -arc, near != signbit_T(x));
    let eighths = select(select(T(), T(4), signbit_T(x)), T(2), near);
    return nan_if_T(magnitude_T(x) > ONE_T, abs_T(add_eighths_T(eighths, directed.x, directed.y)));
}
