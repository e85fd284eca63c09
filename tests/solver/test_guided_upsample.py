import numpy as np
import pytest
import torch

from tests.support.images import compute_difference, create_disc_alpha, create_photo, to_levels
from unshade.errors import InputError
from unshade.images import Photo
from unshade.layers import Decomposition
from unshade.solver.guided_upsample import create_decomposition
from unshade.solver.preprocess import WORKING_PIXELS, create_working_photo, get_working_shape
from unshade.solver.solve import Solution


def upsample_albedo(photo, albedo, device, pixels=WORKING_PIXELS, **options):
    """Return the layers of `photo`, given a solver that finds `albedo` at the working size."""
    photo = photo if isinstance(photo, Photo) else Photo(photo)
    albedo = np.broadcast_to(np.float32(albedo), photo.pixels.shape)
    working, solved = (create_working_photo(x, device, pixels) for x in (photo, Photo(albedo)))
    return create_decomposition(photo, working, Solution(solved.linear.log()), **options)


def compute_channel_ratio(layer):
    return layer.max(2) / layer.min(2)


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((341, 512), (341, 512)),
        ((3000, 4000), (384, 512)),
        ((2, 80000), (1, 2048)),
        ((1, 1), (1, 1)),
    ],
)
def test_working_shape_depends_on_pixel_count(shape, expected):
    assert get_working_shape(*shape) == expected


def test_working_photo_limits_sun_and_keeps_other_pixels(device):
    pixels = np.full((480, 640, 3), 0.3, np.float32)
    pixels[10:16, 10:16] = 1e6
    linear = create_working_photo(Photo(pixels), device).linear
    assert float(linear.mean()) == pytest.approx(0.3, rel=0.01)
    assert float(linear.median()) == pytest.approx(0.3)


def test_upsampling_assigns_fine_print_to_reflectance_and_shadow_edge_to_shading(device):
    y, x = np.mgrid[:400, :600]
    albedo = np.where((y < 150) & (x % 4 < 2), 0.3, 0.6)[..., None].repeat(3, 2).astype(np.float32)
    photo = albedo * np.where(y > 250 + x / 7, 0.2, 1.0)[..., None].astype(np.float32)

    layers = upsample_albedo(photo, albedo, device, 100 * 150)

    error = np.abs(np.log(layers.reflectance / albedo))
    assert np.quantile(error, 0.99) < 0.06
    assert error[200:].max() < 0.15  # a blurred shadow edge would leave up to 0.8
    np.testing.assert_allclose(layers.reflectance * layers.shading, photo, rtol=1e-5)


def test_near_black_noise_leaves_reflectance_neutral(device):
    pixels = np.full((200, 300, 3), 160, np.uint8)
    pixels[100:] = np.random.default_rng(0).integers(0, 2, (100, 300, 3))
    layers = upsample_albedo(pixels, 0.37, device, 50 * 75)
    assert compute_channel_ratio(layers.reflectance[120:]).max() < 1.2


def test_noise_on_black_material_leaves_shading_neutral(device):
    pixels, albedo = np.full((200, 300, 3), 160, np.uint8), np.full((200, 300, 3), 0.7, np.float32)
    pixels[100:], albedo[100:] = np.random.default_rng(0).integers(0, 5, (100, 300, 3)), 0.015
    layers = upsample_albedo(pixels, albedo, device, 50 * 75)
    assert np.median(compute_channel_ratio(layers.shading[120:])) < 1.2


def test_dim_corner_does_not_darken_dark_material(device):
    albedo = np.full((60, 90, 3), 0.7, np.float32)
    albedo[30:] = 0.04
    photo = albedo * np.geomspace(0.02, 1, 90, dtype=np.float32)[:, None]
    layers = upsample_albedo(photo, albedo, device)
    np.testing.assert_allclose(layers.reflectance[35:], 0.04, rtol=0.08)


def test_reflectance_keeps_colour_in_clipped_highlight(device):
    albedo, light = np.float32([0.6, 0.15, 0.12]), np.full((200, 300, 1), 0.5, np.float32)
    light[90:110, 140:150] = 9
    light[:, :20] = 1.5
    layers = upsample_albedo(np.minimum(albedo * light, 1), albedo, device)
    assert compute_channel_ratio(layers.reflectance[92:108, 142:148]).min() > 3.3
    np.testing.assert_allclose(layers.reflectance[:80, 30:] / albedo, 1, rtol=0.03)


def test_monochrome_photo_has_neutral_layers(device):
    pixels = create_photo(120, 90)[..., [1, 1, 1]]
    layers = upsample_albedo(pixels, [0.5, 0.4, 0.3], device, 60 * 45)
    for layer in (layers.reflectance, layers.shading):
        assert compute_channel_ratio(layer).max() < 1.0001


