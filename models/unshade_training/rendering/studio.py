"""Products, tabletops and portraits under studio lights."""

from dataclasses import replace

import numpy as np

from unshade_training.rendering import props
from unshade_training.rendering.fittings import add_curtain
from unshade_training.rendering.geometry import (
    Array,
    Rng,
    normalise,
    sample_log_uniform,
    triangulate_grid,
)
from unshade_training.rendering.materials import Material
from unshade_training.rendering.planes import add_shadow_caster
from unshade_training.rendering.scene import (
    LIGHT_GROUPS,
    Camera,
    CameraSampler,
    Light,
    Scene,
    create_distant_light,
)
from unshade_training.rendering.vegetation import add_foliage

PEOPLE = "Characters: (female|male|boy|girl|holding|sitting)"
ANIMALS = "Characters: (bulldog|dog|cat|siamese|rabbit|horse|chicken)|street_rat"
ROUNDED_MODELS = "vase|pot|jug|kettle|cup|mug|bottle|ball|lamp|Vehicles|Characters|food|toy|duck"
FLASH_PROBABILITY = 0.15


def _add_studio_lights(scene: Scene, subject: Array, shadow_probability: float) -> None:
    """Give each group a key light and a fill. Some keys shine through a shadow caster."""
    rng = scene.rng
    scene.environment_radiance = sample_log_uniform(rng, 0.15, 0.9)
    for group in LIGHT_GROUPS:
        direction = normalise(rng.uniform([-1.7, 0.15, -0.15], [1.7, 1.4, 1.3]))
        if scene.sample_bool(shadow_probability):
            key = create_distant_light(
                np.add(direction, [0, 0.3, 0]), 1, sample_log_uniform(rng, 0.002, 0.02)
            )
            add_shadow_caster(scene, subject + 4 * normalise(key.position), 1.2)
        elif scene.sample_bool(0.6):
            key = create_distant_light(direction, 1, sample_log_uniform(rng, 0.02, 0.22))
        else:
            distance, half_size = rng.uniform(1.2, 2.6), sample_log_uniform(rng, 0.02, 0.4)
            key = Light(subject + distance * direction, distance**2, np.full(3, half_size))
        scene.add_light(group, key)
        fill_direction = [rng.normal(0, 0.6), 0.6, 1]
        fill_size = 0.6 if scene.sample_bool(0.55) else 0.06
        fill = create_distant_light(fill_direction, sample_log_uniform(rng, 0.03, 0.6), fill_size)
        scene.add_light(group, fill)


def _sample_flash(rng: Rng, camera: Camera) -> Camera:
    if rng.random() > FLASH_PROBABILITY:
        return camera
    return camera.with_flash(
        rng, rng.uniform(2, 8) * np.sum((camera.target - camera.position) ** 2)
    )


def _add_sweep(scene: Scene, material: Material) -> None:
    """Add a floor that curves up into a wall behind the origin."""
    if scene.sample_bool(0.75):
        material = replace(material, gloss=0.0)
    angle = np.linspace(0, np.pi / 2, 24)
    y = np.concatenate([[0, 0], 1 - np.cos(angle), [1.05, 4]])
    z = np.concatenate([[12, -0.75], -0.8 - np.sin(angle), [-1.8, -1.8]])
    x = np.array([-12.0, 12.0])
    points = np.stack(np.broadcast_arrays(x, y[:, None], z[:, None]), axis=-1)
    uv = np.stack(np.broadcast_arrays(x, (y - z)[:, None]), axis=-1)
    scene.add_mesh(triangulate_grid(points, uv=uv), material)


def build_product(scene: Scene) -> CameraSampler:
    """Build one object, usually glossy, on a sweep, on white or on black."""
    rng, choice, backdrop = scene.rng, scene.rng.random(), scene.rng.random()
    if backdrop < 0.6:
        _add_sweep(
            scene, scene.sample_material("paint", "paint", "wall", "plastic", "wood", "fabric")
        )
    elif backdrop < 0.85:
        scene.materials[0] = replace(scene.materials[0], emission=(1.2, 1.2, 1.2))
    scene.gloss_probability, height = 0.8, 0.9
    with scene.local_frame(0, 0, 0, rng.normal(0, 0.7)):
        if choice < 0.4:
            height = _compute_height(scene.add_random_model(props.PRODUCT_MODELS, 1).size)
        elif choice < 0.8:
            pattern = rng.choice([props.SCULPTURE_MODELS, props.PRODUCT_MODELS, ROUNDED_MODELS])
            main = scene.sample_material("metal", "plastic", "fruit", "decorated")
            height = _compute_height(scene.add_random_model(pattern, 1, main).size)
        elif choice < 0.87:
            props.add_bottle(scene, height)
        elif choice < 0.93:
            height = 0.5
            props.add_fruit_pile(scene, 0.4, rng.uniform(0.2, 0.45))
        else:
            props.add_vase(scene, height, scene.sample_material("metal", "plastic", "decorated"))
    target = np.array([0, height / 2, 0])
    _add_studio_lights(scene, target, shadow_probability=0)

    def sample_camera(rng: Rng, view_index: int) -> Camera:
        elevation = rng.uniform(0.05, 0.6) + 0.9 * (1 - height) ** 2
        direction = normalise(np.array([rng.normal(0, 0.4), elevation, 1]))
        return Camera(target + direction * rng.uniform(1.8, 2.6), target, 30)

    return sample_camera


