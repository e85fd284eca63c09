"""Nearly planar subjects: a surface under cast shadows, and artwork that is already flat."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from unshade_training.rendering.fittings import add_frame
from unshade_training.rendering.geometry import (
    Array,
    Rng,
    create_box,
    create_height_field,
    create_noise,
    normalise,
    sample_log_uniform,
    triangulate_grid,
)
from unshade_training.rendering.props import add_prop
from unshade_training.rendering.scene import (
    LIGHT_GROUPS,
    Camera,
    CameraSampler,
    Light,
    Scene,
    create_distant_light,
)
from unshade_training.rendering.vegetation import add_foliage


def add_shadow_caster(scene: Scene, position: Array, size: float) -> None:
    """Add leaves, slats, a polygon or a model about `position`, for its shadow alone."""
    rng, choice, material = scene.rng, scene.rng.random(), scene.sample_material("plastic")
    rotation = Rotation.from_rotvec(rng.normal(0, [0.3, 2, 0.3])).as_matrix()
    if choice < 0.25:
        add_foliage(
            scene, position, size * np.array([0.7, 0.25, 0.7]), int(rng.integers(200, 1500))
        )
    elif choice < 0.4:
        pitch, duty = sample_log_uniform(rng, 0.04, 0.25), rng.uniform(0.2, 0.7)
        for left in np.arange(-0.6, 0.6, pitch):
            slat = create_box((left, left + pitch * duty), (0, 0.005), (-0.7, 0.7))
            scene.add_mesh(slat.transform(rotation, position, size), material)
    elif choice < 0.72:
        angle = np.linspace(0, 2 * np.pi, rng.integers(4, 12))
        rim = np.stack([np.cos(angle), 0 * angle, np.sin(angle) * rng.uniform(0.15, 1)], axis=-1)
        polygon = triangulate_grid(np.stack([0 * rim, rim]), smooth=False)
        scene.add_mesh(polygon.transform(rotation, position, 0.5 * size), material)
    else:
        model = scene.catalogue.sample_model(rng, "Characters|chair|railing|umbrella|bike|ladder")
        lying = rotation @ Rotation.from_rotvec([np.pi / 2, 0, 0]).as_matrix()
        scale = size / model.size.max()
        offset = position - lying @ [0, scale * model.size[1] / 2, 0]
        for part in model.parts:
            scene.add_mesh(part.mesh.transform(lying, offset, scale), material)


def build_shadowed_plane(scene: Scene) -> CameraSampler:
    """Build paper, cloth or a board seen from above, with hard and soft shadows across it."""
    rng = scene.rng
    base = scene.sample_material("wood", "wall", "fabric", "stone", "boards", "facade", "rug")
    scene.add_box((-9, 9), (-1, -0.04), (-9, 9), base)
    if scene.sample_bool(0.55):
        creases = np.abs(create_noise(rng, (96, 96), (rng.uniform(3, 14), rng.uniform(3, 14))))
        heights = creases * rng.choice([0, 0.004, 0.012, 0.03]) - 0.035
        with scene.local_frame(0, 0, 0, rng.normal(0, 0.15)):
            sheet = scene.sample_material("paper", "paper", "fabric", "canvas")
            scene.add_mesh(create_height_field(heights, rng.uniform(0.5, 1.1)), sheet)
    for _ in range(rng.choice([0, 0, 1, 3])):
        with scene.local_frame(rng.normal(0, 0.5), -0.04, rng.normal(0, 0.5), rng.uniform(0, 7)):
            add_prop(scene, 2)
    for group in LIGHT_GROUPS:
        direction = np.array([rng.normal(0, 0.7), 1, rng.normal(0, 0.7)])
        angular_size = sample_log_uniform(rng, 0.001, 0.06)
        scene.add_light(group, create_distant_light(direction, 1, angular_size))
        scene.add_light(
            group, create_distant_light([0, 1, 0.2], sample_log_uniform(rng, 0.1, 0.9), 0.9)
        )
        add_shadow_caster(
            scene, 2.9 * direction + rng.normal(0, [0.4, 0, 0.4]), rng.uniform(0.8, 1.8)
        )

    def sample_camera(rng: Rng, view_index: int) -> Camera:
        position = np.array([rng.normal(0, 0.1), rng.uniform(1.5, 2.1), rng.uniform(0.25, 1.3)])
        return Camera(position, np.zeros(3), rng.uniform(35, 55))

    return sample_camera


def build_flat_artwork(scene: Scene) -> CameraSampler:
    """Build a painting, print or colour map seen head-on, under even light or a gallery lamp."""
    rng = scene.rng
    canvas = scene.sample_material("canvas", "canvas", "canvas", "paper", "rug", "ground")
    canvas = replace(canvas, bump_slope=0.0, gloss=0.0)
    half_size, is_framed = 3.0, scene.sample_bool(0.3)
    if is_framed:
        half_size, canvas = rng.uniform(0.4, 0.6), scene.sample_material("canvas")
        scene.add_box((-9, 9), (-9, 9), (-1, -0.03), scene.sample_material("wall", "dark_wall"))
        outer = (-half_size - 0.06, half_size + 0.06)
        add_frame(scene, outer, outer, (-0.03, 0.03), 0.07, scene.sample_material("wood", "metal"))
    scene.add_box((-half_size, half_size), (-half_size, half_size), (-0.03, 0), canvas)
    for group in LIGHT_GROUPS:
        direction = normalise(rng.normal([0, 0.4, 1], [0.5, 0.3, 0]))
        scene.add_light(group, create_distant_light(direction, 1, 0.1 if is_framed else 0.001))
        if scene.sample_bool(0.6 if is_framed else 0.2):
            lamp = Light(
                direction * 1.6, rng.uniform(1, 8), axis=-direction, beam=(0.8, 1), spill=0.2
            )
            scene.add_light(group, lamp)

    def sample_camera(rng: Rng, view_index: int) -> Camera:
        position = rng.normal([0, 0, 2.2], 0.25 if is_framed else 0.02)
        return Camera(position, np.zeros(3), rng.uniform(25, 42))

    return sample_camera
