"""Training either network on judgements in IIW's format (§4.2)."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from unshade.datasets.cases import Case
from unshade.errors import InputError
from unshade.evaluation.names import Streams
from unshade.evaluation.scoring import Scorer, summarise_results
from unshade.registry import get_weights_path, load_model, load_module
from unshade.utils.devices import choose_device
from unshade_models.decoder import Decoder
from unshade_models.four_stream import FourStream
from unshade_training.judgement_data import JudgedPhotoPool, Learner, has_judgements
from unshade_training.judgement_default import DefaultLearner
from unshade_training.judgement_paper import PaperLearner
from unshade_training.loop import Schedule
from unshade_training.splits import hash_files, split_by_scene

RATE_DECAY, RATE_DECAY_STEPS = 0.8, 20_000
DENORMAL_THRESHOLD = 1e-15


def choose_learner(
    start: str | None, streams: Streams | None, seed: int, device: str | None
) -> Learner[Any]:
    """Return the learner for the model `start`, or for the paper's network from scratch."""
    torch.manual_seed(seed)
    module = load_module(get_weights_path(start)) if start else FourStream()
    if not isinstance(module, Decoder):
        return PaperLearner(module, streams or "global", choose_device(device))
    if streams:
        raise InputError(f"--streams is for the paper's network, which {start} is not.")
    return DefaultLearner(module, choose_device(device))


class JudgementTask:
    """Trains `learner`, which was made from the model `start`, on the judgements of `cases`."""

    capturable = False

    def __init__(
        self,
        learner: Learner[Any],
        start: str | None,
        cases: list[Case],
        schedule: Schedule,
        augmented: bool,
    ) -> None:
        self._learner, self._batch_size = learner, schedule.batch
        self.module, self.architecture = learner.module, learner.architecture
        self.configuration: dict[str, object] = {
            "model": learner.title,
            "--from": hash_files([get_weights_path(start)] if start else []),
            "data": hash_files(case.judgements for case in cases),
            "--augment": augmented,
        }
        cases = [case for case in cases if has_judgements(case, augmented)]
        training, self._validation = split_by_scene(cases, lambda case: case.scene)
        self._pool = JudgedPhotoPool(learner, training, schedule.seed, augmented)
        parameters, decay = self.module.parameters(), learner.weight_decay
        self.optimisers = [torch.optim.Adam(parameters, schedule.rate, weight_decay=decay)]

    def get_rate_factor(self, step: int, progress: float) -> float:
        return RATE_DECAY ** (step // RATE_DECAY_STEPS)

    def load_batch(self, step: int, rng: np.random.Generator) -> None:
        self._sample_photo, self._rng = self._pool.get_sampler(step), rng

    def run_step(self) -> dict[str, Tensor]:
        self.module.zero_grad()
        loss = self._learner.compute_gradients(self._sample_photo, self._rng, self._batch_size)
        self.optimisers[0].step()
        with torch.no_grad():
            for parameter in self.module.parameters():  # decay ends in denormals, which are slow
                parameter.masked_fill_(parameter.abs() < DENORMAL_THRESHOLD, 0)
        return {"loss": torch.tensor(loss)}

    def export_weights(self) -> dict[str, Tensor]:
        return self.module.state_dict()

    def validate(self, weights_path: Path) -> dict[str, float]:
        scorer = Scorer(["network"], load_model(weights_path, str(self._learner.device)))
        return summarise_results([scorer(case) for case in self._validation])["network"]
