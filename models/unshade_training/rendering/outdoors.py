"""Streets, landscapes and sunlit ground, under a sky and two alternative suns."""

from dataclasses import replace

import numpy as np

from unshade_training.rendering.bitmaps import encode_srgb
from unshade_training.rendering.fittings import add_frame
from unshade_training.rendering.geometry import (
    Array,
    Rng,
    Span,
    create_fractal_noise,
    create_height_field,
    create_noise,
    create_superellipsoid,
    create_tube,
    displace_grid,
    sample_log_uniform,
    triangulate_grid,
)
from unshade_training.rendering.materials import Material, make_glossy
from unshade_training.rendering.palette import sample_colour
from unshade_training.rendering.planes import add_shadow_caster
from unshade_training.rendering.props import CHARACTER_MODELS
from unshade_training.rendering.scene import (
    LIGHT_GROUPS,
    Camera,
    CameraSampler,
    Scene,
    create_distant_light,
)
from unshade_training.rendering.vegetation import add_foliage, add_grass, add_plant, add_tree

STREET_MODELS = (
    "Exterior: .*(bench|trash|hydrant|mailbox|cafe|umbrella|box|bank|chair|railing|hedge|bike)"
    "|street_lamp|street l|lamppost|barrel|barrier|utility_box|crate|planter|trashbag|tyre"
)
SKY_TEXTURE_SIZE = 512


def _create_sky_texture(rng: Rng) -> Array:
    """Return sRGB texels from the zenith (first row) to the nadir: haze, and clouds."""
    elevation = np.linspace(1, -1, SKY_TEXTURE_SIZE)[:, None, None].clip(0)
    zenith = np.array([0.13, 0.33, 0.85]) ** rng.uniform(0.35, 1.15)
    haze = np.exp(-elevation / rng.uniform(0.08, 0.4)) * rng.uniform(0.4, 0.95)
    sky = zenith + (np.array([0.8, 0.86, 0.92]) - zenith) * haze
    density = create_fractal_noise(rng, SKY_TEXTURE_SIZE, rng.uniform(1.3, 1.7), rng.uniform(2, 4))
    density = density[..., None] - rng.uniform(-1.2, 2.2)
    cloud = 0.95 - rng.uniform(0.05, 0.25) * density.clip(0, 2) * np.array([1.1, 1, 0.85])
    return encode_srgb(sky + (cloud - sky) * np.tanh(density.clip(0) * rng.uniform(0.7, 3)))


def _add_daylight(scene: Scene, sun_elevation: Span) -> None:
    """`sun_elevation` is the range of the suns' y, where x and z are about 1."""
    rng, (sky, *suns) = scene.rng, LIGHT_GROUPS
    scene.add_light(sky, create_distant_light([0, 1, 0.1], 1, 0.95))
    for group in suns:
        direction = [rng.normal(0, 0.9), rng.uniform(*sun_elevation), rng.normal(0.3, 0.6)]
        angular_size = sample_log_uniform(rng, 0.002, 0.02 if scene.sample_bool(0.8) else 0.15)
        scene.add_light(group, create_distant_light(direction, 1, angular_size))
    sky_emission, sun_emission = rng.uniform(0.3, 0.9), rng.uniform(0.06, 0.2)
    emission = (sky_emission, sun_emission, sun_emission)
    scene.materials[0] = Material(
        None, np.array([0.5, 0.6, 0.75]), texture=_create_sky_texture(rng), emission=emission
    )


def _add_building(scene: Scene, width: float) -> None:
    """Add a facade on z = 0 from x = 0, with rows of windows, and a shop front or balconies."""
    rng = scene.rng
    storey_count, storey = rng.integers(1, 5), rng.uniform(2.7, 3.3)
    height, wall = storey_count * storey + 0.5, scene.sample_material("facade")
    trim = scene.sample_material("paint", "paint", "stone", "plastic")
    glass = Material(None, sample_colour(rng, "black"), gloss=2.0, roughness=0.04)
    scene.add_box((0, width), (0, height), (-7, 0), wall)
    scene.add_box((-0.2, width + 0.2), (height, height + 0.25), (-7, rng.uniform(0.15, 0.8)), trim)
    if scene.sample_bool(0.4):
        ridge = [[[x, height + y, z] for x in (0, width)] for y, z in [(0.25, 0.2), (3, -3.5)]]
        scene.add_mesh(triangulate_grid(np.array(ridge)), scene.sample_material("ground"))
    column_count = max(1, int(width / rng.uniform(1.7, 2.8)))
    half_width, window_height = rng.uniform(0.35, 0.7), rng.uniform(1, 1.7)
    has_balconies, has_shop = rng.random(2) < [0.3, 0.45]
    for bottom in 0.9 + storey * np.arange(int(has_shop), storey_count):
        for centre in (np.arange(column_count) + 0.5) * width / column_count:
            x, y = (centre - half_width, centre + half_width), (bottom, bottom + window_height)
            scene.add_box(x, y, (0, 0.02), glass)
            add_frame(scene, x, y, (0, 0.1), 0.08, trim)
            scene.add_box((centre - 0.025, centre + 0.025), y, (0, 0.05), trim)
            overhang = 0.8 if has_balconies and bottom > storey else 0.18
            scene.add_box((x[0] - 0.1, x[1] + 0.1), (bottom - 0.1, bottom), (0, overhang), trim)
    if has_shop:
        _add_shop_front(scene, (0.4, width - 0.4), glass, trim)


