"""Score the surface layers on rendered views, and the normals on real faces.

python -m benchmarks.surface VIEWS [--faces yaleb_48x42.npz] [--model MODEL]

VIEWS is the output of `unshade render` with a seed that was not trained on.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

import unshade
from unshade.images.colour import to_srgb
from unshade_models.image_ops import resize_image
from unshade_training.batches import photograph_canvas
from unshade_training.losses import find_highlights, get_true_surface
from unshade_training.painting import TexturePainter
from unshade_training.rendering.formats import TEXTURE_BANK_FILE
from unshade_training.synthesis import CanvasSynthesiser
from unshade_training.views import list_views, read_view

CANVAS_SIZE = 400
FACE_SHAPE = (384, 336)
FACE_SUBJECT_COUNT = 10
LIGHT_ANGLES = (20, 60)  # degrees from the camera axis


def to_planes(image):
    return torch.from_numpy(image).movedim(2, 0)


def score_views(directory, model):
    device = torch.device("cpu")
    synthesiser = CanvasSynthesiser(TexturePainter(directory / TEXTURE_BANK_FILE, device), device)
    torch.manual_seed(0)
    angles, found, total = [], 0, 0
    for path in list_views(directory):
        batch = photograph_canvas(synthesiser.create_canvas(read_view(path, device), CANVAS_SIZE))
        photo, truth = batch.photos[0], get_true_surface(batch)
        scene = unshade.decompose(to_srgb(photo.movedim(0, 2).numpy()), model=model).scene
        cosine = torch.cosine_similarity(to_planes(scene.normals), truth.normals[0], dim=0)
        angles.append(cosine.clamp(-1, 1).acos().rad2deg()[truth.background[0, 0] == 0].mean())
        brightness = photo.mean(0, keepdim=True)
        weight = brightness * find_highlights(truth.specular[0], brightness)
        found += (to_planes(scene.specular).minimum(truth.specular[0]) * weight).sum()
        total += (truth.specular[0] * weight).sum()
    print(f"{len(angles)} views: mean normal error {torch.stack(angles).nanmean():.1f}°")
    print(f"Light of visible highlights that is in `specular`: {found / total:.0%}")


def score_faces(path, model):
    """Correlate each face under side lights with its frontal photo, relit by the normals."""
    faces = dict(np.load(path))
    azimuth, elevation = (np.radians(faces[f"light_{name}"]) for name in ("azimuth", "elevation"))
    # A positive azimuth in this data set is on the image's left.
    x, z = -np.sin(azimuth) * np.cos(elevation), np.cos(azimuth) * np.cos(elevation)
    lights = np.stack([x, np.sin(elevation), z], axis=1)
    if len(lights) != len(faces["images"]):
        lights = lights[faces["light"]]
    angles, scores = np.degrees(np.arccos(lights[:, 2])), []
    for subject in np.unique(faces["subject"])[:FACE_SUBJECT_COUNT]:
        indices = np.flatnonzero(faces["subject"] == subject)
        frontal = torch.tensor(faces["images"][indices[angles[indices].argmin()]]).float()
        photo = functional.interpolate(frontal[None, None], FACE_SHAPE, mode="bicubic")[0, 0]
        pixels = photo.clamp(0, 255).byte()[..., None].expand(-1, -1, 3).numpy().copy()
        normals = to_planes(unshade.decompose(pixels, model=model).scene.normals)
        normals = resize_image(normals, frontal.shape).movedim(0, 2).numpy()
        albedo = frontal.numpy() / normals[..., 2].clip(0.3)
        for index in indices[
            (LIGHT_ANGLES[0] < angles[indices]) & (angles[indices] < LIGHT_ANGLES[1])
        ]:
            candidates = albedo * (normals @ lights[index]).clip(0), frontal.numpy()
            truth = faces["images"][index].ravel()
            scores.append([np.corrcoef(image.ravel(), truth)[0, 1] for image in candidates])
    relit, unchanged = np.mean(scores, axis=0)
    print(f"{len(scores)} faces: correlation {relit:.2f} relit, {unchanged:.2f} unchanged")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("views", type=Path)
    parser.add_argument("--faces", type=Path)
    parser.add_argument("--model", default="default")
    arguments = parser.parse_args()
    score_views(arguments.views, arguments.model)
    if arguments.faces:
        score_faces(arguments.faces, arguments.model)
