"""dask's arrays with our arrays as chunks: in this process, and on two workers over loopback."""

import os

import cloudpickle
import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, Nanny, Scheduler, SpecCluster, get_worker, wait
from support import assert_close, run_python

import wycl
import wycl.tensor as xp

VALUES = np.random.default_rng(5).standard_normal((12, 10)).astype(np.float32)

# Each means the same for NumPy's arrays.
CALLS = """
    np.exp(x) * 2 - abs(x) ** 0.5; np.where(x > 0, x, 0); np.clip(x, -1, 1); x + VALUES[0]
    (x * 9).astype("i4") // 2; x - x.mean(); x.sum(); x.sum(0); x.prod(1); x.min(); x.max(1)
    (x > 2).any(0); (x > -9).all(); x.mean(1); x.var(); x.std(0, ddof=1); x.argmax(); x.argmin(1)
    (x > 0).sum(); (x > 0).mean(dtype="f4"); np.nansum(holes(x), 0); np.nanmax(holes(x))
    np.nanmean(holes(x), 1); np.nanstd(holes(x)); x.cumsum(0); x @ x.T; x @ x[0]; x[0] @ x[1]
    x[:4, :2] @ x[:2]; np.tensordot(x, x, (0, 0)); x.dot(x.T); x.T; x[1:9:2, ::-1]; x[[7, 0, 3]]
    x[3, 4]; x.reshape(4, 3, 10); np.concatenate([x, x], 1); np.stack([x, x]); x[:, 0][x[:, 1] > 0]
"""
CALLS = [call.strip() for call in CALLS.strip().replace("\n", ";").split(";")]


def holes(x):
    return np.where(x > 1, np.nan, x)


def evaluate(call, x):
    return eval(call, globals(), {"x": x})


def chunked(**options):
    return da.from_array(VALUES, chunks=(3, 4)).map_blocks(xp.asarray, **options)


def refuse_numpy(*args, **kwargs):
    raise AssertionError("a chunk was turned into a NumPy array")


@pytest.fixture
def no_fallback(monkeypatch):
    monkeypatch.setattr(xp.Tensor, "__array__", refuse_numpy)


@pytest.mark.parametrize("call", CALLS)
def test_a_call_matches_numpy(device, no_fallback, call):
    lazy = evaluate(call, chunked(device=device))
    found = lazy.compute(scheduler="threads")
    assert_close(found, evaluate(call, VALUES), 1e-4, 1e-5)
    assert (found.device, found.dtype) == (device, lazy.dtype)


def test_a_captured_function_can_be_sent_to_a_worker_after_it_has_run(device):
    function, x = wycl.capture(lambda x: x * 2 + 1), xp.asarray(VALUES, device=device)
    function(x)
    assert_close(cloudpickle.loads(cloudpickle.dumps(function))(x), VALUES * 2 + 1, 1e-6, 1e-6)


def test_our_arrays_go_in_and_mix(device, no_fallback):
    da.register_chunk_type(xp.Tensor)
    x = xp.asarray(VALUES, device=device)
    lazy = x - da.from_array(x, chunks=5).rechunk((2, 7)) * x[0]
    found = lazy.map_blocks(xp.asnumpy).compute(scheduler="sync")
    np.testing.assert_allclose(found, VALUES - VALUES * VALUES[0], atol=1e-6)
    assert dask.base.tokenize(x) == dask.base.tokenize(x.copy()) != dask.base.tokenize(x + 1)


@pytest.mark.parametrize(
    "call", ["da.median(x, 0)", "da.fft.fft(x.rechunk(-1))", "da.einsum('ij,ij', x, x)"]
)
def test_what_we_lack_is_an_error(no_fallback, call):
    with pytest.raises((TypeError, ValueError), match="does not run on wycl arrays"):
        evaluate(call, chunked(device="host")).compute(scheduler="sync")


def test_importing_wycl_does_not_import_dask():
    code = "import sys, wycl.tensor; print('dask' in sys.modules, 'distributed' in sys.modules)"
    assert run_python(code).split() == ["False", "False"]


def worker_devices():
    """Two devices, where there are as many."""
    names = [str(device) for device in wycl.devices()]
    assert len(names) > 1 or not os.environ.get("CI") or "WYCL_DEVICE_SELECTOR" in os.environ
    return {"first": names[0], "second": names[1 % len(names)]}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    local = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"nthreads": 1, "local_directory": str(tmp_path_factory.mktemp("spill")), **local}
    workers = {
        name: {"cls": Nanny, "options": {"env": {"WYCL_DEVICE_SELECTOR": device}, **options}}
        for name, device in worker_devices().items()
    }
    with (
        SpecCluster(workers, {"cls": Scheduler, "options": local}) as cluster,
        Client(cluster) as client,
    ):
        # Or it would drop the second copy of a chunk at any time.
        client.amm.stop()
        client.run(lambda: setattr(xp.Tensor, "__array__", None))
        yield client


def test_a_cluster_matches_one_process(client):
    blocks = [VALUES[start : start + 3] for start in range(0, 12, 3)]
    names = list(worker_devices())
    parts = [
        client.submit(xp.asarray, block, workers=names[at % 2]) for at, block in enumerate(blocks)
    ]
    meta = xp.empty((0, 0), dtype=xp.float32)
    x = da.concatenate([da.from_delayed(part, (3, 10), meta=meta) for part in parts])
    futures = client.compute([evaluate(call, x.rechunk((3, 4))) for call in CALLS])
    for call, future in zip(CALLS, futures, strict=True):
        alone = evaluate(call, chunked()).compute(scheduler="sync")
        assert_close(future.result(120), xp.asnumpy(alone), 1e-4, 1e-5)
    assert all(client.run(lambda dask_worker: dask_worker.transfer_outgoing_count_total).values())


def test_a_chunk_is_on_its_workers_device_after_moving_and_spilling(client):
    def spill(dask_worker):
        while dask_worker.data.fast:
            dask_worker.data.evict()
        return list(dask_worker.data.slow)

    def describe(x):
        return get_worker().name, type(x), x.device.backend, x.device.name, int(xp.sum(x))

    chunk = client.submit(lambda: xp.arange(100_000, dtype=xp.int32), workers="first")
    wait(chunk, 120)
    assert 400_000 <= client.nbytes([chunk.key], summary=False)[chunk.key] < 401_000
    for is_spilled in (False, True):
        if is_spilled:
            assert all(chunk.key in keys for keys in client.run(spill).values())
        for name, selector in worker_devices().items():
            found = client.submit(describe, chunk, workers=name, pure=False).result(120)
            device = wycl.Device(selector)
            assert found == (name, xp.Tensor, device.backend, device.name, sum(range(100_000)))


def test_each_error_of_a_worker_reaches_the_client(client):
    def fail(kind):
        raise kind("why")

    for kind in (getattr(wycl, name) for name in dir(wycl) if name.endswith("Error")):
        with pytest.raises(kind, match="why"):
            client.submit(fail, kind).result(120)
