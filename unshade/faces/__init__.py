"""Separate a face into subject, pose and light with compositional dictionaries.

After Qiu and Chellappa, "Compositional Dictionaries for Domain Adaptive Face Recognition".
"""

from unshade.faces.analysis import Analysis, analyze
from unshade.faces.composition import compose
from unshade.faces.dictionary import Dictionary
from unshade.faces.faceset import FaceSet
from unshade.faces.manifest import read_manifest
from unshade.faces.settings import DictionaryConfig
from unshade.faces.training import train

__all__ = [
    "Analysis",
    "Dictionary",
    "DictionaryConfig",
    "FaceSet",
    "analyze",
    "compose",
    "read_manifest",
    "train",
]
