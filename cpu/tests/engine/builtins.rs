//! Operators, conversions and built-in functions.

use bytemuck::Pod;
use half::f16;

use crate::support::{Buffer, run};

/// The value of `expression` for each pair `a`, `b` of `values`.
fn evaluate<T: Pod, R: Pod>(
    [input, output]: [&str; 2],
    values: &[T],
    expression: &str,
) -> Vec<(T, T, R)> {
    let n = values.len();
    let source = format!(
        "enable f16; enable wgpu_f64; enable wgpu_int16; alias T = {input};
        @group(0) @binding(0) var<storage> values: array<T>;
        @group(0) @binding(1) var<storage, read_write> out: array<{output}>;
        @compute @workgroup_size({n}) fn main(@builtin(global_invocation_id) id: vec3u) {{
            let a = values[id.x / {n}]; let b = values[id.x % {n}];
            out[id.x] = {expression};
        }}"
    );
    let buffers = [Buffer::of(values), Buffer::zeros(n * n * size_of::<R>())];
    let mut out = run(&source, &buffers, [n as u32, 1, 1]).remove(1);
    let results = out.slice::<R>().iter().enumerate();
    results
        .map(|(i, &result)| (values[i / n], values[i % n], result))
        .collect()
}

fn check<T: Pod + std::fmt::Debug, R: Pod + std::fmt::Debug + PartialEq>(
    types: [&str; 2],
    values: &[T],
    expression: &str,
    oracle: impl Fn(T, T) -> R,
) {
    for (a, b, result) in evaluate::<T, R>(types, values, expression) {
        assert_eq!(
            result,
            oracle(a, b),
            "{expression} with {types:?} a = {a:?}, b = {b:?}"
        );
    }
}

macro_rules! integer_rules {
    ($($test:ident: $T:ident),*) => {$(
        #[test]
        fn $test() {
            const BITS: u32 = $T::BITS;
            let edges = [0, 1, 2, 3, 7, 16, 17, 33, 64, 12_345, -1, -2, -7, 0x1234_5678_9abc_def1i64];
            let values = [&edges.map(|x| x as $T)[..], &[$T::MIN, $T::MAX]].concat();
            let name = stringify!($T);
            let same = |expression, oracle: fn($T, $T) -> $T| check([name; 2], &values, expression, oracle);
            same("a * b - (a + b)", |a, b| a.wrapping_mul(b).wrapping_sub(a.wrapping_add(b)));
            same("a / b", |a, b| a.checked_div(b).unwrap_or(a));
            same("a % b", |a, b| a.checked_rem(b).unwrap_or(0));
            same("(a / T(8)) ^ (b % T(8))", |a, b| (a / 8) ^ (b % 8));
            same("a << u32(b)", |a, b| a.wrapping_shl(b as u32));
            same("a >> u32(b)", |a, b| a.wrapping_shr(b as u32));
            same("(~a & b) | (a ^ T(5))", |a, b| (!a & b) | (a ^ 5));
            same("select(min(a, b), max(a, T(3)), a >= b)", |a, b| if a >= b { a.max(3) } else { a });
            same("clamp(a, b, T(20))", |a, b| a.max(b).min(20));
            same("abs(a)", |a, _| (a as i128).unsigned_abs() as $T);
            same("dot(vec2(a, b), vec2(b, T(2)))", |a, b| a.wrapping_add(2).wrapping_mul(b));
            same("countOneBits(a)", |a, _| a.count_ones() as $T);
            same("countLeadingZeros(a)", |a, _| a.leading_zeros() as $T);
            same("countTrailingZeros(a)", |a, _| a.trailing_zeros() as $T);
            same("reverseBits(a)", |a, _| a.reverse_bits());
            same("firstTrailingBit(a)", |a, _| (0..BITS).find(|k| a >> k & 1 == 1).map_or(!0, |k| k as $T));
            same("firstLeadingBit(a)", |a, _| {
                let sign = $T::from((a as i128) < 0);
                (0..BITS).rfind(|k| a >> k & 1 != sign).map_or(!0, |k| k as $T)
            });
            same("extractBits(a, u32(b), 7u)", |a, b| match (b as u32).min(BITS) {
                BITS => 0,
                offset => {
                    let count = 7.min(BITS - offset);
                    (a >> offset) << (BITS - count) >> (BITS - count)
                }
            });
            same("insertBits(a, ~a >> 3u, 3u, u32(b))", |a, b| {
                (3..BITS).take(b as u32 as usize).fold(a, |a, k| a ^ (1 << k))
            });
            check([name, "i64"], &values, "i64(a)", |a, _| a as i64);
            check([name, "u16"], &values, "u16(a)", |a, _| a as u16);
            check([name, "f32"], &values, "f32(a)", |a, _| a as f32);
            check([name, "f64"], &values, "f64(a)", |a, _| a as f64);
            check([name, "u32"], &values, "u32(bool(a))", |a, _| u32::from(a != 0));
        }
    )*};
}

