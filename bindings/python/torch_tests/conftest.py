import os

import pytest
import torch

import wycl.torch

os.environ["WYCL_TORCH_FALLBACK"] = "error"
pytest.register_assert_rewrite("torch_support")


def pytest_addoption(parser):
    parser.addoption("--device", help="filters of the devices to test, with commas (default: all)")


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        filters, listed = metafunc.config.getoption("--device"), wycl.devices()
        chosen = [wycl.Device(one) for one in filters.split(",")] if filters else listed
        if os.environ.get("CI") and not filters and "WYCL_DEVICE_SELECTOR" not in os.environ:
            assert any(device.backend != "host" for device in chosen), "CI needs a driver"
        devices = [torch.device("wycl", listed.index(device)) for device in chosen]
        metafunc.parametrize("device", devices, ids=[one.filter_string for one in chosen])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(2024)
