"""Averaging each position with the positions of the same material, as attention."""

import torch
from torch import Tensor
from torch.nn import functional

KEY_GRID_SIZE = (16, 20)
HEAD_WIDTH = 16  # the fused kernels need one width, a multiple of 8, for queries, keys and values


def compute_pooled_change(
    values: Tensor, embedding: Tensor, key_logit_bias: Tensor, self_logit: Tensor
) -> Tensor:
    """Return the pooled mean of `values` minus `values`, then the keys' total weight in that mean.

    All tensors are (B, C, h, w). Keys lie on a grid, and each weighs
    exp(`key_logit_bias` − squared distance in `embedding`). The position itself weighs
    exp(`self_logit`), which a last key with a value of zero stands for.
    """
    squared_norm, ones = embedding.square().sum(1, keepdim=True), torch.ones_like(self_logit)
    query = _flatten_positions(torch.cat([embedding, ones, squared_norm + self_logit], dim=1))
    key = _sample_keys(torch.cat([2 * embedding, key_logit_bias - squared_norm], dim=1))
    key[..., -1, embedding.shape[1] + 1].fill_(1)
    value = _sample_keys(torch.cat([values, ones], dim=1))
    # Squared distances are small differences of large numbers, so they need float32.
    with torch.autocast(values.device.type, enabled=False):
        attended = functional.scaled_dot_product_attention(query, key, value, scale=1)
    channel_count = values.shape[1]
    attended = torch.unflatten(attended[:, 0, :, : channel_count + 1].mT, 2, values.shape[2:])
    weighted_sum, weight = attended.split(channel_count, dim=1)
    return torch.cat([weighted_sum - weight * values, weight], dim=1)


def _flatten_positions(planes: Tensor) -> Tensor:
    rows = planes.flatten(2).mT[:, None]
    return functional.pad(rows, (0, HEAD_WIDTH - rows.shape[-1])).contiguous()


def _sample_keys(planes: Tensor) -> Tensor:
    sampled = functional.interpolate(planes, KEY_GRID_SIZE, mode="nearest-exact")
    return functional.pad(_flatten_positions(sampled), (0, 0, 0, 1))
