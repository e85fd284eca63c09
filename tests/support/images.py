"""Images with known layers, and a reference sRGB implementation for the code under test."""

import io

import numpy as np
import pyvips
from PIL import Image

from unshade.layers import Decomposition


def decode_srgb(codes):
    x = codes / np.iinfo(codes.dtype).max
    return np.where(x <= 0.04045, x / 12.92, ((x + 0.055) / 1.055) ** 2.4)


def to_levels(linear):
    """Linear light as unrounded 8-bit sRGB levels."""
    x = np.clip(linear, 0, 1).astype(np.float64)
    return 255 * np.where(x <= 0.0031308, 12.92 * x, 1.055 * x ** (1 / 2.4) - 0.055)


def to_codes(linear):
    return np.rint(to_levels(linear)).astype(np.uint8)


def compute_difference(a, b):
    return np.abs(np.asarray(a, float) - b)


def read_pixels(file):
    """The samples in a PNG, JPEG or TIFF, given as bytes or a path."""
    data = file if isinstance(file, bytes) else file.read_bytes()
    return np.atleast_3d(pyvips.Image.new_from_buffer(data, "").numpy())


def encode_image(source, format="png", **options):
    file = io.BytesIO()
    image = Image.fromarray(source) if isinstance(source, np.ndarray) else source
    image.save(file, format, **options)
    return file.getvalue()


def create_scene(width=64, height=48, lamp=0.2, power=1.0):
    """Four patterned surfaces under a lamp whose x is `lamp` times the width."""
    y, x = np.mgrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    albedos = np.array([[0.7, 0.7, 0.7], [0.5, 0.15, 0.1], [0.12, 0.35, 0.15], [0.15, 0.2, 0.45]])
    reflectance = albedos[(x > 0.5) + 2 * (y > 0.5)] * (1 + 0.15 * np.sin(25 * y))[..., None]
    light = power * (0.15 + np.exp(-6 * (x - lamp) ** 2))[..., None] * [1.0, 0.95, 0.85]
    light = light.astype(np.float32)
    return Decomposition(reflectance.astype(np.float32), light, float(light.max()))


def create_photo(width=64, height=48, **lighting):
    """`create_scene` as 8-bit sRGB."""
    layers = create_scene(width, height, **lighting)
    return to_codes(layers.reflectance * layers.shading)


def create_disc_alpha(width=64, height=48):
    """An 8-bit alpha with a soft edge."""
    y, x = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    return np.rint(255 * np.clip((0.9 - np.hypot(x, y)) * 6, 0, 1)).astype(np.uint8)
