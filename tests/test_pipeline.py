import numpy as np
import pytest
import torch

import unshade
from tests.support.networks import load_default_network
from unshade.errors import InputError
from unshade.images.colour import to_linear, to_srgb
from unshade.utils.files import write_atomically
from unshade_models.four_stream import FourStream
from unshade_models.weights import encode_weights


@pytest.fixture(scope="module", params=["default", "four-stream"])
def model(request, tmp_path_factory):
    if request.param == "default":
        return "default"
    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("model") / "random.safetensors"
    write_atomically(path, encode_weights("four-stream", FourStream().state_dict()))
    return path


def create_lit_squares(seed=0, shape=(96, 128)):
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[: shape[0], : shape[1]]
    albedo = rng.uniform(0.05, 0.8, (4, 4, 3))[y * 4 // shape[0], x * 4 // shape[1]]
    return (albedo * (0.2 + 0.8 * x / shape[1])[..., None]).astype(np.float32)


IMAGES = {
    "squares": to_srgb(create_lit_squares()),
    "larger than the working size": to_srgb(create_lit_squares(shape=(500, 701))),
    "panorama": to_srgb(create_lit_squares(shape=(3, 5000))),
    "column": to_srgb(create_lit_squares(shape=(70, 1))),
    "one pixel": np.array([[[200, 10, 0]]], np.uint8),
    "black": np.zeros((20, 30, 3), np.uint8),
    "white": np.full((20, 30, 3), 255, np.uint8),
    "saturated noise": 255 * np.random.default_rng(0).integers(0, 2, (40, 50, 3), np.uint8),
}


@pytest.mark.parametrize("name", IMAGES)
def test_decompose_layers_multiply_back_and_stay_in_range(name, model, device):
    layers = unshade.decompose(IMAGES[name], model=model, device=str(device))
    np.testing.assert_array_equal(to_srgb(layers.reflectance * layers.shading), IMAGES[name])
    assert 0 < layers.reflectance.min() <= layers.reflectance.max() <= 1 + 1e-6
    assert 0 < layers.shading.min() <= layers.shading.max() <= layers.scale


def test_decompose_grey_shading_has_equal_channels():
    layers = unshade.decompose(IMAGES["squares"], shading="grey")
    assert np.ptp(layers.shading, axis=2).max() == 0
    expected = to_linear(IMAGES["squares"])
    np.testing.assert_allclose(layers.reflectance * layers.shading, expected, rtol=1e-5)


def test_decompose_is_deterministic(model, device):
    first, second = (
        unshade.decompose(IMAGES["squares"], model=model, device=str(device)) for _ in range(2)
    )
    assert first.encode() == second.encode()


def test_decompose_ignores_masked_pixels(model):
    mask = np.zeros((500, 701), bool)
    mask[100:400, 150:600] = True
    photo = IMAGES["larger than the working size"]
    first, second = (
        unshade.decompose(np.where(mask[..., None], photo, np.uint8(level)), mask=mask, model=model)
        for level in (0, 255)
    )
    np.testing.assert_allclose(first.reflectance[mask], second.reflectance[mask], rtol=1e-4)


@pytest.mark.parametrize("gain", [1 / 16, 50])
def test_decompose_puts_exposure_in_shading_only(gain):
    photo, model = create_lit_squares(), load_default_network(torch.float32)
    photo[40:44, 60:64] = 0
    plain, other = (unshade.decompose(photo * g, model=model, linear=True) for g in (1, gain))
    lit = photo > 0
    np.testing.assert_allclose(other.reflectance[lit], plain.reflectance[lit], rtol=0.01, atol=1e-3)
    np.testing.assert_allclose(other.shading[lit], plain.shading[lit] * gain, rtol=0.01)
    # Pure black must multiply back to under one level at any exposure, so its shading can't scale.
    np.testing.assert_allclose(other.reflectance[~lit], plain.reflectance[~lit], atol=5e-3)


def test_decompose_reports_monotonic_progress_and_cancels():
    reports = []
    layers = unshade.decompose(IMAGES["squares"], progress=lambda *report: reports.append(report))
    fractions = [fraction for _, fraction in reports]
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1
    assert {stage for stage, _ in reports} == set(layers.timings)

    def cancel(stage, fraction):
        if stage == "crf":
            raise unshade.Canceled

    with pytest.raises(unshade.Canceled):
        unshade.decompose(IMAGES["squares"], progress=cancel)


def test_decompose_rejects_unknown_shading():
    with pytest.raises(InputError, match="'colour' or 'grey'"):
        unshade.decompose(IMAGES["squares"], shading="gray")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_decompose_on_cuda_agrees_with_cpu():
    cpu, cuda = (unshade.decompose(IMAGES["squares"], device=name) for name in ("cpu", "cuda"))
    assert np.abs(np.log(cuda.reflectance / cpu.reflectance)).mean() < 0.02
