"""A mosaic of patches, arranged by the t-SNE embedding of a network's features (§4.5)."""

from collections.abc import Iterable

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from unshade.errors import InputError, MissingExtraError
from unshade.evaluation.sampling import sample_uniform
from unshade.images import Photo
from unshade.images.colour import Pixels, to_srgb
from unshade.ordering.energy import Floats
from unshade.solver.network import Network
from unshade.solver.preprocess import create_working_photo
from unshade_models.four_stream import FEATURE_COUNT, FourStreamNetwork

TILE_SIZE = 31  # the middle of the paper's 63-pixel patch
PATCHES_PER_TILE = 2
MIN_PATCH_COUNT = 16
MAX_PERPLEXITY, TSNE_ITERATION_COUNT = 30, 500


def create_mosaic(
    photos: Iterable[Photo], network: Network, patches_per_photo: int, seed: int = 0
) -> Photo:
    """Embed random patches of each photo, and return a grid with one patch per cell."""
    try:
        from sklearn.manifold import TSNE
    except ModuleNotFoundError as error:
        raise MissingExtraError("The mosaic", "train") from error

    rng = np.random.default_rng(seed)
    samples = [_sample_patches(photo, network, rng, patches_per_photo) for photo in photos]
    tiles, features = (np.concatenate(part) for part in zip(*samples, strict=True))
    if len(tiles) < MIN_PATCH_COUNT or not np.ptp(features, axis=0).any():
        raise InputError("The photos give too few different patches. Give more or larger ones.")
    tsne = TSNE(
        perplexity=min(MAX_PERPLEXITY, len(tiles) / 4),
        max_iter=TSNE_ITERATION_COUNT,
        random_state=seed,
    )
    return Photo(arrange_tiles(tiles, tsne.fit_transform(features)))


@torch.inference_mode()
def _sample_patches(
    photo: Photo, network: Network, rng: np.random.Generator, count: int
) -> tuple[Pixels, Floats]:
    working = create_working_photo(photo, network.device)
    positions = sample_uniform(rng, working.mask.cpu().numpy(), count)
    features = network.analyse(working.linear).describe(
        torch.tensor(positions, device=network.device)
    )
    if isinstance(network, FourStreamNetwork):
        features = features[:, :FEATURE_COUNT]  # the rest is the patch's position
    pixels = to_srgb(working.linear.permute(1, 2, 0).cpu().numpy())
    padded = np.pad(pixels, [(TILE_SIZE // 2,), (TILE_SIZE // 2,), (0,)], mode="symmetric")
    tiles = sliding_window_view(padded, (TILE_SIZE, TILE_SIZE, 3))[
        positions[:, 1], positions[:, 0], 0
    ]
    return tiles, features.cpu().numpy()


def arrange_tiles(tiles: Pixels, embedding: Floats) -> Pixels:
    """Fill each cell with the tile whose (N, 2) `embedding` is nearest its centre, or white."""
    grid_size = round((len(tiles) / PATCHES_PER_TILE) ** 0.5)
    scaled = (embedding - embedding.min(0)) / np.ptp(embedding, axis=0).clip(1e-9) * (grid_size - 1)
    cells = np.rint(scaled).astype(int)
    sheet = np.full((grid_size, TILE_SIZE, grid_size, TILE_SIZE, 3), 255, np.uint8)
    for index in np.argsort(-np.hypot(*(scaled - cells).T)):
        sheet[cells[index, 1], :, cells[index, 0]] = tiles[index]
    return sheet.reshape(grid_size * TILE_SIZE, grid_size * TILE_SIZE, 3)
