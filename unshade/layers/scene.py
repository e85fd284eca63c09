"""The working-size maps that edits need, so that they never run the network."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from unshade.errors import InputError
from unshade.images.colour import Linear

SCENE_FILE_NAME = "scene.safetensors"


@dataclass(frozen=True, eq=False)
class SceneMaps:
    """Float32 (rows, columns, channels) maps. Each covers the whole photo at its own resolution."""

    embedding: Linear
    """12 channels. exp(−squared distance) is the probability of the same reflectance."""
    normals: Linear
    """3 channels: unit vectors in camera space, x right, y up, z towards the viewer."""
    log_depth: Linear
    """1 channel: log distance along the optical axis, up to an additive constant."""
    background: Linear
    """1 channel: the probability of sky or empty background."""
    gloss: Linear
    """1 channel: the strength of the material's specular lobe, from 0 to 1."""
    specular: Linear
    """1 channel: the fraction of the pixel's mean RGB radiance that is specular."""

    def encode(self) -> bytes:
        """Return the maps as a safetensors file of half-precision floats."""
        maps = {field.name: getattr(self, field.name) for field in fields(self)}
        return save({name: np.ascontiguousarray(x, np.float16) for name, x in maps.items()})

    @classmethod
    def decode(cls, data: bytes) -> Self:
        """Read the output of `encode`. Raises `InputError` for any other `data`."""
        try:
            maps = load(data)
            return cls(**{field.name: maps[field.name].astype(np.float32) for field in fields(cls)})
        except (SafetensorError, KeyError) as error:
            raise InputError(f"The scene file is damaged ({error}).") from None
