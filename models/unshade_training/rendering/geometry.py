"""Triangle meshes, in metres with y up, and the random fields that deform them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft

Array = NDArray[Any]
Rng = np.random.Generator
Span = tuple[float, float]


@dataclass(frozen=True)
class Mesh:
    """Unindexed triangles: `corners` and `normals` are (T, 3, 3), `uv` is (T, 3, 2)."""

    corners: Array
    normals: Array
    uv: Array

    @classmethod
    def from_corners(
        cls, corners: Array, normals: Array | None = None, uv: Array | None = None
    ) -> Self:
        """Without `normals` the faces are flat; without `uv`, it is box-projected in metres."""
        face_normals = normalise(compute_area_vectors(corners))
        if normals is None:
            normals = np.repeat(face_normals[:, None], 3, axis=1)
        if uv is None:
            planes = np.array([[2, 1], [0, 2], [0, 1]])[np.abs(face_normals).argmax(1)]
            uv = np.take_along_axis(corners, planes[:, None], axis=2)
        return cls(*(part.astype(np.float32) for part in (corners, normals, uv)))

    def transform(self, rotation: Array, offset: ArrayLike, scale: float = 1.0) -> Self:
        """Return the mesh scaled, then rotated by a 3×3 matrix, then translated."""
        matrix = rotation.T.astype(np.float32)
        corners = self.corners.reshape(-1, 3) @ (matrix * float(scale))
        corners += np.asarray(offset, np.float32)
        normals = self.normals.reshape(-1, 3) @ matrix
        return replace(self, corners=corners.reshape(-1, 3, 3), normals=normals.reshape(-1, 3, 3))


def normalise(vectors: Array) -> Array:
    """Scale the vectors along the last axis to unit length; zero vectors stay zero."""
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-20))


def compute_area_vectors(corners: Array) -> Array:
    """Return the (T, 3) normals of (T, 3, 3) triangles, each as long as its triangle's area."""
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2


def compute_smooth_normals(vertices: Array, faces: Array, crease_angle: float) -> Array:
    """Return (T, 3, 3) corner normals: area-weighted means over the faces that share a position.

    Faces that meet at more than `crease_angle` degrees keep a hard edge. Winding is ignored.
    """
    areas = compute_area_vectors(vertices[faces]).astype(np.float32)
    face_normals = normalise(areas)
    grid = np.round((vertices - vertices.min(0)) / (np.ptp(vertices, axis=0).max() + 1e-12) * 1e5)
    keys = grid.astype(np.int64) @ np.array([1, 2**20, 2**40])
    _, position, valence = np.unique(keys[faces.ravel()], return_inverse=True, return_counts=True)
    # Pair each corner with every corner at the same position.
    pair_counts = valence[position]
    pair_starts = np.cumsum(pair_counts) - pair_counts
    offsets = np.repeat((np.cumsum(valence) - valence)[position] - pair_starts, pair_counts)
    neighbours = (np.argsort(position) // 3)[offsets + np.arange(len(offsets))]
    own_normals = np.repeat(face_normals.repeat(3, 0), pair_counts, 0)
    cosines = np.einsum("pc,pc->p", own_normals, face_normals[neighbours])
    weights = np.sign(cosines) * (np.abs(cosines) > np.cos(np.radians(crease_angle)))
    sums = np.add.reduceat(areas[neighbours] * weights[:, None], pair_starts)
    return normalise(sums).reshape(-1, 3, 3)


def create_yaw_matrix(angle: float) -> Array:
    """Return the rotation by `angle` radians about y."""
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])


