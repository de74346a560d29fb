"""Events, host accessors and arrays in asyncio."""

import asyncio
import gc
import os
import threading

import numpy as np
import pytest
from runtime_support import ADD, contents, ints
from support import run_python

import wycl
import wycl._awaiting
import wycl.tensor as xp


@pytest.fixture(autouse=True)
def only_wakers_end_waits(monkeypatch):
    monkeypatch.setattr(wycl._awaiting, "_LONGEST_SLEEP", 1e6)


def run(main):
    return asyncio.run(asyncio.wait_for(main, 120))


async def turns():
    for _ in range(10):
        await asyncio.sleep(0)


def held_fill(device, buffer, value):
    """A fill that waits for the first result."""
    gate = wycl.UserEvent()
    return gate, wycl.Queue(device).fill(buffer, value, depends_on=gate)


async def ended(event):
    await event


async def add_on_host(buffer, term, **options):
    async with buffer.host_access(**options) as array:
        await turns()
        array += term


def test_the_loop_goes_on_while_waits_are_pending(device):
    async def main():
        x = xp.zeros(3, dtype=xp.int32, device=device)
        buffer = wycl.Buffer.from_tensor(x)
        gate, event = held_fill(device, buffer, 5)
        before = asyncio.create_task(xp.asnumpy_async(x))
        tasks = [before, *map(asyncio.create_task, [ended(event), add_on_host(buffer, 10)])]
        await turns()
        x *= 2
        assert not any(task.done() for task in tasks)
        threading.Thread(target=gate.signal).start()
        after = await xp.asnumpy_async(x)
        await asyncio.gather(*tasks)
        return before.result().tolist(), after.tolist()

    assert run(main()) == ([5] * 3, [30] * 3)


def test_many_tasks_on_several_loops_take_turns(device):
    buffer, queue = ints(0), wycl.Queue(device)

    async def work():
        await queue.parallel_for(1, ADD, buffer.read_write(), np.int32(1))
        await add_on_host(buffer, 1000)

    async def main():
        await asyncio.gather(*(work() for _ in range(50)))

    threads = [threading.Thread(target=run, args=(main(),)) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert contents(buffer) == [150_150]


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "float16", "float32", "complex64"])
def test_an_awaited_array_equals_numpy(device, dtype):
    values = (np.arange(24).reshape(2, 3, 4) % 5).astype(dtype)
    x = xp.asarray(values, device=device)

    async def main():
        for index in [..., 1, (1, 2, 3), np.s_[:, ::-1, 1::2], np.s_[:, :0]]:
            found = await xp.asnumpy_async(x[index])
            np.testing.assert_array_equal(found, values[index], strict=True)
            assert found.flags.writeable and found.flags.aligned and type(found) is np.ndarray

    run(main())


def test_an_awaited_array_is_a_copy_that_lasts():
    x = xp.asarray([1.5, -2.0, 256.0], device="host")
    widened = run(xp.asnumpy_async(xp.astype(x, xp.bfloat16)))
    np.testing.assert_array_equal(widened, np.float32([1.5, -2.0, 256.0]), strict=True)
    part = run(xp.asnumpy_async(x))[1:]
    gc.collect()
    part[0] = 7
    assert (part.tolist(), xp.asnumpy(x).tolist()) == ([7, 256], [1.5, -2, 256])
    with pytest.raises(TypeError, match="wycl array"):
        xp.asnumpy_async([1])


def test_failures_are_raised_at_the_await(device):
    async def main():
        x = xp.zeros(1, dtype=xp.int32, device=device)
        buffer = wycl.Buffer.from_tensor(x)
        gate, event = held_fill(device, buffer, 1)
        asyncio.get_running_loop().call_soon(gate.fail, "on purpose")
        waits = [event, add_on_host(buffer, 1), xp.asnumpy_async(x)]
        for error in await asyncio.gather(*waits, return_exceptions=True):
            assert isinstance(error, wycl.DependencyFailedError) and "on purpose" in str(error)
        await add_on_host(buffer, 3, mode="write", no_init=True)
        assert contents(buffer) == [3]

    run(main())


@pytest.mark.parametrize("has_turn", [False, True])
def test_a_cancelled_wait_holds_nothing_and_cancels_no_command(device, has_turn):
    async def main():
        x = xp.zeros(1, dtype=xp.int32, device=device)
        buffer = wycl.Buffer.from_tensor(x)
        gate, event = held_fill(device, buffer, 1)
        discarding = add_on_host(buffer, 50, mode="write", no_init=True)
        tasks = list(map(asyncio.create_task, [ended(event), xp.asnumpy_async(x), discarding]))
        await turns()
        later = wycl.Queue(device).parallel_for(1, ADD, buffer.read_write(), np.int32(1))
        if has_turn:
            gate.signal()
            event.wait()
        for task in tasks:
            task.cancel()
        outcomes = await asyncio.gather(*tasks, return_exceptions=True)
        assert all(isinstance(outcome, asyncio.CancelledError) for outcome in outcomes)
        gate.signal()
        later.wait()
        assert contents(buffer) == [2]

    run(main())


