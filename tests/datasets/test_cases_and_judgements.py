import json
import shutil

import numpy as np
import pytest

from tests.support import images
from unshade.datasets.cases import find_cases
from unshade.datasets.judgements import read_judgements
from unshade.errors import InputError

POINTS = [
    {"id": 71, "x": 0.0, "y": 0.999, "opaque": True, "sRGB": "aa0000"},
    {"id": 5, "x": 1.0, "y": 0.49, "opaque": True},
    {"id": 9, "x": 0.5, "y": 0.5, "opaque": False},
]


def write_iiw_file(path, rows, points=POINTS):
    keys = "point1", "point2", "darker", "darker_score"
    comparisons = [dict(zip(keys, row, strict=True)) for row in rows]
    text = json.dumps({"intrinsic_points": points, "intrinsic_comparisons": comparisons})
    path.write_text(text, "utf-8-sig")
    return path


@pytest.fixture
def iiw(tmp_path):
    data = tmp_path / "iiw-dataset" / "data"
    data.mkdir(parents=True)
    (data / "info.json").write_text("{}")
    for name in 54, 117, 118:
        (data / f"{name}.png").write_bytes(images.encode_image(images.create_photo()))
        write_iiw_file(data / f"{name}.json", [(71, 5, None if name == 118 else "E", 1)])
    return data.parent


def test_read_judgements_skips_unusable_comparisons(tmp_path):
    usable = [(71, 5, "1", 0.9), (5, 71, "2", 0.2), (71, 5, "E", 1.5)]
    skipped = [(71, 9, "1", 1), (71, 5, None, 1), (71, 5, "N", 1), (71, 5, "1", None)]
    skipped += [(71, 5, "1", 0), (71, 5, "1", -1)]
    read = read_judgements(write_iiw_file(tmp_path / "1.json", skipped + usable))
    assert read.pairs.tolist() == [[0, 1], [1, 0], [0, 1]]
    assert read.relations.tolist() == [1, 2, 0]
    assert read.weights.tolist() == [0.9, 0.2, 1.5]
    assert read.to_pixel_coordinates((20, 10)).tolist() == [[0, 9], [19, 4]]


def test_read_judgements_errors_name_file_and_cause(tmp_path):
    path = tmp_path / "1.json"
    with pytest.raises(InputError, match=r"1\.json compares the point 6,"):
        read_judgements(write_iiw_file(path, [(71, 6, "E", 1)]))
    with pytest.raises(InputError, match=r"intrinsic_points\.0\.x"):
        read_judgements(write_iiw_file(path, [], [{"id": 1, "x": 312, "y": 40}]))
    path.write_text('{"intrinsic_points": [')
    with pytest.raises(InputError, match=r"1\.json is not in IIW's format"):
        read_judgements(path)


@pytest.mark.parametrize(
    ("name", "text"),
    [("ids.npy", None), ("ids.json", '[54, "118"]'), ("ids.txt", "\ufeff54.png\r\n\r\n 118\r\n")],
)
def test_find_cases_reads_each_split_format(iiw, name, text):
    split = iiw / name
    split.write_text(text) if text else np.save(split, [118, 54])
    assert {case.name for case in find_cases(iiw, split)} == {"54", "118"}


def test_find_cases_reports_missing_files(iiw):
    np.save(iiw / "ids.npy", [54, 55, 56])
    with pytest.raises(InputError, match="lacks 2 of the 3 names"):
        find_cases(iiw, iiw / "ids.npy")
    (iiw / "data" / "54.png").unlink()
    with pytest.raises(InputError, match=r"54\.json has no photo"):
        find_cases(iiw)


def test_evaluate_counts_and_omits_photo_without_judgements(iiw, evaluate):
    report = evaluate(iiw, "--only", "flat")
    assert report["protocol"]["photos"] == "2"
    assert report["protocol"]["left_out"].startswith("1 ")
    assert report["scores"]["flat"] == {"whdr": 0, "error_rate": 0}


def test_find_cases_treats_subdirectory_as_sequence(scenes, tmp_path):
    (tmp_path / "cafe").mkdir()
    for light in 0, 1:
        shutil.copy(scenes / "images" / f"s0-light{light}.png", tmp_path / "cafe" / f"{light}.PNG")
    [case] = find_cases(tmp_path)
    assert (case.name, list(case.photos)) == ("cafe", ["cafe/0", "cafe/1"])
    with pytest.raises(InputError, match="no judgements, albedo or second lighting for '0'"):
        find_cases(tmp_path / "cafe")
