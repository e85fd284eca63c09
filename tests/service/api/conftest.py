"""These tests share one cluster. Those that need other settings start another API in it."""

import pytest

from tests.support.servers import Cluster


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """With one worker, which runs only stub jobs."""
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.stub_worker = cluster.start_worker()
        yield cluster


@pytest.fixture(scope="session")
def api(cluster):
    keys = "ours, theirs, lister"
    api = cluster.start_api(api_keys=keys, max_upload_mb=1, max_megapixels=1, max_queued=4)
    api.wait_until_ready()
    return api


@pytest.fixture(scope="session")
def keyless(cluster):
    return cluster.start_api()
