import json

import pytest
import torch

from unshade import read_photo
from unshade.registry import load_model
from unshade.solver.preprocess import create_working_photo
from unshade_models.four_stream import (
    PATCH_SIZE,
    FourStream,
    FourStreamNetwork,
    prepare_inputs,
    run_stream,
)


def test_published_weights_match_caffe_scores(published, device):
    pairs = json.loads(published.with_name("expected-scores.json").read_text())
    photo = create_working_photo(read_photo(published.with_name("sample.png")), device)
    analysis = load_model(published, str(device)).analyse(photo.linear)
    first, second, expected = (
        torch.tensor([pair[key] for pair in pairs], device=device)
        for key in ("point1", "point2", "context_0_1")
    )
    scores = analysis.compare(analysis.describe(first), analysis.describe(second))
    torch.testing.assert_close(scores.diagonal().T, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("spacing", [1, 2, 4, 8])
def test_dense_scores_equal_patch_scores(spacing, device):
    torch.manual_seed(spacing)
    network = FourStreamNetwork(FourStream(), "random", "0", device)
    linear = torch.rand(3, 25, 41, device=device)
    points = torch.tensor([[0, 0], [40, 24], [spacing, 3 * spacing], [16, spacing]], device=device)
    analysis = network.analyse(linear)
    features = analysis.describe(points)

    padded, context = prepare_inputs(linear, network.module.context_gain)
    patches = torch.stack([padded[:, y : y + PATCH_SIZE, x : x + PATCH_SIZE] for x, y in points])
    module, positions = network.module, points / points.new_tensor([41, 25])
    context_features = run_stream(module.context, context[None]).expand(4, -1)
    logits = module(
        patches, patches.flip(0), context_features, torch.cat([positions, positions.flip(0)], dim=1)
    )
    torch.testing.assert_close(
        features[:, :-2], run_stream(module.local, patches), atol=1e-3, rtol=0
    )
    dense = analysis.compare(features, features.flip(0)).diagonal().T
    torch.testing.assert_close(dense, logits.softmax(1), atol=1e-4, rtol=0)
