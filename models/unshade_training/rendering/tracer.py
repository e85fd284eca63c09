"""A path tracer on Mitsuba's ray queries that follows one path for all groups of lights.

It returns light divided by albedo, so the same view can be painted and lit many times over.
Scene values reach the kernels through arrays, never as literals, so they compile only once.
Set Mitsuba's variant before creating a `Tracer`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import drjit as dr
import mitsuba as mi
import numpy as np
from scipy.ndimage import gaussian_filter

from unshade_training.rendering.bitmaps import SRGB_TO_LINEAR
from unshade_training.rendering.formats import SAMPLE_COUNT
from unshade_training.rendering.geometry import Array, Rng, normalise
from unshade_training.rendering.materials import Material
from unshade_training.rendering.palette import MAX_ALBEDO, MIN_ALBEDO
from unshade_training.rendering.scene import DAYLIGHT, LIGHT_GROUPS, Camera, Light, Scene

RAY_OFFSET = 5e-4  # metres
FALLOFF_SOFTENING = 0.05  # m², added to a light's squared distance
RECAPTURE_FRACTION = 0.7  # of the last bounce's light, taken to meet the same colour again
MAX_BOUNCE_IRRADIANCE = 5.0
MAX_SPECULAR_GAIN = 8.0
DIELECTRIC_REFLECTANCE = 0.04  # at normal incidence
DIELECTRIC_MIRROR_PROBABILITY = 0.35
METAL_MIRROR_FRACTION = 0.85  # the rest of a metal's reflection is diffuse
MIN_BUMP_PIXELS = 6  # finer bumps would teach that fine texture is shading
NOISE_SIZE, NOISE_FEATURE_VOXELS = 64, 4

# Columns of the material table and of the light table.
_COLOUR, _EMISSION, _GLOSS, _ROUGHNESS, _IS_METAL = 0, 3, 6, 7, 8
_BUMP_SLOPE, _BUMP_SIZE, _UV_SCALE = 9, 10, 11
_POSITION, _HALF_SIZE, _AXIS, _BEAM = 0, 3, 6, 9

Random = Callable[[], Any]


@dataclass(frozen=True)
class GBuffers:
    """One view before denoising. Per-pixel buffers are means over a pixel's samples.

    Attributes:
        diffuse: (groups, S, S, 3) light ÷ albedo.
        specular: (S, S, groups) light reflected by dielectric coats.
        normals: (S, S, 3) in world space; zero for the background.
        depth: (S, S) metres along the optical axis; zero for the background.
        baked_albedo: (S, S, 3) linear albedo of the materials that have their own texture.
        material: (samples, S, S) material indices.
        uv: (2, samples, S, S) texture coordinates.
    """

    diffuse: Array
    specular: Array
    normals: Array
    depth: Array
    baked_albedo: Array
    material: Array
    uv: Array


@dataclass
class _Hit:
    """Where a wavefront of rays meets the scene. Both normals face the rays' origins."""

    is_valid: Any
    distance: Any
    point: Any
    normal: Any
    face_normal: Any
    material: Any
    face: Any
    weights: list[Any]


class _Table:
    """Rows of floats that a kernel can gather from."""

    def __init__(self, rows: Array) -> None:
        self._width = rows[0].size
        self._values = mi.Float(np.ascontiguousarray(rows, np.float32).ravel())

    def get_scalar(self, row: Any, column: int) -> Any:
        return dr.gather(mi.Float, self._values, row * self._width + column)

    def get_vector(self, row: Any, column: int) -> Any:
        return mi.Vector3f(*(self.get_scalar(row, column + axis) for axis in range(3)))


