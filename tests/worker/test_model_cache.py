from unittest.mock import Mock

import pytest
import torch

from unshade.errors import InputError
from unshade_service.backend.errors import SetupError
from unshade_service.backend.settings import ServerSettings
from unshade_worker import model_cache
from unshade_worker.execution import FatalWorkerError
from unshade_worker.model_cache import OutOfGpuMemory, choose_worker_device, translate_torch_errors


@pytest.mark.parametrize(
    ("requested", "gpus", "devices"),
    [
        (None, 0, ["cpu"] * 3),
        ("cpu", 2, ["cpu"] * 3),
        (None, 2, ["cuda:0", "cuda:1", "cuda:0"]),
        ("cuda", 1, ["cuda:0"] * 3),
        ("cuda:0", 2, ["cuda:0"] * 3),
    ],
)
def test_choose_worker_device_assigns_gpus_in_turn(monkeypatch, requested, gpus, devices):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(torch.cuda, "init", lambda: None)
    assert [choose_worker_device(requested, index) for index in range(3)] == devices


def test_failed_allocation_leaves_device_usable(device):
    expected = OutOfGpuMemory if device.type == "cuda" else MemoryError
    with pytest.raises(expected), translate_torch_errors():
        torch.empty(1 << 58, dtype=torch.uint8, device=device)
    assert torch.ones(3, device=device).sum() == 3


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (torch.OutOfMemoryError("CUDA out of memory."), OutOfGpuMemory),
        (torch.AcceleratorError("an illegal memory access was encountered"), FatalWorkerError),
        (RuntimeError("CUDA error: CUBLAS_STATUS_EXECUTION_FAILED"), FatalWorkerError),
        (RuntimeError("shapes do not match"), RuntimeError),
    ],
)
def test_translate_torch_errors_makes_only_cuda_errors_fatal(error, expected):
    with pytest.raises(expected), translate_torch_errors():
        raise error


def test_model_cache_with_old_driver_uses_cpu_unless_cuda_is_requested(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "init", Mock(side_effect=RuntimeError("driver is too old (1)")))
    models = model_cache.ModelCache(ServerSettings.model_construct(), 0)
    assert (models.device, "driver is too old" in caplog.text) == ("cpu", True)
    with pytest.raises(InputError, match="driver is too old"):
        model_cache.ModelCache(ServerSettings.model_construct(device="cuda"), 0)


def test_load_all_reports_cuda_error_during_warm_up_as_setup_error(monkeypatch):
    error = torch.AcceleratorError("CUDA error: no kernel image is available")
    monkeypatch.setattr(model_cache, "load_model", Mock())
    monkeypatch.setattr(model_cache, "warm_up", Mock(side_effect=error))
    with pytest.raises(SetupError, match=r"no kernel image.*UNSHADE_DEVICE=cpu"):
        model_cache.ModelCache(ServerSettings.model_construct(device="cpu"), 0).load_all()
