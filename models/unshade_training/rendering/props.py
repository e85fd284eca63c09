"""Small objects that stand on surfaces, and the label patterns that select models."""

from dataclasses import replace

import numpy as np

from unshade_training.rendering.geometry import (
    Span,
    create_noise,
    create_superellipsoid,
    displace_grid,
    revolve_profile,
    triangulate_grid,
)
from unshade_training.rendering.materials import Material, make_glossy
from unshade_training.rendering.scene import Scene
from unshade_training.rendering.vegetation import add_plant

HOUSEHOLD_MODELS = "Kitchen|Miscellaneous: (?!square|rounded|wall)|Office|Living room|Bath|Bedroom"
PRODUCT_MODELS = "Models: (?!.*(furniture|nature-|rock|grass|shrub|plant))"
FOOD_MODELS = "food|cake|croissant|banana|buns|potato|bread|fruit|apple$|pizza|cheese$|egg"
SCULPTURE_MODELS = "_bust|_head|statue|elephant|gnome"
CHARACTER_MODELS = "Characters"


def add_vase(scene: Scene, height: float, material: Material) -> None:
    """Add a surface of revolution with a random profile."""
    profile = np.exp(0.3 * create_noise(scene.rng, (64, 2), scene.rng.uniform(3, 9))[:40, 0])
    profile = profile ** scene.rng.uniform(0, 1.3) * scene.rng.uniform(0.15, 0.45)
    points = revolve_profile(profile, np.linspace(0, 1, 40), 40)
    scene.add_mesh(triangulate_grid(points * height), material)


def add_bottle(scene: Scene, height: float) -> None:
    """Add a bottle or a can, with a label and a cap."""
    rng = scene.rng
    radius, y = height * rng.uniform(0.12, 0.3), np.linspace(0, 1, 32)
    shoulder = np.tanh((y - rng.uniform(0.6, 1)) * rng.uniform(8, 20)) / 2 + 0.5
    radii = radius * (1 - rng.uniform(0.3, 0.7) * shoulder)
    body = make_glossy(rng, scene.sample_material("plastic", "plastic", "metal"))
    label = replace(scene.sample_material("label"), uv_scale=2)
    cap = revolve_profile(radii[-1] * np.array([1.1, 1.1, 1.1, 1, 0]), [0.93, 0.98, 1, 1.01, 1.01])
    scene.add_mesh(triangulate_grid(revolve_profile(radii, y * height, 32)), body)
    band = revolve_profile(radii[4:18] + 0.002 * height, y[4:18] * height, 32)
    scene.add_mesh(triangulate_grid(band), label)
    scene.add_mesh(
        triangulate_grid(cap * [1, height, 1]), scene.sample_material("plastic", "metal")
    )


def add_dish(scene: Scene, radius: float) -> None:
    """Add a plate, a bowl or a cup; a wide one may contain fruit."""
    rng = scene.rng
    depth, exponent = rng.choice([0.12, 0.5, 0.7, 1.6]) * radius, rng.uniform(2.5, 6)
    radius *= 0.6 if depth > radius else 1
    t = np.linspace(0.01, 1, 20) ** 0.6
    heights = depth * t**exponent
    radii = radius * np.concatenate([t, [0.985], 0.95 * t[::-1]])
    heights = np.concatenate(
        [heights, [depth + 0.025 * radius], heights[::-1] * 0.97 + 0.04 * depth]
    )
    glaze = make_glossy(
        rng, scene.sample_material("paint", "paint", "plastic", "decorated", "metal")
    )
    scene.add_mesh(triangulate_grid(revolve_profile(radii, heights, 40)), glaze)
    if depth < radius and scene.sample_bool(0.65):
        add_fruit_pile(scene, radius * 0.55, radius * rng.uniform(0.25, 0.6), 0.3 * depth)


def add_fruit_pile(scene: Scene, radius: float, fruit_size: float, base: float = 0.0) -> None:
    """Add a heap of lumpy ellipsoids within `radius` of the origin, starting at height `base`."""
    rng = scene.rng
    skins = [scene.sample_material("fruit") for _ in range(rng.integers(1, 4))]
    points = create_superellipsoid(fruit_size * rng.uniform(0.8, 1.25, 3), 2.1, 14)
    lumps = create_noise(rng, (14, 28), 2.5) * np.sin(np.linspace(0, np.pi, 14))[:, None]
    fruit = triangulate_grid(displace_grid(points, lumps * fruit_size * 0.015))
    for index in range(int(4 * (radius / fruit_size) ** 2) + 1):
        distance, angle = 0.52 * fruit_size * np.sqrt(index), 2.4 * index
        height = base + rng.uniform(0, 0.7) * max(radius - distance, 0) * (index > 0)
        with scene.local_frame(distance * np.cos(angle), height, distance * np.sin(angle), angle):
            scene.add_mesh(fruit, skins[rng.integers(len(skins))])


def add_book_stack(scene: Scene, width: float) -> None:
    """Add a few books or magazines, lying flat."""
    rng, bottom = scene.rng, 0.0
    for _ in range(rng.integers(1, 4)):
        x, z = width * rng.uniform([0.4, 0.28], [0.5, 0.38])
        top = bottom + width * rng.uniform(0.02, 0.15)
        with scene.local_frame(0, 0, 0, rng.normal(0, 0.25)):
            scene.add_box(
                (-x, x), (bottom, top), (-z, z), scene.sample_material("label", "plastic")
            )
        bottom = top


def add_prop(scene: Scene, scale: float = 1.0) -> None:
    """Add one household object, at `scale` times its real size."""
    rng, choice = scene.rng, scene.rng.random()
    if choice < 0.3:
        scene.add_random_model(PRODUCT_MODELS, scale * rng.uniform(0.14, 0.38))
    elif choice < 0.56:
        scene.add_model(scene.catalogue.sample_model(rng, HOUSEHOLD_MODELS, 0.55), scale=scale)
    elif choice < 0.64:
        material = scene.sample_material("label", "plastic", "decorated", "metal")
        add_vase(scene, scale * rng.uniform(0.12, 0.4), material)
    elif choice < 0.73:
        add_bottle(scene, scale * rng.uniform(0.1, 0.32))
    elif choice < 0.82:
        add_dish(scene, scale * rng.uniform(0.08, 0.16))
    elif choice < 0.89:
        add_book_stack(scene, scale * rng.uniform(0.2, 0.32))
    elif choice < 0.94:
        add_potted_plant(scene, scale * rng.uniform(0.25, 0.5))
    else:
        width, height, depth = scale * rng.uniform(0.04, 0.28, 3)
        scene.add_box((0, width), (0, height), (0, depth / 2), scene.sample_material("label"))


def add_potted_plant(scene: Scene, height: float) -> None:
    """Add a pot with a plant of the given total height."""
    pot = revolve_profile(height * np.array([0.1, 0.14]), [0, 0.26 * height])
    scene.add_mesh(triangulate_grid(pot), scene.sample_material("plastic", "stone"))
    with scene.local_frame(0, 0.2 * height, 0):
        add_plant(scene, 0.8 * height)


def add_clutter(scene: Scene, x: Span, y: float, z: Span, count: int | np.integer) -> None:
    """Scatter `count` props over a rectangle at height `y`, and mark it for close-ups."""
    rng = scene.rng
    scene.add_point_of_interest(sum(x) / 2, y + 0.1, sum(z) / 2)
    for _ in range(count):
        with scene.local_frame(rng.uniform(*x), y, rng.uniform(*z), rng.normal(0, 0.6)):
            add_prop(scene)
