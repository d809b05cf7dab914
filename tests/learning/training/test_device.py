import logging
import os
import subprocess
import sys

import pytest
import torch
from torch import nn

import gpu_check
import tiny_models
from fake_gpu import WORK, fake_gpu
from uqflow.core.errors import UqflowError
from uqflow.learning.catalog import NETWORKS
from uqflow.learning.sampling.engines import sample_pyro
from uqflow.learning.sampling.last_layer import LastLayer, whiten
from uqflow.learning.training import device, loop
from uqflow.learning.training.device import claim_process, move, resolve_device
from uqflow.learning.training.fit import fit

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch sees no CUDA GPU")
OLD_CARD = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture(autouse=True)
def switches_restored(monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    deterministic, cudnn = torch.are_deterministic_algorithms_enabled(), torch.backends.cudnn
    before = cudnn.enabled, cudnn.allow_tf32
    yield
    cudnn.enabled, cudnn.allow_tf32 = before
    torch.set_flush_denormal(False)
    if torch.are_deterministic_algorithms_enabled() != deterministic:
        torch.use_deterministic_algorithms(deterministic)


@pytest.fixture
def card(monkeypatch):
    """One that torch lists as available, and whose kernels raise `card.fault` if it is set."""

    def ones(*shape, device):
        if ones.fault:
            raise RuntimeError(f"{ones.fault}\nAdvice on debugging")
        return torch.full(shape, 1.0)

    ones.fault = None
    monkeypatch.setattr(device, "take_gpu", lambda: (2, None))
    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "set_device", lambda gpu: None)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda gpu: "a GPU")
    return ones


@pytest.mark.parametrize(
    ("asked", "given"), [("auto", "cuda:2"), ("cuda", "cuda:2"), ("cpu", "cpu")]
)
def test_a_gpu_is_used_unless_the_cpu_is_asked_for(card, asked, given):
    assert resolve_device(asked) == torch.device(given)


def test_auto_warns_and_takes_the_cpu_when_kernels_fail(card, caplog):
    card.fault = OLD_CARD
    assert resolve_device("auto").type == "cpu"
    (record,) = caplog.records
    assert record.levelno == logging.WARNING
    assert f"using the CPU. torch says: {OLD_CARD}. If the card" in record.message


def test_cuda_is_an_error_when_kernels_fail(card):
    card.fault = OLD_CARD
    with pytest.raises(UqflowError, match=f"no GPU here that works: {OLD_CARD}.*gpus=1"):
        resolve_device("cuda")


@pytest.mark.skipif(torch.cuda.is_available(), reason="torch sees a CUDA GPU")
def test_cuda_is_an_error_on_this_machine():
    with pytest.raises(UqflowError, match="no GPU here that works"):
        resolve_device("cuda")


def test_a_gpu_job_switches_tf32_off(card, monkeypatch):
    monkeypatch.setattr(torch, "use_deterministic_algorithms", lambda *given, **named: None)
    assert torch.backends.cudnn.allow_tf32
    claim_process("cuda")
    assert not torch.backends.cudnn.allow_tf32
    assert torch.backends.cudnn.conv.fp32_precision != "tf32"


def test_jobs_take_a_gpu_each_then_share_evenly_and_free_them(monkeypatch, tmp_path):
    def take(visible):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(visible.split(",")))
        return device.take_gpu.__wrapped__()

    monkeypatch.setattr(device.tempfile, "gettempdir", lambda: tmp_path)
    jobs = [take("4,5,6") for _ in range(5)]
    assert [index for index, _ in jobs] == [0, 1, 2, 0, 1]
    # Another run knows GPU 6 by another index, and a scheduler's single GPU needs no lock.
    assert take("6,7")[0] == 1
    assert take("4") == (0, None)

    lock = jobs[1][1]
    lock.release()
    script = "import filelock, sys; lock = filelock.FileLock(sys.argv[1]); lock.acquire(); input(1)"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, lock.lock_file], **pipes) as other:
        other.stdout.read(1)
        assert take("4,5,6")[0] == 2
        other.kill()
    assert take("4,5,6")[0] == 1


def test_only_a_recurrent_network_on_a_device_switches_cudnn_off():
    move(nn.LSTM(2, 2), torch.device("cpu"))
    move(nn.Conv1d(2, 2, 1), torch.device("meta"))
    assert torch.backends.cudnn.enabled
    move(nn.Sequential(nn.GRU(2, 2)), torch.device("meta"))
    assert not torch.backends.cudnn.enabled


