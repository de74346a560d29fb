"""The programs under examples/pytorch, with no fallback. Without a GPU they run at small sizes."""

import json
import os
import re

import pytest
import torch
from torch_support import EXAMPLES, example, fastest_driver, finish, lacking, require, start

import wycl

HAS_GPU = wycl.Device().is_gpu


def serving(*options, device=None, **environment):
    return start(
        EXAMPLES / "serve.py", "--device", device or fastest_driver(), *options, **environment
    )


def answers(process):
    return [json.loads(line) for line in finish(process)[0].splitlines()]


def test_the_serving_loop_answers_alike_across_losses_and_under_a_memory_limit():
    expected = answers(serving())
    assert len(expected) == 20
    torch.testing.assert_close(expected, answers(serving(device="cpu")), rtol=0, atol=1e-6)
    # The weights take 3 MB.
    both = {
        period: serving("--lose-every", period, WYCL_RECOVER="1", WYCL_MEMORY_LIMIT="4M")
        for period in (3, 7)
    }
    for period, process in both.items():
        out, err = finish(process)
        assert [json.loads(line) for line in out.splitlines()] == expected
        assert err.count("recovering") == 20 // period
        assert 2.8 < float(re.findall(r"at most ([\d.]+) MiB", err)[0]) <= 4


def test_without_recovery_the_serving_loop_ends_with_the_loss():
    process = serving("--lose-every", 3)
    out, err = process.communicate(timeout=600)
    assert process.returncode == 1 and "DeviceLostError" in err and len(out.splitlines()) in (2, 3)


def test_mnist_is_learnt_with_a_progress_bar():
    require("mlxtend", "tqdm")
    small = [] if HAS_GPU else ["--width=4", "--epochs=1"]
    out, err = finish(start(EXAMPLES / "mnist.py", "--device", fastest_driver(), *small))
    assert "63/63" in err and "loss=" in err
    assert float(re.findall(r"([\d.]+)%", out)[-1]) >= (95 if HAS_GPU else 80)


def test_training_steps_match_the_cpu_and_memory_stays_flat():
    require("tqdm")
    mnist, device, losses, usage = example("mnist"), fastest_driver(), {}, []
    batch = torch.randn(4, 1, 28, 28), torch.randint(10, (4,))
    for place in ("cpu", device):
        torch.manual_seed(0)
        # Dropout draws other numbers on each device.
        model = mnist.network(2).eval().to(place)
        optimizer, losses[place] = torch.optim.Adadelta(model.parameters()), []
        for _ in range(30):
            loss = mnist.train_step(model, optimizer, *(x.to(place) for x in batch))
            losses[place].append(loss.item())
            torch.wycl.synchronize(device)
            usage.append(torch.wycl.memory_allocated(device))
    torch.testing.assert_close(losses[device][:5], losses["cpu"][:5], rtol=1e-4, atol=0)
    assert max(usage[-25:]) == min(usage[-25:])


def test_u2net_matches_the_cpu():
    side = 320 if HAS_GPU else 32
    model, image = example("u2net").U2Net().eval(), torch.randn(1, 3, side, side)
    with torch.inference_mode():
        expected = model(image)
        actual = model.to(fastest_driver())(image.to(fastest_driver()))
    torch.testing.assert_close(actual, expected, check_device=False, rtol=1e-4, atol=1e-5)


def on_the_cpu(function, *args):
    try:
        return function("cpu", *args)
    except OSError as error:
        lacking(f"a pretrained model ({error})")


def test_pretrained_resnet18_matches_the_cpu():
    require("timm")
    classify, side = example("pretrained").classify, 224 if HAS_GPU else 64
    expected = on_the_cpu(classify, side)
    torch.testing.assert_close(classify(fastest_driver(), side), expected, rtol=0, atol=1e-3)


def test_distilgpt2_continues_a_text_as_on_the_cpu():
    require("transformers")
    continue_text, prompt = example("pretrained").continue_text, "The graphics card in my laptop"
    expected = on_the_cpu(continue_text, prompt, 6)
    assert continue_text("wycl", prompt, 6) == expected and len(expected) > len(prompt) + 6


def test_an_extension_records_its_kernel_and_a_later_call_reads_the_tensor(device):
    example("custom_op")
    expected = torch.linspace(-1, 1, 1000)
    values = expected.to(device)
    torch.ops.example.smooth_step_(values, 0.8, 2)
    total = torch.ops.example.host_total(values)
    for _ in range(2):
        t = (expected.abs() / 0.8).clamp(0, 1)
        expected = t * t * (3 - 2 * t)
    assert total == pytest.approx(expected.sum().item(), rel=1e-5)
    torch.testing.assert_close(values.cpu(), expected)


def test_the_notebook_runs_in_a_jupyter_kernel():
    require("nbclient", "ipykernel")
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(EXAMPLES / "notebook.ipynb", as_version=4)
    NotebookClient(notebook, timeout=600).execute(env=dict(os.environ))
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    name, shown, loss, agrees = (cell.outputs[-1].data["text/plain"] for cell in code)
    assert name == repr(wycl.Device().name) and "device='wycl:0'" in shown
    assert float(loss) < 0.01 and agrees == "True"
