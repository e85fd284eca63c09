"""A ray-traced ball on a floor before a wall, with true layers and true scene maps."""

from functools import cached_property

import numpy as np

from unshade.layers import Decomposition
from unshade.layers.scene import SceneMaps

FOCAL_LENGTH = 1.2  # in image widths
BALL_CENTRE, BALL_RADIUS = np.array([0.0, -0.55, -4.0]), 0.55
FLOOR_HEIGHT, WALL_DEPTH = -1.1, 6.5
RED, FLOOR, WALL = (0.5, 0.04, 0.03), (0.35, 0.35, 0.35), (0.7, 0.7, 0.7)


def get_direction(azimuth, elevation):
    a, e = np.radians([azimuth, elevation])
    return np.array([np.sin(a) * np.cos(e), np.sin(e), np.cos(a) * np.cos(e)])


def compute_angles(first, second):
    """Return the degrees between RGB vectors."""
    norms = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
    return np.degrees(np.arccos(np.clip((first * second).sum(-1) / norms, -1, 1)))


def downsample(image, factor):
    height, width = (side // factor for side in image.shape[:2])
    blocks = image.reshape(height, factor, width, factor, -1)
    return blocks.mean((1, 3), dtype=np.float32)


class BallScene:
    """Traced at twice the size and averaged down, so that edge pixels are true mixtures."""

    def __init__(self, width=256, height=192):
        self.size = width, height
        y, x = (np.mgrid[: 2 * height, : 2 * width] + 0.5) / (2 * width)
        rays = np.dstack([x - 0.5, height / width / 2 - y, np.full_like(x, -FOCAL_LENGTH)])
        self._rays = rays / np.linalg.norm(rays, axis=2, keepdims=True)
        distances = np.dstack(
            [
                self._intersect_ball(np.zeros(3), self._rays),
                FLOOR_HEIGHT / np.minimum(self._rays[..., 1], -1e-9),
                -WALL_DEPTH / self._rays[..., 2],
            ]
        )
        self._material = distances.argmin(2)
        self._positions = self._rays * distances.min(2, keepdims=True)
        self._normals = np.where(
            self._material[..., None] == 0,
            (self._positions - BALL_CENTRE) / BALL_RADIUS,
            np.eye(3)[self._material],
        )
        coverage = downsample(np.eye(3)[self._material], 2)
        self.ball, self.floor, self.wall = np.moveaxis(coverage, 2, 0)
        self.positions = downsample(self._positions, 2)

    def get_point(self, x, y):
        return x * self.size[0], y * self.size[1]

    def compute_light(self, direction):
        """Return the irradiance and the ball's highlight, at twice the size."""
        origins = self._positions + 1e-4 * self._normals
        is_lit = np.isinf(self._intersect_ball(origins, np.broadcast_to(direction, origins.shape)))
        irradiance = (self._normals * direction).sum(2).clip(0) * is_lit
        half = direction - self._rays
        cosine = (self._normals * half).sum(2) / np.linalg.norm(half, axis=2)
        return irradiance, 0.5 * cosine.clip(0) ** 120 * is_lit * (self._material == 0)

    def render(self, ball=RED, light=(-35, 35), tint=(1, 1, 1), ambient=0.25, gloss=1):
        """Return the true decomposition, whose shading holds the highlight."""
        direction = get_direction(*light) if len(light) == 2 else self._point_at(light)
        irradiance, highlight = self.compute_light(direction)
        albedo = np.array([ball, FLOOR, WALL])[self._material]
        diffuse = downsample(albedo * (0.8 * irradiance + ambient)[..., None] * tint, 2)
        specular = downsample(gloss * highlight[..., None] * tint, 2)
        photo, reflectance = diffuse + specular + np.float32(1e-6), downsample(albedo, 2)
        fraction = specular.mean(2, keepdims=True) / photo.mean(2, keepdims=True)
        shading = photo / reflectance
        scene = SceneMaps(**self._geometry, specular=fraction)
        return Decomposition(reflectance, shading, float(shading.max()), scene=scene)

    @cached_property
    def _geometry(self):
        """The maps at the network's resolutions, and as blurred at edges as its are."""
        normals = downsample(self._normals, 4)
        return {
            "embedding": downsample(2.0 * np.eye(12)[self._material], 8),
            "normals": normals / np.linalg.norm(normals, axis=2, keepdims=True),
            "log_depth": downsample(np.log(-self._positions[..., 2:]) + 0.7, 4),
            "background": np.zeros_like(normals[..., :1]),
            "gloss": downsample((self._material == 0)[..., None], 4),
        }

    def _point_at(self, position):
        offsets = np.asarray(position) - self._positions
        return offsets / np.linalg.norm(offsets, axis=2, keepdims=True)

    @staticmethod
    def _intersect_ball(origins, directions):
        offsets = BALL_CENTRE - origins
        along = (offsets * directions).sum(-1)
        discriminant = along**2 - (offsets**2).sum(-1) + BALL_RADIUS**2
        is_hit = (discriminant > 0) & (along > 0)
        return np.where(is_hit, along - np.sqrt(discriminant.clip(0)), np.inf)


SCENE = BallScene()
BALL_POINT, FLOOR_POINT, WALL_POINT = (SCENE.get_point(0.5, y) for y in (0.75, 0.99, 0.2))


def compute_photo(decomposition):
    return decomposition.reflectance * decomposition.shading
