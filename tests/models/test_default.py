from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import unshade
from tests.support.networks import load_default_network
from unshade_models.backbone import OUTPUT_BLOCKS, Backbone, get_token_grid
from unshade_models.decoder import SurfaceDecoder, compute_pairwise_probabilities
from unshade_models.downloads import fetch_backbone
from unshade_models.image_ops import compute_gradients
from unshade_models.poisson import solve_screened_poisson
from unshade_models.weights import DEFAULT_WEIGHTS

ROOM = Path(__file__).parents[1] / "compatibility" / "golden" / "room.jpg"


@pytest.fixture(scope="module")
def published():
    return load_file(fetch_backbone())


@torch.no_grad()
def test_backbone_matches_transformers(published):
    from transformers import Dinov2Config, Dinov2Model

    config = Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)
    reference = Dinov2Model.from_pretrained(None, config=config, state_dict=dict(published)).eval()
    torch.manual_seed(0)
    images = torch.randn(2, 3, 56, 84)
    states = reference(images, output_hidden_states=True).hidden_states
    expected = [torch.layer_norm(states[block + 1][:, 1:], [384]) for block in OUTPUT_BLOCKS]
    features = Backbone(published).compute_features(images)
    torch.testing.assert_close(features.flatten(2).mT, torch.cat(expected, 2), atol=1e-3, rtol=0)


@torch.no_grad()
def test_merged_adapters_equal_unmerged_adapters(published):
    torch.manual_seed(0)
    adapters, image, frozen = (
        SurfaceDecoder().adapters,
        torch.randn(1, 3, 28, 42),
        Backbone(published),
    )
    for parameter in adapters.parameters():
        parameter.normal_(std=0.02)
    merged = Backbone(published, adapters=adapters).compute_features(image)
    torch.testing.assert_close(merged, frozen.compute_features(image, adapters))
    assert (merged - frozen.compute_features(image)).abs().mean() > 0.01


def test_bfloat16_gives_nearly_the_same_reflectance():
    def compute_reflectance(precision):
        model = load_default_network(precision)
        return torch.tensor(unshade.decompose(ROOM, model=model).reflectance)

    ratio = compute_reflectance(torch.bfloat16) / compute_reflectance(torch.float32)
    assert 0 < ratio.log().abs().mean() < 0.01


@pytest.mark.parametrize("shape", [(341, 512), (1, 2048), (2048, 1), (1, 1)])
def test_token_grid_has_the_same_count_for_any_shape(shape):
    rows, columns = get_token_grid(*shape, 300)
    assert rows * columns == pytest.approx(300, rel=0.06)


@torch.no_grad()
@pytest.mark.parametrize("shape", [(1, 1), (17, 33), (48, 31)])
def test_decoder_outputs_cover_the_photo_at_their_strides(shape):
    prediction = SurfaceDecoder().eval()(torch.rand(1, 3, *shape), torch.randn(1, 1152, 3, 4))
    outputs = prediction.reflectance, prediction.surface.normals, prediction.pattern
    for stride, output in zip((1, 2, 4), outputs, strict=True):
        assert output.shape[2:] == tuple(-(-side // stride) for side in shape)


@pytest.mark.parametrize("shape", [(9, 14), (16, 7), (1, 2)])
def test_screened_poisson_solution_has_zero_gradient(shape, device):
    torch.manual_seed(0)
    *gradients, anchor = torch.randn(3, *shape, device=device)
    image = solve_screened_poisson(*gradients, anchor, torch.tensor(0.3)).requires_grad_()
    residuals = torch.stack(compute_gradients(image)) - torch.stack(gradients)
    (residuals.square().sum() + 0.3 * (image - anchor).square().sum()).backward()
    assert image.grad.abs().max() < 1e-4


def test_pairwise_probabilities_sum_to_one_and_swap_with_the_points():
    torch.manual_seed(0)
    features = 0.3 * torch.randn(20, 13)
    scores = compute_pairwise_probabilities(features, features)
    torch.testing.assert_close(scores.sum(2), torch.ones(20, 20))
    torch.testing.assert_close(scores, scores.transpose(0, 1)[..., [0, 2, 1]])


def test_shipped_weights_are_under_25_megabytes():
    assert DEFAULT_WEIGHTS.stat().st_size < 25e6
