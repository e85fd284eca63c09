import pytest

from unshade_service.backend.settings import ServerSettings
from unshade_service.launcher import hardware


@pytest.mark.parametrize(
    ("gpu_count", "cpu_count", "overrides", "expected"),
    [
        (0, 16, {}, (1, 1)),
        (1, 2, {}, (1, 1)),
        (1, 16, {}, (4, 4)),
        (1, 128, {}, (4, 8)),
        (8, 16, {}, (8, 4)),
        (1, 16, {"workers": 2, "api_processes": 3}, (2, 3)),
    ],
)
def test_process_counts_follow_hardware(monkeypatch, gpu_count, cpu_count, overrides, expected):
    monkeypatch.setattr(hardware, "count_gpus", lambda device: gpu_count)
    monkeypatch.setattr(hardware, "count_available_cpus", lambda: cpu_count)
    settings = ServerSettings.model_construct(**overrides)
    counts = hardware.choose_worker_count(settings), hardware.choose_api_process_count(settings)
    assert counts == expected


def test_count_gpus_agrees_with_torch(device):
    import torch

    expected = torch.cuda.device_count() if device.type == "cuda" else 0
    assert hardware.count_gpus(device.type) == expected
