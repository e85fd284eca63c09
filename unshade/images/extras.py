"""Importing the libraries that optional extras install."""

import importlib
from typing import Any

from unshade.errors import MissingExtraError

_MODULE_AND_FEATURE_BY_EXTRA = {
    "exr": ("OpenEXR", "EXR"),
    "heic": ("pillow_heif", "Reading HEIC"),
    "raw": ("rawpy", "Reading camera raw files"),
}


def import_extra(extra: str) -> Any:
    """Return the module that `extra` installs, or raise `MissingExtraError`."""
    module_name, feature = _MODULE_AND_FEATURE_BY_EXTRA[extra]
    try:
        return importlib.import_module(module_name)
    except ImportError:
        raise MissingExtraError(feature, extra) from None
