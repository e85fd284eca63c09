"""Zoom, pan, the wipe, and input by touch and keyboard."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.page.editor import (
    BLUE,
    GREEN,
    GREY,
    HEIGHT,
    PHONE,
    PHOTO,
    RED,
    WIDTH,
    compute_mean_error,
    get_mean_colour,
)
from tests.support.images import create_photo, encode_image, read_pixels


def read_screen(editor):
    """Return what the window shows at the centre of each photo pixel."""
    editor.wait_until_idle()
    screen = read_pixels(editor.page.screenshot(clip=editor.get_photo_box()))
    rows = ((np.arange(HEIGHT) + 0.5) * screen.shape[0] / HEIGHT).astype(int)
    columns = ((np.arange(WIDTH) + 0.5) * screen.shape[1] / WIDTH).astype(int)
    return screen[rows][:, columns]


def perform_touch_gesture(page, *frames):
    """Touch the window at each frame's positions in turn, then release."""
    session = page.context.new_cdp_session(page)
    for index, positions in enumerate([*frames, []]):
        event_type = "touchEnd" if not positions else "touchMove" if index else "touchStart"
        points = [{"x": x, "y": y, "id": id} for id, (x, y) in enumerate(positions)]
        session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": points})
        page.evaluate("new Promise(requestAnimationFrame)")


def test_zoom_to_100_percent_loads_the_full_size_and_pans(create_editor):
    editor = create_editor()
    editor.open_photo("wide.png", encode_image(create_photo(2400, 120)))
    image = editor.page.locator("#main-image img")
    expect(image).to_have_js_property("naturalWidth", 1024)

    editor.press_button("1:1, zoom to 100%")
    expect(image).to_have_js_property("naturalWidth", 2400)
    box = editor.get_photo_box()
    assert box["width"] == 2400
    editor.page.mouse.move(600, box["y"] + 60)
    editor.page.mouse.down()
    editor.page.mouse.move(450, box["y"] + 60, steps=3)
    editor.page.mouse.up()
    assert editor.get_photo_box()["x"] == pytest.approx(box["x"] - 150, abs=1)
    expect(editor.page.locator(".handle")).to_have_count(0)

    editor.press_button("Zoom to fit")
    assert editor.get_photo_box()["width"] < editor.viewport.bounding_box()["width"]


def test_wheel_zooms_about_the_pointer_and_clicks_stay_accurate(editor, render_reference):
    editor.press_button("Zoom in")
    position, zoom_level = editor.to_screen((70, 52)), editor.page.locator("#zoom-level")
    previous_zoom = zoom_level.inner_text()
    editor.page.mouse.move(*position)
    editor.page.mouse.wheel(0, -100)
    expect(zoom_level).not_to_have_text(previous_zoom)
    assert editor.to_screen((70, 52)) == pytest.approx(position, abs=2)
    editor.click_photo((70, 52))
    editor.check_radio("Red")
    expected = render_reference(points=[(70, 52)], colour="#b3262a")
    assert np.array_equal(editor.download_pixels(), expected)


def test_wipe_shows_the_original_on_the_left_and_keeps_its_position(editor):
    editor.press_button("Compare")
    editor.set_adjustment("Remove shadows", 1)
    edited, screen = editor.read_preview(), read_screen(editor)
    for point, expected in [(GREY, PHOTO), (GREEN, PHOTO), (RED, edited), (BLUE, edited)]:
        assert get_mean_colour(screen, point) == pytest.approx(
            get_mean_colour(expected, point), abs=3
        )
    assert np.abs(get_mean_colour(edited, RED) - get_mean_colour(PHOTO, RED)).max() > 10

    wipe = editor.get_slider("Before and after")
    wipe.hover()
    editor.page.mouse.down()
    editor.page.mouse.move(*editor.to_screen((120, 48)))
    editor.page.mouse.up()
    wipe.press("ArrowLeft")
    position = wipe.get_attribute("aria-valuenow")
    editor.get_slider("Amount").fill("0.9")
    assert get_mean_colour(read_screen(editor), RED) == pytest.approx(
        get_mean_colour(PHOTO, RED), abs=3
    )
    assert wipe.get_attribute("aria-valuenow") == position


def test_touch_taps_drags_and_pinches(create_editor):
    editor = create_editor(**PHONE)
    editor.open_photo()
    page = editor.page
    page.touchscreen.tap(*editor.to_screen(GREEN))
    page.get_by_role("radio", name="Red").tap()
    assert get_mean_colour(editor.read_preview(), GREEN).argmax() == 0

    editor.get_button("Relight").tap()
    perform_touch_gesture(page, [editor.to_screen(GREY)], [editor.to_screen(BLUE)])
    handle = page.locator(".handle").bounding_box()
    centre = handle["x"] + handle["width"] / 2, handle["y"] + handle["height"] / 2
    assert centre == pytest.approx(editor.to_screen(BLUE), abs=4)

    relit, width = editor.read_preview(), editor.get_photo_box()["width"]
    x, y = editor.to_screen((64, 30))
    perform_touch_gesture(page, *([(x - span, y), (x + span, y)] for span in (40, 60, 80)))
    assert editor.get_photo_box()["width"] == pytest.approx(2 * width, rel=0.02)
    assert np.array_equal(editor.read_preview(), relit)


@pytest.mark.parametrize("size", [(390, 720), (320, 568), (720, 390)], ids=str)
def test_phone_layout_keeps_the_photo_in_view_beside_every_control(create_editor, size):
    width, height = size
    editor = create_editor(**PHONE | {"viewport": {"width": width, "height": height}})
    editor.open_photo()
    editor.press_button("Relight")
    editor.press_button("Add a light")
    for slider in editor.page.get_by_role("slider").all():
        slider.scroll_into_view_if_needed()
        expect(slider).to_be_in_viewport(ratio=0.9)
        expect(editor.page.locator("#main-image")).to_be_in_viewport(ratio=1)
    expect(editor.get_button("Download")).to_be_in_viewport(ratio=1)
    assert editor.get_photo_box()["width"] >= 0.4 * width
    assert editor.page.evaluate("document.documentElement.scrollWidth") <= width


def test_keyboard_alone_selects_recolours_draws_and_downloads(editor):
    page, keyboard = editor.page, editor.page.keyboard

    def press_keys(*keys):
        for key in keys:
            keyboard.press(key)

    def tab_to(locator, key="Tab"):
        for _ in range(30):
            if locator.evaluate("element => element === document.activeElement"):
                return
            keyboard.press(key)
        pytest.fail(f"{key} does not reach {locator}")

    expect(editor.viewport).to_be_focused()
    press_keys(*["ArrowLeft", "ArrowDown"] * 6, "Enter")
    expect(page.locator("#announcement")).to_contain_text("of the photo is selected")
    tab_to(page.get_by_role("radio", name="White"))
    press_keys(*["ArrowRight"] * 4)
    preview = editor.read_preview()
    assert get_mean_colour(preview, GREEN).argmax() == 0
    assert compute_mean_error(preview[:40], PHOTO[:40]) < 3

    tab_to(editor.get_button("Correct"), "Shift+Tab")
    press_keys("Enter", "Tab", "Enter", "ArrowRight", "Escape", "Enter", "ArrowUp", "Enter", "1")
    expect(page.locator("#strokes .same_reflectance")).to_have_count(1)
    assert editor.get_photo_box()["width"] == WIDTH

    with page.expect_download() as download:
        press_keys("Control+s", "Enter")
    assert download.value.suggested_filename == "room-recoloured-b3262a.jpg"
