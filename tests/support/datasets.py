"""Small data sets, and the commands that read them. This is a plugin of tests/conftest.py."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from tests.support import images
from unshade.cli import app


@pytest.fixture(scope="session")
def run_unshade():
    """Run the command in this process. Its errors are raised."""

    def run(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    return run


@pytest.fixture
def evaluate(run_unshade, tmp_path):
    def run(*arguments):
        run_unshade("evaluate", *arguments, "-o", tmp_path / "report")
        return json.loads((tmp_path / "report" / "report.json").read_text())

    return run


@pytest.fixture(scope="session")
def published(reference_data):
    return reference_data / "published" / "rref.caffemodel"


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """Six scenes of uniform squares under two lamps, with their albedo and a mask."""
    directory, rng = tmp_path_factory.mktemp("scenes"), np.random.default_rng(0)
    (directory / "images").mkdir()
    (directory / "truth").mkdir()
    for index in range(6):
        albedos = rng.choice([0.05, 0.2, 0.7], (3, 4, 1)) * rng.uniform(0.99, 1.01, 3)
        albedo = albedos.repeat(24, 0).repeat(24, 1)
        mask = np.pad(np.ones((68, 92, 3)), [(2,), (2,), (0,)])
        files = {f"truth/s{index}-albedo": albedo, f"truth/s{index}-mask": mask}
        for light, lamp_position in enumerate(rng.random(2)):
            shading = 0.5 + 0.5 * np.exp(-4 * (np.linspace(0, 1, 96) - lamp_position) ** 2)
            files[f"images/s{index}-light{light}"] = albedo * shading[:, None]
        for name, linear in files.items():
            (directory / f"{name}.png").write_bytes(images.encode_image(images.to_codes(linear)))
    return directory


@pytest.fixture(scope="session")
def judged(run_unshade, scenes, tmp_path_factory):
    directory = tmp_path_factory.mktemp("judged")
    run_unshade("judgements", scenes, "-o", directory, "--points", 24)
    return directory
