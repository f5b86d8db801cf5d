"""Decodes JPEG, PNG and other image files, checking their size and their end first."""

import io

import cv2
import numpy as np
from PIL import ExifTags, Image

from uq_tta_ros.checks import MAX_PIXELS, check_frame_size
from uq_tta_ros.errors import InputError

_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP")


def inspect(data: bytes) -> tuple[str, bool]:
    """The file's format, and whether it is stored upright. Reads only its header."""
    stream = io.BytesIO(data)
    try:
        header = Image.open(stream, formats=_FORMATS)
        pixels_start = stream.tell()
        exif = Image.Exif()
        exif.load(header.info.get("exif", b""))
        upright = exif.get(ExifTags.Base.Orientation, 1) == 1
    except Image.DecompressionBombError:
        raise InputError(f"the image is above the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except Exception:  # Pillow's readers have no common error type
        raise InputError("the data is not a JPEG, PNG or other known image" if data else "the image is empty") from None
    check_frame_size(*header.size)
    kind = "jpeg" if header.format == "MPO" else str(header.format).lower()
    # OpenCV would fill the missing part with grey, which a detector takes for an empty road.
    if kind == "jpeg" and data.find(b"\xff\xd9", pixels_start) < 0:
        raise InputError("the JPEG is truncated")
    return kind, upright


def decode(data: bytes, flags: int) -> np.ndarray:
    kind, _ = inspect(data)
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags | cv2.IMREAD_ANYDEPTH)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise InputError(f"the {kind.upper()} is corrupt")
    if pixels.dtype not in (np.uint8, np.uint16):
        raise InputError(f"the {kind.upper()} holds {pixels.dtype} values, not a picture of 8 or 16 bits")
    return pixels


def decode_file(data: bytes) -> np.ndarray:
    """To 8-bit BGR, turned as a viewer shows it."""
    return to_8_bits(decode(data, cv2.IMREAD_COLOR))


def to_8_bits(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.dtype == np.uint8 else cv2.convertScaleAbs(pixels, alpha=255 / 65535)
