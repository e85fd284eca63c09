"""A synthetic subject × pose × light set of procedural heads. It shows no real person."""

import math

import torch
from torch import Tensor
from torch.nn.functional import interpolate, normalize

from unshade.faces.faceset import FaceSet
from unshade.faces.lighting import convert_angles_to_vectors

HEIGHT, WIDTH = 40, 36
YAWS = (-45, -30, -15, 0, 15, 30, 45)
LIGHTS = [(azimuth, elevation) for elevation in (0, 35) for azimuth in (-60, -30, 0, 30, 60)]
AMBIENT = 0.08
NOISE_SIGMA = 1.5  # grey levels
MISALIGNMENT_SIGMA = 0.25  # pixels

# Each feature is a Gaussian, mirrored left to right: its angle around the head (radians) and
# its height (the crop spans ±1), its spread in both, its relief, and how much it darkens the skin.
FEATURES = torch.tensor(
    [
        [0.00, -0.15, 0.13, 0.16, 0.26, 0.0],  # tip of the nose
        [0.00, 0.12, 0.09, 0.25, 0.10, 0.0],  # bridge
        [0.12, -0.28, 0.06, 0.04, 0.02, 0.6],  # nostrils
        [0.42, 0.28, 0.22, 0.14, -0.09, 0.1],  # eye sockets
        [0.42, 0.27, 0.12, 0.06, 0.03, 1.5],  # eyes
        [0.44, 0.48, 0.22, 0.05, 0.04, 1.1],  # brows
        [0.65, -0.10, 0.28, 0.22, 0.05, 0.0],  # cheeks
        [0.00, -0.53, 0.30, 0.06, 0.05, 0.9],  # lips
        [0.00, -0.85, 0.35, 0.18, 0.09, 0.2],  # chin
        [1.65, 0.70, 0.45, 0.55, 0.04, 1.6],  # hair
    ]
)


def render_faces(subjects: int = 40, seed: int = 0) -> FaceSet:
    """Render `subjects` random heads in each of 7 poses under each of 10 lights, at 36×40."""
    generator = torch.Generator().manual_seed(seed)
    angles = torch.tensor(LIGHTS, dtype=torch.float32)
    crops = []
    for _ in range(subjects):
        head = _generate_head(generator)
        for yaw in YAWS:
            shift = MISALIGNMENT_SIGMA * torch.randn(2, generator=generator)
            albedo, normals = _render_view(*head, math.radians(yaw), shift)
            radiance = albedo * (
                AMBIENT + (normals @ convert_angles_to_vectors(angles).T).clamp_min(0)
            )
            crops.append(255 * radiance.movedim(2, 0) ** (1 / 2.2))
    clean = torch.cat(crops)
    noisy = clean + NOISE_SIGMA * torch.randn(clean.shape, generator=generator)
    labels = [
        [f"s{subject:02}" for subject in range(subjects)],
        [f"yaw{yaw:+03}" for yaw in YAWS],
        [f"A{azimuth:+04}E{elevation:+03}" for azimuth, elevation in LIGHTS],
    ]
    cells = torch.cartesian_prod(*(torch.arange(len(names)) for names in labels))
    return FaceSet(noisy.round().clamp(0, 255).byte(), cells, labels, angles)


def _generate_head(generator: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
    """Surface points (M, 3), their normals (M, 3) and their albedo (M, 1)."""

    def sample_normal(*shape: int) -> Tensor:
        return torch.randn(shape, generator=generator)

    heights, azimuths = torch.meshgrid(
        torch.linspace(1.1, -1.1, 3 * HEIGHT), torch.linspace(-2.4, 2.4, 5 * WIDTH), indexing="ij"
    )
    features = FEATURES * (
        1 + sample_normal(*FEATURES.shape) * torch.tensor([0.08, 0, 0.15, 0.15, 0.3, 0.3])
    )
    features[:, 1] += 0.03 * sample_normal(len(features))
    angle, height, angle_sigma, height_sigma, relief, darkness = features.T
    offset_x = (azimuths.abs()[..., None] - angle) / angle_sigma
    offset_y = (heights[..., None] - height) / height_sigma
    gaussians = (-(offset_x.square() + offset_y.square()).clamp_max(30)).exp()
    skin_texture = interpolate(sample_normal(1, 1, 12, 18), heights.shape, mode="bicubic")[0, 0]
    albedo = (
        (-0.7 + 0.2 * sample_normal(1) + 0.1 * skin_texture - gaussians @ darkness)
        .exp()
        .clamp_max(0.9)
    )

    radius = (1 - (heights / 1.45 - 0.08).square()).sqrt() + gaussians @ relief
    width, depth = torch.tensor([0.85, 0.9]) * (1 + 0.04 * sample_normal(2))
    points = torch.stack(
        [width * radius * azimuths.sin(), heights, depth * radius * azimuths.cos()], -1
    )
    normals = normalize(torch.linalg.cross(*torch.gradient(points, dim=(0, 1))), dim=-1)
    return points.flatten(0, 1), normals.flatten(0, 1), albedo.reshape(-1, 1)


def _render_view(
    points: Tensor, normals: Tensor, albedo: Tensor, yaw: float, shift: Tensor
) -> tuple[Tensor, Tensor]:
    """Albedo (H, W, 1) and normals (H, W, 3) of the turned head, by averaging visible points."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    rotation = torch.tensor([[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]])
    (x, y, z), normals = (points @ rotation).T, normals @ rotation
    x = x - 0.6 * sin  # a crop follows the face, not the skull
    row = ((1 - y) * HEIGHT / 2 + shift[0]).floor().long()
    column = (x * HEIGHT / 2 + WIDTH / 2 + shift[1]).floor().long()
    inside = (row >= 0) & (row < HEIGHT) & (column >= 0) & (column < WIDTH) & (normals[:, 2] > 0)
    pixel, z = (row * WIDTH + column)[inside], z[inside]
    nearest = torch.full((HEIGHT * WIDTH,), -math.inf).scatter_reduce(0, pixel, z, "amax")
    visible = z > nearest[pixel] - 0.15
    values = torch.cat([torch.ones_like(albedo), albedo, normals], 1)[inside][visible]
    sums = torch.zeros(HEIGHT * WIDTH, 5).index_add(0, pixel[visible], values)
    means = (sums[:, 1:] / sums[:, :1].clamp_min(1)).view(HEIGHT, WIDTH, 4)
    return means[..., :1], means[..., 1:]
