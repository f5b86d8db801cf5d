"""Decodes JPEG, PNG and other image files, checking first that they are whole and not too large."""

import io
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
import pi_heif
import simplejpeg
from PIL import ExifTags, Image, ImageOps

from uq_tta_ros.checks import MAX_PIXELS, check_frame_size
from uq_tta_ros.errors import InputError
from uq_tta_ros.pictures import Jpeg

pi_heif.register_heif_opener()
_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP", "JPEG2000", "AVIF", "HEIF")
_NOT_BY_OPENCV = ("avif", "heif")
_quiet = threading.RLock()  # the filters of warnings belong to all threads
_DEPTHS = (8, 10, 12, 14, 16)  # the bits that cameras use of a 16-bit value


def inspect(data: bytes) -> tuple[str, bool]:
    """The file's format, and whether it is known to be stored upright. Decodes no pixels."""
    kind, upright, _ = _inspect(data)
    return kind, upright


def plain_jpeg(data: bytes) -> Jpeg | None:
    """If it is a whole, upright colour JPEG."""
    kind, upright, header = _inspect(data)
    if kind != "jpeg" or not upright or header.mode != "RGB" or "adobe" in header.info or "progressive" in header.info:
        return None
    _check_jpeg_blocks(data)
    return Jpeg(data, (header.height, header.width, 3))


def _inspect(data: bytes) -> tuple[str, bool, Image.Image]:
    if not data:
        raise InputError("the image is empty")
    stream = io.BytesIO(data)
    with _opened(stream, "the data is not a JPEG, PNG or other known image") as header:
        pixels_start, upright = stream.tell(), _is_upright(header)
        kind = "jpeg" if header.format == "MPO" else str(header.format).lower()
        if kind in ("png", "webp", "avif") and getattr(header, "is_animated", False):
            raise InputError(f"the {kind.upper()} is an animation; save its frames, or a video")
    if kind == "jpeg":
        _check_jpeg_markers(data[pixels_start:])
    return kind, upright, header


def decode(data: bytes, flags: int) -> np.ndarray:
    kind, _ = inspect(data)
    if kind in _NOT_BY_OPENCV:
        with _opened(io.BytesIO(data), f"the {kind.upper()} is corrupt") as image:
            return cv2.cvtColor(np.asarray(ImageOps.exif_transpose(image).convert("RGB")), cv2.COLOR_RGB2BGR)
    if kind == "jpeg":
        _check_jpeg_blocks(data)
    try:
        return _checked(cv2.imdecode(np.frombuffer(data, np.uint8), flags | cv2.IMREAD_ANYDEPTH), kind)
    except cv2.error:
        return _checked(None, kind)


def decode_file(data: bytes) -> np.ndarray:
    """To 8-bit BGR, turned as a viewer shows it."""
    return to_8_bits(decode(data, cv2.IMREAD_COLOR))


def tiff_pages(file: Path) -> list[int]:
    """The indices of the pages after the first, less thumbnails."""
    with file.open("rb") as stream, _opened(stream, "the TIFF is corrupt") as image:
        warnings.simplefilter("error", UserWarning)  # of a list of pages that breaks off, Pillow only warns
        pages = []
        for page in range(1, getattr(image, "n_frames", 1) if image.format == "TIFF" else 1):
            image.seek(page)
            check_frame_size(*image.size)
            pages += [] if image.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1 else [page]
    return pages


def decode_page(file: Path, page: int) -> np.ndarray:
    data = np.memmap(file, np.uint8, "r")  # a stack may be far larger than a page
    try:
        _, pages = cv2.imdecodemulti(data, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH, None, (page, page + 1))
    except cv2.error:
        pages = []
    return to_8_bits(_checked(pages[0] if pages else None, "tiff"))


def to_8_bits(pixels: np.ndarray) -> np.ndarray:
    """Many cameras fill only the low bits of 16, and no format says so. The brightest value shows how many."""
    if pixels.dtype == np.uint8:
        return pixels
    used = int(pixels.max()).bit_length()
    depth = next(depth for depth in _DEPTHS if depth >= used)
    return cv2.convertScaleAbs(pixels, alpha=255 / (2**depth - 1))


@contextmanager
def _opened(stream: BinaryIO, fault: str) -> Iterator[Image.Image]:
    try:
        with _quiet, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # remarks on metadata
            image = Image.open(stream, formats=_FORMATS)
            check_frame_size(*image.size)
            yield image
    except Image.DecompressionBombError:
        raise InputError(f"the image is above the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except InputError:
        raise
    except Exception:  # Pillow's readers have no common error type
        raise InputError(fault) from None


def _is_upright(header: Image.Image) -> bool:
    exif = Image.Exif()
    try:
        exif.load(header.info.get("exif", b""))
        return bool(exif.get(ExifTags.Base.Orientation, 1) == 1)
    except Exception:  # broken EXIF leaves the picture good
        return False


def _checked(pixels: np.ndarray | None, kind: str) -> np.ndarray:
    if pixels is None:
        raise InputError(f"the {kind.upper()} is corrupt")
    if pixels.dtype not in (np.uint8, np.uint16):
        raise InputError(f"the {kind.upper()} holds {pixels.dtype} values, not a picture of 8 or 16 bits")
    return pixels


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