def test_a_block_that_is_cancelled_ends_its_access():
    async def main():
        buffer, entered = ints(0), asyncio.Event()

        async def hold():
            async with buffer.host_access() as array:
                array[0] = 1
                entered.set()
                await asyncio.Event().wait()

        task = asyncio.create_task(hold())
        await entered.wait()
        # A blocking wait would keep the loop from ever ending that block.
        with pytest.raises(wycl.WouldDeadlockError):
            contents(buffer)
        task.cancel()
        await asyncio.wait([task])
        assert contents(buffer) == [1]

    run(main())


def test_timeouts_are_those_of_a_plain_with():
    async def main():
        buffer = ints(0)
        gate, event = held_fill("host", buffer, 1)
        for timeout, error in [(0, wycl.NotReadyError), (0.01, wycl.TimeoutError)]:
            with pytest.raises(error):
                await add_on_host(buffer, 100, timeout=timeout)
        gate.signal()
        await event
        for timeout in [0, float("inf")]:
            await add_on_host(buffer, 1, timeout=timeout)
        access = buffer.host_access("read")
        async with access as array:
            assert array.tolist() == [3]
            with pytest.raises(wycl.InvalidError, match="entered already"):
                await access.__aenter__()

    run(main())


@pytest.mark.parametrize("is_woken_first", [False, True])
def test_a_closed_loop_holds_no_command(device, is_woken_first):
    buffer, loop = ints(0), asyncio.new_event_loop()
    loop.set_exception_handler(lambda *_: None)
    gate, event = held_fill(device, buffer, 1)
    loop.create_task(add_on_host(buffer, 100))
    loop.run_until_complete(turns())
    later = wycl.Queue(device).parallel_for(1, ADD, buffer.read_write(), np.int32(1))
    if is_woken_first:
        woken, schedule = threading.Event(), loop.call_soon_threadsafe
        loop.call_soon_threadsafe = lambda *arguments: (schedule(*arguments), woken.set())
        gate.signal()
        assert woken.wait(120)
    loop.close()
    gate.signal()
    event.wait()
    for _ in range(12_000):
        if is_woken_first:
            # The task is garbage now, and goes with its request.
            gc.collect()
        if later.status == "complete" or threading.Event().wait(0.01):
            break
    assert contents(buffer) == [2]


def test_the_interpreter_exits_with_waits_pending(device):
    assert run_python(f"""
        import asyncio, atexit, threading

        async def last():
            gate = wycl.UserEvent()
            asyncio.get_running_loop().call_soon(gate.signal)
            await gate
            print("awaited at exit")

        # It runs after wycl's own handler.
        atexit.register(lambda: asyncio.run(last()))
        import wycl, wycl.tensor as xp

        queue, never, started = wycl.Queue({device.filter_string!r}), wycl.UserEvent(), threading.Event()
        stuck = wycl.Buffer([1])
        wycl.Queue(queue.device).fill(stuck, 2, depends_on=never)

        async def main():
            waits = [asyncio.ensure_future(wait) for wait in [never, stuck.host_access().__aenter__()]]
            x = xp.zeros(1000, device=queue)
            while True:
                x += 1
                await asyncio.gather(xp.asnumpy_async(x), queue.barrier())
                started.set()

        threading.Thread(target=lambda: asyncio.run(main()), daemon=True).start()
        started.wait()
    """).split() == ["awaited", "at", "exit"]


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_a_forked_child_awaits():
    assert run_python("""
        import asyncio, os, warnings, wycl, wycl._awaiting

        warnings.simplefilter("ignore", DeprecationWarning)
        wycl._awaiting._LONGEST_SLEEP = 1e6

        async def wait(gate):
            asyncio.get_running_loop().call_soon(gate.signal)
            await asyncio.wait_for(gate, 60)

        asyncio.run(wait(wycl.UserEvent()))
        inherited = wycl.UserEvent()
        if os.fork() == 0:
            asyncio.run(wait(wycl.UserEvent()))
            try:
                asyncio.run(wait(inherited))
            except wycl.ForkedError:
                print("told", flush=True)
            os._exit(0)
        os.wait()
    """).split() == ["told"]