class _TextureAtlas:
    """The materials' own textures in one array, with a texel per uint32."""

    def __init__(self, materials: list[Material]) -> None:
        textures = {id(m.texture): m.texture for m in materials if m.texture is not None}
        chunks, layouts, start = [np.zeros(2, np.uint32)], {}, 2
        for key, texture in textures.items():
            height, width, _ = texture.shape
            chunks.append(np.pad(texture, [(0, 0), (0, 0), (0, 1)]).reshape(-1).view(np.uint32))
            layouts[key], start = (start, width, height), start + width * height
        rows = np.array([layouts.get(id(m.texture), (0, 1, 1)) for m in materials], np.uint32)
        self._texels, self._layouts = mi.UInt32(np.concatenate(chunks)), mi.UInt32(rows.ravel())
        self._albedos = mi.Float(SRGB_TO_LINEAR * (MAX_ALBEDO - MIN_ALBEDO) + MIN_ALBEDO)

    def sample_albedo(self, material: Any, uv: Any) -> Any:
        """Interpolate bilinearly; return zero for a material without a texture."""
        start, width, height = (
            dr.gather(mi.UInt32, self._layouts, 3 * material + column) for column in range(3)
        )
        position = (uv - dr.floor(uv) + 1) * mi.Vector2f(mi.Float(width), mi.Float(height)) - 0.5
        cell = dr.floor(position)
        fraction, albedo = position - cell, mi.Vector3f(0)
        for step_x, step_y in np.ndindex(2, 2):
            column, row = (
                (mi.UInt32(cell.x) + step_x) % width,
                (mi.UInt32(cell.y) + step_y) % height,
            )
            texel = dr.gather(mi.UInt32, self._texels, start + row * width + column)
            rgb = [dr.gather(mi.Float, self._albedos, (texel >> s) & 255) for s in (0, 8, 16)]
            weight = dr.abs(1 - step_x - fraction.x) * dr.abs(1 - step_y - fraction.y)
            albedo += weight * mi.Vector3f(*rgb)
        return dr.select(start > 0, albedo, 0)


@cache
def _get_noise_volume() -> Any:
    """Return a tileable 3D texture: the gradient of smooth noise, with unit variance."""
    noise = np.random.default_rng(0).standard_normal(3 * [NOISE_SIZE], np.float32)
    noise = gaussian_filter(noise, NOISE_FEATURE_VOXELS / 3, mode="wrap")
    gradient = np.stack([np.roll(noise, 1, a) - np.roll(noise, -1, a) for a in (2, 1, 0)], axis=-1)
    tensor = mi.TensorXf(gradient / gradient.std())
    return mi.Texture3f(tensor, use_accel=False, wrap_mode=dr.WrapMode.Repeat)


def _sample_noise(position: Any) -> Any:
    """Return a random vector that varies smoothly over about one unit of `position`."""
    coordinates = mi.Point3f(position * (NOISE_FEATURE_VOXELS / NOISE_SIZE))
    return mi.Vector3f(*_get_noise_volume().eval(coordinates))


def _tabulate_material(m: Material) -> list[float]:
    reflection = m.gloss, m.roughness, m.is_metal
    return [*m.colour, *m.emission, *reflection, m.bump_slope, m.bump_size, m.uv_scale]


def _tabulate_lights(rng: Rng, lights: list[Light]) -> list[list[float]]:
    """Assign one light of a group to each of a pixel's samples. Any more lights stay off."""
    lights = lights or [Light(np.zeros(3), power=0)]
    indices = np.resize(rng.permutation(len(lights)), SAMPLE_COUNT)
    gains = SAMPLE_COUNT / np.bincount(indices)[indices]
    return [
        [*x.position, *x.half_size, *normalise(x.axis), *x.beam, x.spill, x.two_sided, x.power * g]
        for x, g in zip((lights[index] for index in indices), gains, strict=True)
    ]


def _build_acceleration_structure(corners: Array) -> Any:
    mesh = mi.Mesh("scene", face_normals=True)
    faces = np.arange(3 * len(corners), dtype=np.uint32).reshape(-1, 3)
    mesh.from_fields(faces=faces, positions=corners.reshape(-1, 3).astype(np.float32))
    return mi.load_dict({"type": "scene", "mesh": mesh})


