"""Split a photo into reflectance and shading, and relight one photo with another's light."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unshade.client import Client as Client
    from unshade.edits import DistantLight as DistantLight
    from unshade.edits import PointLight as PointLight
    from unshade.edits import compose as compose
    from unshade.edits import delight as delight
    from unshade.edits import recolour as recolour
    from unshade.edits import relight as relight
    from unshade.edits import retexture as retexture
    from unshade.edits import select as select
    from unshade.errors import Canceled as Canceled
    from unshade.errors import UnshadeError as UnshadeError
    from unshade.images import Limits as Limits
    from unshade.images import Photo as Photo
    from unshade.images import read_photo as read_photo
    from unshade.layers import Decomposition as Decomposition
    from unshade.layers import Layers as Layers
    from unshade.pipeline import decompose as decompose
    from unshade.points import compare as compare
    from unshade.points import order as order
    from unshade.set_pipeline import decompose_joint as decompose_joint
    from unshade.set_pipeline import decompose_sequence as decompose_sequence

# Each name is imported on first use, so that the command, the API and the client start without
# torch.
_EXPORTS = {
    "client": ["Client"],
    "edits": [
        "DistantLight",
        "PointLight",
        "compose",
        "delight",
        "recolour",
        "relight",
        "retexture",
        "select",
    ],
    "errors": ["Canceled", "UnshadeError"],
    "images": ["Limits", "Photo", "read_photo"],
    "layers": ["Decomposition", "Layers"],
    "pipeline": ["decompose"],
    "points": ["compare", "order"],
    "set_pipeline": ["decompose_joint", "decompose_sequence"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = list(_MODULE_OF)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'unshade' has no attribute {name!r}")
        return getattr(import_module(f"unshade.{_MODULE_OF[name]}"), name)
