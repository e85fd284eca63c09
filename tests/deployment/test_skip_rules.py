import pytest

from tests.support import skips

TESTS = """
import pytest
from tests.support.skips import NO_CUDA, NO_REFERENCE_DATA, require_program

@pytest.mark.skipif(True, reason=NO_CUDA)
def test_cuda(): ...
def test_reference_data(): pytest.skip(NO_REFERENCE_DATA)
def test_missing_program(): require_program("unshade-missing", "apt-get install it")
def test_present_program(): assert require_program("sh", "").endswith("sh")
"""


def run_pytest(pytester, *options):
    return pytester.runpytest("-ra", "--disable-plugin-autoload", *options, plugins=[skips])


@pytest.mark.parametrize(
    ("options", "failed_count"),
    [([], 0), (["--fail-on-skip"], 2), (["--fail-on-skip", "--without-reference-data"], 1)],
)
def test_fail_on_skip_allows_only_listed_reasons(pytester, options, failed_count):
    pytester.makepyfile(TESTS)
    result = run_pytest(pytester, *options)
    result.assert_outcomes(passed=1, failed=failed_count, skipped=3 - failed_count)
    assert "`unshade-missing` is not on PATH: apt-get install it" in result.stdout.str()


def test_fail_on_skip_fails_skipped_module(pytester):
    pytester.makepyfile("import pytest; pytest.importorskip('unshade_missing')")
    run_pytest(pytester, "--fail-on-skip").assert_outcomes(errors=1)
