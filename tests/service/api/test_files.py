import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.calls import create_png, get_problem, submit_stub_job
from tests.support.servers import WAIT
from tests.support.stub_jobs import CHUNK
from unshade_service.api.problems import ApiError
from unshade_service.api.routes.files import parse_range

DATA = CHUNK * 10


@pytest.fixture(scope="module")
def url(api):
    return api.wait_for_job(submit_stub_job(api, chunk_count=10))["files"]["data"]


def test_get_file_sends_immutable_content_with_validators(api):
    job = api.http.post("/v1/stubs", files={"image": create_png()}, headers=WAIT).json()
    url = job["files"]["copy"]
    response = api.http.get(url)
    assert (response.content, response.headers["content-type"]) == (create_png(), "image/png")
    assert "copy.png" in response.headers["content-disposition"]
    assert {"private", "immutable"} <= set(response.headers["cache-control"].split(", "))
    assert api.http.head(url).headers["content-length"] == str(len(create_png()))
    assert api.http.get(url, headers={"If-None-Match": response.headers["etag"]}).status_code == 304
    assert api.http.get(job["files"]["pid"]).headers["etag"] != response.headers["etag"]
    upload = api.http.get(f"/v1/jobs/{job['id']}/files/image")
    assert "pid, copy" in get_problem(upload, 404, "file_not_found")


@pytest.mark.parametrize(
    ("header", "start", "end"),
    [
        ("0-0", 0, 1),
        ("100-700000", 100, 700_001),
        ("999990-", 999_990, 1_000_000),
        ("-7", 999_993, 1_000_000),
        ("5-99999999999999999999", 5, 1_000_000),
    ],
)
def test_get_file_sends_requested_range(api, url, header, start, end):
    response = api.http.get(url, headers={"Range": f"bytes={header}"})
    assert (response.status_code, response.content) == (206, DATA[start:end])
    assert response.headers["content-range"] == f"bytes {start}-{end - 1}/1000000"


@pytest.mark.parametrize(
    "header", ["bytes=0-1,5-6", "bytes=9-2", "bytes=-", "items=0-1", "bytes=a"]
)
def test_get_file_ignores_invalid_or_multiple_ranges(api, url, header):
    response = api.http.get(url, headers={"Range": header})
    assert (response.status_code, response.content) == (200, DATA)
    assert response.headers["accept-ranges"] == "bytes"


@pytest.mark.parametrize("header", ["bytes=1000000-", "bytes=-0"])
def test_get_file_refuses_range_outside_file(api, url, header):
    response = api.http.get(url, headers={"Range": header})
    get_problem(response, 416, "range_not_satisfiable")
    assert response.headers["content-range"] == "bytes */1000000"


def test_get_file_applies_range_only_if_etag_matches(api, url):
    for etag, status in (api.http.head(url).headers["etag"], 206), ('"other"', 200):
        response = api.http.get(url, headers={"Range": "bytes=0-9", "If-Range": etag})
        assert response.status_code == status


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 20), st.integers(0, 20), st.integers(0, 20))
def test_parse_range_agrees_with_slicing(first, length, size):
    expected = range(size)[first : first + length + 1]
    if expected:
        assert range(*parse_range(f"bytes={first}-{first + length}", size)) == expected
    else:
        with pytest.raises(ApiError):
            parse_range(f"bytes={first}-{first + length}", size)
