"""Changing a photo's light or surfaces. Each edit returns `Layers`, so edits can be chained."""

# The API and the client import `unshade.edits.options`, and must not load OpenCV with it.
__lazy_modules__ = [
    "unshade.edits.chain",
    "unshade.edits.compositing",
    "unshade.edits.delighting",
    "unshade.edits.recolouring",
    "unshade.edits.relighting",
    "unshade.edits.retexturing",
    "unshade.edits.selection",
]

from unshade.edits.chain import edit
from unshade.edits.compositing import compose
from unshade.edits.delighting import delight
from unshade.edits.options import DistantLight, PointLight
from unshade.edits.recolouring import recolour
from unshade.edits.relighting import relight
from unshade.edits.retexturing import retexture
from unshade.edits.selection import select

__all__ = [
    "DistantLight",
    "PointLight",
    "compose",
    "delight",
    "edit",
    "recolour",
    "relight",
    "retexture",
    "select",
]
