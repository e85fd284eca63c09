from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.edits.scenes import BALL_POINT, SCENE, WALL_POINT, compute_photo, downsample
from tests.support.images import compute_difference, create_scene, to_codes
from unshade.edits import compose, delight, edit, recolour, relight, retexture
from unshade.edits.options import EditOptions
from unshade.errors import InputError
from unshade.layers import Decomposition

PHOTO = SCENE.render()
SWATCH = np.full((4, 4, 3), (200, 150, 90), np.uint8)
FLOOR_MASK = SCENE.floor > 0.5
LIGHT = {"azimuth": 40, "elevation": 30}
EDITS = [
    {"colour": "36c", "points": [BALL_POINT]},
    {"swatch": "swatch_1", "mask": "mask_1"},
    {"lights": [LIGHT], "ambient": 0.5, "white_balance": 1, "specular": 0.5},
]


def apply_options(photo=PHOTO, files=None, **options):
    return edit(photo, EditOptions.of(**options), **(files or {}))


def test_edit_applies_the_top_level_fields_and_then_each_entry():
    files = {"swatch_1": SWATCH, "mask_1": FLOOR_MASK}
    result = apply_options(files=files, colour="8a8", points=[WALL_POINT], edits=EDITS)
    expected = recolour(recolour(PHOTO, "8a8", points=[WALL_POINT]), "36c", points=[BALL_POINT])
    expected = relight(retexture(expected, SWATCH, mask=FLOOR_MASK), **EDITS[2])
    assert np.array_equal(result.multiply(), expected.multiply())


def test_edit_previews_resemble_the_reduced_full_size_result():
    files = {"swatch_1": SWATCH, "mask_1": FLOOR_MASK}
    full, preview = (
        apply_options(files=files, edits=EDITS, max_size=x).multiply() for x in (None, 128)
    )
    assert compute_difference(to_codes(preview), to_codes(downsample(full, 2))).mean() < 1.5


def test_edit_previews_do_not_read_the_full_size_layers_again():
    windows, layers = [], PHOTO.layers

    def read_shading(window):
        windows.append(window)
        return layers.shading(window)

    counted = replace(layers, shading=read_shading)
    apply_options(counted, lights=[LIGHT], max_size=100).encode("jpeg")
    assert windows
    windows.clear()
    apply_options(counted, colour="36c", points=[BALL_POINT], max_size=100).encode("jpeg")
    assert not windows


def test_edit_reads_each_window_once_however_long_the_chain():
    windows, layers = [], create_scene().layers
    counted = replace(
        layers, shading=lambda window: windows.append(window) or layers.shading(window)
    )
    apply_options(counted, edits=[{"exposure": 0.1}] * 8).multiply()
    assert len(windows) == 1


def test_edit_sets_the_other_photos_exposure_before_it_recolours():
    first, second, mask = create_scene(lamp=0.1), create_scene(lamp=0.9), np.zeros((48, 64), bool)
    mask[:24] = True
    result = apply_options(first, {"light": second, "mask": mask}, colour="000", exposure=1)
    assert np.allclose(result.multiply()[24:], 2 * compute_photo(second)[24:], rtol=1e-4)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(
    st.sampled_from([(1, 1), (2, 3), (1, 70), (300, 2), (37, 41)]),
    st.sampled_from([0, 1e-4, 1, 1e4]),
    st.sampled_from([None, 1, 20]),
    st.booleans(),
)
def test_edit_gives_finite_non_negative_pixels_for_any_photo(size, level, max_size, has_alpha):
    reflectance, shading = (
        np.random.default_rng(0).uniform(0.01, 1, (2, *size[::-1], 3)).astype(np.float32)
    )
    alpha = np.uint8(shading[..., 0] >= shading[0, 0, 0]) * np.uint8(255) if has_alpha else None
    photo = Decomposition(
        reflectance * bool(level), shading * (level or 1), 1.0, alpha, scene=PHOTO.scene
    )
    entries = [
        {"colour": "f00"},
        {"swatch": "swatch", "mask": "mask"},
        {"colour": "fff", "points": [(0, 0)], "tolerance": 1},
        {**EDITS[2], "lights": [LIGHT, {"x": 0, "y": 0, "distance": 1, "colour": "2700K"}]},
        {"delight": 0.5, "keep_brightness": True},
    ]
    files = {"swatch": SWATCH, "mask": np.ones(size[::-1], bool)}
    result = apply_options(photo, files, edits=entries, max_size=max_size).multiply()
    assert np.isfinite(result).all() and result.min() >= 0


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: relight(PHOTO, PHOTO, strength=1.5), "strength: .* less than or equal to 1"),
        (lambda: relight(PHOTO, exposure=float("nan")), "exposure: .* finite"),
        (lambda: relight(PHOTO, light_colour="000"), "cannot be black"),
        (lambda: relight(PHOTO, lights=[{"azimuth": 0}]), "elevation"),
        (lambda: relight(PHOTO, lights=[{"x": 999, "y": 0, "distance": 1}]), "outside"),
        (lambda: delight(PHOTO, strength=-1), "strength"),
        (lambda: recolour(PHOTO, "blue"), "such as #3366cc"),
        (lambda: recolour(PHOTO, "36c", snap=True), "needs a mask"),
        (lambda: relight("a.jpg", PHOTO), "result of unshade.decompose"),
        (lambda: compose(PHOTO, reflectance=np.zeros((20, 256, 3), np.uint8)), "is 256×20"),
        (lambda: apply_options(files={"mask": FLOOR_MASK}), "needs a colour"),
        (lambda: apply_options(files={"mask_2": FLOOR_MASK}), "not named by any entry"),
        (lambda: apply_options(edits=EDITS), "'mask_1', which was not given"),
        (lambda: apply_options(edits=[{}, {"points": [BALL_POINT]}]), "edits.1: .* needs a colour"),
        (lambda: apply_options(files={"light": PHOTO, "shading": PHOTO.shading}), "not both"),
        (lambda: PHOTO.layers.save("a.png", format="tif"), "must be one of"),
    ],
)
def test_edits_name_the_cause_of_bad_input(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