def _compute_height(size: Array) -> float:
    return float(size[1] / size.max())


def build_tabletop(scene: Scene) -> CameraSampler:
    """Build a still life of products or a meal, at twice its real size so patterns stay sharp."""
    rng, is_meal = scene.rng, scene.sample_bool(0.45)
    table = scene.sample_material("wood", "wood", "boards", "stone", "fabric", "paint", "tiles")
    scene.add_box((-7, 7), (-0.1, 0), (-3, 7), table)
    wall = scene.sample_material("wall", "wall", "dark_wall", "tiles", "wallpaper", "facade")
    scene.add_box((-7, 7), (0, 3), (-3, -rng.uniform(0.9, 1.8)), wall)
    if scene.sample_bool(0.3):
        with scene.local_frame(0, 0, 0, rng.normal(0, 0.5)):
            mat = scene.sample_material("fabric", "paper", "wood")
            scene.add_box((-0.55, 0.55), (0, 0.004), (-0.4, 0.4), mat)
    scene.gloss_probability = 0.7
    for index in range(rng.integers(4, 14)):
        distance, angle = 0.27 * np.sqrt(index), 2.4 * index + rng.normal(0, 0.15)
        with scene.local_frame(distance * np.cos(angle), 0, distance * np.sin(angle), rng.normal()):
            choice = rng.random() if is_meal else 1
            if choice < 0.35:
                scene.add_random_model(props.FOOD_MODELS, rng.uniform(0.2, 0.42))
            elif choice < 0.65:
                props.add_dish(scene, rng.uniform(0.17, 0.28))
            elif choice < 0.8:
                props.add_fruit_pile(scene, rng.uniform(0.08, 0.18), rng.uniform(0.06, 0.18))
            else:
                props.add_prop(scene, 1.7)
    _add_studio_lights(scene, np.array([0, 0.15, 0]), shadow_probability=0.12)

    def sample_camera(rng: Rng, view_index: int) -> Camera:
        position = rng.uniform([-0.9, 0.45, 1.0], [0.9, 1.8, 1.9])
        field_of_view = rng.uniform(16, 30) if view_index else rng.uniform(30, 52)
        return _sample_flash(rng, Camera(position, rng.normal([0, 0.12, 0], 0.08), field_of_view))

    return sample_camera


def _add_portrait_backdrop(scene: Scene) -> None:
    rng, z = scene.rng, -scene.rng.uniform(0.6, 2.5)
    scene.add_box((-9, 9), (-0.1, 0), (-5, 9), scene.sample_material("boards", "ground", "soil"))
    wall = scene.sample_material("wall", "wall", "dark_wall", "dark_wall", "facade", "wallpaper")
    scene.add_box((-9, 9), (0, 4), (-5, z), wall)
    with scene.local_frame(0, 0, z):
        choice = rng.random()
        if choice < 0.15:
            add_curtain(scene, (-2, 2), (0, 3), scene.sample_material("fabric"))
        elif choice < 0.3:
            add_foliage(scene, np.array([0, 1.2, -0.3]), np.array([1.8, 1.3, 0.2]), 9000)
        elif choice < 0.55:
            with scene.local_frame(rng.normal(0, 0.7), 0, 0.1):
                scene.add_model(scene.catalogue.sample_model(rng, "furniture|Living room", 2.2))


def build_portrait(scene: Scene) -> CameraSampler:
    """Build a person, an animal or a painted bust: first a close-up of the head, then wider."""
    rng, choice = scene.rng, scene.rng.random()
    _add_portrait_backdrop(scene)
    first_mesh = len(scene.meshes)
    with scene.local_frame(0, 0, 0, rng.normal(0, 0.35)):
        if choice < 0.8:
            scene.add_model(scene.catalogue.sample_model(rng, PEOPLE))
        elif choice < 0.93:
            scene.add_random_model(ANIMALS, 0.7)
        else:
            scene.add_random_model("_bust|_head", 0.5, scene.sample_material("skin"))
    points = np.concatenate([mesh.corners.reshape(-1, 3) for mesh, _ in scene.meshes[first_mesh:]])
    height = points[:, 1].max()
    head = points[points[:, 1] > height - 0.2].mean(0)
    head[1] = height - 0.13
    for side in (-1, 1):
        if scene.sample_bool(0.25):
            with scene.local_frame(side * rng.uniform(0.6, 0.9), 0, -0.3, rng.normal(0, 0.5)):
                scene.add_model(scene.catalogue.sample_model(rng, PEOPLE))
    _add_studio_lights(scene, head, shadow_probability=0.15)
    scene.environment_radiance *= 0.4

    def sample_camera(rng: Rng, view_index: int) -> Camera:
        span = (
            rng.uniform(0.55, 1.2) * max(height, 0.9) ** 0.5
            if view_index
            else rng.uniform(0.27, 0.5)
        )
        target = head + rng.normal(0, 0.04 * span, 3)
        target[1] = max(target[1] - 0.42 * (span - 0.3), min(0.2, head[1]))
        direction = normalise(np.array([rng.normal(0, 0.3), rng.uniform(-0.05, 0.25), 1]))
        return _sample_flash(rng, Camera(target + direction * span * 1.87, target, 30))

    return sample_camera
