"""Host accessors and host tasks."""

import threading

import numpy as np
import pytest
from runtime_support import ADD, contents, ints

import wycl


def test_host_15_the_array_outlives_its_block_as_a_copy(device):
    queue, buffer = wycl.Queue(device), ints(1, 2, 3)
    with buffer.host_access() as view:
        view += 10
        tail = view[1:]
    queue.parallel_for(3, ADD, buffer, 100)
    tail[:] = 0
    assert contents(buffer) == [111, 112, 113]
    del buffer, queue
    assert view.tolist() == [11, 0, 0]


def test_host_15_modes_and_ranges():
    expected = np.arange(12).reshape(3, 4)
    buffer = wycl.Buffer(expected)
    with buffer.host_access("read") as view:
        view[:] = -1
    with buffer.host_access("write", (1, 1), (2, 2)) as view:
        view[0, 1] = expected[1, 2] = 50
    with buffer.host_access("write", (2, 0), no_init=True) as view:
        view[:] = expected[2] = 60
    assert contents(buffer) == expected.tolist()


def test_host_15_an_exception_releases_the_accessor():
    buffer = ints(1)
    with pytest.raises(KeyError), buffer.host_access() as view:
        view[0] = 2
        raise KeyError
    with buffer.host_access(timeout=0) as view:
        assert view[0] == 2


def test_misuse_of_a_host_access():
    buffer = ints(1, 2)
    for options in ({"mode": "r"}, {"mode": "read", "no_init": True}, {"timeout": -1}):
        with pytest.raises(ValueError):
            buffer.host_access(**options)
    access = buffer.host_access("read")
    with access, pytest.raises(ValueError, match="entered"), access:
        pass
    with pytest.raises(ValueError, match="resized"), buffer.host_access() as view:
        owner = view.base
        del view
        owner.resize(1, refcheck=False)
    with access as view:
        assert view.tolist() == [1, 2]


def test_host_02_commands_are_held_and_readers_coexist(device):
    queue, buffer = wycl.Queue(device), ints(0, 0)
    with buffer.host_access(extent=1) as view:
        held = queue.parallel_for(1, ADD, buffer.read_write(0, 1), 1)
        queue.fill(buffer.write(1), 7).wait()
        assert held.status == "submitted"
        view[0] = 10
    with buffer.host_access("read") as first, buffer.host_access("read") as second:
        assert first.tolist() == second.tolist() == [11, 7]


def test_host_03_timeouts_leave_no_claim(device):
    queue, buffer, gate = wycl.Queue(device), ints(0), wycl.UserEvent()
    queue.fill(buffer, 1, depends_on=gate)
    for timeout, error in ((0, wycl.NotReadyError), (0.01, TimeoutError)):
        with pytest.raises(error), buffer.host_access(timeout=timeout):
            pass
    later = queue.parallel_for(1, ADD, buffer, 1)
    gate.signal()
    later.wait(timeout=float("inf"))
    assert contents(buffer) == [2]


def test_host_12_waiting_for_oneself_is_an_error(device):
    queue, buffer = wycl.Queue(device), ints(0)
    with buffer.host_access():
        event = queue.fill(buffer, 5)
        for wait in (event.wait, queue.wait, device.synchronize, lambda: contents(buffer)):
            with pytest.raises(wycl.WouldDeadlockError):
                wait()
    assert contents(buffer) == [5]


def test_host_13_another_thread_just_blocks():
    buffer, seen = ints(0), []
    with buffer.host_access() as view:
        reader = threading.Thread(target=lambda: seen.extend(contents(buffer)))
        reader.start()
        reader.join(0.02)
        view[0] = 4
    reader.join()
    assert seen == [4]


def test_host_14_a_task_is_ordered_like_a_kernel(device):
    queue, source, target, threads = wycl.Queue(device), ints(3, 1, 2), ints(0, 0, 0, 9), []

    def sort(unsorted, out):
        threads.append(threading.get_ident())
        out[:] = np.sort(unsorted)
        unsorted[:] = 0

    queue.parallel_for(3, ADD, source, 10)
    queue.host_task(sort, source.read(), target.write(0, 3))
    queue.parallel_for(4, ADD, target, 100)
    assert (contents(target), contents(source)) == ([111, 112, 113, 109], [13, 11, 12])
    assert len(threads) == 1 and threads[0] != threading.get_ident()


def test_overlapping_accessors_of_a_task():
    queue, buffer = wycl.Queue("host"), ints(1, 2, 3)
    queue.host_task(np.copyto, buffer.write(1), buffer.read(0, 2))
    assert contents(buffer) == [1, 1, 2]
    queue.host_task(np.copyto, buffer.write(1), buffer.write(0, 2))
    with pytest.raises(wycl.HostTaskError, match="open already"):
        queue.wait()


def test_host_14_a_task_may_block_submit_and_wait(device):
    queue, buffer, release = wycl.Queue(device), ints(0), threading.Event()
    blocked = queue.host_task(release.wait)
    queue.host_task(lambda: queue.fill(buffer, 3).wait()).wait()
    assert contents(buffer) == [3] and blocked.status != "complete"
    release.set()
    queue.host_task(queue.wait)
    with pytest.raises(wycl.HostTaskError, match="WouldDeadlock"):
        queue.wait()


@pytest.mark.parametrize("error", [ZeroDivisionError, SystemExit, KeyboardInterrupt])
def test_err_03_an_exception_fails_the_task_and_its_readers(device, error):
    queue, buffer = wycl.Queue(device), ints(0)

    def faulty(_):
        raise error("the reason \ud800")

    event = queue.host_task(faulty, buffer)
    for wait in (event.wait, event.wait, queue.wait):
        with pytest.raises(wycl.HostTaskError, match=f"(?s){error.__name__}: the reason.*faulty"):
            wait()
    assert event.status == "failed"
    with pytest.raises(wycl.DependencyFailedError) as caught:
        contents(buffer)
    assert isinstance(caught.value.__cause__, wycl.HostTaskError)
    queue.fill(buffer, 1)
    queue.wait()
    assert contents(buffer) == [1]


def test_what_is_no_task():
    async def coroutine():
        pass

    queue = wycl.Queue("host")
    for arguments in ((3,), (print, 3)):
        with pytest.raises(TypeError):
            queue.host_task(*arguments)
    queue.host_task(coroutine)
    with pytest.raises(wycl.HostTaskError, match="async"):
        queue.wait()


def test_tasks_that_need_the_gil_block_no_call(device):
    class Noted:
        def __del__(self):
            dropped.append(contents(ints(1)))

    queue, buffer, dropped = wycl.Queue(device, in_order=True), ints(0), []
    calls = [
        queue.wait,
        device.synchronize,
        lambda: contents(buffer),
        lambda: wycl.Buffer(np.ones(1000)),
        lambda: wycl.Queue(device),
        lambda: queue.parallel_for(1, ADD, buffer, 0),
    ]
    for call in calls * 20:
        queue.host_task(lambda x, kept=Noted(): np.add(x, 1, out=x), buffer)  # noqa: B008
        call()
    queue.wait()
    assert (contents(buffer), len(dropped)) == ([120], 120)
