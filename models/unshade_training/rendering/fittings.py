"""Furniture and fixtures of rooms. Each is built against a wall at z = 0, from x = 0, facing +z."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from unshade_training.rendering.geometry import (
    Span,
    add_wrinkles,
    create_noise,
    create_superellipsoid,
    triangulate_grid,
)
from unshade_training.rendering.lamps import add_shaded_lamp
from unshade_training.rendering.materials import Material
from unshade_training.rendering.palette import sample_colour
from unshade_training.rendering.props import add_clutter, add_prop
from unshade_training.rendering.scene import DAYLIGHT, SIDE_LAMPS, Light, Scene


@dataclass(frozen=True)
class RoomStyle:
    """What a room's fittings share, so that one material appears under many lights."""

    height: float
    blind_probability: float  # for each window
    trim: Material
    wood: Material
    cabinets: Material
    worktop: Material
    fabric: Material
    curtains: Material
    hardware: Material


def add_frame(scene: Scene, x: Span, y: Span, z: Span, border: float, material: Material) -> None:
    """Add a rectangular frame, `border` wide, just inside the extents `x` and `y`."""
    scene.add_box((x[0], x[0] + border), y, z, material)
    scene.add_box((x[1] - border, x[1]), y, z, material)
    scene.add_box((x[0] + border, x[1] - border), (y[0], y[0] + border), z, material)
    scene.add_box((x[0] + border, x[1] - border), (y[1] - border, y[1]), z, material)


def add_panel(scene: Scene, x: Span, y: Span, z: float, border: float, material: Material) -> None:
    """Add a door or drawer front, with a raised centre when `border` is not zero."""
    scene.add_box(x, y, (z, z + 0.01), material)
    if border and min(x[1] - x[0], y[1] - y[0]) > 3.2 * border:
        add_frame(scene, x, y, (z, z + 0.026), border, material)
        inset = 1.4 * border
        inner_x, inner_y = (x[0] + inset, x[1] - inset), (y[0] + inset, y[1] - inset)
        scene.add_box(inner_x, inner_y, (z, z + 0.02), material)


def add_wall_shelf(scene: Scene, style: RoomStyle, width: float) -> None:
    """Add one or two boards with props on them."""
    for y in (1.3, 1.75)[: scene.rng.integers(1, 3)]:
        scene.add_box((0, width), (y, y + 0.03), (0, 0.24), style.cabinets)
        add_clutter(scene, (0.1, width - 0.1), y + 0.03, (0.1, 0.16), scene.rng.integers(2, 5))


def add_sideboard(scene: Scene, style: RoomStyle, width: float) -> None:
    """Add a low cabinet with a lamp and props, under a television, a shelf or pictures."""
    rng, top = scene.rng, scene.rng.uniform(0.5, 0.9)
    add_cupboards(scene, style, width, (0.06, top), 0.42)
    add_clutter(scene, (0.1, width - 0.1), top, (0.15, 0.35), rng.integers(1, 6))
    if scene.sample_bool(0.5):
        with scene.local_frame(rng.choice([0.2, width - 0.2]), top, 0.24):
            add_shaded_lamp(scene, rng.uniform(0.25, 0.45))
    choice = rng.random()
    if choice < 0.35:
        screen = Material(None, sample_colour(rng, "black"), 1.2, rng.uniform(0.03, 0.15))
        scene.add_box((0.15, width - 0.15), (top + 0.2, top + 0.55 * width), (0.03, 0.08), screen)
    elif choice < 0.6:
        add_wall_shelf(scene, style, width)
    else:
        add_pictures(scene, width, top + 0.5)


def add_pictures(scene: Scene, width: float, bottom: float) -> None:
    """Add up to three framed pictures in a row, with their lower edges at `bottom`."""
    rng = scene.rng
    count, edge = rng.integers(1, 4), scene.sample_material("wood", "plastic")
    for index in range(count):
        half_width = min(rng.uniform(0.15, 0.55), 0.45 * width / count)
        centre = (index + 0.5) * width / count
        x, y = (centre - half_width, centre + half_width), (bottom, bottom + rng.uniform(0.3, 0.8))
        scene.add_box(
            x, y, (0, 0.015), scene.sample_material("picture", "picture", "picture", "plastic")
        )
        if scene.sample_bool(0.4):
            add_frame(scene, x, y, (0, 0.018), half_width / 2.5, scene.sample_material("paint"))
        add_frame(scene, x, y, (0, 0.035), rng.uniform(0.01, 0.05), edge)


