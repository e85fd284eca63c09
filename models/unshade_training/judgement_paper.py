"""How the paper's network learns: a softmax loss on pairs of patches (§4.2)."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unshade.evaluation.names import Streams
from unshade.solver.preprocess import WorkingPhoto
from unshade_models.four_stream import (
    FEATURE_COUNT,
    PATCH_SIZE,
    FourStream,
    prepare_inputs,
    run_stream,
)
from unshade_training.judgement_data import PhotoSampler
from unshade_training.loop import Schedule

PAIRS_PER_PHOTO = 8


class PaperInputs(NamedTuple):
    padded: Tensor
    context: Tensor


class PaperLearner:
    architecture = "four-stream"
    weight_decay = 0.002
    pool_size = 256
    schedule = Schedule(steps=100_000, batch=128, rate=0.001, save_every=1000)

    def __init__(self, module: FourStream, streams: Streams, device: torch.device) -> None:
        self.title, self.device = f"the paper's network with streams up to {streams}", device
        self.module, self._streams = module.to(device), streams
        # A stream that is left out gets no input and no weight, and so never gains any.
        columns = self.module.get_parameter("head.0.weight").detach()
        columns[:, 2 * FEATURE_COUNT : 3 * FEATURE_COUNT] *= streams == "global"
        columns[:, 3 * FEATURE_COUNT :] *= streams != "local"

    def prepare_inputs(self, photo: WorkingPhoto) -> PaperInputs:
        padded, context = prepare_inputs(photo.linear, self.module.context_gain)
        return PaperInputs(padded.half(), context)

    def compute_gradients(
        self, sample_photo: PhotoSampler[PaperInputs], rng: np.random.Generator, batch_size: int
    ) -> float:
        photos = [sample_photo(rng) for _ in range(0, batch_size, PAIRS_PER_PHOTO)]
        samples = []
        for photo in photos:
            positions, relations = photo.sample_pairs(rng, PAIRS_PER_PHOTO)
            windows = photo.inputs.padded.unfold(1, PATCH_SIZE, 1).unfold(2, PATCH_SIZE, 1)
            patches = windows.permute(2, 1, 3, 4, 0)[positions[..., 0], positions[..., 1]]
            coordinates = positions / positions.new_tensor(windows.shape[2:0:-1])
            samples.append((patches, coordinates.flatten(1), relations))
        patches, coordinates, relations = (
            torch.cat(part)[:batch_size] for part in zip(*samples, strict=True)
        )

        context = coordinates.new_zeros(batch_size, FEATURE_COUNT)
        if self._streams == "global":
            scenes = run_stream(
                self.module.context, torch.stack([p.inputs.context for p in photos])
            )
            context = scenes.repeat_interleave(PAIRS_PER_PHOTO, dim=0)[:batch_size]
        first, second = (side.float().permute(0, 3, 1, 2) for side in patches.unbind(1))
        logits = self.module(first, second, context, coordinates * (self._streams != "local"))
        loss = functional.cross_entropy(logits, relations)
        loss.backward()
        return loss.item()
