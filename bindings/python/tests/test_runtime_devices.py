"""Devices, selectors, errors, and dpctl's names for them."""

import pickle

import pytest
from support import run_python

import wycl

CODES = """Invalid NdRange KernelArgument Build MemoryAllocation FeatureNotSupported
    KernelNotSupported Runtime NoDevice OutOfRange NotReady Timeout WouldDeadlock Cancelled HostTask
    DependencyFailed DeviceLost DataLost Forked"""


def test_every_way_to_name_a_device(device):
    index, queue = wycl.devices().index(device), wycl.Queue(device)
    for selector in (device, queue, str(device), index, str(index), f"dx12:99,{device}"):
        assert {wycl.Device(selector)} == {device}
    assert pickle.loads(pickle.dumps(device)) == device
    assert queue.sycl_device == device and device in queue.sycl_context.get_devices()
    assert queue.context == device.sycl_platform.default_context
    assert wycl.get_device_cached_queue(str(device)) == device.sycl_queue != queue


def test_properties_agree(device, capsys):
    assert device.filter_string.startswith(f"{device.backend}:{device.device_type}:")
    assert device.is_gpu != device.is_cpu
    for aspect in ("fp16", "fp64", "atomic64"):
        has = getattr(device, f"has_aspect_{aspect}")
        assert has == device.has(aspect) == (aspect in device.aspects)
    assert device.max_work_group_size == device.limits["max_work_group_size"] >= 64
    assert device.local_mem_size == device.limits["local_memory_bytes"] >= 16 << 10
    device.print_device_info()
    assert device.name in capsys.readouterr().out


def test_bad_selectors():
    with pytest.raises(wycl.SyclDeviceCreationError, match="host:cpu:0"):
        wycl.Device("gpu:99")
    for selector in ("opencl", "cpu:cpu:cpu:cpu", -1):
        with pytest.raises(wycl.Error):
            wycl.Queue(selector)
    for selector in (1.0, True, b"cpu", ["cpu"]):
        with pytest.raises(TypeError):
            wycl.Device(selector)
    for call in (lambda: wycl.Device().has("fp128"), lambda: wycl.Context([])):
        with pytest.raises(ValueError):
            call()


def test_the_environment_hides_devices_and_aspects():
    code = "import wycl; print(*wycl.devices(), wycl.Device().has_aspect_fp64)"
    printed = run_python(code, WYCL_DEVICE_SELECTOR="host", WYCL_DISABLE_ASPECTS="fp64")
    assert printed.split() == ["host:cpu:0", "False"]


def test_dpctl_lists_and_selects(capsys):
    devices, host = wycl.devices(), wycl.Device("host")
    assert wycl.get_devices() == devices and wycl.get_devices(backend="host") == [host]
    assert wycl.get_num_devices(device_type="gpu") == sum(device.is_gpu for device in devices)
    assert wycl.has_cpu_devices() and wycl.has_gpu_devices() == devices[0].is_gpu
    assert (wycl.select_default_device(), wycl.select_cpu_device()) == (devices[0], host)
    assert {device for one in wycl.get_platforms() for device in one.get_devices()} == set(devices)
    assert wycl.select_device_with_aspects(host.aspects, "gpu") == host
    with pytest.raises(wycl.NoDeviceError):
        wycl.select_device_with_aspects("fp64", ["fp64"])
    with pytest.raises(ValueError, match="vulkan"):
        wycl.get_devices(backend="opencl")
    wycl.lsplatform(2)
    printed = capsys.readouterr().out
    assert all(device.name in printed for device in devices)


@pytest.mark.parametrize("code", CODES.split())
def test_err_01_each_code_has_a_class_that_pickles(code):
    kind = getattr(wycl, f"{code}Error")
    copy = pickle.loads(pickle.dumps(kind("why")))
    assert isinstance(copy, wycl.Error) and kind.__doc__
    assert (type(copy), copy.code, str(copy)) == (kind, code, "why")
