"""Finding the photos of a data set, and what is known about them."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from unshade.errors import InputError
from unshade.images import DEFAULT_LIMITS, PHOTO_SUFFIXES, Limits, Photo, read_photo


@dataclass(frozen=True)
class Case:
    """One view: a judged photo, or a scene under one or more lightings."""

    name: str
    photos: dict[str, Path]
    """By their paths within the set without the suffix."""
    judgements: Path | None = None
    albedo: Path | None = None
    mask: Path | None = None

    @property
    def paths(self) -> list[Path]:
        """Every file of the case."""
        return [*self.photos.values(), *filter(None, [self.judgements, self.albedo, self.mask])]

    @property
    def scene(self) -> str:
        """The name that the views, material variants and lightings of one rendered scene share."""
        return re.sub(r"(-v\d+p\d+)?(-light\d+)?$", "", self.name)


def find_cases(directory: Path, split: Path | None = None) -> list[Case]:
    """Return the cases in `directory`, or only those that the file `split` names."""
    if not directory.is_dir():
        raise InputError(f"There is no directory {directory}.")
    cases = find_judged_cases(directory) or _find_scenes(directory)
    if split is None:
        return cases
    names = _read_split(split)
    if missing := sorted(names - {case.name for case in cases}):
        raise InputError(
            f"{directory} lacks {len(missing)} of the {len(names)} names in {split}, "
            f"such as {missing[0]!r}."
        )
    return [case for case in cases if case.name in names]


def list_images(directory: Path, pattern: str = "**/*") -> dict[str, Path]:
    """Return the images in `directory`, keyed by their relative paths without the suffix."""
    paths: dict[str, Path] = {}
    for path in sorted(directory.glob(pattern)):
        name = path.relative_to(directory).with_suffix("").as_posix()
        if path.suffix.lower() in PHOTO_SUFFIXES and not path.name.startswith("."):
            if name in paths:
                raise InputError(f"{paths[name]} and {path} share a name. Keep only one.")
            paths[name] = path
    return paths


def read_case_photo(
    path: Path, mask: Path | None = None, linear: bool = False, limits: Limits = DEFAULT_LIMITS
) -> Photo:
    """Call `read_photo`, and prefix any error's message with `path`."""
    try:
        return read_photo(path, mask=mask, linear=linear, limits=limits)
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None


def find_judged_cases(directory: Path) -> list[Case]:
    """Return a case for each `NAME.json` and its image, in `directory` or, as in IIW, `data/`."""
    photos, cases = list_images(directory, "*"), []
    for path in sorted(directory.glob("[!.]*.[jJ][sS][oO][nN]")):
        if path.stem in photos:
            cases.append(Case(path.stem, {path.stem: photos[path.stem]}, path))
        elif b"intrinsic_comparisons" in path.read_bytes():
            raise InputError(f"{path} has no photo. Add {path.with_suffix('.png')}.")
    return (
        find_judged_cases(directory / "data")
        if not cases and (directory / "data").is_dir()
        else cases
    )


def _find_scenes(directory: Path) -> list[Case]:
    images = directory / "images" if (directory / "images").is_dir() else directory
    truth, scenes = list_images(directory / "truth"), defaultdict[str, dict[str, Path]](dict)
    for name, path in list_images(images).items():
        scene = re.sub(r"-light\d+$", "", name)
        if scene == name and f"{name}-albedo" not in truth:
            scene = name.rpartition("/")[0] or name
        scenes[scene][name] = path
    cases = [
        Case(name, photos, None, truth.get(f"{name}-albedo"), truth.get(f"{name}-mask"))
        for name, photos in scenes.items()
    ]
    unscorable = [case.name for case in cases if not case.albedo and len(case.photos) < 2]
    if unscorable or not cases:
        raise InputError(
            f"{directory} has no judgements, albedo or second lighting"
            f"{f' for {unscorable[0]!r}' if unscorable else ''}. "
            "Give NAME.png with NAME.json in IIW's format, "
            "images/NAME.png with truth/NAME-albedo.png, or a directory per sequence."
        )
    return cases


def _read_split(path: Path) -> set[str]:
    """Names from a NumPy array, a JSON list, or text with one to a line."""
    try:
        if path.suffix.lower() == ".npy":
            entries = np.load(path, allow_pickle=False).ravel().tolist()
        else:
            text = path.read_text("utf-8-sig")
            entries = json.loads(text) if path.suffix.lower() == ".json" else text.splitlines()
    except (ValueError, EOFError):
        entries = None
    if not isinstance(entries, list) or not (names := {str(n).strip() for n in entries} - {""}):
        raise InputError(f"{path} lists no names. Give a .npy or .json list, or one name a line.")
    return {n.rpartition(".")[0] if Path(n).suffix.lower() in PHOTO_SUFFIXES else n for n in names}
