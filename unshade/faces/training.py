"""From a labelled set of crops to a dictionary."""

import torch
from torch.nn.functional import normalize

from unshade.faces.dictionary import Dictionary
from unshade.faces.faceset import FaceSet
from unshade.faces.features import compute_whitening_matrix, extract_grid_features
from unshade.faces.learning import learn_model
from unshade.faces.lighting import LightRegression
from unshade.faces.settings import DictionaryConfig
from unshade.faces.trilinear import LIGHT, POSE
from unshade.utils.devices import choose_device

WHITENING_SHRINKAGE = 0.1


def train(
    faces: FaceSet,
    settings: DictionaryConfig | None = None,
    *,
    device: str | torch.device | None = None,
) -> Dictionary:
    """Learn a dictionary by Algorithm 1, after imputing the cells that `faces` lacks.

    Args:
        faces: Labelled crops, as `read_manifest` returns them.
        settings: Code lengths, sparsity and preprocessing; by default, one dimension per label.
        device: `cpu`, `cuda` or `cuda:N`; by default, CUDA if it is available.
    """
    settings = settings or DictionaryConfig()
    sizes = settings.resolve_sizes(faces.counts)
    faces = faces.to(choose_device(device))
    grid = faces.build_grid()
    vectors = extract_grid_features(grid, settings.contrast)
    whitener = None
    if faces.counts[POSE] > 1 and not settings.plain:
        deviations = vectors - vectors.mean((POSE, LIGHT), keepdim=True)
        whitener = compute_whitening_matrix(deviations.flatten(0, 2), WHITENING_SHRINKAGE)
        vectors = normalize(vectors @ whitener, dim=-1)
    return Dictionary(
        labels=faces.labels,
        shape=faces.shape,
        settings=settings,
        features=learn_model(vectors, *sizes),
        grey=learn_model(grid.flatten(3), *sizes),
        lighting=LightRegression.fit(faces),
        whitening=whitener,
    )
