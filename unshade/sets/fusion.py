"""One reflectance from several photos that a fixed camera took under different light."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from unshade.sets.alignment import compute_relit_confidence
from unshade.sets.filters import Image, average_channels, blur_image, compute_smoothstep
from unshade.sets.materials import cluster_materials
from unshade.sets.view import NOISE_FLOOR, View

IRLS_ITERATIONS = 2
HUBER_DELTA = 0.05  # log reflectance
COMPOSITE_WEIGHT = 0.5
TEXTURE_SIGMA = 3.0  # pixels
MAX_TEXTURE_GAIN = 1.3
AGREEMENT_RANGE = (0.7, 0.9)  # the common detail's fraction of the photos' detail

ViewSolver = Callable[[Image, Image], View]
"""Decomposes an (h, w, 3) linear photo with an (h, w) weight."""


def fuse_views(
    keys: Sequence[str], load_view: Callable[[str], View], solve_view: ViewSolver
) -> Iterator[tuple[str, Image]]:
    """Yield each key with its fused (h, w, 3) log reflectance. Views are loaded one at a time.

    Two estimates are averaged. One is the median of the photos' reflectances, which rejects a
    shadow that remained in one of them. The other decomposes the mean photo: light adds linearly,
    so that is a real photo of the scene, with weaker shadows than any input.
    """
    anchor = load_view(keys[0])

    def iterate_views() -> Iterator[View]:
        for key in keys:
            view = load_view(key)
            overlap = replace(anchor, weight=anchor.weight * view.weight)
            # The anchor stands in for what moved, which its own confidence of 1 ensures.
            yield replace(view, weight=compute_relit_confidence(view, overlap))

    fused = _average_weighted_images(
        (view.log_reflectance, view.weight) for view in iterate_views()
    )
    for _ in range(IRLS_ITERATIONS):
        fused = _average_weighted_images(_reweight_view(view, fused) for view in iterate_views())
    colours = []

    def normalise_colour(view: View) -> tuple[Image, Image]:
        photo = np.maximum(np.exp(view.log_photo) - NOISE_FLOOR, 0)
        colours.append(np.average(photo, (0, 1), anchor.weight[..., None].repeat(3, 2)) + 1e-6)
        return photo / colours[-1], view.weight

    composite = _average_weighted_images(map(normalise_colour, iterate_views())) * np.exp(
        np.log(colours).mean(0)
    )
    solved = solve_view(composite.astype(np.float32), anchor.weight)
    fused += COMPOSITE_WEIGHT * (solved.log_reflectance - fused)
    fused = _restore_texture(fused, iterate_views())
    for key, view in zip(keys, iterate_views(), strict=True):
        difference = fused - view.log_reflectance
        filled = cluster_materials(load_view(key)).extrapolate(difference, view.weight)
        yield key, view.log_reflectance + filled + view.weight[..., None] * (difference - filled)


def _reweight_view(view: View, estimate: Image) -> tuple[Image, Image]:
    error = blur_image(average_channels(np.square(view.log_reflectance - estimate)), 1)
    return view.log_reflectance, view.weight / np.sqrt(error + HUBER_DELTA**2)


def _restore_texture(fused: Image, views: Iterable[View]) -> Image:
    """Amplify the fine detail of `fused` towards the detail that all photos have in common.

    Averaging attenuates texture, and detail that no light changes is texture (Weiss 2001).
    """

    def compute_moments(view: View) -> tuple[Image, Image]:
        brightness = average_channels(view.log_photo)
        detail = brightness - blur_image(brightness, TEXTURE_SIGMA)
        return np.dstack([detail, detail * detail]), view.weight

    common, energy = np.moveaxis(_average_weighted_images(map(compute_moments, views)), 2, 0)
    agreement = blur_image(common * common, TEXTURE_SIGMA) / (
        blur_image(energy, TEXTURE_SIGMA) + 1e-5
    )
    detail = fused - blur_image(fused, TEXTURE_SIGMA)
    own = average_channels(detail)
    gain = blur_image(common * own, TEXTURE_SIGMA) / (blur_image(own * own, TEXTURE_SIGMA) + 1e-5)
    boost = (np.clip(gain, 1, MAX_TEXTURE_GAIN) - 1) * compute_smoothstep(
        agreement, *AGREEMENT_RANGE
    )
    return np.asarray(fused + boost[..., None] * detail, np.float32)


def _average_weighted_images(weighted_images: Iterable[tuple[Image, Image]]) -> Image:
    total = weight_total = np.zeros((), np.float32)
    for image, weight in weighted_images:
        total = total + image * (weight[..., None] + 1e-6)
        weight_total = weight_total + weight[..., None] + 1e-6
    return np.asarray(total / weight_total, np.float32)
