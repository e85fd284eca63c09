"""Reading the weights in a Caffe model file, which is a protocol buffer."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

LAYER, LAYER_NAME, LAYER_BLOB = 100, 1, 7
BLOB_DATA, BLOB_SHAPE, SHAPE_DIMENSIONS = 5, 7, 1
_VARINT, _LENGTH_DELIMITED, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}
_MAX_VARINT_BYTES = 10


def read_caffemodel(content: bytes) -> dict[str, list[Tensor]]:
    """Return each layer's blobs by layer name. Raise `ValueError` if `content` is malformed."""
    layers = {}
    for layer in _iterate_field(content, LAYER):
        [name] = _iterate_field(layer, LAYER_NAME)
        layers[name.decode()] = [_parse_blob(blob) for blob in _iterate_field(layer, LAYER_BLOB)]
    return layers


def _parse_blob(blob: bytes) -> Tensor:
    [data], [shape] = _iterate_field(blob, BLOB_DATA), _iterate_field(blob, BLOB_SHAPE)
    [packed] = _iterate_field(shape, SHAPE_DIMENSIONS)
    dimensions, position = [], 0
    while position < len(packed):
        size, position = _parse_varint(packed, position)
        dimensions.append(size)
    values = np.frombuffer(data, "<f4").reshape(dimensions)
    if not np.isfinite(values).all():
        raise ValueError("a blob contains NaN or infinity")
    return torch.tensor(values)


def _iterate_field(message: bytes, field_number: int) -> Iterator[bytes]:
    position = 0
    while position < len(message):
        key, position = _parse_varint(message, position)
        number, wire_type = divmod(key, 8)
        if wire_type == _VARINT:
            _, position = _parse_varint(message, position)
        elif wire_type == _LENGTH_DELIMITED:
            size, position = _parse_varint(message, position)
            if number == field_number:
                yield message[position : position + size]
            position += size
        elif wire_type in _FIXED_SIZES:
            position += _FIXED_SIZES[wire_type]
        else:
            raise ValueError(f"wire type {wire_type} is not supported")
    if position > len(message):
        raise ValueError("a field is truncated")


def _parse_varint(message: bytes, position: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(message[position : position + _MAX_VARINT_BYTES]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    raise ValueError("a varint is truncated or too long")
