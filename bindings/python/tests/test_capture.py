import collections
import gc
import multiprocessing
import sys
import threading
import warnings
import weakref

import numpy as np
import pytest

import wycl
import wycl.tensor as xp

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def counted(function):
    def wrapper(*args, **kwargs):
        captured.calls += 1
        return function(*args, **kwargs)

    captured = wycl.capture(wrapper)
    captured.calls = 0
    return captured


def chain(m, f):
    return m.tanh(f * 2 + 1) * f + f


def softmax(m, x):
    powers = m.exp(x - m.max(x, axis=-1, keepdims=True))
    return powers / m.sum(powers, axis=-1, keepdims=True)


def layer_norm(m, x):
    centred = x - m.mean(x, axis=-1, keepdims=True)
    return centred / m.sqrt(m.var(x, axis=-1, keepdims=True) + 1e-5) * x[0] + x[-1]


def position_of_maximum(m, x):
    return m.argmax(x * x, axis=1) + 1


def stencil(m, x):
    y = x * x
    return y[1:, 1:] - y[:-1, :-1]


def layer(m, x):
    return m.maximum(x @ x.T + x[:, 0], 0)


@pytest.mark.parametrize(
    "function", [chain, softmax, layer_norm, position_of_maximum, stencil, layer]
)
def test_replays_agree_with_numpy_and_leave_earlier_results_alone(device, rng, function):
    captured = counted(lambda x: function(xp, x))
    inputs = [rng.normal(size=(6, 20)).astype("float32") for _ in range(3)]
    results = [captured(xp.asarray(x, device=device)) for x in inputs]
    for x, result in zip(inputs, results, strict=True):
        np.testing.assert_allclose(xp.asnumpy(result), function(np, x.astype(float)), 1e-4, 1e-5)
    assert captured.calls == 1


@pytest.mark.parametrize("dtype", ["float16", "float64", "complex64", "int8", "int64"])
def test_each_type_rounds_as_in_the_plain_call(device, rng, dtype):
    if dtype == "float64" and not device.has_aspect_fp64:
        pytest.skip("no float64")

    def function(x):
        y = x * x + x
        return y - xp.sum(y[:, :2], axis=1, keepdims=True, dtype=x.dtype), y * xp.prod(
            y, axis=1, keepdims=True, dtype=x.dtype
        )

    x = xp.asarray((rng.normal(size=(5, 4)) * 2).astype(dtype), device=device)
    (exact, close), plain = wycl.capture(function)(x), function(x)
    np.testing.assert_array_equal(xp.asnumpy(exact), xp.asnumpy(plain[0]))
    np.testing.assert_allclose(
        xp.asnumpy(close), xp.asnumpy(plain[1]), 2e-3 if x.dtype.kind in "fc" else 0
    )


def test_arguments_and_results_may_be_nested(device):
    Pair = collections.namedtuple("Pair", "low high")

    @counted
    def spread(pair, *, options):
        return {
            "pair": Pair(pair.low - options["by"], pair.high + options["by"]),
            "rest": [None, 3],
        }

    for i in range(3):
        one, by = xp.asarray([i], device=device), xp.asarray([10], device=device)
        result = spread(Pair(one, one + 1), options={"by": by})
        assert [int(x[0]) for x in result["pair"]] == [i - 10, i + 11]
        assert (type(result["pair"]), result["rest"]) == (Pair, [None, 3])
    assert spread.calls == 1


def test_other_arguments_count_by_type_and_value(device):
    scaled = counted(lambda x, factor: x * factor)
    x = xp.asarray([1], dtype="int32", device=device)
    for factor in [2, 2.0, True, 1, 0.0, -0.0, np.float32(0), np.float32(-0.0), 2, -0.0]:
        assert repr(scaled(x, factor)) == repr(x * factor)
    assert scaled.calls == 8


def test_a_method_keeps_the_state_of_each_object(device):
    class Counter:
        def __init__(self):
            self.total = xp.zeros(1, dtype="int32", device=device)

        @wycl.capture
        def add(self, x):
            """Adds."""
            self.total += x

    first, second, x = Counter(), Counter(), xp.ones(1, dtype="int32", device=device)
    assert [counter.add(x) for counter in (first, second, first)] == [None] * 3
    assert (int(first.total[0]), int(second.total[0]), first.add.__doc__) == (2, 1, "Adds.")


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: x + 1 if x[0] > 0 else x, "reads a value to the host"),
        (lambda x: x[x > 0] + 1, "reads a value to the host"),
        (
            lambda x: x + 1 + xp.random.Generator().integers(0, 1, x.shape, device=x.device),
            "random",
        ),
    ],
)
def test_what_cannot_be_replayed_runs_with_one_warning(device, function, reason):
    captured = counted(function)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for values in ([1], [2], [3, 4]):
            result = captured(xp.asarray(values, device=device))
            assert xp.asnumpy(result).tolist() == [value + 1 for value in values]
    assert [(reason in str(w.message), w.filename) for w in caught] == [(True, __file__)]
    assert captured.calls == 3


