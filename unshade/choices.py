"""The values that options can take. The command lists them without importing pydantic."""

from typing import Literal

MAX_MB = 100
MAX_MEGAPIXELS = 64

RELATIONS = ("same", "darker", "brighter")

Shading = Literal["colour", "grey"]
LayerFormat = Literal["png", "png8", "tiff", "exr"]
Format = Literal[LayerFormat, "jpeg", "webp"]

DEFAULT_QUALITY: dict[Format, int] = {"jpeg": 92, "webp": 90}
"""The lossy formats, which are the only ones that take a `quality` (1–100)."""

SUFFIXES: dict[Format, str] = {
    "png": ".png",
    "png8": ".png",
    "tiff": ".tif",
    "exr": ".exr",
    "jpeg": ".jpg",
    "webp": ".webp",
}
MEDIA_TYPES = {
    ".png": "image/png",
    ".tif": "image/tiff",
    ".exr": "image/x-exr",
    ".jpg": "image/jpeg",
    ".webp": "image/webp",
    ".safetensors": "application/octet-stream",
}
