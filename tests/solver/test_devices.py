from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from unshade.errors import InputError
from unshade.images.colour import to_linear
from unshade.solver.transfer import TensorBackend
from unshade.utils.devices import choose_device, get_matrix_precision


@pytest.fixture
def outdated_driver(monkeypatch):
    def fail_initialisation():
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 11040).")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "init", fail_initialisation)


@pytest.mark.usefixtures("outdated_driver")
def test_choose_device_logs_outdated_driver_and_returns_cpu(caplog):
    assert choose_device(None) == torch.device("cpu")
    assert "too old" in caplog.text


@pytest.mark.usefixtures("outdated_driver")
@pytest.mark.parametrize("index", ["", ":0"])
def test_choose_device_rejects_requested_gpu_with_outdated_driver(index):
    with pytest.raises(InputError, match="driver on your system is too old"):
        choose_device("cuda" + index)


def test_choose_device_rejects_unknown_name():
    with pytest.raises(InputError, match="no device 'tpu'"):
        choose_device("tpu")


def test_matrix_precision_is_half_on_gpu():
    assert get_matrix_precision(torch.device("cuda")) == torch.float16


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_linear_strips_match_host_decoding(dtype, device):
    high = 2 if dtype is np.float32 else np.iinfo(dtype).max + 1
    pixels = np.random.default_rng(0).uniform(0, high, (300, 301, 3)).astype(dtype)[::-1]
    backend = TensorBackend(device)
    strips = list(backend.map_rows(lambda rows: backend.to_strip(pixels[rows]), (301, 300)))
    np.testing.assert_array_equal(torch.cat(strips, 1).permute(1, 2, 0).cpu(), to_linear(pixels))


def test_strip_threads_run_operations_serially_without_affecting_other_threads():
    expected = torch.get_num_threads()
    backend = TensorBackend(torch.device("cpu"))
    assert set(backend.map_rows(lambda _: torch.get_num_threads(), (1 << 16, 20))) == {1}
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(torch.get_num_threads).result() == torch.get_num_threads() == expected
