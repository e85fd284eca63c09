"""Training the default model on images with true albedo."""

import copy
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from unshade.errors import InputError
from unshade.registry import get_weights_path, load_module
from unshade.utils.devices import choose_device, get_matrix_precision
from unshade_models.backbone import Backbone
from unshade_models.decoder import Decoder, Prediction, SurfaceDecoder, normalise_exposure
from unshade_models.downloads import fetch_backbone
from unshade_training.batches import BatchSource, TrainingBatch
from unshade_training.loop import Schedule
from unshade_training.losses import (
    compute_reflectance_losses,
    compute_surface_losses,
    find_highlights,
    get_true_surface,
)
from unshade_training.muon import Muon
from unshade_training.pairs import PairSource
from unshade_training.splits import hash_files
from unshade_training.views import ViewSource, list_views

FROM_SCRATCH_SCHEDULE = Schedule(steps=6000, batch=3, rate=0.002)
FINE_TUNING_SCHEDULE = Schedule(steps=6000, batch=3, rate=0.0005)
WARM_UP_FRACTION, MAX_WARM_UP_STEPS = 0.02, 300
DECAY_FRACTION = 0.7  # of the run, over which the learning rate falls linearly to zero
ADAPTER_RATE_RATIO = 0.07
MIN_MUON_ROWS = 16  # narrower layers are outputs, which take Adam steps
MAX_GRADIENT_NORM = 2.0


