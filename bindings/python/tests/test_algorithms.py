"""`wycl.algorithms` against serial references."""

import numpy as np
import pytest
from support import assert_same, layouts, needs, sample

import wycl
import wycl.tensor as xp
from wycl.algorithms import (
    Elementwise,
    GenericScan,
    Reduction,
    copy_if,
    partition,
    radix_sort,
    remove_if,
    unique,
)

# A quad, and the rounds, chunks and tiles of each tuning table at each size of item.
EDGES = [4, 256, 512, 1024, 1536, 2048, 3072, 4096, 4608, 6144, 7168, 8192, 12288, 33 * 1024]
SIZES = [0, 1, 2, *(edge + step for edge in EDGES for step in (-1, 0, 1))]

SUM = {
    "arguments": "src: array<i32>, dst: array<i32>",
    "input_expr": "src[i]",
    "scan_expr": "a + b",
    "neutral": "0",
    "output_statement": "dst[i] = item;",
}

# Applying `x -> scale * x + shift` in turn, which does not commute.
AFFINE = """
    struct Map { scale: u32, shift: u32 }
    fn then(f: Map, g: Map) -> Map { return Map(f.scale * g.scale, f.shift * g.scale + g.shift); }"""


def sizes(device, most=2**23):
    # Beyond these, a GPU looks back over more than a subgroup of tiles, and its chunks and tiles grow.
    large = [33 * 4608, 2048 * 2048, 1366 * 12288] if device.is_gpu else []
    return SIZES + [edge + step for edge in large if edge < most for step in (-1, 0, 1)]


def on(device, *arrays):
    return [xp.asarray(array, device=device) for array in arrays]


def running_sum(values):
    return np.cumsum(values, dtype=values.dtype)


def test_a_sum_around_every_tile(device, rng):
    scan = wycl.algorithms.GenericScan("i32", **SUM)
    for size in sizes(device, 2**25):
        values = sample(rng, size, "int32")
        src, wide = on(device, values, np.full(size + 5, 7, "int32"))
        scan(src, wide[:size])
        assert_same(wide, np.r_[running_sum(values), np.int32([7] * 5)])
        scan(src, src).wait()
        assert_same(src, running_sum(values))


def affine_prefixes(maps):
    """By doubling, which is independent of how the device cuts the work."""
    scale, shift = maps[:, 0].copy(), maps[:, 1].copy()
    for distance in (2**bit for bit in range(len(maps).bit_length())):
        shift[distance:] = shift[:-distance] * scale[distance:] + shift[distance:]
        scale[distance:] = scale[:-distance] * scale[distance:]
    return np.stack([scale, shift], 1)


def test_the_doubling_reference_is_the_serial_one(rng):
    maps, scale, shift = sample(rng, (100, 2), "uint32") | 1, 1, 0
    for (by, plus), found in zip(maps.tolist(), affine_prefixes(maps).tolist(), strict=True):
        scale, shift = scale * by % 2**32, (shift * by + plus) % 2**32
        assert found == [scale, shift]


def test_structs_under_an_operator_that_does_not_commute(device, rng):
    arguments = "maps: array<Map>, through: array<Map>, before: array<u32>"
    monoid = {"scan_expr": "then(a, b)", "neutral": "Map(1, 0)", "preamble": AFFINE}
    output = "through[i] = item; before[i] = prev_item.shift"
    scan = GenericScan("Map", arguments, "maps[i]", output_statement=output, **monoid)
    reduce = Reduction("Map", "Map(1, 0)", "then(a, b)", "x[i]", "x: array<Map>", preamble=AFFINE)
    for size in sizes(device):
        maps = sample(rng, (size, 2), "uint32") | 1
        expected = np.r_[np.uint32([[1, 0]]), affine_prefixes(maps)]
        x, through, before = on(device, maps, maps * 0, np.ones(size, "uint32"))
        scan(x, through, before)
        assert_same(through, expected[1:])
        assert_same(before, expected[:-1, 1])
        assert_same(reduce(x), expected[-1])


def test_vectors_and_the_last_item(device, rng):
    scan = GenericScan(
        "vec2i",
        "x: array<i32>, out: array<vec4i>",
        "vec2(x[i], 1)",
        "vec2(max(a.x, b.x), a.y + b.y)",
        "vec2(-2147483648, 0)",
        "out[i] = vec4(item, last_item.x, last_item.y - i32(N) + prev_item.y);",
    )
    for size in sizes(device)[1:]:
        values, places = sample(rng, size, "int32"), np.arange(size, dtype="int32")
        x, out = on(device, values, np.zeros((size, 4), "int32"))
        scan(x, out)
        columns = [np.maximum.accumulate(values), places + 1, places * 0 + values.max(), places]
        assert_same(out, np.stack(columns, 1))


