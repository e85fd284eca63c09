"""The model: an image is trilinear in a subject, a pose and a light code (Qiu and Chellappa)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

SUBJECT, POSE, LIGHT = MODES = range(3)
MODE_NAMES = ("subject", "pose", "light")

Codes = list[Tensor]
"""For subject, pose and light in turn, one code per row: (rows, that mode's dimension)."""


@dataclass(frozen=True)
class TrilinearModel:
    """image = Σᵢⱼₖ bᵢ aⱼ cₖ base[i, j, k] for a subject code b, pose code a and light code c."""

    base: Tensor
    """The base dictionary D: (subject dimension, pose dimension, light dimension, pixels)."""
    codes: Codes
    """One row per training label: the transposes of the paper's B, A and C."""

    @classmethod
    def fit(cls, images: Tensor, codes: Codes) -> Self:
        """Fit the least-squares base to `images` (subjects, poses, lights, pixels) and codes."""
        for mode in MODES:
            images = compute_mode_product(images, torch.linalg.pinv(codes[mode]), mode)
        return cls(images.contiguous(), codes)

    def render(self, codes: Sequence[Tensor]) -> Tensor:
        """Return the images (N, pixels) of N triples of codes."""
        return torch.einsum("ni,nj,nk->nijk", *codes).flatten(1) @ self.base.flatten(0, 2)

    def compute_label_weights(self, mode: int, codes: Tensor) -> Tensor:
        """Express codes (N, dimension) as mixtures (N, labels) of that mode's training labels."""
        inverse: Tensor = torch.linalg.pinv(self.codes[mode])
        return codes @ inverse

    def marginalise(self, mode: int, keep: int | None = None) -> "TrilinearModel":
        """Return the model without one mode, which is left with dimension 1.

        Its images are those under the training label `keep`, or else those under every training
        label, stacked along the pixels.
        """
        labels = self.codes[mode] if keep is None else self.codes[mode][keep, None]
        base = (
            compute_mode_product(self.base, labels, mode)
            .movedim(mode, 2)
            .flatten(2)
            .unsqueeze(mode)
        )
        return TrilinearModel(base, replace_code(self.codes, mode, base.new_ones(1, 1)))


def compute_mode_product(tensor: Tensor, matrix: Tensor, mode: int) -> Tensor:
    """Apply `matrix` (new, old) to the axis `mode` of `tensor`."""
    product: Tensor = torch.tensordot(matrix, tensor, dims=([1], [mode]))
    return product.movedim(0, mode)


def replace_code(codes: Codes, mode: int, code: Tensor) -> Codes:
    """Return a copy of `codes` with `code` for `mode`."""
    return [code if other == mode else codes[other] for other in MODES]


def compute_cosines(rows: Tensor, references: Tensor) -> Tensor:
    """Return the cosines (N, M) between `rows` (N, d) and `references` (M, d)."""
    return normalize(rows, dim=-1) @ normalize(references, dim=-1).T
