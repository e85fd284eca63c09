"""Reloads, expired jobs, slow responses, network failures and keys."""

import numpy as np
from playwright.sync_api import expect

from tests.page.editor import (
    API_KEY,
    GREEN,
    PHONE,
    PHOTO,
    SECOND_PHOTO,
    Editor,
    RequestGate,
    compute_mean_error,
)
from tests.support.images import encode_image
from tests.support.processes import wait_until

FULL_DELIGHT = {"delight": 1, "keep_brightness": True}


def list_job_ids(server):
    return {job["id"] for job in server.http.get("/v1/jobs").json()["jobs"]}


def test_reload_and_back_restore_edits_history_and_tool(editor):
    editor.recolour(GREEN, "Red")
    recoloured = editor.read_preview()
    editor.set_adjustment("Remove shadows", 0.5)
    expected = editor.read_preview()

    editor.page.reload()
    editor.wait_for_photo("room.png")
    assert np.array_equal(editor.read_preview(), expected)
    expect(editor.get_slider("Amount")).to_have_value("0.5")

    editor.page.goto(editor.page.url + "livez")
    editor.page.go_back()
    editor.press_button("Undo")
    assert np.array_equal(editor.read_preview(), recoloured)


def test_new_tab_continues_the_work_and_close_removes_it(create_editor, server):
    earlier_ids = list_job_ids(server)
    editor = create_editor()
    editor.open_photo()
    editor.set_adjustment("Remove shadows", 1)
    expected, context = editor.read_preview(), editor.page.context
    editor.page.close()

    editor = Editor(context.new_page())
    editor.page.goto(server.url)
    editor.press_button("Continue with room.png")
    assert np.array_equal(editor.read_preview(), expected)
    assert len(list_job_ids(server) - earlier_ids) == 1  # Previews are not stored.

    editor.press_button("Close photo")
    editor.press_button("Close and remove")
    expect(editor.get_button("Choose a photo")).to_be_focused()
    wait_until(lambda: list_job_ids(server) == earlier_ids)
    count_files = """new Promise(resolve => indexedDB.open("unshade").onsuccess = ({target}) => {
        const request = target.result.transaction("files").objectStore("files").count();
        request.onsuccess = () => resolve(request.result);
    })"""
    wait_until(lambda: editor.page.evaluate(count_files) == 0)


def test_expired_job_is_uploaded_again_after_a_reload(create_editor, server, render_reference):
    earlier_ids = list_job_ids(server)
    editor = create_editor()
    editor.open_photo()
    editor.page.reload()
    editor.wait_for_photo("room.png")
    (job_id,) = list_job_ids(server) - earlier_ids
    server.http.delete(f"/v1/jobs/{job_id}").raise_for_status()
    editor.set_adjustment("Remove shadows", 1)
    assert compute_mean_error(editor.read_preview(), render_reference(**FULL_DELIGHT)) < 2


def test_photo_being_opened_survives_an_edit_and_a_reload(editor):
    gate = RequestGate(editor.page, "**/v1/decompositions")
    editor.choose_file("Open", "next.png", encode_image(SECOND_PHOTO))
    gate.wait_for_request()
    editor.set_adjustment("Remove shadows", 1)
    edited = editor.read_preview()
    expect(editor.page.get_by_text("Uploading next.png")).to_be_visible()

    gate.open()
    editor.page.reload()
    editor.wait_for_photo("next.png")
    editor.press_button("Undo")
    assert np.array_equal(editor.read_preview(), edited)


def test_stale_preview_never_replaces_a_newer_one(editor, render_reference):
    gate = RequestGate(editor.page, "**/v1/relights")
    editor.set_adjustment("Remove shadows", 0.2)
    gate.wait_for_request()
    for amount in ("0.4", "0.6", "1"):
        editor.get_slider("Amount").fill(amount)
    assert len(gate.routes) == 1
    gate.release()
    newest = editor.read_preview()
    assert compute_mean_error(newest, render_reference(**FULL_DELIGHT)) < 2

    # Undo is served from the cache, so it overtakes the request that is held.
    gate = RequestGate(editor.page, "**/v1/relights")
    editor.get_slider("Amount").fill("0.1")
    gate.wait_for_request()
    editor.press_button("Undo")
    editor.wait_until_idle()
    with editor.page.expect_request(lambda request: request.method == "DELETE"):
        gate.release()
    assert np.array_equal(editor.read_preview(), newest)


def test_offline_preview_is_marked_and_recovers_when_online(editor, render_reference):
    editor.page.context.set_offline(True)
    editor.set_adjustment("Remove shadows", 1)
    expect(editor.alert).to_contain_text("not up to date. The server cannot be reached")
    editor.press_button("Undo change")
    expect(editor.get_slider("Amount")).to_have_value("0")
    assert compute_mean_error(editor.read_preview(), PHOTO) < 2

    editor.press_button("Redo")
    expect(editor.get_button("Try again")).to_be_visible()
    editor.page.context.set_offline(False)
    expect(editor.alert).to_be_empty()
    assert compute_mean_error(editor.read_preview(), render_reference(**FULL_DELIGHT)) < 2


def test_cancelled_preview_keeps_download_and_can_be_retried(create_editor, render_reference):
    editor = create_editor(**PHONE)
    editor.open_photo()
    gate = RequestGate(editor.page, "**/v1/relights")
    editor.set_adjustment("Remove shadows", 1)
    expect(editor.get_button("Cancel")).to_be_visible()
    editor.get_button("Download").click(trial=True)  # Fails if the notice covers it.
    editor.press_button("Cancel")
    expect(editor.alert).to_contain_text("not up to date")
    gate.release()
    expected = render_reference(**FULL_DELIGHT)
    assert np.array_equal(editor.download_pixels(), expected)
    editor.press_button("Try again")
    assert compute_mean_error(editor.read_preview(), expected) < 2


def test_refused_photo_names_the_cause_and_keeps_the_work(editor):
    editor.set_adjustment("Remove shadows", 1)
    expected = editor.read_preview()
    truncated = encode_image(PHOTO, "jpeg", quality=100)[:-900]
    for data, cause in [(b"text", "not an image"), (truncated, "truncated")]:
        editor.choose_file("Open", "notes.jpg", data)
        expect(editor.alert).to_contain_text(cause)
        message = editor.alert.inner_text()
        assert message.startswith("notes.jpg: ") and "Vips" not in message
    editor.press_button("Dismiss")
    assert np.array_equal(editor.read_preview(), expected)


def test_busy_server_is_reported_and_the_upload_can_be_cancelled(create_editor):
    editor = create_editor()
    editor.page.route("**/v1/decompositions", lambda route: route.fulfill(status=429))
    editor.choose_file("Choose a photo", "room.png", encode_image(PHOTO))
    expect(editor.page.get_by_text("The server is busy")).to_be_visible()
    editor.press_button("Cancel")
    expect(editor.page.get_by_role("progressbar")).to_be_hidden()
    expect(editor.alert).to_be_empty()
    editor.page.unroute("**/v1/decompositions")
    editor.open_photo()


def test_wrong_key_is_requested_again_and_a_correct_key_is_kept(create_editor):
    editor = create_editor(key=None)
    expect(editor.page.get_by_label("This server needs a key")).to_be_focused()
    editor.page.keyboard.type("wrong\n")
    expect(editor.page.get_by_label("That key was not accepted")).to_be_focused()
    with editor.page.expect_response(lambda response: "v1/models" in response.url and response.ok):
        editor.page.keyboard.type(f"{API_KEY}\n")
    editor.page.reload()
    editor.open_photo()
