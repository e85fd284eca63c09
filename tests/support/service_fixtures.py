"""Fixtures that the conftest.py of the service, worker and client tests import."""

import pytest

from tests.support.servers import Cluster, run_server

API_KEY = "sesame"


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path, lease_seconds=2) as cluster:
        yield cluster


@pytest.fixture
def api(cluster):
    return cluster.start_api()


@pytest.fixture
def barrier(tmp_path):
    """A stub job that names this path blocks until the test creates it or ends."""
    yield tmp_path / "barrier"
    (tmp_path / "barrier").touch()


@pytest.fixture(scope="session")
def face_set():
    from unshade.faces.synthetic import render_faces

    return render_faces(subjects=3)


@pytest.fixture(scope="session")
def dictionary_file(tmp_path_factory, face_set):
    from unshade.faces import train

    path = tmp_path_factory.mktemp("faces") / "faces.safetensors"
    train(face_set).save(path)
    return path


@pytest.fixture(scope="session")
def server(tmp_path_factory, dictionary_file):
    """`unshade serve`, with the real worker."""
    directory = tmp_path_factory.mktemp("serve")
    with run_server(directory, api_keys=API_KEY, face_dictionary=dictionary_file) as server:
        yield server
