import numpy as np
import pytest

from tests.support.mutations import generate_mutations
from unshade_models.caffe import read_caffemodel

WEIGHTS = np.arange(6, dtype="<f4").reshape(2, 3)


def encode_field(key, payload):
    assert len(payload) < 128  # so that the length is a one-byte varint
    return key + bytes([len(payload)]) + payload


def encode_model(weights):
    """A NetParameter of caffe.proto with one layer, and a field of each other wire type."""
    shape = encode_field(b"\x3a", encode_field(b"\x0a", bytes(weights.shape)))
    blob = encode_field(b"\x3a", encode_field(b"\x2a", weights.tobytes()) + shape)
    ignored = b"\x50\x01" + b"\x2d" + bytes(4) + b"\x31" + bytes(8)
    return encode_field(b"\xa2\x06", encode_field(b"\x0a", b"conv") + ignored + blob)


def test_read_caffemodel_returns_blobs_by_layer():
    assert read_caffemodel(encode_model(WEIGHTS))["conv"][0].tolist() == WEIGHTS.tolist()


def test_read_caffemodel_rejects_every_truncation():
    data = encode_model(WEIGHTS)
    for length in range(1, len(data)):
        with pytest.raises(ValueError):
            read_caffemodel(data[:length])


def test_read_caffemodel_rejects_non_finite_weights():
    with pytest.raises(ValueError, match="NaN"):
        read_caffemodel(encode_model(WEIGHTS + np.nan))


def test_read_caffemodel_reads_or_rejects_mutated_files():
    outcomes = set()
    for data in generate_mutations(encode_model(WEIGHTS), 20_000):
        try:
            blobs = [blob for layer in read_caffemodel(data).values() for blob in layer]
        except ValueError:
            outcomes.add("rejected")
        else:
            outcomes.add("read")
            assert sum(blob.nbytes for blob in blobs) <= len(data)
    assert outcomes == {"read", "rejected"}
