"""Connected components of a graph."""

import torch
from torch import Tensor


def find_connected_components(edges: Tensor, count: int) -> Tensor:
    """Return, for each of `count` nodes, the lowest index that the (2, E) `edges` connect it to."""
    root = torch.arange(count, device=edges.device)
    # Hooking followed by pointer jumping needs a logarithmic number of rounds.
    for _ in range(count.bit_length()):
        endpoints = root[edges]
        root = root.scatter_reduce(0, endpoints.amax(0), endpoints.amin(0), "amin")
        for _ in range(3):
            root = root[root]
    return root