def test_segments_restart_without_help(device, rng):
    scan = GenericScan(
        "i32",
        "x: array<i32>, starts: array<u8>, through: array<i32>, before: array<i32>",
        "x[i]",
        "a + b",
        "0",
        "through[i] = item; before[i] = prev_item;",
        is_segment_start_expr="starts[i] != 0 || a == 12345",
    )
    for size, rate in zip(sizes(device), [0.3, 0.001, 0] * 99, strict=False):
        values, starts = sample(rng, size, "int32"), rng.random(size) < rate
        values[size // 2 :][:1] = 12345
        firsts = np.maximum.accumulate(np.arange(size) * (starts | (values == 12345)))
        expected = running_sum(values) - (running_sum(values) - values)[firsts]
        x, flags, through, before = on(device, values, starts, values * 0, values * 0)
        scan(x, flags, through, before)
        assert_same(through, expected)
        assert_same(before, expected - values)


def test_items_of_every_kind_of_member(device):
    wide = [(name, 2**40 + 1) for name in ("i64", "u64") if device.has("int64")]
    wide += [("f64", 2.0**40 + 0.5)] * device.has("fp64") + [("f16", -0.5)] * device.has("fp16")
    wide += [("i16", -3)] * device.has("int16")
    members = "".join(f"m{k}: {name}, " for k, (name, _) in enumerate(wide))
    made = "".join(f"{name}({value}), " for name, value in wide)
    added = "".join(f"a.m{k} + b.m{k}, " for k in range(len(wide)))
    right = "".join(f" && item.m{k} == {n}({v}) * {n}(i + 1)" for k, (n, v) in enumerate(wide))
    scan = GenericScan(
        "All",
        "ok: array<u8>",
        f"All({made} true, array(vec2f(1, 2), vec2f(3, 4)))",
        f"All({added} a.odd != b.odd, array(a.rows[0] + b.rows[0], a.rows[1] + b.rows[1]))",
        "All()",
        f"ok[i] = u32(item.odd == (i % 2 == 0) && item.rows[1].y == f32(4 * i + 4){right});",
        preamble=f"enable f16; struct All {{ {members} odd: bool, rows: array<vec2f, 2> }}",
    )
    ok = xp.zeros(1000, dtype="bool", device=device)
    scan(ok)
    assert_same(ok, np.ones(1000, bool))


def test_the_input_sees_the_arrays_as_they_were(device, rng):
    values = sample(rng, 40_000, "int32")
    (x,) = on(device, values)
    GenericScan("i32", "x: array<i32>", "x[i] - x[i - 1]", "a + b", "0", "x[N - 1 - i] = item;")(x)
    assert_same(x, values[::-1])
    GenericScan("i32", **SUM)(x[:-4], x[4:])
    assert_same(x[4:], running_sum(values[::-1][:-4]))


def test_any_layout_goes_in_and_out(device, rng):
    scan, values = GenericScan(np.int32, **SUM), sample(rng, (37, 41), "int32")
    for src, dst in zip(layouts(values, device), layouts(values * 0, device), strict=True):
        scan(src, dst)
        assert_same(dst, running_sum(values).reshape(values.shape))


def test_elementwise_with_values_and_a_size(device, rng):
    axpy = Elementwise(
        "a: f32, x: array<f32>, y: array<f32>, skips: bool",
        "if skips && i % 3 == 0 { return; } y[i] += a * x[i] + f32(n);",
    )
    for size in sizes(device):
        values = rng.integers(-99, 99, size + 2).astype("float32")
        x, y = on(device, values, values * 3)
        axpy(0.5, x, y, size % 2 == 1, size=size)
        places = np.arange(size + 2)
        changes = (places < size) & ((size % 2 == 0) | (places % 3 != 0))
        assert_same(y, np.where(changes, values * 3.5 + size, values * 3))


@pytest.mark.parametrize(
    ("name", "dtype"), [("u8", "uint8"), ("i8", "int8"), ("i16", "int16"), ("f16", "float16")]
)
def test_narrow_arrays_leave_their_neighbours_alone(device, rng, name, dtype):
    arguments = f"src: array<{name}>, dst: array<{name}>, back: array<{name}>"
    step = Elementwise(arguments, "if i % 7 != 5 { dst[i] = src[i] / 2; } back[N - 1 - i] = 3;")
    for start, size in [(4, 1), (4, 6), (8, 4099), (1, 2), (3, 1030)]:
        values, wide = sample(rng, size, dtype), sample(rng, (2, 4200), dtype)
        src, both = on(device, values, wide)
        step(src, both[0, start : start + size], both[1, start : start + size])
        halves = values / 2 if name == "f16" else np.trunc(values / 2)
        np.copyto(wide[0, start : start + size], halves, "unsafe", np.arange(size) % 7 != 5)
        wide[1, start : start + size] = 3
        assert_same(both, wide)


def test_bytes_four_at_a_time(device):
    invert = Elementwise("x: array<u8x4>, seen: array<u32>", "seen[i] = x[i]; x[i] = ~x[i];")
    for start in (0, 1):
        x, seen = on(device, np.arange(1, 9, dtype="uint8"), np.zeros(2, "uint32"))
        invert(x[start : start + 5], seen)
        assert_same(seen, np.uint32([0x04030201 + start * 0x01010101, 5 + start]))
        assert_same(x, np.uint8([v ^ 255 * (start < v <= start + 5) for v in range(1, 9)]))


def test_atomics_and_parts_of_elements(device, rng):
    count = Elementwise(
        "x: array<u32>, bins: array<atomic<i32>>, pairs: array<vec2u>",
        "atomicAdd(&bins[x[i]], 1); pairs[i][x[i] % 4] = arrayLength(&bins);",
    )
    values = rng.integers(0, 20, 3000).astype("uint32")
    x, bins, pairs = on(device, values, np.zeros(20, "int32"), np.zeros((3000, 2), "uint32"))
    count(x, bins[:16], pairs)
    assert_same(bins, np.bincount(values[values < 16], minlength=20).astype("int32"))
    assert_same(pairs, np.uint32(16) * (values[:, None] % 4 == [0, 1]))


def test_a_write_out_of_range_harms_nothing(device):
    stray = """dst[i + 3] = item + dst[i - 100000]; dst[-1 - i32(i)] = 9; dst[i * 0x10000001 + 99] = 9;
               bytes[i + 2] = 9; bytes[i - 2000] = 9; own[i] = 9; none[i] = none[0] + 9;"""
    arguments = "dst: array<i32>, bytes: array<u8>, own: array<i32>, none: array<i32>"
    scan = GenericScan("i32", arguments, "1", "a + b", "0", stray)
    words, bytes_ = on(device, np.full(64, -1, "int32"), np.full(16, 255, "uint8"))
    scan(words[8:14], bytes_[5:9], words[20:23], words[30:30], size=10)
    expected = np.full(64, -1, "int32")
    expected[11:14], expected[20:23] = [1, 2, 3], 9
    assert_same(words, expected)
    assert_same(bytes_, np.uint8([255] * 7 + [9, 9] + [255] * 7))


def test_names_of_the_kernel_and_of_wgsl_are_free(device):
    scan = GenericScan(
        "Item",
        "x: array<i32>, params: array<i32>, min: i32",
        "Item(vec2(x[i], min).x, min)",
        "combine(a, b) // the end",
        "Item()",
        "let y = item; params[i] = y.x + y.min",
        preamble="""struct Item { x: i32, min: i32 }
                    fn select(a: i32, b: i32) -> i32 { return a + b; }
                    fn combine(a: Item, b: Item) -> Item { return Item(a.x + b.x, select(a.min, b.min)); }""",
    )
    x, out = on(device, np.int32([1, 2, 3]), np.int32([0, 0, 0]))
    scan(x, out, 100)
    assert_same(out, np.int32([101, 203, 306]))


def test_reductions_of_scalars(device, rng):
    dot = Reduction("f32", "0", "a + b", "x[i] * y[i]", "x: array<f32>, y: array<f32>")
    values = rng.random(300_001, "float32")
    (x,) = on(device, values)
    first = float(dot(x, x))
    assert first == float(dot(x, x)) == pytest.approx(np.sum(values.astype(float) ** 2), 1e-5)
    assert_same(dot(x, x, size=0), np.float32(0))
    every = Reduction("bool", "true", "a && b", "x[i] < most", "x: array<f32>, most: f32")
    assert_same(every(x, 1), True)
    assert_same(every(x, values.max()), False)


def test_a_reduction_to_members_of_different_types(device):
    least = Reduction(
        "Best",
        "Best(bitcast<f32>(0x7f800000u), 0)",
        "better(a, b)",
        "Best(x[i], i)",
        "x: array<f32>",
        preamble="""struct Best { value: f32, index: u32 }
                    fn better(a: Best, b: Best) -> Best { if b.value < a.value { return b; } return a; }""",
    )
    found = xp.asnumpy(least(*on(device, np.float32([5, 2.5, 7, 2.5] * 999))))
    assert found.view("f4,u4").tolist() == [(2.5, 1)]


def kept(result):
    return result[0][: int(result[-1])]


def test_selections_around_every_tile(device, rng):
    for size, limit in zip(sizes(device), [2, 4, 0, 1] * 99, strict=False):
        values = rng.integers(0, 4, size).astype("int32") + 4 * (np.arange(size, dtype="i4") // 3)
        (x,) = on(device, values)
        test, passes = ("ary[i] % 4 < limit", [("limit", limit)]), values % 4 < limit
        assert_same(kept(copy_if(x, *test)), values[passes])
        assert_same(kept(remove_if(x, *test)), values[~passes])
        passing, failing, count = partition(x, *test)
        assert_same(passing[: int(count)], values[passes])
        assert_same(failing[: size - int(count)], values[~passes])
        assert_same(kept(unique(x)), values[np.diff(values, prepend=-1) != 0])


@pytest.mark.parametrize("dtype", ["uint8", "float16", "int64", "complex64"])
def test_selections_of_other_types(device, rng, dtype):
    if dtype == "int64" and not device.has("int64"):
        with pytest.raises(wycl.KernelNotSupportedError, match="int64"):
            unique(xp.zeros(3, dtype=dtype, device=device))
        return
    values = sample(rng, 700, dtype).repeat(rng.integers(1, 4, 700))
    changes = np.r_[True, values[1:] != values[:-1]]
    assert_same(kept(unique(*on(device, values))), values[changes])


def test_extra_arguments_of_a_predicate(device, rng):
    values, mask = rng.random((30, 50), "float32"), rng.random((30, 50)) < 0.5
    x, flags = on(device, values, mask)
    extra = {"mask": flags, "low": 0.25, "most": np.uint32(1000), "step: u32": 2}
    found = copy_if(
        x,
        "bool(mask[i]) && above(ary[i]) && i < most && i % step == 0",
        extra,
        "fn above(x: f32) -> bool { return x > low; }",
    )
    assert_same(kept(found), values.ravel()[:1000:2][(mask & (values > 0.25)).ravel()[:1000:2]])


def test_radix_sort_around_every_tile(device, rng):
    for size in sizes(device):
        keys = rng.integers(-300, 300, size).astype("int32") << 12
        values, order = sample(rng, size, "float32"), np.argsort(keys, kind="stable")
        found = radix_sort(*on(device, keys, values))
        assert_same(found[0], keys[order])
        assert_same(found[1], values[order])


@pytest.mark.parametrize(
    ("key", "value"), [("float32", "uint32"), ("float64", "uint8"), ("int8", "int64")]
)
def test_radix_sort_orders_every_key(device, rng, key, value):
    needs(device, key)
    keys, values = sample(rng, 1500, key), sample(rng, 1500, value)
    if key != "int8":
        keys[::100] = [0.0, -0.0, np.inf, -np.inf, np.nan] * 3
    x, y = on(device, keys, values)
    assert_same(radix_sort(x), np.sort(keys))
    assert_same(radix_sort(x, y)[1], values[np.argsort(keys, kind="stable")])
    falling = 1499 - np.argsort(keys[::-1], kind="stable")[::-1]
    assert_same(radix_sort(x, y, descending=True)[1], values[falling])


def test_all_can_be_recorded(device, rng):
    queue = wycl.Queue(device)
    x, sums = on(queue, np.zeros(5000, "int32"), np.zeros(5000, "int32"))
    scan, negate = GenericScan("i32", **SUM), Elementwise("x: array<i32>", "x[i] = -x[i];")
    total = Reduction("i32", "0", "a + b", "x[i]", "x: array<i32>")
    test = ("ary[i] % 4 < limit", [("limit", 1)])
    with queue.record() as graph:
        scan(x, sums)
        negate(sums)
        whole, (keys, moved) = total(x), radix_sort(x, sums)
        results = [copy_if(x, *test), remove_if(x, *test), partition(x, *test), unique(keys)]
    for _ in range(2):
        values = rng.integers(0, 999, 5000).astype("int32")
        x[...] = xp.asarray(values, device=queue)
        graph.replay().wait()
        assert_same(whole, values.sum(dtype="int32"))
        assert_same(moved, -running_sum(values)[np.argsort(values, kind="stable")])
        passing, failing = values[values % 4 < 1], values[values % 4 > 0]
        for found, expected in zip(
            results, [passing, failing, passing, np.unique(values)], strict=True
        ):
            assert_same(kept(found), expected)


@pytest.mark.parametrize("dtype", [xp.float16, xp.bfloat16, xp.float32])
def test_an_extra_number_is_rounded_as_the_elements_are(device, dtype):
    x = xp.asarray([0.1, 0.2, 0.1], dtype=dtype, device=device)
    assert int(copy_if(x, "ary[i] == t", {"t": 0.1})[1]) == 2
    assert int(copy_if(x, "ary[i] == t", {"t: f32": 0.1})[1]) == (2 if dtype == xp.float32 else 0)
