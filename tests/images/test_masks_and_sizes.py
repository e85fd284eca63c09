import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from tests.support.files import ALPHA, CLEAN, create_orientation_exif
from tests.support.images import decode_srgb, encode_image
from unshade.errors import InputError
from unshade.images import read_mask, read_photo
from unshade.images.resample import fit_within, require_same_shape, resize

LEFT = np.tile(np.arange(64) < 24, (48, 1))
WHITE = LEFT * np.uint8(255)


def encode_rgba_mask(grey, corner_alpha):
    alpha = np.full_like(grey, 255)
    alpha[0, -1] = corner_alpha
    return encode_image(np.dstack([grey, grey, grey, alpha]))


MASKS = {
    "RGBA with one alpha of 254": encode_rgba_mask(WHITE, 254),
    "RGBA with one transparent pixel": encode_rgba_mask(WHITE, 0),
    "photo cut-out": encode_image(np.dstack([CLEAN, WHITE])),
    "white cut-out": encode_image(np.dstack([0 * CLEAN + 255, WHITE])),
    "translucent brush": encode_image(np.dstack([0 * CLEAN + 255, WHITE // 3])),
    "PIL image": Image.fromarray(WHITE),
    "booleans": LEFT,
    "floats": LEFT.astype(float),
    "grey": encode_image(WHITE),
    "zeros and ones": encode_image(LEFT.astype(np.uint8)),
    "jpeg": encode_image(WHITE, "jpeg"),
    "red on black": encode_image(np.dstack([WHITE, 0 * WHITE, 0 * WHITE])),
    "black cut-out": encode_image(np.dstack([0 * CLEAN, WHITE])),
    "opaque RGBA": encode_image(np.dstack([WHITE, WHITE, WHITE, np.full_like(WHITE, 255)])),
    "half size": encode_image(WHITE[::2, ::2]),
    "rotated": encode_image(np.rot90(WHITE), exif=create_orientation_exif(6)),
}


@pytest.mark.parametrize("name", MASKS)
def test_read_photo_selects_the_same_pixels_for_every_mask_encoding(name):
    assert np.array_equal(read_photo(CLEAN, mask=MASKS[name]).mask, LEFT)


def test_read_photo_intersects_mask_and_alpha():
    rgba = np.dstack([CLEAN, ALPHA])
    assert np.array_equal(read_photo(rgba, mask=LEFT).mask, LEFT & (ALPHA > 127))
    small = read_photo(rgba, mask=LEFT, max_size=32)
    assert small.mask.shape == small.alpha.shape == small.pixels.shape[:2] == (24, 32)


@pytest.mark.parametrize(
    ("mask", "cause"),
    [(LEFT.T, "48×64 and the photo is 64×48"), (LEFT & False, "black"), (ALPHA == 0, "no visible")],
)
def test_read_photo_rejects_unusable_masks(mask, cause):
    with pytest.raises(InputError, match=cause):
        read_photo(np.dstack([CLEAN, ALPHA]), mask=mask)


def test_read_photo_masks_nothing_under_uniform_translucency():
    assert read_photo(np.dstack([CLEAN, np.full_like(ALPHA, 60)])).mask is None


def test_shrink_excludes_transparent_pixels_from_edges():
    rgba = np.dstack([(ALPHA > 0) * np.uint8(200)] * 3 + [ALPHA])
    small = read_photo(rgba, max_size=20)
    assert (small.pixels[small.alpha > 0] == 200).all()


def test_max_size_never_enlarges():
    assert read_photo(CLEAN, max_size=1000).size == (64, 48)
    assert read_photo(CLEAN[:1], max_size=8).size == (8, 1)


@pytest.mark.parametrize("width", [16, 48, 128])
def test_resize_does_not_shift_the_image(width):
    def create_ramp(count):
        return ((np.arange(count, dtype=np.float32) + 0.5) / count)[None]

    assert np.allclose(
        resize(create_ramp(32), (width, 1))[0, 3:-3], create_ramp(width)[0, 3:-3], atol=1e-5
    )


@settings(derandomize=True)
@given(st.tuples(st.integers(1, 9000), st.integers(1, 9000)), st.integers(1, 4000))
def test_fit_within_preserves_the_aspect_ratio(size, max_size):
    small = fit_within(size, max_size)
    assert max(small) == min(max(size), max_size)
    require_same_shape("copy", small, size)
    require_same_shape("original", size, small)


CHECKERBOARD = (np.indices((96, 128)).sum(0) % 2 * 255).astype(np.uint8)


@pytest.mark.parametrize("max_size", [16, 50, 64, 100])
@pytest.mark.parametrize("codes", [CHECKERBOARD, CHECKERBOARD * np.uint16(257)])
def test_max_size_averages_in_linear_light(codes, max_size):
    pixels = read_photo(encode_image(codes), max_size=max_size).pixels
    assert decode_srgb(pixels).mean() == pytest.approx(0.5, abs=0.005)


@pytest.mark.parametrize("size", [(64, 48), (200, 150)])
def test_resize_preserves_mean_light_and_mean_coverage(size):
    layer = resize(np.dstack([CHECKERBOARD] * 3), size)
    assert decode_srgb(layer).mean() == pytest.approx(0.5, abs=0.005)
    assert read_mask(CHECKERBOARD, size).mean() / 255 == pytest.approx(0.5, abs=0.005)


def test_resize_puts_no_dark_halo_around_a_highlight():
    codes = np.full((60, 60, 3), 40, np.uint8)
    codes[20:40, 20:40] = 255
    assert resize(codes, (23, 23)).min() == resize(codes, (97, 97)).min() == 40


@pytest.mark.parametrize("max_size", [0, -1, 10**400], ids=["0", "-1", "1e400"])
def test_read_photo_rejects_an_invalid_max_size(max_size):
    with pytest.raises(InputError, match="max_size"):
        read_photo(CLEAN, max_size=max_size)
