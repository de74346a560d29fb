"""Kernels: arguments, ranges, constants and reductions."""

import numpy as np
import pytest
from runtime_support import ADD, SAXPY, contents, ints

import wycl
import wycl.tensor as xp

REVERSE_TILES = wycl.Kernel("""
    override width: u32;
    var<workgroup> tile: array<i32, width>;
    @group(0) @binding(0) var<storage, read_write> data: array<i32>;
    @compute @workgroup_size(width)
    fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
        tile[lane] = data[id.x];
        workgroupBarrier();
        data[id.x] = tile[width - 1 - lane];
    }""")

TWO_KERNELS = """
    override step = 1;
    override twice = false;
    @group(0) @binding(0) var<storage, read_write> x: i32;
    @compute @workgroup_size(1) fn up() { x += select(step, 2 * step, twice); }
    @compute @workgroup_size(1) fn down() { x -= step; }"""


def storing(wgsl_type, declarations=""):
    return wycl.Kernel(f"""{declarations}
        @group(0) @binding(0) var<uniform> value: {wgsl_type};
        @group(0) @binding(1) var<storage, read_write> out: {wgsl_type};
        @compute @workgroup_size(1) fn main() {{ out = value; }}""")


@pytest.mark.parametrize("count", [1, 63, 64, 65, 1000])
def test_a_range_runs_each_index_once(device, rng, count):
    x, y = rng.integers(-99, 99, (2, count + 2)).astype("f4")
    result = wycl.Buffer(y)
    queue = wycl.Queue(device)
    queue.parallel_for(count, SAXPY, 2, wycl.Buffer(x).read(2), result.read_write(1))
    y[1:-1] += 2 * x[2:]
    assert contents(result) == y.tolist()


def test_the_last_dimension_is_x(device):
    kernel = wycl.Kernel("""
        @group(0) @binding(0) var<storage, read_write> out: array<u32>;
        @compute @workgroup_size(4, 2) fn main(@builtin(global_invocation_id) id: vec3u) {
            out[(id.z * 3 + id.y) * 5 + id.x] = 100 * id.z + 10 * id.y + id.x;
        }""")
    out = wycl.Buffer(shape=(2, 3, 5), dtype="u4")
    wycl.Queue(device).parallel_for(out.shape, kernel, out.write(no_init=True))
    assert contents(out) == np.tensordot([100, 10, 1], np.indices(out.shape), 1).tolist()


@pytest.mark.parametrize(
    ("wgsl_type", "dtype", "value"),
    [
        ("u32", "u4", 2**32 - 1),
        ("u32", "u4", True),
        ("i32", "i4", -(2**31)),
        ("i32", "i4", np.int32(-7)),
        ("f32", "f4", 3),
        ("f32", "f4", 0.1),
        ("f32", "f4", np.float64(0.1)),
        ("f32", "f4", np.array(0.1, ">f4")),
        ("vec3f", "f4", (1, 2.5, np.int64(3))),
        ("vec2i", "i4", np.arange(4, dtype="i4")[::2]),
        ("vec2f", "c8", np.complex64(1 + 2j)),
    ],
)
def test_values_take_the_type_of_their_variable(device, wgsl_type, dtype, value):
    expected = np.array(value, dtype, ndmin=1)
    out = wycl.Buffer(np.zeros_like(expected))
    wycl.Queue(device).single_task(storing(wgsl_type), value, out)
    assert contents(out) == expected.tolist()


def test_a_struct_takes_a_structured_value(device):
    queue, kernel = wycl.Queue(device), storing("Pair", "struct Pair { key: u32, value: f32 }")
    pair = np.array([(3, 0.5)], [("key", "u4"), ("value", "f4")])
    out = wycl.Buffer(shape=1, dtype=pair.dtype)
    queue.single_task(kernel, pair[0], out)
    assert contents(out) == [(3, 0.5)]
    with pytest.raises(wycl.KernelArgumentError, match="structured"):
        queue.single_task(kernel, (3, 0.5), out)


def test_tensors_are_arguments(device):
    queue, values = wycl.Queue(device), np.arange(6, dtype="f4").reshape(2, 3)
    x, y = xp.asarray(values, device=device), xp.asarray(values, device=device, order="F")
    queue.parallel_for(6, SAXPY, xp.asarray(np.float32(10), device=device), x, y)
    np.testing.assert_array_equal(xp.asnumpy(y), 11 * values)
    # A tensor that the kernel only reads does not wait for other readers.
    with wycl.Buffer.from_tensor(x).host_access("read"):
        queue.parallel_for(6, SAXPY, 1, x, y).wait()
    np.testing.assert_array_equal(xp.asnumpy(y), 12 * values)


