"""Queues and events. Work is held by user events, and never timed."""

import threading

import pytest
from runtime_support import ADD, contents, ints

import wycl
import wycl.tensor as xp


def fail():
    raise ValueError


def test_que_02_a_held_command_delays_only_its_dependents(device):
    queue, gate, first, second = wycl.Queue(device), wycl.UserEvent(), ints(0), ints(0)
    held = queue.fill(first, 1, depends_on=gate)
    dependent = queue.parallel_for(1, ADD, first, 1)
    queue.fill(second, 2).wait()
    assert (held.get_wait_list(), dependent.get_wait_list()) == ([gate], [held])
    assert not queue.is_empty
    with pytest.raises(wycl.TimeoutError):
        dependent.wait(0.001)
    gate.signal()
    gate.fail()
    wycl.Event.wait_for([held, dependent, wycl.Event()])
    assert queue.is_empty and dependent.execution_status == "complete"
    assert contents(first) == [2]


def test_que_03_in_order(device):
    queue, gate, order = wycl.Queue(device, property="in_order"), wycl.UserEvent(), []
    for index in range(20):
        queue.host_task(lambda index=index: order.append(index), depends_on=[gate][index:])
    assert queue.is_in_order and order == []
    gate.signal()
    queue.wait()
    assert order == list(range(20))


def test_que_04_barriers(device):
    queue, gate = wycl.Queue(device), wycl.UserEvent()
    held = queue.fill(ints(0), 1, depends_on=gate)
    queue.barrier(depends_on=wycl.Event()).wait()
    barrier = queue.submit_barrier([wycl.Event()])
    later = queue.fill(ints(0), 1)
    assert held in barrier.get_wait_list() and later.get_wait_list() == [barrier]
    gate.signal()
    queue.barrier().wait()
    assert later.status == "complete"


def test_que_06_each_error_is_delivered_once(device):
    queue = wycl.Queue(device)
    for _ in range(3):
        queue.host_task(fail)
    with pytest.raises(wycl.HostTaskError) as caught:
        queue.wait()
    assert [error.code for error in caught.value.others] == ["HostTask"] * 2
    queue.throw_asynchronous()

    own, shared = [], []
    context = wycl.Context([device], error_handler=shared.append)
    for handler in (own.append, None):
        queue = wycl.Queue(device, context=context, error_handler=handler)
        queue.host_task(fail)
        queue.wait()
        queue.wait()
    assert [type(error) for error in own] == [type(error) for error in shared]
    assert len(own) == 1 and queue.context == context


def test_a_queue_dropped_by_an_exception_delivers_its_errors():
    def failed_queue():
        queue = wycl.Queue("host", error_handler=lambda error: errors.append(error))
        with pytest.raises(wycl.HostTaskError):
            queue.host_task(fail).wait()
        return queue

    errors = []
    with pytest.raises(KeyError):
        print(failed_queue(), {}["missing"])
    assert len(errors) == 1


def test_evt_06_user_events_fail():
    queue, failed, dropped = wycl.Queue("host"), wycl.UserEvent(), wycl.UserEvent()
    events = [queue.fill(ints(0), 1, depends_on=gate) for gate in [failed, dropped]]
    failed.fail("on purpose")
    del dropped
    for event, reason in zip(events, ["on purpose", "dropped"], strict=True):
        with pytest.raises(wycl.DependencyFailedError, match=reason) as caught:
            event.wait()
        assert isinstance(caught.value.__cause__, wycl.CancelledError)
    with pytest.raises(wycl.DependencyFailedError):
        queue.wait()


def test_evt_04_profiling(device):
    with pytest.raises(wycl.InvalidError, match="profiling"):
        wycl.Queue(device).barrier().profile()
    if not device.has("profiling"):
        with pytest.raises(wycl.FeatureNotSupportedError):
            wycl.Queue(device, profiling=True)
        return
    queue, buffer = wycl.Queue(device, property=["enable_profiling"]), ints(0)
    with wycl.SyclTimer(time_scale=1e9)(queue) as timer:
        events = [queue.parallel_for(1, ADD, buffer, 1) for _ in range(2)]
    first, second = (event.profile() for event in events)
    assert first.submit <= first.start <= first.end <= second.start <= second.end
    assert events[1].profiling_info_end == second.end
    once = timer.dt
    assert once.device_dt >= second.end - first.start - 1
    with timer(queue):
        queue.fill(buffer, 0)
    assert timer.dt.host_dt > once.host_dt and timer.dt.device_dt >= once.device_dt


def test_synchronize_covers_every_queue_of_the_device(device):
    queues = [wycl.Queue(device) for _ in range(20)]
    queues.append(xp.asarray([1], device=device).sycl_queue)
    gate = wycl.UserEvent()
    events = [queue.barrier(depends_on=gate) for queue in queues]
    for queue in queues[-2:]:
        queue.host_task(fail)
    threading.Timer(0.01, gate.signal).start()
    with pytest.raises(wycl.HostTaskError) as caught:
        device.synchronize()
    assert len(caught.value.others) == 1
    assert {event.status for event in events} == {"complete"}


def test_threads_share_a_queue_and_a_buffer(device):
    def work():
        for _ in range(50):
            queue.parallel_for(1, ADD, buffer, 1)
            with buffer.host_access() as view:
                view += 1

    queue, buffer = wycl.Queue(device), ints(0)
    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert contents(buffer) == [400]


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"property": "fast"}, ValueError),
        ({"property": 3}, TypeError),
        ({"error_handler": 3}, TypeError),
        ({"context": "host"}, TypeError),
    ],
)
def test_bad_queue_options(options, error):
    with pytest.raises(error):
        wycl.Queue("host", **options)