def work_of_a_step(method, monkeypatch):
    """On the fake device: what four more steps add to a fit that checks its loss once."""
    monkeypatch.setattr(loop, "CHECKS", 1)
    totals = []
    for steps in (1, 5):
        with fake_gpu() as gpu:
            data = tiny_models.training_data(device=gpu)
            recipe = tiny_models.recipe(method, NETWORKS[method].brief_options, steps=steps)
            WORK.clear()
            fit(recipe, tiny_models.shape(), data, seed=0)
        totals.append(WORK.copy())
    return {name: (totals[1][name] - totals[0][name]) / 4 for name in ("calls", "waits")}


def test_the_fake_device_counts_what_waits():
    with fake_gpu() as gpu:
        x = torch.ones(3, device=gpu)
        WORK.clear()
        (x + 1).view(1, 3)
        assert (WORK["calls"], WORK["waits"]) == (1, 0)
        x[0].item(), x.cpu(), torch.ones(3).to(gpu), x[x > 0]
        assert WORK["waits"] == 4


@pytest.mark.parametrize("method", ["cdn", "mnf", "vmg", "vi", "mcd", "ensemble", "dpn", "map"])
def test_a_training_step_never_waits_for_the_device(method, monkeypatch):
    work = work_of_a_step(method, monkeypatch)
    assert work["waits"] == 0
    assert work["calls"] > 0


def test_a_cdn_step_queues_at_most_200_operations(monkeypatch):
    assert work_of_a_step("cdn", monkeypatch)["calls"] <= 200


def test_an_e_step_waits_twice_for_each_gradient_and_draws_what_a_cpu_does(monkeypatch):
    gradients, potential = [], LastLayer.potential
    x, y = tiny_models.examples(dtype=torch.float64)

    def chain_on(device):
        layer = LastLayer(x.to(device), torch.eye(3).double()[y].to(device), None, 1.0)
        whitening = whiten(layer)
        gradients.clear()
        WORK.clear()
        return sample_pyro(layer, whitening, warmup=4, draws=4, seed=0).draws

    monkeypatch.setattr(LastLayer, "potential", lambda *a: gradients.append(1) or potential(*a))
    with fake_gpu() as gpu:
        draws = chain_on(gpu)
        # The start and the finished chain cross once each.
        assert WORK["waits"] == 2 * len(gradients) + 2
        assert WORK["calls"] <= 42 * len(gradients)
        draws = draws.cpu()
    torch.testing.assert_close(draws, chain_on("cpu"))


@needs_cuda
def test_an_lstm_has_a_gradient_in_evaluation_mode_on_a_gpu():
    gpu = claim_process("cuda")
    lstm, x = move(nn.LSTM(3, 4).eval(), gpu), torch.ones(5, 2, 3, device=gpu, requires_grad=True)
    assert torch.autograd.grad(lstm(x)[0].sum(), x)[0].any()


@needs_cuda
def test_a_convolution_keeps_single_precision_on_a_gpu():
    gpu, source = claim_process("cuda"), tiny_models.noise()
    x, kernel = source.normal(16, 64, 32, 32), source.normal(64, 64, 3, 3) / 24
    there = torch.conv2d(x.float().to(gpu), kernel.float().to(gpu))
    torch.testing.assert_close(there.cpu().double(), torch.conv2d(x, kernel), rtol=0, atol=1e-4)


def test_the_gpu_check_reports_each_stage_and_fails_if_one_does(card, monkeypatch, tmp_path):
    stages = {
        "First": (60, ["-c", "print('all well')"]),
        "Second": (60, ["-c", "raise SystemExit('it broke')"]),
        "Third": (0.2, ["-c", "import time; time.sleep(60)"]),
    }
    monkeypatch.setattr(gpu_check, "STAGES", stages)
    assert gpu_check.check(report := tmp_path / "report.md") == 1
    for part in (
        "a GPU",
        "First: passed",
        "all well",
        "Second: failed",
        "it broke",
        "Third: stopped",
    ):
        assert part in report.read_text()

    card.fault = OLD_CARD
    assert gpu_check.check(tmp_path / "unwritten.md") == 1
    assert not (tmp_path / "unwritten.md").exists()
