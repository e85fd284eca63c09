"""Furnished rooms under daylight, ceiling lamps and shaded lamps."""

from dataclasses import replace

import numpy as np

from unshade_training.rendering import fittings, lamps, props
from unshade_training.rendering.fittings import RoomStyle
from unshade_training.rendering.geometry import Array, Rng, normalise, sample_log_uniform
from unshade_training.rendering.materials import Material
from unshade_training.rendering.palette import sample_weighted
from unshade_training.rendering.scene import (
    DAYLIGHT,
    SIDE_LAMPS,
    Camera,
    CameraSampler,
    Light,
    Scene,
    create_distant_light,
)

# The probability of each type of room, and what stands along its walls: keys of FITTINGS, or
# patterns of model labels. An item is repeated to make it more likely.
ROOM_TYPES = {
    (
        *["kitchen"] * 5, "fridge|refrigerator|stove|cooker$|oven$", "door", "chimney_breast",
        "shelf",
    ): 0.23,
    (
        "sofa", "sofa", "sofa", "shelves", "shelves", "stairs", "door", "chimney_breast",
        "sofa|couch|armchair", "Living room", "Living room",
        "ficus|yucca|potted|fireplace|piano|tv|radiator", "sideboard", "sideboard",
        "-furniture/", "-furniture/",
    ): 0.36,
    (
        "bed", "bed", "bed", "shelves", "door", "sideboard", "Bedroom", "Bedroom", "-furniture/",
        "Bedroom: .*(dress|wardrobe|chest|desk|chair)",
    ): 0.27,
    ("Bathroom", "Bathroom", "Bathroom: .*(bath|toilet|basin|vanity)", "counter", "door"): 0.06,
    (
        "Office", "(Office|Living room): .*(desk|table)", "sideboard", "shelf", "shelves", "door",
        "stairs", "chimney_breast", "Miscellaneous",
    ): 0.08,
}  # fmt: skip
CLOSE_UP_VIEW_INDEX = 2
WALL_ITEM_ATTEMPTS = 3
# Each has a builder, and its least and greatest width.
FITTINGS = {
    "kitchen": (fittings.add_kitchen, 1.4, 3.4),
    "counter": (fittings.add_counter, 0.8, 1.8),
    "sofa": (fittings.add_sofa_with_pictures, 1.1, 2.6),
    "bed": (fittings.add_bed, 2.1, 2.8),
    "shelves": (fittings.add_shelves, 0.7, 1.6),
    "stairs": (fittings.add_stairs, 1.8, 3.0),
    "sideboard": (fittings.add_sideboard, 1.0, 1.9),
    "shelf": (fittings.add_wall_shelf, 0.6, 1.2),
    "door": (fittings.add_door, 1.0, 1.15),
}


