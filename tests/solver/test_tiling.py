import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter

from tests.support.images import compute_difference, to_codes, to_levels
from unshade.images import Photo
from unshade.progress import Stages
from unshade.registry import SOLVER_CONFIGS, load_model
from unshade.solver.guided_upsample import create_decomposition
from unshade.solver.preprocess import create_working_photo
from unshade.solver.solve import solve_reflectance
from unshade.solver.tiling import blend_margins, get_margins

SIDE = 320


def decompose_tileable(linear):
    network, photo = load_model("default", "cpu"), Photo(to_codes(linear))
    working = create_working_photo(photo, network.device, (SIDE // 2) ** 2)
    config = SOLVER_CONFIGS[network.architecture]
    solution = solve_reflectance(network, working, config, Stages(), tileable=True)
    return create_decomposition(photo, working, solution)


def measure_seam(linear):
    levels = to_levels(linear)
    return max(np.abs(x[0] - x[-1]).mean() for x in (levels, levels.swapaxes(0, 1)))


@pytest.fixture(scope="module")
def texture():
    noise = gaussian_filter(np.random.default_rng(0).normal(size=(SIDE, SIDE)), 2, mode="wrap")
    return np.exp(0.25 * noise / noise.std())[..., None] * [0.3, 0.14, 0.06]


def test_tileable_layers_have_no_seam_under_shadow_across_edge(texture):
    light = 0.65 + 0.35 * np.tanh(4 * np.sin(2 * np.pi * np.arange(SIDE) / SIDE - 0.8))
    photo = texture * light[:, None]
    layers = decompose_tileable(photo)
    assert measure_seam(layers.reflectance) < measure_seam(texture) + 1
    assert measure_seam(layers.shading / layers.scale) < measure_seam(photo) + 1
    column_means = np.log(layers.reflectance / texture).mean((0, 2))
    assert column_means.std() < 0.33 * np.log(light).std()
    assert layers.scene.specular.shape == (SIDE // 2, SIDE // 2, 1)
    np.testing.assert_allclose(np.linalg.norm(layers.scene.normals, axis=2), 1, atol=2e-3)


def test_flat_texture_comes_back_nearly_unchanged(texture):
    reflectance = decompose_tileable(texture).reflectance
    np.testing.assert_allclose(reflectance.mean((0, 1)), texture.mean((0, 1)), rtol=0.05)
    assert compute_difference(to_levels(reflectance), to_levels(texture)).mean() < 3


@pytest.mark.parametrize("shape", [(1, 1), (3, 70), (40, 33)])
@pytest.mark.parametrize("value", [0, 0.3])
def test_tileable_solve_accepts_small_and_black_photos(shape, value):
    layers = decompose_tileable(np.full((*shape, 3), value))
    assert (
        compute_difference(to_levels(layers.reflectance * layers.shading), to_levels(value)).max()
        < 1
    )


def test_blend_margins_restores_periodic_image():
    image, (x, y) = torch.rand(2, 70, 99), get_margins(70, 99)
    padded = torch.nn.functional.pad(image, (x, x, y, y), mode="circular")
    torch.testing.assert_close(blend_margins(padded, (x, y), padded.shape[2]), image)
