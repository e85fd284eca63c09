"""Less common encodings and colour declarations, generated from the published constants."""
# ruff: noqa: E501 (one case a line reads best)

import io
import struct
import zlib

import imagecodecs
import numpy as np
import OpenEXR
import pillow_heif
import tifffile
from PIL import Image, ImageCms
from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import IFDRational

from tests.support.files import (
    ALPHA,
    CLEAN,
    COMMON_FILES,
    GREY,
    JPEG,
    LINEAR,
    Case,
    encode_exr,
    encode_heic,
)
from tests.support.images import encode_image, to_codes
from tests.support.profiles import ADOBE, P3, SRGB, convert_primaries, create_profile

# Matrices from linear sRGB: ITU-R BT.2087, the ACES documentation and IEC 61966-2-1.
TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
TO_ACESCG = np.array([[0.6131, 0.3395, 0.0474], [0.0702, 0.9164, 0.0135], [0.0206, 0.1096, 0.8698]])
TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
HDR_GAIN = 4
XYZ_CHROMATICITIES = (1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1 / 3, 1 / 3)


PRIVATE_TEXT = "PRIVATE"


def create_exif(orientation=1, **overrides):
    """A camera whose 64×48 pixels cover 32×24 mm."""
    tags = {
        "FocalLength": IFDRational(245, 10),
        "FocalLengthIn35mmFilm": 26,
        "LensModel": "24.5mm f/2",
        "FocalPlaneXResolution": IFDRational(508, 10),
        "FocalPlaneYResolution": IFDRational(508, 10),
        "FocalPlaneResolutionUnit": 2,
        "MakerNote": PRIVATE_TEXT.encode(),
        **dict.fromkeys(["BodySerialNumber", "LensSerialNumber", "CameraOwnerName"], PRIVATE_TEXT),
    }
    exif = Image.Exif()
    exif.update({Base.Make: "Acme", Base.Model: "A1", Base.Artist: PRIVATE_TEXT})
    exif[Base.Orientation] = orientation
    exif[IFD.Exif] = {Base[name]: value for name, value in (tags | overrides).items()}
    exif[IFD.GPSInfo] = {18: PRIVATE_TEXT}
    return exif.tobytes()


def quantise(fractions, bit_depth=16):
    return np.rint(fractions * (2**bit_depth - 1)).astype(np.uint8 if bit_depth <= 8 else np.uint16)


def encode_pq(linear):
    power = (linear @ TO_BT2020.T * 203 / 10_000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def encode_hlg(linear):
    display = linear @ TO_BT2020.T * 203 / 1000
    scene = display * (display @ [0.2627, 0.6780, 0.0593])[..., None] ** (-1 / 6)
    highlights = 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), highlights)


def encode_png(samples, **chunks):
    """A PNG with extra chunks, by type, after its IHDR."""
    data = imagecodecs.png_encode(np.ascontiguousarray(samples))
    extra = b"".join(
        len(body).to_bytes(4) + kind.encode() + body + zlib.crc32(kind.encode() + body).to_bytes(4)
        for kind, body in chunks.items()
    )
    return data[:33] + extra + data[33:]


def encode_tiff(samples, photometric="rgb", **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, photometric=photometric, metadata=None, **options)
    return file.getvalue()


