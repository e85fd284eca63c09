"""A painted wall with known layers, and views of it with errors like those of a network."""

import cv2
import numpy as np

from tests.support.images import to_codes
from unshade.layers import Decomposition
from unshade.sets.view import create_view

SHAPE = (96, 128)


def create_noise(shape, sigma, seed):
    """Return smooth noise with a standard deviation of 1."""
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=shape), (0, 0), sigma)
    return (noise / noise.std()).astype(np.float32)


def create_albedo(seed=0, shape=(120, 480)):
    """Return patches of paint with a fine grain."""
    rng = np.random.default_rng(seed)
    albedo = np.full((*shape, 3), 0.3, np.float32)
    for _ in range(shape[1] // 5):
        top, left, rows, columns = rng.integers([0, 0, 8, 8], [*shape, 40, 40])
        albedo[top : top + rows, left : left + columns] = rng.uniform(0.1, 0.55, 3)
    return albedo * np.exp(0.15 * create_noise(shape, 1.2, seed))[..., None]


def crop_image(image, left, top=0):
    return image[top : top + SHAPE[0], left : left + SHAPE[1]]


def create_frame(left, seed=0, exposure=1.0):
    """Return an 8-bit photo of the wall from `left` on."""
    albedo = create_albedo(seed)
    light = np.exp(0.3 * create_noise(albedo.shape[:2], 30, seed + 1))[..., None]
    return to_codes(crop_image(albedo * light, left) * exposure)


def estimate_layers(albedo, seed, light=1.0, error=0.15):
    """Return layers of `albedo * light` whose reflectance has a smooth error and a wrong gain."""
    gain = np.random.default_rng(seed).normal(size=3) / 2
    factor = np.exp(error * (create_noise(albedo.shape[:2], 15, seed)[..., None] + gain))
    reflectance = (albedo * factor).astype(np.float32)
    return Decomposition(reflectance, (light / factor).astype(np.float32), 1.0)


def estimate_view(albedo, seed, **options):
    return create_view(estimate_layers(albedo, seed, **options))


def compute_rms(difference):
    return np.sqrt(np.square(difference).mean())
