"""Measure the quality of selection, recolouring, relighting and alignment, as in docs/edits.md."""

import argparse
import itertools
import json
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import edit_scenes as scenes
import numpy as np
from edit_scenes import Colour, Image

import unshade
from unshade.edits import DistantLight, PointLight, recolour, relight, select
from unshade.edits.alignment import DifferentScenesError
from unshade.images.colour import to_linear, to_srgb

RECOLOURINGS = [  # old colour, new colour, and the light's colour
    ("b3201a", "efe6d0", (1.0, 1.0, 1.0)),
    ("b3201a", "2f5fb3", (1.15, 0.95, 0.7)),
    ("2a8a3a", "c04080", (1.0, 1.0, 1.0)),
    ("2f5fb3", "d8b030", (1.15, 0.95, 0.7)),
]
CLICKS = {"objects": (135, 105), "room": (120, 100)}
DISTANT_LIGHTS = [(50, 20), (-60, 15), (15, 50), (-20, -5)]
POINT_LIGHTS = [(60, 60, 0.3), (190, 70, 0.35), (128, 40, 0.5), (150, 130, 0.4)]
SAMPLE_COUNT = 64
MOTIONS = [(0.01, 0.0, 0.0), (0.03, -0.02, 1.5), (-0.05, 0.0, -3.0)]  # x, y in widths; degrees


def measure_selection(directory: Path, click_step: int) -> None:
    """Click labelled points, and read the mask at the points that each is compared with."""
    selected: dict[bool, list[bool]] = {True: [], False: []}
    for path in sorted(directory.glob("*.json")):
        labels = json.loads(path.read_text())
        photo = next(x for x in directory.glob(f"{path.stem}.*") if x != path)
        layers = unshade.decompose(photo).layers
        points = {
            point["id"]: (int(point["x"] * layers.size[0]), int(point["y"] * layers.size[1]))
            for point in labels["intrinsic_points"]
        }
        for index in list(points)[::click_step]:
            mask = select(layers, [points[index]])
            for pair in labels["intrinsic_comparisons"]:
                if index in (pair["point1"], pair["point2"]):
                    x, y = points[pair["point1"] + pair["point2"] - index]
                    selected[pair["darker"] == "E"].append(mask[y, x] > 127)
    print(
        f"selection: {1 - np.mean(selected[True]):.1%} missed,",
        f"{np.mean(selected[False]):.1%} spilled",
    )


def parse_colour(text: str) -> Colour:
    red, green, blue = to_linear(np.frombuffer(bytes.fromhex(text), np.uint8)).tolist()
    return red, green, blue


def compute_angles(first: Image, second: Image) -> Image:
    """Return degrees between RGB vectors, after a slight blur that removes rendering noise."""
    first, second = (np.asarray(cv2.blur(x.clip(0, 1), (3, 3))) + 1e-4 for x in (first, second))
    cosine = (
        (first * second).sum(2) / np.linalg.norm(first, axis=2) / np.linalg.norm(second, axis=2)
    )
    return np.asarray(np.degrees(np.arccos(cosine.clip(-1, 1))))


def measure_recolouring() -> None:
    """Recolour 8-bit renders by one click, and compare with renders in the new colour."""
    for kind in CLICKS:
        albedos = [
            scenes.render_scene(kind, scenes.create_shapes(kind, x), 4, "albedo:albedo")
            for x in ((0.0, 0.0, 0.0), (1.0, 1.0, 1.0))
        ]
        is_part = np.uint8((albedos[1] - albedos[0])[..., -1] > 0.9)
        is_inside = cv2.erode(is_part, np.ones((5, 5), np.uint8)) > 0
        lights = scenes.create_lights(kind)
        sheen = scenes.render_scene(kind, scenes.create_shapes(kind, (0, 0, 0)) + lights, 16)
        regions = {
            "body": is_inside & (sheen[..., 1] < 0.1),
            "highlight": is_inside & (sheen[..., 1] >= 0.1),
        }
        angles = []
        for old, new, tint in RECOLOURINGS:
            before, expected = (
                scenes.render_scene(
                    kind,
                    scenes.create_shapes(kind, parse_colour(x)) + scenes.create_lights(kind, tint),
                    SAMPLE_COUNT,
                )
                for x in (old, new)
            )
            result = recolour(unshade.decompose(to_srgb(before)), new, points=[CLICKS[kind]])
            angles.append(compute_angles(result.multiply(), expected))
        for name, region in regions.items():
            if region.any():
                means = np.array(angles)[:, region].mean(1)
                print(f"recolour, {kind}, {name}: {means.mean():.1f}° (each: {means.round(1)})")


def iterate_lights(
    kind: str, positions: Image
) -> Iterator[tuple[DistantLight | PointLight, scenes.Description]]:
    """Yield each new light as an edit and as a Mitsuba emitter."""
    pose = scenes.get_camera_pose(kind)
    if kind == "room":
        for x, y, distance in POINT_LIGHTS:
            position = positions[y, x] + (pose[:3, 3] - positions[y, x]) * distance
            emitter = {"type": "point", "position": position.tolist(), "intensity": 5.0}
            yield PointLight(x=x, y=y, distance=distance, softness=0), emitter
        return
    for azimuth, elevation in DISTANT_LIGHTS:
        a, e = math.radians(azimuth), math.radians(elevation)
        direction = pose[:3, :3] @ [
            math.sin(a) * math.cos(e),
            math.sin(e),
            math.cos(a) * math.cos(e),
        ]
        emitter = {"type": "directional", "direction": (-direction).tolist(), "irradiance": 3.0}
        yield DistantLight(azimuth=azimuth, elevation=elevation, softness=0), emitter


