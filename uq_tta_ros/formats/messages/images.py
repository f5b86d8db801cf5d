"""ROS images, made and decoded, for the node and for bags. Decoding gives 8-bit BGR, or an `InputError`."""

from typing import NamedTuple

import cv2
import numpy as np

from uq_tta_ros.checks import check_frame_size
from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.images import compressed
from uq_tta_ros.formats.messages.types import CompressedImage, Header, Image, Message
from uq_tta_ros.pictures import Jpeg


class Encoding(NamedTuple):
    channels: int
    depth: int  # bytes for each channel
    conversion: int | None


_COLOURS = {
    "bgr": (3, None),
    "rgb": (3, cv2.COLOR_RGB2BGR),
    "bgra": (4, cv2.COLOR_BGRA2BGR),
    "rgba": (4, cv2.COLOR_RGBA2BGR),
    "mono": (1, cv2.COLOR_GRAY2BGR),
    # OpenCV names a mosaic by the second row's second and third pixels.
    "bayer_rggb": (1, cv2.COLOR_BayerBG2BGR),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2BGR),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2BGR),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2BGR),
}
ENCODINGS = {
    f"{name}{8 * depth}": Encoding(channels, depth, conversion)
    for name, (channels, conversion) in _COLOURS.items()
    for depth in (1, 2)
} | {
    "8uc1": Encoding(1, 1, cv2.COLOR_GRAY2BGR),
    "8uc3": Encoding(3, 1, None),
    "8uc4": Encoding(4, 1, cv2.COLOR_BGRA2BGR),
    "uyvy": Encoding(2, 1, cv2.COLOR_YUV2BGR_UYVY),
    "yuv422": Encoding(2, 1, cv2.COLOR_YUV2BGR_UYVY),
    "yuyv": Encoding(2, 1, cv2.COLOR_YUV2BGR_YUY2),
    "yuv422_yuy2": Encoding(2, 1, cv2.COLOR_YUV2BGR_YUY2),
    "nv12": Encoding(1, 1, cv2.COLOR_YUV2BGR_NV12),
    "nv21": Encoding(1, 1, cv2.COLOR_YUV2BGR_NV21),
}
_DEPTH = ("16uc1", "16sc1", "32fc1", "64fc1")
_NOT_A_PICTURE = "{} is a depth image, not a picture; choose the camera's colour or mono topic"


def image_message(bgr: np.ndarray, head: Header) -> Image:
    height, width = bgr.shape[:2]
    return Image(head, height, width, "bgr8", 0, 3 * width, np.ascontiguousarray(bgr).reshape(-1))


def png_message(bgr: np.ndarray, head: Header) -> CompressedImage:
    return CompressedImage(head, "png", cv2.imencode(".png", bgr)[1].reshape(-1))


def is_depth(image: Message) -> bool:
    return getattr(image, "encoding", "").strip().lower() in _DEPTH


def decode_message(message: Message) -> np.ndarray:
    """From a `sensor_msgs/Image` or `CompressedImage`, of ROS 1 or 2."""
    return _decode_compressed(message) if hasattr(message, "format") else _decode_raw(message)


def _decode_raw(message: Image) -> np.ndarray:
    name, width, height, step = message.encoding.strip().lower(), message.width, message.height, message.step
    if name in _DEPTH:
        raise InputError(_NOT_A_PICTURE.format(message.encoding))
    check_frame_size(width, height)
    if name not in ENCODINGS:
        raise InputError(f"the encoding {message.encoding!r:.40} is not known")
    channels, depth, _ = ENCODINGS[name]
    planar, row = name.startswith("nv"), width * channels * depth
    if ((planar or channels == 2) and width % 2) or (planar and height % 2):
        raise InputError(f"{name} shares colour between pairs of pixels, so it cannot be {width}×{height}")
    rows, data = height * 3 // 2 if planar else height, np.frombuffer(message.data, np.uint8)
    if step < row:
        raise InputError(f"step is {step} bytes, but a row of {width} {name} pixels needs {row}")
    # A surplus of a whole row or more means that step or height is wrong, and the picture would be sheared.
    if not 0 <= len(data) - rows * step < max(step, 1) or (len(data) > rows * step and len(data) % rows == 0):
        raise InputError(f"the data is {len(data)} bytes, but {rows} rows of {step} make {rows * step}")
    pixels = data[: rows * step].reshape(rows, step)[:, :row]
    if depth == 2:
        pixels = np.ascontiguousarray(pixels).view(">u2" if message.is_bigendian else "<u2").astype(np.uint16)
    return _to_bgr(pixels.reshape(rows, width, channels), name)


def jpeg_of(message: Message) -> Jpeg | None:
    """If decoding its bytes is all that `decode_message` would do."""
    return (
        compressed.plain_jpeg(bytes(message.data))
        if hasattr(message, "format") and not _read_format(message)[1]
        else None
    )


def _decode_compressed(message: CompressedImage) -> np.ndarray:
    original, swapped = _read_format(message)
    pixels = compressed.decode(bytes(message.data), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    if pixels.ndim == 2:
        return _to_bgr(pixels, original if original.startswith("bayer") and original in ENCODINGS else "mono8")
    return _to_bgr(pixels, "rgb8" if swapped else "bgr8")


def _read_format(message: CompressedImage) -> tuple[str, bool]:
    """The original encoding, and whether red and blue are swapped.

    The format is `jpeg`, `png`, or as compressed_image_transport writes it: `rgb8; jpeg compressed bgr8`.
    """
    original, has_two_parts, payload = (part.strip() for part in message.format.lower().partition(";"))
    if original in _DEPTH or "compresseddepth" in message.format.lower():
        raise InputError(_NOT_A_PICTURE.format(f"{message.format!r:.60}"))
    # That transport's subscriber reads a colour payload as RGB unless the format says BGR.
    return original, bool(has_two_parts and original.startswith(("rgb", "bgr")) and "compressed bgr" not in payload)


def _to_bgr(pixels: np.ndarray, name: str) -> np.ndarray:
    if name.startswith("bayer") and min(pixels.shape[:2]) < 3:
        raise InputError(f"a {name} mosaic of {pixels.shape[1]}×{pixels.shape[0]} is too small to decode")
    conversion = ENCODINGS[name].conversion
    return compressed.to_8_bits(pixels if conversion is None else cv2.cvtColor(pixels, conversion))
