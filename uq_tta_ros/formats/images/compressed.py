"""Decodes JPEG, PNG and other image files, checking first that they are whole and not too large."""

import io
import re

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image

from uq_tta_ros.checks import MAX_PIXELS, check_frame_size
from uq_tta_ros.errors import InputError

_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP")


def inspect(data: bytes) -> tuple[str, bool]:
    """The file's format, and whether it is stored upright. Decodes no pixels."""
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
    if kind == "jpeg":
        _check_jpeg_markers(data[pixels_start:])
    return kind, upright


def decode(data: bytes, flags: int) -> np.ndarray:
    kind, _ = inspect(data)
    if kind == "jpeg":
        _check_jpeg_blocks(data)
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


def _check_jpeg_markers(scans: bytes) -> None:
    """OpenCV decodes past lost data. The rest is then shifted, or grey, which a detector takes for an empty road."""
    if b"\xff\xd9" not in scans:
        raise InputError("the JPEG is truncated")
    for index, marker in enumerate(re.finditer(rb"\xff[^\x00\xff]", scans)):
        restart = marker[0][1] - 0xD0  # restart markers count from 0 to 7, over and over; any other ends the scan
        if not 0 <= restart <= 7:
            return
        if restart != index % 8:
            raise InputError("the JPEG is corrupt: a part of it is missing")


def _check_jpeg_blocks(data: bytes) -> None:
    """A loss between two markers shows only in libjpeg's warnings, which OpenCV does not pass on."""
    try:
        simplejpeg.decode_jpeg(data, "GRAY", min_height=1, min_width=1, strict=True)  # at an eighth of the size
    except ValueError as error:
        # Many sound cameras pad their frames, which libjpeg calls extraneous bytes.
        if "Corrupt JPEG data" in str(error) and "extraneous" not in str(error):
            raise InputError(f"the JPEG is corrupt: {str(error).rpartition(': ')[2]}") from None
