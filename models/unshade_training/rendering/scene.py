"""A scene under construction: meshes with materials, three groups of lights, and cameras."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from unshade_training.rendering.catalogue import Catalogue, Model, Part
from unshade_training.rendering.formats import GROUP_COUNT, MATERIAL_COUNT
from unshade_training.rendering.geometry import (
    Array,
    Mesh,
    Rng,
    Span,
    compute_area_vectors,
    create_box,
    create_yaw_matrix,
    normalise,
    sample_log_uniform,
)
from unshade_training.rendering.materials import Material, make_glossy, sample_material
from unshade_training.rendering.palette import MAX_ALBEDO, sample_colour

DAYLIGHT, MAIN_LAMPS, SIDE_LAMPS = LIGHT_GROUPS = range(GROUP_COUNT)
DISTANT_LIGHT_METRES = 60.0


@dataclass(frozen=True)
class Light:
    """An invisible box that emits along `axis`, giving irradiance `power` at one metre.

    Its intensity rises from `spill` to 1 as the cosine to the axis crosses `beam`.
    """

    position: Array
    power: float
    half_size: Array = field(default_factory=lambda: np.full(3, 0.04))
    axis: Array = field(default_factory=lambda: np.array([0.0, -1.0, 0.0]))
    beam: Span = (0.0, 1.0)
    spill: float = 1.0
    two_sided: bool = False


def create_distant_light(direction: ArrayLike, irradiance: float, angular_size: float) -> Light:
    """Return a light far away in `direction`, whose half-width is `angular_size` radians."""
    position = normalise(np.asarray(direction, float)) * DISTANT_LIGHT_METRES
    half_size = np.full(3, angular_size * DISTANT_LIGHT_METRES)
    return Light(position, irradiance * DISTANT_LIGHT_METRES**2, half_size)


@dataclass(frozen=True)
class Camera:
    """A pinhole camera with a square image. Its `flashes` join light group 0."""

    position: Array
    target: Array
    field_of_view: float  # degrees
    flashes: tuple[Light, ...] = ()

    def compute_basis(self) -> Array:
        """Return camera space's axes as rows: right, up, and towards the viewer."""
        forward = normalise(self.target - self.position)
        right = normalise(np.cross(forward, [0, 1, 0]))
        return np.stack([right, np.cross(right, forward), -forward])

    def with_flash(self, rng: Rng, power: float) -> "Camera":
        """Return this camera with a flash just above its lens."""
        position = self.position + np.array([rng.normal(0, 0.05), 0.1, 0])
        axis = self.target - self.position
        flash = Light(position, power, np.full(3, 0.01), axis, (0.4, 0.95), spill=0)
        return replace(self, flashes=(flash,))


CameraSampler = Callable[[Rng, int], Camera]
"""What a scene builder returns: samples a camera that suits the scene, given the view's index."""


