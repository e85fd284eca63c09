"""The kinds of scene, and how often each is rendered."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from unshade_training.rendering import objects, outdoors, planes, rooms, studio
from unshade_training.rendering.formats import Lighting
from unshade_training.rendering.scene import CameraSampler, Scene


@dataclass(frozen=True)
class SceneKind:
    """`frequency` scenes of this kind are in each cycle, and each gives `view_count` views."""

    name: str
    build: Callable[[Scene], CameraSampler]
    lighting: Lighting
    view_count: int
    frequency: int


SCENE_KINDS = (
    SceneKind("room", rooms.build_room, Lighting.ROOM, 4, 8),
    SceneKind("sunlit", partial(rooms.build_room, sunlit=True), Lighting.SUNLIT_ROOM, 3, 4),
    SceneKind("object", objects.build_object, Lighting.STUDIO, 1, 10),
    SceneKind("product", studio.build_product, Lighting.STUDIO, 1, 8),
    SceneKind("tabletop", studio.build_tabletop, Lighting.STUDIO, 2, 5),
    SceneKind("portrait", studio.build_portrait, Lighting.STUDIO, 2, 4),
    SceneKind("street", outdoors.build_street, Lighting.OUTDOOR, 3, 2),
    SceneKind("landscape", outdoors.build_landscape, Lighting.OUTDOOR, 2, 2),
    SceneKind("ground", outdoors.build_ground, Lighting.OUTDOOR, 1, 8),
    SceneKind("shadow", planes.build_shadowed_plane, Lighting.STUDIO, 1, 4),
    SceneKind("flat", planes.build_flat_artwork, Lighting.STUDIO, 1, 3),
)
# Each kind is spread evenly, so that any run of consecutive scenes has about the same mix.
_PHASES = {
    ((repeat + (index + 0.5) / len(SCENE_KINDS)) / kind.frequency, index): kind
    for index, kind in enumerate(SCENE_KINDS)
    for repeat in range(kind.frequency)
}
CYCLE = tuple(_PHASES[phase] for phase in sorted(_PHASES))


def get_scene_kind(number: int) -> SceneKind:
    """Return the kind of the scene with this number, whatever the seed."""
    return CYCLE[number % len(CYCLE)]
