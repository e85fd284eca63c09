"""The trained part of the default model: a colour unary and a relative-reflectance head.

A U-Net, conditioned on the backbone, gates each gradient of the photo by how much of it is a change
of material, and estimates reflectance coarsely. Integrating the gated gradients around that
estimate gives a reflectance as sharp as the photo.

Attribute names are keys in users' weight files.
"""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from unshade_models import backbone
from unshade_models.image_ops import compute_gradients
from unshade_models.layers import (
    ResidualBlock,
    clamp_rms,
    convert_to_opponent,
    project_to_channels_last,
    project_to_planar,
    upsample_like,
)
from unshade_models.poisson import solve_screened_poisson
from unshade_models.pooling import compute_pooled_change
from unshade_models.surface import Surface, SurfaceHead

WIDTHS = (24, 48, 80, 128)  # at 1/2, 1/4, 1/8 and 1/16 of the photo's size
STRIDE = 2 ** len(WIDTHS)
EMBEDDING_SIZE = 12
MIDDLE_GREY = 0.2
NOISE_FLOOR = 0.002
MEAN_LOG_REFLECTANCE = -1.2
EDGE_GAIN = 6
MAX_GATE = 1.3  # above 1, so that a gate can undo the contrast that a tone curve took


class Prediction(NamedTuple):
    """A decoder's output for (B, 3, H, W) photos."""

    reflectance: Tensor
    """(B, 3, H, W) log reflectance."""
    features: Tensor
    """(B, 13, ⌈H / 4⌉, ⌈W / 4⌉) inputs of `compute_pairwise_probabilities`."""
    pattern: Tensor | None
    """(B, 1, ⌈H / 4⌉, ⌈W / 4⌉) probability that the material's own reflectance varies here."""
    surface: Surface | None


def normalise_exposure(linear: Tensor) -> Tensor:
    """Scale (..., 3, H, W) photos to one brightness, so that exposure cannot move the result."""
    root = linear.mean(-3, keepdim=True).sqrt()
    # Weighting by brightness leaves black backgrounds out of the average.
    weight = root.sqrt()
    level = (root * weight).sum((-2, -1), keepdim=True) / weight.sum((-2, -1), keepdim=True)
    return (linear * (MIDDLE_GREY / level**2)).nan_to_num(0.0)


def compute_pairwise_probabilities(first: Tensor, second: Tensor) -> Tensor:
    """Return (..., K, N, 3) same, darker and brighter probabilities of K features against N.

    A feature is a lightness followed by an embedding in which one material is one point.
    """
    a, b = first[..., 1:], second[..., 1:]
    distance = a.square().sum(-1)[..., None] + b.square().sum(-1)[..., None, :] - 2 * a @ b.mT
    same = torch.exp(-distance.clamp(0, 30))
    darker = (1 - same) * torch.sigmoid(second[..., None, :, 0] - first[..., None, 0])
    return torch.stack([same, darker, 1 - same - darker], dim=-1)


class EmbeddingHead(nn.Module):
    """Predicts `extra_count` channels, then an embedding as a residual on the reflectance."""

    def __init__(self, extra_count: int) -> None:
        super().__init__()
        self.hidden = nn.Conv2d(WIDTHS[1] + 6, 64, 1)
        self.out = nn.Conv2d(64, extra_count + EMBEDDING_SIZE, 1)
        self._padding = (0, 0, 0, 0, extra_count, EMBEDDING_SIZE - 3)

    def forward(self, quarter: Tensor, reflectance: Tensor, photo: Tensor) -> Tensor:
        colours = convert_to_opponent(reflectance.detach())
        inputs = [quarter, colours.to(quarter), convert_to_opponent(photo).to(quarter)]
        hidden = self.hidden(torch.cat(inputs, 1).contiguous(memory_format=torch.channels_last))
        return project_to_planar(self.out, hidden.relu_()) + functional.pad(colours, self._padding)


