"""Training data from photos with true albedo.

`images/NAME.*` or `images/NAME-light*.*` pairs with `truth/NAME-albedo.*`, and an optional
`truth/NAME-mask.*` is white where the albedo is known.
"""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from unshade.datasets.cases import Case, find_cases, read_case_photo
from unshade.errors import InputError
from unshade.solver.preprocess import create_working_photo
from unshade_models.decoder import STRIDE
from unshade_models.image_ops import resize_image
from unshade_training.batches import CANVAS_MARGIN, Canvas, TrainingBatch, photograph_canvas
from unshade_training.splits import hash_files, split_by_scene

MAX_CROP_SIZE = 256
MIN_CROP_FRACTION = 0.65  # of a photo's shorter side


class PairSource:
    """Reads the photos that each step needs from `directory`."""

    has_geometry = False

    def __init__(self, directory: Path, batch_size: int, device: torch.device) -> None:
        self._batch_size, self._device = batch_size, device
        cases = find_cases(directory)
        for case in cases:
            if case.albedo is None:
                raise InputError(f"{case.name} has no albedo. Add truth/{case.name}-albedo.png.")
        self._training, self._validation = split_by_scene(cases, lambda case: case.scene)
        self.digest = hash_files(p for c in cases for p in (*c.photos.values(), c.albedo, c.mask))
        side = min(self._read_case(cases[0], np.random.default_rng(0)).shape[1:])
        self._canvas_size = min(MAX_CROP_SIZE, -(-side // STRIDE) * STRIDE) + CANVAS_MARGIN

    def load_views(self, step: int, rng: np.random.Generator) -> None:
        indices = rng.integers(len(self._training), size=self._batch_size)
        self._canvas = self._create_canvas([self._training[index] for index in indices], rng)

    def create_batch(self) -> TrainingBatch:
        return photograph_canvas(self._canvas)

    def create_validation_batches(self) -> list[TrainingBatch]:
        rng = np.random.default_rng(0)
        return [photograph_canvas(self._create_canvas([case], rng)) for case in self._validation]

    def _create_canvas(self, cases: list[Case], rng: np.random.Generator) -> Canvas:
        size = self._canvas_size
        crops = [
            resize_image(_crop_square(self._read_case(c, rng), rng), (size, size)) for c in cases
        ]
        photos, albedo, mask = torch.stack(crops).split([6, 3, 1], dim=1)
        photos, unknown = photos.reshape(-1, 3, size, size), torch.zeros_like(mask)
        valid_mask = (mask > 0.999).float()
        return Canvas(
            photos, 0 * photos, albedo, valid_mask, unknown, unknown.expand(-1, 6, -1, -1)
        )

    def _read_case(self, case: Case, rng: np.random.Generator) -> Tensor:
        """Return (10, h, w): two of the photos (a lone one twice), the albedo and its mask."""
        assert case.albedo
        albedo, paths = read_case_photo(case.albedo, case.mask), list(case.photos.values())
        images = []
        for index in np.resize(rng.permutation(len(paths)), 2):
            photo = read_case_photo(paths[index])
            if photo.size != albedo.size:
                raise InputError(
                    f"{paths[index]} and {case.albedo} differ in size. Make them match."
                )
            images.append(create_working_photo(photo, self._device))
        images.append(create_working_photo(albedo, self._device))
        valid_mask = torch.stack([image.mask for image in images]).all(0, keepdim=True)
        return torch.cat([*(image.linear for image in images), valid_mask])


def _crop_square(images: Tensor, rng: np.random.Generator) -> Tensor:
    height, width = images.shape[1:]
    side = max(1, round(min(height, width) * rng.uniform(MIN_CROP_FRACTION, 1)))
    top, left = rng.integers([height - side + 1, width - side + 1])
    crop = images[:, top : top + side, left : left + side]
    return crop.flip(2) if rng.random() < 0.5 else crop
