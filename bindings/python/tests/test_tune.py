"""`python -m wycl tune` at a terminal."""

import contextlib
import os
import subprocess
import sys

import pytest

import wycl


def test_tune_shows_its_progress_and_stores_the_winner(tmp_path):
    pty = pytest.importorskip("pty")
    devices = [device for device in wycl.devices() if device.backend != "host"]
    if not devices:
        assert not os.environ.get("CI"), "CI needs a driver"
        pytest.skip("no driver")
    screen, terminal = pty.openpty()
    options = ["--only=fill", "--elements=5000", f"--device={devices[0].filter_string}"]
    with subprocess.Popen(
        [sys.executable, "-m", "wycl", "tune", *options],
        env={**os.environ, "WYCL_CACHE_DIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        stderr=terminal,
    ) as process:
        os.close(terminal)
        shown = b""
        # Linux reports the end of a terminal as an error.
        with contextlib.suppress(OSError), open(screen, "rb", buffering=0) as reader:
            while piece := reader.read(4096):
                shown += piece
        printed = process.stdout.read()
    (file,) = tmp_path.iterdir()
    assert process.returncode == 0 and os.fsencode(file) in printed
    assert b"[------" in shown and b"[######" in shown and b"] 1/" in shown
    assert '"fill"' in file.read_text()
