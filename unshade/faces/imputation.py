"""Impute the images that a training set lacks, since learning needs every cell."""

import torch
from torch import Tensor

from unshade.faces.learning import compute_label_gram
from unshade.faces.trilinear import LIGHT, SUBJECT

PASS_COUNT = 3
RIDGE = 1e-3


def impute_missing_cells(images: Tensor, present: Tensor) -> None:
    """Impute `images` (subjects, poses, lights, pixels) in place where `present` is false.

    A missing light is a mixture of that subject's other lights in that pose, with weights regressed
    on the other faces. A pose that a subject lacks altogether is a mixture of the other subjects,
    with weights regressed on the other poses.
    """
    has_pose = present.any(LIGHT)
    if not present[has_pose].all():
        images[has_pose] = _impute_groups(images[has_pose], present[has_pose])
    if not has_pose.all():
        by_cell = images.movedim(SUBJECT, 2)
        is_known = has_pose.T[:, None].expand(by_cell.shape[:3])
        by_cell[:] = _impute_groups(by_cell.flatten(0, 1), is_known.flatten(0, 1)).view_as(by_cell)


def _impute_groups(groups: Tensor, present: Tensor) -> Tensor:
    """Complete each of `groups` (groups, members, pixels) from the members that it has."""
    means = (groups * present[..., None]).sum(0) / present.sum(0)[:, None]
    groups = torch.where(present[..., None], groups, means)
    incomplete_groups = (~present).any(1).nonzero()[:, 0]
    for _ in range(PASS_COUNT):  # iterated, because the regressors contain imputed images too
        total_gram = compute_label_gram(groups, 1)
        ridge = RIDGE * total_gram.diagonal().mean() * torch.eye(len(total_gram)).to(total_gram)
        for index in incomplete_groups:
            group, is_present = groups[int(index)], present[index]
            other_gram = total_gram - compute_label_gram(group, 0) + ridge
            weights = torch.linalg.solve(
                other_gram[is_present][:, is_present], other_gram[is_present][:, ~is_present]
            )
            group[~is_present] = (weights.T.to(group) @ group[is_present]).clamp(0, 255)
    return groups
