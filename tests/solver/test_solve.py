from dataclasses import dataclass

import numpy as np
import pytest
import torch

from unshade.options import Stroke
from unshade.progress import Stages
from unshade.registry import SOLVER_CONFIGS
from unshade.solver.preprocess import WorkingPhoto
from unshade.solver.solve import solve_reflectance
from unshade_models.default import DefaultAnalysis

HEIGHT, WIDTH = 384, 512
Y, X = torch.meshgrid(torch.arange(HEIGHT), torch.arange(WIDTH), indexing="ij")
RESIDUAL_SHADING = 0.3 * (X / WIDTH - 0.5)
GRAIN = 0.04 * torch.randn(HEIGHT, WIDTH, generator=torch.Generator().manual_seed(0))


@dataclass(frozen=True, eq=False)
class StubNetwork:
    analysis: DefaultAnalysis

    def analyse(self, linear):
        return self.analysis


class IdentityNetwork:
    def analyse(self, linear):
        features = torch.zeros_like(linear[:1, ::4, ::4]).expand(13, -1, -1)
        return DefaultAnalysis((linear + 0.01).log(), features)


def solve_estimate(estimate, log_photo=None, pattern=None, strokes=(), architecture="default"):
    """Solve (h, w) log images, with a network that takes each estimated level for a material."""
    log_photo = estimate if log_photo is None else log_photo
    photo = WorkingPhoto((log_photo - 1).exp().expand(3, -1, -1), torch.ones_like(X, dtype=bool))
    features = torch.zeros(13, HEIGHT // 4, WIDTH // 4, device=estimate.device)
    if strokes:
        features[:2] = 4 * torch.nn.functional.avg_pool2d(estimate[None], 4)
    network = StubNetwork(DefaultAnalysis((estimate - 1).expand(3, -1, -1), features, pattern))
    config = SOLVER_CONFIGS[architecture]
    return solve_reflectance(network, photo, config, Stages(), strokes=strokes).log_reflectance[0]


def compute_gain(result, component):
    component = component - component.mean()
    return (result * component).sum() / component.square().sum()


def test_solve_removes_residual_shading_from_uniform_material():
    assert solve_estimate(RESIDUAL_SHADING).std() < 0.1 * RESIDUAL_SHADING.std()


def test_solve_keeps_rough_pattern_coarser_than_superpixels():
    pattern = 0.08 * (-1) ** (X // 12 + Y // 12)
    result = solve_estimate(RESIDUAL_SHADING + pattern + GRAIN)
    assert compute_gain(result, pattern) > 0.75
    assert compute_gain(result, RESIDUAL_SHADING) < 0.2


def test_solve_keeps_variation_only_where_network_reports_pattern():
    stripes = 0.08 * (-1) ** (X // 24)
    result = solve_estimate(stripes, pattern=0.99 * (Y[None, ::4, ::4] < HEIGHT / 2))
    assert compute_gain(result[:150], stripes[:150]) > 0.6
    assert compute_gain(result[-150:], stripes[-150:]) < 0.25


# A diagonal band with a penumbra, and a separate square of the same depth.
BAND = torch.sigmoid((30 - (X + 0.4 * Y - 250).abs()) / 1.5)
SQUARE = (((X - 430).abs() < 40) & ((Y - 280).abs() < 40)).float()
CROSSING = ((0.2, 0.3), (0.6, 0.35))


@pytest.mark.parametrize("architecture", ["default", "four-stream"])
def test_same_reflectance_stroke_removes_whole_shadow_but_not_separate_material(architecture):
    estimate = -0.7 * (BAND + SQUARE) + GRAIN
    strokes = [Stroke(kind="same_reflectance", points=CROSSING)]
    result = solve_estimate(estimate, strokes=strokes, architecture=architecture)
    is_lit = (BAND + SQUARE) < 0.01
    result = result - result[is_lit].mean()
    assert result[BAND > 0.05].mean().abs() < 0.05
    assert result[BAND > 0.05].std() < 0.07
    assert result[SQUARE > 0].mean() < -0.35


def test_same_shading_stroke_restores_pattern_to_reflectance():
    strokes = [Stroke(kind="same_shading", points=CROSSING)]
    result = solve_estimate(0 * BAND, -0.7 * (BAND + SQUARE), strokes=strokes)
    assert (result - result[0, 0] + 0.7 * BAND).abs().max() < 0.1


def test_stroke_within_one_superpixel_changes_nothing():
    strokes = [Stroke(kind="same_reflectance", points=((0.5, 0.5), (0.5, 0.5)))]
    result = solve_estimate(-0.7 * SQUARE, strokes=strokes)
    assert compute_gain(result, SQUARE) < -0.6


def test_stroke_preserves_texture_inside_shadow():
    strokes = [Stroke(kind="same_reflectance", points=CROSSING)]
    result, is_core = solve_estimate(-0.7 * BAND + GRAIN, strokes=strokes), BAND > 0.999
    assert compute_gain(result[is_core], GRAIN[is_core]) > 0.9


def test_stroke_removes_shadow_with_wide_penumbra():
    shadow = torch.sigmoid((70 - (X - 200).abs()) / 10)
    strokes = [Stroke(kind="same_reflectance", points=((0.05, 0.5), (0.75, 0.5)))]
    assert solve_estimate(-0.7 * shadow, strokes=strokes).std() < 0.02


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(16))
def test_random_strokes_give_finite_reflectance(seed, device):
    rng = np.random.default_rng(seed)
    height, width = (int(2 ** rng.uniform(0, 7)) for _ in range(2))
    blocks = rng.random((3, 4, 4)).repeat(32, 1).repeat(32, 2)[:, :height, :width]
    mask = rng.random((height, width)) < rng.choice([0.3, 1])
    mask[0, 0] = True
    linear = torch.tensor(blocks * mask * rng.choice([0, 1, 1, 1]), device=device).float()
    solution = solve_reflectance(
        IdentityNetwork(),
        WorkingPhoto(linear, torch.tensor(mask, device=device)),
        SOLVER_CONFIGS["four-stream" if seed % 4 == 0 else "default"],
        Stages(),
        strokes=[
            Stroke(kind=kind, points=rng.integers(0, 5, (3, 2)) / 4)
            for kind in ("same_reflectance", "same_shading") * 2
        ],
        tileable=seed % 3 == 0,
    )
    assert solution.log_reflectance.shape == linear.shape
    assert solution.log_reflectance.isfinite().all()
