"""An OpenEXR writer, through the `exr` extra."""

import io
from typing import Any

from unshade.images.exif import PRIMARY_IFD_TAGS
from unshade.images.extras import import_extra
from unshade.images.stored import TAG_PREFIX
from unshade.images.writers.encoder import BufferingEncoder


class ExrEncoder(BufferingEncoder):
    """ZIP-compressed 32-bit float EXR."""

    def finish(self) -> None:
        openexr, image, samples = import_extra("exr"), self.image, self.samples
        header: dict[str, Any] = {"compression": openexr.ZIP_COMPRESSION, **image.tags}
        if image.alpha is not None:
            # Two premultiplied layers would multiply to alpha squared.
            header[TAG_PREFIX + "alpha"] = "straight"
        if image.exif is not None:
            # OpenImageIO's attribute names, which photogrammetry tools read.
            for name, value in image.exif.build_tags(image.size).items():
                header[name if name in PRIMARY_IFD_TAGS else f"Exif:{name}"] = value
        if image.channel_count == 3:
            channels = {"RGBA"[: image.sample_count]: samples}
        else:
            channels = {
                "YA"[index]: samples[..., index].copy() for index in range(image.sample_count)
            }
        buffer = io.BytesIO()  # the library seeks
        openexr.File(header, channels).write(buffer)
        self.file.write(buffer.getvalue())
