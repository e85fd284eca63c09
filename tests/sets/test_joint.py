import itertools
import tracemalloc
from dataclasses import replace

import cv2
import numpy as np

from tests.sets.scenes import (
    SHAPE,
    compute_rms,
    create_albedo,
    create_noise,
    crop_image,
    estimate_view,
)
from unshade.sets import joint
from unshade.sets.joint import JointSolver
from unshade.sets.store import ArrayStore

WALL = create_albedo()


def solve_jointly(directory, views, composite_albedo=None):
    solver, keys = JointSolver(ArrayStore(directory)), [str(i) for i in range(len(views))]
    for key, view in zip(keys, views, strict=True):
        solver.add_view(key, view)
    solver.solve(keys, lambda *_: estimate_view(composite_albedo, 99), lambda: None)
    return [
        view.log_reflectance + solver.compute_correction(k)
        for k, view in zip(keys, views, strict=True)
    ]


def test_joint_finds_overlaps_in_any_order(tmp_path):
    lefts = [180, 0, 300, 120, 240, 60]
    views = [estimate_view(crop_image(WALL, left), left) for left in lefts]
    results = dict(zip(lefts, solve_jointly(tmp_path, views), strict=True))
    for first, second in itertools.pairwise(sorted(lefts)):
        assert compute_rms(results[first][:, 60:] - results[second][:, :68]) < 0.04
    before = [
        view.log_reflectance - np.log(crop_image(WALL, x))
        for x, view in zip(lefts, views, strict=True)
    ]
    after = [results[left] - np.log(crop_image(WALL, left)) for left in lefts]
    assert compute_rms(after) < compute_rms(before)


def test_joint_keeps_contrast_between_materials(tmp_path):
    views = [estimate_view(crop_image(WALL, left), left, error=0.35) for left in (0, 40)]
    truth = np.log(crop_image(WALL, 0))[:, 40:].mean(2).ravel()

    def measure_contrast(log_reflectance):
        return np.polyfit(truth, log_reflectance.mean(2).ravel(), 1)[0]

    average = (views[0].log_reflectance[:, 40:] + views[1].log_reflectance[:, :88]) / 2
    result = solve_jointly(tmp_path, views)[0][:, 40:]
    assert measure_contrast(result) > 0.93 * measure_contrast(average)


def test_joint_leaves_unrelated_photos_alone(tmp_path):
    views = [estimate_view(crop_image(create_albedo(seed), 0), seed) for seed in range(3)]
    for view, result in zip(views, solve_jointly(tmp_path, views), strict=True):
        assert np.abs(result - view.log_reflectance).max() < 0.01


def test_joint_gives_material_one_level_without_overlap(tmp_path):
    views = []
    for seed, (gain, embedding) in enumerate([(1, 0), (1.4, 0.1), (0.8, 0), (1.4, 1)]):
        albedo = gain * np.exp(0.15 * create_noise(SHAPE, 1.2, seed))[..., None] * [0.3, 0.2, 0.1]
        view = estimate_view(albedo, seed, error=0)
        views.append(replace(view, embedding=np.full((24, 32, 12), embedding, np.float32)))
    *same, other = solve_jointly(tmp_path, views)
    assert np.ptp([result.mean() for result in same]) < 0.05
    assert np.abs(other - views[3].log_reflectance).max() < 0.01


def test_fixed_camera_beats_every_single_photo(tmp_path):
    albedo = crop_image(WALL, 0)
    lights = [np.exp(0.6 * create_noise(SHAPE, 12, 10 + i))[..., None] for i in range(3)]
    views = [estimate_view(albedo, index, light=light) for index, light in enumerate(lights)]
    results = solve_jointly(tmp_path, views, albedo)
    best = min(np.std(view.log_reflectance - np.log(albedo)) for view in views)
    assert max(np.std(result - np.log(albedo)) for result in results) < 0.85 * best
    assert compute_rms(results[0] - results[2]) < 0.01


def test_fixed_camera_keeps_object_on_turntable(tmp_path):
    albedos = [crop_image(WALL, 0).copy() for _ in range(3)]
    for index, albedo in enumerate(albedos):
        albedo[25:75, 40:90] = (
            0.3 * np.exp(0.2 * create_noise((50, 50), 1.5, 20 + index))[..., None]
        )
    views = [estimate_view(albedo, index) for index, albedo in enumerate(albedos)]
    for albedo, result in zip(albedos, solve_jointly(tmp_path, views, albedos[0]), strict=True):
        error = result - np.log(albedo)
        assert compute_rms((error - cv2.GaussianBlur(error, (0, 0), 4))[30:70, 45:85]) < 0.04


def test_joint_work_is_linear_and_memory_holds_only_summaries(tmp_path, monkeypatch):
    wall, calls, peaks = create_albedo(shape=(96, 1600)), [], []
    estimate = joint.estimate_homography
    monkeypatch.setattr(joint, "estimate_homography", lambda *x: calls.append(1) or estimate(*x))
    for count in (6, 24):
        solver, keys = JointSolver(ArrayStore(tmp_path / str(count))), list(map(str, range(count)))
        for index, key in enumerate(keys):
            solver.add_view(key, estimate_view(crop_image(wall, 60 * index), index))
        calls.clear()
        tracemalloc.start()
        solver.solve(keys, None, lambda: None)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert count - 1 <= len(calls) <= 4 * count
    view_bytes = 7 * 4 * SHAPE[0] * SHAPE[1]
    assert (peaks[1] - peaks[0]) / 18 < view_bytes / 2
