"""NumPy arrays and torch tensors."""

from typing import Any, Protocol, runtime_checkable

import numpy as np

from unshade.errors import ImageError
from unshade.images.colour import Pixels
from unshade.images.stored import StoredImage

_CHANNEL_COUNTS = (1, 2, 3, 4)


@runtime_checkable
class Tensor(Protocol):
    """A torch tensor, recognised without importing torch."""

    def detach(self) -> Any: ...
    def is_floating_point(self) -> bool: ...


def read_array(array: Pixels) -> StoredImage:
    """Read an (H, W) or (H, W, C) array: grey, grey and alpha, RGB or RGBA."""
    if array.ndim not in (2, 3) or np.atleast_3d(array).shape[2] not in _CHANNEL_COUNTS:
        raise ImageError(
            f"The array's shape is {array.shape}. It must be (height, width) or "
            "(height, width, channels) with 1 to 4 channels."
        )
    return StoredImage((array.shape[1], array.shape[0]), lambda: array)


def read_tensor(tensor: Tensor) -> StoredImage:
    """Read a (C, H, W), (H, W, C) or (H, W) tensor on any device, or a batch of one."""
    detached = tensor.detach().cpu()
    array = np.asarray((detached.float() if tensor.is_floating_point() else detached).numpy())
    if array.ndim == 4 and len(array) == 1:
        array = array[0]
    # Where both layouts fit, channels come first, as is usual in torch.
    is_channels_first = array.ndim == 3 and len(array) in _CHANNEL_COUNTS
    return read_array(np.moveaxis(array, 0, 2) if is_channels_first else array)
