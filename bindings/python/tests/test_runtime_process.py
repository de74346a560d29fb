"""What takes a process of its own: import, signals, exit, fork and the command."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import run_python

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@linux_only
def test_ctx_04_importing_opens_no_driver_and_starts_no_thread():
    assert run_python("""
        import os, numpy
        threads = os.listdir("/proc/self/task")
        import wycl, wycl.tensor
        maps = open("/proc/self/maps").read()
        print(os.listdir("/proc/self/task") == threads, "libvulkan" in maps, "libEGL" in maps)
    """).split() == ["True", "False", "False"]


@posix_only
def test_host_15_ctrl_c_ends_every_wait():
    assert run_python("""
        import os, signal, threading, numpy as np, wycl, wycl.tensor as xp
        signal.signal(signal.SIGINT, signal.default_int_handler)
        queue, gate = wycl.Queue("host", profiling=True), wycl.UserEvent()
        x = xp.asarray([0], device=queue)
        buffer = wycl.Buffer.from_tensor(x)
        event = queue.fill(buffer, 7, depends_on=gate)
        for wait in (
            event.wait, event.profile, queue.wait, queue.device.synchronize, x.item,
            buffer.__array__, buffer.host_access().__enter__, lambda: event.wait(200),
            lambda: wycl.Event.wait_for([event]),
        ):
            try:
                # The timer needs the GIL to send the signal.
                threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGINT)).start()
                wait()
            except KeyboardInterrupt:
                print("interrupted")
        gate.signal()
        queue.wait()
        with buffer.host_access(timeout=0) as view:
            print(view[0])
    """).split() == ["interrupted"] * 9 + ["7"]


def test_exit_runs_the_host_tasks_that_can_end(device):
    assert run_python(f"""
        import time, wycl
        queue, buffer = wycl.Queue("{device}"), wycl.Buffer([1])
        queue.fill(buffer, 2)
        queue.host_task(lambda x: time.sleep(0.05), buffer)
        with queue.record() as graph:
            queue.host_task(lambda x: print(x[0]), buffer)
        graph.replay()
        cycle = [queue, buffer, graph, buffer.host_access(), wycl.UserEvent()]
        cycle.append(cycle)
    """).split() == ["2"]


def test_exit_outlasts_tasks_and_threads_that_never_end():
    assert run_python("""
        import threading, time, wycl

        def forever():
            while True:
                time.sleep(0.0001)

        class Endless:
            def __array__(self, dtype=None, copy=None):
                forever()

        def breed():
            queue.host_task(breed)

        class SlowToGo:
            def __del__(self, sleep=time.sleep):
                sleep(0.3)

        queue, gate = wycl.Queue("host", error_handler=len), wycl.UserEvent()
        queue.host_task(forever)
        queue.host_task(breed)
        queue.host_task(print, depends_on=gate)
        threading.Thread(target=gate.wait, daemon=True).start()
        threading.Thread(target=wycl.Buffer, args=[Endless()], daemon=True).start()
        time.slow = SlowToGo()
        print("done")
    """).split() == ["done"]


@posix_only
def test_a_forked_child_works_or_says_why_not(device):
    assert run_python(f"""
        import os, sys, numpy as np, wycl
        queue, buffer = wycl.Queue("{device}"), wycl.Buffer([1])
        queue.fill(buffer, 2)
        queue.host_task(len, buffer).wait()
        if os.fork() == 0:
            try:
                queue.fill(buffer, 3)
            except wycl.ForkedError:
                print("forked")
            own = wycl.Buffer([4])
            wycl.Queue().host_task(lambda x: np.negative(x, out=x), own)
            print(np.asarray(own)[0])
            sys.exit()
        print(os.wait()[1], np.asarray(buffer)[0])
    """).split() == ["forked", "-4", "0", "2"]


@linux_only
def test_memory_levels_off_when_only_the_queue_is_waited_for():
    grown = run_python("""
        import os, wycl
        queue, buffer = wycl.Queue("host"), wycl.Buffer(shape=(100, 100), dtype="f4")

        def resident_after(rounds):
            for _ in range(rounds):
                for _ in range(100):
                    queue.fill(buffer, 1)
                    queue.host_task(len, buffer.read((0, 0), (1, 1)))
                queue.wait()
            return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

        warm = resident_after(20)
        print(resident_after(200) - warm)
    """)
    assert int(grown) < 2 << 20


def test_the_command():
    def command(*arguments):
        line = [sys.executable, "-m", "wycl", *arguments]
        environment = {**os.environ, "WYCL_DEVICE_SELECTOR": "host"}
        return subprocess.run(
            line, env=environment, capture_output=True, text=True, timeout=300, check=False
        )

    listed = command("devices", "--json")
    assert listed.returncode == 0 and len(json.loads(listed.stdout)["devices"]) == 1
    misused = command("frobnicate")
    assert misused.returncode == 2 and "Usage: wycl" in misused.stderr


def test_the_examples_of_the_manual():
    pages = ["docs/python.md", "docs/arrays.md", "README.md"]
    manual = "".join((Path(__file__).parents[3] / page).read_text("utf-8") for page in pages)
    examples = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    assert run_python("\n".join(examples)).startswith("[ 0  2  4  6  8 10 12 14]")
