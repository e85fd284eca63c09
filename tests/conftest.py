import signal
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.skips import NO_CUDA, NO_REFERENCE_DATA  # noqa: E402

pytest_plugins = ["pytester", "tests.support.datasets", "tests.support.skips"]

TESTS_DIRECTORY = Path(__file__).resolve().parent
REFERENCE_DATA = TESTS_DIRECTORY.parents[1] / "shared" / "data"


@pytest.fixture(scope="session")
def reference_data():
    if not REFERENCE_DATA.is_dir():
        pytest.skip(NO_REFERENCE_DATA)
    return REFERENCE_DATA


@pytest.fixture(scope="session", autouse=True)
def isolated_cache_directory(tmp_path_factory):
    """Keep the records of the tests' output files out of the developer's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UNSHADE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip(NO_CUDA)
    return torch.device(request.param)


def pytest_configure():
    # A shell's background jobs ignore SIGINT, and the servers that we start would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Run each directory in one xdist process, so that its servers and models start once."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name))