def build_room(scene: Scene, sunlit: bool = False) -> CameraSampler:
    """Build a furnished room. If `sunlit`, a low sun casts a window's pattern across it."""
    rng = scene.rng
    width, depth = rng.uniform(3, 5.6), rng.uniform(3.7, 6.8)
    scene.is_enclosed = True
    wood, has_dark_walls = scene.sample_material("wood"), scene.sample_bool(0.2)
    style = _sample_style(scene, wood, has_dark_walls, sunlit)
    contents = list(sample_weighted(rng, ROOM_TYPES))
    wall = wood if scene.sample_bool(0.05) else scene.sample_material(*["wall"] * 7, "wallpaper")
    if has_dark_walls:
        wall = scene.sample_material("dark_wall")
    ceiling = scene.sample_material(*["ceiling"] * 15, "boards")
    floor = scene.sample_material(
        "boards", "boards", "boards", "tiles", "tiles", "carpet", "carpet", "stone"
    )
    x, z = (-width / 2 - 0.3, width / 2 + 0.3), (-depth / 2 - 0.3, depth / 2 + 0.3)
    scene.add_box(x, (-0.1, 0), z, floor)
    scene.add_box(x, (style.height, style.height + 0.1), z, ceiling)
    if scene.sample_bool(0.2):
        beams = wood if scene.sample_bool(0.4) else ceiling
        for start in np.arange(z[0], z[1], rng.uniform(0.8, 2.5)):
            scene.add_box(x, (style.height - 0.15, style.height), (start, start + 0.15), beams)

    focus = np.zeros(3)
    sunny_side, mouldings = rng.integers(4), rng.random(3) < [0.85, 0.4, 0.2]
    for side in range(4):
        length, span = (width, depth) if side % 2 == 0 else (depth, width)
        with (
            scene.local_frame(0, 0, 0, side * np.pi / 2),
            scene.local_frame(-length / 2, 0, -span / 2),
        ):
            wall_material = (
                scene.sample_material("wall", "dark_wall", "tiles", "wood")
                if scene.sample_bool(0.13)
                else wall
            )
            _add_wall(scene, style, length, wall_material, contents, side == sunny_side)
            _add_mouldings(scene, style, length, *mouldings)
            if side == sunny_side and sunlit:
                direction = [rng.normal(0, 0.8), rng.uniform(0.05, 0.55), -1]
                irradiance, size = (
                    sample_log_uniform(rng, 1.5, 8),
                    sample_log_uniform(rng, 0.001, 0.008),
                )
                scene.add_light(DAYLIGHT, create_distant_light(direction, irradiance, size))
                focus = _locate_sun_patch(scene, width, depth)
            elif side == sunny_side and scene.sample_bool(0.45):
                direction = [rng.uniform(-1.3, 1.3), rng.uniform(0.2, 1.1), -1]
                sun = create_distant_light(
                    direction, sample_log_uniform(rng, 0.6, 5), sample_log_uniform(rng, 0.003, 0.03)
                )
                scene.add_light(DAYLIGHT, sun)

    if not sunlit and scene.sample_bool(0.35):
        with scene.local_frame(
            -width / 2, 0, rng.choice([-1, 1]) * rng.uniform(0.12, 0.25) * depth
        ):
            fittings.add_partition(scene, style, width, wall)
    with scene.local_frame(rng.normal(0, 0.3), 0, rng.normal(0, 0.5), rng.choice([0, np.pi / 2])):
        _add_centre_furniture(scene, style)
    _add_floor_clutter(scene, width, depth)
    _add_lamps(scene, width, style.height, depth)
    background = scene.sample_material("picture", "paint")
    scene.materials[0] = replace(
        background, gloss=0.0, emission=(sample_log_uniform(rng, 1.5, 6), 0.02, 0.005)
    )

    def sample_camera(rng: Rng, view_index: int) -> Camera:
        position = rng.uniform(-0.42, 0.42, 3) * [width, 0, depth] + [0, rng.uniform(1.1, 1.75), 0]
        x, _, z = focus - position
        heading = np.arctan2(x, z) + rng.normal(0, 0.2 if sunlit else 0.5)
        forward = np.array([np.sin(heading), rng.normal(-0.19, 0.15), np.cos(heading)])
        camera = Camera(position, position + 2 * forward, rng.uniform(42, 82))
        if view_index == CLOSE_UP_VIEW_INDEX:
            targets = (
                [focus] if sunlit or not scene.points_of_interest else scene.points_of_interest
            )
            target = targets[rng.integers(len(targets))] + rng.normal(0, 0.08, 3)
            half_angle = np.arctan2(rng.uniform(0.4, 1), np.linalg.norm(target - position))
            camera = Camera(position, target, min(2 * np.degrees(half_angle), 70))
        if not sunlit and scene.sample_bool(0.15):
            return camera.with_flash(rng, sample_log_uniform(rng, 5, 40))
        return camera

    return sample_camera


def _sample_style(scene: Scene, wood: Material, has_dark_walls: bool, sunlit: bool) -> RoomStyle:
    def sample_wood_or(probability: float, *finish_names: str) -> Material:
        return wood if scene.sample_bool(probability) else scene.sample_material(*finish_names)

    return RoomStyle(
        height=scene.rng.uniform(2.35, 3.1),
        blind_probability=0.6 if sunlit else 0.25,
        trim=sample_wood_or(0.2, "paint"),
        wood=wood,
        cabinets=sample_wood_or(0.2 if has_dark_walls else 0.6, "paint", "paint", "plastic"),
        worktop=scene.sample_material("stone", "stone", "plastic"),
        fabric=scene.sample_material("fabric"),
        curtains=scene.sample_material("fabric"),
        hardware=scene.sample_material("metal", "metal", "plastic"),
    )


