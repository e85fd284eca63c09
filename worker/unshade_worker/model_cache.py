"""What a worker loads once and keeps: its device, its networks and the face dictionary."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import torch

from unshade.errors import ModelError, UnshadeError
from unshade.faces import Dictionary
from unshade.registry import load_model, warm_up
from unshade.solver.network import Network
from unshade.utils.devices import choose_device
from unshade_service.backend.errors import SetupError
from unshade_service.backend.settings import ServerSettings
from unshade_worker.execution import FatalWorkerError


class OutOfGpuMemory(UnshadeError):
    code = "out_of_memory"


class ModelCache:
    def __init__(self, settings: ServerSettings, worker_index: int) -> None:
        self._settings = settings
        self.device = choose_worker_device(settings.device, worker_index)
        self._networks: dict[str, Network] = {}

    def get_network(self, name: str) -> Network:
        if name not in self._networks:
            raise ModelError(f"This worker's UNSHADE_MODELS lacks '{name}', unlike the API's.")
        return self._networks[name]

    @cached_property
    def face_dictionary(self) -> Dictionary:
        if self._settings.face_dictionary is None:
            raise ModelError("This worker has no UNSHADE_FACE_DICTIONARY, unlike the API.")
        return Dictionary.load(self._settings.face_dictionary, self.device)

    def load_all(self) -> dict[str, str]:
        """Load and warm up every model, and return their versions by name.

        A wrong setting or an unusable GPU thus stops the worker before it can fail a job.
        """
        try:
            with self.use_device():
                for name, weights in self._settings.models.items():
                    self._networks[name] = load_model(weights, self.device)
                    warm_up(self._networks[name])
                if self._settings.face_dictionary:
                    _ = self.face_dictionary
        except FatalWorkerError as error:
            reason = str(error.__cause__).partition("\n")[0]
            raise SetupError(
                f"The device {self.device} cannot run the models: {reason}. Update the NVIDIA "
                "driver, or set UNSHADE_DEVICE=cpu."
            ) from None
        return {name: network.version for name, network in self._networks.items()}

    @contextmanager
    def use_device(self) -> Iterator[None]:
        """Select the worker's GPU for this thread, and translate torch's errors in the block."""
        with translate_torch_errors():
            if self.device != "cpu":
                torch.cuda.set_device(self.device)  # or every worker would take memory on GPU 0
            yield


def choose_worker_device(requested: str | None, worker_index: int) -> str:
    """Return the worker's device. Plain `cuda`, the default with a GPU, assigns GPUs in turn."""
    device = str(choose_device(requested))
    return f"cuda:{worker_index % torch.cuda.device_count()}" if device == "cuda" else device


@contextmanager
def translate_torch_errors() -> Iterator[None]:
    """Distinguish errors that fail a job from those after which the CUDA context is unusable."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        traceback.clear_frames(error.__traceback__)  # they hold the job's tensors
        torch.cuda.empty_cache()  # for other workers on this GPU
        raise OutOfGpuMemory(
            "The GPU ran out of memory. Try a smaller image or max_size."
        ) from None
    except RuntimeError as error:
        if "can't allocate memory" in str(error):
            raise MemoryError from error
        if isinstance(error, torch.AcceleratorError) or "CUDA error" in str(error):
            raise FatalWorkerError from error
        raise
