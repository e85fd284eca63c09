"""Pairwise judgements of reflectance, in the format of Intrinsic Images in the Wild (IIW)."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from unshade.errors import InputError
from unshade.images import Size
from unshade.ordering.energy import Floats, Integers

SAME, DARKER, BRIGHTER = range(3)
IIW_CODES = ("E", "1", "2")
"""IIW's names for the relations, which say which point is darker."""

_Fraction = Annotated[float, Field(ge=0, le=1)]


@dataclass(frozen=True)
class Judgements:
    """Points of one photo, and weighted relations between pairs of them."""

    points: Floats
    """(N, 2) x, y as fractions of the width and height."""
    pairs: Integers
    """(M, 2) point indices."""
    relations: Integers
    """(M,) SAME, DARKER or BRIGHTER: the first point relative to the second."""
    weights: Floats
    albedo: Floats | None = None
    """(N,), where the file gives one for every point."""

    def to_pixel_coordinates(self, size: Size) -> Integers:
        """Return the points as (N, 2) integer x, y in a photo of `size` (width, height)."""
        pixels: Integers = np.minimum((self.points * size).astype(np.int64), np.subtract(size, 1))
        return pixels


class _Point(BaseModel):
    id: int | str
    x: _Fraction
    y: _Fraction
    opaque: bool | None = True
    albedo: float | None = Field(None, gt=0, allow_inf_nan=False)


class _Comparison(BaseModel, coerce_numbers_to_str=True):
    point1: int | str
    point2: int | str
    darker: str | None
    darker_score: float | None = Field(allow_inf_nan=False)


class _IiwFile(BaseModel):
    intrinsic_points: list[_Point]
    intrinsic_comparisons: list[_Comparison]


def read_judgements(path: Path) -> Judgements:
    """Read an IIW file. Like IIW's scoring, skip undecided, unweighted and non-opaque pairs."""
    try:
        file = _IiwFile.model_validate_json(path.read_text("utf-8-sig", "replace"))
    except ValidationError as error:
        first_error = error.errors()[0]
        location = ".".join(map(str, first_error["loc"])) or "the file"
        raise InputError(
            f"{path} is not in IIW's format. In {location}: {first_error['msg']}."
        ) from None
    referenced_ids = {
        end
        for comparison in file.intrinsic_comparisons
        for end in (comparison.point1, comparison.point2)
    }
    if unlisted := referenced_ids - {point.id for point in file.intrinsic_points}:
        raise InputError(f"{path} compares the point {unlisted.pop()!r}, which it does not list.")

    points = [point for point in file.intrinsic_points if point.opaque]
    point_indices = {point.id: index for index, point in enumerate(points)}
    rows = np.array(
        [
            (
                point_indices[comparison.point1],
                point_indices[comparison.point2],
                IIW_CODES.index(comparison.darker),
                comparison.darker_score,
            )
            for comparison in file.intrinsic_comparisons
            if comparison.darker in IIW_CODES and (comparison.darker_score or 0) > 0
            if comparison.point1 in point_indices and comparison.point2 in point_indices
        ]
    ).reshape(-1, 4)
    albedo = [point.albedo for point in points]
    return Judgements(
        np.array([(point.x, point.y) for point in points]).reshape(-1, 2),
        rows[:, :2].astype(np.int64),
        rows[:, 2].astype(np.int64),
        rows[:, 3],
        None if None in albedo else np.array(albedo),
    )
