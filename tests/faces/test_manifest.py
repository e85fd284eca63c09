import numpy as np
import pytest
import torch
from PIL import Image

from tests.support.mutations import generate_mutations
from unshade.errors import InputError, LimitError
from unshade.faces import faceset, read_manifest
from unshade.faces.crops import read_crop

RAMP = np.arange(256, dtype=np.uint8).reshape(16, 16)
CLEAN = "path,subject,pose,light\ncrops/a.png,Zoë,front,10\ncrops/b.png,007,front,2\n"
ANGLED = "path,subject,light,light_azimuth,light_elevation\ncrops/a.png,x,1,-20.5,10\n"


@pytest.fixture
def read_csv(tmp_path):
    (tmp_path / "crops").mkdir()
    for name, pixels in {"a": RAMP, "b": RAMP.T, "short": RAMP[:9], "flat": RAMP * 0}.items():
        Image.fromarray(pixels).save(tmp_path / f"crops/{name}.png")

    def read_csv(text):
        (tmp_path / "m.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_manifest(tmp_path / "m.csv")

    return read_csv


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("path,subject", " Path ,SUBJECT"),
        "\n" + CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace(",", ", ").replace("Zoë", '"Zoë"'),
        CLEAN.replace("/", "\\"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace("\n", ";a,b,c,d,e,f\n"),
        ";;\n" + CLEAN.replace(",", ";").replace("path", '"path"'),
        "note,light,pose,subject,path\nx,10,front,Zoë,crops/a.png\n,2,front,007,crops/b.png",
    ],
)
def test_read_manifest_accepts_spreadsheet_variants(read_csv, text):
    faces = read_csv(text)
    assert faces.labels == [["007", "Zoë"], ["front"], ["2", "10"]]
    assert faces.cells.tolist() == [[1, 0, 1], [0, 0, 0]]
    assert np.array_equal(faces.crops, [RAMP, RAMP.T])


def test_read_manifest_allows_absent_modes_and_repeated_cells(read_csv):
    faces = read_csv("path,subject,pose\ncrops/a.png,x,\ncrops/b.png,x,\n")
    assert faces.labels == [["x"], [""], [""]]
    assert np.array_equal(faces.build_grid()[0, 0, 0], RAMP / 2 + RAMP.T / 2)


def test_read_manifest_normalises_unicode_labels(read_csv):
    faces = read_csv("path,subject\ncrops/a.png,Zoë Ng\ncrops/b.png,Zoe\u0308\u00a0Ng\n")
    assert faces.labels[0] == ["Zoë Ng"]


def test_read_manifest_parses_angles_from_columns_or_yale_labels(read_csv):
    assert read_csv(ANGLED).angles.tolist() == [[-20.5, 10]]
    assert read_csv("path,subject,light\ncrops/a.png,x,A-110E+65").angles.tolist() == [[-110, 65]]
    assert read_csv(ANGLED.replace(",", ";").replace(".5", ",5")).angles.tolist() == [[-20.5, 10]]
    assert read_csv(CLEAN).angles is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("path,subject\n", "lists no images"),
        (CLEAN.replace(",", "|"), "row 1: .* separated by commas, semicolons or tabs"),
        (CLEAN.encode("cp1252"), "not CSV in UTF-8"),
        (CLEAN.replace("subject", "name"), "row 1: The header has no subject"),
        (CLEAN.replace("pose", "Light"), "more than one light"),
        (CLEAN + "\ncrops/gone.png,x,front,2", r"row 5: Cannot read .*gone\.png"),
        (CLEAN + "crops/short.png,x,front,2", "row 4: .* 16×9, but .* 16×16"),
        (CLEAN + "crops/flat.png,x,front,2", "row 4: .* single grey level"),
        (CLEAN + "m.csv,x,front,2", "row 4: "),
        (CLEAN + "crops/\0.png,x,front,2", "NUL"),
        (CLEAN + "crops/a.png,x,front", "row 4: Its light is empty"),
        (CLEAN + "crops/a.png,Doe, J,front,2", "row 4: It has more cells"),
        (CLEAN.replace("10", '"10'), "row 2: Its light holds a line break"),
        (ANGLED + "crops/b.png,y,2,left,0", "row 3: Its light_azimuth is 'left'"),
        (ANGLED + "crops/b.png,y,1,30,0", "row 3: .* another direction"),
    ],
)
def test_read_manifest_errors_name_row(read_csv, text, message):
    with pytest.raises(InputError, match=message):
        read_csv(text)


def test_read_manifest_reads_or_rejects_mutated_files(read_csv):
    originals = [(ANGLED + "crops/b.png,y,2,30,0\n").replace(",", each) for each in ",;\t"]
    outcomes = set()
    for data in (each for text in originals for each in generate_mutations(text.encode(), 150)):
        try:
            faces = read_csv(data)
        except InputError:
            outcomes.add("rejected")
        else:
            outcomes.add("read")
            assert (faces.cells < torch.tensor(faces.counts)).all()
            assert faces.angles is None or faces.angles.isfinite().all()
    assert outcomes == {"read", "rejected"}


def test_read_manifest_checks_pixel_limit_after_first_image(read_csv, monkeypatch):
    monkeypatch.setattr(faceset, "MAX_PIXELS", 500)
    with pytest.raises(LimitError, match="2 images of 16×16"):
        read_csv(CLEAN.replace("b.png", "gone.png"))


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("grey.pgm", Image.fromarray(RAMP)),
        ("deep.png", Image.fromarray(RAMP.astype(np.uint16) * 257)),
        ("colour.BMP", Image.fromarray(RAMP).convert("RGB")),
        ("opaque.png", Image.fromarray(RAMP).convert("LA")),
    ],
)
def test_read_crop_preserves_grey_levels(name, image, tmp_path):
    image.save(tmp_path / name)
    assert torch.equal(read_crop(tmp_path / name), torch.from_numpy(RAMP))
