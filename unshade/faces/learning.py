"""Algorithm 1: learn the base dictionary and one sparse code per training label."""

from collections.abc import Sequence

import torch
from torch import Tensor

from unshade.faces.sparse import fit_ksvd
from unshade.faces.trilinear import MODES, TrilinearModel, compute_mode_product

ITERATION_COUNT = 2


def learn_model(
    images: Tensor, dimensions: Sequence[int], sparsity: Sequence[int]
) -> TrilinearModel:
    """Fit the model to `images` (subjects, poses, lights, pixels), one mode at a time.

    `dimensions` and `sparsity` give each mode's code length and maximum number of non-zeros.
    """
    codes: dict[int, Tensor] = {}
    for _ in range(ITERATION_COUNT):
        for mode in MODES:
            reduced = images
            for other in codes.keys() - {mode}:
                reduced = compute_mode_product(reduced, torch.linalg.pinv(codes[other]), other)
            codes[mode] = learn_label_codes(reduced, mode, dimensions[mode], sparsity[mode])
    return TrilinearModel.fit(images, [codes[mode] for mode in MODES])


def learn_label_codes(images: Tensor, mode: int, dimension: int, sparsity: int) -> Tensor:
    """Return sparse codes (labels, dimension) of mean norm 1, by K-SVD on one unfolding."""
    # The unfolding is very wide. A square root of its Gram matrix gives the same codes.
    values, vectors = torch.linalg.eigh(compute_label_gram(images, mode))
    _, codes = fit_ksvd(vectors * values.clamp_min(0).sqrt(), dimension, sparsity)
    return codes.div(codes.norm(dim=1).mean()).to(images.dtype)


def compute_label_gram(images: Tensor, mode: int) -> Tensor:
    """Return the float64 inner products (labels, labels) of the slices along one mode."""
    unfolding = images.movedim(mode, 0).flatten(1)
    return (unfolding @ unfolding.T).double()
