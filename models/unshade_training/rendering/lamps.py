"""Lamps: each is an emissive mesh, which the camera sees, around a `Light`."""

from dataclasses import replace

import numpy as np

from unshade_training.rendering.geometry import (
    create_superellipsoid,
    revolve_profile,
    sample_log_uniform,
    triangulate_grid,
)
from unshade_training.rendering.scene import MAIN_LAMPS, SIDE_LAMPS, Light, Scene


def add_shaded_lamp(scene: Scene, stem_height: float) -> None:
    """Add a lamp with an emissive shade, which casts cones of light upwards and downwards."""
    rng = scene.rng
    radius, power = rng.uniform(0.11, 0.22), sample_log_uniform(rng, 0.5, 2)
    base = revolve_profile(rng.uniform(0.015, 0.06, 8), np.linspace(0, stem_height, 8))
    scene.add_mesh(triangulate_grid(base), scene.sample_material("plastic", "metal"))
    scene.add_point_of_interest(0, stem_height, 0)
    emission = (0.0, 0.0, power * sample_log_uniform(rng, 0.5, 4))
    shade = replace(
        scene.sample_material("paint", "paint", "paint", "wall"), gloss=0.0, emission=emission
    )
    scene.add_mesh(
        triangulate_grid(
            revolve_profile(
                [radius, radius * rng.uniform(0.5, 1)], [stem_height, stem_height + 0.25]
            )
        ),
        shade,
    )
    edge = rng.uniform(0.4, 0.75)
    light = Light(
        np.array([0, stem_height + 0.12, 0]),
        power,
        beam=(edge, edge + sample_log_uniform(rng, 0.04, 0.3)),
        spill=rng.uniform(0.1, 0.6),
        two_sided=True,
    )
    scene.add_light(SIDE_LAMPS, light)


def add_ceiling_lamp(scene: Scene) -> None:
    """Add a globe, pendant or downlight that hangs from y = 0."""
    rng = scene.rng
    size, drop = rng.uniform(0.1, 0.4), rng.choice([0.0, 0.0, rng.uniform(0.3, 0.8)])
    globe = replace(scene.sample_material("paint"), gloss=0.0, emission=(0.0, 8.0, 0.0))
    scene.add_box((-0.006, 0.006), (-drop, 0), (-0.006, 0.006), scene.sample_material("plastic"))
    with scene.local_frame(0, -drop - size / 2, 0):
        scene.add_mesh(
            triangulate_grid(create_superellipsoid([size, size / 2, size], 2, 10)), globe
        )
    edge = rng.uniform(-0.3, 0.7)
    light = Light(
        np.array([0, -drop - 0.25, 0]),
        sample_log_uniform(rng, 1.5, 5),
        np.full(3, sample_log_uniform(rng, 0.02, 0.15)),
        beam=(edge, edge + 0.25),
        spill=rng.choice([1.0, 0.4, 0.1]),
    )
    scene.add_light(MAIN_LAMPS, light)


def add_wall_lamp(scene: Scene, height: float) -> None:
    """Add a sconce, or a recessed downlight under a ceiling at `height`."""
    rng = scene.rng
    if scene.sample_bool(0.5):
        with scene.local_frame(0, rng.uniform(1.5, 1.8), 0.2):
            add_shaded_lamp(scene, 0.08)
        return
    edge, distance = rng.uniform(0.6, 0.85), rng.uniform(0.2, 0.45)
    disc = revolve_profile([0.001, 0.05], [height - 0.012, height - 0.01]) + np.array(
        [0, 0, distance]
    )
    lens = replace(scene.sample_material("paint"), gloss=0.0, emission=(0.0, 12.0, 0.0))
    scene.add_mesh(triangulate_grid(disc), lens)
    position, beam = np.array([0, height - 0.05, distance]), (edge, edge + rng.uniform(0.03, 0.15))
    scene.add_light(
        MAIN_LAMPS, Light(position, rng.uniform(1.5, 4), np.full(3, 0.02), beam=beam, spill=0.03)
    )