def test_a_function_that_rebinds_its_state_is_called(device):
    state = xp.zeros(1, device=device)

    @wycl.capture
    def step():
        nonlocal state
        state = state + 1

    step()
    with pytest.warns(RuntimeWarning, match="keeps one of its arrays"):
        step()
    step()
    step()
    assert float(state[0]) == 4


def test_an_unhashable_argument_is_named(device):
    add = wycl.capture(lambda x, values: x + xp.asarray(values, device=x.device))
    with pytest.warns(RuntimeWarning, match="ndarray"):
        sums = [add(xp.asarray([1], device=device), np.array([i])) for i in range(2)]
    assert [int(x[0]) for x in sums] == [1, 2]
    with pytest.raises(wycl.InvalidTypeError, match="not int"):
        wycl.capture(3)


def test_an_exception_leaves_the_effects_so_far(device):
    @wycl.capture
    def failing(x):
        x += 1
        raise KeyError

    x = xp.zeros(1, device=device)
    for _ in range(2):
        with pytest.raises(KeyError):
            failing(x)
    assert float(x[0]) == 2


def test_threads_share_a_function(device):
    weight, found = xp.asarray([3], device=device), {}
    scaled = wycl.capture(lambda x: x * weight + 1)

    def work(n):
        found[n] = [int(scaled(xp.asarray([n + i], device=device))[0]) for i in range(20)]

    threads = [threading.Thread(target=work, args=(n,)) for n in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert found == {n: [3 * (n + i) + 1 for i in range(20)] for n in range(4)}


def test_no_argument_or_result_is_kept(device):
    own = wycl.capture(lambda x: x * 2 + 1)
    gc.collect()
    before = device.memory_usage().in_use
    result = weakref.ref(own(xp.ones(1 << 20, device=device)))
    wycl.Queue(device).wait()
    xp.asnumpy(xp.ones(1, device=device))
    assert result() is None
    assert device.memory_usage().in_use < before + (1 << 20)


@wycl.capture
def odd(x):
    return x * 2 + 1


def odd_on_cpu(value):
    return int(odd(xp.asarray([value], device="host"))[0])


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_records_anew():
    assert odd_on_cpu(1) == 3
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map_async(odd_on_cpu, [2, 3]).get(100) == [5, 7]


def test_a_recorded_graph_is_optimised_unless_told_not_to(device):
    queue = wycl.Queue(device)
    x = xp.asarray([0.5], dtype="float32", device=queue)
    for optimize, commands in [(True, 1), (False, 5)]:
        with queue.record(optimize=optimize) as graph:
            y = chain(xp, x)
        graph.replay()
        assert (graph.command_count, len(graph.nodes)) == (commands, 5)
        assert float(y[0]) == pytest.approx(chain(np, 0.5))


def test_changes_to_a_list_or_a_dict_reach_the_caller(device):
    @wycl.capture
    def step(state, gradient):
        state["weights"][0] = state["weights"][0] - gradient
        state["steps"] += 1

    one = xp.ones(1, device=device)
    weights = [one, one]
    state = {"weights": weights, "steps": 0}
    with pytest.warns(RuntimeWarning, match="changes a list or a dict"):
        step(state, one)
    step(state, one)
    assert state["weights"] is weights
    assert weights[1] is one
    assert (float(weights[0][0]), state["steps"]) == (-1, 2)


def test_no_mutable_result_is_shared_between_calls(device):
    pair, x = wycl.capture(lambda x: (x + 1, np.zeros(1))), xp.zeros(1, device=device)
    with pytest.warns(RuntimeWarning, match="returns an object of the type ndarray"):
        first = pair(x)
    first[1][0] = 7
    assert (float(first[0][0]), pair(x)[1][0]) == (1, 0)


def test_state_that_a_function_resets_is_reset_in_each_call(device):
    state = None

    @wycl.capture
    def restart(x):
        nonlocal state
        state = xp.asarray([0], device=device)
        return state + x

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(3):
            assert int(restart(xp.asarray([1], device=device))[0]) == 1
            state += 5
    assert len(caught) == 1


def test_a_captured_method_lets_its_object_go(device):
    class Model:
        @wycl.capture
        def forward(self, x):
            return x * self.weight

    for value in (2, 3):
        model = Model()
        model.weight = xp.asarray([value], device=device)
        assert int(model.forward(xp.asarray([5], device=device))[0]) == 5 * value
        gone = weakref.ref(model)
        del model
        assert gone() is None


def test_many_arguments_may_share_storage(device):
    def bump(arrays):
        for x in arrays:
            x += 1

    captured = counted(bump)
    for _ in range(2):
        arrays = [xp.zeros(1, device=device) for _ in range(10)]
        captured(arrays * 3)
        assert [float(x[0]) for x in arrays] == [3] * 10
    assert captured.calls == 1
