"""Validating points. It is separate from `points.py` so that the API needs no torch."""

from collections.abc import Iterable

from unshade.errors import InputError
from unshade.images import Size


def require_inside(points: Iterable[Iterable[float]], size: Size) -> None:
    """Raise `InputError` if any (x, y) point is outside a photo of `size`."""
    width, height = size
    for x, y in points:
        if not (0 <= x < width and 0 <= y < height):
            raise InputError(
                f"The point [{x:g}, {y:g}] is outside the {width}×{height} photo. "
                "Give [x, y] in pixels, from the top left corner."
            )
