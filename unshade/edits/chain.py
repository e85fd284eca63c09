"""Applying all the edits of a request, as `/v1/relights` and the commands do."""

from collections.abc import Mapping

from unshade.edits.compositing import compose, replace_shading
from unshade.edits.delighting import delight
from unshade.edits.highlights import scale_highlights
from unshade.edits.illuminant import balance_white
from unshade.edits.options import Edit, EditOptions, RegionOptions, SwatchOptions
from unshade.edits.recolouring import recolour
from unshade.edits.relighting import adjust_light, replace_light
from unshade.edits.retexturing import retexture
from unshade.edits.tiles import Editable, get_layers, get_original
from unshade.edits.working import shrink_layers
from unshade.errors import InputError
from unshade.images import DEFAULT_LIMITS, Limits, Source
from unshade.images.coordinates import require_inside
from unshade.images.resample import fit_within
from unshade.layers import Layers


def edit(
    photo: Editable,
    options: EditOptions,
    *,
    light: Editable | None = None,
    reflectance: Source | None = None,
    shading: Source | None = None,
    limits: Limits = DEFAULT_LIMITS,
    **files: Source | None,
) -> Layers:
    """Apply the top-level fields of `options`, and then each entry of `options.edits`.

    With `options.max_size`, the edits run on a cached, reduced copy of the layers.

    Args:
        light: Another shot of the scene, whose light replaces the photo's own.
        reflectance, shading: Edited layers, as in `compose`.
        files: The masks and swatches, by name: `mask`, `swatch`, `mask_1` and so on.
    """
    if light is not None and shading is not None:
        raise InputError("Give another photo's light or a painted shading, not both.")
    given = {name: file for name, file in files.items() if file is not None}
    first, *others = options.list_edits(given)
    layers = get_layers(photo)
    require_inside(options.iterate_points(), get_original(layers).size)
    layers = shrink_layers(layers, fit_within(layers.size, options.max_size))
    if light is not None:
        light = get_layers(light)
        light = shrink_layers(light, fit_within(light.size, options.max_size))

    # The other photo's light comes first: its gain is set by the surfaces as they were shot.
    layers = replace_light(layers, light, options, first.specular)
    if shading is not None:
        layers = replace_shading(layers, shading, options.strength, limits)
    layers = compose(layers, reflectance=reflectance, limits=limits)
    layers = _apply_edit(layers, first, given, limits)
    for entry in others:
        layers = _apply_edit(scale_highlights(layers, entry.specular), entry, given, limits)
    return layers


def _apply_edit(layers: Layers, entry: Edit, files: Mapping[str, Source], limits: Limits) -> Layers:
    """Surfaces change before the light does, because they are measured under the photo's own."""
    layers = balance_white(layers, entry.white_balance)
    region = entry.model_dump(include=set(RegionOptions.model_fields))
    region |= {"mask": files[entry.mask] if entry.mask else None, "limits": limits}
    if entry.colour:
        layers = recolour(layers, entry.colour, texture=entry.texture, **region)
    if entry.swatch:
        tiling = entry.model_dump(include=set(SwatchOptions.model_fields))
        layers = retexture(layers, files[entry.swatch], **tiling, **region)
    layers = delight(layers, strength=entry.delight, keep_brightness=entry.keep_brightness)
    return adjust_light(layers, entry)