def _generate_camera_rays(camera: Camera, size: int) -> Any:
    right, up, backward = camera.compute_basis()
    half_width = np.tan(np.radians(camera.field_of_view) / 2)
    top_left, step = (up - right) * half_width - backward, 2 * half_width / size
    frame = _Table(np.array([camera.position, top_left, right * step, -up * step]))
    index = dr.arange(mi.UInt32, size * size * SAMPLE_COUNT)
    pixel, sample = index // SAMPLE_COUNT, index % SAMPLE_COUNT
    x = mi.Float(pixel % size) + 0.25 + 0.5 * mi.Float(sample % 2)
    y = mi.Float(pixel // size) + 0.25 + 0.5 * mi.Float(sample // 2)
    origin, top_left, step_x, step_y = (frame.get_vector(mi.UInt32(row), 0) for row in range(4))
    return mi.Ray3f(mi.Point3f(origin), dr.normalize(top_left + step_x * x + step_y * y))


def _compute_fresnel(cosine: Any, grazing_reflectance: float) -> Any:
    return DIELECTRIC_REFLECTANCE + grazing_reflectance * dr.maximum(1 - cosine, 0) ** 5


class Tracer:
    """Traces views of one scene."""

    def __init__(self, scene: Scene) -> None:
        meshes = [mesh for mesh, _ in scene.meshes]
        corners = np.concatenate([mesh.corners for mesh in meshes])
        material = np.repeat([m for _, m in scene.meshes], [len(mesh.uv) for mesh in meshes])
        is_emitter = np.array([any(m.emission) for m in scene.materials])[material]
        self._geometry = self._occluders = _build_acceleration_structure(corners)
        if is_emitter.any():  # a lamp's light starts inside its shade, so that casts no shadow
            self._occluders = _build_acceleration_structure(corners[~is_emitter])
        self._corners = _Table(corners)
        self._normals = _Table(np.concatenate([mesh.normals for mesh in meshes]))
        self._uv = _Table(np.concatenate([mesh.uv for mesh in meshes]))
        self._face_materials = mi.UInt32(material.astype(np.uint32))
        self._materials = _Table(np.array([_tabulate_material(m) for m in scene.materials]))
        self._atlas = _TextureAtlas(scene.materials)
        self._scene = scene

    def _intersect(self, ray: Any, active: Any) -> _Hit:
        hit = self._geometry.ray_intersect_preliminary(ray, coherent=False, active=active)
        is_valid = hit.is_valid() & active
        face, (u, v) = dr.select(is_valid, hit.prim_index, 0), dr.select(is_valid, hit.prim_uv, 0)
        weights = [1 - u - v, u, v]
        a, b, c = (self._corners.get_vector(face, 3 * corner) for corner in range(3))
        face_normal = dr.normalize(dr.cross(b - a, c - a) + 1e-18)
        face_normal = dr.mulsign(face_normal, -dr.dot(face_normal, ray.d))
        normal = sum(w * self._normals.get_vector(face, 3 * i) for i, w in enumerate(weights))
        normal = dr.normalize(dr.mulsign(normal, dr.dot(normal, face_normal)) + 1e-4 * face_normal)
        material = dr.gather(mi.UInt32, self._face_materials, face, is_valid)
        distance = dr.select(is_valid, hit.t, 0)
        point = ray(distance - RAY_OFFSET) + RAY_OFFSET * face_normal
        return _Hit(is_valid, distance, point, normal, face_normal, material, face, weights)

    def _refine_primary_hit(self, hit: _Hit, pixel_angle: Any) -> None:
        """Apply the bump map, and lift the point off coarse triangles that would shadow it.

        The lift is from Hanika, "Hacking the Shadow Terminator" (2021).
        """
        lift = mi.Float(0)
        for corner, weight in enumerate(hit.weights):
            normal = self._normals.get_vector(hit.face, 3 * corner)
            normal = dr.mulsign(normal, dr.dot(normal, hit.face_normal))
            to_corner = self._corners.get_vector(hit.face, 3 * corner) - hit.point
            lift += weight * dr.maximum(dr.dot(to_corner, normal), 0)
        pixel_metres = hit.distance * pixel_angle
        slope, size = (
            self._materials.get_scalar(hit.material, c) for c in (_BUMP_SLOPE, _BUMP_SIZE)
        )
        slope *= dr.clip(size / (MIN_BUMP_PIXELS * pixel_metres + 1e-6) - 1, 0, 1)
        bump = _sample_noise(hit.point / size) + 0.5 * _sample_noise(hit.point.zxy / (3.7 * size))
        hit.point += hit.face_normal * dr.minimum(lift, 2 * pixel_metres)
        hit.normal = dr.normalize(
            hit.normal + slope * (bump - dr.dot(bump, hit.normal) * hit.normal)
        )

    def _interpolate_uv(self, hit: _Hit, direction: Any) -> Any:
        """The background's uv is its azimuth and elevation: v = 0.5 on the horizon, 0 overhead."""
        uv = [
            sum(w * self._uv.get_scalar(hit.face, 2 * i + axis) for i, w in enumerate(hit.weights))
            for axis in (0, 1)
        ]
        angles = mi.Vector2f(dr.atan2(direction.x, -direction.z), dr.safe_acos(direction.y)) / dr.pi
        uv_scale = self._materials.get_scalar(hit.material, _UV_SCALE)
        return dr.select(hit.is_valid, mi.Vector2f(uv), angles) * uv_scale

    def _sample_light(
        self, lights: _Table, row: Any, hit: _Hit, random: Random
    ) -> tuple[Any, Any, Any]:
        """Return one light's irradiance, the direction to it, and its angular size."""
        half_size = lights.get_vector(row, _HALF_SIZE)
        jitter = (mi.Vector3f(random(), random(), random()) * 2 - 1) * half_size
        direction = lights.get_vector(row, _POSITION) + jitter - hit.point
        distance = dr.norm(direction)
        direction /= distance
        low, high, spill, two_sided, power = (lights.get_scalar(row, _BEAM + c) for c in range(5))
        cosine = -dr.dot(direction, lights.get_vector(row, _AXIS))
        beam = dr.clip(
            (dr.select(two_sided > 0, dr.abs(cosine), cosine) - low) / (high - low), 0, 1
        )
        irradiance = power * dr.lerp(spill, 1, beam) * dr.dot(direction, hit.normal)
        irradiance /= distance**2 + FALLOFF_SOFTENING
        active = hit.is_valid & (irradiance > 0)
        ray = mi.Ray3f(mi.Ray3f(hit.point, direction), distance - 0.01)
        is_occluded = self._occluders.ray_test(ray, coherent=False, active=active)
        return (
            dr.select(active & ~is_occluded, irradiance, 0),
            direction,
            dr.max(half_size) / distance,
        )

    def _compute_direct_light(
        self, lights: _Table, rows: list[Any], hit: _Hit, to_eye: Any, random: Random
    ) -> tuple[list[Any], list[Any]]:
        """Return each group's diffuse and specular light: GGX with Kelemen's visibility term."""
        gloss, roughness, metalness = (
            self._materials.get_scalar(hit.material, c) for c in (_GLOSS, _ROUGHNESS, _IS_METAL)
        )
        diffuse, specular = [], []
        for group, row in enumerate(rows):
            irradiance, to_light, angular_size = self._sample_light(lights, row, hit, random)
            halfway = dr.normalize(to_light + to_eye)
            cosine = dr.maximum(dr.dot(halfway, to_eye), 0.25)
            # Widening the lobe for a large light removes noise that four samples cannot.
            alpha_squared = roughness**2 + (0.25 * angular_size) ** 2
            lobe = alpha_squared / (dr.dot(halfway, hit.normal) ** 2 * (alpha_squared - 1) + 1) ** 2
            lobe /= 4 * cosine**2
            metal_gain = dr.lerp(1, dr.minimum(lobe, MAX_SPECULAR_GAIN), METAL_MIRROR_FRACTION)
            coat_gain = dr.minimum(gloss * _compute_fresnel(cosine, 0.9) * lobe, MAX_SPECULAR_GAIN)
            emission = self._materials.get_scalar(hit.material, _EMISSION + group)
            diffuse.append(mi.Vector3f(irradiance * dr.lerp(1, metal_gain, metalness) + emission))
            specular.append(irradiance * coat_gain * (1 - metalness))
        return diffuse, specular

    def _compute_indirect_light(
        self, lights: _Table, rows: list[Any], hit: _Hit, to_eye: Any, random: Random
    ) -> tuple[list[Any], list[Any]]:
        """Return each group's diffuse and specular light from one diffuse or mirrored path."""
        gloss, roughness, metalness = (
            self._materials.get_scalar(hit.material, c) for c in (_GLOSS, _ROUGHNESS, _IS_METAL)
        )
        is_metal, cosine = metalness > 0, dr.dot(to_eye, hit.normal)
        probability = dr.select(gloss > 0, DIELECTRIC_MIRROR_PROBABILITY, 0.0)
        is_mirrored = hit.is_valid & (
            random() < dr.select(is_metal, METAL_MIRROR_FRACTION, probability)
        )
        diffuse_weight = dr.select(is_metal, 1, dr.select(is_mirrored, 0, 1 / (1 - probability)))
        coat = gloss * _compute_fresnel(cosine, 0.6) / DIELECTRIC_MIRROR_PROBABILITY
        specular_weight = dr.select(is_mirrored & ~is_metal, coat, 0)

        radiance, throughput = [mi.Vector3f(0) for _ in rows], mi.Vector3f(1)
        bounce_count = 2 if self._scene.is_enclosed else 1
        for bounce in range(bounce_count):
            scatter = mi.warp.square_to_uniform_sphere(mi.Point2f(random(), random()))
            direction = hit.normal + scatter
            if bounce == 0:
                mirrored = 2 * cosine * hit.normal - to_eye + roughness * scatter
                direction = dr.select(is_mirrored, mirrored, direction)
            direction = dr.normalize(direction)
            hit = self._intersect(mi.Ray3f(hit.point, direction), hit.is_valid)
            colour = self._materials.get_vector(hit.material, _COLOUR)
            throughput = throughput * colour
            gain = 1 / (1 - RECAPTURE_FRACTION * colour) if bounce == 1 else 1
            for group, row in enumerate(rows):
                irradiance = self._sample_light(lights, row, hit, random)[0]
                light = gain * dr.minimum(irradiance, MAX_BOUNCE_IRRADIANCE)
                if bounce == 0:  # emitters light diffuse surfaces through their `Light`s instead
                    emission = self._materials.get_scalar(hit.material, _EMISSION + group)
                    emission += dr.select(
                        hit.is_valid, 0, self._sample_environment(direction, group)
                    )
                    light += dr.select(is_mirrored, emission, 0)
                radiance[group] += throughput * light
        return [diffuse_weight * x for x in radiance], [
            specular_weight * dr.mean(x) for x in radiance
        ]

    def _sample_environment(self, direction: Any, group: int) -> Any:
        """Return the radiance of an unseen studio: dim walls with a few bright panels."""
        level = dr.opaque(mi.Float, self._scene.environment_radiance)
        # The level is random, so it also serves to give each scene its own panels.
        noise = _sample_noise(0.9 * direction + 5 * group + 97 * level)
        panels = dr.clip(6 * (noise.x + 0.6 * direction.y - 1.3), 0, 1)
        return level * (0.25 * dr.exp(0.6 * noise.y) + 6 * panels)

    def trace_preview(self, camera: Camera) -> tuple[Array, Array]:
        """Return distances and material indices on a coarse grid, for choosing among cameras."""
        hit = self._intersect(_generate_camera_rays(camera, 14), mi.Bool(True))
        dr.eval(hit.distance, hit.material)
        return hit.distance.numpy(), hit.material.numpy()

    def trace_view(self, rng: Rng, camera: Camera, size: int) -> GBuffers:
        """Trace a view of `size` × `size` pixels."""
        ray = _generate_camera_rays(camera, size)
        index = dr.arange(mi.UInt32, size * size * SAMPLE_COUNT)
        seed = dr.opaque(mi.UInt32, int(rng.integers(2**31)))
        random = mi.PCG32(dr.width(index), *mi.sample_tea_32(seed, index)).next_float32
        groups = [list(group) for group in self._scene.lights]
        groups[DAYLIGHT] += camera.flashes
        lights = _Table(np.concatenate([_tabulate_lights(rng, group) for group in groups]))
        rows = [group * SAMPLE_COUNT + index % SAMPLE_COUNT for group in LIGHT_GROUPS]

        hit = self._intersect(ray, mi.Bool(True))
        pixel_angle = dr.opaque(mi.Float, float(np.radians(camera.field_of_view) / size))
        self._refine_primary_hit(hit, pixel_angle)
        direct = self._compute_direct_light(lights, rows, hit, -ray.d, random)
        indirect = self._compute_indirect_light(lights, rows, hit, -ray.d, random)
        diffuse, specular = (
            [first + second for first, second in zip(*terms, strict=True)]
            for terms in zip(direct, indirect, strict=True)
        )
        uv = self._interpolate_uv(hit, ray.d)
        albedo = self._atlas.sample_albedo(hit.material, uv)
        normal = dr.select(hit.is_valid, hit.normal, 0)
        forward = _Table(-camera.compute_basis()).get_vector(mi.UInt32(2), 0)
        depth = hit.distance * dr.dot(ray.d, forward)
        dr.eval(diffuse, specular, normal, depth, albedo, hit.material, uv)

        def average_samples(channels: Any) -> Array:
            sums = [dr.block_sum(channel, SAMPLE_COUNT).numpy() for channel in channels]
            means = np.stack(sums, axis=-1).reshape(size, size, -1) / SAMPLE_COUNT
            return np.asarray(np.nan_to_num(means, copy=False, posinf=0, neginf=0))

        return GBuffers(
            diffuse=np.stack([average_samples(light) for light in diffuse]),
            specular=average_samples(specular),
            normals=average_samples(normal),
            depth=average_samples([depth])[..., 0],
            baked_albedo=average_samples(albedo),
            material=np.moveaxis(hit.material.numpy().reshape(size, size, SAMPLE_COUNT), -1, 0),
            uv=np.moveaxis(uv.numpy().reshape(2, size, size, SAMPLE_COUNT), -1, 1),
        )