integer_rules!(u16_rules: u16, i16_rules: i16, u32_rules: u32, i32_rules: i32, u64_rules: u64, i64_rules: i64);

#[test]
fn floats_saturate_at_the_nearest_integer_that_they_hold() {
    let values = [
        0.0,
        -0.9,
        1.9,
        -1.9,
        40_000.5,
        3e9,
        -3e9,
        1e30,
        -1e30,
        f32::INFINITY,
        f32::NAN,
    ];
    check(["f32", "i32"], &values, "i32(a)", |a, _| {
        (a as i32).min(0x7fff_ff80)
    });
    check(["f32", "u32"], &values, "u32(a)", |a, _| {
        (a as u32).min(0xffff_ff00)
    });
    check(["f32", "i64"], &values, "i64(a)", |a, _| {
        (a as i64).min(0x7fff_ff80 << 32)
    });
    check(["f32", "u64"], &values, "u64(f64(a))", |a, _| {
        (a as u64).min(!0x7ff)
    });
    check(["f32", "i32"], &values, "i32(f64(a))", |a, _| a as i32);
    check(["f32", "i16"], &values[..10], "i16(a)", |a, _| a as i16);
    check(["f32", "i32"], &values[..10], "i32(f16(a))", |a, _| {
        (f16::from_f32(a).to_f32() as i32).clamp(-65_504, 65_504)
    });
}

#[test]
fn f16_rounds_after_every_operation_and_moves_keep_its_bits() {
    let values = [0.0, 6e-8, 1e-3, 0.333, -1.0, 2049.0, 30_000.0].map(f16::from_f32);
    check(["f16"; 2], &values, "(a + b) / 3h - a", |a, b| {
        (a + b) / f16::from_f32(3.0) - a
    });
    check(["f16", "u32"], &values, "u32(a < -b)", |a, b| {
        u32::from(a < -b)
    });
    let patterns = [0x7c01, 0xfe55, 0x8000, 1u16];
    check(
        ["f16", "u32"],
        &patterns,
        "bitcast<u32>(vec2(a, b))",
        |a, b| u32::from(a) | u32::from(b) << 16,
    );
    check(
        ["u32", "f16"],
        &[0x7c01_1234u32],
        "bitcast<vec2<f16>>(a).y",
        |_, _| 0x7c01u16,
    );
}