def add_curtain(scene: Scene, x: Span, y: Span, material: Material) -> None:
    """Add a sheet with vertical folds."""
    rng = scene.rng
    grid_x, grid_y = np.meshgrid(np.linspace(*x, int(90 * (x[1] - x[0])) + 8), np.linspace(*y, 10))
    sway = create_noise(rng, (10, grid_x.shape[1]), (4, 8))
    folds = np.sin(grid_x * rng.uniform(25, 60) + 1.3 * sway) * rng.uniform(0.015, 0.05)
    points = np.stack([grid_x, grid_y, 0.12 + folds], axis=-1)
    scene.add_mesh(triangulate_grid(points, uv=np.stack([1.3 * grid_x, grid_y], axis=-1)), material)


def add_window(scene: Scene, style: RoomStyle, width: float, wall: Material) -> None:
    """Add a wall section with a window, its daylight, and perhaps blinds or curtains."""
    rng = scene.rng
    x = (0.25, width - 0.25)
    y = (rng.choice([0.1, 0.7, 0.9, 1.1]), style.height - rng.uniform(0.25, 0.55))
    thickness = (-rng.uniform(0.1, 0.3), 0.0)
    for part_x, part_y in [
        ((0, x[0]), (0, style.height)),
        ((x[1], width), (0, style.height)),
        (x, (0, y[0])),
        (x, (y[1], style.height)),
    ]:
        scene.add_box(part_x, part_y, thickness, wall)
    add_frame(
        scene, (x[0] - 0.07, x[1] + 0.07), (y[0] - 0.07, y[1] + 0.07), (0, 0.025), 0.08, style.trim
    )
    for bar in np.linspace(*x, rng.integers(2, 6)):
        scene.add_box((bar - 0.02, bar + 0.02), y, (-0.09, -0.05), style.trim)
    if scene.sample_bool(style.blind_probability):
        pitch = rng.uniform(0.05, 0.13)
        if scene.sample_bool(0.2):  # vertical blinds
            for left in np.arange(*x, 1.5 * pitch):
                scene.add_box((left, left + 0.6 * pitch), y, (-0.02, -0.015), style.trim)
        else:
            slat_height = pitch * rng.uniform(0.2, 0.5)
            for bottom in np.arange(y[0] + rng.choice([0, 0, rng.uniform(0, 0.6)]), y[1], pitch):
                scene.add_box(x, (bottom, bottom + slat_height), (-0.03, -0.005), style.trim)
    else:
        for bar in np.linspace(*y, rng.integers(2, 6)):
            scene.add_box(x, (bar - 0.015, bar + 0.015), (-0.085, -0.055), style.trim)
    if scene.sample_bool(0.7):
        curtain_width, curtain_y = (
            rng.uniform(0.25, 0.4) * width,
            (rng.choice([0.03, y[0] - 0.05]), y[1] + 0.15),
        )
        add_curtain(scene, (0, curtain_width), curtain_y, style.curtains)
        add_curtain(scene, (width - curtain_width, width), curtain_y, style.curtains)
    half_size = np.array([x[1] - x[0], y[1] - y[0], 0]) / 2
    axis = np.array([0, -rng.uniform(0, 0.4), 1])
    centre = np.array([width / 2, (y[0] + y[1]) / 2, -0.1])
    scene.add_light(
        DAYLIGHT, Light(centre, 4 * half_size[0] * half_size[1], half_size, axis, spill=0)
    )


def add_door(scene: Scene, style: RoomStyle, width: float) -> None:
    """Add a panelled door with its architrave and handle."""
    rng = scene.rng
    leaf_material = style.trim if scene.sample_bool(0.6) else style.wood
    add_frame(scene, (0.05, width - 0.05), (-0.1, 2.12), (0, 0.045), 0.08, style.trim)
    border, split = rng.choice([0, 0.08, 0.08]), rng.uniform(0.7, 1.2)
    for x in [(0.135, width / 2), (width / 2, width - 0.135)]:
        add_panel(scene, x, (0.01, split), 0.012, border, leaf_material)
        add_panel(scene, x, (split, 2.03), 0.012, border, leaf_material)
    scene.add_box((0.17, 0.28), (1.0, 1.03), (0, 0.08), style.hardware)


def add_cupboards(scene: Scene, style: RoomStyle, width: float, y: Span, depth: float) -> None:
    """Add a run of doors, drawers and appliances between the heights `y`."""
    scene.add_box((0, width), y, (0, depth), style.cabinets)
    border, handle = scene.rng.choice([0, 0.05, 0.06]), style.hardware
    edges = np.linspace(0, width, max(2, round(width / 0.45) + 1))
    for left, right in pairwise(edges):
        if y[0] < 0.5 and scene.sample_bool(0.15):
            add_panel(
                scene, (left, right), y, depth, 0.03, scene.sample_material("plastic", "metal")
            )  # an appliance
            continue
        rows = np.linspace(*y, 5 if y[0] < 0.5 and scene.sample_bool(0.3) else 2)
        for low, high in pairwise(rows):
            x = (left + 0.005, right - 0.005)
            add_panel(scene, x, (low + 0.005, high - 0.005), depth, border, style.cabinets)
            handle_y = (low + high) / 2
            scene.add_box(
                (left + 0.04, left + 0.12),
                (handle_y, handle_y + 0.015),
                (depth, depth + 0.05),
                handle,
            )


