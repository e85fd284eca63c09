"""Compose probes to the frontal pose and light, and compare them with the real images there."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from unshade.faces.composition import compute_canonical_codes, render_crops
from unshade.faces.dictionary import Dictionary
from unshade.faces.evaluation.split_data import SplitData
from unshade.faces.trilinear import LIGHT, POSE, SUBJECT

SHEET_COLUMNS = 16
GUTTER_PIXELS = 2


def compose_frontal_images(dictionary: Dictionary, data: SplitData) -> dict[str, Tensor]:
    """Return crops (N, H, W) by kind, for the probes whose subjects have a frontal image."""
    subjects = data.get_true_labels(SUBJECT, data.frontal)
    crops, subjects = data.probes.crops[subjects >= 0], subjects[subjects >= 0]
    if len(crops) == 0:
        return {}
    codes = compute_canonical_codes(dictionary, crops)
    in_cell = torch.ones_like(data.training.cells[:, SUBJECT], dtype=torch.bool)
    for mode in POSE, LIGHT:
        index = dictionary.labels[mode].index(data.frontal.labels[mode][0])
        codes[mode] = dictionary.grey.codes[mode][index].expand(len(crops), -1)
        in_cell &= data.training.cells[:, mode] == index
    mean_face = data.training.crops[in_cell].float().mean(0).round().byte()
    by_subject = data.frontal.crops[data.frontal.cells[:, SUBJECT].argsort()]
    return {
        "unchanged": crops,
        "composed": render_crops(dictionary, codes),
        "real": by_subject[subjects],
        "mean face": mean_face.expand_as(crops),
    }


def compute_distances(images: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return each kind's distances (N,) to the real images, with both at unit norm."""
    unit_vectors = {name: normalize(crops.flatten(1).float()) for name, crops in images.items()}
    return {
        name: (unit - unit_vectors["real"]).norm(dim=1)
        for name, unit in unit_vectors.items()
        if name != "real"
    }


def create_contact_sheet(images: dict[str, Tensor]) -> Tensor:
    """Return one grey image with a row per kind, and the same random probes in each row."""
    order = torch.randperm(len(images["real"]), generator=torch.Generator().manual_seed(0))
    indices = order[torch.arange(SHEET_COLUMNS) % len(order)]
    tiles = torch.stack([crops[indices] for crops in images.values()])
    sheet = (
        pad(tiles, (0, GUTTER_PIXELS, 0, GUTTER_PIXELS), value=255)
        .movedim(2, 1)
        .flatten(2)
        .flatten(0, 1)
    )
    return pad(sheet, (GUTTER_PIXELS, 0, 3 * GUTTER_PIXELS, 0), value=255).cpu()
