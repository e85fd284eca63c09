"""The manifest: a CSV file that lists aligned crops with their subject, pose and light."""

import codecs
import csv
import io
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor

from unshade.errors import InputError
from unshade.faces.crops import encode_crop, read_crop
from unshade.faces.faceset import FaceSet, check_total_pixels
from unshade.faces.labels import normalise_label
from unshade.faces.trilinear import LIGHT, MODE_NAMES
from unshade.utils.files import write_atomically

REQUIRED_COLUMNS = ("path", "subject")
ANGLE_COLUMNS = ("light_azimuth", "light_elevation")
COLUMNS = ("path", *MODE_NAMES, *ANGLE_COLUMNS)
YALE_LIGHT_PATTERN = re.compile(r"A([+-]\d{3})E([+-]\d{2})")

DELIMITERS = ",;\t"

Rows = dict[int, dict[str, str]]
"""Each row's cells by column, under the row's number as a spreadsheet shows it."""


def read_manifest(path: str | os.PathLike[str]) -> FaceSet:
    """Read a CSV manifest and the crops that it lists, whose paths are relative to it.

    Raises:
        InputError: The manifest or a crop is invalid. The message names the row.
    """
    path = Path(path)
    rows = _read_rows(path)
    # Shorter names first, so that 2 comes before 10, whatever the order of the rows.
    labels = [
        sorted({row[column] for row in rows.values()}, key=lambda name: (len(name), name))
        for column in MODE_NAMES
    ]
    label_indices = [{name: index for index, name in enumerate(names)} for names in labels]
    cells = [
        [indices[row[column]] for indices, column in zip(label_indices, MODE_NAMES, strict=True)]
        for row in rows.values()
    ]
    angles = _parse_light_angles(path, rows, labels[LIGHT])
    return FaceSet(_read_crops(path, rows), torch.tensor(cells), labels, angles)


def list_manifest_files(path: Path) -> list[Path]:
    """Return the paths of a manifest and of the crops that it lists."""
    return [path, *(_get_crop_path(path, row) for row in _read_rows(path).values())]


def write_manifest(faces: FaceSet, directory: Path) -> Path:
    """Write `faces` as numbered PNG files and a manifest, and return the manifest's path."""
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(COLUMNS)
    for index, (crop, cell) in enumerate(zip(faces.crops, faces.cells.tolist(), strict=True)):
        name = f"{index:05}.png"
        write_atomically(directory / name, encode_crop(crop.cpu().numpy(), Path(name)))
        labels = [names[label] for names, label in zip(faces.labels, cell, strict=True)]
        angles = ["", ""] if faces.angles is None else faces.angles[cell[LIGHT]].tolist()
        table.writerow([name, *labels, *angles])
    path = directory / "manifest.csv"
    write_atomically(path, text.getvalue().encode())
    return path


def _read_table(path: Path) -> list[list[str]]:
    """Return the cells, split at the delimiter with which the header has the most known columns."""
    try:
        data = path.read_bytes()
        # Excel's tab-separated "Unicode Text" is UTF-16.
        is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig")

        def split_rows(delimiter: str) -> Iterator[list[str]]:
            file = io.StringIO(text, newline="")
            for row in csv.reader(file, delimiter=delimiter, skipinitialspace=True):
                yield [cell.strip() for cell in row]

        def count_known_columns(delimiter: str) -> int:
            header = next(filter(any, split_rows(delimiter)), [])
            return len(set(map(_normalise_column, header)) & set(COLUMNS))

        return list(split_rows(max(DELIMITERS, key=count_known_columns)))
    except OSError as error:
        raise InputError(f"Cannot read the manifest {path}: {error.strerror}.") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(
            f"{path} is not CSV in UTF-8 ({error}). Save it as 'CSV UTF-8'."
        ) from error


