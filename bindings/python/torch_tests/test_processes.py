"""Forks, and tensors that pass between processes."""

import multiprocessing
import os
import threading

import pytest
import torch
from torch.utils.data import DataLoader
from torch_support import fastest_driver

import wycl
from wycl.torch import as_array

pytestmark = [
    pytest.mark.skipif(os.name != "posix", reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*(fork|worker processes)"),
]


def forked(dataset, batch_size, **options):
    return DataLoader(
        dataset, batch_size, num_workers=2, multiprocessing_context="fork", timeout=120, **options
    )


@pytest.fixture
def busy(device):
    """Another thread draws numbers and makes tensors all along."""
    stop = threading.Event()

    def churn():
        while not stop.is_set():
            (torch.rand((), device=device) + 1).item()

    (thread := threading.Thread(target=churn)).start()
    yield
    stop.set()
    thread.join()


def test_workers_on_the_cpu_feed_the_device(device, busy):
    total = torch.zeros((), device=device)
    for _ in range(3):
        for batch in forked(torch.arange(40.0), 8):
            total += batch.to(device).sum()
    assert total.item() == 3 * 780


def test_workers_compute_on_the_device_and_return_its_tensors(device, busy):
    scale = torch.tensor([10.0], device=device)

    def augment(numbers):
        x = torch.tensor(numbers, device=device) * scale
        return x, x[1:], torch.rand(2, device=device), as_array(x).device.filter_string

    wholes, views, noises, names = zip(*forked(range(8), 2, collate_fn=augment), strict=True)
    assert torch.cat(wholes).tolist() == list(range(0, 80, 10))
    assert {x.device for x in wholes + views} == {device}
    assert set(names) == {torch.wycl.get_device(device).filter_string}
    assert len(set(torch.cat(noises).tolist())) == 8
    views[0].zero_()
    assert wholes[0].tolist() == [0, 0]


def test_a_dataset_may_lie_on_the_device(device):
    batches = list(forked(torch.arange(8.0).to(device), 4))
    assert batches[0].device == device and torch.cat(batches).tolist() == list(range(8))


@pytest.mark.parametrize("batch_size", [None, 2])
def test_what_only_the_parents_gpu_holds_is_an_error_in_the_parent(device, batch_size):
    computed = torch.arange(4.0, device=device) + 1
    torch.wycl.synchronize(device)
    if torch.wycl.get_device(device).backend == "host":
        assert sum(x.sum().item() for x in forked(computed, batch_size)) == 10
    else:
        with pytest.raises((RuntimeError, wycl.ForkedError), match="fork"):
            list(forked(computed, batch_size))


def test_a_spawned_process_gets_a_copy():
    device = torch.device(fastest_driver())
    x = torch.arange(4.0, device=device)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        negated = pool.apply_async(torch.neg_, [x]).get(120)
    assert (negated.device, negated.tolist(), x.tolist()) == (device, [0, -1, -2, -3], [0, 1, 2, 3])
