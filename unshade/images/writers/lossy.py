"""JPEG and WebP writers, on libvips."""

import pyvips

from unshade.errors import InputError
from unshade.images.writers.encoder import (
    BufferingEncoder,
    OutputImage,
    Writable,
    load_srgb_profile,
)

_MAX_WEBP_SIDE = 16_383
_WEBP_EFFORT = 2  # of 0 to 6: about twice as fast as the default of 4
_WHITE = 255
_ICC = pyvips.ForeignKeep.ICC


class JpegEncoder(BufferingEncoder):
    """Baseline JPEG. Transparent pixels are composited on white."""

    def finish(self) -> None:
        image = self.image
        data = _create_vips_image(self).jpegsave_buffer(
            Q=image.quality, background=_WHITE, keep=_ICC
        )
        if image.exif is not None:
            # Inserted here because libvips would add tags of its own. APP1 directly follows SOI.
            segment = b"Exif\0\0" + image.exif.encode(image.size)
            length = (len(segment) + 2).to_bytes(2)
            data = b"".join([data[:2], b"\xff\xe1", length, segment, data[2:]])
        self.file.write(data)


class WebpEncoder(BufferingEncoder):
    """Lossy WebP with lossless alpha."""

    def __init__(self, file: Writable, image: OutputImage) -> None:
        if max(image.size) > _MAX_WEBP_SIDE:
            raise InputError(
                f"The image is {image.size[0]}×{image.size[1]}, and WebP allows at most "
                f"{_MAX_WEBP_SIDE} pixels a side. Choose another format, or set max_size."
            )
        super().__init__(file, image)

    def finish(self) -> None:
        image, vips_image, keep = self.image, _create_vips_image(self), _ICC
        if image.exif is not None:
            vips_image.set_type(pyvips.GValue.blob_type, "exif-data", image.exif.encode(image.size))
            keep |= pyvips.ForeignKeep.EXIF
        self.file.write(vips_image.webpsave_buffer(Q=image.quality, effort=_WEBP_EFFORT, keep=keep))


def _create_vips_image(encoder: BufferingEncoder) -> pyvips.Image:
    is_rgb = encoder.image.channel_count == 3
    vips_image = pyvips.Image.new_from_array(encoder.samples)
    vips_image = vips_image.copy(interpretation="srgb" if is_rgb else "b-w")
    if is_rgb and not encoder.image.is_data:
        vips_image.set_type(pyvips.GValue.blob_type, "icc-profile-data", load_srgb_profile())
    return vips_image
