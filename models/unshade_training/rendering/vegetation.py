"""Procedural plants, trees and grass."""

from dataclasses import replace

import numpy as np

from unshade_training.rendering.geometry import (
    Array,
    Mesh,
    Rng,
    create_tube,
    normalise,
    sample_log_uniform,
    triangulate_grid,
)
from unshade_training.rendering.materials import Material
from unshade_training.rendering.scene import Scene


def add_plant(scene: Scene, height: float) -> None:
    """Add a rosette of arching leaves, as of a house plant, a fern or a palm."""
    rng, material = scene.rng, scene.sample_material("leaf")
    t = np.linspace(0, 1, 12)[:, None]
    stalk, width = rng.uniform(0, 0.6), sample_log_uniform(rng, 0.025, 0.12)
    half_width = 0.005 + width * np.sin(np.pi * ((t - stalk) / (1 - stalk)).clip(0, 0.999)) ** 0.8
    side = np.array([-1.0, 0, 1])
    for _ in range(rng.integers(10, 30)):
        tilt = rng.uniform(0.05, 0.6) + rng.uniform(0.3, 1.8) * t**2
        y, z = np.cumsum([np.cos(tilt), np.sin(tilt)], axis=1) / len(t)
        fold = 0.35 * half_width * np.abs(side)
        points = np.stack(np.broadcast_arrays(half_width * side, y + fold, z - fold), axis=-1)
        with scene.local_frame(0, 0, 0, rng.uniform(0, 2 * np.pi)):
            scene.add_mesh(triangulate_grid(points * height * rng.uniform(0.55, 1.1)), material)


def _create_leaves(rng: Rng, centres: Array, outward: Array, size: float) -> Mesh:
    """Return a rhombus at each centre, facing roughly up and along `outward`."""
    normals = normalise(outward + rng.normal([0, 0.6, 0], 0.5, centres.shape))
    along = normalise(np.cross(normals, rng.normal(size=centres.shape))) * size
    across = np.cross(normals, along) * rng.uniform(0.3, 0.7)
    rim = centres[:, None] + np.stack([along, across, -along, -across], axis=1)
    return Mesh.from_corners(rim[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3, 3))


def add_foliage(scene: Scene, centre: Array, radii: Array, leaf_count: int) -> Array:
    """Fill an ellipsoid with clusters of leaves, and return the (N, 3) cluster centres."""
    rng = scene.rng
    directions = normalise(rng.normal(size=(rng.integers(12, 36), 3)))
    clusters = centre + directions * radii * rng.uniform(0.35, 0.9, (len(directions), 1))
    spread = radii.mean() * rng.uniform(0.2, 0.34)
    size = radii.mean() * rng.uniform(2.2, 3.8) / np.sqrt(leaf_count)
    material = replace(scene.sample_material("leaf"), uv_scale=1 / radii.mean())
    offsets = normalise(rng.normal(size=(leaf_count, 3))) * rng.uniform(0.4, 1.1, (leaf_count, 1))
    centres = clusters[rng.integers(len(clusters), size=leaf_count)] + offsets * spread
    scene.add_mesh(_create_leaves(rng, centres, offsets, size), material)
    if scene.sample_bool(0.15):  # blossom
        blossoms = _create_leaves(rng, centres[::12] + offsets[::12] * size, offsets[::12], size)
        scene.add_mesh(blossoms, scene.sample_material("fruit", "paint"))
    return np.asarray(clusters)


def add_tree(scene: Scene, height: float, leaf_count: int = 6000) -> None:
    """Add a trunk whose branches end in clusters of leaves."""
    rng, bark = scene.rng, scene.sample_material("rock")
    radii = height * rng.uniform([0.18, 0.25, 0.18], [0.42, 0.4, 0.42])
    clusters = add_foliage(scene, np.array([0, height - radii[1], 0]), radii, leaf_count)
    t, radius = np.linspace(0, 1, 8)[:, None], height * rng.uniform(0.015, 0.03)
    for cluster in clusters[:10]:
        path = cluster * t ** np.array([3.5, 1, 3.5]) + rng.normal(0, radius / 3, (8, 3)) * t
        scene.add_mesh(create_tube(path, radius * (1.1 - t)), bark)


def add_grass(scene: Scene, half_extent: float, blade_count: int, material: Material) -> None:
    """Cover a square about the origin with triangular blades."""
    rng = scene.rng
    roots = rng.uniform(-half_extent, half_extent, (blade_count, 3)) * [1, 0, 1]
    height = sample_log_uniform(rng, 0.025, 0.1)
    tips = roots + rng.normal([0, 1, 0], [0.5, 0.25, 0.5], roots.shape) * height
    across = normalise(rng.normal(size=roots.shape) * [1, 0, 1]) * rng.uniform(0.003, 0.006)
    corners = np.stack([roots - across, roots + across, tips], axis=1)
    uv = np.repeat(roots[:, None, ::2], 3, axis=1)  # a blade has the colour of the ground under it
    scene.add_mesh(Mesh.from_corners(corners, uv=uv), material)