def _read_rows(path: Path) -> Rows:
    lines = [(index, cells) for index, cells in enumerate(_read_table(path), 1) if any(cells)]
    if not lines:
        raise InputError(f"{path} is empty. It needs a header, then one row for each image.")
    with _prefix_errors_with_row(path, lines[0][0]):
        header = _parse_header(lines[0][1])
    if len(lines) == 1:
        raise InputError(f"{path} lists no images.")

    rows = {}
    for row_number, cells in lines[1:]:
        with _prefix_errors_with_row(path, row_number):
            rows[row_number] = _parse_row(header, cells)
    for column in COLUMNS:
        empty_rows = [row_number for row_number, row in rows.items() if not row[column]]
        if empty_rows and (column in REQUIRED_COLUMNS or len(empty_rows) < len(rows)):
            with _prefix_errors_with_row(path, empty_rows[0]):
                raise InputError(f"Its {column} is empty.")
    return rows


def _normalise_column(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.lower())


def _parse_header(cells: list[str]) -> list[str]:
    header = list(map(_normalise_column, cells))
    if missing := [column for column in REQUIRED_COLUMNS if column not in header]:
        raise InputError(
            f"The header has no {' or '.join(missing)} column; it reads {','.join(cells)[:80]!r}. "
            "The first row must name the columns: path, subject and, optionally, pose and light, "
            "separated by commas, semicolons or tabs."
        )
    for column in COLUMNS:
        if header.count(column) > 1:
            raise InputError(f"The header has more than one {column} column.")
    return header


def _parse_row(header: list[str], cells: list[str]) -> dict[str, str]:
    if any(cells[len(header) :]):
        raise InputError("It has more cells than the header. Quote cells with a separator.")
    row = dict.fromkeys(COLUMNS, "") | dict(zip(header, cells, strict=False))
    for column in COLUMNS:
        if re.search(r"[\r\n\0]", row[column]):
            raise InputError(f"Its {column} holds a line break or a NUL. Is a quote unclosed?")
    return row | {column: normalise_label(row[column]) for column in MODE_NAMES}


def _parse_light_angles(path: Path, rows: Rows, lights: list[str]) -> Tensor | None:
    """Each light's azimuth and elevation, from their columns or from labels such as A-035E+15."""
    angles: dict[str, list[float]] = {}
    for row_number, row in rows.items():
        texts = [row[column] for column in ANGLE_COLUMNS]
        if not any(texts):
            if not (match := YALE_LIGHT_PATTERN.fullmatch(row["light"])):
                return None
            texts = list(match.groups())
        with _prefix_errors_with_row(path, row_number):
            pair = [
                _parse_degrees(text, column)
                for text, column in zip(texts, ANGLE_COLUMNS, strict=True)
            ]
            if angles.setdefault(row["light"], pair) != pair:
                raise InputError(
                    f"An earlier row gives the light {row['light']!r} another direction. "
                    "Give each direction its own label in the light column."
                )
    return torch.tensor([angles[light] for light in lights])


def _parse_degrees(text: str, column: str) -> float:
    try:
        degrees = float(text.replace(",", "."))  # locales that use semicolons have decimal commas
    except ValueError:
        degrees = math.nan
    if not abs(degrees) <= 360:
        raise InputError(f"Its {column} is {text!r}. Give degrees within ±360, such as -37.5.")
    return degrees


def _get_crop_path(manifest_path: Path, row: dict[str, str]) -> Path:
    return manifest_path.parent / row["path"].replace("\\", "/")


def _read_crops(path: Path, rows: Rows) -> Tensor:
    crops: list[Tensor] = []
    for row_number, row in rows.items():
        with _prefix_errors_with_row(path, row_number):
            file = _get_crop_path(path, row)
            crops.append(read_crop(file, crops[0].shape if crops else None))
        check_total_pixels(len(rows), crops[0].shape)
    return torch.stack(crops)


@contextmanager
def _prefix_errors_with_row(path: Path, row_number: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"{path}, row {row_number}: {error}") from error
