"""Changing a photo's light."""

from collections.abc import Mapping, Sequence
from typing import Any

from unshade.edits.highlights import scale_highlights
from unshade.edits.illuminant import balance_white
from unshade.edits.lights import add_lights
from unshade.edits.options import Light, LightingOptions, TransferOptions
from unshade.edits.planes import compute_luminance
from unshade.edits.tiles import Editable, get_layers, map_tiles, parse_colour
from unshade.edits.transfer import transfer_shading
from unshade.layers import Layers


def relight(
    photo: Editable,
    light: Editable | None = None,
    *,
    strength: float = 1.0,
    align: bool = True,
    lights: Sequence[Light | Mapping[str, Any]] = (),
    ambient: float = 1.0,
    white_balance: float = 0.0,
    specular: float = 1.0,
    exposure: float = 0.0,
    light_colour: str | None = None,
) -> Layers:
    """Change the light on a photo's surfaces.

    Args:
        photo: A decomposition, or the result of another edit.
        light: Another shot of the scene, whose light and exposure replace the photo's own.
        strength: Fades from the photo's own light (0) to that of `light` (1), as dimmers would.
        align: Register `light` to the photo first, and refuse it if it shows another scene.
        lights: `DistantLight` and `PointLight` objects to add, or dictionaries of their fields.
        ambient: How much of the existing light stays.
        white_balance: The fraction of the existing light's colour to remove, per pixel.
        specular: Scales the existing highlights; 0 removes them.
        exposure: Brightens the result by this many stops.
        light_colour: Tints all the light: `#ffd0a0` or `3200K`.
    """
    transfer = TransferOptions.of(strength=strength, align=align)
    options = LightingOptions.of(
        lights=lights,
        ambient=ambient,
        white_balance=white_balance,
        specular=specular,
        exposure=exposure,
        light_colour=light_colour,
    )
    layers = replace_light(get_layers(photo), light, transfer, options.specular)
    return adjust_light(balance_white(layers, options.white_balance), options)


def replace_light(
    layers: Layers, light: Editable | None, options: TransferOptions, specular: float
) -> Layers:
    """Scale the highlights of both photos by `specular`, and then transfer the shading."""
    layers = scale_highlights(layers, specular)
    if light is None:
        return layers
    other = scale_highlights(get_layers(light), specular)
    return transfer_shading(layers, other, options.strength, options.align)


def adjust_light(layers: Layers, options: LightingOptions) -> Layers:
    """Apply `lights`, `ambient`, `exposure` and `light_colour`."""
    layers = add_lights(layers, options.lights, options.ambient)
    if options.light_colour:
        tint = parse_colour(options.light_colour)
        gain = tint * (2.0**options.exposure / compute_luminance(tint))
        return map_tiles(layers, lambda tile, _: tile.scale_light(gain))
    if options.exposure:
        return map_tiles(layers, lambda tile, _: tile.scale_light(2.0**options.exposure))
    return layers
