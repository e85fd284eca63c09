"""Iterating over a large image in strips of rows."""

from collections.abc import Iterator
from math import prod

STRIP_VALUES = 1 << 16  # temporaries of this size stay in the processor's cache


def iterate_strips(shape: tuple[int, ...]) -> Iterator[slice]:
    """Yield slices that cover the first axis of an array of `shape`."""
    rows = max(1, STRIP_VALUES // max(1, prod(shape[1:])))
    return (slice(top, top + rows) for top in range(0, shape[0], rows))
