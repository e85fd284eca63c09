"""The extra layers: the scene maps at the photo's size, with edges that follow the photo."""

from collections.abc import Collection
from functools import cached_property

import numpy as np

from unshade.images.colour import Linear
from unshade.layers import upsampling
from unshade.layers.scene import SceneMaps
from unshade.layers.source import LayerSource
from unshade.options import ExtraLayer

GEOMETRY_LAYERS = ("normals", "depth")
GUIDE_SAMPLES = 2  # a side, at least, for each pixel of the working photo
NOISE_FLOOR = 0.05  # relative to the photo's mean
LIGHT_GRID_SIZE = (6, 6)
HIGHLIGHT_REJECTION = 4  # the light's colour is averaged with weights (1 − specular) ^ this
MAX_LOG_DEPTH = 5.0  # relative to the median
HIGHLIGHT_RAMP = (0.1, 0.5)  # of the specular fraction, from sheen to highlight
MIN_DEPTH_RATIO = 1.001
MAX_SPECULAR_FRACTION = 0.99  # of each channel, so that the diffuse shading stays positive


class SurfaceLayers:
    """Computes the extra layers of `source` in strips.

    The background has no geometry: it faces the camera, at the depth of the farthest surface.

    Attributes:
        depth_range: The lowest and the highest depth. The foreground's median depth is 1.
    """

    def __init__(self, source: LayerSource, scene: SceneMaps) -> None:
        self._source, self._scene = source, scene
        self._working_size = scene.specular.shape[1], scene.specular.shape[0]
        is_foreground = scene.background < 0.5
        foreground = scene.log_depth[is_foreground] if is_foreground.any() else scene.log_depth
        median = np.median(foreground)
        limits = np.array([foreground.min(), foreground.max()]) - median
        self._near, self._far = limits.clip(-MAX_LOG_DEPTH, MAX_LOG_DEPTH).tolist()
        self._log_depth = (scene.log_depth - median).clip(self._near, self._far)
        near, far = np.exp([self._near, self._far]).tolist()
        self.depth_range = near, max(far, near * MIN_DEPTH_RATIO)

    def compute_strips(
        self, names: Collection[ExtraLayer], rows: slice, reflectance: Linear, shading: Linear
    ) -> dict[ExtraLayer, Linear]:
        """Return the `rows` of at least the layers `names`, given those rows of the two layers.

        Depth is (rows, W), and the others are (rows, W, 3). `diffuse-shading` has the units of
        `shading`, and `specular` those of the photo.
        """
        photo, size = _convert_to_planes(reflectance * shading), self._source.size
        guide, strips = self._convert_to_guide(photo), dict[ExtraLayer, Linear]()
        if any(name in GEOMETRY_LAYERS for name in names):
            coefficients = upsampling.interpolate_rows(self._geometry_coefficients, size, rows)
            normals, log_depth = np.split(upsampling.apply_guided_filter(coefficients, guide), [3])
            normals[2] += 1e-6  # opposite normals can cancel
            strips["normals"] = np.dstack([*normals / np.sqrt(np.square(normals).sum(0))])
            strips["depth"] = np.exp(log_depth[0].clip(self._near, self._far))
        if any(name not in GEOMETRY_LAYERS for name in names):
            planes = upsampling.interpolate_rows(self._specular_planes, size, rows)
            light_colour, coefficients = np.split(planes, [3])
            fraction = upsampling.apply_guided_filter(coefficients, guide).clip(0, 1)
            body = _convert_to_planes(reflectance) * light_colour + 1e-12
            specular = _compute_specular(photo, fraction, light_colour, body)
            strips["specular"] = np.dstack(list(specular))
            strips["diffuse-shading"] = shading * np.dstack(list(1 - specular / photo.clip(1e-30)))
        return strips

    @cached_property
    def _working_layers(self) -> tuple[Linear, Linear]:
        """The (3, h, w) photo and reflectance."""
        (width, height), size = self._source.size, self._working_size
        step = max(1, min(width // size[0], height // size[1]) // GUIDE_SAMPLES)
        layers = self._source.subsample(step).compute_arrays()
        photo, reflectance = (
            upsampling.resize_planes(_convert_to_planes(pixels), size)
            for pixels in (layers.reflectance * layers.shading, layers.reflectance)
        )
        return photo, reflectance

    @cached_property
    def _noise_floor(self) -> float:
        return float(NOISE_FLOOR * self._working_layers[0].clip(max=1).mean()) + 1e-12

    def _convert_to_guide(self, photo: Linear) -> Linear:
        return np.log1p(photo * np.float32(1 / self._noise_floor))

    @cached_property
    def _geometry_coefficients(self) -> Linear:
        scene, guide = self._scene, self._convert_to_guide(self._working_layers[0])
        geometry = np.dstack([scene.normals, self._log_depth])
        background = np.array([0, 0, 1, self._far], np.float32)
        planes = _convert_to_planes(np.where(scene.background < 0.5, geometry, background))
        planes = upsampling.resize_planes(planes, self._working_size)
        return upsampling.fit_guided_filter(upsampling.sharpen_edges(planes, guide), guide)

    @cached_property
    def _specular_planes(self) -> Linear:
        """The light's colour, whose channel mean is 1, and the coefficients of the fraction."""
        fraction = _convert_to_planes(self._scene.specular)
        weight = (1 - fraction) ** HIGHLIGHT_REJECTION
        # Weighting by reflectance takes each channel of the light from surfaces that reflect it.
        photo, reflectance = (
            upsampling.resize_planes(layer.clip(max=1) * weight, LIGHT_GRID_SIZE) + 1e-20
            for layer in self._working_layers
        )
        light = upsampling.resize_planes(photo / reflectance, self._working_size)
        guide = self._convert_to_guide(self._working_layers[0])
        return np.concatenate(
            [light / light.mean(0), upsampling.fit_guided_filter(fraction, guide)]
        )


def _compute_specular(
    photo: Linear, fraction: Linear, light_colour: Linear, body: Linear
) -> Linear:
    """Return the planes of specular light, given its `fraction` and the diffuse colour `body`."""
    brightness = photo.mean(0)
    sheen = fraction * brightness * light_colour
    # A highlight can reflect a light of another colour, so there the remainder takes the body's.
    highlight = photo - (1 - fraction) * brightness / body.mean(0) * body
    low, high = HIGHLIGHT_RAMP
    specular = sheen + ((fraction - low) / (high - low)).clip(0, 1) * (highlight - sheen)
    return np.asarray(specular.clip(0, MAX_SPECULAR_FRACTION * photo))


def _convert_to_planes(pixels: Linear) -> Linear:
    return np.ascontiguousarray(pixels.transpose(2, 0, 1))
