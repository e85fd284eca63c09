"""One real server that needs a key, and one Chromium, for all of the editor's tests."""

import json

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.page.editor import API_KEY, CHROMIUM_FLAGS, DESKTOP, PHOTO, Editor
from tests.support.images import encode_image, read_pixels
from tests.support.processes import TIMEOUT_SECONDS
from tests.support.servers import WAIT, run_server
from tests.support.skips import require_program


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with run_server(tmp_path_factory.mktemp("page"), api_keys=API_KEY) as server:
        yield server


@pytest.fixture(scope="package")
def browser():
    program = require_program("chromium", "apt-get install chromium")
    expect.set_options(timeout=TIMEOUT_SECONDS * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=CHROMIUM_FLAGS)


@pytest.fixture
def create_editor(browser, server):
    """Return a factory of editors. Script errors and requests to other hosts fail the test."""
    contexts, errors, urls = [], [], []

    def record_policy_violation(message):
        if "Content Security Policy" in message.text:
            errors.append(message.text)

    def create(key=API_KEY, **context_options):
        context = browser.new_context(**(DESKTOP | context_options))
        contexts.append(context)
        context.set_default_timeout(TIMEOUT_SECONDS * 1000)
        context.on("weberror", lambda error: errors.append(error.error))
        context.on("console", record_policy_violation)
        context.on("request", lambda request: urls.append(request.url.removeprefix("blob:")))
        if key:
            # about:blank has no host, and no storage.
            context.add_init_script(f"location.host && (sessionStorage['unshade-key'] = '{key}')")
        page = context.new_page()
        page.goto(server.url)
        return Editor(page)

    yield create
    for context in contexts:
        context.close()
    assert not errors
    assert not [url for url in urls if not url.startswith(server.url)]


@pytest.fixture
def editor(create_editor):
    """A desktop editor with PHOTO open."""
    editor = create_editor()
    editor.open_photo()
    return editor


@pytest.fixture(scope="package")
def render_reference(server):
    """Return a function that edits PHOTO through the API directly, with top-level fields."""
    files = {"image": encode_image(PHOTO)}
    source = server.http.post("/v1/decompositions", files=files, headers=WAIT).json()

    def render(**fields):
        fields |= {"reflectance_from": source["id"], "format": "png8"}
        job = server.http.post("/v1/relights", json=fields, headers=WAIT).json()
        assert job["status"] == "succeeded", json.dumps(job)
        return read_pixels(server.download_file(job, "image"))

    return render