class DenseTask:
    """Trains on the rendered views in `directory` or, if it has none, on its photo–albedo pairs.

    Views add a surface head to a model that has none. Pairs have no geometry, so on them the
    adapters stay frozen, and a surface head imitates the starting model.
    """

    def __init__(
        self, directory: Path, start: str | None, schedule: Schedule, device_name: str | None
    ) -> None:
        device = self._device = choose_device(device_name)
        source_type = ViewSource if list_views(directory) else PairSource
        self._source: BatchSource = source_type(directory, schedule.batch, device)
        has_geometry = self._source.has_geometry
        torch.manual_seed(schedule.seed)
        module = load_module(get_weights_path(start)) if start else Decoder()
        if not isinstance(module, Decoder):
            raise InputError(
                f"{start} learns from judgements, not from albedo. Use --from default."
            )
        if has_geometry and not isinstance(module, SurfaceDecoder):
            trunk, module = module.state_dict(), SurfaceDecoder()
            module.load_state_dict(trunk, strict=False)
        self.module = module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.architecture = module.architecture
        self.configuration: dict[str, object] = {
            "model": module.architecture,
            "--from": hash_files([get_weights_path(start)] if start else []),
            "data": self._source.digest,
        }
        self.capturable = has_geometry and device.type == "cuda"
        self._teacher = None if has_geometry else copy.deepcopy(module).eval()
        self._adapters = module.adapters if has_geometry else None
        self._backbone = Backbone(
            load_file(fetch_backbone(), str(device)),
            adapters=None if has_geometry else module.adapters,
        )
        self.optimisers = self._create_optimisers(schedule.rate)
        self._warm_up_steps = min(MAX_WARM_UP_STEPS, 1 + WARM_UP_FRACTION * schedule.steps)
        self._compute_losses = torch.compile(self._compute_loss_terms, disable=not self.capturable)
        if self.capturable:
            self._compile_networks()

    def get_rate_factor(self, step: int, progress: float) -> float:
        return min(1, (step + 1) / self._warm_up_steps, (1 - progress) / DECAY_FRACTION)

    def load_batch(self, step: int, rng: np.random.Generator) -> None:
        self._source.load_views(step, rng)

    def run_step(self) -> dict[str, Tensor]:
        self.module.train().zero_grad()
        with torch.no_grad():
            batch = self._source.create_batch()
        losses = self._compute_losses(*self._predict(batch), batch)
        torch.stack(list(losses.values())).sum().backward()
        norm = torch.nn.utils.clip_grad_norm_(self.module.parameters(), MAX_GRADIENT_NORM)
        for parameter in self.module.parameters():
            if parameter.grad is not None:
                parameter.grad.nan_to_num_(0, 0, 0)  # one degenerate batch must not end the run
        for optimiser in self.optimisers:
            optimiser.step()
        return {name: loss.detach() for name, loss in losses.items()} | {"gradient norm": norm}

    def export_weights(self) -> dict[str, Tensor]:
        return {name: tensor.half() for name, tensor in self.module.state_dict().items()}

    @torch.no_grad()
    def validate(self, weights_path: Path) -> dict[str, float]:
        self.module.eval()
        scores = defaultdict(list)
        with torch.compiler.set_stance("force_eager"):
            torch.manual_seed(0)
            for batch in self._source.create_validation_batches():
                prediction, imitated = self._predict(batch)
                terms = self._compute_loss_terms(prediction, imitated, batch)
                if self._source.has_geometry:
                    terms |= _score_surface(prediction, batch)
                for name, value in terms.items():
                    scores[name].append(value)
        return {name: torch.stack(values).nanmean().item() for name, values in scores.items()}

    def _predict(self, batch: TrainingBatch) -> tuple[Prediction, Prediction | None]:
        """Return the model's prediction, and the starting model's if the batch has no geometry."""
        exposed, precision = normalise_exposure(batch.photos), get_matrix_precision(self._device)
        enabled = precision != torch.float32
        with torch.autocast(self._device.type, torch.bfloat16, enabled, cache_enabled=False):
            tokens = self._backbone(exposed, self.module.token_count, self._adapters)
            prediction = self.module(exposed, tokens)
            if self._teacher is None or prediction.surface is None:
                return prediction, None
            with torch.no_grad():
                return prediction, self._teacher(exposed, tokens)

    @staticmethod
    def _compute_loss_terms(
        prediction: Prediction, imitated: Prediction | None, batch: TrainingBatch
    ) -> dict[str, Tensor]:
        losses = compute_reflectance_losses(prediction, batch)
        if prediction.surface is not None:
            truth = get_true_surface(batch) if imitated is None else imitated.surface
            assert truth is not None
            losses.update(compute_surface_losses(prediction.surface, truth, batch.photos))
        return losses

    def _create_optimisers(self, rate: float) -> list[torch.optim.Optimizer]:
        def create_rate(ratio: float) -> Tensor:
            return torch.tensor(rate * ratio, device=self._device)

        matrices, others, adapters = list[Tensor](), list[Tensor](), list[Tensor]()
        for name, parameter in self.module.named_parameters():
            is_matrix = parameter.dim() > 1 and len(parameter) >= MIN_MUON_ROWS
            group = adapters if name.startswith("adapters.") else matrices if is_matrix else others
            group.append(parameter)
        groups = [
            {"params": others, "lr": create_rate(0.5), "weight_decay": 0.0},
            {"params": adapters, "lr": create_rate(ADAPTER_RATE_RATIO), "weight_decay": 0.2},
        ]
        adam = torch.optim.AdamW(
            [group for group in groups if group["params"]],
            betas=(0.9, 0.99),
            fused=True,
            capturable=self.capturable,
        )
        return [Muon(matrices, create_rate(1)), adam]

    def _compile_networks(self) -> None:
        """Fuse the elementwise work around the Poisson solve, whose FFTs cannot be compiled."""
        torch.backends.cudnn.benchmark = True
        for block in self._backbone.blocks:
            block.compile(dynamic=False)
        for name in ("run_unet", "run_heads"):
            setattr(self.module, name, torch.compile(getattr(self.module, name), dynamic=False))


def _score_surface(prediction: Prediction, batch: TrainingBatch) -> dict[str, Tensor]:
    """Return the mean normal error, and the fraction of highlight radiance that is predicted."""
    if (predicted := prediction.surface) is None:
        return {}
    truth, brightness = get_true_surface(batch), batch.photos.mean(1, keepdim=True)
    cosine = torch.cosine_similarity(predicted.normals, truth.normals).clamp(-1, 1)
    weight = brightness * find_highlights(truth.specular, brightness)
    recalled = (predicted.specular.minimum(truth.specular) * weight).sum()
    return {
        "normal degrees": cosine.acos().rad2deg()[truth.background[:, 0] == 0].mean(),
        "highlight recall": recalled / (truth.specular * weight).sum(),
    }
