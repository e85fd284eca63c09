"""Each tool, from the user's input to the pixels that the server returns."""

import numpy as np
from playwright.sync_api import expect

from tests.page.editor import (
    BLUE,
    GREEN,
    GREY,
    PHOTO,
    RED,
    SECOND_PHOTO,
    compute_mean_error,
    get_mean_colour,
)
from tests.support.images import create_photo, encode_image


def list_changed_surfaces(image):
    """Return the centres of the surfaces whose colour differs from PHOTO's."""
    return [
        point
        for point in (GREY, RED, GREEN, BLUE)
        if np.abs(get_mean_colour(image, point) - get_mean_colour(PHOTO, point)).max() > 8
    ]


def test_recolour_shows_the_selection_and_paints_only_it(editor):
    editor.click_photo(GREEN)
    editor.wait_until_idle()
    shade_alpha = editor.page.locator("#selection-shade").evaluate(
        "(c, points) => points.map(p => c.getContext('2d').getImageData(...p, 1, 1).data[3])",
        [GREEN, GREY],
    )
    assert shade_alpha[0] < 30 and shade_alpha[1] > 225
    expect(editor.page.locator("#selection")).to_be_visible()

    editor.check_radio("Red")
    preview = editor.read_preview()
    assert list_changed_surfaces(preview) == [GREEN]
    red, green, _ = get_mean_colour(preview, GREEN)
    assert red > 2 * green
    expect(editor.page.locator("#selection")).to_be_hidden()


def test_recolour_clicks_add_exclude_and_remove_points(editor, render_reference):
    editor.recolour(GREEN, "Mustard")
    editor.click_photo(BLUE)
    assert list_changed_surfaces(editor.read_preview()) == [GREEN, BLUE]
    editor.click_photo(GREEN)  # On its handle.
    assert list_changed_surfaces(editor.read_preview()) == [BLUE]

    editor.check_radio("Remove")
    editor.click_photo(RED)
    editor.page.get_by_label("Hex code").fill("FF8800")
    expected = render_reference(points=[BLUE], exclude_points=[RED], colour="#ff8800")
    assert np.array_equal(editor.download_pixels(), expected)


def test_retexture_uses_a_different_swatch_for_each_surface(editor):
    editor.press_button("Retexture")
    editor.click_photo(GREY)
    editor.check_radio("Ceramic")
    editor.press_button("Retexture another surface")
    editor.click_photo(GREEN)
    magenta = np.full((16, 16, 3), [220, 30, 220], np.uint8)
    editor.choose_file("Use my own material", "magenta.png", encode_image(magenta))
    expect(editor.get_slider("Size")).to_be_visible()
    preview = editor.read_preview()
    assert list_changed_surfaces(preview) == [GREY, GREEN]
    assert get_mean_colour(preview, GREY).argmax() == 1
    assert get_mean_colour(preview, GREEN).argmin() == 1


def test_relight_light_follows_the_drag_and_is_one_undo_step(editor, render_reference):
    editor.press_button("Relight")
    editor.drag_on_photo(GREEN, RED)
    light = {"intensity": 0.8, "softness": 0.4}
    expected = render_reference(lights=[light | {"azimuth": 40, "elevation": 40}], ambient=0.4)
    assert np.array_equal(editor.download_pixels(), expected)

    editor.check_radio("Lamp")
    editor.drag_on_photo(RED, BLUE)
    editor.press_button("Add a light")
    lights = [
        light | {"x": BLUE[0], "y": BLUE[1], "distance": 0.5},
        light | {"azimuth": 40, "elevation": 40},
    ]
    assert np.array_equal(editor.download_pixels(), render_reference(lights=lights, ambient=0.4))

    for _ in range(4):
        editor.press_button("Undo")
    assert compute_mean_error(editor.read_preview(), PHOTO) < 2
    expect(editor.get_button("Undo")).to_be_disabled()


def test_light_transfer_takes_the_light_and_resets_strength_for_a_new_photo(editor):
    editor.press_button("Relight")
    editor.check_radio("From a photo")
    editor.choose_file("Choose a second photo", "tall.png", encode_image(create_photo(48, 64)))
    expect(editor.alert).to_contain_text("second photo")
    editor.get_slider("Strength").fill("0")

    editor.choose_file("Choose a second photo", "dusk.png", encode_image(SECOND_PHOTO))
    expect(editor.get_slider("Strength")).to_have_value("1")
    error = compute_mean_error(editor.read_preview(), SECOND_PHOTO)
    assert error < compute_mean_error(PHOTO, SECOND_PHOTO) / 3
    editor.get_slider("Strength").press("Home")
    assert compute_mean_error(editor.read_preview(), PHOTO) < 2


def test_adjustments_stack_in_order(editor, render_reference):
    edits = []
    for tool_name, preset, edit in [
        ("White balance", "Neutral", {"white_balance": 1}),
        ("Highlights", "Boost", {"specular": 2}),
        ("Remove shadows", "Soften", {"delight": 0.6, "keep_brightness": True}),
    ]:
        editor.press_button(tool_name)
        editor.check_radio(preset)
        edits.append(edit)
    name, _ = editor.download("jpeg")
    assert name == "room-white-balanced-highlights-adjusted-shadows-removed.jpg"
    expected = render_reference(edits=edits)
    assert np.array_equal(editor.download_pixels(), expected)
    assert (
        compute_mean_error(editor.read_preview(), expected)
        < 2
        < compute_mean_error(PHOTO, expected)
    )


def test_stroke_changes_the_reflectance_and_keeps_the_photo(editor):
    def get_contrast(image):
        return np.abs(
            get_mean_colour(image, (56, 72), 3) - get_mean_colour(image, (72, 72), 3)
        ).sum()

    editor.press_button("Correct")
    before = editor.read_preview()
    editor.drag_on_photo((44, 72), (84, 72))
    expect(editor.page.locator("#strokes .same_reflectance")).to_have_count(1)
    assert get_contrast(editor.read_preview()) < get_contrast(before) / 2
    assert np.abs(editor.download_pixels().astype(int) - PHOTO).max() <= 1

    editor.press_button("Clear the strokes")
    assert np.array_equal(editor.read_preview(), before)


def test_edit_list_with_undo_and_redo(editor):
    editor.recolour(GREEN, "Red")
    editor.press_button("Recolour another surface")
    editor.click_photo(GREY)
    editor.check_radio("Navy")
    assert list_changed_surfaces(editor.read_preview()) == [GREY, GREEN]

    editor.page.get_by_label("Apply Recolour, Red").uncheck()
    assert list_changed_surfaces(editor.read_preview()) == [GREY]
    editor.press_button("Delete Recolour, Navy")
    assert list_changed_surfaces(editor.read_preview()) == []
    for keys, expected in [
        ("Control+z", [GREY]),
        ("Control+z", [GREY, GREEN]),
        ("Control+Shift+z", [GREY]),
    ]:
        editor.page.keyboard.press(keys)
        assert list_changed_surfaces(editor.read_preview()) == expected

    editor.get_button("Recolour Red").click()
    expect(editor.page.get_by_role("radio", name="Red")).to_be_checked()
    editor.check_radio("Pink")
    expect(editor.get_button("Redo")).to_be_disabled()
