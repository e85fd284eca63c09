"""axe-core on each state of the page, in both layouts and both colour schemes."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.page.editor import (
    API_KEY,
    DESKTOP,
    GREEN,
    GREY,
    PHONE,
    PHOTO,
    RED,
    SECOND_PHOTO,
    RequestGate,
)
from tests.support.images import encode_image


def visit_states(editor):
    """Take an editor that has no key through the page's states, and yield the name of each."""
    page = editor.page
    expect(page.get_by_label("This server needs a key")).to_be_focused()
    yield "key"
    page.keyboard.type(f"{API_KEY}\n")
    expect(page.get_by_role("listitem").first).to_be_visible()
    yield "start"
    editor.open_photo()
    editor.recolour(GREEN, "Red")
    editor.click_photo(RED)
    editor.press_button("Compare")
    yield "recolour"
    editor.press_button("Retexture")
    editor.click_photo(GREY)
    editor.check_radio("Oak")
    yield "retexture"
    editor.press_button("Relight")
    editor.press_button("Add a light")
    editor.press_button("Add a light")
    yield "relight"
    editor.send_files("drop", {"dusk.png": SECOND_PHOTO})
    yield "file-role"
    editor.press_button("Take its light")
    expect(editor.get_slider("Strength")).to_be_visible()
    yield "light-transfer"
    editor.set_adjustment("Remove shadows", 0.5)
    editor.choose_file("Open", "notes.txt", b"text")
    expect(editor.get_button("Dismiss")).to_be_visible()
    yield "adjustment-and-error"
    editor.press_button("Correct")
    editor.wait_until_idle()
    gate = RequestGate(page, "**/v1/decompositions")
    editor.choose_file("Open", "next.png", encode_image(PHOTO))
    gate.wait_for_request()
    yield "strokes-and-progress"
    editor.press_button("Download")
    editor.press_button("Copy as curl")
    yield "download"
    page.keyboard.press("Escape")
    editor.send_files("drop", {"a.png": PHOTO, "b.png": PHOTO})
    yield "file-pair"
    page.keyboard.press("Escape")
    editor.press_button("Close photo")
    yield "close"
    gate.release()


@pytest.mark.parametrize(
    "context_options",
    [DESKTOP | {"color_scheme": "light"}, PHONE | {"color_scheme": "dark"}],
    ids=["desktop-light", "phone-dark"],
)
def test_axe_reports_no_violation_in_any_state(create_editor, context_options):
    editor = create_editor(key=None, **context_options)
    editor.page.evaluate(Axe().axe_script)
    list_violations = """axe.run({resultTypes: ["violations"]}).then(({violations}) =>
        violations.flatMap(({id, nodes}) => nodes.map(({target}) => `${id}: ${target}`)))"""
    violations = {state: editor.page.evaluate(list_violations) for state in visit_states(editor)}
    assert violations == {state: [] for state in violations}
