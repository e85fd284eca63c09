"""ICC profiles built from the published primaries."""

import struct

import numpy as np

from tests.support.images import decode_srgb

# Linear RGB → XYZ, adapted to D50, as in the profiles of Apple, Adobe and the ICC.
SRGB = [[0.43607, 0.38515, 0.14307], [0.22249, 0.71687, 0.06061], [0.01392, 0.09708, 0.71410]]
P3 = [[0.51512, 0.29198, 0.15710], [0.24120, 0.69225, 0.06657], [-0.00105, 0.04189, 0.78407]]
ADOBE = [[0.60974, 0.20528, 0.14919], [0.31111, 0.62567, 0.06322], [0.01947, 0.06087, 0.74457]]
_D50 = [0.9642, 1.0, 0.8249]


def convert_primaries(linear_srgb, primaries):
    return linear_srgb @ np.linalg.solve(primaries, SRGB).T


def create_profile(primaries, gamma=None, padding=0, cicp=None):
    """RGB, or grey if `primaries` is None. Without `gamma` it has sRGB's curve."""
    if gamma:
        curve = b"curv" + struct.pack(">4xIH2x", 1, round(gamma * 256))
    else:
        table = np.rint(decode_srgb(np.arange(256, dtype=np.uint8)) * 65535).astype(">u2")
        curve = b"curv" + struct.pack(">4xI", 256) + table.tobytes()
    tags = {
        b"wtpt": b"XYZ \0\0\0\0" + _encode_fixed_point(_D50),
        b"cprt": b"text" + bytes(8 + padding),
    }
    if cicp:
        tags[b"cicp"] = b"cicp\0\0\0\0" + bytes(cicp)
    if primaries is None:
        tags[b"kTRC"] = curve
    else:
        for name, column in zip([b"r", b"g", b"b"], np.transpose(primaries), strict=True):
            tags |= {
                name + b"XYZ": b"XYZ \0\0\0\0" + _encode_fixed_point(column),
                name + b"TRC": curve,
            }
    directory, offset = struct.pack(">I", len(tags)), 132 + 12 * len(tags)
    for name, body in tags.items():
        directory += name + struct.pack(">II", offset, len(body))
        offset += len(body)
    space = b"GRAY" if primaries is None else b"RGB "
    header = struct.pack(">I4xI4s4s4s12x4s28x", offset, 0x2100000, b"mntr", space, b"XYZ ", b"acsp")
    return (
        (header + _encode_fixed_point(_D50)).ljust(128, b"\0") + directory + b"".join(tags.values())
    )


def _encode_fixed_point(numbers):
    return np.rint(np.multiply(numbers, 65536)).astype(">i4").tobytes()
