import os

import pytest

from unshade.utils import cpus


@pytest.mark.parametrize(
    ("quota", "expected"), [("max 100000", 8), ("250000 100000", 3), ("9900000 100000", 8)]
)
def test_a_container_quota_caps_the_processors(quota, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    monkeypatch.setattr(cpus, "QUOTA_FILE", tmp_path / "cpu.max")
    cpus.QUOTA_FILE.write_text(quota + "\n")
    assert cpus.count_available_cpus() == expected
