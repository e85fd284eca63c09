"""A view as a few dozen material clusters, between which corrections are shared."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from unshade.sets.filters import Image, reduce_shape, resize_image
from unshade.sets.view import View

CLUSTER_GRID = 7  # clusters start on a grid with this many cells a side
KMEANS_ITERATIONS = 3
REDUCTION = 3  # working pixels a side for each sample
COLOUR_BANDWIDTH = 0.25  # log reflectance
SPATIAL_BANDWIDTH = 0.5  # in sides of the view
MATCH_LEVEL_BANDWIDTH = 0.6  # the difference in log reflectance expected between two views
MATCH_CHROMA_BANDWIDTH = 0.3


class Clusters(NamedTuple):
    """The summary of a view that a joint solve keeps in memory."""

    areas: Image
    """(K,) fractions of the view."""
    colours: Image
    """(K, 3) mean log reflectance."""
    embeddings: Image
    """(K, C)"""


@dataclass(frozen=True, eq=False)
class Materials:
    clusters: Clusters
    membership: Image
    """(rows, columns, K) soft assignment, at a reduced size. It sums to 1 over K."""
    centres: Image
    """(K, D) in the clustering's feature space, where distances are in bandwidths."""

    def average(self, image: Image, weight: Image) -> tuple[Image, Image]:
        """Return each cluster's (K, C) weighted mean of `image`, and its (K,) weight per sample."""
        shape = self.membership.shape[0], self.membership.shape[1]
        membership = self.membership.reshape(shape[0] * shape[1], -1)
        totals = membership.T @ resize_image(image * weight[..., None], shape).reshape(
            len(membership), -1
        )
        weights = membership.T @ resize_image(weight, shape).ravel()
        return totals / (weights[:, None] + 1e-9), weights / len(membership)

    def render(self, values: Image, shape: tuple[int, int]) -> Image:
        """Return the (*shape, C) image that has (K, C) `values` on the clusters."""
        return resize_image(self.membership @ values.astype(np.float32), shape)

    def extrapolate(self, image: Image, weight: Image) -> Image:
        """Return a piecewise-smooth version of `image`, extended to where `weight` is 0."""
        means, weights = self.average(image, weight)
        distances = _compute_squared_distances(self.centres, self.centres)
        # The heavy tail lets an unseen material follow the similar ones, or else all of them.
        kernel = weights / (1 + distances) ** 3 + 1e-20
        values = kernel @ means / kernel.sum(1, keepdims=True)
        return self.render(values, (image.shape[0], image.shape[1]))


def cluster_materials(view: View) -> Materials:
    """Cluster `view` by embedding, reflectance and position with deterministic soft k-means."""
    shape = reduce_shape(view.shape, REDUCTION)
    sample_count = shape[0] * shape[1]
    position = np.dstack(np.meshgrid(np.linspace(0, 1, shape[1]), np.linspace(0, 1, shape[0])))
    colour, embedding = (
        resize_image(view.log_reflectance, shape),
        resize_image(view.embedding, shape),
    )
    features = np.concatenate(
        [colour / (COLOUR_BANDWIDTH * 3**0.5), embedding, position / SPATIAL_BANDWIDTH],
        axis=2,
        dtype=np.float32,
    )
    rows, columns = (
        ((np.arange(CLUSTER_GRID) + 0.5) / CLUSTER_GRID * n).astype(int) for n in shape
    )
    centres = features[np.ix_(rows, columns)].reshape(CLUSTER_GRID**2, -1)
    features, weight = features.reshape(sample_count, -1), resize_image(view.weight, shape).ravel()
    for _ in range(KMEANS_ITERATIONS):
        weighted = _assign_materials(features[::5], centres, 4) * (weight[::5, None] + 1e-6) + 1e-12
        centres = weighted.T @ features[::5] / weighted.sum(0)[:, None]
    membership = _assign_materials(features, centres, 2)
    weighted = membership * weight[:, None]
    totals = weighted.sum(0)[:, None] + 1e-9
    clusters = Clusters(
        totals[:, 0] / totals.sum(),
        weighted.T @ colour.reshape(sample_count, 3) / totals,
        weighted.T @ embedding.reshape(sample_count, embedding.shape[2]) / totals,
    )
    return Materials(clusters, membership.reshape(*shape, -1), centres)


def compute_material_affinity(first: Clusters, second: Clusters) -> Image:
    """Return the (K, L) probability that clusters of two views are one material.

    It is 0 unless both have an embedding, because colour alone cannot tell.
    """
    if first.embeddings.shape[1] == 0 or second.embeddings.shape[1] == 0:
        return np.zeros((len(first.areas), len(second.areas)), np.float32)
    difference = first.colours[:, None] - second.colours
    level = difference.mean(2)
    distances = (
        _compute_squared_distances(first.embeddings, second.embeddings)
        + np.square(level / MATCH_LEVEL_BANDWIDTH)
        + np.square((difference - level[..., None]) / MATCH_CHROMA_BANDWIDTH).sum(2)
    )
    return np.asarray(np.exp(-distances), np.float32)


def _assign_materials(features: Image, centres: Image, sharpness: float) -> Image:
    logits = features @ (2 * sharpness * centres.T) - sharpness * np.square(centres).sum(1)
    logits -= logits.max(1, keepdims=True)
    membership = np.exp(np.maximum(logits, -30, out=logits), out=logits)  # avoids slow denormals
    return np.asarray(membership / membership.sum(1, keepdims=True), np.float32)


def _compute_squared_distances(first: Image, second: Image) -> Image:
    return np.asarray(np.square(first[:, None] - second).sum(2))
