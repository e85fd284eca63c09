import sys
from typing import NamedTuple

import pytest

from unshade.cli import main


class Ran(NamedTuple):
    status: int
    said: str
    printed: str


@pytest.fixture
def unshade(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, so that the model loads once, from an empty directory."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["unshade", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        printed, said = capsys.readouterr()
        return Ran(stopped.value.code or 0, said, printed)

    return run
