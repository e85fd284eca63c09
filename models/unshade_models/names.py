"""The models that come by name. Importing this does not import torch."""

BUILT_IN = {
    "default": "unshade's own model: colour shading, texture kept, absolute reflectance",
    "zhou2015": "The published network of Zhou, Krähenbühl and Efros (2015)",
}
