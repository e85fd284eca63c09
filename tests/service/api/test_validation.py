"""Bad requests are refused at once, with the cause, and leave nothing behind."""

# ruff: noqa: E501 (one case a line)

import json
import socket

import pytest

from tests.support.calls import create_png, get_problem, submit_stub_job

IMAGE = {"image": create_png()}
BOUNDARY = {"Content-Type": "multipart/form-data; boundary=b"}
FILE_START = b'--b\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'
JSON = {"Content-Type": "application/json"}
NO_JOB = "0" * 32

CASES = [
    ("decompositions", {}, 422, "invalid_request", "'image' is missing"),
    ("decompositions", {"data": {"image": "a.png"}}, 422, "invalid_request", "must be a file"),
    ("decompositions", {"files": {"photo": create_png()}}, 422, "invalid_request", "image, mask"),
    ("decompositions", {"files": [("image", create_png())] * 2}, 422, "invalid_request", "twice"),
    ("decompositions", {"files": {"image": b""}}, 422, "invalid_image", "empty"),
    ("decompositions", {"files": {"image": b"words"}}, 422, "invalid_image", "image:"),
    ("decompositions", {"files": IMAGE | {"mask": b"words"}}, 422, "invalid_image", "mask:"),
    ("decompositions", {"files": IMAGE | {"mask": create_png(32, 48)}}, 422, "invalid_input", "32×48"),
    ("decompositions", {"files": {"image": create_png(1100, 1000)}}, 413, "too_large", "1100×1000"),
    ("decompositions", {"files": {"image": bytes(1_000_001)}}, 413, "too_large", "1 MB"),
    ("decompositions", {"content": FILE_START[3:], "headers": BOUNDARY}, 400, "malformed_request", ""),
    ("relights", {"content": create_png(), "headers": {"Content-Type": "image/png"}}, 415, "unsupported_media_type", "-F"),
    ("relights", {"content": b"{", "headers": JSON}, 422, "invalid_request", "JSON"),
    ("relights", {"content": b"[" * 100_000, "headers": JSON}, 422, "invalid_request", "JSON"),
    ("relights", {"content": b" " * 8_000_001, "headers": JSON}, 413, "too_large", "8 MB"),
    ("relights", {"content": b"[" * 1_000_001, "headers": JSON}, 413, "too_large", "1 MB"),
    ("relights", {"data": {'{"a": 1}': ""}}, 422, "invalid_request", "Content-Type"),
    ("relights", {"json": {"reflectance_from": "../x"}}, 422, "invalid_request", "reflectance_from"),
    ("relights", {"json": {"reflectance_from": NO_JOB}}, 404, "job_not_found", NO_JOB),
    ("faces/analyses", {"files": IMAGE}, 404, "not_found", "/docs"),
    (f"jobs/{NO_JOB}", {}, 405, "method_not_allowed", "POST"),
]  # fmt: skip

FIELD_CASES = [
    ("decompositions", {"modle": "default"}, "invalid_request", "modle"),
    ("decompositions", {"max_size": "0"}, "invalid_request", "max_size"),
    ("decompositions", {"model": "/weights.safetensors"}, "unknown_model", "default"),
    ("decompositions", {"model": "zhou2015"}, "unknown_model", "default"),
    ("comparisons", {"pairs": "[[[1, 2], [3]]]"}, "invalid_request", "pairs.0.1"),
    ("comparisons", {"pairs": "[[[1, 2], [48, 3]]]"}, "invalid_input", "[48, 3] is outside"),
    ("decompositions", {"max_size": "9" * 400}, "invalid_request", "max_size"),
    ("orderings", {"points": "[[NaN, 1]]"}, "invalid_request", "finite"),
    ("orderings", {"points": "[[1, 1"}, "invalid_request", "points"),
    ("orderings", {"points": "[" * 100_000}, "invalid_request", "points"),
    ("orderings", {"points": str([[1, 1]] * 2001)}, "invalid_request", "2000"),
]
CASES += [
    (path, {"files": IMAGE, "data": data}, 422, code, expected_text)
    for path, data, code, expected_text in FIELD_CASES
]


@pytest.mark.parametrize(("path", "call", "status", "code", "expected_text"), CASES)
def test_submit_refuses_invalid_request_and_stores_nothing(
    api, cluster, path, call, status, code, expected_text
):
    before = set(cluster.jobs_directory.glob("*/input"))
    assert expected_text in get_problem(api.http.post(f"/v1/{path}", **call), status, code)
    assert set(cluster.jobs_directory.glob("*/input")) == before


def test_relight_requires_succeeded_decomposition(api, barrier):
    def relight(job_id):
        response = api.http.post("/v1/relights", json={"reflectance_from": job_id})
        return get_problem(response, 409, "source_unusable")

    assert "is a stub" in relight(submit_stub_job(api, barrier=barrier))
    job_id = api.http.post("/v1/decompositions", files=IMAGE).json()["id"]
    assert "still queued" in relight(job_id)
    api.http.post(f"/v1/jobs/{job_id}/cancel")
    assert "canceled" in relight(job_id)


def encode_chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


@pytest.mark.parametrize(
    ("key", "framing", "body", "status"),
    [
        ("ours", "Content-Length: 5000000000", b"", 413),
        ("ours", "Transfer-Encoding: chunked", encode_chunk(FILE_START + bytes(1_100_000)), 413),
        ("wrong", "Transfer-Encoding: chunked", encode_chunk(FILE_START), 401),
    ],
    ids=["announced", "chunked", "no key"],
)
def test_refusal_precedes_end_of_body(api, key, framing, body, status):
    head = (
        f"POST /v1/decompositions HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key}\r\n"
        f"Content-Type: {BOUNDARY['Content-Type']}\r\n{framing}\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", api.http.base_url.port), timeout=60) as connection:
        connection.sendall(head.encode() + body)
        assert connection.recv(12) == b"HTTP/1.1 %d" % status


@pytest.mark.parametrize("encoding", [None, "utf-8-sig", "utf-16"])
def test_submit_accepts_ten_thousand_indented_pairs(api, barrier, encoding):
    submit_stub_job(api, barrier=barrier)
    pairs = [[[10 / 3, 20 / 3], [40 / 3, 50 / 3]]] * 10_000
    text = json.dumps(pairs, indent=4).replace("\n", "\r\n")
    assert len(text) > 1.5e6
    files = IMAGE | {"pairs": ("pairs.json", text.encode(encoding)) if encoding else (None, text)}
    response = api.http.post("/v1/comparisons", files=files)
    assert response.json()["options"]["pairs"] == pairs
    api.http.delete(response.headers["location"])


@pytest.mark.parametrize("points", [[[1, 2]], [[1, 2], [3, 4]]])
def test_submit_accepts_list_as_one_part_per_item(api, points):
    data = {"points": [json.dumps(point) for point in points]}
    response = api.http.post("/v1/orderings", files=IMAGE, data=data)
    assert response.json()["options"]["points"] == points
    api.http.delete(response.headers["location"])
