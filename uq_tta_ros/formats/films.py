"""Writes pictures as a video."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from uq_tta_ros.formats.frames import PERIOD_NS

_TICK = Fraction(1, 1000)
_LONGEST_GAP_NS = 2 * 10**9  # a longer one, as between two logs, is cut out


class Film:
    """In H.264, at the first picture's size, and at the pace of the stamps."""

    def __init__(self, path: Path, first: np.ndarray) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # it may be a link to a source
        self._container = av.open(str(path.resolve()), "w")
        self._stream = stream = self._container.add_stream("libx264", 10, {"preset": "veryfast"})
        stream.height, stream.width = (side + side % 2 for side in first.shape[:2])
        stream.pix_fmt, stream.codec_context.time_base = "yuv420p", _TICK
        self._stamp_ns: int | None = None
        self._ticks = 0

    def add(self, image: np.ndarray, stamp_ns: int) -> None:
        if self._stamp_ns is not None:
            gap = stamp_ns - self._stamp_ns
            self._ticks += max(1, round((gap if 0 < gap <= _LONGEST_GAP_NS else PERIOD_NS) / 1e9 / _TICK))
        self._stamp_ns, canvas = stamp_ns, np.zeros((self._stream.height, self._stream.width, 3), np.uint8)
        scale = min(np.divide(canvas.shape[:2], image.shape[:2]))
        if not 1 <= scale < 1.01:
            image = cv2.resize(image, np.maximum(np.multiply(image.shape[1::-1], scale), 1).astype(int).tolist())
        canvas[: image.shape[0], : image.shape[1]] = image
        picture = av.VideoFrame.from_ndarray(canvas, format="bgr24")
        picture.pts, picture.time_base = self._ticks, _TICK
        self._container.mux(self._stream.encode(picture))

    def close(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode())
