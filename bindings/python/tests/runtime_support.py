"""What the tests of the runtime share: two kernels, and a way to see a buffer."""

import numpy as np

import wycl

ADD = wycl.Kernel("""
    @group(0) @binding(0) var<storage, read_write> x: array<i32>;
    @group(0) @binding(1) var<uniform> term: i32;
    @compute @workgroup_size(64)
    fn add(@builtin(global_invocation_id) id: vec3u) { x[id.x] += term; }""")

SAXPY = wycl.Kernel("""
    @group(0) @binding(0) var<uniform> a: f32;
    @group(0) @binding(1) var<storage> x: array<f32>;
    @group(0) @binding(2) var<storage, read_write> y: array<f32>;
    @compute @workgroup_size(64)
    fn saxpy(@builtin(global_invocation_id) id: vec3u) { y[id.x] += a * x[id.x]; }""")


def ints(*values):
    return wycl.Buffer(values, dtype=np.int32)


def contents(buffer):
    return np.asarray(buffer).tolist()


def host_layouts(array):
    """NumPy arrays that equal `array`, in every layout."""
    yield array
    yield np.asfortranarray(array)
    yield np.repeat(array, 2, axis=-1)[..., ::2]
    yield np.flip(np.flip(array).copy())
    yield array.astype(array.dtype.newbyteorder("S"))
    yield np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)
