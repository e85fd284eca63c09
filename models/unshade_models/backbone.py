"""DINOv2-small (Oquab et al. 2023) on its published weights, with low-rank adapters."""

import math
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from unshade_models.image_ops import encode_srgb

PATCH_SIZE = 14
WIDTH = 384
HEAD_COUNT = 6
BLOCK_COUNT = 12
OUTPUT_BLOCKS = (3, 7, 11)
OUTPUT_CHANNELS = WIDTH * len(OUTPUT_BLOCKS)
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
ADAPTER_RANK = 32
LINEAR_SHAPES = {
    "qkv": (3 * WIDTH, WIDTH),
    "projection": (WIDTH, WIDTH),
    "fc1": (4 * WIDTH, WIDTH),
    "fc2": (WIDTH, 4 * WIDTH),
}
# Each layer of a block, and the published layers whose rows it concatenates.
_PUBLISHED_LAYERS = {
    "qkv": [f"attention.attention.{role}" for role in ("query", "key", "value")],
    "projection": ["attention.output.dense"],
    "fc1": ["mlp.fc1"],
    "fc2": ["mlp.fc2"],
    "norm1": ["norm1"],
    "norm2": ["norm2"],
}


def get_token_grid(height: int, width: int, token_count: int) -> tuple[int, int]:
    """Return the rows and columns of about `token_count` patches with the image's aspect ratio."""
    rows = min(max(round(math.sqrt(token_count * height / width)), 2), token_count // 2)
    return rows, round(token_count / rows)


class BlockAdapter(nn.Module):
    """Low-rank updates (LoRA, Hu et al. 2021) to the linear layers of one block."""

    def __init__(self) -> None:
        super().__init__()
        self.up, self.down = nn.ParameterDict(), nn.ParameterDict()
        for layer, (rows, columns) in LINEAR_SHAPES.items():
            self.up[layer] = torch.zeros(rows, ADAPTER_RANK)
            self.down[layer] = torch.randn(ADAPTER_RANK, columns) / math.sqrt(columns)

    def adapt_weight(self, layer: str, weight: Tensor) -> Tensor:
        """Return `weight` plus this adapter's update to `layer`, a key of `LINEAR_SHAPES`."""
        adapted: Tensor = weight + self.up[layer] @ self.down[layer]
        return adapted


class Block(nn.Module):
    """A transformer block. The residual stream stays in float32 whatever the weights' dtype."""

    def __init__(self, published: dict[str, Tensor], prefix: str) -> None:
        super().__init__()
        self.weight, self.bias = nn.ParameterDict(), nn.ParameterDict()
        for layer, sources in _PUBLISHED_LAYERS.items():
            for kind, parameters in (("weight", self.weight), ("bias", self.bias)):
                parameters[layer] = torch.cat([published[f"{prefix}.{s}.{kind}"] for s in sources])
        self.attention_scale = nn.Buffer(published[f"{prefix}.layer_scale1.lambda1"])
        self.mlp_scale = nn.Buffer(published[f"{prefix}.layer_scale2.lambda1"])

    def forward(self, tokens: Tensor, adapter: BlockAdapter | None = None) -> Tensor:
        """Transform (B, N, WIDTH) `tokens`."""

        def apply_linear(layer: str, x: Tensor) -> Tensor:
            weight = self.weight[layer]
            weight = weight if adapter is None else adapter.adapt_weight(layer, weight)
            return functional.linear(x, weight, self.bias[layer])

        def apply_norm(layer: str, x: Tensor) -> Tensor:
            x = functional.layer_norm(x, [WIDTH], self.weight[layer], self.bias[layer], 1e-6)
            return x.to(self.weight["qkv"].dtype)

        qkv = apply_linear("qkv", apply_norm("norm1", tokens))
        query, key, value = torch.unflatten(qkv, 2, (3, HEAD_COUNT, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value)
        attended = apply_linear("projection", attended.transpose(1, 2).flatten(2))
        tokens = tokens.addcmul(attended, self.attention_scale)
        hidden = functional.gelu(apply_linear("fc1", apply_norm("norm2", tokens)))
        return tokens.addcmul(apply_linear("fc2", hidden), self.mlp_scale)


class Backbone(nn.Module):
    """The frozen vision transformer.

    Args:
        published: The tensors of `facebook/dinov2-small`.
        precision: The dtype of the blocks' linear layers.
        adapters: One `BlockAdapter` per block, merged into the weights so that it costs nothing.
    """

    def __init__(
        self,
        published: dict[str, Tensor],
        precision: torch.dtype = torch.float32,
        adapters: nn.ModuleList | None = None,
    ) -> None:
        super().__init__()
        # The tensors may be views of a memory-mapped file, which any one of them keeps resident.
        published = {k: x if x.dim() == 2 else x.clone() for k, x in published.items()}
        patch_layer = "embeddings.patch_embeddings.projection"
        positions = published["embeddings.position_embeddings"]
        side = math.isqrt(positions.shape[1] - 1)
        self.patch_weight = nn.Buffer(published[f"{patch_layer}.weight"])
        self.patch_bias = nn.Buffer(published[f"{patch_layer}.bias"])
        self.class_token = nn.Buffer(published["embeddings.cls_token"] + positions[:, :1])
        self.positions = nn.Buffer(positions[:, 1:].reshape(1, side, side, WIDTH).movedim(3, 1))
        self.mean = nn.Buffer(positions.new_tensor(IMAGENET_MEAN)[:, None, None])
        self.std = nn.Buffer(positions.new_tensor(IMAGENET_STD)[:, None, None])
        blocks = [Block(published, f"encoder.layer.{index}") for index in range(BLOCK_COUNT)]
        for index, block in enumerate(blocks):
            for layer in LINEAR_SHAPES:
                weight = block.weight[layer]
                if adapters is not None:
                    weight = cast(BlockAdapter, adapters[index]).adapt_weight(layer, weight)
                block.weight[layer] = weight.detach().to(precision)
                block.bias[layer] = block.bias[layer].detach().to(precision)
        self.blocks = nn.ModuleList(blocks)
        self.requires_grad_(False)

    def forward(
        self, exposed: Tensor, token_count: int, adapters: nn.ModuleList | None = None
    ) -> Tensor:
        """Return (B, OUTPUT_CHANNELS, rows, columns) features of (B, 3, H, W) linear images.

        `adapters` are applied unmerged, so that they receive gradients.
        """
        rows, columns = get_token_grid(exposed.shape[2], exposed.shape[3], token_count)
        shape = rows * PATCH_SIZE, columns * PATCH_SIZE
        image = functional.interpolate(encode_srgb(exposed), shape, mode="bilinear", antialias=True)
        return self.compute_features((image - self.mean) / self.std, adapters)

    def compute_features(self, image: Tensor, adapters: nn.ModuleList | None = None) -> Tensor:
        """Return the normalised outputs of `OUTPUT_BLOCKS` for standardised (B, 3, H, W) images."""
        patches = functional.conv2d(image, self.patch_weight, self.patch_bias, stride=PATCH_SIZE)
        grid = patches.shape[2:]
        patches = patches + self._resample_positions(*grid)
        tokens = torch.cat([self.class_token.expand(len(image), -1, -1), patches.flatten(2).mT], 1)
        outputs = []
        for index, block in enumerate(self.blocks):
            tokens = block(tokens, None if adapters is None else adapters[index])
            if index in OUTPUT_BLOCKS:
                outputs.append(functional.layer_norm(tokens[:, 1:], [WIDTH]))
        return torch.unflatten(torch.cat(outputs, dim=2), 1, grid).movedim(3, 1)

    def _resample_positions(self, rows: int, columns: int) -> Tensor:
        """Interpolate bicubically by matrix products: CUDA's kernel is serial over channels."""
        side = self.positions.shape[-1]
        identity = torch.eye(side, device=self.positions.device)[None, None]
        vertical, horizontal = (
            functional.interpolate(identity, (count, side), mode="bicubic")[0, 0]
            for count in (rows, columns)
        )
        with torch.autocast(identity.device.type, enabled=False):
            resampled = vertical @ self.positions[0].movedim(0, 2).flatten(1)
            return (horizontal @ resampled.view(rows, side, WIDTH)).movedim(2, 0)