def test_coloured_logo_on_monochrome_photo_keeps_its_colour(device):
    albedo = np.full((200, 300, 3), 0.4, np.float32)
    albedo[50:56, 50:56] = 0.6, 0.2, 0.2
    reflectance = upsample_albedo(albedo * 0.7, albedo, device).reflectance
    np.testing.assert_allclose(reflectance[51:55, 51:55], albedo[51:55, 51:55], rtol=0.05)


@pytest.mark.parametrize("pixels", [WORKING_PIXELS, 100 * 75])
def test_pure_black_background_has_black_reflectance(pixels, device):
    is_product = create_disc_alpha(400, 300)[..., None] > 0
    photo = create_photo(400, 300) * is_product
    reflectance = upsample_albedo(photo, [0.2, 0.3, 0.2], device, pixels).reflectance
    background = to_levels(reflectance[~is_product[..., 0]])
    assert np.median(background) < 2
    assert np.quantile(background, 0.95) < 5  # next to the silhouette
    assert np.quantile(to_levels(reflectance[is_product[..., 0]]), 0.1) > 100


def test_clipped_shadow_keeps_its_reflectance(device):
    photo = create_photo(400, 300)
    photo[200:, 360:] = 0
    reflectance = upsample_albedo(photo, [0.3, 0.3, 0.3], device).reflectance
    assert np.quantile(to_levels(reflectance[200:, 360:]), 0.05) > 50


def create_random_photo(rng):
    """Return a float photo of random size, exposure and dynamic range, with or without alpha."""
    height, width = (int(2 ** rng.uniform(0, 7.5)) for _ in range(2))
    pixels = rng.random((height, width, 3)) ** 3 * 10 ** rng.uniform(-3, 1)
    pixels *= rng.random((height, width, 1)) > 0.05
    rows, columns = (slice(1 + int(side * rng.random() ** 2)) for side in (height, width))
    pixels[rows, columns] = (pixels[rows, columns] + 1) * 10 ** rng.choice([0, 2, 4, 6])
    if rng.random() < 0.6:
        return Photo(pixels.astype(np.float32))
    alpha = rng.integers(0, 256, (height, width), np.uint8) * (np.arange(width) < 0.7 * width)
    alpha[0, 0] = 255
    return Photo(pixels.astype(np.float32), alpha.astype(np.uint8), alpha > 0)


@pytest.mark.parametrize("seed", range(40))
def test_layers_multiply_back_within_one_level_in_every_format(seed, device, tmp_path):
    rng = np.random.default_rng(seed)
    photo = create_random_photo(rng)
    albedo = 10 ** rng.uniform(-2, 0, photo.pixels.shape)
    pixels, grey = int(rng.choice([400, WORKING_PIXELS])), rng.random() < 0.2
    layers = upsample_albedo(photo, albedo, device, pixels, grey=grey)
    results = {
        format: Decomposition.load(layers.save(tmp_path, format, format=format))
        for format in ("png", "png8", "tiff", "exr")
    }
    for name, result in (results | {"memory": layers}).items():
        product = result.reflectance * result.shading
        assert compute_difference(to_levels(product), to_levels(photo.pixels)).max() < 1, name
    assert 0 < layers.reflectance.min() <= layers.reflectance.max() <= 1 + 1e-6
    assert layers.shading.max() <= layers.scale


@pytest.mark.parametrize("format", ["png", "png8", "tiff"])
def test_encode_streams_and_matches_encoding_of_arrays(format, device):
    layers = upsample_albedo(create_photo(500, 300), 0.4, device, 100 * 60)
    streamed = layers.encode(format, preview=True)
    assert "reflectance" not in vars(layers)
    assert layers.reflectance.shape == (300, 500, 3)
    assert layers.encode(format) == {k: v for k, v in streamed.items() if k != "preview.jpg"}


def test_encode_uses_modified_arrays():
    layers = upsample_albedo(create_photo(), 0.4, torch.device("cpu"))
    before = layers.encode()
    layers.reflectance *= 0.5
    after = layers.encode()
    assert after["shading.png"] == before["shading.png"]
    assert after["reflectance.png"] != before["reflectance.png"]


@pytest.mark.parametrize("format", ["jpeg", "webp", "tif", "PNG", None])
def test_save_rejects_other_formats_before_writing(format, tmp_path):
    layers = upsample_albedo(create_photo(), 0.4, torch.device("cpu"))
    with pytest.raises(InputError, match="png, png8, tiff, exr"):
        layers.save(tmp_path, "photo", format=format)
    assert not any(tmp_path.iterdir())
