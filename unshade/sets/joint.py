"""The joint solve of a set of photos, with all images on disk and only summaries in memory.

1. Find each view's neighbours: by name order, and by feature matches.
2. Fuse the views that a fixed camera took.
3. Solve for the level of every material, from overlaps and from shared landmarks.
4. Blend each view's reflectance with its neighbours' where they overlap.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from unshade.sets.alignment import (
    Alignment,
    align_fixed_camera,
    align_views,
    compute_confidence,
    warp,
)
from unshade.sets.features import (
    Features,
    Homography,
    detect_features,
    estimate_homography,
    find_similar_views,
)
from unshade.sets.filters import Image, resize_image
from unshade.sets.fusion import ViewSolver, fuse_views
from unshade.sets.levels import Constraints, create_constraints, solve_levels
from unshade.sets.matching import regularise_correction
from unshade.sets.materials import cluster_materials
from unshade.sets.store import ArrayStore
from unshade.sets.view import View

SIMILAR_VIEW_COUNT = 3  # candidates for each view, besides the next one in name order
MAX_BLENDED_VIEWS = 6
FEATHER_FRACTION = 0.15  # of a view's side: its weight falls to 0 over this margin


@dataclass(frozen=True)
class _Link:
    first: str
    second: str
    homography: Homography
    """From the pixels of `first` to those of `second`."""
    is_fixed: bool


class JointSolver:
    """Add each view under a key, call `solve`, and then ask for each view's correction."""

    def __init__(self, store: ArrayStore) -> None:
        self._store = store
        self._adjusted_keys: set[str] = set()
        self._neighbours: dict[str, list[tuple[float, _Link]]] = {}

    def __contains__(self, key: str) -> bool:
        return f"{key}.view" in self._store

    def add_view(self, key: str, view: View) -> None:
        self._store.save(f"{key}.features", detect_features(view)._asdict())
        self._store.save(f"{key}.view", {x.name: getattr(view, x.name) for x in fields(view)})

    def solve(
        self, keys: Sequence[str], solve_view: ViewSolver, checkpoint: Callable[[], None]
    ) -> None:
        """Solve the views `keys`, in name order. `checkpoint` is called often, and may raise."""
        keys = list(dict.fromkeys(keys))

        def load_view(key: str) -> View:
            checkpoint()
            return self._load_view(key)

        self._adjusted_keys, self._neighbours = set(), {key: [] for key in keys}
        if len(keys) < 2:
            return
        links = list(self._find_links(keys, load_view))
        for group in _group_fixed_views(keys, links):
            # A view is adjusted only after the last time that the fusion loads it.
            for key, log_reflectance in fuse_views(group, load_view, solve_view):
                self._adjust(key, log_reflectance)
        clusters = [cluster_materials(load_view(key)).clusters for key in keys]
        starts = {key: index * len(clusters[0].areas) for index, key in enumerate(keys)}
        overlaps = [x for link in links if (x := self._measure_overlap(link, starts, load_view))]
        for key, offsets in zip(keys, solve_levels(clusters, overlaps), strict=True):
            view = load_view(key)
            self._adjust(
                key, view.log_reflectance + cluster_materials(view).render(offsets, view.shape)
            )

    def compute_correction(self, key: str) -> Image:
        """Return what to add to the (h, w, 3) log reflectance of the view `key`."""
        view = self._load_view(key)
        total, own_weight = np.zeros_like(view.log_reflectance), _create_feather(view.shape)
        weight_total, confidence = own_weight.copy(), view.weight.copy()
        neighbours = sorted(self._neighbours[key], key=lambda neighbour: -neighbour[0])
        for _, link in neighbours[:MAX_BLENDED_VIEWS]:
            other = self._load_view(link.second)
            if alignment := _align_linked_views(view, other, link):
                weight = compute_confidence(view, alignment.warped) * _sample_bilinear(
                    _create_feather(other.shape), alignment.coordinates
                )
                total += weight[..., None] * (
                    alignment.warped.log_reflectance - view.log_reflectance
                )
                weight_total += weight
        correction = view.log_reflectance - self._store.load(f"{key}.view")["log_reflectance"]
        if neighbours:
            difference = total / weight_total[..., None]
            correction += regularise_correction(
                view, cluster_materials(view), difference, confidence
            )
        return correction

    def _load_view(self, key: str) -> View:
        adjusted = self._store.load(f"{key}.adjusted") if key in self._adjusted_keys else {}
        return View(**self._store.load(f"{key}.view") | adjusted)

    def _adjust(self, key: str, log_reflectance: Image) -> None:
        self._store.save(f"{key}.adjusted", {"log_reflectance": log_reflectance})
        self._adjusted_keys.add(key)

    def _load_features(self, key: str) -> Features:
        arrays = self._store.load(f"{key}.features")
        return Features(arrays["points"], arrays["descriptors"].astype(np.uint8))

    def _find_links(self, keys: list[str], load_view: Callable[[str], View]) -> Iterator[_Link]:
        features = [self._load_features(key) for key in keys]
        pairs = {(index, index + 1) for index in range(len(keys) - 1)}
        for index, similar in enumerate(find_similar_views(features, SIMILAR_VIEW_COUNT)):
            pairs |= {(min(index, other), max(index, other)) for other in similar}
        for first, second in sorted(pairs):
            if align_fixed_camera(load_view(keys[first]), load_view(keys[second])):
                yield _Link(keys[first], keys[second], np.eye(3), is_fixed=True)
            elif (homography := estimate_homography(features[first], features[second])) is not None:
                yield _Link(keys[first], keys[second], homography, is_fixed=False)

    def _measure_overlap(
        self, link: _Link, starts: dict[str, int], load_view: Callable[[str], View]
    ) -> Constraints | None:
        """Verify `link`, and return the differences between the clusters that it superimposes."""
        view, other = load_view(link.first), load_view(link.second)
        alignment = _align_linked_views(view, other, link)
        if alignment is None:
            return None
        confidence = compute_confidence(view, alignment.warped)
        forward = replace(link, homography=alignment.homography)
        backward = _Link(link.second, link.first, np.linalg.inv(forward.homography), link.is_fixed)
        for each in (forward, backward):
            self._neighbours[each.first].append((float(confidence.mean()), each))
        weights, differences = _compare_clusters(view, other, alignment, confidence)
        return create_constraints(weights, differences, starts[link.first], starts[link.second])


