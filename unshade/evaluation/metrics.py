"""Error metrics. All are computed in linear light, and lower is better."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from unshade.datasets.judgements import BRIGHTER, DARKER, SAME, Judgements
from unshade.ordering.energy import Floats, Integers

WHDR_THRESHOLD = 0.1
FLOOR_FRACTION = 0.05  # of the mean reflectance; keeps black pixels from dominating a log error
LMSE_WINDOW_SIZE = 20

Mask = NDArray[np.bool_]
Scores = dict[str, float]


def apply_floor(values: Floats, reference: Floats | None = None) -> Floats:
    """Clamp `values` to at least `FLOOR_FRACTION` of the mean of `reference`, or of their own."""
    mean = (values if reference is None else reference).mean(dtype=np.float64)
    return np.maximum(values, FLOOR_FRACTION * float(mean) + 1e-9)


def compute_relations(values: Floats | Integers, pairs: Integers, tolerance: float) -> Integers:
    """Return the relations (P,) that one value per point implies for (P, 2) `pairs`."""
    difference = values[pairs[:, 0]] - values[pairs[:, 1]]
    return np.select([difference < -tolerance, difference > tolerance], [DARKER, BRIGHTER], SAME)


def compute_judgement_scores(
    predicted: Integers, judged: Judgements, implied: Judgements
) -> Scores:
    """Return error percentages. `predicted` covers the `judged` pairs, then the `implied`."""
    is_error, is_implied_error = np.split(
        predicted != np.r_[judged.relations, implied.relations], [len(judged.pairs)]
    )
    error_masks = {"error_rate": is_implied_error, "misordered": is_error[judged.relations != SAME]}
    return {"whdr": 100 * float(np.average(is_error, weights=judged.weights))} | {
        name: 100 * float(errors.mean()) for name, errors in error_masks.items() if errors.size
    }


def compute_dense_scores(reflectance: Floats, albedo: Floats, mask: Mask) -> Scores:
    """Return the scale-invariant errors of an (H, W, 3) reflectance within the (H, W) `mask`."""
    ratio = apply_floor(reflectance[mask]) / apply_floor(albedo[mask])
    scores = {"log_rmse": float(np.log(ratio).std(dtype=np.float64))}
    estimate, truth = reflectance.mean(2, dtype=np.float64), albedo.mean(2, dtype=np.float64)
    if min(mask.shape) >= LMSE_WINDOW_SIZE:
        scores["lmse"] = _compute_local_mse(estimate * mask, truth * mask)
    gradients = _compute_log_gradients(estimate, mask)
    true_gradients = _compute_log_gradients(truth, mask)
    if true_gradients.any():
        scores["detail"] = float(
            np.linalg.norm(gradients - true_gradients) / np.linalg.norm(true_gradients)
        )
    return scores


def _compute_local_mse(estimate: Floats, truth: Floats) -> float:
    """Scale-invariant error in half-overlapping windows (Grosse et al. 2009)."""
    images = np.stack([truth * truth, truth * estimate, estimate * estimate])
    windows = sliding_window_view(images, (LMSE_WINDOW_SIZE, LMSE_WINDOW_SIZE), (1, 2))
    truth_energy, correlation, estimate_energy = windows[
        :, :: LMSE_WINDOW_SIZE // 2, :: LMSE_WINDOW_SIZE // 2
    ].sum((3, 4))
    return float(
        (truth_energy - correlation**2 / estimate_energy.clip(1e-12)).sum()
        / truth_energy.sum().clip(1e-12)
    )


def _compute_log_gradients(grey: Floats, mask: Mask) -> Floats:
    log = np.where(mask, np.log(apply_floor(grey, grey[mask])), np.nan)
    gradients: Floats = np.concatenate([np.diff(log, axis=axis).ravel() for axis in (0, 1)])
    return gradients[~np.isnan(gradients)]


def compute_sequence_scores(
    photos: Sequence[Floats], reflectances: Sequence[Floats], pixel_count: int
) -> Scores:
    """Return the error of reconstructing photo B from A's reflectance and B's shading (§4.4).

    Each array is (P, 3), at the same P of the photos' `pixel_count` pixels. `mpre` is the paper's
    formula. `relight` aligns the gains, clips at white, and doesn't depend on the photos' size.
    """
    layers = list(zip(photos, map(apply_floor, reflectances), strict=True))
    norms, distances = [], []
    for (_, first), (photo, second) in product(layers, repeat=2):
        ratio = first / second
        norms.append(
            np.sqrt(3 * np.square(photo * ratio - photo).mean(dtype=np.float64) / pixel_count)
        )
        if first is not second:
            relit = np.minimum(photo * ratio / np.median(ratio), 1)
            distances.append(np.linalg.norm(relit - photo, axis=1).mean(dtype=np.float64))
    return {"relight": 100 * float(np.mean(distances)), "mpre": 1e4 * float(np.mean(norms))}
