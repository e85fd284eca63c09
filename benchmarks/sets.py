"""The tables of docs/sets.md.

    python benchmarks/sets.py DATA [--only overlap rooms lightings sequence drift tileable scaling]

DATA holds `large/` (photos of a few megapixels), `rooms/` (renders with true albedo), `lightings/`
(pairs `*-light0` and `*-light1`) and `textures/large/` (seamless colour maps).
"""

import argparse
import itertools
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

import unshade
from unshade.images import Photo, save_photo
from unshade.images.colour import to_linear, to_srgb
from unshade.utils.tables import format_markdown

FLOOR = 0.05  # of an image's mean, so that black pixels do not decide a log error
FRAME_SHAPE = (360, 480)
PAN_STEP = 5  # half pixels per frame
BLOCK_SIZE = 12


def read_linear(path):
    return to_linear(unshade.read_photo(path).pixels)


def take_log(image):
    return np.log(np.maximum(image, FLOOR * image.mean()))


def pool(image, size):
    rows, columns = image.shape[0] // size, image.shape[1] // size
    blocks = image[: rows * size, : columns * size].reshape(rows, size, columns, size, -1)
    return blocks.mean((1, 3))


def to_levels(linear):
    return to_srgb(np.ascontiguousarray(linear), np.uint16) / np.float32(257)


def solve_both_ways(photos):
    """Return the reflectances of `photos` solved alone, and solved jointly."""
    alone = [unshade.decompose(photo).reflectance for photo in photos]
    return alone, [each.reflectance for each in unshade.decompose_joint(photos)]


def format_rows(header, labels, values, digits=3):
    rows = zip(labels, values, strict=True)
    return [header, *([label, *(f"{x:.{digits}f}" for x in row)] for label, row in rows)]