#[test]
fn float_functions_are_close_to_their_definitions() {
    type Oracle = fn(f64, f64) -> f64;
    let cases: &[(&str, Oracle)] = &[
        ("sin(a) + 2 * cos(b)", |a, b| a.sin() + 2.0 * b.cos()),
        ("tan(a) + atan2(a, b)", |a, b| a.tan() + a.atan2(b)),
        ("asin(a / 8) + acos(b / 8) + atan(a)", |a, b| {
            (a / 8.0).asin() + (b / 8.0).acos() + a.atan()
        }),
        ("sinh(a) + cosh(b) + tanh(a)", |a, b| {
            a.sinh() + b.cosh() + a.tanh()
        }),
        ("asinh(a) + acosh(abs(b) + 1) + atanh(a / 8)", |a, b| {
            a.asinh() + (b.abs() + 1.0).acosh() + (a / 8.0).atanh()
        }),
        ("exp(a) + exp2(b)", |a, b| a.exp() + b.exp2()),
        ("log(abs(a)) + log2(abs(b)) + pow(abs(a), b)", |a, b| {
            a.abs().ln() + b.abs().log2() + a.abs().powf(b)
        }),
        ("sqrt(abs(a)) + inverseSqrt(abs(b))", |a, b| {
            a.abs().sqrt() + b.abs().powf(-0.5)
        }),
        ("radians(a) + degrees(b)", |a, b| {
            a.to_radians() + b.to_degrees()
        }),
        ("ceil(a) + 10 * floor(b) + 100 * round(a)", |a, b| {
            a.ceil() + 10.0 * b.floor() + 100.0 * a.round_ties_even()
        }),
        ("trunc(a) + fract(b) + sign(a) + saturate(b)", |a, b| {
            a.trunc() + b.rem_euclid(1.0) + a.signum() + b.clamp(0.0, 1.0)
        }),
        ("a % b + fma(a, b, a) + step(a, b)", |a, b| {
            a % b + a * b + a + f64::from(a <= b)
        }),
        ("mix(vec2(a), vec2(b), T(0.25)).y", |a, b| {
            0.75 * a + 0.25 * b
        }),
        ("smoothstep(T(-4), T(4), a)", |a, _| {
            0.5 + 3.0 * a / 16.0 - a.powi(3) / 256.0
        }),
        ("modf(vec2(a, b)).whole.x + 3 * modf(b).fract", |a, b| {
            a.trunc() + 3.0 * b.fract()
        }),
        (
            "ldexp(frexp(vec2(a, b)).fract.y, frexp(b).exp + 1)",
            |_, b| 2.0 * b,
        ),
        ("T(frexp(a).exp)", |a, _| a.abs().log2().floor() + 1.0),
        ("length(a) + distance(vec2(a, b), vec2(1))", |a, b| {
            a.abs() + (a - 1.0).hypot(b - 1.0)
        }),
        ("normalize(vec2(a, b)).y", |a, b| b / a.hypot(b)),
        (
            "dot(cross(vec3(a, b, 1), vec3(2, a, b)), vec3(1, 2, 3))",
            |a, b| b * b - a + 2.0 * (2.0 - a * b) + 3.0 * (a * a - 2.0 * b),
        ),
        (
            "reflect(vec2(a, b), vec2(0, 1)).y + faceForward(vec2(a), vec2(b, 0), vec2(1)).x",
            |a, b| -b - a * b.signum(),
        ),
        ("refract(vec2(a / 4, b), vec2(0, 1), T(0.5)).y", |_, b| {
            -(0.75 + b * b / 4.0).sqrt()
        }),
        ("determinant(mat3x3(a, 1, 2, 3, b, 4, 5, 6, 7))", |a, b| {
            a * (7.0 * b - 24.0) - 10.0 * b + 35.0
        }),
        (
            "determinant(mat4x4(0, a, 0, 0, b, 0, 0, 0, 0, 0, 2, 1, 0, 0, 1, 3))",
            |a, b| -5.0 * a * b,
        ),
        ("(mat2x3(a, 1, 2, 3, b, 4) * vec2(b, a)).y", |a, b| {
            b + a * b
        }),
        ("(vec3(a, b, 1) * mat2x3(a, 1, 2, 3, b, 4)).y", |a, b| {
            3.0 * a + b * b + 4.0
        }),
        (
            "(transpose(mat2x3(a, 1, 2, 3, b, 4)) * (mat2x3(1, 2, 3, 4, 5, a) * b))[1].x",
            |a, b| b * (6.0 * a + 5.0),
        ),
    ];
    let values = [-3.5, -1.25, -0.5, 0.125, 0.75, 1.0, 2.5f32];
    for (expression, oracle) in cases {
        for (a, b, result) in evaluate::<f32, f32>(["f32"; 2], &values, expression) {
            let expected = oracle(a.into(), b.into());
            let close = (f64::from(result) - expected).abs() <= 1e-6 * (1.0 + expected.abs());
            assert!(close, "{expression} at {a}, {b}: {result}, not {expected}");
        }
    }
    let wide = values.map(f64::from);
    check(["f64"; 2], &wide, "sqrt(abs(a)) / b + floor(a)", |a, b| {
        a.abs().sqrt() / b + a.floor()
    });
}

