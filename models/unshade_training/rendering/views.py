"""Choosing a camera, and turning traced G-buffers into a stored view."""

import numpy as np
import pyoidn

from unshade_training.rendering.bitmaps import encode_srgb
from unshade_training.rendering.formats import (
    MATERIAL_COUNT,
    NORMAL_SCALE,
    UV_PERIOD,
    UV_SCALE,
    Lighting,
    View,
)
from unshade_training.rendering.geometry import Array
from unshade_training.rendering.materials import FINISH_INDICES, Material
from unshade_training.rendering.scene import Camera, CameraSampler, Scene
from unshade_training.rendering.tracer import GBuffers, Tracer

CAMERA_CANDIDATE_COUNT = 5
MIN_FOREGROUND_FRACTION = 0.02
MIN_GROUP_LEVEL = 2e-4  # a darker light group is mostly noise
MAX_LIGHT = 1000.0  # relative to a group's level; well within float16
BACKGROUND_DEPTH = 100.0  # metres


class DegenerateViewError(Exception):
    """The camera sees nothing, or nothing that is lit."""


def choose_camera(
    scene: Scene, tracer: Tracer, sample_camera: CameraSampler, view_index: int
) -> Camera:
    """Of a few candidates, return the one that sees the most materials and is least obstructed."""

    def score_camera(camera: Camera) -> float:
        distance, material = tracer.trace_preview(camera)
        fractions = np.unique(material, return_counts=True)[1] / len(material)
        near_limit = min(0.8, 0.5 * float(np.linalg.norm(camera.target - camera.position)))
        obstruction = np.mean((distance < near_limit) & (material > 0))
        return float(-(fractions * np.log(fractions)).sum() - 5 * obstruction)

    candidates = [sample_camera(scene.rng, view_index) for _ in range(CAMERA_CANDIDATE_COUNT)]
    return max(candidates, key=score_camera)


def create_view(buffers: GBuffers, scene: Scene, camera: Camera, lighting: Lighting) -> View:
    """Normalise, denoise and quantise `buffers`.

    Raises:
        DegenerateViewError: If the view is empty or black.
    """
    coverage = (buffers.material > 0).mean(0, dtype=np.float32)
    if (coverage == 1).mean() < MIN_FOREGROUND_FRACTION:
        raise DegenerateViewError("the camera sees only the background")
    has_background = any(scene.materials[0].emission)
    diffuse, specular = _normalise_and_denoise(buffers, coverage == 1)
    if not has_background:
        diffuse, specular = diffuse * (coverage > 0), specular * (coverage > 0)
    depth = np.where(coverage > 0, buffers.depth / coverage.clip(1e-3), BACKGROUND_DEPTH)
    normals = buffers.normals @ camera.compute_basis().T.astype(np.float32)
    uv = np.nan_to_num(buffers.uv) / UV_PERIOD
    return View(
        diffuse=diffuse.astype(np.float16),
        specular=specular.astype(np.float16),
        normals=np.rint(normals * NORMAL_SCALE).astype(np.int8).transpose(2, 0, 1),
        log_depth=np.log(depth.clip(0.02)).astype(np.float16),
        material=buffers.material.astype(np.uint8),
        uv=((uv - np.floor(uv)) * (UV_PERIOD * UV_SCALE)).astype(np.int16),
        baked_albedo=encode_srgb(buffers.baked_albedo).transpose(2, 0, 1),
        materials=_tabulate_materials(scene.materials),
        info=np.array([lighting, has_background, camera.field_of_view], np.float32),
    )


def _normalise_and_denoise(buffers: GBuffers, foreground: Array) -> tuple[Array, Array]:
    """Return (groups, 3, S, S) diffuse and (groups, S, S) specular light, at a level near 1."""
    denoised = np.stack([_denoise_light(light, buffers.normals) for light in buffers.diffuse])
    levels = np.sqrt(denoised[:, ::2, ::2][:, foreground[::2, ::2]]).mean((1, 2)) ** 2
    if levels.max() < MIN_GROUP_LEVEL:
        raise DegenerateViewError("no light reaches what the camera sees")
    # A group that leaves the view dark is replaced by the brightest.
    groups = np.where(levels < MIN_GROUP_LEVEL, levels.argmax(), np.arange(len(levels)))
    diffuse = denoised[groups] / levels[groups, None, None, None]
    specular = buffers.specular[..., groups] / levels[groups]
    if specular.any():  # the three groups are denoised together, as the channels of one image
        specular = _denoise_light(specular, buffers.normals)
    return (
        diffuse.clip(0, MAX_LIGHT).transpose(0, 3, 1, 2),
        specular.clip(0, MAX_LIGHT).transpose(2, 0, 1),
    )


def _denoise_light(light: Array, normals: Array) -> Array:
    albedo = np.full_like(light, 0.8)
    denoised = pyoidn.denoise(light, albedo=albedo, normal=normals, hdr=True, quality="fast")
    return np.asarray(np.nan_to_num(denoised, copy=False).clip(0))


def _tabulate_materials(materials: list[Material]) -> Array:
    table = np.zeros((MATERIAL_COUNT, 6), np.float32)
    table[:, 0] = -1
    for row, material in zip(table, materials, strict=False):
        finish_index = -1 if material.finish is None else FINISH_INDICES[material.finish]
        gloss = 1 if material.is_metal else min(material.gloss, 1)
        row[:] = finish_index, *material.colour, material.texture is not None, gloss
    return table
