import io
import json
from dataclasses import replace

import numpy as np
import OpenEXR
import pytest
from PIL import Image, ImageCms

from tests.support.files import encode_with_vips
from tests.support.images import (
    compute_difference,
    create_disc_alpha,
    create_scene,
    decode_srgb,
    read_pixels,
    to_codes,
    to_levels,
)
from unshade.errors import InputError
from unshade.images import Photo, encode_photo
from unshade.layers import Decomposition, Layers

FORMATS = ["png", "png8", "tiff", "exr"]


def create_extreme_layers(scale):
    """Random pixels from near-black to lamps, split with shading anywhere up to `scale`."""
    rng = np.random.default_rng(0)
    photo = rng.integers(0, 256, (80, 90, 3), np.uint8)
    photo[:10] //= 64
    floor = np.maximum(decode_srgb(photo), 1e-5)
    shading = np.minimum(floor / rng.uniform(0.05, 1, photo.shape), scale)
    reflectance = decode_srgb(photo) / shading
    photo[0, 0], reflectance[0, 0], shading[0, 0] = 255, 1, scale
    return photo, Decomposition(reflectance.astype("f4"), shading.astype("f4"), scale)


@pytest.mark.parametrize(
    ("format", "scale"), [("png", 1), ("png", 64), ("png", 20_000), ("png8", 1), ("png8", 8)]
)
def test_pngs_multiply_back_within_one_level(format, scale):
    photo, layers = create_extreme_layers(scale)
    files = layers.encode(format)
    reflectance, shading = (read_pixels(files[f"{n}.png"]) for n in ("reflectance", "shading"))
    tagged_scale = float(Image.open(io.BytesIO(files["shading.png"])).info["unshade:scale"])

    assert reflectance.dtype == shading.dtype == (np.uint16 if format == "png" else np.uint8)
    assert tagged_scale == layers.record(format).scale == scale
    product = decode_srgb(reflectance) * decode_srgb(shading) * tagged_scale
    assert compute_difference(to_codes(product), photo).max() <= (0 if format == "png" else 1)


def test_float_files_store_unclipped_layers_in_rgb_order():
    layers = create_scene(power=300)
    tiffs, exrs = layers.encode("tiff"), layers.encode("exr")
    for name in ("reflectance", "shading"):
        channels = OpenEXR.File(io.BytesIO(exrs[f"{name}.exr"]), separate_channels=True).channels()
        assert np.array_equal(np.dstack([channels[c].pixels for c in "RGB"]), getattr(layers, name))
        assert np.array_equal(read_pixels(tiffs[f"{name}.tif"]), getattr(layers, name))
    assert (layers.record("exr").scale, layers.record("exr").encoding) == (1, "linear")


def test_pngs_are_tagged_srgb_and_keep_the_alpha():
    for data in replace(create_scene(), alpha=create_disc_alpha()).encode().values():
        info = Image.open(io.BytesIO(data)).info
        assert "sRGB" in ImageCms.getProfileDescription(io.BytesIO(info["icc_profile"]))
        assert "exif" not in info
        assert np.array_equal(read_pixels(data)[..., 3], create_disc_alpha() * np.uint16(257))


@pytest.mark.parametrize("format", FORMATS)
def test_encode_is_deterministic(format):
    assert create_scene().encode(format, preview=True) == create_scene().encode(
        format, preview=True
    )


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("size", [(64, 48), (1, 1), (1, 5)])
def test_save_and_load_round_trip(tmp_path, format, size):
    layers = replace(
        create_scene(*size, power=3),
        alpha=create_disc_alpha(*size) | 1,
        model="m",
        model_version="7",
    )
    loaded = Decomposition.load(layers.save(tmp_path, "a b", format=format))

    expected = to_levels(layers.reflectance * layers.shading)
    error = compute_difference(to_levels(loaded.reflectance * loaded.shading), expected)
    assert error.max() < (1 if format == "png8" else 0.02)
    assert np.allclose(loaded.alpha / loaded.alpha.max(), layers.alpha / layers.alpha.max())
    assert (loaded.model, loaded.model_version) == ("m", "7")
    assert loaded.shading.max() <= loaded.scale


def test_load_uses_manifest_scale_when_tag_is_missing(tmp_path):
    layers = create_scene(power=2)
    manifest, shading = layers.save(tmp_path, "a"), tmp_path / "a-shading.png"
    shading.write_bytes(encode_with_vips(read_pixels(shading), ".png", "rgb16"))

    assert np.allclose(Decomposition.load(manifest).shading, layers.shading, rtol=1e-3)
    with pytest.raises(InputError, match="no scale"):
        Layers.decode(tmp_path / "a-reflectance.png", shading)


def test_load_rejects_later_versions_and_other_json(tmp_path):
    manifest = create_scene().save(tmp_path, "a")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 2}))
    with pytest.raises(InputError, match="version '2'"):
        Layers.load(manifest)
    newer = encode_photo(Photo(create_scene().shading, tags={"version": "2"}))
    with pytest.raises(InputError, match="version '2'"):
        Layers.decode(newer, newer, 1)
    for text in ("", "[]", '{"version": 1}'):
        manifest.write_text(text)
        with pytest.raises(InputError, match="not a manifest"):
            Layers.load(manifest)


def test_preview_shows_downscaled_photo_and_reflectance():
    layers = create_scene(1200, 300)
    preview = read_pixels(layers.encode("png8", preview=True)["preview.jpg"])

    assert preview.shape == (128, 3 * 512, 3)
    small = create_scene(512, 128)
    assert (
        compute_difference(preview[:, :512], to_levels(small.reflectance * small.shading)).mean()
        < 2
    )
    assert compute_difference(preview[:, 512:1024], to_levels(small.reflectance)).mean() < 2


def test_layers_save_infers_format_from_suffix(tmp_path):
    layers = replace(create_scene(power=4), alpha=create_disc_alpha()).layers
    for name in ("a.PNG", "a.jpeg", "a.tiff"):
        layers.save(tmp_path / name, max_size=32)

    assert read_pixels(tmp_path / "a.PNG").shape == (24, 32, 4)
    assert (read_pixels(tmp_path / "a.jpeg")[0, 0] > 250).all()  # on white, not black
    assert read_pixels(tmp_path / "a.tiff").max() > 2
    with pytest.raises(InputError, match=r"must end in \.png or \.tif"):
        layers.save(tmp_path / "a.gif")
    with pytest.raises(InputError, match=r"must end in \.exr"):
        layers.save(tmp_path / "a.png", "exr")
    with pytest.raises(InputError, match="Cannot write"):
        layers.save(tmp_path / "a.PNG" / "b.png")
    assert len(list(tmp_path.iterdir())) == 3