def add_counter(scene: Scene, style: RoomStyle, width: float) -> None:
    """Add base units and a cluttered worktop."""
    scene.add_box((0, width), (0, 0.1), (0, 0.5), style.cabinets)
    add_cupboards(scene, style, width, (0.1, 0.87), 0.57)
    scene.add_box((-0.02, width + 0.02), (0.87, 0.91), (0, 0.63), style.worktop)
    add_clutter(
        scene, (0.1, width - 0.1), 0.91, (0.15, 0.4), scene.rng.integers(2, 3 + int(3 * width))
    )


def add_kitchen(scene: Scene, style: RoomStyle, width: float) -> None:
    """Add a counter, usually with a splashback and wall units."""
    add_counter(scene, style, width)
    if scene.sample_bool(0.6):
        scene.add_box(
            (0, width), (0.9, 1.45), (0, 0.01), scene.sample_material("tiles", "tiles", "stone")
        )
    if scene.sample_bool(0.8):
        add_cupboards(scene, style, width, (1.42, scene.rng.uniform(2.05, 2.35)), 0.33)
        if scene.sample_bool(0.3):
            strip = Light(np.array([width / 2, 1.39, 0.2]), 0.15, np.array([width / 3, 0, 0.02]))
            scene.add_light(SIDE_LAMPS, strip)


def add_shelves(scene: Scene, style: RoomStyle, width: float) -> None:
    """Add a bookcase with book_materials and props."""
    rng = scene.rng
    top, book_materials = (
        rng.uniform(1, 2.1),
        [scene.sample_material("plastic", "label") for _ in range(8)],
    )
    scene.add_point_of_interest(width / 2, 0.6 * top, 0.3)
    add_frame(scene, (0, width), (0, top), (0, 0.32), 0.03, style.cabinets)
    for level in np.arange(0.05, top - 0.3, 0.36):
        scene.add_box((0.03, width - 0.03), (level, level + 0.025), (0, 0.31), style.cabinets)
        if scene.sample_bool(0.35):
            for centre in rng.uniform(0.12, width - 0.12, 2):
                with scene.local_frame(centre, level + 0.025, 0.18):
                    add_prop(scene, 0.75)
            continue
        left = rng.uniform(0.04, width / 2)
        while left < width - 0.1 and scene.sample_bool(0.93):
            right, spine = left + rng.uniform(0.02, 0.06), book_materials[rng.integers(8)]
            height, depth = rng.uniform(0.18, 0.3, 2)
            scene.add_box((left, right), (level, level + height), (0, depth), spine)
            left = right + 0.002


def add_cushion(scene: Scene, size: tuple[float, float, float], material: Material) -> None:
    """Add a wrinkled, rounded box centred on the local y axis."""
    rng = scene.rng
    points = create_superellipsoid(size, rng.uniform(3, 7), 24)
    scene.add_mesh(
        triangulate_grid(add_wrinkles(rng, points, rng.uniform(0.002, 0.012), 2)), material
    )


def add_bed(scene: Scene, style: RoomStyle, width: float) -> None:
    """Add a bed with pillows, between two bedside tables with lamps."""
    rng = scene.rng
    span = width - 0.9
    scene.add_point_of_interest(width / 2, 0.7, 0.6)
    with scene.local_frame(0.45, 0, 0):
        add_panel(scene, (0, span), (0, rng.uniform(0.9, 1.4)), 0.04, 0.1, style.wood)
        add_pictures(scene, span, 1.5)
    with scene.local_frame(width / 2, 0.03, 1.08):
        cover = create_superellipsoid([span, 0.58, 2.0], rng.uniform(6, 14), 72)
        cover = add_wrinkles(rng, cover, rng.uniform(0.004, 0.025), rng.uniform(1.2, 3))
        scene.add_mesh(triangulate_grid(cover), scene.sample_material("fabric", "fabric", "paint"))
    for _ in range(rng.integers(0, 3)):
        with scene.local_frame(
            width / 2 + rng.normal(0, 0.3), 0.56, rng.uniform(0.7, 1.7), rng.normal()
        ):
            add_cloth_heap(scene)
    linen = scene.sample_material("fabric", "paint")
    for side in (-1, 1):
        with scene.local_frame(width / 2 + side * span / 4, 0.55, 0.3, rng.normal(0, 0.1)):
            add_cushion(scene, (0.45 * span, rng.uniform(0.18, 0.45), 0.3), linen)
    for left in (0.0, width - 0.42):
        with scene.local_frame(left, 0, 0):
            add_cupboards(scene, replace(style, cabinets=style.wood), 0.42, (0.05, 0.55), 0.4)
        with scene.local_frame(left + 0.21, 0.55, 0.24):
            add_shaded_lamp(scene, rng.uniform(0.25, 0.45))


