from dataclasses import replace

import cv2
import numpy as np
import pytest

from tests.edits.scenes import BALL_POINT, FLOOR_POINT, SCENE, WALL_POINT, BallScene
from tests.support.images import create_scene
from unshade.edits import recolour, select
from unshade.errors import InputError
from unshade.layers import Decomposition
from unshade.layers.scene import SceneMaps

PHOTO = SCENE.render()


def compute_error(mask, coverage):
    """Return the misassigned area as a fraction of the true area."""
    return np.abs(mask / 255 - coverage).sum() / coverage.sum()


def create_pair_of_balls():
    maps = {name: np.hstack([value] * 2) for name, value in vars(PHOTO.scene).items()}
    layers = (np.hstack([x] * 2) for x in (PHOTO.reflectance, PHOTO.shading))
    return Decomposition(*layers, PHOTO.scale, scene=SceneMaps(**maps))


@pytest.mark.parametrize(
    ("point", "name"), [(BALL_POINT, "ball"), (FLOOR_POINT, "floor"), (WALL_POINT, "wall")]
)
def test_select_covers_the_material_across_shadow_and_highlight(point, name):
    mask = select(PHOTO, [point])
    assert mask.dtype == np.uint8
    assert compute_error(mask, getattr(SCENE, name)) < 0.02


def test_select_follows_edges_that_the_working_size_cannot_resolve():
    scene = BallScene(1024, 512)
    mask = select(scene.render(), [scene.get_point(0.5, 0.85)])
    is_edge = cv2.morphologyEx(scene.ball, cv2.MORPH_GRADIENT, np.ones((5, 5))) > 0
    assert np.abs(mask / 255 - scene.ball)[is_edge].mean() < 0.04


def test_select_adds_the_material_of_each_point():
    mask = select(PHOTO, [BALL_POINT, WALL_POINT])
    assert compute_error(mask, SCENE.ball + SCENE.wall) < 0.02


def test_select_separates_similar_materials_by_exclusion_or_tolerance():
    similar = replace(PHOTO, scene=replace(PHOTO.scene, embedding=PHOTO.scene.embedding * 0.33))
    assert select(similar, [WALL_POINT])[SCENE.floor == 1].mean() > 200
    for options in ({"exclude_points": [FLOOR_POINT, BALL_POINT]}, {"tolerance": 0}):
        assert compute_error(select(similar, [WALL_POINT], **options), SCENE.wall) < 0.03


def test_select_keeps_one_object_if_connected_or_the_other_is_excluded():
    photo, nothing = create_pair_of_balls(), np.zeros_like(SCENE.ball)
    assert compute_error(select(photo, [BALL_POINT]), np.hstack([SCENE.ball] * 2)) < 0.05
    other = BALL_POINT[0] + SCENE.size[0], BALL_POINT[1]
    for options in ({"connected": True}, {"exclude_points": [other]}):
        mask = select(photo, [BALL_POINT], **options)
        assert compute_error(mask, np.hstack([SCENE.ball, nothing])) < 0.05


@pytest.mark.parametrize("margin", [-3, 10])
def test_select_snaps_a_rough_mask_to_the_material_inside(margin):
    kernel = np.ones((2 * abs(margin) + 1,) * 2)
    rough = (cv2.dilate if margin > 0 else cv2.erode)(SCENE.ball, kernel) > 0.5
    assert compute_error(select(PHOTO, mask=rough), SCENE.ball) < 0.03


def test_select_with_points_stays_within_the_mask():
    left = np.zeros(SCENE.ball.shape, bool)
    left[:, :140] = True
    mask = select(PHOTO, [BALL_POINT], mask=left)
    assert compute_error(mask, SCENE.ball * left) < 0.03
    assert not mask[~left].any()


def test_select_takes_full_size_points_for_a_preview_and_ignores_earlier_edits():
    mask = select(recolour(PHOTO, "888"), [BALL_POINT], max_size=128)
    assert (
        compute_error(mask, cv2.resize(SCENE.ball, (128, 96), interpolation=cv2.INTER_AREA)) < 0.04
    )


def test_select_computes_missing_scene_maps_with_the_network():
    mask = select(create_scene(192, 144), [(150, 36)])
    assert mask[10:60, 110:180].mean() > 230
    assert mask[85:, :85].mean() < 10


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "needs a point or a rough mask"),
        ({"points": [(256, 5)]}, "outside the 256×192"),
        ({"points": [BALL_POINT], "exclude_points": [(0, -1)]}, "outside"),
        ({"mask": np.zeros((192, 256), bool)}, "selects nothing"),
        ({"points": [BALL_POINT], "tolerance": 2}, "tolerance"),
    ],
)
def test_select_names_the_cause_of_bad_input(options, cause):
    with pytest.raises(InputError, match=cause):
        select(PHOTO, **options)
