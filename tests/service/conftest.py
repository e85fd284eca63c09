from tests.support.service_fixtures import (  # noqa: F401
    api,
    barrier,
    cluster,
    dictionary_file,
    face_set,
    server,
)
