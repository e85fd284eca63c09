"""A small image of a photo and its layers, side by side."""

import numpy as np

from unshade.images import Photo, encode_photo
from unshade.images.colour import Pixels
from unshade.images.resample import shrink
from unshade.layers.source import LayerSource

PANEL_SIZE = 512
WHITE_PERCENTILE = 98  # exposes the shading for the room rather than for its lamps


def encode_preview(source: LayerSource, alpha: Pixels | None) -> bytes:
    """Return a JPEG of photo, reflectance and shading, each at most `PANEL_SIZE` a side."""
    # Two to four samples a side for each pixel of a panel are enough to avoid jagged edges.
    step = max(1, min(max(source.size) // (2 * PANEL_SIZE), *source.size))
    layers = source.subsample(step).compute_arrays()
    reflectance, shading = layers.reflectance, layers.shading
    alpha = None if alpha is None else alpha[step // 2 :: step, step // 2 :: step]
    visible = shading if alpha is None or not alpha.any() else shading[alpha > 0]
    white = float(np.percentile(visible.max(-1), WHITE_PERCENTILE))
    panels = [
        shrink(Photo(pixels.clip(0, 1), alpha), PANEL_SIZE)
        for pixels in (reflectance * shading, reflectance, shading / max(white, 1e-12))
    ]
    alphas = [panel.alpha for panel in panels if panel.alpha is not None]
    sheet = Photo(np.hstack([p.pixels for p in panels]), np.hstack(alphas) if alphas else None)
    return encode_photo(sheet, "jpeg")