def sample_log_uniform(rng: Rng, low: float, high: float) -> float:
    """Sample a value between `low` and `high` whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def create_noise(rng: Rng, shape: tuple[int, int], sigma: float | tuple[float, float]) -> Array:
    """Return tileable Gaussian noise of unit variance, blurred by `sigma` elements."""
    sigma_y, sigma_x = np.broadcast_to(sigma, 2)
    gain_y = np.exp(-2 * (np.pi * sigma_y * fft.fftfreq(shape[0])) ** 2).astype(np.float32)
    gain_x = np.exp(-2 * (np.pi * sigma_x * fft.rfftfreq(shape[1])) ** 2).astype(np.float32)
    spectrum = fft.rfft2(rng.standard_normal(shape, np.float32)) * np.outer(gain_y, gain_x)
    spectrum[0, 0] = 0
    field = fft.irfft2(spectrum, shape)
    return np.asarray(field / (field.std() + 1e-12))


def create_fractal_noise(rng: Rng, size: int, exponent: float, stretch: float = 1.0) -> Array:
    """Return tileable (size, size) noise of unit variance with amplitude frequency ** -exponent.

    Its features are `stretch` times as wide as they are high.
    """
    frequency = np.hypot(fft.fftfreq(size)[:, None], stretch * fft.rfftfreq(size)) * size
    gain = (np.maximum(frequency, 2) ** -exponent * (frequency > 0)).astype(np.float32)
    field = fft.irfft2(fft.rfft2(rng.standard_normal((size, size), np.float32)) * gain)
    return np.asarray(field / field.std())


def _split_quads(grid: Array) -> Array:
    a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]
    return np.stack([a, b, c, a, c, d], axis=2).reshape(-1, 3, grid.shape[2])


def _compute_grid_normals(points: Array) -> Array:
    along_rows = np.gradient(points, axis=1)
    if np.allclose(points[:, 0], points[:, -1]):  # a closed surface has no seam
        along_rows[:, 0] = along_rows[:, -1] = (points[:, 1] - points[:, -2]) / 2
    return normalise(np.cross(along_rows, np.gradient(points, axis=0)))


def triangulate_grid(points: Array, *, smooth: bool = True, uv: Array | None = None) -> Mesh:
    """Return the surface through a (rows, columns, 3) grid of points."""
    normals = _split_quads(_compute_grid_normals(points)) if smooth else None
    return Mesh.from_corners(
        _split_quads(points), normals, None if uv is None else _split_quads(uv)
    )


def displace_grid(points: Array, heights: Array) -> Array:
    """Move each point of a grid along its normal by (rows, columns) `heights`."""
    if np.allclose(points[:, 0], points[:, -1]):
        heights = np.concatenate([heights[:, :-1], heights[:, :1]], axis=1)
    return np.asarray(points + _compute_grid_normals(points) * heights[..., None])


def add_wrinkles(rng: Rng, points: Array, depth: float, sigma: float) -> Array:
    """Return the grid with creases like those of cloth, `sigma` grid steps wide."""
    shape = points.shape[0], points.shape[1]
    ridges = np.abs(create_noise(rng, shape, (sigma * sample_log_uniform(rng, 0.5, 3), sigma)))
    return displace_grid(points, depth * (ridges - 0.8))


_CUBE_QUADS = [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
_CUBE_FACES = np.array(_CUBE_QUADS)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
_CUBE = Mesh.from_corners(np.array(list(np.ndindex(2, 2, 2)), np.float32)[_CUBE_FACES])
_CUBE_UV_AXES = np.array([[2, 1], [0, 2], [0, 1]]).repeat(4, 0)[:, None]


def create_box(x: Span, y: Span, z: Span) -> Mesh:
    """Return the axis-aligned box with these extents."""
    low, high = np.array([x, y, z], np.float32).T
    corners = low + _CUBE.corners * (high - low)
    return Mesh(corners, _CUBE.normals, np.take_along_axis(corners, _CUBE_UV_AXES, axis=2))


def revolve_profile(radii: ArrayLike, heights: ArrayLike, side_count: int = 24) -> Array:
    """Return the grid of a surface of revolution about the y axis."""
    angle = np.linspace(0, 2 * np.pi, side_count + 1)
    radius, height = np.asarray(radii)[:, None], np.asarray(heights)[:, None]
    parts = np.broadcast_arrays(radius * np.cos(angle), height, radius * np.sin(angle))
    return np.stack(parts, axis=-1)


def create_superellipsoid(size: ArrayLike, exponent: float, row_count: int = 32) -> Array:
    """Return its grid, resting on y = 0: an ellipsoid at `exponent` 2, a box as that grows."""
    latitude = np.linspace(0.01, np.pi - 0.01, row_count)
    sphere = revolve_profile(np.sin(latitude), np.cos(latitude), 2 * row_count - 1)
    points = sphere / np.linalg.norm(sphere, exponent, axis=-1, keepdims=True)
    return np.asarray((points + np.array([0, 1, 0])) * np.asarray(size) / 2)


def create_tube(path: Array, radii: ArrayLike, side_count: int = 8) -> Mesh:
    """Return a tube of the given radii around an (N, 3) polyline."""
    tangents = normalise(np.gradient(path, axis=0))
    first_axis = normalise(np.cross(tangents, [0.13, 0.07, 1]))
    angle = np.linspace(0, 2 * np.pi, side_count + 1)[:, None]
    ring = np.cos(angle) * first_axis[:, None]
    ring += np.sin(angle) * np.cross(tangents, first_axis)[:, None]
    return triangulate_grid(path[:, None] + ring * np.reshape(radii, (-1, 1, 1)))


def create_height_field(heights: Array, half_extent: float) -> Mesh:
    """Return the square surface about the origin that has these heights, with x and z as uv."""
    x, z = np.meshgrid(*2 * [np.linspace(-half_extent, half_extent, len(heights))])
    return triangulate_grid(np.stack([x, heights, z], axis=-1), uv=np.stack([x, z], axis=-1))
