"""Hard arguments for the floating-point functions, exact results, and errors in ULPs."""

import numpy as np

BINARY = {
    "add",
    "subtract",
    "atan2",
    "divide",
    "floor_divide",
    "hypot",
    "logaddexp",
    "multiply",
    "pow",
    "remainder",
}
NUMPY_NAMES = {"pow": "power", "atan2": "arctan2"} | {
    "a" + name: "arc" + name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
}
# The closest that any float32 and any float64 come to a multiple of π/2, and near misses below.
QUARTER_TURNS = [
    16367173 * 2.0**72,
    6381956970095103 * 2.0**797,
    252.89820861816406,
    45.553093477052,
]


def special_values(dtype):
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.tiny, info.eps, 0.5, 1, 2, 3, 2.5, info.max, np.inf]
    return np.array([*sizes, *(-np.array(sizes, dtype)), np.nan], dtype)


def reals(rng, dtype, count):
    """Values over every exponent, and crowded where formulas change or cancel."""
    info = np.finfo(dtype)
    bits = rng.integers(0, 256, count * info.bits // 8, np.uint8).view(dtype)
    small = np.exp2(rng.uniform(-info.nmant - 8, 0, count))
    parts = [
        bits[np.isfinite(bits)],
        np.exp2(rng.uniform(-34, 34, count)),
        rng.uniform(0, 1, count),
        rng.uniform(0, 4, count),
        rng.uniform(0, 1.1 * (info.maxexp + info.nmant), count),
        1 + small * rng.choice([-1, 1], count),
        np.round(np.exp2(rng.uniform(0, 26, count))) * (np.pi / 2),
        rng.integers(0, 40, count) / 2,
        rng.uniform(0, 2, count // 4) * float(info.tiny),
        QUARTER_TURNS,
    ]
    values = np.concatenate([np.asarray(part).astype(dtype) for part in parts])
    return rng.permutation(np.where(rng.random(values.size) < 0.5, values, -values))


def complexes(rng, dtype, count):
    """Pairs of parts, none subnormal, and points beside the unit circle."""
    info = np.finfo(dtype)
    edges = np.array([0, -0.0, 0.5, -0.5, 1, -1, 2, -2, np.inf, -np.inf, np.nan], info.dtype)
    parts = reals(rng, info.dtype, 2 * count)
    parts = parts[(abs(parts) >= info.tiny) | (parts == 0)]
    real, imag = (grid.ravel() for grid in np.meshgrid(edges, edges))
    half = parts.size // 2
    pairs = np.stack([np.append(real, parts[:half]), np.append(imag, parts[-half:])], axis=1)
    circle = np.exp(1j * rng.uniform(-4, 4, count))
    return np.concatenate([pairs.view(dtype).ravel(), circle, circle - 1]).astype(dtype)


@np.errstate(all="ignore")
def arguments(rng, name, dtype, count):
    if np.dtype(dtype).kind == "c":
        z = complexes(rng, dtype, count)
        if name not in BINARY:
            return [z]
        # The standard leaves most products of infinities open.
        z = z[np.isfinite(z)]
        if name == "divide":
            return [z, rng.permutation(z[z != 0].take(range(z.size), mode="wrap"))]
        w = rng.integers(-9, 9, z.size) + rng.choice([0, 0, 0.3, 0.7j], z.size)
        keep = (abs(np.log2(abs(z))) < 12) & (z.imag != 0)
        return [z[keep], w[keep].astype(dtype)]
    x, special = reals(rng, dtype, count), special_values(dtype)
    if name not in BINARY:
        return [np.concatenate([special, x])]
    first, second = (grid.ravel() for grid in np.meshgrid(special, special))
    info = np.finfo(dtype)
    related = x * rng.uniform(-4, 4, x.size)
    if name == "pow":
        related = rng.uniform(info.minexp - info.nmant, info.maxexp, x.size) / np.log2(abs(x))
    return [
        np.concatenate([first, x, abs(x)]),
        np.concatenate([second, rng.permutation(x), related.astype(dtype)]),
    ]


def complex_log1p(z):
    """NumPy's adds one first."""
    result = np.log1p(z)
    near = np.log1p(z.real * (2 + z.real) + z.imag**2) / 2
    result.real = np.where(abs(z) < 0.5, np.where(z == 0, 0, near), result.real)
    return result


def unsigned(z):
    return abs(z.view(z.real.dtype)).view(z.dtype)


def floor_divide(a, b):
    """Unlike NumPy, the standard divides infinities as `/` does."""
    return np.where(np.isinf(a) | np.isinf(b), a / b, a // b)


@np.errstate(all="ignore")
def exact(name, *args):
    """The result in a type with at least eleven more bits."""
    is_complex = args[0].dtype.kind == "c"
    wide = np.longdouble if np.finfo(args[0].dtype).bits == 64 else np.float64
    args = [arg.astype(np.result_type(wide, arg.dtype)) for arg in args]
    own = {"rsqrt": lambda x: 1 / np.sqrt(x), "floor_divide": floor_divide}
    if is_complex:
        own |= {"log1p": complex_log1p, "sign": lambda z: np.where(z == 0, 0, z / abs(z))}
    return (own.get(name) or getattr(np, NUMPY_NAMES.get(name, name)))(*args)


@np.errstate(all="ignore")
def ulps(result, expected, scale=None):
    """The errors in units of the last place of `scale`; infinite where the class is wrong."""
    info = np.finfo(result.dtype)
    if result.dtype.kind == "c":
        finite = [np.where(np.isfinite(part), part, 0) for part in (expected.real, expected.imag)]
        # A device may flush the subnormal parts of a complex number.
        least = expected.real.dtype.type(info.tiny) / info.eps
        scale = np.maximum(np.hypot(*finite) if scale is None else scale, least)
        return np.maximum(
            ulps(result.real, expected.real, scale), ulps(result.imag, expected.imag, scale)
        )
    wide = expected.dtype.type
    beyond = np.ldexp(wide(1), info.maxexp)
    actual, limited = (np.clip(x, -beyond, beyond) for x in (result.astype(wide), expected))
    size = abs(limited) if scale is None else scale
    exponent = np.frexp(np.clip(size, info.tiny, beyond))[1]
    errors = abs(actual - limited) / np.ldexp(wide(1), exponent - 1 - info.nmant)
    wrong = np.isnan(result) != np.isnan(expected)
    wrong |= np.isinf(expected) & (result != expected)
    if scale is None:
        wrong |= (expected == 0) & ((result != 0) | (np.signbit(result) != np.signbit(expected)))
    return np.where(wrong, np.inf, np.nan_to_num(errors, nan=0))


@np.errstate(all="ignore")
def errors(name, args, result):
    """The error of each result, as docs/accuracy.md measures it."""
    expected = exact(name, *args)
    if name == "logaddexp":
        return ulps(
            result, expected, np.maximum(abs(np.maximum(*args)), np.maximum(abs(expected), 1))
        )
    found = ulps(result, expected)
    if args[0].dtype.kind != "c":
        return found
    z = args[0]
    # Beside an overflow or a NaN, the standard leaves the other part or its sign open.
    is_open = abs(expected) > np.finfo(result.dtype).max
    if name in ("divide", "expm1"):
        found = np.where(is_open & np.isinf(result), 0, found)
    if name in ("sin", "sinh"):
        found = np.where(np.isnan(expected), ulps(unsigned(result), unsigned(expected)), found)
    if name == "pow":
        return found / (1 + abs(args[1]) * (1 + abs(np.log(z))))
    if name == "exp2":
        found = np.where(
            (abs(z.imag) < 64) & (abs(z.imag) > 2 * np.finfo(z.dtype).tiny),
            found / (1 + abs(z.imag)),
            0,
        )
    if name in ("exp2", "expm1", "log2", "log10", "reciprocal", "sign"):
        # Here NumPy strays from the standard, or that says nothing. Other tests have these cases.
        found = np.where(np.isfinite(z) & (z != 0), found, 0)
    return found
