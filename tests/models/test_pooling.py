import numpy as np
import pytest
import torch

from unshade_models.pooling import KEY_GRID_SIZE, compute_pooled_change


@pytest.mark.parametrize("seed", range(3))
def test_pooled_change_equals_an_explicit_weighted_mean(seed):
    rng = np.random.default_rng(seed)
    shape = [3 * side for side in KEY_GRID_SIZE]
    values, embedding, key_logit_bias, self_logit = (
        rng.normal(size=(n, *shape)) for n in (6, 12, 1, 1)
    )
    embedding /= 2
    y, x = rng.integers(shape)

    distance = np.square(embedding - embedding[:, y, x, None, None]).sum(0)
    weights = np.exp(key_logit_bias[0] - distance)[1::3, 1::3]
    total = weights.sum() + np.exp(self_logit[0, y, x])
    differences = values[:, 1::3, 1::3] - values[:, y, x, None, None]
    expected = np.append((weights * differences).sum((1, 2)), weights.sum()) / total

    inputs = (
        torch.tensor(part[None]).float() for part in (values, embedding, key_logit_bias, self_logit)
    )
    np.testing.assert_allclose(compute_pooled_change(*inputs)[0, :, y, x], expected, atol=1e-4)