class Decoder(nn.Module):
    """Predicts reflectance and pairwise features from the frozen backbone."""

    architecture = "default"
    token_count = 391
    adapters: nn.ModuleList | None

    def __init__(self) -> None:
        super().__init__()
        half, quarter, _, coarse = WIDTHS
        self.adapters = None
        self.stem = nn.Conv2d(32, half, 1)
        self.encode = nn.ModuleList(ResidualBlock(width) for width in WIDTHS[:-1])
        self.down = nn.ModuleList(nn.Conv2d(a, b, 2, stride=2) for a, b in pairwise(WIDTHS))
        self.semantics = nn.Sequential(
            nn.Dropout2d(0.1), nn.Conv2d(backbone.OUTPUT_CHANNELS, coarse, 1)
        )
        self.local = nn.ModuleList(ResidualBlock(coarse) for _ in range(2))
        # batch_first would choose a fused path that is twice as slow on a CPU.
        self.attend = nn.ModuleList(
            nn.TransformerEncoderLayer(coarse, 4, 2 * coarse, 0, norm_first=True) for _ in range(2)
        )
        self.up = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(WIDTHS))
        self.decode = nn.ModuleList(ResidualBlock(width) for width in WIDTHS[:-1])
        self.level = nn.Conv2d(quarter, 5, 1)
        self.gates = nn.Conv2d(half, 24, 1)
        self.log_pull = nn.Parameter(torch.tensor(-0.5))  # a tenth of the log screening weight
        self.group, self.embed = EmbeddingHead(2), EmbeddingHead(1)
        self.inform = nn.Conv2d(7, quarter, 1)
        for head in (self.level, self.gates, self.inform):
            nn.init.normal_(head.weight, std=0.01)

    def forward(self, exposed: Tensor, tokens: Tensor) -> Prediction:
        """Predict from (B, 3, H, W) outputs of `normalise_exposure`, and their backbone tokens."""
        height, width = exposed.shape[-2:]
        photo = functional.pad(exposed, (0, -width % STRIDE, 0, -height % STRIDE), mode="replicate")
        photo = torch.log(photo / MIDDLE_GREY + NOISE_FLOOR / MIDDLE_GREY)
        pyramid, anchor, grad_x, grad_y = self.run_unet(photo, tokens)
        reflectance = solve_screened_poisson(grad_x, grad_y, anchor, torch.exp(10 * self.log_pull))
        _, features, pattern, surface = self.run_heads(pyramid, tokens, photo, reflectance.detach())

        def crop(x: Tensor) -> Tensor:
            stride = photo.shape[-1] // x.shape[-1]
            return x[..., : -(-height // stride), : -(-width // stride)]

        return Prediction(
            crop(reflectance),
            crop(features),
            None if pattern is None else crop(pattern),
            None if surface is None else Surface(*map(crop, surface)),
        )

    def run_unet(
        self, photo: Tensor, tokens: Tensor
    ) -> tuple[list[Tensor], Tensor, Tensor, Tensor]:
        """Return the features at each of `WIDTHS`, the coarse log reflectance and its gradients."""
        *skips, sixteenth = self._run_encoder(photo, tokens)
        eighth = self._decode_stage(2, skips[2], sixteenth)
        quarter = self._decode_stage(1, skips[1], eighth)
        anchor, quarter = self._estimate_anchor(quarter, functional.avg_pool2d(photo, 4))
        half = self._decode_stage(0, skips[0], quarter)
        gates = functional.pixel_shuffle(project_to_planar(self.gates, half), 2).chunk(2, dim=1)
        grad_x, grad_y = map(_gate_gradient, compute_gradients(photo), gates)
        return [half, quarter, eighth, sixteenth], upsample_like(anchor, photo), grad_x, grad_y

    def run_heads(
        self, pyramid: list[Tensor], tokens: Tensor, photo: Tensor, reflectance: Tensor
    ) -> Prediction:
        """Predict everything that depends on the integrated `reflectance`."""
        pooled = functional.avg_pool2d(reflectance, 4)
        lightness, embedding = self.embed(
            pyramid[1], pooled, functional.avg_pool2d(photo, 4)
        ).split([1, EMBEDDING_SIZE], dim=1)
        features = torch.cat([lightness + pooled.mean(1, keepdim=True), embedding], dim=1)
        return Prediction(reflectance, features, None, None)

    def _run_encoder(self, photo: Tensor, tokens: Tensor) -> list[Tensor]:
        opponent = convert_to_opponent(photo)
        edges = functional.softsign(EDGE_GAIN * torch.cat(compute_gradients(opponent), dim=1))
        half = functional.avg_pool2d(opponent, 2)
        strength = functional.avg_pool2d(edges[:, ::3].abs(), 2)
        inputs = functional.pixel_unshuffle(edges, 2).mul_(2), half, half.tanh(), 2 * strength
        x = project_to_channels_last(self.stem, torch.cat(inputs, dim=1))
        skips = []
        for encode, down in zip(self.encode, self.down, strict=True):
            skips.append(encode(x))
            x = down(skips[-1].relu())
        x = x + upsample_like(self.semantics(tokens), x)
        for local, attend in zip(self.local, self.attend, strict=True):
            sequence = attend(clamp_rms(local(x)).flatten(2).permute(2, 0, 1))
            x = sequence.permute(1, 2, 0).unflatten(2, x.shape[2:])
            x = x.contiguous(memory_format=torch.channels_last)
        return [*skips, x]

    def _decode_stage(self, level: int, skip: Tensor, x: Tensor) -> Tensor:
        decoded: Tensor = self.decode[level](skip + upsample_like(self.up[level](x), skip))
        return decoded

    def _estimate_anchor(self, quarter: Tensor, photo: Tensor) -> tuple[Tensor, Tensor]:
        """Return a coarse reflectance pooled by material, and `quarter` plus that change."""
        offset, gains = project_to_planar(self.level, quarter).split([3, 2], dim=1)
        anchor = _scale_components(photo, *(gains + 0.5).split(1, dim=1))
        anchor = anchor + offset + MEAN_LOG_REFLECTANCE
        key_logit_bias, self_logit, embedding = self.group(quarter, anchor, photo).split(
            [1, 1, EMBEDDING_SIZE], dim=1
        )
        values = torch.cat([anchor, photo], dim=1)
        change = compute_pooled_change(values, embedding, key_logit_bias, self_logit)
        return anchor + change[:, :3], quarter + project_to_channels_last(self.inform, change)


class SurfaceDecoder(Decoder):
    """Adds backbone adapters, a pattern head and a surface head."""

    architecture = "surface"

    def __init__(self) -> None:
        super().__init__()
        self.adapters = nn.ModuleList(backbone.BlockAdapter() for _ in range(backbone.BLOCK_COUNT))
        self.pattern = nn.Sequential(nn.Conv2d(WIDTHS[1], 16, 1), nn.ReLU(), nn.Conv2d(16, 1, 1))
        self.surface = SurfaceHead(WIDTHS, backbone.OUTPUT_CHANNELS)

    def run_heads(
        self, pyramid: list[Tensor], tokens: Tensor, photo: Tensor, reflectance: Tensor
    ) -> Prediction:
        prediction = super().run_heads(pyramid, tokens, photo, reflectance)
        pattern = self.pattern(pyramid[1]).float().sigmoid()
        surface = self.surface(pyramid, tokens, photo, photo - reflectance)
        return Prediction(reflectance, prediction.features, pattern, surface)


def _scale_components(rgb: Tensor, grey_gain: Tensor, chroma_gain: Tensor) -> Tensor:
    """Scale the grey part of log RGB values by `grey_gain`, and the rest by `chroma_gain`."""
    return torch.addcmul(rgb.mean(1, keepdim=True) * (grey_gain - chroma_gain), rgb, chroma_gain)


def _gate_gradient(gradient: Tensor, logits: Tensor) -> Tensor:
    """Return the reflectance part of `gradient`. Gates close fully, so flat paint stays flat."""
    grey_logit, chroma_logit, offset = logits.split(1, dim=1)
    grey_gain, chroma_gain = (MAX_GATE * torch.sigmoid(2 * x) for x in (grey_logit, chroma_logit))
    gated = _scale_components(gradient, grey_gain, chroma_gain)
    return torch.addcmul(gated, offset, grey_gain, value=0.2)
