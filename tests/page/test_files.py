"""Opening, dropping and downloading files, and the request as curl."""

import json
import re
import subprocess

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from tests.page.editor import API_KEY, GREEN, GREY, PHOTO, SECOND_PHOTO, compute_mean_error
from tests.support.files import COMMON_FILES
from tests.support.images import (
    create_disc_alpha,
    decode_srgb,
    encode_image,
    read_pixels,
    to_codes,
)
from tests.support.processes import create_environment
from tests.support.servers import WAIT
from tests.support.skips import require_program

EXIF_ORIENTATION_TAG = 0x0112


def test_viewer_shows_the_photo_as_the_server_decoded_it(create_editor):
    editor = create_editor()
    exif = Image.Exif()
    exif[EXIF_ORIENTATION_TAG] = 6
    editor.open_photo(
        "rotated.webp", encode_image(np.rot90(PHOTO), "webp", lossless=True, exif=exif)
    )
    assert compute_mean_error(editor.read_preview(), PHOTO) < 2

    case = COMMON_FILES["EXR"]()
    editor.open_photo("<b>linear.exr", case.data)
    assert compute_mean_error(editor.read_preview(), case.expected) < 3
    expect(editor.page.locator("#photo-name")).to_have_text("<b>linear.exr")


def test_transparency_survives_the_preview_and_the_default_download(create_editor):
    editor, alpha = create_editor(), create_disc_alpha(128, 96)
    editor.open_photo("cutout.png", encode_image(np.dstack([PHOTO, alpha])))
    editor.set_adjustment("Remove shadows", 0.5)
    assert np.array_equal(editor.read_preview()[..., 3], alpha)
    name, path = editor.download(file_format=None)
    assert name == "cutout-shadows-removed.png"
    assert np.array_equal(read_pixels(path)[..., 3], alpha)


def test_dropped_and_pasted_files_replace_nothing_without_a_choice(create_editor):
    editor = create_editor()
    editor.send_files("paste", {"day.png": PHOTO})
    editor.wait_for_photo("day.png")

    editor.send_files("drop", {"dusk.png": SECOND_PHOTO})
    editor.press_button("Take its light")
    expect(editor.page.get_by_text("Light from dusk.png")).to_be_visible()
    relit = editor.read_preview()
    assert compute_mean_error(relit, SECOND_PHOTO) < compute_mean_error(relit, PHOTO)

    editor.send_files("drop", {"a.png": PHOTO, "b.png": SECOND_PHOTO})
    editor.press_button("Edit b.png, with the light of a.png")
    editor.wait_for_photo("b.png")
    preview = editor.read_preview()
    assert compute_mean_error(preview, PHOTO) < compute_mean_error(preview, SECOND_PHOTO)

    editor.press_button("Undo")
    editor.wait_for_photo("day.png")
    assert np.array_equal(editor.read_preview(), relit)
    editor.send_files("drop", dict.fromkeys("abc", PHOTO))
    expect(editor.alert).to_contain_text("not 3")


def test_downloaded_layers_match_the_view_and_multiply_back(editor):
    layers = {}
    for layer in ("reflectance", "shading"):
        editor.page.get_by_label("View", exact=True).select_option(layer)
        preview = editor.read_preview()
        name, path = editor.download(file_format=None)
        assert name == f"room-{layer}.png"
        layers[layer] = read_pixels(path)
        assert compute_mean_error(preview, layers[layer] / 257) < 1
    scale = float(re.search(r"shading × ([\d.]+)", editor.alert.inner_text())[1])
    product = decode_srgb(layers["reflectance"]) * decode_srgb(layers["shading"]) * scale
    assert np.abs(to_codes(product).astype(int) - PHOTO).max() <= 1


def test_every_extra_layer_can_be_viewed(editor, server):
    layers = ["diffuse-shading", "specular", "normals", "depth"]
    fields = {"extra_layers": json.dumps(layers), "format": "png8"}
    files = {"image": encode_image(PHOTO)}
    job = server.http.post("/v1/decompositions", data=fields, files=files, headers=WAIT).json()
    for layer in layers:
        editor.page.get_by_label("View", exact=True).select_option(layer)
        expected = read_pixels(server.download_file(job, layer))
        assert compute_mean_error(editor.read_preview(), expected) < 1
    assert editor.download("tiff")[0] == "room-depth.tif"


def test_download_encodes_the_chosen_format(editor):
    for file_format, name, magic_number in [
        ("jpeg", "room-original.jpg", b"\xff\xd8\xff"),
        ("webp", "room-original.webp", b"RIFF"),
        ("exr", "room-original.exr", b"\x76\x2f\x31\x01"),
    ]:
        actual_name, path = editor.download(file_format)
        assert actual_name == name
        assert path.read_bytes().startswith(magic_number)


def test_copied_curl_script_reproduces_the_download(create_editor, tmp_path):
    require_program("curl", "apt-get install curl")
    require_program("jq", "apt-get install jq")
    editor = create_editor(permissions=["clipboard-read", "clipboard-write"])
    photos = {"Anna's $(room); 1,2.png": PHOTO, "dusk.png": SECOND_PHOTO}
    for name, photo in photos.items():
        (tmp_path / name).write_bytes(encode_image(photo))
    editor.send_files("drop", photos)
    editor.page.locator("#pair-0").click()
    editor.wait_for_photo(next(iter(photos)))
    editor.recolour(GREEN, "Red")
    editor.press_button("Retexture")
    editor.click_photo(GREY)
    editor.check_radio("Oak")
    name, path = editor.download()

    editor.press_button("Download")
    editor.press_button("Copy as curl")
    expect(editor.page.get_by_text("Copied.")).to_be_visible()
    script = editor.page.evaluate("navigator.clipboard.readText()")
    assert API_KEY not in script
    environment = create_environment(api_key=API_KEY, NO_PROXY="127.0.0.1")
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=environment, check=True)
    assert np.array_equal(read_pixels(tmp_path / name), read_pixels(path))


def test_editor_requests_stay_under_a_path_prefix(create_editor, server):
    editor, urls = create_editor(), []
    page, base_url = editor.page, f"{server.url}/tools/unshade/"

    def strip_prefix(route):
        urls.append(route.request.url)
        route.continue_(url=route.request.url.replace(base_url, f"{server.url}/"))

    page.goto("about:blank")
    page.route(f"{server.url}/**", strip_prefix)
    page.goto(base_url)
    editor.open_photo()
    editor.press_button("Retexture")
    editor.click_photo(GREY)
    editor.check_radio("Oak")
    assert compute_mean_error(editor.read_preview(), PHOTO) > 2
    assert not [url for url in urls if not url.startswith(base_url)]
