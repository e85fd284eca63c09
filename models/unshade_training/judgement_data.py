"""Judged photos for training, a few of them in memory at a time."""

from collections.abc import Callable
from functools import lru_cache
from typing import Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from unshade.datasets.augmentation import augment_judgements
from unshade.datasets.cases import Case, read_case_photo
from unshade.datasets.judgements import Judgements, read_judgements
from unshade.points import compute_working_positions
from unshade.solver.preprocess import WorkingPhoto, create_working_photo
from unshade_training.loop import Schedule

Inputs = TypeVar("Inputs")


class JudgedPhoto[Inputs]:
    """A photo as one network takes it, with its judgements."""

    def __init__(self, inputs: Inputs, positions: Tensor, judgements: Judgements) -> None:
        self.inputs, self._positions = inputs, positions
        rows = np.c_[judgements.pairs, judgements.relations]
        self._rows = rows.astype(np.min_scalar_type(rows.max()))  # there can be a million

    def sample_pairs(self, rng: np.random.Generator, count: int) -> tuple[Tensor, Tensor]:
        """The (count, 2, 2) working positions of random pairs, and their relations."""
        rows = self._positions.new_tensor(rng.choice(self._rows, count).astype(np.int64))
        return self._positions[rows[:, :2]], rows[:, 2]


PhotoSampler = Callable[[np.random.Generator], JudgedPhoto[Inputs]]


class Learner(Protocol[Inputs]):
    """A network, and how it learns from judgements."""

    title: str
    architecture: str
    device: torch.device
    weight_decay: float
    pool_size: int
    """How many photos a step chooses among."""
    schedule: Schedule
    """What it trains with unless told otherwise."""

    @property
    def module(self) -> nn.Module: ...

    def prepare_inputs(self, photo: WorkingPhoto) -> Inputs: ...

    def compute_gradients(
        self, sample_photo: PhotoSampler[Inputs], rng: np.random.Generator, batch_size: int
    ) -> float:
        """Take the gradient of one batch, and return its loss."""


def has_judgements(case: Case, augmented: bool) -> bool:
    return bool(len(_load_judgements(case, augmented).pairs))


def _load_judgements(case: Case, augmented: bool) -> Judgements:
    assert case.judgements
    judgements = read_judgements(case.judgements)
    return augment_judgements(judgements) if augmented else judgements


class JudgedPhotoPool[Inputs]:
    """A window that slides over the shuffled photos, so that a step decodes about one."""

    def __init__(
        self, learner: Learner[Inputs], cases: list[Case], seed: int, augmented: bool
    ) -> None:
        self._learner, self._augmented = learner, augmented
        self._cases = [cases[i] for i in np.random.default_rng(seed).permutation(len(cases))]
        self._load = lru_cache(2 * learner.pool_size)(self._read_photo)

    def get_sampler(self, step: int) -> PhotoSampler[Inputs]:
        size = min(self._learner.pool_size, len(self._cases))
        return lambda rng: self._load((step + int(rng.integers(size))) % len(self._cases))

    @torch.no_grad()
    def _read_photo(self, index: int) -> JudgedPhoto[Inputs]:
        case = self._cases[index]
        photo, judgements = (
            read_case_photo(case.photos[case.name]),
            _load_judgements(case, self._augmented),
        )
        working = create_working_photo(photo, self._learner.device)
        positions = compute_working_positions(
            judgements.to_pixel_coordinates(photo.size), photo.size, working
        )
        return JudgedPhoto(self._learner.prepare_inputs(working), positions, judgements)