def test_ker_06_wrong_arguments_are_refused(device):
    queue, x = wycl.Queue(device), ints(1)
    for arguments in [
        (),
        (x,),
        (x, 1, 2),
        (x.read(), 1),
        (x.reinterpret("f4"), 1),
        (np.zeros(1, "i4"), 1),
        (1, 1),
        *((x, bad) for bad in (1.0, 1j, 2**31, np.int64(1), np.float32(1), (), (1, 2), "1", None)),
    ]:
        with pytest.raises(wycl.KernelArgumentError):
            queue.parallel_for(1, ADD, *arguments)
    assert contents(x) == [1]


def test_nd_ranges_and_local_memory(device):
    queue, data = wycl.Queue(device), ints(*range(12))
    queue.parallel_for(12, REVERSE_TILES, data, local_size=3)
    assert contents(data) == np.arange(12).reshape(4, 3)[:, ::-1].ravel().tolist()
    for size, local_size in ((12, 5), (12, 0), (12, (1, 3)), (2**33, 2)):
        with pytest.raises(wycl.NdRangeError):
            queue.parallel_for(size, REVERSE_TILES, data, local_size=local_size)
    for size in (-1, (), (1, 1, 1, 1)):
        with pytest.raises(ValueError):
            queue.parallel_for(size, ADD, data, 1)


def test_modules_and_constants(device):
    queue, x = wycl.Queue(device), ints(0)
    module = wycl.Module(TWO_KERNELS, constants={"step": np.int64(10)})
    module.build(device)
    assert module.kernel_names == ["up", "down"]
    up = module.kernel("up")
    queue.single_task(up.with_constants(step=100, twice=True), x)
    queue.single_task(up, x)
    queue.single_task(wycl.Module(TWO_KERNELS).kernel("down"), x)
    assert contents(x) == [209]
    for constants in ({"stop": 1}, {"step": 0.5}, {"step": 2**31}, {"step": 2**99}, {"step": "1"}):
        with pytest.raises(wycl.InvalidError):
            up.with_constants(**constants)
    for make in (lambda: module.kernel("sideways"), lambda: wycl.Kernel(TWO_KERNELS)):
        with pytest.raises(wycl.InvalidError, match="down"):
            make()


def test_ker_08_build_errors_and_aspects(device):
    with pytest.raises(wycl.BuildError, match="line 2, column 4"):
        wycl.Kernel("\nfn (")
    kernel = storing("f64", "enable wgpu_f64;")
    assert (kernel.name, kernel.required_aspects) == ("main", ["fp64"])
    if device.has("fp64"):
        out = wycl.Buffer([0.0])
        wycl.Queue(device).single_task(kernel, 0.1, out)
        assert contents(out) == [0.1]
    else:
        with pytest.raises(wycl.KernelNotSupportedError):
            kernel.build(device)


@pytest.mark.parametrize(
    ("operator", "ufunc"),
    [
        ("sum", np.add),
        ("product", np.multiply),
        ("min", np.minimum),
        ("max", np.maximum),
        ("and", np.bitwise_and),
        ("or", np.bitwise_or),
        ("xor", np.bitwise_xor),
    ],
)
def test_built_in_reductions(device, rng, operator, ufunc):
    kernel = wycl.Kernel("""
        @group(0) @binding(0) var<storage> x: array<i32>;
        @group(0) @binding(1) var<uniform> mask: i32;
        var<private> value: i32;
        @compute @workgroup_size(64)
        fn main(@builtin(global_invocation_id) id: vec3u) { value = x[id.x] | mask; }""")
    x, result = rng.integers(-999, 999, 300, "i4"), ints(3)
    reduction = wycl.Reduction("value", result, operator)
    wycl.Queue(device).parallel_for(300, kernel, reduction, wycl.Buffer(x), 1)
    assert contents(result) == [ufunc.reduce(x | 1, initial=3, dtype="i4")]


def test_a_reduction_by_a_function_of_the_kernel(device):
    kernel = wycl.Kernel("""
        @group(0) @binding(0) var<storage> x: array<i32>;
        var<private> span: vec2i;
        fn widen(a: vec2i, b: vec2i) -> vec2i { return vec2(min(a.x, b.x), max(a.y, b.y)); }
        @compute @workgroup_size(64)
        fn main(@builtin(global_invocation_id) id: vec3u) { span = vec2(x[id.x]); }""")
    span = wycl.Buffer(shape=1, dtype=("i4", 2))
    widest = wycl.Reduction(
        "span", span, "widen", identity=(2**31 - 1, -(2**31)), initialize_to_identity=True
    )
    wycl.Queue(device).parallel_for(3, kernel, ints(4, 2, 9), widest)
    assert contents(span) == [[2, 9]]
    for arguments in ((span, "widen"), (span.read(),)):
        with pytest.raises(ValueError):
            wycl.Reduction("span", *arguments)