def measure_relighting() -> None:
    """Replace the light by one new light, and correlate the sRGB surfaces with their render."""
    for kind in CLICKS:
        shapes = scenes.create_shapes(kind, parse_colour("b3402a"))
        photo = scenes.render_scene(kind, shapes + scenes.create_lights(kind), SAMPLE_COUNT)
        positions, normals = np.split(
            scenes.render_scene(kind, shapes, 4, "p:position,n:sh_normal")[..., -6:], 2, 2
        )
        layers, pose = unshade.decompose(to_srgb(photo)).layers, scenes.get_camera_pose(kind)
        assert layers.scene is not None
        depth = ((pose[:3, 3] - positions) @ pose[:3, 2:3]).clip(0.1).astype(np.float32)
        is_solid = np.linalg.norm(normals, axis=2) > 0.5
        true_scene = replace(
            layers.scene,
            normals=(normals @ pose[:3, :3]).astype(np.float32),
            log_depth=np.log(depth),
            background=(~is_solid[..., None]).astype(np.float32),
        )
        variants = {
            "predicted geometry": layers,
            "true geometry": replace(layers, scene=true_scene),
        }
        correlations: dict[str, list[float]] = {name: [] for name in ("the photo", *variants)}
        for light, emitter in iterate_lights(kind, positions):
            expected = scenes.render_scene(kind, [*shapes, emitter], 16)
            results = {
                name: relight(x, lights=[light], ambient=0).multiply()
                for name, x in variants.items()
            }
            for name, result in {"the photo": photo, **results}.items():
                grey = (
                    to_srgb(x * (0.18 / x.mean())).mean(2)
                    for x in (result[is_solid][None], expected[is_solid][None])
                )
                correlations[name].append(float(np.corrcoef(*grey)[0, 1]))
        for name, values in correlations.items():
            print(f"relight, {kind}, {name}: {np.mean(values):.2f} (each: {np.round(values, 2)})")


def measure_alignment(directory: Path, pair_step: int) -> None:
    """Swap the light between real pairs, the second cropped as if the camera had moved."""
    errors: dict[str, list[tuple[float, float]]] = {"tripod": [], "handheld": [], "unaligned": []}
    firsts, refused_count, warped_count = [], 0, 0
    for path in sorted(directory.glob("*-light0.jpg"))[::pair_step]:
        paths = path, path.with_name(path.name.replace("light0", "light1"))
        first, second = (unshade.read_photo(x, max_size=640).pixels for x in paths)
        own, tripod = (unshade.decompose(crop_photo(x, 0, 0, 0)).layers for x in (first, second))
        firsts.append(own)
        expected, fixed = (
            crop_photo(second, 0, 0, 0),
            relight(own, tripod, align=False).multiply(np.uint8),
        )
        for motion in (None, *MOTIONS):
            other = (
                tripod if motion is None else unshade.decompose(crop_photo(second, *motion)).layers
            )
            try:
                aligned = relight(own, other).multiply(np.uint8)
            except DifferentScenesError:
                refused_count += 1
                continue
            if motion is None:
                warped_count += not np.array_equal(aligned, fixed)
                continue
            unaligned = relight(own, other, align=False).multiply(np.uint8)
            for values, result in zip(errors.values(), (fixed, aligned, unaligned), strict=True):
                error, margin = np.abs(result.astype(float) - expected), round(0.08 * own.size[0])
                values.append((error.mean(), error[margin:-margin, margin:-margin].mean()))
    print(
        "alignment, mean error in levels, with and without the border:",
        {name: np.mean(x, 0).round(2).tolist() for name, x in errors.items()},
    )
    print(
        f"alignment: {refused_count} of {len(firsts) * (1 + len(MOTIONS))} true pairs refused; "
        f"{warped_count} of {len(firsts)} tripod pairs warped"
    )
    accepted = [is_accepted(*pair) for pair in itertools.pairwise(firsts)]
    print(f"alignment: {sum(accepted)} of {len(accepted)} pairs of different scenes accepted")


def crop_photo(pixels: Image, x: float, y: float, angle: float) -> Image:
    """Return a central 4:3 crop, moved by `x`, `y` of its width and rotated by `angle` degrees."""
    height, width = pixels.shape[:2]
    crop_width = int(0.8 * min(width, height * 4 / 3)) // 4 * 4
    size = crop_width, crop_width * 3 // 4
    matrix = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), angle, 1)
    matrix[:, 2] += (width - size[0]) // 2 + x * size[0], (height - size[1]) // 2 + y * size[0]
    return np.asarray(
        cv2.warpAffine(pixels, matrix, size, flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)
    )


def is_accepted(first: unshade.Layers, second: unshade.Layers) -> bool:
    try:
        relight(first, second)
    except DifferentScenesError:
        return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that holds photos/ and lightings/")
    parser.add_argument("--only", choices=["selection", "recolour", "relight", "alignment"])
    parser.add_argument("--step", type=int, default=1, help="use every Nth click and pair")
    arguments = parser.parse_args()
    measurements = {
        "selection": lambda: measure_selection(arguments.data / "photos", arguments.step),
        "recolour": measure_recolouring,
        "relight": measure_relighting,
        "alignment": lambda: measure_alignment(arguments.data / "lightings", arguments.step),
    }
    for name, measure in measurements.items():
        if arguments.only in (None, name):
            measure()


if __name__ == "__main__":
    main()
