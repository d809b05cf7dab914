import logging

import pytest
import torch

from uqflow.core.errors import UqflowError
from uqflow.learning.training.device import resolve_device


@pytest.fixture
def gpu_present(monkeypatch):
    def pretend(present):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: present)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "a GPU")

    return pretend


@pytest.mark.parametrize(("asked", "given"), [("auto", "cuda"), ("cuda", "cuda"), ("cpu", "cpu")])
def test_a_gpu_is_used_unless_the_cpu_is_asked_for(gpu_present, asked, given):
    gpu_present(True)
    assert resolve_device(asked).type == given


def test_auto_falls_back_to_the_cpu_with_a_log_line(gpu_present, caplog):
    gpu_present(False)
    caplog.set_level(logging.INFO)
    assert resolve_device("auto").type == "cpu"
    assert "No GPU found; using the CPU" in caplog.text


def test_cuda_without_a_gpu_is_an_error(gpu_present):
    gpu_present(False)
    with pytest.raises(UqflowError, match=r"torch sees no GPU.*gpus=1"):
        resolve_device("cuda")
