"""Tells near-duplicate frames, from small grey copies that are kept with their results."""

import base64

import cv2
import numpy as np
import simplejpeg

from uq_tta_ros.formats.frames import PERIOD_NS
from uq_tta_ros.formats.result import Result
from uq_tta_ros.pictures import Jpeg, Picture

_SIZE = 32, 16
# Frames are near-duplicates if their layouts correlate by more than this, within so many seconds of one camera.
_ANYWHERE, _SOON, _SOON_SECONDS, _AT_ONCE_SECONDS = 0.8, 0.3, 3.0, 1.0


def thumbnail(image: Picture) -> str:
    if isinstance(image, Jpeg):
        grey = simplejpeg.decode_jpeg(image.data, "GRAY", min_height=1, min_width=1)
    else:
        step = max(1, min(image.shape[:2]) // 180)
        grey = cv2.cvtColor(np.ascontiguousarray(image[::step, ::step]), cv2.COLOR_BGR2GRAY)
    return base64.b64encode(cv2.resize(grey, _SIZE, interpolation=cv2.INTER_AREA).tobytes()).decode()


class Chosen:
    """Frames of which no two are near-duplicates."""

    def __init__(self, most: int) -> None:
        self._checksums: set[int | None] = set()
        self.results: list[Result] = []
        self._layouts, self._times = np.zeros((most, _SIZE[0] * _SIZE[1]), np.float32), np.zeros(most, np.int64)
        self._streams, self._numbers = np.zeros(most, int), dict[tuple[str, str], int]()

    def resembles(self, result: Result) -> bool:
        count = len(self.results)
        likeness = self._layouts[:count] @ _layout(result)
        same = self._streams[:count] == self._stream(result)
        seconds = np.where(same, np.abs(self._times[:count] - _time(result)) / 1e9, np.inf)
        at_once = (seconds < _AT_ONCE_SECONDS) & bool(result.stamp_ns)  # a folder's neighbours may be strangers
        copy = result.checksum in self._checksums  # a flat picture has no layout to compare
        return copy or bool(((likeness > _ANYWHERE) | ((likeness > _SOON) & (seconds < _SOON_SECONDS)) | at_once).any())

    def add(self, result: Result) -> None:
        row = len(self.results)
        self._layouts[row], self._times[row], self._streams[row] = _layout(result), _time(result), self._stream(result)
        self._checksums.add(result.checksum)
        self.results.append(result)

    def _stream(self, result: Result) -> int:
        return self._numbers.setdefault((result.source, result.camera), len(self._numbers))


def _time(result: Result) -> int:
    return result.stamp_ns or (result.index or 0) * PERIOD_NS


def _layout(result: Result) -> np.ndarray:
    """A unit vector, less the shading that all roads share."""
    grey = np.frombuffer(base64.b64decode(result.thumbnail), np.uint8).reshape(_SIZE[::-1]).astype(np.float32)
    detail = (cv2.GaussianBlur(grey, (0, 0), 0.6) - cv2.GaussianBlur(grey, (0, 0), 2)).ravel()
    return detail / (np.linalg.norm(detail) or 1)
