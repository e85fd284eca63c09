"""A page object for the editor, and the photos that its tests open."""

import base64
from pathlib import Path

import numpy as np
from playwright.sync_api import expect

from tests.support.images import create_photo, encode_image, read_pixels
from tests.support.processes import wait_until

API_KEY = "sesame"
WIDTH, HEIGHT = 128, 96
PHOTO = create_photo(WIDTH, HEIGHT, lamp=0.1)
SECOND_PHOTO = create_photo(WIDTH, HEIGHT, lamp=0.9, power=0.4)
# The centre of each of the photo's four surfaces, as x, y.
GREY, RED, GREEN, BLUE = (32, 24), (96, 24), (32, 72), (96, 72)
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 720}, "has_touch": True, "is_mobile": True}

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
READ_IMAGE_SCRIPT = """image => {
    const {naturalWidth: width, naturalHeight: height} = image;
    const canvas = Object.assign(document.createElement("canvas"), {width, height});
    canvas.getContext("2d").drawImage(image, 0, 0);
    return canvas.toDataURL().split(",")[1];
}"""
_SEND_FILES_SCRIPT = """([type, files]) => {
    const data = new DataTransfer();
    for (const [name, text] of files) data.items.add(new File([Uint8Array.fromBase64(text)], name));
    const options = {dataTransfer: data, clipboardData: data, bubbles: true};
    const event = new (type === "drop" ? DragEvent : ClipboardEvent)(type, options);
    document.getElementById("viewport").dispatchEvent(event);
}"""


def get_mean_colour(image, point, radius=8):
    x, y = point
    return image[y - radius : y + radius, x - radius : x + radius, :3].mean(axis=(0, 1))


def compute_mean_error(first, second):
    return np.abs(first[..., :3].astype(float) - second[..., :3]).mean()


class Editor:
    """Drives one tab through the roles and labels that a user sees."""

    def __init__(self, page):
        self.page = page
        self.viewport = page.get_by_role("application")
        self.alert = page.get_by_role("alert")

    def get_button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def get_slider(self, name):
        return self.page.get_by_role("slider", name=name, exact=True)

    def press_button(self, name):
        self.get_button(name).click()

    def check_radio(self, name):
        self.page.get_by_role("radio", name=name, exact=True).click()

    def choose_file(self, button_name, file_name, data):
        with self.page.expect_file_chooser() as chooser:
            self.press_button(button_name)
        chooser.value.set_files({"name": file_name, "mimeType": "image/png", "buffer": data})

    def send_files(self, event_type, photos):
        """Dispatch a "drop" or "paste" event with `photos`, which maps file names to arrays."""
        files = [[name, base64.b64encode(encode_image(p)).decode()] for name, p in photos.items()]
        self.page.evaluate(_SEND_FILES_SCRIPT, [event_type, files])

    def open_photo(self, name="room.png", data=None):
        is_editing = self.viewport.is_visible()
        self.choose_file(
            "Open" if is_editing else "Choose a photo", name, data or encode_image(PHOTO)
        )
        self.wait_for_photo(name)

    def wait_for_photo(self, name):
        expect(self.page).to_have_title(f"{name} – unshade")
        self.wait_until_idle()

    def wait_until_idle(self):
        expect(self.viewport).to_have_attribute("aria-busy", "false")

    def read_preview(self, selector="#main-image img"):
        """Return the RGBA pixels of the displayed image, once it is up to date."""
        self.wait_until_idle()
        assert not self.page.locator(".notice.error").all_inner_texts()
        return read_pixels(
            base64.b64decode(self.page.locator(selector).evaluate(READ_IMAGE_SCRIPT))
        )

    def get_photo_box(self):
        return self.page.locator("#main-image").bounding_box()

    def to_screen(self, point):
        """Return the window coordinates of a pixel's centre, for a photo of WIDTH × HEIGHT."""
        box = self.get_photo_box()
        x, y = (point[0] + 0.5) / WIDTH, (point[1] + 0.5) / HEIGHT
        return box["x"] + x * box["width"], box["y"] + y * box["height"]

    def click_photo(self, point):
        self.page.mouse.click(*self.to_screen(point))

    def drag_on_photo(self, start, end):
        self.page.mouse.move(*self.to_screen(start))
        self.page.mouse.down()
        self.page.mouse.move(*self.to_screen(end), steps=6)
        self.page.mouse.up()

    def recolour(self, point, colour_name):
        self.press_button("Recolour")
        self.click_photo(point)
        self.check_radio(colour_name)

    def set_adjustment(self, tool_name, amount):
        self.press_button(tool_name)
        self.get_slider("Amount").fill(str(amount))

    def download(self, file_format="png8", view=None):
        """Return the name and the path of the downloaded file."""
        self.press_button("Download")
        dialog = self.page.get_by_role("dialog")
        if view:
            dialog.get_by_label("Image").select_option(view)
        if file_format:
            dialog.get_by_label("Format").select_option(file_format)
        with self.page.expect_download() as download:
            dialog.get_by_role("button", name="Download").click()
        return download.value.suggested_filename, Path(download.value.path())

    def download_pixels(self):
        return read_pixels(self.download()[1])


class RequestGate:
    """Holds the requests that match `pattern` until `release` is called."""

    def __init__(self, page, pattern):
        self._page, self.routes = page, []
        self._is_open = False
        page.route(pattern, self._handle_route)

    def _handle_route(self, route):
        if self._is_open:
            route.continue_()
        else:
            self.routes.append(route)

    def wait_for_request(self):
        # Playwright calls route handlers only during its own calls.
        wait_until(lambda: self._page.evaluate("true") and self.routes)

    def open(self):
        """Pass later requests, and keep holding the earlier ones."""
        self._is_open = True

    def release(self):
        self.open()
        for route in self.routes:
            route.continue_()
