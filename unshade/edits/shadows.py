"""Cast shadows, by marching rays through the depth map in screen space."""

import cv2
import numpy as np

from unshade.edits.geometry import Geometry
from unshade.edits.planes import (
    GuidedFilter,
    Planes,
    blur_planes,
    compute_smoothstep,
    get_plane_size,
    normalise_vectors,
    resize_planes,
    scale_size,
)

RAY_COUNT, STEP_COUNT = 256 * 192, 28
STEP_EXPONENT = 1.5  # steps are shortest at the receiver, for contact shadows
RAY_LENGTH = 0.7  # in long sides of the image; depth errors dominate beyond it
NORMAL_OFFSET = 1.5  # pixels
DEPTH_BIAS, DISTANCE_BIAS = 0.012, 0.04  # relative depth at the receiver and at the ray's end
OCCLUDER_WIDTHS = (0.8, 0.4, 0.2, 0.1, 0.05, 0.025)  # in long sides of the image
MIN_PROTRUSION, MIN_ASPECT = 0.04, 0.25  # in log depth; relative to the occluder's width
_BAYER_MATRIX = np.array([[0, 8, 2, 10], [12, 4, 14, 6], [3, 11, 1, 9], [15, 7, 13, 5]])
_GOLDEN_ANGLE = 2.39996


class ShadowTracer:
    """Traces one ray per pixel of a reduced map. A 4×4 block samples the whole light.

    A depth map shows only the front of things. Each object is taken to be as thick as it is wide,
    and the shell of a room casts no shadow, so that a distant light can enter it.
    """

    def __init__(self, geometry: Geometry) -> None:
        self._full_size = get_plane_size(geometry.foreground)
        factor = min(1, (RAY_COUNT / geometry.foreground.size) ** 0.5)
        self.size = scale_size(self._full_size, factor)
        self._focal_length = geometry.focal_length
        self._focal_pixels = geometry.focal_length * max(self.size)
        # Averaging depths across an occluding edge would create points in mid-air.
        depth = cv2.resize(-geometry.positions[2], self.size, interpolation=cv2.INTER_NEAREST_EXACT)
        positions = resize_planes(geometry.positions / -geometry.positions[2], self.size) * depth
        normals = resize_planes(geometry.normals, self.size)
        self.origins = positions + normals * (depth * (NORMAL_OFFSET / self._focal_pixels))
        log_depth = np.log(depth)
        is_solid = blur_planes(resize_planes(geometry.background, self.size), 2) < 0.3
        back = np.exp(-log_depth - self._estimate_thickness(log_depth) * is_solid)
        self._inverse_depths = np.dstack([1 / depth, back])
        self._filter = GuidedFilter(np.stack([4 * log_depth, normals[0], normals[1]]), 1, 0.02)

        rows, columns = np.indices(depth.shape)
        index = _BAYER_MATRIX[rows % 4, columns % 4].astype(np.float32)
        self._step_offsets = (index * 7 % 16 + 0.5) / 16
        radius, angle = np.sqrt((index + 0.5) / 16), index * _GOLDEN_ANGLE
        self._disc = np.stack([radius * np.cos(angle), radius * np.sin(angle)])

    def trace_visibility(
        self, directions: Planes, distances: Planes | float, spread: float
    ) -> Planes:
        """Return the working-size fraction of a light that each pixel sees.

        `directions` are unit vectors from `origins` to the light, which is `distances` away and
        has the angular radius `spread`, in radians.
        """
        directions = np.broadcast_to(directions, self.origins.shape)
        x, y, z = directions
        tangent = normalise_vectors(np.stack([z + 1e-3, np.zeros_like(y), -x]))
        bitangent = np.stack([y * tangent[2], z * tangent[0] - x * tangent[2], -y * tangent[0]])
        directions = directions + (tangent * self._disc[0] + bitangent * self._disc[1]) * spread
        depth = -self.origins[2]
        length = np.minimum(depth * (RAY_LENGTH / self._focal_length), distances)
        length = np.minimum(
            length, 0.6 * depth / np.maximum(directions[2], 1e-3)
        )  # before the camera
        start = self._project(self.origins)
        span = self._project(self.origins + directions * length) - start
        span[2] += start[2] * DISTANCE_BIAS
        start[2] *= 1 + DEPTH_BIAS

        occlusion = np.zeros_like(depth)
        boundaries = np.linspace(0, 1, STEP_COUNT + 1) ** STEP_EXPONENT
        for low, high in zip(boundaries[:-1].tolist(), boundaries[1:].tolist(), strict=True):
            x, y, inverse_depth = start + span * (self._step_offsets * (high - low) + low)
            surface = cv2.remap(self._inverse_depths, x, y, cv2.INTER_NEAREST)
            is_inside = (inverse_depth < surface[..., 0]) & (inverse_depth > surface[..., 1])
            np.maximum(occlusion, is_inside * compute_smoothstep(low, 1.0, 0.6), out=occlusion)
        visibility = self._filter.apply(blur_planes(1 - occlusion, 0.6 + 4 * spread)).clip(0, 1)
        return resize_planes(visibility, self._full_size)

    def _project(self, points: Planes) -> Planes:
        """Return column, row and inverse depth, all of which are linear along a projected ray."""
        inverse_depth = -1 / points[2]
        column = points[0] * inverse_depth * self._focal_pixels + (self.size[0] - 1) / 2
        row = (self.size[1] - 1) / 2 - points[1] * inverse_depth * self._focal_pixels
        return np.stack([column, row, inverse_depth])

    def _estimate_thickness(self, log_depth: Planes) -> Planes:
        """Return each surface's extent in log depth: the smallest closing that removes it."""

        def measure_protrusion(width: float) -> Planes:
            side = 2 * round(width * max(self.size) / 2) + 1
            padded = np.pad(log_depth, side, "edge")
            closed = cv2.morphologyEx(padded, cv2.MORPH_CLOSE, np.ones((side, side), np.uint8))
            return np.asarray(closed[side:-side, side:-side] - log_depth)

        protrusions = [measure_protrusion(width) for width in OCCLUDER_WIDTHS]
        thickness = np.zeros_like(log_depth)
        for width, protrusion in zip(OCCLUDER_WIDTHS, protrusions, strict=True):
            thickness[protrusion >= 0.5 * protrusions[0]] = 0.75 * width / self._focal_length
        # A shallow bulge is an error in the depth of a wall, a floor or a ceiling.
        is_object = protrusions[0] > MIN_PROTRUSION + MIN_ASPECT * thickness
        return np.asarray(np.minimum(thickness, 2 * protrusions[0]) * is_object)