class Scene:
    """Collects what a builder adds. Material 0 is the background, seen where a ray escapes.

    Attributes:
        points_of_interest: World positions that close-up cameras can aim at.
        environment_radiance: The level of an unseen studio that shows only in reflections.
        gloss_probability: The probability of a clear coat on a material, beyond its finish's own.
        is_enclosed: Whether light that has bounced more than once matters, as in a room.
    """

    def __init__(self, rng: Rng, catalogue: Catalogue) -> None:
        self.rng = rng
        self.catalogue = catalogue
        self.materials = [Material("paint", sample_colour(rng, "white"))]
        self.meshes: list[tuple[Mesh, int]] = []
        self.lights: list[list[Light]] = [[] for _ in LIGHT_GROUPS]
        self.points_of_interest: list[Array] = []
        self.environment_radiance = 0.0
        self.gloss_probability = 0.0
        self.is_enclosed = False
        self._rotation, self._offset = np.eye(3), np.zeros(3)

    @contextmanager
    def local_frame(self, x: float, y: float, z: float, yaw: float = 0.0) -> Iterator[None]:
        """Within this block, the origin is at (x, y, z) and the axes are rotated about y."""
        outer = self._rotation, self._offset
        self._offset = self._offset + self._rotation @ [x, y, z]
        self._rotation = self._rotation @ create_yaw_matrix(yaw)
        yield
        self._rotation, self._offset = outer

    def sample_bool(self, probability: float) -> bool:
        """Return True with the given probability."""
        return self.rng.random() < probability

    def sample_material(self, *finish_names: str) -> Material:
        """Sample a material from one of the named finishes."""
        material = sample_material(self.rng, *finish_names)
        is_coated = self.sample_bool(self.gloss_probability)
        return make_glossy(self.rng, material) if is_coated else material

    def add_mesh(self, mesh: Mesh, material: Material, scale: float = 1.0) -> None:
        """Add a mesh in the local frame. Past MATERIAL_COUNT materials, an earlier one is used."""
        if material not in self.materials:
            if len(self.materials) < MATERIAL_COUNT:
                self.materials.append(material)
            else:
                reusable = [m for m in self.materials[1:] if m.finish and not any(m.emission)]
                material = reusable[self.rng.integers(len(reusable))]
        transformed = mesh.transform(self._rotation, self._offset, scale)
        self.meshes.append((transformed, self.materials.index(material)))

    def add_box(self, x: Span, y: Span, z: Span, material: Material) -> None:
        """Add a box that is axis-aligned in the local frame."""
        self.add_mesh(create_box(x, y, z), material)

    def add_light(self, group: int, light: Light) -> None:
        """Add a light, given in the local frame, to one of LIGHT_GROUPS."""
        transformed = replace(
            light,
            position=self._rotation @ light.position + self._offset,
            half_size=np.abs(self._rotation @ light.half_size),
            axis=self._rotation @ light.axis,
        )
        self.lights[group].append(transformed)

    def add_point_of_interest(self, x: float, y: float, z: float) -> None:
        """Record a point of the local frame as a target for close-ups."""
        self.points_of_interest.append(self._rotation @ [x, y, z] + self._offset)

    def create_model_materials(self, model: Model, main: Material | None = None) -> list[Material]:
        """Return a material for each part: its own, except for `main` on the largest part."""
        if model.label.startswith("Characters"):
            gamma = self.rng.uniform(1.2, 2.6) if self.sample_bool(0.4) else 1.0
            materials = [self._create_character_material(part, gamma) for part in model.parts]
        else:
            materials = [self._create_part_material(part) for part in model.parts]
        if main:
            areas = [compute_area_vectors(part.mesh.corners) for part in model.parts]
            materials[np.argmax([np.linalg.norm(area, axis=1).sum() for area in areas])] = main
        return materials

    def _create_character_material(self, part: Part, gamma: float) -> Material:
        """A `gamma` above 1 darkens skin, hair and clothes: the models are all light-skinned."""
        colour = np.clip(part.colour * 0.85, 0.025, MAX_ALBEDO)
        gain = np.linspace(0, 1, 256) ** np.sqrt(gamma) / gamma**0.4
        texture = None if part.texture is None else (255 * gain).astype(np.uint8)[part.texture]
        gloss = self.rng.uniform(0.4, 1.2) * self.sample_bool(0.7)
        roughness = sample_log_uniform(self.rng, 0.15, 0.4)
        return Material(None, colour ** np.sqrt(gamma) / gamma**0.88, gloss, roughness, texture)

    def _create_part_material(self, part: Part) -> Material:
        colour = np.clip(part.colour * 0.85, 0.025, MAX_ALBEDO)
        # OBJ has no metalness, and there most untextured mid-grey parts are steel.
        is_grey = part.texture is None and np.ptp(colour) < 0.05 and 0.15 < colour.mean() < 0.6
        is_metal = part.is_metal or (is_grey and self.sample_bool(0.3))
        material = self.sample_material("metal" if is_metal else "plastic")
        finish = "plastic" if part.texture is None and not is_metal else None
        return replace(material, finish=finish, colour=colour, texture=part.texture)

    def add_model(
        self, model: Model, materials: list[Material] | None = None, scale: float = 1.0
    ) -> None:
        """Add a model at the local origin, by default with its own materials."""
        materials = materials or self.create_model_materials(model)
        for part, material in zip(model.parts, materials, strict=True):
            mesh = part.mesh.transform(np.eye(3), np.zeros(3), scale)
            if material.texture is None and (part.texture is not None or scale != 1):
                mesh = Mesh.from_corners(mesh.corners, mesh.normals)  # uv in metres
            self.add_mesh(mesh, material)

    def add_random_model(self, pattern: str, size: float, main: Material | None = None) -> Model:
        """Add a model whose label matches `pattern`, scaled so its longest side is `size`."""
        model = self.catalogue.sample_model(self.rng, pattern, np.inf)
        self.add_model(model, self.create_model_materials(model, main), size / model.size.max())
        return model
