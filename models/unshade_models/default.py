"""unshade's own network, ready for inference: the backbone and a trained decoder."""

from dataclasses import dataclass

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from unshade_models.backbone import Backbone
from unshade_models.decoder import Decoder, compute_pairwise_probabilities, normalise_exposure
from unshade_models.downloads import fetch_backbone
from unshade_models.surface import Surface

LOG_REFLECTANCE_RANGE = (-5.5, 0.5)  # bounds the estimate on out-of-distribution images
FEATURE_STRIDE = 4


@dataclass(frozen=True)
class DefaultAnalysis:
    """The fields of `Prediction` for one photo, without the batch axis."""

    estimate: Tensor
    features: Tensor
    pattern: Tensor | None = None
    surface: Surface | None = None

    def describe(self, points: Tensor) -> Tensor:
        """Return the (N, C) features at (N, 2) integer x, y positions in the working photo."""
        _, rows, columns = self.features.shape
        x, y = ((2 * points + 1) / FEATURE_STRIDE).unbind(1)
        grid = torch.stack([x / columns - 1, y / rows - 1], dim=1)
        sampled = functional.grid_sample(
            self.features[None], grid[None, None], padding_mode="border", align_corners=False
        )
        return sampled[0, :, 0].T

    def compare(self, first: Tensor, second: Tensor) -> Tensor:
        """Return (..., K, N, 3) probabilities for (..., K, C) and (..., N, C) features."""
        return compute_pairwise_probabilities(first, second)


class DefaultNetwork:
    """Runs `decoder` on `device`, with the backbone's linear layers in `precision`."""

    def __init__(
        self,
        decoder: Decoder,
        name: str,
        version: str,
        device: torch.device,
        precision: torch.dtype = torch.float32,
    ) -> None:
        self.name, self.version, self.device = name, version, device
        self.architecture = decoder.architecture
        self.backbone = Backbone(load_file(fetch_backbone()), precision, decoder.adapters).to(
            device
        )
        self.decoder = decoder.eval().requires_grad_(False).to(device)
        for module in self.decoder.modules():
            if isinstance(module, torch.nn.Conv2d):
                module.weight.data = module.weight.contiguous(memory_format=torch.channels_last)

    def analyse(self, linear: Tensor) -> DefaultAnalysis:
        """Analyse a (3, h, w) photo in linear light."""
        exposed = normalise_exposure(linear[None])
        tokens = self.backbone(exposed, self.decoder.token_count)
        reflectance, features, pattern, surface = self.decoder(exposed, tokens)
        return DefaultAnalysis(
            reflectance[0].clamp(*LOG_REFLECTANCE_RANGE),
            features[0],
            None if pattern is None else pattern[0],
            None if surface is None else Surface(*(x[0] for x in surface)),
        )
