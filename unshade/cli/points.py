"""`unshade compare` and `unshade order`, which print what the service's jobs return."""

__lazy_modules__ = ["unshade.images"]

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from unshade.choices import MAX_MB, MAX_MEGAPIXELS, RELATIONS
from unshade.cli import flags
from unshade.errors import InputError
from unshade.images import read_photo

PhotoPath = Annotated[Path, typer.Argument(help="Positions are in pixels of this photo, upright.")]


def compare(
    photo: PhotoPath,
    pairs: Annotated[Path, typer.Argument(help="A JSON file: [[[x1, y1], [x2, y2]], …].")],
    model: flags.Model = "default",
    device: flags.Device = None,
    max_megapixels: flags.MaxMegapixels = MAX_MEGAPIXELS,
    max_mb: flags.MaxMb = MAX_MB,
) -> None:
    """Print whether each pair's first point has the same, a darker or a brighter reflectance."""
    coordinates = _read_json(pairs)
    image = read_photo(photo, limits=flags.create_limits(max_mb, max_megapixels))
    from unshade import points  # after the inputs are validated, because torch is slow to import

    scores = points.compare(image, coordinates, model=model, device=device).tolist()
    print(json.dumps({"scores": [dict(zip(RELATIONS, row, strict=True)) for row in scores]}))


def order(
    photo: PhotoPath,
    positions: Annotated[Path, typer.Argument(metavar="POINTS", help="A JSON file: [[x, y], …].")],
    model: flags.Model = "default",
    device: flags.Device = None,
    max_megapixels: flags.MaxMegapixels = MAX_MEGAPIXELS,
    max_mb: flags.MaxMb = MAX_MB,
) -> None:
    """Rank points by reflectance, from 0 for the darkest."""
    coordinates = _read_json(positions)
    image = read_photo(photo, limits=flags.create_limits(max_mb, max_megapixels))
    from unshade import points  # after the inputs are validated, because torch is slow to import

    print(
        json.dumps(
            {"levels": points.order(image, coordinates, model=model, device=device).tolist()}
        )
    )


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}.") from None
