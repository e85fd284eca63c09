"""The sparse graph of pairs that the ordering compares."""

import torch
from torch import Tensor

MAX_COMPLETE_GRAPH_POINTS = 100
NEIGHBOUR_COUNT = 4
RANDOM_EDGE_COUNT = 24
CHUNK_ROWS = 1024


def choose_edges(positions: Tensor, features: Tensor) -> Tensor:
    """Return (E, 2) index pairs for points with (N, 2) `positions` and (N, D) `features`.

    Each point is linked to its nearest neighbours in position and in feature space, which keeps
    a material on one level, and to random points, which propagates the order across the photo.
    """
    point_count, device = len(positions), positions.device
    if point_count <= MAX_COMPLETE_GRAPH_POINTS:
        return torch.triu_indices(point_count, point_count, 1, device=device).T
    generator = torch.Generator().manual_seed(0)
    random_partners = torch.randint(
        point_count, (point_count, RANDOM_EDGE_COUNT), generator=generator
    ).to(device)
    return create_edges(
        torch.cat(
            [
                find_nearest_neighbours(positions),
                find_nearest_neighbours(features),
                random_partners,
            ],
            dim=1,
        )
    )


def find_nearest_neighbours(values: Tensor) -> Tensor:
    """Return the (N, K) indices of the rows closest to each row of `values`, itself included."""
    parts = (torch.cdist(chunk, values.float()) for chunk in values.float().split(CHUNK_ROWS))
    neighbour_count = min(NEIGHBOUR_COUNT + 1, len(values))
    return torch.cat([part.topk(neighbour_count, largest=False).indices for part in parts])


def create_edges(partners: Tensor) -> Tensor:
    """Return (E, 2) distinct index pairs, from the (N, K) partners of each point."""
    point_count = len(partners)
    indices = torch.arange(point_count, device=partners.device)[:, None]
    pairs = (indices.minimum(partners) * point_count + indices.maximum(partners))[
        indices != partners
    ].unique()
    return torch.stack([pairs // point_count, pairs % point_count], dim=1)
