import threading

import pytest

from tests.support.calls import get_problem, submit_stub_job, wait_until_stage
from tests.support.processes import TIMEOUT_SECONDS, wait_until
from tests.support.webhooks import SECRET, WebhookReceiver
from unshade_service.backend.addresses import is_allowed_url


@pytest.fixture(scope="module")
def receivers():
    with WebhookReceiver() as first, WebhookReceiver() as second:
        yield first, second


@pytest.fixture
def receiver(receivers):
    receivers[0].requests, receivers[0].choose_status = [], lambda job: 204
    return receivers[0]


@pytest.fixture(scope="module")
def sender(cluster, receivers):
    hosts = ",".join(receiver.host for receiver in receivers)
    server = cluster.start_api(webhook_hosts=hosts, webhook_secret=SECRET)
    yield server
    server.kill()


def wait_until_outbox_empty(sender):
    wait_until(lambda: sender.get_metric("unshade_pending_callbacks") == 0)


def test_callback_posts_signed_job_for_every_final_status(sender, receiver, barrier):
    job_ids = [
        submit_stub_job(sender, callback_url=receiver.url, **fields)
        for fields in ({}, {"action": "raise input error"}, {"barrier": barrier})
    ]
    wait_until_stage(sender, job_ids[2])
    sender.http.post(f"/v1/jobs/{job_ids[2]}/cancel")
    wait_until_outbox_empty(sender)
    jobs = [sender.get_job(job_id) for job_id in job_ids]
    assert [job["status"] for job in jobs] == ["succeeded", "failed", "canceled"]
    assert receiver.get_delivered_jobs() == dict(zip(job_ids, jobs, strict=True))
    assert len({message_id for _, message_id, _, _ in receiver.requests}) == 3


def test_callback_is_retried_across_restart_and_deletion_without_redirects(sender, receiver):
    receiver.choose_status = lambda job: 307
    job_id = submit_stub_job(sender, callback_url=receiver.url + "?token=private")
    wait_until(lambda: "status 307" in sender.log.read_text())
    assert sender.http.delete(f"/v1/jobs/{job_id}").status_code == 204
    sender.kill()
    receiver.choose_status = lambda job: 204
    sender.start()
    wait_until_outbox_empty(sender)
    assert receiver.get_delivered_jobs()[job_id]["status"] == "succeeded"
    assert len(receiver.requests) > 1
    assert len({request[:2] for request in receiver.requests}) == 1  # one path and one webhook-id
    assert "private" not in sender.log.read_text()


def test_blocked_receiver_delays_neither_workers_nor_other_receivers(sender, receiver, receivers):
    unblocked = threading.Event()
    receivers[1].choose_status = lambda job: unblocked.wait(TIMEOUT_SECONDS) and 204
    blocked_ids = {submit_stub_job(sender, callback_url=receivers[1].url) for _ in range(20)}
    job_id = submit_stub_job(sender, callback_url=receiver.url)
    wait_until(lambda: job_id in receiver.get_delivered_jobs())
    assert not receivers[1].requests
    unblocked.set()
    wait_until(lambda: receivers[1].get_delivered_jobs().keys() == blocked_ids)


def test_callback_url_is_refused_unless_host_is_listed(sender, api, receiver):
    for server, url in (
        (api, receiver.url),
        (sender, receiver.url.replace("127.0.0.1", "localhost")),
    ):
        response = server.http.post("/v1/stubs", json={"callback_url": url})
        assert "UNSHADE_WEBHOOK_HOSTS" in get_problem(response, 422, "callback_not_allowed")


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://hooks.example/a?b", True),
        ("HTTP://Hooks.Example:8080", True),
        ("https://fixed.example/", True),
        ("http://[::1]:9/", True),
        ("http://fixed.example/", False),
        ("https://hooks.example.other.example/", False),
        ("https://sub.hooks.example/", False),
        ("https://hooks.example@other.example/", False),
        ("https://user:password@hooks.example/", False),
        ("https://hooks.example:99999/", False),
        ("https://hooks.example/\r\nHost: other", False),
        ("ftp://hooks.example/", False),
        ("hooks.example", False),
    ],
)
def test_is_allowed_url_matches_host_and_port_exactly(url, expected):
    assert is_allowed_url(url, ["hooks.example", "fixed.example:443", "[::1]"]) == expected
