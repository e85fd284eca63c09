"""A photo's layers: as the solver returns them, as files, and as the input of edits."""

from unshade.layers.decomposition import Decomposition
from unshade.layers.editable import Layers
from unshade.layers.manifest import LayerManifest, LayerSet, create_overwrite_policy, save_layers

__all__ = [
    "Decomposition",
    "LayerManifest",
    "LayerSet",
    "Layers",
    "create_overwrite_policy",
    "save_layers",
]
