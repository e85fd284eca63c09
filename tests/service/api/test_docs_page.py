"""/docs in a browser, behind a proxy that serves the API below a path prefix."""

from playwright.sync_api import sync_playwright

from tests.support.processes import TIMEOUT_SECONDS
from tests.support.skips import require_program


def test_docs_page_works_behind_prefix_and_sends_no_example_values(keyless):
    program, prefix = require_program("chromium", "apt-get install chromium"), f"{keyless.url}/a/b"
    unprefixed_urls, bodies = [], []

    def strip_prefix(route):
        url = route.request.url
        if not url.startswith(prefix):
            unprefixed_urls.append(url)
            route.abort()
            return
        if route.request.method == "POST":
            bodies.append(route.request.post_data)
        route.continue_(url=keyless.url + url.removeprefix(prefix))

    with sync_playwright() as playwright:
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        page = playwright.chromium.launch(executable_path=program, args=flags).new_page()
        page.set_default_timeout(TIMEOUT_SECONDS * 1000)
        page.route("**/*", strip_prefix)
        page.goto(f"{prefix}/docs#/Submit/submit_relight")
        operation = page.locator("#operations-Submit-submit_relight")
        operation.get_by_role("button", name="Try it out").click()
        operation.get_by_label("Request content type").select_option("multipart/form-data")
        operation.locator("[data-property-name=reflectance_from] input").fill("a" * 32)
        with page.expect_response(lambda response: response.request.method == "POST") as sent:
            operation.get_by_role("button", name="Execute").click()
        assert sent.value.json()["code"] == "job_not_found", sent.value.json()

    assert unprefixed_urls == []
    for name in "colour", "light_colour", "shading_from", "max_size":
        assert f'name="{name}"\r\n\r\n\r\n' in bodies[0] or f'name="{name}"' not in bodies[0]
