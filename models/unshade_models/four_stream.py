"""The paper's relative-reflectance network (§2.1): two patches, the whole scene, and positions."""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from unshade_models.image_ops import encode_srgb

PATCH_SIZE = 63
CONTEXT_SIZE = 150
FEATURE_COUNT = 64
MEAN_BGR = (104.0, 117.0, 123.0)
PAIRS_PER_BLOCK = {"cpu": 4096, "cuda": 1 << 22}  # on a CPU, a block fits in the cache
NEGLIGIBLE_WEIGHT, NEGLIGIBLE_CONTRIBUTION = 1e-12, 1e-9

CAFFE_LAYERS = {
    "local.0": "Convolution1",
    "local.1": "Convolution2",
    "local.2": "Convolution3",
    "local.3": "Convolution4",
    "context.0": "Convolution9",
    "context.1": "Convolution10",
    "context.2": "Convolution11",
    "context.3": "Convolution12",
    "head.0": "InnerProduct1",
    "head.1": "InnerProduct2",
    "head.2": "pred",
}


def prepare_inputs(linear: Tensor, context_gain: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mirror-padded photo (3, H + 62, W + 62) and the context image (3, 150, 150).

    `linear` is (3, H, W) linear RGB. Both results are sRGB-encoded BGR minus `MEAN_BGR`; the
    photo is scaled to 0–255 first, and the context to 0–`context_gain`.
    """
    bgr = encode_srgb(linear).flip(0)
    mean = bgr.new_tensor(MEAN_BGR)[:, None, None]
    padded = bgr * 255 - mean
    for axis in (1, 2):
        side = bgr.shape[axis]
        index = torch.arange(-(PATCH_SIZE // 2), side + PATCH_SIZE // 2, device=bgr.device) % (
            2 * side
        )
        padded = padded.index_select(axis, index.minimum(2 * side - 1 - index))
    context = functional.interpolate(bgr[None], (CONTEXT_SIZE, CONTEXT_SIZE), mode="bilinear")[0]
    return padded, context * context_gain - mean


class FourStream(nn.Module):
    """The network's parameters. Attribute names are keys in weights files."""

    context_gain: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("context_gain", torch.tensor(255.0))
        self.local = nn.ModuleList(
            [nn.Conv2d(a, b, 3, stride=2) for a, b in [(3, 16), (16, 32), (32, 64)]]
            + [nn.Conv2d(64, FEATURE_COUNT, 7)]
        )
        self.context = nn.ModuleList(
            [nn.Conv2d(a, 32, 5, stride=4, padding=2) for a in (3, 32, 32)]
            + [nn.Conv2d(32, FEATURE_COUNT, 3)]
        )
        self.head = nn.ModuleList(
            [nn.Linear(3 * FEATURE_COUNT + 4, 128), nn.Linear(128, 128), nn.Linear(128, 3)]
        )

    @classmethod
    def from_caffe(cls, layers: dict[str, list[Tensor]]) -> Self:
        """Build the network from the result of `read_caffemodel`."""
        network = cls()
        network.load_state_dict(
            {
                f"{module_name}.{role}": blob
                for module_name, caffe_name in CAFFE_LAYERS.items()
                for role, blob in zip(("weight", "bias"), layers[caffe_name], strict=True)
            }
            # The authors' release leaves the context in 0–1, and its weights score better that way.
            | {"context_gain": torch.tensor(1.0)}
        )
        return network

    def forward(self, first: Tensor, second: Tensor, context: Tensor, positions: Tensor) -> Tensor:
        """(B, 3) logits for batches of patches, context features, and x1/w, y1/h, x2/w, y2/h."""
        x = torch.cat(
            [run_stream(self.local, first), run_stream(self.local, second), context, positions], 1
        )
        logits: Tensor = self.head[2](self.head[1](self.head[0](x).relu()).relu())
        return logits


def run_stream(layers: nn.ModuleList, images: Tensor) -> Tensor:
    """(B, FEATURES) features of a batch of patches or context images."""
    for layer in layers:
        images = layer(images).relu()
    return images.flatten(1)


Layer = tuple[Tensor, Tensor]


def _prune_dead_channels(layers: nn.ModuleList) -> list[Layer]:
    """Return weights and biases, without the hidden channels that weight decay has zeroed."""
    pruned: list[Layer] = []
    for layer in layers:
        weight, bias = (
            p.detach().where(p.abs() > NEGLIGIBLE_WEIGHT, 0) for p in layer.parameters()
        )
        if pruned:
            previous_weight, previous_bias = pruned[-1]
            activation_bound = previous_weight.flatten(1).abs().sum(1) + previous_bias.relu()
            is_active = (
                activation_bound * weight.transpose(0, 1).flatten(1).abs().amax(1)
                > NEGLIGIBLE_CONTRIBUTION
            )
            pruned[-1] = (previous_weight[is_active], previous_bias[is_active])
            weight = weight[:, is_active]
        pruned.append((weight, bias))
    return pruned


class FourStreamNetwork:
    """Runs a `FourStream` densely, for the solver."""

    architecture = "four-stream"

    def __init__(self, module: FourStream, name: str, version: str, device: torch.device) -> None:
        self.name, self.version, self.device = name, version, device
        self.module = module.to(device).requires_grad_(False)
        self._local = _prune_dead_channels(module.local)
        self._head = _prune_dead_channels(module.head)

    def analyse(self, linear: Tensor) -> "FourStreamAnalysis":
        """Prepare a (3, H, W) linear RGB photo for point queries."""
        padded, context = prepare_inputs(linear, self.module.context_gain)
        context_features = run_stream(self.module.context, context[None])[0]
        return FourStreamAnalysis(padded, context_features, self._local, self._head)


@dataclass(frozen=True)
class FourStreamAnalysis:
    """One photo's inputs and the pruned layers. It has no dense estimate and no surface maps."""

    padded: Tensor
    context: Tensor
    local: list[Layer]
    head: list[Layer]
    estimate: None = None
    features: None = None
    pattern: None = None
    surface: None = None

    def describe(self, points: Tensor) -> Tensor:
        """Return (N, FEATURES + 2) patch features and positions for (N, 2) integer x, y points.

        The convolutions run over the whole photo. A layer keeps its stride while all points lie
        on that coarser grid, and is dilated from then on, so the result equals that of patches.
        """
        spacing = math.gcd(8, *points.flatten().tolist())
        x, stride, dilation = self.padded[None].contiguous(memory_format=torch.channels_last), 1, 1
        for weight, bias in self.local[:-1]:
            step = 2 if 2 * stride <= spacing else 1
            x = functional.conv2d(x, weight, bias, step, 0, dilation).relu_()
            stride, dilation = stride * step, dilation * 2 // step
        weight, bias = self.local[-1]
        taps = torch.arange(weight.shape[2], device=points.device) * dilation
        window = (taps[:, None] * x.shape[3] + taps).flatten()
        corners = points[:, 1] // stride * x.shape[3] + points[:, 0] // stride
        cells, weight = x[0].permute(1, 2, 0).flatten(0, 1), weight.permute(0, 2, 3, 1).flatten(1)
        features = [
            functional.linear(
                functional.embedding(block_points[:, None] + window, cells).flatten(1), weight, bias
            )
            for block_points in corners.split(PAIRS_PER_BLOCK[points.device.type] // 16)
        ]
        size = points.new_tensor(self.padded.shape[:0:-1]) - (PATCH_SIZE - 1)
        return torch.cat([torch.cat(features).relu(), points / size], dim=1)

    def compare(self, first: Tensor, second: Tensor) -> Tensor:
        """Return (..., A, B, 3) same/darker/brighter probabilities of A and B described points."""
        (weight, bias), hidden, last = self.head
        (
            first_weight,
            second_weight,
            context_weight,
            first_position_weight,
            second_position_weight,
        ) = weight.split([FEATURE_COUNT] * 3 + [2, 2], dim=1)
        # The first layer is linear, so each point's part of it is computed once.
        left = functional.linear(
            first,
            torch.cat([first_weight, first_position_weight], 1),
            bias + context_weight @ self.context,
        )
        right = functional.linear(second, torch.cat([second_weight, second_position_weight], 1))
        block_size = max(1, PAIRS_PER_BLOCK[first.device.type] // first.shape[-2])
        logits = [
            functional.linear(
                functional.linear(
                    (left[..., None, :] + block_points[..., None, :, :]).relu_(), *hidden
                ).relu_(),
                *last,
            )
            for block_points in right.split(block_size, dim=-2)
        ]
        return torch.cat(logits, dim=-2).movedim(-1, 0).contiguous().softmax(0).movedim(0, -1)