def measure_overlap(data, _arguments):
    """Three crops of each photo, half a width apart and at exposures of 0, −1 and −0.5 stops."""
    errors = []
    for path in sorted((data / "large").iterdir()):
        photo = read_linear(path)[:1350]
        width = photo.shape[1] // 4 * 2
        shift = width // 2
        crops = [
            to_srgb(photo[300 : 300 + width * 3 // 4, index * shift :][:, :width] * 2.0**stops)
            for index, stops in enumerate((0, -1, -0.5))
        ]
        matched = [unshade.decompose(crops[0])]
        for crop in crops[1:]:
            matched.append(unshade.decompose(crop, match_to=matched[-1]))
        errors += [
            [
                np.sqrt(
                    np.mean(np.square(take_log(x[i][:, shift:]) - take_log(x[i + 1][:, :shift])))
                )
                for x in (*results, [each.reflectance for each in matched])
            ]
            for results in [solve_both_ways(crops)]
            for i in range(2)
        ]
    header = ["Overlap error, log RMS", "Alone", "`--joint`", "`match_to`"]
    return format_rows(header, ["Mean", "Worst"], [np.mean(errors, 0), np.max(errors, 0)])


def measure_rooms(data, _arguments):
    """Log RMSE against the true albedo, after the best gain."""
    names, rows = [], []
    for path in sorted((data / "rooms" / "truth").glob("*-albedo.png")):
        names.append(path.stem.removesuffix("-albedo"))
        mask = read_linear(path.with_name(f"{names[-1]}-mask.png"))[..., 0] > 0.5
        truth = take_log(read_linear(path)[mask])
        results = solve_both_ways(sorted((data / "rooms" / "images").glob(f"{names[-1]}-light*")))
        alone, joint = ([np.std(take_log(x[mask]) - truth) for x in each] for each in results)
        rows.append([np.mean(alone), min(alone), np.mean(joint)])
    header = ["Log RMSE", "Alone", "Best photo alone", "`--joint`"]
    return format_rows(header, [*names, "Mean"], [*rows, np.mean(rows, 0)])


def score_lighting_pair(photos, reflectances):
    """Return the fraction of the change of light that leaks, and of shared texture that is lost."""
    photos, reflectances = (
        np.array([take_log(pool(x, 2)) for x in xs]) for xs in (photos, reflectances)
    )
    first, second = (np.concatenate([np.diff(x, axis=a).ravel() for a in (0, 1)]) for x in photos)
    retained = np.concatenate([np.diff(reflectances.mean(0), axis=a).ravel() for a in (0, 1)])
    is_shared = (first * second > 0) & (abs(first - second) < 0.2 * abs(first + second))
    texture = (first + second)[is_shared] / 2
    texture_loss = (
        1 - np.minimum(retained[is_shared] * texture, texture**2).sum() / (texture**2).sum()
    )
    return np.diff(reflectances, axis=0).std() / np.diff(photos, axis=0).std(), texture_loss


def measure_lightings(data, arguments):
    scores = []
    for first in sorted((data / "lightings").glob("*-light0.*"))[:: arguments.stride]:
        paths = [first, first.with_name(first.name.replace("-light0", "-light1"))]
        photos = [read_linear(path) for path in paths]
        scores.append([score_lighting_pair(photos, each) for each in solve_both_ways(paths)])
    leak, texture_loss = np.transpose(scores, (2, 0, 1))
    labels = ["Leak, median", "Leak, worst", "Texture loss, mean"]
    values = [np.median(leak, 0), leak.max(0), texture_loss.mean(0)]
    return format_rows([f"{len(scores)} pairs", "Alone", "`--joint`"], labels, values)


def create_pan(path, offsets):
    """Yield frames with sensor noise. `offsets` are in half pixels of a frame."""
    photo, (rows, columns) = read_linear(path), FRAME_SHAPE
    for offset in offsets:
        frame = pool(photo[400 : 400 + 2 * rows, offset : offset + 2 * columns], 2)
        noise = np.random.default_rng(offset).normal(0, 1, frame.shape)
        yield np.clip(to_levels(frame) + noise, 0, 255).round().astype(np.uint8)


def measure_change(before, after, shift):
    """Return the change in 8-bit levels of each block, after undoing `shift` half pixels."""
    before, after = (cv2.resize(to_levels(x), None, fx=2, fy=2) for x in (before, after))
    difference = np.roll(after, shift, axis=1) - before
    return np.abs(pool(difference[:, abs(shift) : -abs(shift)], 2 * BLOCK_SIZE)).mean(2).ravel()


def measure_sequence(data, arguments):
    """Pans of 2.5 pixels a frame. The long one goes back and forth over 26 positions."""
    paths = sorted((data / "large").iterdir())
    offsets = [400 + PAN_STEP * index for index in range(arguments.frames)]
    changes = [[], [], []]
    for path in paths:
        frames = list(create_pan(path, offsets))
        series = (
            map(to_linear, frames),
            (unshade.decompose(frame).reflectance for frame in frames),
            (each.reflectance for each in unshade.decompose_sequence(frames)),
        )
        for values, images in zip(changes, series, strict=True):
            values += [measure_change(*pair, PAN_STEP) for pair in itertools.pairwise(images)]
    header = ["Levels a frame", "The photo", "Alone", "`--sequence`"]
    values = [[np.mean(x) for x in changes], [np.percentile(x, 99) for x in changes]]
    return format_rows(header, ["Mean", "99th percentile"], values, 2)


def measure_drift(data, _arguments):
    """301 frames that return to the first position every 50, and then a cut."""
    paths = sorted((data / "large").iterdir())
    offsets = [400 + PAN_STEP * (25 - abs(index % 50 - 25)) for index in range(301)]
    first, after_cut = (next(create_pan(path, offsets)) for path in paths[1:3])
    expected = take_log(unshade.decompose(first).reflectance)
    rows = [["Log RMS from the frame solved alone", "`--sequence`"]]
    frames = itertools.chain(create_pan(paths[1], offsets), [after_cut])
    for index, layers in enumerate(unshade.decompose_sequence(frames)):
        if index == len(offsets):
            expected = take_log(unshade.decompose(after_cut).reflectance)
        if index in (50, 100, 200, 300, 301):
            error = np.sqrt(np.square(take_log(layers.reflectance) - expected).mean())
            rows.append([f"Frame {index}" if index < 301 else "After a cut", f"{error:.3f}"])
    return rows


def measure_seam(linear):
    levels = to_levels(linear)
    return (np.abs(levels[0] - levels[-1]).mean() + np.abs(levels[:, 0] - levels[:, -1]).mean()) / 2


def measure_tileable(data, _arguments):
    """Seamless maps with no light in them, so the reflectance should keep their pattern and hue."""
    names, rows = [], []
    for path in sorted((data / "textures" / "large").iterdir()):
        texture = read_linear(path)
        plain, tiled = (unshade.decompose(path, tileable=x).reflectance for x in (False, True))
        change = take_log(tiled) - take_log(texture)
        gains = change.mean((0, 1))
        seams = [measure_seam(x) for x in (texture, plain, tiled)]
        names.append(path.stem.split("_")[0])
        rows.append([*seams, np.std(change - gains), np.ptp(gains)])
    header = ["Map", "Seam: input", "Default", "`--tileable`", "Pattern change", "Hue change"]
    return format_rows(header, names, rows, 2)


def measure_scaling(data, arguments):
    """The command's peak memory and processor time on overlapping crops in shuffled order."""
    photo = unshade.read_photo(sorted((data / "large").iterdir())[0]).pixels
    rows = [["Photos", "Mode", "Peak memory, MB", "Processor seconds a photo"]]
    for mode, count in itertools.product(arguments.modes, arguments.counts):
        order = np.random.default_rng(0).permutation(count) if mode == "joint" else range(count)
        step = 160 if mode == "joint" else 8
        with TemporaryDirectory() as directory:
            for index, position in enumerate(order):
                row, column = divmod(position, 10 if mode == "joint" else count)
                crop = photo[row * 120 :, column * step :][:240, :320]
                save_photo(Photo(crop), Path(directory, "in", f"{index}.png"), "png8")
            command = [sys.executable, "-m", "unshade", "decompose", "in", "-o", "out", f"--{mode}"]
            process = subprocess.Popen(command, cwd=directory, stderr=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"{' '.join(command)} failed.")
        seconds = (usage.ru_utime + usage.ru_stime) / count
        rows.append([str(count), f"`--{mode}`", f"{usage.ru_maxrss / 1e3:.0f}", f"{seconds:.2f}"])
    return rows


MEASUREMENTS = {
    "overlap": measure_overlap,
    "rooms": measure_rooms,
    "lightings": measure_lightings,
    "sequence": measure_sequence,
    "drift": measure_drift,
    "tileable": measure_tileable,
    "scaling": measure_scaling,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=MEASUREMENTS, default=MEASUREMENTS)
    parser.add_argument("--stride", type=int, default=1, help="take every Nth pair of lightings")
    parser.add_argument("--frames", type=int, default=16, help="frames in each pan")
    parser.add_argument("--counts", type=int, nargs="+", default=[20, 200], help="set sizes")
    parser.add_argument("--modes", nargs="+", default=["joint", "sequence"])
    arguments = parser.parse_args()
    for name in arguments.only:
        print(
            format_markdown(MEASUREMENTS[name](arguments.data, arguments)), end="\n\n", flush=True
        )


if __name__ == "__main__":
    main()
