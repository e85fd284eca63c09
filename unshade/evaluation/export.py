"""Judgements in IIW's format, made from true albedo."""

import json
import zlib
from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import maximum_filter, minimum_filter

from unshade.datasets.cases import Case, read_case_photo
from unshade.datasets.judgements import IIW_CODES
from unshade.errors import InputError
from unshade.evaluation.metrics import Mask, compute_relations
from unshade.evaluation.sampling import sample_poisson_disk
from unshade.images import Limits
from unshade.images.colour import to_linear
from unshade.ordering.energy import Floats
from unshade.ordering.graph import create_edges, find_nearest_neighbours
from unshade.utils.overwrite import OverwritePolicy

EXPORT_VERSION = 1
# Between these ratios the relation depends on the scoring threshold, so the pair is omitted.
MAX_SAME_RATIO, MIN_DIFFERENT_RATIO = 1.07, 1.2
MAX_LOCAL_RATIO = 1.3
MIN_INTENSITY, MAX_INTENSITY = 0.002, 0.98


def get_export_paths(case: Case, output_directory: Path) -> dict[str, tuple[Path, Path]]:
    """Return the paths of the exported photo and its judgements, for each photo of `case`."""
    stems = {name: name.replace("/", "-") for name in case.photos}
    return {
        name: (
            output_directory / (stem + case.photos[name].suffix),
            output_directory / f"{stem}.json",
        )
        for name, stem in stems.items()
    }


def export_judgements(
    case: Case, output_directory: Path, point_count: int, policy: OverwritePolicy, limits: Limits
) -> int:
    """Write each photo of `case` with its judgements, and return the number of judgements.

    As in IIW, points are spread evenly, avoid edges, and are compared with their neighbours.
    """
    if case.albedo is None:
        raise InputError(f"{case.name} has no albedo. Add truth/{case.name}-albedo.png.")
    truth = read_case_photo(case.albedo, case.mask, limits=limits)
    albedo = to_linear(truth.pixels).mean(2)
    masked_albedo = albedo if truth.mask is None else albedo * truth.mask
    is_uniform = maximum_filter(masked_albedo, 3) < MAX_LOCAL_RATIO * minimum_filter(
        masked_albedo, 3
    )
    judgement_count = 0
    for name, (photo_path, json_path) in get_export_paths(case, output_directory).items():
        path = case.photos[name]
        photo = read_case_photo(path, limits=limits)
        if photo.size != truth.size:
            raise InputError(f"{path} and {case.albedo} differ in size. Make them match.")
        intensity = to_linear(photo.pixels).mean(2)
        rng = np.random.default_rng(zlib.crc32(json_path.stem.encode()))
        points, comparisons = _create_judgements(
            rng,
            albedo,
            is_uniform & (intensity > MIN_INTENSITY) & (intensity < MAX_INTENSITY),
            point_count,
        )
        record = {"version": EXPORT_VERSION, "labelled_by": "true albedo"}
        record |= {"intrinsic_points": points, "intrinsic_comparisons": comparisons}
        policy.write(photo_path, path.read_bytes())
        policy.write(json_path, json.dumps(record).encode())
        judgement_count += len(comparisons)
    return judgement_count


def _create_judgements(
    rng: np.random.Generator, albedo: Floats, valid_mask: Mask, point_count: int
) -> tuple[list[dict[str, object]], list[dict[str, object]]]:
    if not valid_mask.any():
        return [], []
    pixels = sample_poisson_disk(rng, valid_mask, point_count)
    values, fractions = albedo[pixels[:, 1], pixels[:, 0]], (pixels + 0.5) / albedo.shape[::-1]
    pairs = create_edges(find_nearest_neighbours(torch.from_numpy(pixels))).numpy()
    strict, lenient = (
        compute_relations(np.log(values), pairs, np.log(ratio))
        for ratio in (MAX_SAME_RATIO, MIN_DIFFERENT_RATIO)
    )
    points = [
        {"id": index, "x": x, "y": y, "opaque": True, "albedo": float(values[index])}
        for index, (x, y) in enumerate(fractions.tolist())
    ]
    comparisons = [
        {"point1": first, "point2": second, "darker": IIW_CODES[relation], "darker_score": 1.0}
        for first, second, relation in np.c_[pairs, strict][strict == lenient].tolist()
    ]
    return points, comparisons
