import subprocess
import sys
import tomllib

from tests.support.processes import ROOT


def run_python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)


def test_version_option_prints_project_version():
    expected = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert run_python("-m", "unshade", "--version").stdout == f"unshade {expected}\n"


def test_help_imports_no_slow_library():
    result = run_python("-X", "importtime", "-m", "unshade", "--help")
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "decompose" in result.stdout
    assert "typer" in imported
    assert not imported & {"cv2", "fastapi", "scipy", "torch"}