def _add_shop_front(scene: Scene, x: Span, glass: Material, trim: Material) -> None:
    scene.add_box(x, (0.4, 2.3), (0, 0.03), glass)
    add_frame(scene, x, (0.3, 2.3), (0, 0.12), 0.12, trim)
    sign = replace(scene.sample_material("label"), uv_scale=0.25)
    scene.add_box(x, (2.45, 3.1), (0, 0.15), sign)
    if scene.sample_bool(0.6):
        awning = [[[end, y, z] for end in x] for y, z in [(2.45, 0), (2.05, 1.3)]]
        scene.add_mesh(triangulate_grid(np.array(awning)), scene.sample_material("fabric"))


def _add_street_side(scene: Scene, kerb: float) -> None:
    """Add a pavement at z < -`kerb`, with buildings, trees, people and parked vehicles."""
    rng, left = scene.rng, -26.0
    scene.add_box(
        (-60, 60), (0, 0.12), (-30, -kerb), scene.sample_material("ground", "ground", "soil")
    )
    while left < 22:
        width = rng.uniform(4, 11)
        with scene.local_frame(left, 0, -kerb - rng.uniform(2, 4)):
            _add_building(scene, width)
        left += width + rng.choice([0, 0, rng.uniform(1, 6)])
    for pattern in rng.choice([STREET_MODELS, STREET_MODELS, CHARACTER_MODELS], 8):
        with scene.local_frame(
            rng.normal(0, 5), 0.12, -kerb - rng.uniform(0.3, 2), rng.uniform(0, 7)
        ):
            scene.add_model(scene.catalogue.sample_model(rng, pattern, 5))
    for _ in range(rng.integers(0, 4)):
        with scene.local_frame(rng.normal(0, 9), 0, -kerb - 0.7):
            add_tree(scene, rng.uniform(3.5, 8))
    for x in rng.choice(np.arange(-11, 12, 5.5), rng.integers(1, 4), replace=False):
        vehicle = scene.catalogue.sample_model(rng, "Vehicles", 6)
        materials = [make_glossy(rng, m) for m in scene.create_model_materials(vehicle)]
        with scene.local_frame(x, 0, 1.1 - kerb, np.pi / 2):
            scene.add_model(vehicle, materials)


def build_street(scene: Scene) -> CameraSampler:
    """Build a road along x, with buildings on one side or on both."""
    rng, kerb = scene.rng, scene.rng.uniform(3, 6)
    scene.add_box((-58, 58), (-1, 0), (-58, 58), scene.sample_material("ground"))
    marking = scene.sample_material("paint")
    for left in range(-30, 30, 4) if scene.sample_bool(0.6) else ():
        scene.add_box((left, left + 2), (0, 0.004), (0, 0.15), marking)
    for side in range(rng.integers(1, 3)):
        with scene.local_frame(0, 0, 0, side * np.pi):
            _add_street_side(scene, kerb)
    _add_daylight(scene, (0.45, 1.6))

    def sample_camera(rng: Rng, view_index: int) -> Camera:
        position = rng.uniform([-12, 1.3, -1], [12, 2.2, kerb - 2.2])
        target = rng.normal([0, 2.2, -kerb], [5, 1, 1.5])
        return Camera(position, target, rng.uniform(30, 72))

    return sample_camera


def _add_boulder(scene: Scene, size: float, material: Material) -> None:
    rng = scene.rng
    points = create_superellipsoid(size * rng.uniform(0.6, 1.2, 3), rng.uniform(2, 4), 32)
    relief = create_noise(rng, (32, 64), 4) + 0.4 * np.abs(create_noise(rng, (32, 64), 1.3))
    relief *= np.sin(np.linspace(0, np.pi, 32))[:, None] * size * 0.05
    scene.add_mesh(triangulate_grid(displace_grid(points, relief) - [0, 0.2 * size, 0]), material)