#[test]
fn packing_follows_the_specification() {
    let floats = [-2.0, -1.0, -0.3, 0.0, 0.2, 1.0, 7.0f32];
    let level = |x: f32, low, scale: f32| (0.5 + scale * x.clamp(low, 1.0)).floor() as i32 as u32;
    let pack = |expression, oracle: &dyn Fn(f32, f32) -> u32| {
        check(["f32", "u32"], &floats, expression, oracle)
    };
    pack("pack4x8snorm(vec4(a, 0, 0, b))", &|a, b| {
        level(a, -1.0, 127.0) & 255 | level(b, -1.0, 127.0) << 24
    });
    pack("pack4x8unorm(vec4(0, a, b, 0))", &|a, b| {
        level(a, 0.0, 255.0) << 8 | level(b, 0.0, 255.0) << 16
    });
    pack("pack2x16snorm(vec2(a, b))", &|a, b| {
        level(a, -1.0, 32_767.0) & 0xffff | level(b, -1.0, 32_767.0) << 16
    });
    pack("pack2x16unorm(vec2(a, b))", &|a, b| {
        level(a, 0.0, 65_535.0) | level(b, 0.0, 65_535.0) << 16
    });
    pack("pack2x16float(vec2(0, b))", &|_, b| {
        u32::from(f16::from_f32(b).to_bits()) << 16
    });
    check(["f32"; 2], &floats, "quantizeToF16(a)", |a, _| {
        f16::from_f32(a).to_f32()
    });

    let words = [0, 0x8000_807f, 0x7bff_ff01, 0x3c00_1234, 200, 300u32];
    let byte = |word: u32, k: usize| word.to_le_bytes()[k];
    let unpack = |expression, oracle: &dyn Fn(u32, u32) -> f32| {
        check(["u32", "f32"], &words, expression, oracle)
    };
    unpack("unpack4x8snorm(a).y", &|a, _| {
        (f32::from(byte(a, 1) as i8) / 127.0).max(-1.0)
    });
    unpack("unpack4x8unorm(a).w", &|a, _| f32::from(byte(a, 3)) / 255.0);
    unpack("unpack2x16snorm(a).y", &|a, _| {
        (f32::from((a >> 16) as i16) / 32_767.0).max(-1.0)
    });
    unpack("unpack2x16unorm(a).x", &|a, _| {
        f32::from(a as u16) / 65_535.0
    });
    unpack("unpack2x16float(a).y", &|a, _| {
        f16::from_bits((a >> 16) as u16).to_f32()
    });
    let same = |expression, oracle: &dyn Fn(u32, u32) -> u32| {
        check(["u32"; 2], &words, expression, oracle)
    };
    same(
        "pack4xI8(unpack4xI8(a).wzyx) ^ pack4xU8(unpack4xU8(b))",
        &|a, b| a.swap_bytes() ^ b,
    );
    same("pack4xU8Clamp(vec4(a, 0, 0, 0))", &|a, _| a.min(255));
    same("pack4xI8Clamp(vec4(0, 0, 0, i32(a)))", &|a, _| {
        ((a as i32).clamp(-128, 127) as u32) << 24
    });
    same("dot4U8Packed(a, b)", &|a, b| {
        (0..4)
            .map(|k| u32::from(byte(a, k)) * u32::from(byte(b, k)))
            .sum()
    });
    same("u32(dot4I8Packed(a, b))", &|a, b| {
        (0..4)
            .map(|k| i32::from(byte(a, k) as i8) * i32::from(byte(b, k) as i8))
            .sum::<i32>() as u32
    });
}
