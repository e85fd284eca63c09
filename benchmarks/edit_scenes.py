"""Small path-traced scenes whose colours and lights can be changed, as ground truth for edits."""

from typing import Any

import mitsuba as mi
import numpy as np
from numpy.typing import NDArray

mi.set_variant("scalar_rgb")

Image = NDArray[np.float32]
Description = dict[str, Any]
Colour = tuple[float, float, float]

SIZE = (256, 192)
FIELD_OF_VIEW = {"objects": 40.0, "room": 65.0}
CAMERAS = {
    "objects": ([0.0, 1.9, 4.6], [0.0, 0.45, 0.0]),
    "room": ([0.9, 1.5, 3.6], [-0.4, 0.9, -2.0]),
}


def create_material(colour: Colour, roughness: float | None = None) -> Description:
    rgb = {"type": "rgb", "value": list(colour)}
    if roughness is None:
        return {"type": "twosided", "bsdf": {"type": "diffuse", "reflectance": rgb}}
    return {"type": "roughplastic", "diffuse_reflectance": rgb, "alpha": roughness}


def create_box(
    centre: list[float], size: list[float], material: Description, angle: float = 0
) -> Description:
    transform = mi.ScalarTransform4f().translate(centre).rotate([0, 1, 0], angle)
    return {"type": "cube", "to_world": transform.scale([x / 2 for x in size]), "bsdf": material}


def create_sphere(centre: list[float], radius: float, material: Description) -> Description:
    return {"type": "sphere", "center": centre, "radius": radius, "bsdf": material}


def create_lamp(centre: list[float], radius: float, radiance: Colour) -> Description:
    emitter = {"type": "area", "radiance": {"type": "rgb", "value": list(radiance)}}
    return {"type": "sphere", "center": centre, "radius": radius, "emitter": emitter}


def create_shapes(kind: str, colour: Colour) -> list[Description]:
    """Return objects with a glossy ball, or a room with a sofa, which `colour` paints."""
    if kind == "objects":
        return [
            create_box([0, -0.05, 0], [40, 0.1, 40], create_material((0.5, 0.5, 0.48))),
            create_sphere([0, 0.6, 0.3], 0.6, create_material(colour, 0.12)),
            create_box([-1.15, 0.4, -0.3], [0.6, 0.8, 0.6], create_material((0.7, 0.68, 0.6)), 30),
            create_sphere([1.1, 0.35, 0.1], 0.35, create_material((0.25, 0.27, 0.3))),
        ]
    wall, fabric = create_material((0.72, 0.71, 0.68)), create_material(colour)
    wood = create_material((0.3, 0.25, 0.2))
    return [
        create_box([0, -0.05, 1], [6, 0.1, 7], create_material((0.38, 0.35, 0.32))),
        create_box([0, 2.85, 1], [6, 0.1, 7], wall),
        *(create_box([0, 1.4, z], [6, 2.8, 0.1], wall) for z in (-2.05, 4.5)),
        *(create_box([x, 1.4, 1], [0.1, 2.8, 7], wall) for x in (-2.55, 2.55)),
        create_box([-0.3, 0.3, -1.3], [1.9, 0.4, 0.9], fabric),
        create_box([-0.3, 0.7, -1.75], [1.9, 0.7, 0.25], fabric),
        *(create_box([x, 0.42, -1.35], [0.25, 0.65, 1.0], fabric) for x in (-1.35, 0.75)),
        create_box([-0.1, 0.4, 0.2], [1.1, 0.06, 0.6], wood),
        *(create_box([x, 0.2, 0.2], [0.06, 0.4, 0.5], wood) for x in (-0.58, 0.38)),
        create_box([-2.25, 0.8, -0.2], [0.5, 1.6, 1.0], create_material((0.15, 0.17, 0.2))),
    ]


def create_lights(kind: str, tint: Colour = (1, 1, 1)) -> list[Description]:
    """Return the lights under which the photo is taken."""
    red, green, blue = tint
    if kind == "room":
        return [create_lamp([1.2, 2.2, 2.6], 0.3, (45 * red, 45 * green, 45 * blue))]
    sky = {"type": "constant", "radiance": {"type": "rgb", "value": [0.25 * x for x in tint]}}
    return [sky, create_lamp([-3, 5, 4], 0.9, (55 * red, 55 * green, 55 * blue))]


def get_camera_pose(kind: str) -> NDArray[np.float64]:
    """Return the 4×4 matrix from camera space (x right, y up, z to the viewer) to the world."""
    origin, target = CAMERAS[kind]
    matrix = np.array(mi.ScalarTransform4f().look_at(origin, target, [0, 1, 0]).matrix, np.float64)
    return np.asarray(matrix @ np.diag([-1.0, 1, -1, 1]))


def render_scene(
    kind: str, parts: list[Description], sample_count: int, aovs: str | None = None
) -> Image:
    """Return the (h, w, 3) radiance, followed by the channels of Mitsuba's `aovs`."""
    origin, target = CAMERAS[kind]
    sensor = {
        "type": "perspective",
        "fov": FIELD_OF_VIEW[kind],
        "to_world": mi.ScalarTransform4f().look_at(origin, target, [0, 1, 0]),
        "film": {
            "type": "hdrfilm",
            "width": SIZE[0],
            "height": SIZE[1],
            "rfilter": {"type": "box"},
        },
        "sampler": {"type": "ldsampler"},
    }
    integrator = {"type": "aov", "aovs": aovs} if aovs else {"type": "path", "max_depth": 5}
    named = {f"part{index}": part for index, part in enumerate(parts)}
    scene = mi.load_dict({"type": "scene", "sensor": sensor, "integrator": integrator, **named})
    return np.array(mi.render(scene, spp=sample_count), np.float32)
