import os

import numpy as np
import pytest

import wycl

# SciPy reads this as it is imported.
os.environ["SCIPY_ARRAY_API"] = "1"
pytest.register_assert_rewrite("support")


def pytest_addoption(parser):
    parser.addoption("--device", help="filters of the devices to test, with commas (default: all)")


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        filters = metafunc.config.getoption("--device")
        devices = [wycl.Device(one) for one in filters.split(",")] if filters else wycl.devices()
        if os.environ.get("CI") and not filters and "WYCL_DEVICE_SELECTOR" not in os.environ:
            assert any(device.backend != "host" for device in devices), "CI needs a driver"
        metafunc.parametrize("device", devices, ids=str, scope="session")


@pytest.fixture
def rng():
    return np.random.default_rng(2024)
