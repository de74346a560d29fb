"""What takes a process of its own: import, signals, exit, fork and the command."""

import json
import os
import subprocess
import sys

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


@linux_only
def test_triton_keeps_its_own_llvm_beside_that_of_a_driver(tmp_path):
    def build(library, number):
        source = f"int LLVMContextCreate() {{ return {number}; }}"
        source += "int which() { return LLVMContextCreate(); }"
        library.parent.mkdir(parents=True, exist_ok=True)
        command = ["cc", "-shared", "-fPIC", "-fsemantic-interposition", "-xc", "-", "-o", library]
        subprocess.run(command, input=source.encode(), check=True)
        return str(library)

    driver, triton = build(tmp_path / "driver.so", 1), build(tmp_path / "triton/_C/libtriton.so", 2)
    # A namespace package would give way to an installed Triton.
    (tmp_path / "triton/__init__.py").touch()
    code = f"""
        import ctypes, importlib.util, sys
        sys.path.insert(0, {str(tmp_path)!r})
        ctypes.CDLL({driver!r}, ctypes.RTLD_GLOBAL)
        FIRST
        assert importlib.util.find_spec("triton._C.libtriton").origin == {triton!r}
        print(ctypes.CDLL({triton!r}).which())
    """
    found = [int(run_python(code.replace("FIRST", first))) for first in ("", "import wycl")]
    assert found == [1, 2]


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
def test_a_fork_while_another_thread_makes_the_first_array():
    assert run_python("""
        import os, signal, threading, wycl.tensor as xp
        inside, forked = threading.Event(), threading.Event()
        # The table of default queues calls this as it is made.
        os.register_at_fork = lambda **_: inside.is_set() or (inside.set(), forked.wait())
        threading.Thread(target=lambda: xp.ones(1, device="host")).start()
        assert inside.wait(60)
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(int(xp.ones(1, device="host")[0]) + 6)
        forked.set()
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """).split() == ["7"]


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
