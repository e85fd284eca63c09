"""Giving a surface a new colour."""

from collections.abc import Sequence

from unshade.edits.options import Edit
from unshade.edits.painting import paint_region
from unshade.edits.selection import select_region
from unshade.edits.tiles import Editable, get_layers, parse_colour
from unshade.errors import InputError
from unshade.images import DEFAULT_LIMITS, Limits, Source
from unshade.layers import Layers


def recolour(
    photo: Editable,
    colour: str,
    *,
    mask: Source | None = None,
    points: Sequence[Sequence[float]] = (),
    exclude_points: Sequence[Sequence[float]] = (),
    connected: bool = False,
    tolerance: float = 0.5,
    snap: bool = False,
    texture: float = 1.0,
    limits: Limits = DEFAULT_LIMITS,
) -> Layers:
    """Paint a selection, or everything, and keep its shadows, highlights and the light's colour.

    Args:
        photo: A decomposition, or the result of another edit.
        colour: The typical selected pixel's new reflectance, as sRGB hex.
        mask: White or opaque where to paint. With `points`, it limits their selection.
        points, exclude_points, connected, tolerance: Select by click, as in `select`.
        snap: `mask` is a rough outline, which snaps to the material inside it.
        texture: How much of the old pattern shows as lighter and darker shades, from 0 to 1.
    """
    options = Edit.of(
        colour=colour,
        mask=None if mask is None else "mask",
        points=points,
        exclude_points=exclude_points,
        connected=connected,
        tolerance=tolerance,
        snap=snap,
        texture=texture,
    )
    if conflict := options.find_conflict():
        raise InputError(conflict)
    if options.colour is None:
        raise InputError("colour is None; expected sRGB hex, such as #3366cc.")
    layers, paint = get_layers(photo), parse_colour(options.colour)
    coverage = select_region(layers, options, mask, limits)
    return paint_region(layers, coverage, lambda window: paint, paint, texture=options.texture)
