import pytest
import torch

from unshade.solver.specular import estimate_specular_fraction

Y, X = torch.meshgrid(torch.arange(120.0), torch.arange(160.0), indexing="ij")
LIGHT_COLOUR = torch.tensor([1.2, 1.0, 0.7])[:, None, None]
HIGHLIGHT = 0.5 * torch.exp(-((X - 80) ** 2 + (Y - 60) ** 2) / 50)


def estimate_specular_light(colour, detected_share, device):
    """Return the estimated and the true specular light, if the network finds that share of it."""
    reflectance = torch.tensor(colour)[:, None, None].expand(3, *X.shape)
    photo = (reflectance * (0.4 + X / 400) + HIGHLIGHT) * LIGHT_COLOUR
    expected = HIGHLIGHT * LIGHT_COLOUR.mean()
    inputs = photo, reflectance.log(), detected_share * expected[None] / photo.mean(0)
    fraction = estimate_specular_fraction(*(x.to(device) for x in inputs))[0].cpu()
    return fraction * photo.mean(0), expected


@pytest.mark.parametrize("colour", [(0.6, 0.1, 0.08), (0.05, 0.15, 0.5)])
def test_dichromatic_fit_completes_half_detected_highlight(colour, device):
    estimated, expected = estimate_specular_light(colour, 0.5, device)
    assert (estimated - expected).abs().sum() < 0.25 * expected.sum()


def test_grey_material_keeps_learned_fraction(device):
    estimated, expected = estimate_specular_light((0.4, 0.4, 0.4), 0.5, device)
    torch.testing.assert_close(estimated, 0.5 * expected, atol=1e-4, rtol=0)


def test_fraction_is_zero_without_detection(device):
    estimated, _ = estimate_specular_light((0.6, 0.1, 0.08), 0, device)
    assert not estimated.any()