def _align_linked_views(view: View, other: View, link: _Link) -> Alignment | None:
    if link.is_fixed:
        return align_fixed_camera(view, other)
    return align_views(view, other, link.homography)


def _compare_clusters(
    view: View, other: View, alignment: Alignment, confidence: Image
) -> tuple[Image, Image]:
    """Return the (K, L) area that pairs of clusters share, and their (K, L, 3) mean difference."""
    own, theirs = cluster_materials(view), cluster_materials(other)
    shape = own.membership.shape[0], own.membership.shape[1]
    rows, columns = theirs.membership.shape[:2]
    scale = np.array([columns / other.shape[1], rows / other.shape[0]])
    positions = (resize_image(alignment.coordinates, shape).reshape(-1, 2) + 0.5) * scale
    x, y = np.clip(positions, 0, [columns - 1, rows - 1]).astype(int).T
    first, second = own.membership.reshape(len(x), -1), theirs.membership[y, x]
    difference = (alignment.warped.log_reflectance - view.log_reflectance) * confidence[..., None]
    weights = (first * resize_image(confidence, shape).reshape(-1, 1)).T @ second
    totals = [
        (first * x[:, None]).T @ second for x in resize_image(difference, shape).reshape(-1, 3).T
    ]
    differences = np.stack(totals, 2) / (weights[..., None] + 1e-9)
    # Only mutual best matches count: the others are satisfied by flattening both views.
    dominance = weights / (np.maximum(weights.max(0), weights.max(1, keepdims=True)) + 1e-9)
    return weights * dominance**4 / len(first), differences


def _group_fixed_views(keys: list[str], links: list[_Link]) -> list[list[str]]:
    indices = {key: index for index, key in enumerate(keys)}
    graph = sparse.dok_array((len(keys), len(keys)))
    for link in links:
        graph[indices[link.first], indices[link.second]] = link.is_fixed
    groups: dict[int, list[str]] = {}
    for key, label in zip(keys, connected_components(graph, directed=False)[1], strict=True):
        groups.setdefault(int(label), []).append(key)
    return [group for group in groups.values() if len(group) > 1]


def _create_feather(shape: tuple[int, int]) -> Image:
    positions = ((np.arange(length) + 0.5) / length for length in shape)
    rows, columns = (np.minimum(np.minimum(x, 1 - x) / FEATHER_FRACTION, 1) for x in positions)
    return np.outer(rows, columns).astype(np.float32)


def _sample_bilinear(image: Image, coordinates: Image) -> Image:
    return warp(image, coordinates, cv2.INTER_LINEAR)
