"""The methods that a dictionary is compared with. They all work on unit vectors."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from unshade.faces.coding import SparseCoder
from unshade.faces.features import compute_whitening_matrix
from unshade.faces.learning import compute_label_gram, learn_label_codes, learn_model
from unshade.faces.trilinear import (
    LIGHT,
    MODES,
    POSE,
    SUBJECT,
    TrilinearModel,
    compute_cosines,
    compute_mode_product,
)

LDA_SHRINKAGE = 0.05
LDA_GALLERY_SHRINKAGE = 0.5
CRC_RIDGE = 0.01


@dataclass(frozen=True)
class RecognitionTask:
    """The feature vectors of one split, and the sizes at which the paper's methods run."""

    grid: Tensor
    """The training images with missing cells imputed: (subjects, poses, lights, n)."""
    training: Tensor
    """The training images as they are (M, n)."""
    subjects: Tensor
    """Their subjects (M,)."""
    gallery: Tensor | None
    """One image for each new subject, or None when the probes show training subjects."""
    probes: Tensor
    dimensions: list[int]
    sparsity: list[int]

    @property
    def references(self) -> tuple[Tensor, Tensor]:
        """The images of the subjects to choose from, and those subjects."""
        if self.gallery is None:
            return self.training, self.subjects
        return self.gallery, torch.arange(len(self.gallery), device=self.gallery.device)


Predictions = list[Tensor]
"""Each probe's subject index and, from methods that estimate them, its pose and light indices."""


def predict_plain_cdl(task: RecognitionTask) -> Predictions:
    """Predict by the paper's unmodified method."""
    return _match_codes(task, learn_model(task.grid, task.dimensions, task.sparsity))


def predict_tensor_ksvd(task: RecognitionTask) -> Predictions:
    """Predict from K-SVD on each unfolding independently."""
    codes = [learn_label_codes(task.grid, m, task.dimensions[m], task.sparsity[m]) for m in MODES]
    return _match_codes(task, TrilinearModel.fit(task.grid, codes))


def _match_codes(task: RecognitionTask, model: TrilinearModel) -> Predictions:
    coder = SparseCoder(model, task.sparsity, ridge=0)
    reference_codes = list(model.codes)
    if task.gallery is not None:
        reference_codes[SUBJECT] = coder(task.gallery)[SUBJECT]
    return [
        _find_nearest_code(*pair)[1]
        for pair in zip(coder(task.probes), reference_codes, strict=True)
    ]


def _find_nearest_code(codes: Tensor, reference_codes: Tensor) -> tuple[Tensor, Tensor]:
    """Each code's greatest absolute cosine to a row of `reference_codes`, and that row's index."""
    score, index = compute_cosines(codes, reference_codes).abs().max(1)
    return score, index


def predict_tensorfaces(task: RecognitionTask) -> Predictions:
    """N-mode SVD, then a least-squares subject code under every training pose and light."""
    factors = [
        torch.linalg.eigh(compute_label_gram(task.grid, mode))[1][
            :, -task.dimensions[mode] :
        ].float()
        for mode in MODES
    ]
    core = TrilinearModel.fit(task.grid, factors).base
    bases = (
        compute_mode_product(compute_mode_product(core, factors[POSE], POSE), factors[LIGHT], LIGHT)
        .flatten(1, 2)
        .movedim(1, 0)
    )
    solvers = torch.linalg.pinv(bases)
    reference_codes = factors[SUBJECT]
    if task.gallery is not None:
        codes = task.gallery @ solvers
        best_fit = (codes @ bases - task.gallery).norm(dim=2).argmin(0)
        reference_codes = codes[best_fit, task.references[1]]
    scores, subjects = zip(
        *(_find_nearest_code(task.probes @ solver, reference_codes) for solver in solvers),
        strict=True,
    )
    cell, lights = torch.stack(scores).argmax(0), task.grid.shape[LIGHT]
    return [torch.stack(subjects).gather(0, cell[None])[0], cell // lights, cell % lights]


def predict_nearest_neighbour(task: RecognitionTask) -> Predictions:
    """Predict the subject of the reference image with the greatest cosine similarity."""
    images, subjects = task.references
    return [subjects[compute_cosines(task.probes, images).argmax(1)]]


def predict_lda(task: RecognitionTask) -> Predictions:
    """Nearest neighbour in the Fisher subspace, with a shrunk within-class covariance."""
    membership = one_hot(task.subjects).T.float()
    means, centre = normalize(membership, p=1) @ task.training, task.training.mean(0)
    shrinkage = LDA_SHRINKAGE if task.gallery is None else LDA_GALLERY_SHRINKAGE
    whitener = compute_whitening_matrix(task.training - means[task.subjects], shrinkage)
    between = torch.linalg.svd((means - centre) @ whitener, full_matrices=False).Vh
    projection = whitener @ between[: max(1, len(means) - 1)].T
    images, subjects = task.references
    similarities = compute_cosines(
        (task.probes - centre) @ projection, (images - centre) @ projection
    )
    return [subjects[similarities.argmax(1)]]


def predict_crc(task: RecognitionTask) -> Predictions:
    """Collaborative representation: the least class residual per unit of class coefficients."""
    images, subjects = task.references
    gram = images.T @ images
    gram.diagonal().add_(CRC_RIDGE)
    codes = task.probes @ torch.linalg.solve(gram, images.T)
    costs = []
    for subject in subjects.unique():
        is_subject = subjects == subject
        residual = task.probes - codes[:, is_subject] @ images[is_subject]
        costs.append(residual.norm(dim=1) / codes[:, is_subject].norm(dim=1))
    return [torch.stack(costs).argmin(0)]


BASELINES: dict[str, Callable[[RecognitionTask], Predictions]] = {
    "CDL, plain": predict_plain_cdl,
    "Tensorfaces": predict_tensorfaces,
    "Tensor K-SVD": predict_tensor_ksvd,
    "Nearest neighbour": predict_nearest_neighbour,
    "LDA": predict_lda,
    "CRC": predict_crc,
}
