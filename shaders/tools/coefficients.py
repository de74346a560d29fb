"""Derives the polynomials and split constants of the scalar library.

Needs mpmath. Rewrites shaders/wgsl/scalar/constants.wgsl.
"""

from pathlib import Path

import mpmath as mp
import numpy as np

mp.mp.prec = 1400
DIGITS = {"f32": 24, "f64": 53}


def odd(function, first=1):
    """P such that function(x) = first * x + x³ P(x²)."""
    return lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - first) / z


def twice_atanh(x):
    return 2 * mp.atanh(x)


def erfc_tail(u):
    t = (1 + u) / 2
    x = 2 / t - 2
    return mp.erfc(x) * mp.exp(x * x) / t


HALF_LN2 = 0.35
QUADRANT = 0.787**2
# What each is, the function, its interval, and the number of terms for f32 and f64.
SERIES = {
    "exp_series": (
        "e^x = 1 + x + x² P(x)",
        lambda x: (mp.expm1(x) - x) / x**2,
        -HALF_LN2,
        HALF_LN2,
        6,
        11,
    ),
    "log_series": (
        "2 atanh s = 2s + 2s³/3 + s⁵ P(s²)",
        lambda z: (odd(twice_atanh, 2)(z) - mp.mpf(2) / 3) / z,
        0,
        0.02944,
        3,
        7,
    ),
    "sin_series": ("sin x = x + x³ P(x²)", odd(mp.sin), 0, QUADRANT, 4, 7),
    "cos_series": (
        "cos x = 1 - x²/2 + x⁴ P(x²)",
        lambda z: (mp.cos(mp.sqrt(z)) - 1 + z / 2) / z**2,
        0,
        QUADRANT,
        3,
        6,
    ),
    "atan_series": ("atan x = x + x³ P(x²)", odd(mp.atan), 0, 0.25, 6, 13),
    "asin_series": ("asin x = x + x³ P(x²)", odd(mp.asin), 0, 0.25, 6, 13),
    "sinh_series": ("sinh x = x + x³ P(x²)", odd(mp.sinh), 0, 1, 4, 7),
    "tanh_series": ("tanh x = x + x³ P(x²)", odd(mp.tanh), 0, 0.625**2, 5, 12),
    "erf_series": (
        "erf x = x + x P(x²)",
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
        0,
        1,
        7,
        13,
    ),
    "erfc_tail": ("erfc x = e^(-x²) t P(2t - 1), t = 2 / (2 + x)", erfc_tail, -0.88, 0.6, 10, 22),
    "cube_root_guess": ("∛x ≈ P(x)", mp.cbrt, 1, 2, 3, 3),
}


def rounded(value, digits):
    with mp.workprec(digits):
        return +value


def literal(value, dtype):
    value = float(rounded(value, DIGITS[dtype]))
    return str(np.float32(value)) if dtype == "f32" else repr(value)


def split(value, *digits):
    """Parts with so many digits each, and then the rest."""
    parts = []
    for count in digits:
        parts.append(rounded(value - sum(parts), count))
    return [*parts, value - sum(parts)]


def constants(dtype):
    digits = DIGITS[dtype]
    single = dtype == "f32"
    turn_bits = 12 if single else 23
    pairs = {
        "LN2": split(mp.ln2, digits - (10 if single else 13)),
        "LOG10_2": split(mp.log10(2), digits - (8 if single else 11)),
        "LOG2_E": split(1 / mp.ln2, digits // 2),
        "LOG10_E": split(1 / mp.ln10, digits // 2),
        "QUARTER_PI": split(mp.pi / 4, digits - 2),
        "TWO_THIRDS": split(mp.mpf(2) / 3, digits),
    }
    for name, (high, low) in pairs.items():
        yield f"{name}_HIGH", high
        yield f"{name}_LOW", low
    yield "HALF_PI_LOW", split(mp.pi / 2, digits)[1]
    parts = split(mp.pi / 2, digits - turn_bits, digits - turn_bits)
    yield from zip(["HALF_PI_FIRST", "HALF_PI_SECOND", "HALF_PI_THIRD"], parts, strict=True)
    yield "NEAR_MULTIPLE", mp.ldexp(1, -21 if single else -56)


def fit(name, dtype):
    """The coefficients from the highest power down, by interpolation at Chebyshev's nodes."""
    _, function, low, high, *terms = SERIES[name]
    return [
        literal(c, dtype)
        for c in mp.chebyfit(function, [low, high * 1.0001], terms[dtype == "f64"])
    ]


def polynomial(name, dtype):
    first, *rest = fit(name, dtype)
    steps = "".join(f"    sum = sum * x + {c};\n".replace("+ -", "- ") for c in rest)
    return f"fn {name}_{dtype}(x: {dtype}) -> {dtype} {{\n    var sum: {dtype} = {first};\n{steps}    return sum;\n}}\n"


def two_over_pi(dtype):
    rows = 3 if dtype == "f32" else 10
    bits = int(mp.ldexp(2 / mp.pi, 128 * rows - 64))
    words = [f"0x{bits >> 32 * i & 0xFFFFFFFF:08x}u" for i in reversed(range(4 * rows))]
    first, *rest = (f"vec4u({', '.join(words[4 * i : 4 * i + 4])})" for i in range(rows))
    steps = "".join(
        f"    row = select(row, {row}, i >= {4 * i}u);\n" for i, row in enumerate(rest, 1)
    )
    return (
        "// The bits of 2 / π after 64 zeros. An array would be copied by every invocation.\n"
        f"fn two_over_pi_word_{dtype}(i: u32) -> u32 {{\n    var row = {first};\n{steps}    return row[i & 3u];\n}}\n"
    )


def wgsl():
    items = ["// Written by shaders/tools/coefficients.py.\n"]
    for dtype in DIGITS:
        lines = (
            f"const {name}_{dtype}: {dtype} = {literal(value, dtype)};\n"
            for name, value in constants(dtype)
        )
        items.append("".join(lines))
        items += [f"// {SERIES[name][0]}\n{polynomial(name, dtype)}" for name in SERIES]
        items.append(two_over_pi(dtype))
    return "\n".join(items)


if __name__ == "__main__":
    root = Path(__file__).parents[2]
    (root / "shaders/wgsl/scalar/constants.wgsl").write_text(wgsl(), encoding="utf-8")
