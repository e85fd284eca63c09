"""The file from which an interrupted training run resumes."""

import io
import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn
from torch.optim import Optimizer

from unshade.errors import InputError
from unshade.utils.files import write_atomically


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    configuration: dict[str, object]
    module: nn.Module
    optimisers: Sequence[Optimizer]

    def save(self, step: int, seconds: float) -> None:
        """Store the weights and optimiser state after `step` steps and `seconds` of training."""
        state = {
            "configuration": self.configuration,
            "step": step,
            "seconds": seconds,
            "module": self.module.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
        }
        torch.save(state, file := io.BytesIO())
        write_atomically(self.path, file.getvalue())

    def restore(self) -> tuple[int, float]:
        """Load what `save` stored, and return its step and seconds: zeros if there is no file.

        Raises:
            InputError: The file is from a run with another configuration.
        """
        if not self.path.exists():
            return 0, 0.0
        advice = "Delete it to start again, or choose another --output."
        try:
            with self.path.open("rb") as file:
                state = torch.load(file, next(self.module.parameters()).device, weights_only=True)
            stored = state["configuration"]
        except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, ValueError):
            raise InputError(f"{self.path} is not a checkpoint of this version. {advice}") from None
        if changed := [
            key for key, value in self.configuration.items() if stored.get(key) != value
        ]:
            raise InputError(
                f"{self.path} is from a run that differs in {', '.join(changed)}. {advice}"
            )
        self.module.load_state_dict(state["module"])
        for optimiser, optimiser_state in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(optimiser_state)
        return state["step"], state["seconds"]