def encode_dng(samples, has_thumbnail=False, bigtiff=False, orientation=1):
    """14-bit camera values with a black level of 512: a mosaic (H, W), or LinearRaw (H, W, 3)."""
    xyz_to_camera = np.diag(_CAMERA_NEUTRAL) @ np.linalg.inv(TO_XYZ)
    camera_tags = [
        (271, "s", 0, "Synthetic"), (272, "s", 0, "Camera"), (274, "H", 1, orientation),
        (50706, "B", 4, (1, 4, 0, 0)), (50721, "2i", 9, _to_rationals(xyz_to_camera)),
        (50728, "2I", 3, _to_rationals(_CAMERA_NEUTRAL)), (50778, "H", 1, 21),
    ]  # fmt: skip
    sensor_tags = [(50714, "H", 1, 512), (50717, "H", 1, 16383)]
    if samples.ndim == 2:
        sensor_tags += [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    options = (
        {"photometric": "cfa"}
        if samples.ndim == 2
        else {"photometric": "linear_raw", "planarconfig": "contig"}
    )
    file = io.BytesIO()
    with tifffile.TiffWriter(file, bigtiff=bigtiff) as writer:
        if has_thumbnail:
            writer.write(
                CLEAN[::4, ::4], subfiletype=1, subifds=1, extratags=camera_tags, metadata=None
            )
        tags = sensor_tags if has_thumbnail else camera_tags + sensor_tags
        writer.write(samples, subfiletype=0, extratags=tags, metadata=None, **options)
    return file.getvalue()


def _to_rationals(values):
    return [part for value in np.ravel(values) for part in (round(value * 100_000), 100_000)]


def _encode_chromaticity_chunk(*values):
    return struct.pack(">8I", *(round(value * 100_000) for value in values))


def _encode_profile_chunk(profile, name=b"profile"):
    return name + b"\0\0" + zlib.compress(profile)


def _create_colour_space_exif(colour_space, interop_index):
    exif = Image.Exif()
    exif[0x8769] = {0xA001: colour_space, 0xA005: {1: interop_index}}
    return exif.tobytes()


def _create_ycbcr_case(orientation):
    stored = np.rot90(CLEAN) if orientation == 6 else CLEAN
    samples = np.array(Image.fromarray(stored).convert("YCbCr"))
    tags = [(274, "H", 1, orientation)]
    return Case(encode_tiff(samples, "ycbcr", subsampling=(1, 1), extratags=tags), tolerance=3.1)


def _create_photoshop_lab_case():
    transform = ImageCms.buildTransform(
        ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB"), "RGB", "LAB"
    )
    samples = np.array(transform.apply(Image.fromarray(CLEAN)))
    data = encode_tiff(samples, "cielab", extratags=[(34377, "B", 4, b"8BIM")])
    return Case(data, tolerance=2, quantile=0.99)


def _encode_premultiplied_heic():
    file = io.BytesIO()
    pillow_heif.from_bytes("RGBa", (64, 48), _PREMULTIPLIED.tobytes()).save(
        file, quality=-1, chroma=444
    )
    return file.getvalue()


def _encode_multipart_exr():
    parts = [
        OpenEXR.Part({}, {f"View.{name}.{channel}": values[..., index].copy() for index, channel in enumerate("RGB")}, name=name)
        for name, values in [("AO", LINEAR * 0), ("Combined", LINEAR)]
    ]  # fmt: skip
    file = io.BytesIO()
    OpenEXR.File(parts).write(file)
    return file.getvalue()


def _encode_luminance_chroma_exr():
    """Uncompressed scanlines, assembled here because the bindings cannot subsample a channel."""
    luminance = LINEAR @ TO_XYZ[1].astype(np.float32)
    planes = {
        "BY": LINEAR[..., 2] / luminance - 1,
        "RY": LINEAR[..., 0] / luminance - 1,
        "Y": luminance,
    }
    header = encode_exr(planes, compression=OpenEXR.NO_COMPRESSION)[: -48 * (8 + 8 + 3 * 64 * 4)]
    for name in (b"BY", b"RY"):
        header = header.replace(
            name + struct.pack("<xi4xii", 2, 1, 1), name + struct.pack("<xi4xii", 2, 2, 2)
        )
    chunks = []
    for y in range(48):
        chroma = [] if y % 2 else [planes["BY"][y, ::2], planes["RY"][y, ::2]]
        row = np.concatenate([*chroma, luminance[y]]).astype("<f4").tobytes()
        chunks.append(struct.pack("<ii", y, len(row)) + row)
    offsets = len(header) + 48 * 8 + np.cumsum([0, *map(len, chunks[:-1])])
    return header + offsets.astype("<u8").tobytes() + b"".join(chunks)


def _encode_radiance(linear, old=b"", new=b""):
    return imagecodecs.rgbe_encode(np.ascontiguousarray(linear, np.float32)).replace(old, new, 1)


def _name_channels(prefix, values, names="RGB"):
    return {prefix + name: values[..., index] for index, name in enumerate(names)}


_ENCODED = CLEAN / 255
_GREY_RGB = np.dstack([GREY] * 3)
_P3 = to_codes(convert_primaries(LINEAR, P3))
_ADOBE = quantise(convert_primaries(LINEAR, ADOBE) ** (256 / 563), 8)
_ADOBE_CHRM = _encode_chromaticity_chunk(0.3127, 0.329, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06)
_SRGB_CHRM = _encode_chromaticity_chunk(0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
_GAMMA_22 = (45_471).to_bytes(4)
_ADOBE_EXIF = _create_colour_space_exif(0xFFFF, "R03")
_ALPHA = np.maximum(ALPHA, 100)
_PREMULTIPLIED = np.dstack([quantise(_ENCODED * _ALPHA[..., None] / 255, 8), _ALPHA])
_PALETTE = Image.fromarray(CLEAN).quantize(64)
_CAMERA_NEUTRAL = np.array([0.5, 1.0, 0.7])
DNG_LINEAR = np.rint(512 + LINEAR * _CAMERA_NEUTRAL * (16383 - 512)).astype(np.uint16)
DNG_MOSAIC = np.take_along_axis(DNG_LINEAR, (np.indices((48, 64)) % 2).sum(0)[..., None], 2)[..., 0]
_ACESCG = (LINEAR @ TO_ACESCG.T).astype(np.float32)
_XYZ = (LINEAR @ TO_XYZ.T).astype(np.float32)
_AVIF = {"quality": 100, "subsampling": "4:4:4"}

# fmt: off
VARIANTS = {
    "JPEG in Adobe RGB by EXIF": lambda: Case(encode_image(_ADOBE, "jpeg", exif=_ADOBE_EXIF, **JPEG), tolerance=6),
    "JPEG in sRGB by EXIF": lambda: Case(encode_image(CLEAN, "jpeg", exif=_create_colour_space_exif(1, "R98"), **JPEG), tolerance=4),
    "JPEG whose profile overrides EXIF": lambda: Case(encode_image(CLEAN, "jpeg", exif=_ADOBE_EXIF, icc_profile=create_profile(SRGB), **JPEG), tolerance=4),
    "JPEG without an end marker": lambda: Case(encode_image(CLEAN, "jpeg", **JPEG)[:-2], tolerance=4),
    "JPEG with trailing data": lambda: Case(encode_image(CLEAN, "jpeg", **JPEG) + b"motion photo", tolerance=4),
    "JPEG with padding between segments": lambda: Case(encode_image(CLEAN, "jpeg", **JPEG).replace(b"\xff\xdb", b"\0\0\xff\xdb", 1), tolerance=4),
    "WebP in Adobe RGB by EXIF": lambda: Case(encode_image(_ADOBE, "webp", exif=_ADOBE_EXIF, lossless=True), tolerance=2),
    "PNG cICP P3": lambda: Case(encode_png(_P3, cICP=bytes([12, 13, 0, 1])), tolerance=2),
    "PNG cICP linear": lambda: Case(encode_png(quantise(LINEAR), cICP=bytes([1, 8, 0, 1])), tolerance=0.1),
    "PNG cICP narrow range": lambda: Case(encode_png(np.rint((16 + 219 * _ENCODED) * 256).astype(np.uint16), cICP=bytes([1, 13, 0, 0])), tolerance=0.1),
    "PNG whose cICP overrides iCCP": lambda: Case(encode_png(_P3, cICP=bytes([12, 13, 0, 1]), iCCP=_encode_profile_chunk(create_profile(ADOBE, 2.2))), tolerance=2),
    "PNG whose iCCP overrides cHRM": lambda: Case(encode_png(_P3, iCCP=_encode_profile_chunk(create_profile(P3)), cHRM=_ADOBE_CHRM, gAMA=_GAMMA_22), tolerance=2),
    "PNG whose sRGB overrides cHRM and EXIF": lambda: Case(encode_png(CLEAN, sRGB=b"\0", cHRM=_ADOBE_CHRM, gAMA=_GAMMA_22, eXIf=_ADOBE_EXIF[6:])),
    "PNG cHRM Adobe RGB": lambda: Case(encode_png(_ADOBE, cHRM=_ADOBE_CHRM, gAMA=_GAMMA_22), tolerance=2),
    "PNG cHRM sRGB": lambda: Case(encode_png(CLEAN, cHRM=_SRGB_CHRM, gAMA=(45_455).to_bytes(4))),
    "PNG with zeroed cHRM": lambda: Case(encode_png(CLEAN, cHRM=bytes(32))),
    "PNG with a Latin-1 keyword": lambda: Case(encode_png(CLEAN, tEXt="Légende\0été".encode("latin-1"))),
    "YCbCr TIFF": lambda: _create_ycbcr_case(1),
    "rotated YCbCr TIFF": lambda: _create_ycbcr_case(6),
    "JPEG-compressed TIFF": lambda: Case(encode_tiff(CLEAN, compression="jpeg", subsampling=(1, 1), compressionargs={"level": 100}), tolerance=4),
    "TIFF with an unspecified extra channel": lambda: Case(encode_tiff(np.dstack([CLEAN, ALPHA]), extrasamples=[0])),
    "TIFF with alpha after an extra channel": lambda: Case(encode_tiff(np.dstack([CLEAN, GREY, ALPHA]), extrasamples=[0, 2]), alpha=ALPHA),
    "premultiplied TIFF": lambda: Case(encode_tiff(_PREMULTIPLIED, extrasamples=[1]), tolerance=1.5, alpha=_ALPHA),
    "12-bit TIFF": lambda: Case(encode_tiff(quantise(_ENCODED, 12), bitspersample=12), tolerance=0.1),
    "32-bit integer TIFF": lambda: Case(encode_tiff(CLEAN * np.uint32(0x01010101))),
    "big-endian TIFF": lambda: Case(encode_tiff(quantise(_ENCODED * 0.9), byteorder=">"), CLEAN * 0.9),
    "half TIFF": lambda: Case(encode_tiff(LINEAR.astype(np.float16)), tolerance=0.1),
    "double TIFF": lambda: Case(encode_tiff(LINEAR.astype(np.float64), compression="zlib")),
    "Zstandard TIFF": lambda: Case(encode_tiff(CLEAN, compression="zstd")),
    "planar tiled TIFF": lambda: Case(encode_tiff(np.moveaxis(CLEAN, 2, 0), planarconfig="separate", tile=(32, 32), compression="zlib")),
    "white-is-zero TIFF": lambda: Case(encode_tiff(255 - GREY, "miniswhite"), _GREY_RGB),
    "palette TIFF": lambda: Case(encode_image(_PALETTE, "tiff"), np.array(_PALETTE.convert("RGB"))),
    "CMYK TIFF": lambda: Case(encode_image(Image.fromarray(CLEAN).convert("CMYK"), "tiff")),
    "Photoshop Lab TIFF": _create_photoshop_lab_case,
    "premultiplied AVIF": lambda: Case(encode_image(np.dstack([CLEAN, _ALPHA]), "avif", alpha_premultiplied=True, **_AVIF), tolerance=6, alpha=_ALPHA),
    "premultiplied HEIC": lambda: Case(_encode_premultiplied_heic(), tolerance=6, alpha=_ALPHA),
    "AVIF coded as P3": lambda: Case(imagecodecs.avif_encode(_P3, 100, primaries=12, transfer=13, speed=10), tolerance=3),
    "XYZ EXR": lambda: Case(encode_exr({"RGB": _XYZ}, chromaticities=XYZ_CHROMATICITIES), tolerance=0.3),
    "ACEScg EXR": lambda: Case(encode_exr({"RGB": _ACESCG}, colorInteropID="lin_ap1_scene"), tolerance=0.3),
    "sRGB-encoded EXR": lambda: Case(encode_exr({"RGB": _ENCODED.astype(np.float32)}, colorInteropID="srgb_rec709_display")),
    "multilayer EXR": lambda: Case(encode_exr(_name_channels("View.AO.", LINEAR * 0) | _name_channels("View.Combined.", LINEAR) | {"View.Depth.Z": LINEAR[..., 0]})),
    "multipart EXR": lambda: Case(_encode_multipart_exr()),
    "luminance-chroma EXR": lambda: Case(_encode_luminance_chroma_exr(), tolerance=1, quantile=0.9),
    "EXR with zero alpha": lambda: Case(encode_exr({"RGB": LINEAR, "A": LINEAR[..., 0] * 0})),
    "TGA": lambda: Case(encode_image(CLEAN, "tga", compression="tga_rle")),
    "TGA without a footer": lambda: Case(encode_image(CLEAN, "tga", orientation=1)[:-26]),
    "TGA with alpha": lambda: Case(encode_image(np.dstack([CLEAN, ALPHA]), "tga"), alpha=ALPHA),
    "TGA with zero alpha": lambda: Case(encode_image(np.dstack([CLEAN, ALPHA * 0]), "tga")),
    "16-bit PPM": lambda: Case(b"P6 64 48 65535\n" + quantise(_ENCODED * 0.9).astype(">u2").tobytes(), CLEAN * 0.9),
    "10-bit PGM": lambda: Case(b"P5 64 48 1023\n" + quantise(GREY / 255, 10).astype(">u2").tobytes(), _GREY_RGB, 0.2),
    "JPEG XL": lambda: Case(imagecodecs.jpegxl_encode(CLEAN, lossless=True, effort=1)),
    "grey JPEG XL": lambda: Case(imagecodecs.jpegxl_encode(GREY.copy(), lossless=True, effort=1), _GREY_RGB),
    "lossy JPEG XL": lambda: Case(imagecodecs.jpegxl_encode(CLEAN, distance=0.3, effort=3), tolerance=3, quantile=0.95),
    "JPEG XL with alpha": lambda: Case(imagecodecs.jpegxl_encode(np.dstack([CLEAN, ALPHA]), lossless=True, effort=1), alpha=ALPHA),
    "JPEG XL with a P3 profile": lambda: Case(imagecodecs.jpegxl_encode(_P3, lossless=True, effort=1, iccprofile=create_profile(P3)), tolerance=2),
    "linear float JPEG XL": lambda: Case(imagecodecs.jpegxl_encode(LINEAR, lossless=True, effort=1, transfer="linear"), tolerance=0.1),
    "sRGB float JPEG XL": lambda: Case(imagecodecs.jpegxl_encode(_ENCODED.astype(np.float32), lossless=True, effort=1, transfer="srgb"), tolerance=0.1),
    "gamma 1.8 float JPEG XL": lambda: Case(imagecodecs.jpegxl_encode(LINEAR ** (1 / 1.8), lossless=True, effort=1, gamma=1 / 1.8), tolerance=0.5),
    "animated JPEG XL": lambda: Case(imagecodecs.jpegxl_encode(np.stack([CLEAN, CLEAN // 2]), lossless=True, effort=1)),
    "JPEG XL from a rotated JPEG": lambda: Case(imagecodecs.jpegxl_encode_jpeg(COMMON_FILES["jpeg orientation 6"]().data), tolerance=4),
    "Radiance HDR": lambda: Case(_encode_radiance(LINEAR), tolerance=2.5),
    "bottom-up Radiance HDR": lambda: Case(_encode_radiance(LINEAR[::-1], b"-Y", b"+Y"), tolerance=2.5),
    "Radiance HDR in columns": lambda: Case(_encode_radiance(LINEAR.swapaxes(0, 1), b"-Y 64 +X 48", b"+X 64 -Y 48"), tolerance=2.5),
    "XYZ Radiance HDR": lambda: Case(_encode_radiance(_XYZ, b"rgbe", b"xyze"), tolerance=2, quantile=0.9),
    "DNG mosaic": lambda: Case(encode_dng(DNG_MOSAIC), tolerance=2, quantile=0.75),
    "DNG mosaic after a thumbnail": lambda: Case(encode_dng(DNG_MOSAIC, has_thumbnail=True), tolerance=2, quantile=0.75),
    "linear DNG": lambda: Case(encode_dng(DNG_LINEAR), tolerance=0.5),
    "rotated DNG": lambda: Case(encode_dng(np.rot90(DNG_LINEAR), orientation=6), tolerance=0.5),
}
ALL_FILES = COMMON_FILES | VARIANTS
ONE_OF_EACH = [
    "baseline JPEG", "progressive JPEG", "RGBA PNG", "interlaced PNG", "16-bit TIFF", "YCbCr TIFF", "planar tiled TIFF", "WebP",
    "AVIF", "GIF", "BMP", "PGM", "16-bit PPM", "HEIC", "EXR", "TGA", "JPEG XL", "Radiance HDR", "linear DNG",
]

_HDR_ENCODERS = {
    "PNG": lambda signal, code: encode_png(quantise(signal), cICP=bytes([9, code, 0, 1])),
    "AVIF": lambda signal, code: imagecodecs.avif_encode(quantise(signal, 10), 100, bitspersample=10, primaries=9, transfer=code, speed=10),
    "HEIC": lambda signal, code: encode_heic(quantise(signal), color_primaries=9, transfer_characteristics=code, matrix_coefficients=9),
    "JPEG XL": lambda signal, code: imagecodecs.jpegxl_encode(quantise(signal, 12), bitspersample=12, lossless=True, effort=1, primaries=9, transfer=code),
    "TIFF": lambda signal, code: encode_tiff(quantise(signal), iccprofile=create_profile(SRGB, cicp=[9, code, 0, 1])),
    "JPEG": lambda signal, code: encode_image(quantise(signal, 8), "jpeg", icc_profile=create_profile(SRGB, cicp=[9, code, 0, 1]), keep_rgb=True, quality=100),
}
HDR_FILES = {
    f"{transfer} {name}": lambda encode=encode, code=code, to_signal=to_signal: encode(to_signal(LINEAR * HDR_GAIN), code)
    for name, encode in _HDR_ENCODERS.items()
    for transfer, code, to_signal in [("PQ", 16, encode_pq), ("HLG", 18, encode_hlg)]
} | {
    "PQ PNG by profile name": lambda: encode_png(quantise(encode_pq(LINEAR * HDR_GAIN)), iCCP=_encode_profile_chunk(create_profile(SRGB), b"ITUR_2100_PQ_FULL")),
    "Radiance HDR": lambda: _encode_radiance(LINEAR * HDR_GAIN),
}
# fmt: on