def _add_floor_clutter(scene: Scene, width: float, depth: float) -> None:
    rng = scene.rng
    for _ in range(rng.integers(0, 5)):
        x, _, z = rng.uniform(-0.36, 0.36, 3) * [width, 0, depth]
        with scene.local_frame(x, 0, z, rng.uniform(0, 7)):
            if scene.sample_bool(0.2):
                fittings.add_cloth_heap(scene)
            else:
                props.add_prop(scene, 1.3)


def _add_lamps(scene: Scene, width: float, height: float, depth: float) -> None:
    """Add ceiling lamps, and an invisible side lamp if the furniture brought none."""
    rng = scene.rng
    for _ in range(rng.choice([1, 1, 2, 3])):
        x, z = rng.uniform(-0.42, 0.42, 2) * [width, depth]
        with scene.local_frame(x, height, z):
            lamps.add_ceiling_lamp(scene)
    if not scene.lights[SIDE_LAMPS]:
        x, z = rng.uniform(-0.35, 0.35, 2) * [width, depth]
        scene.add_light(SIDE_LAMPS, Light(np.array([x, 1.7, z]), 1.0))


def _locate_sun_patch(scene: Scene, width: float, depth: float) -> Array:
    """Return where the newest light, the sun, falls after passing the window added before it."""
    if len(scene.lights[DAYLIGHT]) < 2:
        return np.zeros(3)
    window, sun = (light.position for light in scene.lights[DAYLIGHT][-2:])
    ray = normalise(window - sun)
    far_walls = np.sign(ray) * [width / 2, 0, depth / 2]
    return np.asarray(window + ray * np.abs((far_walls - window) / ray).min())


def _add_wall(
    scene: Scene,
    style: RoomStyle,
    length: float,
    wall_material: Material,
    contents: list[str],
    has_window: bool,
) -> None:
    """Fill one wall from left to right."""
    rng = scene.rng
    left = 0.0
    window_left = rng.uniform(0, length - 2.4) if has_window or scene.sample_bool(0.3) else np.inf
    while left < length:
        with scene.local_frame(left, 0, 0):
            if left >= window_left:
                width, window_left = min(rng.uniform(1.4, 2.8), length - left), np.inf
                fittings.add_window(scene, style, width, wall_material)
            else:
                space = length - left - (1.4 if window_left < np.inf else 0)
                width = _add_wall_section(scene, style, contents, space, wall_material)
                scene.add_box((0, width), (0, style.height), (-0.2, 0), wall_material)
                if scene.sample_bool(0.07):
                    with scene.local_frame(width / 2, 0, 0):
                        lamps.add_wall_lamp(scene, style.height)
        left += width


def _add_wall_section(
    scene: Scene, style: RoomStyle, contents: list[str], space: float, wall_material: Material
) -> float:
    """Add an item of `contents` that fits in `space`, or else a filler. Return the width used."""
    rng = scene.rng
    for item in rng.choice(contents, WALL_ITEM_ATTEMPTS) if space > 0.5 else ():
        if width := _add_wall_item(scene, style, str(item), space, wall_material):
            return width
    if space < 0.5:
        return 0.2
    with scene.local_frame(0.25, 0, 0.32):
        if scene.sample_bool(0.4):
            lamps.add_shaded_lamp(scene, rng.uniform(1.2, 1.55))
        elif scene.sample_bool(0.5):
            props.add_potted_plant(scene, rng.uniform(0.7, 1.5))
    if scene.sample_bool(0.5):
        fittings.add_pictures(scene, 0.5, rng.uniform(1.2, 1.6))
    return 0.5


