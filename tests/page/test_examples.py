"""The start screen's examples."""

from playwright.sync_api import expect

from tests.page.editor import compute_mean_error
from unshade.edits.options import EditOptions


def test_example_opens_with_its_edit_beside_the_original(create_editor):
    editor = create_editor()
    editor.press_button("Take another photo’s light")
    expect(editor.get_slider("Before and after")).to_be_visible()
    assert compute_mean_error(editor.read_preview(), editor.read_preview("#before-image img")) > 10


def test_examples_have_their_files_and_valid_options(server):
    examples = server.http.get("/static/examples/examples.json").json()
    assert {example["tool"] for example in examples} == {
        "recolour",
        "retexture",
        "relight",
        "light-transfer",
        "remove-shadows",
        "white-balance",
        "highlights",
    }
    for example in examples:
        EditOptions(**example["options"])
        thumbnail = f"examples/thumbnails/{example['name']}.jpg"
        for path in (example["photo"], example.get("file", thumbnail), thumbnail):
            assert server.http.get(f"/static/{path}").headers["Content-Type"] == "image/jpeg"
