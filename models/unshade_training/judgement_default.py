"""How the default model is fine-tuned on judgements."""

import copy
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from unshade.datasets.judgements import DARKER, SAME
from unshade.solver.preprocess import WorkingPhoto
from unshade_models.backbone import Backbone
from unshade_models.decoder import Decoder, Prediction, normalise_exposure
from unshade_models.default import DefaultAnalysis
from unshade_models.downloads import fetch_backbone
from unshade_models.image_ops import compute_gradients
from unshade_training.judgement_data import PhotoSampler
from unshade_training.loop import Schedule
from unshade_training.losses import compute_surface_losses

PAIRS_PER_PHOTO = 512
MARGIN = 0.25  # in log reflectance, well clear of the 10% at which scoring sees a difference
LEVEL_DRIFT_WEIGHT, TEXTURE_DRIFT_WEIGHT = 0.5, 5.0


class DefaultInputs(NamedTuple):
    exposed: Tensor
    tokens: Tensor
    initial: Prediction
    """The starting model's prediction."""


class DefaultLearner:
    """Teaches both the comparisons and the unary. Judgements say nothing of texture, colour or
    overall scale, so the unary and the surface are also held near the starting model's."""

    title = "the default model"
    weight_decay = 0.0
    pool_size = 32
    schedule = Schedule(steps=6000, batch=4, rate=0.0001)

    def __init__(self, module: Decoder, device: torch.device) -> None:
        # Without dropout, only learning moves the estimate away from the starting model's.
        self.module, self.device = module.to(device).eval(), device
        self.architecture, self._start = module.architecture, copy.deepcopy(self.module)
        published = load_file(fetch_backbone(), str(device))
        self._backbone = Backbone(published, adapters=module.adapters)

    def prepare_inputs(self, photo: WorkingPhoto) -> DefaultInputs:
        exposed = normalise_exposure(photo.linear)[None]
        tokens = self._backbone(exposed, self.module.token_count)
        return DefaultInputs(exposed, tokens, self._start(exposed, tokens))

    def compute_gradients(
        self, sample_photo: PhotoSampler[DefaultInputs], rng: np.random.Generator, batch_size: int
    ) -> float:
        total = 0.0
        for photo in (sample_photo(rng) for _ in range(batch_size)):
            loss = (
                self._compute_loss(photo.inputs, *photo.sample_pairs(rng, PAIRS_PER_PHOTO))
                / batch_size
            )
            loss.backward()
            total += loss.item()
        return total

    def _compute_loss(self, inputs: DefaultInputs, positions: Tensor, relations: Tensor) -> Tensor:
        prediction = self.module(inputs.exposed, inputs.tokens)
        estimate, features = prediction.reflectance[0], prediction.features[0]
        analysis = DefaultAnalysis(estimate, features)
        first, second = (analysis.describe(side)[:, None] for side in positions.unbind(1))
        compared = functional.nll_loss(
            torch.log(analysis.compare(first, second)[:, 0, 0] + 1e-3), relations
        )
        step = estimate[:, positions[..., 1], positions[..., 0]].logsumexp(0).diff()[:, 0]
        rise = step.where(relations == DARKER, -step)
        ordered = step.abs().where(relations == SAME, (MARGIN - rise).relu()).mean()
        drift = estimate - inputs.initial.reflectance[0]
        texture = torch.stack(compute_gradients(drift)).abs().mean()
        regulariser = LEVEL_DRIFT_WEIGHT * drift.square().mean() + TEXTURE_DRIFT_WEIGHT * texture
        loss: Tensor = compared + ordered + regulariser
        if prediction.surface and inputs.initial.surface:
            terms = compute_surface_losses(
                prediction.surface, inputs.initial.surface, inputs.exposed
            )
            loss = loss + sum(terms.values())
        return loss