def _add_wall_item(
    scene: Scene, style: RoomStyle, item: str, space: float, wall_material: Material
) -> float:
    """Add `item` against the wall and return its width, or 0 if it does not fit in `space`."""
    rng = scene.rng
    if item in FITTINGS:
        build, min_width, max_width = FITTINGS[item]
        if space >= min_width:
            width = rng.uniform(min_width, min(max_width, space))
            build(scene, style, width)
            return width
    elif item == "chimney_breast":
        if space >= 1.3:
            width = rng.uniform(0.4, 1.3)
            fittings.add_chimney_breast(scene, style, width, wall_material)
            return width
    elif (model := scene.catalogue.sample_model(rng, item)).size[0] + 0.15 <= space:
        width, height, depth = model.size
        main = [None, None, style.wood, style.fabric, style.cabinets][rng.integers(5)]
        with scene.local_frame(width / 2 + 0.07, model.elevation, depth / 2 + 0.03):
            scene.add_model(model, scene.create_model_materials(model, main))
            if 0.4 < model.top < 1.2 and model.top > height - 0.05 and width > 0.4:
                props.add_clutter(
                    scene, (-width / 3, width / 3), model.top, (-0.1, 0.1), rng.integers(1, 5)
                )
                if scene.sample_bool(0.4):
                    with scene.local_frame(width / 4, model.top, 0):
                        lamps.add_shaded_lamp(scene, 0.35)
        if model.elevation + height < 1.3 and scene.sample_bool(0.8):
            fittings.add_pictures(scene, width + 0.15, rng.uniform(1.3, 1.6))
        return float(width + 0.15)
    return 0.0


def _add_mouldings(
    scene: Scene, style: RoomStyle, length: float, skirting: bool, cornice: bool, wainscot: bool
) -> None:
    if skirting:
        scene.add_box((0, length), (0, 0.11), (0, 0.018), style.trim)
    if cornice:
        for step in (0.03, 0.06, 0.09):
            scene.add_box(
                (0, length), (style.height - 0.12 + step, style.height), (0, step), style.trim
            )
    if wainscot:
        for left in np.arange(0, length, 0.6):
            fittings.add_panel(scene, (left, left + 0.6), (0, 0.68), 0, 0.07, style.trim)


def _add_centre_furniture(scene: Scene, style: RoomStyle) -> None:
    rng = scene.rng
    if scene.sample_bool(0.55):
        x, z = rng.uniform(0.7, 1.5, 2)
        scene.add_box((-x, x), (0, 0.012), (-z, z), scene.sample_material("rug"))
    if scene.sample_bool(0.1):
        with scene.local_frame(-0.7, 0, -0.3):
            fittings.add_counter(scene, style, 1.4)
    elif scene.sample_bool(0.35):
        width = rng.uniform(1.1, 2.1)
        with scene.local_frame(-width / 2, 0, -1.2):
            fittings.add_sofa(scene, style, width)
        table = scene.catalogue.sample_model(rng, "(coffee|low|tea)[ _]?table|ottoman", 1.5)
        with scene.local_frame(0, 0, 0.1 + table.size[2] / 2):
            scene.add_model(table, scene.create_model_materials(table, style.wood))
            props.add_clutter(scene, (-0.25, 0.25), table.top, (-0.15, 0.15), rng.integers(1, 5))
    elif scene.sample_bool(0.85):
        table = scene.catalogue.sample_model(
            rng, "(Kitchen|Living room): .*table|-furniture/.*table", max_size=2.0
        )
        scene.add_model(
            table,
            scene.create_model_materials(table, style.wood if scene.sample_bool(0.5) else None),
        )
        x, _, z = table.size / 2
        props.add_clutter(
            scene, (-0.6 * x, 0.6 * x), table.top, (-z / 2, z / 2), rng.integers(2, 8)
        )
        chair = scene.catalogue.sample_model(
            rng, "(Kitchen|Living room|Office): .*chair|-furniture/.*chair", max_size=1.3
        )
        chair_materials = scene.create_model_materials(
            chair, [None, style.wood, style.fabric, style.trim][rng.integers(4)]
        )
        for side in rng.permutation(4)[: rng.integers(1, 5)]:
            distance = (x if side % 2 else z) + 0.2
            with (
                scene.local_frame(0, 0, 0, side * np.pi / 2),
                scene.local_frame(0, 0, -distance, rng.normal(0, 0.2)),
            ):
                scene.add_model(chair, chair_materials)