def build_landscape(scene: Scene) -> CameraSampler:
    """Build a meadow with trees, shrubs and rocks, which hills surround."""
    rng, half_extent = scene.rng, 40
    x, z = np.meshgrid(*2 * [np.linspace(-half_extent, half_extent, 160)])
    hills = (np.hypot(x, z) / 14 - 1).clip(0, 1.5) * rng.uniform(0, 1.6)
    heights = hills * (1 + create_fractal_noise(rng, 160, 1.9)).clip(0)
    soil, rock = scene.sample_material("soil"), scene.sample_material("rock")
    scene.add_mesh(create_height_field(heights, half_extent), soil)
    scene.add_box((-300, 300), (-1, -0.05), (-300, 300), soil)
    if scene.sample_bool(0.4):
        with scene.local_frame(rng.normal(), 0, 0, rng.normal(0, 0.4)):
            scene.add_box((-1, 1), (0, 0.01), (-14, 14), scene.sample_material("ground"))
    for _ in range(rng.integers(3, 11)):
        with scene.local_frame(rng.normal(0, 6), 0, rng.uniform(-13, 1)):
            add_tree(scene, rng.uniform(3, 9), 7000)
    for angle in rng.normal(0, 0.6, rng.choice([0, 10, 22])):  # the edge of a wood
        with scene.local_frame(0, 0, 0, angle), scene.local_frame(0, -0.5, -rng.uniform(13, 20)):
            add_tree(scene, rng.uniform(4, 10), 2500)
    for choice in rng.random(rng.integers(12, 28)):
        with scene.local_frame(rng.normal(0, 3.5), 0, rng.normal(0, 3), rng.uniform(0, 7)):
            if choice < 0.35:
                radii = rng.uniform(0.4, 1.1, 3)
                add_foliage(scene, radii * [0, 0.7, 0], radii, 3000)
            elif choice < 0.55:
                add_plant(scene, rng.uniform(0.5, 1.4))
            elif choice < 0.7:
                _add_boulder(scene, sample_log_uniform(rng, 0.3, 2), rock)
            elif choice < 0.85:
                scene.add_random_model(
                    "nature-rocks/.*(rock|bould|stone)|stump", rng.uniform(0.5, 2.5)
                )
            else:
                scene.add_model(scene.catalogue.sample_model(rng, f"{CHARACTER_MODELS}|bench|hut"))
    _add_daylight(scene, (0.25, 1.3))

    def sample_camera(rng: Rng, view_index: int) -> Camera:
        position = rng.uniform([-4, 0.8, 4], [4, 2.5, 9])
        if view_index:  # closer, on the shrubs
            return Camera(position, rng.normal([0, 0.6, 1], [2, 0.2, 1]), rng.uniform(18, 45))
        return Camera(position, rng.normal([0, 2.4, -4], [3, 0.9, 1]), rng.uniform(40, 70))

    return sample_camera


def build_ground(scene: Scene) -> CameraSampler:
    """Build paving or grass seen from above, with the shadows of objects in and out of view."""
    rng = scene.rng
    ground = scene.sample_material("ground", "ground", "ground", "soil", "soil", "tiles")
    scene.add_box((-58, 58), (-1, -0.1), (-58, 58), ground)
    relief = create_noise(rng, (128, 128), rng.uniform(1.5, 4)) * rng.choice([0, 0, 0.004, 0.015])
    scene.add_mesh(create_height_field(relief, 5), ground)
    if ground.finish == "soil" and scene.sample_bool(0.15):
        add_grass(scene, 2.8, 70_000, ground)
    for _ in range(rng.integers(0, 3)):  # road markings, kerbs and verges
        with scene.local_frame(rng.normal(), 0, rng.normal(), rng.uniform(0, np.pi)):
            top, width = rng.choice([0.01, 0.01, 0.12]), sample_log_uniform(rng, 0.08, 3)
            material = scene.sample_material(
                "ground", "soil", "plastic" if width < 0.3 else "tiles"
            )
            scene.add_box((-9, 9), (0, top + rng.uniform(0, 0.003)), (0, width), material)
    if scene.sample_bool(0.35):
        wall = scene.sample_material("facade", "wall")
        scene.add_box((-9, 9), (0, rng.uniform(1, 5)), (-4, -rng.uniform(0.8, 3)), wall)
    for _ in range(rng.integers(0, 4)):
        with scene.local_frame(rng.normal(0, 1.7), 0, rng.normal(0, 1.5), rng.uniform(0, 7)):
            scene.add_model(scene.catalogue.sample_model(rng, f"{STREET_MODELS}|Characters", 4))
    if scene.sample_bool(0.3):
        pole = np.linspace([0, 0, 0], [0, 6, 0], 2) + rng.normal(0, [2, 0, 2])
        scene.add_mesh(create_tube(pole, rng.uniform(0.03, 0.15)), scene.sample_material("plastic"))
    _add_daylight(scene, (0.7, 1.6))
    for group in LIGHT_GROUPS[1:]:
        for _ in range(rng.integers(1, 3)):
            towards_sun = scene.lights[group][0].position
            position = towards_sun * rng.uniform(3.2, 4.5) / towards_sun[1]
            add_shadow_caster(scene, position + rng.normal(0, [0.7, 0, 0.7]), rng.uniform(1.2, 3))

    def sample_camera(rng: Rng, view_index: int) -> Camera:
        position = np.array([rng.normal(0, 0.7), rng.uniform(1.3, 2.2), rng.uniform(0.6, 2.8)])
        return Camera(position, rng.normal(0, [0.4, 0, 0.25]), rng.uniform(40, 68))

    return sample_camera
