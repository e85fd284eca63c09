"""Single objects under studio lights, usually on black."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from unshade_training.rendering import props
from unshade_training.rendering.geometry import (
    Mesh,
    Rng,
    add_wrinkles,
    create_box,
    create_noise,
    create_superellipsoid,
    displace_grid,
    sample_log_uniform,
    triangulate_grid,
)
from unshade_training.rendering.scene import (
    LIGHT_GROUPS,
    Camera,
    CameraSampler,
    Scene,
    create_distant_light,
)


def _create_figurine(rng: Rng) -> list[Mesh]:
    """Return a body with limbs, lumpy at a large scale and carved at a small one."""
    meshes, relief, grain = [], sample_log_uniform(rng, 0.0002, 0.003), rng.uniform(0.7, 2.5)
    for limb in range(rng.integers(1, 8)):
        size, row_count = rng.uniform(0.45, 0.9, 3), 110
        if limb:
            size, row_count = rng.uniform([0.1, 0.2, 0.1], [0.35, 0.7, 0.35]), 48
        points = create_superellipsoid(size, rng.uniform(2, 3), row_count)
        shape = points.shape[0], points.shape[1]
        pole_fade = np.sin(np.linspace(0, np.pi, row_count))[:, None]
        lumps = (
            create_noise(rng, shape, row_count / rng.uniform(6, 14))
            * size.min()
            * rng.uniform(0, 0.07)
        )
        points = add_wrinkles(
            rng, displace_grid(points, lumps * pole_fade), relief * 2, grain * 2.5
        )
        mesh = triangulate_grid(
            displace_grid(points, create_noise(rng, shape, grain) * relief * pole_fade)
        )
        rotation = Rotation.from_rotvec(rng.normal(0, 1.2 if limb else 0.1, 3)).as_matrix()
        meshes.append(
            mesh.transform(rotation, rng.normal([0, 0.35, 0], 0.14) if limb else [0, 0, 0])
        )
    return meshes


def _create_crumpled_sheet(rng: Rng) -> Mesh:
    row_count, is_creased = (rng.integers(4, 14), True) if rng.random() < 0.6 else (80, False)
    x, y = np.meshgrid(
        np.linspace(-0.5, 0.5, row_count), np.linspace(0, rng.uniform(0.6, 1), row_count)
    )
    points = np.stack([x, y, 0.3 * np.sin(x * rng.uniform(0, 3)) ** 2 - 0.4 * y], axis=-1)
    if is_creased:
        points = points + rng.normal(0, rng.uniform(0.08, 0.3) / row_count, points.shape)
    else:
        points = add_wrinkles(rng, points, rng.uniform(0.01, 0.05), rng.uniform(3, 8))
    return triangulate_grid(points, smooth=not is_creased, uv=points[..., :2])


def build_object(scene: Scene) -> CameraSampler:
    """Build one object, usually matte and on black."""
    rng = scene.rng
    material, choice = scene.sample_material("decorated"), rng.random()
    with scene.local_frame(0, 0, 0, rng.normal(0, 0.5)):
        if choice < 0.42:
            pattern = rng.choice(
                [
                    props.HOUSEHOLD_MODELS,
                    props.PRODUCT_MODELS,
                    props.SCULPTURE_MODELS,
                    props.CHARACTER_MODELS,
                ]
            )
            scene.add_random_model(pattern, 1, material if scene.sample_bool(0.45) else None)
        elif choice < 0.68:
            for mesh in _create_figurine(rng):
                scene.add_mesh(
                    mesh, material if scene.sample_bool(0.85) else scene.sample_material("plastic")
                )
        elif choice < 0.8:
            scene.add_mesh(_create_crumpled_sheet(rng), material)
        elif choice < 0.9:
            props.add_vase(scene, 0.9, material)
        else:
            x, y, z = rng.uniform(0.15, 0.4, 3)
            scene.add_mesh(create_box((-x, x), (0, 2 * y), (-z, z)), material)
    corners = np.concatenate([mesh.corners for mesh, _ in scene.meshes])
    low, high = corners.min((0, 1)), corners.max((0, 1))

    backdrop = rng.random()
    scene.environment_radiance = rng.choice([0, 0.2])
    if backdrop < 0.12:
        sweep = scene.sample_material("paint", "paint", "plastic", "wood", "fabric")
        scene.add_box((-9, 9), (low[1] - 0.1, low[1]), (-9, 9), sweep)
    elif backdrop < 0.2:
        scene.materials[0] = replace(scene.materials[0], emission=(1.3, 1.3, 1.3))
    for group in LIGHT_GROUPS:
        direction = rng.uniform([-1.5, -0.1, -0.1], [1.5, 1.4, 1.2])
        direction[1] = max(direction[1], 0.2 if backdrop < 0.12 else -1)
        scene.add_light(
            group, create_distant_light(direction, 1, sample_log_uniform(rng, 0.01, 0.3))
        )
        scene.add_light(
            group, create_distant_light([0, 0.6, 1], sample_log_uniform(rng, 0.005, 0.4), 0.6)
        )

    def sample_camera(rng: Rng, view_index: int) -> Camera:
        offset = np.array([rng.normal(0, 0.5), rng.uniform(0.05, 0.7), 1])
        offset *= (high - low).max() * rng.uniform(2.2, 3.0) / np.linalg.norm(offset)
        return Camera((low + high) / 2 + offset, (low + high) / 2, 27)

    return sample_camera
