"""Recording, replays, previews and updates."""

import asyncio

import numpy as np
import pytest
from runtime_support import ADD, SAXPY, contents, ints

import wycl
import wycl.tensor as xp


def test_replays_act_on_the_contents_of_their_time(device):
    queue, buffer, seen = wycl.Queue(device), ints(0, 1), []
    with queue.record() as graph:
        queue.parallel_for(2, ADD, buffer, 10)
        queue.host_task(lambda x: seen.append(x.tolist()), buffer.read())
        assert queue.is_recording
    assert not queue.is_recording and contents(buffer) == [0, 1]
    graph.replay()
    with buffer.host_access() as view:
        event = graph.replay(wycl.Queue(device))
        view *= 2
    event.wait()
    assert seen == [[10, 11], [30, 32]]


def test_host_07_a_preview_changes_nothing(device):
    queue, buffer, previews = wycl.Queue(device), ints(0), []
    with queue.record() as graph:
        queue.parallel_for(1, ADD, buffer, 1)
        queue.host_task(lambda _: previews.append(wycl.is_preview()), buffer)
        with buffer.host_access() as view:
            assert view.tolist() == [1]
        assert contents(buffer) == [1]
    assert contents(buffer) == [0]
    graph.replay()
    assert (contents(buffer), previews) == ([1], [True, True, False])


def test_tensor_operations_are_recorded(device):
    queue, x = wycl.Queue(device), xp.asarray([1, 2], dtype=xp.int32, device=device)
    with queue.record() as graph:
        y = xp.asarray(x, copy=True)
        queue.parallel_for(2, ADD, y, 10)
    queue.parallel_for(2, ADD, x, 100)
    graph.replay()
    assert xp.asnumpy(y).tolist() == [111, 112]


def test_nodes_edges_and_dot(device):
    queue, other, a, b = wycl.Queue(device), wycl.Queue(device), ints(0), ints(0)
    with queue.record() as graph:
        first = queue.fill(a, 1)
        queue.fill(b, 2)
        other.fill(ints(0), 3, depends_on=first)
        queue.parallel_for(1, ADD, a, b.read())
    nodes = graph.nodes
    assert [node.kind for node in nodes] == ["fill", "fill", "fill", "kernel"]
    assert [[one.index for one in node.predecessors] for node in nodes] == [[], [], [0], [0, 1]]
    assert nodes[0].successors == nodes[2:]
    assert graph.to_dot().startswith("digraph") and graph.to_dot().count("->") == 3
    assert "writes buffer" in graph.to_dot(verbose=True)


def test_graph_10_a_graph_in_a_graph(device):
    queue, buffer, gate = wycl.Queue(device), ints(0), wycl.UserEvent()
    with queue.record() as inner:
        queue.parallel_for(1, ADD, buffer, 1)
    with queue.record() as outer:
        inner.replay()
        inner.replay()
    event = outer.replay(depends_on=gate)
    del inner, outer
    assert event.status == "submitted"
    gate.signal()
    assert contents(buffer) == [2]


def test_misuse_of_a_recording():
    queue, outside = wycl.Queue("host"), wycl.UserEvent()
    with pytest.raises(wycl.InvalidError, match="with"):
        queue.record().replay()
    with queue.record() as graph:
        recorded = queue.barrier()
        for misuse in (
            queue.wait,
            recorded.wait,
            graph.replay,
            queue.record().__enter__,
            lambda: queue.barrier(depends_on=outside),
            lambda: asyncio.run(asyncio.wait_for(recorded, 60)),
        ):
            with pytest.raises(wycl.InvalidError):
                misuse()
    for misuse in (graph.__enter__, graph.update, lambda: queue.barrier(depends_on=recorded)):
        with pytest.raises(wycl.InvalidError):
            misuse()
    graph.replay().wait()


def test_an_exception_abandons_the_recording():
    queue, buffer = wycl.Queue("host"), ints(0)
    with pytest.raises(KeyError), queue.record() as graph:
        queue.fill(buffer, 1)
        raise KeyError
    with pytest.raises(wycl.InvalidError, match="exception"):
        graph.replay()
    queue.parallel_for(1, ADD, buffer, 2)
    assert contents(buffer) == [2]


def test_graph_11_parameters(device):
    queue, first, second = wycl.Queue(device), ints(0), ints(0)
    floats = wycl.Buffer([1, 0], dtype=np.float32)
    term, target = wycl.Parameter(1), wycl.Parameter(first)
    with queue.record(updatable=True) as graph:
        queue.parallel_for(1, ADD, target, term)
        queue.parallel_for(1, SAXPY, term, floats.read(0, 1), floats.read_write(1))
    term.set(10)
    target.set(second.read_write())
    graph.replay()
    with pytest.raises(wycl.KernelArgumentError):
        term.set(0.5)
    graph.update()
    graph.replay()
    assert (contents(first), contents(second), contents(floats)) == ([1], [10], [1, 11])


def test_graph_12_an_update_from_another_graph(device):
    def record(count, value):
        with queue.record(updatable=True) as graph:
            queue.fill(buffer, value)
            queue.parallel_for(count, ADD, buffer, 1)
        return graph

    queue, buffer = wycl.Queue(device), ints(0, 0)
    graph = record(1, 10)
    graph.update(record(2, 20))
    graph.update()
    with queue.record() as empty:
        pass
    with pytest.raises(wycl.InvalidError, match="nodes"):
        graph.update(empty)
    graph.replay()
    assert contents(buffer) == [21, 21]


def test_graph_15_times_of_nodes(device):
    if not device.has("profiling"):
        pytest.skip("no profiling")
    queue, buffer = wycl.Queue(device), ints(0)
    with queue.record(profiling=True) as graph:
        recorded = queue.fill(buffer, 1)
        queue.parallel_for(1, ADD, buffer, 1)
    event = graph.replay()
    first, second = (event.profile(node) for node in graph.nodes)
    assert first.start <= first.end <= second.start <= second.end
    assert event.profile(recorded) == first