def add_sofa(scene: Scene, style: RoomStyle, width: float) -> None:
    """Add an upholstered sofa or armchair with cushions."""
    rng = scene.rng
    seat_count = max(1, int(width / 0.75))
    seat = (width - 0.4) / seat_count
    scene.add_point_of_interest(width / 2, 0.6, 0.4)
    for x in (0.12, width - 0.12):
        with scene.local_frame(x, 0.03, 0.48):
            add_cushion(scene, (0.24, 0.62, 0.9), style.fabric)
    for x in 0.2 + seat * (np.arange(seat_count) + 0.5):
        for y, z, height, depth in [
            (0.03, 0.5, 0.28, 0.85),
            (0.27, 0.56, 0.2, 0.8),
            (0.35, 0.2, 0.58, 0.3),
        ]:
            with scene.local_frame(x, y, z):
                add_cushion(scene, (1.04 * seat, height, depth), style.fabric)
        if scene.sample_bool(0.7):
            with scene.local_frame(x, 0.45, 0.43, rng.normal(0, 0.3)):
                add_cushion(scene, (0.42, 0.4, 0.16), scene.sample_material("fabric"))
    if scene.sample_bool(0.3):
        with scene.local_frame(rng.uniform(0.4, width - 0.4), 0.42, 0.65, rng.normal()):
            add_cloth_heap(scene)


def add_cloth_heap(scene: Scene) -> None:
    """Add a crumpled blanket, towel or garment."""
    rng = scene.rng
    points = create_superellipsoid(rng.uniform([0.4, 0.08, 0.3], [0.9, 0.2, 0.6]), 3, 40)
    points = add_wrinkles(rng, points, rng.uniform(0.012, 0.03), rng.uniform(1.8, 3))
    scene.add_mesh(triangulate_grid(points), scene.sample_material("fabric"))


def add_sofa_with_pictures(scene: Scene, style: RoomStyle, width: float) -> None:
    """Add a sofa, under pictures or a shelf."""
    add_sofa(scene, style, width)
    if scene.sample_bool(0.75):
        add_pictures(scene, width, scene.rng.uniform(1.15, 1.4))
    elif scene.sample_bool(0.6):
        add_wall_shelf(scene, style, width)


def add_stairs(scene: Scene, style: RoomStyle, width: float) -> None:
    """Add a flight with balusters that rises along the wall."""
    risers = style.trim if scene.sample_bool(0.6) else style.wood
    for step, left in enumerate(np.arange(0, width - 0.25, 0.25)):
        top = 0.18 * (step + 1)
        scene.add_box((left, left + 0.25), (0, top - 0.03), (0, 0.85), risers)
        scene.add_box((left - 0.02, left + 0.25), (top - 0.03, top), (0, 0.88), style.wood)
        for post in (left + 0.04, left + 0.165):
            scene.add_box((post, post + 0.03), (top, top + 0.9), (0.8, 0.83), style.cabinets)


def add_partition(scene: Scene, style: RoomStyle, width: float, wall: Material) -> None:
    """Add a wall across the room with a doorway or an arch, so that one paint is lit two ways."""
    rng = scene.rng
    half_width = rng.uniform(0.5, 0.36 * width)
    centre, z = width / 2 + rng.uniform(-0.1, 0.1) * width, (-0.08, 0.08)
    scene.add_box((0, centre - half_width), (0, style.height), z, wall)
    scene.add_box((centre + half_width, width), (0, style.height), z, wall)
    rise = 0.6 * scene.sample_bool(0.4)
    for left, right in pairwise(np.linspace(-1, 1, 61 if rise else 2)):
        lintel = 2.15 - rise * (1 - np.sqrt(1 - ((left + right) / 2) ** 2))
        scene.add_box(
            (centre + half_width * left, centre + half_width * right),
            (lintel, style.height),
            z,
            wall,
        )
    if not rise:
        x = (centre - half_width - 0.08, centre + half_width + 0.08)
        add_frame(scene, x, (-0.1, 2.23), (-0.1, 0.1), 0.09, style.trim)


def add_chimney_breast(scene: Scene, style: RoomStyle, width: float, wall: Material) -> None:
    """Add a projection of the wall from floor to ceiling."""
    depth = scene.rng.uniform(0.15, 0.7)
    scene.add_box((0, width), (0, style.height), (0, depth), wall)
    if scene.sample_bool(0.5):
        with scene.local_frame(0, 0, depth):
            add_pictures(scene, width, 1.3)
