import json
import runpy
import shutil

import numpy as np
import pytest

from tests.support import images
from unshade.errors import InputError, LimitError
from unshade.evaluation.metrics import compute_sequence_scores
from unshade.evaluation.names import METHODS


@pytest.fixture(scope="module")
def reference_scorer(reference_data):
    return runpy.run_path(reference_data.parent / "score.py")["score"]


@pytest.fixture
def one_photo(judged, tmp_path):
    directory = tmp_path / "one"
    directory.mkdir()
    for suffix in "png", "json":
        shutil.copy(judged / f"s0-light0.{suffix}", directory / f"<b>é.{suffix}")
    return directory


def write_outputs(photos, directory, transform):
    directory.mkdir()
    for path in photos.glob("*.png"):
        linear = transform(images.decode_srgb(images.read_pixels(path)), path)
        (directory / f"{path.stem}-reflectance.png").write_bytes(
            images.encode_image(images.to_codes(linear))
        )
    return directory


@pytest.mark.parametrize("kind", ["judged", "scenes"])
def test_evaluate_agrees_with_reference_scorer(request, kind, evaluate, reference_scorer, tmp_path):
    directory, rng = request.getfixturevalue(kind), np.random.default_rng(0)
    outputs = write_outputs(
        directory / "images" if kind == "scenes" else directory,
        tmp_path / "outputs",
        lambda photo, _: photo**1.6 * rng.uniform(0.8, 1.2, photo.shape) * rng.uniform(0.5, 1),
    )
    scores = evaluate(directory, "--outputs", outputs)["scores"]
    expected = reference_scorer(directory, outputs)
    assert list(scores) == ["photo", "flat", "outputs"]
    assert {name: scores["outputs"][name] for name in expected} == pytest.approx(expected, abs=2e-4)


def test_exported_judgements_agree_with_true_albedo(judged, scenes, evaluate, tmp_path):
    def albedo(_, path):
        return images.decode_srgb(images.read_pixels(scenes / f"truth/{path.stem[:2]}-albedo.png"))

    outputs = write_outputs(judged, tmp_path / "outputs", albedo)
    scores = evaluate(judged, "--outputs", outputs)["scores"]
    assert max(scores["outputs"].values()) < 1e-5
    assert scores["photo"]["whdr"] > 5
    assert scores["flat"]["misordered"] == 100
    assert evaluate(judged, "--outputs", outputs, "--linear")["scores"]["outputs"]["log_rmse"] > 0.3
    (outputs / "s5-light1-reflectance.png").unlink()
    with pytest.raises(InputError, match=r"no s5-light1-reflectance\.png"):
        evaluate(judged, "--outputs", outputs)


@pytest.mark.parametrize("network", ["default", "published"])
def test_evaluate_full_stage_equals_decompose_output(
    request, network, one_photo, run_unshade, evaluate, tmp_path
):
    model = network if network == "default" else request.getfixturevalue(network)
    run_unshade("decompose", one_photo, "-o", tmp_path / "layers", "--model", model)
    report = evaluate(one_photo, "--outputs", tmp_path / "layers", "--model", model)
    scores = report["scores"]
    assert list(scores) == list(METHODS)
    assert scores["full"] == pytest.approx(scores["outputs"], abs=1e-3)
    assert len({scores[stage]["log_rmse"] for stage in ("unary", "crf", "full")}) == 3
    assert {"split", "colour_space", "threshold"} <= set(report["protocol"])
    page = (tmp_path / "report" / "report.html").read_text()
    assert "<h2>&lt;b&gt;é</h2>" in page
    assert page.count("data:image/jpeg") == 6


def test_evaluate_point_methods_equal_library_calls(one_photo, evaluate):
    from unshade import compare, order

    [photo] = one_photo.glob("*.png")
    file = json.loads(photo.with_suffix(".json").read_text())
    points = np.array([[96 * p["x"], 72 * p["y"]] for p in file["intrinsic_points"]])
    pairs = np.array([[c["point1"], c["point2"]] for c in file["intrinsic_comparisons"]])
    truth = ["E12".index(c["darker"]) for c in file["intrinsic_comparisons"]]
    predicted = {
        "network": compare(photo, points[pairs]).argmax(1),
        "ordering": np.sign(np.diff(order(photo, points)[pairs])[:, 0]) % 3,
    }
    scores = evaluate(one_photo, "--only", "network,ordering")["scores"]
    for method, relations in predicted.items():
        assert scores[method]["whdr"] == pytest.approx(100 * np.mean(relations != truth))


def test_bell_prior_removes_smooth_shading(scenes, evaluate, tmp_path):
    (tmp_path / "split.txt").write_text("s0")
    scores = evaluate(scenes, "--split", tmp_path / "split.txt", "--only", "bell")["scores"]
    assert scores["bell"]["relight"] < scores["photo"]["relight"] / 2
    assert scores["bell"]["log_rmse"] < scores["photo"]["log_rmse"]


def test_mpre_equals_published_formula():
    reflectance, shading = np.random.default_rng(0).uniform(0.2, 1, (2, 3, 50, 3))
    photos = reflectance * shading
    total = sum(
        np.linalg.norm(reflectance[a] * shading[b] - photos[b]) for a in range(3) for b in range(3)
    )
    assert compute_sequence_scores(photos, reflectance, 50)["mpre"] == pytest.approx(
        1e4 * total / (9 * 50)
    )


@pytest.mark.parametrize(
    ("arguments", "output", "protected"),
    [
        (["evaluate", "--only", "flat"], "out", "out/report.html"),
        (["judgements", "--points", 4], "out", "out/s5-light1.json"),
        (["analyze", "rank"], "out/a.json", "out/a.json"),
        (["analyze", "mosaic", "--patches", 16], "out/a.png", "out/a.png"),
    ],
)
def test_research_commands_apply_overwrite_rule_and_limits(
    run_unshade, scenes, tmp_path, arguments, output, protected
):
    source = scenes / "images" / "s0-light0.png" if arguments[0] == "analyze" else scenes
    command = [*arguments, source, "-o", tmp_path / output]
    (path := tmp_path / protected).parent.mkdir()
    path.write_text("mine")
    with pytest.raises(InputError, match="--force"):
        run_unshade(*command)
    with pytest.raises(LimitError, match="96×72"):
        run_unshade(*command, "--force", "--max-megapixels", 0.001)
    assert (list(path.parent.iterdir()), path.read_text()) == ([path], "mine")
    run_unshade(*command, "--force")
    assert path.read_bytes() != b"mine"
    run_unshade(*command)  # its own output needs no --force


def test_judgements_never_replaces_input_photos(run_unshade, scenes):
    with pytest.raises(InputError, match="replace the input"):
        run_unshade("judgements", scenes, "-o", scenes / "images", "--force")


def test_evaluate_rejects_point_methods_without_judgements(scenes, evaluate):
    with pytest.raises(InputError, match="--only has 'ordering'"):
        evaluate(scenes, "--only", "ordering")
