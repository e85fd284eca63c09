"""When a test may skip. This is a pytest plugin, which tests/conftest.py loads."""

import shutil

import pytest

NO_CUDA = "no CUDA device"
NO_REFERENCE_DATA = "the reference data is not in ../shared/data"


def require_program(name, install_hint):
    """Return the path of a program, or skip the test with the command that installs it."""
    return shutil.which(name) or pytest.skip(f"`{name}` is not on PATH: {install_hint}")


def pytest_addoption(parser):
    parser.addoption(
        "--fail-on-skip", action="store_true", help="fail any test that skips, except for CUDA"
    )
    parser.addoption(
        "--without-reference-data",
        action="store_true",
        help="with --fail-on-skip, also let the tests skip that need ../shared/data",
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _fail_forbidden_skip((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _fail_forbidden_skip((yield), collector.config)


def _fail_forbidden_skip(report, config):
    if report.skipped and config.option.fail_on_skip and not hasattr(report, "wasxfail"):
        allowed = [NO_CUDA, *([NO_REFERENCE_DATA] if config.option.without_reference_data else [])]
        _, _, reason = report.longrepr
        if reason.removeprefix("Skipped: ") not in allowed:
            report.outcome, report.longrepr = "failed", f"--fail-on-skip forbids this. {reason}"
    return report
