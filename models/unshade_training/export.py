"""Writing rendered views as photos with true albedo, in the layout that `pairs` describes."""

import zlib
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from unshade.images import Photo, encode_photo
from unshade.images.colour import to_srgb
from unshade.utils.files import write_atomically
from unshade_training.camera import simulate_camera
from unshade_training.painting import TexturePainter
from unshade_training.rendering.formats import TEXTURE_BANK_FILE
from unshade_training.synthesis import CanvasSynthesiser
from unshade_training.views import list_views, read_view

JPEG_MACROBLOCK = 16
PAINT_COUNT = 2


@torch.no_grad()
def export_photos(directory: Path, seed: int) -> None:
    """Paint each view in `directory` twice and light it twice, into `images/` and `truth/`.

    Views that are already exported are skipped.
    """
    device = torch.device("cpu")
    synthesiser = CanvasSynthesiser(TexturePainter(directory / TEXTURE_BANK_FILE, device), device)
    for path in list_views(directory):
        for paint in range(PAINT_COUNT):
            stem = f"{path.stem}p{paint}"
            albedo_path = directory / "truth" / f"{stem}-albedo.png"
            if albedo_path.exists():
                continue
            torch.manual_seed(seed + zlib.crc32(stem.encode()))
            view = read_view(path, device)
            size = view["log_depth"].shape[-1] // JPEG_MACROBLOCK * JPEG_MACROBLOCK
            canvas = synthesiser.create_canvas(view, size)
            photos, _ = simulate_camera(
                canvas.diffuse, canvas.specular, canvas.valid_mask, torch.tensor(True)
            )
            for index, photo in enumerate(photos):
                _write_png(directory / "images" / f"{stem}-light{index}.png", photo)
            _write_png(
                directory / "truth" / f"{stem}-mask.png", canvas.valid_mask[0].expand(3, -1, -1)
            )
            _write_png(albedo_path, canvas.albedo[0])


def _write_png(path: Path, linear: Tensor) -> None:
    codes = to_srgb(np.ascontiguousarray(linear.movedim(0, 2).numpy()))
    write_atomically(path, encode_photo(Photo(codes), "png8"))
