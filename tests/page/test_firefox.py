"""A smoke test in a stock Firefox, driven by WebDriver BiDi. Playwright needs a patched build."""

import base64
import json
import re

import pytest
from websockets.sync.client import connect

from tests.page.editor import API_KEY, GREEN, GREY, PHOTO, READ_IMAGE_SCRIPT, get_mean_colour
from tests.support.images import encode_image, read_pixels
from tests.support.processes import TIMEOUT_SECONDS, Process, wait_until
from tests.support.skips import require_program

# These turn off the browser's own network requests.
PREFERENCES = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.newtabpage.enabled": False,
    "browser.region.network.url": "",
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "toolkit.telemetry.enabled": False,
}


class Firefox:
    """One tab of a BiDi session."""

    def __init__(self, connection):
        self._connection = connection
        self.send("session.new", capabilities={})
        self.context = self.send("browsingContext.create", type="tab")["context"]
        viewport = {"width": 1280, "height": 800}
        self.send("browsingContext.setViewport", context=self.context, viewport=viewport)

    def send(self, method, **params):
        self._connection.send(json.dumps({"id": 1, "method": method, "params": params}))
        response = json.loads(self._connection.recv(TIMEOUT_SECONDS))
        assert response["type"] == "success", response
        return response["result"]

    def navigate(self, url):
        self.send("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def evaluate(self, expression):
        target = {"context": self.context}
        reply = self.send(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )
        assert reply["type"] == "success", reply
        return reply["result"]

    def wait_for_element(self, selector):
        """Return a reference to the first element that matches `selector`."""
        expression = f"document.querySelector({json.dumps(selector)})"
        return {"sharedId": wait_until(lambda: self.evaluate(expression).get("sharedId"))}

    def click(self, selector, x=0, y=0):
        """Click at an offset, in CSS pixels, from the element's centre."""
        origin = {"type": "element", "element": self.wait_for_element(selector)}
        actions = [
            {"type": "pointerMove", "origin": origin, "x": x, "y": y},
            {"type": "pointerDown", "button": 0},
            {"type": "pointerUp", "button": 0},
        ]
        source = {"type": "pointer", "id": "mouse", "actions": actions}
        self.send("input.performActions", context=self.context, actions=[source])


@pytest.fixture
def firefox(tmp_path):
    program = require_program("firefox-esr", "apt-get install firefox-esr")
    lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in PREFERENCES.items())
    (tmp_path / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--profile", tmp_path, "--remote-debugging-port", 0]
    process = Process(command, tmp_path / "firefox.log", HOME=tmp_path)
    try:
        url = process.wait_until(lambda: re.search(r"ws://\S+", process.log.read_text()))[0]
        with connect(f"{url}/session", proxy=None, max_size=None) as connection:
            yield Firefox(connection)
    finally:
        process.stop()


def test_firefox_recolours_a_photo_and_restores_it_after_a_reload(firefox, server, tmp_path):
    path = tmp_path / "room.png"
    path.write_bytes(encode_image(PHOTO))
    firefox.navigate(server.url)
    firefox.wait_for_element("#key-dialog[open]")
    firefox.evaluate(f"document.getElementById('key').value = '{API_KEY}'")
    firefox.click("#key-dialog button")
    file_input = firefox.wait_for_element("[type=file]")
    firefox.send("input.setFiles", context=firefox.context, element=file_input, files=[str(path)])
    firefox.click("#main-image img", x=-200, y=150)  # The green surface.
    firefox.wait_for_element("#selection:not([hidden])")
    firefox.click("[title=Red] input")
    firefox.wait_for_element("#viewport[aria-busy=false] #selection[hidden]")

    firefox.navigate(server.url)
    firefox.wait_for_element("#main-image img")
    expression = f"({READ_IMAGE_SCRIPT})(document.querySelector('#main-image img'))"
    preview = read_pixels(base64.b64decode(firefox.evaluate(expression)["value"]))
    assert get_mean_colour(preview, GREEN).argmax() == 0
    assert get_mean_colour(preview, GREY) == pytest.approx(get_mean_colour(PHOTO, GREY), abs=8)
